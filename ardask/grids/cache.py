"""Weights on disk. They are made once for a grid, and every process of every later run reads them."""

import json
import logging
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.grid import Grid, unit_vectors
from ardask.core.region import MOST_CELLS
from ardask.core.types import Floats
from ardask.grids.cells import Cells, Centres, Coordinate

VARIABLE = "ARDASK_CACHE"
_REVISION = 1  # of the file's layout and of the weights
_log = logging.getLogger(__name__)


def weights_file(cells: Cells, spacing: float | None) -> Path:
    """The path of the cells' weights, which are made if they are not there yet."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    folder = Path(os.environ.get(VARIABLE) or user_cache_path("ardask")).absolute()
    path = folder / f"{cells.digest(spacing, _REVISION)}.npz"
    if not is_zipfile(path):
        # Read before the lock is taken, whose holder must never wait for HDF5's.
        centres = cells.centres()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not is_zipfile(path):
                    _log.info("making weights for %s, in %s", cells.kind, path)
                    with replacing(path) as scratch:
                        np.savez(scratch, **_contents(cells, centres, spacing))
        except OSError as error:
            raise ArdaskError(
                f"its weights cannot be kept in {folder} ({error.strerror}); set {VARIABLE} to another folder"
            ) from None
    return path


def read(path: Path, *names: str) -> list[NDArray[Any]]:
    try:
        with np.load(path) as file:
            return [file[name] for name in names]
    except FileNotFoundError:
        raise ArdaskError(
            f"{path}: is gone; run again, with {VARIABLE} set to a folder that all workers share"
        ) from None
    except BadZipFile, ValueError, EOFError:
        path.unlink(missing_ok=True)
        raise ArdaskError(f"{path}: held damaged weights, and is now removed; run the same command again") from None


@lru_cache(maxsize=1)
def read_coords(path: Path) -> dict[str, Coordinate]:
    about = json.loads(read(path, "coords")[0].item())
    values = read(path, *(f"coord_{place}" for place in range(len(about))))
    return {name: (tuple(dims), array, attrs) for (name, dims, attrs), array in zip(about, values, strict=True)}


def _contents(cells: Cells, centres: Centres, spacing: float | None) -> dict[str, Any]:
    # scipy.spatial is slow to import, and only this needs it.
    from ardask.grids import weights

    own_spacing = weights.own_spacing(centres.lat[0], centres.lon[0])
    spacing = 180 / round(180 / spacing) if spacing else weights.working_spacing(own_spacing)
    wide = weights.grid_around(centres.lat, centres.lon, spacing, max(3, 2 * own_spacing, 2 * spacing))
    corners = np.column_stack([centres.lat[:, 0], centres.lon[:, 0]])
    _, firsts, positions = np.unique(corners, axis=0, return_index=True, return_inverse=True)
    placements = [weights.place(centres.lat[one], centres.lon[one], wide, own_spacing) for one in firsts]
    covered = np.any([np.diff(one.weights.indptr) for one in placements], axis=0).reshape(wide.shape)
    rows, columns = _span(covered.any(axis=1), False), _span(covered.any(axis=0), wide.periodic)
    in_span = (rows[:, None] * len(wide.lon) + columns).ravel()
    numbers = np.full(wide.size + 1, -1, np.int32)
    numbers[in_span] = np.arange(len(in_span))
    sample = np.linspace(0, centres.lat.shape[1] - 1, 64).astype(np.intp)
    contents = {
        "lat": wide.lat[rows],
        "lon": np.unwrap(wide.lon[columns], period=360),
        "covered": covered[np.ix_(rows, columns)],
        "spacing": spacing,
        "positions": positions,
        "sample": np.nan_to_num(unit_vectors(centres.lat[:, sample].ravel(), centres.lon[:, sample].ravel())),
        "coords": json.dumps([(name, dims, attrs) for name, (dims, _, attrs) in centres.coords.items()]),
    }
    contents |= {f"coord_{place}": one[1] for place, one in enumerate(centres.coords.values())}
    if centres.lat.size <= MOST_CELLS:
        contents |= {"own_lat": centres.lat[0].astype(np.float32), "own_lon": centres.lon[0].astype(np.float32)}
    directions = np.zeros((len(in_span), 3))
    for position, (first, placement) in enumerate(zip(firsts, placements, strict=True)):
        matrix = placement.weights if len(in_span) == wide.size else placement.weights[in_span]
        parts = (
            matrix.indptr.astype(np.uint32),
            matrix.indices.astype(np.uint32),
            matrix.data,
            numbers[placement.holders],
        )
        contents |= dict(zip(names_at(position), parts, strict=True))
        if cells.x_axis:
            directions += matrix @ _along_x(cells, centres.lat[first], centres.lon[first])
    if cells.x_axis:
        contents["x_direction"] = _as_compass(directions, Grid(contents["lat"], contents["lon"]))
    return contents


def names_at(position: int) -> Iterator[str]:
    return (f"{name}_{position}" for name in ("starts", "cells", "shares", "holders"))


def _span(is_held: NDArray[np.bool_], periodic: bool) -> NDArray[np.intp]:
    """The shortest run of places that has all those that are held, and may go round."""
    held = np.flatnonzero(is_held)
    gaps = np.diff(held, append=held[0] + len(is_held))
    if not periodic or gaps.max() == 1:
        return np.arange(held[0], held[-1] + 1)
    return (held[(gaps.argmax() + 1) % len(held)] + np.arange(len(is_held) - gaps.max() + 1)) % len(is_held)


def _along_x(cells: Cells, lat: Floats, lon: Floats) -> Floats:
    """For each cell, the vector in space towards the next."""
    assert cells.x_axis
    axis, sign = cells.x_axis
    points = unit_vectors(lat, lon).reshape(*cells.shape, 3)
    return sign * np.nan_to_num(np.gradient(points, axis=axis).reshape(-1, 3))


def _as_compass(directions: Floats, grid: Grid) -> NDArray[np.float32]:
    """(2, lat, lon): the eastward and northward parts of each direction."""
    lat, lon = np.radians(np.meshgrid(grid.lat, grid.lon, indexing="ij"))
    x, y, z = directions.T.reshape(3, *grid.shape)
    angle = np.arctan2(
        z * np.cos(lat) - (x * np.cos(lon) + y * np.sin(lon)) * np.sin(lat), y * np.cos(lon) - x * np.sin(lon)
    )
    return np.array([np.cos(angle), np.sin(angle)], np.float32)
