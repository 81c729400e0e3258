"""What a catalogue asks of any detector."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.engine.stage import Output, Stage
from ardask.kernels.shares import FULL, UNKNOWN
from ardask.reading.quantities import Quantity
from ardask.reading.source import Source

PROBABILITY, FOOTPRINT = "probability", "footprint"
STEP_OUTPUT = Output((), np.float64, {"long_name": "probability that the step is an AR"})
CELL_OUTPUT = Output(("work_lat", "work_lon"), np.uint8, {"certain": FULL, "unknown": UNKNOWN}, blank=UNKNOWN)


@dataclass(frozen=True)
class Footprint:
    """Where a detector gives each cell a probability, and at which of them a cell is in an AR."""

    grid: Grid
    threshold: float


@dataclass(frozen=True)
class Detection:
    """A detector fitted to one input's grid.

    ``observe`` sees each step alone. ``decide`` reads only those results, with any context that it asks for, and gives
    ``PROBABILITY``. If there is a footprint, one of the two gives ``FOOTPRINT``.
    """

    observe: Stage
    decide: Stage
    footprint: Footprint | None


class Detector(ABC):
    @property
    @abstractmethod
    def quantities(self) -> tuple[Quantity, ...]:
        """What it reads."""

    @property
    @abstractmethod
    def region(self) -> Region: ...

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
    def admit(self, source: Source) -> Source:
        """The steps that it will judge. A grid that it cannot judge is refused."""

    @abstractmethod
    def cadence(self, timeline: Timeline) -> int:
        """The seconds that a step of this whole record stands for. A record that it cannot judge is refused."""

    @abstractmethod
    def on(self, grid: Grid, folder: Path | None = None) -> Detection:
        """Workers may rely on whatever ``keep`` leaves in the ``folder``."""

    @abstractmethod
    def keep(self, folder: Path) -> None:
        """Leave in a catalogue whatever extending it will need."""
