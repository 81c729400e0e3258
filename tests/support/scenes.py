"""One drawn AR in smooth weather, as IVT, as its components or on levels; and GRIB files of any of them."""

import eccodes
import numpy as np
import pandas as pd
import xarray as xr
from oracles import GRAVITY
from scipy.ndimage import gaussian_filter

import ardask
from ardask.core.region import WHOLE_INPUT
from ardask.fields.quantities import IVT, IWV
from ardask.reading.opening import open_source

LAT, LON = np.arange(-90, 91, 3.0), np.arange(-180, 180, 3.0)
TIMES = pd.date_range("2021-02-01", periods=4, freq="6h", unit="ns")
LEVELS = [1000, 925, 850, 700, 600, 500, 400, 300]
FLUX = {"units": "kg m-1 s-1"}
SEA, LAND = {"lat": 30, "lon": -150}, {"lat": 45, "lon": 90}


def scene(steps=4, seed=0):
    """IVT, with a slanted ridge of about 900 that moves east across the Pacific."""
    noise = gaussian_filter(
        np.random.default_rng(seed).normal(size=(steps, len(LAT), len(LON))), (0, 3, 3), mode="wrap"
    )
    east, north = LON + 155 - 3 * np.arange(steps)[:, None, None], LAT[:, None] - 38
    ridge = np.exp(-(((east + north / 2) / 24) ** 4) - ((north - east / 2) / 5) ** 2)
    time = pd.date_range(TIMES[0], periods=steps, freq="6h", unit="ns")
    values = 120 + 100 * noise + 780 * ridge
    return xr.DataArray(values.astype("f4"), {"time": time, "lat": LAT, "lon": LON}, name="IVT", attrs=FLUX)


def components(ivt, east="viwve", north="viwvn"):
    return xr.Dataset({east: (0.8 * ivt).assign_attrs(FLUX), north: (-0.6 * ivt).assign_attrs(FLUX)})


def on_levels(ivt, levels=LEVELS):
    """Humidity is linear in pressure, so that on any levels from 1000 to 300 hPa the trapezoid gives ``ivt``."""
    level = xr.DataArray(np.array(levels, float), {"level": ("level", np.array(levels, float), {"units": "hPa"})})
    wet = 0.004 + ivt / 1e5
    speed = ivt * GRAVITY / (wet * 0.65 * 70_000) * xr.ones_like(level)
    fields = {"q": (wet * level / 1000, "kg kg-1"), "u": (0.8 * speed, "m s-1"), "v": (-0.6 * speed, "m s-1")}
    data = xr.Dataset(
        {
            name: one.astype("f4").drop_attrs(deep=False).assign_attrs(units=units)
            for name, (one, units) in fields.items()
        }
    )
    return data.transpose("time", "level", "lat", "lon")


def with_ground(data, pascals):
    ground = xr.zeros_like(data.q.isel(level=0, drop=True)) + pascals + data.lat / 100
    return data.assign(ps=ground.drop_attrs(deep=False).assign_attrs(units="Pa"))


def read(inputs, quantity=IVT, **selection):
    """As every command reads it."""
    source = open_source(inputs, WHOLE_INPUT, ardask.Cluster.ambient().map, (quantity,), **selection).whole()
    coords = {"time": source.timeline.dates(), "lat": source.grid.lat, "lon": source.grid.lon}
    return xr.DataArray(source.load()[quantity.key], coords)


def vapour(inputs):
    return read(inputs, IWV)


def assert_reads_as(inputs, expected, **selection):
    xr.testing.assert_allclose(read(inputs, **selection), expected, rtol=1e-3, atol=0.1)


def message(field, issued=None, edition=2, **keys):
    """Of one map, in its own order of rows and columns. It is a forecast if it was ``issued`` before its time."""
    valid, level = pd.Timestamp(field.time.item()), field.coords.get("level")
    issued, lat, lon = issued or valid, field.lat.values, field.lon.values
    handle = eccodes.codes_grib_new_from_samples(f"regular_ll_{'sfc' if level is None else 'pl'}_grib{edition}")
    own = {
        "Nj": len(lat),
        "Ni": len(lon),
        "jScansPositively": int(lat[1] > lat[0]),
        "iScansNegatively": int(lon[1] < lon[0]),
    }
    for axis, values, letter in (("latitude", lat, "j"), ("longitude", lon % 360, "i")):
        own[f"{axis}OfFirstGridPointInDegrees"], own[f"{axis}OfLastGridPointInDegrees"] = map(float, values[[0, -1]])
        own[f"{letter}DirectionIncrementInDegrees"] = 3.0
    own |= {"shortName": field.name} if field.name else {}
    own |= {} if level is None else {"level": int(level)}
    own |= {"dataDate": int(f"{issued:%Y%m%d}"), "dataTime": 100 * issued.hour, "bitsPerValue": 24}
    for key, value in (own | {"step": (valid - issued) // pd.Timedelta("1h")} | keys).items():
        eccodes.codes_set(handle, key, value)
    eccodes.codes_set_values(handle, field.values.ravel().astype(float))
    try:
        return eccodes.codes_get_message(handle)
    finally:
        eccodes.codes_release(handle)


def messages(data, **options):
    """One for each map of a Dataset."""
    steps = (step for variable in data.data_vars.values() for step in variable)
    return [message(one, **options) for step in steps for one in (step if "level" in step.dims else [step])]


def write(path, *contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(part for content in contents for part in content))
    return path


def as_member(number):
    return {"productDefinitionTemplateNumber": 1, "perturbationNumber": number}
