"""A field's share with ARs, against numpy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import maps, save
from scipy.ndimage import gaussian_filter

import ardask
from ardask import ArdaskError
from ardask.answers import attribution
from ardask.core.grid import Grid

LAT, LON = np.arange(30.0, 42), np.arange(-135.0, -119)
STEPS = 1600


@pytest.fixture(scope="module")
def tags():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(STEPS, len(LAT), len(LON))), (3, 2, 2))
    return maps(np.float32(noise > noise.std()), LAT, LON, "ar_binary_tag")


@pytest.fixture(scope="module")
def rain(tags):
    """In mm an hour, at instants."""
    rng = np.random.default_rng(1)
    values = rng.exponential(1 + 4 * tags.values) * (rng.random(tags.shape) < 0.3 + 0.6 * tags.values)
    return tags.copy(data=np.float32(values)).rename("pr").assign_attrs(units="mm h-1")


def daily(rain, stamp="0h", bounds=True):
    days = (3 * rain).resample(time="1D").sum().assign_attrs(units="mm", cell_methods="time: sum")
    edges = np.column_stack([days.time, days.time + pd.Timedelta("1D")])
    data = days.assign_coords(time=days.time + pd.Timedelta(stamp)).to_dataset()
    if bounds:
        data["time_bnds"], data.time.attrs["bounds"] = (("time", "nv"), edges), "time_bnds"
        data.time.encoding["units"] = "hours since 2000-01-01"
    return data


def test_shares_extremes_and_tracks_are_their_definitions(tags, rain, tmp_path, monkeypatch):
    monkeypatch.setattr(attribution, "_MOST_HELD", 1000)
    tags, rain = tags.copy(), rain.copy()
    tags[100:140, :4], rain[300:310, 5:] = np.nan, np.nan
    catalogue = ardask.track_rivers(tags, tmp_path, ids=True)
    found, known = ardask.attribute_field(catalogue, rain), rain.where(tags.notnull())
    xr.testing.assert_allclose(found.maps.share, (known * tags).sum("time") / known.sum("time"))
    xr.testing.assert_allclose(found.maps.total, 3 * known.sum("time"))
    seasons = (known * tags).groupby("time.season").sum() / known.groupby("time.season").sum()
    np.testing.assert_allclose(found.maps.seasonal_share.sel(season=seasons.season), seasons, rtol=1e-5)
    assert found.maps.seasonal_share.sel(season="SON").isnull().all()
    for row, column in np.ndindex(len(LAT), len(LON)):
        values = known.values[:, row, column]
        highest = np.argsort(-np.nan_to_num(values))[: int(np.ceil((values > 0).sum() / 100))]
        share = np.average(tags.values[highest, row, column], weights=values[highest])
        assert found.maps.extreme_share.values[row, column] == pytest.approx(share, abs=1e-5)
    numbers = xr.load_dataset(catalogue.masks[1]).ar_track.fillna(0).values.astype(int)
    totals = np.bincount(numbers.ravel(), (3 * known.fillna(0).values * Grid(LAT, LON).areas()).ravel())
    np.testing.assert_allclose(
        found.tracks[["total", "volume_km3"]].T, totals[found.tracks.track] * [[1], [1e-6]], 1e-5
    )
    assert found.tracks.total.sum() == pytest.approx(totals[1:].sum())


@pytest.mark.parametrize(("stamp", "stamped"), [("0h", "start"), ("12h", "middle"), ("24h", "end"), ("7h", "7h")])
@pytest.mark.parametrize("partial", [False, True])
def test_totals_are_placed_by_their_bounds_or_as_stated(tags, rain, stamp, stamped, partial):
    days, totals = tags.resample(time="1D"), daily(rain).pr
    expected = (totals * (days.mean() if partial else days.max())).sum("time") / totals.sum("time")
    found = ardask.attribute_field(tags, daily(rain, stamp), var="pr", partial=partial).maps
    xr.testing.assert_allclose(found.share, expected)
    xr.testing.assert_allclose(found.total, totals.sum("time"))
    bare = daily(rain, stamp, bounds=False)
    with pytest.raises(ArdaskError, match="--interval 24h --stamped start"):
        ardask.attribute_field(tags, bare, var="pr")
    stated = ardask.attribute_field(tags, bare, var="pr", interval="24h", stamped=stamped, partial=partial)
    xr.testing.assert_allclose(stated.maps.share, expected)


def test_a_day_with_a_missing_step_is_left_out_even_where_it_is_tagged(tags, rain):
    data, tags = daily(rain[:16]), tags[:16].copy()
    tags[:], tags[10, 0, 0] = 0, 1
    found = ardask.attribute_field(tags.drop_isel(time=12), data, var="pr").maps
    assert (found.known_steps == 1).all()
    tags[12, :2] = np.nan
    assert ardask.attribute_field(tags, data, var="pr").maps.known_steps[:3, 0].values.tolist() == [1, 1, 2]


def test_finer_values_are_left_out_or_held(tags):
    hourly = maps(np.random.default_rng(0).random((120, len(LAT), len(LON)), "f4"), LAT, LON, "wind", freq="h")
    for hold, own in ((False, hourly[::3]), (True, hourly)):
        found = ardask.attribute_field(tags, hourly, hold=hold)
        expected = (own * tags.reindex_like(own, method="ffill")).sum("time") / own.sum("time")
        xr.testing.assert_allclose(found.maps.share, expected)
        assert ("--hold" in str(found)) != hold


def test_the_command_answers_on_the_data_s_own_grid(tags, rain, cli, tmp_path):
    lat, lon = np.arange(45.15, 33, -0.4), np.arange(230.15, 246, 0.4)
    wide = maps(np.random.default_rng(2).random((STEPS, len(lat), len(lon)), "f4"), lat, lon, "pr")
    data = daily(wide)
    catalogue = ardask.track_rivers(tags, tmp_path / "catalogue")
    cli("attribute", catalogue.folder, "--data", save(data, tmp_path / "pr.nc"), "--var", "pr", "-o", tmp_path / "out")
    nearest = tags.assign_coords(lon=LON % 360).reindex(lat=lat, lon=lon, method="nearest", tolerance=0.5)
    expected = (data.pr * nearest.resample(time="1D").max()).sum("time", min_count=1) / data.pr.sum("time")
    xr.testing.assert_allclose(xr.load_dataset(tmp_path / "out/attribution.nc").share, expected)
    assert sorted(one.name for one in (tmp_path / "out").iterdir() if one.name[0] != ".") == [
        "attribution.nc",
        "report.html",
        "tracks.csv",
    ]


def test_a_field_with_both_signs_has_means_and_no_share(tags, rain):
    anomaly = (rain - 1).rename("t2m").assign_attrs(units="K")
    found = ardask.attribute_field(tags, anomaly).maps
    assert found.share.isnull().all()
    xr.testing.assert_allclose(found.ar_mean, anomaly.where(tags == 1).mean("time"), atol=1e-5)
    xr.testing.assert_allclose(found.other_mean, anomaly.where(tags == 0).mean("time"), atol=1e-5)


def test_what_cannot_be_placed_is_refused(tags, rain):
    later, east = rain.assign_coords(time=rain.time + pd.Timedelta("1000D")), rain.assign_coords(lon=LON + 100)
    running = rain.groupby("time.dayofyear").cumsum().assign_coords(time=rain.time).assign_attrs(units="mm")
    for data, options, message in (
        (rain.rename("tp").assign_attrs(units="m"), {}, "holds totals"),
        (daily(rain), {"var": "pr", "interval": "24h", "stamped": "end"}, "contradicts"),
        (rain, {"interval": "6h", "stamped": "end"}, "overlap"),
        (rain, {"interval": "3h"}, "both its length"),
        (rain.resample(time="MS").sum(), {"interval": "30d", "stamped": "start"}, "daily values or finer"),
        (running, {"interval": "3h", "stamped": "end"}, "running total"),
        (later, {}, "no value of"),
        (east, {}, "lies outside"),
    ):
        with pytest.raises(ArdaskError, match=message):
            ardask.attribute_field(tags, data, **options)
