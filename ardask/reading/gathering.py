"""One quantity's steps as they come from the files. Duplicates must agree, and fill each other's holes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.timeline import Timeline
from ardask.reading.layout import AbsentError
from ardask.reading.quantities import Quantity
from ardask.reading.source import Rows


class Gathered:
    def __init__(self, quantity: Quantity, timeline: Timeline, shape: tuple[int, ...], is_essential: bool) -> None:
        self.quantity, self._timeline, self._is_essential = quantity, timeline, is_essential
        self._values = np.empty((len(timeline), *shape), np.float32)
        self.found = np.zeros(len(timeline), bool)
        self.absences: dict[int, str] = {}
        self._holders = np.full(len(timeline), "", object)
        self._conflicts: dict[int, str] = {}

    @contextmanager
    def judging(self, rows: Rows, path: str) -> Iterator[None]:
        try:
            yield
        except AbsentError as error:
            # A file that was indexed by its name may be there for another quantity's sake.
            self.absences |= dict.fromkeys(rows.tolist(), f"{public_name(path)}: {error}")
        except ArdaskError:
            if self._is_essential:
                raise

    def add_made(self, rows: Rows, maps: NDArray[np.float32]) -> None:
        self._values[rows], self.found[rows] = maps, True

    def add(self, rows: Rows, maps: NDArray[np.float32], path: str) -> None:
        places = rows.tolist()
        if len(set(places)) == len(places) and not self.found[rows].any():
            self.add_made(rows, maps)
            self._holders[rows] = path
            return
        for row, one in zip(places, maps, strict=True):
            known = self._values[row]
            if not self.found[row] or np.isnan(known).all():
                self._values[row], self.found[row], self._holders[row] = one, True, path
            elif (np.abs(known - one) > self.quantity.tolerance).any():
                self._conflicts[row] = (
                    f"{public_name(path)}: its step at {self._timeline[row].iso()[0]} conflicts with a duplicate "
                    f"in {public_name(self._holders[row])}; remove one of them"
                )
            else:
                np.copyto(known, one, where=np.isnan(known))

    def report_conflicts(self, problems: NDArray[np.object_]) -> None:
        for row, why in self._conflicts.items() if self._is_essential else ():
            problems[row] = problems[row] or why

    def report_absences(self, problems: NDArray[np.object_]) -> None:
        for row, why in self.absences.items():
            problems[row] = problems[row] or ("" if self.found[row] else why)

    def finished(self, failed: NDArray[np.bool_]) -> NDArray[Any]:
        self._values[list(self._conflicts)] = np.nan
        self._values[failed | ~self.found] = self.quantity.default if self.quantity.is_flag else np.nan
        return self.quantity.typed(self._values)
