"""Where objects come ashore: for each object and landmass, the best place that it covers with an onshore flow."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ardask.catalogue.shore import SHORE_EXCESS, SHORE_HEADING, SHORE_IVT, SHORE_IWV, Shore
from ardask.core.land import SECTORS, landmasses, shore_points
from ardask.core.types import Bools, Rows
from ardask.engine.stage import ragged
from ardask.kernels.landfall import strongest_places
from ardask.reading.streams import Arrays

_MEASURES = ("landfall_lat", "landfall_lon", "landfall_ivt", "landfall_iwv", "landfall_direction", "landfall_score")
# ``object`` is its place among its step's, and ``shore`` the best place's along the shore. The two latitudes are
# those of all the places.
LANDING = np.dtype(
    [
        *((name, "<i4") for name in ("object", "landmass", "shore")),
        *((name, "<f4") for name in (*_MEASURES, "south_lat", "north_lat")),
        ("landfall_at_edge", "?"),
    ]
)
_EVERY_HEADING = 2**SECTORS - 1
_LEAST_FACING = 0.25  # of a cell's shore


class Covered(NamedTuple):
    """Places along the shore that objects cover, in the order of their steps."""

    steps: Rows
    places: Rows
    objects: Rows
    cells: Rows  # the places' own, or what stands in for them
    at_edge: Bools

    def only(self, chosen: Bools) -> Covered:
        return Covered._make(one[chosen] for one in self)


@dataclass(frozen=True, eq=False)
class Landings:
    """Finds where objects land. Its arrays have a value for each place along the shore."""

    shore: Shore
    landmass: NDArray[np.int16]  # the largest that it has shore of
    is_small: Bools
    onshore: NDArray[np.uint32]

    @classmethod
    def on(cls, shore: Shore) -> Self:
        known, cells = landmasses(), shore.grid.cells_at(*shore_points())
        points = np.flatnonzero(cells >= 0)
        places, rank = np.searchsorted(shore.cells, cells[points]), 2 * known.numbers[points] + known.is_small[points]
        best = np.full(len(shore.cells), rank.max(initial=0))
        np.minimum.at(best, places, rank)
        bits, places = known.onshore[points][rank == best[places]], places[rank == best[places]]
        least, onshore = _LEAST_FACING * np.bincount(places), np.zeros(len(best), np.uint32)
        for sector in range(SECTORS if len(best) else 0):
            onshore |= (np.bincount(places, bits >> sector & 1) >= least).astype(np.uint32) << sector
        return cls(shore, best // 2, best % 2 > 0, onshore)

    @classmethod
    def anywhere(cls, area: Shore) -> Self:
        """Landings on the cells of an area, which take any flow as one landmass."""
        size = len(area.cells)
        return cls(area, np.zeros(size, np.int16), np.zeros(size, bool), np.full(size, _EVERY_HEADING, np.uint32))

    def of(self, covered: Covered, fields: Arrays, steps: Rows) -> NDArray[np.object_]:
        """The LANDING records of each of these steps. ``fields`` has any of the shoreline's arrays."""
        heading = _along(fields, SHORE_HEADING, covered)
        sectors = (np.nan_to_num(heading) * (SECTORS / 360)).astype(np.uint32) % SECTORS
        is_onshore = np.isnan(heading) | (self.onshore[covered.places] >> sectors & 1 > 0)
        covered, heading = covered.only(is_onshore), heading[is_onshore]
        landmass = self.landmass[covered.places]
        keys, pairs = np.unique(covered.steps << 40 | covered.objects << 16 | landmass, return_inverse=True)
        ivt, iwv, excess = (_along(fields, name, covered) for name in (SHORE_IVT, SHORE_IWV, SHORE_EXCESS))
        best, scores = strongest_places(pairs, ivt, excess, len(keys))
        lat, lon = self.shore.grid.centres(covered.cells)
        south, north = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
        np.minimum.at(south, pairs, lat)
        np.maximum.at(north, pairs, lat)
        at_best = (covered.objects, landmass, covered.places, lat, (lon + 180) % 360 - 180, ivt, iwv, heading)
        columns = [*(one[best] for one in at_best), scores, south, north, covered.at_edge[best]]
        records = np.rec.fromarrays(columns, LANDING).view(np.ndarray).astype(LANDING)
        return ragged(np.split(records, np.searchsorted(covered.steps[best], steps[1:])))


def _along(fields: Arrays, name: str, covered: Covered) -> NDArray[np.float32]:
    if name not in fields:
        return np.full(len(covered.steps), np.nan, np.float32)
    return fields[name][covered.steps, covered.places]
