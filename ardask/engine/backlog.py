"""Sorting a source's steps against a store's: which to compute, which to leave, and whether to refuse them all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import Timeline, parse_duration
from ardask.core.types import Rows
from ardask.engine.cluster import Cluster
from ardask.engine.ledger import (
    SKETCH,
    UNKNOWN_ORIGIN,
    Entries,
    Sketcher,
    State,
    in_states,
    is_unchanged,
    judge,
    sketches_of,
)
from ardask.engine.stage import collect
from ardask.engine.store import Store
from ardask.engine.upgrade import contradicted
from ardask.fields.quantities import Quantity
from ardask.reading.source import PROBLEM, Incomplete, Source


@dataclass(frozen=True)
class Backlog:
    """The steps of a source that one store needs computed."""

    source: Source  # without the steps that lose their bin to one in the store
    to_do: Rows
    problems: list[str]


class Comparer:
    """Compares a source with stores. However many there are, a step is read for that at most once."""

    def __init__(self, source: Source, cluster: Cluster) -> None:
        self.source, self.cluster, self.file_states = source, cluster, source.file_states()
        self._sketches, self._failures = np.zeros(len(source), SKETCH), np.full(len(source), None, object)

    def rows_of(self, keys: NDArray[np.int64]) -> Rows:
        return np.searchsorted(self.source.timeline.keys, keys)

    def compare(self, source: Source, fields: Sequence[Quantity], held: Entries, store: Store) -> Backlog:
        """Steps that the store has had are read again only if their files changed. ``held`` is brought up to date."""
        finished = np.flatnonzero(~in_states(held, State.WAITING))
        if source.every and len(finished):
            source = source.selected(_first_in_their_bins(source, Timeline.from_keys(held["key"][finished])))
        places = pd.Index(held["key"][finished]).get_indexer(source.timeline.keys)
        rows, again = finished[places[places >= 0]], self.rows_of(source.timeline.keys[places >= 0])
        changed = ~is_unchanged(held[rows], self.file_states[again])
        again, rows = again[changed], rows[changed]

        failures = self._sketch(again)
        # A finished step does not need all of its files any more.
        is_spared = in_states(held[rows], State.DONE) & np.array(
            [isinstance(failure, Incomplete) for failure in failures], bool
        )
        again, rows = again[failures == ""], rows[failures == ""]
        sketches = sketches_of(self._sketches[again], self.source.quantities, fields)
        verdict = judge(held[rows], self.file_states[again], sketches, fields)
        untold = (held["file_state"]["origin"][rows] == UNKNOWN_ORIGIN) & (held["state"][rows] != State.LOST)
        if foreign := [*again[verdict.foreign], *contradicted(self.source, again[untold], store, rows[untold])]:
            step = foreign[0]
            raise ArdaskError(
                f"{store.path}: holds another dataset: {self.source.holders(step)[0]}, or what goes with it, has other "
                f"values at {self.source.timeline[step].iso()[0]} than the store was given; choose another output"
            )
        held["file_state"][rows[verdict.same]] = self.file_states[again[verdict.same]]
        held["sketch"][rows[verdict.same]] = sketches[verdict.same]
        worse = [
            f"{self.source.holders(step)[0]}: has lost cells, or the fields beside it, since it was last read, so the "
            "earlier results stay; restore it, leave it out, or choose another output"
            for step in again[verdict.worse]
        ]
        to_do = np.flatnonzero((places < 0) | np.isin(source.timeline.keys, held["key"][rows[verdict.redo]]))
        return Backlog(source, to_do, [*source.problems, *failures[(failures != "") & ~is_spared], *worse])

    def _sketch(self, steps: Rows) -> NDArray[np.object_]:
        """Sketch those not yet read. Returns for each step why it could not be read, or an empty string."""
        if len(unread := steps[pd.isna(self._failures[steps])]):
            source = self.source[unread]
            found = collect(Sketcher(source.quantities), source, source.blocks(), self.cluster, [PROBLEM])
            self._sketches[unread], self._failures[unread] = found["sketch"], found[PROBLEM]
        return self._failures[steps]


def _first_in_their_bins(source: Source, finished: Timeline) -> Rows:
    width = parse_duration(str(source.every))
    before = np.searchsorted(finished.keys, source.timeline.keys) - 1
    return np.flatnonzero((before < 0) | (finished.bins(width)[before] != source.timeline.bins(width)))
