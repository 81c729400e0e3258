"""Yearly masks in ARTMIP's format, on the input's own grid."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Final

import h5py
import netCDF4
import numpy as np
from numpy.typing import NDArray
from xarray.backends.locks import HDF5_LOCK
from zlib_ng import zlib_ng

from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.grid import Grid
from ardask.core.timeline import HOUR, UNITS, Timeline
from ardask.engine.store import open_array
from ardask.kernels.shares import unpack
from ardask.reading.source import Window
from ardask.reading.stores import LEDGER

SCHEME, SCHEME_VERSION = "ardask", "1"
MISSING = -1
_TAGS, _PROBABILITY = "ar_binary_tag", "ar_probability"
_DEFLATE: Final = 4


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
        kinds = {"ar_tag": self._write_tags}
        if self.probabilities:
            kinds[_PROBABILITY] = self._write_probabilities
        paths = []
        for kind, write in kinds.items():
            period = f"{self.cadence / HOUR:g}hourly.{year.number:04}"
            name = f"{self.source_name}.{kind}.{SCHEME}_v{SCHEME_VERSION}.{period}.nc4"
            path, receipt = self.store.parent / name, receipt_path(self.store, name)
            if not (path.exists() and receipt.exists() and receipt.read_text() == _receipt(path, basis)):
                try:
                    with replacing(path) as scratch, HDF5_LOCK:
                        write(scratch, year)
                except RuntimeError as error:
                    raise ArdaskError(f"{path}: could not be written ({error}); is there space on the disk?") from None
                receipt.write_text(_receipt(path, basis))
            paths.append(path)
        return paths

    def _write_tags(self, path: Path, year: Year) -> None:
        window = self.window
        box = np.ix_(window.rows, window.columns)
        whole = np.zeros((len(window.lat), len(window.lon)), np.int8)
        with netCDF4.Dataset(path, "w") as file:
            tags = _create(file, _TAGS, np.int8, MISSING, year.timeline, window.lat, window.lon)
            tags.description = "binary indicator of atmospheric river"
            tags.scheme, tags.version = SCHEME, SCHEME_VERSION
            mask = file.createVariable("ar_binary_mask", np.int8, ("lat", "lon"), zlib=True, complevel=_DEFLATE)
            mask.description = "1 where the scheme looks for atmospheric rivers"
            whole[box] = 1
            mask[:] = whole
        invalid = np.full_like(whole, MISSING)

        def on_the_whole_grid(cells: NDArray[np.float32]) -> NDArray[np.int8]:
            unseen = np.isnan(cells)
            whole[box] = np.where(unseen, np.int8(MISSING), cells >= self.threshold)
            return invalid if unseen.all() else whole

        _write_maps(path, _TAGS, len(year.timeline), map(on_the_whole_grid, self._cells(year)))

    def _write_probabilities(self, path: Path, year: Year) -> None:
        grid = self.window.grid
        with netCDF4.Dataset(path, "w") as file:
            variable = _create(file, _PROBABILITY, np.float32, np.nan, year.timeline, grid.lat, grid.lon)
            variable.setncatts({"description": "probability of an atmospheric river", "threshold": self.threshold})
        _write_maps(path, _PROBABILITY, len(year.timeline), self._cells(year))

    def _cells(self, year: Year) -> Iterator[NDArray[np.float32]]:
        """Each step's probabilities in the box, on the input's grid."""
        footprint, end = open_array(self.store, "footprint"), year.first_row + len(year.timeline)
        for start in range(year.first_row, end, footprint.chunks[0]):
            for stored in footprint[start : min(start + footprint.chunks[0], end)]:
                yield self.working_grid.convert(unpack(stored[None]), self.window.grid)[0]


def _write_maps(path: Path, name: str, steps: int, maps: Iterable[NDArray[Any]]) -> None:
    """zlib-ng writes the same format as HDF5's own zlib, and a mostly empty map fifteen times as fast."""
    with h5py.File(path, "r+", locking=False) as file:
        variable = file[name]
        variable.resize(steps, axis=0)
        for step, one in enumerate(maps):
            variable.id.write_direct_chunk((step, 0, 0), zlib_ng.compress(one.data, _DEFLATE))


def receipt_path(store: Path, mask_name: str) -> Path:
    return store / f".{mask_name}.receipt"


def _receipt(path: Path, basis: str) -> str:
    return f"{basis} {zlib_ng.crc32(path.read_bytes())}"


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
    storage = {"zlib": True, "complevel": _DEFLATE, "shuffle": False, "chunksizes": (1, len(lat), len(lon))}
    return file.createVariable(name, dtype, tuple(axes), fill_value=fill, **storage)
