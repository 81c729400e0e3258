"""What every format is read through: names, shapes, attributes and raw values.

xarray and netCDF4 spend ten times as long opening a file as a step's features take, so files are not opened with them.
"""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from xarray.backends.locks import HDF5_LOCK

from ardask.core.errors import ArdaskError

Attributes = dict[str, Any]  # text as str, numbers as 1-D arrays
Slices = tuple[slice, ...]


class Variable(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dims(self) -> tuple[str, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    @property
    def chunks(self) -> tuple[int, ...]:
        """The shape of what can only be read whole."""

    def attributes(self, wanted: Collection[str]) -> Attributes: ...

    def read(self, where: Slices | None = None) -> NDArray[Any]:
        """Raw values. Slices have explicit bounds."""


class Container(Protocol):
    @property
    def names(self) -> tuple[str, ...]: ...

    def __getitem__(self, name: str) -> Variable: ...

    def attributes(self, wanted: Collection[str]) -> Attributes: ...


class AbsentError(ArdaskError):
    """A sound file does not hold what was sought."""


class UnsupportedError(AbsentError):
    """It is there, but in a form that is not read."""


def most_telling(errors: Sequence[ArdaskError]) -> ArdaskError:
    """The error to show: a fault; or else a form that is not read; or else the first."""
    return min(errors, key=lambda error: (isinstance(error, AbsentError), type(error) is AbsentError))


class UnreadableError(Exception):
    """A format's library could not get or make sense of the bytes."""


def on_bytes[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Guard a call into a format's library, and nothing else: on broken bytes, those raise errors of every type."""

    @wraps(function)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except ArdaskError, UnreadableError, MemoryError, ImportError:
            raise
        except Exception as error:
            raise UnreadableError(str(error) or type(error).__name__) from error

    return guarded


_this_thread = threading.local()


@contextmanager
def library_lock() -> Iterator[None]:
    """netCDF and HDF5 are not thread-safe, and xarray may call them from other threads. Its lock cannot be nested."""
    if getattr(_this_thread, "has_lock", False):
        yield
        return
    with HDF5_LOCK:
        _this_thread.has_lock = True
        try:
            yield
        finally:
            _this_thread.has_lock = False


@contextmanager
def without_library_lock() -> Iterator[None]:
    """Let other threads use the libraries, while this one does long work that calls neither."""
    if not getattr(_this_thread, "has_lock", False):
        yield
        return
    HDF5_LOCK.release()
    try:
        yield
    finally:
        HDF5_LOCK.acquire()


def plain_attributes(attributes: Any, wanted: Collection[str]) -> Attributes:
    return {name: plain(attributes[name]) for name in wanted if attributes.get(name) is not None}


def plain(value: Any) -> Any:
    values = np.ravel(value)
    if values.dtype.kind not in "SUO":
        return values
    texts = (text.partition(b"\0")[0].decode(errors="replace") if isinstance(text, bytes) else text for text in values)
    return " ".join(map(str, texts)).strip()


def has_coordinate(container: Container, dim: str) -> bool:
    """netCDF-4 lists a dimension among its names even if that has no values."""
    return dim in container.names and len(container[dim].shape) == 1


def texts_in(variable: Variable) -> list[Any]:
    """The texts in a variable of strings, or of characters along its last dimension."""
    values = np.asarray(getattr(variable, "read_texts", variable.read)())
    rows = [b"".join(row) for row in values.reshape(-1, values.shape[-1])] if values.dtype == "S1" else values.flat
    return [one.decode(errors="replace") if isinstance(one, bytes) else one for one in rows]


class Sliceable:
    """A variable over anything that slices like a NumPy array."""

    def __init__(self, dims: Any, values: Any, attributes: Any) -> None:
        self.dims, self.shape, self.dtype = tuple(map(str, dims)), tuple(values.shape), values.dtype
        self._values, self._attributes = values, attributes
        self.chunks = (1,) * len(self.shape)

    @property
    def holds_dates(self) -> bool:
        """Whether its values are dates, as xarray decodes them."""
        kind = self.dtype.kind
        return kind == "M" or (kind == "O" and hasattr(np.ravel(self._values)[:1].item(), "calendar"))

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return plain_attributes(self._attributes, wanted)

    @on_bytes
    def read(self, where: Slices | None = None) -> NDArray[Any]:
        return np.array(self._values[where or ...])
