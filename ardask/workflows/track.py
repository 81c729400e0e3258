"""Objects, tracks and landfalls from anyone's masks."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ardask.catalogue.folder import Catalogue, require_ours
from ardask.catalogue.memory import remembered, remembered_region
from ardask.core.files import PathLike
from ardask.core.region import WHOLE_INPUT, Region, RegionLike, box_around
from ardask.detectors.given import GivenTags, earlier_coverage
from ardask.engine.cluster import Cluster
from ardask.engine.covering import ever, open_tags, reach
from ardask.fields.naming import names_in, var_text, with_roles, without_roles
from ardask.fields.quantities import COVERAGE, EAST_IVT, FLUX, HUMIDITY, IVT, IWV, NORTH_IVT, SURFACE_PRESSURE, TAGS
from ardask.formats.containers import AbsentError
from ardask.formats.stores import CATALOGUE_STORE, read_attributes
from ardask.publishing.building import Options, build_catalogues
from ardask.reading.indexing import NothingFoundError
from ardask.reading.joining import with_strengths
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source


def track_rivers(
    tags: Inputs,
    output: PathLike,
    *,
    data: Inputs | None = None,
    region: RegionLike | None = None,
    ids: bool = False,
    name: str | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    every: str | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Catalogue:
    """Measure and track the ARs in anyone's masks, and create, resume or extend their catalogue.

    Args:
        tags: Files or xarray of masks, or a catalogue's folder.
        output: The catalogue's folder.
        data: IVT, or else IWV, for strengths and the AR scale.
        region: The coast of steps.csv, events.csv and region_landfalls.csv. It is remembered, until `"none"`.
        ids: Also write each cell's track number.
        name: The start of the masks' names.
        block: Steps to a block in a new output.
        forget_lost: Go on without damaged steps whose files are gone.
        every: Keep the first step of each such interval, such as 6h.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `member`, `issued`, `grid` and `working_grid`. A name with a role is one
            of the data's.
    """
    folder, cluster = Path(output), cluster or Cluster.ambient()
    require_ours(folder)
    coast = remembered_region(folder, region)
    made = read_attributes(folder / CATALOGUE_STORE)
    options = Options(remembered(folder, "every", every), False, ids, name, block, forget_lost)
    var = var_text(selection.pop("var", None))
    selection |= {"var": remembered(folder, "var", without_roles(var)), "exclude": folder / CATALOGUE_STORE}
    source = open_tags(tags, WHOLE_INPUT, cluster, coast=coast, several=True, **selection)
    earlier = None if source.holds(COVERAGE) else earlier_coverage(made, source.grid)
    if earlier is not None and not earlier.all():
        # A piece that is too short to show its coverage has that of the rest, and wherever it has a tag.
        source = replace(source, coverage=earlier | ever(TAGS, source, cluster), is_coverage_inferred=True)
    detector = GivenTags.of(source, reach(source, cluster), made)
    strengths = None if data is None else _open_strengths(data, source, cluster, with_roles(var), selection)
    source = with_strengths(source, strengths, (IVT, IWV, EAST_IVT, NORTH_IVT))
    return build_catalogues(source, {folder: detector}, coast, options, cluster)[0]


def _open_strengths(
    data: Inputs, tags: Source, cluster: Cluster, var: str | None, selection: Mapping[str, Any]
) -> Source:
    """Water vapour stands in only for transport that is not there, never for transport that is broken."""
    box = Region("the tags' area", box_around(tags.grid.lat, tags.grid.lon))
    named = names_in(var, IVT)
    options: dict[str, Any] = {name: selection.get(name) for name in ("grid", "working_grid")}
    options |= {"var": var, "several": True}
    if named.keys() != {IWV}:
        try:
            return open_source(data, box, cluster.map, FLUX, **options)
        except (NothingFoundError, AbsentError) as error:
            if getattr(error, "faults", None) or named.keys() - {IWV, HUMIDITY, SURFACE_PRESSURE}:
                raise
    return open_source(data, box, cluster.map, (IWV,), **options)
