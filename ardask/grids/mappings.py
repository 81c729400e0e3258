"""Cells that a CF grid mapping places: rotated poles and projections, by pyproj, and HEALPix, by healpix-geo."""

import math
import re
from functools import partial
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.formats.containers import Container, has_coordinate
from ardask.grids.cells import Cells, Centres, Coordinate, listed_centres
from ardask.grids.coordinates import copied

HEALPIX, ROTATED = "a HEALPix grid", "a rotated grid"
_NAME = "grid_mapping_name"
_USUAL_NAMES = ("crs", "healpix", "rotated_pole", "rotated_latitude_longitude", "cell_ids", "cell")
_OF_HEALPIX = ("healpix_nside", "healpix_level", "healpix_order", "refinement_level", "indexing_scheme", "level")
# CF's appendix F, and the well-known text.
_PARAMETERS = (
    *(_NAME, "grid_name", "crs_wkt", "spatial_ref", *_OF_HEALPIX),
    *("earth_radius", "semi_major_axis", "semi_minor_axis", "inverse_flattening", "longitude_of_prime_meridian"),
    *("grid_north_pole_latitude", "grid_north_pole_longitude", "north_pole_grid_longitude", "standard_parallel"),
    *("latitude_of_projection_origin", "longitude_of_projection_origin", "longitude_of_central_meridian"),
    *("straight_vertical_longitude_from_pole", "azimuth_of_central_line", "false_easting", "false_northing"),
    *("scale_factor_at_projection_origin", "scale_factor_at_central_meridian", "perspective_point_height"),
    *("sweep_angle_axis", "fixed_angle_axis"),
)
_METRES = {"m": 1, "meter": 1, "meters": 1, "metre": 1, "metres": 1, "km": 1000, "kilometer": 1000, "kilometers": 1000}
_X = re.compile(r"(.*_)?x[ct]?(_.*|\d*)|.*lon.*|west_east|i", re.IGNORECASE)
_Y = re.compile(r"(.*_)?y[ct]?(_.*|\d*)|.*lat.*|south_north|j", re.IGNORECASE)


class Mapping:
    """The variable that describes a grid."""

    def __init__(self, container: Container, name: str) -> None:
        self.name = name
        found = container[name].attributes(_PARAMETERS).items()
        self.parameters: dict[str, Any] = {
            key: one if isinstance(one, str) else one.squeeze().tolist() for key, one in found
        }
        projection = str(self.parameters.get(_NAME) or self.parameters.get("grid_name") or "")
        is_projected = str(self.parameters.get("crs_wkt", self.parameters.get("spatial_ref"))).startswith("PROJ")
        self.kind = None if projection in ("", "latitude_longitude") and not is_projected else "a projected grid"
        if "healpix" in projection.lower() or "rotated" in projection:
            self.kind = ROTATED if "rotated" in projection else HEALPIX

    @property
    def coordinate(self) -> dict[str, Coordinate]:
        return {self.name: ((), np.zeros((), np.int32), self.parameters)}


def mapping_of(container: Container, named: str | None) -> Mapping | None:
    """The mapping that a variable names, or else one of a usual name. None if it is of plain latitude and longitude."""
    stated = str(named).partition(":")[0].strip()
    for name in [stated] if stated in container.names else [one for one in _USUAL_NAMES if one in container.names]:
        if (mapping := Mapping(container, name)).kind:
            return mapping
    return None


def x_axis_of(container: Container, dims: tuple[str, ...]) -> tuple[int, int]:
    """Which of two dimensions runs along the grid's x, and -1 if it runs backwards."""
    place = 0 if _X.fullmatch(dims[0]) and _Y.fullmatch(dims[1]) else 1
    values = container[dims[place]].read() if has_coordinate(container, dims[place]) else (0, 1)
    return place, -1 if values[1] < values[0] else 1


def axes_of(container: Container, dims: tuple[str, ...]) -> dict[str, Coordinate]:
    return {
        dim: copied(container, dim)
        for dim in dims
        if has_coordinate(container, dim) and container[dim].dtype.kind in "iuf"
    }


def projected_cells(container: Container, mapping: Mapping, sizes: dict[str, int]) -> Cells:
    x, y = (next((dim for dim in reversed(sizes) if name.fullmatch(dim)), None) for name in (_X, _Y))
    dims = tuple(dim for dim in sizes if dim in (x, y)) if x and y and x != y else tuple(sizes)[-2:]
    axes = axes_of(container, dims)
    if len(axes) < 2:
        raise ArdaskError(f"is on {mapping.kind}, with no values along {' and '.join(dims)}; give them, or --grid")
    x_axis, shape = x_axis_of(container, dims), tuple(sizes[dim] for dim in dims)
    evidence = (mapping.parameters, *(part for one in axes.values() for part in one))
    centres = partial(_projected, mapping, axes, x_axis[0])
    return Cells(str(mapping.kind), dims, shape, evidence, centres, mapping.name, x_axis)


def _projected(mapping: Mapping, axes: dict[str, Coordinate], x_place: int) -> Centres:
    import pyproj

    try:
        crs = pyproj.CRS.from_cf(mapping.parameters)
    except (pyproj.exceptions.CRSError, KeyError) as error:
        raise ArdaskError(f"its grid_mapping, {mapping.name}, is not complete ({error}); correct it") from None
    factors = [
        1 if mapping.kind == ROTATED else _METRES.get(str(one[2].get("units")).lower(), 0) for one in axes.values()
    ]
    if not all(factors):
        raise ArdaskError(f"its axes {' and '.join(axes)} need units of m or km; correct them")
    if factors[0] != 1:
        # CF has the false origin in the units of the axes, and pyproj takes it as metres.
        origin = {key: mapping.parameters.get(key, 0) * factors[0] for key in ("false_easting", "false_northing")}
        crs = pyproj.CRS.from_cf(mapping.parameters | origin)
    along = np.meshgrid(
        *(one[1] * np.float64(by) for one, by in zip(axes.values(), factors, strict=True)), indexing="ij"
    )
    # A rotated pole's own geodetic system is the rotated one.
    earth = crs.source_crs if mapping.kind == ROTATED else crs.geodetic_crs
    lon, lat = pyproj.Transformer.from_crs(crs, earth, always_xy=True).transform(along[x_place], along[1 - x_place])
    lat, lon = (np.where(np.isfinite(one), one, np.nan) for one in (lat, lon))
    names = next(pair for pair in (("lat", "lon"), ("latitude", "longitude")) if axes.keys().isdisjoint(pair))
    found = listed_centres(tuple(axes), lat.shape, lat, lon, names)
    return found._replace(coords=axes | found.coords | mapping.coordinate)


def healpix_cells(container: Container, mapping: Mapping, sizes: dict[str, int]) -> Cells:
    """All of a level's cells, or those that a coordinate numbers."""
    attributes = mapping.parameters
    order = str(attributes.get("healpix_order", attributes.get("indexing_scheme"))).lower()
    if order not in ("nest", "nested", "ring"):
        raise ArdaskError(f"is on {HEALPIX} of unknown order; give {mapping.name} an indexing_scheme of nested or ring")
    dim = next((one for one in sizes if re.search("cell|pix|value", one, re.IGNORECASE)), [*sizes][-1])
    if keys := [key for key in ("refinement_level", "healpix_level", "level") if key in attributes]:
        level = float(attributes[keys[0]])
    else:
        level = math.log2(float(attributes.get("healpix_nside", math.sqrt(sizes[dim] / 12))))
    index = next((one for one in (mapping.name, dim) if one in container.names and container[one].shape), None)
    if not level.is_integer() or sizes[dim] > 12 * 4**level or (sizes[dim] < 12 * 4**level and not index):
        raise ArdaskError(
            f"has {sizes[dim]:,} cells, which are not all those of the HEALPix grid that {mapping.name} describes; "
            f"correct that, whose nside must be a power of 2, or number them in a coordinate {dim}"
        )
    # Of a whole level, a few numbers show whether they are in order.
    ends = [slice(0, sizes[dim])] if sizes[dim] < 12 * 4**level else [slice(0, 64), slice(sizes[dim] - 64, sizes[dim])]
    evidence = (attributes, *(container[index].read((one,)) for one in ends if index))
    centres = partial(_healpix, container, mapping, dim, index, int(level), order == "ring")
    return Cells(HEALPIX, (dim,), (sizes[dim],), evidence, centres, mapping.name, is_borrowed=True)


def _healpix(container: Container, mapping: Mapping, dim: str, index: str | None, level: int, is_ring: bool) -> Centres:
    from healpix_geo import nested, ring

    coords = dict(mapping.coordinate)
    if index:
        _, listed, about = copied(container, index)
        coords[index] = (dim,), listed, {**about, **(mapping.parameters if index == mapping.name else {})}
        if listed.min() < 0 or listed.max() >= 12 * 4**level:
            raise ArdaskError(f"its {index} does not number cells of HEALPix level {level} from 0; correct it")
    numbers = listed.astype(np.uint64) if index else np.arange(12 * 4**level, dtype=np.uint64)
    lon, lat = (ring if is_ring else nested).healpix_to_lonlat(numbers, level, num_threads=1)
    return Centres(np.asarray(lat)[None], np.asarray(lon)[None], coords)
