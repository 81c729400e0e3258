"""From a finished store to the files of its catalogue."""

import hashlib
import logging
import operator
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.catalogue.ensemble import ENSEMBLE, EnsembleWriter
from ardask.catalogue.events import Events
from ardask.catalogue.folder import EVENTS, REPORT, Catalogue, read_table
from ardask.catalogue.frequency import FREQUENCY, write_frequency
from ardask.catalogue.inland import Inland
from ardask.catalogue.landing import Landings
from ardask.catalogue.masks import MaskWriter, Year, counts_path, mask_files, years_of
from ardask.catalogue.ranks import Transport
from ardask.catalogue.receipts import OUTDATED, our_file
from ardask.catalogue.shore import SHORE_IVT, Shore
from ardask.catalogue.summaries import SUMMARIES, counts_of, in_months, summaries
from ardask.catalogue.tables import REGION_LANDFALLS, TABLES, Clock, TableWriter
from ardask.catalogue.tracks import Tracks, unbroken
from ardask.catalogue.upgrade import with_earlier_strengths
from ardask.catalogue.years import by_year, months_of, part_years, water_year
from ardask.core.region import Region
from ardask.core.series import MEMBER, members_in
from ardask.core.types import Array, Bools, Floats, Rows
from ardask.core.words import counted
from ardask.detectors.interface import PROBABILITY, Detector
from ardask.engine.cluster import Cluster
from ardask.engine.ledger import digests
from ardask.engine.runner import Summary
from ardask.formats.paths import is_coverage
from ardask.formats.stores import STEPS_TABLE, read_attributes
from ardask.reading.source import Source
from ardask.tabular.tables import write_csv

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    summary: Summary
    unthinned: Summary | None  # of IVT along the shore, at the input's own cadence
    inland: Inland | None
    detector: Detector
    source: Source
    region: Region | None  # whose coast the steps and events are of
    coast: Bools  # its cells, or else all
    masks: MaskWriter | None
    ids: bool
    record: Mapping[str, Any]
    notes: list[str]

    @property
    def folder(self) -> Path:
        return self.summary.store.path.parent

    def run(self, cluster: Cluster) -> Catalogue:
        """Write the catalogue's files, unless nothing has changed since they were written."""
        steps, basis = our_file(self.folder, OUTDATED), self._basis()
        last = steps.notes
        files = (our_file(self.folder, name) for name in (OUTDATED, *last.get("files", ())))
        if last.get("basis") == basis and all(file.is_as_noted for file in files):
            masks = [self.folder / name for name in last["files"] if name.endswith(".nc4") and not is_coverage(name)]
            catalogue = self._read(masks, last["counts"], last["notes"])
        else:
            catalogue = self._write(cluster)
            names = [
                EVENTS,
                REPORT,
                FREQUENCY,
                ENSEMBLE,
                REGION_LANDFALLS,
                *TABLES,
                *SUMMARIES,
                *(one.name for one in mask_files(self.folder)),
            ]
            ours = [name for name in names if our_file(self.folder, name).has_receipt]
            steps.adopt(
                {"basis": basis, "files": ours, "counts": catalogue.counts, "notes": catalogue.notes[len(self.notes) :]}
            )
        steps.path.replace(self.folder / STEPS_TABLE)
        return catalogue

    def _read(self, masks: list[Path], counts: dict[str, int], notes: list[str]) -> Catalogue:
        calendar = self.summary.timeline.calendar
        events = read_table(self.folder / EVENTS, calendar) if self.region else None
        steps = read_table(self.folder / OUTDATED, calendar)
        return Catalogue(self.folder, steps, events, masks, self.summary, counts, [*self.notes, *notes])

    def _basis(self) -> str:
        masks = None
        if self.masks:
            painter = self.masks.painter
            covered = zlib.crc32(painter.covered().tobytes())
            masks = self.masks.source_name, painter.probabilities, painter.window.signature, covered
        digest = hashlib.sha256(repr((dict(self.record), self.region, masks, self.ids)).encode())
        for one in filter(None, (self.summary, self.unthinned, self.inland.summary if self.inland else None)):
            ledger = one.store.ledger(np.arange(len(one.timeline)))
            parts = ledger["key"], digests(ledger), ledger["sketch"]["is_summed"], ledger["context"]
            digest.update(b"".join(part.tobytes() for part in parts))
        return digest.hexdigest()

    def _write(self, cluster: Cluster) -> Catalogue:
        # matplotlib is slow to import, and the workers load this package too.
        from ardask.showing.ensemble_report import ForecastReport, MembersReport
        from ardask.showing.report import Report

        store, clock = self.summary.store, self._clock
        _log.info("joining objects into tracks")
        tracks = Tracks.stitched(store, unbroken(clock.timeline, self._valid, clock.cadence), store.path / ".tracks")
        stores = [one for one in (self.summary, self.unthinned) if one and SHORE_IVT in one.store.arrays]
        transport = Transport(stores if "landfall_ivt" in tracks.landfall_strengths else [], clock.timeline)
        counts, notes = self._write_events(tracks, transport), self._notes_on_inland()
        masks, areas, flux = list[Path](), None, np.zeros((2, 0))
        if self.masks:
            years = years_of(clock.timeline, tracks.numbers if self.ids else None)
            jobs: list[Any] = [
                partial(TableWriter(tracks, clock, transport, bool(self.region)).write, self.folder),
                *(partial(self.masks, year) for year in years),
            ]
            if clock.timeline.series is not None:
                jobs.append(EnsembleWriter(store, clock.timeline, self.masks.painter, self._shore(), self.record))
            written, *files = cluster.map(operator.call, jobs, "tables and masks")
            counts, masks = counts | written.counts, [path for paths in files[: len(years)] for path in paths]
            areas, flux = self._finish_maps(self.masks, masks, years), written.transport
            if written.undirected:
                notes.append(
                    f"The direction of the flow is unknown at {counted(written.undirected, 'step')}, so landfalls "
                    "there count offshore flow too. Give their files again, with both components."
                )
        self._write_table(self._steps(), OUTDATED)
        catalogue = self._read(masks, counts, notes)
        self._write_summaries(catalogue, areas, flux)
        _log.info("writing the report")
        coverage = self.masks.painter.footprint.coverage if self.masks else None
        inputs = read_attributes(store.path)["inputs"]
        kind = ForecastReport if clock.timeline.is_forecast else MembersReport if clock.timeline.is_several else Report
        kind(
            catalogue,
            self.detector,
            self.source,
            self.region,
            self.record,
            inputs,
            part_years(by_year(self._months(self._valid))),
            tracks.numbers,
            coverage,
            cluster,
        ).write()
        tracks.numbers.path.unlink()
        return catalogue

    @cached_property
    def _clock(self) -> Clock:
        timeline = self.summary.timeline
        return Clock(timeline, timeline.iso().astype(object), self.detector.cadence(timeline))

    def _of_steps(self, name: str) -> Array:
        return self.summary.store.arrays[name][np.arange(len(self.summary.timeline))]

    @cached_property
    def _valid(self) -> Bools:
        return self._of_steps("valid")

    @cached_property
    def _probability(self) -> Floats:
        return self._of_steps(PROBABILITY)

    def _months(self, known: Bools) -> pd.DataFrame:
        return months_of(self._clock.timeline, known, self._clock.cadence)

    def _steps(self) -> pd.DataFrame:
        probability, is_filled = self._probability, "filled_share" in self.summary.store.arrays
        steps = {
            "time": self._clock.stamps,
            "probability": probability.round(5),
            "ar": pd.array(np.where(np.isnan(probability), np.nan, probability >= self.detector.threshold), "Int8"),
            "filled_share": self._of_steps("filled_share").round(4) if is_filled else 0.0,
        }
        return pd.DataFrame(steps | self._clock.series(slice(None)))

    def _shore(self) -> Rows:
        """The cells in which a forecast is asked about: a basin's own, or else those of the coast's shore."""
        assert self.masks
        shore, covered = Shore.of(self.source.grid), self.masks.painter.covered()
        if self.region:
            own = shore.cells[self.coast.ravel()[shore.cells]]
            return own if len(own) and not self.region.outline else np.flatnonzero(self.coast)
        is_meant = ~Landings.on(shore).is_small & covered.ravel()[shore.cells] & (not shore.grid.periodic)
        return shore.cells[is_meant]

    def _write_events(self, tracks: Tracks, transport: Transport) -> dict[str, int]:
        if not self.region:
            for name in (EVENTS, REGION_LANDFALLS):
                our_file(self.folder, name).remove()
            return {}
        probability, threshold, clock = self._probability, self.detector.threshold, self._clock
        follows = unbroken(clock.timeline, ~np.isnan(probability), clock.cadence)
        events = Events(
            probability, threshold, clock, follows, tracks, transport, self.inland, bool(self.masks)
        ).table()
        self._write_table(with_earlier_strengths(events, self.summary.store.path), EVENTS)
        return {"AR step": int((probability >= threshold).sum()), "event": len(events)}

    def _notes_on_inland(self) -> list[str]:
        if not self.inland or not (lacking := (self.inland.rows_in_store(np.arange(len(self._valid))) < 0).sum()):
            return []
        return [
            f"Strengths inland are unknown at {counted(lacking, 'step')}; give their files again, with this --region."
        ]

    def _finish_maps(self, writer: MaskWriter, masks: list[Path], years: list[Year]) -> pd.DataFrame:
        is_whole = self.source.grid.moves or writer.painter.coverage().all()
        coverage = [] if is_whole else [writer.write_coverage()]
        for superseded in set(mask_files(self.folder)) - {*masks, *coverage}:
            our_file(self.folder, superseded.name).remove()
        saved, file = [counts_path(writer.store, year) for year in years], our_file(self.folder, FREQUENCY)
        months, timeline = self._months(self._valid), self._clock.timeline
        return write_frequency(file, months, timeline, saved, writer.painter, self.coast, writer.record)

    def _write_summaries(self, catalogue: Catalogue, areas: pd.DataFrame | None, flux: Floats) -> None:
        """Each member has its own rows. Forecasts are no record of a climate, and have none."""
        timeline = self._clock.timeline
        if timeline.is_forecast:
            for name in SUMMARIES:
                our_file(self.folder, name).remove()
            return
        water, tables = water_year(self.source.grid.lat[self.coast.any(axis=1)]), defaultdict(list)
        for rows in timeline.each_series():
            member = {name: own[0] for name, own in self._clock.series(rows[:1]).items()}
            for name, table in summaries(self._sums(catalogue, rows, areas, flux), water).items():
                tables[name].append(table.assign(**member))
        for name, parts in tables.items():
            self._write_table(pd.concat(parts), name)

    def _sums(self, catalogue: Catalogue, rows: Rows, areas: pd.DataFrame | None, flux: Floats) -> pd.DataFrame:
        """The sums for each month of one series."""
        timeline, probability = self._clock.timeline[rows], self._probability[rows]
        sums = [] if areas is None else [areas.loc[0 if timeline.series is None else members_in(timeline.series)[0]]]
        if flux.any():
            sums.append(in_months(timeline, pd.DataFrame(flux.T[rows], columns=["transport_area", "transport"])))
        if catalogue.events is None:
            what, arrivals, known = "landfalls", catalogue.landfalls, self._valid[rows]
        else:
            what, arrivals, known = "events", catalogue.events, ~np.isnan(probability)
            sums.append(in_months(timeline, pd.DataFrame({"ar_steps": probability >= self.detector.threshold})))
        if MEMBER in arrivals:
            arrivals = arrivals[arrivals[MEMBER] == self._clock.series(rows[:1])[MEMBER][0]]
        months = months_of(timeline, known, self._clock.cadence)
        sums.append(counts_of(arrivals, what, timeline.calendar))
        return pd.concat([months, *(one.reindex(months.index, fill_value=0) for one in sums)], axis="columns")

    def _write_table(self, table: pd.DataFrame, name: str) -> None:
        with our_file(self.folder, name).writing() as scratch:
            write_csv(table, scratch)
