"""Where a catalogue does not look, its zeros are never "no AR": in labels, track, score and the lazy functions."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import maps, save
from jobs import Job
from scenes import LAT, LON, scene

import ardask
from ardask import ArdaskError
from ardask.train.label_sources import read_labels

EVERYWHERE = maps(
    (np.random.default_rng(0).random((200, len(LAT), len(LON))) < 0.01).astype("i1"), LAT, LON, "ar_binary_tag"
)
LIMITED = {
    "polar": EVERYWHERE.where(abs(EVERYWHERE.lat) > 40, 0),
    "atlantic": EVERYWHERE.where(abs(EVERYWHERE.lon) < 70, 0),
}
TAGS = (scene(8) > 400).astype("i1").drop_attrs(deep=False).rename("ar_binary_tag")


@pytest.mark.parametrize("kind", LIMITED)
def test_a_catalogue_that_states_no_coverage_has_that_of_its_tags(kind, tmp_path):
    tags = LIMITED[kind]
    for use in (
        lambda: ardask.make_labels(tags, "ne-pacific", "landfall"),
        lambda: ardask.track_rivers(tags, tmp_path / "refused", region="ne-pacific", end="2001-01-02"),
        lambda: ardask.score_catalogue(EVERYWHERE, tags, region="ne-pacific"),
    ):
        with pytest.raises(ArdaskError, match=r"not cover|no cell is known"):
            use()
    assert ardask.score_catalogue(EVERYWHERE, tags).scores.set_index("score").value["iou"] == 1
    # A short piece that follows has the coverage of the rest.
    ardask.track_rivers(tags, tmp_path / "out")
    ardask.track_rivers(tags[:3].assign_coords(time=tags.time[:3] + np.timedelta64(25, "D")), tmp_path / "out")
    frequency = xr.load_dataset(tmp_path / "out/frequency.nc").frequency
    assert np.isnan(frequency.sel(lat=0, lon=-150))
    assert np.isfinite(frequency.sel(lat=60, lon=0))


def test_willes_real_catalogue(shared, tmp_path):
    path = shared / "data/real/catalogues/Wille_vIVT_2020-01.nc4"
    with pytest.raises(ArdaskError, match="not cover"):
        ardask.track_rivers(path, tmp_path, region="ne-pacific")
    with pytest.raises(ArdaskError, match="not cover"):
        ardask.score_catalogue(path, path, region="ne-pacific")


@pytest.mark.parametrize("at_once", [True, False])
def test_a_later_and_wider_mask_keeps_its_ars(at_once, tmp_path):
    narrow, wide = (xr.ones_like(TAGS[0].drop_vars("time")).where(TAGS.lon < east, 0) for east in (-150, -60))
    files = [
        save(xr.Dataset({TAGS.name: part * mask, "ar_binary_mask": mask}), tmp_path / f"{number}.nc")
        for number, (part, mask) in enumerate(((TAGS[:4], narrow), (TAGS[4:], wide)))
    ]
    for inputs in [files] if at_once else files:
        found = ardask.track_rivers(inputs, tmp_path / "out")
    masks = xr.load_dataset(found.masks[0])
    np.testing.assert_array_equal(masks.ar_binary_tag[4:], TAGS[4:])
    np.testing.assert_array_equal(masks.ar_binary_mask, wide)
    assert masks.ar_binary_tag[:4].sel(lon=-120).isnull().all()
    ardask.track_rivers(files, tmp_path / "clean")
    Job("track").assert_same(tmp_path / "out", tmp_path / "clean")


def test_lazy_tags_are_nan_outside_the_coverage():
    tags = ardask.tag_rivers(scene().sel(lat=slice(0, 75), lon=slice(-180, -90)), "tempest").compute()
    assert not tags.ar_binary_mask.all()
    assert (tags.ar_binary_tag.isnull() == (tags.ar_binary_mask == 0)).all()


@pytest.mark.parametrize("through", [str, xr.open_dataset])
def test_a_fill_value_of_zero_is_no_ar(through, tmp_path):
    path = save(TAGS, tmp_path / "a.nc", encoding={TAGS.name: {"_FillValue": 0}})
    xr.testing.assert_equal(*(ardask.make_labels(one, rule="landfall") for one in (through(path), TAGS)))


@pytest.mark.parametrize(
    ("scheme", "is_absolute"), [("Rutz", True), ("cascade_bard_v1", False), ("Guan_Waliser", False)]
)
def test_labels_are_as_absolute_as_their_scheme_even_when_tracked(scheme, is_absolute, tmp_path):
    path = save(TAGS, tmp_path / f"MERRA2.ar_tag.{scheme}.6hourly.nc")
    region = ardask.load_region("ne-pacific").to_dict()
    for tags in (path, ardask.track_rivers(path, tmp_path / "out").folder):
        assert read_labels(tags, region=region, steps=pd.Series()).are_absolute == is_absolute
