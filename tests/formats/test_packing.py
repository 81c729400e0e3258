"""Packed values, and the marks of missing ones."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from archives import BOX, opened, weather
from hypothesis import given, settings
from hypothesis import strategies as st

import ardask
from ardask.formats.packing import declared, unpacker

CLEAN = weather(start="2019-03-13T06")


@pytest.mark.parametrize(
    ("kind", "attributes", "raw", "expected"),
    [
        ("f4", {"missing_value": np.array([-9999.9])}, [-9999.9, 20], [np.nan, 20]),
        ("f4", {"missing_value": "-999"}, [-999, 20], [np.nan, 20]),
        (">i2", {"missing_value": np.array([1e20, -5.0])}, [-5, -32767, 20], [np.nan, np.nan, 20]),
        ("i2", {"scale_factor": np.array([0.5]), "valid_range": np.array([0.0, 70])}, [140, 141], [70, np.nan]),
        (">i2", {"add_offset": np.array([3.0]), "flag_values": np.array([251, 252])}, [250, 251], [253, np.nan]),
        ("u1", {}, [255, 0], [255, 0]),
        ("f2", {"valid_min": np.array([1])}, [0.5, 1], [np.nan, 1]),
    ],
)
def test_attributes_that_are_not_of_the_variables_type(kind, attributes, raw, expected):
    np.testing.assert_array_equal(unpacker(np.dtype(kind), False, declared(attributes))(np.array(raw, kind)), expected)


@pytest.mark.parametrize("name", ["merra2", "ncep", "ncep-levels"])
def test_no_real_map_is_taken_for_damaged(shared, name):
    assert not ardask.open_archive(shared / "data/real" / name, "global").isnull().any()


@pytest.mark.parametrize("constant", [0, -9.99])
def test_an_undeclared_constant_is_missing(constant, tmp_path):
    is_land = (CLEAN.lat > 40) & (CLEAN.lon > -125)
    xr.testing.assert_equal(opened(CLEAN.where(~is_land, constant), tmp_path), CLEAN.where(~is_land).sel(BOX))
    assert "missing cell" in ardask.check_archive(tmp_path).faults[0]


@settings(max_examples=120)
@given(st.integers(0, 10**9))
def test_random_cf_files_read_as_the_libraries_read_them(tmp_path_factory, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("cf") / "a.nc"

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    form = pick("NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA")
    calendar, (unit, factor) = pick("standard", "noleap", "360_day", "proleptic_gregorian"), pick(("mm", 1), ("cm", 10))
    dims, kind = rng.permutation(["time", "lat", "lon"]).tolist(), pick("f4", "f8", "i2", "i4", "i1")
    axes = {
        "time": np.arange(3) * pick(6, 12, 24),
        "lat": np.arange(10.0, 70, 5)[:: pick(1, -1)],
        "lon": np.arange(170.0, 260, 6) - pick(0, 360),
    }
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, values in axes.items():
            file.createDimension(name, None if name == dims[0] and pick(True, False) else len(values))
            file.createVariable(name, pick("f4", "f8"), name)[:] = values
        file["time"].setncatts(
            {
                "units": f"{pick('hours', 'minutes', 'days')} since {pick('1850-1-1', '2001-02-28 12:00')}",
                "calendar": calendar,
            }
        )
        filters = (
            {"compression": pick(None, "zlib", "zstd", "bzip2"), "shuffle": pick(True, False)}
            if "4" in form[:7]
            else {}
        )
        fill = np.dtype(kind).type(pick(-99, -1, 127)) if pick(True, False) else None
        variable = file.createVariable("prw", kind, dims, fill_value=fill, **filters)
        variable.units = unit
        if kind[0] == "i":
            variable.setncatts(
                {"scale_factor": np.float32(pick(0.5, 0.625) / factor), "add_offset": np.float32(9 / factor)}
            )
        variable.set_auto_maskandscale(False)
        raw = rng.integers(1, 100, [len(axes[dim]) for dim in dims]) * (1 if kind[0] == "i" else 0.7 / factor)
        if pick(True, False):
            variable.valid_range = np.array([raw.min(), np.quantile(raw, 0.9)], kind)
        if pick(True, False):
            variable.missing_value = raw.astype(kind).flat[7]
        variable[:] = np.where(rng.random(raw.shape) < 0.05 * (fill is not None), fill or 0, raw).astype(kind)
    with netCDF4.Dataset(path) as file:
        expected = xr.DataArray(file["prw"][:].astype(float).filled(np.nan) * factor, {dim: axes[dim] for dim in dims})
    expected = (
        expected.assign_coords(lon=expected.lon % 360 - 360).sortby("lat").sel(BOX).transpose("time", "lat", "lon")
    )
    found = ardask.open_archive(path).compute(scheduler="sync")
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    np.testing.assert_array_equal(found.time, xr.open_dataset(path, drop_variables="prw").time)


def test_unsigned_values_in_a_signed_type(tmp_path):
    attributes = {"scale_factor": 1 / 800, "_Unsigned": "true", "valid_range": np.array([0, -6], "i2")}
    data = CLEAN.copy(data=np.rint(CLEAN.values * 800).astype("u2").view("i2")).assign_attrs(attributes)
    xr.testing.assert_allclose(opened(data, tmp_path), CLEAN.sel(BOX))
