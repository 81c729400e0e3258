"""From a finished store to the files of its catalogue."""

import hashlib
import logging
import operator
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ardask.catalogue.events import find_events
from ardask.catalogue.folder import EVENTS, REPORT, Catalogue, read_table
from ardask.catalogue.frequency import FREQUENCY, part_years, write_frequency, year_shares
from ardask.catalogue.masks import MaskWriter, Year, counts_path, mask_files, years_of
from ardask.catalogue.ranks import Transport
from ardask.catalogue.receipts import OUTDATED, our_file
from ardask.catalogue.shore import SHORE_IVT
from ardask.catalogue.tables import REGION_LANDFALLS, TABLES, TableWriter
from ardask.catalogue.tracks import Tracks, unbroken
from ardask.catalogue.upgrade import with_earlier_strengths
from ardask.core.region import Region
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
    unthinned: list[Summary]  # any store of IVT at the input's own cadence
    detector: Detector
    source: Source
    region: Region | None  # whose coast the steps and events are of
    masks: MaskWriter | None
    ids: bool
    record: Mapping[str, Any]
    notes: list[str]

    @property
    def folder(self) -> Path:
        return self.summary.store.path.parent

    def run(self, cluster: Cluster) -> Catalogue:
        """If nothing has changed since the files were written, they stay."""
        steps, basis = our_file(self.folder, OUTDATED), self._basis()
        last = steps.notes
        files = (our_file(self.folder, name) for name in (OUTDATED, *last.get("files", ())))
        if last.get("basis") == basis and all(file.is_as_noted for file in files):
            masks = [self.folder / name for name in last["files"] if name.endswith(".nc4") and not is_coverage(name)]
            catalogue = self._read(masks, last["counts"])
        else:
            catalogue = self._write(cluster)
            names = [
                EVENTS,
                REPORT,
                FREQUENCY,
                REGION_LANDFALLS,
                *TABLES,
                *(one.name for one in mask_files(self.folder)),
            ]
            ours = [name for name in names if our_file(self.folder, name).has_receipt]
            steps.adopt({"basis": basis, "files": ours, "counts": catalogue.counts})
        steps.path.replace(self.folder / STEPS_TABLE)
        return catalogue

    def _read(self, masks: list[Path], counts: dict[str, int]) -> Catalogue:
        calendar = self.summary.timeline.calendar
        events = read_table(self.folder / EVENTS, calendar) if self.region else None
        return Catalogue(
            self.folder, read_table(self.folder / OUTDATED, calendar), events, masks, self.summary, counts, self.notes
        )

    def _basis(self) -> str:
        masks = self.masks and (
            self.masks.source_name,
            self.masks.painter.probabilities,
            self.masks.painter.window.signature,
            zlib.crc32(self.masks.painter.covered().tobytes()),
        )
        digest = hashlib.sha256(repr((dict(self.record), self.region, masks, self.ids)).encode())
        for one in (self.summary, *self.unthinned):
            ledger = one.store.ledger(np.arange(len(one.timeline)))
            digest.update(b"".join(part.tobytes() for part in (ledger["key"], digests(ledger), ledger["context"])))
        return digest.hexdigest()

    def _write(self, cluster: Cluster) -> Catalogue:
        # matplotlib is slow to import, and the workers load this package too.
        from ardask.showing.report import Report

        store, timeline, threshold = self.summary.store, self.summary.timeline, self.detector.threshold
        rows, stamps, cadence = np.arange(len(timeline)), timeline.iso().astype(object), self.detector.cadence(timeline)
        probability = store.arrays[PROBABILITY][rows]
        steps = {
            "time": stamps,
            "probability": probability.round(5),
            "ar": pd.array(np.where(np.isnan(probability), np.nan, probability >= threshold), "Int8"),
            "filled_share": store.arrays["filled_share"][rows].round(4) if "filled_share" in store.arrays else 0.0,
        }
        _log.info("joining objects into tracks")
        stores = [one for one in (self.summary, *self.unthinned) if SHORE_IVT in one.store.arrays]
        tracks = Tracks.stitched(
            store, unbroken(timeline, store.arrays["valid"][rows], cadence), store.path / ".tracks"
        )
        transport = Transport(stores) if "landfall_ivt" in tracks.landfall_strengths else None
        counts, masks = {}, []
        for name in () if self.region else (EVENTS, REGION_LANDFALLS):
            our_file(self.folder, name).remove()
        if self.region:
            follows, has_masks = unbroken(timeline, ~np.isnan(probability), cadence), self.masks is not None
            events = find_events(
                probability, threshold, timeline, stamps, cadence, follows, tracks, transport, has_masks=has_masks
            )
            self._write_table(with_earlier_strengths(events, store.path), EVENTS)
            counts = {"AR step": int((probability >= threshold).sum()), "event": len(events)}
        if self.masks:
            tables = TableWriter(tracks, timeline, stamps, cadence, transport)
            years = years_of(timeline, tracks.numbers if self.ids else None)
            jobs: list[Any] = [
                partial(tables.write, self.folder, bool(self.region)),
                *(partial(self.masks, year) for year in years),
            ]
            written, *files = cluster.map(operator.call, jobs, "tables and masks")
            counts, masks = counts | written, [path for paths in files for path in paths]
            self._finish_maps(self.masks, masks, years)
        self._write_table(pd.DataFrame(steps), OUTDATED)
        catalogue = self._read(masks, counts)
        _log.info("writing the report")
        coverage = self.masks.painter.footprint.coverage if self.masks else None
        inputs = read_attributes(store.path)["inputs"]
        Report(
            catalogue,
            self.detector,
            self.source,
            self.region,
            self.record,
            inputs,
            part_years(self._years),
            tracks.numbers,
            coverage,
            cluster,
        ).write()
        tracks.numbers.path.unlink()
        return catalogue

    def _finish_maps(self, writer: MaskWriter, masks: list[Path], years: list[Year]) -> None:
        coverage = [] if writer.painter.coverage().all() else [writer.write_coverage()]
        for superseded in set(mask_files(self.folder)) - {*masks, *coverage}:
            our_file(self.folder, superseded.name).remove()
        saved = [counts_path(writer.store, year.number) for year in years]
        write_frequency(our_file(self.folder, FREQUENCY), self._years, saved, writer.painter, writer.record)

    @cached_property
    def _years(self) -> pd.DataFrame:
        timeline = self.summary.timeline
        valid = self.summary.store.arrays["valid"][np.arange(len(timeline))]
        return year_shares(timeline, valid, self.detector.cadence(timeline))

    def _write_table(self, table: pd.DataFrame, name: str) -> None:
        with our_file(self.folder, name).writing() as scratch:
            write_csv(table, scratch)
