"""GRIB files, sound and damaged."""

import pytest
import xarray as xr
from archives import BOX, like_era5, save_grib, weather

import ardask
from ardask import ArdaskError

CLEAN = weather(start="2019-03-13T06")


@pytest.mark.parametrize("edition", [1, 2])
def test_grib_of_either_edition_and_a_truncated_one(edition, tmp_path):
    path = save_grib(like_era5(CLEAN), tmp_path / "era5.grib", edition)
    xr.testing.assert_allclose(ardask.open_archive(path, block=3).compute(), CLEAN.sel(BOX), atol=0.01)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ArdaskError, match="truncated or damaged"):
        ardask.open_archive(path)


def test_grib_messages_for_one_time_must_agree(tmp_path):
    one, other = (save_grib(like_era5(CLEAN + more), tmp_path / "a.grib").read_bytes() for more in (0, 3))
    (path := tmp_path / "twice.grib").write_bytes(one + one)
    xr.testing.assert_allclose(ardask.open_archive(path).compute(), CLEAN.sel(BOX), atol=0.01)
    path.write_bytes(one + other)
    assert "two messages for one map" in ardask.check_archive(path).faults[0]
