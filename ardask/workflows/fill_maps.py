"""Filling a gridded archive into a store that the other commands read."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import RegionLike
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.engine.runner import Plan, Summary, update_stores
from ardask.engine.stage import Stage
from ardask.fields.quantities import ESTIMATED, IWV
from ardask.formats.stores import FILLED
from ardask.gaps.hiding import swaths
from ardask.gaps.methods import fill_maps, require_method
from ardask.gaps.sensors import at_any_step
from ardask.gaps.stages import LEAST_OBSERVED, Filler, Observer, find_domain
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.reading.streams import Steps

if TYPE_CHECKING:
    from ardask.workflows.fill_evaluation import Evaluation

EVALUATED_STEPS = 128
HIDDEN_IN_SWATHS = 0.3


def fill_archive(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike | None = None,
    *,
    method: str = "auto",
    block: int | None = None,
    forget_lost: bool = False,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Summary:
    """Fill the gaps in maps of water vapour, and create, resume or extend a store that the other functions read.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray.
        output: The store's path.
        region: A preset's name, a TOML file or a loaded region. By default ne-pacific.
        method: auto, linear, mf, or dmf1 to dmf4.
        block: Steps to a block in a new output.
        forget_lost: Go on without damaged steps whose files are gone.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    require_method(method)
    workers = cluster or Cluster.ambient()
    source = _open(inputs, region, output, workers, selection)
    unfitted = Filler(source.grid, method, np.zeros(source.grid.shape, bool))
    domains = []

    def fit(stored: Steps) -> Stage:
        domain = find_domain(stored, source.grid, workers)
        if not domain.any():
            source[:1].whole().load()  # An unreadable file says so itself.
            raise ArdaskError(f"{source.reference.path}: no cell of the region is ever observed")
        domains.append(domain)
        return replace(unfitted, domain=domain)

    parameters = {"method": method, "least_observed": LEAST_OBSERVED}
    plan = Plan(Path(output), source, FILLED, parameters, Observer(source.grid), unfitted, fit=fit)
    (summary,) = update_stores([plan], source, workers, block=block, forget_lost=forget_lost)
    rows = np.arange(len(summary.timeline))
    shares = summary.store.arrays["filled_share"][rows][summary.store.arrays["valid"][rows]]
    note = f"{shares.mean() if len(shares) else 0:.1%} of the valid steps' values are estimates."
    if not domains[-1].all():
        note += f" {1 - domains[-1].mean():.1%} of the box is never observed, and is left empty."
    if summary.invalid:
        note += f" {counted(summary.invalid, 'step')} with under {LEAST_OBSERVED:.0%} observed kept the gaps."
    return replace(summary, notes=(*summary.notes, note))


def _open(inputs: Inputs, region: RegionLike | None, output: PathLike, cluster: Cluster, selection: Any) -> Source:
    source = open_source(inputs, region, cluster.map, exclude=output, **selection)
    if source.holds(ESTIMATED):
        raise ArdaskError(f"{', '.join(source.inputs)}: is already filled; give the files that it was made from")
    return source


def evaluate_archive(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike | None = None,
    *,
    method: str | None = None,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Evaluation:
    """Hide swaths in the first steps and score the methods on them. The report and scores go beside ``output``.

    The arguments are as for ``fill_archive``. With no ``method``, all are scored; with one, it and the quick ones.
    """
    from ardask.workflows.fill_evaluation import Hiding, contenders, score_methods

    source = _open(inputs, region, output, cluster or Cluster.ambient(), selection)[:EVALUATED_STEPS]
    fields, seconds, grid = source.load()[IWV.key], source.timeline.seconds, source.grid
    observed = ~np.isnan(fields)
    domain = at_any_step(observed)
    hidden = swaths(seconds, grid.lat, grid.lon, HIDDEN_IN_SWATHS) & observed
    rest = np.where(hidden, np.nan, fields)
    hiding = Hiding(
        fields[:, domain],
        hidden[:, domain],
        [f"lat {grid.lat[row]:g} lon {grid.lon[column]:g}" for row, column in np.argwhere(domain)],
        lambda one: fill_maps(rest, seconds, grid, domain, one)[:, domain],
        f"the maps of {source.timeline.period}",
        "moving swaths",
        "cells",
    )
    return score_methods(hiding, contenders(method), Path(output))
