"""Opening a path as whatever format it holds."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.provenance import is_url, public_name
from ardask.formats.backends import open_cdf5
from ardask.formats.containers import (
    Attributes,
    Container,
    Slices,
    UnreadableError,
    Variable,
    library_lock,
    on_bytes,
    plain_attributes,
)
from ardask.formats.hdf5 import Hdf5File
from ardask.formats.messages import GribFile
from ardask.formats.paths import is_grib
from ardask.formats.zarr_input import ZarrGroup


@contextmanager
def open_container(path: str) -> Iterator[Container | GribFile]:
    """Open a file or a Zarr store. What is wrong with it, found here or inside the block, comes out with its path."""
    with blaming(path), ExitStack() as stack:
        yield _open(path, stack)


@contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except ArdaskError as error:
        name = public_name(path)
        raise type(error)(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    except UnreadableError as error:
        if is_url(path):
            cause = str(error).replace(path, public_name(path))
            raise ArdaskError(
                f"{public_name(path)}: cannot be read as a Zarr store ({cause}); check the address and your access"
            ) from None
        raise ArdaskError(f"{path}: is truncated or damaged ({error}); download it again") from None


def _open(path: str, stack: ExitStack) -> Container | GribFile:
    if is_url(path):
        return ZarrGroup(path)
    try:
        with open(path, "rb", buffering=0) as file:
            head = file.read(512)
    except OSError as error:
        if os.path.isdir(path):
            return ZarrGroup(path)
        raise ArdaskError(f"cannot be opened ({error.strerror}); restore it or leave it out") from None
    if head.startswith(b"\x89HDF"):
        stack.enter_context(library_lock())
        return stack.enter_context(closing(Hdf5File(path)))
    if head.startswith((b"CDF\x01", b"CDF\x02")):
        return stack.enter_context(closing(_ClassicFile(path)))
    if head.startswith(b"CDF\x05"):
        return stack.enter_context(closing(open_cdf5(path)))
    if is_grib(head):
        return GribFile(path)
    raise ArdaskError(_what_it_is(head))


def _what_it_is(head: bytes) -> str:
    if not head:
        return "is empty (zero bytes); download it again"
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"HTTP")):
        return "is an HTML page, probably a saved login page; sign in and download it again"
    return "is not a netCDF or GRIB file; unpack it if it is an archive, or download it again"


class _ClassicFile:
    """scipy's reader, because it refuses a truncated netCDF-3 file where the netCDF library reads zeros."""

    def __init__(self, path: str) -> None:
        from scipy.io import netcdf_file

        self._file = on_bytes(netcdf_file)(path, mmap=True)
        self.names = tuple(self._file.variables)

    def close(self) -> None:
        self._file.close()

    def __getitem__(self, name: str) -> Variable:
        return _ClassicVariable(self._file, name)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(vars(self._file), wanted)


class _ClassicVariable:
    """Holds no view of the mapped file, which could then not be closed."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self.dims, self.shape = file.variables[name].dimensions, file.variables[name].shape
        self.dtype = file.variables[name].data.dtype
        self.chunks = (1,) * len(self.shape)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(vars(self._file.variables[self._name]), wanted)

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        return np.array(self._file.variables[self._name].data[where or ...])
