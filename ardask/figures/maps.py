"""Fields, outlines and arrows on a map.

cartopy would project each cell and line as a shape, which takes seconds. Here each pixel looks up its cell, and each
line is projected as points, so any projection draws at once and none has trouble with the date line.
"""

from functools import cache, partial
from pathlib import Path
from typing import Any

import cartopy.crs as ccrs
import contourpy
import numpy as np
import pyproj
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.path import Path as Outline
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, MultipleLocator
from numpy.typing import NDArray

from ardask.core.choices import CONSENSUS, SCHEMES
from ardask.core.grid import Grid, padded_axis
from ardask.core.region import Region
from ardask.core.types import Floats
from ardask.figures.lattice import lattice_of
from ardask.figures.views import View

INK, UNKNOWN_GREY = "#1c2733", "#c4c4c4"
HALO: Any = [patheffects.withStroke(linewidth=2.2, foreground="white")]
# Okabe and Ito's, which those who are colour-blind tell apart, with a purple and a brown for its yellow and black.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#6a3d9a", "#56b4e9", "#8c510a")
SCHEME_COLOURS = dict(zip(SCHEMES, _COLOURS, strict=True)) | {CONSENSUS: INK}
_ANCHOR_COLOURS = {"source": "#e08a00", "coast": "#c2185b"}
POINTS_A_DEGREE = 20
_SPARSE = 4  # pixels between those of a sample
_ARROWS_AN_INCH, _DOTS_AN_INCH = 4.2, 14
LONGEST_ARROW = 0.36  # inches
_WIDTH, _TALLEST = 9.0, 5.6  # inches, of a figure and of its map
_MARGINS = {"left": 0.6, "right": 1.45, "top": 0.65, "bottom": 0.8}  # inches


@cache
def outlines(name: str) -> tuple[Floats, Floats]:
    """Natural Earth's 1:50m coastline or borders: longitudes and latitudes, with NaN where the pen lifts."""
    with np.load(Path(__file__).with_name(f"{name}.npz")) as file:
        # Each point is stored as its step from the one before, which packs three times as tightly.
        lon, lat = np.insert(file["steps"].cumsum(axis=0) / POINTS_A_DEGREE, file["starts"], np.nan, axis=0).T
    return lon, lat


class Map:
    """Axes with any cartopy projection, or plain ones in degrees. Limits that they already have are kept."""

    def __init__(self, axes: Any, view: View, pixels: int = 950) -> None:
        """Fields are drawn with as many pixels as a square with so many ``pixels`` a side."""
        self.axes, self.view = axes, view
        self._is_plain, self._has_own_figure = not hasattr(axes, "projection"), False
        crs = ccrs.PlateCarree(view.middle) if self._is_plain else axes.projection
        self._transformer = pyproj.Transformer.from_crs(crs.as_geodetic(), crs, always_xy=True)
        self._shift, self._longest_stroke = view.middle if self._is_plain else 0, np.ptp(crs.x_limits) / 4
        edge = np.column_stack(self.project(*view.edge()))
        if axes.get_autoscale_on():
            if np.isfinite(edge).all() and (self._is_plain or not view.box.circles_globe or crs == view.crs):
                axes.set(xlim=(edge[:, 0].min(), edge[:, 0].max()), ylim=(edge[:, 1].min(), edge[:, 1].max()))
            else:
                axes.set_global()
        if self._is_plain:
            axes.set_aspect(1 / np.cos(np.radians(view.box.south + view.box.north) / 2))
            axes.xaxis.set_major_formatter(lambda lon, _: degrees(lon, "EW"))
            axes.yaxis.set_major_formatter(lambda lat, _: degrees(lat, "NS"))
        self._extent = (*axes.get_xlim(), *axes.get_ylim())
        self._lattice = partial(lattice_of, crs, self._extent, self._shift, view.box)
        self._pixels = self._lattice(pixels)

    @classmethod
    def added(cls, figure: Any, view: View, place: Any = 111, pixels: int = 950) -> Map:
        """A map in the view's own projection and outline. ``place`` is a subplot, or a rectangle of the figure."""
        axes = (figure.add_axes if isinstance(place, tuple) else figure.add_subplot)(place, projection=view.crs)
        chart = cls(axes, view, pixels)
        axes.set_boundary(Outline(np.column_stack(chart.project(*view.edge()))), axes.transData)
        return chart

    @classmethod
    def alone(cls, view: View, pixels: int = 950) -> Map:
        """A map on a figure that fits it, with room for a title, a colour bar and a legend."""
        left, right, top, bottom = _MARGINS.values()
        height = min((_WIDTH - left - right) * view.aspect, _TALLEST)
        width = height / view.aspect
        size = max(width + left + right, 7), height + top + bottom
        place = ((size[0] - width + left - right) / 2 / size[0], bottom / size[1], width / size[0], height / size[1])
        chart = cls.added(Figure(size), view, place, pixels)
        chart._has_own_figure = True
        return chart

    @property
    def figure(self) -> Figure:
        return self.axes.get_figure(root=True)

    @property
    def _inches(self) -> Floats:
        self.axes.apply_aspect()
        return self.axes.bbox.size / self.figure.dpi

    def project(self, lon: Any, lat: Any) -> tuple[Floats, Floats]:
        x, y = self._transformer.transform(np.asarray(lon, float), np.asarray(lat, float))
        return np.where(np.isfinite(x), x + self._shift, np.nan), np.where(np.isfinite(y), y, np.nan)

    def shows(self, lon: Floats, lat: Floats) -> NDArray[np.bool_]:
        (x, y), (left, right, bottom, top) = self.project(lon, lat), self._extent
        return self.view.box.holds(lat, lon) & (x >= left) & (x <= right) & (y >= bottom) & (y <= top)

    def sampled(self, field: NDArray[Any], grid: Grid, stride: int = 1) -> NDArray[np.float32]:
        """Each pixel's value, or NaN off the grid."""
        cells = self._pixels.cells(grid)[::stride, ::stride]
        return np.append(field.astype(np.float32, copy=False), np.float32(np.nan))[cells]

    def in_view(self, field: NDArray[Any], grid: Grid, stride: int = _SPARSE) -> NDArray[np.float32]:
        """A sample of the known values that the map shows."""
        values = self.sampled(field, grid, stride)[self._pixels.is_in_box[::stride, ::stride]]
        return values[~np.isnan(values)]

    def shows_missing(self, field: NDArray[Any], grid: Grid) -> bool:
        return len(self.in_view(field, grid)) < 0.995 * int(self._pixels.is_in_box[::_SPARSE, ::_SPARSE].sum())

    def image(self, values: NDArray[Any], **style: Any) -> AxesImage:
        """Draw values from ``sampled``."""
        image = AxesImage(self.axes, origin="lower", interpolation="none", extent=self._extent, **style)
        image.set_data(values)
        image.set_clip_path(self.axes.patch)
        return self.axes.add_image(image)

    def field(self, field: NDArray[Any], grid: Grid, norm: Normalize, cmap: str = "YlGnBu") -> AxesImage:
        """What is missing, or lies off the grid, is grey."""
        return self.image(self.sampled(field, grid), norm=norm, cmap=colormaps[cmap].with_extremes(bad=UNKNOWN_GREY))

    def colour_bar(self, image: ScalarMappable, label: str, extend: str, place: Axes | None = None) -> None:
        """The bar lies beside the map, clear of its labels; or in a given ``place``, with small text."""
        width, height = self._inches
        gap, length = 0.55 if self.view.projection == "polar" else 0.25, min(max(0.8, 2.2 / height), 1.3)
        size = 8 if place else 10
        place = place or self.axes.inset_axes((1 + gap / width, (1 - length) / 2, 0.16 / width, length))
        bar = self.axes.figure.colorbar(image, place, extend=extend)
        bar.set_label(label, size=size)
        bar.ax.tick_params(labelsize=size - 1)

    def legend(self, keys: list[Any]) -> None:
        style: Any = {"frameon": False, "fontsize": 9, "handlelength": 1.6, "columnspacing": 1.2, "handletextpad": 0.5}
        if keys:
            width, height = self._inches
            columns = -(-len(keys) // (1 + len(keys) // 8)) if self._has_own_figure else max(1, int(width / 1.3))
            self.axes.legend(
                handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.3 / height), ncols=columns, **style
            )

    def title(self, text: str) -> Text:
        """The title stands at a fixed height, clear of the labels around the map."""
        return self.axes.set_title(text, y=1, pad=20 if self.view.projection == "polar" else 8, parse_math=False)

    def line(self, lon: Any, lat: Any, **style: Any) -> Line2D:
        x, y = self.project(lon, lat)
        left, right, bottom, top = self._extent
        is_near = (np.abs(x - (left + right) / 2) < abs(right - left)) & (
            np.abs(y - (bottom + top) / 2) < abs(top - bottom)
        )
        x[~is_near] = np.nan
        # Of each stretch that is left out, one point stays to lift the pen.
        x, y = (one[is_near | np.roll(is_near, 1)] for one in (x, y))
        # The pen lifts where a line runs off one edge of the world and in at the other.
        breaks = np.flatnonzero(np.abs(np.diff(x)) > self._longest_stroke) + 1
        return self.axes.add_line(Line2D(np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan), **style))

    def outline(self, cells: NDArray[np.bool_], grid: Grid, **style: Any) -> Line2D:
        """Draw a closed line around the cells."""
        lat, lon = padded_axis(grid.lat), padded_axis(grid.lon)
        padded = np.pad(cells, 1)
        padded[[0, -1]] = padded[[1, -2]] & np.array(grid.reaches_poles)[:, None]
        if grid.periodic:
            padded[:, -1] = padded[:, 1]
            lon, padded = lon[1:], padded[:, 1:]
        tracer = contourpy.contour_generator(lon, lat.clip(-90, 90), padded, line_type="ChunkCombinedNan")
        points: Any = tracer.lines(0.5)[0][0]
        return self.line(*(np.empty((0, 2)) if points is None else points).T, **{"linewidth": 1.4, **style})

    def arrows(self, east: NDArray[Any], north: NDArray[Any], grid: Grid, longest: float) -> Quiver:
        """Arrows under a fifth of the ``longest`` are left out."""
        lattice = self._lattice(round(_ARROWS_AN_INCH * np.sqrt(self._inches.prod())))
        u, v = (np.append(one, np.nan)[lattice.cells(grid)] for one in (east, north))
        shown = (np.hypot(u, v) > longest / 5) & lattice.is_in_box
        lon, lat, u, v = (one[shown] for one in (lattice.lon, lattice.lat, u, v))
        # Each points where a short trip along it leads.
        size = np.hypot(u, v)
        there = self.project(lon + 0.01 * u / size / np.cos(np.radians(lat)), lat + 0.01 * v / size)
        here = self.project(lon, lat)
        along = np.subtract(there, here) * [[1], [self.axes.get_aspect() if self._is_plain else 1]]
        style: Any = {
            "color": INK,
            "edgecolor": "white",
            "linewidth": 0.25,
            "width": 0.014,
            "pivot": "middle",
            "zorder": 2.5,
        }
        scale: Any = {"units": "inches", "scale_units": "inches", "scale": longest / LONGEST_ARROW}
        right, up = along * size / np.hypot(*along)
        quiver = Quiver(self.axes, here[0], here[1], right, up, **scale, **style)
        return self.axes.add_collection(quiver, autolim=False)

    def dots(self, cells: NDArray[np.bool_], grid: Grid) -> None:
        lattice = self._lattice(round(_DOTS_AN_INCH * np.sqrt(self._inches.prod())))
        shown = np.append(cells, False)[lattice.cells(grid)] & lattice.is_in_box
        self.axes.scatter(*self.project(lattice.lon[shown], lattice.lat[shown]), 1.2, INK, linewidths=0, zorder=3)

    def borders(self) -> None:
        self.line(*outlines("borders"), color="0.35", linewidth=0.45, linestyle=(0, (4, 1.5)))

    def geography(self, *, labelled: bool = True) -> None:
        """Draw the coastline, meridians and parallels."""
        self.line(
            *outlines("coastline"), color="0.2", linewidth=0.6 if labelled and not self.view.box.circles_globe else 0.4
        )
        if self._is_plain or not labelled:
            return
        box, style = self.view.box, {"size": 8, "color": "0.25"}
        lon, lat = (
            next(spacing for spacing in (2, 5, 10, 20, 30, 60) if side / spacing <= 7)
            for side in (box.east - box.west, box.north - box.south)
        )
        is_round = self.view.projection == "polar"
        grid = self.axes.gridlines(
            draw_labels=True if is_round else ["bottom", "left", "geo"],
            xlocs=np.arange(-180, 180, lon),
            ylocs=MultipleLocator(lat),
            x_inline=False,
            y_inline=is_round,
            color="0.4",
            alpha=0.35,
            linewidth=0.4,
            rotate_labels=False,
        )
        grid.xlabel_style = grid.ylabel_style = style

    def anchors(self, region: Region) -> list[Line2D]:
        """Outline a region's source and coast, with labels for a legend."""
        grid = region.box.grid(max(region.box.north - region.box.south, region.box.east - region.box.west) / 400)
        lines = []
        for (label, colour), cells in zip(_ANCHOR_COLOURS.items(), region.anchors(grid), strict=True):
            if region.outline:
                label, colour = region.name, "black"
            if cells.any():
                lines.append(self.outline(cells, grid, zorder=3, color=colour, label=label))
        return lines


def scale_for(values: NDArray[Any], *, stretched: bool = False, least: float = 1) -> Normalize:
    """A scale from 0 to a round number above nearly all values. ``stretched`` gives low ones more colours."""
    top = max(float(np.percentile(values, 99.8)) if len(values) else 0, least) or 1
    top = MaxNLocator(8, steps=[1, 2, 2.5, 5, 10]).tick_values(0, top)[-1]
    return PowerNorm(0.5, 0, top) if stretched else Normalize(0, top)


def field_figure(
    field: NDArray[Any], grid: Grid, view: View, title: str, label: str, least: float = 1, **style: Any
) -> Map:
    """A map of one field, by default on a scale that suits it."""
    chart = Map.alone(view, 700)
    seen = chart.in_view(field, grid)
    style = {"norm": scale_for(seen, least=least)} | style
    chart.colour_bar(chart.field(field, grid, **style), label, beyond(seen, style["norm"]))
    chart.geography()
    chart.title(title)
    chart.figure.set_label(title)
    return chart


def change_figure(
    change: NDArray[Any], is_sure: NDArray[np.bool_], grid: Grid, view: View, title: str, label: str
) -> Figure:
    """A map of a change, on a scale about 0, with dots where it is sure."""
    known = np.abs(change[np.isfinite(change)])
    widest = scale_for(known, least=0).vmax or 1
    chart = field_figure(change, grid, view, title, label, cmap="BrBG", norm=Normalize(-widest, widest))
    chart.dots(is_sure, grid)
    return chart.figure


def beyond(values: NDArray[Any], norm: Any) -> str:
    """Which ends of a colour bar these values run off."""
    low, high = norm.vmin != 0 and (values < norm.vmin).any(), (values > norm.vmax).any()
    if low:
        return "both" if high else "min"
    return "max" if high else "neither"


def degrees(value: float, sides: str) -> str:
    value = (value + 180) % 360 - 180
    return f"{abs(value):g}°{sides[int(value < 0)] if value % 180 else ''}"
