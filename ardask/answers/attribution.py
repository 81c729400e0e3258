"""One read of a field beside a catalogue's masks, into sums by season, by track, and of each cell's extremes.

The extremes are exact, and yet never all in memory. The record is read in rounds that grow threefold. Each leaves on
disk only the values that beat what the earlier ones have shown to be too low, which comes to about a tenth of all.
"""

import uuid
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ardask.answers.masks import Masks
from ardask.answers.placing import Placing
from ardask.catalogue.dimensions import Dimensions
from ardask.catalogue.objects import MASK
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.series import MEMBER
from ardask.core.timeline import SEASONS, Timeline, season_of
from ardask.core.types import Bools, Floats, Maps, Numbers, Rows
from ardask.engine.cluster import Cluster
from ardask.engine.stage import run_blocks
from ardask.fields.quantities import ANY_FIELD
from ardask.grids.window import Cutout, Window
from ardask.kernels import sharing
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import Spans, paint_spans
from ardask.reading.source import Source, block_length
from ardask.reading.streams import Stream, each_block, in_ranges, one_a_block

EXTREME = 0.01  # of a cell's wet values
_GROWTH = 3
_FEWEST_RISES = 12
_MOST_HELD = 4_000_000  # candidates, in one task
_LEAST = "least.npy"


class Steps(NamedTuple):
    """Each value's rows of the masks, whether those are all that it should have, its weight and its season."""

    first: Rows
    end: Rows
    is_whole: Bools
    weights: Floats
    seasons: Rows

    def only(self, rows: Rows) -> Steps:
        return Steps._make(one[rows] for one in self)

    @property
    def mask_rows(self) -> Rows:
        return np.unique(in_ranges(self.first, self.end - self.first))


class _Found(NamedTuple):
    sums: dict[int, Maps]  # by season
    objects: Floats  # columns of: a row of the masks, an object, its step's count, and its ``object_totals``
    lowest: float
    changes: Counter[int]  # of ``sharing.trend``, between totals


@dataclass(frozen=True, eq=False)
class _Block:
    """The work on one block."""

    window: Window
    mask_grid: Grid
    uncovered: Bools | None
    is_total: bool
    is_partial: bool
    wet: float
    folder: Path

    def __call__(self, data: Stream, masks: Stream, steps: Steps) -> _Found:
        areas = self.window.areas().ravel()
        size = len(areas)
        sums: dict[int, Maps] = {}
        least = np.load(self.folder / _LEAST)
        candidates, held = np.empty(_MOST_HELD + size, sharing.CANDIDATE), 0
        objects = [np.zeros((5, 0))]
        lowest = np.inf
        changes, before = Counter[int](), None
        maps = (one.reshape(-1) for fields in data for one in fields[ANY_FIELD.key])
        for step, (values, painted) in enumerate(zip(maps, self._masks_of_each(masks, steps), strict=True)):
            weight, tagged = steps.weights[step], np.zeros(size, np.float32)
            values = values / np.float32(weight) if self.is_total and weight != 1 else np.ascontiguousarray(values)
            if self.is_total and before is not None:
                changes[sharing.trend(before, values)] += 1
            before = values
            for _, numbers, _ in painted:
                sharing.count_tags(numbers, tagged)
            shares = tagged / np.float32(len(painted)) if self.is_partial else np.minimum(tagged, 1)
            season = int(steps.seasons[step])
            if season not in sums:
                sums[season] = np.zeros((len(sharing.SUMS), size), np.float32)
            sharing.add_step(values, shares, np.float32(weight), np.float32(self.wet), sums[season])
            for row, numbers, count in painted:
                totals = sharing.object_totals(numbers, count, values, shares, tagged, areas) * [[weight], [1]]
                objects.append(np.array(np.broadcast_arrays(row, np.arange(1, count + 1), count, *totals)))
            lowest = np.fmin(lowest, np.fmin.reduce(values))
            held += sharing.add_candidates(values, shares, least, candidates[held:])
            if held >= _MOST_HELD or step == len(steps.first) - 1:
                sharing.by_cell(candidates[:held], 0, size)[0].tofile(self.folder / f"{uuid.uuid4().hex}.candidates")
                held = 0
        return _Found(sums, np.hstack(objects), lowest, changes)

    def _masks_of_each(self, masks: Stream, steps: Steps) -> Iterator[list[tuple[int, Numbers, int]]]:
        """Yield each value's masks, each as its row, its objects' numbers on the field's grid, and their count."""
        nearest = None
        if not self.window.matches(Cutout.of(self.mask_grid)):
            nearest = self.mask_grid.cells_at(*self.window.centres())
        coming = zip(steps.mask_rows.tolist(), (one for part in masks for one in part[MASK]), strict=False)
        painted: list[tuple[int, Numbers, int]] = []
        for first, end in zip(steps.first.tolist(), steps.end.tolist(), strict=True):
            painted = [one for one in painted if one[0] >= first]
            while len(painted) < end - first:
                row, spans = next(coming)
                painted.append((row, self._painted(spans, nearest), int(spans[:, 2].max(initial=0))))
            yield painted

    def _painted(self, spans: Spans, nearest: Rows | None) -> Numbers:
        # One more cell stands for all that lies off the grid.
        numbers = np.zeros(self.mask_grid.size + 1, np.int32)
        paint_spans(spans, spans[:, 2], numbers)
        numbers[-1] = MISSING
        if self.uncovered is not None:
            numbers[:-1][self.uncovered] = MISSING
        return numbers[:-1] if nearest is None else numbers[nearest]


def _highest(folder: Path, task: tuple[int, Rows]) -> Floats:
    """The extremes of a run of cells, among all the candidates so far."""
    first, counts = task
    parts = [np.zeros(0, sharing.CANDIDATE)]
    least = np.load(folder / _LEAST)
    for path in (one for one in sorted(folder.glob("*.candidates")) if one.stat().st_size):
        candidates = np.memmap(path, sharing.CANDIDATE, "r")
        start, end = (bisect_left(candidates["cell"], cell) for cell in (first, first + len(counts)))
        parts.append(sharing.still_high(np.asarray(candidates[start:end]), least))
    ordered, starts = sharing.by_cell(np.concatenate(parts), first, len(counts))
    return sharing.highest(ordered["value"].copy(), ordered["share"].copy(), starts, counts)


class Attribution(NamedTuple):
    sums: Floats  # (season, one of sharing's SUMS, lat, lon), of values for a usual time
    extremes: Floats  # as sharing's ``highest`` gives them
    tracks: pd.DataFrame  # by number: the ``total`` of values times km2, and the ``peak``
    lowest: float
    by_member: Maps  # (member, the total or the AR's, lat, lon)


def steps_of(placing: Placing, timeline: Timeline, masks: Masks, hold: bool) -> Steps:
    middles = Timeline((placing.starts + placing.ends) // 2, masks.timeline.calendar)
    return Steps(
        *placing.steps_in(timeline, masks.timeline, masks.cadence, hold),
        placing.weights,
        season_of(middles.field("month")),
    )


def attribute(
    data: Source,
    masks: Masks,
    steps: Steps,
    is_total: bool,
    is_partial: bool,
    wet: float,
    folder: Path,
    cluster: Cluster,
) -> Attribution:
    """Each of the data's steps has a mask. ``folder`` is for the work, and the workers share it."""
    window = data.reference.window
    shape = window.map_shape
    size = shape[0] * shape[1]
    uncovered = None if masks.coverage.all() else ~masks.coverage.ravel()
    work = _Block(window, masks.grid, uncovered, is_total, is_partial, wet, folder.absolute())
    sums = np.zeros((len(SEASONS), len(sharing.SUMS), size))
    lowest = np.inf
    tracks: list[pd.DataFrame] = []
    changes = Counter[int]()
    members = Dimensions.of(data.timeline, data.timeline).places.get(MEMBER)
    by_member = np.zeros((0 if members is None else members.max() + 1, 2, size), np.float32)
    most = int(np.ceil(EXTREME * len(data)))
    just_wet = np.nextafter(np.float32(wet), np.float32(np.inf))

    def array_of(wave: Sequence[Rows]) -> object:
        block_steps = [steps.only(rows) for rows in wave]
        streams = data.stream(wave, [ANY_FIELD.key]), masks.stream([one.mask_rows for one in block_steps])
        return each_block(work, *streams, one_a_block(block_steps), label="attribute")

    def highest(counts: Rows) -> Floats:
        waiting = sum(path.stat().st_size for path in folder.glob("*.candidates")) // sharing.CANDIDATE.itemsize
        cells = np.array_split(np.arange(size), min(size, 1 + waiting // _MOST_HELD))
        tasks = [(int(own[0]), counts[own]) for own in cells]
        return np.hstack([*cluster.map(partial(_highest, work.folder), tasks, "extremes", here_first=len(tasks) < 3)])

    np.save(folder / _LEAST, np.full(size, just_wet))
    length = min(block_length(data.grid), max(2 * most, 32))
    rounds = groupby(
        data.blocks_in_series(length), lambda rows: int(np.emath.logn(_GROWTH, 1 + rows[0] / max(length, 2 * most)))
    )
    for number, (_, blocks) in enumerate(rounds):
        if number:
            np.save(folder / _LEAST, np.fmax(highest(np.full(size, most))[0], just_wet).astype(np.float32))
        round_blocks = [*blocks]
        for rows, found in zip(round_blocks, run_blocks(array_of, round_blocks, cluster, "attributing"), strict=True):
            if members is not None:
                by_member[members[rows[0]]] += sum(own[:2] for own in found.sums.values())
            for season, season_sums in found.sums.items():
                sums[season] += season_sums
            lowest, changes = np.fmin(lowest, found.lowest), changes + found.changes
            _refuse_running_totals(data, changes)
            if masks.has_tracks:
                table = pd.DataFrame({"total": found.objects[3], "peak": found.objects[4]})
                tracks.append(_by_track(table, masks.tracks_of(*found.objects[:3].astype(np.intp))))
    extremes = highest(np.ceil(EXTREME * sums[:, sharing.WET].sum(axis=0) - 1e-9).astype(np.intp))
    table = pd.concat([pd.DataFrame({"total": [], "peak": []}), *tracks])
    return Attribution(
        sums.reshape(*sums.shape[:2], *shape),
        extremes.reshape(-1, *shape),
        _by_track(table, table.index),
        lowest,
        by_member.reshape(-1, 2, *shape),
    )


def _refuse_running_totals(data: Source, changes: Counter[int]) -> None:
    """Rain eases somewhere at nearly every step, and as often as it strengthens."""
    rising, falling, mixed = (changes[one] for one in (sharing.RISING, sharing.FALLING, sharing.MIXED))
    if rising >= max(_FEWEST_RISES, 2.5 * falling, falling + mixed):
        raise ArdaskError(
            f"{data.reference.path}: {data.reference.variable} seldom falls anywhere from one step to the next, so it "
            "is a running total, as in ERA5-Land and most forecasts. Subtract each step from the next; or, if it "
            "starts afresh each day, keep each day's last with --every 24h --interval 24h --stamped end"
        )


def _by_track(table: pd.DataFrame, tracks: Numbers) -> pd.DataFrame:
    return table.groupby(np.asarray(tracks, int)).agg({"total": "sum", "peak": "max"})
