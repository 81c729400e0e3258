"""What each file of an archive holds, and when. No map is read."""

import os
import re
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.series import NO_ISSUE, NO_MEMBER, Origins
from ardask.core.timeline import Timeline
from ardask.core.types import Rows
from ardask.core.words import counted
from ardask.fields.contents import Request
from ardask.fields.field import Field
from ardask.fields.levels import Levels
from ardask.fields.lineage import LINEAGE, Lineage
from ardask.fields.quantities import ANY_FIELD, COVERAGE, EAST_IVT, KNOWN, NORTH_IVT, Quantity
from ardask.formats.containers import AbsentError
from ardask.formats.files import open_container
from ardask.formats.paths import signature
from ardask.formats.stores import FILLED, kind_of, read_attributes, require_finished
from ardask.grids.window import Window
from ardask.reading.archive import COPY
from ardask.reading.gathering import BY_NAME
from ardask.reading.source import NO_MERRA_STREAM

MOST_STEPS = 20_000_000
_IN_NAMED_FILES = {*KNOWN, ANY_FIELD, EAST_IVT, NORTH_IVT}
_UNSAID = np.array(NO_MEMBER), np.array(NO_ISSUE)
_MERRA2_STREAM = re.compile(r"MERRA2_[1-9](\d\d)\.[^/\\]*$")


@dataclass(frozen=True)
class Held:
    """What one file says of one quantity, as far as the files of an archive must agree in it."""

    calendar: str
    window: Window
    lineage: Lineage
    levels: Levels
    intervals: NDArray[np.int64] | None
    along_grid: bool
    remarks: list[str]


@dataclass(frozen=True)
class Entry:
    """A file that could be opened."""

    held: dict[Quantity, Held] = field(default_factory=dict)
    errors: dict[Quantity, ArdaskError] = field(default_factory=dict)  # mere absence only if it holds nothing
    coverage: int | None = 0  # a checksum of its ar_binary_mask; None if that changes from step to step


@dataclass(frozen=True)
class Scan:
    """What a run of files holds."""

    copies: NDArray[np.void]
    entries: dict[int, Entry]
    problems: list[str]  # of those that could not be opened


def scan(task: tuple[int, list[str], NDArray[np.datetime64]], request: Request) -> Scan:
    """The task has the first file's number, the paths, and the times of those that are dated by their names."""
    first, paths, named = task
    by_name = np.flatnonzero(~np.isnat(named))
    parts = [
        _copies(
            Origins(named[by_name].astype(np.int64), *_UNSAID),
            by_name,
            BY_NAME,
            request.bits_for(_IN_NAMED_FILES & request.bits.keys()),
        )
    ]
    streams = np.full(len(paths), NO_MERRA_STREAM)
    entries, problems = {}, []
    for file in np.flatnonzero(np.isnat(named)).tolist():
        try:
            entries[first + file], steps = _look_into(paths[file], request)
        except ArdaskError as error:
            problems.append(str(error))
            continue
        if stream := _MERRA2_STREAM.search(paths[file]):
            streams[file] = int(stream[1])
        for origins, chunks, quantities in steps:
            parts.append(_copies(origins, file, np.arange(len(chunks)), request.bits_for(quantities)))
            parts[-1]["chunk"] = chunks if len(np.unique(chunks)) < len(chunks) else -1
            if ANY_FIELD in quantities:
                parts[-1]["interval"] = entries[first + file].held[ANY_FIELD].intervals
    copies = np.concatenate(parts)
    copies["signature"] = np.array([signature(path) for path in paths], np.uint64)[copies["file"]]
    copies["stream"] = streams[copies["file"]]
    copies["file"] += first
    return Scan(copies, entries, problems)


def _copies(origins: Origins, files: object, positions: object, holds: int) -> NDArray[np.void]:
    copies = np.zeros(len(origins.seconds), COPY)
    copies["time"], copies["member"], copies["issued"] = origins
    copies["file"], copies["position"], copies["holds"], copies["chunk"] = files, positions, holds, -1
    return copies


class _Steps(NamedTuple):
    origins: Origins
    chunks: Rows  # of the quantity with the deepest
    quantities: list[Quantity]


def _look_into(path: str, request: Request) -> tuple[Entry, list[_Steps]]:
    """A file's entry, and each set of steps that it has."""
    if _is_filled_store(path):
        require_finished(Path(path))
    entry = Entry()
    known: dict[Hashable, tuple[Timeline, Origins]] = {}
    groups: list[_Steps] = []
    with open_container(path) as container:
        contents = request.contents(container)
        errors = dict(contents.errors)
        for quantity, found in contents.fields.items():
            if quantity.is_flag:
                continue
            try:
                if found.time_key not in known:
                    timeline = _timeline(found, path)
                    known[found.time_key] = timeline, found.origins(path, timeline)
                timeline, origins = known[found.time_key]
                intervals = found.intervals(timeline) if quantity.is_any else None
                traits = traits_of(found, path, timeline)
                along_grid = bool(found.along_grid)
                entry.held[quantity] = Held(
                    timeline.calendar, found.window, traits, found.levels, intervals, along_grid, found.remarks
                )
                _add(groups, _Steps(origins, found.chunks(), [quantity]))
            except ArdaskError as error:
                errors[quantity] = error
        if coverage := contents.fields.get(COVERAGE):
            entry = replace(entry, coverage=zlib.crc32(coverage.first_map().data) if coverage.is_timeless else None)
    if groups:
        groups[0].quantities.extend(one for one in contents.fields if one.is_flag)
    for quantity, why in errors.items():
        if type(why) is not AbsentError or not (entry.held or entry.errors):
            entry.errors[quantity] = type(why)(f"{public_name(path)}: {why}")
    return entry, groups


def _add(groups: list[_Steps], new: _Steps) -> None:
    for place, old in enumerate(groups):
        if np.array_equal(old.origins, new.origins):
            chunks = min(old.chunks, new.chunks, key=lambda one: len(np.unique(one)))
            groups[place] = _Steps(old.origins, chunks, [*old.quantities, *new.quantities])
            return
    groups.append(new)


def _timeline(one: Field, path: str) -> Timeline:
    if not 0 < one.count <= MOST_STEPS:
        raise ArdaskError(f"holds {one.count:,} steps, where 1 to {MOST_STEPS:,} are read; download it again")
    timeline = one.timeline(path)
    if len(timeline) != one.count:
        raise ArdaskError(f"has {counted(len(timeline), 'time')} for {counted(one.count, 'step')}; download it again")
    return timeline


def traits_of(one: Field, path: str, timeline: Timeline) -> Lineage:
    if _is_filled_store(path):
        return dict(read_attributes(Path(path)).get(LINEAGE, {}))
    return one.traits(path, timeline)


def _is_filled_store(path: str) -> bool:
    return os.path.isdir(path) and kind_of(Path(path)) == FILLED
