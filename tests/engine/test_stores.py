"""A store never loses, mixes or worsens a finished step, and nobody's files are replaced."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import BOX, save, weather
from jobs import JOBS, MODEL, contents, simulated

import ardask
from ardask import ArdaskError
from ardask.commands.tour import SAMPLE
from ardask.fields import cube
from ardask.formats.stores import read_attributes

FEATURES, DETECT, FILL, _ = JOBS
EVERY_JOB = pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)


def part(job, folder, first, last, name="SIM"):
    return save(job.data.isel(time=slice(first, last)), folder / f"{name}_{first}.nc")


def test_another_dataset_leaves_a_catalogue_and_its_masks_alone(tmp_path):
    data, out = simulated().IWV, tmp_path / "out"
    DETECT(save(data[:6].rename("TQV"), tmp_path / "MERRA2_100.nc4"), out)
    before = contents(out)
    for steps in (data[:6], data[6:]):
        with pytest.raises(ArdaskError, match=r"another dataset.*variable prw, not tqv"):
            DETECT(save(steps.rename("prw") + 1, tmp_path / "prw_CESM2.nc"), out)
    assert contents(out) == before


@pytest.mark.parametrize("names", [("prw_r1i1p1f1.nc", "prw_r2i1p1f1.nc"), ("one.nc", "two.nc")])
def test_another_member_of_equal_size_and_time_is_refused(names, tmp_path):
    first, second = (save(weather(seed=seed), tmp_path / name) for seed, name in enumerate(names))
    os.utime(second, ns=(first.stat().st_atime_ns, first.stat().st_mtime_ns))
    assert first.stat().st_size == second.stat().st_size
    FEATURES(first, tmp_path / "out")
    with pytest.raises(ArdaskError, match="another dataset"):
        FEATURES(second, tmp_path / "out")


def test_files_of_two_members_are_not_one_record(tmp_path):
    for number, year in enumerate(("1980", "1981")):
        save(weather(start=year).to_dataset().assign_attrs(variant_label=f"r{number}i1p1f1"), tmp_path / f"{year}.nc")
    with pytest.raises(ArdaskError, match="the ensemble members r0i1p1f1, r1i1p1f1"):
        ardask.open_archive(tmp_path)


@EVERY_JOB
def test_moved_files_are_not_computed_again(job, tmp_path):
    job(part(job, tmp_path / "a", 0, 6), tmp_path / "out")
    assert job(part(job, tmp_path / "b", 0, 6), tmp_path / "out").computed == 0


@pytest.mark.parametrize(
    "victim", ["time/c.0", "zarr.json", "time/zarr.json", "ledger/entries/zarr.json", "ledger/entries/c.0.0", "ledger"]
)
def test_damaged_metadata_costs_no_step(victim, tmp_path):
    out = tmp_path / "out"
    FEATURES(old := part(FEATURES, tmp_path, 0, 9), out, block=4)
    FEATURES([old, part(FEATURES, tmp_path, 9, 18)], tmp_path / "clean")
    old.unlink()
    for path in [out / victim] if (out / victim).is_file() else (out / victim).rglob("*.*"):
        path.write_bytes(path.read_bytes()[:9])
    assert FEATURES(tmp_path / "SIM_9.nc", out).kept == 9
    FEATURES.assert_same(out, tmp_path / "clean")


def test_lost_steps_are_named_until_they_are_forgotten(in_process, tmp_path):
    out = tmp_path / "out"
    FEATURES(part(FEATURES, tmp_path, 0, 9), out, block=4)
    (out / "image_h0/c.1.0.0").write_bytes(b"x")
    later = part(FEATURES, tmp_path, 9, 18)
    assert "2002-01-11T12:00:00 to 2002-01-11T21:00:00" in in_process("features", later, "-o", out, ok=False).stderr
    with pytest.raises(ArdaskError, match="4 finished steps are damaged"):
        FEATURES(later, out)
    with pytest.raises(ArdaskError, match="unfinished"):
        ardask.open_features(out)
    in_process("features", later, "-o", out, "--forget-lost")
    expected = ardask.extract_features(simulated().drop_isel(time=range(4, 8)))
    xr.testing.assert_equal(ardask.open_features(out).compute(), expected.compute())


@EVERY_JOB
def test_a_finished_step_survives_a_bad_download(job, tmp_path):
    paths = [
        save(job.data.isel(time=[step]), tmp_path / f"in/ARTMIP_MERRA_2D_20020111_{3 * step:02}.nc")
        for step in range(4)
    ]
    job(tmp_path / "in", tmp_path / "out")
    shutil.copytree(tmp_path / "out", tmp_path / "clean")
    paths[1].write_text("<html>Sign in</html>")
    with pytest.raises(ArdaskError, match="login page"):
        job(tmp_path / "in", tmp_path / "out")
    save(job.data.isel(time=[1]).where(job.data.lat < 40), paths[1])
    with pytest.raises(ArdaskError, match="has lost cells"):
        job(tmp_path / "in", tmp_path / "out")
    paths[1].unlink()
    assert job(tmp_path / "in", tmp_path / "out").computed == 0
    job.assert_same(tmp_path / "out", tmp_path / "clean")


@pytest.mark.parametrize(("job", "redone"), [(FEATURES, 1), (DETECT, 6)])
def test_a_step_appended_to_a_zarr_input_redoes_only_what_it_bears_on(job, redone, tmp_path):
    options = {"consolidated": False, "store": tmp_path / "in.zarr"}
    job.data.isel(time=slice(17)).chunk(time=5).to_zarr(**options)
    job(tmp_path / "in.zarr", tmp_path / "out")
    job.data.isel(time=[17]).to_zarr(append_dim="time", **options)
    assert job(tmp_path / "in.zarr", tmp_path / "out").computed == redone
    (job.data.isel(time=[17]) + 1).drop_vars(["lat", "lon"]).to_zarr(region={"time": slice(17, 18)}, **options)
    assert job(tmp_path / "in.zarr", tmp_path / "out").computed == redone


@pytest.mark.parametrize("filled_first", [False, True])
def test_raw_and_filled_steps_together_keep_their_own_shares(filled_first, tmp_path):
    raw, gappy = (slice(9, 18), slice(9)) if filled_first else (slice(9), slice(9, 18))
    FILL(FILL.data.isel(time=gappy), tmp_path / "in/filled.zarr")
    save(simulated().isel(time=raw), tmp_path / "in/raw.nc")
    features = ardask.extract_features(tmp_path / "in").compute()
    assert features.valid.all()
    assert (features.filled_share[gappy] > 0.1).all()
    assert (features.filled_share[raw] == 0).all()
    taken_out = ardask.extract_features(xr.open_zarr(tmp_path / "in/filled.zarr")["IWV"])
    xr.testing.assert_equal(taken_out.compute(), features.isel(time=gappy))


def test_each_file_is_judged_by_itself(tmp_path):
    data, names = weather(), ["atmosphere_mass_content_of_water_vapor", "precipitation_amount"]
    for name, steps, order in (("a.nc", data[:2], 1), ("b.nc", data[2:], -1)):
        variables = [steps.assign_attrs(standard_name=names[0]), (steps / 2).assign_attrs(standard_name=names[1])]
        save(xr.Dataset(dict(zip("xy", variables[::order], strict=True))), tmp_path / name)
    xr.testing.assert_equal(ardask.open_archive(tmp_path).compute(), data.sel(BOX))
    path = save(data.rename("x"), tmp_path / "c.nc")
    with pytest.raises(ArdaskError, match="none of its variables"):
        ardask.open_archive(path)
    save(data.rename("x").assign_attrs(standard_name=names[0]), path)
    assert len(ardask.open_archive(path)) == 4


def test_only_what_a_command_wrote_is_replaced(in_process, tmp_path):
    tags, maps = SAMPLE / "unseen/SIMULATED.tags.nc4", save(weather(), tmp_path / "a.nc")
    for command, source, name, mine in (("labels", tags, "l.csv", b"time,ar\n"), ("plot", maps, "p.pdf", b"%PDF-1.4")):
        output = tmp_path / name
        for _ in range(2):
            in_process(command, source, "-o", output)
        for content in (mine, output.read_bytes() + b"2003-01-01,1\n"):
            output.write_bytes(content)
            assert "as ardask wrote it" in in_process(command, source, "-o", output, ok=False).stderr
            assert output.read_bytes() == content


def test_a_filled_table_spares_the_flags_of_another(tmp_path):
    table = pd.DataFrame({"a": [1, np.nan, 3]}, pd.date_range("2020", periods=3))
    for _ in range(2):
        ardask.fill_table(table, tmp_path / "out.csv", "linear")
    before = contents(tmp_path)
    with pytest.raises(ArdaskError, match=r"out\.flags\.csv: exists"):
        ardask.fill_table(table.shift(), tmp_path / "out.tsv", "linear")
    assert contents(tmp_path) == before


def test_a_catalogue_keeps_its_model(in_process, tmp_path):
    model, out = shutil.copy(MODEL, tmp_path / "model"), tmp_path / "out"
    ardask.detect_rivers(early := part(DETECT, tmp_path, 0, 9), model, out)
    shutil.copy(MODEL.with_name("boosting.model"), model)
    with pytest.raises(ArdaskError, match="leave out --model"):
        ardask.detect_rivers(late := part(DETECT, tmp_path, 9, 18), model, out)
    with pytest.raises(ArdaskError, match="its catalogue is extended with"):
        ardask.train_model("features.zarr", "labels.csv", out / "catalogue.model")
    in_process("detect", late, "-o", out)
    DETECT([early, late], tmp_path / "clean")
    DETECT.assert_same(out, tmp_path / "clean")


def test_a_bug_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cube, "find_layout", lambda *_: {}["bug"])
    with pytest.raises(KeyError, match="bug"):
        ardask.open_archive(save(weather(), tmp_path / "a.nc"))


def test_results_record_their_making(tmp_path):
    path = part(DETECT, tmp_path, 0, 6)
    catalogue = ardask.detect_rivers(path, MODEL, tmp_path / "out")
    store, mask = read_attributes(tmp_path / "out/detections.zarr"), xr.load_dataset(catalogue.masks[0]).attrs
    model, page = ardask.load_model(MODEL), (tmp_path / "out/report.html").read_text()
    assert (store["inputs"], mask["input"]) == ([str(path)], str(path))
    assert store["ardask_version"] == mask["ardask_version"]
    assert (mask["rule"], mask["cell_threshold"]) == (model.training.rule, model.footprint.threshold)
    assert all(model.fingerprint in text for text in (json.dumps(store), mask["model"], page))
    assert all(text in page for text in (str(path), f"ardask {store['ardask_version']}"))
