"""Features from files and from arrays, on any scheduler."""

import subprocess
import sys

import dask
import numpy as np
import pytest
import xarray as xr
from archives import save, weather
from distributed import Client

import ardask
from ardask.core.grid import Grid


@pytest.fixture(scope="module")
def expected(shared):
    return xr.load_dataset(shared / "data/real/merra2-expected.nc").isel(file=[5, 0, 1, 2, 3, 4])


def assert_matches(features, expected):
    for name in ("image_h0", "image_h1", "evolution"):
        np.testing.assert_allclose(features[name], expected[name], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("block", "scheduler"), [(1, "threads"), (4, "sync"), (None, "threads")])
def test_real_merra2_through_python(shared, expected, block, scheduler):
    fields = ardask.open_archive(shared / "data/real/merra2", block=block)
    with dask.config.set(scheduler=scheduler):
        assert_matches(ardask.extract_features(fields).compute(), expected)
    masks = ardask.load_region("ne-pacific").anchors(Grid(fields.lat.values, fields.lon.values))
    np.testing.assert_array_equal(masks, [expected.source, expected.coast])


def test_real_merra2_through_the_users_own_client(shared, expected, tmp_path):
    quiet = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=1, threads_per_worker=2, **quiet) as client:
        assert_matches(
            ardask.extract_features(ardask.open_archive(shared / "data/real/merra2", block=2)).compute(), expected
        )
        before = client.cluster.scheduler.n_tasks
        ardask.write_features(shared / "data/real/merra2", tmp_path, block=2)
        assert client.cluster.scheduler.n_tasks >= before + 3
    assert_matches(xr.open_zarr(tmp_path), expected)


def test_real_merra2_through_a_local_cluster(shared, expected, tmp_path):
    command = ["-m", "ardask.features", shared / "data/real/merra2", "-o", "f.zarr", "--workers", "2", "--block", "2"]
    result = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "6 computed" in result.stdout
    assert "3/3" in result.stderr
    assert_matches(xr.open_zarr(tmp_path / "f.zarr"), expected)


def test_a_lone_map_and_an_opened_arrays_region(tmp_path):
    data = weather()
    chile = ardask.open_archive(save(data, tmp_path / "a.nc"), "chile")
    lone = ardask.extract_features(data[2].drop_vars("time"), "chile")
    np.testing.assert_array_equal(ardask.extract_features(chile[2:3] + 0).image_h0, lone.image_h0)
