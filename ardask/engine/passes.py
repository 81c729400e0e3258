"""The passes over a record that fill stores. The first reads the input once, for any number of them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import Timeline
from ardask.core.types import Mask, Rows
from ardask.engine.cluster import Cluster
from ardask.engine.ledger import Entries, Sketcher, State, digests, in_states
from ardask.engine.stage import Stage, contexts, in_turn, map_stage, run_blocks
from ardask.engine.store import Kept, Store
from ardask.reading.source import PROBLEM, REMARK, Source
from ardask.reading.streams import Arrays, Stream, as_index, each_block, one_a_block, picked, whole

_ROW = "row"
_FEWEST_BLOCKS = 8


@dataclass(frozen=True)
class Order:
    """What one store wants of the first pass."""

    stage: Stage
    store: Store
    rows: Rows  # for each step of the source its row in the store, or -1 if it is not wanted


@dataclass(frozen=True)
class Written:
    """Some steps of one order."""

    order: int
    rows: Rows
    entries: Entries
    problems: list[str]
    remarks: list[str]


def first_pass(
    orders: Sequence[Order], source: Source, stamps: NDArray[np.void], cluster: Cluster
) -> Iterator[Written]:
    """Blocks follow the first store's chunks where the input's own allow that.

    A chunk that two blocks have steps in is written by this process, so that no two tasks write the same one.
    """
    if not len(steps := np.flatnonzero(np.any([one.rows >= 0 for one in orders], axis=0))):
        return
    source, stamps, rows = source[steps], stamps[steps], np.array([one.rows[steps] for one in orders])
    lead = next(number for number, own in enumerate(rows) if (own >= 0).any())
    chunks = np.where(rows[lead] >= 0, rows[lead] // orders[lead].store.chunk, -1)
    blocks = source.blocks(starts=np.unique(chunks, return_index=True)[1] if (chunks >= 0).mean() > 1 / 64 else None)
    owners = np.repeat(np.arange(len(blocks)), [*map(len, blocks)])
    shared = [
        _shared_chunks(own[own >= 0] // one.store.chunk, owners[own >= 0])
        for one, own in zip(orders, rows, strict=True)
    ]
    work = _FirstPass([(one.stage, one.store) for one in orders], Sketcher(source.quantities))

    def array_of(wave: Sequence[Rows]) -> object:
        parts = [
            (source.timeline[own], stamps[own], rows[:, own], _among(shared, orders, rows[:, own])) for own in wave
        ]
        return each_block(work, source.stream(wave, work.reads), one_a_block(parts), label="block")

    for written, left in run_blocks(array_of, blocks, cluster, orders[0].stage.activity):
        yield from written
        yield from (_write_first(number, orders[number].store, results) for number, results in left)


def _shared_chunks(chunks: Rows, owners: Rows) -> Rows:
    return np.unique(chunks[1:][(chunks[1:] == chunks[:-1]) & (owners[1:] != owners[:-1])])


def _among(shared: Sequence[Rows], orders: Sequence[Order], rows: Rows) -> list[set[int]]:
    return [
        set(np.intersect1d(own, at // one.store.chunk).tolist())
        for own, one, at in zip(shared, orders, rows, strict=True)
    ]


@dataclass(frozen=True)
class _FirstPass:
    stores: Sequence[tuple[Stage, Store]]
    sketcher: Sketcher

    @property
    def reads(self) -> Collection[str]:
        return {*self.sketcher.reads, *(name for stage, _ in self.stores for name in stage.reads), PROBLEM, REMARK}

    def __call__(
        self, stream: Stream, part: tuple[Timeline, NDArray[np.void], Rows, list[set[int]]]
    ) -> tuple[list[Written], list[tuple[int, Arrays]]]:
        """Each chunk is written as soon as its last step is done. Returns also the results for the shared ones."""
        timeline, stamps, rows, shared = part
        waiting: list[list[Arrays]] = [[] for _ in self.stores]
        written, left = [], []
        for steps, fields in in_turn(stream):
            said = {name: fields[name] for name in (PROBLEM, REMARK) if name in fields}
            common = {**self.sketcher.of_each(fields, timeline[steps]), **said, "stamp": stamps[steps]}
            for number, (stage, store) in enumerate(self.stores):
                own, later = rows[number, steps], rows[number, steps.stop :]
                for places in by_chunk(store, wanted := np.flatnonzero(own >= 0), own[wanted]):
                    chosen, chunk = as_index(places), int(own[places[0]]) // store.chunk
                    results = stage.of_each(picked(fields, chosen), timeline[steps][chosen])
                    waiting[number].append({**results, **picked(common, chosen), _ROW: own[chosen]})
                    if not (later // store.chunk == chunk).any():
                        results, waiting[number] = whole(waiting[number]), []
                        if chunk in shared[number]:
                            left.append((number, results))
                        else:
                            written.append(_write_first(number, store, results))
        return written, left


def _write_first(order: int, store: Store, results: Arrays) -> Written:
    rows = results[_ROW]
    number, entries, places = _ledger_chunk(store, rows)
    is_read, is_new = results[PROBLEM] == "", entries["state"][places] == State.WAITING
    if len(replaced := places[is_read & ~is_new]):
        entries["state"][replaced] = State.LOST
        store.record(number, entries)
    # A step that could not be read shows as invalid, unless it has results from before.
    if (written := is_read | is_new).any():
        chosen = slice(None) if written.all() else written
        store.write(rows[chosen], {name: values[chosen] for name, values in results.items() if name in store.arrays})
    entries["state"][places[is_read]] = State.DONE
    for name in ("stamp", "sketch"):
        entries[name][places[is_read]] = results[name][is_read]
    store.record(number, entries)
    problems, remarks = ([*filter(None, dict.fromkeys(results.get(name, ())))] for name in (PROBLEM, REMARK))
    return Written(order, rows, entries[places], problems, remarks)


def later_pass(stage: Stage, place: int, kept: Kept, entries: Entries, cluster: Cluster) -> Mask:
    """Run the stage at this place among the later ones wherever its context has changed. Returns those steps."""
    store, is_ready, made = kept.store, kept.is_ready, entries["context"][:, place]
    first, last = contexts(stage, kept.timeline) or (np.arange(len(entries)), np.arange(len(entries)) + 1)
    is_gone = ~is_ready & ~in_states(entries, State.WAITING)
    own = digests(entries) + entries["context"][:, :place].sum(axis=1, dtype=np.uint64)
    own = pd.util.hash_array(pd.util.hash_array(entries["key"]) ^ own * is_ready)
    hashes = (_range_sums(own, first, last) + np.uint64(stage.basis)) | np.uint64(1)
    # Results that were made with their whole context are never made again with less.
    is_due = ~is_gone & ((made == 0) | (_range_sums(is_gone, first, last) == 0)) & (made != hashes)

    def array_of(wave: Sequence[Rows]) -> object:
        parts = one_a_block([(rows, hashes[rows]) for rows in wave])
        return each_block(partial(_write_later, store, place), map_stage(stage, kept, wave), parts, label="block")

    # Chunks with one context are one block, which spares computing all of that context for each.
    to_do = np.flatnonzero(is_due)
    groups = groupby(by_chunk(store, to_do, to_do), lambda rows: (first[rows[0]], last[rows[0]]))
    parts = [np.concatenate([*same]) for _, same in groups]
    length = min(stage.chunks_a_block, 1 + len(parts) // _FEWEST_BLOCKS)
    blocks = [np.concatenate(parts[start : start + length]) for start in range(0, len(parts), length)]
    for _ in run_blocks(array_of, blocks, cluster, stage.activity):
        pass
    made[to_do] = hashes[to_do]
    return is_due


def _range_sums(values: NDArray[np.generic], first: Rows, last: Rows) -> NDArray[np.uint64]:
    running = np.cumsum(np.pad(values, (1, 0)), dtype=np.uint64)
    return running[last] - running[first]


def _write_later(store: Store, place: int, results: Arrays, part: tuple[Rows, NDArray[np.uint64]]) -> None:
    rows, hashes = part
    for own in by_chunk(store, np.arange(len(rows)), rows):
        number, entries, places = _ledger_chunk(store, rows[own])
        if entries["context"][places, place].any():
            entries["context"][places, place] = 0
            store.record(number, entries)
        store.write(rows[own], picked(results, as_index(own)))
        entries["context"][places, place] = hashes[own]
        store.record(number, entries)


def by_chunk(store: Store, items: Rows, rows: Rows) -> list[Rows]:
    return np.split(items, np.flatnonzero(np.diff(rows // store.chunk)) + 1) if len(items) else []


def _ledger_chunk(store: Store, rows: Rows) -> tuple[int, Entries, Rows]:
    number = int(rows[0]) // store.chunk
    if (entries := store.entries(number)) is None:
        raise ArdaskError(f"{store.path}: its ledger was damaged during this run; run the same command again")
    return number, entries, rows % store.chunk
