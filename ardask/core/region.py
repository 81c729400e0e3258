"""A region: a box, and the source and coast polygons in it."""

import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.grid import Axis, Grid

DEFAULT_REGION = "ne-pacific"
MOST_CELLS = 1_000_000
_PRESETS = Path(__file__).parent / "presets"
_DECIMALS = 4  # of a coordinate: finer than any grid, coarser than the noise in float32 longitudes

Polygon = tuple[tuple[float, float], ...]  # (lon, lat) corners


@dataclass(frozen=True)
class Box:
    """Inclusive bounds, with east above west even across 0 or 180 degrees."""

    south: float
    north: float
    west: float
    east: float

    def __str__(self) -> str:
        return f"latitude {self.south:g} to {self.north:g}, longitude {self.west:g} to {self.east:g}"

    def cut(self, lat: NDArray[Any], lon: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp], Grid]:
        """The rows and columns of a file's axes that lie in the box, in ascending order, and their grid."""
        turned = (np.asarray(lon, np.float64) - self.west + 1e-3) % 360 + self.west - 1e-3
        rows, lats = _within(np.asarray(lat, np.float64), self.south, self.north)
        columns, lons = _within(turned, self.west, self.east)
        if not (_covers(lats, self.south, self.north) and _covers(lons, self.west, self.east)):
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
        return Grid(lat, lon)


def _within(axis: Axis, low: float, high: float) -> tuple[NDArray[np.intp], Axis]:
    # unique also drops the repeat in a grid that holds both 0 and 360. Adding 0 turns -0.0 into 0.0.
    values, positions = np.unique(axis.round(_DECIMALS) + 0.0, return_index=True)
    inside = (values >= low) & (values <= high)
    return positions[inside], values[inside]


def _covers(axis: Axis, low: float, high: float) -> bool:
    if len(axis) < 2:
        return False
    gaps = np.diff(axis)
    no_hole = gaps.max() < 1.9 * np.median(gaps)
    # Had the file gone on, its next cells would have been outside the box.
    margin = 2 * 10.0**-_DECIMALS
    return bool(no_hole and axis[0] - gaps[0] < low - margin and axis[-1] + gaps[-1] > high + margin)


@dataclass(frozen=True)
class Region:
    name: str
    box: Box
    source: tuple[Polygon, ...]
    coast: tuple[Polygon, ...]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """From the contents of a region file, or from ``to_dict``."""
        south, north, west, east = (float(data["box"][side]) for side in ("south", "north", "west", "east"))
        box = Box(south, north, west, east if east > west else east + 360)
        if not (-90 <= south < north <= 90 and -360 <= west <= 360 and 0 < box.east - west <= 360):
            raise ValueError("the box needs -90 <= south < north <= 90, and longitudes in degrees")
        return cls(str(data["name"]), box, _polygons(data["source"], box), _polygons(data["coast"], box))

    def to_dict(self) -> dict[str, Any]:
        polygons = {part: [np.array(one).tolist() for one in getattr(self, part)] for part in ("source", "coast")}
        return {"name": self.name, "box": asdict(self.box), **polygons}

    def masks(self, grid: Grid) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """The source and the coast cells of a grid."""
        from matplotlib.path import Path as Outline

        # A centre on a polygon's edge goes with what lies south-west of it, unless that is outside the box.
        nudge = 1e-7
        lon, lat = np.meshgrid(
            np.maximum(grid.lon - nudge, self.box.west + nudge), np.maximum(grid.lat - nudge, self.box.south + nudge)
        )
        centres = np.column_stack([lon.ravel(), lat.ravel()])
        source, coast = (
            np.any([Outline(polygon).contains_points(centres) for polygon in polygons], axis=0).reshape(grid.shape)
            for polygons in (self.source, self.coast)
        )
        for part, mask in (("source", source), ("coast", coast)):
            if not mask.any():
                raise ArdaskError(
                    f"the {part} of region {self.name!r} holds no cell of the grid ({grid}); "
                    "widen it, and check that its corners are [longitude, latitude]"
                )
        if (source & coast).any():
            raise ArdaskError(f"the source and the coast of region {self.name!r} overlap; draw them apart")
        return source, coast


def _polygons(corners: list[Any], box: Box) -> tuple[Polygon, ...]:
    polygons = []
    for polygon in [corners] if np.ndim(corners[0]) == 1 else corners:
        points = np.array(polygon, np.float64)
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not (np.abs(points[:, 1]) <= 90).all():
            raise ValueError("a polygon needs three or more [longitude, latitude] corners")
        points[:, 0] -= 360 * np.round((points[:, 0] - (box.west + box.east) / 2) / 360)
        polygons.append(tuple((lon, lat) for lon, lat in points.tolist()))
    return tuple(polygons)


RegionLike = Region | PathLike


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def load_region(region: RegionLike) -> Region:
    """A preset by its name, or the region in a TOML file."""
    if isinstance(region, Region):
        return region
    preset = str(region).lower().replace("_", "-").replace(" ", "-")
    path = _PRESETS / f"{preset}.toml" if preset in preset_names() else Path(region)
    if not path.is_file():
        raise ArdaskError(f"region {str(region)!r} is neither a file nor one of {', '.join(preset_names())}")
    try:
        return Region.from_dict({"name": path.stem} | tomllib.loads(path.read_text("utf-8-sig")))
    except KeyError as error:
        raise ArdaskError(
            f"{path}: {error} is missing; a region has source, coast and box (south, north, west, east)"
        ) from None
    except (ValueError, TypeError, IndexError) as error:
        raise ArdaskError(f"{path}: not a usable region file: {error}") from None
