"""IVT and IWV from pressure levels, from the ground up."""

import numpy as np
import pytest
import xarray as xr
from archives import save
from oracles import GRAVITY, column_integral
from scenes import LAND, LEVELS, SEA, assert_reads_as, components, on_levels, read, scene, vapour, with_ground

import ardask
from ardask import ArdaskError
from ardask.core.grid import Grid
from ardask.core.land import land_share

SCENE = scene()
CMIP_SETS = [[1000, 850, 700, 500, 300], [925, 850, 700, 600, 500, 300]]


def test_ivt_does_not_jump_as_the_ground_passes_a_level():
    grounds = np.arange(98_500, 100_600, 100)
    found = np.array([read(with_ground(on_levels(SCENE[:1]), one)).sel(SEA).item() for one in grounds])
    assert np.abs(np.diff(found) / found[1:]).max() < 0.003
    assert found[14] == pytest.approx(SCENE[0].sel(SEA).item(), rel=0.005)


def test_what_lies_underground_does_not_count(given_as):
    data = with_ground(on_levels(SCENE), 80_000)
    expected = column_integral(data.q.sel(LAND)[0].values, 100 * data.level.values, data.ps.sel(LAND)[0].item())
    for buried in (data.q * 3, np.nan):
        found = vapour(given_as(data.assign(q=data.q.where(data.level <= 800, buried))))
        assert found.sel(LAND)[0] == pytest.approx(expected, rel=1e-5)


def test_with_no_surface_pressure_the_sea_lies_at_1000_and_land_midway_to_a_masked_level(given_as):
    data = on_levels(SCENE)
    is_masked = (data.level > 900) & data.lat.isin([30, 45]) | (data.level == 600) & (data.lat == 60)
    found = vapour(given_as(data.assign(q=data.q.where(~is_masked))))[0]
    for place, ground in ((SEA, 100_000), (LAND, 88_750)):
        expected = column_integral(data.q.sel(place)[0, 2:].values, 100 * data.level.values[2:], ground)
        assert found.sel(place) == pytest.approx(expected, rel=1e-5)
    assert found.sel(lat=60).isnull().all()


@pytest.mark.parametrize("blank", [0, np.nan])
def test_levels_that_only_the_winds_have_are_left_out(blank, given_as):
    data = on_levels(SCENE, [1000, 950, 925, 850, 775, 700, 600, 500, 400, 300, 250])
    assert_reads_as(given_as(data.assign(q=data.q.where(data.level.isin(LEVELS), blank))), SCENE)


@pytest.mark.parametrize("empty", [[1000, 925, 850], [700, 600, 500], [400, 300]])
def test_a_step_that_has_lost_many_levels_is_missing(empty):
    data = on_levels(SCENE)
    found = read(data.assign(u=data.u.where(~(data.level.isin(empty) & (data.time == data.time[1])), 0)))
    assert found.isnull().all(("lat", "lon")).values.tolist() == [False, True, False, False]


def test_levels_may_be_spread_over_any_files(tmp_path):
    data = on_levels(SCENE)
    save(data.isel(level=slice(3)), tmp_path / "low.nc")
    save(data[["u", "v"]].isel(level=slice(2, None)), tmp_path / "winds.nc")
    for level in LEVELS[3:]:
        save(data.q.sel(level=level), tmp_path / f"q{level}.nc")
    assert_reads_as(tmp_path, SCENE)
    save(data.q.sel(level=500)[:2], tmp_path / "q500.nc")
    with pytest.raises(ArdaskError, match="no input has the specific humidity at 500 hPa"):
        read(tmp_path)


def test_every_step_is_made_alike_or_the_cause_is_named(tmp_path):
    data = with_ground(on_levels(SCENE), 101_000)
    save(data.drop_vars("ps"), tmp_path / "some/levels.nc")
    save(data.ps[:2], tmp_path / "some/ps.nc")
    with pytest.raises(ArdaskError, match="no input has the surface pressure"):
        read(tmp_path / "some")
    ardask.detect_rivers(tmp_path / "some", output=tmp_path / "out", end="2021-02-01T06")
    with pytest.raises(ArdaskError, match=r"another dataset.*ground assumed"):
        ardask.detect_rivers(tmp_path / "some/levels.nc", output=tmp_path / "out")

    save(data.isel(time=[0, 1]), tmp_path / "mixed/levels.nc")
    save(components(SCENE[2:]), tmp_path / "mixed/fluxes.nc")
    with pytest.raises(ArdaskError, match=r"levels.nc: has steps with only levels"):
        read(tmp_path / "mixed")
    assert_reads_as(tmp_path / "mixed", SCENE[2:], var=["east=viwve", "north=viwvn"])


def test_results_name_the_levels_and_the_ground(tmp_path):
    catalogue = ardask.detect_rivers(on_levels(SCENE), output=tmp_path, scheme="reid")
    said = xr.load_dataset(catalogue.masks[0]).attrs
    for text in (str(catalogue), (tmp_path / "report.html").read_text(), f"{said['levels']} {said['ground']}"):
        assert "1000 925 850 700 600 500 400 300" in text
        assert "assumed" in text


@pytest.mark.parametrize("levels", [[850, 500, 250], [700, 600, 500, 400], [1000, 950, 900, 850]])
def test_too_few_levels_are_refused(levels, given_as):
    with pytest.raises(ArdaskError, match="too few for a fair integral"):
        read(given_as(on_levels(SCENE, levels)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.assign(hybm=data.level / 1000, hyam=0 * data.level), "need the surface pressure"),
        (lambda data: data.assign_coords(level=data.level.assign_attrs(formula_terms="a: a")), "their coefficients"),
        (lambda data: data.assign_coords(level=np.arange(137, 90, -6)), "model levels.*download pressure"),
        (lambda data: data.assign_coords(level=data.level.assign_attrs(units="Pa")), "300 to 1000 Pa"),
        (lambda data: data.rename(q="r"), "relative humidity does not serve"),
    ],
)
def test_levels_that_cannot_serve_are_refused_by_name(change, cause, given_as):
    with pytest.raises(ArdaskError, match=cause):
        ardask.tag_rivers(given_as(change(on_levels(SCENE))))


@pytest.mark.parametrize("units", ["hectopascal", "Hectopascal(hPa)", "millibars", None])
def test_spellings_of_levels_and_names_of_winds(units, given_as):
    data = on_levels(SCENE).rename(
        q="Specific_humidity_isobaric", u="u_component_of_wind", v="v-component_of_wind_isobaric"
    )
    data.level.attrs = {"units": units} if units else {}
    assert_reads_as(given_as(data), SCENE)


def test_any_names_with_roles_and_nceps_surface_pressure(given_as):
    data = with_ground(on_levels(SCENE), 101_500)
    assert_reads_as(given_as(data.rename(ps="pres")), read(data))
    roles = {"q": "wet", "u": "a", "v": "c", "ps": "floor"}
    assert_reads_as(given_as(data.rename(roles)), read(data), var=roles)
    with pytest.raises(ArdaskError, match="'flor', which --var names"):
        read(given_as(data.rename(roles)), var=roles | {"ps": "flor"})


def test_era5s_levels_give_its_own_water(shared):
    folder = shared / "data/real/era5-levels"
    found, tcw = vapour(folder), xr.load_dataset(folder / "ERA5_2020-01-01_tcw.nc").tcw
    assert found.mean().item() == pytest.approx(tcw.mean().item(), rel=0.03)
    with pytest.raises(ArdaskError, match="model levels"):
        read(shared / "data/real/era5-model-levels")


@pytest.mark.parametrize("levels", CMIP_SETS)
@pytest.mark.parametrize("is_masked", [False, True])
def test_cmips_levels_come_near_all_of_nceps(levels, is_masked, shared):
    folder = shared / "data/real/ncep-levels"
    data = xr.merge(
        [xr.load_dataset(folder / f"{name}_2022_day5.nc")[name] for name in ("shum", "uwnd", "vwnd")], join="inner"
    )
    fewer = data.sel(level=levels)
    whole, found = read(folder), read(fewer.where(fewer.level < 1000) if is_masked else fewer)
    strong = (whole > 250) & (land_share(Grid(whole.lat.values, whole.lon.values)) < 0.5)
    assert found.where(strong).mean().item() == pytest.approx(whole.where(strong).mean().item(), rel=0.05)


def test_the_real_ncep_levels(shared, in_process, tmp_path):
    folder = shared / "data/real/ncep-levels"
    files = [xr.load_dataset(folder / f"{name}_2022_day5.nc")[name] for name in ("shum", "uwnd", "vwnd")]
    q, u, v = (
        one.assign_coords(lon=(one.lon + 180) % 360 - 180).sortby(["lat", "lon", "level"]).astype(float)
        for one in xr.align(*files)
    )
    iwv, east, north = (np.trapezoid(one, 100 * q.level.values, axis=1) / GRAVITY for one in (q, q * u, q * v))
    np.testing.assert_allclose(vapour(folder), iwv, rtol=1e-5)
    np.testing.assert_allclose(read(folder), np.hypot(east, north), rtol=1e-5, atol=1e-3)
    assert "daily means" in in_process("detect", folder, "-o", tmp_path).stdout
    assert len(list(tmp_path.glob("*.daily.2022.nc4"))) == 1
