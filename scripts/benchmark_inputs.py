"""``detect --scheme tempest`` on one weather in each form that providers serve, beside its bare read. Run it idle.

FILE has ERA5's two flux components at 0.25 degrees, and 248 steps or more. The forms are written into WORK once.
"""

import argparse
import re
import shutil
from pathlib import Path

import eccodes
import libraries
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from measuring import header, measure, row

_IN_PYTHON = "import ardask, sys; ardask.detect_rivers(sys.argv[1], output=sys.argv[2], scheme='tempest')"
_LEVELS = [1000, 925, 850, 700, 600, 500, 400, 300]


def deflated(data: xr.Dataset, path: Path) -> None:
    """In netCDF's default chunks, as the Climate Data Store's files are."""
    data.to_netcdf(path, encoding={name: {"zlib": True, "complevel": 1} for name in data})


def hourly(data: xr.Dataset, steps: int, first: int = 0) -> xr.Dataset:
    times = pd.date_range("2001", periods=first + steps, freq="h")[first:]
    return data.isel(valid_time=np.arange(first, first + steps) % data.sizes["valid_time"]).assign_coords(
        valid_time=times
    )


def write_months(data: xr.Dataset, folder: Path) -> None:
    for month in range(2):
        deflated(
            hourly(data.isel(latitude=slice(None, None, 2), longitude=slice(None, None, 2)), 744, 744 * month),
            folder / f"{month}.nc",
        )


def write_box(data: xr.Dataset, folder: Path) -> None:
    for month in range(4):
        deflated(
            hourly(data.sel(latitude=slice(70, 5), longitude=slice(170, 260)), 744, 744 * month), folder / f"{month}.nc"
        )


def write_levels(data: xr.Dataset, folder: Path) -> None:
    level = xr.DataArray(np.float32(_LEVELS), {"level": ("level", _LEVELS, {"units": "hPa"})})
    for part in range(2):
        own = data.isel(
            valid_time=slice(124 * part, 124 * part + 124),
            latitude=slice(None, None, 2),
            longitude=slice(None, None, 2),
        )
        wet = (0.004 + np.hypot(own.viwve, own.viwvn) / 2e5) * level / 1000
        fields = {"q": wet, "u": own.viwve / 7000 / wet, "v": own.viwvn / 7000 / wet}
        levels = xr.Dataset({name: one.drop_attrs(deep=False) for name, one in fields.items()})
        deflated(levels.transpose("valid_time", "level", ...), folder / f"{part}.nc")


def write_zarr(data: xr.Dataset, folder: Path) -> None:
    for part in range(2):
        hourly(data, 248, 248 * part).chunk(valid_time=1).to_zarr(folder / f"{part}.zarr", zarr_format=2)


def write_grib(data: xr.Dataset, folder: Path) -> None:
    grid = {"Ni": 1440, "Nj": 721, "iDirectionIncrementInDegrees": 0.25, "jDirectionIncrementInDegrees": 0.25}
    grid |= {"latitudeOfFirstGridPointInDegrees": 90, "latitudeOfLastGridPointInDegrees": -90, "bitsPerValue": 16}
    grid |= {"longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 359.75}
    for part in range(2):
        with (folder / f"{part}.grib").open("wb") as file:
            for name, maps in hourly(data, 248, 248 * part).items():
                for field, time in zip(maps.values, maps.indexes["valid_time"], strict=True):
                    handle = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib1")
                    for key, value in {
                        **grid,
                        "shortName": name,
                        "dataDate": int(f"{time:%Y%m%d}"),
                        "dataTime": 100 * time.hour,
                    }.items():
                        eccodes.codes_set(handle, key, value)
                    eccodes.codes_set_values(handle, field.ravel().astype(float))
                    eccodes.codes_write(handle, file)
                    eccodes.codes_release(handle)


def read_zarr(paths: list[Path]) -> int:
    groups = map(zarr.open_group, paths)
    return (
        sum(
            len(group[name][step : step + 8])
            for group in groups
            for name in ("viwve", "viwvn")
            for step in range(0, 248, 8)
        )
        // 2
    )


def read_grib(paths: list[Path]) -> int:
    messages = 0
    for path in paths:
        with path.open("rb") as file:
            while handle := eccodes.codes_grib_new_from_file(file):
                eccodes.codes_get_values(handle)
                eccodes.codes_release(handle)
                messages += 1
    return messages // 2


FORMS = {
    "hourly months, 0.5°": (write_months, libraries.bare_read, 1488),
    "a box of 65 x 90°, 0.25°": (write_box, libraries.bare_read, 2976),
    "8 pressure levels, 0.5°": (write_levels, libraries.bare_read, 248),
    "Zarr, 0.25°": (write_zarr, read_zarr, 496),
    "GRIB, 0.25°": (write_grib, read_grib, 496),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default="", help="the forms whose names have this")
    args = parser.parse_args()
    for write, _, _ in FORMS.values():
        if not (folder := args.work / write.__name__).exists():
            folder.mkdir(parents=True)
            write(xr.load_dataset(args.file).drop_encoding(), folder)
    header("input", "steps", "bare read, s", "command, s", "Python, s", "GB")
    for name, (write, read, steps) in FORMS.items():
        if not re.search(args.only, name):
            continue
        folder, output, costs = args.work / write.__name__, args.work / "catalogue", []
        bare = steps * libraries.seconds_a_step(read, sorted(folder.iterdir()))
        for words in (
            ("-m", "ardask.detect", "--scheme", "tempest", "--workers", 2, folder, "-o"),
            ("-c", _IN_PYTHON, folder),
        ):
            costs.append(measure(*words, output))
            shutil.rmtree(output)
        row(
            name,
            f"{steps:,}",
            *(f"{one:.1f}" for one in (bare, *(cost.seconds for cost in costs))),
            f"{costs[0].peak_gb:.2f}",
        )


if __name__ == "__main__":
    main()
