"""A catalogue's yearly files of maps, in ARTMIP's format and on the input's own grid, and each year's counts."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

import h5py
import netCDF4
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from ardask.catalogue.dimensions import Dimensions
from ardask.catalogue.frequency import describe_file, save_counts, write_coords
from ardask.catalogue.objects import INSIDE, MASK
from ardask.catalogue.receipts import our_file
from ardask.catalogue.tags import ATTRIBUTES, Painter
from ardask.catalogue.tracks import TrackNumbers
from ardask.core.files import ResultFile, naming_write_errors
from ardask.core.timeline import Timeline
from ardask.core.types import Rows
from ardask.detectors.interface import FOOTPRINT
from ardask.engine.ledger import digests
from ardask.engine.revising import EDITION
from ardask.engine.store import Store
from ardask.fields.quantities import COVERAGE, TAGS
from ardask.formats.containers import library_lock
from ardask.grids.window import Cutout, Window, window_in
from ardask.kernels.shares import MISSING
from ardask.kernels.spans import painted
from ardask.reading.source import Source

VERSION = "1"
TAG_FILES, TRACK_FILES = "ar_tag", "ar_track"  # The files of the cells' values are named for their quantity.
# ARTMIP's format names level 4. Any reader inflates the quicker level too, at which the maps are in fact packed.
_DEFLATE: Final = 4
_QUICKER = 2


def mask_files(folder: Path, kind: str = "ar_*") -> list[Path]:
    return sorted(folder.glob(f"*.{kind}.ardask*_v*.nc4"))


def mask_form(source: Source, name: str | None, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The masks' name and axes, as JSON: those of the earliest step that the catalogue has ever been given."""
    window, first = source.reference.window, int(source.timeline.seconds.min())
    coords = window.coords() if isinstance(window, Cutout) else {}
    axes = {name: [values.dtype.name, values.tolist()] for name, (_, values, _) in coords.items()}
    form = (
        earlier if earlier and earlier["time"] <= first else {"time": first, "name": _source_name(source), "axes": axes}
    )
    return {**form, "chosen_name": name or earlier.get("chosen_name")}


def window_of(form: Mapping[str, Any], source: Source) -> Window:
    if not form["axes"]:
        return source.reference.window
    lat, lon = (np.array(values, dtype) for dtype, values in (form["axes"]["lat"], form["axes"]["lon"]))
    return window_in(source.region.box, lat, lon)


def _source_name(source: Source) -> str:
    """The first word of the input's name, such as MERRA2, as ARTMIP starts its file names."""
    stem = os.path.basename(source.reference.path) if os.sep in source.reference.path else ""
    # Digits belong to the word unless they are a year or a date.
    match = re.match(r"[A-Za-z]+(\d{1,3}(?!\d)[A-Za-z]*)*", stem)
    if "MERRA" in stem:
        return "MERRA2"
    return match[0][:32] if match else source.quantities[0].key


@dataclass(frozen=True)
class Year:
    """The steps of one set of files. A forecast has a set for each issue."""

    name: str
    rows: Rows
    timeline: Timeline
    dimensions: Dimensions
    numbers: TrackNumbers | None


def years_of(timeline: Timeline, numbers: TrackNumbers | None) -> list[Year]:
    groups = timeline.issues.seconds if timeline.is_forecast else timeline.field("year")
    years = []
    for value, index in pd.RangeIndex(len(timeline)).groupby(groups).items():
        rows = index.to_numpy()
        steps = timeline[rows]
        name = re.sub(r"\D", "", steps[:1].issues.iso()[0])[:10] if timeline.is_forecast else f"{value:04}"
        years.append(Year(name, rows, steps, Dimensions.of(steps, timeline), numbers))
    return years


@dataclass(frozen=True)
class MaskWriter:
    store: Store
    source_name: str
    scheme: str
    period: str  # such as 3hourly
    painter: Painter
    record: Mapping[str, Any]  # global attributes

    def __call__(self, year: Year) -> list[Path]:
        """Write whichever of a year's files no receipt shows to be whole and up to date."""
        ledger, window = self.store.ledger(year.rows), self.painter.window
        parts = (
            ledger["key"],
            digests(ledger) + ledger["sketch"]["is_summed"],
            ledger["context"][:, 0],
            *((window.lat, window.lon) if isinstance(window, Cutout) else (np.array(window.signature),)),
            self.painter.covered(),
            np.array([*year.dimensions.places]),
            *year.dimensions.axes.values(),
        )
        revisions = (self.record.get("revisions", "") + self.record.get(EDITION, "")).encode()
        basis = hashlib.sha256(b"".join([revisions, *(one.tobytes() for one in parts)])).hexdigest()
        bases = {TAG_FILES: basis}
        if self.painter.probabilities:
            bases[self.painter.footprint.quantity.key] = basis
        if year.numbers:
            bases[TRACK_FILES] = f"{basis} {zlib_ng.crc32(year.numbers.at(year.rows).data)}"
        name = f"{self.source_name}.{{}}.{self.scheme}_v{VERSION}.{self.period}.{year.name}.nc4"
        files = {kind: our_file(self._folder, name.format(kind)) for kind in bases}
        path = counts_path(self.store, year)
        counted = ResultFile(path, "counts")
        with naming_write_errors(files[TAG_FILES].path):
            for kind, file in files.items():
                if not _is_current(file, bases[kind]):
                    with file.writing({"basis": bases[kind]}) as scratch:
                        self._write(kind, scratch, year)
        if not _is_current(counted, basis):
            steps = zip(self._steps(MASK, year), self._steps(INSIDE, year), strict=True)
            save_counts(path, year.timeline, steps, self.painter.box.shape)
            counted.adopt({"basis": basis})
        return [file.path for file in files.values()]

    @property
    def _folder(self) -> Path:
        return self.store.path.parent

    def write_coverage(self) -> Path:
        file = our_file(self._folder, f"{self.source_name}.ar_mask.{self.scheme}_v{VERSION}.nc4")
        with file.writing() as scratch, library_lock(), netCDF4.Dataset(scratch, "w") as dataset:
            describe_file(dataset, "Where the scheme looks for atmospheric rivers", self.record)
            write_coords(dataset, self.painter.window.coords())
            self._add_coverage(dataset)
        return file.path

    def _add_coverage(self, file: Any) -> None:
        window = self.painter.window
        _add_dimensions(file, window)
        coverage = file.createVariable(COVERAGE.key, np.int8, window.dims, zlib=True, complevel=_DEFLATE)
        coverage.setncatts(ATTRIBUTES[COVERAGE.key] | window.attributes)
        coverage[:] = self.painter.coverage()

    def _steps(self, name: str, year: Year) -> Iterator[NDArray[Any]]:
        return (one for part in self.store.arrays[name].parts(year.rows) for one in part)

    def _write(self, kind: str, path: Path, year: Year) -> None:
        with library_lock(), self._layer(kind, path, year) as (variable, maps):
            for *place, cells in zip(*year.dimensions.places.values(), maps, strict=True):
                # zlib-ng writes the same format as HDF5's own zlib, and a mostly empty map fifteen times as fast.
                variable.write_direct_chunk((*place, *[0] * cells.ndim), zlib_ng.compress(cells.data, _QUICKER))

    def _tags(self, year: Year) -> Iterator[NDArray[np.int8]]:
        for spans, seconds in zip(self._steps(MASK, year), year.timeline.seconds.tolist(), strict=True):
            tags = painted(spans, np.sign(spans[:, 2]).astype(np.int8), self.painter.box.shape)
            yield self.painter.placed(tags, seconds)

    def _tracks(self, year: Year) -> Iterator[NDArray[np.int32]]:
        assert year.numbers
        for step, spans, seconds in zip(
            year.rows, self._steps(MASK, year), year.timeline.seconds.tolist(), strict=True
        ):
            tracks = np.concatenate([[0], year.numbers.of(step, step + 1), [MISSING]], dtype=np.int32)
            yield self.painter.window.placed(
                self.painter.within_coverage(painted(spans, tracks[spans[:, 2]], self.painter.box.shape)), 0, seconds
            )

    def _values(self, year: Year, window: Window) -> Iterator[NDArray[np.float32]]:
        footprint = self.painter.footprint
        steps = self._steps(FOOTPRINT if footprint.unit > 1 else MASK, year)
        for packed, seconds in zip(steps, year.timeline.seconds.tolist(), strict=True):
            if footprint.unit == 1:
                packed = painted(packed, np.sign(packed[:, 2]).astype(footprint.dtype), footprint.grid.shape)
            yield window.placed(self.painter.values(packed), np.nan, seconds)

    @contextmanager
    def _layer(self, kind: str, path: Path, year: Year) -> Iterator[tuple[Any, Iterator[NDArray[Any]]]]:
        painter, window, of_values = self.painter, self.painter.window, self.painter.footprint.quantity.key
        # A model's probabilities, in a box that is a small part of the grid, are written for the box alone.
        if (
            kind == of_values
            and isinstance(window, Cutout)
            and (len(window.rows) < len(window.lat) or len(window.columns) < len(window.lon) - 1)
        ):
            window = Cutout.of(window.grid)
        layers: dict[str, tuple[str, Any, float, Iterator[NDArray[Any]]]] = {
            TAG_FILES: (TAGS.key, np.int8, MISSING, self._tags(year)),
            of_values: (of_values, np.float32, np.nan, self._values(year, window)),
            TRACK_FILES: (TRACK_FILES, np.int32, MISSING, self._tracks(year)),
        }
        name, dtype, fill, maps = layers[kind]
        with netCDF4.Dataset(path, "w") as file:
            describe_file(file, "Atmospheric rivers at each step", self.record)
            dimensions = year.dimensions
            dimensions.write(file)
            _add_dimensions(file, window)
            write_coords(file, window.coords(dimensions.axes["time"]))
            chunk = (*[1] * len(dimensions.places), *window.shape)
            storage: Any = {"zlib": True, "complevel": _DEFLATE, "shuffle": False, "chunksizes": chunk}
            variable = file.createVariable(name, dtype, (*dimensions.places, *window.dims), fill_value=fill, **storage)
            names = " ".join(filter(None, (one.get("coordinates") for one in (dimensions.scalars, window.attributes))))
            variable.setncatts(window.attributes | ({"coordinates": names} if names else {}))
            variable.setncatts(ATTRIBUTES.get(name, {"long_name": "track", "description": "number of the track, or 0"}))
            variable.setncatts({"scheme": self.scheme, "version": VERSION, "threshold": painter.footprint.threshold})
            if kind == TAG_FILES and not window.grid.moves:
                self._add_coverage(file)
        with h5py.File(path, "r+", locking=False) as file:
            variable = file[name]
            variable.resize(dimensions.shape[-1], axis=len(dimensions.shape) - 1)
            yield variable.id, maps


def _add_dimensions(file: Any, window: Window) -> None:
    for dim, size in zip(window.dims, window.shape, strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, size)


def counts_path(store: Store, year: Year) -> Path:
    return store.path / f".monthly-counts.{year.name}"


def _is_current(file: ResultFile, basis: str) -> bool:
    return file.notes.get("basis") == basis and file.is_as_noted
