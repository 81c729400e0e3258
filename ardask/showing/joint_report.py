"""The report on several schemes: where they agree, and where they differ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.catalogue.folder import Catalogues, joint_file
from ardask.catalogue.frequency import read_frequency
from ardask.core.choices import CONSENSUS
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.words import counted
from ardask.detectors.consensus import Consensus
from ardask.figures import charts
from ardask.figures.maps import field_figure
from ardask.figures.page import Section, write_report
from ardask.figures.views import View, box_of

_SHARE = "% of steps inside an AR"


@dataclass(frozen=True)
class JointReport:
    catalogues: Catalogues
    consensus: Consensus
    region: Region | None

    def write(self) -> None:
        sections = [self._schemes(), self._where(), self._spread(), self._overlap(), self._counts(), self._credits()]
        title = "Atmospheric rivers by several schemes" + (f": {self.region.name}" if self.region else "")
        with joint_file(self.catalogues.folder).writing() as scratch:
            write_report(scratch, title, sections)

    @cached_property
    def _frequencies(self) -> tuple[Grid, dict[str, NDArray[Any]]]:
        """Each scheme's map of frequency, in per cent."""
        each = {name: read_frequency(one.folder, ["frequency"]) for name, one in self.catalogues.items()}
        return each[CONSENSUS][0], {name: 100 * maps["frequency"] for name, (_, maps) in each.items()}

    @cached_property
    def _view(self) -> View:
        grid, maps = self._frequencies
        judged = np.isfinite(maps[CONSENSUS]) if grid.periodic else None
        return View.of(self.region.box if self.region else box_of(grid, judged))

    def _schemes(self) -> Section:
        (grid, maps), rows = self._frequencies, {}
        for name, one in self.catalogues.items():
            known = np.isfinite(maps[name])
            share = np.average(maps[name][known], weights=grid.areas()[known]) if known.any() else np.nan
            counts = {f"{what}s": f"{number:,}" for what, number in one.counts.items()}
            steps = {"steps": f"{len(one.steps):,}", "invalid": f"{one.summary.invalid:,}"}
            rows[name] = {**steps, "% of its area in an AR": f"{share:.1f}", **counts}
        timelines = {name: one.summary.timeline for name, one in self.catalogues.items()}
        whole = timelines[CONSENSUS]
        text = [
            f"{counted(len(self.consensus.schemes), 'scheme')} on one input, {whole.period}. Each has a folder here, "
            "with its catalogue and its own report. So has their consensus: the cells that half of them or more tag.",
            *self.catalogues.notes,
        ]
        if others := [
            f"{name} ({one.period})" for name, one in timelines.items() if not np.array_equal(one.keys, whole.keys)
        ]:
            text.append(f"These have other steps, so their maps and counts do not compare fairly: {', '.join(others)}.")
        return Section("The schemes", "\n\n".join(text), [pd.DataFrame.from_dict(rows, "index").rename_axis("scheme")])

    def _where(self) -> Section:
        grid, maps = self._frequencies
        text = "On one scale. A scheme does not look where its map is grey."
        return Section("Where each finds ARs", text, [charts.map_panels(maps, grid, self._view, _SHARE, "scheme")])

    def _spread(self) -> Section:
        grid, maps = self._frequencies
        each = np.array([maps[name] for name in self.consensus.schemes])
        spread = np.where(np.isfinite(each).sum(axis=0) > 1, np.fmax.reduce(each) - np.fmin.reduce(each), np.nan)
        title = "The highest frequency less the lowest"
        figure = field_figure(spread, grid, self._view, title, "percentage points", cmap="YlOrRd").figure
        text = "Where this is large, a result depends on the scheme. It is among the schemes that look at each cell."
        return Section("Their spread", text, [figure])

    def _overlap(self) -> Section:
        text = (
            "The area that two schemes both tag, over the area that either does: their intersection over union. "
            "It is summed over the whole map and all steps, wherever both know the cell."
        )
        return Section("How their masks overlap", text, [self.catalogues.iou.rename_axis("IoU")])

    def _counts(self) -> Section:
        heading = "Counts on the coast"
        if not self.region:
            return Section(heading, "Run again with a --region, for its events by month and year under each scheme.")
        if self.catalogues[CONSENSUS].summary.timeline.series is not None:
            return Section(heading, "Each scheme's own report has its members and forecasts.")
        months = pd.DataFrame({name: one.monthly.set_index("month")["events"] for name, one in self.catalogues.items()})
        years = {name: one.yearly.set_index("year") for name, one in self.catalogues.items()}
        by_year = pd.DataFrame({name: one["events"] for name, one in years.items()}).sort_index()
        parts = {year for one in years.values() for year in one.index[one["whole"] == 0]}
        figure = charts.scheme_counts(months, by_year, parts)
        table = by_year.astype("Int64").rename(index=lambda year: f"{year} (part)" if year in parts else str(year))
        table.attrs["caption"] = "Events in each year"
        text = (
            f"Events on the coast of {self.region.name}, each in the month and year that it begins in. "
            "Hollow marks are years with under 95 % of their steps."
        )
        return Section(heading, text, [figure, table])

    def _credits(self) -> Section:
        return Section("What to cite", "", [{key: one.paper for key, one in self.consensus.schemes.items()}])
