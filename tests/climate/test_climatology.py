"""Climatologies: against numpy, cut off and resumed, written by users, and kept by catalogues."""

import os

import dask
import numpy as np
import oracles
import pytest
import xarray as xr
from archives import save, seasons
from scenes import components, scene

import ardask
from ardask import ArdaskError
from ardask.climate import reduction
from ardask.reading import source


@pytest.fixture(scope="module")
def record():
    return seasons(freq="6h")


@pytest.fixture(scope="module")
def made(record):
    return ardask.make_climatology(record)


@pytest.fixture
def in_small_pieces(monkeypatch):
    """Blocks that end within a day, several rounds and tiles, and a buffer that a block overflows."""
    monkeypatch.setattr(source, "block_length", lambda _: 333)
    for name, value in {"ROUND": 1500, "TILE": 100, "_BUFFER": 40_000}.items():
        monkeypatch.setattr(reduction, name, value)


def assert_as_numpy(found, data):
    expected = oracles.climatology(data.assign(IVT=np.hypot(data.uIVT, data.vIVT)))
    for name in ("wille", "wille_iwv"):
        np.testing.assert_allclose(found[name], expected[name], rtol=0.004, atol=0.001)
    # Among so few cells, a floor jumps when two of nearly one value change places.
    errors = abs(found.guan_waliser / expected["guan_waliser"] - 1)
    assert (errors > 0.004).mean() < 0.001
    assert errors.max() < 0.03
    np.testing.assert_allclose(found.mundhenk_cycle, expected["mundhenk_cycle"], atol=0.001)
    np.testing.assert_allclose(found.mundhenk_limits, expected["mundhenk_limits"], rtol=0.0002)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_windows_floors_and_harmonics_are_numpys(calendar, in_small_pieces):
    data = seasons(calendar=calendar)
    assert_as_numpy(ardask.make_climatology(data), data)


def test_the_command_on_workers_writes_plain_netcdf(cli, record, tmp_path):
    turned = record.sortby("lat", ascending=False)
    for year, part in turned.groupby("time.year"):
        save(part, tmp_path / f"in/{year}.nc")
    said = cli("climatology", tmp_path / "in", "-o", tmp_path / "c.nc", "--workers", 2).stdout
    assert "For mundhenk: every month" in said
    found = xr.load_dataset(tmp_path / "c.nc")
    np.testing.assert_array_equal(found.lat, turned.lat)
    assert found.guan_waliser.dims == ("month", "percentile", "lat", "lon")
    assert_as_numpy(found.sortby("lat"), record)
    assert sorted(os.listdir(tmp_path)) == [".c.nc.ardask", "c.nc", "in"]
    with pytest.raises(ArdaskError, match="exists and is not a climatology"):
        ardask.make_climatology(record, tmp_path / "in/1999.nc")


@pytest.mark.parametrize("cut_at", [2, 5, 12])
def test_a_run_that_is_cut_off_goes_on(cut_at, record, made, in_small_pieces, tmp_path, monkeypatch):
    path, write, blocks = save(record, tmp_path / "a.nc"), reduction._write_block, []

    def counting(*arguments):
        blocks.append(None)
        if len(blocks) == cut_at + 1:
            raise KeyboardInterrupt
        write(*arguments)

    monkeypatch.setattr(reduction, "_write_block", counting)
    with pytest.raises(KeyboardInterrupt), dask.config.set(scheduler="sync"):
        ardask.make_climatology(path, tmp_path / "c.nc")
    assert not (tmp_path / "c.nc").exists()
    xr.testing.assert_allclose(ardask.make_climatology(path, tmp_path / "c.nc"), made, atol=0.001)
    assert len(blocks) == -(-len(record.time) // 333) + 1


def test_work_on_files_that_have_changed_is_not_used(record, made, tmp_path, monkeypatch):
    path = save(2 * record[["uIVT", "vIVT"]], tmp_path / "a.nc")
    with monkeypatch.context() as patch:
        patch.setattr(reduction._Round, "finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ardask.make_climatology(path, tmp_path / "c.nc", scheme="wille")
    save(record, path)
    xr.testing.assert_equal(ardask.make_climatology(path, tmp_path / "c.nc", scheme="wille").wille, made.wille)


def test_missing_values_are_left_out_and_a_mostly_missing_cell_has_no_limit(record, made):
    holed = record.copy(deep=True)
    for name in holed:
        holed[name][::29, 12, 3] = holed[name][200:, 14, 5] = np.nan
    found = ardask.make_climatology(holed)
    expected = np.nanpercentile(holed.IWV[holed.time.dt.month == 6, 12, 3], 98)
    assert found.wille_iwv[5, 12, 3] == pytest.approx(expected, rel=0.004)
    np.testing.assert_allclose(found.mundhenk_cycle[:, 12, 3], made.mundhenk_cycle[:, 12, 3], atol=6)
    for name in ("guan_waliser", "wille", "wille_iwv", "mundhenk_cycle"):
        assert found[name].isnull().sum() == found[name][..., 14, 5].size == found[name][..., 14, 5].isnull().sum()


def test_a_short_record_is_refused_unless_it_is_asked_for(record, tmp_path):
    for short in (record.isel(time=slice(-16)), record.sel(time=slice("2000"))):
        with pytest.raises(ArdaskError, match=r"needs 3 years.*--short"):
            ardask.make_climatology(short)
        with pytest.raises(ArdaskError, match=r"needs 3 years.*--short"):
            ardask.detect_rivers(short, output=tmp_path / "out", scheme="wille")
    found = ardask.make_climatology(record.sel(time=slice("1999-02")), short=True)
    assert found.month.values.tolist() == [1, 2]
    assert not found.mundhenk_cycle[1:].any()
    for scheme in ("guan-waliser", "mundhenk", "wille"):
        with pytest.raises(ArdaskError, match=r"has no .* for March"):
            ardask.tag_rivers(record.sel(time=slice("1999-03")), scheme, climatology=found)


def test_winters_alone_serve_only_the_schemes_that_need_no_other_month():
    winters = (data := seasons(4, freq="12h")).sel(time=data.time.dt.month.isin([12, 1, 2]))
    found = ardask.make_climatology(winters)
    assert (set(found), found.month.values.tolist()) == ({"wille", "wille_iwv"}, [1, 2, 12])
    assert "Left out: guan-waliser" in found.summary
    with pytest.raises(ArdaskError, match="draws on months"):
        ardask.make_climatology(winters, scheme="mundhenk")


@pytest.mark.usefixtures("no_reports")
def test_a_catalogue_makes_its_own_and_keeps_it_as_the_record_grows(record, made, tmp_path):
    first = ardask.detect_rivers(record, output=tmp_path / "out", scheme="wille")
    assert "was made from this input" in str(first)
    kept = tmp_path / "out/catalogue.climatology.nc"
    xr.testing.assert_equal(xr.load_dataset(kept).wille, made.wille)
    assert not (tmp_path / "out/.climatology").exists()
    later = 1.5 * seasons(1, freq="6h", seed=0, start="2002").isel(time=slice(40))
    grown = ardask.detect_rivers(later, output=tmp_path / "out")
    other = ardask.detect_rivers(later, output=tmp_path / "future", scheme="wille", climatology=tmp_path / "out")
    expected = ardask.tag_rivers(later, "wille", climatology=made).ar_binary_tag.fillna(0)
    assert expected.any()
    for one in (grown, other):
        np.testing.assert_array_equal(xr.load_dataset(one.masks[-1]).ar_binary_tag, expected)
    assert len(ardask.make_labels(tmp_path / "future", "antarctic", "landfall")) == 40
    with pytest.raises(ArdaskError, match=r"another climatology.*leave out --climatology"):
        ardask.detect_rivers(later, output=tmp_path / "out", climatology=1.1 * made)
    kept.unlink()
    with pytest.raises(ArdaskError, match="no such file"):
        ardask.detect_rivers(record, output=tmp_path / "out")
    assert ardask.detect_rivers(later, output=tmp_path / "out", climatology=made).summary.computed == 0
    assert kept.exists()


SCENE = components(scene(2)).assign(IWV=(scene(2) / 20).assign_attrs(units="mm"))
OWN = xr.Dataset(
    {"wille_iwv": xr.zeros_like(SCENE.IWV[0].drop_vars("time")).expand_dims(month=[2]) + 6 + SCENE.lon / 400}
)


@pytest.mark.parametrize(
    "written",
    [
        OWN.assign_coords(lon=OWN.lon % 360).sortby("lon").sortby("lat", ascending=False),
        OWN.rename(lat="latitude", lon="Longitude").transpose("Longitude", "month", "latitude"),
        OWN.isel(month=0),
        OWN.reindex(month=range(12, 0, -1)),
        OWN.assign(wille_iwv=(OWN.wille_iwv / 10).assign_attrs(units="cm")),
    ],
)
def test_a_users_own_file_in_any_order(written, tmp_path):
    expected = ardask.tag_rivers(SCENE, "wille-iwv", climatology=OWN).ar_binary_tag
    found = ardask.tag_rivers(SCENE, "wille-iwv", climatology=save(written, tmp_path / "c.nc")).ar_binary_tag
    assert expected.sum() > 0
    xr.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (OWN.isel(lon=slice(0, None, 2)), "another grid"),
        (OWN.interp(lat=np.arange(-90, 90.1, 1.5)), "another grid"),
        (OWN.assign_coords(lon=OWN.lon + 1.5), "another grid"),
        (OWN.sel(lat=slice(0, 90)), "another grid"),
        (OWN.assign_coords(month=[3]), "for February"),
        (OWN.assign_coords(month=[0]), "from 1 to 12"),
        (OWN.drop_vars("month"), "needs a coordinate month"),
        (OWN.rename(wille_iwv="limit"), "has no variable wille_iwv"),
        (OWN.where(OWN.lat > -60, -9999), "_FillValue"),
        (OWN * 0, "no climate"),
        (OWN * np.nan, "no value"),
        (OWN.assign(wille_iwv=OWN.wille_iwv.assign_attrs(units="K")), "is in 'K'"),
        (OWN.assign_attrs(steps="daily means"), "other percentiles"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(written, message, tmp_path):
    with pytest.raises(ArdaskError, match=message):
        ardask.detect_rivers(
            SCENE, output=tmp_path / "out", scheme="wille-iwv", climatology=save(written, tmp_path / "c.nc")
        )
    assert not (tmp_path / "out").exists()
