"""Bring stores up to date with a source: work out which steps each lacks, and compute those on the cluster.

A first stage sees each step alone. Later ones, which need context, read earlier results from the store and never the
files. So what a store holds depends on which steps it was given, and not on their order, pieces or files' fate.
"""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.choices import SCHEMES
from ardask.core.errors import ArdaskError, listing, unless_failed
from ardask.core.files import naming_a_full_disk
from ardask.core.locks import exclusively
from ardask.core.series import MEMBER, numbered
from ardask.core.timeline import Timeline, parse_duration
from ardask.core.types import Bools, Rows
from ardask.core.words import counted
from ardask.engine.backlog import Comparer
from ardask.engine.cluster import Cluster
from ardask.engine.identity import describe, merged, require_compatible
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.passes import Demand, Loan, Target, Written, first_pass, later_pass
from ardask.engine.revising import EDITION, SUCCESSOR, outdated, require_every_step
from ardask.engine.stage import Stage
from ardask.engine.store import Store, StoredSteps, finish_moving
from ardask.engine.upgrade import Convert, upgrade
from ardask.fields.lineage import LINEAGE
from ardask.fields.quantities import Quantity
from ardask.formats.stores import read_attributes
from ardask.reading.members import held_origins
from ardask.reading.source import NO_PATH, Source, block_length
from ardask.reading.streams import Steps

MOST_BLOCK = 16_384
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """One store, and how its results are made."""

    path: Path
    source: Source  # the steps that it wants, which may be only some of those that are read
    kind: str
    parameters: Mapping[str, Any]  # JSON; a store made with others is refused
    first: Stage
    second: Stage | None = None
    third: Stage | None = None  # only relates what the others found
    # Gives the second stage anew, where it depends on the whole record.
    fit: Callable[[Steps], Stage] | None = None
    # Sees the whole time axis that the store would have, before anything is changed, and may refuse it.
    accept: Callable[[Timeline], object] = lambda _: None
    begin: Callable[[], None] = lambda: None  # called just before the store's steps first change
    convert: Convert | None = None  # for a store of an earlier format
    notes: Mapping[str, Any] = field(default_factory=dict)  # further attributes
    earned: Mapping[str, Any] = field(default_factory=dict)  # and those that it takes on only if all input is usable
    fields: tuple[Quantity, ...] = ()  # those of the source's quantities that bear on it, if not all do
    needs_all: bool = False  # whether a fault in any of those fails a step, and not only one in the source's first
    loans: Mapping[str, Loan] = field(default_factory=dict)  # from earlier plans, by the names that ``first`` reads
    edition: str | None = None  # a store of another is redone, as one of an older revision is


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

    def repeated(self) -> Summary:
        return replace(self, computed=0, seconds=0)

    def __str__(self) -> str:
        steps = len(self.timeline)
        earlier = f" ({self.kept:,} not in this input)" if self.kept else ""
        return (
            f"{self.path}: {counted(steps, 'step')}, {self.timeline.period}{earlier}\n"
            f"{self.computed:,} computed in {self.seconds:.1f} s, {steps - self.computed:,} already there, "
            f"{self.invalid:,} invalid (missing cells)"
        ) + "".join(f"\n{note}" for note in self.notes)


def update_stores(plans: Sequence[Plan], source: Source, cluster: Cluster, **options: Any) -> list[Summary]:
    """Run ``update_each``, and raise any failure."""
    return [*map(unless_failed, update_each(plans, source, cluster, **options))]


def update_each(
    plans: Sequence[Plan], source: Source, cluster: Cluster, *, block: int | None = None, forget_lost: bool = False
) -> list[Summary | ArdaskError]:
    """Update the stores from one read of the source. Where files fail or steps were lost, the rest is still done."""
    if block is not None and not 0 < block <= MOST_BLOCK:
        raise ArdaskError(f"a block must have between 1 and {MOST_BLOCK:,} steps")
    started = time.perf_counter()
    comparer = Comparer(source, cluster)
    with naming_a_full_disk(plans[0].path), ExitStack() as stack:
        runs = [stack.enter_context(_opened(plan, block, cluster)) for plan in plans]
        waiting = _revise(runs, comparer, stack) if any(run.outdated for run in runs) else {}
        _bring_up_to_date({place: run for place, run in enumerate(runs) if run not in waiting}, comparer, forget_lost)
    return [waiting.get(run) or run.outcome(time.perf_counter() - started) for run in runs]


@contextmanager
def _opened(plan: Plan, block: int | None, cluster: Cluster) -> Iterator[_Run]:
    incoming = describe(plan.kind, plan.parameters, plan.source) | dict(plan.notes)
    if plan.edition:
        incoming[EDITION] = plan.edition
    require_compatible(plan.path, incoming)
    plan.path.mkdir(parents=True, exist_ok=True)
    with exclusively(plan.path):
        finish_moving(plan.path)
        found = require_compatible(plan.path, incoming)
        incoming["block"] = found.get("block", block or block_length(plan.source.grid))
        stages = [stage for stage in (plan.first, plan.second, plan.third) if stage]
        with Store.taken_over(plan.path, incoming["block"], stages) as store:
            yield _Run(plan, store, upgrade(store, found, plan.convert), incoming, cluster)


def _bring_up_to_date(by_plan: Mapping[int, _Run], comparer: Comparer, forget_lost: bool) -> None:
    """No store changes until all have accepted the input."""
    runs = [*by_plan.values()]
    places = {plan: place for place, plan in enumerate(by_plan)}
    for run in runs:
        run.compare(comparer, forget_lost)
    demands = [run.begin(comparer, places) for run in runs]
    for written in first_pass(demands, comparer.source, comparer.file_states, comparer.cluster):
        runs[written.demand].take_in(written)
    if is_new_and_empty := [run for run in runs if run.is_empty and not run.found]:
        # Or the grid and names of an input that was no use would bind the next.
        for run in is_new_and_empty:
            shutil.rmtree(run.store.path)
        raise ArdaskError(f"Not one step could be used:\n{listing(is_new_and_empty[0].problems)}")
    for run in runs:
        run.finish()


def _revise(runs: Sequence[_Run], comparer: Comparer, stack: ExitStack) -> dict[_Run, ArdaskError]:
    """Redo the outdated stores' steps aside, and put those in their place. Returns why any must wait."""
    successors = {}
    waiting: dict[_Run, ArdaskError] = {}
    for run in (one for one in runs if one.outdated):
        # A recipe's revision changes the very values by which another dataset would be told.
        run.compare(comparer, forget_lost=False, by_values=run.outdated.keys() <= set(SCHEMES))
        quietly = replace(run.plan, path=run.plan.path / SUCCESSOR, accept=lambda _: None, begin=lambda: None)
        if outdated(quietly.path, read_attributes(quietly.path), quietly.edition):
            shutil.rmtree(quietly.path)
        successors[run] = stack.enter_context(_opened(quietly, run.store.chunk, comparer.cluster))
    _bring_up_to_date({place: successors.get(run, run) for place, run in enumerate(runs)}, comparer, False)
    for run, successor in successors.items():
        try:
            if complaints := successor.complaints():
                raise ArdaskError("\n".join(complaints))
            require_every_step(run.plan.path, run.found, run.outdated, run.finished, successor.timeline)
        except ArdaskError as error:
            waiting[run] = error
            continue
        run.plan.begin()
        for one in (successor.store, run.store):
            one.publish(read_attributes(one.path), complete=None)
        run.store.give_way_to(successor.store.path)
        run.computed = successor.plan.source.timeline.keys
    for run in runs:
        run.found = read_attributes(run.store.path)
        # What a waiting store would lend is not yet what the borrower's edition says.
        if lenders := [runs[loan.lender] for loan in run.plan.loans.values() if runs[loan.lender] in waiting]:
            waiting[run] = waiting[lenders[0]]
    return waiting


class _Run:
    """The update of one store: ``compare``, ``begin``, ``take_in`` for each part that is written, and ``finish``."""

    def __init__(
        self, plan: Plan, store: Store, found: dict[str, Any], incoming: dict[str, Any], cluster: Cluster
    ) -> None:
        self.plan, self.store, self.found, self._incoming, self._cluster = plan, store, found, incoming, cluster
        self.outdated = outdated(plan.path, found, plan.edition)
        self._fields = plan.fields or plan.source.quantities
        self._entries: Entries = np.zeros(0, ENTRY)
        self._second = plan.second
        self.problems: list[str] = []
        self._remarks: list[str] = []
        self.computed = np.zeros(0, np.int64)  # the keys of those steps

    @property
    def timeline(self) -> Timeline:
        labels = {*self.found.get(MEMBER, ()), *self._incoming.get(MEMBER, ())}
        return Timeline.from_keys(self._entries["key"], self.plan.source.timeline.calendar, sorted(labels))

    @property
    def finished(self) -> Timeline:
        return self.timeline[~in_states(self._entries, State.WAITING)]

    @property
    def is_empty(self) -> bool:
        return not len(self.finished)

    def compare(self, comparer: Comparer, forget_lost: bool, by_values: bool = True) -> None:
        """Work out the steps that the store will have, or refuse the input."""
        plan = self.plan
        held = self.store.survey(self.found, [one.outputs if one else () for one in (plan.second, plan.third)])
        given, before = plan.source.timeline, Timeline.from_keys(held["key"])
        if given.series is not None and len(held) and not before.is_forecast:
            # A plain record becomes the first series; and members at their issue may turn out to be forecasts.
            numbers = numbered(held_origins(before, self.found), given.labels, given.is_forecast)
            held["key"] = replace(before, series=numbers).keys
        if forget_lost:
            held["state"][in_states(held, State.LOST)] = State.WAITING
        self._backlog = comparer.compare(plan.source, self._fields, held if by_values else held[:0], self.store)
        _log.info("%s has %s; %d are new or changed", plan.path, counted(len(held), "step"), len(self._backlog.to_do))
        # Finished steps stay even when their files are gone: users download, process and delete a year at a time.
        staying = np.flatnonzero(~in_states(held, State.WAITING))
        self._entries = new_entries(np.union1d(held["key"][staying], self._backlog.source.timeline.keys))
        self._origins = np.full(len(self._entries), -1)
        rows = np.searchsorted(self._entries["key"], held["key"][staying])
        self._entries[rows], self._origins[rows] = held[staying], staying
        plan.accept(self.timeline)

    def begin(self, comparer: Comparer, places: Mapping[int, int]) -> Demand:
        """Lay the store out for its new steps, and ask for them. ``places`` has each plan's demand number."""
        self.plan.begin()
        # Until its steps are in, a store that has a dataset does not take on this input's.
        earlier = {name: self.found[name] for name in (LINEAGE, "inputs") if name in self.found and not self.is_empty}
        self._so_far = merged(self.found, self._incoming) | earlier
        self.store.publish(self._so_far, complete=None)
        self._lay_out(self._origins)
        self.problems = list(self._backlog.problems)
        keys = self._backlog.source.timeline.keys[self._backlog.to_do]
        self.computed = np.union1d(self.computed, keys)
        given = comparer.source.timeline.keys
        loans = {name: loan._replace(lender=places[loan.lender]) for name, loan in self.plan.loans.items()}
        target = Target(self.plan.first, self.store, self._fields, self.plan.needs_all, loans)
        return Demand(target, pd.Index(self._entries["key"]).get_indexer(given), np.isin(given, keys))

    def take_in(self, written: Written) -> None:
        self._entries[written.rows] = written.entries
        self.problems += written.problems
        self._remarks += written.remarks

    def finish(self) -> None:
        plan, attributes = self.plan, merged(self.found, self._incoming)
        # What came with steps that were taken in stays on record, even though other files failed.
        if np.isin(self.finished.keys, self.computed).any():
            self._so_far[LINEAGE] = attributes[LINEAGE]
        self._drop_redated()
        self._thin()
        if plan.fit:
            self._second = plan.fit(self._stored(State.DONE))
            self._lay_out(np.arange(len(self._entries)))
        if self._second:
            done = later_pass(self._second, 0, self._stored(State.DONE), self._entries, self._cluster)
            self.computed = np.union1d(self.computed, self._entries["key"][done])
        if plan.third:
            later_pass(plan.third, 1, self._stored(State.DONE, State.BARE), self._entries, self._cluster)
        self.store.publish(
            self._so_far if self.problems else attributes | dict(plan.earned), complete=not self.complaints()
        )

    def outcome(self, seconds: float) -> Summary | ArdaskError:
        timeline, source, arrays = self.timeline, self.plan.source, self.store.arrays
        invalid = int((~arrays["valid"][np.arange(len(timeline))]).sum()) if "valid" in arrays else 0
        computed, given = (int(np.isin(timeline.keys, keys).sum()) for keys in (self.computed, source.timeline.keys))
        remarks = [f"Some steps have no strengths from it: {listing(self._remarks, 3)}"] if self._remarks else []
        notes = (*source.notes, *remarks)
        summary = Summary(
            self.plan.path, timeline, computed, len(timeline) - given, invalid, seconds, self.store, notes
        )
        if complaints := self.complaints():
            return ArdaskError("\n".join([str(summary), *complaints, "Until then the store is marked unfinished."]))
        return summary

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
                f"{', '.join(periods[:10])}{' and more' if len(periods) > 10 else ''}.\n"
                "Run again with their files, or with --forget-lost to go on without them."
            )
        return complaints

    def _stored(self, *ready: State) -> StoredSteps:
        return StoredSteps(self.store, self.timeline, in_states(self._entries, *ready))

    def _lay_out(self, origins: Rows) -> None:
        stages = filter(None, [self.plan.first, self._second, self.plan.third])
        constants = {name: one for stage in stages for name, one in stage.coords().items()}
        self.store.lay_out(self._entries, origins, self.timeline, constants, self._cluster)

    def _keep(self, steps: Bools) -> None:
        if not steps.all():
            self._entries = self._entries[steps]
            self._lay_out(np.flatnonzero(steps))

    def _drop_redated(self) -> None:
        """A map that its own file now has at another time, and no longer at the old one, was misdated."""
        entries, source, sketches = self._entries, self._backlog.source, self._entries["sketch"]
        is_given = np.isin(entries["key"], np.append(source.timeline.keys, source.unselected))
        maps = entries["file_state"]["origin"] ^ pd.util.hash_array(sketches["digest"][:, 0])
        is_moved = np.isin(maps, maps[np.isin(entries["key"], self.computed)]) & ~is_given
        # Maps of tags with no AR are all alike.
        is_telling = (sketches["known"][:, 0] > 0) & ((sketches["probes"][:, 0, -1] > 0) | sketches["is_summed"])
        if (is_moved & is_telling & (entries["file_state"]["origin"] != NO_PATH)).any():
            self._keep(~is_moved)

    def _thin(self) -> None:
        """A step gives way to an earlier one of its bin, but only once that is done."""
        if self.plan.source.every:
            bins: NDArray[np.int64] = self.timeline.bins(parse_duration(self.plan.source.every))
            done = np.flatnonzero(in_states(self._entries, State.DONE))
            before = np.searchsorted(done, np.arange(len(bins))) - 1
            self._keep((before < 0) | (bins[np.append(done, 0)[before]] != bins))
