"""Quantities that are made from others: IVT from its components, and IVT and IWV from levels."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.core.revisions import FROM_COMPONENTS, FROM_LEVELS
from ardask.core.types import Bools, Maps
from ardask.fields.levels import Levels, shared_levels
from ardask.fields.lineage import GROUND, LEVELS, Lineage
from ardask.fields.plausible import Checks, ImplausibleError
from ardask.fields.quantities import (
    AIR_PRESSURE,
    BASE_PRESSURE,
    EAST_IVT,
    EAST_WIND,
    HUMIDITY,
    IVT,
    IWV,
    NORTH_IVT,
    NORTH_WIND,
    SURFACE_PRESSURE,
    Quantity,
)
from ardask.formats.containers import UnsupportedError
from ardask.kernels.columns import SEA_LEVEL, integrate, integrate_along_ground, magnitude

_LOWEST_TOP, _DEEPEST_HOLD = 55_000, 10_000  # Pa, of levels whose pressure is a field
_ASSUMED = "assumed, since no surface pressure was given: 1000 hPa at sea, and on land by the lowest known level"


@dataclass(frozen=True)
class Recipe:
    """How one quantity is made. Once ``fitted``, it has an input's ``levels``, and the ``optional`` parts it holds."""

    makes: Quantity
    name: str  # under which it has a revision
    needs: tuple[Quantity, ...]
    optional: tuple[Quantity, ...] = ()
    levels: Levels = ()  # from the ground up

    @property
    def reads(self) -> tuple[Quantity, ...]:
        return (*self.needs, *self.optional)

    @property
    def on_levels(self) -> bool:
        return self.name == FROM_LEVELS

    @property
    def traits(self) -> Lineage:
        if not self.on_levels:
            return {}
        ground, levels = "the surface pressure", " ".join(map(str, self.levels))
        if SURFACE_PRESSURE not in self.optional:
            ground = "the lowest level, since no surface pressure was given" if self._are_numbered else _ASSUMED
        if self._are_numbered:
            levels = f"{len(self.levels)} model levels"
        elif self._are_hybrid:
            levels = f"{len(self.levels)} hybrid levels, from {self.levels[0].hpa:.0f} to {self.levels[-1].hpa:.0f} hPa"
        return {LEVELS: [levels], GROUND: [ground]}

    @property
    def _are_numbered(self) -> bool:
        return self.levels[0].number is not None

    @property
    def _are_hybrid(self) -> bool:
        return self.levels[0].sigma > 0

    def fitted(self, held: Mapping[Quantity, Collection[Any]]) -> Recipe:
        """This recipe, fitted to an input that holds these quantities, on these levels."""
        recipe = replace(self, levels=shared_levels({one: held[one] for one in self.needs}))
        usable = self.optional if recipe._are_numbered else (SURFACE_PRESSURE,)
        if recipe._are_numbered and AIR_PRESSURE not in held:
            raise UnsupportedError(
                "is on model levels, with neither their coefficients nor their pressure; give a file that has them, "
                "as GRIB does and cdo keeps, or download pressure levels or the vertically integrated vapour flux"
            )
        if recipe._are_hybrid and SURFACE_PRESSURE not in held:
            raise UnsupportedError(
                "is on hybrid model levels, which need the surface pressure; give that, or name it with --var ps=NAME"
            )
        return replace(recipe, optional=tuple(one for one in usable if one in held))

    def make(self, maps: Mapping[Quantity, NDArray[Any]], grid: Grid, integrals: dict[Any, Maps]) -> Maps:
        """Each ingredient is (time, lat, lon), or (time, level, lat, lon). The result is checked as they were.

        ``integrals`` is shared by the recipes for the same steps, so that none is taken twice.
        """
        parts = self._integrals(maps, grid, integrals) if self.on_levels else [maps[one] for one in self.needs]
        made = magnitude(*parts) if len(parts) == 2 else parts[0]
        try:
            Checks(self.makes, grid).require_size(made)
        except ImplausibleError as error:
            raise error.described(
                self.makes, f"made from its {' and '.join(one.title for one in self.needs)}"
            ) from None
        return made

    def _integrals(self, maps: Mapping[Quantity, NDArray[Any]], grid: Grid, known: dict[Any, Maps]) -> list[Maps]:
        humidity = maps[HUMIDITY]
        keys = [(wind, self.levels) for wind in self.needs[1:] or (None,)]
        if lacking := [key for key in keys if key not in known]:
            integral = self._integral(maps, grid)
            for wind, levels in lacking:
                known[wind, levels] = integral(humidity * maps[wind] if wind else np.ascontiguousarray(humidity))
        return [known[key] for key in keys]

    def _integral(self, maps: Mapping[Quantity, NDArray[Any]], grid: Grid) -> Callable[[Maps], Maps]:
        surface = np.ascontiguousarray(maps.get(SURFACE_PRESSURE, np.empty((0, 0, 0), np.float32)))
        pascals, sigmas = np.array([(100 * one.hpa, one.sigma) for one in self.levels], np.float64).T.copy()
        if self._are_hybrid:
            pressures = np.float32(pascals[:, None, None]) + np.float32(sigmas[:, None, None]) * (
                surface[:, None] - SEA_LEVEL
            )
            return lambda values: integrate_along_ground(values, pressures, surface)
        if self._are_numbered:
            return _integral_by_pressures(maps[AIR_PRESSURE] + maps.get(BASE_PRESSURE, 0), surface)
        is_sea = np.empty((0, 0), bool) if len(surface) else _open_sea(grid.lat.tobytes(), grid.lon.tobytes())
        return lambda values: integrate(values, pascals, surface, is_sea)


def _integral_by_pressures(pressures: Maps, surface: Maps) -> Callable[[Maps], Maps]:
    """Some models number their levels from the top."""
    upwards = slice(None, None, -1 if (pressures[:, 0] < pressures[:, -1]).any() else 1)
    pressures = np.ascontiguousarray(pressures[:, upwards])
    ground = surface if len(surface) else pressures[:, 0].copy()
    if (known := np.isfinite(pressures[:, 0] + pressures[:, -1] + ground)).any():
        low, high, floor = (np.median(one[known]) for one in (pressures[:, 0], pressures[:, -1], ground))
        if not (_LOWEST_TOP < floor < 1.1 * SEA_LEVEL and -1000 < floor - low < _DEEPEST_HOLD and high < _LOWEST_TOP):
            raise ArdaskError(
                f"its model levels run from {low / 100:.0f} to {high / 100:.0f} hPa, which is too few for a fair "
                f"integral; give all from the ground to {_LOWEST_TOP // 100} hPa or above, and for WRF both P and PB"
            )
    return lambda values: integrate_along_ground(np.ascontiguousarray(values[:, upwards]), pressures, ground)


@lru_cache(maxsize=8)
def _open_sea(lat: bytes, lon: bytes) -> Bools:
    return land_share(Grid(np.frombuffer(lat), np.frombuffer(lon))) < 0.5


def _from_levels(makes: Quantity, *winds: Quantity) -> Recipe:
    return Recipe(makes, FROM_LEVELS, (HUMIDITY, *winds), (SURFACE_PRESSURE, AIR_PRESSURE, BASE_PRESSURE))


# Best first. Levels are coarser than a model's own integral, so they are used only if the input has nothing better.
RECIPES = {
    IVT: (Recipe(IVT, FROM_COMPONENTS, (EAST_IVT, NORTH_IVT)), _from_levels(IVT, EAST_WIND, NORTH_WIND)),
    EAST_IVT: (_from_levels(EAST_IVT, EAST_WIND),),
    NORTH_IVT: (_from_levels(NORTH_IVT, NORTH_WIND),),
    IWV: (_from_levels(IWV),),
}


@cache
def bits_of(quantities: tuple[Quantity, ...]) -> dict[Quantity, int]:
    """A bit for each of these and of their ingredients."""
    ingredients = (part for one in quantities for recipe in RECIPES.get(one, ()) for part in recipe.reads)
    return {one: 1 << place for place, one in enumerate(dict.fromkeys((*quantities, *ingredients)))}


@cache
def leading(quantities: tuple[Quantity, ...]) -> tuple[Quantity, ...]:
    """The first quantity and what it could be made from. A time at which any of them is given is a step."""
    return quantities[0], *(part for recipe in RECIPES.get(quantities[0], ()) for part in recipe.needs)
