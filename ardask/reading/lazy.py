"""Archives, and arrays that the user already has, as lazy (time, lat, lon) DataArrays of one box."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.grid import Grid
from ardask.core.region import DEFAULT_REGION, Region, RegionLike, load_region
from ardask.core.timeline import Timeline
from ardask.engine.tasks import object_blocks
from ardask.reading.containers import Attributes, InMemory, Variable, plain_attributes
from ardask.reading.fields import filled_shares, read_fields
from ardask.reading.index import Archive, block_length
from ardask.reading.indexing import index_archive
from ardask.reading.paths import Inputs
from ardask.reading.quantities import IWV
from ardask.reading.source import Source

_REGION = "ardask_region"


def open_archive(
    inputs: Inputs,
    region: RegionLike = DEFAULT_REGION,
    *,
    var: str | None = None,
    start: str | None = None,
    end: str | None = None,
    every: str | None = None,
    block: int | None = None,
) -> xr.DataArray:
    """Water vapour in kg m-2 from files, folders, globs and Zarr stores, chunked along time. No map is read yet."""
    archive = index_archive(inputs, region, var=var, start=start, end=end, every=every)
    if archive.problems:
        raise ArdaskError(listing(archive.problems))
    blocks = archive.blocks(block)
    parts, lengths = object_blocks(blocks), tuple(map(len, blocks))
    values = parts.map_blocks(
        _read, new_axis=(1, 2), chunks=(lengths, *archive.grid.shape), meta=np.empty((0, 0, 0), np.float32)
    )
    array = _wrap(values, archive.timeline.dates(), archive.grid, archive.region)
    if archive.reference.domain is None:
        return array
    shares = parts.map_blocks(_read_shares, chunks=(lengths,), meta=np.empty(0, np.float32))
    return array.assign_coords(domain=(("lat", "lon"), archive.reference.domain), filled_share=("time", shares))


def _read(part: NDArray[np.object_]) -> NDArray[np.float32]:
    archive: Archive = part[0]
    return read_fields(archive).checked()


def _read_shares(part: NDArray[np.object_]) -> NDArray[np.float32]:
    return filled_shares(part[0])


def _wrap(values: Any, time: Any, grid: Grid, region: Region) -> xr.DataArray:
    coords = {"time": time} if time is not None else {}
    attributes = {"units": IWV.units, _REGION: json.dumps(region.to_dict())}
    return xr.DataArray(values, coords | grid.coords(), ("time", "lat", "lon"), "IWV", attributes)


def region_of(array: xr.DataArray) -> Region:
    """The region that ``open_archive`` cut an array for, or else the default."""
    return Region.from_dict(json.loads(array.attrs[_REGION])) if _REGION in array.attrs else load_region(DEFAULT_REGION)


def normalise(array: xr.DataArray, region: RegionLike | None = None) -> xr.DataArray:
    """What ``open_archive`` would give for a file that held this array. Steps keep their order."""
    if not isinstance(array, xr.DataArray):
        raise ArdaskError(f"expected an xarray.DataArray, such as dataset['TQV'], but got a {type(array).__name__}")
    region = load_region(region) if region else region_of(array)
    try:
        source = Source(_ArrayContainer(array), IWV, _ArrayContainer.VARIABLE, region.box)
    except ArdaskError as error:
        raise ArdaskError(f"the array {array.name or ''}: {error}") from None
    roles = dict(zip(source.layout.roles, array.dims, strict=True))
    single = {dim: 0 for dim, role in zip(array.dims, source.layout.roles, strict=True) if role == "single"}
    box = array.isel(single).isel(
        {roles["latitude"]: _as_index(source.window.rows), roles["longitude"]: _as_index(source.window.columns)}
    )
    time = array[source.layout.time].to_numpy().ravel() if source.layout.time else None
    if time is not None and (time.dtype.kind == "M" or hasattr(time[0], "calendar")):
        time = Timeline.from_dates(time).dates()
    dims = [roles.get(role, f"new_{role}") for role in ("time", "latitude", "longitude", "expver")]
    raw = box.variable.set_dims(dims)
    chunks = raw.chunksizes.get(dims[0], ())
    length = block_length(source.window.grid)
    # A task a step would cost more than the step, and one huge chunk would not spread over the cluster.
    time_chunks = chunks if chunks and length / 16 <= max(chunks) <= length else length
    data = raw.chunk({dims[0]: time_chunks} | dict.fromkeys(dims[1:], -1)).data
    values = data.map_blocks(_decode, decoder=source.decode, drop_axis=3, meta=np.empty((0, 0, 0), np.float32))
    result = _wrap(values, time, source.window.grid, region)
    if "domain" in box.coords:
        result = result.assign_coords(domain=(("lat", "lon"), box["domain"].transpose(*dims[1:3]).to_numpy()))
    if "filled_share" in box.coords:
        result = result.assign_coords(filled_share=("time", box["filled_share"].variable.set_dims(dims[:1]).data))
    return result


def _as_index(positions: NDArray[np.intp]) -> Any:
    """dask slices far more cheaply than it takes."""
    return slice(positions[0], positions[-1] + 1) if (np.diff(positions) == 1).all() else positions


def _decode(raw: NDArray[Any], decoder: Any) -> NDArray[np.float32]:
    return decoder.merged(np.array(raw))


class _ArrayContainer:
    """A DataArray as the file that it could have come from."""

    VARIABLE = "the array"

    def __init__(self, array: xr.DataArray) -> None:
        self._variables = {str(name): coord.variable for name, coord in array.coords.items()}
        self._variables[self.VARIABLE] = array.variable
        self.names = tuple(self._variables)

    def __getitem__(self, name: str) -> Variable:
        variable = self._variables[name]
        attributes = variable.attrs | _unpacked_markers(variable)
        if variable.dtype.kind == "M" and name in variable.dims:
            attributes["standard_name"] = "time"
        return InMemory(tuple(map(str, variable.dims)), variable, attributes)

    def attributes(self, wanted: Collection[str]) -> Attributes:
        return {}

    def payloads(self) -> dict[str, tuple[int, int, np.dtype[Any]]]:
        return {}


def _unpacked_markers(variable: xr.Variable) -> Attributes:
    """xarray unpacks the values but not the flags and limits that describe them: unpack those in the same way."""
    packing = {name: variable.encoding[name] for name in ("scale_factor", "add_offset") if name in variable.encoding}
    markers = plain_attributes(variable.attrs, ("flag_values", "valid_range", "valid_min", "valid_max"))
    packed = {
        name: (name + "_axis", values.astype(variable.encoding.get("dtype", values.dtype)), packing)
        for name, values in markers.items()
        if packing and not isinstance(values, str) and values.dtype.kind in "iu"
    }
    return {str(name): one.to_numpy() for name, one in xr.decode_cf(xr.Dataset(packed)).items()} if packed else {}
