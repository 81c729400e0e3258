"""A field as a map of a region."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.region import Box, Region
from ardask.figures.coastline import coastline

_ANCHOR_COLOURS = {"source": "#e08a00", "coast": "#c2185b"}


def draw_map(axes: Axes, field: NDArray[Any], grid: Grid, region: Region, label: str, **style: Any) -> None:
    """With the coastline and the anchors. Missing cells are grey."""
    box = Box(grid.lat[0], grid.lat[-1], grid.lon[0], grid.lon[-1])
    mesh = axes.pcolormesh(grid.lon, grid.lat, field, **{"cmap": "YlGnBu", "vmin": 0, **style})
    axes.figure.colorbar(mesh, ax=axes, label=label, shrink=0.85, pad=0.02)
    axes.plot(*coastline(box), color="0.15", linewidth=0.7)
    for mask, colour in zip(region.masks(grid), _ANCHOR_COLOURS.values(), strict=True):
        outline(axes, mask, grid, colour)
    if keys := [
        Line2D([], [], color=colour, label=part) for part, colour in _ANCHOR_COLOURS.items() if getattr(region, part)
    ]:
        axes.legend(handles=keys, loc="upper left" if box.north > -box.south else "lower left", fontsize="small")
    half_lat, half_lon = np.array(grid.spacing) / 2
    axes.set(
        xlim=(grid.lon[0] - half_lon, grid.lon[-1] + half_lon),
        ylim=(grid.lat[0] - half_lat, grid.lat[-1] + half_lat),
        aspect=1 / np.cos(np.radians(box.south + box.north) / 2),
        facecolor="0.8",
    )
    axes.xaxis.set_major_formatter(lambda lon, _: _degrees((lon + 180) % 360 - 180, "EW"))
    axes.yaxis.set_major_formatter(lambda lat, _: _degrees(lat, "NS"))


def outline(axes: Axes, mask: NDArray[np.bool_], grid: Grid, colour: str, **style: Any) -> None:
    """A closed line around the cells of a mask."""
    if mask.any():
        lat, lon = (np.pad(axis, 1, "reflect", reflect_type="odd") for axis in (grid.lat, grid.lon))
        axes.contour(lon, lat, np.pad(mask, 1), [0.5], colors=colour, **{"linewidths": 1.4, **style})


def _degrees(value: float, sides: str) -> str:
    return f"{abs(value):g}°{sides[int(value < 0)] if value % 180 else ''}"
