"""What a release wrote, from six simulated steps, must open in every later one. Never remake these files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save

import ardask
from ardask.commands.tour import SAMPLE

RELEASES = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("released").iterdir()), ids=lambda one: one.name
)


@pytest.fixture(scope="module")
def steps():
    return xr.load_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4").IWV[80:88].drop_encoding()


@RELEASES
def test_a_feature_store_opens_and_extends(release, steps, tmp_path):
    shutil.unpack_archive(release / "features.zip", store := tmp_path / "f.zarr")
    assert ardask.open_features(store).sizes["time"] == 6
    assert ardask.write_features(save(steps[6:], tmp_path / "later.nc"), store).kept == 6
    xr.testing.assert_allclose(xr.open_zarr(store).compute(), ardask.extract_features(steps).compute(), rtol=2e-3)


@RELEASES
def test_models_give_the_same_probabilities(release, steps, tmp_path):
    path = save(steps[:6], tmp_path / "a.nc")
    for method, expected in pd.read_csv(release / "probabilities.csv").items():
        catalogue = ardask.detect_rivers(path, release / f"{method}.model", tmp_path / method)
        np.testing.assert_allclose(catalogue.steps.probability, expected, atol=1e-3)
