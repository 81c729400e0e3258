"""Objects, tracks and landfalls, on drawn and scripted masks and on real catalogues."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import LAT, LON, maps, off_oregon, transport
from drawings import MERRA, band
from oracles import cell_areas, periodic_labels

import ardask
from ardask.catalogue import tracks
from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.kernels import runs

TABLES = ("objects", "tracks", "landfalls", "steps")


def test_a_band_has_its_place_and_bearing_across_the_date_line(tmp_path):
    mask = band(MERRA, -6.36, 173.6, 45, 2000, 400, 0)
    (one,) = ardask.track_rivers(maps([mask], MERRA.lat, MERRA.lon, "ar_binary_tag"), tmp_path).objects.itertuples()
    assert (one.lat, abs(one.lon), one.orientation_deg) == pytest.approx((0, 180, 45), abs=1)


def scripted(*steps):
    """Each step is a row of cells, in the open South Pacific."""
    tags = np.zeros((len(steps), 5, 24), "f4")
    for step, text in enumerate(steps):
        tags[step, 2, 2 : 2 + len(text)] = [cell == "#" for cell in text]
        tags[step] += np.nan if text == "?" else 0
    return maps(tags, np.arange(-50.0, -45), np.arange(-140.0, -116), "ar_binary_tag")


@pytest.mark.parametrize("block", [1, 3, 64])
def test_merges_splits_and_gaps(block, tmp_path, monkeypatch):
    monkeypatch.setattr(tracks, "_STRETCH", block)
    tags = scripted("", "####..##....#", ".#######....#", "##..####", "##..####", "?", "##", "##", "##", "##", "")
    catalogue = ardask.track_rivers(tags.drop_isel(time=8), tmp_path, block=block, ids=True)
    found = catalogue.tracks[["track", "family", "duration_hours", "split_from", "merged_into", "cut_short"]]
    assert found.fillna(0).to_numpy().tolist() == [
        [1, 1, 12, 0, 0, 1],
        [2, 1, 3, 0, 1, 0],
        [3, 2, 6, 0, 0, 0],
        [4, 1, 6, 1, 0, 1],
        [5, 3, 6, 0, 0, 1],
        [6, 4, 3, 0, 0, 1],
    ]
    assert catalogue.steps.ar.fillna(9).tolist() == [0, 1, 1, 1, 1, 9, 1, 1, 1, 0]
    assert xr.load_dataset(catalogue.masks[1]).ar_track[3, 2, 2:10].values.tolist() == [4, 4, 0, 0, 1, 1, 1, 1]
    frequency = xr.load_dataset(tmp_path / "frequency.nc")
    assert frequency.frequency[2, 2] == frequency.seasonal_frequency.sel(season="DJF")[2, 2] == np.float32(6 / 9)
    assert catalogue.landfalls.empty


@pytest.mark.usefixtures("no_reports")
def test_families_are_those_of_stitchblobs(shared, tmp_path):
    expected = xr.load_dataset(shared / "data/expected/simulated-global.nc")
    catalogue = ardask.detect_rivers(
        shared / "data/simulated/global", output=tmp_path, scheme="tempest", ids=True, block=50
    )
    families = np.append(0, catalogue.tracks.family)[xr.load_dataset(catalogue.masks[1]).ar_track.values.astype(int)]
    pairs = np.unique([families.ravel(), expected.family.values.ravel()], axis=1)
    assert pairs.shape[1] == len(np.unique(families)) == len(np.unique(expected.family))


def test_objects_and_landfalls_agree_with_the_masks_and_the_input(tmp_path):
    data = transport(20, speed=2)
    catalogue = ardask.detect_rivers(data, output=tmp_path, scheme="tempest", ids=True)
    numbers, areas = xr.load_dataset(catalogue.masks[1]).ar_track, cell_areas(LAT, LON, EARTH_RADIUS)
    assert len(catalogue.objects) == sum(
        len(np.unique(periodic_labels(one > 0, np.ones((3, 3))))) - 1 for one in numbers.values
    )
    for one in catalogue.objects.itertuples():
        cells = (numbers.sel(time=one.time) == one.track).values
        assert (one.area_km2, one.peak_ivt) == pytest.approx(
            (areas[cells].sum(), data.sel(time=one.time).values[cells].max()), rel=1e-5
        )
    assert len(catalogue.landfalls) > 5
    for one in catalogue.landfalls.itertuples():
        place = {"time": one.peak_time, "lat": one.lat, "lon": one.lon}
        assert (numbers.sel(place), data.sel(place)) == (one.track, one.peak_ivt)


@pytest.mark.parametrize("region", [None, "western-europe"])
@pytest.mark.usefixtures("no_reports")
def test_tables_are_the_same_for_any_block_and_a_year_at_a_time(region, tmp_path, monkeypatch):
    data = transport(24, start="2001-12-30T12")
    whole = ardask.detect_rivers(data, output=tmp_path / "whole", scheme="tempest", region=region)
    monkeypatch.setattr(tracks, "_STRETCH", 5)
    for year in ("2002", "2001"):
        pieces = ardask.detect_rivers(
            data.sel(time=year), output=tmp_path / "pieces", scheme="tempest", region=region, block=7
        )
    for name in (*TABLES, *["events"] * bool(region)):
        pd.testing.assert_frame_equal(getattr(pieces, name), getattr(whole, name))
    xr.testing.assert_equal(*(xr.load_dataset(one.folder / "frequency.nc") for one in (pieces, whole)))


def test_a_landfall_is_on_the_shore_and_inside_its_object(tmp_path):
    tags, ivt = off_oregon(3, [300] * 3)
    ivt.loc[:, 44, -124] = 400
    ivt.loc[:, 30] = ivt.loc[:, :, -121] = 900
    catalogue = ardask.track_rivers(tags, tmp_path / "coast", data=ivt, region="ne-pacific")
    assert catalogue.landfalls[["lat", "lon", "peak_ivt"]].values.tolist() == [[44, -124, 400]]
    assert catalogue.events[["landfall_lat", "landfall_lon", "tracks"]].values.tolist() == [[44, -124, "1"]]
    inland = ardask.track_rivers(
        off_oregon(3, [0] * 3, -118, -112)[0], tmp_path / "inland", data=ivt, region="ne-pacific"
    )
    assert (len(inland.events), inland.events.landfall_lat.isna().all(), inland.landfalls.empty) == (1, True, True)


def test_the_ar_scale_sees_steps_that_are_thinned_away(tmp_path):
    series = np.full(48, 600.0)
    series[[0, -1]], series[13] = 100, 1300
    tags, ivt = off_oregon(48, series)
    catalogue = ardask.track_rivers(tags, tmp_path, data=ivt, region="ne-pacific", every="6h")
    assert (catalogue.events.ar_scale.tolist(), catalogue.landfalls.ar_scale.tolist()) == ([5], [5])
    assert "Thinned away: 40 steps" in str(catalogue)


def test_strengths_come_from_another_grid_and_only_at_its_times(tmp_path):
    tags, _ = off_oregon(4, [0] * 4, freq="3h")
    iwv = maps(np.ones((2, len(LAT), len(LON))) * [[[20]], [[30]]], LAT, LON, "TQV", start="2001-01-01T03", freq="6h")
    assert "peak_iwv" not in ardask.track_rivers(tags, tmp_path).objects
    np.testing.assert_array_equal(
        ardask.track_rivers(tags, tmp_path, data=iwv).objects.peak_iwv, [np.nan, 20, np.nan, 30]
    )
    assert ardask.track_rivers(tags, tmp_path).tracks.peak_iwv.tolist() == [30]


@pytest.mark.parametrize("name", ["Wille_vIVT_2020-01.nc4", "ARs_Guan_HW_SSI.nc"])
def test_real_catalogues(shared, name, in_process, tmp_path):
    in_process("track", path := shared / "data/real/catalogues" / name, "-o", tmp_path)
    given, objects = xr.load_dataset(path), pd.read_csv(tmp_path / "objects.csv")
    tagged = (given.get("shapemap", given.get("ar_binary_tag")) > 0).sortby("lat")
    areas = Grid(tagged.lat.values, tagged.lon.values).areas()
    assert objects.area_km2.sum() == pytest.approx(float((tagged * areas).sum()), rel=1e-4)
    assert not pd.read_csv(tmp_path / "steps.csv").ar.hasnans
    assert (pd.read_csv(tmp_path / "landfalls.csv").lat < -40).any()


def test_tens_of_thousands_of_objects_in_a_step(tmp_path):
    tags = np.zeros((2, 361, 720), "i1")
    tags[0, 1:-1], tags[1, 1::2, ::2] = 1, 1
    data = maps(tags, np.linspace(-90, 90, 361), np.arange(720) / 2, "ar_binary_tag")
    assert ardask.track_rivers(data, tmp_path).counts["object"] == 1 + 180 * 360
    geometry = runs.geometry_of(ardask.load_region("global").box.grid(0.5))
    assert len(runs.overlaps(*(runs.components(one > 0, True, True)[0] for one in tags), geometry)) == 180 * 360
