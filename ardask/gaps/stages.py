"""Gap filling as stages: keep what was observed, find the domain, and estimate the rest."""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.engine.cluster import Cluster
from ardask.engine.stage import Block, Output, Stage, collect
from ardask.fields.quantities import DOMAIN, ESTIMATED, IWV
from ardask.gaps.methods import fill_maps
from ardask.gaps.sensors import at_any_step
from ardask.reading.source import block_length
from ardask.reading.streams import Arrays, Steps, in_blocks

LEAST_OBSERVED = 0.25  # of the domain, for a step to be filled
CONTEXT = 16  # steps
OBSERVED = "observed"

_MAP = ("lat", "lon")
_GLANCE = 32  # steps
_WIDEST_CHANNEL = 6  # degrees: a hole that opens to land or the edge by a wider one is no hole
_COASTAL = 0.5  # degrees from land, where the sea is not open


@dataclass(frozen=True)
class Observer(Stage):
    activity = "reading"

    grid: Grid

    @property
    def reads(self) -> Collection[str]:
        return [IWV.key]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {OBSERVED: Output(_MAP, np.float32, {"long_name": "water vapour before filling", "units": IWV.units})}

    def coords(self) -> dict[str, Any]:
        return self.grid.coords()

    def __call__(self, block: Block) -> Arrays:
        return {OBSERVED: block.fields[IWV.key]}


@dataclass(frozen=True)
class Filler(Stage):
    activity = "filling"

    grid: Grid
    method: str
    domain: Bools

    @property
    def basis(self) -> int:
        return zlib.crc32(self.domain.tobytes())

    @property
    def reads(self) -> Collection[str]:
        return [OBSERVED]

    @property
    def outputs(self) -> Mapping[str, Output]:
        # As coordinates, the flags go along with the array that a user takes out of the store.
        flags = {"coordinates": f"{DOMAIN.key} {ESTIMATED.key}"}
        return {
            IWV.key: Output(_MAP, np.float32, {"long_name": "integrated water vapour", "units": IWV.units} | flags),
            ESTIMATED.key: Output(_MAP, np.bool_, {"long_name": "the value is an estimate"}),
            "filled_share": Output((), np.float32, {"long_name": "share of the domain that is estimated"}),
            "valid": Output((), np.bool_, {"long_name": "the step has no missing cell in the domain"}),
        }

    def coords(self) -> dict[str, Any]:
        attributes = {"long_name": "the cell is observed at some time, or is a hole in open sea"}
        return self.grid.coords() | {DOMAIN.key: (_MAP, self.domain, attributes)}

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        """The record is filled in windows whose length depends on the grid alone, so that blocks change no estimate."""
        length = block_length(self.grid)
        starts = np.arange(len(timeline)) // length * length
        return (starts - CONTEXT).clip(0), (starts + length + CONTEXT).clip(max=len(timeline))

    def __call__(self, block: Block) -> Arrays:
        observed, length = block.fields[OBSERVED], block_length(self.grid)
        fields, windows = observed[block.wanted], block.rows[block.wanted] // length
        gaps = np.isnan(fields) & self.domain
        valid = (gaps.sum((1, 2)) <= (1 - LEAST_OBSERVED) * self.domain.sum()) & self.domain.any()
        gaps[~valid] = False
        for window in np.unique(windows[gaps.any((1, 2))]):
            first, last = np.searchsorted(block.rows, [window * length - CONTEXT, (window + 1) * length + CONTEXT])
            seconds = block.timeline.seconds[first:last]
            in_window = windows == window
            estimates = fill_maps(observed[first:last], seconds, self.grid, self.domain, self.method)
            fields[in_window] = np.where(gaps[in_window], estimates[block.wanted[in_window] - first], fields[in_window])
        return {
            IWV.key: fields,
            ESTIMATED.key: gaps,
            "filled_share": gaps.sum((1, 2)) / max(int(self.domain.sum()), 1),
            "valid": valid,
        }


def find_domain(stored: Steps, grid: Grid, cluster: Cluster) -> Bools:
    """The cells that are observed at some step, and the holes among them in open sea."""
    rows = np.arange(len(stored.timeline))
    # Where nothing is masked for good, a few steps show every cell and the record need not be read twice.
    domain = collect(_Seen(), stored, [rows[:_GLANCE]], Cluster.ambient())[OBSERVED]
    if not domain.all() and len(rows) > _GLANCE:
        domain |= collect(_Seen(), stored, in_blocks(rows[_GLANCE:], block_length(grid)), cluster)[OBSERVED]
    return domain if domain.all() or not domain.any() else domain | _holes_at_sea(domain, grid)


def _holes_at_sea(observed: Bools, grid: Grid) -> Bools:
    """Heavy rain blinds a microwave satellite just where an AR's core is, and a short record may never see there."""
    from scipy.ndimage import binary_fill_holes, distance_transform_edt

    def degrees_from(cells: Bools) -> Any:
        return distance_transform_edt(~cells, grid.spacing) if cells.any() else np.full(cells.shape, np.inf)

    # With a margin, so that what lies open to the box's edge, such as sea ice, is no hole.
    margin = int(_WIDEST_CHANNEL / min(grid.spacing)) + 1
    near = degrees_from(np.pad(observed, margin)) <= _WIDEST_CHANNEL / 2
    closed = binary_fill_holes(degrees_from(~near) > _WIDEST_CHANNEL / 2)[margin:-margin, margin:-margin]
    return closed & (degrees_from(land_share(grid) > 0.02) > _COASTAL)


class _Seen(Stage):
    activity = "domain"

    @property
    def reads(self) -> Collection[str]:
        return [OBSERVED]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {OBSERVED: Output(_MAP, np.bool_, is_total=True)}

    def __call__(self, block: Block) -> Arrays:
        return {OBSERVED: at_any_step(~np.isnan(block.fields[OBSERVED]))}
