"""Which variable holds a quantity: the one that the user names with ``--var``, or else one with a known name."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ardask.core.choices import ROLES
from ardask.core.errors import ArdaskError, require_choice
from ardask.fields.quantities import (
    AIR_PRESSURE,
    BASE_PRESSURE,
    BY_ROLE,
    EAST_IVT,
    HUMIDITY,
    IVT,
    IWV,
    LOGARITHM,
    NORTH_IVT,
    SURFACE_PRESSURE,
    TAGS,
    Quantity,
)
from ardask.formats.containers import AbsentError, Container

type Var = str | Sequence[str] | Mapping[str, str]  # NAME, ROLE=NAME, several of those, or names by role

_WITH_ROLE = re.compile(r" *(\w+) *=(?!=) *(.*?) *")
_NEXT_ROLE = re.compile(r",(?= *\w+ *=[^=])")
_WITH_TEST = re.compile(r"(.+?) *(==|>=|>) *(\d+\.?\d*|\.\d+)")
_COMPONENT = re.compile(
    r"east|north|zonal|merid|(^|[\W_])[uvxy]($|[\W_])|^[uvxy](ivt|q|flu?x)|(ivt|q|flu?x)_?[uvxyen]$", re.IGNORECASE
)
_RELATIVE_HUMIDITY = re.compile(r"r|rh|hur|rhum|relhum|relative_humidity.*", re.IGNORECASE)
_TWO_COMPONENTS = "--var east=NAME --var north=NAME"


@dataclass(frozen=True)
class Name:
    """A variable's name, as the user gave it."""

    variable: str
    has_role: bool
    test: str = ""  # which values are tags, such as ``==2``


def var_text(var: Var | None) -> str | None:
    """One spelling for all the ways of giving ``--var``, as a store records it."""
    if isinstance(var, Mapping):
        var = [f"{role}={name}" for role, name in var.items()]
    names: dict[str, str] = {}
    texts = [var] if isinstance(var, str) else var or ()
    for part in (part for text in texts for part in _NEXT_ROLE.split(text)):
        match = _WITH_ROLE.fullmatch(part)
        role, name = (match[1].lower(), match[2]) if match else ("", part)
        if role:
            require_choice("role", role, ROLES)
        if names.setdefault(role, name) != name:
            raise ArdaskError(
                f"--var gives both {names[role]!r} and {name!r} for one thing; give each a role: {_TWO_COMPONENTS}"
            )
    if len(set(names.values())) < len(names):
        raise ArdaskError("--var gives one variable two roles; name another for each")
    return ",".join(f"{role}={name}" if role else name for role, name in sorted(names.items())) or None


def with_roles(var: str | None) -> str | None:
    """The ``var`` without any bare name, which is for a command's own input."""
    return var_text([part for part in _NEXT_ROLE.split(var or "") if _WITH_ROLE.fullmatch(part)])


def without_roles(var: str | None) -> str | None:
    return var_text([part for part in _NEXT_ROLE.split(var or "") if not _WITH_ROLE.fullmatch(part)])


@cache
def names_in(var: str | None, first: Quantity) -> dict[Quantity, Name]:
    """The names in a ``var_text``. A name with no role is that of the ``first`` quantity."""
    names = {}
    for part in _NEXT_ROLE.split(var) if var else ():
        if match := _WITH_ROLE.fullmatch(part):
            names[BY_ROLE[match[1]]] = Name(match[2], True)
        elif first == TAGS and (match := _WITH_TEST.fullmatch(part)):
            names[first] = Name(match[1], False, match[2] + match[3])
        else:
            names[first] = Name(part, False)
    return names


def find_variable(container: Container, quantity: Quantity, given: Name | None) -> str:
    name = chosen_name(container.names, [] if given else _candidates(container, quantity), quantity, given)
    if given and quantity == IVT:
        described = container[name].attributes(("standard_name", "long_name"))
        require_magnitude(container.names, given, " ".join(map(str, described.values())))
    return name


def chosen_name(names: Collection[str], candidates: Sequence[str], quantity: Quantity, given: Name | None) -> str:
    """Choose among a file's ``names``, of which the ``candidates`` are known as the quantity's."""
    if given:
        if given.variable not in names:
            raise AbsentError(f"has no variable {given.variable!r}; it holds {', '.join(names)}")
        other = next((one for one in (IWV, IVT) if given.variable.lower() in one.names), quantity)
        if other != quantity and quantity in (IWV, IVT) and not given.has_role:
            raise ArdaskError(f"{given.variable} is {other.title}, and not {quantity.title}; leave out --var")
        return given.variable
    option = f"--var {quantity.role}=NAME" if quantity.role else "--var"
    if len(candidates) > 1:
        raise ArdaskError(f"{' and '.join(candidates)} could each be its {quantity.title}; choose one with {option}")
    if candidates:
        return candidates[0]
    if quantity == IVT:
        option += f", its components with {_TWO_COMPONENTS}, or humidity and winds on levels with q=, u= and v="
    if quantity in (IVT, IWV, HUMIDITY) and any(map(_RELATIVE_HUMIDITY.fullmatch, names)):
        option += ". Relative humidity does not serve: download specific humidity"
    raise AbsentError(
        f"none of its variables ({', '.join(names)}) is known as {quantity.title}; name one with {option}"
    )


def require_magnitude(names: Collection[str], given: Name, description: str) -> None:
    """One component alone would pass for a weak IVT. A role overrides a mere likeness of name."""
    name = given.variable
    has_direction = (
        re.search("(east|north)ward|zonal|meridional", description, re.I) and "magnitude" not in description.lower()
    )
    has_twin = any(_COMPONENT.search(other) and other != name and len(other) > 1 for other in names)
    if (
        has_direction
        or name.lower() in (*EAST_IVT.names, *NORTH_IVT.names)
        or (_COMPONENT.search(name) and (has_twin or not given.has_role))
    ):
        raise ArdaskError(
            f"{name} looks like one component of the transport, and not all of it; give {_TWO_COMPONENTS}"
        )


def _candidates(container: Container, quantity: Quantity) -> list[str]:
    def standard_name(name: str) -> str | None:
        found = container[name].attributes(["standard_name"]).get("standard_name")
        return None if found is None else str(found)

    if not all(name in container.names for name in quantity.beside):
        return []
    named = [name for name in container.names if name.lower() in quantity.names]
    if quantity == SURFACE_PRESSURE:
        named = [name for name in named if name.lower() != "pres" or _is_at_surface(container, name)]
        named = [name for name in named if name.lower() != LOGARITHM] or named
    if quantity in (AIR_PRESSURE, BASE_PRESSURE):
        return _pressures(container, quantity, named)
    # MPAS's own u is the wind across its cells' edges.
    named = [name for name in named if name.lower().startswith("ureconstruct")] or named
    # Opening every variable of a file takes as long as several steps' features, so a name that is borne out decides.
    if not quantity.standard_names or (len(named) == 1 and standard_name(named[0]) in (None, *quantity.standard_names)):
        return named
    found = [name for name in container.names if name in named or standard_name(name) in quantity.standard_names]
    # Winds at 10 m and humidity at 2 m have the standard names of those on levels.
    return [name for name in found if name in named] if quantity.on_levels and named else found


def _pressures(container: Container, quantity: Quantity, named: list[str]) -> list[str]:
    """A whole pressure serves only where there is no base to add a departure to."""
    lower = {name.lower() for name in container.names}
    bases = {"p": "pb", "pressure_p": "pressure_base"}
    departures = [name for name, base in bases.items() if {name, base} <= lower]
    wholes = lower & {*AIR_PRESSURE.names} - {"p", "pressure_p"}
    if departures:
        named = [name for name in named if quantity == BASE_PRESSURE or name.lower() in departures]
    elif quantity == BASE_PRESSURE and wholes:
        return []
    return [name for name in named if len(container[name].shape) > 1][:1]


def _is_at_surface(container: Container, name: str) -> bool:
    """NCEP calls every pressure ``pres``, whether of the ground, the tropopause or a cloud."""
    attributes = container[name].attributes(
        ("level_desc", "GRIB_typeOfLevel", "long_name", "var_desc", "standard_name")
    )
    words = " ".join(map(str, attributes.values())).lower()
    is_elsewhere = re.search("tropop|cloud|sea.?level|wind|height|isobaric|hybrid", words)
    return len(container[name].shape) in (2, 3) and not is_elsewhere
