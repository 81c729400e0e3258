"""Steps of an older revision stay readable, are redone from their files, and never mix with newer ones."""

import shutil
from pathlib import Path

import pytest
import xarray as xr
from archives import save
from jobs import RELEASED, Job, simulated

import ardask
from ardask import ArdaskError
from ardask.core.revisions import REVISIONS
from ardask.engine import store

IVT = simulated()[["IVT"]]
OPTIONS = {"every": "6h", "region": "ne-pacific"}


@pytest.fixture
def old(tmp_path):
    """0.2.0's catalogue of reid, on the first 12 steps."""
    shutil.unpack_archive(RELEASED / "format-2/reid.zip", tmp_path / "old")
    return tmp_path / "old"


def public(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def assert_as_clean(folder, data, tmp_path):
    path = save(data, tmp_path / "clean-input/a.nc")
    ardask.detect_rivers(path, output=tmp_path / "clean", scheme="reid", ids=True, **OPTIONS)
    Job("scheme").assert_same(folder, tmp_path / "clean")
    assert xr.load_dataset(next(folder.glob("*.ar_tag.*"))).revisions == "reid 2"


def test_all_the_files_redo_it_in_its_own_scheme(old, tmp_path):
    before = xr.load_dataset(next(old.glob("*.ar_tag.*")))
    assert ardask.detect_rivers(save(IVT, tmp_path / "a.nc"), output=old, **OPTIONS).summary.computed == 9
    assert_as_clean(old, IVT, tmp_path)
    after = xr.load_dataset(next(old.glob("*.ar_tag.*")))
    assert (after.ar_binary_tag != before.ar_binary_tag).any()


def test_it_stays_as_it_was_until_every_step_is_redone(old, tmp_path):
    before = public(old)
    for part, left in ((slice(12, 18), "6 steps, 2002-01-11T00:00:00 to 2002-01-12T06"), (slice(6), "3 steps")):
        with pytest.raises(ArdaskError, match=f"(?s)made by ardask 0.2.0.*reid from revision 1 to 2.*redo: {left}"):
            ardask.detect_rivers(save(IVT.isel(time=part), tmp_path / "a.nc"), output=old, **OPTIONS)
        assert public(old) == before
        assert xr.open_zarr(old / "detections.zarr").ardask_version == "0.2.0"
    assert ardask.make_labels(old, rule="landfall").sum() == 5
    ardask.plot_rivers(IVT, catalogue=old, track=1)
    ardask.detect_rivers(save(IVT.isel(time=slice(6, 12)), tmp_path / "a.nc"), output=old, **OPTIONS)
    assert_as_clean(old, IVT, tmp_path)


def test_another_dataset_does_not_replace_it(old):
    before = public(old)
    with pytest.raises(ArdaskError, match="another dataset"):
        ardask.detect_rivers(1.1 * IVT, output=old, **OPTIONS)
    assert public(old) == before


@pytest.mark.parametrize("moves", [0, 3, 20])
def test_a_kill_while_the_successor_moves_in(old, moves, tmp_path, monkeypatch):
    path, replace, done = save(IVT, tmp_path / "a.nc"), store.os.replace, []

    def dying(source, target):
        if old / "detections.zarr/.next" in Path(source).parents:
            if len(done) == moves:
                raise KeyboardInterrupt
            done.append(source)
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(store.os, "replace", dying)
        with pytest.raises(KeyboardInterrupt):
            ardask.detect_rivers(path, output=old, **OPTIONS)
    assert not (old / "steps.csv").exists()
    ardask.detect_rivers(path, output=old, **OPTIONS)
    assert_as_clean(old, IVT, tmp_path)


def test_a_recipe_has_a_revision_and_a_later_one_is_refused(tmp_path, monkeypatch):
    parts = xr.Dataset({"uIVT": 0.6 * IVT.IVT, "vIVT": 0.8 * IVT.IVT})
    path, out = save(parts, tmp_path / "a.nc"), tmp_path / "out"
    ardask.detect_rivers(path, output=out)
    with monkeypatch.context() as patch:
        patch.setitem(REVISIONS, "components", 7)
        with pytest.raises(ArdaskError, match="components from revision 1 to 7"):
            ardask.detect_rivers(parts.isel(time=slice(3)), output=out)
        assert (
            xr.load_dataset(ardask.detect_rivers(path, output=out).masks[0]).revisions == "persistence 1, components 7"
        )
    with pytest.raises(ArdaskError, match="later release"):
        ardask.detect_rivers(path, output=out)
