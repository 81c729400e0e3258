"""A region: a box, which may be the whole globe, and any source and coast polygons in it."""

import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.choices import PRESETS, preset_names
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.grid import Axis, Grid

MOST_CELLS = 10_000_000  # the globe at 0.1 degrees has 6.5 million
_DECIMALS = 4  # of a coordinate: finer than any grid, coarser than the noise in float32 longitudes

_NUDGE = 1e-7
_AROUND_AN_OUTLINE = 12  # degrees, in its box

Polygon = tuple[tuple[float, float], ...]  # (lon, lat) corners


@dataclass(frozen=True)
class Box:
    """Inclusive bounds, with east above west even across 0 or 180 degrees."""

    south: float
    north: float
    west: float
    east: float
    needs_every_cell: ClassVar[bool] = True  # of a domain that is no box itself

    @property
    def circles_globe(self) -> bool:
        return self.east - self.west == 360

    def __str__(self) -> str:
        return f"latitude {self.south:g} to {self.north:g}, longitude {self.west:g} to {self.east:g}"

    def holds(self, lat: NDArray[Any], lon: NDArray[Any]) -> NDArray[np.bool_]:
        with np.errstate(invalid="ignore"):
            return (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= self.east - self.west)

    def cut(self, lat: NDArray[Any], lon: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp], Grid]:
        """The rows and columns of a file's axes that lie in the box, in ascending order, and their grid."""
        turned = (np.asarray(lon, np.float64) - self.west + 1e-3) % 360 + self.west - 1e-3
        rows, lats = _within(np.asarray(lat, np.float64), self.south, self.north)
        columns, lons = _within(turned, self.west, self.east)
        # Around the globe, the first column comes again after the last.
        along = np.append(lons, lons[:1] + 360) if self.circles_globe else lons
        if not (_covers(lats, *_short_of_poles(self.south, self.north)) and _covers(along, self.west, self.east)):
            extent = f"latitude {np.min(lat):g} to {np.max(lat):g}, longitude {np.min(lon):g} to {np.max(lon):g}"
            raise ArdaskError(
                f"its grid ({extent}) does not cover the box ({self}); download a wider area or choose another --region"
            )
        if len(rows) * len(columns) > MOST_CELLS:
            raise ArdaskError(f"the box holds more than {MOST_CELLS:,} of its cells; use a smaller box or coarser data")
        return rows, columns, Grid(lats, lons)

    def grid(self, spacing: float) -> Grid:
        """A regular grid from corner to corner, with cells as near ``spacing`` degrees as fit."""
        lat, lon = (
            np.linspace(low, high, max(round((high - low) / spacing), 1) + 1).round(_DECIMALS)
            for low, high in ((self.south, self.north), (self.west, self.east))
        )
        return Grid(lat, lon[:-1] if self.circles_globe else lon)


class Bounding(Box):
    """A box around an area of any shape, so a domain need not fill its corners."""

    needs_every_cell = False


class WholeGrid(Bounding):
    """Whatever a file covers."""

    def cut(self, lat: NDArray[Any], lon: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp], Grid]:
        return box_around(lat, lon).cut(lat, lon)


class Overlap(Bounding):
    """As much of the box as a file covers, and two cells beyond."""

    def cut(self, lat: NDArray[Any], lon: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp], Grid]:
        rows, columns, whole = box_around(lat, lon).cut(lat, lon)
        tall, wide = (2.5 * np.diff(axis).max() for axis in (whole.lat, whole.lon))
        along = (whole.lon - self.west + wide) % 360
        own_rows = np.flatnonzero((whole.lat >= self.south - tall) & (whole.lat <= self.north + tall))
        own_columns = np.flatnonzero(along <= self.east - self.west + 2 * wide)
        if min(len(own_rows), len(own_columns)) < 2:
            raise ArdaskError(f"its grid ({whole}) lies outside the area that is asked about ({self})")
        if whole.periodic and len(own_columns) < len(columns) - 2:
            own_columns = own_columns[np.argsort(along[own_columns])]
        elif whole.periodic:
            own_columns = np.arange(len(columns))
        else:
            own_columns = np.arange(own_columns[0], own_columns[-1] + 1)
        return (
            rows[own_rows],
            columns[own_columns],
            Grid(whole.lat[own_rows], np.unwrap(whole.lon[own_columns], period=360)),
        )


def overlap_of(bounds: NDArray[np.float64], margin: float = 0) -> Overlap:
    """The narrowest box that holds all these bounds of (west, south, east, north)."""
    starts, widths = np.mod(bounds[:, 0], 360), bounds[:, 2] - bounds[:, 0]
    order = np.argsort(starts)
    # For each start, how far east all reach from there.
    reach = np.array([((starts - start) % 360 + widths).max() for start in starts[order]])
    west, width = starts[order][reach.argmin()] - margin, min(reach.min() + 2 * margin, 360)
    west = (west + 180) % 360 - 180
    south, north = max(bounds[:, 1].min() - margin, -90), min(bounds[:, 3].max() + margin, 90)
    return Overlap(float(south), float(north), float(west), float(west + width))


def box_around(lat: NDArray[Any], lon: NDArray[Any]) -> Bounding:
    lats, lons = (np.unique(np.asarray(axis, np.float64).round(_DECIMALS)) for axis in (lat, np.mod(lon, 360.0)))
    if min(len(lats), len(lons)) < 3 or not (np.abs(lats) <= 90.001).all():
        raise ArdaskError("its latitudes and longitudes do not make a map of three or more cells each way")
    gaps = np.diff(lons, append=lons[0] + 360)
    if gaps.max() < 1.5 * np.median(gaps):
        return Bounding(lats[0], lats[-1], -180, 180)
    west = (lons[(gaps.argmax() + 1) % len(lons)] + 180) % 360 - 180
    return Bounding(lats[0], lats[-1], west - 1e-4, west + 360 - gaps.max() + 1e-4)


def _within(axis: Axis, low: float, high: float) -> tuple[NDArray[np.intp], Axis]:
    # unique also drops the repeat in a grid that holds both 0 and 360. Adding 0 turns -0.0 into 0.0.
    values, positions = np.unique(axis.round(_DECIMALS) + 0.0, return_index=True)
    inside = (values >= low) & (values <= high)
    return positions[inside], values[inside]


def _short_of_poles(south: float, north: float) -> tuple[float, float]:
    """Many global grids leave out the poles' own rows."""
    return max(south, -89.999), min(north, 89.999)


def _covers(axis: Axis, low: float, high: float) -> bool:
    if len(axis) < 2:
        return False
    gaps = np.diff(axis)
    # A stretched grid's cells may differ by any factor, but not from those on both sides.
    beside = np.pad(gaps, 1, "reflect") if len(gaps) > 1 else np.repeat(gaps, 3)
    no_hole = not ((gaps >= 1.9 * np.maximum(beside[:-2], beside[2:])) & (gaps >= 1.9 * np.median(gaps))).any()
    # Had the file gone on, its next cells would have been outside the box.
    margin = 2 * 10.0**-_DECIMALS
    return bool(no_hole and axis[0] - gaps[0] < low - margin and axis[-1] + gaps[-1] > high + margin)


@dataclass(frozen=True)
class Region:
    name: str
    box: Box
    source: tuple[Polygon, ...] = ()
    coast: tuple[Polygon, ...] = ()
    outline: str | None = None  # from GIS, as WKT. It is then the coast, which has only its bounds

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Make a region from the contents of a region file, or from ``to_dict``."""
        if unknown := set(data) - {"name", "box", "source", "coast", "outline"}:
            raise ValueError(f"{min(unknown)!r} is none of box, source and coast")
        if "outline" in data:
            return cls.of_outline(str(data["name"]), data["outline"])
        sides = data["box"] if {"west", "east"} & set(data["box"]) else {"west": -180, "east": 180, **data["box"]}
        south, north, west, east = (float(sides[side]) for side in ("south", "north", "west", "east"))
        box = Box(south, north, west, east if east > west else east + 360)
        if not (-90 <= south < north <= 90 and -360 <= west <= 360 and 0 < box.east - west <= 360):
            raise ValueError("the box needs -90 <= south < north <= 90, and longitudes in degrees")
        source, coast = (_polygons(data.get(part, []), box) for part in ("source", "coast"))
        return cls(str(data["name"]), box, source, coast)

    @classmethod
    def of_outline(cls, name: str, outline: str) -> Self:
        import shapely

        bounds = shapely.bounds(shapely.get_parts(shapely.from_wkt(outline)))
        box = overlap_of(bounds)
        corners = ((box.west, box.south), (box.east, box.south), (box.east, box.north), (box.west, box.north))
        return cls(name, overlap_of(bounds, _AROUND_AN_OUTLINE), (), (corners,), outline)

    def to_dict(self) -> dict[str, Any]:
        polygons = {part: [np.array(one).tolist() for one in getattr(self, part)] for part in ("source", "coast")}
        outline = {"outline": self.outline} if self.outline else {}
        return {"name": self.name, "box": asdict(self.box), **polygons, **outline}

    def require_anchors(self, *parts: str) -> None:
        for part in parts:
            if not getattr(self, part):
                raise ArdaskError(
                    f"region {self.name!r} has no {part}, which this needs; choose another --region, or draw one"
                )

    def anchors(self, grid: Grid) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The source and the coast cells of a grid. Each is empty only if the region has no such part."""
        source_cells, coast_cells = self._cells("source", grid), self._cells("coast", grid)
        if (source_cells & coast_cells).any():
            raise ArdaskError(f"the source and the coast of region {self.name!r} overlap; draw them apart")
        return source_cells, coast_cells

    def _cells(self, part: str, grid: Grid) -> NDArray[np.bool_]:
        from matplotlib.path import Path as Outline

        if self.outline and part == "coast":
            return self._cells_of_outline(grid)
        # A centre on a polygon's edge goes with what lies south-west of it, unless that is outside the box.
        western = -np.inf if self.box.circles_globe else self.box.west + _NUDGE
        lon, lat = np.meshgrid(
            np.maximum(grid.lon - _NUDGE, western), np.maximum(grid.lat - _NUDGE, self.box.south + _NUDGE)
        )
        centres = np.column_stack([lon.ravel(), lat.ravel()])
        inside = np.zeros(len(centres), bool)
        for polygon in getattr(self, part):
            for turn in (-360, 0, 360) if self.box.circles_globe else (0,):
                inside |= Outline(np.add(polygon, (turn, 0))).contains_points(centres)
        if getattr(self, part) and not inside.any():
            raise ArdaskError(
                f"the {part} of region {self.name!r} holds no cell of the grid ({grid}); "
                "widen it, and check that its corners are [longitude, latitude]"
            )
        return inside.reshape(grid.shape)

    def _cells_of_outline(self, grid: Grid) -> NDArray[np.bool_]:
        """The cells whose centres the outline holds; and for a part that holds none, the cell that it lies in."""
        import shapely

        from ardask.core.shapes import shares_of

        inside = np.zeros(grid.shape[0] * grid.shape[1], bool)
        for part in shapely.get_parts(shapely.from_wkt(self.outline)):
            if (found := shares_of(part, grid)) is None:
                raise ArdaskError(f"region {self.name!r} reaches beyond the grid ({grid}); give a wider area")
            cells, shares = found
            lat, lon = grid.centres(cells)
            turned = part.bounds[0] + (lon - _NUDGE - part.bounds[0]) % 360
            is_held = shapely.contains_xy(part, turned, lat - _NUDGE)
            inside[cells[is_held] if is_held.any() else cells[shares.argmax()]] = True
        return inside.reshape(grid.shape)


def _polygons(corners: list[Any], box: Box) -> tuple[Polygon, ...]:
    polygons = []
    is_one_polygon = bool(corners) and np.ndim(corners[0]) == 1
    for polygon in [corners] if is_one_polygon else corners:
        points = np.array(polygon, np.float64)
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not (np.abs(points[:, 1]) <= 90).all():
            raise ValueError("a polygon needs three or more [longitude, latitude] corners")
        turns = np.round((points[:, 0] - (box.west + box.east) / 2) / 360)
        if box.circles_globe:
            # Here no corner is outside the box. An edge goes the shorter way round, unless it goes all the way.
            edges = np.diff(points[:, 0], append=points[0, 0])
            crossings = np.where(np.abs(edges) == 360, 0, np.round(edges / 360))
            if crossings.sum():
                raise ValueError("a polygon winds round the pole; give it corners at latitude 90 or -90")
            turns = turns[0] + np.cumsum(crossings) - crossings
        points[:, 0] -= 360 * turns
        polygons.append(tuple((lon, lat) for lon, lat in points.tolist()))
    return tuple(polygons)


WHOLE_INPUT = Region("the whole input", WholeGrid(-90, 90, -180, 180))
RegionLike = Region | PathLike


def load_region(region: RegionLike) -> Region:
    """A preset by its name, or the region in a TOML file, GeoJSON or a shapefile."""
    if isinstance(region, Region):
        return region
    preset = str(region).lower().replace("_", "-").replace(" ", "-")
    path = PRESETS / f"{preset}.toml" if preset in preset_names() else Path(region)
    if not path.is_file():
        raise ArdaskError(f"region {str(region)!r} is neither a file nor one of {', '.join(preset_names())}")
    if path.suffix.lower() != ".toml":
        # Their libraries are slow to import.
        import shapely

        from ardask.core.shapes import is_gis, read_shapes

        if is_gis(path):
            if not (shapes := [shape for _, shape in read_shapes(path)]):
                raise ArdaskError(f"{path}: has no polygon")
            whole = shapely.simplify(shapely.union_all(shapes), 1e-3)
            return Region.of_outline(path.stem, shapely.to_wkt(whole, rounding_precision=6))
    try:
        return Region.from_dict({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")))
    except KeyError as error:
        raise ArdaskError(f"{path}: {error} is missing; a region has a box (south, north, west, east)") from None
    except (ValueError, TypeError, IndexError) as error:
        raise ArdaskError(f"{path}: not a usable region file: {error}") from None
