"""One lazy pipeline: for files, for the user's own xarray, and for stores by URL."""

import os
import shutil
import socket
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import dask
import dask.array as da
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import BOX, like_era5, save, save_artmip, weather
from dask.callbacks import Callback
from jobs import JOBS, MODEL, simulated
from runs import wait_until

import ardask
from ardask import ArdaskError
from ardask.commands.tour import SAMPLE
from ardask.fields.cube import Cube


@pytest.mark.parametrize("function", [ardask.extract_features, lambda data: ardask.tag_rivers(data, model=MODEL)])
def test_no_map_is_read_before_compute(function, tmp_path, monkeypatch):
    reads, data, real = [], simulated().IWV.sel(BOX), Cube.fetch
    monkeypatch.setattr(Cube, "fetch", lambda *arguments: reads.append("file") or real(*arguments))
    own = data.copy(
        data=da.from_array(data.values, (6, -1, -1)).map_blocks(
            lambda x: reads.append("own") or x, meta=data.values[:0]
        )
    )
    save_artmip(data, tmp_path)
    lazy = [function(one) for one in (tmp_path, ardask.open_archive(tmp_path), own)]
    assert not reads
    for one in lazy:
        xr.testing.assert_allclose(one.compute(), function(data).compute(), atol=1e-4)
    assert (reads.count("own"), reads.count("file") >= 36) == (3, True)


def test_a_block_is_one_task_that_returns_no_map(tmp_path):
    save_artmip(weather(12), tmp_path / "in")
    sizes = []
    with Callback(posttask=lambda key, result, *_: sizes.append(dask.sizeof.sizeof(result))):
        ardask.write_features(tmp_path / "in", tmp_path / "out", block=4)
    assert len(sizes) == 3
    assert max(sizes) < weather(1).sel(BOX).nbytes


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
@pytest.mark.parametrize("form", [lambda data: data, lambda data: data.chunk(time=5, lat=9).persist()])
def test_xarray_gives_what_its_file_gives(job, form, tmp_path):
    job(save(job.data, tmp_path / f"{next(iter(job.data))}.nc"), tmp_path / "clean")
    job(form(job.data).isel(time=slice(None, 6, -1)), tmp_path / "out", block=4)
    job(form(job.data), tmp_path / "out")
    job.assert_same(tmp_path / "out", tmp_path / "clean")
    with pytest.raises(ArdaskError, match="another dataset"):
        job(form(job.data) + 1, tmp_path / "out")


def test_a_notebook_goes_from_arrays_to_a_catalogue(tmp_path):
    iwv = xr.open_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4")["IWV"]
    tags = xr.open_dataset(SAMPLE / "unseen/SIMULATED.tags.nc4", chunks={})["ar_binary_tag"]
    assert not ardask.check_archive(iwv).faults
    assert "AR tags" in ardask.check_archive(tags).facts["variable"]
    features = ardask.extract_features(iwv)
    model = ardask.train_model(features, tags, rule="landfall", effort=0.05, gap="6h")
    catalogue = ardask.detect_rivers(iwv, model, tmp_path)
    np.testing.assert_array_equal(catalogue.steps.time, iwv.time)
    assert catalogue.events.start.dtype.kind == "M"
    np.testing.assert_allclose(model.probability(features.compute()), catalogue.steps.probability, atol=0.15)
    lazy = ardask.tag_rivers(iwv, model=model)
    masks = xr.load_dataset(catalogue.masks[0])
    xr.testing.assert_equal(lazy.ar_binary_tag.compute(), masks.ar_binary_tag.where(masks.ar_binary_mask == 1))
    labels = ardask.make_labels(tags, rule="landfall")
    for table in (labels.to_dataframe(), labels.to_dataframe().reset_index()):
        assert ardask.train_model(features, table, method="climatology", gap="6h").training.steps == len(labels)
    assert ardask.plot_step(iwv, time=catalogue.steps.time[3]).get_suptitle().endswith("T09:00:00")


def test_tables_may_be_dataframes():
    times = pd.date_range("2020", periods=4, freq="h", tz="Etc/GMT+3")
    table = pd.DataFrame({"a": [1.5, np.nan, 2.5, 3], "b": [4, 4, 0, 4], "c": np.nan}, times)
    sites = pd.DataFrame({"lat": [0, 50, 0], "lon": [0, 50, 0]}, list("abc"))
    result = ardask.fill_table(table, method="linear", missing=0, sites=sites)
    np.testing.assert_allclose(result.values, np.transpose([[1.5, 2, 2.5, 3], [4] * 4, [1.5, 2, 2.5, 3]]))
    assert (result.filled, result.values.index[0]) == (6, pd.Timestamp("2020-01-01T03"))


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """A MinIO server on loopback, with a public bucket and a private one."""
    if not shutil.which("minio"):
        pytest.skip("needs the minio server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    account = {"MINIO_ROOT_USER": "ardask", "MINIO_ROOT_PASSWORD": "a-test-secret"}
    quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    folder = tmp_path_factory.mktemp("s3")
    command = ["minio", "server", "--quiet", "--address", address, "--certs-dir", folder / "certs", folder / "data"]
    with subprocess.Popen(command, env=os.environ | account | quiet) as server, pytest.MonkeyPatch.context() as patch:
        try:
            patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            wait_until(lambda: is_ready(address))
            options = {"key": "ardask", "secret": "a-test-secret"}
            files = fsspec.filesystem("s3", **options)
            for name in ("public", "private"):
                files.mkdir(name)
            anyone = '"Effect":"Allow","Principal":"*","Action":["s3:GetObject","s3:ListBucket"]'
            policy = f'{{"Version":"2012-10-17","Statement":[{{{anyone},"Resource":["arn:aws:s3:::public*"]}}]}}'
            files.call_s3("put_bucket_policy", Bucket="public", Policy=policy)
            yield options
        finally:
            server.kill()


def is_ready(address):
    with suppress(OSError), closing(HTTPConnection(address)) as connection:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200


@pytest.mark.xdist_group("s3")
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_a_public_store_by_url(bucket, version, cli, tmp_path):
    data, url = weather(9), f"s3://public/era5-{version}.zarr"
    like_era5(data[:8]).chunk(time=2).to_zarr(url, storage_options=bucket, zarr_format=version)
    assert "8 computed" in cli("features", url, "-o", tmp_path, "--block", 4, "--workers", 2).stdout
    like_era5(data[8:]).to_zarr(url, storage_options=bucket, append_dim="time")
    assert ardask.write_features(url, tmp_path).computed == 1
    xr.testing.assert_equal(xr.open_zarr(tmp_path).compute(), ardask.extract_features(data).compute())
    by_http = f"{os.environ['AWS_ENDPOINT_URL']}/public/era5-{version}.zarr"
    xr.testing.assert_equal(ardask.open_archive(by_http).compute(), data.sel(BOX))


@pytest.mark.xdist_group("s3")
def test_a_private_store_needs_the_users_credentials(bucket, cli, tmp_path):
    weather().to_zarr("s3://private/a.zarr", storage_options=bucket, consolidated=False)
    for url in ("s3://private/a.zarr", "s3://public/absent.zarr"):
        assert "check the address and your access" in cli("features", url, "-o", tmp_path, ok=False).stderr
    keys = {"AWS_ACCESS_KEY_ID": bucket["key"], "AWS_SECRET_ACCESS_KEY": bucket["secret"]}
    assert "4 computed" in cli("features", "s3://private/a.zarr", "-o", tmp_path, env=os.environ | keys).stdout
