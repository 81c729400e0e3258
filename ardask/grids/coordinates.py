"""The variables that list the latitude and longitude of each cell, in a file of data or of a mesh."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.types import Floats
from ardask.formats.containers import Attributes, Container, Variable
from ardask.grids.cells import Centres, Coordinate

_NAME = re.compile(
    r"(nav_|x|c|t|geo_?|grid_?(?:center_)?|\w*face_|node_)?(lat|lon)(?:s|itudes?|gitudes?|g)?(cell|_m|_rho|_\d+)?"
)
_STEPS = ("time", "record", "valid_time")
_COPIED = ("standard_name", "long_name", "units", "axis", "scale_factor", "add_offset")
_READ_WHOLE = 2**19  # values. Of more, a few stretches tell one grid from another
_STRETCH = 2048


class Pair(NamedTuple):
    lat: str
    lon: str
    dims: tuple[str, ...]  # of the cells
    steps: str | None  # the dimension along which WRF, or a concatenation, repeats them


def pairs_in(container: Container, names: Iterable[str], preferred: Collection[str] = ()) -> Iterator[Pair]:
    """Among these variables, each latitude with a longitude on the same dimensions."""
    found: dict[tuple[str, ...], dict[str, str]] = {}
    for name in sorted(names, key=lambda one: one not in preferred):
        if math.prod(container[name].shape) > 1 and (role := _role(name, container[name])):
            found.setdefault(container[name].dims, {}).setdefault(role, name)
    for dims, roles in found.items():
        if len(roles) == 2:
            steps = next((dim for dim in dims if dim.lower() in _STEPS), None)
            if cell_dims := tuple(dim for dim in dims if dim != steps):
                yield Pair(roles["lat"], roles["lon"], cell_dims, steps)


def is_named_as_one(name: str) -> bool:
    return bool(_NAME.fullmatch(name.lower()))


def cf_direction(attributes: Attributes) -> str | None:
    """Whether CF takes a variable for "latitude" or for "longitude"."""
    if (standard_name := attributes.get("standard_name")) in ("latitude", "longitude"):
        return str(standard_name)
    towards = re.fullmatch(r"degrees?_?(?:(north|N)|east|E)", str(attributes.get("units")))
    if not towards:
        return None
    return "latitude" if towards[1] else "longitude"


def _role(name: str, variable: Variable) -> str | None:
    attributes = variable.attributes(("standard_name", "units"))
    standard_name = str(attributes.get("standard_name"))
    if standard_name.startswith(("grid_l", "projection")) or attributes.get("units") in ("m", "km"):
        return None
    # A usual name overrides units, which some files have wrong.
    if "standard_name" not in attributes and (match := _NAME.fullmatch(name.lower())):
        return match[2]
    direction = cf_direction(attributes)
    return direction[:3] if direction else None


def evidence_of(container: Container, pair: Pair) -> tuple[Any, ...]:
    """Enough of its values to tell it from any other, and from itself in another place."""
    evidence: list[Any] = [pair.lat, pair.lon, container[pair.lat].dims, container[pair.lat].attributes(["units"])]
    for variable in (container[pair.lat], container[pair.lon]):
        whole = {dim: slice(0, size) for dim, size in zip(variable.dims, variable.shape, strict=True)}
        if pair.steps:
            path = variable.read(tuple(whole[dim] if dim == pair.steps else slice(0, 1) for dim in whole))
            evidence.append(path if np.ptp(path) else None)
            whole[pair.steps] = slice(0, 1)
        size, outer = math.prod(one.stop for one in whole.values()), whole[pair.dims[0]].stop
        length = outer if size <= _READ_WHOLE else max(1, _STRETCH * outer // size)
        for start in sorted({0, (outer - length) // 2, outer - length}):
            evidence.append(variable.read(tuple((whole | {pair.dims[0]: slice(start, start + length)}).values())))
    return tuple(evidence)


def centres_of(container: Container, pair: Pair, dims: tuple[str, ...]) -> Centres:
    """``dims`` are those of the pair, in the data's order."""
    copies = [copied(container, name) for name in (pair.lat, pair.lon)]
    order = [copies[0][0].index(dim) for dim in (pair.steps, *dims) if dim]
    lat, lon = (values.transpose(order) if pair.steps else values.transpose(order)[None] for _, values, _ in copies)
    moves = not all(np.array_equal(one.min(axis=0), one.max(axis=0), equal_nan=True) for one in (lat, lon))
    coords: dict[str, Coordinate] = {
        name: (("time", *dims), values, about) if moves else (dims, values[0], about)
        for name, values, (_, _, about) in zip((pair.lat, pair.lon), (lat, lon), copies, strict=True)
    }
    flat = (one[: None if moves else 1].reshape(-1, one[0].size) for one in (lat, lon))
    return Centres(*_in_degrees(pair, *flat, copies[0][2], copies[1][2]), coords)


def copied(container: Container, name: str, attributes: Collection[str] = _COPIED) -> Coordinate:
    variable = container[name]
    values = variable.read()
    about = {
        key: one if isinstance(one, str) else one.squeeze().tolist()
        for key, one in variable.attributes(attributes).items()
    }
    return variable.dims, values.astype(values.dtype.newbyteorder("="), copy=False), about


def _in_degrees(pair: Pair, lat: NDArray[Any], lon: NDArray[Any], *attributes: Any) -> tuple[Floats, Floats]:
    lat, lon = (
        values.astype(np.float64) * about.get("scale_factor", 1) + about.get("add_offset", 0)
        for values, about in zip((lat, lon), attributes, strict=True)
    )
    # Cells with no place, as a mesh's land may be, are left out.
    is_placed = (np.abs(lat) < 999) & (np.abs(lon) < 999)
    lat[~is_placed], lon[~is_placed] = np.nan, np.nan
    if not is_placed.any() or not np.nanmax(lat) > np.nanmin(lat):
        raise ArdaskError(f"its {pair.lat} and {pair.lon} are empty; give a file that has them with --grid")
    units = str(attributes[0].get("units", "")).lower()
    # MPAS's are in radians, and older versions do not say so.
    is_small = np.nanmax(np.abs(lat)) <= np.pi / 2 + 1e-6 and np.nanmax(np.abs(lon)) <= 2 * np.pi + 1e-6
    if units.startswith("rad") or (is_small and not units):
        lat, lon = np.degrees(lat, out=lat), np.degrees(lon, out=lon)
    elif is_small and np.nanmax(lon) - np.nanmin(lon) > 6 and np.nanmax(lat) - np.nanmin(lat) > 2.8:
        raise ArdaskError(
            f"its {pair.lat} and {pair.lon} are said to be in {units}, and look like radians; correct that"
        )
    if np.nanmax(np.abs(lat)) > 90.001:
        raise ArdaskError(f"its {pair.lat} runs past 90 degrees, so it is no latitude; correct its name or units")
    return lat.clip(-90, 90, out=lat), lon
