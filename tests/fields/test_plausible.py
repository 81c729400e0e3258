"""Transport that is damaged, or is something else, never passes for weather: from a file or from xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save
from scenes import FLUX, assert_reads_as, components, on_levels, read, scene, vapour, with_ground

import ardask
from ardask import ArdaskError

SCENE = scene()
TIBET = (abs(SCENE.lat - 33) < 5) & (abs(SCENE.lon - 87) < 13)


@pytest.mark.parametrize(
    ("make", "names", "mark"),
    [
        *((components, ["viwve", "viwvn"], mark) for mark in (-9999, -999, -999.9, 9999, -32767, 0)),
        (components, ["viwvn"], 999),
        *((lambda ivt: ivt.to_dataset(), ["IVT"], mark) for mark in (9999, -9999, -1, 0)),
        *((on_levels, [name], mark) for name, mark in (("u", -999), ("v", 99.9), ("q", -9999), ("q", 0))),
        (lambda ivt: with_ground(on_levels(ivt), 100_000), ["ps"], -9999),
    ],
)
def test_an_undeclared_mark_is_missing(make, names, mark, given_as):
    data = make(SCENE)
    found = read(given_as(data.assign({name: data[name].where(~TIBET, mark) for name in names})))
    xr.testing.assert_allclose(found, read(data).where(~TIBET))


def test_zeros_over_a_hemisphere_or_a_whole_component_are_missing(given_as):
    data = components(SCENE)
    assert_reads_as(given_as(data.where(data.lat < 30, 0)), SCENE.where(SCENE.lat < 30))
    is_sound = data.time != data.time[1]
    assert_reads_as(given_as(data.assign(viwve=data.viwve.where(is_sound, 0))), SCENE.where(is_sound))


@pytest.mark.parametrize("through", [str, xr.open_zarr])
@pytest.mark.parametrize(
    ("version", "encoding"),
    [
        (3, {"fill_value": 0, "_FillValue": None}),
        (2, {"_FillValue": None}),
        (3, {"dtype": "int16", "scale_factor": 0.05, "add_offset": 90, "_FillValue": -32767}),
    ],
)
def test_an_absent_zarr_chunk_is_missing(version, encoding, through, tmp_path):
    data = components(SCENE).assign(tcwv=(SCENE / 20 + 10).assign_attrs(units="mm"))
    data.to_zarr(
        store := tmp_path / "a.zarr",
        zarr_format=version,
        encoding=dict.fromkeys(data, encoding | {"chunks": (1, 20, 30)}),
    )
    for name in ("viwvn", "tcwv"):
        (store / name / ("c/2/0/3" if version == 3 else "2.0.3")).unlink()
    expected = np.zeros(SCENE.shape, bool)
    expected[2, :20, 90:] = True
    for found in (read(through(store)), vapour(through(store))):
        np.testing.assert_array_equal(found.isnull(), expected)


WATER = (SCENE / 15).drop_attrs()


@pytest.mark.parametrize(
    ("data", "var", "cause"),
    [
        ((SCENE / 100).assign_attrs(FLUX), None, "100 times too small"),
        (components(SCENE / 100), None, "100 times too small"),
        (components(SCENE * 9.81), None, "divide it by gravity"),
        ((SCENE / 100).drop_attrs().rename("integrated_vapor_transport"), "integrated_vapor_transport", "100 times"),
        (WATER.rename("IWV"), "IWV", "water vapour"),
        (WATER.rename("moisture"), "moisture", "water vapour is not its transport"),
        (components(SCENE, "ivt_u", "ivt_v"), "ivt_u", "one component.*east=NAME"),
        (components(SCENE, "first", "second"), "second", "one component.*east=NAME"),
        (components(SCENE, "a", "c"), ["east=a", "north=a"], "two roles"),
    ],
)
def test_what_is_not_ivt_is_refused_with_its_likely_cause(data, var, cause, given_as):
    with pytest.raises(ArdaskError, match=cause):
        ardask.tag_rivers(given_as(data), var=var).compute()


def test_a_magnitude_just_under_zero_is_zero(given_as):
    data = SCENE.copy()
    data[:, 5, 7] = -2
    assert_reads_as(given_as(data), data.clip(0))


def test_var_names_the_components_in_every_command(in_process, tmp_path):
    path, roles = save(components(SCENE, "qx", "qy"), tmp_path / "a.nc"), ["--var", "east=qx", "--var", "north=qy"]
    assert "east=NAME" in in_process("detect", path, "-o", tmp_path / "out", ok=False).stderr
    in_process("detect", path, "-o", tmp_path / "out", "--scheme", "reid", *roles)
    assert "--var east=qx,north=qy" in (tmp_path / "out/report.html").read_text()
    var = {"east": "qx", "north": "qy"}
    assert "qx" in ardask.check_archive(path, var=var).facts["variable"]
    assert ardask.plot_rivers(path, var="east=qx,north=qy").get_label().startswith("IVT")
    tracked = ardask.track_rivers(tmp_path / "out", tmp_path / "tracked", data=path, var=var)
    np.testing.assert_allclose(tracked.objects.peak_ivt, SCENE.max(("lat", "lon")), atol=0.1)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("MERRA2_400.tavgU_2d_int_Nx.202102.nc4", SCENE),
        ("a.nc", SCENE.assign_attrs(cell_methods="time: mean within days time: mean over days")),
        (
            "a.nc",
            SCENE.assign_coords(
                time=pd.to_datetime(["2021-01-01 00", "2021-01-01 12", "2021-02-01 00", "2021-02-01 12"])
            ),
        ),
    ],
)
def test_monthly_means_by_hour_of_day_are_refused(name, data, tmp_path):
    with pytest.raises(ArdaskError, match="monthly means"):
        ardask.tag_rivers(save(data, tmp_path / name))


@pytest.mark.parametrize("by", ["axis", "mapping"])
def test_a_rotated_grid_without_its_pole_is_refused_whatever_its_axes_are_called(by, given_as):
    data = SCENE.sel(lat=slice(-20, 20), lon=slice(-30, 30)).to_dataset()
    if by == "axis":
        data = data.assign_coords(lat=data.lat.assign_attrs(standard_name="grid_latitude"))
    else:
        data["IVT"] = data.IVT.assign_attrs(grid_mapping="crs")
        data["crs"] = (), 0, {"grid_mapping_name": "rotated_latitude_longitude"}
    with pytest.raises(ArdaskError, match=r"rotated grid|grid_mapping, crs, is not complete"):
        read(given_as(data))


@pytest.mark.parametrize("scheme", ["persistence", "bard", "tempest", "reid"])
def test_with_no_known_cell_there_is_no_catalogue(scheme, tmp_path):
    with pytest.raises(ArdaskError, match="no catalogue") as error:
        ardask.detect_rivers(SCENE * np.nan, output=tmp_path, scheme=scheme)
    assert "fill" not in str(error.value).replace(str(tmp_path), "")


def test_bard_does_without_a_poles_row(tmp_path):
    found = ardask.detect_rivers(SCENE.where(SCENE.lat < 90), output=tmp_path, scheme="bard")
    expected = ardask.tag_rivers(SCENE.where(SCENE.lat < 90, 1 + SCENE / 1000), "bard").ar_binary_tag
    assert found.counts["object"]
    np.testing.assert_array_equal(xr.load_dataset(found.masks[0]).ar_binary_tag, expected.where(SCENE.lat < 90))


def test_irregular_latitudes_and_a_repeated_column():
    rows = np.r_[0:20:3, 21:40, 42:61:3]
    assert_reads_as(SCENE[:, rows], SCENE[:, rows])
    turned = SCENE.roll(lon=52).assign_coords(lon=SCENE.lon + 180).roll(lon=60)
    closed = xr.concat([turned, turned[..., :1].assign_coords(lon=[360.0])], "lon")
    tags = ardask.tag_rivers(closed, "reid").compute()
    assert tags.ar_binary_tag.sel(lon=0).any()
    np.testing.assert_array_equal(tags.ar_binary_tag.sel(lon=360), tags.ar_binary_tag.sel(lon=0))


def test_a_calm_plain_of_rounded_zeros_beside_a_cyclone_s_eye_is_weather(shared):
    step = xr.load_dataset(shared / "data/simulated/ne-pacific/iwv/SIM.2d.3hourly.2001.nc4").IVT.loc["2001-11-19"]
    assert (step == 0).sum() > 40
    assert ardask.tag_rivers(step).ar_binary_tag.notnull().all()
