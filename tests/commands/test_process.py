"""A command as a process: its start, its log and its interruption."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from archives import save, weather
from scenes import scene

SCENE = scene()


def test_version_and_verbose(cli, tmp_path):
    assert cli("--version").stdout == f"ardask {version('ardask')}\n"
    path = save(weather(), tmp_path / "a.nc")
    logs = [cli(*words).stderr for words in (["check", path], ["-v", "check", path], ["check", path, "--verbose"])]
    assert [f"found TQV in {path}" in one for one in logs] == [False, True, True]


def test_help_imports_nothing_heavy():
    script = "import sys, ardask.commands.cli; ardask.commands.cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "ardask.commands.features" in loaded
    assert not {"numpy", "xarray", "dask", "numba"} & set(loaded)


@pytest.mark.parametrize("start", [[sys.executable, "-m", "ardask"], [Path(sys.executable).with_name("ardask")]])
def test_scripts_in_the_working_folder_are_never_run(start, tmp_path):
    for name in ("calendar", "logging", "socket", "random"):
        (tmp_path / f"{name}.py").write_text("open('was-run', 'w')")
    save(SCENE, tmp_path / "a.nc")
    words = ["detect", "a.nc", "-o", "out", "--workers", "1", "--wait", "60"]
    subprocess.run([*start, *words], cwd=tmp_path, check=True, capture_output=True, timeout=200)
    assert not (tmp_path / "was-run").exists()


def test_an_interruption_during_garbage_collection_is_not_lost():
    script = """
import signal, time
from ardask.commands import check, cli
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
check.run = lambda _: (Garbage() and None, time.sleep(30))
cli.main("check", ["a.nc"])
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=25).returncode == 130


def test_schemes_need_neither_gudhi_nor_jax_and_other_commands_name_them(cli, tmp_path):
    for name in ("gudhi", "jax", "optax"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    bare = {"env": os.environ | {"PYTHONPATH": str(tmp_path), "ARDASK_DEBUG": ""}}
    found = cli(
        "detect", save(SCENE, tmp_path / "a.nc"), "--scheme", "persistence,reid", "-o", tmp_path / "out", **bare
    )
    assert "report.html" in found.stdout
    vapour = save(weather(), tmp_path / "iwv.nc")
    refused = cli("features", vapour, "--workers", 1, "-o", tmp_path / "out.zarr", ok=False, **bare)
    assert "needs the library gudhi" in refused.stderr
