"""Reading the steps of an index. Every file is checked as it is read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.reading.containers import open_container
from ardask.reading.index import BY_NAME, Archive
from ardask.reading.layout import AbsentError
from ardask.reading.quantities import FILLED, Quantity
from ardask.reading.source import Source
from ardask.reading.stamps import axis_stamps
from ardask.reading.twins import Pattern

# Two downloads of one ERA5 step are packed differently, and so differ by up to about 0.002 kg m-2.
_SAME = 0.01


@dataclass(frozen=True)
class Fields:
    values: NDArray[np.float32]  # (time, lat, lon), NaN where missing or unread
    failed: NDArray[np.bool_]  # steps that could not be read
    problems: list[str]

    def checked(self) -> NDArray[np.float32]:
        if self.problems:
            raise ArdaskError(self.problems[0])
        return self.values


def read_fields(archive: Archive, companion: Quantity | None = None) -> Fields:
    """Read the archive's own quantity, or a companion to it that is NaN wherever a file does not hold it."""
    reader = _FileReader(archive, companion)
    values = np.full((len(archive), *archive.grid.shape), np.nan, np.float32)
    failed = np.zeros(len(archive), bool)
    holder = np.full(len(archive), -1)
    problems = []
    order = np.lexsort((archive.copies["position"], archive.copies["file"]))
    all_steps, positions = archive.step_of_copy[order], archive.copies["position"][order].astype(np.intp)
    edges = np.searchsorted(archive.copies["file"][order], np.arange(len(archive.paths) + 1)).tolist()
    has_duplicates = len(order) > len(archive)
    for file, path in enumerate(archive.paths):
        own = slice(edges[file], edges[file + 1])
        steps = all_steps[own]
        try:
            fields = reader.read(path, positions[own], archive.timeline.seconds[steps])
        except ArdaskError as error:
            if not (companion and isinstance(error, AbsentError)):
                problems.append(str(error))
                failed[steps] = True
            continue
        if not has_duplicates:
            values[steps] = fields
            continue
        for step, field in zip(steps, fields, strict=True):
            if holder[step] < 0 or np.isnan(values[step]).all():
                values[step], holder[step] = field, file
            elif (np.abs(values[step] - field) > _SAME).any():
                problems.append(
                    f"{path}: its step at {archive.timeline[step].iso()[0]} conflicts with a duplicate "
                    f"in {archive.paths[holder[step]]}; remove one of them"
                )
                failed[step] = True
            else:
                np.copyto(values[step], field, where=np.isnan(values[step]))
    values[failed] = np.nan
    return Fields(values, failed, problems)


def filled_shares(archive: Archive) -> NDArray[np.float32]:
    """The share of each step's domain that gap filling supplied."""
    if archive.reference.domain is None:
        return np.zeros(len(archive), np.float32)
    return np.nan_to_num(read_fields(archive, FILLED).checked()[:, archive.reference.domain].mean(axis=1))


class _FileReader:
    def __init__(self, archive: Archive, companion: Quantity | None) -> None:
        self._archive = archive
        self._quantity, self._var = (companion, None) if companion else (archive.quantity, archive.var)
        self._pattern: Pattern | None = None
        self._wants_pattern = len(archive.paths) > 2

    def read(self, path: str, positions: NDArray[np.intp], seconds: NDArray[np.int64]) -> NDArray[np.float32]:
        if self._pattern and positions[-1] <= 0 and (raw := self._pattern.read(path)) is not None:
            try:
                return self._pattern.source.decode(raw)
            except ArdaskError as error:
                raise ArdaskError(f"{path}: {error}") from None
        with open_container(path) as container:
            source = Source(container, self._quantity, self._var, self._archive.region.box)
            self._archive.reference.require_grid(source.window.grid)
            if positions[0] == BY_NAME and source.count != 1:
                raise ArdaskError(f"is named for one step but holds {source.count}; rename it")
            positions = np.maximum(positions, 0)
            if positions[-1] >= source.count:
                raise ArdaskError("has lost steps during this run; run again")
            stamps = axis_stamps(container, source.layout, slice(positions[0], positions[-1] + 1))
            if stamps and (stamps.seconds[positions - positions[0]] != seconds).any():
                raise ArdaskError("its times differ from its name, or changed during this run; rename it or run again")
            if self._wants_pattern and not stamps:
                self._pattern, self._wants_pattern = Pattern.of(path, container, source), False
            return source.read(positions)
