"""The scheme persistence, against a literal version of its definition and on the storms that it is for."""

import numpy as np
import oracles
import pytest
import xarray as xr
from archives import LAT, LON, iou, maps, save, transport
from drawings import ROUGH, WIDE
from hypothesis import given
from hypothesis import strategies as st

import ardask
from ardask import ArdaskError
from ardask.train.label_sources import read_labels


def found(ivt, lat=LAT, lon=LON, **settings):
    return ardask.tag_rivers(maps([ivt], lat, lon), "persistence", settings=settings, probabilities=True).compute(
        scheduler="sync"
    )


@given(ROUGH, st.sampled_from([{}, WIDE, WIDE | {"ivt_from": 50, "lat_from": 0, "least_persistence": 0.3}]))
def test_it_is_its_definition(field, settings):
    ours, expected = found(*field, **settings), oracles.persistence(*field, **settings)
    np.testing.assert_allclose(ours.ar_persistence[0], expected, atol=1.01e-4)
    tags = np.where(np.isnan(expected), np.nan, expected >= settings.get("least_persistence", 0.1))
    np.testing.assert_array_equal(ours.ar_binary_tag[0], tags)


def test_streaks_are_tagged_as_the_definition_tags_them():
    ivt = transport(1).sel(lat=slice(-10, 70), lon=slice(-179, -30))
    field = ivt.values[0], ivt.lat.values, ivt.lon.values
    expected = oracles.persistence(*field) >= 0.1
    assert expected.any()
    assert (~expected & (field[0] > 450)).any()
    np.testing.assert_array_equal(found(*field).ar_binary_tag[0], expected)


@pytest.mark.parametrize("centre", [(30, 0), (55, 180), (-90, 0)])
def test_a_disc_scores_nothing_and_a_band_does(centre):
    lat, lon = np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.5)
    degrees = np.degrees(
        np.arccos((oracles.unit_vectors(lat[:, None], lon) @ oracles.unit_vectors(*centre)).clip(-1, 1))
    )
    disc = 10 + 1500 * np.exp(-((degrees / 8) ** 2))
    assert found(disc, lat, lon).ar_persistence.max() == 0
    band = 10 + 1500 * np.exp(-(((lat[:, None] - 40) / 2) ** 2) - ((lon - 90) / 25) ** 2)
    assert (found(np.maximum(disc, band), lat, lon).ar_binary_tag[0].values[band > 500] == 1).all()


def test_against_the_literal_version_on_the_simulated_globe(shared):
    expected = xr.load_dataset(shared / "data/expected/simulated-global-tags.nc").persistence
    ours = ardask.tag_rivers(shared / "data/simulated/global", "persistence").ar_binary_tag
    assert iou(ours.values == 1, expected.values == 1) >= 0.999


def test_the_default_on_a_box_finds_the_strongest_storm(shared, in_process, tmp_path):
    path, day = shared / "data/simulated/ne-pacific/iwv/SIM.2d.3hourly.2001.nc4", "2001-12-11"
    options = ("--start", day, "--end", day, "--region", "ne-pacific", "--probabilities")
    assert (
        "The scheme is persistence, since the input is regional"
        in in_process("detect", path, "-o", tmp_path, *options).stdout
    )
    catalogue = ardask.detect_rivers(path, output=tmp_path, region="ne-pacific", start=day, end=day)
    assert (catalogue.steps.probability == 1).all()
    assert catalogue.events.peak_ivt.item() >= 1460
    ivt = xr.load_dataset(path).IVT.sel(time=f"{day}T15")
    (values,) = (xr.load_dataset(one).sel(time=ivt.time) for one in tmp_path.glob("*.ar_persistence.*"))
    assert values.ar_persistence.where(ivt > 1000).min() > 1
    assert (values.ivt_to, values.revisions, "unpublished" in values.references) == (450, "persistence 1", True)
    assert not list(tmp_path.glob("*.ar_probability.*"))
    assert read_labels(tmp_path, region=ardask.load_region("ne-pacific").to_dict(), steps=None).are_absolute


BOX = transport(2).sel(lat=slice(10, 70), lon=slice(-179, -60))


def test_ramps_are_set_kept_and_checked(tmp_path):
    plain = ardask.detect_rivers(BOX, output=tmp_path / "plain")
    ardask.detect_rivers(BOX[:1], output=tmp_path / "set", settings={"ivt_from": 100, "ivt_to": 200})
    weaker = ardask.detect_rivers(BOX, output=tmp_path / "set")
    assert weaker.objects.area_km2.sum() > 1.2 * plain.objects.area_km2.sum() > 0
    assert xr.load_dataset(weaker.masks[0]).ivt_to == 200
    for settings, message in (
        ({"ivt_from": 500}, r"ivt_from \(500\) must be under ivt_to \(450\)"),
        ({"width_to_km": 2000}, "must be under width_from_km"),
        ({"ivt": 300}, "It is a setting of --scheme reid"),
    ):
        with pytest.raises(ArdaskError, match=message):
            ardask.tag_rivers(BOX, settings=settings)


def test_a_box_too_small_for_an_ar_is_named(tmp_path):
    assert "The input is only 1,334 by" in str(ardask.detect_rivers(BOX[:, 10:16], output=tmp_path))
    assert "The input is only" not in str(ardask.detect_rivers(BOX, output=tmp_path / "wide"))
    with pytest.raises(ArdaskError, match="none could fit"):
        ardask.tag_rivers(BOX[:, 20:23, :3])


def test_the_topology_panels_explain_the_catalogue(in_process, tmp_path):
    path, out = save(BOX, tmp_path / "a.nc"), tmp_path / "out"
    catalogue = ardask.detect_rivers(path, output=out, settings={"ivt_from": 200}, probabilities=True)
    in_process("plot", path, "--topology", "--catalogue", out, "--track", 1, "-o", tmp_path / "why.png")
    figure = ardask.plot_step(path, catalogue=catalogue)
    highest = xr.load_dataset(next(out.glob("*.ar_persistence.*"))).ar_persistence[0].max().item()
    assert figure.axes[1].images[0].get_array().max() == highest
    assert max(float(text.get_text()) for text in figure.axes[2].texts) == pytest.approx(highest, abs=0.05)
    with pytest.raises(ArdaskError, match="does not give the catalogue's mask"):
        ardask.plot_step(1.3 * BOX, catalogue=out)
    with pytest.raises(ArdaskError, match="only a finished catalogue of the scheme persistence"):
        ardask.plot_step(path, catalogue=ardask.detect_rivers(path, output=tmp_path / "reid", scheme="reid"))
