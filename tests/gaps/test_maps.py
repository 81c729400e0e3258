import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from ardask import Cluster, extract_features, open_archive
from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.gaps.hiding import swaths
from ardask.gaps.methods import fill_maps
from ardask.gaps.motion import fill_motion
from ardask.workflows.fill_maps import evaluate_archive, fill_archive

GRID = Grid(np.arange(19, 56.1, 1.0), np.arange(-179, -108.9, 1.0))
THREE_HOURS = 10800


def drifting(steps, grid=GRID):
    """Waves that cross 1.2 degrees of longitude and 0.4 of latitude at each step."""
    step = np.arange(steps)[:, None, None]
    y, x = grid.lat[:, None] - 0.4 * step, grid.lon - 1.2 * step
    return (28 + 8 * np.sin(x / 3 + y / 5) + 6 * np.cos(x / 7 - y / 2.5)).astype(np.float32)


def with_swaths(fields, grid=GRID):
    seconds = np.arange(len(fields)) * THREE_HOURS
    return np.where(swaths(seconds, grid.lat, grid.lon, 0.3), np.nan, fields), seconds


def save(path, fields, start="2001-01-01"):
    time = pd.date_range(start, periods=len(fields), freq="3h")
    array = xr.DataArray(fields, {"time": time, **GRID.coords()}, ("time", "lat", "lon"), "IWV", {"units": "kg m-2"})
    array.to_netcdf(path)
    return path


@pytest.mark.parametrize("grid", [GRID, Grid(np.arange(19, 56.1, 0.5), np.arange(-179, -109, 0.625))])
def test_auto_follows_the_motion(grid):
    truth = drifting(30, grid)
    gapped, seconds = with_swaths(truth, grid)
    domain = np.ones(grid.shape, bool)
    auto, linear = (np.abs(fill_maps(gapped, seconds, grid, domain, one) - truth).mean() for one in ("auto", "linear"))
    assert auto < 0.25 * linear


@pytest.mark.filterwarnings("error")
@settings(max_examples=40)
@given(
    shape=st.tuples(st.integers(1, 6), st.integers(2, 12), st.integers(2, 12)),
    spacing=st.sampled_from([0.1, 0.25, 1.0, 2.5]),
    share=st.sampled_from([0.1, 0.6, 0.99]),
    seed=st.integers(0, 99),
)
def test_motion_fills_everything_within_range_and_changes_nothing_else(shape, spacing, share, seed):
    rng = np.random.default_rng(seed)
    fields = rng.uniform(0, 70, shape).astype(np.float32)
    fields.reshape(-1)[1:][rng.random(fields.size - 1) < share] = np.nan
    filled = fill_motion(fields, np.cumsum(rng.choice([60, THREE_HOURS, 10**8], shape[0])), (spacing, spacing))
    np.testing.assert_array_equal(filled[~np.isnan(fields)], fields[~np.isnan(fields)])
    assert np.nanmin(fields) <= filled.min() <= filled.max() <= np.nanmax(fields)


@pytest.mark.parametrize("method", ["auto", "linear", "mf", "dmf3"])
def test_the_store(tmp_path, method):
    truth = drifting(8)
    gapped, _ = with_swaths(truth)
    gapped[:, 30:, 60:] = np.nan
    gapped[3, 5:] = np.nan
    summary = fill_archive(save(tmp_path / "in.nc", gapped), tmp_path / "out.zarr", method=method)
    store = xr.open_zarr(tmp_path / "out.zarr").load()
    domain, valid = ~np.isnan(gapped).all(0), np.arange(8) != 3
    filled = np.isnan(gapped) & domain & valid[:, None, None]
    assert summary.invalid == 1
    np.testing.assert_array_equal(store["domain"], domain)
    np.testing.assert_array_equal(store["valid"], valid)
    np.testing.assert_array_equal(store["filled"], filled)
    np.testing.assert_array_equal(store["IWV"].to_numpy()[~filled], gapped[~filled])
    assert np.abs(store["IWV"].to_numpy() - truth)[filled].mean() < 0.8 * np.abs(truth - truth.mean()).mean()
    shares = extract_features(open_archive(tmp_path / "out.zarr"))["filled_share"]
    np.testing.assert_allclose(shares, filled.sum((1, 2)) / domain.sum(), atol=1e-6)


def test_blocks_on_workers_change_no_estimate_and_resume(tmp_path):
    gapped, seconds = with_swaths(drifting(60))
    gapped[:50, 0, 0] = np.nan
    source = save(tmp_path / "in.nc", gapped)
    with Cluster(1) as cluster:
        assert fill_archive(source, tmp_path / "out.zarr", block=20, cluster=cluster).computed == 60
    store = xr.open_zarr(tmp_path / "out.zarr").load()
    assert store["domain"].all()
    np.testing.assert_array_equal(store["IWV"], fill_motion(gapped, seconds, GRID.spacing))
    assert fill_archive(source, tmp_path / "out.zarr").computed == 0


def test_the_domain_is_that_of_every_step_ever_given(tmp_path):
    fields, output = drifting(4), tmp_path / "out.zarr"
    fields[:, 0, 0] = np.nan
    fill_archive(save(tmp_path / "first.nc", fields), output)
    fields[:, 9, 9] = np.nan
    assert fill_archive(save(tmp_path / "second.nc", fields, "2002"), output).kept == 4
    assert xr.open_zarr(output)["filled"].sum(["lat", "lon"]).to_numpy().tolist() == [0] * 4 + [1] * 4
    fill_archive(save(tmp_path / "third.nc", drifting(4), "2003"), output)
    assert xr.open_zarr(output)["filled"].sum(["lat", "lon"]).to_numpy().tolist() == [1] * 4 + [2] * 4 + [0] * 4


def test_refusals(tmp_path):
    with pytest.raises(ArdaskError, match=r"empty\.nc: no cell of the region is ever observed"):
        fill_archive(save(tmp_path / "empty.nc", drifting(2) * np.nan), tmp_path / "out.zarr")
    fill_archive(save(tmp_path / "in.nc", drifting(2)), tmp_path / "out.zarr")
    with pytest.raises(ArdaskError, match="already filled"):
        fill_archive(tmp_path / "out.zarr", tmp_path / "out.zarr")
    with pytest.raises(ArdaskError, match="another method"):
        fill_archive(tmp_path / "in.nc", tmp_path / "out.zarr", method="mf")


def test_evaluation_on_maps(tmp_path):
    evaluation = evaluate_archive(save(tmp_path / "in.nc", drifting(16)), tmp_path / "out.zarr", method="linear")
    assert evaluation.means.index[0] == "auto"
    assert len(pd.read_csv(tmp_path / "out.scores.csv")) == 3 * np.prod(GRID.shape)
    assert "moving swaths" in (tmp_path / "out.evaluation.html").read_text()


def test_the_real_satellite_file_reaches_features_and_plot(cli, in_process, shared, tmp_path):
    cli("fill", shared / "data/real/ssmis", "-o", tmp_path / "filled.zarr")
    in_process("features", tmp_path / "filled.zarr", "-o", tmp_path / "features.zarr")
    in_process("plot", tmp_path / "filled.zarr", "-o", tmp_path / "step.png")
    domain = xr.open_zarr(tmp_path / "filled.zarr")["domain"]
    assert not domain.sel(lat=45, lon=-115, method="nearest")
    assert domain.sel(lat=45, lon=-140, method="nearest")
    features = xr.open_zarr(tmp_path / "features.zarr").load()
    assert features["valid"].all()
    assert (features["filled_share"] > 0.05).all()


def test_rain_leaves_no_hole_in_open_sea_and_land_stays_empty(tmp_path):
    fields = drifting(2)
    fields[:, 20:24, 25:31] = fields[:, land_share(GRID) > 0.5] = np.nan
    summary = fill_archive(save(tmp_path / "in.nc", fields), tmp_path / "out.zarr")
    store = xr.open_zarr(tmp_path / "out.zarr").load()
    np.testing.assert_array_equal(store["IWV"][0].isnull(), land_share(GRID) > 0.5)
    assert f"{24 / int(store['domain'].sum()):.1%} of the valid steps' values are estimates" in str(summary)
    assert f"{1 - float(store['domain'].mean()):.1%} of the box is never observed" in str(summary)
