"""The one pipeline: a stage maps blocks of steps to their results, through ``map_blocks``."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.engine.cluster import Cluster, Graph
from ardask.reading.streams import (
    Arrays,
    Steps,
    Stream,
    as_index,
    each_block,
    grouped,
    in_ranges,
    one_a_block,
    picked,
    step_count,
    whole,
)


@dataclass(frozen=True)
class Output:
    """A variable with a value for each step."""

    dims: tuple[str, ...]  # after time; each is among the stage's coordinates
    dtype: DTypeLike
    attributes: Mapping[str, Any] = field(default_factory=dict)
    blank: Any = None  # where nothing is known, if that is not NaN or 0
    ragged: bool = False  # each step has its own number of values, so a block of it is an array of arrays
    is_sparse: bool = False  # mostly zeros, which a quicker compressor packs as well
    is_total: bool = False  # it has one value for all the steps, and ``collect`` adds those up

    @property
    def step_dtype(self) -> DTypeLike:
        return object if self.ragged else self.dtype


@dataclass(frozen=True)
class Block:
    """A run of steps, with any context that its stage asked for."""

    fields: Arrays
    timeline: Timeline
    rows: Rows  # for a stage with context, where the steps lie in their series
    wanted: Rows  # the positions in this block to give results for


class Stage(ABC):
    """A function of steps. It is sent to the workers with each block."""

    activity: ClassVar[str] = "steps"  # on its progress bar

    @property
    def basis(self) -> int:
        """A hash of whatever its results depend on besides the steps and the store's parameters."""
        return 0

    @property
    def chunks_a_block(self) -> int:
        """How many of the store's chunks one block may have, where this is a later stage."""
        return 1

    @property
    @abstractmethod
    def reads(self) -> Collection[str]:
        """The variables that it uses, where the source has them."""

    @property
    @abstractmethod
    def outputs(self) -> Mapping[str, Output]: ...

    @abstractmethod
    def __call__(self, block: Block) -> Arrays: ...

    def coords(self) -> dict[str, Any]:
        """The outputs' coordinates and other arrays without time, as (dims, values[, attributes])."""
        return {}

    def context(self, timeline: Timeline) -> tuple[Rows, Rows] | None:
        """For each step of one series, the first row that bears on it and the row after the last. Neither ever falls.

        With None it sees each step alone, and is given a few at a time as they are read.
        """
        return None

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each output at one step."""
        constants = self.coords().values()
        sizes = {
            dim: size
            for dims, values, *_ in constants
            for dim, size in zip(np.ravel(dims), np.shape(values), strict=True)
        }
        return {name: tuple(sizes[dim] for dim in output.dims) for name, output in self.outputs.items()}

    def results(self, block: Block) -> Arrays:
        found = self(block)
        return {name: np.asarray(found[name], one.step_dtype) for name, one in self.outputs.items()}

    def of_each(self, fields: Arrays, timeline: Timeline) -> Arrays:
        """The results of a stage with no context."""
        steps = np.arange(len(timeline))
        return self.results(Block(fields, timeline, steps, steps))


@dataclass(frozen=True)
class Passing(Stage):
    """Gives some variables as they are."""

    passed: Mapping[str, Output]
    constants: Mapping[str, Any] = field(default_factory=dict)

    @property
    def reads(self) -> Collection[str]:
        return self.passed.keys()

    @property
    def outputs(self) -> Mapping[str, Output]:
        return self.passed

    def coords(self) -> dict[str, Any]:
        return dict(self.constants)

    def __call__(self, block: Block) -> Arrays:
        return block.fields


def ragged(steps: Iterable[NDArray[Any]]) -> NDArray[np.object_]:
    return np.fromiter(steps, object)


def contexts(stage: Stage, timeline: Timeline) -> tuple[Rows, Rows] | None:
    """A stage's ``context`` in a whole record, where none reaches into another series."""
    each = [(rows[0], stage.context(timeline[rows])) for rows in timeline.each_series()]
    bounds = [np.add(context, start) for start, context in each if context]
    return tuple(np.concatenate(bounds, axis=1)) if bounds else None


def in_turn(stream: Stream) -> Iterator[tuple[slice, Arrays]]:
    """Each part of a stream, with where its steps lie in the block."""
    start = 0
    for fields in stream:
        end = start + step_count(fields)
        yield slice(start, end), fields
        start = end


def map_stage(stage: Stage, steps: Steps, blocks: Sequence[Rows], also: Collection[str] = ()) -> Any:
    """A dask array with each block's results. A stage with no context may pass on the variables in ``also``."""
    timeline, label = steps.timeline, type(stage).__name__
    if not (bounds := contexts(stage, timeline)):
        streams = steps.stream(blocks, [*stage.reads, *also])
        times = one_a_block([timeline[rows] for rows in blocks])
        return each_block(partial(_streamed, stage, also), streams, times, label=label)
    # ``map_overlap`` would pass the context between workers, and knows it only by rows. Here each block reads its own.
    wider = [_union_of_ranges(bounds[0][rows], bounds[1][rows]) for rows in blocks]
    in_series = np.concatenate([np.arange(len(rows)) for rows in timeline.each_series()])
    places = [(timeline[read], in_series[read], np.isin(read, rows)) for read, rows in zip(wider, blocks, strict=True)]
    return each_block(partial(_in_context, stage), steps.stream(wider, stage.reads), one_a_block(places), label=label)


def _union_of_ranges(first: Rows, last: Rows) -> Rows:
    starts = np.maximum(first, np.append(0, last[:-1]))
    return in_ranges(starts, last - starts)


def _streamed(stage: Stage, also: Collection[str], stream: Stream, timeline: Timeline) -> Arrays:
    parts = (
        {**stage.of_each(fields, timeline[steps]), **{name: fields[name] for name in also}}
        for steps, fields in in_turn(stream)
    )
    return _together(stage, parts, len(timeline))


def _in_context(stage: Stage, stream: Stream, place: tuple[Timeline, Rows, Bools]) -> Arrays:
    fields = whole(stream)
    timeline, rows, is_wanted = place
    blocks = (
        Block(picked(fields, as_index(series)), timeline[series], rows[series], np.flatnonzero(is_wanted[series]))
        for series in timeline.each_series()
    )
    return whole(map(stage.results, blocks))


def _together(stage: Stage, parts: Iterable[Arrays], count: int) -> Arrays:
    """The results of so many steps, without ever holding them twice."""
    totals = {name for name, one in stage.outputs.items() if one.is_total}
    joined: dict[str, NDArray[Any]] = {}
    done: Counter[str] = Counter()
    for part in parts:
        for name, values in part.items():
            if name in totals:
                joined[name] = joined[name] + values if name in joined else values
                continue
            if name not in joined:
                joined[name] = np.empty((count, *values.shape[1:]), values.dtype)
            joined[name][done[name] : done[name] + len(values)] = values
            done[name] += len(values)
    return joined


@dataclass(frozen=True)
class Results:
    """A stage's lazy results for all of some steps, which a further stage may read."""

    stage: Stage
    timeline: Timeline
    lengths: tuple[int, ...]
    array: Any

    def stream(self, blocks: Sequence[Rows], names: Collection[str]) -> Any:
        starts = np.cumsum([0, *self.lengths])
        numbers = [np.searchsorted(starts, rows, "right") - 1 for rows in blocks]
        places = [
            [rows[owners == number] - starts[number] for number in np.unique(owners)]
            for rows, owners in zip(blocks, numbers, strict=True)
        ]
        return each_block(
            _some_of_each, grouped(self.array, [*map(np.unique, numbers)]), one_a_block(places), label="context"
        )

    def dataset(self) -> xr.Dataset:
        variables = {}
        for name, shape in self.stage.shapes().items():
            output, axes = self.stage.outputs[name], list(range(1, len(shape) + 1))
            meta = np.empty((0,) * (len(shape) + 1), output.step_dtype)
            values = self.array.map_blocks(_pick, name, chunks=(self.lengths, *shape), new_axis=axes, meta=meta)
            variables[name] = ("time", *output.dims), values, dict(output.attributes)
        return xr.Dataset(variables, self.stage.coords() | {"time": self.timeline.dates()})


def _some_of_each(results: Sequence[Arrays], places: Sequence[Rows]) -> Stream:
    return [picked(result, as_index(rows)) for result, rows in zip(results, places, strict=True)]


def _pick(block: NDArray[np.object_], variable: str) -> NDArray[Any]:
    return block[0][variable]


def apply(stage: Stage, steps: Steps, blocks: Sequence[Rows]) -> Results:
    """Map a stage lazily over blocks that hold every step, in order."""
    return Results(stage, steps.timeline, tuple(map(len, blocks)), map_stage(stage, steps, blocks))


def run_blocks(
    array_of: Callable[[Sequence[Any]], Any], blocks: Sequence[Any], cluster: Cluster, activity: str
) -> Iterator[Any]:
    """The object of each block, in order. ``array_of`` gives the dask array for some of them."""
    return (box[0] for box in cluster.compute(lambda wave: _one_task_a_block(array_of(wave)), blocks, activity))


def _one_task_a_block(array: Any) -> Graph:
    """dask fuses only chains. These graphs fork, and unfused would send maps between workers."""
    from dask.optimization import cull
    from dask.task_spec import Task, TaskRef

    keys = array.__dask_keys__()
    graph = dict(array.__dask_optimize__(array.dask, keys))
    needs = [cull(graph, [key])[0] for key in keys]
    users = Counter(key for need in needs for key in need)
    # What several blocks share, as chunks of the user's own array may be, stays a task of its own.
    tasks = {key: graph[key] for key, count in users.items() if count > 1 or isinstance(graph[key], TaskRef)}
    for key, need in zip(keys, needs, strict=True):
        tasks[key] = Task.fuse(*(task for one, task in need.items() if one not in tasks), key=key)
    return tasks, keys


def collect(stage: Stage, steps: Steps, blocks: Sequence[Rows], cluster: Cluster, also: Collection[str] = ()) -> Arrays:
    """The one reduction: the results of all the blocks, joined or added up, in this process."""
    parts = run_blocks(partial(map_stage, stage, steps, also=also), blocks, cluster, stage.activity)
    return _together(stage, parts, sum(map(len, blocks)))
