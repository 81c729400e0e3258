"""Catalogues of input on a model's own grid, and the commands that take them."""

import subprocess
from shutil import which

import models
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import iou, save

import ardask
from ardask import ArdaskError


def tags_of(catalogue, kind="ar_tag"):
    (path,) = catalogue.folder.glob(f"*.{kind}.*")
    return xr.load_dataset(path)


def at(tags, lat, lon):
    """Those of a regular grid, at these points."""
    lon = (lon - tags.lon[0].item()) % 360 + tags.lon[0].item()
    return tags.sel(lat=xr.DataArray(np.asarray(lat)), lon=xr.DataArray(np.asarray(lon)), method="nearest").values > 0


def assert_shows_the_ridge(figure):
    crest = models.ivt_at(*np.mgrid[20:60:0.25, -170:-110:0.25]).max()
    assert figure.axes[0].images[0].get_array().max() == pytest.approx(crest, rel=0.05)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return ardask.detect_rivers(models.regular(1.0), output=tmp_path_factory.mktemp("plain"), scheme="persistence")


@pytest.fixture(scope="module")
def on_mesh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mesh")
    data = save(models.mesh(), folder / "mesh.nc")
    return data, ardask.detect_rivers(data, output=folder / "out", scheme="persistence", ids=True, probabilities=True)


@pytest.fixture(scope="module")
def in_domain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("domain")
    data = save(models.rotated(), folder / "cordex.nc")
    return data, ardask.detect_rivers(data, output=folder / "out", region="ne-pacific")


def test_masks_have_the_inputs_own_cells_and_say_how_they_were_found(on_mesh, plain):
    path, catalogue = on_mesh
    data, masks = xr.load_dataset(path), tags_of(catalogue)
    for kind, name in (("ar_tag", "ar_binary_tag"), ("ar_track", "ar_track"), ("ar_persistence", "ar_persistence")):
        xr.testing.assert_equal(tags_of(catalogue, kind)[name].coords.to_dataset(), data.IWV.coords.to_dataset())
    assert iou(masks.ar_binary_tag.values > 0, at(tags_of(plain).ar_binary_tag, data.lat, data.lon)) > 0.85
    assert masks.attrs["working_grid"] == "1.5 degrees, remapped from an unstructured mesh of 16,000 cells"
    for text in (str(catalogue), (catalogue.folder / "report.html").read_text()):
        assert "remapped to a working grid of 1.5 degrees" in text
    lazy = ardask.tag_rivers(data, "persistence")
    xr.testing.assert_equal(lazy.ar_binary_tag, masks.ar_binary_tag)
    assert catalogue.landfalls.landmass.tolist() == plain.landfalls.landmass.tolist() != []


@pytest.mark.parametrize("name", ["healpix", "cubed_sphere", "lambert", "wrf"])
def test_masks_of_every_kind_of_grid_are_read_back_where_they_belong(name, plain, tmp_path):
    data = getattr(models, name)()
    catalogue = ardask.detect_rivers(save(data, tmp_path / "a.nc"), output=tmp_path / "out", scheme="persistence")
    field = data.PSFC if name == "wrf" else data.IWV
    assert tags_of(catalogue).ar_binary_tag.dims[1:] == field.dims[1:]
    scores = ardask.score_catalogue(catalogue.folder, plain.folder).scores.set_index("score").value
    assert scores["iou"] > 0.8
    if which("cdo") and name != "cubed_sphere":
        assert subprocess.run(["cdo", "-s", "sinfo", *catalogue.masks[:1]], capture_output=True).returncode == 0


def test_a_domains_edge_ends_an_ar_as_a_boxs_does(tmp_path):
    data = models.rotated(reach=(24, 24)).isel(rlon=slice(14, None))
    catalogues = ardask.detect_rivers(data, output=tmp_path, scheme="persistence,reid,tempest")
    for name in ("persistence", "reid"):
        masks = tags_of(catalogues[name])
        assert masks.ar_binary_tag.notnull().all()
        assert masks.ar_binary_mask.all()
        assert masks.ar_binary_tag.isel(rlon=0).any()
        assert catalogues[name].tracks.cut_short.all()
    # tempest looks only where its ring of 10 degrees is within the domain.
    looks = tags_of(catalogues["tempest"]).ar_binary_mask
    assert not looks.where((abs(looks.rlat) > 16) | (looks.rlon < -2) | (looks.rlon > 16), 0).any()
    assert looks.where((abs(looks.rlat) < 12) & (looks.rlon > 3) & (looks.rlon < 11), 1).all()
    with pytest.raises(ArdaskError, match="regional"):
        ardask.tag_rivers(data, "bard")


@pytest.mark.parametrize("scheme", ["guan-waliser", "wille"])
def test_schemes_with_a_climatology_work_within_a_domain(scheme):
    data, rng = models.rotated(1.5, (36, 36)).drop_vars("IWV"), np.random.default_rng(0)
    calm = data.isel(time=[0] * 240).assign_coords(time=pd.date_range("2021-02-01", periods=240, freq="3h", unit="ns"))
    for one in calm.values():
        one[:] = np.minimum(one, 100) * rng.uniform(0.5, 1.5, one.shape)
    climatology = ardask.make_climatology(calm, scheme=scheme, short=True)
    settings = {"north_from_lat": 20, "least_span_deg": 12} if scheme == "wille" else {}
    tags = ardask.tag_rivers(data, scheme, climatology=climatology, settings=settings).load()
    inside = tags.ar_binary_tag.where(tags.ar_binary_mask == 1, 0)
    assert inside.notnull().all()
    assert inside.where((data.uIVT > 600) & (tags.ar_binary_mask == 1)).mean() > 0.9


def test_a_nest_that_moves_has_its_own_place_at_each_step(plain, tmp_path):
    data = models.wrf(shift=3)
    path = save(data, tmp_path / "wrfout.nc")
    catalogue = ardask.detect_rivers(path, output=tmp_path / "out", start="2021-02-01T06")
    masks, expected = tags_of(catalogue), tags_of(plain).ar_binary_tag
    np.testing.assert_array_equal(masks.XLONG, data.XLONG[1:])
    for step, own in enumerate(masks.ar_binary_tag, 1):
        assert own.notnull().all()
        assert iou(own.values > 0, at(expected[step], own.XLAT, own.XLONG)) > 0.85
    assert_shows_the_ridge(ardask.plot_rivers(path, catalogue=catalogue))


def test_a_catalogue_on_a_mesh_is_extended_and_refuses_another_working_grid(on_mesh, tmp_path):
    path, whole = on_mesh
    options = {"output": tmp_path, "scheme": "persistence", "ids": True}
    ardask.detect_rivers(path, end="2021-02-01T06", **options)
    with pytest.raises(ArdaskError, match="another grid"):
        ardask.detect_rivers(path, working_grid=2, **options)
    pd.testing.assert_frame_equal(ardask.detect_rivers(path, **options).objects, whole.objects)


def test_rain_is_attributed_on_its_own_cells(on_mesh, tmp_path):
    path, catalogue = on_mesh
    tags = tags_of(catalogue).ar_binary_tag
    rain = xr.load_dataset(path).IWV.copy(data=np.random.default_rng(0).gamma(1, 1, tags.shape).astype("f4"))
    rain = rain.rename("pr").assign_attrs(units="mm h-1")
    found = ardask.attribute_field(catalogue, rain, tmp_path, interval="instant")
    written = xr.load_dataset(tmp_path / "attribution.nc").share
    np.testing.assert_allclose(written, (rain * tags).sum("time") / rain.sum("time"), atol=1e-6)
    np.testing.assert_array_equal(written.lon, rain.lon)
    # The cells are of one size.
    volume = (6 * rain * tags).sum() * 1e-6 * 4 * np.pi * 6371**2 / rain.sizes["ncol"]
    assert found.tracks.volume_km3.sum() == pytest.approx(volume.item(), rel=0.03)


def test_sites_follow_the_weather_and_must_lie_in_the_domain(in_domain):
    path, catalogue = in_domain
    sites = pd.DataFrame({"name": ["in the river", "south"], "lat": [40, 25], "lon": [-131, -125]})
    series = ardask.measure_sites(catalogue, path, sites).series.set_index("site")
    np.testing.assert_allclose(series.ivt["in the river"], models.ivt_at(40, -131), rtol=0.03)
    assert (series.ar_share["in the river"].min(), series.ar_share["south"].max()) == (1, 0)
    with pytest.raises(ArdaskError, match="is not all within"):
        ardask.measure_sites(catalogue, path, sites.assign(lat=14, lon=-195))


@pytest.mark.parametrize("fixture", ["on_mesh", "in_domain"])
def test_masks_on_a_models_cells_are_tracked_and_drawn(fixture, request, tmp_path):
    path, catalogue = request.getfixturevalue(fixture)
    tracked = ardask.track_rivers(catalogue.folder, tmp_path, data=path)
    assert iou(*(tags_of(one).ar_binary_tag.values > 0 for one in (tracked, catalogue))) > 0.93
    assert tags_of(tracked).ar_binary_tag.notnull().all()
    np.testing.assert_allclose(tracked.objects.peak_ivt, catalogue.objects.peak_ivt)
    assert tracked.landfalls.landmass.tolist() == catalogue.landfalls.landmass.tolist()
    assert_shows_the_ridge(ardask.plot_rivers(path, catalogue=catalogue, track=1))
    assert_shows_the_ridge(ardask.plot_step(path, catalogue=catalogue, track=1))
    assert ardask.write_outlines(catalogue, tmp_path / "outlines.geojson") == len(catalogue.objects) == 4


def test_the_commands_take_a_mesh_file_on_a_cluster(cli, in_process, on_mesh, tmp_path):
    data = models.mesh()
    bare, mesh = (
        save(data.drop_vars(["lat", "lon"]), tmp_path / "run.nc"),
        save(data[["lat", "lon"]], tmp_path / "mesh.nc"),
    )
    assert "--grid" in in_process("detect", bare, "-o", tmp_path / "out", ok=False).stderr
    cli("detect", bare, "--grid", mesh, "--scheme", "persistence", "-o", tmp_path / "out", "--workers", 2, "--block", 1)
    (masks,) = (tmp_path / "out").glob("*.ar_tag.*")
    xr.testing.assert_equal(xr.load_dataset(masks), tags_of(on_mesh[1]))


def test_the_real_wrf_file_and_south_africas_forecast_run_as_they_are(shared, tmp_path):
    folder = shared / "data/real/grids"
    catalogue = ardask.detect_rivers(folder / "wrfout_mercator_sample.nc", output=tmp_path / "wrf")
    tags = tags_of(catalogue).ar_binary_tag
    # No AR fits in this nest, and its hurricane must not pass for calm air either.
    assert (tags.shape, tags.max().item(), tags.isnull().mean().item() > 0.9) == ((4, 48, 48), 0, True)
    assert not ardask.check_archive(folder / "safrica.grib2").faults
    region = tmp_path / "cape.toml"
    region.write_text(
        "box = { south = -42, north = -20, west = -4, east = 24 }\n"
        "source = [[-4, -25], [5, -25], [5, -20], [-4, -20]]\ncoast = [[16, -35], [24, -35], [24, -28], [16, -28]]"
    )
    assert ardask.extract_features(folder / "safrica.grib2", region)["valid"].sum() == 25


def sampled(data, dims, lat, lon):
    """By scipy, between the points of the simulated globe."""
    wrapped = xr.concat([data, data.isel(lon=[0]).assign_coords(lon=[360.0])], "lon")
    points = {"lat": xr.DataArray(lat.clip(-89.1, 89.1), dims=dims), "lon": xr.DataArray(lon % 360, dims=dims)}
    found = wrapped.interp(points).astype("f4")
    return found.assign_coords(lat=(dims, lat), lon=(dims, lon))


@pytest.mark.parametrize("grid", ["mesh", "healpix", "rotated"])
def test_the_simulated_globe_gives_its_ars_on_any_grid(grid, shared, tmp_path):
    (path,) = (shared / "data/simulated/global").glob("*.nc*")
    data = xr.load_dataset(path)[["uIVT", "vIVT"]].isel(time=slice(None, None, 4))
    rlat, rlon = np.meshgrid(np.arange(-30, 30.1, 0.75), np.arange(-50, 50.1, 0.75), indexing="ij")
    lat, lon = {"mesh": models.spiral(120_000), "healpix": models.healpix_centres(7, "nest")}.get(
        grid
    ) or models.unrotated(rlat, rlon)
    own = sampled(data, ("y", "x")[: lat.ndim], lat, lon)
    found, expected = (ardask.tag_rivers(one, "persistence").ar_binary_tag.load() for one in (own, data))
    assert iou(found.values > 0, at(expected, lat, lon)) > (0.8 if grid == "rotated" else 0.85)
