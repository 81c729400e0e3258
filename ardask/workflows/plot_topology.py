"""One step's field, filtered field, diagrams and images."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ardask.catalogue.folder import Catalogue
from ardask.core.choices import DEFAULT_LEVEL_STEP
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import RegionLike
from ardask.engine.cluster import Cluster
from ardask.fields.quantities import IWV
from ardask.figures.maps import Map
from ardask.figures.pictures import picture_file, save_still
from ardask.figures.views import View, box_of
from ardask.kernels.flood import TOP, region_filter
from ardask.kernels.persistence import PIXEL_WIDTHS, Diagram, diagrams, images
from ardask.models.extractor import Extractor, valid_steps
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.workflows.plot_persistence import explain_step

_UNITS = "kg m⁻²"
_MOST_SEARCHED = 64  # steps, for a first valid one


def plot_step(
    inputs: Inputs,
    output: PathLike | None = None,
    region: RegionLike | None = None,
    *,
    catalogue: Catalogue | PathLike | None = None,
    time: Any = None,
    event: int | None = None,
    track: int | None = None,
    step: float = DEFAULT_LEVEL_STEP,
    dpi: float = 110,
    **options: Any,
) -> Figure:
    """Draw the topology of one step.

    With a catalogue of the scheme persistence: IVT, each cell's persistence, and the bars of IVT with their AR-shaped
    parts. With none: water vapour, its filtered field, and its persistence diagrams and images.

    Args:
        inputs: Files or xarray: the catalogue's input, or water vapour.
        output: A .png, .jpg, .pdf or .svg file.
        region: The area. By default the catalogue's, or with none ne-pacific.
        catalogue: A catalogue or its folder.
        time: The first step within this, such as 1996-12-31 or 1996-12-31T18:00. Of water vapour, the first that has
            no missing cell.
        event: Its number in the catalogue's events.csv, for its peak.
        track: Its number in tracks.csv, for its peak.
        step: The interval between the levels of the filter of water vapour.
        dpi: The output's dots an inch.
        **options: `var`, `grid` and `working_grid`.
    """
    picture = picture_file(output)
    if catalogue is None:
        if event is not None or track is not None:
            raise ArdaskError("--event and --track need a --catalogue")
        figure = _of_water_vapour(inputs, region, time, step, options)
    elif step != DEFAULT_LEVEL_STEP:
        raise ArdaskError("--step is for the panels of water vapour, and cannot go with --catalogue")
    else:
        figure = explain_step(inputs, catalogue, region, time, event, track, **options)
    if picture:
        save_still(figure, picture, dpi)
    return figure


def _of_water_vapour(
    inputs: Inputs, region: RegionLike | None, time: Any, level_step: float, options: dict[str, Any]
) -> Figure:
    source = open_source(inputs, region, Cluster.ambient().map, **options)
    candidates = source.timeline.select(time, time)[:_MOST_SEARCHED]
    if not len(candidates):
        raise ArdaskError(
            "\n".join([f"no step lies at {time}; the input runs {source.timeline.period}", *source.problems[:1]])
        )
    extractor = Extractor.of(source.region, source.grid, level_step)
    steps = (source[[candidate]] for candidate in candidates)
    return _draw(next((one for one in steps if valid_steps(one.load())[0]), source[candidates[:1]]), extractor)


def _draw(source: Source, extractor: Extractor) -> Figure:
    loaded = source.load()
    fields = loaded[IWV.key]
    figure = Figure(figsize=(14, 8.2), layout="constrained")
    figure.suptitle(f"{source.region.name}, {source.timeline.iso()[0]}", parse_math=False)
    upper, lower = np.ravel(figure.subfigures(2, height_ratios=(5, 4), squeeze=False))
    field_axes, filtered_axes = upper.subplots(1, 2)
    _draw_map(field_axes, fields[0], source)
    field_axes.set_title("Integrated water vapour")
    if not valid_steps(loaded)[0]:
        filtered_axes.set_axis_off()
        message = "This step has missing cells (grey), so it has no features.\n`ardask fill` can close the gaps."
        filtered_axes.text(0.5, 0.5, message, ha="center")
        return figure
    filtered = region_filter(fields, extractor.source | extractor.coast, extractor.step)
    shown = np.where(np.isnan(fields), np.nan, filtered)[0]
    _draw_map(filtered_axes, shown, source)
    filtered_axes.set_title("Filtered: the level at which a cell joins an anchor")
    panels = lower.subplots(1, 4)
    for dimension, (bars, width) in enumerate(zip(diagrams(filtered), PIXEL_WIDTHS, strict=True)):
        _draw_diagram(panels[2 * dimension], bars[0], dimension)
        axes = panels[2 * dimension + 1]
        image = axes.imshow(images(bars, width)[0].T, origin="lower", extent=(0, TOP, 0, TOP), cmap="magma_r")
        lower.colorbar(image, ax=axes, shrink=0.7)
        axes.set(title=f"H{dimension} image", xlabel=f"birth ({_UNITS})", ylabel="persistence")
    return figure


def _draw_map(axes: Axes, field: Any, source: Source) -> None:
    chart = Map(axes, View.of(box_of(source.grid), "lat-lon"))
    axes.figure.colorbar(
        chart.field(field, source.grid, Normalize(0, TOP)), ax=axes, label=_UNITS, shrink=0.85, pad=0.02
    )
    chart.geography()
    axes.legend(handles=chart.anchors(source.region), loc="upper left", fontsize="small")


def _draw_diagram(axes: Axes, bars: Diagram, dimension: int) -> None:
    axes.plot([0, TOP], [0, TOP], color="0.7", linewidth=0.8)
    axes.scatter(bars[:, 0], bars[:, 1], s=14, color=f"C{dimension}", clip_on=False)
    axes.set(title=f"H{dimension} diagram, {len(bars)} bars", xlabel=f"birth ({_UNITS})", ylabel="death")
    axes.set(xlim=(0, TOP), ylim=(0, TOP), aspect=1)
