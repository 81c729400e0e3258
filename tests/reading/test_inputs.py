"""Every form of input gives the clean file's fields, or is refused with its name and the cause."""

import re

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
from archives import BOX, LAT, LON, like_era5, packed, save, save_artmip, weather
from hypothesis import given
from hypothesis import strategies as st

import ardask
from ardask import ArdaskError

CLEAN = weather()
FORMS = {}


def form(write):
    FORMS[write.__name__] = write
    return write


@form
def artmip(folder):
    save_artmip(CLEAN, folder)


@form
def artmip_netcdf3_without_units(folder):
    save_artmip(CLEAN.drop_attrs(), folder, format="NETCDF3_CLASSIC")


@form
def timeless_with_another_name(folder):
    for step in CLEAN:
        save(step.drop_vars("time"), folder / step.time.dt.strftime("iwv-%Y-%m-%dT%H%M.nc").item())


@form
def ges_disc_with_own_time_units_and_names_out_of_order(folder):
    for name, part in (("MERRA2_400.inst1.b.nc4.nc", CLEAN[:2]), ("MERRA2_400.inst1.a.SUB.nc4", CLEAN[2:])):
        time = {"units": f"minutes since {part.time.values[0].astype('M8[s]')}"}
        save(part, folder / name, encoding={"time": time, "TQV": {"_FillValue": 1e15, "zlib": True}})


@form
def stream_401_supersedes_400(folder):
    save(xr.concat([CLEAN[:2], CLEAN[2:] + 5], "time"), folder / "MERRA2_400.inst1_2d_int_Nx.19800101.nc4")
    save(CLEAN[2:], folder / "MERRA2_401.inst1_2d_int_Nx.19800101.nc4")


@form
def obpg(folder):
    for number, step in enumerate(CLEAN):
        dtype = ("f4", "f8")[number % 2]
        axes = {name: (name, step[name].values.astype(dtype), {"units": "degrees_north"}) for name in ("lat", "lon")}
        dataset = step.drop_vars("time").assign_coords(axes).to_dataset()
        save(
            dataset.assign_attrs(time_coverage_start=f"{step.time.values.astype('M8[s]')}Z"),
            folder / f"{9 - number}.nc",
        )


@form
def era5_packed_differently_in_each_file(folder):
    save(like_era5(CLEAN[:3]), folder / "a.nc", encoding=packed("tcwv", 1 / 16, 20.0), format="NETCDF3_64BIT")
    save(like_era5(CLEAN[2:]), folder / "b.nc", encoding=packed("tcwv", 1 / 256, 35.0), format="NETCDF3_64BIT")


@form
def era5_expver(folder):
    early = CLEAN.time < CLEAN.time[3]
    halves = xr.concat([CLEAN.where(early), CLEAN.where(~early)], "expver").assign_coords(expver=[1, 5])
    save(like_era5(halves).transpose("time", ...), folder / "a.nc", encoding=packed("tcwv"))


@form
def era5_new(folder):
    data = like_era5(CLEAN).rename(time="valid_time").assign_coords(number=0, expver=("valid_time", ["0001"] * 4))
    save(data, folder / "a.nc", encoding={"valid_time": {"units": "seconds since 1970-01-01"}})


@form
def cmip_with_bounds(folder):
    bounds = {"lat_bnds": (("lat", "bnds"), np.c_[LAT - 1, LAT + 1]), "time_bnds": (("time", "bnds"), np.ones((4, 2)))}
    save(xr.Dataset({"prw": CLEAN.assign_attrs(units="kg/m2"), **bounds}), folder / "prw_3hr.nc")


@form
def known_only_by_cf_attributes(folder):
    data = CLEAN.rename("w").rename(lat="j", lon="i", time="n")
    save(data.assign_attrs(standard_name="atmosphere_mass_content_of_water_vapor"), folder / "a.nc")


@form
def other_units(folder):
    for step, (units, factor) in enumerate({"mm": 1, "cm": 10, "g cm-2": 10, "Kg/m^2": 1}.items()):
        save((CLEAN[[step]] / factor).rename("TMQ").assign_attrs(units=units), folder / f"{step}.nc")


@form
def lon_before_lat_and_a_single_level(folder):
    save(CLEAN.expand_dims(lev=[1]).transpose("lon", "lev", "time", "lat"), folder / "a.nc")


@form
def bare_coordinates(folder):
    save(CLEAN.assign_coords(lat=LAT, lon=LON), folder / "a.nc")


@form
def flipped_and_rolled_in_the_middle(folder):
    save_artmip(CLEAN, folder)
    save_artmip(CLEAN[[1]].isel(lat=slice(None, None, -1)), folder)
    save_artmip(CLEAN[[2]].roll(lon=-9, roll_coords=True), folder)


@form
def square_and_transposed_in_the_middle(folder):
    square = CLEAN.isel(lon=slice(len(LAT)))
    save_artmip(square, folder)
    save_artmip(square[[2]].transpose("time", "lon", "lat"), folder)


@form
def stamps_a_hair_early(folder):
    days = xr.Variable("time", 47481 + np.arange(4) / 8 - 1e-8, {"units": "days since 1850-1-1"})
    save(CLEAN.assign_coords(time=days), folder / "a.nc")


@form
def standard_and_proleptic(folder):
    save(CLEAN[:2], folder / "a.nc", encoding={"time": {"calendar": "standard"}})
    save(CLEAN[2:], folder / "b.nc", encoding={"time": {"calendar": "proleptic_gregorian"}})


@form
def duplicates_and_disorder(folder):
    save(CLEAN[[3, 0, 1, 1]], folder / "a.nc")
    save(CLEAN[1:], folder / "a (1).nc")


@form
def zarr_stores_inside_a_folder(folder):
    CLEAN[:2].to_zarr(folder / "a.zarr", zarr_format=2, encoding=packed("TQV"))
    CLEAN[2:].to_zarr(folder / "deeper/b", zarr_format=3, consolidated=False)


@form
def odd_paths_and_bystanders(folder):
    save(CLEAN, folder / "río [1980] (copy)/données 1.NC")
    save((CLEAN > 40).astype("i1").rename("ar_binary_tag").drop_attrs(deep=False), folder / "tags.nc")
    (folder / "README.txt").write_text("hello")
    (folder / "._a.nc").write_text("resource fork")
    (folder / "loop").symlink_to(folder)


@form
def big_endian(folder):
    with netCDF4.Dataset(save(CLEAN.coords.to_dataset(), folder / "a.nc"), "a") as file:
        file.createVariable("TQV", ">f4", CLEAN.dims, endian="big")[:] = CLEAN.values


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_fields(name, tmp_path):
    FORMS[name](tmp_path)
    xr.testing.assert_equal(ardask.open_archive(tmp_path).compute(), CLEAN.sel(BOX))


@pytest.mark.parametrize(
    "name", ["era5_expver", "era5_new", "known_only_by_cf_attributes", "lon_before_lat_and_a_single_level"]
)
def test_a_users_own_array_gives_the_files_features(name, tmp_path):
    FORMS[name](tmp_path)
    with xr.open_dataarray(tmp_path / "a.nc") as array:
        xr.testing.assert_equal(ardask.extract_features(array).compute(), ardask.extract_features(CLEAN).compute())


def test_globs_and_names_with_brackets(tmp_path):
    first, _ = save(CLEAN[:2], tmp_path / "a[1].nc"), save(CLEAN[2:], tmp_path / "b/c.nc")
    assert len(ardask.open_archive(first)) == 2
    assert len(ardask.open_archive([first, f"{tmp_path}/**/*.nc"])) == 4


def test_a_yearly_concatenation_takes_its_times_from_its_name(tmp_path):
    year = weather(2928, lat=LAT[54:75], lon=LON[:30])
    path = save(year.drop_vars("time").rename(time="record").rename("IWV"), tmp_path / "ARTMIP_MERRA_2D_1980.nc")
    opened = ardask.open_archive(path)
    assert opened.data.numblocks == (2, 1, 1)
    xr.testing.assert_equal(opened.compute(), year.sel(BOX))
    with pytest.raises(ArdaskError, match="2928 steps where a 3-hourly 1981 has 2920"):
        ardask.open_archive(path.rename(tmp_path / "ARTMIP_MERRA_2D_1981.nc"))


@pytest.mark.parametrize(
    ("calendar", "start"), [("noleap", "2000-02-28"), ("360_day", "2300-02-29"), ("standard", "2300-02-28")]
)
def test_calendars_and_late_years_reach_the_store(calendar, start, tmp_path):
    dates = xr.date_range(start, periods=4, freq="D", calendar=calendar, use_cftime=True)
    path = save(CLEAN.assign_coords(time=dates), tmp_path / "a.nc")
    ardask.write_features(path, tmp_path / "f.zarr", start=start[:7], end=dates[2].strftime("%Y-%m-%d"))
    stored = ardask.open_features(tmp_path / "f.zarr")
    assert list(stored.time.dt.strftime("%Y-%m-%d").values) == list(dates[:3].strftime("%Y-%m-%d"))
    np.testing.assert_array_equal(stored.image_h1, ardask.extract_features(CLEAN[:3]).image_h1)


def test_gaussian_latitudes_half_hours_and_a_noisy_zero(tmp_path):
    gaussian = np.degrees(np.arcsin(np.polynomial.legendre.leggauss(64)[0]))
    data = weather(start="1980-01-01T00:30", freq="h", lat=gaussian, lon=np.where(LON == 0, -1.8e-13, LON))
    opened = ardask.open_archive(save(data, tmp_path / "MERRA2_100.tavg1.nc4"), "western-europe", every="3h")
    expected = data.sel(lat=slice(25, 60), lon=slice(-70, 4))[::3]
    xr.testing.assert_allclose(opened.compute(), expected, atol=1e-4)


@given(st.integers(-72, 72), st.integers(0, 143), st.booleans(), st.sampled_from(["western-europe", "new-zealand"]))
def test_boxes_across_0_and_180_in_any_convention(first, roll, flip, region):
    turned = CLEAN.assign_coords(lon=(LON - 2.5 * first) % 360 + 2.5 * first).roll(lon=roll, roll_coords=True)
    box = ardask.load_region(region).box
    columns = LON[(LON - box.west) % 360 <= box.east - box.west]
    expected = CLEAN.sel(lat=slice(box.south, box.north), lon=sorted(columns, key=lambda lon: (lon - box.west) % 360))
    ours = ardask.open_archive(turned[:, ::-1, ::-1] if flip else turned, region)
    np.testing.assert_array_equal(ours.compute(scheduler="sync"), expected)


@pytest.mark.parametrize("region", ["western-europe", "new-zealand"])
def test_a_box_across_a_files_edge_is_read_in_two_pieces(region, tmp_path):
    save(like_era5(CLEAN[:2]), tmp_path / "a.nc")
    save(CLEAN[2:], tmp_path / "b.nc")
    xr.testing.assert_equal(ardask.open_archive(tmp_path, region), ardask.open_archive(CLEAN, region))


@pytest.mark.parametrize(
    ("marker", "attributes"),
    [
        (1e15, {"_FillValue": np.float32(1e15)}),
        (1e20, {}),
        (-9.96921e36, {"missing_value": -9.96921e36}),
        (-999.9, {"missing_value": -999.9}),
        (75.5, {"flag_values": np.float32([75.5, 76])}),
        (99, {"valid_range": np.float32([-50, 90])}),
        (np.inf, {}),
    ],
)
def test_missing_cells_make_their_step_invalid(marker, attributes, tmp_path):
    data = CLEAN.copy()
    data.loc[data.time[1], 40, -150] = marker
    data.loc[data.time[2], 0, 0] = marker
    data.loc[data.time[3], 40, -150] = -3
    encoding = {} if "_FillValue" in attributes else {"TQV": {"_FillValue": None}}
    path = save(data.assign_attrs(attributes), tmp_path / "a.nc", encoding=encoding)
    assert ardask.write_features(path, tmp_path / "f.zarr").invalid == 1
    features = ardask.open_features(tmp_path / "f.zarr")
    assert features.valid.values.tolist() == [True, False, True, True]
    for name in ("image_h0", "image_h1", "evolution", "iwv"):
        assert features[name][1].isnull().all()
        assert features[name][[0, 2, 3]].notnull().all()


def test_a_map_of_zeros_is_missing_not_dry():
    assert ardask.extract_features(CLEAN * [[[1]], [[0]], [[1]], [[1]]]).valid.values.tolist() == [1, 0, 1, 1]


def truncated(data, path, **options):
    path.write_bytes(save(data, path, **options).read_bytes()[:-20_000])


LATER = weather(1, "1980-01-02")
REFUSED = {
    "implausible": lambda path: save(LATER / 10, path),
    "implausible for water vapour in units of 'cm'": lambda path: save(LATER.assign_attrs(units="cm"), path),
    "declare its missing_value": lambda path: save(LATER.where((LATER.lat != 30) | (LATER.lon != -150), -999), path),
    "units 'K'": lambda path: save(LATER.assign_attrs(units="K"), path),
    "does not cover the box": lambda path: save(LATER.sel(lat=slice(25, 90)), path),
    "grid .* does not cover": lambda path: save(LATER.sel(lat=slice(0, 54)), path),
    "differs from that of": lambda path: save(LATER[:, ::2, ::2], path),
    "conflicts with a duplicate": lambda path: save(CLEAN[[2]] + 1, path),
    "zero bytes": lambda path: path.touch(),
    "truncated": lambda path: truncated(LATER, path),
    "truncated or damaged": lambda path: truncated(LATER, path, format="NETCDF3_CLASSIC"),
    "login page": lambda path: path.write_text("\n<!DOCTYPE html><title>Earthdata Login</title>"),
    "not a netCDF or GRIB file": lambda path: path.write_bytes(b"PK\x03\x04"),
    "choose one with --var": lambda path: save(xr.Dataset({"TQV": LATER, "prw": LATER}), path),
    "2 values along 'height'": lambda path: save(LATER.expand_dims(height=2), path),
    "no date and hour in its name": lambda path: save(LATER[0].drop_vars("time"), path),
    "its calendar is noleap": lambda path: save(weather(1, "1981").convert_calendar("noleap"), path),
    "no latitude and longitude": lambda path: save(LATER.drop_vars(["lat", "lon"]).rename(lat="j", lon="i"), path),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(cause, tmp_path):
    save(CLEAN, tmp_path / "a.nc")
    REFUSED[cause](tmp_path / "bad.nc4")
    with pytest.raises(ArdaskError, match=f"bad.nc4: .*{cause}"):
        ardask.open_archive(tmp_path).compute()
    assert any(re.search(cause, fault) for fault in ardask.check_archive(tmp_path).faults)


def test_a_file_with_nothing_known_is_refused_alone_and_passed_over_beside_others(tmp_path):
    with pytest.raises(ArdaskError, match=r"rain.nc: .*name one with --var iwv=NAME"):
        ardask.open_archive(save(LATER.rename("T2M"), tmp_path / "rain.nc"))
    save(CLEAN, tmp_path / "a.nc")
    xr.testing.assert_equal(ardask.open_archive(tmp_path), CLEAN.sel(BOX))
    found = ardask.check_archive(tmp_path)
    assert not found.faults
    assert any("rain.nc" in note for note in found.notes)


def test_var_settles_two_candidates(tmp_path):
    path = save(xr.Dataset({"TQV": CLEAN + 1, "prw": CLEAN}), tmp_path / "a.nc")
    xr.testing.assert_equal(ardask.open_archive(path, var="prw"), CLEAN.sel(BOX))


@pytest.mark.parametrize("netcdf", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_file_that_differs_only_by_an_attribute_is_read_by_its_own(netcdf, tmp_path):
    data = weather(8)
    paths = save_artmip(data.assign_attrs(units="mm"), tmp_path, format=netcdf)
    save_artmip((data[[5]] / 10).assign_attrs(units="cm"), tmp_path, format=netcdf)
    assert paths[5].stat().st_size == paths[4].stat().st_size
    xr.testing.assert_equal(ardask.open_archive(tmp_path).compute(), data.sel(BOX))


def test_an_artmip_name_must_agree_with_the_files_own_time(tmp_path):
    save(CLEAN[[0]], tmp_path / "ARTMIP_MERRA_2D_19990101_00.nc")
    with pytest.raises(ArdaskError, match="times differ from its name"):
        ardask.open_archive(tmp_path).compute()


def test_a_file_that_the_user_holds_open_is_read(tmp_path):
    path = save(CLEAN, tmp_path / "a.nc")
    with h5py.File(path), xr.open_dataset(path):
        xr.testing.assert_equal(ardask.open_archive(path), CLEAN.sel(BOX))


def test_selection_is_inclusive_and_bins_from_midnight(tmp_path):
    data = weather(60, freq="h", lat=LAT[54:75], lon=LON[:30]).drop_isel(time=[6])
    path = save(data, tmp_path / "a.nc")
    hours = ardask.open_archive(path, start="1980-01-01 02:00", end="1980-01-01", every="6h").time.dt.hour
    assert hours.values.tolist() == [2, 7, 12, 18]
    assert len(ardask.open_archive(path, start="1980", end="1980-01")) == 59
    for options, cause in (
        ({"start": "soon"}, "not a date"),
        ({"every": "3"}, "duration"),
        ({"end": "1970"}, "no step"),
    ):
        with pytest.raises(ArdaskError, match=cause):
            ardask.open_archive(path, **options)


def test_real_ncep_equals_xarrays_reading(shared):
    (path,) = (shared / "data/real/ncep").iterdir()
    expected = xr.open_dataset(path).pr_wtr.sel(lat=slice(56, 19), lon=slice(181, 251))[:, ::-1]
    opened = ardask.open_archive(path)
    np.testing.assert_array_equal(opened, expected)
    np.testing.assert_array_equal(opened.time, expected.time)


def test_real_ssmis_flags_are_never_moisture(shared):
    (path,) = (shared / "data/real/ssmis").iterdir()
    name, box = "atmosphere_water_vapor_content", {"latitude": slice(19, 56), "longitude": slice(181, 251)}
    raw = xr.open_dataset(path, mask_and_scale=False, decode_times=False)[name].sel(box)
    expected = (raw * 0.3).where(raw <= 250)
    np.testing.assert_allclose(ardask.open_archive(path), expected[::-1], rtol=1e-6)  # The second pass is the earlier.
    decoded_by_xarray = xr.open_dataset(path, drop_variables="sst_dtime")[name]
    del decoded_by_xarray.attrs["valid_range"]
    np.testing.assert_allclose(ardask.open_archive(decoded_by_xarray), expected, rtol=1e-6)
