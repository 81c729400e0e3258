"""Why the scheme persistence tags what it does: IVT, each cell's persistence, and the bars that it is summed from."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from ardask.core.types import Maps
from ardask.figures.maps import HALO, INK, Map, scale_for
from ardask.figures.rivers import Colours, Frame, RiverMap, Subject
from ardask.figures.views import View
from ardask.kernels.merging import LEVEL_STEP, LEVELS, Bar

_MOST_BARS, _FEWEST_BARS = 16, 8
_WEIGHTS = ListedColormap(colormaps["RdPu"](np.linspace(0.2, 0.9, 64))).with_extremes(under="0.8")
_ABOVE_ZERO = Normalize(1e-9, 1)
_TICKS = (20, 50, 100, 150, 250, 500, 750, 1000, 1500, 2500, 5000)
_WIDTH, _BARS_HEIGHT = 13.0, 3.3  # inches


def persistence_figure(
    frame: Frame, subject: Subject, view: View, persistence: Maps, least: float, bars: Sequence[Bar]
) -> Figure:
    """``bars`` are those of the whole map, of which the ones in view are drawn."""
    assert frame.grid
    height = min(0.34 * _WIDTH * view.aspect, 5)
    whole = height + _BARS_HEIGHT + 2.6
    figure = Figure((_WIDTH, whole))
    left, right = (
        Map.added(figure, view, (start, (_BARS_HEIGHT + 1.6) / whole, 0.34, height / whole), 600)
        for start in (0.05, 0.54)
    )
    rivers = RiverMap(left, [frame], subject, Colours())
    rivers.draw(frame)
    rivers.colour_bar()
    left.title("IVT, and the catalogue's ARs")

    scale = scale_for(right.in_view(persistence, frame.grid, 1), least=2 * least)
    right.colour_bar(right.field(persistence, frame.grid, scale, "RdPu"), "persistence", "neither")
    right.geography()
    right.outline(persistence >= np.float32(least), frame.grid, color=INK, linewidth=0.7)
    right.title(f"Persistence, outlined at {least:g}")

    lat, lon = frame.grid.centres(np.array([bar.peak for bar in bars], np.intp))
    shown = _most_telling(bars, np.flatnonzero(right.shows(lon, lat)).tolist())
    for letter, number in zip(ascii_uppercase, shown, strict=False):
        place = right.project(lon[number], lat[number])
        right.axes.annotate(letter, place, ha="center", va="center", weight="bold", color=INK, path_effects=HALO)
    _draw_bars(figure.add_axes((0.05, 0.7 / whole, 0.84, _BARS_HEIGHT / whole)), [bars[one] for one in shown])
    bar = figure.colorbar(
        ScalarMappable(_ABOVE_ZERO, _WEIGHTS), figure.add_axes((0.93, 0.7 / whole, 0.012, _BARS_HEIGHT / whole))
    )
    bar.set_label("weight: how AR-shaped (grey is 0)")
    return figure


def _most_telling(bars: Sequence[Bar], in_view: Sequence[int]) -> list[int]:
    """The most AR-shaped bars, and enough of the longest others to compare them with, highest peak first."""
    ranked = sorted(in_view, key=lambda one: (-bars[one].weights.sum(), -len(bars[one].weights)))
    shaped = sum(bars[one].weights.any() for one in ranked)
    return sorted(ranked[: min(max(shaped + 3, _FEWEST_BARS), _MOST_BARS)], key=lambda one: -bars[one].birth)


def _draw_bars(axes: Axes, bars: Sequence[Bar]) -> None:
    half = np.exp(LEVEL_STEP / 2)
    for row, bar in enumerate(bars):
        levels = LEVELS[bar.birth - np.arange(len(bar.weights))]
        pieces = [[(level * half, row), (level / half, row)] for level in levels]
        style: Any = {"cmap": _WEIGHTS, "norm": _ABOVE_ZERO, "linewidth": 9, "antialiased": False}
        axes.add_collection(LineCollection(pieces, array=bar.weights, **style))
        if total := round(LEVEL_STEP * bar.weights.sum(), 2):
            axes.text(1.005, row, f"{total:.2f}", transform=axes.get_yaxis_transform(), va="center", size=9)
    highest = LEVELS[max((bar.birth for bar in bars), default=50)]
    axes.set_xscale("log")
    axes.set_xticks(_TICKS, map(str, _TICKS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(range(len(bars)), ascii_uppercase[: len(bars)])
    axes.set(xlim=(1.1 * highest, LEVELS[1]), ylim=(max(len(bars), 1) - 0.4, -0.6))
    axes.set_xlabel("the level of IVT, falling (kg m⁻¹ s⁻¹)")
    axes.set_title("Each lettered peak's bar, until it joins a higher one's. At right, the persistence that it adds")
    axes.grid(axis="x", color="0.9")
    axes.set_axisbelow(True)
