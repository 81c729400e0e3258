"""Building an archive's index, opening as few files as possible and those in parallel."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core import series
from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.provenance import public_name, public_names
from ardask.core.region import Region
from ardask.core.timeline import GREGORIAN, HOUR, Timeline, are_half_an_hour_apart
from ardask.core.types import Bools
from ardask.core.words import counted
from ardask.fields.contents import Menu, Request
from ardask.fields.levels import Level
from ardask.fields.lineage import (
    MEMBER,
    MEMBERS,
    SAMPLING,
    VARIABLE,
    Lineage,
    contradiction,
    joined,
    labels_of,
    without,
)
from ardask.fields.quantities import COVERAGE, TAGS, Quantity
from ardask.fields.sampling import DAILY_MEANS, LONG_MEANS
from ardask.fields.stamps import artmip_stamps
from ardask.formats.containers import AbsentError, UnsupportedError, most_telling
from ardask.formats.files import open_container
from ardask.formats.paths import Paths, find_paths, is_coverage, listed
from ardask.grids.remap import Remapping
from ardask.reading.archive import Archive
from ardask.reading.coverage import read_coverage
from ardask.reading.gathering import BY_NAME
from ardask.reading.scanning import MOST_STEPS, Entry, Held, scan, traits_of
from ardask.reading.source import NO_MERRA_STREAM, Reference

# Calls a function on each item, wherever the work runs, under a label for the progress bar.
Spread = Callable[[Callable[[Any], Any], Sequence[Any], str], Iterable[Any]]

_FILES_A_TASK = 256
_NAMES_A_TASK = 16_384
_MOST_TRIED = 1000  # When every file fails alike, as with a wrong --var, trying them all would take minutes.
_log = logging.getLogger(__name__)


class NothingFoundError(ArdaskError):
    """Not one file could be read. ``faults`` leaves out the problems of sound files that lack the quantity."""

    def __init__(self, problems: list[str], faults: list[str] | None = None) -> None:
        super().__init__(listing(problems))
        self.problems, self.faults = problems, problems if faults is None else faults


def index_archive(
    inputs: Paths,
    region: Region,
    quantities: tuple[Quantity, ...],
    var: str | None,
    spread: Spread,
    remapping: Remapping,
    exclude: PathLike | None = None,
) -> Archive:
    """Files that cannot be indexed are left in ``problems``, so that the rest can be worked on."""
    given, request = listed(inputs), Request(quantities, var, region.box, remapping)
    found = find_paths(given, exclude, of_tags=quantities[0] == TAGS)
    paths = [path for path in found if not is_coverage(path)]
    if not paths:
        raise NothingFoundError([f"{found[0]}: gives only a catalogue's coverage; give its tags too"])
    _log.info("looking for %s in %s", quantities[0].title, counted(len(paths), "file"))
    index = _Index(request, paths, spread)
    menu = index.choose(", ".join(public_names(given)))
    index.tell_series_apart(menu)
    index.keep_what_is_used(menu)
    reference, calendar, lineage = index.first_readable(menu)
    lineage = index.keep_those_alike(menu, reference, calendar, lineage)
    index.join_by_time(menu)
    used = index.held_by(request.used(menu))
    copies, current = index.copies, _in_newest_stream(index.copies)
    _log.info("found %s in %s, on %s", reference.variable, reference.path, reference.window.grid)
    return Archive(
        quantities=quantities,
        var=var,
        region=region,
        reference=reference,
        lineage=without(lineage, *MEMBERS) | index.members | request.traits(menu),
        inputs=public_names(given),
        recipes=frozenset(
            recipe.name
            for quantity, recipes in menu.items()
            for recipe in recipes
            if (index.copies_holding(recipe.needs) & ~index.copies_holding([quantity])).any()
        ),
        turns=request.turns(menu, {one.along_grid for quantity, one in used if quantity.is_signed}),
        problems=index.problems,
        passed_over=index.passed_over,
        remarks=list(dict.fromkeys([*index.remarks, *(remark for _, one in used for remark in one.remarks)])),
        superseded=int((~current).sum()),
        calendar=calendar,
        remapping=remapping,
        paths=paths,
        copies=copies[current],
        menu=menu,
        coverages=index.times_of_each_coverage(),
        coverage=read_coverage(found, request, reference) if COVERAGE in quantities else None,
    )


class _Index:
    """All the copies of steps that the files hold, narrowed stage by stage to those that will be read."""

    def __init__(self, request: Request, paths: list[str], spread: Spread) -> None:
        named = artmip_stamps(paths)
        cost = np.cumsum(np.where(np.isnat(named), 1 / _FILES_A_TASK, 1 / _NAMES_A_TASK))
        edges = [0, *(np.flatnonzero(np.diff(cost.astype(int))) + 1), len(paths)]
        tasks = [(first, paths[first:last], named[first:last]) for first, last in pairwise(edges)]
        scans = list(spread(partial(scan, request=request), tasks, "indexing"))
        if sum(len(one.copies) for one in scans) > MOST_STEPS:
            raise ArdaskError(f"the input has more than {MOST_STEPS:,} steps; give a part of it at a time")
        self._request, self._paths, self._first = request, paths, request.quantities[0]
        self._entries: dict[int, Entry] = {file: entry for one in scans for file, entry in one.entries.items()}
        self.copies = _in_order(np.concatenate([one.copies for one in scans]))
        self.problems = [problem for one in scans for problem in one.problems]
        self.passed_over: dict[str, str] = {}
        self.remarks: list[str] = []
        self.members: Lineage = {}
        self._strays = np.zeros(0, np.int64)

    def copies_holding(self, quantities: Iterable[Quantity]) -> Bools:
        return self.copies["holds"] & self._request.bits_for([*quantities]) > 0

    def held_by(self, quantities: Collection[Quantity]) -> list[tuple[Quantity, Held]]:
        """What is held of these quantities, in the files that were opened and will be read."""
        return [
            (quantity, self._entries[file].held[quantity])
            for quantity in self._request.bits
            if quantity in quantities
            for file in np.unique(self.copies["file"][self.copies_holding([quantity])]).tolist()
            if file in self._entries and quantity in self._entries[file].held
        ]

    def _leave_out(self, copies: Bools, quantities: Iterable[Quantity]) -> None:
        self.copies["holds"][copies] &= ~np.uint16(self._request.bits_for([*quantities]))
        self.copies = self.copies[self.copies["holds"] > 0]

    def choose(self, inputs: str) -> Menu:
        """How each quantity will be made. The first can be, or this raises."""
        levels: dict[Quantity, set[Level]] = defaultdict(set)
        for entry in self._entries.values():
            for quantity, held in entry.held.items():
                levels[quantity].update(held.levels)
        essential = self._request.essential({})
        each = ([error for one, error in entry.errors.items() if one in essential] for entry in self._entries.values())
        errors = [most_telling(of_file) for of_file in each if of_file]
        faults = [*self.problems, *(str(one) for one in errors if not isinstance(one, AbsentError))]
        reasons = faults or [str(one) for one in errors if isinstance(one, UnsupportedError)]
        try:
            menu = self._request.menu(
                {one: tuple(levels[one]) for one in self._request.bits if self.copies_holding([one]).any()}
            )
        except ArdaskError as error:
            messages = [*reasons, f"{inputs}: {error}"]
            if reasons or isinstance(error, AbsentError):
                raise NothingFoundError(messages, faults) from None
            raise ArdaskError(messages[0]) from None
        if self._first not in menu:
            nothing = f"{inputs}: no input holds {self._first.title}; name its variable with --var"
            raise NothingFoundError(reasons or [*map(str, errors)] or [nothing], faults)
        return menu

    def tell_series_apart(self, menu: Menu) -> None:
        """If there are several series, each copy's time becomes its key."""
        stepping = self._request.stepping(menu)
        held = (one for entry in self._entries.values() for quantity, one in entry.held.items() if quantity in stepping)
        labels = {label for one in held for label in labels_of(one.lineage)}
        if len(labels) > 1 and series.MEAN in labels:
            labels.remove(series.MEAN)
            self.remarks.append("The ensemble's mean is passed over, since it is no member.")
            self.copies = self.copies[self.copies["member"] != series.code_of(series.MEAN)]
        self.members = {MEMBER: sorted(labels)} if labels else {}
        if len(labels) > 1:
            self._refuse(self.copies["member"] == series.NO_MEMBER, menu, "does not say which member it is")
        elif labels:
            self._refuse(~np.isin(self.copies["member"], [0, series.code_of(*labels)]), menu, "is of another member")
        # One quantity decides, since its ingredients may come from an analysis and a forecast.
        holdings = (self.copies_holding([quantity]) for quantity in stepping)
        first = next((holds for holds in holdings if holds.any()), self.copies_holding(stepping))
        as_forecasts = series.need_issues(self._origins().only(first))
        if as_forecasts:
            self._refuse(~series.can_be_forecasts(self._origins()), menu, "does not say when it was issued")
        if as_forecasts or len(labels) > 1:
            numbers = series.numbered(self._origins(), labels, as_forecasts)
            self.copies["time"] = Timeline(self.copies["time"], series=numbers).keys
            self.copies = _in_order(self.copies)

    def _origins(self) -> series.Origins:
        return series.Origins(self.copies["time"], self.copies["member"].astype(np.int64), self.copies["issued"])

    def _refuse(self, copies: Bools, menu: Menu, why: str) -> None:
        """Drop these copies. That is a problem if they are essential, and only a remark if they are a companion's."""
        is_essential = self.copies_holding(self._request.essential(menu) & self._request.used(menu))
        for messages, applies in ((self.problems, is_essential), (self.remarks, ~is_essential)):
            for file in np.unique(self.copies["file"][copies & applies]).tolist():
                messages.append(f"{public_name(self._paths[file])}: {why}, unlike the other files; run it apart")
        self.copies = self.copies[~copies]

    def keep_what_is_used(self, menu: Menu) -> None:
        """A fault in what is essential is the file's. One in a companion costs only that."""
        essential, used = self._request.essential(menu), self._request.used(menu)
        refused = []
        for file, entry in self._entries.items():
            faults = {one: error for one, error in entry.errors.items() if not isinstance(error, AbsentError)}
            if fatal := [error for one, error in faults.items() if one in essential]:
                self.problems.append(str(fatal[0]))
                refused.append(file)
            elif companions := [one for one in faults if one in self._request.sought_beside(menu)]:
                self.remarks.append(f"Its {companions[0].title} is not used: {faults[companions[0]]}.")
        self._strays = self._times_only_on_levels(menu)
        self._leave_out(~np.isin(self.copies["time"], self._strays), self._request.bits.keys() - used)
        self.copies = self.copies[~np.isin(self.copies["file"], refused)]
        for file in sorted(self._entries.keys() - set(self.copies["file"].tolist()) - set(refused)):
            name, errors = public_name(self._paths[file]), self._entries[file].errors
            self.passed_over[name] = str(next(iter(errors.values()), f"{name}: holds nothing that is needed"))

    def _times_only_on_levels(self, menu: Menu) -> NDArray[np.int64]:
        """The times with only levels, where others have better. They stay steps, so that reading them says why."""
        times = self.copies["time"]
        for way in self._request.ways[self._first]:
            if way and way.on_levels:
                whole = reduce(np.intersect1d, (times[self.copies_holding([part])] for part in way.needs))
                return np.setdiff1d(whole, times[self.copies_holding(self._request.stepping(menu))])
        return times[:0]

    def first_readable(self, menu: Menu) -> tuple[Reference, str, Lineage]:
        """The first file that can be read, as the reference, with its calendar and its traits."""
        failures: dict[int, ArdaskError] = {}
        for file in self.copies["file"][self.copies_holding(self._request.stepping(menu))]:
            if file in failures or len(failures) > _MOST_TRIED:
                continue
            path = self._paths[file]
            try:
                with open_container(path) as container:
                    contents = self._request.contents(container)
                    fields = [contents.fields[one] for one in self._request.stepping(menu) if one in contents.fields]
                    if not fields:
                        raise contents.errors[self._first]
                    field = fields[0]
                    reference = Reference(public_name(path), field.name, field.units, field.window)
                    times = field.timeline(path)
                    return reference, times.calendar, traits_of(field, path, times)
            except ArdaskError as error:
                failures[file] = error
        faults = [*self.problems, *(str(error) for error in failures.values() if not isinstance(error, AbsentError))]
        raise NothingFoundError([*self.problems, *map(str, failures.values())], faults)

    def keep_those_alike(self, menu: Menu, reference: Reference, calendar: str, lineage: Lineage) -> Lineage:
        """Drop the files that are unlike the reference, and return the traits of the rest."""
        stepping = self._request.stepping(menu)
        essential, used = self._request.essential(menu), self._request.used(menu)
        refused, unlike = [], defaultdict(list)
        for file in np.intersect1d(list(self._entries), self.copies["file"]).astype(int).tolist():
            name, so_far = public_name(self._paths[file]), lineage
            try:
                for quantity, held in self._entries[file].held.items():
                    if quantity in essential & used:
                        traits = held.lineage if quantity in stepping else without(held.lineage, VARIABLE, SAMPLING)
                        reference.require_grid(held.window)
                        _require_alike(held.calendar, traits, reference, calendar, so_far)
                        so_far = joined(so_far, traits)
                    elif quantity in used and (why := _unfit(held, reference, calendar, lineage)):
                        self.remarks.append(f"Its {quantity.title} is not used: {name}: {why}.")
                        unlike[quantity].append(file)
                lineage = so_far
            except ArdaskError as error:
                self.problems.append(f"{name}: {error}")
                refused.append(file)
        self.copies = self.copies[~np.isin(self.copies["file"], refused)]
        for quantity, files in unlike.items():
            self._leave_out(np.isin(self.copies["file"], files), [quantity])
        if calendar != GREGORIAN and (self.copies["position"] == BY_NAME).any():
            raise ArdaskError(f"{reference.path}: its calendar is {calendar}, unlike the ARTMIP files'; run them apart")
        if not self.copies_holding(stepping).any():
            raise NothingFoundError(self.problems)
        return lineage

    def times_of_each_coverage(self) -> NDArray[np.int64]:
        varying = [file for file, entry in self._entries.items() if entry.coverage is None]
        kinds = pd.Series({file: entry.coverage or 0 for file, entry in self._entries.items()}, dtype=np.int64)
        firsts = np.unique(kinds.reindex(self.copies["file"], fill_value=0), return_index=True)[1]
        return np.append(self.copies["time"][firsts], self.copies["time"][np.isin(self.copies["file"], varying)])

    def join_by_time(self, menu: Menu) -> None:
        """Companions that are hourly means at half past pair with the start of their hour, as in ``common_steps``."""
        times, is_step = self.copies["time"], self.copies_holding(self._request.stepping(menu))
        is_apart = ~self.copies_holding(self._request.essential(menu))
        is_plain = (times < series.LEAST_KEY).all()
        if is_plain and is_apart.any() and are_half_an_hour_apart(Timeline(times[is_step]), Timeline(times[is_apart])):
            self.copies["lag"][is_apart] = lag = times[is_apart][0] % HOUR - times[is_step][0] % HOUR
            times[is_apart] -= lag
        stays = np.isin(times, np.append(times[is_step], self._strays))
        if is_apart.any() and not stays[is_apart].any():
            name = public_name(self._paths[self.copies["file"][is_apart][0]])
            self.remarks.append(f"Not used: {name} has none of the times of the {self._first.title}.")
        self.copies = _in_order(self.copies[stays])


def _in_order(copies: NDArray[np.void]) -> NDArray[np.void]:
    return copies[np.lexsort((copies["position"], copies["file"], copies["time"]))]


def _require_alike(own_calendar: str, traits: Lineage, reference: Reference, calendar: str, lineage: Lineage) -> None:
    if own_calendar != calendar:
        raise ArdaskError(f"its calendar is {own_calendar}, but {reference.path} has {calendar}; run them apart")
    # Files that are given together may call the variable what they like.
    if differs := contradiction(lineage, without(traits, VARIABLE, *MEMBERS)):
        raise ArdaskError(
            f"is of another dataset than {reference.path} or another before it ({differs}); run them apart"
        )


def _unfit(companion: Held, reference: Reference, calendar: str, lineage: Lineage) -> str | None:
    """Why it cannot stand beside the first quantity, if it cannot."""
    if means := {DAILY_MEANS, LONG_MEANS} & {*companion.lineage.get(SAMPLING, ())} - {*lineage.get(SAMPLING, ())}:
        return f"holds {means.pop()}"
    try:
        reference.require_grid(companion.window)
        _require_alike(companion.calendar, without(companion.lineage, SAMPLING), reference, calendar, lineage)
    except ArdaskError as error:
        return str(error)
    return None


def _in_newest_stream(copies: NDArray[np.void]) -> NDArray[np.bool_]:
    """False for a MERRA-2 step that a reprocessed stream, such as 401 after 400, also holds."""
    _, step, counts = np.unique(copies["time"], return_inverse=True, return_counts=True)
    newest = np.maximum.reduceat(copies["stream"], np.cumsum(counts) - counts)
    return (copies["stream"] == NO_MERRA_STREAM) | (copies["stream"] == newest[step])
