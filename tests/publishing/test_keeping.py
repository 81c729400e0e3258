"""A catalogue loses nothing, mixes nothing and never goes stale, whatever its user does between runs."""

import os
import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from archives import maps, save
from jobs import MODEL, RELEASED, Job, contents, simulated
from scenes import components, on_levels, scene
from scipy.ndimage import gaussian_filter

import ardask
from ardask import ArdaskError
from ardask.commands import repeats
from ardask.core.choices import PRESETS

SCENE = scene(8)
TAGS = (SCENE > 400).astype("i1").drop_attrs(deep=False).rename("ar_binary_tag")
assert_same = Job("scheme").assert_same


def detect(inputs, output, **options):
    return ardask.detect_rivers(inputs, output=output, **{"scheme": "reid"} | options)


@pytest.mark.usefixtures("no_reports")
def test_all_that_it_was_made_with_is_remembered(tmp_path):
    data, options = SCENE.rename("flow"), {"region": "ne-pacific", "var": "flow", "every": "12h", "ids": True}
    detect(data[:4].to_dataset(), tmp_path / "out", **options)
    extended = ardask.detect_rivers(data[4:].to_dataset(), output=tmp_path / "out")
    assert len(extended.events)
    detect(data.to_dataset(), tmp_path / "clean", **options)
    assert_same(tmp_path / "out", tmp_path / "clean")
    assert detect(data.to_dataset(), tmp_path / "out", region="none").events is None
    assert not (tmp_path / "out/events.csv").exists()


def test_a_region_takes_no_landfall_away(tmp_path):
    both = np.maximum(SCENE, SCENE.roll(lon=45))
    before = detect(both, tmp_path).landfalls
    after = detect(both, tmp_path, region="ne-pacific")
    pd.testing.assert_frame_equal(after.landfalls, before)
    assert (before.lon > -30).any()
    assert len(after.region_landfalls)
    assert after.region_landfalls.lon.between(-130, -110).all()


def add_column(path):
    pd.read_csv(path).assign(mine=1).to_csv(path, index=False)


def add_variable(path):
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("mine", "i1", ("lat",))[:] = 1


@pytest.mark.parametrize(
    ("pattern", "edit"),
    [
        ("tracks.csv", add_column),
        ("steps.csv", add_column),
        ("*.ar_tag.*", add_variable),
        ("frequency.nc", add_variable),
    ],
)
@pytest.mark.usefixtures("no_reports")
def test_an_edited_file_is_never_overwritten(pattern, edit, tmp_path):
    detect(SCENE[:4], tmp_path)
    edit(path := next(tmp_path.glob(pattern)))
    before = contents(tmp_path)
    with pytest.raises(ArdaskError, match=f"{path.name}: has been changed"):
        detect(SCENE, tmp_path)
    assert contents(tmp_path) == before
    path.rename(tmp_path / "mine")
    assert len(detect(SCENE, tmp_path).steps) == 8


def test_a_users_own_events_are_left_alone(tmp_path):
    detect(SCENE[:4], tmp_path)
    (own := tmp_path / "events.csv").write_text("flood,1997")
    detect(SCENE, tmp_path)
    with pytest.raises(ArdaskError, match=r"events.csv: is not part of this catalogue"):
        detect(SCENE, tmp_path, region="ne-pacific")
    assert own.read_text() == "flood,1997"


def test_a_sound_file_of_something_else_is_passed_over(tmp_path):
    save(SCENE, tmp_path / "in/a.nc")
    save((SCENE / 1e5).rename("tp").assign_attrs(units="m"), tmp_path / "in/rain.nc")
    assert "Passed over" in (said := str(detect(tmp_path / "in", tmp_path / "out")))
    assert "rain.nc" in said


def with_a_blob(data):
    return data.where((abs(data.lat + 21) > 4) | (abs(data.lon - 21) > 4), data + 40)


@pytest.mark.parametrize(
    "change",
    [lambda data: data.copy(data=gaussian_filter(data, (0, 1, 1), mode="wrap")), lambda data: data.roll(lon=3)],
)
@pytest.mark.usefixtures("no_reports")
def test_other_values_for_stored_times_are_refused_from_elsewhere_and_redone_in_place(change, tmp_path):
    detect(path := save(SCENE, tmp_path / "a.nc"), tmp_path / "out")
    with pytest.raises(ArdaskError, match="another dataset"):
        detect(save(change(SCENE), tmp_path / "b.nc"), tmp_path / "out")
    before = path.stat()
    os.utime(save(change(SCENE), path), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert detect(path, tmp_path / "out").summary.computed == 8


def test_a_small_change_is_redone_and_a_large_grid_is_no_different(tmp_path):
    detect(SCENE, tmp_path / "small")
    assert detect(with_a_blob(SCENE), tmp_path / "small").summary.computed == 8
    large = SCENE[:1].interp(lat=np.linspace(-90, 90, 768), lon=np.linspace(-180, 177, 1024))
    detect(large, tmp_path / "large")
    with pytest.raises(ArdaskError, match="another dataset"):
        detect(large * 1.01, tmp_path / "large")


@pytest.mark.parametrize("hours", [6, 240])
@pytest.mark.usefixtures("no_reports")
def test_times_that_are_corrected_in_place_are_redone(hours, tmp_path):
    encoding = {"time": {"units": "hours since 2021-01-01"}}
    SCENE.to_zarr(store := tmp_path / "a.zarr", encoding=encoding)
    detect(store, tmp_path / "out")
    zarr.open_array(store / "time")[:] += hours
    detect(store, tmp_path / "out")
    detect(store, tmp_path / "clean")
    assert_same(tmp_path / "out", tmp_path / "clean")


def test_a_region_file_that_keeps_its_size_and_time_is_still_read(in_process, tmp_path):
    (region := tmp_path / "r.toml").write_text(text := (PRESETS / "ne-pacific.toml").read_text())
    command = ["detect", save(SCENE, tmp_path / "a.nc"), "-o", tmp_path / "out", "--scheme", "reid", "--region", region]
    in_process(*command)
    before = region.stat()
    region.write_text(text.replace("south", "sputh"))
    os.utime(region, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "'south' is missing" in in_process(*command, ok=False).stderr


def test_no_run_can_come_between_a_run_and_its_record(in_process, tmp_path, monkeypatch):
    path, refusals, own_files = save(SCENE, tmp_path / "a.nc"), [], repeats._own_files

    def with_an_intruder(output):
        with pytest.raises(ArdaskError, match="another run is writing") as refusal:
            detect(path, output, region="ne-pacific")
        refusals.append(refusal)
        return own_files(output)

    monkeypatch.setattr(repeats, "_own_files", with_an_intruder)
    in_process("detect", path, "-o", tmp_path / "out", "--scheme", "reid")
    assert refusals


@pytest.mark.parametrize(
    "other",
    [SCENE * 1.2, (SCENE / 20 + 5).rename("IWV").assign_attrs(units="mm"), SCENE[:, ::2, ::2]],
    ids=["values", "iwv", "grid"],
)
def test_strengths_of_two_datasets_never_mix(other, tmp_path):
    tags = save(TAGS, tmp_path / "tags.nc")
    ardask.track_rivers(tags, tmp_path / "out", data=save(SCENE, tmp_path / "a.nc"))
    before = contents(tmp_path / "out")
    with pytest.raises(ArdaskError, match="another dataset"):
        ardask.track_rivers(tags, tmp_path / "out", data=save(other, tmp_path / "b.nc"))
    assert contents(tmp_path / "out") == before


@pytest.mark.usefixtures("no_reports")
def test_strengths_may_come_a_piece_at_a_time(tmp_path):
    tags = save(TAGS, tmp_path / "tags.nc")
    for piece in (SCENE[:3], None, SCENE[3:]):
        ardask.track_rivers(tags, tmp_path / "out", data=piece if piece is None else save(piece, tmp_path / "a.nc"))
    ardask.track_rivers(tags, tmp_path / "clean", data=SCENE)
    assert_same(tmp_path / "out", tmp_path / "clean")


def test_a_finished_piece_of_one_component_may_go(tmp_path):
    data = components(SCENE)
    save(data.viwve, tmp_path / "in/u.nc")
    first = save(data.viwvn[:4], tmp_path / "in/v1.nc")
    detect(tmp_path / "in", tmp_path / "out", end="2021-02-01")
    first.unlink()
    save(data.viwvn[4:], tmp_path / "in/v2.nc")
    assert detect(tmp_path / "in", tmp_path / "out").summary.computed == 4


def test_a_step_that_is_displaced_still_counts_in_the_ranks(tmp_path):
    data = simulated()[["IVT"]]
    later = data.time.dt.hour % 6 > 0
    for piece in (data.sel(time=later), data.sel(time=~later)):
        found = ardask.detect_rivers(piece, output=tmp_path / "out", every="6h", region="ne-pacific")
    ardask.detect_rivers(data, output=tmp_path / "clean", every="6h", region="ne-pacific")
    assert len(found.landfalls)
    assert_same(tmp_path / "out", tmp_path / "clean")


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.usefixtures("no_reports")
def test_an_unusable_file_leaves_no_trace(is_first, tmp_path):
    good = save(SCENE[2:], tmp_path / "good.nc")
    bad = save((SCENE[:2, ::-1] * 100).assign_attrs(SCENE.attrs), tmp_path / "bad.nc")
    if not is_first:
        detect(good, tmp_path / "out")
    with pytest.raises(ArdaskError, match="implausible"):
        detect(bad if is_first else [bad, good], tmp_path / "out")
    detect(good, tmp_path / "out")
    detect(good, tmp_path / "clean")
    assert_same(tmp_path / "out", tmp_path / "clean")


def test_a_finer_stretch_is_refused_and_its_advice_works(tmp_path):
    data = maps(scene(24).values, SCENE.lat.values, SCENE.lon.values)
    detect(data[:20:2], tmp_path)
    with pytest.raises(ArdaskError, match=r"3 h apart, and elsewhere 6 h.*--every 6h"):
        detect(data[20:], tmp_path)
    assert len(detect(data[20:], tmp_path, every="6h").steps) == 12


def test_part_years_are_marked_with_their_counts(tmp_path):
    data = maps(
        np.tile(TAGS.values[:1, 30:50, :30], (400, 1, 1)),
        SCENE.lat.values[30:50],
        SCENE.lon.values[:30],
        TAGS.name,
        freq="1D",
    )
    ardask.track_rivers(data, tmp_path)
    found = xr.load_dataset(tmp_path / "frequency.nc")
    assert found.year_steps.values.tolist() == found.yearly_known_steps[:, 0, 0].values.tolist() == [365, 35]
    assert found.whole_year.values.tolist() == [1, 0]
    assert "2002 (35 steps, 10%)" in found.frequency.comment
    assert "2002 (35 steps, 10%)" in (tmp_path / "report.html").read_text()
    assert found.seasonal_known_steps.sel(season="DJF")[0, 0] == 125


def test_hourly_means_pair_with_snapshots_and_what_cannot_is_named(tmp_path):
    data = simulated(8)
    expected = ardask.detect_rivers(data, MODEL, tmp_path / "clean").events
    forms = {
        "": data.IVT.assign_coords(time=data.time + np.timedelta64(30, "m")),
        "implausible": data.IVT.copy(data=data.IVT * 100),
        "units 'K'": data.IVT.assign_attrs(units="K"),
    }
    for number, (cause, ivt) in enumerate(forms.items()):
        inputs = [save(data.IWV, tmp_path / "inst1.nc"), save(ivt, tmp_path / "tavg1.nc")]
        found = ardask.detect_rivers(inputs, MODEL, tmp_path / str(number))
        assert cause in str(found)
        assert found.events.equals(expected) == (not cause)


def test_broken_transport_or_daily_means_beside_tags_are_named(tmp_path):
    water = (SCENE / 20 + 5).assign_attrs(units="mm")
    broken = save(xr.Dataset({"IVT": SCENE.assign_attrs(units="K"), "IWV": water}), tmp_path / "a.nc")
    daily = SCENE.resample(time="1D").mean().assign_attrs(cell_methods="time: mean")
    for data, cause in ((broken, "units 'K'"), (daily, "daily means")):
        with pytest.raises(ArdaskError, match=cause):
            ardask.track_rivers(TAGS, tmp_path / "out", data=data)


def test_a_catalogue_of_format_2_keeps_its_region(tmp_path):
    shutil.unpack_archive(RELEASED / "format-2/tracked.zip", tmp_path)
    later = (simulated().IVT[12:] > 400).astype("i1").drop_attrs(deep=False).rename(TAGS.name)
    before = pd.read_csv(tmp_path / "events.csv", parse_dates=["start"])
    assert ardask.track_rivers(later, tmp_path).events.start[0] == before.start[0]


@pytest.mark.parametrize("name", ["levels", "levels-features"])
def test_what_the_first_revision_made_from_levels_is_redone_and_never_mixed(name, tmp_path):
    data = simulated().isel(time=slice(6))
    levels = on_levels(data.IVT, [1000, 850, 700, 500, 300])
    job = (
        Job("features")
        if name == "levels-features"
        else lambda inputs, output: ardask.detect_rivers(inputs, output=output, scheme="tempest").summary
    )
    shutil.unpack_archive(RELEASED / f"format-2/{name}.zip", out := tmp_path / "out")
    with pytest.raises(ArdaskError, match="levels from revision 1 to 2"):
        job(save(levels.isel(time=[4, 5]), tmp_path / "later.nc"), out)
    assert len(job(save(levels.isel(time=slice(4)), tmp_path / "first.nc"), out).timeline) == 6
