"""The strongest ARs of a report, each as a card with its map and the command that animates it."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ardask.catalogue.folder import Catalogue
from ardask.catalogue.objects import MASK
from ardask.catalogue.shore import Shore
from ardask.catalogue.tracks import TrackNumbers
from ardask.core.errors import ArdaskError
from ardask.core.provenance import is_url
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.core.types import Bools, Rows
from ardask.core.words import spoken_time
from ardask.engine.cluster import Cluster
from ardask.fields.quantities import IVT, IWV
from ardask.figures.maps import Map, degrees
from ardask.figures.page import Card
from ardask.figures.rivers import Colours, Frame, RiverMap, Rivers
from ardask.figures.views import View
from ardask.kernels.spans import painted
from ardask.reading.archive import Archive
from ardask.reading.source import Source
from ardask.reading.streams import Arrays, picked
from ardask.showing.viewing import Life, Viewer, box_for, with_rivers

_CARD_INCHES = (4.5, 2.7)
_MEASURES = {"peak_ivt": "IVT {:,.0f} kg/(m s)", "peak_iwv": "IWV {:.1f} kg/m²", "duration_hours": "lasted {:g} h"}
_MEASURES |= {"ar_hours": "with an AR for {:g} h"}


@dataclass(frozen=True)
class Gallery:
    catalogue: Catalogue
    numbers: TrackNumbers
    coverage: Bools | None
    source: Source  # this run's. Steps that it lacks are drawn without their field
    inputs: Sequence[str]  # of every run
    region: Region | None
    cluster: Cluster

    @cached_property
    def _shore(self) -> Rows:
        return Shore.of(self.source.grid).cells

    def cards(self, rows: pd.DataFrame) -> list[Card]:
        """A card for each row of events, landfalls or tracks."""
        viewer, kind, lives = Viewer(self.catalogue.folder), "event" if "event" in rows else "track", []
        for _, row in rows.iterrows():
            life = viewer.event(int(row[kind])) if kind == "event" else viewer.track(int(row[kind]))
            lives.append((row.dropna(), replace(life, peak=row.dropna().get("peak_time", life.peak))))
        steps = [self._step_of(life) for _, life in lives]
        fields = self._fields_at(self.catalogue.summary.timeline[steps])
        keys = self.catalogue.summary.timeline.keys
        return [
            self._card(row, kind, life, step, fields.get(keys[step], {}))
            for (row, life), step in zip(lives, steps, strict=True)
        ]

    def _step_of(self, life: Life) -> int:
        """The row of a life's peak."""
        timeline = self.catalogue.summary.timeline
        rows = timeline.select(life.peak, life.peak)
        columns = pd.DataFrame(timeline[rows].columns(), rows).astype(str)
        return int(rows[(columns == pd.Series(life.series, dtype=str)[columns.columns]).all(axis="columns").argmax()])

    def _fields_at(self, times: Timeline) -> dict[int, Arrays]:
        """The fields at these times, by their keys. Steps that share a chunk of the input are read together."""
        rows = np.flatnonzero(np.isin(self.source.timeline.keys, times.keys))
        source = self.source[rows]
        parts = [source[own] for own in source.blocks(1)] if len(rows) else []
        # The user's own arrays are computed by dask, which no worker should ask in turn.
        each = (
            self.cluster.map(_fields_of, parts, "pictures") if isinstance(source, Archive) else map(_fields_of, parts)
        )
        return {time: one for fields in each for time, one in fields.items()}

    def _card(self, row: pd.Series, kind: str, life: Life, step: int, fields: Arrays) -> Card:
        place = f"{degrees(round(row['lat'], 1), 'NS')} {degrees(round(row['lon'], 1), 'EW')}" if "lat" in row else ""
        facts = [f"{'strongest' if 'peak_lat' in row else 'landfall'} at {place}" if place else "no landfall"]
        facts += [text.format(row[name]) for name, text in _MEASURES.items() if name in row]
        facts += [f"AR scale {row['ar_scale']:.0f}"] if row.get("ar_scale") else []
        facts += [f"{name} {value}" for name, value in life.series.items()]
        facts += ["cut short"] if row["cut_short"] else []
        title = f"{life.subject.name.capitalize()}: peak {spoken_time(life.peak)}"
        return Card(title, self._map(life, step, title, fields), " · ".join(facts), self._command(kind, int(row[kind])))

    def _command(self, kind: str, number: int) -> str:
        folder, source = str(self.catalogue.folder.absolute()), self.source
        has_field = source.holds(IVT) or source.holds(IWV)
        # An array cannot be named on a command line, and then the masks are drawn alone.
        paths = [one for one in self.inputs if has_field and (os.path.isabs(one) or is_url(one))] or [folder]
        first = source.quantities[0]
        var = source.var if first in (IVT, IWV) else getattr(getattr(source, "other", None), "var", None)
        words = list(paths)
        if var and paths != [folder]:
            words += ["--var", var]
            if first in (IVT, IWV):
                words += ["--field", first.key.lower()]
        words += ["--catalogue", folder, f"--{kind}", str(number)]
        return shlex.join(["ardask", "plot", *words, "-o", f"{kind}-{number}.gif"])

    def _map(self, life: Life, step: int, title: str, fields: Arrays) -> Figure:
        frame = Frame(life.peak, self.source.grid, dict(fields), landfalls=life.landfall)
        summary = self.catalogue.summary
        if MASK in summary.store.arrays:
            row, grid = np.array([step]), self.source.grid
            spans = summary.store.arrays[MASK][row][0]
            numbers = painted(spans, spans[:, 2], grid.shape)
            unjudged = (numbers < 0) | (False if self.coverage is None else ~self.coverage)
            found = Rivers(grid, numbers.clip(0), unjudged, [], self.numbers.of(row[0], row[0] + 1).astype(int))
            frame = with_rivers(frame, found, self.catalogue.folder, self._shore)
        view = View.of(self.region.box if self.region else box_for([frame], life.subject))
        figure = Figure(_CARD_INCHES)
        figure.set_label(f"Map of {title}")
        chart = Map.added(figure, view, (0.01, 0.02, 0.82 if frame.shown else 0.98, 0.96), 420)
        rivers = RiverMap(chart, [frame], life.subject, Colours(), small=True)
        rivers.draw(frame)
        if self.region and self.region.outline:
            chart.anchors(self.region)
        if frame.shown:
            rivers.colour_bar(figure.add_axes((0.845, 0.12, 0.022, 0.76)))
        return figure


def _fields_of(steps: Source) -> dict[int, Arrays]:
    # A file that has gone bad since it was read costs the picture its field, and nothing else.
    with suppress(ArdaskError):
        loaded = steps.load()
        loaded = {IWV.key: loaded[IWV.key]} if steps.quantities[0] == IWV else loaded
        return {time: picked(loaded, step) for step, time in enumerate(steps.timeline.keys.tolist())}
    return {}
