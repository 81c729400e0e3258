"""The series and the spells of points and basins."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ardask.answers.masks import AnyCatalogue, Masks
from ardask.answers.outputs import claimed
from ardask.answers.series import SERIES_COLUMNS, Series
from ardask.catalogue.folder import REPORT, read_table, with_times
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.region import Region, overlap_of
from ardask.core.timeline import DAY, HOUR, Timeline, format_duration
from ardask.core.types import Rows
from ardask.core.words import counted
from ardask.detectors.cadence import MONTHLY, refuse_changes
from ardask.engine.cluster import Cluster
from ardask.fields.lineage import SAMPLING
from ardask.fields.quantities import FLUX
from ardask.fields.sampling import DAILY_MEANS, LONG_MEANS
from ardask.reading.members import beside
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.tabular.places import read_places
from ardask.tabular.tables import Table, write_csv

_SERIES, _SPELLS = "series.csv", "spells.csv"


@dataclass(frozen=True, eq=False)
class Sites:
    """What was found at some sites, with times as times.

    Attributes:
        summary: A row for each site.
        notes: What the command would print.
    """

    summary: pd.DataFrame
    notes: list[str]
    _spells: pd.DataFrame = field(repr=False)
    _series: Path | StringIO = field(repr=False)
    _calendar: str = field(repr=False)

    @cached_property
    def spells(self) -> pd.DataFrame:
        """A row for each unbroken run of IVT of 250 or more at a site."""
        return with_times(self._spells, self._calendar)

    @cached_property
    def series(self) -> pd.DataFrame:
        """A row for each step and site. It is read when it is first asked for."""
        return read_table(self._series, self._calendar)

    def __str__(self) -> str:
        return "\n".join(self.notes)


def measure_sites(
    catalogue: AnyCatalogue,
    data: Inputs,
    at: Table | Any,
    output: PathLike | None = None,
    *,
    cluster: Cluster | None = None,
    **selection: Any,
) -> Sites:
    """Follow IVT and ARs at points or in basins, and rank their spells, as `ardask sites` does.

    Args:
        catalogue: A catalogue or its folder; or any tags, which have no track numbers.
        data: Files or xarray with IVT, or better its components.
        at: A table of `name`, `lat` and `lon`; GeoJSON; a shapefile; or anything with a `__geo_interface__`.
        output: A folder for series.csv, spells.csv and report.html.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: The data's `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.
    """
    # matplotlib is slow to import, and the workers load this module too.
    from ardask.answers.reports import write_sites_report
    from ardask.figures.series import Overview

    places, cluster = read_places(at), cluster or Cluster.ambient()
    files = claimed(output, (_SERIES, _SPELLS, REPORT), "part of the results at sites")
    masks = Masks.open(catalogue, cluster, selection.get("member"), selection.get("issued"))
    area = Region("the sites", overlap_of(shapely.bounds([*places.values()])))
    source = _beside(open_source(data, area, cluster.map, FLUX, several=True, **selection).whole(), masks)
    series = Series(places, source, masks)
    if (series.mask_rows < 0).all():
        raise _apart(source, masks)
    overview = Overview(source.timeline, series.clock.cadence, len(places))
    in_memory = StringIO()
    with ExitStack() as stack:
        scratch = {name: stack.enter_context(file.writing()) for name, file in files.items()}
        table = stack.enter_context(scratch[_SERIES].open("w", encoding="utf-8", newline="")) if files else in_memory
        table.write(",".join([*SERIES_COLUMNS, *series.clock.series([0])]) + "\n")
        for part in series.parts(cluster):
            table.write(part.text)
            overview.add(part.rows, part.ivt, part.shares)
        spells = series.spells()
        summary = _summary(places, spells, *overview.steps)
        notes = _notes(series, spells)
        if files:
            write_csv(spells, scratch[_SPELLS])
            write_sites_report(scratch[REPORT], notes, summary, overview, spells)
    in_memory.seek(0)
    calendar = source.timeline.calendar
    return Sites(summary, notes, spells, files[_SERIES].path if files else in_memory, calendar)


def _beside(data: Source, masks: Masks) -> Source:
    """The data's steps within the catalogue's period."""
    sampling = data.lineage.get(SAMPLING, ())
    if LONG_MEANS in sampling:
        raise ArdaskError(f"{data.reference.path}: holds {LONG_MEANS}: {MONTHLY}")
    if DAILY_MEANS in sampling and masks.cadence < DAY:
        raise ArdaskError(
            f"{data.reference.path}: holds {DAILY_MEANS}, and the catalogue finer steps; give --data at those"
        )
    data = beside(data, masks.tags)
    seconds = data.timeline.seconds
    judged = pd.Series(masks.timeline.seconds).groupby(_numbers(masks.timeline))
    first, last = (one.reindex(_numbers(data.timeline)).to_numpy() for one in (judged.min(), judged.max()))
    rows = np.flatnonzero((seconds > first - HOUR) & (seconds < last + masks.cadence))
    if not len(rows) or data.timeline.calendar != masks.timeline.calendar:
        raise _apart(data, masks)
    refuse_changes(data.timeline[rows])
    return data[rows]


def _numbers(timeline: Timeline) -> Rows:
    return np.zeros(len(timeline), np.int64) if timeline.series is None else timeline.series


def _apart(data: Source, masks: Masks) -> ArdaskError:
    own, others = (f"{one.period}, {one.calendar}" for one in (data.timeline, masks.timeline))
    return ArdaskError(f"no time is in both {data.reference.path} ({own}) and {masks.name} ({others})")


def _summary(places: dict[str, shapely.Geometry], spells: pd.DataFrame, tagged: Any, known: Any) -> pd.DataFrame:
    centres = shapely.get_coordinates(shapely.centroid([*places.values()]))
    by_site = spells.groupby("site")
    table = pd.DataFrame(
        {"lat": centres[:, 1], "lon": (centres[:, 0] + 180) % 360 - 180}, pd.Index([*places], name="site")
    )
    table["ar_step_share"] = tagged / np.where(known > 0, known, np.nan)
    counts = {"spells": by_site.size(), "with_ar": by_site["ar"].sum()}
    counts |= {
        f"rank_{rank}": spells["site"][spells["ar_scale"].fillna(0) == rank].value_counts() for rank in range(1, 6)
    }
    table = table.join(pd.DataFrame(counts).reindex(table.index).fillna(0).astype(int))
    return table.assign(peak_ivt=by_site["peak_ivt"].max()).reset_index()


def _notes(series: Series, spells: pd.DataFrame) -> list[str]:
    timeline, masks, cadence = series.clock.timeline, series.masks, series.clock.cadence
    within = np.count_nonzero(
        (masks.timeline.seconds >= timeline.seconds.min()) & (masks.timeline.seconds <= timeline.seconds.max())
    )
    shared = np.count_nonzero(series.mask_rows >= 0)
    gaps = np.count_nonzero(timeline.missing_between(cadence))
    untagged, unmeasured = len(timeline) - shared, within - shared
    notes = [
        f"{counted(len(series.names), 'site')} and {counted(len(spells), 'spell')}, in "
        f"{counted(len(timeline), 'step')} of {format_duration(cadence)}, {timeline.period}.",
        f"ARs are from {masks.name}, and IVT from {', '.join(series.data.inputs)}.",
    ]
    if untagged > 0:
        notes.append(f"The catalogue lacks {counted(untagged, 'step')} of the data, which have no ar_share.")
    if unmeasured > 0:
        notes.append(f"The data lacks {counted(unmeasured, 'step')} of the catalogue, which have no row.")
    if gaps:
        notes.append(f"The data has {counted(gaps, 'gap')}, which cut spells short.")
    if not series.data.holds(FLUX[1]):
        notes.append("The data has no components, and so no direction.")
    if not masks.has_tracks:
        notes.append("The tags have no track numbers; `ardask track` gives them.")
    return [*notes, *series.data.notes]
