"""Yearly masks in ARTMIP's format, on the input's own grid."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import h5py
import netCDF4
import numpy as np
from numpy.typing import NDArray
from xarray.backends.locks import HDF5_LOCK
from zlib_ng import zlib_ng

from ardask.catalogue.tags import COVERAGE_ATTRIBUTES, MISSING, TAG_ATTRIBUTES, Painter
from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.grid import Grid
from ardask.core.provenance import ardask_version
from ardask.core.region import Box
from ardask.core.timeline import HOUR, UNITS, Timeline
from ardask.detectors.interface import FOOTPRINT
from ardask.engine.store import Store
from ardask.reading.field import Window
from ardask.reading.quantities import COVERAGE, PROBABILITY, TAGS
from ardask.reading.source import Rows, Source

SCHEME, SCHEME_VERSION = "ardask", "1"
MASKS = f"*.ar_*.{SCHEME}_v*.nc4"
_DEFLATE: Final = 4


def mask_form(source: Source, name: str | None, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The masks' name and axes, as JSON: those of the earliest step that the catalogue has ever been given."""
    window, first = source.reference.window, int(source.timeline.seconds[0])
    axes = {"lat": window.lat, "lon": window.lon}
    form = {
        "time": first,
        "name": _source_name(source),
        "axes": {key: [one.dtype.name, one.tolist()] for key, one in axes.items()},
    }
    if earlier and earlier["time"] <= first:
        form = dict(earlier)
    return form | {"chosen_name": name or earlier.get("chosen_name")}


def window_of(form: Mapping[str, Any], box: Box) -> Window:
    lat, lon = (np.array(values, dtype) for dtype, values in (form["axes"]["lat"], form["axes"]["lon"]))
    return Window(lat, lon, *box.cut(lat, lon))


def _source_name(source: Source) -> str:
    """The first word of the input's name, such as MERRA2, as ARTMIP starts its file names."""
    stem = os.path.basename(source.reference.path) if os.sep in source.reference.path else ""
    match = re.match(r"[A-Za-z]+\d?(?!\d)|[A-Za-z]+", stem)
    return "MERRA2" if "MERRA" in stem else match[0][:32] if match else source.quantities[0].key


@dataclass(frozen=True)
class Year:
    number: int
    first_row: int
    timeline: Timeline

    @property
    def rows(self) -> Rows:
        return self.first_row + np.arange(len(self.timeline))


def years_of(timeline: Timeline) -> list[Year]:
    numbers, starts, counts = np.unique(timeline.field("year"), return_index=True, return_counts=True)
    return [
        Year(int(n), int(at), timeline[at : at + count]) for n, at, count in zip(numbers, starts, counts, strict=True)
    ]


@dataclass(frozen=True)
class MaskWriter:
    store: Store
    source_name: str
    painter: Painter
    cadence: int
    probabilities: bool
    record: Mapping[str, Any]  # global attributes

    def __call__(self, year: Year) -> list[Path]:
        """Write a year's files, unless a receipt shows that they are whole and up to date."""
        contexts = self.store.contexts(year.rows)
        axes = self.painter.window.lat, self.painter.window.lon
        basis = hashlib.sha256(b"".join(one.tobytes() for one in (year.timeline.seconds, contexts, *axes))).hexdigest()
        kinds = {"ar_tag": self._write_tags}
        if self.probabilities:
            kinds[PROBABILITY.key] = self._write_probabilities
        paths = []
        for kind, write in kinds.items():
            period = f"{self.cadence / HOUR:g}hourly.{year.number:04}"
            name = f"{self.source_name}.{kind}.{SCHEME}_v{SCHEME_VERSION}.{period}.nc4"
            path, receipt = self.store.path.parent / name, receipt_path(self.store.path, name)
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
        with self._create(path, TAGS.key, np.int8, MISSING, year.timeline, self.painter.window.whole) as file:
            file[TAGS.key].setncatts(TAG_ATTRIBUTES | {"scheme": SCHEME, "version": SCHEME_VERSION})
            mask = file.createVariable(COVERAGE.key, np.int8, ("lat", "lon"), zlib=True, complevel=_DEFLATE)
            mask.setncatts(COVERAGE_ATTRIBUTES)
            mask[:] = self.painter.coverage()
        _write_maps(path, TAGS.key, len(year.timeline), map(self.painter.tags, self._footprints(year)))

    def _write_probabilities(self, path: Path, year: Year) -> None:
        with self._create(path, PROBABILITY.key, np.float32, np.nan, year.timeline, self.painter.window.grid) as file:
            threshold = self.painter.footprint.threshold
            file[PROBABILITY.key].setncatts(
                {"description": "probability of an atmospheric river", "threshold": threshold}
            )
        _write_maps(path, PROBABILITY.key, len(year.timeline), map(self.painter.probabilities, self._footprints(year)))

    def _footprints(self, year: Year) -> Iterator[NDArray[np.uint8]]:
        for part in self.store.arrays[FOOTPRINT].parts(year.rows):
            yield from part

    def _create(self, path: Path, name: str, dtype: Any, fill: float, timeline: Timeline, grid: Grid) -> Any:
        file = netCDF4.Dataset(path, "w")
        file.setncatts({"Conventions": "CF-1.8", "source": f"ardask {ardask_version()}", **self.record})
        time = (
            timeline.seconds.astype(np.float64),
            {"standard_name": "time", "units": UNITS, "calendar": timeline.calendar},
        )
        axes = {"time": ("time", *time)} | grid.coords()
        for axis, values, attributes in axes.values():
            file.createDimension(axis, None if axis == "time" else len(values))
            file.createVariable(axis, values.dtype.newbyteorder("="), (axis,)).setncatts(attributes)
            file[axis][:] = values
        storage: Any = {"zlib": True, "complevel": _DEFLATE, "shuffle": False, "chunksizes": (1, *grid.shape)}
        file.createVariable(name, dtype, tuple(axes), fill_value=fill, **storage)
        return file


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
