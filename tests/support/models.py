"""Weather that is known at every point, on the grids that models write."""

import eccodes
import numpy as np
import pandas as pd
import pyproj
import xarray as xr
from healpix_geo import nested, ring

FLUX = {"units": "kg m-1 s-1"}
TIMES = pd.date_range("2021-02-01", periods=4, freq="6h", unit="ns")
POLE = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 50.0,
    "grid_north_pole_longitude": 35.0,
}
LAMBERT = {
    "grid_mapping_name": "lambert_conformal_conic",
    "standard_parallel": [30.0, 60.0],
    "longitude_of_central_meridian": -120.0,
    "latitude_of_projection_origin": 40.0,
    "earth_radius": 6_370_000.0,
}


def ivt_at(lat, lon, steps=4):
    """(step, ...): a slanted ridge of about 900 that reaches North America."""
    shift = 2 * np.arange(steps).reshape(-1, *[1] * np.ndim(lat))
    east, north = (lon + 140 - shift + 180) % 360 - 180, lat - 37
    ridge = np.exp(-(((east + north / 2) / 22) ** 4) - ((north - east / 2) / 5) ** 2)
    return (
        120
        + 60 * np.sin(np.radians(5 * lon)) * np.cos(np.radians(lat)) ** 2 * np.cos(np.radians(7 * lat))
        + 780 * ridge
    )


def weather_on(dims, lat, lon, listed=True):
    ivt = ivt_at(lat, lon).astype("f4")
    fields = {
        "uIVT": (0.8 * ivt, {"standard_name": "eastward_atmosphere_water_vapor_transport_across_unit_distance"} | FLUX),
        "vIVT": (
            0.6 * ivt,
            {"standard_name": "northward_atmosphere_water_vapor_transport_across_unit_distance"} | FLUX,
        ),
        "IWV": (ivt / 20, {"units": "kg m-2"}),
    }
    data = xr.Dataset({name: (("time", *dims), *one) for name, one in fields.items()}, {"time": TIMES})
    coords = {"lat": (dims, lat, {"units": "degrees_north"}), "lon": (dims, lon, {"units": "degrees_east"})}
    return data.assign_coords(coords) if listed else data


def spiral(count=16_000):
    """Points that are spread evenly over the globe, in no order."""
    number = np.random.default_rng(0).permutation(count)
    return np.degrees(np.arcsin(1 - (2 * number + 1) / count)), number * 137.50776405 % 360


def regular(spacing=1.5):
    lat, lon = np.arange(-90, 90.1, spacing), np.arange(-180, 180, spacing)
    return weather_on(("lat", "lon"), *np.meshgrid(lat, lon, indexing="ij"), False).assign_coords(lat=lat, lon=lon)


def mesh(count=16_000, listed=True):
    return weather_on(("ncol",), *spiral(count), listed)


def healpix_centres(level, order):
    lon, lat = (ring if order == "ring" else nested).healpix_to_lonlat(np.arange(12 * 4**level, dtype="u8"), level)
    return np.asarray(lat), np.asarray(lon)


def healpix(level=5, order="nest", said=None):
    crs = {"grid_mapping_name": "healpix", "healpix_nside": 2**level, "healpix_order": said or order}
    return with_mapping(weather_on(("cell",), *healpix_centres(level, order), False), crs)


def with_mapping(data, attributes):
    for one in data.values():
        one.attrs["grid_mapping"] = "crs"
    return data.assign_coords(crs=((), 0, attributes))


def cubed_sphere(side=48):
    a, b = np.meshgrid(*[np.tan(np.pi / 2 * ((np.arange(side) + 0.5) / side - 0.5))] * 2)
    one = np.ones_like(a)
    x, y, z = np.moveaxis([(one, a, b), (-a, one, b), (-one, -a, b), (a, -one, b), (-b, a, one), (b, a, -one)], 1, 0)
    lat, lon = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    data = weather_on(("nf", "Ydim", "Xdim"), lat, lon).rename(lat="lats", lon="lons")
    # GEOS adds false axes.
    fake = {"Xdim": "degrees_east", "Ydim": "degrees_north"}
    return data.assign_coords({name: (name, np.arange(1.0, side + 1), {"units": one}) for name, one in fake.items()})


def unrotated(rlat, rlon):
    """By turning the sphere, and without pyproj."""
    lat, lon, tilt = np.radians(rlat), np.radians(rlon), np.radians(90 - POLE["grid_north_pole_latitude"])
    x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    x, z = x * np.cos(tilt) - z * np.sin(tilt), x * np.sin(tilt) + z * np.cos(tilt)
    return np.degrees(np.arcsin(z.clip(-1, 1))), np.degrees(np.arctan2(y, x)) + POLE["grid_north_pole_longitude"] - 180


def rotated(spacing=1.0, reach=(26, 36)):
    """A domain over the North Pacific and North America, with no coordinates but its own axes."""
    rlat, rlon = (np.arange(-far, far + 0.01, spacing) for far in reach)
    data = weather_on(("rlat", "rlon"), *unrotated(*np.meshgrid(rlat, rlon, indexing="ij")), False)
    axes = {"rlat": (rlat, "grid_latitude"), "rlon": (rlon, "grid_longitude")}
    coords = {name: (name, one, {"standard_name": said, "units": "degrees"}) for name, (one, said) in axes.items()}
    return with_mapping(data.assign_coords(coords), POLE)


def lambert_centres(x, y):
    lon, lat = pyproj.Proj("+proj=lcc +lat_1=30 +lat_2=60 +lat_0=40 +lon_0=-120 +R=6370000")(x, y, inverse=True)
    # In a cone, the grid's north is turned by a constant share of the longitude.
    return lat, lon, np.radians(0.7155668 * ((lon + 300) % 360 - 180))


def lambert(along_grid=False):
    x, y = np.arange(-4500, 1501, 100.0), np.arange(-2000, 3001, 100.0)
    lat, lon, turn = lambert_centres(*np.meshgrid(1000 * x, 1000 * y))
    data = weather_on(("y", "x"), lat, lon, False)
    if along_grid:
        u, v = data.uIVT, data.vIVT
        data["uIVT"] = (u * np.cos(turn) - v * np.sin(turn)).drop_attrs().assign_attrs(FLUX, long_name="x-component")
        data["vIVT"] = (u * np.sin(turn) + v * np.cos(turn)).drop_attrs().assign_attrs(FLUX, long_name="y-component")
    coords = {"x": ("x", x, {"units": "km"}), "y": ("y", y, {"units": "km"})}
    return with_mapping(data.assign_coords(coords), LAMBERT)


def wrf(shift=0):
    """Raw output, whose IVT is ``ivt_at``. Its nest moves by ``shift`` cells at each step."""
    x, y, eta = np.arange(-4500, 1501, 100.0), np.arange(-2000, 3001, 100.0), np.linspace(0.995, 0.1, 12)

    def at(x, y):
        lat, lon, turn = np.moveaxis(
            [lambert_centres(*np.meshgrid(1000 * (x + 100 * shift * step), 1000 * y)) for step in range(4)], 1, 0
        )
        ivt = np.array([ivt_at(lat[step], lon[step])[step] for step in range(4)])
        return lat, lon, turn, (ivt * 9.80665 / (0.008 * 70_000))[:, None] * np.ones((len(eta), 1, 1))

    lat, lon, _, speed = at(x, y)
    *_, u_turn, u_speed = at(np.append(x, x[-1] + 100) - 50, y)
    *_, v_turn, v_speed = at(x, np.append(y, y[-1] + 100) - 50)
    pressure = 100_000 * eta[:, None, None] + 0 * speed
    flat, deep = ("Time", "south_north", "west_east"), ("Time", "bottom_top", "south_north", "west_east")
    fields = {
        "XLAT": (flat, lat, "degree_north"),
        "XLONG": (flat, lon, "degree_east"),
        "PSFC": (flat, 100_000 + 0 * lat, "Pa"),
        "PB": (deep, pressure - 700, "Pa"),
        "P": (deep, 700 + 0 * pressure, "Pa"),
        "QVAPOR": (deep, 0.008 / (1 - 0.008) + 0 * speed, "kg kg-1"),
        "U": ((*deep[:3], "west_east_stag"), u_speed * (0.8 * np.cos(u_turn) - 0.6 * np.sin(u_turn))[:, None], "m s-1"),
        "V": (
            (*deep[:2], "south_north_stag", deep[3]),
            v_speed * (0.8 * np.sin(v_turn) + 0.6 * np.cos(v_turn))[:, None],
            "m s-1",
        ),
    }
    data = xr.Dataset({name: (dims, one.astype("f4"), {"units": units}) for name, (dims, one, units) in fields.items()})
    return data.assign(Times=("Time", np.array(TIMES.strftime("%Y-%m-%d_%H:%M:%S"), "S19")))


def grib_on(sample, path, fields, **keys):
    """``fields`` gives, for the sample's own points, each message's keys and values."""
    with path.open("wb") as file:
        base = eccodes.codes_grib_new_from_samples(sample)
        for key, value in keys.items():
            (eccodes.codes_set_array if np.ndim(value) else eccodes.codes_set)(base, key, value)
        for own, values in fields(*(eccodes.codes_get_array(base, key) for key in ("latitudes", "longitudes"))):
            handle = eccodes.codes_clone(base)
            for key, value in ({"bitsPerValue": 24} | own).items():
                eccodes.codes_set(handle, key, value)
            eccodes.codes_set_values(handle, np.asarray(values, float))
            eccodes.codes_write(handle, file)
            eccodes.codes_release(handle)
        eccodes.codes_release(base)
    return path
