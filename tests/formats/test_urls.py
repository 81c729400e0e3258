"""Stores by URL."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import pytest
import xarray as xr
from archives import BOX, like_era5, weather
from runs import wait_until
from scenes import assert_reads_as, scene

import ardask

SCENE = scene()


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


def test_a_web_server_that_stumbles_is_asked_again(tmp_path):
    SCENE.to_zarr(tmp_path / "a.zarr")
    refused = set()

    class Stumbling(SimpleHTTPRequestHandler):
        def do_GET(self):
            is_new = self.path not in refused
            refused.add(self.path)
            return self.send_error(503) if is_new else super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Stumbling, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            assert_reads_as(f"http://127.0.0.1:{server.server_port}/a.zarr", SCENE)
        finally:
            server.shutdown()
    assert any("IVT/c" in path for path in refused)


def test_credentials_are_tried_where_a_bucket_is_private(tmp_path, monkeypatch):
    from gcsfs.retry import HttpError

    SCENE.to_zarr(store := tmp_path / "a.zarr")
    open_dataset = xr.open_dataset

    def private(path, storage_options=None, **options):
        if storage_options == {"token": "anon"}:
            raise HttpError({"code": 401, "message": "Anonymous caller"})
        return open_dataset(store, **options)

    monkeypatch.setattr(xr, "open_dataset", private)
    assert_reads_as("gs://bucket/a.zarr", SCENE)
