"""What the axes of a file's variable are. Each file is judged by itself."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.fields.decoding import spelling
from ardask.fields.members import is_member_axis
from ardask.fields.quantities import SURFACE_PRESSURE, Quantity
from ardask.fields.recipes import Levels
from ardask.fields.unsupported import kind_of_grid, kind_of_levels, refuse_grid, refuse_levels
from ardask.formats.containers import AbsentError, Container, Variable

_ROLES_BY_NAME = {
    **dict.fromkeys(("lat", "latitude", "lats"), "latitude"),
    **dict.fromkeys(("lon", "longitude", "lons"), "longitude"),
    **dict.fromkeys(("time", "valid_time"), "time"),
}
_BARE_ROLES = {"y": "latitude", "x": "longitude", "t": "time"}
_PRESSURE_NAME = re.compile(r"p?lev(els?)?\d*|pres(sure)?(_levels?)?|isobaric.*|air_pressure", re.IGNORECASE)
_VALID_NAMES = ("valid_time", "datetime", "validtime", "time_valid")
_LEAD_NAME = re.compile(r"^step|lead|forecast|fcst|^fh(ou)?r|timedelta|^tau$|datetime|valid_?time", re.IGNORECASE)
_ISSUE_NAME = re.compile(r"ref(erence)?_?time|^init|issue|^run", re.IGNORECASE)
_DURATION = re.compile(r"(nano|micro|milli)?seconds?|minutes?|hours?|days?|s|min|h|hrs?", re.IGNORECASE)
STEP_ROLES = ("run", "member", "time")  # the outer first
_CLUES = ("standard_name", "units", "axis")


@dataclass(frozen=True)
class Layout:
    variable: str
    lat: str
    lon: str
    time: str | None  # the variable that may hold the stamps
    # Of each dimension: time, member, level, latitude, longitude, expver; run, for an outer axis of steps;
    # or else single.
    roles: tuple[str, ...]
    levels: Levels = ()  # in the file's order
    lead: str | None = None  # a forecast's, where the stamps are those of its issue


def find_layout(container: Container, name: str, quantity: Quantity) -> Layout:
    if quantity.on_levels:
        return _axes_by_dimension(container, name, *_pressure_axis(container, name))
    return _axes_by_length(container, name) or _axes_by_dimension(container, name, None, ())


def _pressure_axis(container: Container, name: str) -> tuple[str, Levels]:
    """With its levels in hPa. A file of one level may give that as a scalar."""
    dims = container[name].dims
    for dim in dims:
        if kind := kind_of_levels(container, dim):
            refuse_levels(name, kind)
    scalars = [one for one in container.names if _PRESSURE_NAME.fullmatch(one) and container[one].shape == ()]
    for axis in (*(dim for dim in dims if dim in container.names), *scalars):
        units = container[axis].attributes(["units"]).get("units")
        factor = SURFACE_PRESSURE.factors.get(spelling(str(units)), 0)
        if not (factor or (units in (None, "", "1", "level", "layer") and _PRESSURE_NAME.fullmatch(axis))):
            continue
        values = np.ravel(container[axis].read()).astype(np.float64)
        if not factor and values.max() <= 200:
            if len(values) > 1:
                refuse_levels(name, "model levels, to judge by their numbers")
            continue
        levels = values * (factor or (1 if values.max() > 2000 else 100)) / 100
        if levels.max() > 1200 or (levels.max() <= 12 and values.max() >= 300):
            raise ArdaskError(
                f"the levels of {name}, {values.min():g} to {values.max():g} {units}, are not of the troposphere; "
                f"correct the units of {axis}"
            )
        return axis, tuple(levels.round(1).tolist())
    raise AbsentError(f"{name} is not on pressure levels")


def _axes_by_length(container: Container, name: str) -> Layout | None:
    """Where the axes have their usual names and all differ in length. Following netCDF-4's dimensions is slow."""
    named = [(role, other) for other in container.names if (role := _ROLES_BY_NAME.get(other.lower()))]
    axes = dict(named)
    if len(axes) < len(named) or not {"latitude", "longitude"} <= axes.keys():
        return None
    if any(_LEAD_NAME.search(other) for other in container.names if other != axes.get("time")):
        return None
    shape, roles_by_shape = container[name].shape, {container[axis].shape: role for role, axis in named}
    roles = tuple(roles_by_shape.get((size,), "") for size in shape)
    if sorted(roles) != sorted(axes) or ("time" in axes and is_duration(container[axes["time"]])):
        return None
    return Layout(name, axes["latitude"], axes["longitude"], axes.get("time"), roles)


def _axes_by_dimension(container: Container, name: str, level: str | None, levels: Levels) -> Layout:
    variable = container[name]
    sizes, found = dict(zip(variable.dims, variable.shape, strict=True)), _axes(container, variable.dims)
    if not {"latitude", "longitude"} <= found.keys() or found["latitude"][1] == found["longitude"][1]:
        refuse_grid(kind_of_grid(container, name))
    roles = {"expver": "expver", str(level): "level"} | {
        str(found[role][1]): role for role in ("latitude", "longitude")
    }
    others = {dim: size for dim, size in sizes.items() if dim not in roles}
    time, lead = _time_and_lead(container, others, found["time"][0] if "time" in found else None)
    if members := [dim for dim, size in others.items() if size > 1 and _holds_members(container, dim, time)]:
        roles[members[0]] = "member"
        del others[members[0]]
    steps = {dim for one in (time, lead) if one for dim in container[one].dims if dim in others}
    steps |= {dim for dim in others if steps and _ISSUE_NAME.search(dim) and dim in container.names}
    if not steps:
        steps = {dim for dim, size in others.items() if _is_step_dimension(container, dim, size)}
    long = [dim for dim in others if dim in steps and others[dim] > 1] or [dim for dim in others if dim in steps][:1]
    roles |= dict(zip(long[::-1], ("time", "run"), strict=False))
    for dim, size in others.items():
        if size > 1 and dim not in roles:
            raise ArdaskError(
                f"{name} has {size} values along {dim!r}, which is no axis of time, forecast leads or members; "
                "give that axis its dates, or give a field of the whole column"
            )
    own = tuple(roles.get(dim, "single") for dim in variable.dims)
    return Layout(name, found["latitude"][0], found["longitude"][0], time, own, levels, lead)


def _holds_members(container: Container, dim: str, time: str | None) -> bool:
    """GraphCast's batch is one of forecasts, unless they all have the same times."""
    if dim == "batch" and time and dim in container[time].dims:
        stamps = np.moveaxis(container[time].read(), container[time].dims.index(dim), 0)
        return bool((stamps == stamps[0]).all())
    return is_member_axis(container, dim)


def find_issue(container: Container, layout: Layout) -> tuple[str | None, str | None]:
    """The variable with a forecast's leads; or else the one with its issues."""

    def lies_along(name: str) -> bool:
        if name == layout.time:
            return False
        sizes = zip(container[name].dims, container[name].shape, strict=True)
        return all(dim in container[layout.variable].dims or size == 1 for dim, size in sizes)

    leads = (name for name in container.names if name == "time" or _LEAD_NAME.search(name))
    if lead := layout.lead or next((name for name in leads if lies_along(name) and is_duration(container[name])), None):
        return lead, None
    issues = (name for name in container.names if name == "time" or _ISSUE_NAME.search(name))
    return None, next((name for name in issues if lies_along(name) and is_dated(container[name])), None)


def _axes(container: Container, dims: tuple[str, ...]) -> dict[str, tuple[str, str | None]]:
    """By role, the variable that is each axis, and its dimension. Only time may have none."""
    found: dict[str, tuple[str, str | None]] = {}
    is_curvilinear = any(
        len(container[one].shape) > 1 for one in container.names if re.fullmatch("(nav_|x)?lat(itude)?", one.lower())
    )
    for other in sorted(container.names, key=lambda one: one.lower() not in _ROLES_BY_NAME):
        axis = container[other]
        if len(axis.shape) <= 1 and (dim := axis.dims[0] if axis.shape else None) in (*dims, None):
            role = _ROLES_BY_NAME.get(other.lower()) or (
                dim and _role_by_attributes(other, axis, dim == other and not is_curvilinear)
            )
            if role and (dim or role == "time"):
                found.setdefault(role, (other, dim))
    return found


def _time_and_lead(container: Container, dims: dict[str, int], axis: str | None) -> tuple[str | None, str | None]:
    """A map is dated when it is valid: by a variable that says so, or else by its issue and its lead."""

    def lies_along(name: str) -> bool:
        one = container[name]
        return all(dim in dims or size == 1 for dim, size in zip(one.dims, one.shape, strict=True))

    def standard_name(name: str) -> str | None:
        return container[name].attributes(["standard_name"]).get("standard_name")

    valid = (name for name in _VALID_NAMES if name in container.names and is_dated(container[name]))
    if time := next(filter(lies_along, valid), None):
        return time, None
    if axis is None and "time" in container.names and is_dated(container["time"]) and lies_along("time"):
        axis = "time"
    named = [name for name in container.names if name in dims or name == axis or _LEAD_NAME.search(name)]
    lead = next((name for name in named if is_duration(container[name]) and lies_along(name)), None)
    if lead is None:
        return axis, None
    issues = [name for name in container.names if _ISSUE_NAME.search(name) and is_dated(container[name])]
    if axis in (None, lead):
        return next(filter(lies_along, issues), None), lead
    has_own_steps = any(dims.get(dim, 1) > 1 and dim not in container[axis].dims for dim in container[lead].dims)
    is_valid = set(issues) - {axis} or (standard_name(axis), standard_name(lead)) == ("time", "forecast_period")
    is_issue = has_own_steps or axis in issues or standard_name(axis) == "forecast_reference_time" or not is_valid
    return axis, lead if is_issue else None


def _is_step_dimension(container: Container, dim: str, size: int) -> bool:
    if dim in ("record", "time"):
        return True
    return size > 1 and any(container[one].dims == (dim,) for one in dated(container, size))


def dated(container: Container, count: int) -> list[str]:
    """The variables that hold so many dates, whatever they are called."""
    return [
        name for name in container.names if (container[name].shape or (1,)) == (count,) and is_dated(container[name])
    ]


def is_dated(variable: Variable) -> bool:
    return holds_dates(variable) or " since " in str(variable.attributes(["units"]).get("units"))


def holds_dates(variable: Variable) -> bool:
    return getattr(variable, "holds_dates", False)


def is_duration(variable: Variable) -> bool:
    units = str(variable.attributes(["units"]).get("units"))
    return variable.dtype.kind == "m" or bool(_DURATION.fullmatch(units))


def _role_by_attributes(name: str, axis: Variable, is_coordinate: bool) -> str | None:
    """Any variable may be an axis of latitude or longitude by its units, but only a dimension's own one of time."""
    if is_dated(axis):
        return "time" if is_coordinate else None
    if not (attributes := axis.attributes(_CLUES)):
        return _BARE_ROLES.get(name.lower()) if is_coordinate else None
    role = _cf_role(name, tuple((clue, str(value)) for clue, value in attributes.items()))
    return role if role != "time" or is_coordinate else None


@lru_cache(maxsize=256)
def _cf_role(name: str, attributes: tuple[tuple[str, str], ...]) -> str | None:
    import cf_xarray  # noqa: F401  (registers .cf)

    known = xr.Dataset(coords={name: (name, np.zeros(1), dict(attributes))}).cf.coordinates
    return next((role for role in ("longitude", "latitude", "time") if role in known), None)
