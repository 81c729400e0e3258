"""Each step's objects: their measures, where they cover the shore, and their links to those of the step before."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.shore import SHORE_EXCESS, SHORE_IVT, SHORE_IWV, Remembering, Shore
from ardask.core.timeline import Timeline
from ardask.core.types import Mask
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, STEP_OUTPUT, Detection, Footprint
from ardask.engine.stage import Arrays, Block, Output, Stage, ragged
from ardask.fields.quantities import IVT, IWV
from ardask.kernels import axes
from ardask.kernels.landfall import NO_LANDFALL, are_at_edge, strongest_places
from ardask.kernels.runs import Geometry, Runs, beside, component_strengths, components, geometry_of, numbered, overlaps
from ardask.kernels.shares import MISSING
from ardask.reading.source import Rows

Records = NDArray[np.void]

OBJECTS, LINKS, STRENGTHS = "objects", "links", "strengths"
ON_ANY_SHORE = "objects_on_any_shore"  # with a region, the objects again, with their landfalls outside it too
STRENGTH = np.dtype([(name, "<f4") for name in ("peak_ivt", "mean_ivt", "peak_iwv", "mean_iwv")])
# ``shore`` is the best shore cell of the coast that the object covers, and the ``landfall_`` fields are of that cell.
OBJECT = np.dtype(
    [
        *((name, "<f4") for name in axes.MEASURES),
        *STRENGTH.descr,
        *((f"landfall_{name}", "<f4") for name in ("lat", "lon", "ivt", "iwv", "score")),
        ("shore", "<i4"),
        *((name, "?") for name in ("at_edge", "landfall_at_edge", "on_coast")),
    ]
)
# The same bytes in groups, since NumPy takes as long to set a field as a kernel takes to measure an object.
_GROUPED = np.dtype(
    [
        ("measures", "<f4", len(axes.MEASURES)),
        ("strengths", STRENGTH),
        ("landfall", "<f4", 5),
        ("shore", "<i4"),
        *((name, "?") for name in ("at_edge", "landfall_at_edge", "on_coast")),
    ]
)
_BLANK = np.array([(np.nan, np.nan, np.nan, NO_LANDFALL, False, False, False)], _GROUPED)
LINK = np.dtype([("earlier", "<i4"), ("later", "<i4")])


def strengths(runs: Runs, count: int, geometry: Geometry, fields: Arrays) -> Records:
    found = np.full((count, 4), np.nan, np.float32)
    for place, quantity in ((0, IVT), (2, IWV)):
        if quantity.key in fields:
            found[:, place : place + 2] = component_strengths(runs, count, geometry, fields[quantity.key])
    return found.view(STRENGTH)[:, 0]


@dataclass(frozen=True)
class Measuring(Stage):
    """Where the detector gives no probability for a step, that is the highest of the coast's cells."""

    activity = "measuring"

    detection: Detection
    threshold: float
    shore: Shore
    coast: Mask
    has_region: bool

    @property
    def basis(self) -> int:
        return zlib.crc32(self.coast.tobytes() + self._coverage.tobytes(), self.has_region)

    @property
    def reads(self) -> Collection[str]:
        decided = [PROBABILITY, "iwv"] if self.detection.decide else [STRENGTHS]
        return [FOOTPRINT, SHORE_IVT, SHORE_IWV, SHORE_EXCESS, *decided]

    @property
    def outputs(self) -> Mapping[str, Output]:
        tables = dict.fromkeys((OBJECTS, ON_ANY_SHORE), Output((), OBJECT, ragged=True))
        tables[LINKS] = Output((), LINK, ragged=True)
        return tables | ({} if self.detection.decide else {PROBABILITY: STEP_OUTPUT})

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        rows = np.arange(len(timeline))
        return (rows - 1).clip(0), (rows + 2).clip(max=len(rows))

    def __call__(self, block: Block) -> Arrays:
        footprint = self.detection.footprint
        steps = self._with_masks(block, footprint) if footprint else self._without_masks(block)
        objects, anywhere, links, probability = zip(*steps, strict=True)
        tables = {OBJECTS: ragged(objects), ON_ANY_SHORE: ragged(anywhere), LINKS: ragged(links)}
        return tables | {PROBABILITY: np.array(probability)}

    def _without_masks(self, block: Block) -> Iterator[tuple[Records, Records, Records, float]]:
        """An AR step has one object, of which nothing is known but where it most likely lands."""
        for step in block.wanted:
            probability = block.fields[PROBABILITY][step]
            objects = _BLANK.repeat(int(probability >= self.threshold))
            objects["on_coast"] = True
            places = self._coast_places
            owners = np.int32(len(objects)) * np.isfinite(_along(block, SHORE_IWV, step, places))
            self._land(objects, owners, self.shore.cells[places], places, block, step)
            yield objects.view(OBJECT), np.zeros(0, OBJECT), np.zeros(0, LINK), probability

    def _with_masks(self, block: Block, footprint: Footprint) -> Iterator[tuple[Records, Records, Records, float]]:
        grid, packed = self.shore.grid, block.fields[FOOTPRINT]
        geometry, sphere, stand_ins = geometry_of(grid), axes.sphere_of(grid), Remembering(self.shore)
        uncovered = ~self._coverage
        maps = [_Map(footprint.tags(one, grid), geometry) for one in packed]
        for step in block.wanted:
            now, around = maps[step], maps[max(step - 1, 0) : step + 2]
            runs, count = now.components
            objects = _BLANK.repeat(count)
            objects["measures"] = axes.measure(runs, count, sphere)[0]
            objects["strengths"] = self._strengths(block, step, now, footprint)
            # What a neighbouring step cannot see may be where the object came from, or went.
            unseen = reduce(np.logical_or, (one.tags == MISSING for one in around if one.has_missing), uncovered)
            objects["at_edge"] = beside(runs, count, unseen, grid.periodic, grid.edges)
            numbers = numbered(runs, count, grid.shape)
            if self._is_narrowed:
                objects["on_coast"] = np.bincount(numbers.ravel()[self._coast_cells], minlength=count + 1)[1:]
            # A scheme's missing cells come and go, and nothing can stand in for them.
            cells = stand_ins(now.tags != MISSING) if self.detection.decide else self.shore.cells
            anywhere = objects.copy() if self.has_region else objects[:0]
            for table, places in ((objects, self._coast_places), (anywhere, np.arange(len(cells)))):
                if len(table):
                    landed, on = self._land(table, numbers.ravel()[cells[places]], cells[places], places, block, step)
                    table["landfall_at_edge"][landed] = are_at_edge(on, unseen, grid.edges)
            links = overlaps(around[0].components[0], runs, geometry) if step else np.zeros((0, 2), np.int32)
            probability = self._probability(packed[step], footprint)
            yield objects.view(OBJECT), anywhere.view(OBJECT), links.view(LINK)[:, 0], probability

    @cached_property
    def _coast_cells(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.coast)

    @cached_property
    def _judged_cells(self) -> NDArray[np.intp] | None:
        """None for all."""
        judged = self.coast & self._coverage
        return None if judged.all() else np.flatnonzero(judged)

    @property
    def _coverage(self) -> Mask:
        footprint = self.detection.footprint
        return np.ones_like(self.coast) if not footprint or footprint.coverage is None else footprint.coverage

    @cached_property
    def _coast_places(self) -> Rows:
        """Along the shore."""
        return np.flatnonzero(self.coast.ravel()[self.shore.cells])

    @cached_property
    def _is_narrowed(self) -> bool:
        return not self.coast.all()

    def _strengths(self, block: Block, step: int, now: "_Map", footprint: Footprint) -> Records:
        if STRENGTHS in block.fields:
            return block.fields[STRENGTHS][step]
        iwv = footprint.grid.convert(block.fields["iwv"][step : step + 1], self.shore.grid)[0]
        return strengths(*now.components, now.geometry, {IWV.key: iwv})

    def _probability(self, packed: NDArray[Any], footprint: Footprint) -> float:
        """A "no" stands only if every cell of the coast is known."""
        if self.detection.decide:
            return np.nan
        cells = packed if self._judged_cells is None else packed.ravel()[self._judged_cells]
        if (highest := cells.max()) != footprint.unknown:
            return footprint.probability(highest)
        highest = cells.max(where=cells != footprint.unknown, initial=0)
        return footprint.probability(highest) if highest >= footprint.least else np.nan

    def _land(
        self, objects: Records, owners: NDArray[Any], cells: Rows, places: Rows, block: Block, step: int
    ) -> tuple[Rows, Rows]:
        """``owners`` numbers the object on the ``cells`` at these ``places`` along the shore, from 1.

        Gives who lands, and where.
        """
        if not owners.any():
            return cells[:0], cells[:0]
        ivt, iwv, excess = (_along(block, name, step, places) for name in (SHORE_IVT, SHORE_IWV, SHORE_EXCESS))
        best, scores = strongest_places(owners, ivt, excess, len(objects))
        best = best[landed := np.flatnonzero(best != NO_LANDFALL)]
        lat, lon = self.shore.grid.centres(cells[best])
        objects["landfall"][landed] = np.array([lat, (lon + 180) % 360 - 180, ivt[best], iwv[best], scores[landed]]).T
        objects["shore"][landed] = places[best]
        return landed, cells[best]


def _along(block: Block, name: str, step: int, places: Rows) -> NDArray[np.float32]:
    return block.fields[name][step][places] if name in block.fields else np.full(len(places), np.nan, np.float32)


@dataclass(frozen=True, eq=False)
class _Map:
    tags: NDArray[np.int8]
    geometry: Geometry

    @cached_property
    def components(self) -> tuple[Runs, int]:
        return components(self.tags == 1, True, self.geometry.periodic)

    @cached_property
    def has_missing(self) -> bool:
        return bool(self.tags.min() == MISSING)
