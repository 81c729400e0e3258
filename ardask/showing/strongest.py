"""The strongest ARs of a report, each as a card with its map and the command that animates it."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ardask.core.errors import ArdaskError
from ardask.core.provenance import is_url
from ardask.core.region import Region
from ardask.core.words import spoken_time
from ardask.fields.quantities import IVT, IWV
from ardask.figures.maps import Map, degrees
from ardask.figures.page import Card
from ardask.figures.rivers import Colours, Frame, RiverMap
from ardask.figures.views import View
from ardask.reading.source import Source
from ardask.showing.viewing import Life, Showing, Viewer, box_for

_CARD_INCHES = (4.5, 2.7)
_MEASURES = {"peak_ivt": "IVT {:,.0f} kg/(m s)", "peak_iwv": "IWV {:.1f} kg/m²", "duration_hours": "lasted {:g} h"}


@dataclass(frozen=True)
class Gallery:
    folder: Path
    source: Source  # this run's. Steps that it lacks are drawn without their field
    inputs: Sequence[str]  # of every run
    region: Region | None

    def card(self, row: pd.Series) -> Card:
        """Of an event, a landfall or a track."""
        viewer, row = Viewer(self.folder), row.dropna()
        kind = "event" if "event" in row else "track"
        life = viewer.event(int(row[kind])) if kind == "event" else viewer.track(int(row[kind]))
        life = replace(life, peak=row.get("peak_time", life.peak))
        place = f"{degrees(round(row['lat'], 1), 'NS')} {degrees(round(row['lon'], 1), 'EW')}" if "lat" in row else ""
        facts = [f"landfall at {place}" if place else "no landfall"]
        facts += [text.format(row[name]) for name, text in _MEASURES.items() if name in row]
        facts += [f"AR scale {row['ar_scale']:.0f}"] if row.get("ar_scale") else []
        facts += ["cut short"] if row["cut_short"] else []
        title = f"{life.subject.name.capitalize()}: peak {spoken_time(life.peak)}"
        return Card(title, self._map(viewer, life, title), " · ".join(facts), self._command(kind, int(row[kind])))

    def _command(self, kind: str, number: int) -> str:
        folder, source = str(self.folder.absolute()), self.source
        has_field = source.holds(IVT) or source.holds(IWV)
        # An array cannot be named on a command line, and then the masks are drawn alone.
        paths = [one for one in self.inputs if has_field and (os.path.isabs(one) or is_url(one))] or [folder]
        first = source.quantities[0]
        var = source.var if first in (IVT, IWV) else getattr(getattr(source, "other", None), "var", None)
        named = ["--var", var, *(["--field", first.key.lower()] if first in (IVT, IWV) else [])] if var else []
        words = [*paths, *named * (paths != [folder]), "--catalogue", folder, f"--{kind}", str(number)]
        return shlex.join(["ardask", "plot", *words, "-o", f"{kind}-{number}.gif"])

    def _map(self, viewer: Viewer, life: Life, title: str) -> Figure:
        masks = viewer.masks(life.peak, life.peak)
        masks = masks and masks[masks.timeline.select(life.peak, life.peak)]
        if masks:
            frame = next(Showing(None, masks, viewer, life, has_axes=False).frames())
        else:
            frame = Frame(life.peak, self.source.grid, landfalls=life.landfall)
        # A file that has gone bad since it was read costs the picture its field, and nothing else.
        with suppress(ArdaskError):
            if len(rows := self.source.timeline.select(life.peak, life.peak)):
                loaded, first = self.source[rows[:1]].load(), self.source.quantities[0]
                fields = {key: maps[0] for key, maps in loaded.items() if first != IWV or key == IWV.key}
                frame = replace(frame, grid=self.source.grid, fields=fields)
        view = View.of(self.region.box if self.region else box_for([frame], life.subject))
        figure = Figure(_CARD_INCHES)
        figure.set_label(f"Map of {title}")
        chart = Map.added(figure, view, (0.01, 0.02, 0.82 if frame.shown else 0.98, 0.96), 420)
        rivers = RiverMap(chart, [frame], life.subject, Colours(), small=True)
        rivers.draw(frame)
        if frame.shown:
            rivers.colour_bar(figure.add_axes((0.845, 0.12, 0.022, 0.76)))
        return figure
