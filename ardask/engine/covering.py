"""The one rule of coverage: where a catalogue of tags looks for ARs, and so where its zeros mean "no AR"."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region, RegionLike
from ardask.core.rules import RULES
from ardask.core.types import Bools
from ardask.engine.cluster import Cluster
from ardask.engine.stage import Block, Output, Stage, collect
from ardask.fields.quantities import CATALOGUE, COVERAGE, TAGS, Quantity
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import PROBLEM, Source
from ardask.reading.streams import Arrays

_LONG_RECORD, _SAMPLE = 200, 32  # steps
_STORM_TRACKS = 18, 62  # degrees from the equator, between which any global scheme soon tags every latitude
_WIDEST_LULL = 60  # degrees of longitude


class UncoveredError(ArdaskError):
    """The catalogue does not look for ARs where it was asked about them."""


def uncovered(tags: Source, row: int, where: str) -> UncoveredError:
    if tags.is_coverage_inferred:
        why = "has no ar_binary_mask, and tags nothing in whole bands or sectors of the globe, so it"
        remedy = ", or add an ar_binary_mask"
    else:
        why, remedy = "its ar_binary_mask", ""
    return UncoveredError(
        f"{tags.holders(row)[0]}: {why} does not cover {where}, where its zeros would pass for no AR; "
        f"choose a --region that it covers{remedy}"
    )


def open_tags(
    inputs: Inputs,
    region: RegionLike | None,
    cluster: Cluster,
    *,
    rule: str = "landfall",
    coast: Region | None = None,
    **selection: Any,
) -> Source:
    """Polar and regional catalogues often fill a global grid with zeros, and give no coverage. Theirs is inferred.

    ``coast`` is the region whose anchors under the ``rule`` will be asked about, if that is not the ``region``.
    """
    tags = open_source(inputs, region, cluster.map, CATALOGUE, **selection)
    window, asked = tags.reference.window.regular, coast or tags.region
    if tags.holds(COVERAGE) or len(tags) + len(tags.unselected) < _LONG_RECORD:
        return tags
    if not WHOLE_INPUT.box.cut(window.lat, window.lon)[2].is_global:
        return tags
    record = tags
    if tags.region != WHOLE_INPUT or len(tags.unselected):
        unselected = {name: selection.get(name) for name in ("var", "exclude", "grid", "working_grid")}
        record = open_source(inputs, WHOLE_INPUT, cluster.map, CATALOGUE, several=True, **unselected)
    grid, box = record.grid, asked.box.cut(record.grid.lat, record.grid.lon)[2]
    source_cells, shore = asked.anchors(box)
    anchors = shore | source_cells if "source" in RULES[rule].anchors else shore
    expected = np.isin(grid.lat, box.lat[anchors.any(axis=1)])
    expected |= (np.abs(grid.lat) >= _STORM_TRACKS[0]) & (np.abs(grid.lat) <= _STORM_TRACKS[1])
    sample = record[np.unique(np.linspace(0, len(record) - 1, _SAMPLE).astype(np.intp))]
    for steps in (sample, record):
        if (coverage := _coverage(ever(TAGS, steps, cluster), grid, expected)).all():
            return tags
    in_region = coverage.ravel()[grid.cells_at(*np.meshgrid(tags.grid.lat, tags.grid.lon, indexing="ij"))]
    return replace(tags, coverage=in_region, is_coverage_inferred=True)


@dataclass(frozen=True)
class _Ever(Stage):
    """The cells at which a variable is ever positive, at a step that can be read."""

    activity = "coverage"

    name: str

    @property
    def reads(self) -> Collection[str]:
        return [self.name, PROBLEM]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {self.name: Output((), np.bool_, is_total=True)}

    def __call__(self, block: Block) -> Arrays:
        return {self.name: (block.fields[self.name][block.fields[PROBLEM] == ""] > 0).any(axis=0)}


def ever(quantity: Quantity, tags: Source, cluster: Cluster) -> Bools:
    # One block is not worth starting workers for.
    blocks = tags.blocks()
    return collect(_Ever(quantity.key), tags, blocks, cluster if len(blocks) > 1 else Cluster.ambient())[quantity.key]


def reach(tags: Source, cluster: Cluster) -> Bools:
    """The cells that any step covers."""
    if not tags.holds(COVERAGE):
        return np.ones(tags.grid.shape, bool)
    return ever(COVERAGE, tags[tags.rows_of_each_coverage()], cluster)


def _coverage(tagged: Bools, grid: Grid, expected: Bools) -> Bools:
    """Every cell but the untagged bands that reach an ``expected`` row, and the wide untagged sectors."""
    bands = _lulls(np.logical_or.reduce(tagged, axis=1))
    # Turned so that a sector across the seam is one.
    first = int(tagged.any(axis=0).argmax())
    sectors = np.roll(_lulls(np.roll(tagged.any(axis=0), -first)), first)
    is_wide = np.bincount(sectors) * grid.spacing[1] >= _WIDEST_LULL
    return np.outer(~np.isin(bands, bands[expected]) | (bands == 0), ~is_wide[sectors] | (sectors == 0))


def _lulls(is_tagged: Bools) -> NDArray[np.intp]:
    """A number for each run of untagged places, and 0 for the others."""
    return (np.cumsum(is_tagged) + 1) * ~is_tagged
