"""A map of the field and its ARs, or an animation of them."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ardask.catalogue.folder import Catalogue, Catalogues
from ardask.core.choices import CONSENSUS, FIELDS, MAP_PARTS, SCHEMES
from ardask.core.errors import ArdaskError, require_choice
from ardask.core.files import PathLike
from ardask.core.region import WHOLE_INPUT, Region, RegionLike, load_region
from ardask.core.series import ISSUED, MEMBER, label_of
from ardask.core.timeline import Timeline, common_steps
from ardask.core.words import counted, spoken_time
from ardask.engine.cluster import Cluster
from ardask.engine.store import labelled_timeline
from ardask.fields.naming import Var, names_in, var_text
from ardask.fields.quantities import CATALOGUE, EAST_IVT, IVT, IWV, NORTH_IVT
from ardask.figures.animation import write_gif
from ardask.figures.maps import Map
from ardask.figures.pictures import GIF, STILLS, picture_file, save_still
from ardask.figures.rivers import PALE, Colours, Frame, RiverMap, Subject
from ardask.figures.views import View, box_of
from ardask.formats.containers import AbsentError
from ardask.formats.paths import find_paths, named_for
from ardask.formats.stores import CATALOGUE_STORE, STEPS_TABLE, holds_several
from ardask.reading.arrays import Data
from ardask.reading.indexing import NothingFoundError
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.showing.chance_map import draw_chances
from ardask.showing.viewing import Life, Showing, Viewer, box_for

MOST_FRAMES = 1500
_QUANTITIES = dict(zip(FIELDS, ((IVT, EAST_IVT, NORTH_IVT), (IWV,)), strict=True))
_SAMPLES = 8  # frames that set an animation's colour scale and area


def plot_rivers(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    catalogue: Catalogue | Catalogues | Inputs | None = None,
    time: Any = None,
    event: int | None = None,
    track: int | None = None,
    start: Any = None,
    end: Any = None,
    every: str | None = None,
    member: Any = None,
    issued: Any = None,
    region: RegionLike | None = None,
    projection: str | None = None,
    field: str | None = None,
    var: Var | None = None,
    grid: PathLike | None = None,
    working_grid: float | None = None,
    vmin: float | None = None,
    vmax: float | None = None,
    cmap: str | None = None,
    borders: bool = False,
    hide: str | Collection[str] = (),
    dpi: float | None = None,
    fps: float = 5,
    ax: Axes | None = None,
) -> Figure:
    """Draw a step's field, with the outlines, axes, track numbers and landfalls of a catalogue; or animate them.

    Args:
        inputs: Files or xarray with IVT or IWV. Given only tags, it draws those.
        output: A .png, .jpg, .pdf or .svg file; or a .gif, which has a frame for each step.
        catalogue: A catalogue or its folder; or any tags, which have no track numbers. Of several schemes, it
            draws the outlines of each, and an event or track is their consensus's.
        time: The first step within this, such as 1996-12-31 or 1996-12-31T18:00. A GIF has all of them.
        event: Its number in events.csv. A picture shows its peak, and a GIF its life.
        track: Its number in tracks.csv. It is shown as an event is.
        start: With `end` and `every`, the steps of a GIF.
        end: The last time of a GIF, included.
        every: Keep the first step of each such interval, such as 6h.
        member: The ensemble's member to draw. Without one, its catalogue is drawn as the chance of an AR.
        issued: The time of issue of the forecast to draw. By default the catalogue's latest.
        region: The area to show. By default the track's or event's, or else all that the catalogue covers.
        projection: robinson, polar, equal-area or lat-lon. By default, whichever suits the area.
        field: ivt or iwv. By default IVT, if the input has it.
        var: The field's variable, if its name is not known.
        grid: The file with the coordinates of a mesh that has none.
        working_grid: The spacing in degrees to which a grid that is not regular is remapped.
        vmin: The low end of the colour scale, by default 0.
        vmax: The high end, which by default suits the data.
        cmap: One of matplotlib's colour maps. By default YlGnBu, or under several schemes a pale one.
        borders: Draw the borders of countries.
        hide: Any of axis, numbers, title, path, landfalls, arrows and legend, to leave out.
        dpi: By default 200, and 100 for a GIF.
        fps: A GIF's frames a second.
        ax: Your own axes to draw on, plain or with any cartopy projection.
    """
    picture = picture_file(output, (*STILLS, GIF))
    moves = bool(picture and picture.path.suffix.lower() == GIF)
    if (start or end or every) and not moves:
        raise ArdaskError("--start, --end and --every are for an animation; name a .gif file, or give --time")
    if moves and ax is not None:
        raise ArdaskError("an animation makes its own figure; leave out ax")
    _require_ranges(vmin, vmax, dpi, fps)
    hidden = hide.lower().replace(",", " ").split() if isinstance(hide, str) else hide
    for part in hidden:
        require_choice("part of a map", part, MAP_PARTS)
    viewer = viewer_of(catalogue)
    area = load_region(region) if region else None
    life = chosen_life(viewer, time, event, track)
    held = labelled_timeline(viewer.folder / CATALOGUE_STORE) if viewer.folder else None
    viewer = viewer.narrowed(life.series if life and life.series else _series(viewer, held, member, issued))
    if viewer.folder and held and not life and member is None and len({*held.columns().get(MEMBER, ())}) > 1:
        if moves:
            raise ArdaskError("an animation is of one member; choose it with --member, --track or --event")
        colours, issue = Colours(vmin, vmax, cmap or Colours.cmap), viewer.series.get(ISSUED)
        figure = draw_chances(viewer.folder, time, issue, area, projection, borders, colours, hidden, ax)
        if picture:
            save_still(figure, picture, dpi or 200)
        return figure
    if not life:
        first, last = start or time, end or time
    elif moves:
        first, last = life.start, life.end
    else:
        first = last = life.peak
    wanted = Wanted(field, var_text(var), first, last, grid, working_grid)
    showing = open_showing(inputs, viewer, life, wanted, area or viewer.region)
    showing = showing[showing.timeline.select(start, end, every)[: None if moves else 1]]
    count = len(showing.timeline)
    if not 0 < count <= MOST_FRAMES:
        raise ArdaskError(
            f"that is {counted(count, 'frame')}, where 1 to {MOST_FRAMES:,} are drawn; "
            "choose them with --start and --end, or --every"
        )
    each = ((name, one.masks(*showing.timeline[[0, -1]].iso())) for name, one in viewer.schemes.items())
    showing = replace(showing, schemes={name: masks for name, masks in each if masks})
    subject = life.subject if life else Subject()
    samples = list(showing[np.unique(np.linspace(0, count - 1, _SAMPLES).astype(int))].frames())
    if showing.field and showing.field.region != WHOLE_INPUT:
        box = box_of(samples[0].grids[0])
    else:
        box = area.box if area else box_for(samples, subject)
    view = View.of(box, projection)
    chart = Map.alone(view, 650 if moves else 950) if ax is None else Map(ax, view)
    if area and not any(len(chart.in_view(np.zeros(one.shape), one)) for one in samples[0].grids):
        raise ArdaskError(f"the input ({samples[0].grids[0]}) lies outside {area.name!r}; choose another --region")
    rivers = RiverMap(
        chart, samples, subject, Colours(vmin, vmax, cmap or (PALE if viewer.schemes else Colours.cmap)), hidden=hidden
    )
    if borders:
        chart.borders()
    rivers.explain(chart.anchors(area) if area and (area.outline or not showing.masks) else [])
    of_series = [f"{name} {value.removesuffix(':00:00')}" for name, value in viewer.series.items()]
    named = ", ".join(filter(None, [subject.name.capitalize(), *of_series, area.name if area else None]))

    def heading(frame: Frame) -> str:
        if "title" in hidden:
            return ""
        text = f"{named}, {spoken_time(frame.time)}" if named else spoken_time(frame.time)
        return f"{text}: no AR" if rivers.shows_no_river(frame) else text

    if picture and moves:
        with picture.writing() as scratch:
            write_gif(scratch, rivers, showing.frames(), heading, dpi or 100, fps)
    rivers.draw(samples[0])
    chart.title(heading(samples[0]))
    if ax is None:
        times = f"{counted(count, 'frame')}, {showing.timeline.period}" if moves else samples[0].time
        chart.figure.set_label(", ".join(filter(None, [rivers.key, subject.name, area.name if area else None, times])))
    if picture and not moves:
        save_still(chart.figure, picture, dpi or 200)
    return chart.figure


def _series(viewer: Viewer, held: Timeline | None, member: Any, issued: Any) -> dict[str, str]:
    """The member and the issue, as the tables of a catalogue with the ``held`` steps spell them."""
    series = {} if member is None else {MEMBER: label_of(member)}
    if not held or not held.is_forecast:
        return series | ({} if issued is None else {ISSUED: str(issued)})
    issues = Timeline(np.unique(held.issues.seconds), held.calendar)
    rows = issues.select(issued, issued)
    if not len(rows):
        raise ArdaskError(
            f"{viewer.folder}: has no forecast that was issued at {issued}; its issues run {issues.period}"
        )
    return series | {ISSUED: str(issues.iso()[rows[-1]])}


def _require_ranges(vmin: float | None, vmax: float | None, dpi: float | None, fps: float) -> None:
    if not -np.inf < (vmin or 0) < (1e9 if vmax is None else vmax) < np.inf:
        raise ArdaskError("--vmax must be a number above --vmin, which is 0 by default")
    if not (dpi is None or 20 <= dpi <= 1200) or not 0.1 <= fps <= 50:
        raise ArdaskError("--dpi must lie between 20 and 1200, and --fps between 0.1 and 50")


def chosen_life(viewer: Viewer, time: Any, event: int | None, track: int | None) -> Life | None:
    if sum(one is not None for one in (time, event, track)) > 1:
        raise ArdaskError("give only one of --time, --event and --track")
    if track is not None:
        return viewer.track(track)
    return None if event is None else viewer.event(event)


def viewer_of(catalogue: Catalogue | Catalogues | Inputs | None) -> Viewer:
    folder = catalogue.folder if isinstance(catalogue, Catalogue | Catalogues) else catalogue
    if isinstance(folder, str | os.PathLike):
        folder = Path(folder).expanduser()
        if holds_several(folder):
            names = [CONSENSUS, *(key for key in SCHEMES if (folder / key / CATALOGUE_STORE).exists())]
            if unfinished := [folder / name for name in names if not (folder / name / STEPS_TABLE).exists()]:
                raise ArdaskError(f"{unfinished[0]}: is an unfinished catalogue; run the command that made it again")
            return Viewer(folder / CONSENSUS, schemes={name: Viewer(folder / name) for name in names[1:]})
        if (folder / STEPS_TABLE).exists():
            return Viewer(folder)
    return Viewer(None, catalogue)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Wanted:
    field: str | None
    var: str | None
    start: Any
    end: Any
    grid: PathLike | None = None
    working_grid: float | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {"var": self.var, "grid": self.grid, "working_grid": self.working_grid}

    @property
    def fields(self) -> list[str]:
        """The fields to try, in order. A variable of an unknown name is water vapour, as elsewhere."""
        if self.field:
            require_choice("field", self.field.lower(), FIELDS)
            return [self.field.lower()]
        named = names_in(self.var, IWV).get(IWV)
        return [*FIELDS[::-1]] if named and named.variable.lower() not in IVT.names else [*FIELDS]

    def of(self, source: Source, what: str) -> Source:
        rows = source.timeline.select(self.start, self.end)
        if not len(rows):
            when = f"at {self.start}" if self.start == self.end else "between --start and --end"
            cause = f"no step lies {when}; {what} {source.timeline.period}"
            raise ArdaskError("\n".join([cause, *source.problems[:1]]))
        return source[rows]


def open_showing(inputs: Inputs, viewer: Viewer, life: Life | None, wanted: Wanted, area: Region | None) -> Showing:
    """The wanted steps that both the input and any catalogue have. A track or an event needs them all."""
    masks = viewer.masks(wanted.start, wanted.end)
    if viewer.folder and not (masks or life):
        raise ArdaskError(f"{viewer.folder}: its model gives no masks to draw; give --event, or leave out --catalogue")
    if masks:
        masks = wanted.of(masks, "the catalogue's nearest masks run")
    errors: list[ArdaskError] = []
    period = masks.timeline[[0, -1]].iso() if masks else (wanted.start, wanted.end)
    for part in [inputs] if viewer.series else _likeliest_first(inputs, *period):
        # The area first: a satellite's pass has the time at which it saw that.
        for box, name in product(filter(None, (area, WHOLE_INPUT)), wanted.fields):
            try:
                source = open_source(
                    part, box, Cluster.ambient().map, _QUANTITIES[name], **wanted.options, **viewer.series
                )
                if not masks:
                    return Showing(wanted.of(source, "the input runs"), None, viewer, life)
                return _paired(source, masks, viewer, life)
            except ArdaskError as error:
                errors.append(error)
    errors = errors[-len(wanted.fields) :]
    if clear := [error for error in errors if not isinstance(error, NothingFoundError | AbsentError)]:
        raise clear[0]
    try:
        tags = open_source(
            inputs, WHOLE_INPUT, Cluster.ambient().map, CATALOGUE, **wanted.options, **viewer.series
        ).whole()
    except ArdaskError:
        tags = None
    if not tags or wanted.field:
        raise next((error for error in errors if getattr(error, "faults", None)), errors[-1])
    return Showing(None, masks or wanted.of(tags, "the tags run"), viewer, life)


def _likeliest_first(inputs: Inputs, start: Any, end: Any) -> Iterator[Inputs]:
    """Indexing a whole archive takes longer than drawing, so the files that are named for the period come first."""
    if not isinstance(inputs, Data):
        paths = find_paths(inputs)
        likeliest = named_for(paths, start, end)
        if len(likeliest) < len(paths):
            yield likeliest
    yield inputs


def _paired(source: Source, masks: Source, viewer: Viewer, life: Life | None) -> Showing:
    places = common_steps(masks.timeline, source.timeline)
    if (places < 0).all() or (life and (places < 0).any()):
        lacking = masks.timeline.periods(np.flatnonzero(places < 0))[0]
        cause = f"the input, which runs {source.timeline.period}, lacks the catalogue's {lacking}; give those files"
        raise ArdaskError("\n".join([cause, *source.problems[:1]]))
    return Showing(source[places[places >= 0]], masks[np.flatnonzero(places >= 0)], viewer, life)
