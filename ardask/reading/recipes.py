"""Quantities that are made from others: IVT from its components, and IVT and IWV from pressure levels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.revisions import FROM_COMPONENTS, FROM_LEVELS
from ardask.kernels.columns import integrate, magnitude
from ardask.reading.quantities import (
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

Levels = tuple[float, ...]  # in hPa, from the ground up
Ingredients = Mapping[Quantity, NDArray[Any]]  # each (time, lat, lon), or (time, level, lat, lon)

LOWEST, HIGHEST = 1000, 300
_BATCH_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Recipe:
    name: str  # under which it has a revision
    needs: tuple[Quantity, ...]
    combine: Callable[[Ingredients, Levels], NDArray[np.float32]]
    optional: tuple[Quantity, ...] = ()
    beside: tuple[Quantity, ...] = ()  # not read, but they narrow the levels

    @property
    def reads(self) -> tuple[Quantity, ...]:
        return (*self.needs, *self.optional)

    @property
    def ingredients(self) -> tuple[Quantity, ...]:
        return (*self.reads, *self.beside)

    @property
    def on_levels(self) -> bool:
        return self.needs[0].on_levels

    def batch_length(self, shape: tuple[int, int], levels: Levels) -> int:
        """Steps to read at once."""
        return max(1, _BATCH_BYTES // (4 * shape[0] * shape[1] * (len(levels) * self.on_levels or 1)))


def _from_components(maps: Ingredients, levels: Levels) -> NDArray[np.float32]:
    return _unless_empty(magnitude(maps[EAST_IVT], maps[NORTH_IVT]))


def _from_levels(winds: Sequence[Quantity], maps: Ingredients, levels: Levels) -> NDArray[np.float32]:
    humidity, pressures = maps[HUMIDITY], 100 * np.array(levels, np.float64)
    surface = maps.get(SURFACE_PRESSURE, np.full_like(humidity[:, 0], np.nan))
    sums = [integrate(one, pressures, surface) for one in ([humidity * maps[wind] for wind in winds] or [humidity])]
    return _unless_empty(magnitude(*sums) if len(sums) == 2 else sums[0])


def _unless_empty(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """A map of nothing but zeros was never written."""
    maps[~maps.any(axis=(1, 2))] = np.nan
    return maps


_WINDS = (EAST_WIND, NORTH_WIND)
# Best first. Levels leave out part of a column, so they are used only if the input has nothing better at any step.
RECIPES = {
    IVT: (
        Recipe(FROM_COMPONENTS, (EAST_IVT, NORTH_IVT), _from_components),
        Recipe(FROM_LEVELS, (HUMIDITY, *_WINDS), partial(_from_levels, _WINDS), (SURFACE_PRESSURE,)),
    ),
    **{
        component: (Recipe(FROM_LEVELS, (HUMIDITY, wind), partial(_from_levels, (wind,)), (SURFACE_PRESSURE,), _WINDS),)
        for component, wind in zip((EAST_IVT, NORTH_IVT), _WINDS, strict=True)
    },
    IWV: (Recipe(FROM_LEVELS, (HUMIDITY,), partial(_from_levels, ()), (SURFACE_PRESSURE,), _WINDS),),
}


@cache
def recipes_for(quantities: tuple[Quantity, ...], var: str | None) -> dict[Quantity, tuple[Recipe, ...]]:
    """None for a variable that the user has named."""
    return {one: () if var and one == quantities[0] else RECIPES.get(one, ()) for one in quantities}


@cache
def bits_of(quantities: tuple[Quantity, ...]) -> dict[Quantity, int]:
    """A bit for each of these and of their ingredients."""
    ingredients = (part for one in quantities for recipe in RECIPES.get(one, ()) for part in recipe.ingredients)
    return {one: 1 << place for place, one in enumerate(dict.fromkeys((*quantities, *ingredients)))}


@cache
def leading(quantities: tuple[Quantity, ...]) -> tuple[Quantity, ...]:
    """The first quantity and what it could be made from. A time at which any of them is given is a step."""
    return quantities[0], *(part for recipe in RECIPES.get(quantities[0], ()) for part in recipe.needs)


def shared_levels(each: Iterable[Levels]) -> Levels:
    """Those that all have, if they are enough for a fair integral."""
    levels = sorted(set.intersection(*map(set, each)), reverse=True)
    if len(levels) < 4 or levels[0] < 925 or levels[-1] > 500 or min(np.diff(levels)) < -250:
        shared = f"only {', '.join(f'{level:g}' for level in levels)} hPa" if levels else "no level"
        raise ArdaskError(
            f"its humidity and winds share {shared} between {LOWEST} and {HIGHEST} hPa, too few for a fair integral; "
            "give at least four levels, from 925 hPa or below to 500 hPa or above, at most 250 hPa apart"
        )
    return tuple(levels)
