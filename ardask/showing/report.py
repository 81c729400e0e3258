"""The catalogue's report: a section for each of a researcher's first questions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.folder import EVENTS, REPORT, Catalogue
from ardask.catalogue.frequency import FREQUENCY, read_frequency
from ardask.catalogue.receipts import our_file
from ardask.catalogue.summaries import MONTHLY, RANKS, TRENDS, WATER_YEARLY, YEARLY
from ardask.catalogue.tables import LANDFALLS, OBJECTS_TABLE, TRACKS
from ardask.catalogue.tracks import TrackNumbers
from ardask.core.grid import Grid
from ardask.core.inference import FEWEST_YEARS
from ardask.core.region import WHOLE_INPUT, Region
from ardask.core.timeline import DAY, HOUR, SEASONS, Timeline, format_duration
from ardask.core.words import counted
from ardask.detectors.interface import Detector
from ardask.engine.cluster import Cluster
from ardask.fields.quantities import IWV
from ardask.figures import charts
from ardask.figures.maps import change_figure, field_figure
from ardask.figures.page import Exhibit, Section, write_report
from ardask.figures.views import View, box_of
from ardask.reading.source import Source
from ardask.showing.digest import Digest, object_sizes
from ardask.showing.strongest import Gallery

_SHARE = "% of steps inside an AR"
_RANKED_BY = {"peak_ivt": "IVT", "peak_iwv": "IWV", "duration_hours": "duration, since no IVT or IWV was given"}
_TREND = ("trend", "trend_low", "trend_high")
_OF_MASKS = (
    "An object is one AR at one step, a track is one AR through its life, and a landfall is a spell in which a track "
    "covers the shore of one landmass, with any known flow onshore."
)
_OF_REGIONS = (
    "An AR step has an AR on the region's coast. Runs of those are one event if they share a track or a ranked spell, "
    "so on a long coast an event may hold a whole family of storms."
)
_MOST_GAPS = 8
_FEWEST_CHARTED = 10


@dataclass(frozen=True)
class Report:
    catalogue: Catalogue
    detector: Detector
    source: Source  # this run's
    region: Region | None
    record: Mapping[str, Any]
    inputs: list[str]  # of every run
    part_years: str  # a sentence, if it has any
    numbers: TrackNumbers
    coverage: NDArray[np.bool_] | None
    cluster: Cluster

    def sections(self) -> list[Section]:
        return [
            self._what_was_run(),
            self._what_is_missing(),
            self._where(),
            self._landfalls(),
            self._ranks(),
            self._years(),
            self._sizes(),
            self._strongest(),
            self._credentials(),
        ]

    def _credentials(self) -> Section:
        return Section("The detector", *self.detector.credentials)

    def write(self) -> None:
        title = f"Atmospheric rivers: {self.region.name}" if self.region else "Atmospheric rivers"
        with our_file(self.catalogue.folder, REPORT).writing() as scratch:
            write_report(scratch, title, self.sections())

    @property
    def _timeline(self) -> Timeline:
        return self.catalogue.summary.timeline

    @cached_property
    def _cadence(self) -> int:
        return self.detector.cadence(self._timeline)

    @cached_property
    def _step_months(self) -> pd.DataFrame:
        return _months(self._timeline)

    @cached_property
    def _is_valid(self) -> NDArray[np.bool_]:
        return self.catalogue.summary.store.arrays["valid"][np.arange(len(self._timeline))]

    @property
    def _what(self) -> str:
        return "events" if self.region else "landfalls"

    def _digest_of(self, name: str) -> Digest:
        first_choice = "peak_iwv" if self.detector.quantities[0] == IWV else "peak_ivt"
        return Digest.of(self.catalogue.folder / name, first_choice)

    @cached_property
    def _arrivals(self) -> Digest:
        return self._digest_of(EVENTS if self.region else LANDFALLS)

    @cached_property
    def _tracks(self) -> Digest | None:
        return self._digest_of(TRACKS) if self.catalogue.counts.get("track") else None

    @cached_property
    def _maps(self) -> tuple[Grid, dict[str, NDArray[Any]]]:
        """The maps of frequency.nc, with their axes in ascending order."""
        if not self.catalogue.masks:
            return self.source.grid, {}
        names = ("frequency", "annual_frequency", "seasonal_frequency", "known_steps", "mean_ivt", *_TREND)
        return read_frequency(self.catalogue.folder, names, self.source.region.box)

    @cached_property
    def _view(self) -> View:
        grid, maps = self._maps
        judged = maps["known_steps"] > 0 if maps and grid.periodic else None
        return View.of(self.region.box if self.region else box_of(grid, judged))

    def _what_was_run(self) -> Section:
        timeline, counts = self._timeline, self.catalogue.counts
        found = ", ".join(counted(number, name) for name, number in counts.items() if number) or "No AR"
        period = timeline.period if len(timeline) > 1 else timeline.iso()[0]
        words = " ".join(one for one, holds in ((_OF_MASKS, self.catalogue.masks), (_OF_REGIONS, self.region)) if holds)
        facts = {
            "input": "\n".join(self.inputs),
            "read": self._what_was_read(),
            "period": f"{period} ({timeline.calendar})",
            "step": format_duration(self._cadence),
            "grid": str(self.source.grid),
            "region": f"{self.region.name} ({self.region.box})" if self.region else WHOLE_INPUT.name,
        }
        facts |= {name.replace("_", " "): one for name, one in self.record.items() if name not in facts}
        notes = [*self.catalogue.summary.notes, *self.catalogue.notes]
        text = [f"{found} in {counted(len(timeline), 'step')}, {period}.", words, *notes]
        return Section("What was run", "\n\n".join(text), [{name: _text(one) for name, one in facts.items()}])

    def _what_was_read(self) -> str:
        first = self.detector.fields_of(self.source)[0]
        return (
            f"{first.title}, from {self.source.reference.variable}"
            if first == self.source.quantities[0]
            else first.title
        )

    def _what_is_missing(self) -> Section:
        timeline, steps, known = self._timeline, self.catalogue.steps, self._maps[1].get("known_steps")
        missing, invalid = timeline.missing_between(self._cadence), np.flatnonzero(~self._is_valid)
        undecided = int(steps["ar"].isna().sum()) - len(invalid)
        areas = self._maps[0].areas()
        never = 0 if known is None else np.average(known == 0, weights=areas)
        sometimes = 0 if known is None else np.average((known > 0) & (known < known.max()), weights=areas)
        periods = timeline.periods(invalid)
        findings = []
        if missing.any():
            gaps = counted(np.count_nonzero(missing), "gap")
            findings.append(
                f"The input lacks {counted(missing.sum(), 'step')}, in {gaps}. No track is followed across one."
            )
        if len(invalid):
            listed = ", ".join(periods[:_MOST_GAPS]) + (" and more" if len(periods) > _MOST_GAPS else "")
            findings.append(
                f"Invalid for missing cells, and left out of every share: {counted(len(invalid), 'step')} ({listed})."
            )
        if undecided > 0:
            findings.append(
                f"Missing cells leave it open whether there is an AR at {counted(undecided, 'further step')}."
            )
        if never:
            findings.append(f"{never:.1%} of the area is never judged, and is grey in the maps.")
        if sometimes:
            findings.append(
                f"{sometimes:.1%} of the area is missing at some steps. A cell's share is of its known ones."
            )
        if steps["filled_share"].any():
            findings.append(f"{steps['filled_share'].mean():.1%} of the values are estimates from gap filling.")
        lengths = {len(rows) for rows in timeline.each_series()}
        if len(lengths) > 1:
            findings.append(f"Its series differ in length, from {min(lengths):,} steps to {max(lengths):,}.")
        text = "\n\n".join(findings)
        exhibits: list[Exhibit] = []
        if missing.any():
            exhibits.append(_longest_gaps(timeline, missing))
        if (missing.any() or len(invalid)) and np.ptp(timeline.seconds) > 90 * DAY and not timeline.is_several:
            exhibits.append(charts.record_calendar(self._monthly_shares()))
        return Section(
            "What is missing", text or "Nothing: every step from the first to the last is there, whole.", exhibits
        )

    def _monthly_shares(self) -> pd.DataFrame:
        first, last = self._timeline.seconds[[0, -1]]
        stride = max(self._cadence, HOUR)
        expected = _months(Timeline(np.arange(first, last + 1, stride), self._timeline.calendar)).value_counts()
        there = self._step_months[self._is_valid].value_counts().reindex(expected.index, fill_value=0)
        return (
            (there * self._cadence / (expected * stride))
            .clip(upper=1)
            .unstack("year")
            .reindex(range(1, 13))
            .sort_index(axis=1)
        )

    def _where(self) -> Section:
        grid, maps = self._maps
        if not maps:
            return Section("Where ARs are", "This model judges whole steps, and gives no masks to map.")
        if not self.catalogue.counts["object"]:
            return Section("Where ARs are", "There is no AR at any known cell of any step.")
        seasons = {
            name: 100 * one
            for name, one in zip(SEASONS, maps["seasonal_frequency"], strict=True)
            if np.isfinite(one).any()
        }
        title, whole = (
            ("The year, with every month counted once", "annual_frequency")
            if "annual_frequency" in maps
            else ("The whole record", "frequency")
        )
        chart = field_figure(100 * maps[whole], grid, self._view, title, _SHARE)
        if self.region and self.region.outline:
            chart.anchors(self.region)
        figures = [chart.figure]
        figures += [charts.map_panels(seasons, grid, self._view, _SHARE, "season")] if len(seasons) > 1 else []
        if "mean_ivt" in maps:
            title = "Mean IVT inside ARs (grey: none is known)"
            figures.append(field_figure(maps["mean_ivt"], grid, self._view, title, charts.IVT_LABEL).figure)
        absent = [name for name in SEASONS if name not in seasons]
        text = f"{FREQUENCY} holds these maps, and one for each month, year and water year. {self.part_years}".strip()
        if absent:
            text += f" The record has no step in {', '.join(absent)}."
        return Section("Where ARs are", text, figures)

    def _landfalls(self) -> Section:
        rows, heading = self._arrivals.rows, "Where and when they land"
        landed = rows.dropna(subset="lat")
        where = f"the coast of {self.region.name}" if self.region else "any shore"
        if self.region and "peak_lat" in self._arrivals.strongest:
            where = self.region.name
        if not len(landed):
            return Section(heading, f"There is no landfall on {where} at any step that is known.")
        text = (
            f"The map has each where it peaked on {where}. The chart counts each at every latitude of the shore "
            "that it covered, in the month that it began in. Grey months have no data."
        )
        if inland := len(rows) - len(landed):
            text += f" Inland, at sea or blowing off the land, and so not shown: {counted(inland, 'event')}."
        lat, lon, month = (landed[name].to_numpy() for name in ("lat", "lon", "month"))
        reach, years = landed[["south_lat", "north_lat"]].to_numpy(), self.catalogue.monthly["years"].to_numpy()
        figures = [
            charts.landfall_map(lat, lon, self._view, self._what),
            charts.by_latitude_and_month(np.where(np.isnan(reach), lat[:, None], reach), month, years, self._what),
        ]
        return Section(heading, text, figures)

    def _ranks(self) -> Section:
        rows, heading, monthly = self._arrivals.rows, "The AR scale", self.catalogue.monthly
        if "spell_hours" not in rows or not len(ranked := rows.dropna(subset="spell_hours")):
            return Section(
                heading, f"No {self._what[:-1]} has a known spell of IVT of 250 or more, and so none has a rank."
            )
        counts = rows["ar_scale"].value_counts().reindex(range(len(RANKS)), fill_value=0)
        table = pd.DataFrame(
            [[*counts, rows["ar_scale"].isna().sum()]],
            columns=["none", *(f"AR {rank}" for rank in counts.index[1:]), "unranked"],
        )
        text = (
            "Ralph's rank is that of the spell of IVT of 250 or more at the cell where each peaked, and no spell "
            "counts twice. One is unranked where missing IVT could change its rank, or a stronger one has its spell. "
            f"{MONTHLY} holds the counts for a whole month of each kind."
        )
        hours, peaks = ranked["spell_hours"].to_numpy(), ranked["spell_peak_ivt"].to_numpy()
        return Section(
            heading, text, [table, charts.ar_scale(hours, peaks, monthly.set_index("month")[RANKS[1:]], self._what)]
        )

    def _years(self) -> Section:
        rows, heading, trends = self._arrivals.rows, "Counts by year", self.catalogue.trends
        if not len(rows):
            return Section(heading, "There is no landfall to count.")
        span = trends["year_span"].iloc[-1]
        tables = {"Calendar years": self.catalogue.yearly, f"Water years, {span}": self.catalogue.water_yearly}
        years = {
            title: table.set_index("year").rename(columns={self._what: "count"}) for title, table in tables.items()
        }
        if all(len(one) == 1 for one in years.values()):
            year, water_year = (one.index[0] for one in years.values())
            found = counted(len(rows), self._what[:-1])
            return Section(
                heading, f"The record lies within {year}, and the water year {water_year} ({span}): {found}."
            )
        text = (
            "Each counts in the year that it begins in. A water year keeps a wet season whole, and is named for the "
            "year that it ends in. Pale bars are years with under 95 % of their steps, which no trend uses. "
            f"See {YEARLY}, {WATER_YEARLY} and {TRENDS}."
        )
        exhibits: list[Exhibit] = [charts.yearly_bars(years, self._what)]
        if not len(trends := trends.dropna(subset="per_decade")):
            return Section(heading, f"{text} A trend needs {FEWEST_YEARS} whole years.", exhibits)
        shown = trends[~trends["measure"].isin(RANKS)].reset_index(drop=True)
        exhibits.append(shown)
        shown.attrs["caption"] = "Trends in a decade, with the low and high ends of their 95 % intervals"
        grid, maps = self._maps
        if "trend" in maps:
            trend, low, high = (100 * maps[name] for name in _TREND)
            title = "The trend in frequency (dots: its interval excludes 0)"
            exhibits.append(change_figure(trend, low * high > 0, grid, self._view, title, "percentage points a decade"))
        return Section(heading, text, exhibits)

    def _sizes(self) -> Section:
        heading, rows = "How long, wide and lasting", self._arrivals.rows
        sizes, lives = {}, {}
        if self._tracks:
            objects = object_sizes(self.catalogue.folder / OBJECTS_TABLE)
            sizes = {(name, "km"): _sample("objects", objects, f"{name}_km") for name in ("length", "width")}
            lives["life", "h"] = _sample("tracks", self._tracks.rows, "duration_hours")
        if len(rows):
            lives["time on the coast", "h"] = _sample(self._what, rows, "ar_hours" if self.region else "duration_hours")
        if not lives:
            return Section(heading, "There is no AR to measure.")
        medians = (
            f"{name} {values.median():,.0f} {unit} ({counted(len(values), what[:-1])})"
            for (name, unit), (what, values, _) in (sizes | lives).items()
        )
        text = f"The medians are: {'; '.join(medians)}."
        if self.region and sizes:
            text += " Objects and tracks are counted wherever the masks have them."
        plenty = [
            {f"{name} ({unit})": one for (name, unit), one in part.items() if len(one[1]) >= _FEWEST_CHARTED}
            for part in (sizes, lives)
        ]
        if figures := [charts.histograms(part) for part in plenty if part]:
            text += (
                "\n\nThe pale part is cut short by a gap, an end of the record or the edge of the map, so its true "
                "size is larger. Each last bar also holds all that lies beyond it."
            )
        return Section(heading, text, figures)

    def _strongest(self) -> Section:
        what, digest = (self._what, self._arrivals) if len(self._arrivals.rows) else ("tracks", self._tracks)
        if not digest:
            return Section("The strongest", "There is no landfall, and so none to show.")
        gallery = Gallery(
            self.catalogue,
            self.numbers,
            self.coverage,
            self.source,
            self.inputs,
            self.region if what == "events" else None,
            self.cluster,
        )
        text = f"The strongest {what}, by {_RANKED_BY[digest.strength]}. The command under each animates its life."
        if what == "tracks":
            text = f"There is no landfall to show. {text}"
        return Section("The strongest", text, [gallery.cards(digest.strongest)])


def _longest_gaps(timeline: Timeline, missing: NDArray[Any]) -> pd.DataFrame:
    count = np.count_nonzero(missing)
    rows = np.sort(np.argsort(-missing, kind="stable")[: min(count, _MOST_GAPS)])
    gaps = {"after": timeline[rows].iso(), "before": timeline[rows + 1].iso(), "steps": missing[rows]}
    table = pd.DataFrame(gaps | timeline[rows].columns())
    table.attrs["caption"] = "The gaps" if len(rows) == count else "The longest gaps"
    return table


def _months(timeline: Timeline) -> pd.DataFrame:
    return pd.DataFrame({name: timeline.field(name) for name in ("year", "month")})


def _sample(what: str, table: pd.DataFrame, column: str) -> tuple[str, pd.Series, pd.Series]:
    return what, table[column], table["cut_short"] > 0


def _text(value: Any) -> str:
    return f"{value:,.6g}" if isinstance(value, float) else str(value)
