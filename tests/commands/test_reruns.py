"""Reruns with nothing to do."""

import os

import pytest
from archives import save, transport, weather

SHORTCUT = "no file has changed"


@pytest.fixture
def run(in_process, tmp_path, monkeypatch, caplog):
    """What a command printed, and whether it saw that it had nothing to do."""
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "ardask")

    def command(line):
        caplog.clear()
        return in_process(*line.split()).stdout, SHORTCUT in caplog.text

    return command


def test_a_rerun_is_cut_short_only_while_nothing_has_changed(run, tmp_path):
    save(weather(), tmp_path / "in/a.nc")
    line = "features in -o in/out.zarr"
    assert not run(line)[1]
    said, was_cut_short = run(line + " --workers 1")
    assert ("0 computed in 0.0 s, 4 already there" in said, was_cut_short) == (True, True)
    save(weather(2, "1980-01-01T12"), tmp_path / "in/b.nc")
    assert "2 computed" in run(line)[0]
    save(weather(2, "1980-01-01T12", seed=1), tmp_path / "in/b.nc")
    assert "2 computed" in run(line)[0]
    chunk = tmp_path / "in/out.zarr/iwv/c.0.0.0"
    before = chunk.stat()
    chunk.write_bytes(bytes(before.st_size))
    os.utime(chunk, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "6 computed" in run(line)[0]
    assert (run(line)[1], run(line + " --end 1981")[1]) == (True, False)


def test_a_catalogues_rerun_sees_a_changed_region_and_a_lost_table(run, tmp_path):
    save(transport(), tmp_path / "a.nc")
    region = "box = {south = 20, north = 60, west = -160, east = -110}\ncoast = [[-130, 30], [-110, 30], [-110, 50]]"
    (tmp_path / "r.toml").write_text(region)
    line = "detect a.nc -o out --scheme reid --region r.toml"
    assert [run(line)[1], run(line)[1]] == [False, True]
    (tmp_path / "r.toml").write_text(region.replace("50]]", "55.5]]"))
    assert not run(line)[1]
    (tmp_path / "out/tracks.csv").unlink()
    assert (run(line)[1], (tmp_path / "out/tracks.csv").exists()) == (False, True)


def test_a_zarr_input_is_always_looked_at(run, tmp_path):
    weather().to_zarr(tmp_path / "in.zarr", zarr_format=2)
    assert [run("features in.zarr -o out.zarr")[1] for _ in range(2)] == [False, False]
