"""Each chunk of the input is inflated once, however many stores it feeds; and series never bear on each other."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
import zarr
from archives import save
from jobs import MODEL, Job, simulated
from scenes import assert_reads_as, components, on_levels, read, scene

import ardask
from ardask.catalogue.landing import Landings
from ardask.catalogue.linking import Linking
from ardask.catalogue.objects import stages_of
from ardask.catalogue.shore import Shore, Shoreline
from ardask.catalogue.tracks import Tracks, unbroken
from ardask.core.region import WHOLE_INPUT
from ardask.core.timeline import HOUR
from ardask.detectors.learned import LearnedDetector
from ardask.detectors.schemes import SCHEME_CLASSES
from ardask.engine.runner import Plan, update_stores
from ardask.engine.store import Store
from ardask.fields import cube
from ardask.fields.quantities import IVT
from ardask.formats import hdf5
from ardask.formats.stores import DETECTIONS
from ardask.reading.arrays import wrap_array
from ardask.reading.opening import open_source
from ardask.showing.strongest import Gallery

SCENE = scene(24)
# From north to south and from 0 to 360, so that the map must be turned and cut at the date line.
ERA5 = SCENE.assign_coords(lon=SCENE.lon % 360).sortby("lon").sortby("lat", ascending=False)
SHAPES = {"deep": (10, 20, 50), "whole maps": (1, 61, 120), "tiles": (1, 16, 25), "series": (24, 7, 7)}


@pytest.fixture
def inflated(monkeypatch):
    """How often each chunk was. The report's few pictures, which read their steps again, are drawn without."""
    counts, inflate = Counter(), hdf5.inflate
    monkeypatch.setattr(hdf5, "inflate", lambda packed, size: counts.update([packed]) or inflate(packed, size))
    monkeypatch.setattr(Gallery, "_fields_at", lambda *_: {})
    return counts


def deflated(data, path, chunks):
    return save(data, path, encoding={name: {"zlib": True, "chunksizes": chunks} for name in data})


def plan_for(detector, source, path):
    detection, shore = detector.on(source.grid), Shore.of(source.grid)
    linking = Linking(detection, Landings.on(shore), detector.threshold, np.ones(source.grid.shape, bool), False)
    stages = stages_of(detection, Shoreline(shore, source.quantities))
    return Plan(path, source, DETECTIONS, detector.identity, *stages, linking)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("options", [{}, {"every": "18h", "block": 4}])
@pytest.mark.usefixtures("no_reports")
def test_each_chunk_is_inflated_once(shape, options, inflated, tmp_path):
    path = deflated(components(ERA5), tmp_path / "a.nc", SHAPES[shape])
    found = ardask.detect_rivers(path, output=tmp_path / "out", scheme="reid", **options)
    assert set(inflated.values()) == {1}
    expected = ardask.detect_rivers(components(SCENE), output=tmp_path / "clean", scheme="reid", **options)
    assert len(found.objects)
    assert found.objects.equals(expected.objects)
    assert found.landfalls.equals(expected.landfalls)
    inflated.clear()
    ardask.detect_rivers(path, output=tmp_path / "out", region="ne-pacific")
    assert not inflated


@pytest.mark.parametrize("is_spilled", [False, True])
def test_levels_and_a_box_across_the_seam_are_too(is_spilled, inflated, tmp_path, monkeypatch):
    if is_spilled:
        monkeypatch.setattr(cube, "_MOST_HELD", 0)
    data = on_levels(ERA5)
    # Or winds would be the same on every level, and their chunks too.
    path = deflated(
        data.assign({name: data[name] + data.level.astype("f4") / 1e6 for name in "uv"}),
        tmp_path / "a.nc",
        (10, 3, 20, 120),
    )
    assert_reads_as(path, SCENE)
    assert set(inflated.values()) == {1}
    inflated.clear()
    found = ardask.open_archive(path, "western-europe").compute()
    assert set(inflated.values()) == {1}
    xr.testing.assert_allclose(found, ardask.open_archive(on_levels(SCENE), "western-europe").compute())


def test_so_are_strengths_beside_tags(inflated, tmp_path):
    tags = (SCENE > 400).astype("i1").drop_attrs(deep=False).rename("ar_binary_tag")
    ardask.track_rivers(
        tags, tmp_path / "out", data=deflated(components(ERA5), tmp_path / "a.nc", SHAPES["deep"]), block=4
    )
    assert set(inflated.values()) == {1}


def test_and_the_chunks_of_zarr(tmp_path, monkeypatch):
    ERA5.chunk(time=10, lon=50).to_zarr(tmp_path / "a.zarr")
    fetched, get = Counter(), zarr.storage.LocalStore.get
    monkeypatch.setattr(
        zarr.storage.LocalStore,
        "get",
        lambda self, key, *more, **named: fetched.update([key]) or get(self, key, *more, **named),
    )
    read(tmp_path / "a.zarr")
    assert [count for key, count in fetched.items() if key.startswith("IVT/c")] == [1] * 9


def test_one_read_fills_any_number_of_stores_as_each_would_be_alone(inflated, tmp_path):
    path, cluster = deflated(components(ERA5), tmp_path / "a.nc", SHAPES["deep"]), ardask.Cluster.ambient()
    source = open_source(path, WHOLE_INPUT, cluster.map, (IVT,))

    def plans(folder):
        return [plan_for(scheme({}), source, tmp_path / folder / key) for key, scheme in [*SCHEME_CLASSES.items()][:4]]

    update_stores([replace(plans("together")[1], source=source[5:12])], source, cluster, block=3)
    inflated.clear()
    together = update_stores(plans("together"), source, cluster, block=7)
    assert set(inflated.values()) == {1}
    for summary, plan in zip(together, plans("alone"), strict=True):
        assert_same_results(summary.store, update_stores([plan], source, cluster)[0].store, np.arange(24))


def assert_same_results(store, other, rows):
    for name in (one for one in store.arrays if not one.startswith("ledger")):
        for ours, theirs in zip(store.arrays[name][rows], other.arrays[name][np.arange(len(rows))], strict=True):
            assert ours.tobytes() == theirs.tobytes(), name


@pytest.mark.parametrize("is_model", [False, True])
def test_series_keep_apart_in_any_order(is_model, tmp_path):
    """The second series carries on where the first ends, so that any link or context between them would show."""
    detector = LearnedDetector(ardask.load_model(MODEL)) if is_model else SCHEME_CLASSES["persistence"]({})
    source, cluster = wrap_array(simulated(12), detector.region, detector.quantities, None), ardask.Cluster.ambient()
    source = replace(
        source, times=replace(source.times, series=(series := np.repeat([2**62 + 2**52, 2**62 + 2**53], 6)))
    )
    for steps in (slice(8, 12), slice(0, 3), slice(None)):
        (both,) = update_stores([plan_for(detector, source[steps], tmp_path / "both")], source[steps], cluster, block=4)
    assert xr.open_zarr(tmp_path / "both").series.values.tolist() == series.tolist()
    for rows in both.timeline.each_series():
        (alone,) = update_stores([plan_for(detector, source[rows], tmp_path / str(rows[0]))], source[rows], cluster)
        assert_same_results(both.store, alone.store, rows)
    tracks = Tracks.stitched(both.store, unbroken(both.timeline, np.ones(12, bool), 3 * HOUR), tmp_path / "numbers")
    assert len(tracks.numbers.of(5, 6))
    assert not set(tracks.numbers.of(0, 6)) & set(tracks.numbers.of(6, 12))


def test_an_earlier_step_is_made_room_for_on_the_workers(tmp_path, monkeypatch):
    job, driver, copy = Job("features"), os.getpid(), Store.write

    def refuse_here(*arguments):
        assert os.getpid() != driver
        copy(*arguments)

    job(save(job.data.isel(time=slice(1, None)), tmp_path / "later.nc"), tmp_path / "out", block=2)
    with monkeypatch.context() as patch, ardask.Cluster(1) as cluster:
        patch.setattr(Store, "write", refuse_here)
        job(save(job.data.isel(time=[0]), tmp_path / "first.nc"), tmp_path / "out", cluster=cluster)
    job(job.data, tmp_path / "clean")
    job.assert_same(tmp_path / "out", tmp_path / "clean")
