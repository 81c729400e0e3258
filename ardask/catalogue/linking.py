"""How each step's objects meet the shore, the coast, the unknown and the step before."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.landing import LANDING, Covered, Landings
from ardask.catalogue.objects import HIGHEST, MASK
from ardask.catalogue.shore import SHORE_ARRAYS, SHORE_IWV, Remembering
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Numbers, Rows
from ardask.detectors.interface import FOOTPRINT, PROBABILITY, STEP_OUTPUT, Detection, Footprint
from ardask.engine.stage import Block, Output, Stage, ragged
from ardask.kernels.landfall import are_at_edge
from ardask.kernels.runs import beside, geometry_of, overlaps
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import paint_spans, painted, running_count, tagged_runs, values_at, values_on
from ardask.reading.streams import Arrays

# For each step: a CONTACT for each object; their landings on any shore, and on a region's coast; and their LINKs.
CONTACTS, ON_ANY_SHORE, ON_THE_COAST, LINKS = "contacts", "landings", "landings_on_the_coast", "overlaps"
CONTACT = np.dtype([("at_edge", "?"), ("on_coast", "?")])
LINK = np.dtype((np.int32, 2))  # an earlier object and a later


class _Step(NamedTuple):
    contacts: NDArray[np.void]
    links: Numbers
    probability: float
    covered: Covered


@dataclass(frozen=True)
class Linking(Stage):
    """A catalogue's last stage. Where the detector gives a step no probability, it takes the coast's highest."""

    activity = "linking"

    detection: Detection
    landings: Landings
    threshold: float
    coast: Bools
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
        names = [MASK, *SHORE_ARRAYS]
        if self.detection.judges_steps:
            names.append(PROBABILITY)
        elif footprint and footprint.has_probabilities:
            names.append(FOOTPRINT if self.has_region else HIGHEST)
        return names

    @property
    def outputs(self) -> Mapping[str, Output]:
        tables = {CONTACTS: CONTACT, ON_ANY_SHORE: LANDING, ON_THE_COAST: LANDING, LINKS: LINK}
        outputs = {name: Output((), kind, ragged=True) for name, kind in tables.items()}
        if not self.detection.judges_steps:
            outputs[PROBABILITY] = STEP_OUTPUT
        return outputs

    def context(self, timeline: Timeline) -> tuple[Rows, Rows]:
        rows = np.arange(len(timeline))
        return (rows - 1).clip(0), (rows + 2).clip(max=len(rows))

    def __call__(self, block: Block) -> Arrays:
        footprint = self.detection.footprint
        steps = [*(self._with_masks(block, footprint) if footprint else self._without_masks(block))]
        covered = Covered(*map(np.concatenate, zip(*(one.covered for one in steps), strict=True)))
        on_coast = self.coast.ravel()[self.landings.shore.cells] & self.has_region
        found = {
            name: self.landings.of(covered.only(counts[covered.places]), block.fields, block.wanted)
            for name, counts in ((ON_ANY_SHORE, on_coast | ~self.landings.is_small), (ON_THE_COAST, on_coast))
        }
        return found | {
            CONTACTS: ragged(one.contacts for one in steps),
            LINKS: ragged(one.links for one in steps),
            PROBABILITY: np.array([one.probability for one in steps]),
        }

    def _without_masks(self, block: Block) -> Iterator[_Step]:
        """An AR step has one object, of which nothing is known but where it most likely lands."""
        cells = self.landings.shore.cells
        for step in block.wanted:
            probability = block.fields[PROBABILITY][step]
            contacts = np.array([(False, True)] if probability >= self.threshold else [], CONTACT)
            is_seen = np.isfinite(block.fields[SHORE_IWV][step]) if len(cells) else np.zeros(0, bool)
            owners = len(contacts) * (is_seen & self.coast.ravel()[cells])
            yield _Step(contacts, np.zeros((0, 2), np.int32), probability, self._covered(step, owners, cells, None))

    def _with_masks(self, block: Block, footprint: Footprint) -> Iterator[_Step]:
        shore, masks = self.landings.shore, block.fields[MASK]
        grid = shore.grid
        is_whole = grid.is_global and not self._uncovered.any()
        geometry, stand_ins = geometry_of(grid), Remembering(shore)
        runs = [tagged_runs(spans, *grid.shape) for spans in masks]
        missing = [spans[spans[:, 2] == MISSING] for spans in masks]
        on_coast, judged = running_count(self.coast), running_count(self.coast & ~self._uncovered)
        for step in block.wanted:
            spans, contacts = masks[step], np.zeros(masks[step][:, 2].max(initial=0), CONTACT)
            # What a neighbouring step cannot see may be where the object came from, or went.
            unseen, holes = self._uncovered, np.concatenate(missing[max(step - 1, 0) : step + 2])
            if len(holes):
                unseen = unseen.copy()
                paint_spans(holes, holes[:, 2] != 0, unseen)
            has_edges = len(holes) > 0 or not is_whole
            if has_edges:
                contacts["at_edge"] = beside(runs[step], len(contacts), unseen, grid.periodic, grid.edges)
            if self.has_region:
                numbers = values_on(spans, on_coast)
                contacts["on_coast"][numbers[numbers > 0] - 1] = True
            cells = shore.cells
            if self.detection.has_blind_shore:
                cells = stand_ins(~painted(missing[step], missing[step][:, 2] != 0, grid.shape))
            yield _Step(
                contacts,
                overlaps(runs[step - 1], runs[step], geometry) if step else np.zeros((0, 2), np.int32),
                self._probability(block, step, footprint, judged),
                self._covered(step, values_at(spans, cells), cells, unseen if has_edges else None),
            )

    def _covered(self, step: int, owners: Numbers, cells: Rows, unseen: Bools | None) -> Covered:
        """``owners`` numbers the object at each place along the shore, from 1."""
        places, edges = np.flatnonzero(owners > 0), self.landings.shore.grid.edges
        at_edge = np.zeros(len(places), bool) if unseen is None else are_at_edge(cells[places], unseen, edges)
        return Covered(np.full(len(places), step), places, owners[places].astype(np.intp) - 1, cells[places], at_edge)

    def _probability(self, block: Block, step: int, footprint: Footprint, judged: Numbers) -> float:
        """A "no" stands only if every judged cell is known."""
        numbers = values_on(block.fields[MASK][step], judged)
        is_ar = numbers.max(initial=0) > 0
        if not is_ar and len(numbers):
            return np.nan
        if FOOTPRINT in block.fields:
            return footprint.highest(block.fields[FOOTPRINT][step][self.coast]) / footprint.unit
        return block.fields[HIGHEST][step] / footprint.unit if HIGHEST in block.fields else float(is_ar)

    @cached_property
    def _uncovered(self) -> Bools:
        footprint = self.detection.footprint
        return np.zeros_like(self.coast) if not footprint or footprint.coverage is None else ~footprint.coverage
