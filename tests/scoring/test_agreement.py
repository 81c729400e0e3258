"""One catalogue against another."""

import numpy as np
import pandas as pd
import pytest
from archives import LAT, LON, off_oregon, save, transport
from oracles import cell_areas, unit_vectors

import ardask
from ardask import ArdaskError
from ardask.catalogue.shore import Shore
from ardask.core.grid import Grid


def scores(*arguments, **options):
    return ardask.score_catalogue(*arguments, **options).scores.set_index("score")


def test_scores_are_their_definitions(cli, tmp_path):
    ours, theirs = (ardask.tag_rivers(transport(40, freq="3D"), scheme).compute() for scheme in ("bard", "tempest"))
    ours.ar_binary_mask[:30] = ours.ar_binary_tag[20:30] = 0
    theirs.ar_binary_tag[5] = np.nan
    files = save(ours, tmp_path / "a.nc"), save(theirs.isel(time=slice(2, None)), tmp_path / "b.nc")
    cli("score", files[0], "--against", files[1], "-o", tmp_path / "out")
    found = pd.read_csv(tmp_path / "out/scores.csv", index_col="score")
    a, b = (one.ar_binary_tag.drop_isel(time=[0, 1, 5]).values[:, 30:] == 1 for one in (ours, theirs))
    areas = cell_areas(LAT, LON, 1)[30:]
    assert found.value["iou"] == pytest.approx(((a & b) * areas).sum() / ((a | b) * areas).sum(), abs=1e-5)
    assert found.value["frequency_bias"] == pytest.approx((a * areas).sum() / (b * areas).sum(), abs=1e-5)
    assert ("iou_mam" in found.index, "iou_jja" in found.index, "csi" in found.index) == (True, False, False)
    regional = scores(*files, region="western-europe")
    said, true = (
        ardask.make_labels(one, "western-europe", "landfall").drop_isel(time=[0, 1, 5]) == 1 for one in (ours, theirs)
    )
    assert regional.value["csi"] == pytest.approx((said & true).sum() / (said | true).sum())
    assert found.low["iou"] < found.value["iou"] < found.high["iou"]
    with pytest.raises(ArdaskError, match="no time is in both"):
        scores(ours.isel(time=[0]), files[1])


def middle_of_shore(mask):
    cells = Shore.of(Grid(mask.lat.values, mask.lon.values)).cells
    total = mask.values.ravel()[cells] @ unit_vectors(mask.lat.values[:, None], mask.lon.values).reshape(-1, 3)[cells]
    return total / np.linalg.norm(total)


def test_scores_across_grids_find_a_shift():
    tags, _ = off_oregon(3, [0] * 3)
    finer = tags.interp(lat=np.arange(18, 57, 0.2), lon=np.arange(-179.4, -108, 0.2), method="nearest")
    turned = finer.assign_coords(lon=finer.lon % 360)
    assert scores(turned, tags).value[["iou", "landfall_distance_km"]].tolist() == pytest.approx([1, 0], abs=1e-3)
    moved = tags.shift(lat=1, fill_value=0)
    shifted = scores(moved, turned, region="ne-pacific").value
    # The rows of 44 and 45 degrees are shared, of those from 43 to 46.
    rows = np.cos(np.radians([43, 44, 45, 46]))
    assert shifted[["iou", "csi"]].tolist() == pytest.approx([rows[1:3].sum() / rows.sum(), 1], rel=1e-5)
    ours, theirs = (middle_of_shore(one[0]) for one in (moved, tags))
    assert shifted[["landfall_northward_km", "landfall_distance_km"]].tolist() == pytest.approx(
        [6371 * (np.arcsin(ours[2]) - np.arcsin(theirs[2])), 6371 * np.arccos(ours @ theirs)], rel=1e-4
    )
