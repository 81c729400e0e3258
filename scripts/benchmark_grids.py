"""The simulated GLOBE, sampled on models' grids: how like the plain run's its ARs are, and what the remap costs.

It writes its table into docs/grids.md. Run it idle.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pyproj
import xarray as xr
import zarr
from healpix_geo import nested
from measuring import measure, publish, work_folder
from scipy.ndimage import map_coordinates

import ardask
from ardask.core.region import WHOLE_INPUT
from ardask.fields.plausible import Checks
from ardask.fields.quantities import EAST_IVT
from ardask.reading.opening import open_source

POLE = {"grid_north_pole_latitude": 50.0, "grid_north_pole_longitude": 20.0}


def mesh(count: int) -> xr.Dataset:
    """A spiral, whose points are in no useful order."""
    number = np.arange(count)
    lat, lon = np.degrees(np.arcsin(1 - (2 * number + 1) / count)), number * 137.50776405 % 360
    return xr.Dataset(coords={"lat": ("ncol", lat), "lon": ("ncol", lon)})


def healpix(level: int) -> xr.Dataset:
    lon, lat = map(np.asarray, nested.healpix_to_lonlat(np.arange(12 * 4**level, dtype="u8"), level))
    crs = {"grid_mapping_name": "healpix", "healpix_nside": 2**level, "healpix_order": "nest"}
    return xr.Dataset(coords={"lat": ("cell", lat), "lon": ("cell", lon), "crs": ((), 0, crs)})


def rotated(spacing: float) -> xr.Dataset:
    """Over the North Pacific and North America."""
    about = {"grid_mapping_name": "rotated_latitude_longitude", **POLE}
    rlat, rlon, crs = np.arange(-30, 30.01, spacing), np.arange(-50, 50.01, spacing), pyproj.CRS.from_cf(about)
    lon, lat = pyproj.Transformer.from_crs(crs, crs.source_crs, always_xy=True).transform(*np.meshgrid(rlon, rlat))
    dims = ("rlat", "rlon")
    return xr.Dataset(
        coords={"lat": (dims, lat), "lon": (dims, lon), "rlat": rlat, "rlon": rlon, "crs": ((), 0, about)}
    )


def places_in(globe: xr.DataArray, cells: xr.Dataset) -> list[np.ndarray]:
    """As rows and columns."""
    rows = np.interp(cells.lat, globe.lat, np.arange(len(globe.lat)))
    return [rows, (cells.lon.values - globe.lon[0].item()) % 360 / 360 * len(globe.lon)]


def write(globe: xr.Dataset, cells: xr.Dataset, path: Path) -> None:
    """HEALPix goes into Zarr, as nextGEMS serves it, and the rest into deflated netCDF."""
    places, dims = places_in(globe.uIVT, cells), ("time", *cells.lat.dims)
    data = cells.drop_vars(["lat", "lon"] if "crs" in cells else []).assign_coords(time=globe.time)
    for name in ("uIVT", "vIVT"):
        values = np.array([map_coordinates(one, places, order=1, mode="grid-wrap") for one in globe[name].values])
        data[name] = dims, values, {"units": "kg m-1 s-1", "long_name": f"{'east' if name == 'uIVT' else 'north'}ward"}
    if path.suffix == ".zarr":
        storage = {"chunks": (1, 4**9), "compressors": zarr.codecs.BloscCodec(cname="zstd", shuffle="shuffle")}
        data.to_zarr(path, encoding=dict.fromkeys(data, storage), consolidated=False)
    else:
        storage = {"zlib": True, "complevel": 1, "chunksizes": (1, *cells.lat.shape)}
        data.to_netcdf(path, encoding=dict.fromkeys(data, storage))


def milliseconds(work: Callable[[int], object], steps: int) -> float:
    work(0)
    start = time.perf_counter()
    for step in range(steps):
        work(step)
    return 1000 * (time.perf_counter() - start) / steps


def costs(path: Path) -> tuple[float, float]:
    """Of reading one map with its format's library, and of checking and remapping it."""
    source = open_source(path, WHOLE_INPUT, ardask.Cluster.ambient().map, (EAST_IVT,))
    array = zarr.open_array(path / "uIVT") if path.suffix == ".zarr" else netCDF4.Dataset(path)["uIVT"]
    if path.suffix != ".zarr":
        array.set_auto_mask(False)
        array.set_var_chunk_cache(size=0)
    values, checks = array[:1], Checks(EAST_IVT, source.grid)
    remap = milliseconds(lambda _: (checks.clean_cells(values), source.reference.window.remapped(values)), len(source))
    return milliseconds(lambda step: array[step], len(source)), remap


def landfalls_matched(found: pd.DataFrame, expected: pd.DataFrame) -> int:
    """Those of the plain run that the other has, on the same landmass, within 500 km of latitude, at the same time."""
    pairs = expected.reset_index().merge(found, on="landmass", suffixes=("", "_found"))
    is_same = (pairs.start <= pairs.end_found) & (pairs.end >= pairs.start_found)
    is_same &= (pairs.south_lat <= pairs.north_lat_found + 4.5) & (pairs.north_lat >= pairs.south_lat_found - 4.5)
    return pairs["index"][is_same].nunique()


def rows(path: Path, work: Path) -> Iterator[list[object]]:
    globe = xr.load_dataset(path)
    plain = ardask.detect_rivers(path, output=work / "plain", scheme="persistence")
    tags = xr.load_dataset(plain.masks[0]).ar_binary_tag
    cases = {
        "a mesh, netCDF": (mesh(120_000), "mesh.nc", None),
        "HEALPix level 7, Zarr": (healpix(7), "level7.zarr", None),
        "a rotated domain, netCDF": (rotated(0.44), "rotated.nc", None),
        "HEALPix level 10, Zarr": (healpix(10), "level10.zarr", 24),
    }
    for name, (cells, file, steps) in cases.items():
        write(globe.isel(time=slice(steps)), cells, work / file)
        output = work / f"{file}-out"
        cost = measure("-m", "ardask", "detect", work / file, "--scheme", "persistence", "-o", output)
        found = ardask.detect_rivers(work / file, output=output)
        (masks,) = output.glob("*.ar_tag.*")
        own = xr.open_dataset(masks, mask_and_scale=False).ar_binary_tag.values > 0
        row, column = (np.rint(one).astype(int) for one in places_in(tags, cells))
        expected = (tags.values[:steps] > 0)[:, row, column % len(tags.lon)]
        lasting = plain.landfalls[
            (plain.landfalls.duration_hours >= 12) & plain.landfalls.end.isin(tags.time.values[:steps])
        ]
        if "rlat" in cells:
            lasting = lasting[lasting.lat.between(20, 60) & lasting.lon.between(-165, -115)]
        read, remap = costs(work / file)
        yield [
            *(name, f"{cells.lat.size:,}", len(own), f"{(own & expected).sum() / (own | expected).sum():.2f}"),
            f"{landfalls_matched(found.landfalls, lasting)} of {len(lasting)}",
            *(f"{remap / read:.2f}", f"{cost.seconds:.0f}", f"{cost.peak_gb:.1f}"),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globe", type=Path)
    parser.add_argument("--work", type=Path, help="keep the inputs and results in this new folder")
    args = parser.parse_args()
    with work_folder(args.work) as work:
        os.environ["ARDASK_CACHE"] = str(work / "weights")
        columns = ("grid", "cells", "steps", "IoU", "landfalls", "remap over read", "`detect`, s", "GB")
        publish("docs/grids.md", "grids", columns, rows(args.globe, work))


if __name__ == "__main__":
    main()
