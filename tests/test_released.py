"""What a release wrote, from six simulated steps, must open in every later one. Never remake these files."""

import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save
from jobs import RELEASED, Job, simulated

import ardask
from ardask import ArdaskError
from ardask.commands.tour import SAMPLE
from ardask.engine.chunks import ChunkedArray

RELEASES = pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda one: one.name)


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


@RELEASES
@pytest.mark.parametrize(("name", "job"), [("catalogue", Job("detect")), ("filled", Job("fill"))])
def test_stores_with_context_open_extend_and_know_their_dataset(release, name, job, tmp_path):
    data = simulated(8).copy(deep=True)
    if name == "filled":
        data.IWV[:, -3:, -3:] = data.IWV[2, 5:12, 10:30] = np.nan
    shutil.unpack_archive(release / f"{name}.zip", out := tmp_path / "out")
    before = xr.open_zarr(job.store(out)).compute()
    if name == "filled":
        assert ardask.extract_features(out).valid.all()
    with pytest.raises(ArdaskError, match="another dataset"):
        job(save(data + 1, tmp_path / "other.nc"), out)
    assert job(save(data.isel(time=[6, 7]), tmp_path / "a.later.nc"), out).kept == 6
    if name == "catalogue" and release.name != "format-1":
        job(save(data, tmp_path / "both/a.nc"), tmp_path / "both/out")
        job.assert_same(out, tmp_path / "both/out", 1e-6)
    else:
        # Neither the maps nor their features are in a catalogue of format 1, so its steps stay as they were.
        kept = list(before.keys() - {"landfall", "shore_ivt"})
        after = xr.open_zarr(job.store(out)).isel(time=slice(6)).reset_coords()
        xr.testing.assert_allclose(
            after[kept].compute(), before.reset_coords()[kept], atol=0 if name == "catalogue" else 1.5, rtol=0
        )
    if name == "catalogue":
        assert pd.read_csv(out / "objects.csv").time.nunique() == 8
    job(save(data, tmp_path / "a.nc"), out)
    job(tmp_path / "a.nc", tmp_path / "clean")
    job.assert_same(out, tmp_path / "clean", 1e-6)


@RELEASES
def test_a_feature_store_knows_its_dataset(release, steps, tmp_path):
    shutil.unpack_archive(release / "features.zip", store := tmp_path / "f.zarr")
    with pytest.raises(ArdaskError, match="another dataset"):
        ardask.write_features(steps + 1, store)
    assert ardask.write_features(steps, store).kept == 0


@RELEASES
def test_an_event_whose_files_are_gone_keeps_its_strength(release, tmp_path):
    shutil.unpack_archive(release / "catalogue.zip", tmp_path)
    before = pd.read_csv(tmp_path / "events.csv")
    Job("detect")(simulated().isel(time=[15, 16]), tmp_path)
    columns = ["start", "end", "landfall_lat", "peak_iwv"]
    columns += ["ar_scale"] if release.name == "format-1" else []  # Later ones know that the gap could change it.
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "events.csv")[columns][:1], before[columns], check_dtype=False)


@pytest.mark.parametrize("name", ["tempest", "tracked"])
def test_catalogues_of_format_2_extend_without_their_files(name, tmp_path):
    ivt = simulated()[["IVT"]]
    tags = xr.load_dataset(SAMPLE / "unseen/SIMULATED.tags.nc4").drop_encoding().sel(time=ivt.time)

    def run(steps, output, **options):
        data = save(ivt.isel(time=steps), tmp_path / "ivt/a.nc")
        if name == "tempest":
            return ardask.detect_rivers(data, output=output, **options)
        masks = save(tags.isel(time=steps), tmp_path / "tags/a.nc")
        return ardask.track_rivers(masks, output, data=data, region="ne-pacific")

    shutil.unpack_archive(RELEASED / f"format-2/{name}.zip", out := tmp_path / "out")
    assert run(slice(12, None), out).summary.kept == 12
    run(slice(None), tmp_path / "clean", scheme="tempest", probabilities=True)
    # Format 2 kept no IVT cell by cell.
    Job("scheme").assert_same(out, tmp_path / "clean", but=["mean_ivt", "seasonal_mean_ivt", "mean_ivt_steps"])
    run(slice(None), out)
    Job("scheme").assert_same(out, tmp_path / "clean")


@RELEASES
@pytest.mark.parametrize("writes", [0, 1, 3, 4])
def test_an_upgrade_may_be_killed(release, writes, tmp_path, monkeypatch):
    job, later, write, done = Job("detect"), simulated().isel(time=[6, 7]), ChunkedArray._write, []
    for name in ("out", "clean"):
        shutil.unpack_archive(release / "catalogue.zip", tmp_path / name)

    def dying(*arguments):
        if len(done) == writes:
            raise KeyboardInterrupt
        done.append(write(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(ChunkedArray, "_write", dying)
        with pytest.raises(KeyboardInterrupt):
            job(later, tmp_path / "out")
    assert job(later, tmp_path / "out").kept == job(later, tmp_path / "clean").kept == 6
    job.assert_same(tmp_path / "out", tmp_path / "clean")
