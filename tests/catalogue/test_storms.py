"""Counts that mean storms: landfalls, events, ranks, directions, cyclones and paths."""

import json

import numpy as np
import oracles
import pandas as pd
import pytest
import shapely
import xarray as xr
from archives import LAT, LON, maps, off_oregon, transport

import ardask
from ardask import ArdaskError

FLUX = {"units": "kg m-1 s-1"}


def flowing(ivt, heading):
    east, north = (ivt * part(np.radians(heading)) for part in (np.sin, np.cos))
    return xr.Dataset({"uIVT": east.assign_attrs(FLUX), "vIVT": north.assign_attrs(FLUX)})


@pytest.mark.parametrize(("heading", "lands"), [(60, True), (100, True), (250, False), (290, False)])
def test_a_landfall_needs_onshore_flow(heading, lands, tmp_path):
    tags, ivt = off_oregon(3, [600] * 3)
    catalogue = ardask.track_rivers(tags, tmp_path, data=flowing(ivt, heading), region="ne-pacific")
    assert len(catalogue.landfalls) == len(catalogue.region_landfalls) == lands
    for table in (catalogue.objects, catalogue.tracks, *([catalogue.landfalls, catalogue.events] if lands else [])):
        assert table.direction_deg.to_numpy() == pytest.approx(heading, abs=1)
    assert catalogue.objects[["coherence", "cyclone"]].drop_duplicates().values.tolist() == [[1, 0]]


def test_each_landmass_has_its_landfall_and_an_islet_none(tmp_path):
    lat, lon = np.arange(25.0, 62), np.arange(-45.0, 6)
    tags = maps(np.zeros((2, len(lat), len(lon)), "i1"), lat, lon, "ar_binary_tag")
    tags.loc[:, 36:43, -35:-5] = tags.loc[:, 43:55, -14:-8] = 1
    ivt = xr.full_like(tags, 500, "f4").rename("IVT")
    ivt.loc[:, :, :-20] = 900
    landfalls = ardask.track_rivers(tags, tmp_path, data=ivt).landfalls
    assert sorted(landfalls.landmass) == ["Afro-Eurasia", "Ireland"]
    assert (landfalls.peak_ivt == 500).all()


def test_runs_are_one_event_if_they_share_a_track_or_a_ranked_spell(tmp_path):
    series = np.full(60, 100.0)
    series[2:22], series[30:34], series[36:40], series[46:50], series[52:56] = 800, 600, 600, 600, 600
    tags, ivt = off_oregon(60, series, freq="3h")
    tags[series < 250] = 0
    tags[10:12] = 0  # One spell, with two tracks.
    tags[34:36, 25:28, 40:45] = 1  # One track, which leaves the coast and comes back.
    catalogue = ardask.track_rivers(tags, tmp_path, data=ivt, region="ne-pacific")
    assert catalogue.events[["tracks", "duration_hours", "ar_hours", "ar_scale"]].values.tolist() == [
        ["1 2", 60, 54, 4],
        ["3", 30, 24, 1],
        ["4", 12, 12, 1],
        ["5", 12, 12, 1],
    ]
    assert catalogue.landfalls.ar_scale.fillna(-1).tolist() == [4, -1, 1, 1, 1, 1]


@pytest.mark.usefixtures("no_reports")
def test_no_table_has_more_storms_of_a_rank_at_a_cell_than_its_series(shared, tmp_path):
    files = sorted((shared / "data/simulated/ne-pacific/iwv").glob("*.2001.nc4"))
    catalogue = ardask.detect_rivers(files, output=tmp_path, region="ne-pacific")
    ivt = xr.load_dataset(files[0]).IVT
    events = catalogue.events.rename(columns={"landfall_lat": "lat", "landfall_lon": "lon"})
    for table in (events, catalogue.landfalls, catalogue.region_landfalls):
        assert (table.ar_scale >= 3).sum() > 10
        for (lat, lon), ranks in table.groupby(["lat", "lon"]).ar_scale:
            series = ivt.sel(lat=lat, lon=lon % 360 if ivt.lon.min() >= 0 else lon, method="nearest").values
            own = np.bincount([rank for *_, rank in oracles.spells(series, 3)], minlength=6)
            assert (np.bincount(ranks.dropna().astype(int), minlength=6) <= own)[1:].all()


@pytest.mark.usefixtures("no_reports")
def test_the_simulated_globe_has_galicia_and_the_cyclone_off_vietnam(shared, tmp_path):
    data, limits = shared / "data/simulated/global", shared / "data/expected/simulated-global-climatology.nc"
    found = ardask.detect_rivers(data, output=tmp_path, scheme=["bard", "mundhenk"], climatology=limits)
    landfalls, objects = found["bard"].landfalls, found["mundhenk"].objects
    galicia = landfalls[landfalls.lat.between(41, 44) & landfalls.lon.between(-10, -7)]
    assert galicia[["duration_hours", "ar_scale"]].values.tolist() == [[87, 5]]
    # Air that leaves Australia is no landfall.
    australia = landfalls[landfalls.landmass == "Australia"]
    assert not (australia.lon.gt(150) & australia.direction_deg.between(45, 150)).any()
    vietnam = objects[objects.lat.between(5, 15) & objects.lon.between(105, 115)]
    assert (len(vietnam) > 20, vietnam.cyclone.all(), vietnam.coherence.max() < 0.5) == (True, True, True)
    assert objects[objects.coherence > 0.95].cyclone.sum() == 0


@pytest.mark.parametrize(("lat", "lon", "sense"), [(20, -140, 1), (-25, 180, -1), (60, -30, 1)])
def test_a_vortex_is_a_cyclone_and_a_straight_or_bent_river_is_not(lat, lon, sense, tmp_path):
    lats, lons = np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.625)
    y = 111 * (lats[:, None] - lat) + 0 * lons
    x = 111 * np.cos(np.radians(lat)) * ((lons - lon + 180) % 360 - 180) + 0 * y
    radius = np.hypot(x, y) + 1e-6
    speed = 1200 * (radius / 300) * np.exp(0.5 - radius**2 / 300**2 / 2)
    band = 900 * np.exp(-((y / 250) ** 2) - (x / 2000) ** 4)
    east = [-sense * speed * y / radius, 0.99 * band, -sense * speed * y / radius * (y < 0)]
    north = [sense * speed * x / radius, 0.14 * band, sense * speed * x / radius * (y < 0)]
    data = xr.Dataset(
        {name: maps(np.float32(own), lats, lons).assign_attrs(FLUX) for name, own in (("uIVT", east), ("vIVT", north))}
    )
    tags = (np.hypot(data.uIVT, data.vIVT) > 300).astype("i1").drop_attrs().rename("ar_binary_tag")
    objects = ardask.track_rivers(tags, tmp_path, data=data).objects
    assert objects.cyclone.tolist() == [1, 0, 0]
    assert objects.coherence.tolist() == pytest.approx([0, 1, 2 / np.pi], abs=0.06)


def test_a_path_does_not_jump_at_a_merger(tmp_path):
    lat, lon = np.arange(-60.0, -30), np.arange(-179.0, -90)
    tags = maps(np.zeros((12, len(lat), len(lon)), "i1"), lat, lon, "ar_binary_tag")
    tags.loc[:, -46:-44, -175:-145] = tags.loc[:, -46:-44, -140:-115] = 1
    tags[2:, 14:17, 30:45] = 1
    first = ardask.track_rivers(tags, tmp_path).objects.query("track == 1")
    centres, path = (oracles.unit_vectors(*first[[f"{own}lat", f"{own}lon"]].values.T) for own in ("", "path_"))
    jumps, strides = (6371 * np.linalg.norm(np.diff(one, axis=0), axis=1) for one in (centres, path))
    assert strides.max() < 330 < 1000 < jumps.max()
    np.testing.assert_allclose(path[[0, -1]], centres[[0, -1]], atol=1e-3)


def test_an_inland_region_has_its_strengths(tmp_path):
    basin = tmp_path / "basin.geojson"
    basin.write_text(shapely.to_geojson(shapely.box(-116.4, 42.6, -113.6, 46.4)))
    tags, ivt = off_oregon(20, [100] + [400] * 18 + [100], east=-110, freq="3h")
    ivt.loc[ivt.time[5], 44, -115], ivt.loc[ivt.time[5], 44, -124] = 780, 1100
    catalogue = ardask.track_rivers(tags, tmp_path / "out", data=ivt, region=basin)
    (event,) = catalogue.events.itertuples()
    assert (event.peak_ivt, event.peak_lat, event.peak_lon, event.ar_scale) == (780, 44, -115, 4)
    assert np.isnan(event.landfall_lat)
    pd.testing.assert_frame_equal(ardask.track_rivers(tags, tmp_path / "out").events, catalogue.events)


def test_outlines_hold_their_cells_on_either_side_of_the_date_line(cli, tmp_path):
    catalogue = ardask.detect_rivers(transport(3), output=tmp_path / "out", scheme="tempest", ids=True)
    cli("outlines", catalogue.folder, "-o", tmp_path / "gis")
    outlines, lines = (json.loads((tmp_path / f"gis/{name}.geojson").read_text()) for name in ("outlines", "axes"))
    numbers, crossing = xr.load_dataset(catalogue.masks[1]).ar_track, 0
    lon, lat = np.meshgrid((LON + 180.01) % 360 - 180, LAT.clip(-89.9, 89.9))
    assert len(outlines["features"]) == len(lines["features"]) == len(catalogue.objects)
    for outline, line in zip(outlines["features"], lines["features"], strict=True):
        shape, about = shapely.geometry.shape(outline["geometry"]), outline["properties"]
        assert shape.is_valid
        assert (shapely.contains_xy(shape, lon, lat) == (numbers.sel(time=about["time"]) == about["track"])).all()
        crossing += shape.bounds[0] == -180 and shape.bounds[2] == 180
        assert all(np.abs(np.diff(part, axis=0)).max() < 180 for part in line["geometry"]["coordinates"])
    assert crossing
    assert ardask.write_outlines(catalogue, tmp_path / "one", track=2) == (catalogue.objects.track == 2).sum()
    with pytest.raises(ArdaskError, match="0 steps"):
        ardask.write_outlines(catalogue, tmp_path / "none", start="2005")
