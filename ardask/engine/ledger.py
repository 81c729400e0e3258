"""What a store remembers of each step, and how it judges a step that comes again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from ardask.core.types import Bools
from ardask.engine.stage import Block, Output, Stage
from ardask.fields.quantities import Quantity
from ardask.kernels.sketch import known_and_peaks
from ardask.reading.source import FILE_STATE, NO_MERRA_STREAM, NO_PATH
from ardask.reading.streams import Arrays

Entries = NDArray[np.void]


class State(IntEnum):
    UNUSED = 0  # past the end of the time axis
    WAITING = 1
    DONE = 2
    LOST = 3  # was done, and then damaged
    BARE = 4  # has the second stage's results, but not what they would be redone from


UNKNOWN_ORIGIN = 0
_FIELDS = 5  # at most, in a source: the first, and its companions
_PROBE_ROWS, _PROBE_COLUMNS = 3, 5
# For each field that a step was computed from: a checksum, its known cells, and a few of its values with the highest.
# Where it ``is_summed``, as in format 2, the first digest and count are of all fields together, and there is no probe.
SKETCH = np.dtype(
    [
        ("digest", "<u4", _FIELDS),
        ("known", "<u4", _FIELDS),
        ("probes", "<f4", (_FIELDS, _PROBE_ROWS * _PROBE_COLUMNS + 1)),
        ("flags", "<u4"),  # a checksum of them all
        ("is_summed", "?"),
    ]
)
LATER_STAGES = 2
# ``key`` is a timeline's. For each later stage, ``context`` has a hash of all that its results depend on, or else 0.
ENTRY = np.dtype(
    [("key", "<i8"), ("state", "u1"), ("context", "<u8", LATER_STAGES), ("file_state", FILE_STATE), ("sketch", SKETCH)]
)


def new_entries(keys: NDArray[np.int64], state: Any = State.WAITING) -> Entries:
    entries = np.zeros(len(keys), ENTRY)
    entries["key"], entries["state"], entries["file_state"]["stream"] = keys, state, NO_MERRA_STREAM
    return entries


def in_states(entries: Entries, *states: State) -> Bools:
    return np.isin(entries["state"], states)


def digests(entries: Entries) -> NDArray[np.uint32]:
    """For each step, one checksum of all that it was computed from."""
    return entries["sketch"]["digest"].sum(axis=1, dtype=np.uint32) + entries["sketch"]["flags"]


@dataclass(frozen=True)
class Sketcher(Stage):
    activity = "comparing"

    quantities: tuple[Quantity, ...]

    @property
    def reads(self) -> Collection[str]:
        return [one.key for one in self.quantities]

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {"sketch": Output((), SKETCH)}

    def __call__(self, block: Block) -> Arrays:
        sketches = np.zeros(len(block.timeline), SKETCH)
        fields = [quantity for quantity in self.quantities if not quantity.is_flag]
        for number, quantity in enumerate(fields):
            if quantity.key in block.fields:
                maps = np.ascontiguousarray(block.fields[quantity.key])
                known, peaks = known_and_peaks(maps)
                # A field that is missing throughout counts as one that no file holds.
                sketches["digest"][:, number] = _checksums(maps) * (known > 0)
                sketches["known"][:, number] = known
                rows, columns = map(_spread, maps.shape[1:], (_PROBE_ROWS, _PROBE_COLUMNS), strict=True)
                probes = maps[:, rows[:, None], columns].reshape(len(maps), -1)
                sketches["probes"][:, number] = np.column_stack([probes, peaks])
        for quantity in self.quantities:
            if quantity.is_flag and quantity.key in block.fields:
                unusual = np.packbits(block.fields[quantity.key].reshape(len(sketches), -1) != quantity.default, axis=1)
                sketches["flags"] += _checksums(unusual) * unusual.any(axis=1)
        return {"sketch": sketches}


def sketches_of(sketches: NDArray[np.void], read: Sequence[Quantity], used: Sequence[Quantity]) -> NDArray[np.void]:
    """The sketches as if only the ``used`` quantities had been read, so a store is the same alone as among others."""
    if tuple(used) == tuple(read):
        return sketches
    chosen = np.zeros(len(sketches), SKETCH)
    fields = [one for one in read if not one.is_flag]
    for place, one in enumerate(used):
        for name in ("digest", "known", "probes"):
            chosen[name][:, place] = sketches[name][:, fields.index(one)]
    return chosen


def _checksums(steps: NDArray[Any]) -> NDArray[np.uint32]:
    return np.array([zlib_ng.crc32(one.data) for one in steps], np.uint32)


def _spread(length: int, count: int) -> NDArray[np.intp]:
    return (2 * np.arange(count) + 1) * length // (2 * count)


def is_unchanged(entries: Entries, file_states: NDArray[np.void]) -> Bools:
    """Whether a step is done from these very files, or from a stream that supersedes them, and needs no reading."""
    old = entries["file_state"]
    same = (
        (old["signature"] == file_states["signature"])
        & (old["origin"] == file_states["origin"])
        & (old["signature"] != 0)
    )
    superseded = (file_states["stream"] != NO_MERRA_STREAM) & (file_states["stream"] < old["stream"])
    return (entries["state"] == State.DONE) & (same | superseded)


@dataclass(frozen=True)
class Verdict:
    """What becomes of stored steps that were read again. One that is none of these stays as it is."""

    same: Bools  # the same values, from files that were moved or touched
    redo: Bools
    worse: Bools  # redoing it would lose cells, or a companion
    foreign: Bools  # other values, from other files


def judge(
    entries: Entries, file_states: NDArray[np.void], new: NDArray[np.void], quantities: Sequence[Quantity]
) -> Verdict:
    """A changed digest is redone or refused. The probes only tell which: a copy packed anew, or other data."""
    old = _by_field(entries["sketch"], new)
    before = entries["file_state"]
    is_done = entries["state"] == State.DONE
    is_unknown = before["origin"] == UNKNOWN_ORIGIN
    in_place = np.column_stack(
        [
            (before[name] == file_states[name]) & (before[name] != NO_PATH)
            for name in ("origin", *["beside"] * (_FIELDS - 1))
        ]
    )
    newer = (before["stream"] != NO_MERRA_STREAM) & (file_states["stream"] > before["stream"])
    tolerances = np.resize([one.tolerance for one in quantities if not one.is_flag], _FIELDS)
    apart = np.abs(old["probes"] - new["probes"]) > tolerances[:, None]
    # The highest value may lie in a cell that only one of them knows.
    apart[:, :, -1] &= old["known"] == new["known"]
    # Each of these is for every field of every step.
    changed = (old["digest"] != new["digest"]) | (old["known"] != new["known"])
    in_both, has_fewer = (old["known"] > 0) & (new["known"] > 0), new["known"] < old["known"]
    is_other = apart.any(axis=2) | old["is_summed"][:, None] | ((tolerances == 0) & (old["known"] == new["known"]))
    is_left_out = has_fewer & (new["known"] == 0) & (np.arange(_FIELDS) > 0)

    foreign = (changed & in_both & is_other & ~in_place).any(axis=1) & ~(newer | is_unknown)
    brings_news = (changed & ~has_fewer).any(axis=1) | (old["flags"] != new["flags"]) | newer & changed.any(axis=1)
    # A copy with holes, from elsewhere, adds nothing. Tags have no probe that could show that it agrees.
    is_harmless = is_left_out | (~in_place & (tolerances > 0))
    loses = (has_fewer & (~is_harmless | brings_news[:, None])).any(axis=1) & ~newer
    is_due = is_unknown | (entries["sketch"]["is_summed"] & (before["signature"] == 0))
    same = ~(is_due | brings_news | changed.any(axis=1))
    worse = loses & is_done & ~foreign
    redo = ~is_done | is_due | brings_news
    return Verdict(same & is_done, redo & ~(worse | foreign), worse, foreign)


def _by_field(old: NDArray[np.void], new: NDArray[np.void]) -> NDArray[np.void]:
    """Summed sketches told apart by field, where a new one shows how."""
    old = old.copy()
    digest, known = old["digest"][:, 0].copy(), old["known"][:, 0].copy()
    # It may have had only the first so many of the fields.
    is_sum = old["is_summed"][:, None] & (digest[:, None] == new["digest"].cumsum(axis=1, dtype=np.uint32))
    is_told, is_beyond = is_sum.any(axis=1), is_sum.cumsum(axis=1) > is_sum
    # It had a companion that is now left out, so its first field cannot be compared.
    had_more = old["is_summed"] & (known > 1.5 * new["known"][:, 0]) & ~new["known"][:, 1:].any(axis=1)
    old[is_told | had_more] = new[is_told | had_more]
    old["digest"][is_beyond], old["known"][is_beyond] = 0, 0
    old["known"][had_more, 1] = (known - new["known"][:, 0])[had_more]
    return old
