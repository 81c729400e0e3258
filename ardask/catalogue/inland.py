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
    """The path of an area's store, inside the catalogue's. An earlier region's stays, since its files may be gone."""
    return store / f".area-{zlib.crc32(area.cells.astype('<i8').tobytes()):08x}"


@dataclass(frozen=True)
class Inland:
    area: Shore
    summary: Summary  # of its store
    own: Summary  # of the catalogue's store

    def rows_in_store(self, rows: Rows) -> Rows:
        """The rows of these steps of the catalogue in the area's store; -1 for one that it lacks."""
        return common_steps(self.own.timeline[rows], self.summary.timeline)

    def landings(self, tracks: Tracks, rows: Rows) -> pd.DataFrame:
        """A table like ``Tracks.landings``, at the strongest cell of the area that each object covers."""
        store, cells = self.summary.store, self.area.cells
        records = []
        stored = self.rows_in_store(rows)
        for part in np.split(np.arange(len(rows)), range(store.chunk, len(rows), store.chunk)):
            owners = np.array([values_at(spans, cells) for spans in self.own.store.arrays[MASK][rows[part]]])
            steps, places = np.nonzero((owners > 0) & (stored[part, None] >= 0))
            covered = Covered(steps, places, owners[steps, places].astype(np.intp) - 1, cells[places], places < 0)
            fields = {name: store.arrays[name][stored[part]] for name in SHORE_ARRAYS if name in store.arrays}
            records += [*Landings.anywhere(self.area).of(covered, fields, np.arange(len(part)))]
        return tracks.numbered(rows, records)
