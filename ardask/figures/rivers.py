"""ARs over their field: outlines, axes, track numbers and landfalls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from ardask.core.choices import CONSENSUS
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.types import Floats
from ardask.fields.quantities import EAST_IVT, IVT, IWV, NORTH_IVT
from ardask.figures.maps import HALO, INK, LONGEST_ARROW, SCHEME_COLOURS, UNKNOWN_GREY, Map, beyond, scale_for

_UNITS = {IVT.key: "kg m⁻¹ s⁻¹", IWV.key: "kg m⁻²"}
PALE = "ardask-pale"  # a colour map that coloured lines stand out from
colormaps.register(LinearSegmentedColormap.from_list(PALE, ["white", "#c3d5e3", "#5f7f99"]), force=True)
_CHOSEN, _OTHERS = "#e6194b", "#e08a00"
_AXIS: dict[str, Any] = {"color": INK, "linewidth": 0.9, "path_effects": HALO, "zorder": 3}
_PATH: dict[str, Any] = {"color": "#7b2fa3", "linewidth": 1.2, "marker": ".", "markersize": 3.5, "zorder": 3}
_LANDFALL: dict[str, Any] = {"marker": "*", "linestyle": "", "color": "#ffe119", "markeredgecolor": INK, "zorder": 5}
_TAGGED: dict[str, Any] = {"color": "#41b6c4", "alpha": 0.45}
_AGREED: dict[str, Any] = {"color": "#ffe119", "alpha": 0.5}
_VEIL: dict[str, Any] = {"color": "#555555", "alpha": 0.3}


@dataclass(frozen=True, eq=False)
class Rivers:
    """One step's objects."""

    grid: Grid
    numbers: NDArray[np.int32]  # each cell's object, from 1
    unjudged: NDArray[np.bool_]
    axes: Sequence[Floats]  # of each object: longitudes and latitudes
    tracks: NDArray[np.int64] | None  # of each object

    def cells_of(self, tracks: Collection[int]) -> NDArray[np.bool_]:
        return np.append(False, np.isin([] if self.tracks is None else self.tracks, list(tracks)))[self.numbers]


@dataclass(frozen=True, eq=False)
class Frame:
    """All that a map shows of one step."""

    time: str
    grid: Grid | None = None
    fields: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)  # by their quantities' keys
    rivers: Rivers | None = None
    landfalls: Floats = field(default_factory=lambda: np.empty((2, 0)))  # longitudes and latitudes
    # Where the rivers are a consensus, the masks of its schemes.
    schemes: Mapping[str, NDArray[np.bool_]] = field(default_factory=dict)

    @property
    def grids(self) -> list[Grid]:
        """The field's grid and then the masks', as far as the frame has them."""
        return [one for one in (self.grid, self.rivers and self.rivers.grid) if one]

    @property
    def shown(self) -> str | None:
        """The field that is drawn: IVT, unless that is missing throughout and IWV is not."""
        held = [key for key in _UNITS if key in self.fields]
        return min(held, key=lambda key: bool(np.isnan(self.fields[key]).all()), default=None)


@dataclass(frozen=True, eq=False)
class Subject:
    """The track or event that a map is about."""

    name: str = ""
    tracks: Collection[int] = ()
    path: Floats = field(default_factory=lambda: np.empty((2, 0)))  # longitudes and latitudes


@dataclass(frozen=True)
class Colours:
    vmin: float | None = None
    vmax: float | None = None
    cmap: str = "YlGnBu"

    def __post_init__(self) -> None:
        if self.cmap not in colormaps:
            raise ArdaskError(f"{self.cmap!r} is none of matplotlib's colour maps, such as viridis or YlGnBu")


class RiverMap:
    """Draws one frame after another, on one scale. What never changes is drawn once."""

    def __init__(
        self,
        chart: Map,
        samples: Sequence[Frame],
        subject: Subject,
        colours: Colours,
        *,
        small: bool = False,
        hidden: Collection[str] = (),
    ) -> None:
        """The ``samples`` set the scale and the legend. A ``small`` map has neither legend nor labels.

        ``hidden`` names any of the MAP_PARTS.
        """
        self._hidden = {*hidden, *(("axis", "numbers", "arrows") if small else ())}
        self.chart, self._subject, self.colours, self._is_small = chart, subject, colours, small
        self._samples, self.key = samples, samples[0].shown
        seen = [chart.in_view(one.fields[self.key], one.grid) for one in samples if self.key and one.grid]
        self._values = np.concatenate([np.zeros(0), *seen])
        scale: Any = scale_for(self._values, stretched=chart.view.is_polar)
        if colours.vmin is not None or colours.vmax is not None:
            scale = Normalize(colours.vmin or 0, scale.vmax if colours.vmax is None else colours.vmax)
        self._scale = scale
        chart.geography(labelled=not small)

    def shows_no_river(self, frame: Frame) -> bool:
        """Whether there is no AR in view, and all of the view was judged."""
        rivers = frame.rivers
        if not rivers:
            return False
        cells = np.any([rivers.unjudged, rivers.numbers > 0, *frame.schemes.values()], axis=0)
        return not self.chart.in_view(cells, rivers.grid, 1).any()

    def draw(self, frame: Frame) -> None:
        self.below(frame)
        self.above(frame)

    def below(self, frame: Frame) -> list[Artist]:
        """Draw what lies under the coastline."""
        chart, artists = self.chart, []
        if self.key and frame.grid:
            artists.append(chart.field(frame.fields[self.key], frame.grid, self._scale, self.colours.cmap))
        if frame.rivers and (frame.schemes or not self.key):
            wash = _AGREED if frame.schemes else _TAGGED
            artists.append(self._wash(frame.rivers.numbers > 0, frame.rivers.grid, **wash))
        if frame.rivers and self._is_partly_judged(frame.rivers):
            artists.append(self._wash(frame.rivers.unjudged, frame.rivers.grid, **_VEIL, off_grid=True))
        return list(artists)

    def _wash(self, cells: NDArray[np.bool_], grid: Grid, color: str, alpha: float, off_grid: bool = False) -> Any:
        pixels = np.nan_to_num(self.chart.sampled(cells, grid), nan=off_grid)
        return self.chart.image(np.ma.masked_equal(pixels, 0), cmap=ListedColormap([color]), alpha=alpha)

    def _is_partly_judged(self, rivers: Rivers) -> bool:
        judged = self.chart.in_view(~rivers.unjudged, rivers.grid)
        with_field = (
            self.chart.in_view(one.fields[self.key], one.grid) for one in self._samples[:1] if self.key and one.grid
        )
        return not judged.all() or any(len(one) > 1.05 * len(judged) for one in with_field)

    def above(self, frame: Frame) -> list[Artist]:
        chart, artists = self.chart, list[Artist]()
        if self._has_arrows(frame) and frame.grid:
            components = frame.fields[EAST_IVT.key], frame.fields[NORTH_IVT.key]
            artists.append(chart.arrows(*components, frame.grid, self._scale.vmax))
        if frame.rivers:
            artists += self._schemes(frame, frame.rivers) if frame.schemes else self._objects(frame.rivers)
        if "path" not in self._hidden:
            artists.append(chart.line(*self._subject.path, **_PATH))
        size = 9 if chart.view.box.circles_globe or self._is_small else 13
        if "landfalls" not in self._hidden:
            artists.append(chart.line(*frame.landfalls, markersize=size, markeredgewidth=0.6, **_LANDFALL))
        return artists

    def _has_arrows(self, frame: Frame) -> bool:
        return not ("arrows" in self._hidden or frame.schemes) and {EAST_IVT.key, NORTH_IVT.key} <= frame.fields.keys()

    def _schemes(self, frame: Frame, consensus: Rivers) -> list[Artist]:
        thick = 0.8 if self.chart.view.box.circles_globe else 1.4
        return [
            self.chart.outline(cells, consensus.grid, color=SCHEME_COLOURS[name], linewidth=thick, zorder=3)
            for name, cells in frame.schemes.items()
        ]

    def _objects(self, rivers: Rivers) -> list[Artist]:
        chart, tracks = self.chart, self._subject.tracks
        chosen = rivers.cells_of(tracks) if tracks else rivers.numbers > 0
        thick = 1.0 if chart.view.box.circles_globe or self._is_small else 1.6
        artists: list[Artist] = [
            chart.outline((rivers.numbers > 0) & ~chosen, rivers.grid, color=_OTHERS, linewidth=0.75 * thick, zorder=3),
            chart.outline(chosen, rivers.grid, color=_CHOSEN, linewidth=thick, zorder=3),
        ]
        if "axis" not in self._hidden:
            pen_lift = np.full((2, 1), np.nan)
            artists.append(
                chart.line(*np.hstack([pen_lift, *(np.hstack([one, pen_lift]) for one in rivers.axes)]), **_AXIS)
            )
        numbers = [] if rivers.tracks is None or "numbers" in self._hidden else rivers.tracks.tolist()
        for track, axis in zip(numbers, rivers.axes, strict=False):
            # In the middle of the part that is in view.
            if (inside := axis[:, chart.shows(*axis)]).size:
                place = chart.project(*inside[:, inside.shape[1] // 2])
                style = {"fontsize": 8, "fontweight": "bold", "color": INK, "path_effects": HALO, "clip_on": True}
                artists.append(
                    chart.axes.annotate(str(track), place, (4, 4), textcoords="offset points", zorder=6, **style)
                )
        return artists

    def colour_bar(self, place: Axes | None = None) -> None:
        if self.key:
            colours, label = ScalarMappable(self._scale, self.colours.cmap), f"{self.key} ({_UNITS[self.key]})"
            self.chart.colour_bar(colours, label, beyond(self._values, self._scale), place)

    def explain(self, more_keys: Sequence[Artist] = ()) -> None:
        """Add the colour bar and the legend."""
        chart, samples, subject = self.chart, self._samples, self._subject
        keys: list[Any] = [*more_keys]
        self.colour_bar()
        rivers = [one.rivers for one in samples if one.rivers]
        if samples[0].schemes:
            keys += [Line2D([], [], color=SCHEME_COLOURS[name], label=name) for name in samples[0].schemes]
            keys.append(Patch(label=CONSENSUS, linewidth=0, **_AGREED))
        elif rivers:
            keys.append(Line2D([], [], color=_CHOSEN, label=subject.name if subject.tracks else "AR"))
            if subject.tracks:
                keys.append(Line2D([], [], color=_OTHERS, linewidth=1, label="other ARs"))
            if "axis" not in self._hidden:
                is_bare = rivers[0].tracks is None or "numbers" in self._hidden
                keys.append(Line2D([], [], label="axis" if is_bare else "axis, track number", **_AXIS))
        if subject.path.size and "path" not in self._hidden:
            keys.append(Line2D([], [], label="path", **_PATH))
        has_landfalls = any(one.landfalls.size for one in samples)
        # An animation of tracks may have a landfall in a frame that is not among its samples.
        may_have_some = len(samples) > 1 and any(one.tracks is not None for one in rivers)
        if (has_landfalls or may_have_some) and "landfalls" not in self._hidden:
            keys.append(Line2D([], [], label="landfall", markersize=11, markeredgewidth=0.6, **_LANDFALL))
        if any(map(self._is_partly_judged, rivers)):
            keys.append(Patch(label="not judged", linewidth=0, **_VEIL))
        if self.key and any(chart.shows_missing(one.fields[self.key], one.grids[0]) for one in samples):
            keys.append(Patch(label="no data", color=UNKNOWN_GREY))
        if self._has_arrows(samples[0]):
            arrow: Any = {"marker": r"$\longrightarrow$", "markeredgewidth": 0, "linestyle": "", "color": INK}
            keys.append(
                Line2D([], [], label=f"IVT of {self._scale.vmax / 2:g}", markersize=72 * LONGEST_ARROW / 2, **arrow)
            )
        chart.legend([] if "legend" in self._hidden else keys)
