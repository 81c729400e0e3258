"""One quantity in one open file, cut to the box, whatever the file's format."""

from abc import ABC, abstractmethod
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from ardask.core.timeline import Timeline
from ardask.core.types import Maps, Mask
from ardask.fields.lineage import Lineage
from ardask.fields.quantities import Quantity
from ardask.fields.recipes import Levels
from ardask.fields.window import Window


class Field(ABC):
    quantity: Quantity
    name: str  # of its variable
    units: str
    window: Window
    count: int  # of steps
    levels: Levels = ()

    @property
    def time_key(self) -> Hashable:
        """The same for two fields of a file only if they have the same steps."""
        return self.quantity

    @abstractmethod
    def timeline(self, path: str) -> Timeline:
        """When each step is valid. A file with no times may be dated by its ``path``."""

    @abstractmethod
    def stated_seconds(self, positions: NDArray[np.intp]) -> NDArray[np.int64] | None:
        """The times of some steps, if the file itself states them."""

    @abstractmethod
    def traits(self, path: str, timeline: Timeline) -> Lineage:
        """What it says of its dataset."""

    @abstractmethod
    def read(self, positions: NDArray[np.intp], levels: Levels = ()) -> Maps:
        """These steps, decoded and checked, as (time, lat, lon); or on some of its levels, (time, level, lat, lon)."""

    def has(self, positions: NDArray[np.intp], levels: Levels) -> Mask:
        """For each of these steps, whether it has each of these levels."""
        return np.ones((len(positions), len(levels)), bool)

    @property
    def is_timeless(self) -> bool:
        """Whether it is one map for all the steps of the file's other fields."""
        return False
