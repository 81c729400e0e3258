"""The charts of a catalogue's report. Their margins are fixed, since a layout engine would draw each twice."""

import calendar
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator, StrMethodFormatter
from numpy.typing import NDArray

from ardask.core.grid import Grid
from ardask.core.timeline import DAY
from ardask.figures.maps import INK, SCHEME_COLOURS, UNKNOWN_GREY, Map, beyond, degrees, scale_for
from ardask.figures.views import View
from ardask.kernels.scale import IVT_A_RANK, rank_of

_STRONG, _PALE = "#225ea8", "#a9c4e6"
_RANK_COLOURS = ["white", "#54b6e8", "#6fc46b", "#f6de52", "#f59a38", "#de3b3b"]
IVT_LABEL = "IVT (kg m⁻¹ s⁻¹)"
_MONTHS = calendar.month_abbr[1:]
_WIDTH = 9
_MOST_LABELLED = 7  # years


def panels_of(label: str, count: int, height: float, right: float = 0.2) -> list[Axes]:
    figure = Figure((_WIDTH, height))
    figure.set_label(label)
    margins = {"left": 0.9 / _WIDTH, "right": 1 - right / _WIDTH, "bottom": 0.55 / height, "top": 1 - 0.35 / height}
    panels = list(figure.subplots(1, count, squeeze=False, gridspec_kw={**margins, "wspace": 0.36})[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return panels


def figure_of(axes: Axes) -> Any:
    return axes.get_figure(root=True)


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, y=1, fontsize=11, parse_math=False)


def _count_axis(axes: Axes, highest: float, label: str) -> None:
    axes.set(ylim=(0, max(1, 1.15 * highest)), ylabel=label)
    axes.yaxis.set(
        major_locator=MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]), major_formatter=StrMethodFormatter("{x:,.0f}")
    )


def _year_axis(axes: Axes, years: pd.Index) -> None:
    axes.set_xlim(years[0] - 0.9, years[-1] + 0.9)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)


def yearly_bars(years: Mapping[str, pd.DataFrame], what: str) -> Figure:
    """A panel for each kind of year, from its ``count`` and whether it is ``whole``."""
    panels = panels_of(f"{what} in each year", len(years), 2.9)
    for axes, (title, table) in zip(panels, years.items(), strict=True):
        bars = axes.bar(table.index, table["count"], color=np.where(table["whole"], _STRONG, _PALE).tolist())
        if np.ptp(table.index) < _MOST_LABELLED:
            axes.bar_label(bars, fmt="{:,.0f}", fontsize=9)
        _year_axis(axes, table.index)
        _count_axis(axes, table["count"].max(), what)
        _title(axes, title)
    return figure_of(panels[0])


def by_latitude_and_month(reach: NDArray[Any], month: NDArray[Any], years: NDArray[Any], what: str) -> Figure:
    """A chart of landfalls, each with its southern and northern ``reach``.

    ``years`` is how many of each month the record has. It shows rates only if there is most of each month.
    """
    band = next(one for one in (1, 2.5, 5, 10) if np.ptp(reach) / one <= 40)
    are_rates = bool(years[years > 0].min() >= 0.65)
    edges = band * np.arange(reach.min() // band - 1, reach.max() // band + 3)
    first, last = np.searchsorted(edges, reach.T, "right") - 1
    counts = np.zeros((len(edges), 12))
    for rows, change in ((first, 1), (last + 1, -1)):
        np.add.at(counts, (rows, month - 1), change)
    exposure = np.where(years > 0, years if are_rates else 1, np.nan)
    rates, in_all = counts.cumsum(axis=0)[:-1] / exposure, np.bincount(month - 1, minlength=12) / exposure
    places, totals = panels_of(f"{what} by latitude and month", 2, 3.8)
    places.set_position((0.08, 0.14, 0.44, 0.76))
    totals.set_position((0.71, 0.14, 0.27, 0.76))
    colours = colormaps["YlGnBu"].with_extremes(bad=UNKNOWN_GREY, under="white")
    mesh = places.pcolormesh(
        np.arange(0.5, 13), edges, rates, cmap=colours, vmin=1e-9, vmax=max(np.nanmax(rates), 1e-6)
    )
    ticks = MaxNLocator(5, integer=not are_rates, min_n_ticks=1)
    figure_of(places).colorbar(mesh, places.inset_axes((1.03, 0, 0.035, 1)), ticks=ticks).ax.tick_params(labelsize=9)
    places.set_xticks(range(1, 13), _MONTHS)
    places.yaxis.set(major_locator=MaxNLocator(7, integer=True, steps=[1, 2, 3, 5, 10]))
    places.yaxis.set_major_formatter(lambda value, _: degrees(value, "NS"))
    _title(places, f"{what.capitalize()}{' a month' if are_rates else ''} that cover each {band}° of shore")
    totals.bar(range(1, 13), np.nan_to_num(in_all), color=_STRONG)
    for absent in np.flatnonzero(years == 0):
        totals.axvspan(absent + 0.5, absent + 1.5, color=UNKNOWN_GREY, linewidth=0)
    totals.set_xticks(range(1, 13), [name[0] for name in _MONTHS])
    totals.set_xlim(0.5, 12.5)
    totals.yaxis.set_major_locator(MaxNLocator(5, integer=not are_rates))
    _title(totals, "At all latitudes")
    return figure_of(places)


def ar_scale(hours: NDArray[Any], peaks: NDArray[Any], monthly: pd.DataFrame, what: str) -> Figure:
    """A chart of each spell on the AR scale, and one of the ranks by month."""
    spells, months = panels_of(f"{what} on the AR scale", 2, 3.7, right=0.9)
    longest, highest = max(96, np.percentile(hours, 99)), max(6 * IVT_A_RANK, 1.05 * peaks.max())
    levels = IVT_A_RANK * np.arange(1, 6)
    ranks = [[rank_of(float(level), float(days * DAY)) for days in range(3)] for level in levels]
    colours = ListedColormap(_RANK_COLOURS)
    spells.pcolormesh([0, 24, 48, 1.03 * longest], [*levels, highest], ranks, cmap=colours, vmin=0, vmax=5, alpha=0.6)
    # A few thousand show the cloud as well as all would.
    shown = slice(None, None, 1 + len(hours) // 5000)
    spells.scatter(
        hours[shown].clip(max=longest), peaks[shown], 14 if len(hours) < 300 else 3, INK, linewidths=0, alpha=0.7
    )
    spells.set(xlabel="the spell's duration (h)", ylabel=f"its peak {IVT_LABEL}")
    spells.xaxis.set_major_locator(MultipleLocator(24 * np.ceil(longest / 170)))
    below = monthly.fillna(0).cumsum(axis="columns").shift(axis="columns", fill_value=0)
    for rank, name in enumerate(monthly, 1):
        months.bar(
            monthly.index, monthly[name].fillna(0), bottom=below[name], color=_RANK_COLOURS[rank], label=f"AR {rank}"
        )
    for absent in monthly.index[monthly.isna().all(axis="columns")]:
        months.axvspan(absent - 0.5, absent + 0.5, color=UNKNOWN_GREY, linewidth=0)
    months.set_xticks(range(1, 13), [name[0] for name in _MONTHS])
    months.set(xlim=(0.5, 12.5), ylabel=f"{what} in a whole month")
    _title(spells, "Spells")
    _title(months, "Ranks by month")
    figure_of(months).legend(loc="center right", frameon=False, fontsize=9, reverse=True)
    return figure_of(months)


def scheme_counts(months: pd.DataFrame, years: pd.DataFrame, part_years: Collection[int]) -> Figure:
    """A line for each column: of rates by month, and of counts by year."""
    by_month, by_year = panels_of("Events by month and year under each scheme", 2, 3.4, right=1.5)
    is_part = years.index.isin(part_years)
    for name in months:
        style: Any = {"color": SCHEME_COLOURS[name], "marker": "o", "markersize": 4, "linewidth": 1.3}
        by_month.plot(months.index, months[name], label=name, **style)
        by_year.plot(years.index, years[name].mask(is_part), **style)
        by_year.plot(years.index, years[name].where(is_part), **style | {"linestyle": "", "markerfacecolor": "none"})
    by_month.set_xticks(range(1, 13), [name[0] for name in _MONTHS])
    by_month.set(xlim=(0.5, 12.5), ylim=(0, None), ylabel="events in a whole month")
    _year_axis(by_year, years.index)
    _count_axis(by_year, years.max(axis=None), "events")
    _title(by_month, "By month")
    _title(by_year, "By year")
    figure_of(by_month).legend(loc="center right", frameon=False, fontsize=9)
    return figure_of(by_month)


def histograms(samples: Mapping[str, tuple[str, pd.Series, pd.Series]]) -> Figure:
    """Each sample has its axis's label, and holds what is counted, the values, and which of those are cut short."""
    panels = panels_of("Distributions of " + ", ".join(samples), len(samples), 2.9)
    for axes, (label, (what, values, is_cut)) in zip(panels, samples.items(), strict=True):
        top, finest = values.quantile(0.995), np.diff(np.unique(values), prepend=0).min()
        width = MaxNLocator(24, steps=[1, 2, 2.5, 5, 10]).tick_values(0, top)[1]
        # Durations come in whole steps, which bins must not split unevenly.
        width = finest * np.ceil(width / finest) if finest > width / 10 else width
        edges = width * np.arange(np.ceil(top / width) + 1)
        bins = np.ceil(values / width - 1e-6).clip(1, len(edges) - 1).astype(int) - 1
        for chosen, colour in ((bins, _PALE), (bins[~is_cut], _STRONG)):
            axes.stairs(np.bincount(chosen, minlength=len(edges) - 1), edges, fill=True, color=colour)
        axes.set(xlabel=label, xlim=(0, edges[-1]))
        axes.xaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=StrMethodFormatter("{x:,g}"))
        _count_axis(axes, int(np.bincount(bins).max()), what)
    return figure_of(panels[0])


def record_calendar(shares: pd.DataFrame) -> Figure:
    """``shares`` is (month, year): the share of the steps that are there, and NaN outside the record."""
    (axes,) = panels_of("The share of each month's steps that the record has", 1, 3, right=1.1)
    years = np.append(shares.columns, shares.columns[-1] + 1) - 0.5
    mesh = axes.pcolormesh(years, np.arange(0.5, 13), 100 * shares, cmap="RdYlBu", vmin=0, vmax=100)
    figure_of(axes).colorbar(mesh, axes.inset_axes((1.02, 0, 0.02, 1)), label="% of steps known")
    axes.set_yticks(range(1, 13), _MONTHS)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(axis="x", useOffset=False)
    return figure_of(axes)


def map_panels(fields: Mapping[str, NDArray[Any]], grid: Grid, view: View, label: str, by: str) -> Figure:
    """A map of each field, two to a row, on one scale."""
    rows, tall = -(-len(fields) // 2), min(3.75 * view.aspect, 3)
    figure = Figure((_WIDTH, rows * (tall + 0.45)))
    figure.set_label(f"{label}, by {by}")
    height = figure.get_figheight()
    charts = [
        Map.added(
            figure, view, (0.01 + 0.435 * column, 1 - (row + 1) / rows + 0.08 / height, 0.417, tall / height), 420
        )
        for row, column in (divmod(number, 2) for number in range(len(fields)))
    ]
    seen = np.concatenate([chart.in_view(field, grid) for chart, field in zip(charts, fields.values(), strict=True)])
    scale: Normalize = scale_for(seen)
    for chart, (title, field) in zip(charts, fields.items(), strict=True):
        image = chart.field(field, grid, scale)
        chart.geography(labelled=False)
        _title(chart.axes, title)
    length = min(0.76, 4 / height)
    figure.colorbar(
        image, figure.add_axes((0.895, (1 - length) / 2, 0.018, length)), label=label, extend=beyond(seen, scale)
    )
    return figure


def landfall_map(lat: NDArray[Any], lon: NDArray[Any], view: View, what: str) -> Figure:
    """A circle for each small square, at the mean place of those in it."""
    side = max(round((view.box.east - view.box.west) / 80), 2)
    points = pd.DataFrame({"lat": lat, "lon": lon})
    squares = points.groupby([lat // side, lon // side]).agg(
        lat=("lat", "mean"), lon=("lon", "mean"), n=("lat", "size")
    )
    chart, most = Map.alone(view, 2), squares["n"].max()
    chart.geography()
    area, style = 90 / max(most, 3), {"color": "#e6194b", "alpha": 0.6, "edgecolors": INK, "linewidths": 0.3}
    chart.axes.scatter(*chart.project(squares["lon"], squares["lat"]), s=area * squares["n"], zorder=3, **style)
    counts = sorted({max(round(most / part), 1) for part in (1, 4, 16)})
    chart.legend([chart.axes.scatter([], [], s=area * one, label=f"{one:,}", **style) for one in counts])
    chart.title(title := f"{what.capitalize()} in each {side}° square")
    chart.figure.set_label(title)
    return chart.figure
