"""Other programs read a catalogue's maps."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr
from scenes import scene

import ardask

SCENE = scene()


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
