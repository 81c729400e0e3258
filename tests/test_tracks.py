"""Objects, tracks, landfalls and scores, on drawn and scripted masks and on real catalogues."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import LAT, LON, maps, save, transport
from oracles import cell_areas, periodic_labels, unit_vectors

import ardask
from ardask import ArdaskError
from ardask.catalogue import tracks
from ardask.core.grid import EARTH_RADIUS, Grid
from ardask.core.timeline import Timeline
from ardask.kernels import axes, runs
from ardask.kernels.scale import ranked_spells

MERRA = Grid(np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.625))
TABLES = ("objects", "tracks", "landfalls", "steps")


def band(grid, lat, lon, bearing, length, width, turn):
    """The cells beside a path that turns by so many degrees, with square ends."""
    here, points, headings = unit_vectors(lat, lon), [], []
    east = np.cross([0, 0, 1], here) / np.cos(np.radians(lat))
    heading = np.sin(np.radians(bearing)) * east + np.cos(np.radians(bearing)) * np.cross(here, east)
    arc, twist = length / EARTH_RADIUS / 200, np.radians(turn) / 200
    for _ in range(201):
        points.append(here), headings.append(heading)
        here, heading = here * np.cos(arc) + heading * np.sin(arc), heading * np.cos(arc) - here * np.sin(arc)
        heading = heading * np.cos(twist) + np.cross(here, heading) * np.sin(twist)
    cells = unit_vectors(grid.lat[:, None], grid.lon)
    mask = cells @ points[100] > np.cos((length / 2 + width) / EARTH_RADIUS)
    closeness = cells[mask] @ np.transpose(points)
    before, beyond = (closeness.argmax(axis=1) == end for end in (0, 200))
    past = (before & (cells[mask] @ headings[0] < 0)) | (beyond & (cells[mask] @ headings[-1] > 0))
    mask[mask.copy()] = (closeness.max(axis=1) >= np.cos(width / 2 / EARTH_RADIUS)) & ~past
    return mask


@pytest.mark.parametrize(
    "start", [(-5, 10, 50), (0, 160, 80), (70, 20, 75), (-70, 150, 100), (72, 0, 0), (35, 170, 30)]
)
@pytest.mark.parametrize(
    ("length", "width", "turn"), [(4000, 500, 0), (2500, 700, 0), (5000, 500, 90), (6000, 400, -180)]
)
def test_drawn_bands_have_their_length_and_area(start, length, width, turn):
    found, count = runs.components(band(MERRA, *start, length, width, turn), True, True)
    ((_, _, area, measured, wide, _),) = axes.measure(found, count, axes.sphere_of(MERRA))[0]
    assert (measured, area, wide) == pytest.approx((length, length * width, area / measured), rel=0.05)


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


def off_oregon(steps, ivt, west=-140, east=-120, freq="h"):
    lat, lon = np.arange(18.0, 58), np.arange(-180.0, -107)
    tags = maps(np.zeros((steps, len(lat), len(lon)), "i1"), lat, lon, "ar_binary_tag", freq=freq)
    tags.loc[:, 43:45, west:east] = 1
    return tags, (xr.ones_like(tags, "f4") * xr.DataArray(np.float32(ivt), dims="time")).rename("IVT")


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


@pytest.mark.parametrize(
    ("ivt", "rank"),
    [
        ([0, 0, 0, 0, 0, 0], 0),
        ([0, 0, 600, 600, 0, 0], 2),
        ([0, 0, 600, 0, 0, 0], 1),
        ([300, 300, 300, 800, 0, 0], 4),
        ([1000, 0, 0, 300, 300, 1300], 5),
        ([np.nan, 0, 600, 600, 0, np.nan], 2),
        ([0, np.nan, 600, 600, 0, 0], np.nan),
        ([0, 0, 0, np.nan, 0, 0], np.nan),
        ([0, np.nan, 1300, 600, 0, 0], 5),
    ],
)
def test_the_ar_scale(ivt, rank):
    seconds, half_day = 43200 * np.arange(6), 43200

    def ranked(end):
        gaps = Timeline(seconds).missing_between(half_day)
        return ranked_spells(np.float32([ivt]), seconds, gaps, half_day, np.array([0]), seconds[[2]], end)[0, 0]

    np.testing.assert_equal(ranked(seconds[[4]]), rank)
    seconds[4:] += 10 * half_day
    if ivt[3] >= 250 and ivt[2] < 1250:
        assert np.isnan(ranked(seconds[[3]] + 1))


def test_strengths_come_from_another_grid_and_only_at_its_times(tmp_path):
    tags, _ = off_oregon(4, [0] * 4, freq="3h")
    iwv = maps(np.ones((2, len(LAT), len(LON))) * [[[20]], [[30]]], LAT, LON, "TQV", start="2001-01-01T03", freq="6h")
    assert "peak_iwv" not in ardask.track_rivers(tags, tmp_path).objects
    np.testing.assert_array_equal(
        ardask.track_rivers(tags, tmp_path, data=iwv).objects.peak_iwv, [np.nan, 20, np.nan, 30]
    )
    assert ardask.track_rivers(tags, tmp_path).tracks.peak_iwv.tolist() == [30]


@pytest.mark.parametrize("name", ["Wille_vIVT_2020-01.nc4", "ARs_Guan_HW_SSI.nc"])
def test_real_catalogues(shared, name, cli, tmp_path):
    cli("track", path := shared / "data/real/catalogues" / name, "-o", tmp_path)
    given, objects = xr.load_dataset(path), pd.read_csv(tmp_path / "objects.csv")
    tagged = (given.get("shapemap", given.get("ar_binary_tag")) > 0).sortby("lat")
    areas = Grid(tagged.lat.values, tagged.lon.values).areas()
    assert objects.area_km2.sum() == pytest.approx(float((tagged * areas).sum()), rel=1e-4)
    assert not pd.read_csv(tmp_path / "steps.csv").ar.hasnans
    assert (pd.read_csv(tmp_path / "landfalls.csv").lat < -40).any()


def scores(*arguments, **options):
    return ardask.score_catalogue(*arguments, **options).scores.set_index("score")


def test_scores_are_their_definitions(cli, tmp_path):
    ours, theirs = (ardask.tag_rivers(transport(40, freq="3D"), scheme).compute() for scheme in ("bard", "tempest"))
    ours.ar_binary_mask[:30] = ours.ar_binary_tag[20:30] = 0
    theirs.ar_binary_tag[5] = np.nan
    files = save(ours, tmp_path / "a.nc"), save(theirs.isel(time=slice(2, None)), tmp_path / "b.nc")
    cli("score", files[0], "--against", files[1], "-o", tmp_path / "out")
    found = pd.read_csv(tmp_path / "out/scores.csv", index_col="score")
    a, b = (one.ar_binary_tag.drop_isel(time=[0, 1, 5]).values[:, 30:] == 1 for one in (ours, theirs))
    areas = cell_areas(LAT, LON, 1)[30:]
    assert found.value["iou"] == pytest.approx(((a & b) * areas).sum() / ((a | b) * areas).sum(), abs=1e-5)
    assert found.value["frequency_bias"] == pytest.approx((a * areas).sum() / (b * areas).sum(), abs=1e-5)
    assert ("iou_mam" in found.index, "iou_jja" in found.index, "csi" in found.index) == (True, False, False)
    regional = scores(*files, region="western-europe")
    said, true = (
        ardask.make_labels(one, "western-europe", "landfall").drop_isel(time=[0, 1, 5]) == 1 for one in (ours, theirs)
    )
    assert regional.value["csi"] == pytest.approx((said & true).sum() / (said | true).sum())
    assert found.low["iou"] < found.value["iou"] < found.high["iou"]
    with pytest.raises(ArdaskError, match="no time is in both"):
        scores(ours.isel(time=[0]), files[1])


def test_scores_across_grids_find_a_shift():
    tags, _ = off_oregon(3, [0] * 3)
    finer = tags.interp(lat=np.arange(18, 57, 0.2), lon=np.arange(-179.4, -108, 0.2), method="nearest")
    turned = finer.assign_coords(lon=finer.lon % 360)
    assert scores(turned, tags).value[["iou", "landfall_distance_km"]].tolist() == pytest.approx([1, 0], abs=1e-3)
    shifted = scores(tags.shift(lat=1, fill_value=0), turned, region="ne-pacific").value
    assert shifted[["iou", "csi", "landfall_northward_km"]].tolist() == pytest.approx([0.5, 1, 111], rel=0.3)
