"""netCDF-4, netCDF-3 and Zarr behind one small interface: names, shapes, attributes and raw values.

xarray and netCDF4 spend ten times as long opening a file as a step's features take, so they are not used here.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import h5py
import numpy as np
import xarray as xr
from h5py import h5a, h5d, h5f, h5o, h5p, h5s
from numpy.typing import NDArray
from xarray.backends.locks import HDF5_LOCK

from ardask.core.errors import ArdaskError
from ardask.reading.stores import FILLED, kind_of

Attributes = dict[str, Any]  # text as str, numbers as 1-D arrays
Slices = tuple[slice, ...]


class Variable(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dims(self) -> tuple[str, ...]: ...

    def attributes(self, wanted: Collection[str]) -> Attributes: ...

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        """Raw values. Slices have explicit bounds."""


class Container(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    def __getitem__(self, name: str) -> Variable: ...

    def attributes(self, wanted: Collection[str]) -> Attributes: ...

    def payloads(self) -> dict[str, tuple[int, int, np.dtype[Any]]]:
        """Offset, bytes and type of each map that lies in the file as one plain array."""


def plain_attributes(attributes: Any, wanted: Collection[str]) -> Attributes:
    return {name: _plain(attributes[name]) for name in wanted if attributes.get(name) is not None}


def _plain(value: Any) -> Any:
    values = np.ravel(value)
    if values.dtype.kind not in "SUO":
        return values
    texts = (text.partition(b"\0")[0].decode(errors="replace") if isinstance(text, bytes) else text for text in values)
    return " ".join(map(str, texts)).strip()


@contextmanager
def open_container(path: str) -> Iterator[Container]:
    """Open a file or a Zarr store. Whatever goes wrong inside the block comes out with the path and a cause."""
    try:
        if os.path.isdir(path):
            yield _ZarrGroup(path)
            return
        with open(path, "rb", buffering=0) as file:
            head = file.read(512)
        if head.startswith(b"\x89HDF"):
            # HDF5 is not thread-safe, and h5py may share it with the netCDF4 that xarray calls from other threads.
            with HDF5_LOCK, closing(_Hdf5File(path)) as hdf5:
                yield hdf5
        elif head.startswith((b"CDF\x01", b"CDF\x02")):
            from scipy.io import netcdf_file

            with netcdf_file(path, mmap=True) as classic:
                yield _ClassicFile(classic)
        else:
            raise ArdaskError(_what_it_is(head))
    except ArdaskError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except (FileNotFoundError, PermissionError) as error:
        raise ArdaskError(f"{path}: cannot be opened ({error.strerror}); restore it or leave it out") from None
    except MemoryError:
        raise
    except Exception as error:  # On broken bytes, the three libraries raise errors of every type.
        raise ArdaskError(f"{path}: is truncated or damaged ({error}); download it again") from None


def _what_it_is(head: bytes) -> str:
    if not head:
        return "is empty (zero bytes); download it again"
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"HTTP")):
        return "is an HTML page, probably a saved login page; sign in and download it again"
    if head.startswith((b"CDF\x05", b"GRIB")):
        return "is GRIB or CDF-5, which are not read; convert it to netCDF-4, as with `cdo -f nc4 copy`"
    return "is not a netCDF file; unpack it if it is an archive, or download it again"


_ACCESS = h5p.create(h5p.FILE_ACCESS)
# Locks fail on some Lustre and NFS mounts. HDF5 will not open one file with and without them, as a user's own
# h5py might have it, unless the drivers differ.
_ACCESS.set_file_locking(False, True)
_ACCESS.set_fapl_stdio()
_ACCESS.set_fclose_degree(h5f.CLOSE_STRONG)


class _Hdf5Object:
    """h5py's low-level calls, which take half the time of its File and Dataset."""

    _id: Any

    def attributes(self, wanted: Collection[str]) -> Attributes:
        names: list[bytes] = []
        h5a.iterate(self._id, names.append)
        found = {}
        for name in names:
            if name.decode() in wanted and (shape := (attribute := h5a.open(self._id, name)).shape) is not None:
                dtype = (kind := attribute.get_type()).dtype
                attribute.read(value := np.empty(shape, dtype), None if dtype.hasobject else kind)
                found[name.decode()] = _plain(value)
        return found


class _Hdf5Variable(_Hdf5Object):
    def __init__(self, file: Any, name: str) -> None:
        self._id = h5d.open(file, name.encode())
        self._name = name
        self._space = self._id.get_space()
        self.shape: tuple[int, ...] = self._space.shape or ()

    @property
    def dims(self) -> tuple[str, ...]:
        dataset = h5py.Dataset(self._id)
        if dataset.is_scale:
            return (self._name,)[: len(self.shape)]
        return tuple(
            Path(scales[0].name).name if len(scales) else f"unnamed_{size}"
            for scales, size in zip(dataset.dims, self.shape, strict=True)
        )

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        # Reading in the file's own type spares h5py making one, and HDF5 converting.
        kind = self._id.get_type()
        if where is None:
            self._id.read(h5s.ALL, h5s.ALL, values := np.empty(self.shape, _numeric(kind)), kind)
            return values
        starts, strides = tuple(part.start for part in where), tuple(part.step or 1 for part in where)
        counts = tuple(len(range(part.start, part.stop, part.step or 1)) for part in where)
        self._space.select_hyperslab(starts, counts, strides)
        self._id.read(h5s.create_simple(counts), self._space, values := np.empty(counts, _numeric(kind)), kind)
        return values


def _numeric(kind: Any) -> np.dtype[Any]:
    dtype = kind.dtype
    if dtype.kind not in "iufb" or dtype.itemsize != kind.get_size():
        raise ArdaskError(f"holds values of type {dtype} where numbers belong; convert them")
    return dtype


class _Hdf5File(_Hdf5Object):
    def __init__(self, path: str) -> None:
        self._id = h5f.open(os.fsencode(path), h5f.ACC_RDONLY, _ACCESS)

    def close(self) -> None:
        self._id.close()

    @cached_property
    def names(self) -> tuple[str, ...]:
        links: list[bytes] = []
        self._id.links.iterate(links.append)
        return tuple(link.decode() for link in links)

    def __getitem__(self, name: str) -> Variable:
        try:
            return _Hdf5Variable(self._id, name)
        except KeyError:
            if h5o.get_info(self._id, name.encode()).type == h5o.TYPE_DATASET:
                raise
            return InMemory((), np.zeros(()), {})  # a group or a named type

    def payloads(self) -> dict[str, tuple[int, int, np.dtype[Any]]]:
        objects = {name: h5o.open(self._id, name.encode()) for name in self.names}
        return {
            name: (one.get_offset(), one.get_storage_size(), one.dtype)
            for name, one in objects.items()
            if isinstance(one, h5d.DatasetID) and one.rank >= 2 and one.get_offset() is not None
        }


class InMemory:
    """A variable over anything that slices like a NumPy array."""

    def __init__(self, dims: tuple[str, ...], values: Any, attributes: Any) -> None:
        self.dims, self.shape = dims, tuple(values.shape)
        self._values, self._attributes = values, attributes

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._attributes, wanted)

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        return np.array(self._values[where or ...])


class _ClassicVariable:
    """Holds no view of the mapped file, which could then not be closed."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self.dims, self.shape = file.variables[name].dimensions, file.variables[name].shape

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(vars(self._file.variables[self._name]), wanted)

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        return np.array(self._file.variables[self._name].data[where or ...])


class _ClassicFile:
    """scipy's reader, because it refuses a truncated netCDF-3 file where the netCDF library reads zeros."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.names = tuple(file.variables)

    def __getitem__(self, name: str) -> Variable:
        return _ClassicVariable(self._file, name)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(vars(self._file), wanted)

    def payloads(self) -> dict[str, tuple[int, int, np.dtype[Any]]]:
        # Each array is a view of one that maps the whole file.
        return {
            name: (data.ctypes.data - data.base.ctypes.data, data.nbytes, data.dtype)
            for name, variable in self._file.variables.items()
            if (data := variable.data).ndim >= 2 and data.flags.c_contiguous
        }


class _ZarrGroup:
    """Through xarray, which knows where each Zarr version keeps dimension names and fill values."""

    def __init__(self, path: str) -> None:
        if (kind := kind_of(Path(path))) not in (None, FILLED):
            raise ArdaskError(f"is a store of {kind}, not of water vapour; give the files that it was made from")
        self._dataset = xr.open_dataset(
            path, engine="zarr", decode_cf=False, consolidated=kind == FILLED, create_default_indexes=False, cache=False
        )
        self.names = tuple(map(str, self._dataset.variables))

    def __getitem__(self, name: str) -> Variable:
        variable = self._dataset.variables[name]
        return InMemory(tuple(map(str, variable.dims)), variable, variable.attrs)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._dataset.attrs, wanted)

    def payloads(self) -> dict[str, tuple[int, int, np.dtype[Any]]]:
        return {}
