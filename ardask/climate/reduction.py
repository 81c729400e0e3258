"""One read of a record into the values of its tallies, in memory and on disk that hardly grow with it.

Maps come by time, and a percentile needs all of a cell's times. So each block's rows go to disk, laid out by tiles of
cells. After a round of blocks, each tile folds its rows into its state. Every file is named by a hash of all that it
depends on and appears by renaming, so a later run goes on from whatever it finds.
"""

import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from ardask.climate.tallies import ENTRY, Anomalies, Entries, RowMaker, State, Tally
from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.types import Maps
from ardask.engine.cluster import Cluster
from ardask.engine.stage import in_turn, run_blocks
from ardask.formats.stores import checksum, read_intact
from ardask.reading.source import REMARK, Source
from ardask.reading.streams import Stream, each_block, one_a_block

TILE = 2048  # cells
ROUND = 12_000  # steps. Folding fewer would cost more than reading them
_BUFFER = 2**25  # bytes
_TILES_A_TASK = 4


def key_of(*parts: Any) -> str:
    texts = (part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode() for part in parts)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class _Part:
    """One block's rows, in a file of (tile, row, cell)."""

    path: Path
    entries: Entries  # of the block's steps
    dtype: np.dtype[Any]
    tiles: int

    @cached_property
    def rows(self) -> Entries:
        used = self.entries[self.entries["weight"] > 0]
        _, first, places = np.unique(used["key"], return_index=True, return_inverse=True)
        rows = used[first].astype(ENTRY)
        rows["weight"] = np.bincount(places, used["weight"], len(rows))
        return rows

    @property
    def tile_bytes(self) -> int:
        return len(self.rows) * TILE * self.dtype.itemsize

    @property
    def is_written(self) -> bool:
        return self.path.exists() and self.path.stat().st_size == self.tiles * self.tile_bytes

    def tile(self, number: int) -> NDArray[Any]:
        return np.fromfile(self.path, self.dtype, len(self.rows) * TILE, offset=number * self.tile_bytes).reshape(
            -1, TILE
        )


class _Writer:
    """Holds a few rows at a time, however long the block is."""

    def __init__(self, maker: RowMaker, part: _Part, file: BinaryIO) -> None:
        self._maker, self._part, self._file, self._first = maker, part, file, 0
        self._rows = np.searchsorted(part.rows["key"], part.entries["key"])
        length = min(len(part.rows), _BUFFER // (part.tiles * TILE * part.dtype.itemsize) + 1)
        self._buffer = np.zeros((length, part.tiles, TILE), part.dtype)

    def add(self, maps: dict[str, Maps], steps: slice) -> None:
        for values, row, weight in zip(
            maps[self._maker.quantity.key], self._rows[steps], self._part.entries["weight"][steps], strict=True
        ):
            if weight:
                if row == self._first + len(self._buffer):
                    self.flush()
                self._maker.add(values, weight, self._buffer[row - self._first].reshape(-1))

    def flush(self) -> None:
        rows = self._buffer[: len(self._part.rows) - self._first]
        for tile in range(self._part.tiles):
            self._file.seek(tile * self._part.tile_bytes + self._first * TILE * rows.itemsize)
            self._file.write(np.ascontiguousarray(rows[:, tile]).data)
        self._first += len(rows)
        rows[:] = 0


def _write_block(stream: Stream, parts: Sequence[tuple[RowMaker, _Part]]) -> None:
    with ExitStack() as stack:
        files = (stack.enter_context(stack.enter_context(replacing(part.path)).open("wb")) for _, part in parts)
        writers = [_Writer(*pair, file) for pair, file in zip(parts, files, strict=True)]
        for steps, fields in in_turn(stream):
            if remark := next(filter(None, fields.get(REMARK, ())), None):
                raise ArdaskError(remark)
            for writer in writers:
                writer.add(dict(fields), steps)
        for writer in writers:
            writer.flush()


@dataclass(frozen=True, eq=False)
class _Round:
    """One tally's fold of a round of blocks into each tile's state."""

    tally: Tally
    parts: list[_Part]
    before: Path | None  # the folders with each tile's state
    after: Path

    def is_folded(self, tile: int) -> bool:
        return (self.after / str(tile)).exists()

    def state(self, tile: int) -> State:
        rows = np.concatenate([part.tile(tile) for part in self.parts])
        before = _load(self.before / str(tile)) if self.before else None
        return self.tally.folded(before, rows, np.concatenate([part.rows for part in self.parts]))

    def fold(self, tiles: Sequence[int]) -> None:
        for tile in tiles:
            content = io.BytesIO()
            np.savez(content, *self.state(tile))
            packed = blosc.compress(content.getbuffer(), b"zstd", 1, blosc.SHUFFLE, typesize=4)
            with replacing(self.after / str(tile)) as scratch:
                scratch.write_bytes(packed + checksum(packed))

    def finish(self, tiles: Sequence[int]) -> Maps:
        return np.concatenate([self.tally.finished(self.state(tile)) for tile in tiles], axis=-1)


def _load(path: Path) -> State:
    if (packed := read_intact(path)) is None:
        path.unlink(missing_ok=True)
        raise ArdaskError(f"{path}: is damaged; run the same command again")
    return tuple(np.load(io.BytesIO(blosc.decompress(packed))).values())


class Reduction:
    def __init__(self, source: Source, makers: Sequence[RowMaker], basis: str, folder: Path, cluster: Cluster) -> None:
        """``basis`` is a hash of all that the results depend on, but for the files' contents."""
        self._source, self._makers, self._folder, self._cluster = source, makers, folder.absolute(), cluster
        self._cells = source.grid.lat.size * source.grid.lon.size
        file_states = source.file_states()
        self._blocks = source.blocks_in_series()
        self._parts: dict[RowMaker, list[_Part]] = {}
        for maker in makers:
            entries = maker.entries(source.timeline)
            cells = len(maker.cells) if isinstance(maker, Anomalies) else self._cells
            self._parts[maker] = [
                _Part(
                    self._folder / key_of(basis, maker.name, file_states[rows], entries[rows], TILE),
                    entries[rows],
                    np.dtype(maker.dtype),
                    -(-cells // TILE),
                )
                for rows in self._blocks
            ]
        self._numbers = [
            [*same] for _, same in groupby(range(len(self._blocks)), lambda one: self._blocks[one][0] // ROUND)
        ]
        self._rounds = {one: [*self._rounds_of(one)] for one in makers if isinstance(one, Tally)}

    def _rounds_of(self, tally: Tally) -> Iterator[_Round]:
        before = None
        for numbers in self._numbers:
            parts = [self._parts[tally][number] for number in numbers]
            after = self._folder / key_of(before.name if before else None, [part.path.name for part in parts])
            yield _Round(tally, parts, before, after)
            before = after

    def files(self) -> set[Path]:
        """The paths of all that it may write."""
        states = {one.after for rounds in self._rounds.values() for one in rounds}
        return states | {part.path for parts in self._parts.values() for part in parts}

    def run(self) -> Iterator[tuple[Tally, Maps]]:
        """Each tally's values, whose last axis is the cells."""
        tiles = range(-(-self._cells // TILE))
        done = {
            tally: max((place for place, one in enumerate(rounds) if all(map(one.is_folded, tiles))), default=-1)
            for tally, rounds in self._rounds.items()
        }
        for place, numbers in enumerate(self._numbers):
            rounds = [each[place] for tally, each in self._rounds.items() if done[tally] < place]
            self._read(numbers, [one for one in self._makers if not isinstance(one, Tally) or done[one] < place])
            for due in rounds:
                if place == len(self._numbers) - 1:
                    yield due.tally, np.concatenate(self._each(due.finish, tiles), axis=-1)[..., : self._cells]
                    continue
                self._each(due.fold, [tile for tile in tiles if not due.is_folded(tile)])
                for spent in [*(part.path for part in due.parts), *(due.before.iterdir() if due.before else ())]:
                    spent.unlink()

    def anomalies(self, maker: Anomalies, cycle: Maps) -> Maps:
        """The anomalies' percentiles, after ``run``. ``cycle`` is (term, cell) of the whole grid."""
        parts = [part for part in self._parts[maker] if len(part.rows)]
        terms = cycle[:, maker.cells]
        tiles = [(tile, terms[:, tile * TILE :][:, :TILE]) for tile in range(self._parts[maker][0].tiles)]
        counts = self._cluster.map(partial(_count_anomalies, maker, parts), tiles, "anomalies")
        return maker.limits(sum(counts, np.zeros(1, np.int64)))

    def _each(self, function: Callable[[Sequence[int]], Any], tiles: Sequence[int]) -> list[Any]:
        tasks = [tiles[start : start + _TILES_A_TASK] for start in range(0, len(tiles), _TILES_A_TASK)]
        return [*self._cluster.map(function, tasks, "climate by cell")]

    def _read(self, numbers: Sequence[int], makers: Sequence[RowMaker]) -> None:
        due = {number: [(one, self._parts[one][number]) for one in makers] for number in numbers}
        due = {number: [pair for pair in pairs if not pair[1].is_written] for number, pairs in due.items()}

        def array_of(wave: Sequence[int]) -> object:
            names = {REMARK, *(one.quantity.key for one in makers)}
            streams = self._source.stream([self._blocks[number] for number in wave], names)
            return each_block(_write_block, streams, one_a_block([due[number] for number in wave]), label="climate")

        for _ in run_blocks(array_of, [number for number in numbers if due[number]], self._cluster, "climatology"):
            pass


def _count_anomalies(maker: Anomalies, parts: Sequence[_Part], tile: tuple[int, Maps]) -> NDArray[np.int64]:
    return maker.counted(((part.tile(tile[0]), part.rows) for part in parts), tile[1])
