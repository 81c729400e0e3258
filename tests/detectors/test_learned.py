import re
import shutil
from dataclasses import replace

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import BOX, like_era5, save
from jobs import MODEL
from matplotlib.image import imread

import ardask
from ardask import ArdaskError
from ardask.catalogue.shore import Shore
from ardask.commands.tour import SAMPLE
from ardask.core.grid import Grid
from ardask.core.land import land_share
from ardask.kernels.rules import rule_levels
from ardask.models.scene import IN_TURNS


@pytest.fixture(scope="module")
def model(demo):
    return ardask.load_model(demo / "model.ardask")


@pytest.fixture(scope="module")
def month():
    return xr.load_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4").drop_encoding()


@pytest.fixture
def detect(model, tmp_path):
    def run(data, place="a", model=model, **options):
        return ardask.detect_rivers(save(data, tmp_path / place / "in.nc"), model, tmp_path / place / "out", **options)

    return run


def tags_of(catalogue):
    return xr.concat([xr.load_dataset(path).ar_binary_tag for path in catalogue.masks if "ar_tag" in path.name], "time")


def test_the_demo_has_skill_on_an_unseen_run(demo):
    steps = pd.read_csv(demo / "catalogue/steps.csv")
    truth = ardask.make_labels(SAMPLE / "unseen", rule="landfall").to_numpy() > 0
    said = steps.ar == 1
    assert (said & truth).sum() / (said | truth).sum() > truth.mean() + 0.1
    assert np.mean((steps.probability - truth) ** 2) < truth.var()
    (path,) = (demo / "catalogue").glob("*.ar_tag.*")
    ours = xr.load_dataset(path)
    theirs = xr.load_dataset(SAMPLE / "unseen/SIMULATED.tags.nc4").ar_binary_tag * ours.ar_binary_mask > 0
    assert ((ours.ar_binary_tag == 1) & theirs).sum() / ((ours.ar_binary_tag == 1) | theirs).sum() > 0.45
    assert "simulated" in (demo / "output.txt").read_text()
    assert imread(demo / "strongest.png").std() > 0.1


def test_events_partition_the_ar_steps(demo, month):
    steps, events = (pd.read_csv(demo / "catalogue" / name) for name in ("steps.csv", "events.csv"))
    inside = [steps.time.between(event.start, event.end) for event in events.itertuples()]
    assert np.any(inside, axis=0)[steps.ar == 1].all()
    assert events.ar_hours.sum() == 3 * steps.ar.sum()
    assert len(events) < (steps.ar.diff().fillna(steps.ar) == 1).sum()
    np.testing.assert_array_equal(events.duration_hours, 3 * np.sum(inside, axis=1))
    masks = xr.load_dataset(next((demo / "catalogue").glob("*.ar_tag.*"))).ar_binary_tag
    events = events.dropna(subset="landfall_lat")
    for event in events.itertuples():
        assert masks.sel(time=event.peak_time, lat=event.landfall_lat, lon=event.landfall_lon, method="nearest") == 1
        cell = month.sel(time=event.peak_time, lat=event.landfall_lat, lon=event.landfall_lon, method="nearest")
        assert pytest.approx(event.peak_iwv, abs=0.06) == cell.IWV
    assert events.ar_scale.between(0, 5).all()
    assert events.ar_scale.max() >= 1
    assert (events.length_km >= events.width_km).all()


def test_the_report_is_self_contained(demo):
    page = (demo / "catalogue/report.html").read_text()
    assert page.count('src="data:image/png') == page.count("<img") >= 9
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    headings = ("Where ARs are", "Where and when they land", "Counts by year", "The strongest")
    assert all(f"<h2>{heading}</h2>" in page for heading in headings)


@pytest.mark.usefixtures("no_reports")
def test_blocks_and_extension_change_nothing(detect, month, model, tmp_path):
    data = month.isel(time=slice(60)).drop_isel(time=[20, 21, 33])
    whole, pieces = detect(data, "whole"), detect(data, "pieces", block=7)
    save(data.isel(time=slice(30, None)), tmp_path / "grown/late.nc")
    ardask.detect_rivers(tmp_path / "grown", model, tmp_path / "grown/out", block=16)
    save(data.isel(time=slice(30)), tmp_path / "grown/early.nc")
    grown = ardask.detect_rivers(tmp_path / "grown", model, tmp_path / "grown/out")
    assert grown.summary.computed == 57  # All lie within a month, whose mean they are judged by.
    for other in (pieces, grown):
        pd.testing.assert_frame_equal(other.steps, whole.steps)
        pd.testing.assert_frame_equal(other.events, whole.events)
        xr.testing.assert_equal(tags_of(other), tags_of(whole))


def test_an_invalid_step_is_missing_everywhere_and_a_gap_to_its_neighbours(detect, month, cli, tmp_path):
    data = month.isel(time=slice(24)).copy(deep=True)
    data.IWV[10, 15, 30] = np.nan
    holed, gapped = detect(data, "holed"), detect(data.drop_isel(time=10), "gapped")
    assert (holed.folder / "steps.csv").read_text().splitlines()[11].startswith("2002-01-02T06:00:00,,,")
    np.testing.assert_array_equal(holed.steps.probability.dropna(), gapped.steps.probability)
    assert tags_of(holed).isnull().all(["lat", "lon"]).values.tolist() == [step == 10 for step in range(24)]
    labels = ardask.make_labels(holed.folder, rule="landfall")
    assert np.isnan(labels[10])
    np.testing.assert_array_equal(labels, holed.steps.ar.astype(float))


def test_masks_keep_the_inputs_grid_order_and_calendar(detect, month):
    data = month.IWV[:16]
    dates = xr.date_range("2299-12-30", periods=16, freq="3h", calendar="360_day", use_cftime=True)
    foreign = like_era5(data).assign_coords(time=dates)
    catalogue = detect(foreign, probabilities=True, name="CESM")
    assert [path.name for path in catalogue.masks][::2] == [
        f"CESM.ar_tag.ardask_v1.3hourly.{y}.nc4" for y in (2299, 2300)
    ]
    tags = tags_of(catalogue)
    for ours, theirs in zip(tags.dims, foreign.dims, strict=True):
        np.testing.assert_array_equal(tags[ours], foreign[theirs])
    np.testing.assert_array_equal(tags[:, ::-1], tags_of(detect(data.assign_coords(time=dates), "plain")))
    with netCDF4.Dataset(catalogue.masks[0]) as file:
        variable = file["ar_binary_tag"]
        assert (variable.dtype, variable.filters()["complevel"], variable.scheme) == (np.int8, 4, "ardask")
        assert file.dimensions["time"].isunlimited()
    assert len(ardask.make_labels(catalogue.folder)) == 16
    cells = xr.load_dataarray(catalogue.masks[1])
    np.testing.assert_array_equal(
        cells >= cells.threshold, tags[:8].sortby("lat").sel(lat=slice(19, 56), lon=slice(181, 251))
    )


def test_finer_input_is_converted_and_much_coarser_is_refused(detect, month):
    data = month.IWV[:40]
    hours = pd.date_range(data.time.values[0], data.time.values[-1], freq="h")
    finer = data.interp(time=hours).interp(lat=np.arange(19, 56.1, 0.5), lon=np.arange(-179, -108.9, 0.5))
    plain, converted = detect(data).steps, detect(finer, "finer").steps
    assert converted.time.tolist() == plain.time.tolist()
    assert np.abs(converted.probability - plain.probability).mean() < 0.06
    with pytest.raises(ArdaskError, match=r"features --resolution 2\.25"):
        detect(data[:, ::2, ::2], "coarse")
    with pytest.raises(ArdaskError, match="--every 6h"):
        detect(data[::2], "sparse")


def test_the_remedy_for_coarse_input_works_from_step_labels_alone(detect, month, tmp_path):
    ardask.write_features(SAMPLE / "training", tmp_path / "f.zarr", resolution=2.25)
    labels = ardask.make_labels(SAMPLE / "training", rule="landfall")
    coarse = ardask.train_model(
        tmp_path / "f.zarr", labels, tmp_path / "m", every="6h", effort=0.5, protocol="published"
    )
    scores = coarse.training.scores
    assert scores["blocked"]["average_precision"]["value"] > coarse.training.prevalence + 0.1
    assert "published" in scores
    catalogue = detect(month.IWV[::2, ::2, ::2], model=tmp_path / "m")
    assert (catalogue.masks, catalogue.steps.probability.notna().sum()) == ([], 124)
    assert not {"length_km", "ar_scale"} & set(catalogue.events)


@pytest.mark.parametrize("method", ["knn", "muszynski", "climatology"])
def test_any_method_gives_what_it_gives_on_stored_features(method, demo, detect, month):
    classical = ardask.train_model(demo / "features.zarr", SAMPLE / "training", method=method, rule="landfall")
    features = ardask.extract_features(month.IWV[:30]).compute()
    expected = classical.probability(features, ardask.core.timeline.Timeline.from_dates(features.time))
    np.testing.assert_allclose(detect(month.IWV[:30], model=classical, block=8).steps.probability, expected, atol=1e-5)


def test_other_files_and_other_models_are_refused(demo, detect, month, tmp_path):
    first = detect(month.IWV[:8])
    other = ardask.train_model(demo / "features.zarr", SAMPLE / "training", method="climatology", rule="landfall")
    with pytest.raises(ArdaskError, match="another model"):
        detect(month.IWV[:8], model=other)
    assert (first.folder / "steps.csv").exists()
    save(month, tmp_path / "b/out/events.csv")
    with pytest.raises(ArdaskError, match="choose another output"):
        detect(month.IWV[:8], "b")


def test_a_failed_extension_does_not_read_as_finished(detect, month, model, tmp_path):
    folder = detect(month.IWV[:8]).folder
    theirs = shutil.copy(next(folder.glob("*.ar_tag.*")), folder / "OTHER.ar_tag.ardask_v1.3hourly.2002.nc4")
    (tmp_path / "a/broken.nc").touch()
    with pytest.raises(ArdaskError, match="zero bytes"):
        ardask.detect_rivers(tmp_path / "a", model, folder)
    assert sorted(path.name for path in folder.glob("steps*")) == ["steps.outdated.csv"]
    ardask.detect_rivers(tmp_path / "a/in.nc", model, folder, name="NEW")
    assert sorted(path.name[:5] for path in folder.glob("*.ar_tag.*")) == ["NEW.a", theirs.name[:5]]


def test_a_record_with_no_valid_step_points_to_fill(detect, month):
    with pytest.raises(ArdaskError, match="ardask fill"):
        detect(month.IWV[:4].where(month.lat < 50))


def test_a_satellite_sees_landfalls_off_a_shore_that_it_is_blind_to(month, model, tmp_path):
    shore = Shore.of(Grid(month.lat.values, month.lon.values))
    blind = np.isin(np.arange(month.IWV[0].size), shore.cells).reshape(month.IWV[0].shape)
    ardask.fill_archive(month.IWV[80:90].where(~blind), tmp_path / "filled.zarr")
    catalogue = ardask.detect_rivers(tmp_path / "filled.zarr", model, tmp_path / "out")
    assert len(catalogue.landfalls)
    for one in catalogue.landfalls.itertuples():
        assert tags_of(catalogue).sel(time=one.peak_time, lat=one.lat, lon=one.lon) == 1
        assert one.peak_iwv > 15


@pytest.mark.parametrize("factor", [0.9, 1.3])
def test_a_uniformly_moister_climate_changes_nothing(factor, demo, detect, month):
    plain, scaled = pd.read_csv(demo / "catalogue/steps.csv"), detect((month.IWV * factor).rename("IWV"))
    assert (scaled.steps.ar != plain.ar).mean() < 0.01
    assert "amounts" not in str(scaled)


@pytest.mark.parametrize("rule", ["landfall", "both", "linked"])
@pytest.mark.usefixtures("no_reports")
def test_a_step_is_an_ar_exactly_when_its_mask_meets_the_rule(rule, detect, model, month):
    finer = month.IWV[60:140].interp(lat=np.arange(19, 56.1, 0.5), lon=np.arange(-179, -108.9, 0.625))
    # At the model's own threshold no mask reaches the source, so this one lets about half of the steps meet the rule.
    cells = ardask.tag_rivers(month.IWV[60:140], model=model, probabilities=True).ar_probability.compute()
    anchors = model.region.anchors(Grid(cells.lat.values, cells.lon.values))
    footprint = replace(model.footprint, threshold=float(np.median(rule_levels(cells.values, *anchors, rule))))
    catalogue = detect(finer, model=replace(model, footprint=footprint, training=replace(model.training, rule=rule)))
    np.testing.assert_array_equal(catalogue.steps.ar, ardask.make_labels(catalogue.folder, rule=rule))
    assert 10 < catalogue.steps.ar.sum() < 70


def test_a_model_of_amounts_sets_the_inputs_mean_beside_its_own(detect, month):
    catalogue = detect((month.IWV[:8] * 1.3).rename("IWV"), model=MODEL)
    mean = 1.3 * float(month.IWV[:8].sel(BOX).mean())
    for text in (str(catalogue), (catalogue.folder / "report.html").read_text()):
        assert re.search(rf"Mean IWV is {mean:.1f} kg m-2 here, against \d+\.\d in its training data", text)


def test_labels_of_an_absolute_scheme_keep_the_amounts(demo):
    labels = ardask.make_labels(xr.open_dataset(SAMPLE / "training/SIMULATED.tags.nc4"), rule="landfall")
    tags = xr.open_dataset(SAMPLE / "training/SIMULATED.tags.nc4").ar_binary_tag.assign_attrs(scheme="ardask_tempest")
    assert ardask.make_labels(tags).scheme == "ardask_tempest"
    trained = ardask.train_model(demo / "features.zarr", labels.assign_attrs(scheme="ardask_tempest"), effort=0.01)
    assert not trained.is_relative


def test_one_model_serves_the_sea_alone_but_not_a_corner_of_it(demo, model, month, tmp_path):
    land = land_share(Grid(month.lat.values, month.lon.values)) > 0.5
    ardask.fill_archive(month.IWV.where(~land), tmp_path / "sea.zarr")
    at_sea = ardask.detect_rivers(tmp_path / "sea.zarr", model, tmp_path / "sea").steps.ar
    assert (at_sea == pd.read_csv(demo / "catalogue/steps.csv").ar).mean() > 0.85
    with pytest.raises(ArdaskError, match="has learnt to do without 0%"):
        ardask.detect_rivers(tmp_path / "sea.zarr", MODEL, tmp_path / "old")
    ardask.fill_archive(month.IWV[:8].where(month.lon > -130), tmp_path / "corner.zarr")
    with pytest.raises(ArdaskError, match=r"never sees 7.% of the box"):
        ardask.detect_rivers(tmp_path / "corner.zarr", model, tmp_path / "corner")


def test_means_and_snapshots_are_told_apart_and_the_remedy_works(demo, detect, month):
    means = month.IWV.resample(time="1D").mean().assign_attrs(cell_methods="time: mean")
    with pytest.raises(ArdaskError, match=r"holds daily means.*--daily-means"):
        detect(means)
    trained = ardask.train_model(
        demo / "features.zarr", SAMPLE / "training", rule="landfall", daily_means=True, effort=0.3
    )
    catalogue = detect(means, model=trained)
    assert (len(catalogue.steps), "daily means" in str(catalogue)) == (31, True)
    assert trained.training.scores["blocked"]["average_precision"]["value"] > trained.training.prevalence
    with pytest.raises(ArdaskError, match="learnt from daily means"):
        detect(month.IWV[:16], "snapshots", model=trained)
    with pytest.raises(ArdaskError, match="no AR can be found in monthly means"):
        detect(means[:3].assign_coords(time=pd.date_range("2002", periods=3, freq="MS")), "monthly")


def test_a_change_of_cadence_is_refused_and_gaps_are_counted(detect, month):
    with pytest.raises(ArdaskError, match=r"from 2002-01-06T00:00:00 to .* 6 h apart.*--every 6h"):
        detect(month.IWV[[*range(40), *range(40, 60, 2)]])
    assert "2 gaps, of 3 steps in all" in str(detect(month.IWV[:16].drop_isel(time=[3, 4, 9])))


def test_networks_that_take_turns_weigh_the_same(model, month):
    """Where nothing moves, every step's answer is the mean of all the networks'."""
    still = month.IWV[[20] * 14].assign_coords(time=month.time[:14])
    arrays = model.scorer.arrays
    together = replace(
        model, scorer=replace(model.scorer, arrays=arrays | {"groups": np.setdiff1d(arrays["groups"], [IN_TURNS])})
    )
    assert IN_TURNS in arrays["groups"]
    for steps, middle in ((still, slice(5, 9)), (still[:1], slice(None))):
        one, other = (
            ardask.tag_rivers(steps, model=each, probabilities=True).ar_probability[middle]
            for each in (model, together)
        )
        np.testing.assert_allclose(one, other, atol=0.005)
