"""netCDF-4 through h5py's low-level calls, which take half the time of its File and Dataset."""

import os
from collections.abc import Collection, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import deflate
import h5py
import numpy as np
from h5py import h5a, h5d, h5f, h5o, h5p, h5s, h5z
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.formats.containers import Attributes, Sliceable, Slices, Variable, on_bytes, plain, without_library_lock
from ardask.kernels.bytes import unshuffle

_ACCESS = h5p.create(h5p.FILE_ACCESS)
# Locks fail on some Lustre and NFS mounts. HDF5 will not open one file with and without them, as a user's own
# h5py might have it, unless the drivers differ.
_ACCESS.set_file_locking(False, True)
_ACCESS.set_fapl_stdio()
_DEFLATED = ((h5z.FILTER_DEFLATE,), (h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE))


_NOTHING = Sliceable((), np.zeros(()), {})
_DTYPES: dict[bytes, np.dtype[Any]] = {}


def _dtype(kind: Any) -> np.dtype[Any]:
    """The dtype of an HDF5 type. h5py works it out anew each time, in a dozen calls."""
    if (code := kind.encode()) not in _DTYPES:
        _DTYPES[code] = kind.dtype
    return _DTYPES[code]


class _Object:
    _id: Any

    @cached_property
    def _attribute_names(self) -> list[bytes]:
        names: list[bytes] = []
        h5a.iterate(self._id, names.append)
        return names

    @on_bytes
    def attributes(self, wanted: Collection[str]) -> Attributes:
        found = {}
        for name in self._attribute_names:
            if name.decode() not in wanted:
                continue
            attribute = h5a.open(self._id, name)
            if (shape := attribute.shape) is not None:
                kind = attribute.get_type()
                dtype = _dtype(kind)
                value = np.empty(shape, dtype)
                attribute.read(value, None if dtype.hasobject else kind)
                found[name.decode()] = plain(value)
        return found


class Hdf5File(_Object):
    @on_bytes
    def __init__(self, path: str) -> None:
        self._id = h5f.open(os.fsencode(path), h5f.ACC_RDONLY, _ACCESS)
        self._path = path
        self._variables: dict[str, Variable] = {}
        links: list[bytes] = []
        self._id.links.iterate(links.append)
        self.names = tuple(link.decode() for link in links)

    def close(self) -> None:
        """HDF5 closes a file with its last handle. h5py's own close() searches every handle of the process."""
        for variable in self._variables.values():
            if variable is not _NOTHING:
                vars(variable).clear()
        del self._id

    @on_bytes
    def __getitem__(self, name: str) -> Variable:
        if name not in self._variables:
            try:
                variable = _Variable(self._id, self._path, name)
                self._variables[name] = _NOTHING if variable.is_bare_dimension else variable
            except KeyError:
                if h5o.get_info(self._id, name.encode()).type == h5o.TYPE_DATASET:
                    raise
                return _NOTHING  # a group or a named type
        return self._variables[name]


class _Variable(_Object):
    def __init__(self, file: Any, path: str, name: str) -> None:
        self._id = h5d.open(file, name.encode())
        self._path, self._name = path, name
        self._space = self._id.get_space()
        self.shape: tuple[int, ...] = self._space.shape or ()

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtype(self._id.get_type())

    @property
    def is_bare_dimension(self) -> bool:
        """netCDF stores a dimension that has no variable as one of zeros."""
        is_empty = len(self.shape) == 1 and not self._id.get_storage_size()
        return is_empty and "not a netCDF variable" in self.attributes(["NAME"]).get("NAME", "")

    @property
    @on_bytes
    def dims(self) -> tuple[str, ...]:
        dataset = h5py.Dataset(self._id)
        if dataset.is_scale:
            return (self._name,)[: len(self.shape)]
        return tuple(
            Path(scales[0].name).name if len(scales) else f"unnamed_{size}"
            for scales, size in zip(dataset.dims, self.shape, strict=True)
        )

    @on_bytes
    def read_texts(self) -> NDArray[Any]:
        return np.asarray(h5py.Dataset(self._id)[()])

    @on_bytes
    def read(self, where: Slices | None = None) -> NDArray[Any]:
        # Reading in the file's own type spares h5py making one, and HDF5 converting.
        kind = self._id.get_type()
        dtype = _dtype(kind)
        if dtype.kind not in "iufb" or dtype.itemsize != kind.get_size():
            raise ArdaskError(f"holds values of type {dtype} where numbers belong; convert them")
        if self._id.get_offset() is None and not all(map(h5z.filter_avail, self._filters)):
            # h5py lacks netCDF's zstd, bzip2 and blosc.
            import netCDF4

            with netCDF4.Dataset(self._path) as file:
                file.set_auto_maskandscale(False)
                return np.asarray(file[self._name][where or ...])
        if where is None:
            values = np.empty(self.shape, dtype)
            self._id.read(h5s.ALL, h5s.ALL, values, kind)
            return values
        ranges = [range(part.start, part.stop, part.step or 1) for part in where]
        values = np.empty(tuple(map(len, ranges)), dtype)
        if self._id.get_offset() is not None or not self._inflate(ranges, values):
            starts, strides = tuple(one.start for one in ranges), tuple(one.step for one in ranges)
            self._space.select_hyperslab(starts, values.shape, strides)
            self._id.read(h5s.create_simple(values.shape), self._space, values, kind)
        return values

    @cached_property
    def _filters(self) -> tuple[int, ...]:
        storage = self._id.get_create_plist()
        return tuple(storage.get_filter(number)[0] for number in range(storage.get_nfilters()))

    @cached_property
    def chunks(self) -> tuple[int, ...]:
        if self._id.get_offset() is not None or not self._filters:
            return (1,) * len(self.shape)
        return tuple(self._id.get_create_plist().get_chunk())

    def _inflate(self, ranges: list[range], values: NDArray[Any]) -> bool:
        """Read deflated chunks with libdeflate, twice as fast as HDF5 does. False leaves the reading to HDF5."""
        if (filters := self._filters) not in _DEFLATED:
            return False
        chunk = np.empty(self.chunks, values.dtype)
        for pieces in product(*map(_pieces, ranges, chunk.shape, strict=True)):
            corner, inside, place = zip(*pieces, strict=True)
            try:
                skipped, packed = self._id.read_direct_chunk(corner)
            except RuntimeError:  # A chunk that was never written.
                return False
            if skipped:
                return False
            # Small chunks are done before another thread could make use of the lock.
            with without_library_lock() if chunk.nbytes > 2**18 else nullcontext():
                values[place] = _unpacked(packed, chunk, inside, is_shuffled=len(filters) > 1)
        return True


def _unpacked(packed: bytes, chunk: NDArray[Any], inside: tuple[slice, ...], is_shuffled: bool) -> NDArray[Any]:
    """The wanted part of a deflated chunk. ``chunk`` has its shape and type, and may be overwritten."""
    content = np.frombuffer(inflate(packed, chunk.nbytes), np.uint8)
    if not is_shuffled:
        return content.view(chunk.dtype).reshape(chunk.shape)[inside]
    needed = chunk[inside[0].start : inside[0].stop].reshape(-1).view(f"<u{chunk.itemsize}")
    unshuffle(content.reshape(chunk.itemsize, chunk.size), inside[0].start * chunk[0].size, needed)
    return chunk[inside]


def inflate(packed: bytes, size: int) -> Any:
    return deflate.zlib_decompress(packed, size)


def _pieces(wanted: range, chunk: int) -> Iterator[tuple[int, slice, slice]]:
    """For each chunk along one axis: where it starts, what is wanted of it, and where that goes."""
    done = 0
    while done < len(wanted):
        start = wanted[done] // chunk * chunk
        count = len(range(wanted[done], min(start + chunk, wanted.stop), wanted.step))
        first = wanted[done] - start
        yield start, slice(first, first + (count - 1) * wanted.step + 1, wanted.step), slice(done, done + count)
        done += count
