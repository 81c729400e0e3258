"""The levels of a file's variable, and those of several variables that an integral can share."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats
from ardask.fields.decoding import spelling
from ardask.fields.quantities import SURFACE_PRESSURE, Quantity
from ardask.formats.containers import AbsentError, Container, has_coordinate
from ardask.kernels.columns import SEA_LEVEL, TOP, WIDEST_LAYER

_PRESSURE_NAME = re.compile(r"p?lev(els?)?\d*|pres(sure)?(_levels?)?|isobaric.*|air_pressure", re.IGNORECASE)
_OF_A_MODEL = re.compile(r"model.?level|hybrid|sigma|bottom_top|nvertlevels|generali[sz]ed|^height(_\d)?\b")
# CAM's and cdo's; CMIP's; and GFDL's, which are those of the interfaces.
_COEFFICIENTS = (("hyam", "hybm"), ("ap", "b"), ("a", "b"), ("ak", "bk"), ("pk", "bk"), ("hyai", "hybi"))
_LOWEST, _HIGHEST, _HIGHEST_GROUND = 1000, TOP / 100, 1100  # hPa


class Level(NamedTuple):
    """A level of pressure; a hybrid, which partly follows the ground; or a numbered one, whose pressure is a field."""

    hpa: float  # where the ground is at 1000 hPa
    sigma: float = 0  # the change in its pressure over that of the ground's
    number: int | None = None

    @classmethod
    def hybrid(cls, pascals: float, sigma: float) -> Level:
        return cls(round(float(pascals + sigma * SEA_LEVEL) / 100, 2), round(float(sigma), 5))

    def __str__(self) -> str:
        return f"{self.hpa:g}" if self.number is None else str(self.number)


Levels = tuple[Level, ...]


def vertical_axis(container: Container, name: str) -> tuple[str, Levels]:
    """The axis of levels, and its levels. A file of one level of pressure may give that as a scalar."""
    dims, shape = container[name].dims, container[name].shape
    for dim, size in zip(dims, shape, strict=True):
        if levels := _model_levels(container, name, dim, size):
            return dim, levels
    scalars = [one for one in container.names if _PRESSURE_NAME.fullmatch(one) and container[one].shape == ()]
    for axis in (*(dim for dim in dims if has_coordinate(container, dim)), *scalars):
        units = container[axis].attributes(["units"]).get("units")
        factor = SURFACE_PRESSURE.factors.get(spelling(str(units)), 0)
        if not (factor or (units in (None, "", "1", "level", "layer") and _PRESSURE_NAME.fullmatch(axis))):
            continue
        values = np.ravel(container[axis].read()).astype(np.float64)
        if not factor and values.max() <= 200:
            if len(values) > 1:
                return axis, _model_levels(container, name, axis, len(values), is_sure=True)
            continue
        hpa = values * (factor or (1 if values.max() > 2000 else 100)) / 100
        if hpa.max() > 1200 or (hpa.max() <= 12 and values.max() >= 300):
            raise ArdaskError(
                f"the levels of {name}, {values.min():g} to {values.max():g} {units}, are not of the troposphere; "
                f"correct the units of {axis}"
            )
        return axis, tuple(map(Level, hpa.round(1).tolist()))
    raise AbsentError(f"{name} is not on pressure levels or model levels")


def _model_levels(container: Container, name: str, dim: str, size: int, is_sure: bool = False) -> Levels:
    """A dimension's levels if they follow the ground, or else none. Their own values may well be in hPa."""
    described = ("standard_name", "long_name", "units", "formula_terms")
    attributes = container[dim].attributes(described) if dim in container.names else {}
    words = " ".join([dim, *map(str, attributes.values())]).lower()
    along = [one for pair in _COEFFICIENTS for one in pair if one in container.names and len(container[one].shape) <= 2]
    has_coefficients = any(container[one].dims[-1:] == (dim,) for one in along)
    is_gfdls = dim == "pfull" and "bk" in along
    if not (
        is_sure
        or is_gfdls
        or has_coefficients
        or "formula_terms" in attributes
        or (size > 1 and _OF_A_MODEL.search(words))
    ):
        return ()
    values = np.ravel(container[dim].read()) if has_coordinate(container, dim) else np.arange(1, size + 1)
    numbers = values.astype(int) if (values == values.round()).all() and len(set(values)) == size else None
    if "height" not in words and (coefficients := _coefficients(container, name, attributes)):
        return _hybrid_levels(*coefficients, size, numbers, name)
    return tuple(Level(0, 0, int(one)) for one in (range(1, size + 1) if numbers is None else numbers))


def _coefficients(container: Container, name: str, axis: Mapping[str, Any]) -> tuple[Floats, Floats] | None:
    """A level's pressure is the first, in Pa, plus the second times the ground's."""

    def values(variable: str) -> Floats:
        # A concatenation repeats them for each step.
        repeated = np.atleast_1d(container[variable].read()).astype(np.float64)
        return repeated.reshape(-1, repeated.shape[-1])[0]

    def in_pascals(variable: str) -> Floats:
        units = spelling(str(container[variable].attributes(["units"]).get("units")))
        return values(variable) * SURFACE_PRESSURE.factors.get(units, 1)

    terms = dict(re.findall(r"(\w+): *(\S+)", str(axis.get("formula_terms"))))
    terms = {term: variable for term, variable in terms.items() if variable in container.names}
    if "sigma" in terms:
        sigmas = values(terms["sigma"])
        top = in_pascals(terms["ptop"])[0] if "ptop" in terms else 0
        return (1 - sigmas) * top, sigmas
    pairs = ((terms.get("ap", terms.get("a")), terms.get("b")), *_COEFFICIENTS)
    if pair := next((pair for pair in pairs if set(pair) <= set(container.names)), None):
        a, b = pair
        pascals, sigmas = in_pascals(str(a)), values(str(b))
        if pascals.max() < 1.5:
            reference = next((one for one in (terms.get("p0"), "P0", "p0") if one in container.names), None)
            pascals = pascals * (in_pascals(reference)[0] if reference else SEA_LEVEL)
        if not (sigmas.min() >= 0 and sigmas.max() <= 1.001 and pascals.max() < SEA_LEVEL):
            raise ArdaskError(f"{a} and {b} are not the coefficients of hybrid levels of pressure; correct them")
        return pascals, sigmas
    # cfgrib keeps those of ECMWF's interfaces, when it is asked to.
    interfaces = container[name].attributes(["GRIB_pv"]).get("GRIB_pv")
    return None if interfaces is None else tuple(np.split(interfaces, 2))


def _hybrid_levels(pascals: Floats, sigmas: Floats, size: int, numbers: NDArray[np.int_] | None, name: str) -> Levels:
    """The coefficients may be those of the interfaces, and of more levels than the file has."""
    if len(sigmas) != size and sigmas.max() == 1:
        pascals, sigmas = (pascals[1:] + pascals[:-1]) / 2, (sigmas[1:] + sigmas[:-1]) / 2
    if numbers is not None and numbers.min() >= 1 and numbers.max() <= len(sigmas) and size < len(sigmas):
        pascals, sigmas = pascals[numbers - 1], sigmas[numbers - 1]
    if not len(pascals) == len(sigmas) == size:
        raise ArdaskError(f"has coefficients for {len(sigmas)} hybrid levels, and {name} has {size}; cut them alike")
    return tuple(map(Level.hybrid, pascals, sigmas, strict=True))


def shared_levels(each: Mapping[Quantity, Iterable[Level]]) -> Levels:
    """The levels that all have, from the ground up to the top or just beyond, if enough for a fair integral."""
    common = set.intersection(*map(set, each.values()))
    numbered = sorted(level for level in common if level.number is not None)
    if len(numbered) > max(3, len(common) / 2):
        return tuple(numbered)
    shared = sorted((one for one in common - {*numbered} if one.hpa <= _LOWEST + 100 * one.sigma), reverse=True)
    levels = [one for one in shared if one.hpa + one.sigma * (_HIGHEST_GROUND - 1000) >= _HIGHEST]
    if levels and (levels[-1].hpa > _HIGHEST or levels[-1].sigma):
        levels += [one for one in shared[len(levels) :][:1] if levels[-1].hpa - one.hpa <= WIDEST_LAYER / 100]
    hpa = [one.hpa for one in levels]
    if len(hpa) < 4 or hpa[0] < 925 or hpa[-1] > 500 or -min(np.diff(hpa)) > WIDEST_LAYER / 100:
        given = "; ".join(f"{one.title} at {spoken_levels(sorted(own, reverse=True))}" for one, own in each.items())
        raise ArdaskError(
            f"its levels ({given}) are too few for a fair integral; give at least four that all share, "
            "from 925 hPa or below to 500 hPa or above, at most 250 hPa apart"
        )
    if (np.diff([one.sigma for one in levels]) > 0).any():
        raise ArdaskError("has both pressure levels and hybrid levels; give the files of one kind")
    return tuple(levels)


def spoken_levels(levels: Collection[Level]) -> str:
    listed = ", ".join(map(str, levels))
    return f"{listed} hPa" if any(one.hpa for one in levels) else f"the model levels {listed}"
