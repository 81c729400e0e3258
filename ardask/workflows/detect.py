"""From an input and a scheme or model to lazy tags, or to a folder with the catalogue."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xarray as xr

from ardask.catalogue.folder import Catalogue, require_ours
from ardask.catalogue.memory import remembered, remembered_region
from ardask.catalogue.tags import Painter
from ardask.core.choices import BARD, PERSISTENCE, SCHEMES
from ardask.core.errors import ArdaskError, require_choice
from ardask.core.files import PathLike
from ardask.core.region import WHOLE_INPUT, RegionLike
from ardask.detectors.interface import Detector
from ardask.detectors.learned import LearnedDetector
from ardask.detectors.schemes import KEPT_MEMBERS, SCHEME_CLASSES
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe
from ardask.engine.stage import apply
from ardask.fields.lineage import LEVELS
from ardask.fields.naming import var_text, with_roles
from ardask.fields.quantities import COVERAGE, IVT, TAGS, Quantity
from ardask.formats.containers import AbsentError
from ardask.formats.stores import CATALOGUE_STORE, DETECTIONS, read_attributes
from ardask.models.model import Model
from ardask.models.model_file import KEPT_MODEL, load_model
from ardask.publishing.building import NO_FOOTPRINT, Options, build_catalogue, record_of
from ardask.reading.indexing import NothingFoundError
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source, block_length
from ardask.reading.streams import in_blocks
from ardask.tabular.tables import Table


def tag_rivers(
    data: Inputs,
    scheme: str | None = None,
    *,
    model: Model | PathLike | None = None,
    settings: Mapping[str, float] | None = None,
    parameters: Table | None = None,
    probabilities: bool = False,
    **selection: Any,
) -> xr.Dataset:
    """Find ARs lazily, and write nothing.

    Args:
        data: As the inputs of `detect_rivers`.
        model: A trained model, or its file, in place of a scheme.
        scheme: persistence, bard, tempest or reid.
        settings: The scheme's thresholds, such as `{"ivt": 300}` for reid.
        parameters: A table of bard's ensemble, in place of ardask's summary of the published one.
        probabilities: Also give `ar_probability`; or with the scheme persistence, `ar_persistence`.
        **selection: `var`, `start`, `end` and `every`.

    Returns:
        On the input's own grid: `ar_binary_tag`, which is 1 inside an AR, 0 outside and NaN where that is unknown or
            not covered; and `ar_binary_mask`, which is 1 where the detector looks.
    """
    detector, source = _Choice(scheme, model, settings or {}, parameters).open(data, Cluster.ambient(), selection)
    source = detector.admit(source).whole()
    detector.cadence(source.timeline)
    detection, window = detector.on(source.grid), source.reference.window
    if not detection.footprint:
        raise ArdaskError(f"tagging {NO_FOOTPRINT}")
    found = apply(detection.observe, source, source.blocks())
    if detection.decide:
        found = apply(detection.decide, found, source.blocks())
    painter = Painter(detection.footprint, window, probabilities)
    tags = apply(painter, found, in_blocks(len(source), block_length(window.whole))).dataset()
    tags[TAGS.key].attrs["scheme"] = detector.name
    return tags.reset_coords(COVERAGE.key).assign_attrs(
        record_of(detector, detection.footprint, describe(DETECTIONS, detector.identity, source))
    )


def detect_rivers(
    inputs: Inputs,
    model: Model | PathLike | None = None,
    output: PathLike | None = None,
    *,
    scheme: str | None = None,
    settings: Mapping[str, float] | None = None,
    parameters: Table | None = None,
    region: RegionLike | None = None,
    probabilities: bool = False,
    ids: bool = False,
    name: str | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    every: str | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Catalogue:
    """Find and track ARs, and create, resume or extend their catalogue, as `ardask detect` does.

    With no model and no scheme, an existing catalogue keeps its own, a global input takes bard, and any other
    persistence.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray, with IVT for a scheme or IWV for a model.
        model: A trained model, or its file.
        output: The catalogue's folder.
        scheme: persistence, bard, tempest or reid.
        settings: The scheme's thresholds, such as `{"ivt": 300}` for reid.
        parameters: A table of bard's ensemble, in place of ardask's summary of the published one.
        probabilities: Also write each cell's probability; or with the scheme persistence, its persistence.
        region: The coast of steps.csv, events.csv and region_landfalls.csv. It is remembered, until `"none"`.
        ids: Also write each cell's track number.
        name: The start of the masks' names.
        block: Steps to a block in a new output.
        forget_lost: Go on without damaged steps whose files are gone.
        every: Keep the first step of each such interval, such as 6h.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start` and `end`.
    """
    if output is None:
        raise ArdaskError("a catalogue needs a folder; give output=, or use tag_rivers for masks in memory")
    folder, cluster = Path(output), cluster or Cluster.ambient()
    options = Options(remembered(folder, "every", every), probabilities, ids, name, block, forget_lost)
    require_ours(folder)
    coast, selection["var"] = remembered_region(folder, region), remembered(folder, "var", selection.get("var"))
    choice = _Choice(scheme, model, settings or {}, parameters).in_keeping_with(folder)
    detector, source = choice.open(inputs, cluster, selection | {"exclude": folder / CATALOGUE_STORE})
    if detector.region.coast:
        if coast and (coast.box, coast.coast) != (detector.region.box, detector.region.coast):
            raise ArdaskError(f"the model is for {detector.region.name!r}, and no other region; leave out --region")
        coast = detector.region
    catalogue = build_catalogue(source, detector, coast, folder, options, cluster)
    why = f", since the input is {'global' if source.grid.is_global else 'regional'}" * (not choice.scheme)
    said = [f"The scheme is {detector.identity['scheme']}{why}."] if choice.model is None else []
    return replace(catalogue, notes=[*said, *catalogue.notes])


@dataclass(frozen=True)
class _Choice:
    """What the user said of the detector."""

    scheme: str | None
    model: Model | PathLike | None
    settings: Mapping[str, Any]
    parameters: Table | None

    def __post_init__(self) -> None:
        if self.model is not None and (self.scheme or self.settings or self.parameters is not None):
            raise ArdaskError("--scheme, --set and --parameters are for schemes, and cannot go with --model")
        if self.scheme:
            require_choice("scheme", self.scheme.lower(), SCHEMES)

    def in_keeping_with(self, folder: Path) -> "_Choice":
        """What is left unsaid is as the catalogue was made."""
        made = read_attributes(folder / CATALOGUE_STORE).get("parameters", {})
        if "model" in made and not self.scheme:
            model = self.model if isinstance(self.model, Model) else _load(self.model, folder)
            if model.fingerprint != made["model"] and (folder / KEPT_MODEL).exists():
                raise ArdaskError(
                    f"{folder}: was made with another model, and keeps it as {KEPT_MODEL}; "
                    "leave out --model to extend it with that, or choose another output"
                )
            return replace(self, model=model)
        if (key := made.get("scheme")) not in SCHEMES or self.model is not None or (self.scheme or key).lower() != key:
            return self
        kept = folder / KEPT_MEMBERS if (folder / KEPT_MEMBERS).exists() else None
        settings = {name: made[name] for name in SCHEME_CLASSES[key].known} | dict(self.settings)
        return _Choice(key, None, settings, kept if self.parameters is None else self.parameters)

    def open(self, inputs: Inputs, cluster: Cluster, selection: Mapping[str, Any]) -> tuple[Detector, Source]:
        if self.model is not None:
            detector = LearnedDetector(self.model if isinstance(self.model, Model) else load_model(self.model))
            return detector, open_source(inputs, detector.region, cluster.map, detector.quantities, **selection)
        # Every scheme that may be the default reads IVT alone.
        fields = SCHEME_CLASSES[self.scheme.lower()].fields if self.scheme else (IVT,)
        source = _open_transport(inputs, fields, cluster, selection)
        key = self.scheme or (BARD if source.grid.is_global or self.parameters is not None else PERSISTENCE)
        return SCHEME_CLASSES[key.lower()](self.settings, self.parameters), source


def _load(model: PathLike | None, folder: Path) -> Model:
    if model is None and not (folder / KEPT_MODEL).exists():
        raise ArdaskError(f"{folder}: was made with a model; give it with --model, or choose another output")
    return load_model(folder / KEPT_MODEL if model is None else model)


def _open_transport(
    inputs: Inputs, fields: tuple[Quantity, ...], cluster: Cluster, selection: Mapping[str, Any]
) -> Source:
    try:
        return open_source(inputs, WHOLE_INPUT, cluster.map, fields, **selection)
    except (NothingFoundError, AbsentError) as error:
        if getattr(error, "faults", None) or with_roles(var_text(selection.get("var"))):
            raise
        try:
            vapour = open_source(inputs, WHOLE_INPUT, cluster.map, exclude=selection.get("exclude"))
        except ArdaskError:
            raise error from None
        # Humidity on levels gives water vapour too, but what it lacks has been said better.
        if LEVELS not in vapour.lineage and var_text(selection.get("var")) in (None, vapour.reference.variable):
            raise ArdaskError(
                f"{vapour.reference.path}: has water vapour ({vapour.reference.variable}) but not its transport, IVT, "
                "which the schemes need. Give IVT too, or its components, or winds on levels; or give a --model. "
                "To get one, run `ardask detect` on a reanalysis that has IVT, then `ardask features` on it, and "
                "`ardask train --labels` with that catalogue"
            ) from None
        raise
