"""Points and polygons from GeoJSON and shapefiles, in degrees; and the cells of a grid that they take."""

import json
import os
import re
import struct
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.types import Floats, Rows

_SUFFIXES = (".geojson", ".json", ".shp", ".zip")
_NAME = re.compile(r"name|site|station|basin|id\b", re.IGNORECASE)
_MOST_BYTES = 500_000_000
_PIECES = 100  # that an outline is cut into at least, so that straight edges bend as they should in degrees

type Feature = tuple[Mapping[str, Any], Any]  # its properties and its geometry


def is_gis(given: Any) -> bool:
    if isinstance(given, str | os.PathLike):
        return Path(given).suffix.lower() in _SUFFIXES
    return hasattr(given, "__geo_interface__")


def read_shapes(given: Any) -> list[tuple[str, shapely.Geometry]]:
    """Each feature, by its name or else its number. A polygon's longitudes run on across the date line."""
    import shapefile
    from pyproj.exceptions import CRSError

    is_file = isinstance(given, str | os.PathLike)
    try:
        if is_file and Path(given).stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is over {_MOST_BYTES // 10**6} MB; simplify its outlines")
        if not is_file:
            features, crs = _features(given.__geo_interface__), getattr(given, "crs", None)
        elif Path(given).suffix.lower() in (".shp", ".zip"):
            features, crs = _shapefile(Path(given))
        else:
            content = json.loads(Path(given).read_bytes())
            features, crs = _features(content), (content.get("crs") or {}).get("properties", {}).get("name")
        names = _names([properties for properties, _ in features])
        return [(name, _in_degrees(name, one, crs)) for name, (_, one) in zip(names, features, strict=True)]
    except (
        *(ValueError, KeyError, TypeError, AttributeError, struct.error, zipfile.BadZipFile, CRSError),
        *(shapefile.ShapefileException, shapely.errors.ShapelyError),
    ) as error:
        raise ArdaskError(
            f"{given if is_file else 'the shapes'}: not usable as GeoJSON or a shapefile: {error}"
        ) from None


def _features(content: Mapping[str, Any]) -> list[Feature]:
    if content["type"] == "FeatureCollection":
        return [feature for one in content["features"] for feature in _features(one)]
    if content["type"] != "Feature":
        return [({}, content)]
    return [((content.get("properties") or {}) | {"feature id": content.get("id")}, content["geometry"])]


def _shapefile(path: Path) -> tuple[list[Feature], str | None]:
    import shapefile

    def beside(suffix: str) -> str | None:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if name.lower().endswith(suffix)]
                return archive.read(names[0]).decode("latin-1") if names else None
        files = (path.with_suffix(one) for one in (suffix, suffix.upper()))
        return next((file.read_text("latin-1") for file in files if file.exists()), None)

    with shapefile.Reader(path, encodingErrors="replace") as file:
        return [(one.record.as_dict(), one.shape.__geo_interface__) for one in file.iterShapeRecords()], beside(".prj")


def _names(properties: Sequence[Mapping[str, Any]]) -> list[str]:
    """The features' names, by the likeliest property that tells all the features apart."""
    keys = [key for key in (properties[0] if properties else ()) if _NAME.search(key)]
    for key in sorted(keys, key=lambda one: (one.lower() != "name", "name" not in one.lower())):
        names = [str(one[key]).strip() for one in properties if one.get(key) not in (None, "")]
        if len(set(names)) == len(properties):
            return names
        if len(names) == len(properties) and "name" in key.lower():
            return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
    return [str(number) for number in range(1, len(properties) + 1)]


def _in_degrees(name: str, geometry: Any, crs: Any) -> shapely.Geometry:
    import pyproj

    shape = shapely.force_2d(shapely.geometry.shape(geometry)) if geometry else shapely.Point()
    parts = shapely.get_parts(shapely.get_parts(shape))
    kinds = {part.geom_type for part in parts if not part.is_empty}
    if kinds != {"Polygon"} and (kinds, len(parts)) != ({"Point"}, 1):
        raise ValueError(f"{name!r} is neither one point nor polygons")
    if crs:
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
        if kinds == {"Polygon"} and transformer.source_crs and transformer.source_crs.is_projected:
            parts = shapely.segmentize(parts, shape.length / _PIECES)
        parts = shapely.transform(parts, transformer.transform, interleaved=False)
    if not (np.abs(shapely.get_coordinates(parts)) <= (360.001, 90.001)).all():
        raise ValueError(
            f"{name!r} is not at [longitude, latitude] in degrees; if it is projected, give its .prj file or its crs"
        )
    if kinds == {"Point"}:
        return parts[0]
    whole = shapely.union_all([_unwrapped(part, parts[0].exterior.coords[0][0]) for part in parts])
    if not whole.area:
        raise ValueError(f"{name!r} has no area")
    return whole


def _unwrapped(polygon: shapely.Polygon, near: float) -> shapely.Geometry:
    outer = _inside(polygon.exterior, near)
    holes = [_inside(ring, outer.centroid.x) for ring in polygon.interiors]
    return outer.difference(shapely.union_all(holes)) if holes else outer


def _inside(ring: shapely.LinearRing, near: float) -> shapely.Geometry:
    """An edge goes the shorter way round, unless it goes all the way. A ring round a pole holds that."""
    lon, lat = shapely.get_coordinates(ring).T
    edges = np.diff(lon, prepend=lon[0])
    is_whole_way = np.isclose(np.abs(edges), 360)
    turns = np.where(is_whole_way, 0, np.round(edges / 360)).cumsum()
    lon = lon - 360 * (turns + np.round((lon[0] - near) / 360))
    if turns[-1]:
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [np.copysign(90, lat.mean())] * 2)
    return shapely.make_valid(shapely.Polygon(np.column_stack([lon, lat])), method="structure", keep_collapsed=False)


def shares_of(shape: shapely.Geometry, grid: Grid) -> tuple[Rows, Floats] | None:
    """The flat positions of a shape's cells, and the share of it in each. None if some of it lies off the grid."""
    if isinstance(shape, shapely.Point):
        cells = grid.cells_at(np.array([shape.y]), np.array([shape.x]))
        return (cells, np.ones(1)) if cells[0] >= 0 else None
    lat, lon = grid.bounds()
    heights, widths = grid.sides()
    found, covered = [], 0.0
    for turn in (-720, -360, 0, 360, 720):
        west, south, east, north = np.add(shape.bounds, (turn, 0, turn, 0))
        columns, rows = (
            np.flatnonzero((edges[1:] > low) & (edges[:-1] < high))
            for edges, low, high in ((lon, west, east), (lat, south, north))
        )
        if not len(columns):
            continue
        turned = translate(shape, turn)
        for row in rows:
            # A row at a time, so that no cell is cut out of the whole of a detailed outline.
            strip = shapely.intersection(turned, shapely.box(lon[0], lat[row], lon[-1], lat[row + 1]))
            boxes = shapely.box(lon[columns], lat[row], lon[columns + 1], lat[row + 1])
            shared = shapely.area(shapely.intersection(strip, boxes))
            found.append((row * len(grid.lon) + columns, shared / shapely.area(boxes) * heights[row] * widths[columns]))
            covered += shared.sum()
    if covered < (1 - 1e-6) * shape.area:
        return None
    cells, areas = map(np.concatenate, zip(*found, strict=True))
    is_held = areas > 1e-9 * areas.sum()
    return cells[is_held], areas[is_held] / areas[is_held].sum()
