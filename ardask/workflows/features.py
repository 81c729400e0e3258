"""Water vapour as a lazy array, and its features as a lazy Dataset or a store."""

import json
from typing import Any

import xarray as xr
from numpy.typing import NDArray

from ardask.core.files import PathLike
from ardask.core.region import RegionLike, load_region
from ardask.detectors.extractor import DEFAULT_STEP, Extractor, coarsened_grid
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe
from ardask.engine.runner import Job, Summary, update_store
from ardask.engine.stage import Arrays, apply
from ardask.kernels.flood import level_count
from ardask.reading.arrays import INHERITED, REGION, Data, NoTimeError, region_of, wrap_array
from ardask.reading.opening import Inputs, open_source
from ardask.reading.quantities import IWV, WATER_VAPOUR
from ardask.reading.source import Source
from ardask.reading.stores import FEATURES


def open_archive(
    inputs: Inputs, region: RegionLike | None = None, *, block: int | None = None, **selection: Any
) -> xr.DataArray:
    """Water vapour in kg m-2, chunked along time. No map is read yet.

    ``selection`` is ``var``, ``start``, ``end`` and ``every``. Gap filling's flags come along as coordinates.
    """
    source = open_source(inputs, region, Cluster.ambient().map, **selection).whole()
    fields = source.open(source.blocks(block), [one.key for one in WATER_VAPOUR]).drop_vars("time")
    fields = fields.set_coords(set(fields) - {IWV.key}).assign_coords(time=source.timeline.dates())
    history = {REGION: json.dumps(source.region.to_dict()), INHERITED: json.dumps(source.lineage)}
    return fields[IWV.key].assign_coords(source.grid.coords()).assign_attrs(units=IWV.units, **history)


def extract_features(
    array: Inputs,
    region: RegionLike | None = None,
    *,
    step: float = DEFAULT_STEP,
    resolution: float | None = None,
    var: str | None = None,
) -> xr.Dataset:
    """The features of any water vapour, lazily. An array's steps keep their order, and need no times."""
    source: Source
    has_times = True
    if isinstance(array, Data):
        chosen = load_region(region) if region else region_of(array)
        try:
            source = wrap_array(array, chosen, WATER_VAPOUR, var)
        except NoTimeError:
            source, has_times = wrap_array(array, chosen, WATER_VAPOUR, var, timeless=True), False
    else:
        source = open_source(array, region, Cluster.ambient().map, var=var).whole()
    job = _job(source, step, resolution)
    features = apply(job.first, source, source.blocks()).for_users()
    features.attrs = describe(job.kind, job.parameters, source) | {"complete": True}
    return features if has_times else features.drop_vars("time")


def write_features(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike | None = None,
    *,
    step: float = DEFAULT_STEP,
    resolution: float | None = None,
    block: int | None = None,
    forget_lost: bool = False,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Summary:
    """Create, resume or extend a feature store. ``selection`` is ``var``, ``start``, ``end`` and ``every``."""
    level_count(step)
    cluster = cluster or Cluster.ambient()
    source = open_source(inputs, region, cluster.map, **selection)
    return update_store(_job(source, step, resolution), source, output, cluster, block=block, forget_lost=forget_lost)


def _job(source: Source, step: float, resolution: float | None) -> Job:
    extractor = Extractor.of(source.region, source.grid, step, coarsened_grid(source.region, source.grid, resolution))

    def working_fields(steps: Source, stored: Arrays) -> tuple[NDArray[Any], NDArray[Any]]:
        return stored["iwv"], steps.grid.convert(steps.load()[IWV.key], extractor.working_grid)

    return Job(FEATURES, {"step": step, "resolution": resolution}, extractor, working_fields)
