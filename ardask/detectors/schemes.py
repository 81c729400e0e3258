"""The schemes that need only each step's IVT, and the list of all."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.choices import BARD, PERSISTENCE, REID, TEMPEST
from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.grid import Grid
from ardask.core.types import Maps, Rows
from ardask.core.words import counted
from ardask.detectors.bard_parameters import COLUMNS, SUMMARY, read_parameter_sets
from ardask.detectors.interface import Footprint, Tagger
from ardask.detectors.relative import GuanWaliser, Mundhenk, Wille, WilleIwv
from ardask.detectors.scheme import Scheme, Setting, has_room, remarks_on_room, require_room
from ardask.engine.stage import Block, Output
from ardask.fields.quantities import CELL_PERSISTENCE, IVT
from ardask.kernels import bard, ellipses, merging, ridges
from ardask.kernels.runs import beside, components, geometry_of, paint
from ardask.kernels.shares import MISSING
from ardask.reading.streams import Arrays
from ardask.tabular.tables import Table, write_csv

PARAMETERS_COPY = "catalogue.members.csv"  # a catalogue's own copy, in its folder
_CUT = "cut_and_rejected"


class _FromTransport(Tagger):
    @property
    def reads(self) -> Collection[str]:
        return [IVT.key]


@dataclass(frozen=True)
class _Tagging(_FromTransport):
    footprint: Footprint
    tag: Callable[[Maps], NDArray[Any]]  # one map

    def __call__(self, block: Block) -> Arrays:
        cells = np.empty(block.fields[IVT.key].shape, self.footprint.dtype)
        for of_step, ivt in zip(cells, block.fields[IVT.key], strict=True):
            of_step[:] = self.tag(np.ascontiguousarray(ivt))
        return self.packed(cells)


class Persistence(Scheme):
    key, paper = PERSISTENCE, "ardask's own scheme, unpublished"
    # For each ramp, the settings at which its weight is 0 and 1.
    _RAMPS: ClassVar = {
        "length": ("length_from_km", "length_to_km"),
        "ratio": ("ratio_from", "ratio_to"),
        "width": ("width_from_km", "width_to_km"),
        "lat": ("lat_from", "lat_to"),
        "ivt": ("ivt_from", "ivt_to"),
    }
    known: ClassVar = {
        "length_from_km": Setting(1000, 0, 40_000),
        "length_to_km": Setting(2000, 0, 40_000),
        "ratio_from": Setting(2, 0, 1000),
        "ratio_to": Setting(3, 0, 1000),
        "width_from_km": Setting(2000, 0, 40_000),
        "width_to_km": Setting(1000, 0, 40_000),
        "lat_from": Setting(15, 0, 90),
        "lat_to": Setting(25, 0, 90),
        "ivt_from": Setting(250, 0, 10_000),
        "ivt_to": Setting(450, 0, 10_000),
        "least_persistence": Setting(0.1, 0.001, 5),
    }

    def __init__(self, settings: Mapping[str, Any], parameters: Table | None = None) -> None:
        super().__init__(settings, parameters)
        for ends in self._RAMPS.values():
            low, high = sorted(ends, key=lambda end: self.known[end].default)
            if self.settings[low] >= self.settings[high]:
                raise ArdaskError(
                    f"{low} ({self.settings[low]:g}) must be under {high} ({self.settings[high]:g}); "
                    "a ramp's weight is 0 at its 'from' and 1 at its 'to', so set both"
                )

    @property
    def ramps(self) -> merging.Ramps:
        return merging.Ramps(**{ramp: (self.settings[a], self.settings[b]) for ramp, (a, b) in self._RAMPS.items()})

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return (
            "The scheme persistence is ardask's own. It is unpublished, and was fitted to and tried on simulated data. "
            "Schemes differ widely in what they call an AR, so check a result that matters with a published one.",
            [],
        )

    def footprint(self, grid: Grid) -> Footprint:
        return Footprint(grid, self.settings["least_persistence"], merging.UNIT, quantity=CELL_PERSISTENCE)

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        if self._is_too_small(grid):
            return [
                f"No AR could be seen whole in so small a domain, so every cell with IVT over "
                f"{self.settings['ivt_from']:g} is left unknown. Run the model's outer domain."
            ]
        return remarks_on_room(grid, self.settings["length_to_km"])

    def _is_too_small(self, grid: Grid) -> bool:
        """A model's nest cannot be downloaded wider, as a box can, so it is not refused."""
        return bool(grid.own_cells) and not has_room(grid, self.settings["length_from_km"])

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        if self._is_too_small(grid):
            return _Tagging(self.footprint(grid), partial(_unknown_where_strong, self.settings["ivt_from"]))
        require_room(grid, self.settings["length_from_km"])
        footprint, sphere = self.footprint(grid), merging.sphere_of(grid)
        return _Tagging(footprint, partial(merging.persistence, sphere=sphere, ramps=self.ramps, least=footprint.least))


def _unknown_where_strong(least: float, ivt: Maps) -> NDArray[np.int8]:
    return np.where(ivt <= least, np.int8(0), np.int8(MISSING))


class Bard(Scheme):
    key, paper = BARD, "TECA-BARD (O'Brien et al. 2020, Geosci. Model Dev. 13, 6131)"
    known: ClassVar = {"probability": Setting(2 / 3, 1e-6, 1)}
    on_missing_cells = " bard needs every cell within 80 degrees of the equator; --scheme persistence does not."
    _RADIUS = 6378.137

    def __init__(self, settings: Mapping[str, Any], parameters: Table | None = None) -> None:
        super().__init__(settings)
        self.parameter_sets = np.array(
            sorted(read_parameter_sets(SUMMARY if parameters is None else parameters).tolist())
        )

    @cached_property
    def is_summary(self) -> bool:
        return self.parameter_sets.tolist() == sorted(read_parameter_sets(SUMMARY).tolist())

    @property
    def name(self) -> str:
        return f"{super().name}-summary" if self.is_summary else super().name

    @property
    def threshold(self) -> float:
        return self.settings["probability"]

    @property
    def identity(self) -> Mapping[str, Any]:
        return {
            **super().identity,
            "ensemble": hashlib.sha256(self.parameter_sets.astype("<f4").tobytes()).hexdigest()[:16],
        }

    @property
    def record(self) -> Mapping[str, str | float]:
        what = (
            "ardask's summary of the published ensemble" if self.is_summary else f"given, {self.identity['ensemble']}"
        )
        return {**super().record, "ensemble": f"{counted(len(self.parameter_sets), 'member')}: {what}"}

    def keep(self, folder: Path) -> None:
        write_csv(pd.DataFrame(self.parameter_sets, columns=COLUMNS), folder / PARAMETERS_COPY)

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        if not grid.is_global:
            raise UnfitError(
                f"bard ranks IVT over the whole globe, and this input ({grid}) is regional; "
                "use --scheme persistence, or give global files"
            )
        ensemble = bard.ensemble_on(self.parameter_sets, grid)
        polar = np.abs(grid.lat) >= bard.POLAR_LATITUDE
        tag = partial(bard.votes, ensemble=ensemble, geometry=geometry_of(grid, self._RADIUS), polar=polar)
        return _Tagging(Footprint(grid, self.threshold, len(self.parameter_sets)), tag)


class Tempest(Scheme):
    key, paper = TEMPEST, "TempestExtremes (Ullrich et al. 2021, Geosci. Model Dev. 14, 5023)"
    known: ClassVar = {
        "laplacian": Setting(-20_000, -1e7, -1),
        "radius_deg": Setting(10, 0.5, 45),
        "least_lat": Setting(15, 0, 90),
        "least_area_km2": Setting(400_000, 0, 5.1e8),
    }
    _RADIUS = 6371.22

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        settings = self.settings
        if np.ptp(np.diff(grid.lon)) > 0.02 * grid.spacing[1]:
            raise UnfitError("tempest needs evenly spaced longitudes; regrid the input, or use another --scheme")
        ring, coverage = ridges.ring_of(grid, settings["radius_deg"])
        if not (coverage & (ring.weights.max(axis=1, keepdims=True) > 0)).any():
            raise UnfitError(
                f"tempest compares each cell with others {settings['radius_deg']:g} degrees away, and no cell of this "
                f"input ({grid}) has them; give a wider area or a finer grid, or use --scheme persistence"
            )
        tag = partial(
            ridges.ridges,
            ring=ring,
            sought=coverage & (np.abs(grid.lat) >= settings["least_lat"])[:, None],
            highest=settings["laplacian"],
            least_area=settings["least_area_km2"],
            geometry=geometry_of(grid, self._RADIUS),
        )
        return _Tagging(Footprint(grid, self.threshold, 1, None if coverage.all() else coverage), tag)


class Reid(Scheme):
    key, paper = REID, "Reid et al. (2020, J. Geophys. Res. Atmos. 125)"
    known: ClassVar = {
        "ivt": Setting(250, 1, 10_000),
        "least_length_km": Setting(2000, 0, 40_000),
        "least_ratio": Setting(2, 1, 1000),
        "least_angle_deg": Setting(10, 0, 90),
        "least_lat": Setting(5, 0, 90),
    }

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        return _Ellipses(Footprint(grid, self.threshold, 1), self.settings)

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        if not (cut := arrays[_CUT][rows]).any():
            return []
        return [
            f"Cut by the edge of the input and rejected: {counted(cut.sum(), 'component')} of high IVT, at "
            f"{counted(np.count_nonzero(cut), 'step')}. Whole, some may be ARs; --scheme persistence loses fewer."
        ]


@dataclass(frozen=True)
class _Ellipses(_FromTransport):
    footprint: Footprint
    settings: Mapping[str, float]

    @property
    def outputs(self) -> Mapping[str, Output]:
        cut = Output((), np.int32, {"long_name": "components that the edge of the input cuts, and the rule rejects"})
        return {**super().outputs, _CUT: cut}

    def __call__(self, block: Block) -> Arrays:
        tags, cut = zip(*map(self._judge, block.fields[IVT.key]), strict=True)
        return self.packed(np.stack(tags)) | {_CUT: np.array(cut)}

    def _judge(self, field: Maps) -> tuple[NDArray[np.int8], int]:
        grid, settings, periodic = self.footprint.grid, self.settings, bool(self.footprint.grid.periodic)
        runs, count = components(field > np.float64(settings["ivt"]), True, periodic)
        shape = ellipses.ellipses(runs, count, grid)
        is_ar = (shape.length > settings["least_length_km"]) & (shape.long >= settings["least_ratio"] * shape.short)
        is_ar &= (shape.angle > settings["least_angle_deg"]) & (np.abs(shape.lat) > settings["least_lat"])
        # The shape of a component that runs into missing cells is unknown.
        missing = np.isnan(field)
        is_open = beside(runs, count, missing, periodic, np.zeros(4, bool))
        is_cut = beside(runs, count, grid.beyond, periodic, grid.edges)
        tags = missing * np.int8(MISSING)
        paint(runs, np.where(is_open, MISSING, is_ar), tags)
        return tags, int((is_cut & ~is_ar & ~is_open).sum())


SCHEME_CLASSES: dict[str, type[Scheme]] = {
    scheme.key: scheme for scheme in (Persistence, Bard, Tempest, Reid, GuanWaliser, Mundhenk, Wille, WilleIwv)
}
