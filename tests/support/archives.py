"""Made-up water vapour, and files of it in the forms that users bring."""

import eccodes
import numpy as np
import pandas as pd
import xarray as xr
from scipy.ndimage import gaussian_filter

import ardask

LAT, LON = np.arange(-90, 90.1, 2.0), np.arange(-180, 180, 2.5)
BOX = {"lat": slice(19, 56), "lon": slice(-179, -109)}


def weather(steps=4, start="1980-01-01", freq="3h", seed=0, lat=LAT, lon=LON):
    """Multiples of 5/16, which every packing and unit in these tests holds exactly."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(steps, len(lat), len(lon))), (0, 1, 1))
    values = np.round((30 + 45 * noise).clip(1, 70) * 3.2) / 3.2
    coords = {
        "time": pd.date_range(start, periods=steps, freq=freq, unit="ns"),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": ("lon", lon, {"units": "degrees_east"}),
    }
    return xr.DataArray(values.astype(np.float32), coords, ("time", "lat", "lon"), "TQV", {"units": "kg m-2"})


def save(data, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    data.to_netcdf(path, **options)
    return path


def save_artmip(data, folder, **options):
    paths = []
    for step in data:
        path = folder / step.time.dt.strftime("%Y/ARTMIP_MERRA_2D_%Y%m%d_%H.nc").item()
        iwv = step.drop_vars("time")
        ivt = (iwv * 10).assign_attrs(units="kg m-1 s-1")
        paths.append(save(xr.Dataset({"IVT": ivt, "IWV": iwv}), path, **options))
    return paths


def like_era5(data):
    turned = data.assign_coords(lon=data.lon % 360).sortby("lon").sortby("lat", ascending=False)
    return turned.rename("tcwv").rename(lat="latitude", lon="longitude").assign_attrs(units="kg m**-2")


def packed(name, scale=1 / 16, offset=0.0):
    return {name: {"dtype": "int16", "scale_factor": scale, "add_offset": offset, "_FillValue": -32767}}


def maps(values, lat, lon, name="IVT", start="2001-01-01", freq="3h"):
    """Any (time, lat, lon) values as a DataArray with no units."""
    time = pd.date_range(start, periods=len(values), freq=freq, unit="ns")
    return xr.DataArray(np.asarray(values), {"time": time, "lat": lat, "lon": lon}, name=name)


def transport(steps=4, lat=LAT, lon=LON, seed=0, speed=1, **times):
    """Streaks of high IVT that drift east."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(len(lat), len(lon))), 2, mode="wrap")
    streaks = np.array([np.roll(row, 2 * number) for number, row in enumerate(noise / noise.std())])
    return maps(
        [np.roll(np.round(150 * np.exp(0.7 * streaks)), speed * step, 1).astype("f4") for step in range(steps)],
        lat,
        lon,
        **times,
    )


def iou(one, other):
    return float((one & other).sum() / (one | other).sum())


def save_grib(data, path, edition=1):
    """``tcwv`` from north to south, as ERA5's default download has it."""
    lat, lon = data.latitude.values, data.longitude.values
    corners = {
        "latitudeOfFirst": lat[0],
        "latitudeOfLast": lat[-1],
        "longitudeOfFirst": lon[0],
        "longitudeOfLast": lon[-1],
    }
    keys = {f"{name}GridPointInDegrees": float(value) for name, value in corners.items()}
    keys |= {
        "iDirectionIncrementInDegrees": float(lon[1] - lon[0]),
        "jDirectionIncrementInDegrees": float(lat[0] - lat[1]),
    }
    with path.open("wb") as file:
        for step in data:
            message = eccodes.codes_grib_new_from_samples(f"regular_ll_sfc_grib{edition}")
            when = {"dataDate": int(step.time.dt.strftime("%Y%m%d")), "dataTime": 100 * int(step.time.dt.hour)}
            for key, value in {
                "paramId": 137,
                "Ni": len(lon),
                "Nj": len(lat),
                "bitsPerValue": 16,
                **keys,
                **when,
            }.items():
                eccodes.codes_set(message, key, value)
            eccodes.codes_set_values(message, step.values.ravel().astype(float))
            eccodes.codes_write(message, file)
            eccodes.codes_release(message)
    return path


def seasons(years=3, calendar="standard", freq="3h", seed=0, start="1999"):
    """A coarse globe of both components and IWV, with an annual cycle that has all three harmonics."""
    time = xr.date_range(start, str(int(start) + years), freq=freq, calendar=calendar, inclusive="left")
    lat, lon = np.arange(-90, 91, 10.0), np.arange(0, 360, 20.0)
    rng, phase = (
        np.random.default_rng(seed),
        2 * np.pi * np.asarray(xr.DataArray(time).dt.dayofyear)[:, None, None] / 365,
    )
    level = rng.uniform(40, 200, (len(lat), len(lon)))
    cycle = level * (1 + sum(0.2 * np.cos(k * phase + rng.uniform(0, 6, level.shape)) for k in (1, 2, 3)))
    coords, flux = {"time": time, "lat": lat, "lon": lon}, {"units": "kg m-1 s-1"}
    east, north = ((cycle * rng.normal(mean, 0.7, cycle.shape)).astype("f4") for mean in (1, 0))
    vapour = (cycle / 8 * rng.uniform(0.5, 1.2, cycle.shape)).astype("f4")
    dims = ("time", "lat", "lon")
    return xr.Dataset(
        {"uIVT": (dims, east, flux), "vIVT": (dims, north, flux), "IWV": (dims, vapour, {"units": "mm"})}, coords
    )


def off_oregon(steps, ivt, west=-140, east=-120, freq="h"):
    lat, lon = np.arange(18.0, 58), np.arange(-180.0, -107)
    tags = maps(np.zeros((steps, len(lat), len(lon)), "i1"), lat, lon, "ar_binary_tag", freq=freq)
    tags.loc[:, 43:45, west:east] = 1
    return tags, (xr.ones_like(tags, "f4") * xr.DataArray(np.float32(ivt), dims="time")).rename("IVT")


def opened(data, tmp_path, name="iwv_2019.nc", **options):
    return ardask.open_archive(save(data, tmp_path / name, **options)).compute()
