"""Each fault ends in the right result or a clear error, never in wrong values that read as finished."""

import random
import shutil
import signal
import subprocess
import time
from dataclasses import replace

import dask
import psutil
import pytest
import xarray as xr
from archives import save, save_artmip
from distributed import LocalCluster
from runs import Run, finish, wait_until
from scenes import scene

from ardask.commands.tour import SAMPLE
from ardask.engine.settings import DASK_CONFIG


@pytest.fixture(scope="module")
def scheduler():
    """A cluster that outlives its drivers, as batch jobs do for a while. It also spares each run its start-up."""
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with dask.config.set(DASK_CONFIG), LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("features", "detect")]
)
def clean(request, in_process, scheduler, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    save_artmip(xr.load_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4").IWV[:96].drop_encoding(), folder / "in")
    model = ["--model", request.getfixturevalue("demo") / "model.ardask"] if request.param == "detect" else []
    run = Run([request.param, *model], folder / "in", folder / "out")
    in_process(*run.arguments(*scheduler))
    return run


@pytest.fixture
def run(clean, tmp_path):
    return replace(clean, inputs=shutil.copytree(clean.inputs, tmp_path / "in"), output=tmp_path / "out")


def test_the_driver_is_killed_at_12_moments(run, clean, scheduler, in_process):
    kill_and_resume(run, clean, scheduler, in_process, 12)


@pytest.mark.parametrize("scheme", ["bard", "tempest", "persistence", None])
def test_schemes_and_track_are_killed_too(scheme, scheduler, in_process, tmp_path):
    ivt = scene(24)
    path = save(xr.Dataset({"IVT": ivt, "ar_binary_tag": (ivt > 400).astype("i1")}), tmp_path / "a.nc")
    command = ["detect", "--scheme", scheme, "--probabilities"] if scheme else ["track", "--data", path]
    clean = Run([*command, "--ids", "--region", "ne-pacific"], path, tmp_path / "clean")
    in_process(*clean.arguments(*scheduler))
    kill_and_resume(replace(clean, output=tmp_path / "out"), clean, scheduler, in_process, 3)


def kill_and_resume(run, clean, scheduler, in_process, times):
    def owner():
        return path.stat().st_mtime_ns if (path := run.store / ".owner").exists() else None

    def start_work():
        last, process = owner(), run.start(*scheduler)
        wait_until(lambda: owner() not in (last, None) or process.poll() is not None)
        return process

    process, started = start_work(), time.monotonic()
    assert finish(process)[0] == 0
    duration = time.monotonic() - started
    shutil.rmtree(run.output)
    moments, interrupted = random.Random(0), 0
    while interrupted < times:
        process = start_work()
        # Squared, because most states of a store pass at the start.
        time.sleep(0.8 * duration * moments.random() ** 2)
        process.kill()
        finish(process)
        if run.reads_as_finished():
            run.assert_equals(clean)
            shutil.rmtree(run.output)
        else:
            interrupted += 1
    assert " computed" in in_process(*run.arguments(*scheduler)).stdout
    run.assert_equals(clean)


def workers_of(process):
    return [worker for fork_server in psutil.Process(process.pid).children() for worker in fork_server.children()]


def test_a_worker_is_killed_and_nothing_listens_beyond_loopback(run, clean):
    process = run.start("--workers", 2)
    wait_until(lambda: run.blocks_done() >= 2)
    workers = workers_of(process)
    sockets = [socket for one in (psutil.Process(process.pid), *workers) for socket in one.net_connections()]
    workers[0].kill()
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert finish(process)[0] == 0
    run.assert_equals(clean)


def test_a_killed_driver_takes_its_workers_along_and_only_the_rest_is_computed(run, clean, in_process, scheduler):
    process = run.start("--workers", 1)
    wait_until(lambda: run.blocks_done() >= 3)
    workers = workers_of(process)
    process.kill()
    finish(process)
    wait_until(lambda: not any(one.is_running() and one.status() != psutil.STATUS_ZOMBIE for one in workers))
    assert not run.reads_as_finished()
    # Every step of a catalogue is still to be decided.
    left = 96 - 4 * run.blocks_done() * (run.command[0] == "features")
    assert f"\n{left} computed" in in_process(*run.arguments(*scheduler)).stdout
    run.assert_equals(clean)


def test_a_second_driver_is_refused_and_damage_to_inputs_mid_run_is_named(run, clean, scheduler, in_process):
    *_, removed, truncated = sorted(run.inputs.rglob("*.nc"))
    process = run.start(*scheduler)
    wait_until((run.store / ".owner").exists)
    process.send_signal(signal.SIGSTOP)
    try:
        removed.unlink()
        truncated.write_bytes(truncated.read_bytes()[:-3000])
        assert "another run is writing to it" in in_process(*run.arguments(*scheduler), ok=False).stderr
    finally:
        process.send_signal(signal.SIGCONT)
    code, said = finish(process)
    assert code == 1
    assert f"{removed}: cannot be opened" in said
    assert f"{truncated}: is truncated" in said
    assert (run.blocks_done(), run.reads_as_finished()) == (24, False)
    shutil.copytree(clean.inputs, run.inputs, dirs_exist_ok=True)
    in_process(*run.arguments(*scheduler))
    run.assert_equals(clean)


def test_corrupted_output_is_repaired(run, clean, scheduler, in_process):
    shutil.copytree(clean.output, run.output)
    for path in (run.store / "valid/c.3", *run.output.glob("*.nc4")):
        content = bytearray(path.read_bytes())
        content[-9] ^= 1
        path.write_bytes(content)
    assert "\n4 computed" in in_process(*run.arguments(*scheduler)).stdout
    run.assert_equals(clean)


def test_a_full_disk(run, clean, scheduler, in_process, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    needed = sum(-(-path.stat().st_size // 4096) * 4096 for path in clean.output.rglob("*") if path.is_file())
    mount = ["mount", "-t", "tmpfs", "tmpfs", disk, "-o"]
    if not shutil.which("mount") or subprocess.run([*mount, "size=64k"], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        run.output = disk / "out"
        for size in (needed // 2, needed - 8192):
            subprocess.run([*mount, f"remount,size={size}"], check=True)
            assert "space" in in_process(*run.arguments(*scheduler), ok=False).stderr
            assert not run.reads_as_finished()
        subprocess.run([*mount, "remount,size=64m"], check=True)
        in_process(*run.arguments(*scheduler))
        run.assert_equals(clean)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
