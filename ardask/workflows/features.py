"""Features as a lazy Dataset, or written to a store."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.files import PathLike
from ardask.core.grid import Grid
from ardask.core.region import DEFAULT_REGION, RegionLike
from ardask.detectors.extractor import DEFAULT_STEP, OUTPUTS, Extractor, coarsened_grid
from ardask.engine.cluster import Cluster
from ardask.engine.job import Block, Job, Output
from ardask.engine.runner import Summary, run_job
from ardask.kernels.flood import level_count
from ardask.reading.fields import filled_shares
from ardask.reading.indexing import index_archive
from ardask.reading.lazy import normalise, region_of
from ardask.reading.paths import Inputs
from ardask.reading.stores import FEATURES
from ardask.train.feature_store import FORMAT_VERSION

FILLED_SHARE = Output((), np.float32, {"long_name": "share of the step's cells that gap filling supplied"})


def extract_features(
    array: xr.DataArray,
    region: RegionLike | None = None,
    *,
    step: float = DEFAULT_STEP,
    resolution: float | None = None,
) -> xr.Dataset:
    """The features of any water-vapour DataArray, lazily. The region defaults to ``open_archive``'s."""
    fields = normalise(array, region)
    region, grid = region_of(fields), Grid(fields["lat"].to_numpy(), fields["lon"].to_numpy())
    domain = fields["domain"].to_numpy() if "domain" in fields.coords else None
    extractor = Extractor.of(region, grid, step, domain, coarsened_grid(region, grid, resolution))
    dataset = xr.Dataset(
        coords=extractor.coords() | {name: fields[name].variable for name in fields.indexes if name == "time"}
    )
    # One record a step, so that the kernels run once however many variables are asked for.
    record = np.dtype(
        [(name, one.dtype, tuple(dataset.sizes[dim] for dim in one.dims)) for name, one in OUTPUTS.items()]
    )
    records = fields.data.map_blocks(
        _as_records, extractor=extractor, record=record, drop_axis=(1, 2), meta=np.empty(0, record)
    )
    for name, output in OUTPUTS.items():
        dataset[name] = (("time", *output.dims), records[name], dict(output.attributes))
    shares = fields["filled_share"].data if "filled_share" in fields.coords else np.zeros(len(fields), np.float32)
    dataset["filled_share"] = ("time", shares, dict(FILLED_SHARE.attributes))
    parameters = {"region": region.to_dict(), "var": None, "every": None, "step": step, "resolution": resolution}
    return dataset.assign_attrs(format_version=FORMAT_VERSION, complete=True, parameters=parameters)


def _as_records(fields: NDArray[np.float32], extractor: Extractor, record: np.dtype[Any]) -> NDArray[np.void]:
    records = np.empty(len(fields), record)
    for name, values in extractor(fields).items():
        records[name] = values
    return records


def write_features(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike = DEFAULT_REGION,
    *,
    step: float = DEFAULT_STEP,
    resolution: float | None = None,
    block: int | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Summary:
    """Create, resume or extend a feature store. ``selection`` is ``var``, ``start``, ``end`` and ``every``."""
    level_count(step)
    cluster = cluster or Cluster.ambient()
    archive = index_archive(inputs, region, cluster=cluster, **selection)
    grid = coarsened_grid(archive.region, archive.grid, resolution)
    extractor = Extractor.of(archive.region, archive.grid, step, archive.reference.domain, grid)
    job = Job(
        FEATURES,
        FORMAT_VERSION,
        {"step": step, "resolution": resolution},
        OUTPUTS | {"filled_share": FILLED_SHARE},
        extractor.coords(),
        partial(_compute, extractor=extractor),
    )
    return run_job(job, archive, output, cluster, block=block, label="features")


def _compute(block: Block, extractor: Extractor) -> dict[str, NDArray[Any]]:
    return extractor(block.fields) | {"filled_share": filled_shares(block.archive)}
