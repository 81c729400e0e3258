import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr
from archives import LAT, LON, save, save_artmip, weather
from hypothesis import given, settings
from hypothesis import strategies as st

import ardask
from ardask import ArdaskError

DATA = weather(20, lat=LAT[54:75], lon=LON[:30])


def assert_store_holds(store, data):
    xr.testing.assert_equal(xr.open_zarr(store).compute(), ardask.extract_features(data).compute())


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


@settings(max_examples=12)
@given(st.lists(st.sets(st.integers(0, 19), min_size=1), min_size=2, max_size=3), st.integers(3, 8))
def test_any_order_of_runs_computes_each_step_once(tmp_path_factory, artmip_files, runs, block):
    store = tmp_path_factory.mktemp("store")
    stored = set()
    for steps in runs:
        summary = ardask.write_features([artmip_files[step] for step in steps], store, block=block)
        assert (summary.computed, summary.kept) == (len(steps - stored), len(stored - steps))
        stored |= steps
    assert_store_holds(store, DATA[sorted(stored)])


@pytest.fixture(scope="module")
def artmip_files(tmp_path_factory):
    return save_artmip(DATA, tmp_path_factory.mktemp("artmip"))


def test_a_changed_file_is_redone_and_nothing_else(tmp_path):
    save_artmip(DATA, tmp_path)
    store = tmp_path / "f.zarr"
    ardask.write_features(tmp_path, store, block=8)
    before = contents(store / "image_h0")
    changed = DATA.copy()
    changed[9] += 3
    save_artmip(changed[[9]], tmp_path)
    assert ardask.write_features(tmp_path, store).computed == 1
    assert [path.name for path, now in contents(store / "image_h0").items() if now != before[path]] == ["c.1.0.0"]
    assert_store_holds(store, changed)


def test_a_late_file_takes_over_its_bin(artmip_files, tmp_path):
    ardask.write_features(artmip_files[1:], tmp_path, every="6h")
    ardask.write_features(artmip_files, tmp_path, every="6h")
    assert_store_holds(tmp_path, DATA[::2])


@pytest.mark.parametrize("options", [{"step": 0.5}, {"every": "6h"}, {"resolution": 5}])
def test_other_parameters_are_refused(artmip_files, options, tmp_path):
    ardask.write_features(artmip_files, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ArdaskError, match=f"different parameters: another {next(iter(options))}"):
        ardask.write_features(artmip_files, tmp_path, **options)
    assert contents(tmp_path) == before


def test_another_grid_or_region_is_refused(tmp_path):
    path = save(weather(), tmp_path / "a.nc")
    ardask.write_features(path, tmp_path / "f.zarr")
    with pytest.raises(ArdaskError, match="another grid"):
        ardask.write_features(save(weather()[:, ::2], tmp_path / "b.nc"), tmp_path / "f.zarr")
    with pytest.raises(ArdaskError, match="another region"):
        ardask.write_features(path, tmp_path / "f.zarr", "chile")


def test_an_output_that_holds_something_else_is_left_alone(artmip_files, tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis/draft.tex").write_text("mine")
    DATA.to_zarr(tmp_path / "mine.zarr", consolidated=False)
    before = contents(tmp_path)
    for output in ("thesis", "thesis/draft.tex", "mine.zarr"):
        with pytest.raises(ArdaskError, match="exists and is not a store of features"):
            ardask.write_features(artmip_files, tmp_path / output)
    assert contents(tmp_path) == before


def test_an_unreadable_file_is_named_and_the_rest_finishes(in_process, tmp_path):
    paths = save_artmip(DATA, tmp_path / "in")
    paths[0].write_bytes(b"")
    store = tmp_path / "f.zarr"
    assert str(paths[0]) in in_process("features", tmp_path / "in", "-o", store, ok=False).stderr
    assert xr.open_zarr(store).valid.values.tolist() == [False] + [True] * 19
    with pytest.raises(ArdaskError, match="unfinished"):
        ardask.open_features(store)
    paths[0].unlink()
    assert ardask.write_features(tmp_path / "in", store).computed == 0
    assert_store_holds(store, DATA[1:])


@pytest.mark.parametrize("chunk", ["image_h1/c.1.0.0", "valid/c.2", "ledger/entries/c.0.0", "time/c.0", "lat/c.0"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_bytes(path.read_bytes()[::-1])])
def test_a_damaged_chunk_is_noticed_and_repaired(artmip_files, chunk, damage, tmp_path):
    ardask.write_features(artmip_files, tmp_path, block=8)
    damage(tmp_path / chunk)
    with pytest.raises(ArdaskError, match=f"{chunk} is missing or damaged"):
        ardask.open_features(tmp_path)
    assert ardask.write_features(artmip_files, tmp_path).computed <= (20 if "time" in chunk else 8)
    assert_store_holds(tmp_path, DATA)


class Killed(BaseException):
    pass


def test_stopping_before_any_rename_of_an_insertion_loses_nothing(artmip_files, tmp_path, monkeypatch):
    """Every file of a store appears by a rename, so these are all the states that a kill can leave."""
    first, kept = tmp_path / "first", artmip_files[3:6]
    ardask.write_features(kept, first, block=4)
    clean = ardask.extract_features(DATA[1:6]).compute()
    real, left = os.replace, [np.inf]

    def replace(source, target):
        left[0] -= 1
        if left[0] < 0:
            raise Killed
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    left[0] = 10_000
    ardask.write_features(artmip_files[1:3], shutil.copytree(first, tmp_path / "counted"))
    for moment in range(2, 10_000 - left[0], 5):
        store = shutil.copytree(first, tmp_path / str(moment))
        left[0] = moment
        with pytest.raises(Killed):
            ardask.write_features(artmip_files[1:3], store)
        assert not xr.open_zarr(store).data_vars
        left[0] = np.inf
        ardask.write_features(artmip_files[1:3], store)
        xr.testing.assert_equal(xr.open_zarr(store).compute(), clean)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_copy_saved_by_xarray_is_read_but_never_written(artmip_files, tmp_path):
    ardask.write_features(artmip_files, tmp_path / "f.zarr")
    xr.open_zarr(tmp_path / "f.zarr").isel(time=slice(5)).drop_encoding().to_zarr(tmp_path / "copy.zarr")
    assert ardask.open_features(tmp_path / "copy.zarr").valid.sum() == 5
    with pytest.raises(ArdaskError, match="that ardask wrote"):
        ardask.write_features(artmip_files, tmp_path / "copy.zarr")


def test_a_later_format_is_refused(artmip_files, tmp_path):
    ardask.write_features(artmip_files, tmp_path)
    root = json.loads((tmp_path / "zarr.json").read_text())
    root["attributes"]["format_version"] += 1
    (tmp_path / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(ArdaskError, match="upgrade ardask"):
        ardask.open_features(tmp_path)
