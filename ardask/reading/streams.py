"""Blocks of steps as dask arrays. Each chunk is one object, however many fields the block has."""

import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ardask.core.timeline import Timeline
from ardask.core.types import Rows

Arrays = Mapping[str, NDArray[Any]]  # each with a value or a map for every step
# A block's steps in turn, few enough at a time to stay in the processor's cache. They are read as they are asked for.
Stream = Iterable[Arrays]


class Steps(Protocol):
    """Anything that has values for each step of a timeline."""

    @property
    def timeline(self) -> Timeline: ...

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        """A dask array with a ``Stream`` for each block, of those of the named variables that there are."""


def in_blocks(rows: Rows | int, length: int) -> list[Rows]:
    rows = np.arange(rows) if isinstance(rows, int) else rows
    return [rows[start : start + length] for start in range(0, len(rows), length)]


def in_ranges(starts: Rows, counts: Rows) -> Rows:
    """So many rows from each start, joined."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def as_index(positions: Rows) -> Any:
    """A slice where one serves, which copies nothing."""
    is_unbroken = len(positions) == 1 or (positions[1:] - positions[:-1] == 1).all()
    return slice(positions[0], positions[-1] + 1) if is_unbroken else positions


def step_count(fields: Arrays) -> int:
    return len(next(iter(fields.values())))


def picked(fields: Arrays, steps: Any) -> Arrays:
    return {name: values[steps] for name, values in fields.items()}


def whole(stream: Stream) -> Arrays:
    first, *others = stream
    return {name: np.concatenate([one[name] for one in (first, *others)]) for name in first} if others else first


class Cursor:
    """Hands out a stream's steps in any numbers."""

    def __init__(self, stream: Stream) -> None:
        self._stream = iter(stream)
        self._left: dict[str, NDArray[Any]] = {}

    def take(self, count: int) -> Arrays:
        return whole(self._parts(count))

    def _parts(self, count: int) -> Iterator[Arrays]:
        while count:
            left = self._left if self._left and step_count(self._left) else next(self._stream)
            part, self._left = picked(left, slice(count)), dict(picked(left, slice(count, None)))
            count -= step_count(part)
            yield part


def boxed(item: Any, rank: int = 1) -> NDArray[np.object_]:
    box = np.empty((1,) * rank, object)
    box.flat[0] = item
    return box


def one_a_block(items: Sequence[Any]) -> Any:
    from dask.task_spec import DataNode

    return _array("given", [partial(DataNode, value=boxed(item)) for item in items], {})


def each_block(function: Callable[..., Any], *arrays: Any, label: str) -> Any:
    """``map_blocks`` from the objects of these arrays to one more."""
    import dask.array as da

    name = f"{label}-{uuid.uuid4().hex}"
    return da.map_blocks(partial(_unboxing, function), *arrays, name=name, meta=np.empty(0, object))


def grouped(array: Any, groups: Sequence[Iterable[int]]) -> Any:
    """For each group of an array's blocks, a list of their objects."""
    from dask.task_spec import Task, TaskRef

    def task(numbers: Iterable[int], key: Any) -> Any:
        return Task(key, _listed, *(TaskRef((array.name, int(number), *[0] * (array.ndim - 1))) for number in numbers))

    return _array("grouped", [partial(task, numbers) for numbers in groups], [array])


def _array(label: str, makers: Sequence[Callable[..., Any]], needs: Any) -> Any:
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    name = f"{label}-{uuid.uuid4().hex}"
    tasks: Any = {(name, number): make(key=(name, number)) for number, make in enumerate(makers)}
    return da.Array(HighLevelGraph.from_collections(name, tasks, needs), name, ((1,) * len(tasks),), object)


def _unboxing(function: Callable[..., Any], *boxes: NDArray[np.object_]) -> NDArray[np.object_]:
    return boxed(function(*(box[0] for box in boxes)))


def _listed(*boxes: NDArray[np.object_]) -> NDArray[np.object_]:
    return boxed([box.flat[0] for box in boxes])
