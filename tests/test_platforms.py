"""Other programs, platforms and sizes."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from archives import maps, save
from scenes import assert_reads_as, scene

import ardask
from ardask.engine.forking import fork_server
from ardask.kernels.runs import components, geometry_of, overlaps

SCENE = scene()


@pytest.mark.parametrize("start", [[sys.executable, "-m", "ardask"], [Path(sys.executable).with_name("ardask")]])
def test_scripts_in_the_working_folder_are_never_run(start, tmp_path):
    for name in ("calendar", "logging", "socket", "random"):
        (tmp_path / f"{name}.py").write_text("open('was-run', 'w')")
    save(SCENE, tmp_path / "a.nc")
    words = ["detect", "a.nc", "-o", "out", "--workers", "1", "--wait", "60"]
    subprocess.run([*start, *words], cwd=tmp_path, check=True, capture_output=True, timeout=200)
    assert not (tmp_path / "was-run").exists()


def test_a_fork_server_that_is_absent_or_killed(monkeypatch):
    others = psutil.Process().children()
    with fork_server([]):
        for server in set(psutil.Process().children()) - set(others):
            if "forkserver" in " ".join(server.cmdline()):
                server.kill()
                server.wait()
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn"])
    with fork_server([]) as method:
        assert method == "spawn"


def test_an_interruption_during_garbage_collection_is_not_lost():
    script = """
import signal, time
from ardask.commands import check, cli
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
check.run = lambda _: (Garbage() and None, time.sleep(30))
cli.main("check", ["a.nc"])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=25).returncode == 130


def test_tens_of_thousands_of_objects_in_a_step(tmp_path):
    tags = np.zeros((2, 361, 720), "i1")
    tags[0, 1:-1], tags[1, 1::2, ::2] = 1, 1
    data = maps(tags, np.linspace(-90, 90, 361), np.arange(720) / 2, "ar_binary_tag")
    assert ardask.track_rivers(data, tmp_path).counts["object"] == 1 + 180 * 360
    geometry = geometry_of(ardask.load_region("global").box.grid(0.5))
    assert len(overlaps(*(components(one > 0, True, True)[0] for one in tags), geometry)) == 180 * 360


@pytest.fixture(scope="module")
def netcdf_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    box = SCENE.sel(lat=slice(0, 75), lon=slice(-180, -90))
    ardask.detect_rivers(box, output=folder, scheme="tempest", probabilities=True, ids=True)
    files = sorted(folder.glob("*.nc*"))
    assert len(files) == 5
    return files


@pytest.mark.skipif(not shutil.which("cdo"), reason="needs cdo")
def test_cdo_reads_every_map(netcdf_files):
    for path in netcdf_files:
        names = subprocess.run(
            ["cdo", "-s", "showname", path], check=True, capture_output=True, text=True
        ).stdout.split()
        assert {name for name, one in xr.load_dataset(path).items() if "lat" in one.dims} <= set(names)
        subprocess.run(["cdo", "-s", "infon", path], check=True, capture_output=True)


def test_every_netcdf_file_follows_cf(netcdf_files):
    checker = Path(sys.executable).with_name("compliance-checker")
    # The masks end in .nc4, as ARTMIP's must.
    options = ["--test", "cf:1.8", "--criteria", "lenient", "--skip-checks", "check_filename"]
    environment = os.environ | {"PYTHONSAFEPATH": ""}  # which other tests' clusters leave set
    result = subprocess.run([checker, *options, *netcdf_files], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout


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
