"""Water vapour as a lazy array, and its features as a lazy Dataset or a store."""

import json
from pathlib import Path
from typing import Any

import xarray as xr

from ardask.core.choices import DEFAULT_LEVEL_STEP
from ardask.core.files import PathLike
from ardask.core.region import RegionLike, load_region
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe
from ardask.engine.runner import Plan, Summary, update_stores
from ardask.engine.stage import Output, Passing, apply
from ardask.fields.naming import Var
from ardask.fields.quantities import IWV, WATER_VAPOUR
from ardask.fields.stamps import NoTimeError
from ardask.formats.stores import FEATURES
from ardask.grids.remap import Remapping
from ardask.kernels.flood import level_count
from ardask.models.extractor import Extractor, coarsened_grid
from ardask.reading.arrays import INHERITED, REGION, Data, region_of, wrap_array
from ardask.reading.members import require_one_series, told_apart
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.reading.streams import in_blocks


def open_archive(
    inputs: Inputs, region: RegionLike | None = None, *, block: int | None = None, **selection: Any
) -> xr.DataArray:
    """Open water vapour in kg m-2, in a region's box, as a lazy (time, lat, lon) array. No map is read yet.

    A filled store's `domain` and `filled` come along as coordinates.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray.
        region: A preset's name, a TOML file or a loaded region. By default ne-pacific.
        block: Steps to a dask chunk.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    source = open_source(inputs, region, Cluster.ambient().map, **selection).whole()
    outputs = {one.key: Output(("lat", "lon"), one.dtype) for one in WATER_VAPOUR if source.holds(one)}
    blocks = in_blocks(len(source), block) if block else source.blocks()
    fields = (
        apply(Passing(outputs, source.grid.coords()), source, blocks).dataset().set_coords(outputs.keys() - {IWV.key})
    )
    history = {REGION: json.dumps(source.region.to_dict()), INHERITED: json.dumps(source.lineage)}
    return fields[IWV.key].assign_attrs(units=IWV.units, **history)


def extract_features(
    array: Inputs,
    region: RegionLike | None = None,
    *,
    step: float = DEFAULT_LEVEL_STEP,
    resolution: float | None = None,
    var: Var | None = None,
    grid: PathLike | None = None,
    working_grid: float | None = None,
) -> xr.Dataset:
    """Compute the features of any water vapour lazily, as a Dataset with the variables of a feature store.

    Args:
        array: xarray, whose steps keep their order and need no times; or files.
        region: By default the one that `open_archive` cut the array for, or else ne-pacific.
        step: The interval between the region filter's levels, in kg m-2. It must divide 60.
        resolution: First average the input to cells of so many degrees.
        var: The variable, if its name is not known.
        grid: The file with the coordinates of a mesh that has none.
        working_grid: The spacing in degrees to which a grid that is not regular is remapped.
    """
    source: Source
    has_times = True
    remapping = Remapping.of(grid, working_grid)
    if isinstance(array, Data):
        chosen = load_region(region) if region else region_of(array)
        try:
            source = wrap_array(array, chosen, WATER_VAPOUR, var, remapping)
        except NoTimeError:
            source = wrap_array(array, chosen, WATER_VAPOUR, var, remapping, timeless=True)
            has_times = False
        require_one_series(told_apart(source))
    else:
        source = open_source(
            array, region, Cluster.ambient().map, var=var, grid=grid, working_grid=working_grid
        ).whole()
    features = apply(_extractor(source, step, resolution), source, source.blocks()).dataset()
    features.attrs = describe(FEATURES, {"step": step, "resolution": resolution}, source) | {"complete": True}
    return features if has_times else features.drop_vars("time")


def write_features(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike | None = None,
    *,
    step: float = DEFAULT_LEVEL_STEP,
    resolution: float | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Summary:
    """Create, resume or extend a feature store, as `ardask features` does. Printing the result gives its summary.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray.
        output: The store's path.
        region: A preset's name, a TOML file or a loaded region. By default ne-pacific.
        step: The interval between the region filter's levels, in kg m-2. It must divide 60.
        resolution: First average the input to cells of so many degrees.
        block: Steps to a block in a new output.
        forget_lost: Go on without damaged steps whose files are gone.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    level_count(step)
    cluster = cluster or Cluster.ambient()
    source = open_source(inputs, region, cluster.map, **selection)
    plan = Plan(
        Path(output), source, FEATURES, {"step": step, "resolution": resolution}, _extractor(source, step, resolution)
    )
    return update_stores([plan], source, cluster, block=block, forget_lost=forget_lost)[0]


def _extractor(source: Source, level_step: float, resolution: float | None) -> Extractor:
    return Extractor.of(source.region, source.grid, level_step, coarsened_grid(source.region, source.grid, resolution))
