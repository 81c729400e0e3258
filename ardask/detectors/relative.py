"""The schemes that judge a step against its climate."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.climate.days import days_of_year, waves, year_length
from ardask.climate.file import ANOMALIES, CYCLE, LEVELS, POLEWARD, STEPS, VAPOUR, Climatology, Limits
from ardask.climate.making import kind_of_steps
from ardask.core.choices import GUAN_WALISER, MUNDHENK, WILLE, WILLE_IWV
from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.files import replacing
from ardask.core.grid import Grid
from ardask.core.provenance import public_name
from ardask.core.types import Bools, Rows
from ardask.detectors.interface import Footprint, Tagger
from ardask.detectors.scheme import Scheme, Setting, remarks_on_room, require_room
from ardask.engine.stage import Block
from ardask.fields.quantities import FLUX, IWV, NORTH_IVT, Quantity
from ardask.formats.stores import CLIMATOLOGY_COPY
from ardask.kernels import guan_waliser, mundhenk, walking, wille
from ardask.reading.source import Source
from ardask.reading.streams import Arrays


class RelativeScheme(Scheme):
    variables: ClassVar[tuple[str, ...]]  # of a climatology
    departures: ClassVar[str]  # from its authors' program
    climatology: Climatology  # set once the input is known

    @property
    def identity(self) -> Mapping[str, Any]:
        return {**super().identity, "climatology": self.climatology.digest}

    @property
    def record(self) -> Mapping[str, str | float]:
        return {**super().record, "climatology": str(self.climatology)}

    @property
    def credentials(self) -> tuple[str, list[pd.DataFrame]]:
        return f"{super().credentials[0]}\n\n{self.departures}", []

    def admit(self, source: Source) -> Source:
        source, climatology = super().admit(source), self.climatology
        climatology.require_months(np.unique(source.timeline.field("month")).tolist())
        given = kind_of_steps(source)
        made = climatology.data.attrs.get(STEPS, given)
        if made != given:
            raise ArdaskError(
                f"{climatology.name}: was made from steps that are {made}, and this input's are {given}, which have "
                "other percentiles; make one from steps like the input's"
            )
        return source

    def keep(self, folder: Path) -> None:
        copy = folder / CLIMATOLOGY_COPY
        if self.climatology.name != public_name(str(copy)):
            with replacing(copy) as scratch:
                self.climatology.write(scratch)

    def _limits(self, folder: Path | None) -> Limits:
        return self.climatology.maps(self.variables[0], folder / CLIMATOLOGY_COPY if folder else None)

    @abstractmethod
    def _reach(self, grid: Grid) -> Bools | None:
        """Its coverage of a whole box. That needs no climatology, so a refusal comes before one is made."""


class _FromFlux(Tagger):
    @property
    def reads(self) -> Collection[str]:
        return [one.key for one in FLUX]

    def steps(self, block: Block) -> Any:
        """Each step's IVT and components."""
        return zip(*(np.ascontiguousarray(block.fields[one.key]) for one in FLUX), strict=True)


class GuanWaliser(RelativeScheme):
    key, paper = GUAN_WALISER, "tARget version 4 (Guan and Waliser 2024, Sci. Data 11)"
    needs = FLUX
    variables = (LEVELS,)
    known: ClassVar = {
        "least_length_km": Setting(2000, 0, 40_000),
        "least_ratio": Setting(2, 0, 1000),
        "least_poleward_km": Setting(1000, 0, 40_000),
    }
    departures = (
        "Unlike its authors' program, ardask trims an axis only at the true edges of a map, marks as missing what "
        "missing cells leave open, and does its own tracking."
    )

    def _reach(self, grid: Grid) -> None:
        require_room(grid, self.settings["least_length_km"])

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        return remarks_on_room(grid, self.settings["least_length_km"])

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        rule = guan_waliser.Rule(*self.settings.values())
        return _Walking(Footprint(grid, self.threshold, 1), self._limits(folder), walking.globe_of(grid), rule)


@dataclass(frozen=True)
class _Walking(_FromFlux):
    footprint: Footprint
    limits: Limits
    globe: walking.Globe
    rule: guan_waliser.Rule

    def __call__(self, block: Block) -> Arrays:
        beyond = self.footprint.grid.beyond
        tags = [
            guan_waliser.tags_of(ivt, east, north, self.limits.of(month), beyond, self.globe, self.rule)
            for (ivt, east, north), month in zip(self.steps(block), block.timeline.field("month"), strict=True)
        ]
        return self.packed(np.stack(tags))


class Mundhenk(RelativeScheme):
    key, paper = MUNDHENK, "Mundhenk et al. (2016, J. Climate 29, 4885), in ARTMIP's version 3"
    needs = FLUX
    variables = (CYCLE, ANOMALIES)
    known: ClassVar = {
        "least_area_km2": Setting(300_000, 0, 5.1e8),
        "least_length_km": Setting(1400, 0, 40_000),
        "least_ratio": Setting(1.4, 0, 1000),
    }
    departures = (
        "Unlike its authors' program, ardask joins components across the seam of longitude, and marks as missing a "
        "component that touches missing cells."
    )

    def _reach(self, grid: Grid) -> None:
        require_room(grid, self.settings["least_length_km"])
        if any(
            np.ptp(np.diff(axis)) > 0.05 * spacing
            for axis, spacing in zip((grid.lat, grid.lon), grid.spacing, strict=True)
        ):
            raise UnfitError("mundhenk measures in cells, which must be evenly spaced; regrid, or use another --scheme")

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        return remarks_on_room(grid, self.settings["least_length_km"])

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        limits = self.climatology.data[ANOMALIES].to_numpy().astype(np.float64)
        rule = mundhenk.Rule(grid.lat, *mundhenk.cell_sides(grid), bool(grid.periodic), limits, *self.settings.values())
        return _Anomalous(Footprint(grid, self.threshold, 1), self._limits(folder), rule)


@dataclass(frozen=True)
class _Anomalous(_FromFlux):
    footprint: Footprint
    cycle: Limits
    rule: mundhenk.Rule

    def __call__(self, block: Block) -> Arrays:
        terms = np.where(self.footprint.grid.beyond, np.float32(0), self.cycle.of(None))
        length = year_length(block.timeline.calendar)
        days, places = np.unique(days_of_year(block.timeline)[0], return_inverse=True)
        # A day at a time, so that its sums are rounded alike whatever days come with it.
        cycles = [np.tensordot(one, terms, 1) for one in waves(days, length, len(terms)).astype(np.float32)]
        tags = [
            mundhenk.tags_of(ivt, east, north, cycles[place], self.rule)
            for (ivt, east, north), place in zip(self.steps(block), places, strict=True)
        ]
        return self.packed(np.stack(tags))


class Wille(RelativeScheme):
    key, paper = WILLE, "Wille et al. (2021, J. Geophys. Res. Atmos. 126), version 2.4"
    needs: ClassVar[tuple[Quantity, ...]] = (NORTH_IVT,)
    variables: ClassVar[tuple[str, ...]] = (POLEWARD,)
    known: ClassVar = {
        "north_from_lat": Setting(37.5, 0, 90),
        "south_from_lat": Setting(37.5, 0, 90),
        "to_lat": Setting(85, 0, 90),
        "least_span_deg": Setting(20, 0, 90),
        "widest_gap_deg": Setting(20, 0, 360),
    }
    departures = (
        "As in its authors' program, an AR may be in pieces, each of which is an object here; and high values all "
        "round a pole, with no gap of 20 degrees, are not tagged. Unlike it, ardask marks as missing what missing "
        "cells leave open."
    )

    def _bands(self, grid: Grid) -> list[wille.Band]:
        """The band of each hemisphere in which the grid has room for an AR."""
        bands, settings = [], self.settings
        for sign, start in ((-1, settings["south_from_lat"]), (1, settings["north_from_lat"])):
            rows = np.flatnonzero((sign * grid.lat >= start) & (sign * grid.lat <= settings["to_lat"]))[::sign].copy()
            lat = np.abs(grid.lat[rows])
            if len(rows) and np.ptp(lat) > settings["least_span_deg"]:
                factor = float(sign if self.needs == (NORTH_IVT,) else 1)
                limits = settings["least_span_deg"], settings["widest_gap_deg"]
                bands.append(wille.Band(rows, lat, grid.lon, bool(grid.periodic), factor, *limits))
        if not bands:
            raise UnfitError(
                f"{self.key} looks for ARs that span over {settings['least_span_deg']:g} degrees of latitude between "
                f"{min(settings['south_from_lat'], settings['north_from_lat']):g} and {settings['to_lat']:g}, and none "
                f"could fit in this input ({grid}); give that whole band"
            )
        return bands

    def _reach(self, grid: Grid) -> Bools:
        covered = np.zeros(grid.shape, bool)
        covered[np.concatenate([band.rows for band in self._bands(grid)])] = True
        return covered

    def remarks(self, grid: Grid, arrays: Mapping[str, Any], rows: Rows) -> list[str]:
        settings, spacing = self.settings, 1.5 * grid.spacing[0]
        starts = [
            settings["north_from_lat" if grid.lat[band.rows[0]] > 0 else "south_from_lat"] for band in self._bands(grid)
        ]
        if all(
            band.lat[0] < start + spacing and band.lat[-1] > settings["to_lat"] - spacing
            for band, start in zip(self._bands(grid), starts, strict=True)
        ):
            return []
        return [
            f"The input has only a part of the band from {min(starts):g} to {settings['to_lat']:g} degrees, so ARs "
            "that reach beyond it are cut short, and their frequency is too low. Give the whole band."
        ]

    def _fit(self, grid: Grid, folder: Path | None) -> Tagger:
        coverage = self._reach(grid)
        footprint = Footprint(grid, self.threshold, 1, None if coverage.all() else coverage)
        return _Polar(footprint, self.needs[0].key, self._limits(folder), self._bands(grid))


class WilleIwv(Wille):
    key, needs, fields, variables = WILLE_IWV, (IWV,), (IWV, *FLUX), (VAPOUR,)


@dataclass(frozen=True)
class _Polar(Tagger):
    footprint: Footprint
    field: str
    limits: Limits
    bands: list[wille.Band]

    @property
    def reads(self) -> Collection[str]:
        return [self.field]

    def __call__(self, block: Block) -> Arrays:
        maps: NDArray[Any] = np.ascontiguousarray(block.fields[self.field])
        tags = np.zeros(maps.shape, np.int8)
        for mask, field, month in zip(tags, maps, block.timeline.field("month"), strict=True):
            for band in self.bands:
                wille.tag_band(field, self.limits.of(month), band, mask)
        return self.packed(tags)
