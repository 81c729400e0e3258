"""What is kept of the steps for each variable of a climatology, and how a tile of cells gets its values from that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ardask.climate.days import days_of_year, waves, year_length
from ardask.climate.file import RANKS
from ardask.core.grid import Grid
from ardask.core.timeline import DAY, Timeline
from ardask.core.types import Floats, Maps, Rows
from ardask.fields.quantities import NORTH_IVT, Quantity
from ardask.kernels import histograms
from ardask.kernels.histograms import Tails

State = tuple[NDArray[Any], ...]  # of one tile. Its size does not grow with the record
# A step adds to the row of its ``key``, unless its ``weight`` is 0. A row's ``group`` is its month or day of the year.
ENTRY = np.dtype([("key", "<i8"), ("weight", "<f8"), ("group", "<i2")])
Entries = NDArray[np.void]

_HARMONICS = np.array([1, 2, 2, 2, 2, 1, 1])  # The published cycle has only half of the third.
_LONGEST_GAP = 31  # days of the year that are never seen, across which a cycle is still fitted
_FINE_BITS = 12


@dataclass(frozen=True, eq=False)
class RowMaker(ABC):
    """Turns steps into rows of cells, which wait on disk."""

    dtype: ClassVar[type]

    name: str
    quantity: Quantity

    @abstractmethod
    def entries(self, timeline: Timeline) -> Entries: ...

    @abstractmethod
    def add(self, values: Maps, weight: float, row: NDArray[Any]) -> None:
        """Add one step's map to a row that began as zeros."""


class Tally(RowMaker):
    @abstractmethod
    def folded(self, state: State | None, rows: NDArray[Any], entries: Entries) -> State:
        """The state with these (row, cell) added. Each row has one entry, with the weight of all its steps."""

    @abstractmethod
    def finished(self, state: State) -> Maps:
        """The variable's values, whose last axis is the cells."""


@dataclass(frozen=True, eq=False)
class Percentiles(Tally):
    """Each cell's percentiles by calendar month. A cell that is known at under half of the steps has none."""

    dtype = np.uint16

    percentiles: tuple[float, ...]
    reach: int  # the months on each side that are pooled too
    is_hazen: bool
    steps: Rows  # of the record, in each month
    lat: Floats

    def pooled(self, monthly: NDArray[Any]) -> NDArray[Any]:
        """The values of the months that each month pools, as (other month, month)."""
        return np.array([np.roll(monthly, shift) for shift in range(-self.reach, self.reach + 1)])

    def entries(self, timeline: Timeline) -> Entries:
        entries = np.ones(len(timeline), ENTRY)
        entries["key"], entries["group"] = timeline.keys, timeline.field("month") - 1
        return entries

    def add(self, values: Maps, weight: float, row: NDArray[Any]) -> None:
        signs = np.sign(self.lat) if self.quantity == NORTH_IVT else np.ones_like(self.lat)
        histograms.find_bins(np.ascontiguousarray(values), signs, histograms.BITS, row)

    def folded(self, state: State | None, rows: NDArray[Any], entries: Entries) -> State:
        most = self.pooled(self.pooled(self.steps).sum(axis=0)).max(axis=0)
        needed = (most * (1 - min(self.percentiles) / 100)).astype(np.intp) + 3
        tails = Tails(*state) if state else histograms.no_tails(rows.shape[1])
        return histograms.with_steps(tails, rows, entries["group"].astype(np.intp), needed)

    def finished(self, state: State) -> Maps:
        shares, least = np.array(self.percentiles) / 100, (self.pooled(self.steps).sum(axis=0) + 1) // 2
        return histograms.monthly_percentiles(
            Tails(*state), self.reach, shares, self.is_hazen, least, histograms.bin_bounds()
        )


def raised_to_floor(limits: Maps, grid: Grid) -> Maps:
    """One map, with each hemisphere at least at its 5th percentile by area. A row on the equator belongs to both."""
    areas, floors, sides = grid.areas(), np.zeros(len(grid.lat)), np.zeros(len(grid.lat))
    for rows in (grid.lat <= 0, grid.lat >= 0):
        hemisphere = limits[rows]
        known = ~np.isnan(hemisphere)
        if known.any():
            order = np.argsort(hemisphere[known])
            sizes = areas[rows][known][order]
            floors += rows * np.interp(0.05, (sizes.cumsum() - sizes / 2) / sizes.sum(), hemisphere[known][order])
            sides += rows
    return np.maximum(limits, (floors / sides.clip(1)).astype(np.float32)[:, None])


def daily_entries(timeline: Timeline) -> Entries:
    """Entries for daily means of the first step in each six hours. A day with fewer than is usual is left out."""
    entries, used = np.zeros(len(timeline), ENTRY), timeline.select(every="6h")
    entries["key"], entries["group"] = timeline.in_turn() // DAY, days_of_year(timeline)[0]
    _, places, counts = np.unique(entries["key"][used], return_inverse=True, return_counts=True)
    entries["weight"][used] = (counts >= np.bincount(counts).argmax())[places] / counts[places]
    return entries


def cycle_entries(timeline: Timeline) -> Entries:
    entries = daily_entries(timeline)
    entries["weight"][days_of_year(timeline)[1]] = 0
    return entries


@dataclass(frozen=True, eq=False)
class Cycle(Tally):
    """The mean and harmonics of the days of the year; or the mean alone, if the record lacks a part of the year."""

    dtype = np.float32

    years: NDArray[Any]  # how often the record has each day of the year

    @classmethod
    def of(cls, name: str, quantity: Quantity, timeline: Timeline) -> Self:
        entries = cycle_entries(timeline)
        return cls(name, quantity, np.bincount(entries["group"], entries["weight"], year_length(timeline.calendar)))

    @property
    def has_harmonics(self) -> bool:
        days = np.flatnonzero(self.years)
        return bool(len(days) and np.diff(days, append=days[0] + len(self.years)).max() <= _LONGEST_GAP + 1)

    def entries(self, timeline: Timeline) -> Entries:
        return cycle_entries(timeline)

    def add(self, values: Maps, weight: float, row: NDArray[Any]) -> None:
        row[: values.size] += np.float32(weight) * values.ravel()

    def folded(self, state: State | None, rows: NDArray[Any], entries: Entries) -> State:
        sums, weights = np.array(state) if state else np.zeros((2, len(self.years), rows.shape[1]), np.float32)
        is_known = ~np.isnan(rows)
        by_day = csr_array(
            (np.ones(len(rows), np.float32), (entries["group"], range(len(rows)))), (len(sums), len(rows))
        )
        sums += by_day @ np.where(is_known, rows, np.float32(0))
        weights += by_day @ (is_known * entries["weight"].astype(np.float32)[:, None])
        return sums, weights

    def finished(self, state: State) -> Maps:
        sums, weights = state
        length = len(self.years)
        is_known = weights.sum(axis=0) >= max(self.years.sum() / 2, 1e-6)
        terms = np.zeros((7, sums.shape[1]))
        if self.has_harmonics:
            days, means = np.arange(length), sums / np.where(weights > 0, weights, np.nan)
            for cell in np.flatnonzero(is_known & (weights == 0).any(axis=0)):
                seen = weights[:, cell] > 0
                means[:, cell] = np.interp(days, days[seen], means[seen, cell], period=length)
            terms = (_HARMONICS / length * waves(days, length, len(terms))).T @ means
        else:
            terms[0] = sums.sum(axis=0) / np.where(is_known, weights.sum(axis=0), 1)
        return np.where(is_known, terms, np.nan).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Anomalies(RowMaker):
    """The daily means of some cells, which must all wait until their cycle is known."""

    dtype = np.float32

    cells: Rows  # flat positions
    year_length: int

    def entries(self, timeline: Timeline) -> Entries:
        return daily_entries(timeline)

    def add(self, values: Maps, weight: float, row: NDArray[Any]) -> None:
        row[: len(self.cells)] += np.float32(weight) * values.ravel()[self.cells]

    def counted(self, parts: Iterable[tuple[Maps, Entries]], cycle: Maps) -> NDArray[np.int64]:
        """The histogram of a tile's anomalies. A day may go on from one part into the next."""
        counts = np.zeros(len(histograms.bin_bounds(_FINE_BITS)), np.int64)
        begun = np.zeros(cycle.shape[1], np.float32)
        weight = 0.0
        for rows, entries in parts:
            rows = rows[:, : cycle.shape[1]]
            rows[0] += begun
            # Only the last day can be unfinished.
            weight = entries["weight"][-1] + (weight if len(rows) == 1 else 0)
            if weight < 1 - 1e-6:
                rows, entries, begun = rows[:-1], entries[:-1], rows[-1]
            else:
                weight, begun = 0, np.zeros_like(begun)
            anomalies = (rows - waves(entries["group"], self.year_length, len(cycle)) @ cycle).astype(np.float32)
            bins = np.empty(anomalies.size, np.intp)
            histograms.find_bins(anomalies, np.ones(len(rows)), _FINE_BITS, bins)
            counts += np.bincount(bins, minlength=len(counts))
        return counts

    @staticmethod
    def limits(counts: NDArray[np.int64]) -> Maps:
        found, bounds = np.full(len(RANKS), np.nan, np.float32), histograms.bin_bounds(_FINE_BITS)
        if total := int(counts[1:].sum()):
            histograms.percentiles(counts, total, np.array(RANKS) / 100, False, bounds, found)
        return found
