"""Batch systems. The tests decorated with slurm need the one-node SLURM that .ci/run starts."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from archives import LAT, LON, save_artmip, weather
from runs import Run, finish, wait_until

import ardask

DEPLOY = Path(__file__).parents[2] / "deploy"
SLURM = ["--cluster", "slurm", "--jobs", "1", "--queue", "debug", "--walltime", "00:10:00"]


def slurm(test):
    # SLURM_CONF, and not sbatch alone: on a real site these tests would submit to its queues.
    ours = "ClusterName=test" in Path(os.environ.get("SLURM_CONF", os.devnull)).read_text()
    return pytest.mark.xdist_group("slurm")(pytest.mark.skipif(not ours, reason="needs the one-node test SLURM")(test))


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Write the user's jobqueue.yaml: the shipped one, with this machine's addresses and folders."""

    def configure(system="slurm", **settings):
        shipped = DEPLOY / f"jobqueue-{system}.yaml"
        config = yaml.safe_load(shipped.read_text()) if shipped.exists() else {"jobqueue": {system: {}}}
        local = {"shared-temp-directory": str(tmp_path), "log-directory": None, "interface": "lo"}
        config["jobqueue"][system] |= local | {"cores": 1, "memory": "2GB"} | settings
        (tmp_path / "jobqueue.yaml").write_text(yaml.safe_dump(config))
        monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "jobqueue.yaml"))

    configure()
    return configure


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    save_artmip(weather(240, lat=LAT[54:75], lon=LON[:30]), folder / "in")
    ardask.write_features(folder / "in", folder / "out")
    return Run(["features"], folder / "in", folder / "out")


@pytest.fixture
def run(clean, site, tmp_path):
    return replace(clean, output=tmp_path / "out")


def jobs(*options):
    return subprocess.run(
        ["squeue", "-h", "-o", "%i", *options], capture_output=True, text=True, check=True
    ).stdout.split()


@pytest.mark.parametrize(
    ("system", "lines"),
    [
        ("slurm", ["#SBATCH -p long", "#SBATCH -A ar-1", "#SBATCH -t 02:00"]),
        ("pbs", ["#PBS -q long", "#PBS -A ar-1", "#PBS -l walltime=02:00"]),
        ("lsf", ["#BSUB -q long", '#BSUB -P "ar-1"', "#BSUB -W 02:00"]),
        ("sge", ["#$ -q long", "#$ -P ar-1", "#$ -l h_rt=02:00"]),
    ],
)
def test_a_dry_run_prints_a_safe_script(system, lines, site, cli, tmp_path):
    site(system, cores=4, **{"job-script-prologue": ["module load python"], "use-stdin": True})
    options = ["--cluster", system, "--queue", "long", "--account", "ar-1", "--walltime", "02:00", "--dry-run"]
    script = cli("labels", "tags", "-o", tmp_path / "l.csv", *options).stdout
    safe = ["module load python", "tls://", "--tls-key", "--nthreads 1", "--nworkers 4", "HDF5_USE_FILE_LOCKING=FALSE"]
    assert [line for line in (*lines, *safe) if line not in script] == []
    assert [path.name for path in tmp_path.iterdir()] == ["jobqueue.yaml"]


@pytest.mark.parametrize("text", ["a\n#SBATCH --uid=0", "a; b", "$(b)", "-w"])
def test_text_cannot_become_part_of_the_script(text):
    with pytest.raises(ardask.ArdaskError, match="may hold only"):
        ardask.Jobs("slurm", queue=text)


@pytest.mark.skipif(bool(shutil.which("qsub")), reason="PBS is installed")
def test_a_missing_batch_system_is_named(run, site, cli):
    site("pbs")
    assert "qsub was not found" in cli(*run.arguments("--cluster", "pbs"), ok=False).stderr


@slurm
@pytest.mark.parametrize("cores", [1, 2])
def test_a_cancelled_job_is_replaced_and_the_result_equals_a_local_one(cores, run, clean, site, tmp_path):
    site(cores=cores)
    process = run.start(*SLURM)
    wait_until(lambda: run.blocks_done() >= 2)
    (first,) = jobs()
    subprocess.run(["scancel", first], check=True)
    (keys,) = tmp_path.glob(".ardask-*")
    assert {path.stat().st_mode & 0o077 for path in (keys, *keys.glob(".*.pem"))} == {0}
    wait_until(lambda: set(jobs()) - {first})
    assert finish(process)[0] == 0
    run.assert_equals(clean)
    wait_until(lambda: not jobs(), 30)
    assert not keys.exists()


@slurm
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_jobs_and_leaves_a_resumable_store(stop, run, clean):
    process = run.start(*SLURM, "--jobs", 3, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: run.blocks_done() >= 2)
    process.send_signal(stop)
    code, said = finish(process)
    assert (code, "interrupted" in said, run.reads_as_finished()) == (130, True, False)
    wait_until(lambda: not jobs(), 30)
    assert ardask.write_features(run.inputs, run.output).computed < 240
    run.assert_equals(clean)


@slurm
def test_queues_that_never_start_or_refuse_say_so(run, site, cli):
    assert re.search("sbatch refused.*partition", cli(*run.arguments(*SLURM, "--queue", "none"), ok=False).stderr, re.S)
    site(**{"job-extra-directives": ["--hold"]})
    assert "no worker started in 2 s" in cli(*run.arguments(*SLURM, "--wait", 2), ok=False).stderr
    site(python="/no/python")
    assert "/no/python" in cli(*run.arguments(*SLURM, "--wait", 6), ok=False).stderr
    wait_until(lambda: not jobs(), 30)


@slurm
def test_the_shipped_driver_script(run, clean, tmp_path):
    command = ["sbatch", "--wait", "--mem=2G", DEPLOY / "driver.sbatch", *run.arguments("--jobs", "1")]
    subprocess.run(list(map(str, command)), cwd=tmp_path, check=True, timeout=100)
    run.assert_equals(clean)


@pytest.mark.parametrize(
    ("system", "lines"),
    [("sge", ["#$ -l h_vmem=", "#$ -pe smp 2"]), ("lsf", ["#BSUB -W 01:01\n"]), ("slurm", ["#SBATCH -J mine"])],
)
def test_job_scripts_take_settings_in_either_spelling(system, lines, cli, tmp_path):
    own = "name: mine, cores: 2, memory: 4GB, interface: lo, use_stdin: true, job_script_prologue: [module load x]"
    (tmp_path / "jobqueue.yaml").write_text(f"jobqueue: {{{system}: {{{own}, shared_temp_directory: {tmp_path}}}}}")
    options = ["--cluster", system, "--walltime", "01:00:30", "--dry-run"]
    script = cli("check", "x", *options, env=os.environ | {"DASK_CONFIG": str(tmp_path / "jobqueue.yaml")}).stdout
    assert [line for line in [*lines, "module load x"] if line not in script] == []
