"""What a stage tells the runner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ardask.reading.index import Archive


@dataclass(frozen=True)
class Block:
    archive: Archive  # these steps, halo included
    fields: NDArray[np.float32]  # (time, lat, lon); NaN where missing or unreadable
    wanted: NDArray[np.intp]  # the positions in ``fields`` to give results for


@dataclass(frozen=True)
class Output:
    """A variable with a value for each step."""

    dims: tuple[str, ...]  # after time; each is one of the job's coordinates
    dtype: DTypeLike
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    kind: str
    version: int  # of the store's format
    parameters: Mapping[str, Any]  # JSON; a store made with others is refused
    outputs: Mapping[str, Output]  # includes ``valid``
    constants: Mapping[str, Any]  # coordinates and other arrays without time, as (dims, values[, attributes])
    compute: Callable[[Block], Mapping[str, NDArray[Any]]]  # runs on the workers
    halo: int = 0  # steps of context on either side
    basis: int = 0  # a hash of whatever else the results depend on; when it changes they are redone
