"""Features as a lazy Dataset, or written to a store."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.archive import Inputs, index_archive, normalise
from ardask.archive.lazy import region_of
from ardask.archive.reading import filled_shares
from ardask.blocks import Block, Job, Output, Summary, run_job
from ardask.cluster import Cluster
from ardask.features.extractor import DEFAULT_STEP, OUTPUTS, Extractor, coarsened_grid
from ardask.features.store import FORMAT_VERSION
from ardask.files import PathLike
from ardask.regions import DEFAULT_REGION, Grid, RegionLike
from ardask.stores import FEATURES
from ardask.topology.flood import level_count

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
