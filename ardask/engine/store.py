"""A Zarr store that can be filled block by block, extended, and left at any moment.

Every file appears by renaming, and the ledger marks a step as done only after its chunks are written. The ledger and
the attributes stand twice, and all other metadata is written afresh by each run, so no one file's loss costs a step.
"""

import filecmp
import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.files import PARTIAL, replacing
from ardask.core.locks import LOCK
from ardask.core.series import MEMBER
from ardask.core.timeline import UNITS, Timeline
from ardask.core.types import Rows
from ardask.engine.chunks import ChunkedArray, RaggedArray, read_lone_chunk
from ardask.engine.cluster import Cluster
from ardask.engine.ledger import ENTRY, Entries, State, in_states, new_entries
from ardask.engine.stage import Stage
from ardask.formats.stores import LEDGER, read_attributes
from ardask.reading.streams import Arrays, one_a_block

_OWNER, _DRAFT, _NEXT, RAGGED = ".owner", ".draft", ".next", ".ragged"
_SERIES = "series"
_MOST_MOVED_HERE = 4  # chunks, which are not worth starting workers for
LEDGER_COPIES = (f"{LEDGER}/entries", f"{LEDGER}/spare")


def stored_timeline(store: Path) -> Timeline | None:
    """A store's time axis without its calendar, or None if that is damaged."""
    seconds, series = (read_lone_chunk(store / name, np.int64) for name in ("time", _SERIES))
    if seconds is None or (series is None and (store / _SERIES).exists()):
        return None
    return Timeline(seconds, series=series)


def labelled_timeline(store: Path) -> Timeline | None:
    """The ``stored_timeline``, with its calendar and its members' labels."""
    if not (timeline := stored_timeline(store)):
        return None
    made = read_attributes(store)
    return replace(timeline, calendar=made["calendar"], labels=tuple(made.get(MEMBER, ())))


def finish_moving(store: Path) -> None:
    """Move a finished draft in. It can be repeated from any point, so a run that was killed in it loses nothing."""
    following = store / _NEXT
    for file in [one for one in following.rglob("*") if one.is_file() and one.name != _OWNER]:
        target = store / file.relative_to(following)
        target.parent.mkdir(parents=True, exist_ok=True)
        if not (target.exists() and filecmp.cmp(file, target, shallow=False)):
            os.replace(file, target)
    shutil.rmtree(following, ignore_errors=True)


@dataclass(frozen=True)
class Store:
    """A handle on a store, small enough to send to the workers, which write their own chunks."""

    path: Path  # absolute, since workers elsewhere have another working directory
    chunk: int
    arrays: Mapping[str, ChunkedArray]
    owner: str

    @classmethod
    @contextmanager
    def taken_over(cls, path: Path, chunk: int, stages: Sequence[Stage]) -> Iterator[Self]:
        """Shut out the workers of an earlier run."""
        path = path.absolute()
        arrays: dict[str, ChunkedArray] = {}
        for stage in stages:
            for (name, output), shape in zip(stage.outputs.items(), stage.shapes().values(), strict=True):
                kind, folder = (RaggedArray, path / RAGGED / name) if output.ragged else (ChunkedArray, path / name)
                arrays[name] = kind(
                    folder,
                    ("time", *output.dims),
                    (chunk, *shape),
                    np.dtype(output.dtype),
                    output.attributes,
                    output.blank,
                    "lz4" if output.is_sparse else "zstd",
                )
        for name in LEDGER_COPIES:
            arrays[name] = ChunkedArray(path / name, ("time", "byte"), (chunk, ENTRY.itemsize), np.dtype(np.uint8))
        store = cls(path, chunk, arrays, uuid.uuid4().hex)
        try:
            (path / _OWNER).write_text(store.owner)
            shutil.rmtree(path / _DRAFT, ignore_errors=True)
            for leftover in [*path.rglob(f"{PARTIAL}*"), *path.rglob("*.partial")]:
                leftover.unlink(missing_ok=True)
            yield store
        finally:
            (path / _OWNER).unlink(missing_ok=True)

    def require_owner(self) -> None:
        """Batch jobs outlive a killed driver for a while, and the next may have moved the steps."""
        file = self.path / _OWNER
        if not (file.exists() and file.read_text() == self.owner):
            raise ArdaskError(f"{self.path}: another run has taken it over")

    def chunk_count(self, rows: int) -> int:
        return -(-rows // self.chunk)

    def stored_chunks(self, folder: str = "*") -> int:
        return 1 + max((int(chunk.name.split(".")[1]) for chunk in self.path.glob(f"{folder}/c.*")), default=-1)

    def entries(self, number: int) -> Entries | None:
        """One chunk of the ledger; None if both copies are damaged."""
        content = next(filter(None, (self.arrays[name].content(number) for name in LEDGER_COPIES)), None)
        return None if content is None else np.frombuffer(content, ENTRY).copy()

    def survey(self, attributes: Mapping[str, Any], later: Sequence[Collection[str]]) -> Entries:
        """An entry for each row, with any damage taken into account. ``later`` names each later stage's arrays."""
        timeline, parts = stored_timeline(self.path), [np.zeros(0, ENTRY)]
        for number in range(max(self.stored_chunks(f"{LEDGER}/*"), self.chunk_count(len(timeline or ())))):
            if (entries := self.entries(number)) is None:
                if timeline is None:
                    raise ArdaskError(
                        f"{self.path}: its time axis and its ledger are both damaged, so its steps cannot be dated; "
                        "restore it from a backup, or choose another output"
                    )
                # Nothing else says which steps were finished.
                state = State.DONE if attributes.get("complete") else State.LOST
                entries = new_entries(timeline.keys[number * self.chunk :][: self.chunk], state)
            done, bare = in_states(entries, State.DONE), in_states(entries, State.BARE)
            damaged = {
                name for name in self._results if (done | bare).any() and not self.arrays[name].is_intact(number)
            }
            for place, outputs in enumerate(later):
                if damaged & set(outputs):
                    entries["context"][:, place:] = 0
            if damaged.difference(*later):
                entries["state"][done] = State.LOST
            if damaged & {"valid", "filled_share", *later[0]}:
                entries["state"][bare] = State.LOST
            parts.append(entries)
        entries = np.concatenate(parts)
        return entries[entries["state"] != State.UNUSED]

    def ledger(self, rows: Rows) -> Entries:
        return self.arrays[LEDGER_COPIES[0]][rows].view(ENTRY)[:, 0]

    def record(self, number: int, entries: Entries) -> None:
        self.require_owner()
        whole = np.zeros(self.chunk, ENTRY)
        whole[: len(entries)] = entries
        for name in LEDGER_COPIES:
            self.arrays[name].write(number, whole[:, None].view(np.uint8))

    def write(self, rows: Rows, results: Mapping[str, NDArray[Any]]) -> None:
        """The rows lie in one chunk, which no other task writes."""
        for name, values in results.items():
            self.require_owner()
            self.arrays[name][rows] = values

    def lay_out(
        self, entries: Entries, origins: Rows, timeline: Timeline, constants: Mapping[str, Any], cluster: Cluster
    ) -> None:
        """Take on a ledger and its time axis. ``origins`` has each step's present row, or -1 if it has no results.

        What changes is drafted aside and then moved in, so that a kill leaves the old layout or the new.
        """
        draft = self._moved_to(self.path / _DRAFT)
        for array in draft.arrays.values():
            array.describe(len(entries))
        axes = {
            "time": ("time", timeline.seconds, {"units": UNITS, "calendar": timeline.calendar, "standard_name": "time"})
        }
        if timeline.series is not None:
            axes[_SERIES] = "time", timeline.series, {"long_name": "the step's series"}
        for name, (dims, given, *attributes) in {**axes, **constants}.items():
            values = np.asarray(given)
            constant = ChunkedArray(
                draft.path / name, tuple(np.ravel(dims).tolist()), values.shape, values.dtype, *attributes
            )
            constant.describe(len(values))
            constant.write(0, values)
        (draft.path / _OWNER).write_text(self.owner)
        moves = []
        for number in range(max(self.chunk_count(len(entries)), self.stored_chunks(f"{LEDGER}/*"))):
            part = slice(number * self.chunk, (number + 1) * self.chunk)
            if not self._records(number, entries[part]):
                draft.record(number, entries[part])
            rows = np.flatnonzero(origins[part] >= 0) + part.start
            if not np.array_equal(origins[rows], rows):
                moves.append((rows, origins[rows]))
        for _ in cluster.map(
            partial(self._copy_to, draft), moves, "moving steps", here_first=len(moves) < _MOST_MOVED_HERE
        ):
            pass
        draft.path.rename(self.path / _NEXT)
        finish_moving(self.path)
        # The ledger's chunks go last: until then, they show that the others are no longer in use.
        for array in self.arrays.values():
            for number in range(self.chunk_count(len(entries)), self.stored_chunks(self._name(array)))[::-1]:
                array.path(number).unlink(missing_ok=True)

    def _copy_to(self, draft: Store, move: tuple[Rows, Rows]) -> None:
        self.require_owner()
        rows, origins = move
        draft.write(rows, {name: self.arrays[name][origins] for name in self._results})

    @property
    def _results(self) -> list[str]:
        return [name for name in self.arrays if name not in LEDGER_COPIES]

    def _name(self, array: ChunkedArray) -> str:
        return array.folder.relative_to(self.path).as_posix()

    def _moved_to(self, path: Path) -> Self:
        return replace(
            self,
            path=path,
            arrays={name: replace(one, folder=path / self._name(one)) for name, one in self.arrays.items()},
        )

    def _records(self, number: int, entries: Entries) -> bool:
        wanted = entries.tobytes().ljust(self.chunk * ENTRY.itemsize, b"\0")
        return all(self.arrays[name].content(number) == wanted for name in LEDGER_COPIES)

    def give_way_to(self, successor: Path) -> None:
        """Move a store that lies inside this one over it. It has this one's arrays, and at least its steps."""
        (successor / LOCK).unlink(missing_ok=True)
        successor.rename(self.path / _NEXT)
        finish_moving(self.path)

    def publish(self, attributes: Mapping[str, Any], *, complete: bool | None) -> None:
        """Readers take the list of arrays from the root. With None, as while it is being written, it lists none."""
        files = [] if complete is None else [*sorted(self.path.glob("[!.]*/**/zarr.json"))]
        spare = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
        nodes = {file.parent.relative_to(self.path).as_posix(): file for file in files}
        listed = {name: spare if name == LEDGER else json.loads(file.read_bytes()) for name, file in nodes.items()}
        root = spare | {
            "attributes": {**attributes, "complete": bool(complete)},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": listed},
        }
        for group, content in ((self.path / LEDGER, spare), (self.path, root)):
            with replacing(group / "zarr.json") as scratch:
                scratch.write_text(json.dumps(content, indent=1))


@dataclass(frozen=True)
class StoredSteps:
    """A store's steps, as a later stage reads them. One that is not ready is invalid, as if it had no known cell."""

    store: Store
    timeline: Timeline
    is_ready: NDArray[np.bool_]

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        arrays = {name: self.store.arrays[name] for name in names if name in self.store.arrays}
        return one_a_block([Stored(arrays, np.where(self.is_ready[rows], rows, -1)) for rows in blocks])


@dataclass(frozen=True)
class Stored:
    """A ``Stream`` of some rows of a store's arrays."""

    arrays: Mapping[str, ChunkedArray]
    rows: Rows

    def __iter__(self) -> Iterator[Arrays]:
        yield {name: array[self.rows] for name, array in self.arrays.items()}
