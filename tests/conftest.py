import gc
import os
import signal
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

# So that a crash shows as a traceback, and cannot pass for a refusal.
os.environ["ARDASK_DEBUG"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["ARDASK_CACHE"] = str(tmp_path_factory.mktemp("weights"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the test data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def cli():
    """Run ``ardask ARGS`` as a user does; unless ``ok=False`` it must succeed. It must never show a traceback."""

    def run(*args, ok=True, **options):
        command = [sys.executable, "-m", "ardask", *map(str, args)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def in_process():
    """As ``cli``, but with no new process and no local workers, whose start is most of a small job."""
    from ardask.commands import options
    from ardask.commands.cli import main
    from ardask.engine.cluster import Cluster

    def run(*args, ok=True):
        out, errors, thresholds = StringIO(), StringIO(), gc.get_threshold()
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(errors):
            if "--scheduler" not in args:
                patch.setattr(options, "cluster", lambda *_: Cluster.ambient())
            # A command takes the process for its own.
            patch.setattr(sys, "unraisablehook", sys.unraisablehook)
            handler = signal.getsignal(signal.SIGTERM)
            with pytest.raises(SystemExit) as stop:
                main(argv=list(map(str, args)))
        signal.signal(signal.SIGTERM, handler)
        gc.unfreeze()
        gc.set_threshold(*thresholds)
        result = SimpleNamespace(stdout=out.getvalue(), stderr=errors.getvalue() + str(stop.value.code or ""))
        assert (stop.value.code == 0) == ok, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def demo(cli, tmp_path_factory):
    """The folder that ``ardask demo`` writes, made once however many processes run the tests."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "output.txt").exists():
            (folder / "output.txt").write_text(cli("demo", "-o", folder).stdout)
    return folder


@pytest.fixture(params=["file", "xarray"])
def given_as(request, tmp_path):
    """Hands data over as a netCDF file, and again as it is."""

    def hand_over(data):
        if request.param == "xarray":
            return data
        data.to_netcdf(path := tmp_path / "a.nc")
        return path

    return hand_over


@pytest.fixture
def no_reports(monkeypatch):
    """Leaves out each catalogue's report.html, whose pictures take most of a small run's time."""
    monkeypatch.setattr("ardask.showing.report.Report.write", lambda _: None)


@pytest.fixture(scope="session")
def homology():
    """The oracles that need more than ``tests/kernels`` may import."""
    for library in ("gudhi", "persim", "pandas"):
        pytest.importorskip(library)
    return import_module("homology")
