"""Each layout that users bring, against its bare read plus the kernels, on one core: run it under `taskset -c 0`.

SCENES is a folder of a few global one-step MERRA-2 files. They are shifted in longitude and regridded to fill
archives in WORK, which are kept for the next run. The storage settings are typical ones, not the providers' own.
"""

import argparse
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import xarray as xr
import zarr
from measuring import header, row

import ardask
from ardask.core.choices import DEFAULT_LEVEL_STEP
from ardask.engine.stage import Block
from ardask.fields.quantities import IWV, TAGS
from ardask.kernels.rules import apply_rule
from ardask.models.extractor import Extractor
from ardask.reading.opening import open_source

MERRA = np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.625)
ERA5 = np.arange(90, -90.1, -0.25), np.arange(0, 360, 0.25)
CAM = np.linspace(-90, 90, 192), np.arange(0, 360, 1.25)
NCEP = np.arange(90, -90.1, -2.5), np.arange(0, 360, 2.5)
SSMIS = np.arange(-89.875, 90, 0.25), np.arange(0.125, 360, 0.25)
DEFLATE = {"zlib": True, "complevel": 1}
PACKED = {"dtype": "int16", "scale_factor": 0.0015, "add_offset": 45.0, "_FillValue": -32767}
# Name: variable, grid, steps, steps a file (0 for no time axis), netCDF format or zarr, storage.
LAYOUTS = {
    "ARTMIP": ("IWV", MERRA, 2048, 0, "NETCDF4", {}),
    "ARTMIP, netCDF-3": ("IWV", MERRA, 2048, 0, "NETCDF3_CLASSIC", {}),
    "MERRA-2 daily": ("TQV", MERRA, 768, 24, "NETCDF4", DEFLATE | {"chunksizes": (1, 91, 144)}),
    "MERRA-2 from OBPG": ("TQV", MERRA, 384, 0, "NETCDF4", DEFLATE | {"chunksizes": (361, 576)}),
    "ERA5, old, 0.25°": ("tcwv", ERA5, 384, 96, "NETCDF3_64BIT", PACKED),
    "ERA5, new, 0.25°": ("tcwv", ERA5, 192, 96, "NETCDF4", DEFLATE | {"chunksizes": (24, 241, 480)}),
    "CMIP6, noleap": ("prw", CAM, 2048, 2048, "NETCDF4", DEFLATE | {"chunksizes": (1, 192, 288)}),
    "NCEP R1": ("pr_wtr", NCEP, 14600, 1460, "NETCDF4", {"chunksizes": (1, 73, 144)}),
    "SSMIS": ("atmosphere_water_vapor_content", SSMIS, 128, 2, "NETCDF4", PACKED | DEFLATE),
    "Zarr": ("TQV", MERRA, 1024, 1024, "zarr", {"chunks": (64, 91, 144)}),
    "ARTMIP tags": ("ar_binary_tag", MERRA, 1024, 1024, "NETCDF4", DEFLATE | {"chunksizes": (1, 361, 576)}),
}


def write(name: str, folder: Path, scenes: xr.DataArray) -> None:
    variable, (lat, lon), steps, per_file, kind, storage = LAYOUTS[name]
    pool = scenes.interp(lat=lat, lon=((lon + 180) % 360 - 180).clip(max=179.375)).to_numpy().astype(np.float32)
    pool = (pool > 35).astype(np.int8) if "tags" in name else pool
    calendar = "noleap" if "noleap" in name else "standard"
    times = xr.date_range("1980", periods=steps, freq="3h", calendar=calendar)
    folder.mkdir(parents=True)
    for start in range(0, steps, per_file or 1):
        part = range(start, start + (per_file or 1))
        stem = "OBPG" if "OBPG" in name else "ARTMIP_MERRA_2D" if not per_file else "data"
        path = folder / f"{stem}_{times[start].strftime('%Y%m%d_%H')}.{'zarr' if kind == 'zarr' else 'nc'}"
        if not per_file and start >= 64:
            path.hardlink_to(sorted(folder.iterdir())[start % 64])
            continue
        values = np.stack([np.roll(pool[k % len(pool)], 47 * (k // len(pool)), axis=1) for k in part])
        data = xr.Dataset({variable: (("time", "lat", "lon"), values, {"units": "kg m-2"})})
        data = data.assign_coords(time=times[part], lat=lat, lon=lon)
        data = data if per_file else data.isel(time=0, drop=True)
        data.attrs = {"history": f"made {start:05}"}
        if kind == "zarr":
            data.to_zarr(path, encoding={variable: storage}, consolidated=False)
        else:
            data.to_netcdf(path, format=kind, encoding={variable: storage})


def bare_read(paths: list[Path], variable: str, kind: str, box: tuple[object, ...]) -> None:
    """Raw values through the format's quickest library, with nothing checked or unpacked."""
    for path in paths:
        if kind == "zarr":
            zarr.open_array(path / variable)[box]
        elif kind == "NETCDF4":
            with h5py.File(path) as file:
                file[variable][box]
        else:
            with netCDF4.Dataset(path) as file:
                file.set_auto_maskandscale(False)
                file[variable][box]


def best_of_two(function: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(name: str, folder: Path) -> None:
    variable, _, steps, _, kind, _ = LAYOUTS[name]
    are_tags = "tags" in name
    source = open_source(folder, None, ardask.Cluster.ambient().map, (TAGS if are_tags else IWV,))
    window, extractor = source.reference.window, Extractor.of(source.region, source.grid, DEFAULT_LEVEL_STEP)
    box = (..., *(slice(cells.min(), cells.max() + 1) for cells in (window.rows, window.columns)))
    block = Block(source.load(), source.timeline, np.arange(steps), np.arange(steps))

    def kernels() -> object:
        if are_tags:
            return apply_rule(block.fields[TAGS.key] > 0, extractor.source, extractor.coast, "both")
        return extractor(block)

    def whole() -> object:
        shutil.rmtree(store := folder.with_name("features.zarr"), ignore_errors=True)
        return ardask.make_labels(folder) if are_tags else ardask.write_features(folder, store)

    read = best_of_two(lambda: bare_read(sorted(folder.iterdir()), variable, kind, box))
    costs = [1e3 * seconds / steps for seconds in (read, best_of_two(kernels), best_of_two(whole))]
    row(name, f"{steps:,}", *(f"{cost:.2f}" for cost in costs), f"{costs[2] / sum(costs[:2]):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="*", default=list(LAYOUTS), choices=LAYOUTS, metavar="LAYOUT")
    args = parser.parse_args()
    scenes = xr.concat(
        [xr.load_dataset(path)["TQV"] for path in sorted(args.scenes.iterdir())], "time", join="override"
    )
    for name in LAYOUTS:
        if not (args.work / name).exists():
            write(name, args.work / name, scenes)
    header("layout", "steps", "bare read, ms a step", "kernels", "ardask, with indexing and writing", "ratio")
    for name in args.only:
        compare(name, args.work / name)


if __name__ == "__main__":
    main()
