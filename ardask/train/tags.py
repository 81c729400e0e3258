"""From a gridded AR catalogue, one label a step, or each step's footprint."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import RegionLike
from ardask.core.rules import RULES, require_rule
from ardask.engine.cluster import Cluster
from ardask.engine.covering import open_tags, uncovered
from ardask.engine.stage import Block, Output, Stage, collect
from ardask.fields.lineage import MOISTURE, SCHEME, moisture_of
from ardask.fields.quantities import CATALOGUE, COVERAGE, TAGS
from ardask.kernels.rules import apply_rule
from ardask.kernels.shares import pack
from ardask.reading.coverage import covered_tags
from ardask.reading.opening import Inputs
from ardask.reading.source import Source
from ardask.reading.streams import Arrays


def make_labels(
    inputs: Inputs,
    region: RegionLike | None = None,
    rule: str = "both",
    *,
    cluster: Cluster | None = None,
    **selection: Any,
) -> xr.DataArray:
    """Make one label a step: 1 for an AR under the rule, 0 for none, and NaN where missing tags leave that open.

    Args:
        inputs: Files or xarray of masks, or a catalogue's folder.
        region: A preset's name, a TOML file or a loaded region. By default ne-pacific.
        rule: both, linked or landfall.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    require_rule(rule)
    cluster = cluster or Cluster.ambient()
    tags = open_tags(inputs, region, cluster, rule=rule, **selection).whole()
    attributes = {"rule": rule, "region": json.dumps(tags.region.to_dict())}
    attributes |= {trait: " ".join(tags.lineage[trait]) for trait in (SCHEME, MOISTURE) if trait in tags.lineage}
    if attributes.get(MOISTURE) == moisture_of(attributes.get(SCHEME, "")):
        attributes.pop(MOISTURE, None)
    return xr.DataArray(label_steps(tags, rule, cluster), {"time": tags.timeline.dates()}, "time", "ar", attributes)


def label_steps(tags: Source, rule: str, cluster: Cluster) -> NDArray[np.float32]:
    tags.region.require_anchors(*RULES[rule].anchors)
    found = collect(Labeller(*tags.region.anchors(tags.grid), rule, tags.grid.periodic), tags, tags.blocks(), cluster)
    if not found["covered"].all():
        raise uncovered(tags, int(found["covered"].argmin()), f"the anchors of {tags.region.name!r}")
    return found["ar"]


def _anchor_cells(source_cells: NDArray[np.bool_], coast: NDArray[np.bool_], rule: str) -> NDArray[np.bool_]:
    return coast | source_cells if "source" in RULES[rule].anchors else coast


class _OfTags(Stage):
    @property
    def reads(self) -> Collection[str]:
        return [one.key for one in CATALOGUE]


@dataclass(frozen=True)
class Labeller(_OfTags):
    activity = "labels"

    source_cells: NDArray[np.bool_]
    coast: NDArray[np.bool_]
    rule: str
    periodic: bool

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"ar": Output((), np.float32), "covered": Output((), np.bool_)}

    def __call__(self, block: Block) -> Arrays:
        tags = block.fields[TAGS.key]
        anchors = _anchor_cells(self.source_cells, self.coast, self.rule)
        labels = self._meets_rule(tags > 0).astype(np.float32)
        doubtful = np.flatnonzero((labels == 0) & np.isnan(tags.sum(axis=(1, 2))))
        # A "no" stands only if it would also stand were every missing cell tagged.
        might = self._meets_rule(tags[doubtful] != 0)
        labels[doubtful[might]] = np.nan
        coverage = block.fields.get(COVERAGE.key, np.broadcast_to(True, tags.shape))
        return {"ar": labels, "covered": coverage[:, anchors].min(axis=1)}

    def _meets_rule(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return apply_rule(masks, self.source_cells, self.coast, self.rule, periodic=self.periodic)


@dataclass(frozen=True)
class TaggedShares(_OfTags):
    """The tagged share of each cell of another grid, packed."""

    activity = "footprints"

    input_grid: Grid
    grid: Grid

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"share": Output(("lat", "lon"), np.uint8)}

    def coords(self) -> dict[str, Any]:
        return self.grid.coords()

    def __call__(self, block: Block) -> Arrays:
        tags = covered_tags(block.fields[TAGS.key], block.fields.get(COVERAGE.key))
        return {"share": pack(self.input_grid.convert(tags, self.grid))}


def read_tagged_shares(inputs: Inputs, seconds: NDArray[np.int64], region: RegionLike, grid: Grid) -> NDArray[np.uint8]:
    """The tagged share of each cell of the grid at these times."""
    cluster = Cluster.ambient()
    tags = open_tags(inputs, region, cluster).whole()
    steps, places = np.unique(np.searchsorted(tags.timeline.seconds, seconds), return_inverse=True)
    tags = tags[steps]
    shares = collect(TaggedShares(tags.grid, grid), tags, tags.blocks(), cluster)["share"]
    return shares if len(places) == len(steps) else shares[places]
