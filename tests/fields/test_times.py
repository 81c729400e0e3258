"""Times and axes that are easily read wrongly. Each is read rightly, or refused by name."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import BOX, LAT, LON, opened, save, weather

import ardask
from ardask import ArdaskError
from ardask.core.timeline import Timeline

CLEAN = weather(start="2019-03-13T06")
HOURS, SINCE = np.array([0.0, 3, 6, 9]), "hours since 2019-03-13 06:00:00"


def timed(values, units, **more):
    return CLEAN.assign_coords(time=("time", values, {"units": units, **more}))


def forecast():
    issue = ("time", HOURS - 12, {"units": SINCE, "standard_name": "forecast_reference_time"})
    return (
        CLEAN.assign_coords(time=issue)
        .expand_dims(step=[12.0], axis=1)
        .assign_coords(step=("step", [12.0], {"units": "hours"}))
    )


@pytest.mark.parametrize(
    "data",
    [
        timed(HOURS, "hours since 2019-03-13 06"),
        timed(HOURS, "hours since 2019-03-13 00:00:00 -6:00"),
        timed((1552456800 + 3600 * HOURS).astype("f4"), "seconds since 1970-01-01"),
        timed(20190313 + (HOURS + 6) / 24, "day as %Y%m%d.%f"),
        forecast(),
        forecast().assign_coords(valid_time=(("time", "step"), HOURS[:, None], {"units": SINCE})),
        timed(HOURS + 1.5, SINCE, bounds="b")
        .assign_attrs(cell_methods="time: mean")
        .to_dataset()
        .assign(b=(("time", "n"), HOURS[:, None] + [-1.5, 1.5])),
        timed(HOURS, SINCE, bounds="b").to_dataset().assign(b=(("time", "n"), HOURS[:, None] + [-3, 0])),
        CLEAN.drop_vars(["lat", "lon"])
        .to_dataset()
        .assign(latArr=("lat", LAT, {"units": "degrees_north"}), lonArr=("lon", LON, {"units": "degrees_east"})),
        CLEAN.drop_vars(["lat", "lon"]).to_dataset().assign(latitude=("lat", LAT), longitude=("lon", LON)),
        CLEAN.drop_vars("time").to_dataset().assign(t_obs=("time", HOURS, {"units": SINCE})),
        CLEAN.drop_vars("time").rename(time="scan").to_dataset().assign(epoch=("scan", HOURS, {"units": SINCE})),
    ],
)
def test_times_and_axes_as_they_are_meant(data, tmp_path):
    xr.testing.assert_equal(opened(data, tmp_path), CLEAN.sel(BOX))
    with xr.open_dataset(tmp_path / "iwv_2019.nc", decode_times="%Y" not in str(data.coords.get("time"))) as own:
        np.testing.assert_array_equal(ardask.open_archive(own).time, CLEAN.time)


def test_a_name_never_overrules_dates_in_a_variable_of_any_name(tmp_path):
    lone = CLEAN[0].drop_vars("time").to_dataset().assign(obs=((), 0.0, {"units": SINCE}))
    xr.testing.assert_equal(opened(lone, tmp_path, "iwv_20190314_00.nc"), CLEAN[:1].sel(BOX))
    with pytest.raises(ArdaskError, match="made and obs could each be its time"):
        opened(lone.assign(made=lone.obs), tmp_path, "iwv_20190315_00.nc")


def wrapped():
    smooth = (xr.zeros_like(CLEAN) + 75 - CLEAN.lat.clip(15, 60)).values + np.linspace(0, 3, len(LON))
    raw = np.rint((smooth - 30) / (50 / 65532)).astype("i8").astype("i2")
    return CLEAN.copy(data=raw).assign_attrs(scale_factor=50 / 65532, add_offset=30.0)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (timed(np.array([0, 3, np.iinfo("i8").min, 9]), SINCE), "stamps are missing"),
        (timed(HOURS, "fortnights after lunch"), "times in 'fortnights after lunch' cannot be read"),
        (wrapped(), "wrapped round"),
    ],
)
def test_what_cannot_be_interpreted_is_refused(data, message, tmp_path):
    with pytest.raises(ArdaskError, match=rf"iwv_2019\.nc: .*{message}"):
        opened(data, tmp_path)


def test_dates_before_the_reform_keep_their_names_and_a_month_may_be_six_digits(tmp_path):
    assert (
        Timeline.from_cf([0, 24], "hours since 1500-03-01", "gregorian").period
        == "1500-03-01T00:00:00 to 1500-03-02T00:00:00"
    )
    assert len(ardask.open_archive(weather(70, "2001-12-20", "D"), start="200201", end="200201")) == 31


def test_daily_and_three_hourly_files_are_not_one_record(tmp_path):
    save(CLEAN, tmp_path / "3hr/prw_3hr.nc")
    save(weather(2, "2019-03-13T12", "D").to_dataset().assign_attrs(frequency="day"), tmp_path / "day/prw_day.nc")
    with pytest.raises(ArdaskError, match=r"prw_day\.nc: is of another dataset than .*prw_3hr\.nc"):
        ardask.open_archive(tmp_path)


def test_real_forecasts_and_satellite_passes_have_their_own_times(shared, tmp_path):
    folder = shared / "data/real"
    assert ardask.open_archive(folder / "forecasts/gfs_pwat_cfgrib_one_lead.nc").time.dt.day.values.tolist() == [11, 12]
    shutil.copy(folder / "forecasts/gfs.t12z.pgrbf120.2p5deg.grib2", grib := tmp_path / "gfs.f120")
    found = ardask.open_archive(tmp_path).compute()
    options = {"indexpath": "", "filter_by_keys": {"shortName": "pwat"}}
    expected = xr.load_dataset(grib, engine="cfgrib", backend_kwargs=options).pwat.sortby("latitude")
    np.testing.assert_array_equal(found[0], expected.sel(latitude=slice(19, 56), longitude=slice(181, 251)))
    assert (found.time.item(), os.listdir(tmp_path)) == (pd.Timestamp("2011-01-15T12").value, ["gfs.f120"])
    passes = ardask.open_archive(folder / "ssmis").time
    np.testing.assert_allclose(passes.dt.hour + passes.dt.minute / 60, [1.92, 14.33], atol=0.3)
