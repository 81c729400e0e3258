import numpy as np
import oracles
import pytest
import xarray as xr
from archives import weather
from numpy.polynomial.legendre import leggauss
from scipy import ndimage

import ardask
from ardask import ArdaskError
from ardask.core.choices import preset_names
from ardask.core.grid import Grid
from ardask.core.region import load_region

FIJI = """
source = [[170, -14], [-170, -14], [-170, -10], [170, -10]]
coast = [[[176, -19], [179, -19], [179, -16], [176, -16]], [[-176, -22], [-174, -22], [-174, -20], [-176, -20]]]
[box]
south = -30
north = -10
west = 170
east = -170
"""


def global_grid(region, dlat, dlon):
    return region.box.cut(np.arange(-90, 90.01, dlat).astype("f4"), np.arange(0, 360, dlon).astype("f4"))[2]


@pytest.mark.parametrize("spacing", [(0.5, 0.625), (0.25, 0.25), (0.1, 0.1), (1, 1), (2.5, 2.5)])
def test_ne_pacific_is_the_definition_cell_for_cell(spacing):
    region = load_region("ne-pacific")
    grid = global_grid(region, *spacing)
    np.testing.assert_array_equal(region.anchors(grid), oracles.pacific_masks(grid.lat, grid.lon))


@pytest.mark.parametrize("name", [name for name in preset_names() if load_region(name).source])
@pytest.mark.parametrize("spacing", [0.25, 1, 1.875, 2.5])
def test_presets_keep_their_shape_on_any_grid(name, spacing):
    region = load_region(name)
    fine = region.anchors(global_grid(region, 0.1, 0.1))
    for mask, reference in zip(region.anchors(global_grid(region, spacing, spacing)), fine, strict=True):
        assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
        assert 0.55 < mask.mean() / reference.mean() < 1.45


def test_a_region_file_across_180_degrees(tmp_path):
    (tmp_path / "fiji.toml").write_text("\ufeff" + FIJI)
    region = load_region(tmp_path / "fiji.toml")
    source, coast = region.anchors(grid := global_grid(region, 1, 1))
    assert (region.name, grid.shape, source.sum(), coast.sum()) == ("fiji", (21, 21), 4 * 21, 9 + 4)
    assert region.from_dict(region.to_dict()) == region


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FIJI.replace("north", "top"), "'north' is missing"),
        (FIJI.replace("-30", "0"), "south < north"),
        (FIJI.replace("[170, -14]", "[-14, 170]"), r"\[longitude, latitude\]"),
        (FIJI.replace("-14", "-18"), "overlap"),
        (FIJI.replace("-14]", "-5]"), "holds no cell"),
        ("box = ", "not a usable region file"),
    ],
)
def test_bad_region_files(text, cause, tmp_path):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(ArdaskError, match=cause):
        ardask.extract_features(weather(lat=np.arange(-40.0, 0)), tmp_path / "r.toml")


@pytest.mark.parametrize("spacing", [0.25, 1.125, 2.5])
def test_converting_grids_keeps_a_plane_and_its_holes(spacing):
    box = load_region("ne-pacific").box
    source, target = box.grid(spacing), box.grid(1)

    def plane(grid: Grid):
        return np.tile(grid.lat[:, None] + 0.3 * grid.lon, (2, 1, 1))

    fields = plane(source)
    fields[1, source.lat > 45] = np.nan
    converted = source.convert(fields, target)
    np.testing.assert_allclose(converted[0, 1:-1, 1:-1], plane(target)[0, 1:-1, 1:-1], atol=0.02)
    assert np.isnan(converted[1, target.lat > 47]).all()
    np.testing.assert_allclose(converted[1, target.lat < 42], converted[0, target.lat < 42], atol=1e-4)


@pytest.mark.parametrize(
    "lat", [np.arange(-90, 90.1, 0.25), np.degrees(np.arcsin(leggauss(64)[0])), np.arange(-89, 90, 2)]
)
def test_the_globes_cells_cover_the_sphere(lat):
    grid = load_region("global").box.cut(lat, np.arange(0, 360, 0.25))[2]
    assert (grid.shape, grid.periodic) == ((len(lat), 1440), True)
    assert grid.areas(1).sum() == pytest.approx(4 * np.pi)


def test_a_polar_cap_is_periodic_and_a_box_is_not():
    cap, box = (global_grid(load_region(name), 1, 1) for name in ("antarctic", "chile"))
    assert (cap.periodic, box.periodic, cap.lat[0]) == (True, False, -90)
    assert cap.areas(1).sum() == pytest.approx(2 * np.pi * (1 + np.sin(np.radians(cap.lat[-1] + 0.5))))


def test_a_region_with_no_anchors_serves_where_none_are_needed(tmp_path):
    data = weather()
    xr.testing.assert_equal(ardask.open_archive(data, "global").compute(), data)
    assert ardask.fill_archive(data.where(data < 60), tmp_path, "arctic").invalid == 0
    with pytest.raises(ArdaskError, match="'global' has no source"):
        ardask.extract_features(data, "global")


def test_an_object_is_linked_across_the_seam_of_a_globe(tmp_path):
    (tmp_path / "seam.toml").write_text(
        "box = {south = -90, north = 90}\nsource = [[160, 0], [170, 0], [170, 9]]\n"
        "coast = [[175, 30], [-165, 30], [-165, 40], [175, 40]]"
    )
    tags = xr.zeros_like(weather(2)).rename("ar_binary_tag").drop_attrs()
    tags.loc[:, 2, 165:] = tags.loc[:, 2:34, -170] = 1
    tags[0].loc[2, :-170] = 1
    assert ardask.make_labels(tags, tmp_path / "seam.toml", "linked").values.tolist() == [1, 0]
