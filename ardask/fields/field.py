"""One quantity in one open file, cut to the box, whatever the file's format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.series import Origins, codes_of
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Maps
from ardask.fields.levels import Levels
from ardask.fields.lineage import MEMBER, Lineage
from ardask.fields.quantities import Quantity
from ardask.grids.window import Window


class Fetched(NamedTuple):
    # For places among the steps, each asked for once: their maps, decoded and checked, as (time[, level], lat, lon).
    maps: Callable[[NDArray[np.intp]], Maps]
    levels: Levels = ()
    has: Bools | None = None  # each level at each step, unless it has them all


class Field(ABC):
    quantity: Quantity
    name: str  # of its variable
    units: str
    window: Window
    count: int  # of steps
    levels: Levels = ()
    along_grid: bool | None = False  # of a component: whether it is along x or y, and not east or north; None if unsaid

    @property
    def remarks(self) -> list[str]:
        """What a user should know of how it is read."""
        if self.along_grid is not None:
            return []
        return [
            f"{self.name} does not say whether it is along the grid's axes, and is taken as "
            f"{self.quantity.title.split()[0]}. If it is not, give it a standard_name that begins with x_ or y_."
        ]

    def chunks(self) -> NDArray[np.intp]:
        """For each step, a number that it shares with the others of its chunk."""
        return np.arange(self.count)

    @property
    def time_key(self) -> Hashable:
        """A key that is the same for two fields of a file only if they have the same steps."""
        return self.quantity

    @abstractmethod
    def timeline(self, path: str) -> Timeline:
        """Each step's valid time. A file with no times may be dated by its ``path``."""

    @abstractmethod
    def members(self, path: str) -> NDArray[np.str_]:
        """Each step's label, which may be empty."""

    @abstractmethod
    def issues(self, path: str, timeline: Timeline) -> NDArray[np.int64]:
        """When each step's forecast was issued, or NO_ISSUE."""

    def origins(self, path: str, timeline: Timeline) -> Origins:
        return Origins(timeline.seconds, codes_of(self.members(path)), self.issues(path, timeline))

    def member_traits(self, path: str) -> Lineage:
        labels = sorted({*self.members(path).tolist()} - {""})
        return {MEMBER: labels} if labels else {}

    @abstractmethod
    def stated_seconds(self, positions: NDArray[np.intp]) -> NDArray[np.int64] | None:
        """The times of some steps, if the file itself states them."""

    @abstractmethod
    def traits(self, path: str, timeline: Timeline) -> Lineage:
        """What it says of its dataset."""

    @abstractmethod
    def fetch(self, positions: NDArray[np.intp], levels: Levels = ()) -> Fetched:
        """Fetch these steps, on some of its levels if it has any. The file may then be closed."""

    @abstractmethod
    def intervals(self, timeline: Timeline) -> NDArray[np.int64]:
        """(step, 2): the seconds from each of its times to the start and end of its value. Zeros if it does not say."""

    def first_map(self) -> Maps:
        first = np.zeros(1, np.intp)
        return self.fetch(first).maps(first)[0]

    @property
    def is_timeless(self) -> bool:
        """Whether it is one map for all the steps of the file's other fields."""
        return False
