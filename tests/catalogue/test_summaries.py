"""Frequencies, trends and changes, against xarray and scipy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import maps
from scipy import stats

import ardask
from ardask import ArdaskError

LAT, LON = np.arange(38.0, 44), np.arange(-128.0, -120)


def record(start, end, rise=0.0, seed=0):
    """Tags that are likelier in winter, and their IVT."""
    time, rng = pd.date_range(start, end, freq="12h"), np.random.default_rng(seed)
    chance = 0.2 + 0.15 * np.cos(2 * np.pi * time.day_of_year / 365) + rise * np.linspace(0, 1, len(time))
    rows = rng.random((len(time), len(LAT), 1)) < chance.to_numpy()[:, None, None]
    tags = maps(rows.repeat(len(LON), axis=2).astype("i1"), LAT, LON, "ar_binary_tag", start, "12h")
    return tags, tags.copy(data=np.float32(100 + tags.values * rng.integers(200, 700, tags.shape))).rename("IVT")


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    tags, ivt = record("1990-11-01", "1997-02-28T12", rise=0.1)
    return tags, ivt, ardask.track_rivers(tags, tmp_path_factory.mktemp("past"), data=ivt)


def test_frequencies_and_mean_ivt(past):
    tags, ivt, catalogue = past
    found, monthly = xr.load_dataset(catalogue.folder / "frequency.nc"), tags.groupby("time.month").mean()
    np.testing.assert_allclose(found.monthly_frequency, monthly, rtol=1e-6)
    np.testing.assert_allclose(found.mean_ivt, ivt.where(tags == 1).mean("time"), rtol=1e-6)
    np.testing.assert_allclose(
        found.water_year_frequency.sel(water_year=1993), tags.loc["1992-10":"1993-09"].mean("time"), 1e-6
    )
    assert found.water_year_frequency.sel(water_year=[1991, 1997]).isnull().all()
    # The extra winter raises the plain mean, and not this one.
    days = xr.DataArray(pd.date_range("2001", periods=12, freq="MS").days_in_month.values, dims="month")
    np.testing.assert_allclose(found.annual_frequency, monthly.weighted(days).mean("month"), atol=2e-4)
    assert found.frequency.mean() > found.annual_frequency.mean() + 0.004


def test_trends_are_of_whole_years(past):
    tags, _, catalogue = past
    yearly, found = (
        tags.loc["1991":"1996"].groupby("time.year").mean(),
        xr.load_dataset(catalogue.folder / "frequency.nc"),
    )
    line = stats.linregress(yearly.year, yearly[:, 2, 3])
    reach = stats.t.ppf(0.975, 4) * line.stderr
    ends = found[["trend_low", "trend", "trend_high"]].to_dataarray()[:, 2, 3]
    np.testing.assert_allclose(ends, 10 * (line.slope + reach * np.array([-1, 0, 1])), rtol=1e-4)
    counts = catalogue.landfalls.groupby(catalogue.landfalls.start.dt.year).size()
    assert catalogue.yearly[["landfalls", "whole"]].T.values.tolist() == [counts.tolist(), [0, 1, 1, 1, 1, 1, 1, 0]]
    line = stats.linregress(counts.index[1:-1], counts.iloc[1:-1])
    trend = catalogue.trends.query("measure == 'landfalls'").iloc[0]
    assert (trend.years, trend.per_decade, trend.p_value) == pytest.approx((6, 10 * line.slope, line.pvalue), abs=1e-5)


def test_monthly_counts_are_for_one_such_month(past):
    landfalls, monthly = past[2].landfalls, past[2].monthly
    years = np.array([7, 7, 6, 6, 6, 6, 6, 6, 6, 6, 7, 7])
    np.testing.assert_allclose(monthly.landfalls, landfalls.groupby(landfalls.start.dt.month).size() / years, atol=1e-3)
    strong = landfalls[landfalls.ar_scale == 2]
    np.testing.assert_allclose(monthly.rank_2, strong.groupby(strong.start.dt.month).size() / years, atol=1e-3)


def test_a_change_is_welch_s_over_whole_years(past, cli, tmp_path):
    tags, ivt = record("2050-06-01", "2054-12-31T12", seed=1)
    tags[:, :2] |= np.random.default_rng(0).random((len(tags), 2, 1)) < 0.2
    future = ardask.track_rivers(tags, tmp_path / "future", data=ivt.clip(300))
    cli("change", past[2].folder, future.folder, "-o", tmp_path / "out")
    found = xr.load_dataset(tmp_path / "out/change.nc")
    old, new = (one.groupby("time.year").mean() for one in (past[0].loc["1991":"1996"], tags.loc["2051":]))
    test = stats.ttest_ind(new.values, old.values, equal_var=False)
    np.testing.assert_allclose(found.p_value, test.pvalue, rtol=1e-3)
    np.testing.assert_allclose([found.difference_low, found.difference_high], test.confidence_interval(), atol=1e-5)
    assert found.significant[:2].all()
    table = pd.read_csv(tmp_path / "out/change.csv", index_col="measure")
    assert table.difference["ar_area_share"] == pytest.approx(
        float(found.difference.weighted(np.cos(np.radians(found.lat))).mean()), abs=1e-4
    )


@pytest.mark.usefixtures("no_reports")
def test_what_would_pass_for_a_change_is_refused(past, tmp_path):
    tags, _ = record("2050-01-01", "2051-12-31T12")
    for name, (own, options, message) in enumerate(
        [
            (tags[:400], {}, "no whole calendar year"),
            (tags[::2], {}, "another step"),
            (tags[:, 1:], {}, "different grids"),
        ]
    ):
        with pytest.raises(ArdaskError, match=message):
            ardask.compare_periods(past[2], ardask.track_rivers(own, tmp_path / str(name), **options))
