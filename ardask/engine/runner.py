"""Bring a store up to date with a source: work out which steps it lacks, and compute those on the cluster.

A first stage sees each step alone. Later ones, which need context, read earlier results from the store and never the
files. So what a store holds depends on which steps it was given, and not on their order, pieces or files' fate.
"""

import errno
import logging
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.choices import SCHEMES
from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.locks import exclusively
from ardask.core.revisions import FROM_LEVELS, REVISIONS
from ardask.core.timeline import Timeline, bin_starts, parse_duration
from ardask.core.types import Mask
from ardask.core.words import counted
from ardask.engine.cluster import Cluster, Graph
from ardask.engine.format_1 import Witness, drop_superseded
from ardask.engine.identity import describe, merged, require_compatible
from ardask.engine.ledger import ENTRY, Entries, Sketcher, State, digests, in_states, new_entries
from ardask.engine.offers import Offer, weigh
from ardask.engine.revising import SUCCESSOR, outdated, require_every_step
from ardask.engine.stage import Arrays, Stage, alongside, apply, consume, map_stage, open_for
from ardask.engine.store import Kept, Store, finish_moving
from ardask.engine.survey import survey
from ardask.fields.lineage import LEVELS, LINEAGE, without
from ardask.formats.stores import read_attributes
from ardask.reading.source import NO_PATH, PROBLEM, REMARK, Rows, Source, Steps, as_index, block_length

MOST_BLOCK = 16_384
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    kind: str
    parameters: Mapping[str, Any]  # JSON; a store made with others is refused
    first: Stage
    witness: Witness | None = None
    second: Stage | None = None
    third: Stage | None = None  # only measures what the others found
    # Gives the second stage anew, where it depends on the whole record.
    fit: Callable[[Steps], Stage] | None = None
    # Sees the whole time axis that the store would have, before anything is changed, and may refuse it.
    accept: Callable[[Timeline], object] = lambda _: None
    begin: Callable[[], None] = lambda: None  # called just before the store is first changed
    notes: Mapping[str, Any] = field(default_factory=dict)  # further attributes
    earned: Mapping[str, Any] = field(default_factory=dict)  # and those that it takes on only if all input is usable


@dataclass(frozen=True)
class Summary:
    path: Path
    timeline: Timeline
    computed: int
    kept: int  # steps of earlier runs that this run's input does not have
    invalid: int
    seconds: float
    store: Store = field(repr=False)
    notes: tuple[str, ...] = ()

    def repeated(self) -> "Summary":
        return replace(self, computed=0, seconds=0)

    def __str__(self) -> str:
        steps = len(self.timeline)
        kept = f" ({self.kept:,} not in this input)" if self.kept else ""
        return (
            f"{self.path}: {counted(steps, 'step')}, {self.timeline.period}{kept}\n"
            f"{self.computed:,} computed in {self.seconds:.1f} s, {steps - self.computed:,} already there, "
            f"{self.invalid:,} invalid (missing cells)"
        ) + "".join(f"\n{note}" for note in self.notes)


def update_store(
    plan: Plan,
    source: Source,
    output: PathLike,
    cluster: Cluster,
    *,
    block: int | None = None,
    forget_lost: bool = False,
) -> Summary:
    """If some files fail, or finished steps were lost, finish the rest and then raise."""
    started, path = time.perf_counter(), Path(output)
    if block is not None and not 0 < block <= MOST_BLOCK:
        raise ArdaskError(f"a block must have between 1 and {MOST_BLOCK:,} steps")
    offered = describe(plan.kind, plan.parameters, source) | dict(plan.notes)
    try:
        offered_alike = _apart_from_levels(path, offered)
        require_compatible(path, offered_alike)
        path.mkdir(parents=True, exist_ok=True)
        with exclusively(path):
            finish_moving(path)
            found, redone = require_compatible(path, offered_alike), np.zeros(0, np.int64)
            if old := outdated(path, found, offered):
                redone = _revise(plan, source, path, found, old, cluster)
                found = require_compatible(path, offered)
            offered["block"] = found.get("block", block or block_length(source.grid))
            with Store.taken_over(
                path, offered["block"], [*filter(None, [plan.first, plan.second, plan.third])]
            ) as store:
                run = _Run(plan, store, source, cluster)
                run.bring_up_to_date(found, offered, forget_lost)
            if run.is_empty and not found:
                # Or the grid and names of an input that was no use would bind the next.
                shutil.rmtree(path)
                raise ArdaskError(f"Not one step could be used:\n{listing(run.problems)}")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ArdaskError(f"{output}: {error.strerror}; free some space and run the same command again") from None
    timeline = run.timeline
    kept, computed = np.isin(timeline.seconds, source.timeline.seconds), np.union1d(redone, run.computed)
    invalid = ~store.arrays["valid"][np.arange(len(timeline))] if "valid" in store.arrays else np.zeros(0)
    counts = int(np.isin(timeline.seconds, computed).sum()), int((~kept).sum()), int(invalid.sum())
    summary = Summary(path, timeline, *counts, time.perf_counter() - started, store, (*source.notes, *run.remarks()))
    if complaints := run.complaints():
        raise ArdaskError("\n".join([str(summary), *complaints, "Until then the store is marked unfinished."]))
    return summary


def _apart_from_levels(path: Path, offered: dict[str, Any]) -> dict[str, Any]:
    """A newer revision may choose other levels from the same files."""
    if read_attributes(path).get("revisions", {}).get(FROM_LEVELS) == REVISIONS[FROM_LEVELS]:
        return offered
    return offered | {LINEAGE: without(offered[LINEAGE], LEVELS)}


def _revise(
    plan: Plan, source: Source, path: Path, found: Mapping[str, Any], old: Mapping[str, int], cluster: Cluster
) -> NDArray[np.int64]:
    """Redo the source's steps aside, and put them in the store's place if none is left. Returns their times."""
    with Store.taken_over(path, found["block"], []) as store:
        held = survey(store, found, [])
        # A recipe's revision changes the very values by which another dataset would be told.
        if old.keys() <= set(SCHEMES):
            weigh(source, held, store, None, cluster)
        finished = Timeline(held["time"][~in_states(held, State.WAITING)], source.timeline.calendar)
        plan.accept(replace(finished, seconds=np.union1d(finished.seconds, source.timeline.seconds)))
        quietly = replace(plan, accept=lambda _: None, begin=lambda: None)
        aside = update_store(quietly, source, path / SUCCESSOR, cluster, block=store.chunk)
        require_every_step(path, found, old, finished, aside.timeline)
        plan.begin()
        for one in (aside.store, store):
            one.publish(read_attributes(one.path), complete=None)
        store.give_way_to(aside.path)
    return source.timeline.seconds


class _Run:
    def __init__(self, plan: Plan, store: Store, source: Source, cluster: Cluster) -> None:
        self._plan, self._store, self._source, self._cluster = plan, store, source, cluster
        self._entries: Entries = np.zeros(0, ENTRY)
        self._second, self.problems, self._remarks = plan.second, list[str](), list[str]()
        self.computed = np.zeros(0, np.int64)  # the times of those steps

    @property
    def timeline(self) -> Timeline:
        return Timeline(self._entries["time"], self._source.timeline.calendar)

    def bring_up_to_date(self, found: Mapping[str, Any], offered: Mapping[str, Any], forget_lost: bool) -> None:
        plan, store = self._plan, self._store
        held = survey(store, found or offered, [one.outputs if one else () for one in (plan.second, plan.third)])
        if forget_lost:
            held["state"][in_states(held, State.LOST)] = State.WAITING
        offer = weigh(self._source, held, store, plan.witness, self._cluster)
        _log.info("%s has %s; %d are new or changed", store.path, counted(len(held), "step"), len(offer.to_do))
        # Finished steps stay even when their files are gone: users download, process and delete a year at a time.
        staying = np.flatnonzero(~in_states(held, State.WAITING))
        entries = new_entries(np.union1d(held["time"][staying], offer.source.timeline.seconds))
        origins = np.full(len(entries), -1)
        rows = np.searchsorted(entries["time"], held["time"][staying])
        entries[rows], origins[rows] = held[staying], staying
        self._entries = entries
        plan.accept(self.timeline)
        plan.begin()

        # Until its steps are in, a store that has a dataset does not take on this input's.
        attributes = merged(found, offered)
        so_far = attributes | {name: found[name] for name in (LINEAGE, "inputs") if name in found and len(staying)}
        store.publish(so_far, complete=None)
        self._lay_out(origins)
        drop_superseded(store)
        self._run_first(offer)
        self._drop_redated(offer.source)
        self._thin()
        if plan.fit:
            self._second = plan.fit(Kept(store, self.timeline, in_states(self._entries, State.DONE)))
            self._lay_out(np.arange(len(self._entries)))
        if self._second:
            self.computed = np.union1d(self.computed, self._run_later(self._second, 0, State.DONE))
        if plan.third:
            self._run_later(plan.third, 1, State.DONE, State.BARE)
        # What came with the steps that were taken in stays on record, even though other files failed.
        if self.problems and len(staying) and in_states(self._entries, State.DONE).sum() > len(staying):
            so_far[LINEAGE] = attributes[LINEAGE]
        store.publish(so_far if self.problems else attributes | dict(plan.earned), complete=not self.complaints())

    @property
    def is_empty(self) -> bool:
        return bool(in_states(self._entries, State.WAITING).all())

    def remarks(self) -> list[str]:
        return [f"Some steps have no strengths from it: {listing(self._remarks, 3)}"] if self._remarks else []

    def complaints(self) -> list[str]:
        complaints = []
        if self.problems:
            complaints.append(
                f"Some input could not be used:\n{listing(self.problems)}\n"
                "Mend or remove those files and run the same command again."
            )
        if len(lost := np.flatnonzero(in_states(self._entries, State.LOST))):
            periods = self.timeline.periods(lost)
            complaints.append(
                f"{counted(len(lost), 'finished step')} {'are' if len(lost) > 1 else 'is'} damaged in the store, "
                "and not in this input: "
                f"{', '.join(periods[:10])}{' and more' if periods[10:] else ''}.\n"
                "Run again with their files, or with --forget-lost to go on without them."
            )
        return complaints

    def _lay_out(self, origins: Rows) -> None:
        stages = filter(None, [self._plan.first, self._second, self._plan.third])
        constants = {name: one for stage in stages for name, one in stage.coords().items()}
        self._store.lay_out(self._entries, origins, self.timeline.calendar, constants)

    def _run_first(self, offer: Offer) -> None:
        source, first, sketcher = offer.source, self._plan.first, Sketcher(offer.source.quantities)
        rows = np.searchsorted(self._entries["time"], source.timeline.seconds)

        def graph(blocks: Sequence[Rows]) -> Graph:
            data, steps = open_for(first, source, blocks, [*sketcher.reads, PROBLEM, REMARK]), np.concatenate(blocks)
            beside = {
                "sketch": map_stage(sketcher, data)["sketch"].variable,
                "stamp": alongside(data, offer.stamps[steps]),
            }
            said = {name: data[name].variable for name in (PROBLEM, REMARK) if name in data}
            results = map_stage(first, data).assign(beside | said)
            return consume(results.assign_coords(row=("time", rows[steps])), partial(_write_first, self._store))

        self.problems += offer.problems
        blocks = _by_chunk(self._store, offer.to_do, rows[offer.to_do])
        for steps, (entries, problems, remarks) in zip(
            blocks, self._cluster.compute(graph, blocks, first.activity), strict=True
        ):
            self._entries[rows[steps]] = entries
            self.problems += problems
            self._remarks += remarks
        self.computed = source.timeline.seconds[offer.to_do]

    def _drop_redated(self, source: Source) -> None:
        """A map that its own file now has at another time, and no longer at the old one, was misdated."""
        entries = self._entries
        is_given = np.isin(entries["time"], np.append(source.timeline.seconds, source.unselected))
        keys = entries["stamp"]["origin"] ^ pd.util.hash_array(entries["sketch"]["digest"][:, 0])
        # Maps of tags with no AR are all alike.
        is_telling = (entries["stamp"]["origin"] != NO_PATH) & (entries["sketch"]["known"][:, 0] > 0)
        is_telling &= (entries["sketch"]["probes"][:, 0, -1] > 0) | entries["sketch"]["is_summed"]
        is_moved = np.isin(keys, keys[np.isin(entries["time"], self.computed)]) & ~is_given
        if (is_moved & is_telling).any():
            self._keep(~is_moved)

    def _keep(self, steps: Mask) -> None:
        self._entries = self._entries[steps]
        self._lay_out(np.flatnonzero(steps))

    def _thin(self) -> None:
        """A step gives way to an earlier one of its bin, but only once that is done."""
        if self._source.every:
            bins = bin_starts(self._entries["time"], parse_duration(self._source.every))
            done = np.flatnonzero(in_states(self._entries, State.DONE))
            before = np.searchsorted(done, np.arange(len(bins))) - 1
            beaten = (before >= 0) & (bins[np.append(done, 0)[before]] == bins)
            if beaten.any():
                self._keep(~beaten)

    def _run_later(self, stage: Stage, place: int, *ready: State) -> NDArray[np.int64]:
        """Returns the times of the steps that were computed."""
        entries, is_ready = self._entries, in_states(self._entries, *ready)
        kept, made = Kept(self._store, self.timeline, is_ready), entries["context"][:, place]
        first, last = stage.context(kept.timeline)
        is_gone = ~is_ready & ~in_states(entries, State.WAITING)
        own = digests(entries) + entries["context"][:, :place].sum(axis=1, dtype=np.uint64)
        own = pd.util.hash_array(pd.util.hash_array(entries["time"]) ^ own * is_ready)
        contexts = (_range_sums(own, first, last) + np.uint64(stage.basis)) | np.uint64(1)
        # Results that were made with their whole context are never made again with less.
        is_possible = ~is_gone & ((made == 0) | (_range_sums(is_gone, first, last) == 0))
        to_do = np.flatnonzero(is_possible & (made != contexts))

        def graph(blocks: Sequence[Rows]) -> Graph:
            results = apply(stage, kept, blocks).dataset
            results["context"] = alongside(results, contexts[np.concatenate(blocks)])
            return consume(results, partial(_write_later, self._store, place))

        # Chunks with one context are one block, which spares computing all of that context for each.
        groups = groupby(_by_chunk(self._store, to_do, to_do), lambda rows: (first[rows[0]], last[rows[0]]))
        for _ in self._cluster.compute(graph, [np.concatenate([*same]) for _, same in groups], stage.activity):
            pass
        made[to_do] = contexts[to_do]
        return entries["time"][to_do]


def _by_chunk(store: Store, items: Rows, rows: Rows) -> list[Rows]:
    """No two blocks write the same chunk."""
    return np.split(items, np.flatnonzero(np.diff(rows // store.chunk)) + 1) if len(items) else []


def _range_sums(values: Any, first: Rows, last: Rows) -> Any:
    running = np.cumsum(np.pad(values, (1, 0)), dtype=np.uint64)
    return running[last] - running[first]


def _ledger_chunk(store: Store, rows: Rows) -> tuple[int, Entries, Rows]:
    number = int(rows[0]) // store.chunk
    if (entries := store.entries(number)) is None:
        raise ArdaskError(f"{store.path}: its ledger was damaged during this run; run the same command again")
    return number, entries, rows % store.chunk


def _write_first(store: Store, rows: Rows, results: Arrays) -> tuple[Entries, list[str], list[str]]:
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
    return (
        entries[places],
        [*dict.fromkeys(results[PROBLEM][~is_read])],
        [*filter(None, dict.fromkeys(results.get(REMARK, ())))],
    )


def _write_later(store: Store, stage: int, rows: Rows, results: Arrays) -> None:
    for part in _by_chunk(store, np.arange(len(rows)), rows):
        number, entries, places = _ledger_chunk(store, rows[part])
        if entries["context"][places, stage].any():
            entries["context"][places, stage] = 0
            store.record(number, entries)
        chosen = as_index(part)
        store.write(rows[part], {name: values[chosen] for name, values in results.items() if name in store.arrays})
        entries["context"][places, stage] = results["context"][part]
        store.record(number, entries)
