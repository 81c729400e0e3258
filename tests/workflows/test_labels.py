import numpy as np
import pytest
import xarray as xr
from archives import LAT, LON, maps, save, transport, weather

import ardask
from ardask import ArdaskError
from ardask.workflows.labels import write_labels


@pytest.mark.parametrize(("rule", "count"), [("both", 9), ("linked", 9), ("landfall", 82)])
def test_real_tags(shared, rule, count):
    labels = ardask.make_labels(shared / "data/real/bard-tags", rule=rule)
    assert (len(labels), labels.sum()) == (502, count)


@pytest.fixture
def catalogue(tmp_path):
    """Steps: a diagonal chain from source to coast; its two ends; its coast end; nothing; a missing coast cell."""
    tags = xr.zeros_like(weather(5)).rename("ar_binary_tag").drop_attrs(deep=False)
    for k in range(11):
        tags.loc[tags.time[0], 22 + 2 * k, -147.5 + 2.5 * k] = 1
    tags.loc[tags.time[1], 22, -147.5] = tags.loc[tags.time[1:3], 42, -122.5] = 1
    tags.loc[tags.time[4], 42, -120] = np.nan
    tags = tags.assign_coords(lon=tags.lon % 360).sortby("lon").expand_dims(["ens", "lev"], axis=[1, 2])
    dataset = tags.assign_attrs(flag_values=[0, 1]).to_dataset().assign(table=("row", np.arange(1024)))
    encoding = {"ar_binary_tag": {"dtype": "i1", "_FillValue": -1}}
    save(dataset, tmp_path / "tags/MERRA2.ar_tag.x_v1.3hourly.19800101-19801231.nc4", encoding=encoding)
    save(dataset.isel(time=[0, 1]), tmp_path / "tags/MERRA2.ar_tag.x_v1.3hourly.1980.nc4", encoding=encoding)
    return tmp_path / "tags"


@pytest.mark.parametrize(
    ("rule", "expected"), [("linked", [1, 0, 0, 0, 0]), ("both", [1, 1, 0, 0, 0]), ("landfall", [1, 1, 1, 0, np.nan])]
)
def test_rules(catalogue, rule, expected):
    np.testing.assert_array_equal(ardask.make_labels(catalogue, rule=rule), expected)


def test_the_command_writes_csv_and_spares_other_files(cli, in_process, catalogue, tmp_path):
    cli("labels", catalogue, "--rule", "landfall", "-o", tmp_path / "l.csv")
    lines = (tmp_path / "l.csv").read_text().splitlines()
    assert (lines[0], lines[3:]) == (
        "time,ar",
        ["1980-01-01T06:00:00,1", "1980-01-01T09:00:00,0", "1980-01-01T12:00:00,"],
    )
    (tmp_path / "mine.csv").write_text("station,rain\n")
    assert "choose another output" in in_process("labels", catalogue, "-o", tmp_path / "mine.csv", ok=False).stderr
    assert "AR tags" in ardask.check_archive(catalogue).facts["variable"]


def test_zeros_outside_a_regional_catalogue_are_no_labels(tmp_path):
    tags = xr.zeros_like(weather()).drop_attrs(deep=False).astype("i1")
    north = (tags[0].drop_vars("time") + (tags.lat > 23)).astype("i1")
    path = save(xr.Dataset({"ar_binary_tag": tags, "ar_binary_mask": north}), tmp_path / "a.nc")
    assert ardask.make_labels(path, rule="landfall").values.tolist() == [0] * 4
    with pytest.raises(ardask.ArdaskError, match="does not cover the anchors"):
        ardask.make_labels(path, rule="both")


def river(values=1, name="ar_binary_tag", steps=4):
    tags = maps(np.zeros((steps, len(LAT), len(LON)), "f4"), LAT, LON, name)
    tags[::2].loc[:, 20:46, -125] = values
    return tags


@pytest.mark.parametrize(
    ("tags", "var"),
    [
        (river(7, "shapemap").where(river() > 0), None),
        (river(7, "object_id"), "object_id"),
        (river(2, "LABELS") + river()[[1, 0, 1, 1]].values, "LABELS==2"),
        (river(0.8, "p") + 0.1, "p >= 0.5"),
    ],
)
def test_tags_are_binary_object_numbers_or_chosen(tags, var, tmp_path):
    assert ardask.make_labels(save(tags, tmp_path / "a.nc"), var=var).values.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("value", [2, 0.4, 255, 9999])
def test_other_tags_are_refused(value, tmp_path):
    with pytest.raises(ArdaskError, match=f"holds {value}, where tags are 0 or 1"):
        ardask.make_labels(save(river(value), tmp_path / "a.nc"))


def test_coverage_in_a_file_of_its_own(tmp_path):
    save(river(), tmp_path / "M.ar_tag.mine_v1.3hourly.2001.nc4")
    save(
        (river()[0].drop_vars("time") * 0 + (river().lat > 30)).rename("ar_binary_mask"),
        tmp_path / "M.ar_mask.mine_v1.nc4",
    )
    for inputs in (tmp_path, tmp_path / "*.ar_tag.*"):
        with pytest.raises(ArdaskError, match="does not cover the anchors"):
            ardask.make_labels(inputs)
    ardask.detect_rivers(transport()[:, 50:80, :40], output=tmp_path / "ours", scheme="tempest")
    assert 0 < xr.load_dataset(next(tmp_path.glob("ours/*.ar_mask.*"))).ar_binary_mask.mean() < 1


def test_a_polar_catalogue_does_not_cover_the_pacific(shared):
    with pytest.raises(ArdaskError, match="does not cover the anchors of 'ne-pacific'"):
        ardask.make_labels(path := shared / "data/real/catalogues/Wille_vIVT_2020-01.nc4")
    assert "does not cover" in ardask.check_archive(path).faults[0]
    for region in ("arctic", "antarctic"):
        assert not ardask.check_archive(path, region).faults


def test_labels_carry_their_region_and_rule(demo, tmp_path):
    for region, rule, message in (
        ("chile", None, "made for the region 'chile'"),
        (None, "both", "by the rule landfall, not both"),
    ):
        write_labels(river(), tmp_path / "l.csv", region, "landfall")
        for labels in (tmp_path / "l.csv", ardask.make_labels(river(), region, "landfall")):
            with pytest.raises(ArdaskError, match=message):
                ardask.train_model(demo / "features.zarr", labels, rule=rule)
