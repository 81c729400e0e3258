"""Which variable of a file holds a quantity, and what its axes are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.reading.containers import Container, Variable
from ardask.reading.quantities import Quantity

_ROLES_BY_NAME = {
    **dict.fromkeys(("lat", "latitude", "lats"), "latitude"),
    **dict.fromkeys(("lon", "longitude", "lons"), "longitude"),
    **dict.fromkeys(("time", "valid_time"), "time"),
}
_BARE_ROLES = {"y": "latitude", "x": "longitude", "t": "time"}
_CLUES = ("standard_name", "units", "axis")

# Files of one product have the same variables, and working a layout out takes as long as ten steps' features.
_variables: dict[Any, list[str]] = {}
_layouts: dict[Any, "Layout"] = {}


class AbsentError(ArdaskError):
    """The file is sound, but does not hold the quantity."""


@dataclass(frozen=True)
class Layout:
    variable: str
    lat: str
    lon: str
    time: str | None  # the variable that may hold the stamps
    roles: tuple[str, ...]  # of each dimension: time, latitude, longitude, expver, or single for a length of 1


def find_layout(container: Container, quantity: Quantity, var: str | None) -> tuple[Layout, Variable]:
    key = (container.names, quantity, var)
    if key not in _variables:
        _variables[key] = [var] if var else _candidates(container, quantity)
    name = _only(_variables[key], container, quantity)
    variable = container[name]
    sizes = [size for size in variable.shape if size > 1]
    # Where two axes are equally long, the shape does not show their order.
    shape_key = (key, variable.shape, variable.dims if len(set(sizes)) < len(sizes) else None)
    if shape_key not in _layouts:
        _layouts[shape_key] = _find_axes(container, name)
    return _layouts[shape_key], variable


def _candidates(container: Container, quantity: Quantity) -> list[str]:
    return [
        name
        for name in container.names
        if name.lower() in quantity.names
        or container[name].attributes(["standard_name"]).get("standard_name") in quantity.standard_names
    ]


def _only(candidates: list[str], container: Container, quantity: Quantity) -> str:
    if len(candidates) > 1:
        raise ArdaskError(f"{' and '.join(candidates)} could each be its {quantity.title}; choose one with --var")
    if not candidates:
        raise AbsentError(
            f"none of its variables ({', '.join(container.names)}) is known as {quantity.title}; name one with --var"
        )
    if candidates[0] not in container.names:
        raise AbsentError(f"has no variable {candidates[0]!r}; it holds {', '.join(container.names)}")
    return candidates[0]


def _find_axes(container: Container, name: str) -> Layout:
    variable = container[name]
    dims = variable.dims
    found: dict[str, tuple[str, str | None]] = {}
    # A forecast's valid_time, not its time of issue, is when the map holds.
    for other in sorted(container.names, key=lambda one: (one != "valid_time", one.lower() not in _ROLES_BY_NAME)):
        axis = container[other]
        if len(axis.shape) <= 1 and (dim := next(iter(axis.dims), None)) in (*dims, None):
            role = _ROLES_BY_NAME.get(other.lower()) or (dim == other and _role_by_attributes(other, axis))
            if role and (dim or role == "time"):
                found.setdefault(role, (other, dim))
    if not {"latitude", "longitude"} <= found.keys() or found["latitude"][1] == found["longitude"][1]:
        raise ArdaskError(f"{name}{dims} has no latitude and longitude axes; regrid it to a latitude-longitude grid")
    roles_by_dim = {"record": "time", "time": "time"} if found.get("time", (None, None))[1] is None else {}
    roles_by_dim |= {"expver": "expver"} | {dim: role for role, (_, dim) in found.items() if dim}
    for dim, size in zip(dims, variable.shape, strict=True):
        if dim not in roles_by_dim and size != 1:
            raise ArdaskError(f"{name} has {size} values along {dim!r}; select one of them first")
    roles = tuple(roles_by_dim.get(dim, "single") for dim in dims)
    return Layout(name, found["latitude"][0], found["longitude"][0], found.get("time", (None,))[0], roles)


def _role_by_attributes(name: str, axis: Variable) -> str | None:
    import cf_xarray  # noqa: F401  (registers .cf)

    attributes = axis.attributes(_CLUES)
    if not attributes:
        return _BARE_ROLES.get(name.lower())
    if " since " in str(attributes.get("units")):
        return "time"
    known = xr.Dataset(coords={name: (name, np.zeros(1), attributes)}).cf.coordinates
    return next((role for role in ("longitude", "latitude", "time") if role in known), None)
