"""The schemes against their original programs and against literal versions of their definitions."""

import numpy as np
import oracles
import pandas as pd
import pytest
import xarray as xr
from archives import iou, like_era5, maps, save, transport, weather
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

import ardask
from ardask import ArdaskError
from ardask.detectors.bard_parameters import COLUMNS

SCHEMES = pytest.mark.parametrize("scheme", ["persistence", "bard", "tempest", "reid"])
GRIDS = st.tuples(st.integers(5, 14), st.integers(8, 70), st.integers(0, 10**6))


def tags(data, scheme=None, **options):
    return ardask.tag_rivers(data, scheme, **options).ar_binary_tag.compute(scheduler="sync")


@pytest.mark.parametrize(
    ("source", "name"), [("real/stand-in-ivt.nc", "stand-in-ivt.nc"), ("simulated/global", "simulated-global.nc")]
)
def test_against_teca_and_tempestextremes(shared, source, name):
    source, expected = shared / "data" / source, xr.load_dataset(shared / "data/expected" / name)
    votes, published = expected.bard_votes.values, shared / "data/real/bard-parameters.csv"
    full = ardask.tag_rivers(source, "bard", parameters=published, probabilities=True).compute()
    assert iou(full.ar_binary_tag.values == 1, votes >= 683) >= 0.995
    assert np.abs(1024 * full.ar_probability.values - votes)[votes > 0].mean() < 1
    assert iou(tags(source).values == 1, votes >= 683) >= 0.98
    assert iou(tags(source, "tempest").values == 1, expected.tempest.values == 1) >= 0.999


def test_reid_on_the_real_era5_step(shared, in_process, tmp_path):
    in_process("detect", shared / "data/real/era5-australia", "-o", tmp_path, "--scheme", "reid")
    (path,) = tmp_path.glob("*.ar_tag.*")
    expected = xr.load_dataset(shared / "data/expected/era5-australia.nc").reid
    np.testing.assert_array_equal(xr.load_dataset(path).ar_binary_tag[0], expected)


def small_globe(rows, columns, seed, poles):
    rng = np.random.default_rng(seed)
    lat = np.linspace(-90, 90, rows) if poles else np.linspace(-90, 90, 2 * rows + 1)[1::2]
    lon = -180 + 360 * np.arange(columns) / columns
    return rng, maps(
        100 + 20 * rng.integers(0, rng.choice([2, 8, 89]), (1, rows, columns)).astype("f4"), lat.round(4), lon
    )


@given(GRIDS, st.booleans())
def test_bard_is_its_definition(grid, poles):
    rng, data = small_globe(*grid, poles)
    members = np.column_stack([rng.choice([50, 75, 80.3, 93.1], 5), rng.uniform(5, 25, 5), rng.uniform(0, 3e7, 5)])
    found = ardask.tag_rivers(data, "bard", parameters=pd.DataFrame(members, columns=COLUMNS), probabilities=True)
    expected = oracles.bard_votes(data.values[0], data.lat.values, data.lon.values, members)
    np.testing.assert_allclose(5 * found.ar_probability[0], expected, atol=1e-5)


@settings(max_examples=25)
@given(GRIDS)
def test_tempest_is_its_definition(grid):
    # With an odd number of columns, a point across the pole lies midway between two cells.
    rng, data = small_globe(grid[0], grid[1] // 2 * 2, grid[2], poles=False)
    own = {
        "radius_deg": rng.uniform(25, 45),
        "laplacian": rng.uniform(-2000, -1),
        "least_area_km2": rng.uniform(0, 1e7),
    }
    expected = oracles.tempest(data.values[0], data.lat.values, data.lon.values, *own.values())
    np.testing.assert_array_equal(tags(data, "tempest", settings=own)[0], expected)


def test_bard_and_tempest_tag_streaks_as_their_definitions_do():
    data = transport(1, np.arange(-87.5, 90, 5), np.arange(-180, 180, 6.0))
    field = data.values[0], data.lat.values, data.lon.values
    members = [[85, 15, 2e6], [90, 10, 1e6], [93, 20, 5e5], [95, 15, 2e6]]
    votes = oracles.bard_votes(*field, members)
    assert set(votes.ravel()) == {0, 1, 2, 3, 4}
    np.testing.assert_array_equal(tags(data, "bard", parameters=pd.DataFrame(members, columns=COLUMNS))[0], votes >= 3)
    expected = oracles.tempest(*field, 10, -20_000, 400_000)
    assert 0 < expected.sum() < oracles.tempest(*field, 10, -20_000, 0).sum()
    np.testing.assert_array_equal(tags(data, "tempest")[0], expected)


@pytest.mark.parametrize("seed", range(4, 24))
def test_reid_is_its_definition(seed):
    lat, lon = np.arange(-20.0, 61, 2), np.arange(150.0, 280, 2.5)
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(len(lat), len(lon))), 1.5)
    ivt = 50 * np.round(4.5 + 10 * noise).clip(1)
    expected = oracles.reid(ivt, lat, lon)
    assert 0 < expected.sum() < (ivt > 250).sum()
    np.testing.assert_array_equal(tags(maps([ivt], lat, (lon + 180) % 360 - 180), "reid")[0], expected)


def test_reid_counts_what_the_box_cuts_and_the_rule_rejects(tmp_path):
    lat, lon = np.arange(20.0, 61), np.arange(-170.0, -110)
    ivt = np.full((2, len(lat), len(lon)), 50, "f4")
    ivt[:, 10:14, :5] = ivt[0, :3, 30:34] = ivt[:, 20:23, 10:13] = 400  # The last is whole.
    for row in range(15, 41):  # This is cut too, but long enough.
        ivt[:, row, row + 10 : row + 14] = 400
    catalogue = ardask.detect_rivers(maps(ivt, lat, lon), output=tmp_path, scheme="reid")
    assert len(catalogue.objects) == 2
    for text in (str(catalogue), (tmp_path / "report.html").read_text()):
        assert "rejected: 3 components of high IVT, at 2 steps" in text


@SCHEMES
def test_rolling_or_flipping_only_rolls_or_flips(scheme):
    data = transport(1)
    plain = tags(data, scheme)
    assert 0.005 < plain.mean() < 0.4
    for shift in (1, 31, 77):
        np.testing.assert_array_equal(tags(data.roll(lon=shift), scheme), plain.roll(lon=shift))
    # reid measures a length northward, so it treats the hemispheres differently.
    for mirror in (np.s_[:, :, ::-1], np.s_[:, ::-1])[: 1 if scheme == "reid" else 2]:
        np.testing.assert_array_equal(tags(data.copy(data=data.values[mirror]), scheme), plain[mirror])
    turned = like_era5(data).rename("IVT").drop_attrs()
    np.testing.assert_array_equal(tags(turned, scheme), like_era5(plain))
    np.testing.assert_array_equal(tags(turned, scheme).lon, turned.longitude)


def test_doubling_leaves_bard_unchanged_and_settings_count():
    data = transport(1)
    xr.testing.assert_equal(tags(2 * data), tags(data))
    assert tags(data, settings={"probability": 0.1}).sum() > tags(data).sum()
    assert tags(data, "reid", settings={"IVT": 400}).sum() < tags(data, "reid").sum()


@SCHEMES
def test_a_missing_cell_never_becomes_no_ar(scheme):
    data = transport(2)
    whole = tags(data, scheme)
    row, column = np.argwhere(whole[0].values == 1)[40]
    data[0, row, column] = np.nan
    holed = tags(data, scheme)
    assert np.isnan(holed[0, row, column])
    xr.testing.assert_equal(holed.fillna(whole), whole)
    assert holed[0].notnull().any() == (scheme != "bard")


def test_tempest_covers_only_cells_whose_ring_is_on_the_grid(tmp_path):
    data = transport(1)
    box = data.sel(lat=slice(10, 70), lon=slice(-179, -100))
    regional = ardask.tag_rivers(box, "tempest", settings={"least_area_km2": 0}).compute()
    covered = regional.ar_binary_mask == 1
    assert covered.lat[covered.any("lon")].values[[0, -1]].tolist() == [20, 60]
    expected = tags(data, "tempest", settings={"least_area_km2": 0}).sel(lat=box.lat, lon=box.lon).where(covered)
    np.testing.assert_array_equal(regional.ar_binary_tag, expected)
    with pytest.raises(ArdaskError, match="do not cover all of the coast"):
        ardask.detect_rivers(box, output=tmp_path, scheme="tempest", region="ne-pacific")


def test_one_command_and_a_region_later(in_process, tmp_path):
    data, out = transport(48, speed=3), tmp_path / "out"
    path = save(data, tmp_path / "warm06.nc")
    assert (
        "The scheme is bard, since the input is global"
        in in_process("detect", path, "-o", out, "--set", "probability=.5").stdout
    )
    (mask,) = out.glob("*.nc4")
    written, when = xr.load_dataset(mask), mask.stat().st_mtime_ns
    assert mask.name == "warm06.ar_tag.ardask_bard-summary_v1.3hourly.2001.nc4"
    assert ("summary" in written.ensemble, written.probability) == (True, 0.5)
    xr.testing.assert_equal(written.ar_binary_tag, tags(data, settings={"probability": 0.5}))
    assert not (out / "events.csv").exists()
    for region in ("chile", "western-europe"):
        catalogue = ardask.detect_rivers(path, output=out, region=region)
        np.testing.assert_array_equal(catalogue.steps.ar, ardask.make_labels(out, region, "landfall"))
        assert (catalogue.summary.computed, mask.stat().st_mtime_ns) == (0, when)
        assert catalogue.events.duration_hours.sum() == 3 * catalogue.steps.ar.sum() > 0
    for other in ({"scheme": "reid"}, {"settings": {"probability": 0.6}}):
        with pytest.raises(ArdaskError, match="different parameters"):
            ardask.detect_rivers(path, output=out, **other)
    (out / "steps.csv").unlink()
    with pytest.raises(ArdaskError, match="unfinished catalogue"):
        ardask.make_labels(out)


MONTHLY = transport(3, freq="MS")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (weather(), {}, "not its transport, IVT.*--model.*ardask train"),
        (transport()[:, 50:80, :40], {"scheme": "bard"}, "regional; use --scheme persistence"),
        (transport()[:, 15:-15], {"scheme": "bard"}, "regional"),
        (MONTHLY, {}, "monthly means"),
        (MONTHLY[:1].to_dataset().assign_attrs(frequency="mon"), {}, "monthly means"),
        (transport().where(transport().lat != 40), {}, "Every step has missing cells"),
        (transport().rename("uIVT"), {}, "no input has the northward vapour transport"),
        (transport(), {"settings": {"ivt": 1}}, "bard has no setting 'ivt'; it has probability"),
        (transport(), {"settings": {"probability": "66"}}, "from 1e-06 to 1"),
        (transport(), {"parameters": pd.DataFrame([[0.95, 15, 1e6]], columns=COLUMNS)}, "'0.95' is no percentile"),
        (transport(), {"parameters": pd.DataFrame([[95, 15, 1e12]], columns=COLUMNS)}, "is no least_area_km2"),
        (transport(), {"region": "global"}, "has no coast"),
    ],
)
def test_bad_input_is_refused(data, options, message, tmp_path):
    with pytest.raises(ArdaskError, match=message):
        ardask.detect_rivers(save(data, tmp_path / "a.nc"), output=tmp_path / "out", **options)
    assert not (tmp_path / "out/steps.csv").exists()


EAST = {
    "uIVT": "vIVT",
    "viwve": "viwvn",
    "p71.162": "p72.162",
    "UFLXQV": "VFLXQV",
    "TUQ": "TVQ",
    "intuaw": "intvaw",
    "x": "y",
}


@pytest.mark.parametrize(("east", "north"), EAST.items())
def test_components_in_one_file_or_two(east, north, tmp_path):
    data, name = transport(), "{}ward_atmosphere_water_vapor_transport_across_unit_distance".format
    parts = xr.Dataset(
        {
            east: (-0.6 * data).assign_attrs(standard_name=name("east"), units="kg/(m s)"),
            north: (0.8 * data).assign_attrs(standard_name=name("north"), units="kg m**-1 s**-1"),
        }
    )
    save(parts.isel(time=[0]), tmp_path / "both.nc")
    for file, variable, steps in (("u", east, [1, 2, 3]), ("v1", north, [1]), ("v2", north, [2, 3])):
        save(parts[variable][steps], tmp_path / f"{file}.nc")
    for source in (tmp_path, parts):
        xr.testing.assert_equal(tags(source, "tempest"), tags(data, "tempest"))
