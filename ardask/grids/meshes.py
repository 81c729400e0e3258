"""The file that ``--grid`` names: UGRID, SCRIP, ESMF, MPAS, ICON, or any other with its cells' coordinates."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.grid import unit_vectors
from ardask.core.provenance import public_name
from ardask.core.types import Floats
from ardask.formats.containers import Container
from ardask.formats.files import open_container
from ardask.formats.messages import GribFile
from ardask.formats.paths import signature
from ardask.grids.cells import Cells, Centres, listed_centres, require_same_mesh
from ardask.grids.coordinates import Pair, centres_of, evidence_of, pairs_in

MESH = "an unstructured mesh"
UUID = "uuidOfHGrid"
_ESMF = "centerCoords"


@dataclass(frozen=True)
class _Places:
    """One set of places in a mesh's file, such as its faces or its nodes."""

    shape: tuple[int, ...]
    evidence: tuple[Any, ...]
    pair: Pair | None = None  # None for ESMF's table of both
    corners: str | None = None  # UGRID may give faces only by their nodes, which are then the pair


def cells_in(path: str, dims: tuple[str, ...], shape: tuple[int, ...], uuid: str | None) -> Cells:
    """The cells of a mesh's file that data of this shape lies on."""
    own_uuid, places = _contents(path, signature(path))
    fitting = [one for one in places if math.prod(one.shape) == math.prod(shape)]
    if not fitting or (len(fitting[0].shape) > 1 and len(shape) > 1 and fitting[0].shape != shape):
        sizes = " or ".join(" x ".join(f"{size:,}" for size in one.shape) for one in places)
        raise ArdaskError(
            f"has {' x '.join(f'{size:,}' for size in shape)} cells, and {public_name(path)} has {sizes}, so it is "
            "not the data's own; give --grid the grid file of this run"
        )
    require_same_mesh(uuid, own_uuid, public_name(path))
    centres = partial(_centres, path, fitting[0], dims, shape)
    kind, x_axis = ("a curvilinear grid", (1, 1)) if len(shape) == 2 else (MESH, None)
    return Cells(kind, dims, shape, fitting[0].evidence, centres, x_axis=x_axis, is_borrowed=True)


def sizes_in(path: str) -> list[int]:
    return [math.prod(one.shape) for one in _contents(path, signature(path))[1]]


@lru_cache(maxsize=2)
def _contents(path: str, version: int) -> tuple[str | None, list[_Places]]:
    with open_container(path) as container:
        if isinstance(container, GribFile):
            raise ArdaskError("is GRIB, where --grid takes netCDF; give the grid file of this run")
        places = [
            _Places(_shape(container, pair), evidence_of(container, pair), pair)
            for pair in pairs_in(container, container.names)
        ]
        if _ESMF in container.names:
            places.append(_Places(container[_ESMF].shape[:1], (path, version)))
        for name in (one for one in container.names if len(container[one].shape) == 2):
            if container[name].attributes(["cf_role"]).get("cf_role") == "face_node_connectivity" and places:
                nodes = next((one for one in places if one.pair and "node" in one.pair.lat.lower()), places[0])
                places.append(_Places((max(container[name].shape),), (path, version), nodes.pair, name))
        if not places:
            raise ArdaskError("has no latitudes and longitudes of cells; give --grid the grid file of this run")
        return container.attributes([UUID]).get(UUID), places


def _shape(container: Container, pair: Pair) -> tuple[int, ...]:
    sizes = dict(zip(container[pair.lat].dims, container[pair.lat].shape, strict=True))
    return tuple(sizes[dim] for dim in pair.dims)


def _centres(path: str, places: _Places, dims: tuple[str, ...], shape: tuple[int, ...]) -> Centres:
    with open_container(path) as container:
        assert not isinstance(container, GribFile)
        if not places.pair:
            lon, lat = container[_ESMF].read().T
            is_in_radians = str(container[_ESMF].attributes(["units"]).get("units")).startswith("rad")
            lat, lon = np.degrees([lat, lon]) if is_in_radians else (lat, lon)
        else:
            lat, lon = (one[0] for one in centres_of(container, places.pair, places.pair.dims)[:2])
        if places.corners:
            lat, lon = _middles(container, places.corners, lat, lon)
    return listed_centres(dims, shape, lat, lon)


def _middles(container: Container, name: str, lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """The middles of faces, from their nodes."""
    nodes = container[name].read() - container[name].attributes(["start_index"]).get("start_index", 0)
    nodes = nodes if len(nodes) >= nodes.shape[1] else nodes.T
    # Faces with fewer corners are padded with any fill. It takes a last point, at the Earth's centre.
    nodes = np.where((nodes >= 0) & (nodes < len(lat)), nodes, len(lat)).astype(np.intp)
    points = np.vstack([unit_vectors(lat, lon), np.zeros(3)])
    x, y, z = reduce(np.add, (points[corner] for corner in nodes.T)).T
    return np.degrees(np.arctan2(z, np.hypot(x, y))), np.degrees(np.arctan2(y, x))
