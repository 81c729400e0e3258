"""The second kind of window: from any model's cells to a regular working grid, and back."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.grid import Grid
from ardask.core.region import MOST_CELLS, Box
from ardask.core.types import Floats, Maps, Rows
from ardask.grids import cache
from ardask.grids.cells import Cells, Coordinate
from ardask.grids.window import Cutout, Window
from ardask.kernels.remapping import Weights, apply_weights

# An attribute of our masks, by which they are read back on the user's own working grid.
SPACING = "working_grid_degrees"
_COARSEST_TESTED = 3  # degrees. Weather in larger cells need not be like their neighbours'
_PAIRS = 2000


@dataclass(frozen=True)
class Remapping:
    """What the user says of a grid that is not regular."""

    mesh: str | None = None  # the file with its coordinates
    spacing: float | None = None  # of the working grid, in degrees

    @classmethod
    def of(cls, grid: PathLike | None = None, working_grid: float | None = None) -> Remapping:
        if working_grid is not None and not 0.01 <= working_grid <= 15:
            raise ArdaskError(f"--working-grid must be from 0.01 to 15 degrees, not {working_grid:g}")
        if not grid:
            return cls(None, working_grid)
        mesh = Path(grid).expanduser().absolute()
        if not mesh.exists():
            raise ArdaskError(f"--grid names {grid}, and there is no such file")
        return cls(str(mesh), working_grid)


@dataclass(frozen=True, eq=False)
class Remap(Window):
    """A window that remaps. It is sent with every task, so it holds only the path of its weights."""

    grid: Grid
    spacing: float
    path: Path
    cutout: Cutout  # the box in the whole working grid
    sample: Floats  # a few of its cells, as unit vectors
    positions: Rows  # of a nest that moves, at each of its file's times
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    kind: str
    mapping: str | None
    is_borrowed: bool
    is_spacing_given: bool
    seconds: NDArray[np.int64] | None = None  # the times of those positions

    @property
    def regular(self) -> Cutout:
        return self.cutout

    @property
    def signature(self) -> int:
        return int(self.path.stem[:8], 16)

    @property
    def attributes(self) -> dict[str, str]:
        names = [name for name in self.coords() if name not in (*self.dims, self.mapping)]
        attributes = {"coordinates": " ".join(names)} if names else {}
        if self.mapping:
            attributes["grid_mapping"] = self.mapping
        return attributes

    @property
    def record(self) -> dict[str, Any]:
        given = {SPACING: self.spacing} if self.is_spacing_given else {}
        return {"working_grid": f"{self._degrees}, remapped from {self}", **given}

    @property
    def notes(self) -> list[str]:
        how = ", and moves" if self.grid.moves else ""
        return [f"The input is on {self}{how}. It was remapped to a working grid of {self._degrees}."]

    @property
    def _degrees(self) -> str:
        return "1 degree" if self.spacing == 1 else f"{self.spacing:g} degrees"

    def __str__(self) -> str:
        return f"{self.kind} of {' x '.join(f'{size:,}' for size in self.shape)} cells"

    def matches(self, other: Window) -> bool:
        return self is other or (
            isinstance(other, Remap)
            and (self.shape, self.sample.shape) == (other.shape, other.sample.shape)
            and np.allclose(self.sample, other.sample, 0, 2e-5)
            and self.grid.matches(other.grid)
        )

    def coords(self, seconds: NDArray[np.int64] | None = None) -> dict[str, Coordinate]:
        coords = cache.read_coords(self.path)
        if seconds is None or not self.grid.moves:
            return coords
        return {
            name: (dims, values[self._steps_at(seconds)] if "time" in dims else values, about)
            for name, (dims, values, about) in coords.items()
        }

    def _steps_at(self, seconds: Any) -> Any:
        assert self.seconds is not None
        order = np.argsort(self.seconds)
        return order[np.searchsorted(self.seconds, seconds, sorter=order)]

    def _at(self, step: int = 0) -> tuple[Weights, NDArray[np.int32]]:
        position = int(self.positions[step]) if self.grid.moves else 0
        return _in_box(self.path, position, self.cutout.rows.tobytes(), self.cutout.columns.tobytes())

    def remapped(self, maps: Maps, steps: Rows | None = None) -> Maps:
        """Remap (map, own cells...). Only a nest that moves needs each map's place among its file's times."""
        result = np.empty((len(maps), *self.grid.shape), np.float32)
        for place, (own, into) in enumerate(zip(maps, result, strict=True)):
            apply_weights(own.ravel(), self._at(0 if steps is None else steps[place])[0], into.ravel())
        return result

    def placed(self, box: NDArray[Any], around: float = 0, seconds: int | None = None) -> NDArray[Any]:
        """Each cell takes the value of the working cell that holds its centre."""
        holders = self._at(self._steps_at(seconds) if self.grid.moves else 0)[1]
        return np.append(box, np.array(around, box.dtype)).take(holders, mode="wrap").reshape(self.shape)

    def turned(self, along_x: Maps, along_y: Maps) -> tuple[Maps, Maps]:
        """Eastward and northward components, from those along the grid's own axes."""
        east, north = _x_direction(self.path, self.cutout.rows.tobytes(), self.cutout.columns.tobytes())
        return along_x * east - along_y * north, along_x * north + along_y * east

    def require_own_cells(self, values: Maps) -> None:
        """Weather is smooth, and on a mesh in another order it is not: anywhere, or at least along its seams."""
        if not self.is_borrowed or self.spacing > _COARSEST_TESTED:
            return
        anywhere, along_seams = (values.ravel()[pairs] for pairs in _neighbours(self.path))
        spread = float(np.std(anywhere, where=np.isfinite(anywhere))) if np.isfinite(anywhere).any() else 0
        # The least correlations. A small domain has little variance but that of its showers.
        overall, at_seams = (0.85 if self.spacing <= 1 else 0.6, 0.4) if self.grid.is_global else (0.3, 0.2)
        if _are_unrelated(anywhere, spread, overall) or _are_unrelated(along_seams, spread, at_seams):
            remedy = "correct its order, nested or ring" if self.mapping else "give --grid the grid file of this run"
            raise ArdaskError(f"neighbours on {self} have unrelated values, so that is not the data's own; {remedy}")


@dataclass(frozen=True, eq=False)
class OwnCells(Window):
    """A window for rain and the like, which are not remapped: masks are brought to their cells."""

    remap: Remap

    @property
    def grid(self) -> Grid:  # type: ignore[override]
        return self.remap.grid

    @property
    def dims(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.remap.dims

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return self.remap.shape

    @property
    def map_shape(self) -> tuple[int, int]:
        return self.shape[0], math.prod(self.shape[1:])

    @property
    def regular(self) -> Cutout:
        return self.remap.regular

    @property
    def signature(self) -> int:
        return self.remap.signature

    @property
    def attributes(self) -> dict[str, str]:
        return self.remap.attributes

    def __str__(self) -> str:
        return str(self.remap)

    def matches(self, other: Window) -> bool:
        return isinstance(other, OwnCells) and self.remap.matches(other.remap)

    def coords(self, seconds: NDArray[np.int64] | None = None) -> dict[str, Coordinate]:
        return self.remap.coords()

    def placed(self, box: NDArray[Any], around: float = 0, seconds: int | None = None) -> NDArray[Any]:
        return box.reshape(self.shape)

    def on_grid(self, maps: Maps) -> Maps:
        return self.remap.remapped(maps)

    def centres(self) -> tuple[Floats, Floats]:
        lat, lon = cache.read(self.remap.path, "own_lat", "own_lon")
        return lat, lon

    def areas(self) -> Floats:
        """Each working cell's area is shared out as its weights are."""
        starts, cells, shares = self.remap._at()[0]
        parts = np.repeat(self.grid.areas().ravel(), np.diff(starts)) * shares
        return np.bincount(cells, parts, self.size).reshape(self.map_shape)


def remap_for(cells: Cells, box: Box, spacing: float | None) -> Remap:
    """Files with the same cells share one remap."""
    about = cells.dims, cells.shape, cells.kind, cells.mapping, cells.is_borrowed, bool(spacing)
    return _remap(cache.weights_file(cells, spacing), box, about)


def unless_too_fine(remap: Remap) -> Window:
    """A field's own cells, if they stay put and sums for each fit in memory."""
    return remap if remap.grid.moves or remap.size > MOST_CELLS else _own_cells(remap)


@lru_cache(maxsize=8)
def _own_cells(remap: Remap) -> OwnCells:
    return OwnCells(remap)


@lru_cache(maxsize=8)
def _remap(path: Path, box: Box, about: Any) -> Remap:
    lat, lon, covered, spacing, sample, positions = cache.read(
        path, "lat", "lon", "covered", "spacing", "sample", "positions"
    )
    rows, columns, grid = box.cut(lat, lon)
    covered = covered[np.ix_(rows, columns)]
    if box.needs_every_cell and not covered.all():
        raise ArdaskError(
            f"its domain leaves out {1 - covered.mean():.0%} of the box ({box}); choose or draw a --region within it"
        )
    grid = replace(
        grid, covered=None if covered.all() else covered, own_cells=math.prod(about[1]), moves=bool(positions.any())
    )
    cutout = Cutout(grid, lat, lon, rows, columns)
    return Remap(grid, float(spacing), path, cutout, sample, positions, *about)


@lru_cache(maxsize=3)
def _in_box(path: Path, position: int, rows: bytes, columns: bytes) -> tuple[Weights, NDArray[np.int32]]:
    """The weights to the cells of a box, and for each own cell the one of those that holds it."""
    lon, starts, cells, shares, holders = cache.read(path, "lon", *cache.names_at(position))
    in_box = (np.frombuffer(rows, np.intp)[:, None] * len(lon) + np.frombuffer(columns, np.intp)).ravel()
    if len(in_box) == len(starts) - 1 and (np.diff(in_box) == 1).all():
        return Weights(starts, cells, shares), holders
    counts = np.diff(starts)[in_box].astype(np.intp)
    own_starts = np.append(0, counts.cumsum())
    places = np.repeat(starts[in_box] - own_starts[:-1], counts) + np.arange(own_starts[-1])
    numbers = np.full(len(starts), -1, np.int32)
    numbers[in_box] = np.arange(len(in_box))
    return Weights(own_starts.astype(np.uint32), cells[places], shares[places]), numbers[holders]


@lru_cache(maxsize=2)
def _x_direction(path: Path, rows: bytes, columns: bytes) -> Maps:
    return (
        cache.read(path, "x_direction")[0]
        .take(np.frombuffer(rows, np.intp), 1)
        .take(np.frombuffer(columns, np.intp), 2)
    )


@lru_cache(maxsize=2)
def _neighbours(path: Path) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Two samples, as (2, pair), of cells that share a working cell: of all, and of those far apart in the file."""
    starts, cells = cache.read(path, *[*cache.names_at(0)][:2])
    held = np.flatnonzero(np.diff(starts) > 1)
    pairs = np.array([cells[starts[held]], cells[starts[held + 1] - 1]])
    farthest = np.argsort(pairs[1] - pairs[0], kind="stable")[-np.clip(len(held) // 100, 400, _PAIRS) :]
    return pairs[:, np.random.default_rng(0).integers(len(held), size=_PAIRS)], pairs[:, farthest]


def _are_unrelated(pairs: Maps, spread: float, least_correlation: float) -> bool:
    """Pairs that are all calm, beside the map's ``spread``, tell nothing."""
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < 50 or not (pairs.std(axis=1) > 0.2 * spread).all():
        return False
    return bool(np.min(np.corrcoef(pairs)) < least_correlation)
