"""Filling a gridded archive into a store that the other commands read."""

import zlib
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.region import DEFAULT_REGION, RegionLike
from ardask.engine.cluster import Cluster
from ardask.engine.job import Block, Job, Output
from ardask.engine.runner import Summary, run_job
from ardask.gaps.domain import find_domain
from ardask.gaps.hiding import swaths
from ardask.gaps.methods import fill_maps, require_method
from ardask.gaps.network import Mask, ever
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive
from ardask.reading.indexing import index_archive
from ardask.reading.paths import Inputs
from ardask.reading.quantities import IWV
from ardask.reading.stores import FILLED

if TYPE_CHECKING:
    from ardask.workflows.fill_evaluation import Evaluation

FORMAT_VERSION = 1
LEAST_OBSERVED = 0.25  # of the domain, for a step to be filled
HALO = 16
TRIAL_STEPS = 128
TRIAL_SHARE = 0.3

_MAP = ("lat", "lon")
OUTPUTS = {
    "IWV": Output(_MAP, np.float32, {"long_name": "integrated water vapour", "units": IWV.units}),
    "filled": Output(_MAP, np.bool_, {"long_name": "the value is an estimate"}),
    "valid": Output((), np.bool_, {"long_name": "the step has no missing cell in the domain"}),
}


def fill_archive(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike = DEFAULT_REGION,
    *,
    method: str = "auto",
    block: int | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Summary:
    """Create, resume or extend a filled store. ``selection`` is ``var``, ``start``, ``end`` and ``every``."""
    require_method(method)
    cluster = cluster or Cluster.ambient()
    archive = _index(inputs, region, output, cluster, selection)
    domain = find_domain(archive, Path(output), cluster)
    if not domain.any():
        problems = archive.problems + read_fields(archive[:1]).problems
        raise ArdaskError(listing(problems or [f"{archive.reference.path}: no cell of the region is ever observed"]))
    job = Job(
        FILLED,
        FORMAT_VERSION,
        {"method": method, "least_observed": LEAST_OBSERVED},
        OUTPUTS,
        archive.grid.coords() | {"domain": (_MAP, domain, {"long_name": "the cell is observed at some time"})},
        partial(_compute, domain=domain, method=method),
        halo=HALO,
        basis=zlib.crc32(domain.tobytes()),
    )
    return run_job(job, archive, output, cluster, block=block, label="filling")


def _index(inputs: Inputs, region: RegionLike, output: PathLike, cluster: Cluster, selection: Any) -> Archive:
    archive = index_archive(inputs, region, cluster=cluster, exclude=output, **selection)
    if archive.reference.domain is not None:
        raise ArdaskError(f"{archive.reference.path}: is already filled; give the files that it was made from")
    return archive


def _compute(block: Block, domain: Mask, method: str) -> dict[str, NDArray[Any]]:
    fields = block.fields[block.wanted]
    gaps = np.isnan(fields) & domain
    valid = gaps.sum((1, 2)) <= (1 - LEAST_OBSERVED) * domain.sum()
    gaps[~valid] = False
    if gaps.any():
        estimates = fill_maps(block.fields, block.archive.timeline.seconds, block.archive.grid, domain, method)
        np.copyto(fields, estimates[block.wanted], where=gaps)
    return {"IWV": fields, "filled": gaps, "valid": valid}


def evaluate_archive(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike = DEFAULT_REGION,
    *,
    method: str | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> "Evaluation":
    """Hide swaths in the first steps and score the methods on them. The report and scores go beside ``output``."""
    from ardask.workflows.fill_evaluation import Trial, contenders, run_trial

    archive = _index(inputs, region, output, cluster or Cluster.ambient(), selection)[:TRIAL_STEPS]
    fields, seconds, grid = read_fields(archive).checked(), archive.timeline.seconds, archive.grid
    observed = ~np.isnan(fields)
    domain = ever(observed)
    hidden = swaths(seconds, grid.lat, grid.lon, TRIAL_SHARE) & observed
    rest = np.where(hidden, np.nan, fields)
    trial = Trial(
        fields[:, domain],
        hidden[:, domain],
        [f"lat {grid.lat[row]:g} lon {grid.lon[column]:g}" for row, column in np.argwhere(domain)],
        lambda one: fill_maps(rest, seconds, grid, domain, one)[:, domain],
        f"the maps of {archive.timeline.period}",
        "moving swaths",
        "cells",
    )
    return run_trial(trial, contenders(method), Path(output))
