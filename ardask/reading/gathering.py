"""One quantity's steps as they come from the files. Duplicates must agree, and fill each other's holes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.provenance import public_name
from ardask.core.timeline import Timeline
from ardask.core.types import Maps, Mask
from ardask.fields.quantities import Quantity
from ardask.fields.recipes import Levels
from ardask.reading.source import Rows, as_index


class Gathered:
    def __init__(self, quantity: Quantity, timeline: Timeline, shape: tuple[int, int], levels: Levels = ()) -> None:
        self.quantity, self._timeline = quantity, timeline
        self.levels = levels if quantity.on_levels else ()
        self._values = np.empty((len(timeline), len(self.levels) or 1, *shape), np.float32)
        self._has = np.zeros(self._values.shape[:2], bool)
        self._holders = np.full(self._has.shape, "", object)
        self.problems = np.full(len(timeline), "", object)
        self.absences: dict[int, str] = {}  # of files that were indexed by their names, and lack it

    @property
    def found(self) -> Mask:
        """The steps that it has, on every level."""
        return np.logical_and.reduce(self._has, axis=1)

    @property
    def is_begun(self) -> Mask:
        return np.logical_or.reduce(self._has, axis=1)

    def lacking(self, row: int) -> str:
        """In words, what a step lacks."""
        absent = [f"{level:g}" for level, has in zip(self.levels, self._has[row], strict=False) if not has]
        return self.quantity.title + (f" at {', '.join(absent)} hPa" if self._has[row].any() else "")

    def add(self, rows: Rows, maps: Maps, path: str, levels: Levels = (), has: Mask | None = None) -> None:
        """With ``levels``, which are some of its own, ``has`` tells which of them each step has."""
        if not levels and 0 < len(set(rows.tolist())) == len(rows) and not self._has[rows].any():
            self._values[as_index(rows), 0], self._has[rows], self._holders[rows] = maps, True, path
            return
        places = [self.levels.index(level) for level in levels] or [0]
        for step, row in enumerate(rows.tolist()):
            for number, place in enumerate(places):
                if has is None or has[step, number]:
                    self._add_one(row, place, maps[step, number] if levels else maps[step], path)

    def _add_one(self, row: int, place: int, field: Maps, path: str) -> None:
        known = self._values[row, place]
        if not self._has[row, place] or np.isnan(known).all():
            known[:], self._has[row, place], self._holders[row, place] = field, True, path
        elif (np.abs(known - field) > self.quantity.tolerance).any():
            self.problems[row] = self.problems[row] or (
                f"{public_name(path)}: its step at {self._timeline[row].iso()[0]} conflicts with a duplicate in "
                f"{public_name(self._holders[row, place])}; keep one of them. Two forecasts or members are never mixed"
            )
        else:
            np.copyto(known, field, where=np.isnan(known))

    def finished(self, failed: Mask) -> NDArray[Any]:
        self._values[failed | ~self.found | (self.problems != "")] = (
            self.quantity.default if self.quantity.is_flag else np.nan
        )
        return self.quantity.typed(self._values if self.levels else self._values[:, 0])
