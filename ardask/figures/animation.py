"""Frames of a map as a GIF."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist, setp
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from ardask.figures.rivers import Frame, RiverMap

_FIELD_COLOURS = 128


def write_gif(
    path: Path,
    rivers: RiverMap,
    frames: Iterable[Frame],
    heading: Callable[[Frame], str],
    dpi: float,
    fps: float,
) -> None:
    """The figure holds only what is the same in every frame."""
    pictures = _pictures(rivers, frames, heading, dpi)
    first = next(pictures)
    palette = _palette(first, rivers.colours.cmap)
    rest = (one.quantize(palette=palette, dither=Image.Dither.NONE) for one in pictures)
    first.quantize(palette=palette, dither=Image.Dither.NONE).save(
        path, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0, optimize=False
    )


def _palette(first: Image.Image, cmap: str) -> Image.Image:
    """One palette for all frames keeps them from flickering. Pillow's own would give the field too few colours."""
    ramp = colormaps[cmap](np.linspace(0, 1, _FIELD_COLOURS), bytes=True)[:, :3]
    others = first.quantize(255 - _FIELD_COLOURS, Image.Quantize.MAXCOVERAGE).getpalette() or []
    palette = Image.new("P", (1, 1))
    palette.putpalette([255, 255, 255, *ramp.ravel().tolist(), *others[: 3 * (255 - _FIELD_COLOURS)]])
    return palette


def _pictures(
    rivers: RiverMap, frames: Iterable[Frame], heading: Callable[[Frame], str], dpi: float
) -> Iterator[Image.Image]:
    """The coastline, labels and legend take longer to draw than a frame does, so they are one transparent layer."""
    figure = rivers.chart.figure
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    patches: Any = [figure.patch, rivers.chart.axes.patch]
    setp(patches, facecolor="none")
    canvas.draw()
    setp(patches, facecolor="white")
    renderer: Any = canvas.get_renderer()
    fixed = np.array(canvas.buffer_rgba())[::-1].copy()
    for frame in frames:
        np.asarray(canvas.buffer_rgba())[:] = 255
        _draw_once(rivers.below(frame), renderer)
        renderer.draw_image(renderer.new_gc(), 0, 0, fixed)
        _draw_once(rivers.above(frame), renderer)
        rivers.chart.title(heading(frame)).draw(renderer)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def _draw_once(artists: list[Artist], renderer: Any) -> None:
    for artist in sorted(artists, key=Artist.get_zorder):
        artist.draw(renderer)
        artist.remove()
