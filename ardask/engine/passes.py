"""The passes over a record that fill stores. The first reads the input once, for any number of them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.engine.cluster import Cluster
from ardask.engine.ledger import Entries, Sketcher, State, digests, in_states, sketches_of
from ardask.engine.stage import Stage, contexts, in_turn, map_stage, run_blocks
from ardask.engine.store import Store, StoredSteps
from ardask.fields.quantities import Quantity
from ardask.reading.source import PROBLEM, REMARK, Source
from ardask.reading.streams import Arrays, Stream, as_index, each_block, one_a_block, picked, whole

_ROW = "row"
_FEWEST_BLOCKS = 8


class Loan(NamedTuple):
    """An array of an earlier store of the same pass, which a stage reads as if it were a field."""

    lender: int
    array: str


@dataclass(frozen=True)
class Target:
    """A store that the first pass fills, and how its results are made from what is read."""

    stage: Stage
    store: Store
    fields: tuple[Quantity, ...]  # that its results depend on
    needs_all: bool  # whether a fault in any of those fails a step, and not only one in the source's first
    loans: Mapping[str, Loan]


@dataclass(frozen=True)
class Demand:
    """What one store wants of the first pass."""

    target: Target
    rows: Rows  # for each step of the source its row in the store, or -1 if that has none
    is_due: Bools


@dataclass(frozen=True)
class Written:
    """Some steps that were written to one store."""

    demand: int  # its place among the demands
    rows: Rows
    entries: Entries
    problems: list[str]
    remarks: list[str]


def first_pass(
    demands: Sequence[Demand], source: Source, file_states: NDArray[np.void], cluster: Cluster
) -> Iterator[Written]:
    """Blocks follow the first store's chunks where the input's own allow that.

    A chunk that two blocks have steps in is written by this process, so that no two tasks write the same one.
    """
    steps = np.flatnonzero(np.any([demand.is_due for demand in demands], axis=0))
    if not len(steps):
        return
    source, file_states = source[steps], file_states[steps]
    targets = [demand.target for demand in demands]
    held = np.array([demand.rows[steps] for demand in demands])
    rows = np.where([demand.is_due[steps] for demand in demands], held, -1)
    lead = next(number for number, due in enumerate(rows) if (due >= 0).any())
    chunks = np.where(rows[lead] >= 0, rows[lead] // targets[lead].store.chunk, -1)
    blocks = source.blocks(starts=np.unique(chunks, return_index=True)[1] if (chunks >= 0).mean() > 1 / 64 else None)
    owners = np.repeat(np.arange(len(blocks)), [*map(len, blocks)])
    shared = [
        _shared_chunks(due[due >= 0] // target.store.chunk, owners[due >= 0])
        for target, due in zip(targets, rows, strict=True)
    ]
    work = _FirstPass(targets, Sketcher(source.quantities))

    def array_of(wave: Sequence[Rows]) -> object:
        parts = [
            _FirstBlock(
                source.timeline[block],
                file_states[block],
                rows[:, block],
                held[:, block],
                _shared_in_block(shared, targets, rows[:, block]),
            )
            for block in wave
        ]
        return each_block(work, source.stream(wave, work.reads), one_a_block(parts), label="block")

    for written, left in run_blocks(array_of, blocks, cluster, targets[0].stage.activity):
        yield from written
        yield from (_write_first(number, targets[number].store, results) for number, results in left)


def _shared_chunks(chunks: Rows, owners: Rows) -> Rows:
    return np.unique(chunks[1:][(chunks[1:] == chunks[:-1]) & (owners[1:] != owners[:-1])])


def _shared_in_block(shared: Sequence[Rows], targets: Sequence[Target], rows: Rows) -> list[set[int]]:
    return [
        set(np.intersect1d(chunks, due // target.store.chunk).tolist())
        for chunks, target, due in zip(shared, targets, rows, strict=True)
    ]


@dataclass(frozen=True)
class _FirstBlock:
    """One block of the first pass. Its last three attributes have an item for each store."""

    timeline: Timeline
    file_states: NDArray[np.void]
    rows: Rows  # of the steps that are due, and -1 for the others
    held: Rows  # of all the steps that it has
    shared: list[set[int]]  # its chunks that other blocks have steps in too


@dataclass(frozen=True)
class _FirstPass:
    targets: Sequence[Target]
    sketcher: Sketcher

    @property
    def reads(self) -> Collection[str]:
        fields = (one.key for target in self.targets for one in (self.sketcher.quantities[0], *target.fields))
        return {*fields, *(name for target in self.targets for name in target.stage.reads), PROBLEM, REMARK}

    def __call__(self, stream: Stream, part: _FirstBlock) -> tuple[list[Written], list[tuple[int, Arrays]]]:
        """Each chunk is written as soon as its last step is done. Returns also the results for the shared ones."""
        waiting: list[list[Arrays]] = [[] for _ in self.targets]
        written, left = [], []
        for steps, fields in in_turn(stream):
            timeline = part.timeline[steps]
            fresh: dict[int, list[Arrays]] = {}
            sketches = self.sketcher.of_each(fields, timeline)["sketch"]
            for number, target in enumerate(self.targets):
                store = target.store
                rows, later = part.rows[number, steps], part.rows[number, steps.stop :]
                wanted = np.flatnonzero(rows >= 0)
                if not len(wanted):
                    continue
                given = {name: fields[name] for name in target.stage.reads if name in fields}
                given |= {name: self._lent(loan, part, steps, fresh) for name, loan in target.loans.items()}
                common = {
                    **self._for_the_ledger(target, fields, sketches),
                    "file_state": part.file_states[steps],
                    _ROW: rows,
                }
                for places in by_chunk(store, wanted, rows[wanted]):
                    chosen, chunk = as_index(places), int(rows[places[0]]) // store.chunk
                    results = {
                        **target.stage.of_each(picked(given, chosen), timeline[chosen]),
                        **picked(common, chosen),
                    }
                    fresh.setdefault(number, []).append(results)
                    waiting[number].append(results)
                    if not (later // store.chunk == chunk).any():
                        joined, waiting[number] = whole(waiting[number]), []
                        if chunk in part.shared[number]:
                            left.append((number, joined))
                        else:
                            written.append(_write_first(number, store, joined))
        return written, left

    def _for_the_ledger(self, target: Target, fields: Arrays, sketches: NDArray[np.void]) -> Arrays:
        messages = {name: fields[name] for name in (PROBLEM, REMARK) if name in fields}
        if target.needs_all:
            messages = {PROBLEM: np.where(messages[PROBLEM] == "", messages[REMARK], messages[PROBLEM])}
        return messages | {"sketch": sketches_of(sketches, self.sketcher.quantities, target.fields)}

    def _lent(
        self, loan: Loan, part: _FirstBlock, steps: slice, fresh: Mapping[int, list[Arrays]]
    ) -> NDArray[np.object_]:
        """For each step what the lender has just found, or else has stored, or else None."""
        due, held = part.rows[loan.lender, steps], part.held[loan.lender, steps]
        values = np.full(len(due), None, object)
        is_stored = (due < 0) & (held >= 0)
        values[is_stored] = self.targets[loan.lender].store.arrays[loan.array][held[is_stored]]
        if loan.lender in fresh:
            values[due >= 0] = np.concatenate([results[loan.array] for results in fresh[loan.lender]])
        return values


def _write_first(demand: int, store: Store, results: Arrays) -> Written:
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
    for name in ("file_state", "sketch"):
        entries[name][places[is_read]] = results[name][is_read]
    store.record(number, entries)
    problems, remarks = ([*filter(None, dict.fromkeys(results.get(name, ())))] for name in (PROBLEM, REMARK))
    return Written(demand, rows, entries[places], problems, remarks)


def later_pass(stage: Stage, place: int, stored: StoredSteps, entries: Entries, cluster: Cluster) -> Bools:
    """Run the stage at this place among the later ones wherever its context has changed. Returns those steps."""
    store, is_ready = stored.store, stored.is_ready
    made = entries["context"][:, place]
    first, last = contexts(stage, stored.timeline) or (np.arange(len(entries)), np.arange(len(entries)) + 1)
    is_gone = ~is_ready & ~in_states(entries, State.WAITING)
    of_steps = digests(entries) + entries["context"][:, :place].sum(axis=1, dtype=np.uint64)
    of_steps = pd.util.hash_array(pd.util.hash_array(entries["key"]) ^ of_steps * is_ready)
    hashes = (_range_sums(of_steps, first, last) + np.uint64(stage.basis)) | np.uint64(1)
    # Results that were made with their whole context are never made again with less.
    is_due = ~is_gone & ((made == 0) | (_range_sums(is_gone, first, last) == 0)) & (made != hashes)

    def array_of(wave: Sequence[Rows]) -> object:
        parts = one_a_block([(rows, hashes[rows]) for rows in wave])
        return each_block(partial(_write_later, store, place), map_stage(stage, stored, wave), parts, label="block")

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
    for in_chunk in by_chunk(store, np.arange(len(rows)), rows):
        number, entries, places = _ledger_chunk(store, rows[in_chunk])
        if entries["context"][places, place].any():
            entries["context"][places, place] = 0
            store.record(number, entries)
        store.write(rows[in_chunk], picked(results, as_index(in_chunk)))
        entries["context"][places, place] = hashes[in_chunk]
        store.record(number, entries)


def by_chunk(store: Store, items: Rows, rows: Rows) -> list[Rows]:
    return np.split(items, np.flatnonzero(np.diff(rows // store.chunk)) + 1) if len(items) else []


def _ledger_chunk(store: Store, rows: Rows) -> tuple[int, Entries, Rows]:
    number = int(rows[0]) // store.chunk
    if (entries := store.entries(number)) is None:
        raise ArdaskError(f"{store.path}: its ledger was damaged during this run; run the same command again")
    return number, entries, rows % store.chunk
