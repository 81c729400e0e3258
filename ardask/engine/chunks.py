"""One Zarr array of a store, a chunk at a time. It needs no metadata from the disk, which may be damaged."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from ardask.core.files import replacing
from ardask.core.types import Rows
from ardask.formats.stores import checksum, chunk_path, read_intact
from ardask.reading.streams import as_index

_LEVEL = 1

# Its threads share one global context, and a worker has one core.
blosc.use_threads = False


@dataclass(frozen=True)
class ChunkedArray:
    """An array that is cut into chunks along its first axis alone."""

    folder: Path
    dims: tuple[str, ...]
    chunk: tuple[int, ...]
    dtype: np.dtype[Any]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    blank: Any = None
    compressor: Literal["zstd", "lz4"] = "zstd"

    @property
    def _fill(self) -> Any:
        return self.blank if self.blank is not None else np.nan if self.dtype.kind == "f" else 0

    @property
    def step_dtype(self) -> np.dtype[Any]:
        return self.dtype

    def path(self, number: int) -> Path:
        return chunk_path(self.folder, number, len(self.chunk))

    def is_intact(self, number: int) -> bool:
        return read_intact(self.path(number)) is not None

    def content(self, number: int) -> bytes | None:
        packed = read_intact(self.path(number))
        return None if packed is None else blosc.decompress(packed)

    def read(self, number: int, into: NDArray[Any] | None = None) -> NDArray[Any]:
        """One chunk's values. They are blank if it is missing or damaged, or if its number is below 0."""
        values = np.empty(self.chunk, self.step_dtype) if into is None else into
        self._unpack(read_intact(self.path(number)), values)
        return values

    def _unpack(self, packed: bytes | None, values: NDArray[Any]) -> None:
        if packed is None:
            values[:] = self._fill
        else:
            blosc.decompress(packed, values)

    def __getitem__(self, rows: Rows) -> NDArray[Any]:
        numbers, places = np.divmod(rows, self.chunk[0])
        values = np.empty((len(rows), *self.chunk[1:]), self.step_dtype)
        for number in np.unique(numbers):
            in_chunk = np.flatnonzero(numbers == number)
            if np.array_equal(places[in_chunk], np.arange(self.chunk[0])) and isinstance(as_index(in_chunk), slice):
                self.read(number, values[as_index(in_chunk)])
            else:
                values[as_index(in_chunk)] = self.read(number)[as_index(places[in_chunk])]
        return values

    def parts(self, rows: Rows) -> Iterator[NDArray[Any]]:
        """The values of ascending rows, a chunk at a time."""
        numbers, places = np.divmod(rows, self.chunk[0])
        for number in np.unique(numbers):
            yield self.read(number)[as_index(places[numbers == number])]

    def write(self, number: int, values: NDArray[Any]) -> None:
        self._write(number, np.ascontiguousarray(values, self.dtype))

    def _write(self, number: int, content: Any, size: int | None = None) -> None:
        packed = blosc.compress(content, self.compressor.encode(), _LEVEL, blosc.SHUFFLE, typesize=size)
        with replacing(self.path(number)) as scratch:
            scratch.write_bytes(packed + checksum(packed))

    def __setitem__(self, rows: Rows, values: NDArray[Any]) -> None:
        """The rows ascend, and lie in one chunk that nothing else is writing."""
        number = int(rows[0]) // self.chunk[0]
        if len(rows) < self.chunk[0]:
            whole = self.read(number)
            whole[rows % self.chunk[0]] = values
            values = whole
        self.write(number, values)

    def describe(self, length: int) -> None:
        """Write the metadata that zarr reads the chunks by."""
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        zarr.create_array(
            self.folder,
            shape=(length, *self.chunk[1:]),
            chunks=self.chunk,
            dtype=self.dtype,
            fill_value=self._fill,
            compressors=[BloscCodec(cname=self.compressor, clevel=_LEVEL, shuffle="shuffle"), Crc32cCodec()],
            # With "/" between the parts of a key, each chunk would cost three inodes.
            chunk_key_encoding={"name": "default", "separator": "."},
            dimension_names=self.dims,
            attributes=dict(self.attributes),
        )


class RaggedArray(ChunkedArray):
    """An array of records for each step. Zarr has no such thing, so it lies where readers of the store do not look."""

    @property
    def step_dtype(self) -> np.dtype[Any]:
        return np.dtype(object)

    def _unpack(self, packed: bytes | None, values: NDArray[Any]) -> None:
        length = self.chunk[0]
        content = bytes(8 * length) if packed is None else blosc.decompress(packed)
        ends, records = np.frombuffer(content, "<i8", length), np.frombuffer(content, self.dtype, offset=8 * length)
        values[:] = np.fromiter((records[start:end] for start, end in pairwise([0, *ends.tolist()])), object)

    def write(self, number: int, values: NDArray[Any]) -> None:
        ends = np.cumsum([len(one) for one in values], dtype="<i8")
        content = b"".join(one.tobytes() for one in (ends, *values))
        # Shuffled by whole records, each field's bytes lie together.
        self._write(number, content, self.dtype.itemsize)

    def describe(self, length: int) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)


def read_lone_chunk(folder: Path, dtype: Any) -> NDArray[Any] | None:
    """A 1-D array in one chunk, whatever its length; None if that is damaged."""
    packed = read_intact(chunk_path(folder, 0, 1))
    return None if packed is None else np.frombuffer(blosc.decompress(packed), dtype)
