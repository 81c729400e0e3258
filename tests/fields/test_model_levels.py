"""IVT and IWV from levels that follow the ground."""

import models
import numpy as np
import pytest
import xarray as xr
from archives import save
from oracles import GRAVITY
from scenes import read, scene, vapour

from ardask import ArdaskError

# Of the interfaces, from the top down.
_SHARES = np.linspace(0, 1, 21)
B_HALF = ((_SHARES - 0.15) / 0.85).clip(0) ** 1.3
A_HALF = 100_000 * (_SHARES - B_HALF)
A, B = ((one[1:] + one[:-1]) / 2 for one in (A_HALF, B_HALF))
SCENE = scene(2)
GROUND = (101_000 - 30_000 * np.exp(-(((SCENE.lat - 35) / 15) ** 2) - ((SCENE.lon - 90) / 25) ** 2)).broadcast_like(
    SCENE
)


def pressures(a=A, b=B):
    return (xr.DataArray(a, dims="lev") + xr.DataArray(b, dims="lev") * GROUND).transpose("time", "lev", "lat", "lon")


def weather(a=A, b=B):
    """Humidity is linear in pressure, so the integrals are known, but for the thin layer under the lowest level."""
    q = 0.01 * pressures(a, b) / 100_000
    speed = SCENE * GRAVITY / (0.01 * (GROUND**2 - 30_000**2) / 200_000) + 0 * q
    fields = {"Q": (q, "kg/kg"), "U": (0.8 * speed, "m/s"), "V": (0.6 * speed, "m/s"), "PS": (GROUND, "Pa")}
    data = {name: one.astype("f4").drop_attrs().assign_attrs(units=units) for name, (one, units) in fields.items()}
    return xr.Dataset(data).transpose("time", "lev", "lat", "lon")


def with_axis(data, values, **attributes):
    return data.assign_coords(lev=("lev", values, attributes))


def like_cam():
    data = weather().assign(hyam=("lev", A / 1e5), hybm=("lev", B), P0=1e5)
    return with_axis(data, A / 100 + 1000 * B, units="hPa", long_name="hybrid level at midpoints (1000*(A+B))")


def like_cmip():
    data = weather().assign(a=("lev", A / 1e5), b=("lev", B), p0=1e5).rename(Q="hus", U="ua", V="va", PS="ps")
    return with_axis(data, A / 1e5 + B, formula_terms="p0: p0 a: a b: b ps: ps").isel(lev=slice(None, None, -1))


def like_cdo():
    """Some of ERA5's levels, with the coefficients of all, and the logarithm of the surface pressure."""
    data = weather().assign(hyam=("nhym", A, {"units": "Pa"}), hybm=("nhym", B))
    data = data.assign(lnsp=np.log(data.PS).drop_attrs().expand_dims(lev_2=[1.0], axis=1)).drop_vars("PS")
    return with_axis(data, np.arange(1.0, 21), formula_terms="ap: hyam b: hybm ps: aps").isel(lev=slice(3, None))


def like_gfdl():
    data = weather().assign(pk=("phalf", A_HALF), bk=("phalf", B_HALF))
    return with_axis(data, A / 100 + 1000 * B, units="mb").rename(lev="pfull", Q="sphum", U="ucomp", V="vcomp")


def sigma():
    levels = (_SHARES[1:] + _SHARES[:-1]) / 2
    data = weather(1000 * (1 - levels), levels).assign(top=((), 10.0, {"units": "hPa"}))
    return with_axis(data, levels, formula_terms="sigma: lev ps: PS ptop: top")


def like_icon():
    data = weather().assign(pres=pressures().drop_attrs().assign_attrs(units="Pa"))
    return with_axis(data, np.arange(1.0, 21), long_name="generalized_height").rename(lev="height")


@pytest.mark.parametrize("form", [like_cam, like_cmip, like_cdo, like_gfdl, sigma, like_icon])
def test_each_form_of_model_levels_gives_the_true_integrals(form, given_as):
    data = given_as(form())
    xr.testing.assert_allclose(read(data), SCENE, rtol=3e-3)
    np.testing.assert_allclose(vapour(data), 0.01 * (GROUND**2 - 30_000**2) / 200_000 / GRAVITY, rtol=3e-3)


def test_cmips_files_of_one_variable_each(tmp_path):
    data = like_cmip()
    for name in ("hus", "ua", "va"):
        save(data[[name, "ps", "a", "b", "p0"]], tmp_path / f"{name}_6hrLev.nc")
    xr.testing.assert_allclose(read(tmp_path), SCENE, rtol=3e-3)


def test_era5s_model_levels_in_grib(tmp_path):
    def fields(lat, lon):
        ground, ivt = 100_000 + 20 * lat, models.ivt_at(lat, lon)[0]
        speed = ivt * GRAVITY / (0.01 * (ground**2 - 30_000**2) / 200_000)
        yield {"shortName": "lnsp", "level": 1}, np.log(ground)
        for level in range(5, 21):
            humidity = 0.01 * (A[level - 1] + B[level - 1] * ground) / 100_000
            for name, values in (("q", humidity), ("u", 0.8 * speed), ("v", 0.6 * speed)):
                yield {"shortName": name, "level": level}, values

    keys = {"typeOfLevel": "hybrid", "PVPresent": 1, "pv": np.concatenate([A_HALF, B_HALF])}
    found = read(models.grib_on("reduced_gg_pl_48_grib2", tmp_path / "ml.grib", fields, **keys))[0]
    expected = models.ivt_at(*np.meshgrid(found.lat, found.lon, indexing="ij"))[0]
    assert np.abs(found / expected - 1).mean() < 0.01


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: like_cam().isel(lev=slice(14, None)), "too few for a fair integral"),
        (lambda: like_cam().isel(lev=slice(14)), "too few for a fair integral"),
        (lambda: like_cam().drop_vars("PS"), "need the surface pressure"),
        (lambda: like_gfdl().isel(pfull=slice(4, None)), "cut them alike"),
        (lambda: like_icon().isel(height=slice(14, None)), "too few for a fair integral"),
        (lambda: like_icon().isel(height=slice(14)), "too few for a fair integral"),
        (lambda: like_icon().drop_vars("pres"), "neither their coefficients nor their pressure"),
        (lambda: models.wrf().drop_vars("PB"), "both P and PB"),
    ],
)
def test_model_levels_that_cannot_serve_are_refused(data, cause, given_as):
    with pytest.raises(ArdaskError, match=cause):
        read(given_as(data()))


def test_real_wrf_output_equals_a_plain_integral_on_its_own_cells(shared):
    path = shared / "data/real/grids/wrfout_mercator_sample.nc"
    data, found = xr.load_dataset(path), read(path)
    q, pressure = (data.QVAPOR / (1 + data.QVAPOR)).values, (data.P + data.PB).values
    winds = (
        (data.U.values[..., 1:] + data.U.values[..., :-1]) / 2,
        (data.V.values[:, :, 1:] + data.V.values[:, :, :-1]) / 2,
    )
    lowest = data.PSFC.values - pressure[:, 0]
    parts = [(q * wind)[:, 0] * lowest - np.trapezoid(q * wind, pressure, axis=1) for wind in winds]
    own = xr.DataArray(np.hypot(*parts) / GRAVITY, dims=data.XLAT.dims)
    for step in range(4):
        # The nest follows the hurricane.
        there = found[step].interp(lat=data.XLAT[step].variable, lon=data.XLONG[step].variable)
        assert abs(there / own[step] - 1).median() < 0.01
        assert there.notnull().mean() > 0.9
