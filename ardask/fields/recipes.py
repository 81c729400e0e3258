"""Quantities that are made from others: IVT from its components, and IVT and IWV from pressure levels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.core.revisions import FROM_COMPONENTS, FROM_LEVELS
from ardask.core.types import Maps, Mask
from ardask.fields.lineage import GROUND, LEVELS, Lineage
from ardask.fields.plausible import Checks, ImplausibleError
from ardask.fields.quantities import (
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
from ardask.kernels.columns import TOP, WIDEST_LAYER, integrate, magnitude

Levels = tuple[float, ...]  # in hPa

_LOWEST, _HIGHEST = 1000, TOP / 100
_ASSUMED = "assumed, since no surface pressure was given: 1000 hPa at sea, and on land by the lowest known level"


@dataclass(frozen=True)
class Recipe:
    """With ``levels``, and only those ``optional`` ingredients that there are, it is fitted to one input."""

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
        ground = "the surface pressure" if self.optional else _ASSUMED
        return {LEVELS: [" ".join(f"{level:g}" for level in self.levels)], GROUND: [ground]}

    def make(self, maps: Mapping[Quantity, NDArray[Any]], grid: Grid, integrals: dict[Any, Maps]) -> Maps:
        """Each ingredient is (time, lat, lon), or (time, level, lat, lon). The result is checked as they were.

        ``integrals`` is shared by the recipes for the same steps, so that none is taken twice.
        """
        parts = self._integrals(maps, grid, integrals) if self.on_levels else [maps[one] for one in self.needs]
        made = magnitude(*parts) if len(parts) == 2 else parts[0]
        try:
            Checks(self.makes, grid).require_size(made)
        except ImplausibleError as error:
            raise error.said_of(self.makes, f"made from its {' and '.join(one.title for one in self.needs)}") from None
        return made

    def _integrals(self, maps: Mapping[Quantity, NDArray[Any]], grid: Grid, known: dict[Any, Maps]) -> list[Maps]:
        humidity, pressures = maps[HUMIDITY], 100 * np.array(self.levels, np.float64)
        surface = maps.get(SURFACE_PRESSURE, np.empty((0, 0, 0), np.float32))
        is_sea = np.empty((0, 0), bool) if len(surface) else _open_sea(grid.lat.tobytes(), grid.lon.tobytes())
        keys = [(wind, self.levels) for wind in self.needs[1:] or (None,)]
        for wind, levels in (key for key in keys if key not in known):
            flux = humidity * maps[wind] if wind else np.ascontiguousarray(humidity)
            known[wind, levels] = integrate(flux, pressures, np.ascontiguousarray(surface), is_sea)
        return [known[key] for key in keys]


@lru_cache(maxsize=8)
def _open_sea(lat: bytes, lon: bytes) -> Mask:
    return land_share(Grid(np.frombuffer(lat), np.frombuffer(lon))) < 0.5


def _from_levels(makes: Quantity, *winds: Quantity) -> Recipe:
    return Recipe(makes, FROM_LEVELS, (HUMIDITY, *winds), (SURFACE_PRESSURE,))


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


def shared_levels(each: Mapping[Quantity, Iterable[float]]) -> Levels:
    """Those that all have, up to the top or the first beyond it, if they are enough for a fair integral."""
    shared = sorted((one for one in set.intersection(*map(set, each.values())) if one <= _LOWEST), reverse=True)
    levels = [one for one in shared if one >= _HIGHEST]
    if levels and levels[-1] > _HIGHEST:
        levels += [one for one in shared[len(levels) :][:1] if levels[-1] - one <= WIDEST_LAYER / 100]
    if len(levels) < 4 or levels[0] < 925 or levels[-1] > 500 or -min(np.diff(levels)) > WIDEST_LAYER / 100:
        given = "; ".join(
            f"{one.title} at {', '.join(f'{level:g}' for level in sorted(own, reverse=True))}"
            for one, own in each.items()
        )
        raise ArdaskError(
            f"its levels ({given} hPa) are too few for a fair integral; give at least four that all share, "
            "from 925 hPa or below to 500 hPa or above, at most 250 hPa apart"
        )
    return tuple(levels)
