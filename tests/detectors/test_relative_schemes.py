"""Guan and Waliser's, Mundhenk's and Wille's schemes, against their programs' masks and literal versions."""

import guan_waliser
import numpy as np
import oracles
import pytest
import xarray as xr
from archives import iou, like_era5, maps, save
from scipy.ndimage import gaussian_filter

import ardask
from ardask import ArdaskError
from ardask.commands.tour import SAMPLE

SCHEMES = pytest.mark.parametrize("scheme", ["guan-waliser", "mundhenk", "wille"])


def tags(data, scheme, climatology, **options):
    return ardask.tag_rivers(data, scheme, climatology=climatology, **options).ar_binary_tag.compute(scheduler="sync")


def flat(data, name, value, **axes):
    """A climatology that is the same everywhere."""
    limits = xr.DataArray(value, axes) + 0 * data.lat + 0 * data.lon
    return xr.Dataset({name: limits.drop_attrs(deep=False)})


@pytest.fixture(scope="module")
def globe():
    data = xr.load_dataset(SAMPLE / "globe/SIMULATED.ivt.nc4").drop_encoding()
    climatology = ardask.make_climatology(data, short=True)
    return data.isel(time=[10]), climatology.assign(wille=0.7 * climatology.wille)


@pytest.mark.parametrize(
    ("scheme", "least"), [("guan-waliser", 0.98), ("mundhenk", 0.995), ("wille", 0.995), ("wille-iwv", 0.995)]
)
def test_against_the_original_programs(shared, scheme, least):
    expected = xr.load_dataset(shared / "data/expected/simulated-global-tags.nc")[scheme.replace("-", "_")].values
    found = tags(shared / "data/simulated/global", scheme, shared / "data/expected/simulated-global-climatology.nc")
    assert iou((found.values == 1) & (expected >= 0), expected == 1) >= least


def test_our_limits_are_those_that_the_programs_used(shared):
    expected = xr.load_dataset(shared / "data/expected/simulated-global-climatology.nc")
    found = ardask.make_climatology(shared / "data/simulated/global", scheme="guan-waliser", short=True)
    np.testing.assert_allclose(found.guan_waliser, expected.guan_waliser, rtol=0.005)


def test_willes_rules_leave_the_published_catalogue_unchanged(shared):
    published = xr.load_dataset(shared / "data/real/catalogues/Wille_vIVT_2020-01.nc4").ar_binary_tag
    north = ((40 + 200.0 * published + published.lon / 100) * np.sign(published.lat + 0.1)).drop_attrs(deep=False)
    found = tags(north.rename("vIVT"), "wille", flat(published, "wille", [100.0], month=[1]))
    assert published.any()
    np.testing.assert_array_equal(found.fillna(0), published)


def assert_tags_some_and_rejects_some(expected, candidates):
    assert (expected & candidates).any()
    assert (~expected & candidates).any()


@pytest.mark.parametrize("scheme", ["wille", "wille-iwv"])
@pytest.mark.parametrize("is_global", [True, False])
def test_wille_is_its_definition(scheme, is_global):
    rng, lat, lon = np.random.default_rng(0), np.arange(-90, 90.1, 2.5), np.arange(-180, 180 if is_global else 0, 5.0)
    noise = np.array(
        [gaussian_filter(rng.normal(size=(len(lat), len(lon))), (rng.uniform(1, 4), 1.5)) for _ in range(60)]
    )
    noise /= noise.std(axis=(1, 2), keepdims=True)
    # From a fifth of a map to a hundredth is over 2.4.
    noise += rng.uniform(0, 1.6, (len(noise), 1, 1))
    if scheme == "wille":
        data, limit = maps(np.float32(50 * (noise - 1) * np.sign(lat + 0.1)[:, None]), lat, lon, "vIVT"), 70.0
        over = data.values * np.sign(lat)[:, None] > limit
    else:
        data, limit = maps(np.float32(20 + 2.5 * noise), lat, lon, "IWV"), 26.0
        over = data.values > limit
    expected = np.array([oracles.wille(one, lat, lon, is_global) for one in over])
    assert_tags_some_and_rejects_some(expected, over & (abs(abs(lat) - 60) < 20)[:, None])
    found = tags(data, scheme, flat(data, scheme.replace("-", "_"), [limit], month=[1]))
    is_in_band = (abs(lat) >= 37.5) & (abs(lat) <= 85)
    np.testing.assert_array_equal(found, np.where(is_in_band[:, None], expected, np.nan))


GRIDS = {
    "box": (np.arange(-15.0, 66, 1.5), np.arange(-170.0, -50, 2)),
    "globe with poles": (np.arange(-90.0, 91, 3), np.arange(-180.0, 180, 3)),
    "globe without": (np.arange(-88.5, 90, 3), np.arange(-180.0, 180, 3)),
}


def eddies(grid, seed):
    """A flow along the contours of smooth noise, with a vortex in it."""
    rng, (lat, lon) = np.random.default_rng(seed), GRIDS[grid]
    height = gaussian_filter(rng.normal(size=(len(lat), len(lon))), rng.uniform(2.5, 4), mode="wrap")
    y, x = np.ogrid[: len(lat), : len(lon)]
    dip = np.exp(-((y - 0.7 * len(lat)) ** 2 + (x - rng.uniform(8, len(lon) - 8)) ** 2) / 16)
    height = height / height.std() + rng.choice([-5, 5]) * dip
    east, north = np.roll(height, 1, 0) - np.roll(height, -1, 0), np.roll(height, -1, 1) - np.roll(height, 1, 1)
    return np.float32([east, north] / east.std() * 150 + rng.uniform(-30, 60, (2, 1, 1)))


@pytest.mark.parametrize("grid", GRIDS)
def test_guan_waliser_is_its_definition(grid):
    (lat, lon), flows = GRIDS[grid], np.array([eddies(grid, seed) for seed in range(10)])
    data = xr.Dataset({"uIVT": maps(flows[:, 0], lat, lon), "vIVT": maps(flows[:, 1], lat, lon)})
    limits = flat(data, "guan_waliser", [[220.0, 240, 260, 290, 330]], month=[1], percentile=[85, 87.5, 90, 92.5, 95])
    limits = limits * (1 + 0.1 * np.sin(np.radians(2 * data.lat + data.lon)))
    levels, steps = limits.guan_waliser.values[0], [guan_waliser.Step(*flow, lat, lon) for flow in flows]
    expected = np.array([step.tags(levels) for step in steps])
    assert_tags_some_and_rejects_some(expected, np.hypot(data.uIVT, data.vIVT).values >= levels[-1])
    assert any(step.whirls(levels[0]).any() for step in steps)
    np.testing.assert_array_equal(tags(data, "guan-waliser", limits), expected)


@pytest.mark.parametrize("seed", range(24))
def test_mundhenk_is_its_definition(seed):
    rng, lat, lon = np.random.default_rng(seed), np.arange(-30.0, 50), np.arange(-170, -20, 1.25)
    size, turn = (gaussian_filter(rng.normal(size=(len(lat), len(lon))), (rng.uniform(2, 3), 4)) for _ in "ab")
    ivt, angle = 200 * np.exp(0.4 * size / size.std()), rng.uniform(0, 7) + rng.uniform(0, 1) * turn / turn.std()
    fields = {"IVT": ivt, "uIVT": ivt * np.cos(angle), "vIVT": ivt * np.sin(angle)}
    data = xr.Dataset({name: maps([one.astype("f4")], lat, lon, start="2004-02-29") for name, one in fields.items()})
    cycle = 150 + 30 * np.cos(2 * np.pi * 59 / 365) + 20 * np.sin(4 * np.pi * 59 / 365)
    climatology = flat(data, "mundhenk_cycle", [150.0, 30, 0, 0, 20, 0, 0], term=range(7))
    climatology["mundhenk_limits"] = "rank", (limits := [80, 100, 130, 150])
    expected = oracles.mundhenk(ivt - cycle, fields["uIVT"], fields["vIVT"], lat, lon, limits)
    assert_tags_some_and_rejects_some(expected, ivt - cycle > limits[0])
    np.testing.assert_array_equal(tags(data, "mundhenk", climatology)[0], expected)


def band(south=25, north=50, west=-170, east=-125, across=0.0, width=3.0):
    """A straight plume on a box, whose flow is turned ``across`` it by so many degrees."""
    lat, lon = np.arange(-20.0, 70), np.arange(-179.0, -100)
    y, x = lat[:, None] - (south + north) / 2, lon - (west + east) / 2
    angle, half = np.arctan2(north - south, east - west), np.hypot(north - south, east - west) / 2
    along, aside = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    ivt, angle = 50 + x / 100 + 700 * np.exp(-((along / half) ** 8) - (aside / width) ** 2), angle + np.radians(across)
    return xr.Dataset(
        {name: maps([ivt * part], lat, lon) for name, part in (("uIVT", np.cos(angle)), ("vIVT", np.sin(angle)))}
    )


@pytest.mark.parametrize(
    ("shape", "is_ar"),
    [
        ({}, True),
        ({"across": 180}, False),  # equatorward
        ({"south": 38, "north": 40}, False),  # zonal
        ({"south": -8}, False),  # across the equator
        ({"south": 35, "north": 42, "west": -150, "east": -143}, False),  # short
    ],
)
def test_guan_waliser_on_drawn_plumes(shape, is_ar):
    data = band(**shape)
    found = tags(data, "guan-waliser", flat(data, "guan_waliser", [[150.0, 160]], month=[1], percentile=[85, 95]))
    np.testing.assert_array_equal(found, (np.hypot(data.uIVT, data.vIVT) >= 150) & is_ar)


@SCHEMES
def test_the_seam_and_the_order_of_the_axes_change_nothing(scheme, globe):
    data, climatology = globe
    plain = tags(data, scheme, climatology)
    assert 0.002 < plain.mean() < 0.2
    for shift in (53, 170):
        np.testing.assert_array_equal(
            tags(data.roll(lon=shift), scheme, climatology.roll(lon=shift)), plain.roll(lon=shift)
        )
    turned = xr.Dataset({name: like_era5(data[name]).drop_attrs() for name in ("uIVT", "vIVT")})
    np.testing.assert_array_equal(tags(turned, scheme, climatology), like_era5(plain))


@SCHEMES
@pytest.mark.parametrize("of_the_climate", [False, True])
def test_missing_cells_never_become_no_ar(scheme, of_the_climate, globe):
    data, climatology = globe
    whole = tags(data, scheme, climatology)
    rows = np.argwhere(whole[0].values == 1)[:, 0]
    # A whole band of rows cuts ARs in two.
    is_kept = abs(data.lat - data.lat[int(np.quantile(rows, 0.8))]) > 2
    if of_the_climate:
        climatology = climatology.assign(
            {name: one.where(is_kept) for name, one in climatology.items() if "lat" in one.dims}
        )
    holed = tags(data if of_the_climate else data.assign(vIVT=data.vIVT.where(is_kept)), scheme, climatology)
    assert holed.where(~is_kept).isnull().all()
    assert not ((holed == 0) & (whole == 1)).any()
    assert (holed == 1).any()


@pytest.mark.parametrize("scheme", ["guan-waliser", "mundhenk"])
def test_a_box_takes_the_globes_climatology(scheme, globe):
    data, climatology = globe
    box = {"lat": slice(-75, -10), "lon": slice(20, 170)}
    regional = tags(data.sel(box), scheme, climatology)
    assert iou(regional.values == 1, tags(data, scheme, climatology).sel(box).values == 1) > 0.6


def test_what_a_scheme_cannot_judge_is_refused(globe, tmp_path):
    data, climatology = globe
    magnitude = np.hypot(data.uIVT, data.vIVT).rename("IVT")
    for given_, scheme, message in [
        (magnitude, "guan-waliser", "needs the eastward vapour transport and the northward"),
        (magnitude, "wille", "--var north=NAME"),
        (data, "wille-iwv", "water vapour"),
        (data.sel(lat=slice(19, 56)), "wille", "span over 20 degrees"),
        (data.sel(lat=slice(30, 38), lon=slice(10, 18)), "mundhenk", "none could fit"),
        (data, "tempest", "--climatology is for"),
    ]:
        with pytest.raises(ArdaskError, match=message):
            ardask.detect_rivers(given_, output=tmp_path / "out", scheme=scheme, climatology=climatology)
    with pytest.raises(ArdaskError, match="North Pacific"):
        ardask.make_climatology(data.sel(lat=slice(-80, 0)), scheme="mundhenk", short=True)
    with pytest.raises(ArdaskError, match="do not cover all of the coast"):
        ardask.detect_rivers(data, output=tmp_path / "out", scheme="wille", climatology=climatology, region="chile")


def test_a_broken_component_beside_a_sound_magnitude_is_a_fault(globe, tmp_path):
    data, climatology = globe
    save(np.hypot(data.uIVT, data.vIVT).rename("IVT"), tmp_path / "in/ivt.nc")
    save(data.assign(uIVT=1000 * data.uIVT), tmp_path / "in/components.nc")
    with pytest.raises(ArdaskError, match=r"components\.nc"):
        ardask.detect_rivers(tmp_path / "in", output=tmp_path / "out", scheme="mundhenk", climatology=climatology)


@pytest.mark.parametrize("region", ["arctic", "antarctic"])
def test_wille_lands_on_the_polar_coasts_from_the_northward_flux_alone(region, tmp_path):
    data = xr.load_dataset(SAMPLE / "globe/SIMULATED.ivt.nc4").drop_encoding()[["vIVT"]]
    climatology = 0.8 * ardask.make_climatology(data, short=True)
    found = ardask.detect_rivers(data, output=tmp_path, scheme="wille", climatology=climatology, region=region)
    assert len(found.region_landfalls)
    assert (found.region_landfalls.lat * (1 if region == "arctic" else -1) > 59).all()
