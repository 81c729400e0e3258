"""Maps and animations, judged by where things land on them."""

import shutil

import cartopy.crs as ccrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import LAT, LON, maps, save, save_artmip, weather
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from PIL import Image

import ardask
from ardask import ArdaskError
from ardask.figures.maps import outlines
from ardask.formats.paths import named_for

STEPS = 6


def two_bands():
    """Both move east: one over the date line, strongest at the fourth step, and one onto Chile."""
    ivt = maps(np.full((STEPS, len(LAT), len(LON)), 40, "f4"), LAT, LON)
    for step in range(STEPS):
        for lat, lon, slope, strength in ((35, 170, 0.5, 900 - 50 * abs(step - 3)), (-38, -100, -0.4, 600)):
            east = (ivt.lon - lon - 2.5 * step + 180) % 360 - 180
            ivt[step] = ivt[step].where((abs(east) > 22) | (abs(ivt.lat - lat - slope * east) > 3), strength)
    return xr.Dataset({"uIVT": 0.6 * ivt, "vIVT": 0.8 * ivt})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plot")
    path = save(two_bands(), folder / "in/ivt.nc")
    return path, ardask.detect_rivers(path, output=folder / "out", scheme="reid", region="chile")


def degrees_at(axes, x, y):
    return axes.projection.as_geodetic().transform_points(axes.projection, np.array(x), np.array(y))[:, :2].T


def colour_at(axes, lon, lat):
    image = axes.images[0]
    left, right, bottom, top = image.get_extent()
    x, y = axes.projection.transform_point(lon, lat, axes.projection.as_geodetic())
    rows, columns = image.get_array().shape
    return image.get_array()[int(rows * (y - bottom) / (top - bottom)), int(columns * (x - left) / (right - left))]


@pytest.mark.parametrize(
    ("options", "projection"),
    [
        ({}, ccrs.Robinson),
        ({"projection": "lat-lon"}, ccrs.PlateCarree),
        ({"track": 2}, ccrs.LambertAzimuthalEqualArea),
    ],
)
def test_the_field_outline_and_number_lie_where_the_river_is(world, options, projection):
    path, catalogue = world
    figure = ardask.plot_rivers(
        path, catalogue=catalogue, **({"time": "2001-01-01T09"} if "track" not in options else {}), **options
    )
    axes = figure.axes[0]
    assert (type(axes.projection), "2001-01-01 09:00" in axes.get_title()) == (projection, True)
    assert [colour_at(axes, *place) for place in ((178, 35), (-170, 42), (-170, 30))] == pytest.approx([900, 900, 40])
    north = catalogue.objects.query("lat > 0")["track"].iloc[0]
    (label,) = (text for text in axes.texts if text.get_text() == str(north))
    lon, lat = degrees_at(axes, *np.reshape(label.xy, (2, 1)))
    assert abs((lon[0] - 177.5 + 180) % 360 - 180) < 5 and abs(lat[0] - 35) < 3  # noqa: PT018
    (outline,) = (line for line in axes.lines if line.get_color() == "#e6194b")
    lon, lat = degrees_at(axes, *outline.get_data())
    around = lon[lat > 0] % 360
    assert (around.min(), around.max()) == pytest.approx((177.5 - 21.25, 177.5 + 21.25), abs=0.1)


@pytest.mark.parametrize("region", [None, "arctic"])
def test_arrows_keep_their_compass_bearing(region):
    ivt = maps(np.full((1, len(LAT), len(LON)), 500, "f4"), LAT, LON)
    axes = ardask.plot_rivers(xr.Dataset({"uIVT": 0.6 * ivt, "vIVT": 0.8 * ivt}), region=region).axes[0]
    (arrows,) = (one for one in axes.collections if isinstance(one, Quiver))
    lon, lat = degrees_at(axes, arrows.X, arrows.Y)
    lon2, lat2 = degrees_at(axes, arrows.X + 2 * arrows.U, arrows.Y + 2 * arrows.V)
    bearing = np.degrees(np.arctan2((lon2 - lon) * np.cos(np.radians(lat)), lat2 - lat))
    assert np.nanmedian(np.abs(bearing - 36.87)) < 0.5


def test_an_event_shows_its_landfall_and_a_gif_its_life(world, cli, tmp_path):
    path, catalogue = world
    event = catalogue.events.iloc[0]
    axes = ardask.plot_rivers(path, catalogue=catalogue.folder, event=1).axes[0]
    (star,) = (line for line in axes.lines if line.get_marker() == "*")
    assert degrees_at(axes, *star.get_data()).ravel() == pytest.approx([event.landfall_lon, event.landfall_lat])
    for time in catalogue.steps.query("ar == 1")["time"]:
        axes = ardask.plot_rivers(path, catalogue=catalogue, time=time).axes[0]
        (star,) = (line for line in axes.lines if line.get_marker() == "*")
        assert [colour_at(axes, *place) for place in degrees_at(axes, *star.get_data()).T] == pytest.approx([600])
    cli("plot", path, "--catalogue", catalogue.folder, "--event", 1, "-o", tmp_path / "a.gif")
    assert Image.open(tmp_path / "a.gif").n_frames == event.duration_hours / 3
    ardask.plot_rivers(path, tmp_path / "a.gif", start="2001-01-01T03", end="2001-01-01T12", every="6h")
    with Image.open(tmp_path / "a.gif") as gif:
        first = np.array(gif.convert("RGB"))
        gif.seek(1)
        assert (gif.n_frames, 0.001 < (np.array(gif.convert("RGB")) != first).mean() < 0.05) == (3, True)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")])
def test_each_format_is_small_and_nothing_is_clipped(world, name, start, tmp_path):
    figure = ardask.plot_rivers(world[0], tmp_path / name, catalogue=world[1], track=1)
    content = (tmp_path / name).read_bytes()
    assert (content.startswith(start), len(content) < 10**6) == (True, True)
    drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all() and (drawn.max <= figure.get_size_inches()).all()  # noqa: PT018


def test_the_scale_suits_the_area_and_can_be_set():
    iwv = weather(1).where(weather(1).lat > -45, weather(1) / 10)
    scales = [
        ardask.plot_rivers(iwv, **one).axes[0].images[0].norm for one in ({}, {"region": "antarctic"}, {"vmax": 33})
    ]
    assert (scales[0].vmax >= 60, scales[1].vmax <= 8, scales[2].vmax) == (True, True, 33)


@pytest.mark.parametrize("projection", [None, ccrs.Orthographic(180, 30), ccrs.PlateCarree()])
def test_the_users_own_axes_and_arrays(projection):
    data, axes = two_bands(), Figure().add_subplot(projection=projection)
    assert ardask.plot_rivers(data, catalogue=ardask.tag_rivers(data, "reid"), ax=axes) is axes.figure
    if projection:
        assert colour_at(axes, 170, 35) == pytest.approx(750)
    # No line is drawn across the map where it crosses the edge of the world.
    assert (
        max(np.nanmax(np.abs(np.diff(line.get_xdata())), initial=0) for line in axes.lines)
        < np.ptp(axes.get_xlim()) / 10
    )


def test_what_was_not_judged_never_looks_like_no_river():
    tags = xr.zeros_like(weather(1)).rename("ar_binary_tag").drop_attrs()
    assert ardask.plot_rivers(weather(1), catalogue=tags).axes[0].get_title().endswith("no AR")
    axes = ardask.plot_rivers(weather(1), catalogue=tags.where(tags.lat > 0), region="global").axes[0]
    assert ("no AR" in axes.get_title(), "not judged" in [one.get_text() for one in axes.get_legend().texts]) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": 99}, "has no track 99"),
        ({"event": 0}, "has no event 0"),
        ({"time": "2001-01-01T04"}, "no step lies at 2001-01-01T04"),
        ({"start": "2001"}, "name a .gif"),
        ({"track": 1, "time": "2001"}, "only one of"),
        ({"field": "iwv"}, "water vapour"),
        ({"vmax": -1}, "above --vmin"),
        ({"cmap": "sunny"}, "colour maps"),
        ({"projection": "polar"}, "needs a hemisphere"),
    ],
)
def test_refusals(world, options, message):
    with pytest.raises(ArdaskError, match=message):
        ardask.plot_rivers(world[0], catalogue=world[1], **options)


def test_a_life_needs_all_of_its_steps_and_tables_that_match_the_masks(world, tmp_path):
    with pytest.raises(ArdaskError, match="lacks the catalogue's 2001-01-01T15"):
        ardask.plot_rivers(two_bands().isel(time=slice(5)), tmp_path / "a.gif", catalogue=world[1], track=1)
    folder = shutil.copytree(world[1].folder, tmp_path / "sorted")
    pd.read_csv(folder / "objects.csv").sort_values("lat").to_csv(folder / "objects.csv", index=False)
    with pytest.raises(ArdaskError, match=r"objects\.csv: is not as ardask wrote it"):
        ardask.plot_rivers(world[0], catalogue=folder)


def test_names_only_guide_the_search(tmp_path):
    paths = [str(one) for one in save_artmip(weather(6, freq="D"), tmp_path / "days")]
    assert named_for(paths, "1980-01-04T00", "1980-01-04") == paths[2:5]
    for day in range(1, 6):
        save(weather(1, f"1990-06-0{day}"), tmp_path / f"misnamed/made_2020010{day}.nc")
    assert "1990-06-05" in ardask.plot_rivers(tmp_path / "misnamed", time="1990-06-05").get_label()


def test_the_coastline_passes_fiji():
    lon, lat = outlines("coastline")
    assert ((np.abs(lon - 178) < 1) & (np.abs(lat + 17.8) < 1)).any()


@pytest.mark.parametrize(
    ("name", "options", "label"),
    [
        ("merra2", {"region": "antarctic"}, "IWV, antarctic, 2018-05-21T12"),
        ("ncep-levels", {}, "IVT, 2022-01-01"),
        ("era5-australia", {}, "IVT, 1988-02-01"),
        ("ssmis", {"region": "ne-pacific", "time": "2021-04-25T14"}, "IWV, ne-pacific, 2021-04-25T14:18"),
        ("catalogues/Wille_vIVT_2020-01.nc4", {"time": "2020-01-16"}, "2020-01-16"),
    ],
)
def test_real_files(shared, name, options, label):
    figure = ardask.plot_rivers(shared / "data/real" / name, **options)
    assert figure.get_label().startswith(label)
    assert figure.axes[0].images[0].get_array().count() > 1000
