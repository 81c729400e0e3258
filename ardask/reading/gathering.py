"""Reading an archive's steps. Each of its chunks is fetched once, and the maps are made a few at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Maps, Rows
from ardask.fields.field import Fetched, Field
from ardask.fields.levels import Levels, spoken_levels
from ardask.fields.quantities import COVERAGE, Quantity
from ardask.fields.recipes import Recipe
from ardask.formats.containers import AbsentError
from ardask.formats.files import blaming, open_container
from ardask.reading.source import PROBLEM, REMARK, Incomplete, steps_at_a_time, turn
from ardask.reading.streams import Arrays, as_index, in_blocks

if TYPE_CHECKING:
    from ardask.reading.archive import Archive

BY_NAME = -1  # the position of a step that was indexed from its file's name alone
_FETCHED_AT_ONCE = 16  # times what is decoded at once, since opening a file has its cost
_MOST_FETCHED = 2**25  # values of one field


@dataclass(frozen=True)
class Reading:
    """A ``Stream``. Unless it is ``tolerant``, a step that cannot be read raises."""

    archive: Archive
    wanted: Sequence[Quantity]
    tolerant: bool

    def __iter__(self) -> Iterator[Arrays]:
        levels = (len(recipe.levels) for one in self.wanted for recipe in self.archive.menu.get(one, ()))
        window, depth = self.archive.reference.window, max([1, *levels])
        length = steps_at_a_time(window, depth)
        fetched = min(_FETCHED_AT_ONCE * length, 1 + _MOST_FETCHED // (window.cells_read * depth))
        for rows in self.archive.blocks(starts=self._starts(fetched)):
            stretch = _Stretch(self.archive[rows] if len(rows) < len(self.archive) else self.archive)
            for few in in_blocks(len(rows), length):
                fields = stretch.read(few, self.wanted)
                if not self.tolerant and (problem := next(filter(None, fields[PROBLEM]), None)):
                    raise ArdaskError(problem)
                yield fields

    def _starts(self, length: int) -> Rows:
        """The rows at which fetches begin. A fetch from two members would take the times of each from both."""
        return np.concatenate([rows[::length] for rows in self.archive.timeline.each_series()])


class Gathered:
    """One quantity's steps as they come from the files. Duplicates must agree, and fill each other's holes."""

    def __init__(self, quantity: Quantity, timeline: Timeline, shape: tuple[int, int], levels: Levels = ()) -> None:
        self.quantity, self._timeline = quantity, timeline
        self.levels = levels if quantity.on_levels else ()
        self._values = np.empty((len(timeline), len(self.levels) or 1, *shape), np.float32)
        self._has = np.zeros(self._values.shape[:2], bool)
        self._holders = np.full(self._has.shape, "", object)
        self.problems = np.full(len(timeline), "", object)
        self.absences: dict[int, str] = {}  # of files that were indexed by their names, and lack it

    @property
    def found(self) -> Bools:
        """The steps that it has, on every level."""
        return np.logical_and.reduce(self._has, axis=1)

    @property
    def is_begun(self) -> Bools:
        return np.logical_or.reduce(self._has, axis=1)

    def lacking(self, row: int) -> str:
        """In words, what a step lacks."""
        absent = [level for level, has in zip(self.levels, self._has[row], strict=False) if not has]
        return self.quantity.title + (f" at {spoken_levels(absent)}" if self._has[row].any() else "")

    def add(self, rows: Rows, maps: Maps, path: str, levels: Levels = (), has: Bools | None = None) -> None:
        """With ``levels``, which are some of its own, ``has`` tells which of them each step has."""
        index = as_index(rows) if len(rows) else rows
        if isinstance(index, slice) and levels == self.levels and has is None and not self._has[index].any():
            maps = maps.reshape(-1, *self._values.shape[1:])
            if len(rows) == len(self._values):
                self._values = maps
            else:
                self._values[index] = maps
            self._has[index], self._holders[index] = True, path
            return
        places = [self.levels.index(level) for level in levels] or [0]
        for step, row in enumerate(rows.tolist()):
            for number, place in enumerate(places):
                if has is None or has[step, number]:
                    self._add_one(row, place, maps[step, number] if levels else maps[step], path)

    def _add_one(self, row: int, place: int, field: Maps, path: str) -> None:
        known = self._values[row, place]
        if not self._has[row, place] or np.isnan(known).all():
            known[:] = field
            self._has[row, place], self._holders[row, place] = True, path
        elif (np.abs(known - field) > self.quantity.tolerance).any():
            self.problems[row] = self.problems[row] or (
                f"{public_name(path)}: its step at {self._timeline[row].iso()[0]} conflicts with a duplicate in "
                f"{public_name(self._holders[row, place])}; keep one of them, or number them as members"
            )
        else:
            np.copyto(known, field, where=np.isnan(known))

    def finished(self, failed: Bools) -> NDArray[Any]:
        blank = self.quantity.default if self.quantity.is_flag else np.nan
        self._values[failed | ~self.found | (self.problems != "")] = blank
        return self.quantity.typed(self._values if self.levels else self._values[:, 0])


class _Stretch:
    """Steps whose chunks no other step shares. What a file holds of them is fetched at once, and kept until used."""

    def __init__(self, archive: Archive) -> None:
        self._archive, copies = archive, archive.copies
        order = np.lexsort((copies["position"], copies["file"]))
        self._copies, self._rows = copies[order], archive.row_of_copy[order]
        self._positions = self._copies["position"].astype(np.intp)
        self._seconds = (archive.timeline.seconds[archive.row_of_copy] + copies["lag"])[order]
        self._holdings: dict[Quantity, dict[int, Rows]] = {}
        self._fetched: dict[tuple[int, Quantity], Fetched | ArdaskError] = {}
        # By quantity, levels and rows: a component may be wanted itself, and for one recipe or two.
        self._at_hand: dict[tuple[Quantity, Levels, bytes], Gathered] = {}
        self._integrals: dict[bytes, dict[Any, Maps]] = {}  # by their rows

    def read(self, rows: Rows, wanted: Sequence[Quantity]) -> Arrays:
        self._at_hand, self._integrals = {}, defaultdict(dict)
        archive, gathered = self._archive, self._gather(rows, wanted)
        # A bad companion, such as IVT beside IWV, is missing at its steps and costs them nothing else.
        problems, remarks = np.full(len(rows), "", object), np.full(len(rows), "", object)
        for quantity, result in gathered.items():
            for recipe in archive.menu.get(quantity, ()):
                self._derive(rows, result, recipe)
            is_first = quantity == archive.quantities[0]
            if is_first:
                for step in np.flatnonzero(~result.found & (result.problems == "")).tolist():
                    result.problems[step] = result.absences.get(step) or self._only_on_levels(rows[step])
            messages = problems if is_first or quantity.is_flag else remarks
            np.copyto(messages, result.problems, where=messages == "")
        fields = {quantity.key: result.finished(problems != "") for quantity, result in gathered.items()}
        if archive.turns:
            turn(fields, archive.reference.window)
        if archive.coverage is not None and COVERAGE.key in fields:
            fields[COVERAGE.key] &= archive.coverage
        return fields | {PROBLEM: problems, REMARK: remarks}

    def _only_on_levels(self, row: int) -> Incomplete:
        return Incomplete(
            f"{self._archive.holders(row)[0]}: has steps with only levels, where others have the "
            f"{self._archive.quantities[0].title} of the whole column, and the two are never mixed; "
            "choose one kind with --var ROLE=NAME, or a period with --start and --end"
        )

    def _derive(self, rows: Rows, result: Gathered, recipe: Recipe) -> None:
        """Make the steps that no file gave whole."""
        steps = np.flatnonzero(~result.found & (result.problems == ""))
        if not len(steps):
            return
        parts = self._gather(rows[steps], recipe.reads, recipe.levels)
        problems = np.full(len(steps), "", object)
        for part in parts.values():
            np.copyto(problems, part.problems, where=problems == "")
        is_begun = np.any([parts[one].is_begun for one in recipe.needs], axis=0)
        for part in parts.values():
            for place in np.flatnonzero(is_begun & ~part.found & (problems == "")).tolist():
                problems[place] = Incomplete(
                    f"{self._archive.holders(rows[steps[place]])[0]}: no input has the {part.lacking(place)} that goes "
                    "with some of its steps; give that too, or choose a period with --start and --end"
                )
        is_whole = is_begun & (problems == "")
        if is_whole.any():
            try:
                ingredients = {one: part.finished(np.zeros_like(is_whole)) for one, part in parts.items()}
                maps = recipe.make(ingredients, self._archive.grid, self._integrals[steps.tobytes()])
                result.add(steps[is_whole], maps if is_whole.all() else maps[is_whole], "")
            except ArdaskError as error:
                problems[is_whole] = f"{self._archive.holders(rows[steps[is_whole.argmax()]])[0]}: {error}"
        result.problems[steps] = problems

    def _holding(self, quantity: Quantity) -> dict[int, Rows]:
        """For each file that holds it, its copies."""
        if quantity not in self._holdings:
            copies = np.flatnonzero(self._archive.copies_holding(self._copies, [quantity]))
            files, starts = np.unique(self._copies["file"][copies], return_index=True)
            parts = (copies[start:end] for start, end in pairwise([*starts.tolist(), len(copies)]))
            self._holdings[quantity] = dict(zip(files.tolist(), parts, strict=True))
        return self._holdings[quantity]

    def _gather(self, rows: Rows, wanted: Sequence[Quantity], levels: Levels = ()) -> dict[Quantity, Gathered]:
        keys = {one: (one, levels if one.on_levels else (), rows.tobytes()) for one in wanted}
        if new := [one for one in wanted if keys[one] not in self._at_hand]:
            self._at_hand |= {keys[one]: found for one, found in self._from_files(rows, new, levels).items()}
        return {one: self._at_hand[keys[one]] for one in wanted}

    def _from_files(self, rows: Rows, wanted: Sequence[Quantity], levels: Levels) -> dict[Quantity, Gathered]:
        archive, timeline = self._archive, self._archive.timeline[rows]
        gathered = {
            quantity: Gathered(quantity, timeline, archive.reference.window.map_shape, levels) for quantity in wanted
        }
        # For each copy, its place among the rows, or -1.
        place_of_row = np.full(len(archive), -1)
        place_of_row[rows] = np.arange(len(rows))
        steps = place_of_row[self._rows]
        by_file = defaultdict(list)
        files = set(self._copies["file"][steps >= 0].tolist())
        for quantity, into in gathered.items():
            for file in self._holding(quantity).keys() & files:
                by_file[file].append(into)
        for file, held in sorted(by_file.items()):
            self._fetch(file, [into for into in held if (file, into.quantity) not in self._fetched])
            for into in held:
                copies = self._holdings[into.quantity][file]
                fetched = self._fetched[file, into.quantity]
                if len(copies) == 1 or self._rows[copies].max() <= rows[-1]:
                    del self._fetched[file, into.quantity]
                places = np.flatnonzero(steps[copies] >= 0)
                if len(places):
                    self._add(into, fetched, steps[copies[places]], places, archive.paths[file])
        return gathered

    @staticmethod
    def _add(into: Gathered, fetched: Fetched | ArdaskError, steps: Rows, places: Rows, path: str) -> None:
        try:
            if isinstance(fetched, ArdaskError):
                raise fetched
            if fetched.levels or not into.levels:
                with blaming(path):
                    maps = fetched.maps(places)
                into.add(steps, maps, path, fetched.levels, None if fetched.has is None else fetched.has[places])
        except AbsentError as error:
            into.absences |= dict.fromkeys(steps.tolist(), str(error))
        except ArdaskError as error:
            into.problems[steps] = str(error)

    def _fetch(self, file: int, left: list[Gathered]) -> None:
        """Open a file once for all these quantities; and after one fails, again for the rest."""
        while left:
            try:
                with open_container(self._archive.paths[file]) as container:
                    while left:
                        quantity = left[0].quantity
                        field = self._archive.request.field(container, quantity)
                        copies = self._holdings[quantity][file]
                        levels = tuple(level for level in left[0].levels if level in field.levels)
                        self._fetched[file, quantity] = field.fetch(self._positions_in(field, copies), levels)
                        del left[0]
            except ArdaskError as error:
                self._fetched[file, left.pop(0).quantity] = error

    def _positions_in(self, field: Field, copies: Rows) -> Rows:
        """The copies' positions in a field, which must still be as it was indexed."""
        self._archive.reference.require_grid(field.window)
        positions = self._positions[copies]
        if field.is_timeless:
            return np.zeros_like(positions)
        if positions[0] == BY_NAME:
            if field.count != 1:
                raise ArdaskError(f"is named for one step but holds {field.count}; rename it")
            positions = positions - BY_NAME
        elif positions[-1] >= field.count:
            raise ArdaskError("has lost steps during this run; run again")
        stated = field.stated_seconds(positions)
        if stated is not None and (stated != self._seconds[copies]).any():
            raise ArdaskError("its times differ from its name, or changed during this run; rename it or run again")
        return positions
