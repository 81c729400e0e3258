"""A Zarr store that can be filled block by block, extended, and left at any moment.

A ledger holds, for each step, a stamp of the input that it was computed from, or 0. Stamps are cleared before their
steps are written and set afterwards, and every file appears by renaming, so the ledger never claims too much.
"""

import filecmp
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.timeline import UNITS, Timeline
from ardask.engine.job import Job
from ardask.reading.stores import KIND, LEDGER, chunk_path, is_intact, read_attributes

_LOCK, _OWNER, _DRAFT, _NEXT = ".lock", ".owner", ".draft", ".next"


def open_array(path: Path, name: str) -> Any:
    # By default a chunk that equals the fill value is not written, and could not be told from a lost one.
    return zarr.open_array(path / name, mode="r+", zarr_format=3).with_config({"write_empty_chunks": True})


@dataclass(frozen=True)
class Writer:
    """What a worker needs to write steps."""

    path: Path
    owner: str

    def write(self, rows: NDArray[np.intp], values: Mapping[str, NDArray[Any]], stamps: NDArray[np.uint64]) -> None:
        """The rows lie in one chunk, which no other task writes."""
        for name, new in (*values.items(), (LEDGER, stamps)):
            # Batch jobs outlive a killed driver for a while, and the next may have moved the steps.
            if (self.path / _OWNER).read_text() != self.owner:
                raise ArdaskError(f"{self.path}: another run has taken it over")
            _write_rows(open_array(self.path, name), rows, new)


def _write_rows(array: Any, rows: NDArray[np.intp], values: Any) -> None:
    array[slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] + 1 == len(rows) else rows] = values


@contextmanager
def claim(path: Path, job: Job, identity: Mapping[str, Any], chunk: int) -> Iterator["Store"]:
    """Hold the store for one run. Nothing is touched unless it is new, or the same job's."""
    identity = json.loads(json.dumps({KIND: job.kind, "format_version": job.version, **identity}))
    _require_compatible(path, identity)
    path.mkdir(parents=True, exist_ok=True)
    with exclusively(path):
        _require_compatible(path, identity)
        yield Store(path, job, identity | {"block": read_attributes(path).get("block", chunk)})


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """The system drops this lock when its holder dies, so none is ever stale."""
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise ArdaskError(f"{folder}: another run is writing to it; wait for it, or choose another output") from None
    with lock:
        yield


def _require_compatible(path: Path, identity: Mapping[str, Any]) -> None:
    found = read_attributes(path)
    is_a_copy = found.get("complete") and not (path / LEDGER).parent.exists()
    if found.get(KIND) != identity[KIND] or is_a_copy:
        is_new = path.is_dir() and all(one == _LOCK or one.startswith(".partial-") for one in os.listdir(path))
        if os.path.lexists(path) and not is_new:
            raise ArdaskError(
                f"{path}: exists and is not a store of {identity[KIND]} that ardask wrote; choose another output"
            )
        return
    if found["format_version"] != identity["format_version"]:
        raise ArdaskError(f"{path}: has format {found['format_version']}, from another release; choose another output")
    old, new = (
        {"region": None, "grid": one["grid"], "calendar": one["calendar"]} | one["parameters"]
        for one in (found, identity)
    )
    for name in old | new:
        if old.get(name) != new.get(name):
            values = "" if isinstance(new.get(name), dict) else f" ({old.get(name)}, not {new.get(name)})"
            raise ArdaskError(
                f"{path}: was made with different parameters: another {name}{values}; "
                "use the same ones, or choose another output"
            )


class Store:
    def __init__(self, path: Path, job: Job, attributes: dict[str, Any]) -> None:
        self.path, self.chunk = path, int(attributes["block"])
        self._job, self._attributes = job, attributes
        self._ndims = {name: 1 + len(output.dims) for name, output in job.outputs.items()} | {LEDGER: 1}
        self._write_root(complete=False, members={})
        self.writer = Writer(path, uuid.uuid4().hex)
        (path / _OWNER).write_text(self.writer.owner)
        self._adopt_next()
        for leftover in [*path.rglob("*.partial"), *path.glob(".partial-*")]:
            leftover.unlink(missing_ok=True)

    def survey(self) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
        """The stored times and stamps. A block with a damaged chunk is deleted, and so is to do again."""
        try:
            seconds = open_array(self.path, "time")[:] if is_intact(chunk_path(self.path / "time", 0, 1)) else []
            ledger = open_array(self.path, LEDGER)
        except (FileNotFoundError, ValueError):
            seconds = []
        for block in range(max(self._block_count(len(seconds)), self._stored_blocks())):
            chunks = [chunk_path(self.path / name, block, ndim) for name, ndim in reversed(self._ndims.items())]
            if block * self.chunk >= len(seconds) or not all(map(is_intact, chunks)):
                for chunk in chunks:
                    chunk.unlink(missing_ok=True)
        return np.asarray(seconds, np.int64), ledger[:] if len(seconds) else np.zeros(0, np.uint64)

    def _block_count(self, steps: int) -> int:
        return -(-steps // self.chunk)

    def _stored_blocks(self) -> int:
        return 1 + max((int(chunk.name.split(".")[1]) for chunk in self.path.glob("*/c.*")), default=-1)

    def lay_out(self, timeline: Timeline, origins: NDArray[np.intp], old_stamps: NDArray[np.uint64]) -> None:
        """Take on a time axis. ``origins`` has the present row of each step to keep, and -1 for a step to compute.

        Blocks that change are drafted aside and then moved in, so that a kill leaves the old layout or the new.
        """
        draft = self.path / _DRAFT
        shutil.rmtree(draft, ignore_errors=True)
        arrays = self._create_arrays(draft, timeline)
        for start in range(0, len(timeline), self.chunk):
            rows = np.arange(start, min(start + self.chunk, len(timeline)))
            stays = np.flatnonzero(old_stamps[start : start + self.chunk]) + start
            kept = rows[origins[rows] >= 0]
            if np.array_equal(stays, kept) and np.array_equal(origins[kept], kept):
                continue
            arrays[LEDGER][rows[0] : rows[-1] + 1] = np.where(origins[rows] >= 0, old_stamps[origins[rows]], 0)
            if len(kept) and not np.array_equal(origins[kept], kept):
                for name in self._job.outputs:
                    _write_rows(arrays[name], kept, open_array(self.path, name).oindex[origins[kept]])
        draft.rename(self.path / _NEXT)
        self._adopt_next()

    def _create_arrays(self, path: Path, timeline: Timeline) -> dict[str, Any]:
        def create(name: str, dims: Any, shape: Any, chunks: Any, dtype: Any, attributes: Any) -> Any:
            return zarr.create_array(
                path / name,
                shape=shape,
                chunks=chunks,
                dtype=dtype,
                fill_value=np.nan if np.dtype(dtype).kind == "f" else 0,
                compressors=[BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), Crc32cCodec()],
                # With "/" between the parts of a key, each chunk would cost three inodes.
                chunk_key_encoding={"name": "default", "separator": "."},
                dimension_names=dims,
                attributes=dict(attributes),
                config={"write_empty_chunks": True},
            )

        time = ("time", timeline.seconds, {"units": UNITS, "calendar": timeline.calendar, "standard_name": "time"})
        constants = xr.Dataset({"time": time, **self._job.constants})
        for name, one in constants.variables.items():
            create(str(name), one.dims, one.shape, one.shape, one.dtype, one.attrs)[:] = one.to_numpy()
        zarr.create_group(path / Path(LEDGER).parent)
        arrays = {LEDGER: create(LEDGER, ["time"], (len(timeline),), (self.chunk,), np.uint64, {})}
        for name, output in self._job.outputs.items():
            rest = tuple(constants.sizes[dim] for dim in output.dims)
            arrays[name] = create(
                name,
                ["time", *output.dims],
                (len(timeline), *rest),
                (self.chunk, *rest),
                output.dtype,
                output.attributes,
            )
        return arrays

    def _adopt_next(self) -> None:
        """Can be repeated from any point."""
        following = self.path / _NEXT
        for file in [one for one in following.rglob("*") if one.is_file()]:
            target = self.path / file.relative_to(following)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not (target.exists() and filecmp.cmp(file, target, shallow=False)):
                file.replace(target)
        shutil.rmtree(following, ignore_errors=True)

    def publish(self, *, complete: bool) -> None:
        members = {
            str(file.parent.relative_to(self.path).as_posix()): json.loads(file.read_bytes())
            for file in sorted(self.path.glob("*/**/zarr.json"))
        }
        self._write_root(complete=complete, members=members)
        (self.path / _OWNER).unlink()

    def _write_root(self, *, complete: bool, members: Mapping[str, Any]) -> None:
        """Readers take the list of arrays from here, so a store that is being written shows none."""
        root = {
            "zarr_format": 3,
            "node_type": "group",
            "attributes": self._attributes | {"complete": complete},
            "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": members},
        }
        with replacing(self.path / "zarr.json") as scratch:
            scratch.write_text(json.dumps(root, indent=1))
