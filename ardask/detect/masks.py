"""Yearly masks in ARTMIP's format, on the input's own grid."""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from numpy.typing import NDArray
from xarray.backends.locks import HDF5_LOCK

from ardask.archive.source import Window
from ardask.blocks.store import open_array
from ardask.errors import ArdaskError
from ardask.files import replacing
from ardask.network.shares import unpack
from ardask.regions import Grid
from ardask.stores import LEDGER
from ardask.timeline import HOUR, UNITS, Timeline

SCHEME, SCHEME_VERSION = "ardask", "1"
MISSING = -1
_CELLS_A_WRITE = 16_000_000


@dataclass(frozen=True)
class Year:
    number: int
    first_row: int
    timeline: Timeline


def years_of(timeline: Timeline) -> list[Year]:
    numbers, starts, counts = np.unique(timeline.field("year"), return_index=True, return_counts=True)
    return [
        Year(int(n), int(at), timeline[at : at + count]) for n, at, count in zip(numbers, starts, counts, strict=True)
    ]


@dataclass(frozen=True)
class MaskWriter:
    store: Path
    source_name: str
    window: Window
    working_grid: Grid
    threshold: float
    cadence: int
    probabilities: bool

    def __call__(self, year: Year) -> list[Path]:
        """Write a year's files, unless a receipt shows that they are whole and up to date."""
        stamps = open_array(self.store, LEDGER)[year.first_row : year.first_row + len(year.timeline)]
        basis = hashlib.sha256(stamps.tobytes()).hexdigest()
        kinds = {"ar_tag": self._write_tags} | (
            {"ar_probability": self._write_probabilities} if self.probabilities else {}
        )
        paths = []
        for kind, write in kinds.items():
            period = f"{self.cadence / HOUR:g}hourly.{year.number:04}"
            name = f"{self.source_name}.{kind}.{SCHEME}_v{SCHEME_VERSION}.{period}.nc4"
            path, receipt = self.store.parent / name, self.store / f".{name}.receipt"
            if not (path.exists() and receipt.exists() and receipt.read_text() == _receipt(path, basis)):
                try:
                    with replacing(path) as scratch, HDF5_LOCK, netCDF4.Dataset(scratch, "w") as file:
                        write(file, year)
                except RuntimeError as error:
                    raise ArdaskError(f"{path}: could not be written ({error}); is there space on the disk?") from None
                receipt.write_text(_receipt(path, basis))
            paths.append(path)
        return paths

    def _write_tags(self, file: Any, year: Year) -> None:
        window = self.window
        tags = _create(file, "ar_binary_tag", np.int8, MISSING, year.timeline, window.lat, window.lon)
        tags.setncatts(
            {"description": "binary indicator of atmospheric river", "scheme": SCHEME, "version": SCHEME_VERSION}
        )
        coverage = np.zeros(tags.shape[1:], np.int8)
        rows, columns = np.ix_(window.rows, window.columns)
        coverage[rows, columns] = 1
        mask = file.createVariable("ar_binary_mask", np.int8, ("lat", "lon"), zlib=True, complevel=4)
        mask.description = "1 where the scheme looks for atmospheric rivers"
        mask[:] = coverage
        length = max(1, _CELLS_A_WRITE // coverage.size)
        whole = np.zeros((length, *coverage.shape), np.int8)
        for start, cells in self._cells(year, length):
            unseen = np.isnan(cells)
            invalid = np.flatnonzero(unseen.all(axis=(1, 2)))
            whole[: len(cells), rows, columns] = np.where(unseen, np.int8(MISSING), cells >= self.threshold)
            whole[invalid] = MISSING
            tags[start : start + len(cells)] = whole[: len(cells)]
            whole[invalid] = 0

    def _write_probabilities(self, file: Any, year: Year) -> None:
        grid = self.window.grid
        variable = _create(file, "ar_probability", np.float32, np.nan, year.timeline, grid.lat, grid.lon)
        variable.setncatts({"description": "probability of an atmospheric river", "threshold": self.threshold})
        for start, cells in self._cells(year, max(1, _CELLS_A_WRITE // (4 * grid.lat.size * grid.lon.size))):
            variable[start : start + len(cells)] = cells

    def _cells(self, year: Year, length: int) -> Iterator[tuple[int, NDArray[np.float32]]]:
        footprint = open_array(self.store, "footprint")
        for offset in range(0, len(year.timeline), footprint.chunks[0]):
            end = min(offset + footprint.chunks[0], len(year.timeline))
            stored = footprint[year.first_row + offset : year.first_row + end]
            for start in range(0, len(stored), length):
                cells = unpack(stored[start : start + length])
                yield offset + start, self.working_grid.convert(cells, self.window.grid)


def _receipt(path: Path, basis: str) -> str:
    return f"{basis} {zlib.crc32(path.read_bytes())}"


def _create(file: Any, name: str, dtype: Any, fill: float, timeline: Timeline, lat: Any, lon: Any) -> Any:
    file.setncatts({"Conventions": "CF-1.8", "source": f"ardask {version('ardask')}"})
    axes = {
        "time": (
            timeline.seconds.astype(np.float64),
            {"standard_name": "time", "units": UNITS, "calendar": timeline.calendar},
        ),
        "lat": (lat, {"standard_name": "latitude", "units": "degrees_north"}),
        "lon": (lon, {"standard_name": "longitude", "units": "degrees_east"}),
    }
    for axis, (values, attributes) in axes.items():
        file.createDimension(axis, None if axis == "time" else len(values))
        file.createVariable(axis, values.dtype.newbyteorder("="), (axis,)).setncatts(attributes)
        file[axis][:] = values
    variable = file.createVariable(
        name, dtype, tuple(axes), zlib=True, complevel=4, chunksizes=(1, len(lat), len(lon)), fill_value=fill
    )
    variable.set_auto_mask(False)
    return variable
