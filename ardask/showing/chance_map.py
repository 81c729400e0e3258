"""A map of an ensemble's chance of an AR."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ardask.catalogue.ensemble import ENSEMBLE, PROBABILITY
from ardask.core.errors import ArdaskError
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.series import ISSUED
from ardask.core.timeline import UNITS, Timeline
from ardask.core.words import spoken_time
from ardask.figures.maps import Map, beyond
from ardask.figures.rivers import Colours
from ardask.figures.views import View, box_of
from ardask.formats.containers import library_lock


def draw_chances(
    folder: Path,
    time: Any,
    issued: str | None,
    area: Region | None,
    projection: str | None,
    borders: bool,
    colours: Colours,
    hidden: Collection[str],
    ax: Any,
) -> Figure:
    """Draw the first step within ``time`` at which any member is known."""
    with library_lock(), netCDF4.Dataset(folder / ENSEMBLE) as file:
        file.set_auto_mask(False)
        times, maps = Timeline.from_cf(file["time"][:], UNITS, file["time"].calendar), file[PROBABILITY]
        issue = (
            ()
            if ISSUED not in file.dimensions
            else (Timeline.from_cf(file[ISSUED][:], UNITS, times.calendar).select(issued, issued)[0],)
        )
        rows, columns, grid = WHOLE_INPUT.box.cut(file["lat"][:], file["lon"][:])
        each = ((step, maps[(*issue, step)][rows[:, None], columns]) for step in times.select(time, time))
        step, chances = next((pair for pair in each if np.isfinite(pair[1]).any()), (0, None))
    if chances is None:
        raise ArdaskError(f"{folder}: has no member at {time}; it runs {times.period}")
    view = View.of(area.box if area else box_of(grid, np.isfinite(chances) if grid.periodic else None), projection)
    chart = Map.alone(view) if ax is None else Map(ax, view)
    scale = Normalize(colours.vmin or 0, colours.vmax or 100)
    image = chart.field(100 * chances, grid, scale, colours.cmap)
    chart.colour_bar(image, "% of the known members with an AR", beyond(100 * chances, scale))
    chart.geography()
    if borders:
        chart.borders()
    title = spoken_time(times[step].iso()[0]) + (f", issued {spoken_time(issued)}" if issued else "")
    if "title" not in hidden:
        chart.title(title)
    if ax is None:
        chart.figure.set_label(f"the chance of an AR, {title}")
    return chart.figure
