"""Building an archive's index, opening as few files as possible and those in parallel."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.grid import Grid
from ardask.core.provenance import public_name, public_names
from ardask.core.region import Region
from ardask.core.timeline import GREGORIAN, Timeline
from ardask.core.words import counted
from ardask.reading.archive import BY_NAME, COPY, Archive
from ardask.reading.containers import Container
from ardask.reading.contents import Request
from ardask.reading.coverage import read_coverage
from ardask.reading.field import Field
from ardask.reading.formats import open_container
from ardask.reading.layout import AbsentError
from ardask.reading.lineage import LINEAGE, SAMPLING, VARIABLE, Lineage, contradiction, joined, lineage_of, with_levels
from ardask.reading.paths import Paths, find_paths, is_coverage, listed, signature
from ardask.reading.quantities import COVERAGE, EAST_IVT, HUMIDITY, KNOWN, NORTH_IVT, TAGS, Quantity
from ardask.reading.recipes import Levels, bits_of, leading, recipes_for
from ardask.reading.source import NO_STREAM, Reference
from ardask.reading.stamps import artmip_stamps, axis_stamps, implied_stamps
from ardask.reading.stores import FILLED, kind_of, read_attributes, require_finished

# Calls a function on each item, wherever the work runs, under a label for the progress bar.
Spread = Callable[[Callable[[Any], Any], Sequence[Any], str], Iterable[Any]]

MOST_STEPS = 20_000_000
_FILES_A_TASK = 256
_NAMES_A_TASK = 16_384
_IN_NAMED_FILES = (*KNOWN, EAST_IVT, NORTH_IVT)
_MERRA2_STREAM = re.compile(r"MERRA2_[1-9](\d\d)\.[^/\\]*$")
_log = logging.getLogger(__name__)


class NothingFoundError(ArdaskError):
    """Not one file could be read. ``faults`` leaves out the problems of sound files that lack the quantity."""

    def __init__(self, problems: list[str], faults: list[str] | None = None) -> None:
        super().__init__(listing(problems))
        self.problems, self.faults = problems, problems if faults is None else faults


@dataclass(frozen=True)
class _Traits:
    """In which the files of one archive must agree. A file that holds only companions has no grid here."""

    calendar: str
    grid: Grid | None
    lineage: Lineage
    levels: dict[Quantity, Levels]


@dataclass(frozen=True)
class _Scan:
    """What a run of files holds."""

    copies: NDArray[np.void]
    traits: dict[int, _Traits]  # of each file that was opened
    problems: list[str]


def index_archive(
    inputs: Paths,
    region: Region,
    quantities: tuple[Quantity, ...],
    var: str | None,
    spread: Spread,
    exclude: PathLike | None = None,
) -> Archive:
    """Files that cannot be indexed are left in ``problems``, so that the rest can be worked on."""
    given, request = listed(inputs), Request(quantities, var, region.box)
    found = find_paths(given, exclude, of_tags=quantities[0] == TAGS)
    paths = [path for path in found if not is_coverage(path)]
    if not paths:
        raise NothingFoundError([f"{found[0]}: gives only a catalogue's coverage; give its tags too"])
    _log.info("looking for %s in %s", quantities[0].title, counted(len(paths), "file"))
    named = artmip_stamps(paths)
    cost = np.cumsum(np.where(np.isnat(named), 1 / _FILES_A_TASK, 1 / _NAMES_A_TASK))
    edges = [0, *(np.flatnonzero(np.diff(cost.astype(int))) + 1), len(paths)]
    tasks = [(first, paths[first:last], named[first:last]) for first, last in pairwise(edges)]
    scan = partial(_scan, request=request)
    scans = list(spread(scan, tasks, "indexing"))
    copies = np.concatenate([one.copies for one in scans])
    problems = [problem for one in scans for problem in one.problems]
    traits = {file: one for scan in scans for file, one in scan.traits.items()}
    del scans, tasks
    if len(copies) > MOST_STEPS:
        raise ArdaskError(f"the input has more than {MOST_STEPS:,} steps; give a part of it at a time")

    copies = copies[np.lexsort((copies["position"], copies["file"], copies["time"]))]
    bits = bits_of(quantities)
    own_levels = {quantity: levels for one in reversed(traits.values()) for quantity, levels in one.levels.items()}
    held = np.bitwise_or.reduce(copies["holds"])
    try:
        used, levels = request.choose([one for one in bits if held & bits[one]], own_levels)
    except ArdaskError as error:
        raise ArdaskError(f"{', '.join(public_names(given))}: {error}") from None
    copies["holds"] &= sum(bits[one] for one in used)
    copies, leads = copies[copies["holds"] > 0], sum(bits[one] for one in leading(quantities))
    first, reference, lineage = _first_readable(copies["file"][copies["holds"] & leads > 0], paths, request, problems)
    calendar = traits[first].calendar if first in traits else GREGORIAN
    refused = []
    for file in np.intersect1d(list(traits), copies["file"]).astype(int).tolist():
        own = traits[file]
        try:
            _require_alike(own, reference, calendar, lineage)
            if levels and any(own_levels[quantity] != one for quantity, one in own.levels.items()):
                raise ArdaskError("its pressure levels differ from those of the files before it; run them apart")
            lineage = joined(lineage, own.lineage)
        except ArdaskError as error:
            problems.append(f"{public_name(paths[file])}: {error}")
            refused.append(file)
    copies = copies[~np.isin(copies["file"], refused)]
    if calendar != GREGORIAN and (copies["position"] == BY_NAME).any():
        raise ArdaskError(f"{reference.path}: its calendar is {calendar}, unlike the ARTMIP files'; run them apart")
    copies = copies[np.isin(copies["time"], copies["time"][copies["holds"] & leads > 0])]
    current = _in_newest_stream(copies)
    _log.info("found %s in %s, on %s", reference.variable, reference.path, reference.window.grid)
    return Archive(
        quantities=quantities,
        var=var,
        region=region,
        reference=reference,
        lineage=with_levels(lineage, levels if HUMIDITY in used and quantities[0] not in used else ()),
        inputs=public_names(given),
        recipes=frozenset(
            recipe.name
            for quantity, recipes in recipes_for(quantities, var).items()
            for recipe in recipes
            if (copies["holds"] & (bits[quantity] | bits[recipe.needs[0]]) == bits[recipe.needs[0]]).any()
            and not (recipe.on_levels and quantity in used)
        ),
        problems=problems,
        superseded=int((~current).sum()),
        calendar=calendar,
        paths=paths,
        copies=copies[current],
        levels=levels,
        coverage=read_coverage(found, region.box, reference) if COVERAGE in quantities else None,
    )


def _require_alike(own: _Traits, reference: Reference, calendar: str, lineage: Lineage) -> None:
    if own.grid:
        reference.require_grid(own.grid)
    if own.calendar != calendar:
        raise ArdaskError(f"its calendar is {own.calendar}, but {reference.path} has {calendar}; run them apart")
    # Files that are given together may call the variable what they like.
    if differs := contradiction(lineage, {trait: one for trait, one in own.lineage.items() if trait != VARIABLE}):
        raise ArdaskError(
            f"is of another dataset than {reference.path} or another before it ({differs}); run them apart"
        )


def _scan(task: tuple[int, list[str], NDArray[np.datetime64]], request: Request) -> _Scan:
    first, paths, named = task
    by_name = np.flatnonzero(~np.isnat(named))
    times, files, positions = [named[by_name].astype(np.int64)], [by_name], [np.full(len(by_name), BY_NAME)]
    holds = np.full(len(paths), sum(bit for one, bit in bits_of(request.quantities).items() if one in _IN_NAMED_FILES))
    streams = np.full(len(paths), NO_STREAM)
    traits, problems = {}, []
    for file in np.flatnonzero(np.isnat(named)).tolist():
        try:
            timeline, holds[file], traits[first + file] = _open_for_stamps(paths[file], request)
        except ArdaskError as error:
            if not (isinstance(error, AbsentError) and _is_bystander(paths[file], request)):
                problems.append(str(error))
            continue
        if stream := _MERRA2_STREAM.search(paths[file]):
            streams[file] = int(stream[1])
        times.append(timeline.seconds)
        files.append(np.full(len(timeline), file))
        positions.append(np.arange(len(timeline)))
    copies = np.empty(sum(map(len, times)), COPY)
    copies["time"], copies["file"], copies["position"] = map(np.concatenate, (times, files, positions))
    signatures = np.array([signature(path) for path in paths], np.uint64)
    for name, by_file in (("signature", signatures), ("holds", holds), ("stream", streams)):
        copies[name] = by_file[copies["file"]]
    copies["file"] += first
    return _Scan(copies, traits, problems)


def _open_for_stamps(path: str, request: Request) -> tuple[Timeline, int, _Traits]:
    if os.path.isdir(path) and kind_of(Path(path)) == FILLED:
        require_finished(Path(path))
    with open_container(path) as container:
        fields = request.fields(container)
        field = (lead := request.lead(fields)) or next(one for one in fields.values() if not one.quantity.is_flag)
        if not 0 < field.count <= MOST_STEPS:
            raise ArdaskError(f"holds {field.count:,} steps, where 1 to {MOST_STEPS:,} are read; download it again")
        timeline = axis_stamps(container, field) or implied_stamps(container, field, path)
        if len(timeline) != field.count:
            raise ArdaskError(
                f"has {counted(len(timeline), 'time')} for {counted(field.count, 'step')}; download it again"
            )
        lineage = _lineage(container, path, field, timeline)
        if not lead:
            lineage = {trait: values for trait, values in lineage.items() if trait not in (VARIABLE, SAMPLING)}
        levels = {quantity: one.levels for quantity, one in fields.items() if quantity.on_levels}
        holds = sum(bits_of(request.quantities)[quantity] for quantity in fields)
        return timeline, holds, _Traits(timeline.calendar, lead.window.grid if lead else None, lineage, levels)


def _lineage(container: Container, path: str, field: Field, timeline: Timeline) -> Lineage:
    if os.path.isdir(path) and kind_of(Path(path)) == FILLED:
        return dict(read_attributes(Path(path)).get(LINEAGE, {}))
    return lineage_of(container, path, field, timeline)


def _is_bystander(path: str, request: Request) -> bool:
    """Catalogues often lie beside the water vapour that they were made from, which is no fault in either."""
    for other in set(KNOWN) - set(request.quantities):
        with suppress(ArdaskError):
            _open_for_stamps(path, Request((other,), None, request.box))
            return True
    return False


def _first_readable(
    files: NDArray[Any], paths: list[str], request: Request, problems: list[str]
) -> tuple[int, Reference, Lineage]:
    first, failures = request.quantities[0], dict[int, ArdaskError]()
    for file in files:
        if file in failures:
            continue
        try:
            with open_container(paths[file]) as container:
                field = request.lead(request.fields(container)) or Field(container, first, request.var, request.box)
                reference = Reference(public_name(paths[file]), field.layout.variable, field.decode.units, field.window)
                stamps = axis_stamps(container, field) or Timeline(np.zeros(1, np.int64))
                return file, reference, _lineage(container, paths[file], field, stamps)
        except ArdaskError as error:
            failures[file] = error
        # When every file fails alike, as with a wrong --var, trying them all would take minutes.
        if len(failures) > 1000:
            break
    advice = f" as {request.var!r}" if request.var else "; name its variable with --var"
    said = [*problems, *map(str, failures.values())] or [f"no input holds {first.title}{advice}"]
    faults = [*problems, *(str(error) for error in failures.values() if not isinstance(error, AbsentError))]
    raise NothingFoundError(said, faults)


def _in_newest_stream(copies: NDArray[np.void]) -> NDArray[np.bool_]:
    """False for a MERRA-2 step that a reprocessed stream, such as 401 after 400, also holds."""
    _, step, counts = np.unique(copies["time"], return_inverse=True, return_counts=True)
    newest = np.maximum.reduceat(copies["stream"], np.cumsum(counts) - counts)
    return (copies["stream"] == NO_STREAM) | (copies["stream"] == newest[step])
