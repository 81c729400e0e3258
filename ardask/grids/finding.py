"""Which cells a variable lies on, if not those of two axes of latitude and longitude."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.formats.containers import Container, Variable
from ardask.grids.cells import Cells, Centres
from ardask.grids.coordinates import Pair, centres_of, evidence_of, is_named_as_one, pairs_in
from ardask.grids.mappings import (
    HEALPIX,
    ROTATED,
    Mapping,
    axes_of,
    healpix_cells,
    mapping_of,
    projected_cells,
    x_axis_of,
)
from ardask.grids.meshes import MESH, UUID, cells_in, sizes_in

STAGGERED = "_stag"  # ends the name of a dimension of WRF that runs along the cells' faces, and so has one more value
_ALONG_GRID = re.compile(
    r"(?<![a-z])(grid.(east|north)ward|grid.relative|[xy].(wind|comp|water|atmos|direction)|along.(the.)?grid)",
    re.IGNORECASE,
)
_ALONG_EARTH = re.compile("east|north|zonal|meridional|earth", re.IGNORECASE)
_KINDS = {1: MESH, 2: "a curvilinear grid", 3: "a cubed sphere"}  # by the number of dimensions


def find_cells(container: Container, name: str, mesh: str | None, has_axes: bool) -> Cells | None:
    """``mesh`` is the file of ``--grid``. ``has_axes`` tells that two dimensions look like latitude and longitude."""
    variable = container[name]
    attributes = variable.attributes(("coordinates", "grid_mapping"))
    sizes = {
        dim.removesuffix(STAGGERED): size - 1 if dim.endswith(STAGGERED) else size
        for dim, size in zip(variable.dims, variable.shape, strict=True)
    }
    named = str(attributes.get("coordinates", "")).split()
    mapping = mapping_of(container, attributes.get("grid_mapping"))
    others = [one for one in container.names if one != name and (not has_axes or one in named or is_named_as_one(one))]
    pairs = (one for one in pairs_in(container, others, named) if set(one.dims) <= sizes.keys())
    # Beside two axes, a mere list of places is something else, such as the track of a storm.
    if pair := next((one for one in pairs if len(one.dims) > 1 or not has_axes), None):
        return _listed_cells(container, pair, mapping, sizes, mesh)
    if mapping and not (has_axes and _says_true_north(container, sizes)):
        if mapping.kind == HEALPIX:
            return healpix_cells(container, mapping, sizes)
        return projected_cells(container, mapping, sizes)
    # A file that was regridded may keep the mapping that it once had.
    if mapping and mapping.name in str(attributes.get("grid_mapping")):
        raise ArdaskError(
            f"is on {mapping.kind} by its grid_mapping, and on true latitudes by its axis's units; remove the "
            "grid_mapping attribute if it was regridded, or else give that axis the units 'degrees'"
        )
    if has_axes:
        return None
    if mesh:
        dims = _dims_for(sizes, sizes_in(mesh))
        return cells_in(mesh, dims, tuple(sizes[dim] for dim in dims), container.attributes([UUID]).get(UUID))
    raise ArdaskError(_without_coordinates(sizes))


def _says_true_north(container: Container, dims: Iterable[str]) -> bool:
    axes = (container[dim].attributes(("units", "standard_name")) for dim in dims if dim in container.names)
    return any("north" in str(one.get("units")) and one.get("standard_name") != "grid_latitude" for one in axes)


def _listed_cells(
    container: Container, pair: Pair, mapping: Mapping | None, sizes: dict[str, int], mesh: str | None
) -> Cells:
    dims = tuple(dim for dim in sizes if dim in pair.dims)
    if len(dims) > len(_KINDS):
        raise ArdaskError(f"its {pair.lat} has {len(dims)} dimensions, which no grid has; correct it")
    shape = tuple(sizes[dim] for dim in dims)
    other = cells_in(mesh, dims, shape, None) if mesh else None

    def centres() -> Centres:
        found = centres_of(container, pair, dims)
        if other and not found.match(other.centres()):
            raise ArdaskError(f"has its own {pair.lat} and {pair.lon}, which are not those of --grid; leave that out")
        return found._replace(coords=axes_of(container, dims) | found.coords | (mapping.coordinate if mapping else {}))

    return Cells(
        mapping.kind if mapping and mapping.kind else _KINDS[len(dims)],
        dims,
        shape,
        (*evidence_of(container, pair), mapping.parameters if mapping else None, *(other.evidence if other else ())),
        centres,
        mapping.name if mapping else None,
        x_axis_of(container, dims) if len(dims) == 2 else None,
    )


def _dims_for(sizes: dict[str, int], counts: list[int]) -> tuple[str, ...]:
    """The dimensions that have as many cells as a mesh, or else the longest."""
    options = [*((dim,) for dim in reversed(sizes)), tuple(sizes)[-2:], tuple(sizes)[-3:]]
    fitting = (dims for dims in options if math.prod(sizes[dim] for dim in dims) in counts)
    return next(fitting, (max(sizes, key=sizes.__getitem__),))


def _without_coordinates(sizes: dict[str, int]) -> str:
    if {"rlat", "grid_latitude"} & sizes.keys():
        return (
            f"is on {ROTATED}, with no grid_mapping that gives its pole; add that, or give --grid a file of its cells"
        )
    is_mesh = any(re.search("col|cell|face|values|pix|node", dim, re.IGNORECASE) for dim in sizes)
    hint = ""
    if sizes and math.log(max(sizes.values()) / 12 or 0.5, 4).is_integer():
        hint = "; or if it is HEALPix, a variable crs with grid_mapping_name = 'healpix' and its indexing_scheme"
    return (
        f"is on {MESH if is_mesh else 'a grid of unknown kind'}, with no latitude and longitude coordinates; "
        f"give the grid file of this run with --grid{hint}"
    )


def require_true_axes(container: Container, name: str, lat: NDArray[Any]) -> None:
    """A rotated or projected grid may call its own axes lat and lon."""
    # Only a regional grid is worth the time that its axis's attributes take.
    attributes = {} if np.ptp(lat) > 170 else container[name].attributes(("standard_name", "long_name", "units"))
    is_rotated = re.search("grid_latitude|rotated", f"{attributes.get('standard_name')} {attributes.get('long_name')}")
    if is_rotated or "projection" in str(attributes.get("standard_name")) or attributes.get("units") in ("m", "km"):
        raise ArdaskError(
            f"is on {ROTATED if is_rotated else 'a projected grid'}, with neither a grid_mapping nor the latitude and "
            "longitude of each cell; add either"
        )


def along_grid(component: Variable, cells: Cells) -> bool | None:
    """Whether it is along x or y, and not east or north. None if it does not say, where that may matter."""
    attributes = component.attributes(("standard_name", "long_name", "description", "GRIB_uvRelativeToGrid"))
    words = " ".join(map(str, attributes.values()))
    if "GRIB_uvRelativeToGrid" in attributes:
        is_along = bool(attributes["GRIB_uvRelativeToGrid"][0])
    elif any(dim.endswith(STAGGERED) for dim in component.dims) or _ALONG_GRID.search(words):
        is_along = True
    else:
        return None if cells.x_axis and not _ALONG_EARTH.search(words) else False
    if is_along and not cells.x_axis:
        raise ArdaskError(
            f"has components along the axes of {cells.kind}, which cannot be turned; give eastward and northward ones"
        )
    return is_along
