"""A region that is an area, and no coast: the strengths of the objects over it, from a store of its own cells."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ardask.catalogue.landing import Covered, Landings
from ardask.catalogue.objects import MASK
from ardask.catalogue.shore import SHORE_ARRAYS, Shore
from ardask.catalogue.tracks import Tracks
from ardask.core.timeline import common_steps
from ardask.core.types import Rows
from ardask.engine.runner import Summary
from ardask.kernels.spans import values_at


def area_store(store: Path, area: Shore) -> Path:
    """Inside a catalogue's own. That of an earlier region stays, since its files may be gone."""
    return store / f".area-{zlib.crc32(area.cells.astype('<i8').tobytes()):08x}"


@dataclass(frozen=True)
class Inland:
    area: Shore
    summary: Summary  # of its store
    own: Summary  # of the catalogue's

    def rows_in_store(self, rows: Rows) -> Rows:
        """Of the catalogue's steps; -1 for one that it lacks."""
        return common_steps(self.own.timeline[rows], self.summary.timeline)

    def landings(self, tracks: Tracks, rows: Rows) -> pd.DataFrame:
        """As ``Tracks.landings``, at the strongest cell of the area that each object covers."""
        store, cells, records = self.summary.store, self.area.cells, []
        stored = self.rows_in_store(rows)
        for part in np.split(np.arange(len(rows)), range(store.chunk, len(rows), store.chunk)):
            owners = np.array([values_at(spans, cells) for spans in self.own.store.arrays[MASK][rows[part]]])
            steps, places = np.nonzero((owners > 0) & (stored[part, None] >= 0))
            covered = Covered(steps, places, owners[steps, places].astype(np.intp) - 1, cells[places], places < 0)
            fields = {name: store.arrays[name][stored[part]] for name in SHORE_ARRAYS if name in store.arrays}
            records += [*Landings.anywhere(self.area).of(covered, fields, np.arange(len(part)))]
        return tracks.numbered(rows, records)
