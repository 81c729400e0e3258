"""Several schemes from one read, their consensus and their joint report."""

import shutil
from collections import Counter

import numpy as np
import oracles
import pandas as pd
import pytest
import xarray as xr
from archives import save, seasons

import ardask
from ardask import ArdaskError
from ardask.commands.tour import SAMPLE
from ardask.core.choices import IN_ALL
from ardask.formats import hdf5

GLOBE = xr.load_dataset(SAMPLE / "globe/SIMULATED.ivt.nc4").drop_encoding().isel(time=slice(12))
GLOBE = GLOBE.coarsen(lat=2, lon=2).mean(keep_attrs=True).astype("f4")
GLOBE["IWV"] = (5 + np.hypot(GLOBE.uIVT, GLOBE.vIVT) / 30).assign_attrs(units="mm")


@pytest.fixture(scope="module")
def climatology():
    made = ardask.make_climatology(GLOBE, short=True)
    return made.assign(wille=0.8 * made.wille, wille_iwv=0 * made.wille_iwv + 16)


def masks(catalogue, kind="tag"):
    (path,) = getattr(catalogue, "folder", catalogue).glob(f"*.ar_{kind}.*")
    return xr.load_dataset(path)["ar_binary_tag" if kind == "tag" else f"ar_{kind}"]


def assert_same(one, other):
    xr.testing.assert_identical(masks(one), masks(other))
    assert {path.name for path in one.folder.glob("[!.]*")} == {path.name for path in other.folder.glob("[!.]*")}
    for table in one.folder.glob("*.csv"):
        assert table.read_text() == (other.folder / table.name).read_text()


def test_all_is_one_read_and_each_is_its_own_run(climatology, no_reports, tmp_path, monkeypatch):
    chunks = {name: {"zlib": True, "chunksizes": (5, 40, 50)} for name in GLOBE}
    path, counts, inflate = save(GLOBE, tmp_path / "a.nc", encoding=chunks), Counter(), hdf5.inflate
    monkeypatch.setattr(hdf5, "inflate", lambda packed, size: counts.update([packed]) or inflate(packed, size))
    several = ardask.detect_rivers(
        path, output=tmp_path / "all", scheme="all,wille,wille-iwv", climatology=climatology, block=4
    )
    assert (set(counts.values()), len(counts)) == ({1}, 3 * 3 * 2 * 4)
    assert list(several) == [*IN_ALL, "wille", "wille-iwv", "consensus"]
    for key in list(several)[:-1]:
        given = {"climatology": climatology} if key not in IN_ALL[:4] else {}
        assert len(several[key].objects)
        assert_same(several[key], ardask.detect_rivers(path, output=tmp_path / key, scheme=key, **given))
        assert ardask.detect_rivers(path, output=tmp_path / "all" / key).summary.computed == 0


def test_the_consensus_and_the_overlaps_are_those_of_the_masks(climatology, no_reports, tmp_path):
    data = GLOBE.copy(deep=True)
    data.uIVT[3, 18:21, 40:60] = np.nan
    several = ardask.detect_rivers(data, output=tmp_path, scheme=["all", "wille"], climatology=climatology)
    keys = list(several)[:-1]
    each = np.array([masks(several[key]).values for key in keys])
    looks = np.array([xr.load_dataset(several[key].masks[0]).ar_binary_mask.values == 1 for key in keys])[:, None]
    ayes, blanks, voters = (each == 1).sum(axis=0), (np.isnan(each) & looks).sum(axis=0), looks.sum(axis=0)
    is_open = (ayes < voters / 2) & (ayes + blanks >= voters / 2)
    assert is_open.any()
    expected = np.where(is_open, np.nan, ayes / np.maximum(voters - blanks, 1))
    np.testing.assert_allclose(masks(several["consensus"], "probability"), expected, atol=1e-6)
    np.testing.assert_array_equal(masks(several["consensus"]), np.where(is_open, np.nan, ayes >= voters / 2))
    areas, known = oracles.cell_areas(data.lat.values, data.lon.values, 1), ~np.isnan(each) & looks
    for one, other in np.ndindex(len(keys), len(keys)):
        first, second = (each[[one, other]] == 1) & known[one] & known[other]
        iou = (areas * (first & second)).sum() / (areas * (first | second)).sum()
        assert several.iou.iloc[one, other] == pytest.approx(iou, abs=1e-4)


def test_the_command_its_report_and_what_can_be_done_with_the_consensus(cli, tmp_path):
    path, out = save(GLOBE, tmp_path / "a.nc"), tmp_path / "out"
    said = cli("detect", path, "-o", out, "--scheme", "all", "--region", "western-europe", "--workers", 2).stdout
    assert "Left out: guan-waliser, since a climatology needs 3 years" in said
    assert sorted(one.name for one in out.glob("[!.]*")) == sorted([*IN_ALL[:4], "consensus", "report.html"])
    page = (out / "report.html").read_text()
    assert page.count("<img") == 3
    assert all(words in page for words in ("Left out: mundhenk", "IoU", "Events in each year"))
    assert cli("detect", path, "-o", out).stdout.count("0 computed") == 5
    tracked = ardask.track_rivers(out / "consensus", tmp_path / "tracked", data=path)
    pd.testing.assert_frame_equal(tracked.objects, ardask.detect_rivers(path, output=out)["consensus"].objects)
    labels = ardask.make_labels(out / "consensus", "western-europe", "landfall")
    np.testing.assert_array_equal(labels, pd.read_csv(out / "consensus/steps.csv").ar)
    legend = ardask.plot_rivers(path, catalogue=out, track=1).axes[0].get_legend()
    assert {one.get_text() for one in legend.get_texts()} >= {*IN_ALL[:4], "consensus"}
    with pytest.raises(ArdaskError, match="several schemes; name one"):
        ardask.make_labels(out)


def test_a_scheme_is_added_later_even_a_part_at_a_time(no_reports, tmp_path):
    files = [save(GLOBE.isel(time=slice(at, at + 6)), tmp_path / f"in/a.{at}.nc") for at in (0, 6)]
    clean = ardask.detect_rivers(files, output=tmp_path / "clean", scheme="tempest,reid,bard")
    before = masks(ardask.detect_rivers(files, output=tmp_path / "out", scheme="tempest, reid")["consensus"])
    shutil.copytree(tmp_path / "out", tmp_path / "at once")
    at_once = ardask.detect_rivers(files, output=tmp_path / "at once", scheme="bard")
    assert [one.summary.computed for one in at_once.values()] == [12, 0, 0, 12]
    with pytest.raises(ArdaskError, match=r"(?s)Still to redo: 6 steps.*finished all the same: bard, tempest, reid"):
        ardask.detect_rivers(files[1], output=tmp_path / "out", scheme="bard")
    xr.testing.assert_equal(masks(tmp_path / "out/consensus"), before)
    in_parts = ardask.detect_rivers(files[0], output=tmp_path / "out")
    for key in clean:
        assert_same(at_once[key], clean[key])
        assert_same(in_parts[key], clean[key])
    shutil.rmtree(tmp_path / "out/bard")
    xr.testing.assert_equal(masks(ardask.detect_rivers(files, output=tmp_path / "out")["consensus"]), before)


def test_corrected_files_reach_the_consensus(no_reports, tmp_path):
    path = save(GLOBE, tmp_path / "a.nc")
    ardask.detect_rivers(path, output=tmp_path / "out", scheme="tempest,reid", every="6h")
    save(GLOBE.roll(lon=9), path)
    clean = ardask.detect_rivers(path, output=tmp_path / "clean", scheme="tempest,reid", every="6h")
    assert_same(ardask.detect_rivers(path, output=tmp_path / "out")["consensus"], clean["consensus"])


def test_all_names_what_a_box_does_not_allow(no_reports, tmp_path):
    box = np.hypot(GLOBE.uIVT, GLOBE.vIVT).rename("IVT").sel(lat=slice(15, 60), lon=slice(175, 255))
    several = ardask.detect_rivers(box, output=tmp_path, scheme="all", region="ne-pacific")
    assert list(several) == ["persistence", "reid", "consensus"]
    assert [note.split(",")[0] for note in several.notes] == [
        f"Left out: {key}" for key in IN_ALL if key not in several
    ]


def test_one_climatology_is_made_for_all_and_serves_another_climate(no_reports, tmp_path):
    past = seasons(freq="D")
    made = ardask.detect_rivers(past, output=tmp_path / "past", scheme="guan-waliser,mundhenk")
    future = 1.2 * past.isel(time=slice(30))
    given = ardask.detect_rivers(future, output=tmp_path / "future", scheme="all", climatology=made.folder)
    for key in ("guan-waliser", "mundhenk"):
        assert xr.load_dataset(given[key].masks[0]).climatology == xr.load_dataset(made[key].masks[0]).climatology


def test_settings_go_to_their_scheme_and_mistakes_change_nothing(no_reports, climatology, tmp_path):
    def detect(output="out", **options):
        return ardask.detect_rivers(GLOBE, output=tmp_path / output, **{"scheme": "tempest,reid"} | options)

    for options, message in [
        ({"settings": {"least_lat": 30}}, "say whose, as in tempest.least_lat"),
        ({"settings": {"bard.probability": 0.5}}, "none of tempest, reid has a setting"),
        ({"scheme": "tempest,guan"}, "there is no scheme 'guan'"),
        ({"scheme": "all", "climatology": climatology.isel(lon=slice(0, None, 2))}, "another grid"),
    ]:
        with pytest.raises(ArdaskError, match=message):
            detect(**options)
    assert not (tmp_path / "out").exists()
    several = detect(settings={"reid.least_lat": 30, "ivt": 300})
    own = [xr.load_dataset(several[key].masks[0]) for key in ("tempest", "reid")]
    assert (own[0].least_lat, own[1].least_lat, own[1].ivt) == (15, 30, 300)
    with pytest.raises(ArdaskError, match="different parameters"):
        detect(scheme="bard", settings={"ivt": 200})
    assert not (tmp_path / "out/bard").exists()
    assert (tmp_path / "out/report.html").exists()
    detect("one", scheme="reid")
    with pytest.raises(ArdaskError, match="move it to NEW/reid"):
        detect("one")
    (tmp_path / "new").mkdir()
    (tmp_path / "one").rename(tmp_path / "new/reid")
    assert detect("new")["reid"].summary.computed == 0
