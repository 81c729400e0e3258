"""The cells of a grid that has no axes of latitude and longitude."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.grid import unit_vectors
from ardask.core.types import Floats

MOST_OWN_CELLS = 60_000_000  # HEALPix level 11 has 50 million
_FEWEST_CELLS = 64
# A variable of a netCDF file, as xarray takes it.
type Coordinate = tuple[tuple[str, ...], NDArray[Any], Mapping[str, Any]]


class Centres(NamedTuple):
    """The cells' centres in degrees, as (position, cell). Only a nest that moves has more than one position."""

    lat: Floats
    lon: Floats
    coords: dict[str, Coordinate]  # what results are written with, under the input's own names

    def match(self, other: Centres) -> bool:
        """Whether they are the same, give or take the part of a cell by which two programs' centres may differ."""
        own, others = (unit_vectors(one.lat[0], one.lon[0]) for one in (self, other))
        return not np.nanmax(np.linalg.norm(own - others, axis=1)) > np.sqrt(np.nanvar(own, axis=0).sum() / len(own))


@dataclass(frozen=True, eq=False)
class Cells:
    """What is quickly known of a grid's cells. Their centres are read only to make weights."""

    kind: str  # in words, such as "a rotated grid"
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    evidence: tuple[Any, ...] = field(repr=False)  # arrays and words, which differ between any two grids
    centres: Callable[[], Centres] = field(repr=False)
    mapping: str | None = None  # the variable that is its grid_mapping
    x_axis: tuple[int, int] | None = None  # of a projection or the like: the dimension along x, and -1 if x falls
    is_borrowed: bool = False  # The file does not itself list the centres, so they may be the wrong ones.

    def __post_init__(self) -> None:
        if not _FEWEST_CELLS <= (size := math.prod(self.shape)) <= MOST_OWN_CELLS:
            remedy = "take a coarser level of the output, or a part of it" if size > _FEWEST_CELLS else "give a map"
            raise ArdaskError(
                f"is on {self.kind} of {size:,} cells, where {_FEWEST_CELLS} to {MOST_OWN_CELLS:,} are read; {remedy}"
            )

    def digest(self, *more: object) -> str:
        digest = hashlib.sha256(repr((self.kind, self.dims, self.shape, self.x_axis, more)).encode())
        for one in self.evidence:
            digest.update(np.ascontiguousarray(one).data if isinstance(one, np.ndarray) else repr(one).encode())
        return digest.hexdigest()[:32]


def listed_centres(
    dims: tuple[str, ...], shape: tuple[int, ...], lat: Floats, lon: Floats, names: tuple[str, str] = ("lat", "lon")
) -> Centres:
    """The centres, with coordinates for an input that has none to copy."""
    axes = zip(names, (lat, lon), ("latitude", "longitude"), ("north", "east"), strict=True)
    coords: dict[str, Coordinate] = {
        name: (dims, values.reshape(shape), {"standard_name": standard_name, "units": f"degrees_{towards}"})
        for name, values, standard_name, towards in axes
    }
    return Centres(lat.reshape(1, -1), lon.reshape(1, -1), coords)


def require_same_mesh(named: str | None, own: str | None, mesh: str) -> None:
    """ICON's output and its grid file both carry the mesh's UUID. Meshes of one size may be turned by any angle."""
    named, own = ((one or "").replace("-", "").lower() for one in (named, own))
    if named.strip("0") and named != own:
        has = f"is {own}" if own else "has none"
        raise ArdaskError(
            f"was written on the mesh with the uuidOfHGrid {named}, and {mesh} {has}, so it is not the data's own; "
            "give --grid the grid file of this run"
        )
