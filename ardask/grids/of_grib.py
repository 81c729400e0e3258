"""The cells of a GRIB message that has no axes of latitude and longitude."""

from ardask.core.errors import ArdaskError
from ardask.formats.messages import NORTHWARD, WESTWARD, Message, centres_of
from ardask.grids.cells import Cells, Centres, listed_centres
from ardask.grids.mappings import HEALPIX, ROTATED
from ardask.grids.meshes import MESH, cells_in

_KINDS = {"rotated": ROTATED, "reduced": "a reduced Gaussian grid", "healpix": HEALPIX, "unstructured": MESH}


def cells_of(path: str, message: Message, mesh: str | None) -> Cells:
    """A message's cells, under cfgrib's names. ``mesh`` is the file of ``--grid``."""
    geometry = message.geometry
    kind, shape = _KINDS.get(geometry.kind.partition("_")[0]), geometry.shape
    dims = ("y", "x") if len(shape) == 2 else ("values",)
    if geometry.kind.endswith("sh"):
        raise ArdaskError("is in spherical harmonics; transform it to a grid first, as with cdo sp2gp")
    if kind == MESH:
        if not mesh:
            raise ArdaskError(f"is on {MESH}, with no coordinates; give the grid file of this run with --grid")
        return cells_in(mesh, dims, shape, geometry.uuid)
    if not kind and geometry.scanning != NORTHWARD:
        raise ArdaskError(
            f"is on a projected grid ({geometry.kind}) with the scanning mode {geometry.scanning}, whose points "
            "eccodes does not place surely; convert it to netCDF with its coordinates, as with wgrib2"
        )

    def centres() -> Centres:
        return listed_centres(dims, shape, *centres_of(path, message), ("latitude", "longitude"))

    x_axis = (1, -1 if geometry.scanning & WESTWARD else 1) if len(shape) == 2 else None
    return Cells(kind or "a projected grid", dims, shape, (geometry.digest,), centres, x_axis=x_axis)
