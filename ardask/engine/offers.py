"""Sorting a source's steps against a store's: which to compute, which to leave, and whether to refuse them all."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import bin_starts, parse_duration
from ardask.engine.cluster import Cluster
from ardask.engine.format_1 import Witness, contradicted
from ardask.engine.ledger import SKETCH, UNKNOWN_ORIGIN, Entries, Sketcher, State, in_states, is_unchanged, judge
from ardask.engine.stage import collect
from ardask.engine.store import Store
from ardask.reading.source import PROBLEM, Incomplete, Rows, Source, block_length, in_blocks


@dataclass(frozen=True)
class Offer:
    source: Source  # without the steps that lose their bin to one in the store
    stamps: NDArray[np.void]
    to_do: Rows
    problems: list[str]


def weigh(source: Source, held: Entries, store: Store, witness: Witness | None, cluster: Cluster) -> Offer:
    """Steps that the store has had are read again only if their files changed. ``held`` takes on their new stamps."""
    finished = np.flatnonzero(~in_states(held, State.WAITING))
    if source.every and len(finished):
        source = source.selected(_first_in_their_bins(source, held["time"][finished]))
    stamps = source.stamps() if len(source) else np.zeros(0, held.dtype["stamp"])
    places = pd.Index(held["time"][finished]).get_indexer(source.timeline.seconds)
    again = np.flatnonzero(places >= 0)
    rows = finished[places[again]]
    changed = ~is_unchanged(held[rows], stamps[again])
    again, rows = again[changed], rows[changed]

    sketches, failures = _sketch(source, again, cluster)
    # A finished step does not need all of its files any more.
    is_spared = in_states(held[rows], State.DONE) & np.array([isinstance(one, Incomplete) for one in failures], bool)
    problems = failures[(failures != "") & ~is_spared]
    again, rows, sketches = (one[failures == ""] for one in (again, rows, sketches))
    verdict = judge(held[rows], stamps[again], sketches, source.quantities)
    untold = (held["stamp"]["origin"][rows] == UNKNOWN_ORIGIN) & (held["state"][rows] != State.LOST)
    foreign = [*again[verdict.foreign], *contradicted(source, again[untold], store, rows[untold], witness)]
    if foreign:
        raise ArdaskError(
            f"{store.path}: holds another dataset: {source.holders(foreign[0])[0]}, or what goes with it, has "
            f"other values at {source.timeline[foreign[0]].iso()[0]} than the store was given; "
            "choose another output"
        )
    held["stamp"][rows[verdict.same]] = stamps[again[verdict.same]]
    held["sketch"][rows[verdict.same]] = sketches[verdict.same]
    worse = [
        f"{source.holders(row)[0]}: has lost cells, or the fields beside it, since it was last read, so the earlier "
        "results stay; restore it, leave it out, or choose another output"
        for row in again[verdict.worse]
    ]
    to_do = np.union1d(np.flatnonzero(places < 0), again[verdict.redo])
    return Offer(source, stamps, to_do, [*source.problems, *problems, *worse])


def _first_in_their_bins(source: Source, finished: NDArray[np.int64]) -> Rows:
    width, seconds = parse_duration(str(source.every)), source.timeline.seconds
    before = np.searchsorted(finished, seconds) - 1
    return np.flatnonzero((before < 0) | (bin_starts(finished[before], width) != bin_starts(seconds, width)))


def _sketch(source: Source, rows: Rows, cluster: Cluster) -> tuple[NDArray[np.void], NDArray[np.object_]]:
    if not len(rows):
        return np.zeros(0, SKETCH), np.zeros(0, object)
    found = collect(Sketcher(source.quantities), source, in_blocks(rows, block_length(source.grid)), cluster, [PROBLEM])
    return found["sketch"], found[PROBLEM]
