"""Meshes, HEALPix, cubed spheres and projections: where their cells lie, and what is read from them."""

import eccodes
import models
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save
from hypothesis import given, settings
from hypothesis import strategies as st
from models import ivt_at
from scenes import read

import ardask
from ardask import ArdaskError
from ardask.core.grid import unit_vectors
from ardask.core.region import WHOLE_INPUT
from ardask.fields.quantities import ANY_FIELD, EAST_IVT, FLUX, IWV, NORTH_IVT
from ardask.grids import weights
from ardask.reading.opening import open_source

GRIDS = {
    "mesh": models.mesh,
    "nested": models.healpix,
    "ring": lambda: models.healpix(order="ring"),
    "cube": models.cubed_sphere,
    "rotated": models.rotated,
    "rotated, from x to y": lambda: models.rotated().transpose("time", "rlon", "rlat"),
    "rotated, with axes called lat and lon": lambda: models.rotated().rename(rlat="lat", rlon="lon"),
    "lambert": models.lambert,
    "along the grid": lambda: models.lambert(along_grid=True),
    "along the grid, backwards": lambda: models.lambert(along_grid=True).isel(x=slice(None, None, -1)),
    "along the grid, from x to y": lambda: models.lambert(along_grid=True).transpose("time", "x", "y"),
    "wrf": models.wrf,
    "moving nest": lambda: models.wrf(shift=3),
}


def opened(inputs, quantities=FLUX, **options):
    return open_source(inputs, WHOLE_INPUT, ardask.Cluster.ambient().map, quantities, **options).whole()


def assert_is_the_weather(source, error=0.01):
    """Within 80 degrees of the equator: about a pole, this weather's components make no smooth flow."""
    lat, lon = np.meshgrid(source.grid.lat, source.grid.lon, indexing="ij")
    true, found = ivt_at(lat, lon)[: len(source)], source.load()
    known = np.isfinite(found["IVT"]) & (np.abs(lat) < 80)
    assert known.mean() > 0.4
    for key, share in (("IVT", 1), ("uIVT", 0.8), ("vIVT", 0.6)):
        assert np.abs(found[key] / (share * true) - 1)[known].mean() < error
    assert np.abs(found["IVT"] - true)[known].max() < 150


@pytest.mark.parametrize("name", GRIDS)
def test_each_kind_of_grid_gives_the_weather_that_it_sampled(name, given_as):
    source = opened(given_as(GRIDS[name]()))
    assert_is_the_weather(source)
    assert source.grid.is_global == (name in ("mesh", "nested", "ring", "cube"))
    assert source.timeline.dates().tolist() == models.TIMES.values.tolist()
    assert len(source.remarks) == 0


def test_a_component_that_is_read_alone_is_turned_too(given_as):
    source = opened(given_as(models.lambert(along_grid=True)))
    (stream,) = source.stream([np.arange(4)], [NORTH_IVT.key]).compute(scheduler="sync")
    np.testing.assert_array_equal(next(iter(stream))["vIVT"], source.load()["vIVT"])
    with pytest.raises(ArdaskError, match="only both can be turned"):
        opened(given_as(models.lambert(along_grid=True)), (EAST_IVT,))


def test_components_that_do_not_say_their_direction_are_remarked_on(given_as):
    data = models.rotated()
    del data.uIVT.attrs["standard_name"]
    assert "uIVT does not say whether it is along the grid's axes" in opened(given_as(data)).remarks[0]


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([2_000, 40_000]), st.sampled_from([2, 6]))
def test_weights_are_means_of_near_cells_and_leave_no_hole(seed, count, spacing):
    rng = np.random.default_rng(seed)
    lat, lon = np.degrees(np.arcsin(rng.uniform(-1, 1, count))), rng.uniform(0, 360, count)
    own = weights.own_spacing(lat, lon)
    assert own == pytest.approx(np.sqrt(41_253 / count), rel=0.1)
    grid = weights.grid_around(lat, lon, spacing, 3 * own + spacing)
    matrix, holders = weights.place(lat, lon, grid, own)
    np.testing.assert_allclose(matrix.sum(axis=1), 1, rtol=1e-5)
    assert matrix.data.min() >= 0
    centres = unit_vectors(*grid.centres(np.arange(grid.size)))
    assert np.degrees(np.linalg.norm(matrix @ unit_vectors(lat, lon) - centres, axis=1)).max() < max(spacing, 2.5 * own)
    assert np.degrees(np.linalg.norm(centres[holders] - unit_vectors(lat, lon), axis=1)).max() < 0.71 * spacing


def test_a_finer_mesh_is_averaged_and_not_sampled():
    data = models.healpix(7)[["IWV"]].isel(time=[0])
    noise = np.random.default_rng(0).normal(0, 1, data.IWV.shape).astype("f4")
    plain, noisy = (
        read(data.assign(IWV=data.IWV.copy(data=data.IWV.values + by * noise)), IWV, working_grid=3) for by in (0, 1)
    )
    # About 40 cells lie in each.
    assert (noisy - plain).sel(lat=slice(-30, 30)).std() == pytest.approx(40**-0.5, rel=0.15)


def test_a_stretched_mesh_is_whole_where_it_is_coarse():
    lat, lon = models.spiral(30_000)
    lat = 90 - 2 * np.degrees(np.arctan(np.tan(np.radians(90 - lat) / 2) / 2.5))
    assert opened(models.weather_on(("ncol",), lat, lon)).grid.is_global


def test_what_a_domain_does_not_cover_is_missing_and_no_region_may_reach_it(tmp_path):
    data = models.rotated()
    source, found = opened(data), read(data)
    assert 0.5 < source.grid.covered.mean() < 0.9
    np.testing.assert_array_equal(found.notnull().all("time"), source.grid.covered)
    region = tmp_path / "corner.toml"
    region.write_text("box = { south = 12, north = 40, west = -190, east = -150 }")
    with pytest.raises(ArdaskError, match=r"its domain leaves out \d+% of the box"):
        ardask.open_archive(data, region)
    assert ardask.extract_features(data, "ne-pacific")["valid"].all()


@pytest.mark.parametrize("mark", [-999, -9999, 0, 1e20, 9999])
def test_marks_are_not_mixed_into_the_weather(mark, given_as):
    data = models.mesh()[["uIVT"]]
    is_marked = (abs(data.lat - 10) < 25) & (abs(data.lon - 60) < 50)
    found, holed = (read(given_as(data.where(~is_marked, one)), EAST_IVT) for one in (mark, np.nan))
    xr.testing.assert_equal(found, holed)
    assert found.sel(lat=10, lon=60, method="nearest").isnull().all()


def test_one_impossible_cell_is_refused_and_not_averaged_away():
    data = models.healpix(6)
    data.IWV[0, 100] = 400
    with pytest.raises(ArdaskError, match="implausible"):
        read(data, IWV, working_grid=6)


def mesh_file(form):
    lat, lon = models.spiral()
    degrees, radians = {"units": "degrees"}, {"units": "radian"}
    if form == "scrip":
        return xr.Dataset(
            {"grid_center_lat": ("grid_size", lat, degrees), "grid_center_lon": ("grid_size", lon, degrees)}
        )
    if form == "icon":
        return xr.Dataset({"clat": ("cell", np.radians(lat), radians), "clon": ("cell", np.radians(lon), radians)})
    if form == "mpas":
        return xr.Dataset({"latCell": ("nCells", np.radians(lat)), "lonCell": ("nCells", np.radians(lon))})
    if form == "esmf":
        return xr.Dataset({"centerCoords": (("elementCount", "coordDim"), np.column_stack([lon, lat]), degrees)})
    nodes = {
        "node_lat": ("n_node", np.concatenate([lat + 0.2, lat - 0.1, lat - 0.1]).clip(-90, 90)),
        "node_lon": ("n_node", np.concatenate([lon, lon - 0.2, lon + 0.2])),
    }
    faces = np.column_stack([*np.arange(1, 3 * len(lat) + 1).reshape(3, -1), np.full(len(lat), -1)])
    return xr.Dataset(
        nodes | {"faces": (("n_face", "corner"), faces, {"cf_role": "face_node_connectivity", "start_index": 1})}
    )


@pytest.mark.parametrize("form", ["scrip", "icon", "mpas", "esmf", "ugrid"])
def test_a_mesh_may_have_its_coordinates_in_a_file_of_its_own(form, given_as, tmp_path):
    assert_is_the_weather(opened(given_as(models.mesh(listed=False)), grid=save(mesh_file(form), tmp_path / "mesh.nc")))


def test_a_mesh_that_is_not_the_datas_is_refused(given_as, tmp_path):
    bare, own = models.mesh(listed=False), mesh_file("icon")
    shuffled = own.isel(cell=np.random.default_rng(1).permutation(own.sizes["cell"]))
    true_axes = models.regular(3)
    true_axes.lat.attrs["units"] = "degrees_north"
    cases = [
        (bare, None, "coordinates.*--grid"),
        (bare, own.isel(cell=slice(9_000)), "has 16,000 cells, and .* has 9,000"),
        (bare, shuffled, "unrelated values"),
        (bare.assign_attrs(uuidOfHGrid="ab-cd"), own.assign_attrs(uuidOfHGrid="ab-ce"), "uuidOfHGrid abcd"),
        (models.mesh(), shuffled, "not those of --grid"),
        (models.healpix(order="ring", said="nest"), None, "correct its order"),
        (models.healpix(order="nest", said="ring"), None, "correct its order"),
        (models.healpix(said="?"), None, "unknown order"),
        (models.healpix().isel(cell=slice(5000)), None, "not all those of the HEALPix grid"),
        (models.rotated().drop_vars("crs"), None, "rotated grid"),
        (models.with_mapping(true_axes, models.POLE), None, "on true latitudes by its axis's units"),
        (models.mesh().pipe(lambda data: data.assign_coords(lat=data.lat * 0, lon=data.lon * 0)), None, "are empty"),
    ]
    for number, (data, mesh, cause) in enumerate(cases):
        with pytest.raises(ArdaskError, match=cause):
            read(given_as(data), grid=mesh and save(mesh, tmp_path / f"mesh{number}.nc"))


def test_a_part_of_healpix_is_placed_by_its_numbers(given_as):
    lat, lon = models.healpix_centres(6, "nest")
    kept = np.flatnonzero((abs(lat - 38) < 25) & (abs(lon - 220) < 40))
    source = opened(given_as(models.healpix(6).isel(cell=kept).assign_coords(cell=kept)))
    assert_is_the_weather(source)
    assert not source.grid.periodic


def test_too_many_cells_are_refused_before_any_is_read():
    import dask.array as da

    def unread(block):
        raise AssertionError

    values = da.zeros((1, 12 * 4**12), chunks=(1, -1), dtype="f4").map_blocks(unread, meta=np.empty((0, 0), "f4"))
    crs = {"grid_mapping_name": "healpix", "refinement_level": 12, "indexing_scheme": "nested"}
    data = models.with_mapping(xr.Dataset({"IVT": (("time", "cell"), values)}, {"time": models.TIMES[:1]}), crs)
    with pytest.raises(ArdaskError, match="201,326,592 cells, where 64 to 60,000,000 are read"):
        read(data)


def test_files_on_two_meshes_are_not_one_record(tmp_path):
    data = models.mesh()
    save(data.isel(time=[0, 1]), tmp_path / "a.nc")
    save(data.isel(time=[2, 3]).roll(ncol=7, roll_coords=True), tmp_path / "b.nc")
    with pytest.raises(ArdaskError, match=r"b\.nc: its grid .* differs"):
        read(tmp_path)


def test_weights_are_made_once_and_again_if_they_are_damaged(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ARDASK_CACHE", str(cache := tmp_path / "cache"))
    path = save(models.mesh(3000), tmp_path / "a.nc")
    read(path)
    (kept,) = cache.glob("*.npz")
    written = kept.stat().st_mtime_ns
    read(save(models.mesh(3000).isel(time=[1]), tmp_path / "b.nc"))
    assert [one.stat().st_mtime_ns for one in cache.glob("*.npz")] == [written]
    kept.write_bytes(kept.read_bytes()[:5000])
    cli("check", path, "--workers", 1)
    assert kept.stat().st_size > 5000
    np.testing.assert_array_equal(read(path), read(models.mesh(3000)))


def test_reduced_gaussian_grib(tmp_path):
    def fields(lat, lon):
        for name, share in (("viwve", 0.8), ("viwvn", 0.6)):
            yield {"shortName": name}, share * ivt_at(lat, lon)[0]

    source = opened(models.grib_on("reduced_gg_pl_48_grib1", tmp_path / "a.grib", fields, typeOfLevel="surface"))
    assert_is_the_weather(source)
    assert source.grid.is_global


def test_rotated_grib_with_components_along_the_grid(tmp_path):
    rlat, rlon = np.meshgrid(np.arange(-26, 27.0), np.arange(-36, 37.0), indexing="ij")
    (lat, lon), (next_lat, next_lon) = models.unrotated(rlat, rlon), models.unrotated(rlat, rlon + 1e-4)
    turn = np.arctan2(next_lat - lat, (next_lon - lon) * np.cos(np.radians(lat))).ravel()
    keys = {"Ni": 73, "Nj": 53, "jScansPositively": 1, "uvRelativeToGrid": 1}
    degrees = {"latitudeOfFirstGridPoint": -26, "latitudeOfLastGridPoint": 26, "longitudeOfFirstGridPoint": -36}
    degrees |= {"longitudeOfLastGridPoint": 36, "iDirectionIncrement": 1, "jDirectionIncrement": 1}
    degrees |= {"latitudeOfSouthernPole": -50, "longitudeOfSouthernPole": 215}
    keys |= {f"{key}InDegrees": float(one) for key, one in degrees.items()} | {"values": np.zeros(lat.size)}

    def fields(lat, lon):
        ivt = ivt_at(lat, lon)[0]
        yield {"shortName": "viwve"}, ivt * (0.8 * np.cos(turn) + 0.6 * np.sin(turn))
        yield {"shortName": "viwvn"}, ivt * (0.6 * np.cos(turn) - 0.8 * np.sin(turn))

    assert_is_the_weather(opened(models.grib_on("rotated_ll_sfc_grib1", tmp_path / "a.grib", fields, **keys)))


def own_centres(inputs, var, **options):
    return opened(inputs, (ANY_FIELD,), var=var, **options).reference.window.centres()


def assert_same_places(found, expected):
    apart = unit_vectors(*(np.ravel(one).astype(float) for one in found)) - unit_vectors(*map(np.ravel, expected))
    assert np.abs(apart).max() < 1e-5


@pytest.mark.parametrize(
    ("name", "var"), [("O32_global.grib2", "t"), ("rotated_ll.grib1", "t2m"), ("safrica.grib2", "pwat")]
)
def test_real_grib_lies_where_eccodes_has_it(name, var, shared):
    with (path := shared / "data/real/grids" / name).open("rb") as file:
        points = pd.DataFrame(eccodes.codes_grib_get_data(eccodes.codes_grib_new_from_file(file)))
    assert_same_places(own_centres(path, var), (points.lat.to_numpy(), points.lon.to_numpy()))


def test_real_netcdf_lies_where_its_coordinates_or_its_mesh_have_it(shared):
    def real(name, **selection):
        data = xr.load_dataset(shared / "data/real/grids" / name, decode_times=False, drop_variables="anchor")
        return (
            data.isel(selection, drop=True)
            .drop_vars(["time", "time_bnds"], errors="ignore")
            .expand_dims(time=models.TIMES[:1])
        )

    cam, icon = real("camse_unstructured_grid.nc"), real("triangular_grid_ICON.nc", time=0, depth=0)
    cube, pixels = real("test-c12.native.nc4", time=0), real("tas-healpix2.nc", time=0)
    faces, mpas = real("ne120_TCsubset.ug"), real("mesh.QU.1920km.151026.nc")
    for data, var, expected in (
        (cam, "T850", (cam.lat, cam.lon)),
        (icon, "S", np.degrees([icon.clat, icon.clon])),
        (cube, "PHIS", (cube.lats, cube.lons)),
        (pixels, "tas", np.degrees([pixels.lat, pixels.lon])),
        (mpas, "areaCell", np.degrees([mpas.latCell, mpas.lonCell])),
    ):
        assert_same_places(own_centres(data, var), expected)
    mesh = shared / "data/real/grids/ne120_TCsubset.ug"
    assert_same_places(own_centres(real("ne120_TCsubset.nc"), "PS", grid=mesh), (faces.face_lat, faces.face_lon))
    # CORDEX publishes the corners of EUR-11.
    lat, lon = own_centres(shared / "data/real/grids/tas_rotated_grid_EUR11.nc", "tas")
    np.testing.assert_allclose([lat[0], lon[0], lat[-1], lon[-1]], [21.99, -10.06, 66.69, 64.96], atol=0.01)


def test_icons_water_vapour_is_refused_without_its_own_mesh(shared):
    folder = shared / "data/real/grids"
    for mesh, cause in ((None, "coordinates"), (folder / "triangular_grid_ICON.nc", "not the data's own")):
        with pytest.raises(ArdaskError, match=cause):
            read(folder / "icon_r2b4_prw_1985.nc", IWV, grid=mesh)
