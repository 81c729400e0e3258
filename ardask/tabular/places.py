"""Named points and polygons, from a table, GeoJSON or a shapefile."""

import re
from typing import Any

import numpy as np
import shapely

from ardask.core.errors import ArdaskError
from ardask.core.shapes import is_gis, read_shapes
from ardask.core.types import Floats
from ardask.tabular.readings import Readings
from ardask.tabular.tables import Table, name_of, read_rows

MOST_PLACES = 10_000
_AXES = (re.compile(r"(.*[\W_])?lat", re.IGNORECASE), re.compile(r"(.*[\W_])?(lon|lng)", re.IGNORECASE))
_NAME = re.compile(r"name|site|station|basin|place|id\b", re.IGNORECASE)
_WITH_SIDE = re.compile(r"([NSEW]?) *(.*?) *°? *([NSEW]?)$", re.IGNORECASE | re.DOTALL)
_WESTWARD = re.compile(r"°\s*[SW]\b|\b(deg(rees)?[ _]?)?(south|west)\b|\([SW]\)|_(south|west|[SW])$", re.IGNORECASE)


def read_places(given: Table | Any) -> dict[str, shapely.Geometry]:
    """The points and polygons in degrees, by their names."""
    named = read_shapes(given) if is_gis(given) else _points(given)
    where = name_of(given) if not hasattr(given, "__geo_interface__") else "the shapes"
    if not 0 < len(named) <= MOST_PLACES:
        raise ArdaskError(f"{where}: has {len(named):,} sites, where 1 to {MOST_PLACES:,} are taken")
    places: dict[str, shapely.Geometry] = {}
    for name, shape in named:
        if not places.setdefault(name, shape).equals(shape):
            raise ArdaskError(f"{where}: has two sites named {name!r}; give each its own name")
    return places


def find_header(cells: np.ndarray, path: str) -> tuple[int, list[int]]:
    """The header's row, and the columns of latitude and longitude."""
    for top, line in enumerate(cells):
        found = [[column for column, cell in enumerate(line) if axis.match(cell)] for axis in _AXES]
        # A title may mention both.
        if all(found) and found[0][0] != found[1][0] and not (top + 1 < len(cells) and _is_header(cells[top + 1])):
            return top, [columns[0] for columns in found]
    raise ArdaskError(f"{path}: has no latitude and longitude columns; start it with the line name,lat,lon")


def _is_header(line: np.ndarray) -> bool:
    return all(any(map(axis.match, line)) for axis in _AXES)


def coordinates(rows: Any, top: int, axes: list[int], chosen: Any, path: str) -> Floats:
    """The latitude and longitude in these of the ``read_rows`` below the header. They may be written as 38.5N."""
    cells, lines = rows.to_numpy()[top + 1 :][chosen][:, axes], rows.index[top + 1 :][chosen]
    parts = np.array([_WITH_SIDE.findall(cell)[0] for cell in cells.ravel()], object).reshape(*cells.shape, 3)
    sides = np.char.upper((parts[..., 0] + parts[..., 2]).astype(str))
    try:
        values = Readings.parse(parts[..., 1], rows.attrs["dialect"].separator).values
    except ArdaskError as error:
        raise ArdaskError(f"{path}: {error}") from None
    is_fit = np.column_stack([np.isin(sides[:, 0], ("", "N", "S")), np.isin(sides[:, 1], ("", "E", "W"))])
    heading_turns = [bool(_WESTWARD.search(heading)) for heading in rows.iloc[top, axes]]
    is_turned = np.isin(sides, ("S", "W")) | (heading_turns & (sides == ""))
    is_bad = np.isnan(values) | ~is_fit
    if is_bad.any():
        row, axis = np.argwhere(is_bad)[0]
        raise ArdaskError(f"{path}: line {lines[row]}: {cells[row, axis]!r} is not a coordinate; write it like -123.25")
    return np.where(is_turned, -np.abs(values), values)


def _points(table: Table) -> list[tuple[str, shapely.Geometry]]:
    rows, path = read_rows(table), name_of(table)
    cells = rows.to_numpy()
    top, axes = find_header(cells, path)
    width = np.flatnonzero(cells[top] != "").max() + 1
    is_too_long = (cells[top + 1 :, width:] != "").any(axis=1)
    if is_too_long.any():
        line = rows.index[top + 1 + is_too_long.argmax()]
        raise ArdaskError(
            f"{path}: line {line} has more cells than the header; quote a name or number that has a comma"
        )
    places = coordinates(rows, top, axes, slice(None), path)
    is_off_earth = (np.abs(places) > (90, 360)).any(axis=1)
    if is_off_earth.any():
        row = is_off_earth.argmax()
        raise ArdaskError(
            f"{path}: line {rows.index[top + 1 + row]}: latitude {places[row, 0]:g}, longitude {places[row, 1]:g} is "
            "no place on Earth; give degrees, and check that the two are not swapped"
        )
    others = [column for column in range(cells.shape[1]) if column not in axes and any(cells[top + 1 :, column])]
    others.sort(
        key=lambda one: (
            cells[top, one].lower() != "name",
            "name" not in cells[top, one].lower(),
            not _NAME.search(cells[top, one]),
        )
    )
    names = cells[top + 1 :, others[0]] if others else [""] * len(places)
    return [
        (name or str(number), shapely.Point(lon, lat))
        for number, (name, (lat, lon)) in enumerate(zip(names, places, strict=True), 1)
    ]
