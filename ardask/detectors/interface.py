"""What a catalogue asks of any detector."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import DAY, HOUR, Timeline
from ardask.engine.stage import Arrays, Block, Output, Stage
from ardask.kernels.shares import FULL, MISSING, UNKNOWN, at_least
from ardask.reading.quantities import Quantity
from ardask.reading.source import Source

PROBABILITY, FOOTPRINT = "probability", "footprint"
STEP_OUTPUT = Output((), np.float64, {"long_name": "probability that the step is an AR"})


def own_cadence(timeline: Timeline) -> int:
    """A lone step, or one of scenes that lie days apart, stands for three hours."""
    return cadence if (cadence := timeline.cadence or DAY + 1) <= DAY else 3 * HOUR


@dataclass(frozen=True, eq=False)
class Footprint:
    """How a detector gives each cell a probability: as a whole number up to ``certain``, on this grid."""

    grid: Grid
    threshold: float  # a cell is in an AR when its probability is at least this
    certain: int = FULL
    coverage: NDArray[np.bool_] | None = None  # the input's cells where it looks, if that is not all of them

    @cached_property
    def dtype(self) -> type[np.unsignedinteger[Any]]:
        return np.uint8 if self.certain < UNKNOWN else np.uint16

    @cached_property
    def unknown(self) -> int:
        return int(np.iinfo(self.dtype).max)

    @property
    def output(self) -> Output:
        return Output(
            ("work_lat", "work_lon"), self.dtype, {"certain": self.certain, "unknown": self.unknown}, self.unknown
        )

    def coords(self) -> dict[str, Any]:
        return self.grid.coords("work_")

    def probabilities(self, packed: NDArray[Any], grid: Grid) -> NDArray[np.float32]:
        """One step's, on the input's grid."""
        shares = np.where(packed == self.unknown, np.float32(np.nan), packed / np.float32(self.certain))
        return self.grid.convert(shares[None], grid)[0]

    def tags(self, packed: NDArray[Any], grid: Grid) -> NDArray[np.int8]:
        """One step's, on the input's grid: 1, 0 or MISSING."""
        if self.grid.matches(grid):
            return at_least(packed, math.ceil(self.threshold * self.certain - 1e-9), self.unknown)
        shares = self.probabilities(packed, grid)
        return np.where(np.isnan(shares), np.int8(MISSING), shares >= self.threshold)


@dataclass(frozen=True)
class Detection:
    """A detector fitted to one input's grid.

    ``observe`` sees each step alone. Any ``decide`` reads only those results, with the context that it asks for, and
    gives each step's ``PROBABILITY``. If there is a footprint, the last of the two gives ``FOOTPRINT``.
    """

    observe: Stage
    decide: Stage | None
    footprint: Footprint | None


class Tagger(Stage):
    """The ``observe`` of a detector that needs no context."""

    label = "detecting"
    footprint: Footprint

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {FOOTPRINT: self.footprint.output, "valid": Output((), np.bool_, {"long_name": "some cell is known"})}

    def coords(self) -> dict[str, Any]:
        return self.footprint.coords()

    @abstractmethod
    def cells(self, fields: Arrays) -> NDArray[Any]:
        """Whole numbers up to the footprint's ``certain``, or MISSING."""

    def __call__(self, block: Block) -> Arrays:
        cells = self.cells(block.fields)
        known = cells.max(
            axis=(1, 2), where=True if (inside := self.footprint.coverage) is None else inside, initial=MISSING
        )
        # MISSING, read as unsigned, is the highest number.
        return {FOOTPRINT: cells.astype(self.footprint.dtype), "valid": known != MISSING}


class Detector(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """Its SCHEME in the names of ARTMIP files."""

    @property
    @abstractmethod
    def quantities(self) -> tuple[Quantity, ...]:
        """What it reads."""

    @property
    @abstractmethod
    def region(self) -> Region:
        """Where it looks. One with a coast judges that coast, and no other."""

    @property
    @abstractmethod
    def threshold(self) -> float:
        """A step is an AR when its probability is at least this."""

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """The same for two detectors only if they give the same answers."""

    @property
    @abstractmethod
    def record(self) -> Mapping[str, str | float]:
        """What masks and reports say of it."""

    @property
    @abstractmethod
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        """Paragraphs and tables on how far it can be trusted."""

    @abstractmethod
    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        """Workers may rely on whatever ``keep`` leaves in the ``folder``."""

    def admit(self, source: Source) -> Source:
        """The steps that it will judge. An input that it cannot judge is refused."""
        return source

    def cadence(self, timeline: Timeline) -> int:
        """The seconds that a step of this whole record stands for. A record that it cannot judge is refused."""
        return own_cadence(timeline)

    def keep(self, folder: Path) -> None:  # noqa: B027
        """Leave in a catalogue whatever extending it will need."""
