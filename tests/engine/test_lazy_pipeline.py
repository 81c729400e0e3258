"""One lazy pipeline, for files and for the user's own xarray."""

import dask
import dask.array as da
import pytest
import xarray as xr
from archives import BOX, save, save_artmip, weather
from dask.callbacks import Callback
from jobs import JOBS, MODEL, simulated

import ardask
from ardask import ArdaskError
from ardask.fields.cube import Cube


@pytest.mark.parametrize("function", [ardask.extract_features, lambda data: ardask.tag_rivers(data, model=MODEL)])
def test_no_map_is_read_before_compute(function, tmp_path, monkeypatch):
    reads, data, real = [], simulated().IWV.sel(BOX), Cube.fetch
    monkeypatch.setattr(Cube, "fetch", lambda *arguments: reads.append("file") or real(*arguments))
    own = data.copy(
        data=da.from_array(data.values, (6, -1, -1)).map_blocks(
            lambda x: reads.append("own") or x, meta=data.values[:0]
        )
    )
    save_artmip(data, tmp_path)
    lazy = [function(one) for one in (tmp_path, ardask.open_archive(tmp_path), own)]
    assert not reads
    for one in lazy:
        xr.testing.assert_allclose(one.compute(), function(data).compute(), atol=1e-4)
    assert (reads.count("own"), reads.count("file") >= 36) == (3, True)


def test_a_block_is_one_task_that_returns_no_map(tmp_path):
    save_artmip(weather(12), tmp_path / "in")
    sizes = []
    with Callback(posttask=lambda key, result, *_: sizes.append(dask.sizeof.sizeof(result))):
        ardask.write_features(tmp_path / "in", tmp_path / "out", block=4)
    assert len(sizes) == 3
    assert max(sizes) < weather(1).sel(BOX).nbytes


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
@pytest.mark.parametrize("form", [lambda data: data, lambda data: data.chunk(time=5, lat=9).persist()])
def test_xarray_gives_what_its_file_gives(job, form, tmp_path):
    job(save(job.data, tmp_path / f"{next(iter(job.data))}.nc"), tmp_path / "clean")
    job(form(job.data).isel(time=slice(None, 6, -1)), tmp_path / "out", block=4)
    job(form(job.data), tmp_path / "out")
    job.assert_same(tmp_path / "out", tmp_path / "clean")
    with pytest.raises(ArdaskError, match="another dataset"):
        job(form(job.data) + 1, tmp_path / "out")
