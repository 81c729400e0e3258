"""From an input and schemes or a model to lazy tags, or to a folder with the catalogues."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr

from ardask.catalogue.dimensions import Dimensions
from ardask.catalogue.folder import Catalogue, Catalogues, joint_file, require_ours
from ardask.catalogue.memory import remembered, remembered_region
from ardask.catalogue.tags import ATTRIBUTES, Painter
from ardask.climate.file import Given
from ardask.core.choices import ALL, CONSENSUS
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.locks import exclusively
from ardask.core.region import Region, RegionLike
from ardask.detectors.consensus import Consensus
from ardask.detectors.interface import Detector
from ardask.detectors.learned import LearnedDetector
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe
from ardask.engine.stage import apply
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.formats.stores import CATALOGUE_STORE, DETECTIONS, holds_several
from ardask.models.model import Model
from ardask.models.model_file import MODEL_COPY, load_model
from ardask.publishing.building import NO_FOOTPRINT, Options, build_catalogues, record_of
from ardask.reading.opening import Inputs, open_source, thinned
from ardask.reading.source import Source, block_length
from ardask.reading.streams import in_blocks
from ardask.tabular.tables import Table
from ardask.workflows.choosing import Names, Request, made_with, scheme_names

_CLIMATE_WORK = ".climatology"  # in the output, while one is being made


def tag_rivers(
    data: Inputs,
    scheme: str | None = None,
    *,
    model: Model | PathLike | None = None,
    settings: Mapping[str, float] | None = None,
    parameters: Table | None = None,
    climatology: Given | None = None,
    probabilities: bool = False,
    **selection: Any,
) -> xr.Dataset:
    """Find ARs lazily, and write nothing.

    Args:
        data: As the inputs of `detect_rivers`.
        scheme: One of those of `detect_rivers`.
        model: A trained model, or its file, in place of a scheme.
        settings: The scheme's thresholds, such as `{"ivt": 300}` for reid.
        parameters: A table of bard's ensemble, in place of ardask's summary of the published one.
        climatology: As for `detect_rivers`. If one is needed and none is given, it is made at once, and not lazily.
        probabilities: Also give `ar_probability`; or with the scheme persistence, `ar_persistence`.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.

    Returns:
        On the input's own cells: `ar_binary_tag`, which is 1 inside an AR, 0 outside and NaN where that is unknown or
            not covered; and `ar_binary_mask`, which is 1 where the detector looks. Members and forecasts have
            dimensions of their own.
    """
    names = scheme_names(scheme)
    given = settings or {}, parameters, climatology
    cluster = Cluster.ambient()
    if _are_several(names):
        raise ArdaskError("tag_rivers takes one scheme; call it for each, or give them all to detect_rivers")
    detector: Detector
    if model is not None:
        _require_model_alone(names, *given)
        detector = LearnedDetector(model if isinstance(model, Model) else load_model(model))
        source = open_source(data, detector.region, cluster.map, detector.quantities, several=True, **selection)
    else:
        request = Request.of_one(names, None, *given)
        source = request.open(data, cluster, selection)
        with TemporaryDirectory() as work:
            (detector,) = request.schemes(source, None, Path(work), cluster).schemes.values()
    source = detector.admit(source).whole()
    detector.cadence(source.timeline)
    detection, window = detector.on(source.grid), source.reference.window
    if not detection.footprint:
        raise ArdaskError(f"tagging {NO_FOOTPRINT}")
    found = apply(detection.observe, source, source.blocks())
    if detection.decide:
        found = apply(detection.decide, found, source.blocks())
    painter = Painter(detection.footprint, window, probabilities)
    tags = apply(painter, found, in_blocks(len(source), block_length(window))).dataset()
    tags = tags.assign_coords(window.coords(source.timeline.seconds))
    for one in tags.values():
        one.attrs |= {name: value for name, value in window.attributes.items() if name != "coordinates"}
    if source.timeline.series is not None:
        tags = Dimensions.of(source.timeline, source.timeline).unstacked(tags)
    if not source.grid.moves:
        tags[COVERAGE.key] = window.dims, painter.coverage(), ATTRIBUTES[COVERAGE.key]
    tags[TAGS.key].attrs["scheme"] = detector.name
    return tags.assign_attrs(
        record_of(detector, detection.footprint, describe(DETECTIONS, detector.identity, source)) | window.record
    )


def detect_rivers(
    inputs: Inputs,
    model: Model | PathLike | None = None,
    output: PathLike | None = None,
    *,
    scheme: Names | None = None,
    settings: Mapping[str, float] | None = None,
    parameters: Table | None = None,
    climatology: Given | None = None,
    region: RegionLike | None = None,
    probabilities: bool = False,
    ids: bool = False,
    name: str | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    every: str | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Catalogue | Catalogues:
    """Find and track ARs, and create, resume or extend their catalogue, as `ardask detect` does.

    With no model and no scheme, an existing catalogue keeps its own, a global input takes bard, and any other
    persistence.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray, with IVT for a scheme or IWV for a model.
        model: A trained model, or its file.
        output: The catalogue's folder.
        scheme: persistence, bard, tempest, reid, guan-waliser, mundhenk, wille or wille-iwv. A list of several, or
            `"all"` for the first six, gives `Catalogues`.
        settings: Thresholds, such as `{"ivt": 300}` for reid; or `{"reid.least_lat": 10}` among several schemes.
        parameters: A table of bard's ensemble, in place of ardask's summary of the published one.
        climatology: For the last four schemes: from `make_climatology`, its file, or another catalogue's folder. By
            default the catalogue's own, or else one that is made from the input.
        region: The coast of steps.csv, events.csv and region_landfalls.csv. It is remembered, until `"none"`.
        probabilities: Also write each cell's probability; or with the scheme persistence, its persistence.
        ids: Also write each cell's track number.
        name: The start of the masks' names.
        block: Steps to a block in a new output.
        forget_lost: Go on without damaged steps whose files are gone.
        every: Keep the first step of each such interval, such as 6h.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `member`, `issued`, `grid` and `working_grid`.
    """
    if output is None:
        raise ArdaskError("a catalogue needs a folder; give output=, or use tag_rivers for masks in memory")
    folder, cluster = Path(output), cluster or Cluster.ambient()
    names = scheme_names(scheme)
    given = settings or {}, parameters, climatology
    is_joint = model is None and (_are_several(names) or holds_several(folder))
    request = Request.of_several(names, folder, *given) if is_joint else Request.of_one(names, folder, *given)
    folders = [*filter(None, request.folders.values())]
    if is_joint:
        folders.append(folder / CONSENSUS)
    _require_free(folder, folders)
    earlier = next(filter(made_with, folders), folders[0])
    options = Options(remembered(earlier, "every", every), probabilities, ids, name, block, forget_lost)
    coast = remembered_region(earlier, region)
    selection["var"] = remembered(earlier, "var", selection.get("var"))
    selection["exclude"] = folder / CATALOGUE_STORE
    if model is not None or ("model" in made_with(folder) and not names):
        _require_model_alone(names, *given)
        detector = LearnedDetector(_model_for(folder, model))
        source = open_source(inputs, detector.region, cluster.map, detector.quantities, several=True, **selection)
        return build_catalogues(source, {folder: detector}, _coast_for(detector, coast), options, cluster)[0]

    source = request.open(inputs, cluster, selection)
    chosen = request.schemes(thinned(source, options.every), coast, folder / _CLIMATE_WORK, cluster)
    found: Catalogue | Catalogues
    if is_joint:
        found = _build_several(source, Consensus(chosen.schemes), coast, folder, options, chosen.notes, cluster)
    else:
        ((key, only),) = chosen.schemes.items()
        extent = "global" if source.grid.is_global else "regional"
        why = f", since the input is {extent}" if "" in request.folders else ""
        found = build_catalogues(source, {folder: only}, coast, options, cluster)[0]
        found = replace(found, notes=[f"The scheme is {key}{why}.", *chosen.notes, *found.notes])
    shutil.rmtree(folder / _CLIMATE_WORK, ignore_errors=True)
    return found


def _are_several(names: list[str]) -> bool:
    return len(names) > 1 or ALL in names


def _require_free(output: Path, folders: list[Path]) -> None:
    """Refuse an output that cannot take catalogues in these ``folders``."""
    if folders == [output] and holds_several(output):
        raise ArdaskError(f"{output}: holds the catalogues of several schemes; give a model another output")
    if folders != [output]:
        if (output / CATALOGUE_STORE).exists():
            raise ArdaskError(
                f"{output}: is one catalogue, and several schemes have a folder each. To add to it, move it to "
                f"NEW/{made_with(output).get('scheme', 'SCHEME')}, and give -o NEW with its scheme among the others"
            )
        joint_file(output).require_free()
    if output.is_file():
        raise ArdaskError(f"{output}: exists and is not a folder; choose another output")
    for folder in folders:
        require_ours(folder)


def _build_several(
    source: Source,
    consensus: Consensus,
    coast: Region | None,
    folder: Path,
    options: Options,
    notes: list[str],
    cluster: Cluster,
) -> Catalogues:
    # matplotlib is slow to import, and the workers load this package too.
    from ardask.showing.joint_report import JointReport

    detectors: dict[str, Detector] = {**consensus.schemes, CONSENSUS: consensus}
    folder.mkdir(parents=True, exist_ok=True)
    with exclusively(folder):
        # An earlier report goes first, so that it is never of other catalogues than those beside it.
        by_folder = {folder / key: one for key, one in detectors.items()}
        built = build_catalogues(source, by_folder, coast, options, cluster, joint_file(folder).remove)
        summary = built[-1].summary
        iou = consensus.iou(summary.store.arrays, np.arange(len(summary.timeline)))
        catalogues = Catalogues(folder, dict(zip(detectors, built, strict=True)), iou, notes)
        JointReport(catalogues, consensus, coast).write()
    return catalogues


def _require_model_alone(names: list[str], settings: Mapping[str, Any], *others: object) -> None:
    if names or settings or any(one is not None for one in others):
        raise ArdaskError("--scheme, --set, --parameters and --climatology are for schemes, and cannot go with --model")


def _model_for(folder: Path, given: Model | PathLike | None) -> Model:
    """The model that is given, or else the catalogue's own."""
    copy = folder / MODEL_COPY
    if given is None and not copy.exists():
        raise ArdaskError(f"{folder}: was made with a model; give it with --model, or choose another output")
    model = given if isinstance(given, Model) else load_model(copy if given is None else given)
    if model.fingerprint != made_with(folder).get("model", model.fingerprint) and copy.exists():
        raise ArdaskError(
            f"{folder}: was made with another model, and keeps it as {MODEL_COPY}; "
            "leave out --model to extend it with that, or choose another output"
        )
    return model


def _coast_for(detector: Detector, coast: Region | None) -> Region | None:
    region = detector.region
    if region.coast and coast and (coast.box, coast.coast) != (region.box, region.coast):
        raise ArdaskError(f"the model is for {region.name!r}, and no other region; leave out --region")
    return region if region.coast else coast
