"""What the axes of a file's variable are. Each file is judged by itself."""

import re
from dataclasses import dataclass

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.fields.levels import Levels, vertical_axis
from ardask.fields.members import is_member_axis
from ardask.fields.quantities import AIR_PRESSURE, BASE_PRESSURE, Quantity
from ardask.formats.containers import AbsentError, Container, Variable
from ardask.grids.cells import Cells
from ardask.grids.coordinates import cf_direction
from ardask.grids.finding import STAGGERED, find_cells

_ROLES_BY_NAME = {
    **dict.fromkeys(("lat", "latitude", "lats"), "latitude"),
    **dict.fromkeys(("lon", "longitude", "lons"), "longitude"),
    **dict.fromkeys(("time", "valid_time"), "time"),
}
_BARE_ROLES = {"y": "latitude", "x": "longitude", "t": "time"}
_VALID_TIME_NAMES = ("valid_time", "datetime", "validtime", "time_valid")
_TEXT_STAMPS = ("Times", "xtime")  # WRF's and MPAS's
_LEAD_NAME = re.compile(r"^step|lead|forecast|fcst|^fh(ou)?r|timedelta|^tau$|datetime|valid_?time", re.IGNORECASE)
_ISSUE_NAME = re.compile(r"ref(erence)?_?time|^init|issue|^run", re.IGNORECASE)
_DURATION = re.compile(r"(nano|micro|milli)?seconds?|minutes?|hours?|days?|s|min|h|hrs?", re.IGNORECASE)
STEP_ROLES = ("run", "member", "time")  # the outer first
_CLUES = ("standard_name", "units", "axis")


@dataclass(frozen=True)
class Layout:
    variable: str
    place: tuple[str, str] | Cells  # its axes of latitude and longitude, or else its cells
    time: str | None  # the variable that may hold the stamps
    # Of each dimension: time, member, level, latitude, longitude, expver; run, for an outer axis of steps;
    # or else single. Those of other cells are called latitude, longitude and across, as far as they go.
    roles: tuple[str, ...]
    levels: Levels = ()  # in the file's order
    lead: str | None = None  # a forecast's, where the stamps are those of its issue


def find_layout(container: Container, name: str, quantity: Quantity, mesh: str | None, mapping: str | None) -> Layout:
    """``mesh`` is the file of ``--grid``, and ``mapping`` the variable's grid_mapping."""
    if not quantity.on_levels:
        is_plain = mapping is None and "rotated_pole" not in container.names
        if is_plain and (layout := _axes_by_length(container, name)):
            return layout
        return _axes_by_dimension(container, name, None, (), mesh)
    axis, levels = vertical_axis(container, name)
    if quantity in (AIR_PRESSURE, BASE_PRESSURE) and levels[0].number is None:
        raise AbsentError(f"{name} is on levels whose pressure is known")
    return _axes_by_dimension(container, name, axis, levels, mesh)


def _axes_by_length(container: Container, name: str) -> Layout | None:
    """A shortcut for axes of usual names that all differ in length. Following netCDF-4's dimensions is slow."""
    named = [(role, other) for other in container.names if (role := _ROLES_BY_NAME.get(other.lower()))]
    axes = dict(named)
    if len(axes) < len(named) or not {"latitude", "longitude"} <= axes.keys():
        return None
    if any(_LEAD_NAME.search(other) or other in _TEXT_STAMPS for other in container.names if other != axes.get("time")):
        return None
    roles_by_shape = {container[axis].shape: role for role, axis in named}
    roles = tuple(roles_by_shape.get((size,), "") for size in container[name].shape)
    if sorted(roles) != sorted(axes) or ("time" in axes and is_duration(container[axes["time"]])):
        return None
    return Layout(name, (axes["latitude"], axes["longitude"]), axes.get("time"), roles)


def _axes_by_dimension(container: Container, name: str, level: str | None, levels: Levels, mesh: str | None) -> Layout:
    variable = container[name]
    sizes = dict(zip(variable.dims, variable.shape, strict=True))
    found = _axes(container, variable.dims)
    has_axes = {"latitude", "longitude"} <= found.keys() and found["latitude"][1] != found["longitude"][1]
    roles = {"expver": "expver", str(level): "level"}
    if cells := find_cells(container, name, mesh, has_axes):
        cell_roles = dict(zip(cells.dims, ("latitude", "longitude", "across"), strict=False))
        roles |= cell_roles | {dim + STAGGERED: role for dim, role in cell_roles.items()}
    else:
        roles |= {str(found[role][1]): role for role in ("latitude", "longitude")}
    others = {dim: size for dim, size in sizes.items() if dim not in roles}
    time, lead = _time_and_lead(container, others, found["time"][0] if "time" in found else None)
    if members := [dim for dim, size in others.items() if size > 1 and _holds_members(container, dim, time)]:
        roles[members[0]] = "member"
        del others[members[0]]
    step_dims = {dim for one in (time, lead) if one for dim in container[one].dims if dim in others}
    step_dims |= {dim for dim in others if step_dims and _ISSUE_NAME.search(dim) and dim in container.names}
    if not step_dims:
        step_dims = {dim for dim, size in others.items() if _is_step_dimension(container, dim, size)}
    along = [dim for dim in others if dim in step_dims]
    long = [dim for dim in along if others[dim] > 1] or along[:1]
    roles |= dict(zip(long[::-1], ("time", "run"), strict=False))
    for dim, size in others.items():
        if size > 1 and dim not in roles:
            raise ArdaskError(
                f"{name} has {size} values along {dim!r}, which is no axis of time, forecast leads or members; "
                "give that axis its dates, or give a field of the whole column"
            )
    in_order = tuple(roles.get(dim, "single") for dim in variable.dims)
    return Layout(name, cells or (found["latitude"][0], found["longitude"][0]), time, in_order, levels, lead)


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
    lead = layout.lead or next((name for name in leads if lies_along(name) and is_duration(container[name])), None)
    if lead:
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
        if len(axis.shape) > 1:
            continue
        dim = axis.dims[0] if axis.shape else None
        if dim not in (*dims, None):
            continue
        role = _ROLES_BY_NAME.get(other.lower())
        if dim and not role:
            role = _role_by_attributes(other, axis, dim == other and not is_curvilinear)
        if role and (dim or role == "time"):
            found.setdefault(role, (other, dim))
    return found


def _time_and_lead(container: Container, dims: dict[str, int], axis: str | None) -> tuple[str | None, str | None]:
    """A map is dated by its valid time: by a variable that says so, or else by its issue and its lead."""

    def lies_along(name: str) -> bool:
        variable = container[name]
        return all(dim in dims or size == 1 for dim, size in zip(variable.dims, variable.shape, strict=True))

    def standard_name(name: str) -> str | None:
        return container[name].attributes(["standard_name"]).get("standard_name")

    for name in _TEXT_STAMPS:
        if name in container.names and container[name].dtype.kind in "SUO":
            return name, None
    valid_times = (name for name in _VALID_TIME_NAMES if name in container.names and is_dated(container[name]))
    if time := next(filter(lies_along, valid_times), None):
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
    is_valid_time = set(issues) - {axis} or (standard_name(axis), standard_name(lead)) == ("time", "forecast_period")
    is_issue = has_own_steps or axis in issues or standard_name(axis) == "forecast_reference_time" or not is_valid_time
    return axis, lead if is_issue else None


def _is_step_dimension(container: Container, dim: str, size: int) -> bool:
    if dim.lower() in ("record", "time"):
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
    if role := cf_direction(attributes):
        return role
    is_time = attributes.get("standard_name") == "time" or attributes.get("axis") == "T"
    return "time" if is_time and is_coordinate else None
