"""Grids, levels and statistics that are not read, each refused by its right name."""

import re
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.formats.containers import Container, UnsupportedError

_REGRID = "only latitude-longitude grids are read, so regrid it first, as with cdo remapbil"
_LATITUDE = re.compile(r"(nav_|x|c|grid_)?lats?(itude)?(cell|_m)?", re.IGNORECASE)
_COEFFICIENTS = ("hyam", "hybm", "ap", "ak", "bk", "b")


def refuse_grid(kind: str) -> NoReturn:
    raise ArdaskError(f"is on {kind}, with no latitude and longitude axes; {_REGRID}")


def refuse_levels(name: str, kind: str) -> NoReturn:
    raise UnsupportedError(
        f"{name} is on {kind}, which are not read; download pressure levels or the vertically integrated vapour flux, "
        "or interpolate it to pressure levels, as with cdo ml2pl"
    )


def refuse_spread(name: str) -> NoReturn:
    raise ArdaskError(
        f"{name} is an ensemble's spread or another statistic, and no weather; give a member, or the mean"
    )


def kind_of_grid(container: Container, name: str) -> str:
    """Of a variable that has no axes of latitude and longitude."""
    variable = container[name]
    if mapped := _mapped_kind(container, variable.attributes(["grid_mapping"]).get("grid_mapping")):
        return mapped
    if {"rlat", "grid_latitude"} & set(variable.dims):
        return "a rotated grid"
    ranks = {len(container[one].shape) for one in container.names if _LATITUDE.fullmatch(one)}
    if max(ranks, default=0) > 1:
        return "a curvilinear or projected grid"
    is_mesh = ranks == {1} or any(re.search("col|cell|face|values|pix", dim, re.IGNORECASE) for dim in variable.dims)
    return "an unstructured mesh" if is_mesh else "a grid of unknown kind"


def require_true_axes(container: Container, name: str, lat: NDArray[Any], mapping: str | None) -> None:
    """A rotated or projected grid may call its own axes lat and lon."""
    # Only a regional grid is worth the time that its axis's attributes take.
    own = {} if np.ptp(lat) > 170 else container[name].attributes(("standard_name", "long_name", "units"))
    if mapping is None and "rotated_pole" in container.names and "north" not in str(own.get("units", "north")):
        mapping = "rotated_pole"
    if re.search("grid_latitude|rotated", f"{own.get('standard_name')} {own.get('long_name')}"):
        refuse_grid("a rotated grid")
    if "projection" in str(own.get("standard_name")) or own.get("units") in ("m", "km"):
        refuse_grid("a projected grid")
    if kind := _mapped_kind(container, mapping):
        refuse_grid(f"{kind}, by its grid_mapping")


def _mapped_kind(container: Container, mapping: str | None) -> str | None:
    if mapping not in container.names:
        return None
    kind = container[str(mapping)].attributes(["grid_mapping_name"]).get("grid_mapping_name", "latitude_longitude")
    if kind == "latitude_longitude":
        return None
    return "a rotated grid" if "rotated" in kind else f"a projected grid ({kind})"


def kind_of_levels(container: Container, axis: str) -> str | None:
    """Of a dimension, if its levels follow the ground. Their values may well be in hPa."""
    described = ("standard_name", "long_name", "units", "formula_terms")
    own = container[axis].attributes(described) if axis in container.names else {}
    words = " ".join([axis, *map(str, own.values())]).lower()
    has_coefficients = any(one in container.names and container[one].dims[-1:] == (axis,) for one in _COEFFICIENTS)
    if re.search("model.?level", words):
        return "model levels"
    if has_coefficients or "formula_terms" in own or re.search("hybrid|sigma|bottom_top", words):
        return "hybrid model levels"
    return None
