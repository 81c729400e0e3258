"""How each step's objects meet the shore, the coast, the unknown and the step before."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.objects import HIGHEST, MASK
from ardask.catalogue.shore import SHORE_EXCESS, SHORE_IVT, SHORE_IWV, Remembering, Shore
from ardask.core.timeline import Timeline
from ardask.core.types import Mask, Numbers, Rows
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, STEP_OUTPUT, Detection, Footprint
from ardask.engine.stage import Block, Output, Stage, ragged
from ardask.kernels.landfall import NO_LANDFALL, are_at_edge, strongest_places
from ardask.kernels.runs import beside, geometry_of, overlaps
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import paint_spans, painted, running_count, tagged_runs, values_at, values_on
from ardask.reading.streams import Arrays

Records = NDArray[np.void]

# A CONTACT for each object, with the coast; and if that is a region's, another with any shore.
CONTACTS, ON_ANY_SHORE, LINKS = "contacts", "contacts_on_any_shore", "overlaps"
_FLAGS = [(name, "?") for name in ("at_edge", "landfall_at_edge", "on_coast")]
# ``shore`` is the best shore cell that the object covers, and the ``landfall_`` fields are of that cell.
CONTACT = np.dtype(
    [*((f"landfall_{name}", "<f4") for name in ("lat", "lon", "ivt", "iwv", "score")), ("shore", "<i4"), *_FLAGS]
)
# The same bytes, since NumPy takes as long to set a field as a kernel takes to find a landfall.
_BLANK = np.array([(np.nan, NO_LANDFALL, False, False, False)], [("landfall", "<f4", 5), ("shore", "<i4"), *_FLAGS])
LINK = np.dtype((np.int32, 2))  # an earlier object and a later


@dataclass(frozen=True)
class Linking(Stage):
    """Where the detector gives no probability for a step, that is the highest of the coast's cells."""

    activity = "linking"

    detection: Detection
    threshold: float
    shore: Shore
    coast: Mask
    has_region: bool

    @property
    def chunks_a_block(self) -> int:
        """Each block also unpacks the chunks on either side of it."""
        return 1 if FOOTPRINT in self.reads else 4

    @property
    def basis(self) -> int:
        return zlib.crc32(self.coast.tobytes() + self._uncovered.tobytes(), self.has_region)

    @property
    def reads(self) -> Collection[str]:
        footprint = self.detection.footprint
        probabilities = [FOOTPRINT if self.has_region else HIGHEST] if footprint and footprint.has_probabilities else []
        return [
            MASK,
            SHORE_IVT,
            SHORE_IWV,
            SHORE_EXCESS,
            *([PROBABILITY] if self.detection.judges_steps else probabilities),
        ]

    @property
    def outputs(self) -> Mapping[str, Output]:
        tables = dict.fromkeys((CONTACTS, ON_ANY_SHORE), Output((), CONTACT, ragged=True))
        return (
            tables
            | {LINKS: Output((), LINK, ragged=True)}
            | ({} if self.detection.judges_steps else {PROBABILITY: STEP_OUTPUT})
        )

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        rows = np.arange(len(timeline))
        return (rows - 1).clip(0), (rows + 2).clip(max=len(rows))

    def __call__(self, block: Block) -> Arrays:
        footprint = self.detection.footprint
        *tables, probability = zip(
            *(self._with_masks(block, footprint) if footprint else self._without_masks(block)), strict=True
        )
        return {
            **dict(zip((CONTACTS, ON_ANY_SHORE, LINKS), map(ragged, tables), strict=True)),
            PROBABILITY: np.array(probability),
        }

    def _without_masks(self, block: Block) -> Iterator[tuple[Records, Records, Numbers, float]]:
        """An AR step has one object, of which nothing is known but where it most likely lands."""
        for step in block.wanted:
            probability, places = block.fields[PROBABILITY][step], self._coast_places
            contacts = _BLANK.repeat(int(probability >= self.threshold))
            contacts["on_coast"] = True
            owners = np.int32(len(contacts)) * np.isfinite(_along(block, SHORE_IWV, step, places))
            self._land(contacts, owners, self.shore.cells, places, block, step)
            yield contacts.view(CONTACT), np.zeros(0, CONTACT), np.zeros((0, 2), np.int32), probability

    def _with_masks(self, block: Block, footprint: Footprint) -> Iterator[tuple[Records, Records, Numbers, float]]:
        grid, masks, everywhere = self.shore.grid, block.fields[MASK], np.arange(len(self.shore.cells))
        geometry, stand_ins, is_whole = geometry_of(grid), Remembering(self.shore), not self._uncovered.any()
        runs, missing = [tagged_runs(one, *grid.shape) for one in masks], [one[one[:, 2] == MISSING] for one in masks]
        on_coast, judged = running_count(self.coast), running_count(self.coast & ~self._uncovered)
        for step in block.wanted:
            spans, contacts = masks[step], _BLANK.repeat(masks[step][:, 2].max(initial=0))
            # What a neighbouring step cannot see may be where the object came from, or went.
            unseen, holes = self._uncovered, np.concatenate(missing[max(step - 1, 0) : step + 2])
            if len(holes):
                paint_spans(holes, holes[:, 2] != 0, unseen := unseen.copy())
            if len(holes) or not (is_whole and grid.is_global):
                contacts["at_edge"] = beside(runs[step], len(contacts), unseen, grid.periodic, grid.edges)
            if self.has_region:
                contacts["on_coast"][(numbers := values_on(spans, on_coast))[numbers > 0] - 1] = True
            cells = self.shore.cells
            if self.detection.has_blind_shore:
                cells = stand_ins(~painted(missing[step], missing[step][:, 2] != 0, grid.shape))
            owners, anywhere = values_at(spans, cells), contacts.copy() if self.has_region else contacts[:0]
            for table, places in ((contacts, self._coast_places), (anywhere, everywhere))[: 1 + self.has_region]:
                landed, on = self._land(table, owners[places], cells, places, block, step)
                table["landfall_at_edge"][landed] = are_at_edge(on, unseen, grid.edges)
            links = overlaps(runs[step - 1], runs[step], geometry) if step else np.zeros((0, 2), np.int32)
            yield (
                contacts.view(CONTACT),
                anywhere.view(CONTACT),
                links,
                self._probability(block, step, footprint, judged),
            )

    def _probability(self, block: Block, step: int, footprint: Footprint, judged: Numbers) -> float:
        """A "no" stands only if every judged cell is known."""
        numbers = values_on(block.fields[MASK][step], judged)
        if not (is_ar := numbers.max(initial=0) > 0) and len(numbers):
            return np.nan
        if FOOTPRINT in block.fields:
            return footprint.highest(block.fields[FOOTPRINT][step][self.coast]) / footprint.unit
        return block.fields[HIGHEST][step] / footprint.unit if HIGHEST in block.fields else float(is_ar)

    @cached_property
    def _uncovered(self) -> Mask:
        footprint = self.detection.footprint
        return np.zeros_like(self.coast) if not footprint or footprint.coverage is None else ~footprint.coverage

    @cached_property
    def _coast_places(self) -> Rows:
        """Along the shore."""
        return np.flatnonzero(self.coast.ravel()[self.shore.cells])

    def _land(
        self, contacts: Records, owners: Numbers, cells: Rows, places: Rows, block: Block, step: int
    ) -> tuple[Rows, Rows]:
        """``owners`` numbers the object at each of these ``places`` along the shore. Gives who lands, and where."""
        places, owners = places[covered := np.flatnonzero(owners > 0)], owners[covered]
        ivt, iwv, excess = (_along(block, name, step, places) for name in (SHORE_IVT, SHORE_IWV, SHORE_EXCESS))
        best, scores = strongest_places(owners, ivt, excess, len(contacts))
        best = best[landed := np.flatnonzero(best != NO_LANDFALL)]
        lat, lon = self.shore.grid.centres(cells[places[best]])
        contacts["landfall"][landed] = np.array([lat, (lon + 180) % 360 - 180, ivt[best], iwv[best], scores[landed]]).T
        contacts["shore"][landed] = places[best]
        return landed, cells[places[best]]


def _along(block: Block, name: str, step: int, places: Rows) -> NDArray[np.float32]:
    return block.fields[name][step][places] if name in block.fields else np.full(len(places), np.nan, np.float32)
