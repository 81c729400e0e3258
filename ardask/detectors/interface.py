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

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import Timeline
from ardask.detectors.cadence import (
    MONTHLY,
    own_cadence,
    refuse_changes,
)
from ardask.engine.stage import Output, Stage
from ardask.fields.lineage import SAMPLING
from ardask.fields.quantities import CELL_PROBABILITY, Quantity
from ardask.fields.sampling import LONG_MEANS
from ardask.kernels.shares import FULL, MISSING, UNKNOWN, at_least
from ardask.reading.source import Source

PROBABILITY, FOOTPRINT = "probability", "footprint"
STEP_OUTPUT = Output((), np.float64, {"long_name": "probability that the step is an AR"})


@dataclass(frozen=True, eq=False)
class Footprint:
    """How a detector gives each cell a value, which is usually a probability: as a whole number, on this grid."""

    grid: Grid
    threshold: float  # a cell is in an AR when its value is at least this
    unit: int = FULL  # the number that stands for 1
    coverage: NDArray[np.bool_] | None = None  # the input's cells where it looks, if that is not all of them
    quantity: Quantity = CELL_PROBABILITY

    @cached_property
    def dtype(self) -> type[np.unsignedinteger[Any]]:
        return np.uint8 if self.unit < UNKNOWN else np.uint16

    @cached_property
    def unknown(self) -> int:
        return int(np.iinfo(self.dtype).max)

    @cached_property
    def least(self) -> int:
        """The threshold, packed."""
        return math.ceil(self.threshold * self.unit - 1e-9)

    @property
    def output(self) -> Output:
        unit = "certain" if self.quantity == CELL_PROBABILITY else f"{self.quantity.key}_of_one"
        return Output(("work_lat", "work_lon"), self.dtype, {unit: self.unit, "unknown": self.unknown}, self.unknown)

    def coords(self) -> dict[str, Any]:
        return self.grid.coords("work_")

    def values(self, packed: NDArray[Any], grid: Grid) -> NDArray[np.float32]:
        """One step's values, on the input's grid."""
        values = np.where(packed == self.unknown, np.float32(np.nan), packed / np.float32(self.unit))
        return self.grid.convert(values[None], grid)[0]

    @property
    def has_probabilities(self) -> bool:
        """Whether its values are probabilities that may lie between 0 and 1."""
        return self.quantity == CELL_PROBABILITY and self.unit > 1

    def highest(self, packed: NDArray[Any]) -> int:
        """The highest packed value among the known cells."""
        highest = packed.max()
        return int(highest if highest != self.unknown else packed.max(where=packed != self.unknown, initial=0))

    def tags(self, packed: NDArray[Any], grid: Grid) -> NDArray[np.int8]:
        """One step's tags, on the input's grid: 1, 0 or MISSING."""
        if self.grid.matches(grid):
            return at_least(packed, self.least, self.unknown)
        values = self.values(packed, grid)
        return np.where(np.isnan(values), np.int8(MISSING), values >= self.threshold)


@dataclass(frozen=True)
class Detection:
    """A detector fitted to one input's grid.

    ``observe`` sees each step alone. Any ``decide`` reads only those results, with the context that it asks for, and
    gives each step's ``PROBABILITY``. If there is a footprint, the last of the two gives ``FOOTPRINT``.
    """

    observe: Stage
    decide: Stage | None
    footprint: Footprint | None
    has_blind_shore: bool = False  # Its missing cells stay put, as a satellite's do, so the nearest known may stand in.

    @property
    def judges_steps(self) -> bool:
        """Whether it gives each step's probability itself."""
        return PROBABILITY in (self.decide or self.observe).outputs


class Tagger(Stage):
    """The ``observe`` of a detector that needs no context."""

    activity = "detecting"
    footprint: Footprint

    @property
    def outputs(self) -> Mapping[str, Output]:
        return {FOOTPRINT: self.footprint.output, "valid": Output((), np.bool_, {"long_name": "some cell is known"})}

    def coords(self) -> dict[str, Any]:
        return self.footprint.coords()

    def packed(self, found: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The stage's results from the footprint's whole numbers, or MISSING, which as unsigned is its ``unknown``."""
        cells, inside = found.astype(self.footprint.dtype, copy=False), self.footprint.coverage
        lowest = cells.min(axis=(1, 2)) if inside is None else cells[:, inside].min(axis=1)
        return {FOOTPRINT: cells, "valid": lowest != self.footprint.unknown}


class Detector(ABC):
    on_missing_cells = ""  # further advice, where they leave no step

    @property
    @abstractmethod
    def name(self) -> str:
        """Its SCHEME in the names of ARTMIP files."""

    @property
    @abstractmethod
    def quantities(self) -> tuple[Quantity, ...]:
        """The quantities that it reads."""

    def fields_of(self, source: Source) -> tuple[Quantity, ...]:
        """Those of a source's quantities that bear on its catalogue."""
        return source.quantities

    def strengths_of(self, source: Source) -> tuple[Quantity, ...]:
        """The quantities that its objects and landfalls take their strengths from."""
        return self.fields_of(source)

    def needs_companions(self, source: Source) -> bool:
        """Whether it tags from more than the source's first quantity."""
        return False

    @property
    def voters(self) -> Mapping[str, Detector]:
        """The detectors whose masks it reads, as spans, under these names."""
        return {}

    @property
    def edition(self) -> str | None:
        """What its answers depend on besides its identity. A catalogue of another is redone, and not refused."""
        return None

    @property
    def region(self) -> Region:
        """Where it looks. One with a coast judges that coast, and no other."""
        return WHOLE_INPUT

    @property
    def threshold(self) -> float:
        """A step is an AR when its probability is at least this."""
        return 0.5

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """What a store records of it. It is the same for two detectors only if they give the same answers."""

    @property
    def memory(self) -> Mapping[str, Any]:
        """Attributes of a catalogue's store, from which the next run can go on."""
        return {}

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
        """Fit it to a grid. Workers may rely on whatever ``keep`` leaves in the ``folder``."""

    def admit(self, source: Source) -> Source:
        """The steps that it will judge. An input that it cannot judge is refused."""
        if LONG_MEANS in source.lineage.get(SAMPLING, ()):
            raise ArdaskError(f"{source.reference.path}: holds {LONG_MEANS}: {MONTHLY}")
        return source

    def cadence(self, timeline: Timeline) -> int:
        """The seconds that a step of this whole record stands for. A record that it cannot judge is refused."""
        refuse_changes(timeline)
        return own_cadence(timeline)

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: NDArray[np.intp]) -> list[str]:
        """What a user should know of its results on this record, from the arrays of its stages."""
        return []

    def keep(self, folder: Path) -> None:  # noqa: B027
        """Leave in a catalogue whatever extending it will need."""
