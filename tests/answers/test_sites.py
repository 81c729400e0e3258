"""Series and spells at points and in basins, against numpy and shapely."""

import json

import numpy as np
import oracles
import pandas as pd
import pyproj
import pytest
import shapefile
import shapely
import xarray as xr
from archives import maps, save
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import ardask
from ardask import ArdaskError
from ardask.answers import series
from ardask.tabular.places import read_places

LAT, LON = np.arange(30.0, 50), np.arange(170.0, 196, 1.25)
BASINS = {
    "small": shapely.Point(175.1, 40.1).buffer(0.05),
    "across": shapely.Polygon([(177.3, 35.2), (184.9, 36.4), (181, 43.7)]),
    "holed": shapely.box(185.2, 33.3, 191.1, 39.9).difference(shapely.box(187, 35, 189, 37)),
}
POINTS = pd.DataFrame({"name": ["NA", "007", "Baie d'Été"], "lat": [38.3, 45.6, 31], "lon": [-172.4, 171.2, 179.9]})


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Components, and a catalogue of where their IVT is high."""
    rng, flux = np.random.default_rng(0), {"units": "kg m-1 s-1"}
    noise = gaussian_filter(rng.normal(size=(2, 400, len(LAT), len(LON))), (0, 4, 2, 2))
    east, north = (maps(np.float32(150 + 300 * one / one.std()), LAT, LON).assign_attrs(flux) for one in noise)
    data = xr.Dataset({"uIVT": east, "vIVT": north})
    tags = (np.hypot(east, north) > 600).astype("i1").drop_attrs().rename("ar_binary_tag")
    catalogue = ardask.track_rivers(tags, tmp_path_factory.mktemp("sites"), ids=True)
    return data, xr.load_dataset(catalogue.masks[1]).ar_track.sortby("lon").values, catalogue


def collection(shapes, **more):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": shapely.geometry.mapping(shape)}
        for name, shape in shapes.items()
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **more})


def weights_of(shape):
    lon, lat = np.meshgrid(LON, LAT)
    if isinstance(shape, shapely.Point):
        return (np.abs(lat - shape.y) < 0.5) * (np.abs(lon - shape.x % 360) < 0.625) * 1.0
    shared = shapely.area(shapely.intersection(shape, shapely.box(lon - 0.625, lat - 0.5, lon + 0.625, lat + 0.5)))
    return shared * np.cos(np.radians(lat)) / (shared * np.cos(np.radians(lat))).sum()


@pytest.mark.parametrize("rows_a_block", [50, 10**6])
def test_series_and_spells_are_their_definitions(made, rows_a_block, tmp_path, monkeypatch):
    monkeypatch.setattr(series, "_ROWS_A_BLOCK", rows_a_block)
    (data, numbers, catalogue), at = made, tmp_path / "sites.geojson"
    shapes = BASINS | {one.name: shapely.Point(one.lon, one.lat) for one in POINTS.itertuples()}
    at.write_text(collection(shapes))
    found = ardask.measure_sites(catalogue, data, at)
    assert set(found.spells.ar_scale) == set(range(6)) > set(found.spells.ar) == {0, 1}
    for name, shape in shapes.items():
        weights, own, spells = (
            weights_of(shape),
            *(table[table.site == name] for table in (found.series, found.spells)),
        )
        fields = np.hypot(data.uIVT, data.vIVT).values, data.uIVT.values, data.vIVT.values, numbers > 0
        ivt, east, north, share = ((one * weights).sum(axis=(1, 2)) for one in fields)
        np.testing.assert_allclose(own[["ivt", "ar_share"]].T, [ivt, share], atol=1e-3)
        np.testing.assert_allclose((own.direction_deg - np.degrees(np.arctan2(east, north)) + 180) % 360, 180, atol=0.1)
        for one, (first, last, rank) in zip(spells.itertuples(), oracles.spells(ivt, 3), strict=True):
            rows, times = slice(first, last + 1), data.indexes["time"]
            assert (one.start, one.end, one.peak_time) == (times[first], times[last], times[rows][ivt[rows].argmax()])
            assert (one.ar_scale, one.duration_hours) == (rank, 3 * (last + 1 - first))
            assert (one.peak_ivt, one.total_transport) == pytest.approx(
                (ivt[rows].max(), 10800 * ivt[rows].sum()), 1e-3
            )
            tracks = sorted({*numbers[rows][:, weights > 0].astype(int).ravel()} - {0})
            assert (one.tracks if one.ar else "") == " ".join(map(str, tracks))
            assert one.cut_short == (first == 0 or last == len(times) - 1)


def test_what_is_missing_is_never_calm_or_no_ar():
    ivt = maps(np.full((12, 5, 5), 100, "f4"), LAT[:5], LON[:5])
    ivt[1:4], ivt[5:7], ivt[8:11] = 600, 600, 600
    ivt[2, 2, 2] = np.nan
    tags = xr.zeros_like(ivt).rename("ar_binary_tag")
    tags[5] = np.nan
    at = pd.DataFrame({"name": ["a"], "lat": LAT[2], "lon": LON[2]})
    found = ardask.measure_sites(tags, ivt.drop_isel(time=9), at)
    assert found.series[["ivt", "ar_share"]].isna().sum().tolist() == [1, 1]
    assert found.spells[["ar_scale", "ar", "cut_short"]].fillna(-1).values.tolist() == [
        [-1, 0, 1],
        [-1, 0, 1],
        [1, -1, 0],
        [-1, 0, 1],
        [-1, 0, 1],
    ]


def test_the_command_keeps_names_as_text(made, cli, tmp_path):
    data, _, catalogue = made
    names = ["=1+1", "<script>alert(1)</script>", "$x^$"]
    POINTS.assign(name=names).to_csv(at := tmp_path / "sites.csv", index=False)
    cli("sites", catalogue.folder, "--data", save(data, tmp_path / "a.nc"), "--at", at, "-o", out := tmp_path / "out")
    for name in ("series", "spells"):
        assert pd.read_csv(out / f"{name}.csv").site.unique().tolist() == ["'=1+1", *names[1:]]
    page = (out / "report.html").read_text()
    assert ("<script>alert" in page, "&lt;script&gt;alert" in page, page.count("image/svg")) == (False, True, 3)
    np.testing.assert_array_equal(
        pd.read_csv(out / "series.csv").ivt, ardask.measure_sites(catalogue, data, POINTS).series.ivt
    )


@settings(max_examples=40)
@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    title=st.sampled_from(["", "Gauges, by lat and lon\n", "\nSites\n\n"]),
    header=st.sampled_from([("name", "lat", "lon"), ("Station", "Latitude", "Longitude"), ("NAME", "LAT", "LONG")]),
    order=st.permutations(range(3)),
    is_turned=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_site_file_as_people_save_it(tmp_path_factory, separator, decimal, title, header, order, is_turned, encoding):
    table = POINTS.assign(lon=POINTS.lon % 360 if is_turned else POINTS.lon).set_axis(header, axis=1).iloc[:, order]
    text = title + table.to_csv(sep=separator, decimal=decimal, index=False, lineterminator="\r\n") + 2 * separator
    (path := tmp_path_factory.mktemp("saved") / "sites.csv").write_bytes(text.encode(encoding))
    places = read_places(path)
    assert [*places] == POINTS.name.tolist()
    np.testing.assert_allclose(shapely.get_coordinates([*places.values()]) % 360, POINTS[["lon", "lat"]] % 360)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,lat,lon\na,-123.1,38.3", "swapped"),
        ("name,lat,lon\na,38,3,-123,1", "more cells"),
        ("name,lat,lon\na,38.3,", "not a coordinate"),
        ("name,lat,lon\na,38,175\na,39,175", "two sites named"),
        ("name,x,y\na,38,175", "no latitude and longitude"),
        ("name,lat,lon\na,38,175\nfar,38,123", "'far'.*not all within"),
    ],
)
def test_a_doubtful_site_file_is_refused(made, text, message, tmp_path):
    (path := tmp_path / "sites.csv").write_text(text)
    with pytest.raises(ArdaskError, match=message):
        ardask.measure_sites(made[2], made[0], path)


@pytest.mark.parametrize("kind", ["shp", "geojson"])
def test_a_projection_is_honoured(kind, tmp_path):
    basin, crs, path = shapely.Point(-121, 39.5).buffer(0.7), pyproj.CRS(3310), tmp_path / f"basin.{kind}"
    forward = pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform
    projected = shapely.transform(basin, forward, interleaved=False)
    if kind == "shp":
        with shapefile.Writer(path) as file:
            file.field("Name", "C"), file.shape(shapely.geometry.mapping(projected)), file.record("Feather")
    else:
        path.write_text(collection({"Feather": projected}))
    with pytest.raises(ArdaskError, match="if it is projected"):
        read_places(path)
    if kind == "shp":
        path.with_suffix(".prj").write_text(crs.to_wkt("WKT1_ESRI"))
    else:
        path.write_text(collection({"Feather": projected}, crs={"properties": {"name": "urn:ogc:def:crs:EPSG::3310"}}))
    assert read_places(path)["Feather"].symmetric_difference(basin).area < 1e-3 * basin.area
