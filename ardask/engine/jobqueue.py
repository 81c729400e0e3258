"""Clusters of batch jobs, through dask-jobqueue and the user's jobqueue.yaml."""

import logging
import os
import re
import shlex
import shutil
import signal
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ardask.core.choices import BATCH_SYSTEMS
from ardask.core.errors import ArdaskError, require_choice
from ardask.engine.settings import LOOPBACK, WORKER_ENVIRONMENT

_GB_A_CORE = 2
MOST_JOBS = 1000


@dataclass(frozen=True)
class Jobs:
    """What to ask a batch system for. Whatever is None comes from jobqueue.yaml.

    Attributes:
        system: slurm, pbs, lsf or sge.
        count: Jobs to keep running.
        queue: The queue or partition.
        account: The account or project.
        walltime: Of each job, such as 01:00:00.
    """

    system: str
    count: int = 4
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None

    def __post_init__(self) -> None:
        require_choice("batch system", self.system, BATCH_SYSTEMS)
        if not 0 < self.count <= MOST_JOBS:
            raise ArdaskError(f"the number of jobs must be between 1 and {MOST_JOBS}")
        # These go into a job script unquoted, where any other character could start a directive or a command.
        for name in ("queue", "account", "walltime"):
            if (text := getattr(self, name)) is not None and not re.fullmatch(r"\w[\w.,:@/+=-]*", text, re.ASCII):
                raise ArdaskError(f"--{name} {text!r} may hold only letters, digits and . , : @ / + = - _")

    def script(self) -> str:
        """The job script, without submitting it."""
        with closing(JobPool(self)) as pool:
            return str(pool.cluster.job_script())


class JobPool:
    """Keeps the asked number of jobs queued or running until it is closed, which cancels them."""

    def __init__(self, jobs: Jobs) -> None:
        import dask

        cluster_class = _cluster_class(jobs.system)
        self._count = jobs.count
        self._connected: set[str] = set()
        site = partial(_setting, jobs.system)
        shared = os.path.expandvars(os.path.expanduser(site("shared-temp-directory") or "~"))
        account = "project" if jobs.system in ("lsf", "sge") else "account"
        walltime = jobs.walltime or site("walltime")
        if walltime and jobs.system == "lsf":
            walltime = _lsf_walltime(str(walltime))
        given: dict[str, Any] = {"queue": jobs.queue, "walltime": walltime, account: jobs.account}
        environment = WORKER_ENVIRONMENT | {
            "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        exports = [f"export {name}={shlex.quote(value)}" for name, value in environment.items()]
        no_dashboard = ["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        with ExitStack() as stack:
            # The keys must lie where the jobs can read them and nobody else can: this folder has mode 700.
            private = stack.enter_context(tempfile.TemporaryDirectory(prefix=".ardask-", dir=shared))
            if shlex.quote(private) != private:
                raise ArdaskError(f"a job script cannot name {shared!r}; set shared-temp-directory in jobqueue.yaml")
            self.logs = Path(site("log-directory") or private).expanduser()
            cores = site("cores") or 1
            memory = site("memory") or f"{_GB_A_CORE * cores}GB"
            if jobs.system == "sge" and not site("resource-spec"):
                # SGE's names for these differ by site, so dask-jobqueue asks for none. These are the usual ones.
                given["resource_spec"] = f"h_vmem={-(-dask.utils.parse_bytes(memory) // cores // 2**20)}M"
                extra = site("job-extra-directives") or []
                parallel = [f"-pe smp {cores}"] if cores > 1 and "-pe" not in str(extra) else []
                given["job_extra_directives"] = extra + parallel
            self.cluster = cluster_class(
                **{name: value for name, value in given.items() if value},
                job_name=site("job-name") or _own_name(site("name")),
                cores=cores,
                processes=cores,
                memory=memory,
                log_directory=str(self.logs),
                job_script_prologue=[*(site("job-script-prologue") or []), *exports],
                worker_extra_args=[*(site("worker-extra-args") or []), *no_dashboard],
                security=_throwaway_keys(Path(private)),
                scheduler_options=(site("scheduler-options") or {})
                | {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(self.cluster)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def top_up(self) -> None:
        """Submit what is lacking. dask's ``scale`` never replaces a lost job, and ``adapt`` only one of one process."""
        workers = {str(worker["name"]) for worker in list(self.cluster.scheduler_info["workers"].values())}
        running = {
            name
            for name, spec in self.cluster.worker_spec.items()
            if any(name + suffix in workers for suffix in spec.get("group", [""]))
        }
        lost, self._connected = self._connected - running, running
        if not lost and len(self.cluster.worker_spec) == self._count:
            return
        submit = shlex.split(self.cluster.job_cls.submit_command)[0]
        if not shutil.which(submit):
            raise ArdaskError(f"{submit} was not found; use --cluster on a node that can submit jobs")
        try:
            self.cluster.sync(self.cluster.scale_down, lost)
            # Not scale(), which submits in the background and only logs a refusal.
            while len(self.cluster.worker_spec) < self._count:
                self.cluster.worker_spec.update(self.cluster.new_worker_spec())
            self.cluster.sync(self.cluster.scale_down, [])
        except (RuntimeError, ValueError) as error:
            raise ArdaskError(f"{submit} refused the job: {_complaint(error)}") from None

    def last_words(self) -> str:
        """The end of the newest job log, which says why a job that started never connected."""
        logs = [file for file in self.logs.glob("[!.]*") if file.is_file() and file.stat().st_size]
        newest = max(logs, key=os.path.getmtime, default=None)
        return "".join(newest.read_text(errors="replace").splitlines(keepends=True)[-3:]) if newest else ""


def _setting(system: str, name: str) -> Any:
    """Only through ``get`` does dask take _ and - alike."""
    import dask

    return dask.config.get(f"jobqueue.{system}.{name}", None)


def _own_name(name: str | None) -> str:
    return "ardask" if name in (None, "dask-worker") else str(name)


def _lsf_walltime(walltime: str) -> str:
    """LSF takes no seconds."""
    if not (match := re.fullmatch(r"(\d+):(\d\d):(\d\d)", walltime)):
        return walltime
    return "{:02}:{:02}".format(*divmod(60 * int(match[1]) + int(match[2]) + (match[3] != "00"), 60))


def _complaint(error: Exception) -> str:
    """Some submit commands complain on their standard output."""
    output = str(error).partition("stdout:")[2].replace("stderr:", "")
    return " ".join((output or str(error)).split())


def _cluster_class(system: str) -> Any:
    from distributed import Status

    # Importing dask-jobqueue makes Ctrl-C exit with status 0, as if the run had finished.
    on_interrupt = signal.getsignal(signal.SIGINT)
    import dask_jobqueue

    if signal.getsignal(signal.SIGINT) is not on_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    base = getattr(dask_jobqueue, f"{system.upper()}Cluster")

    class Job(base.job_cls):  # type: ignore[name-defined]
        async def close(self) -> None:
            await super().close()
            # Without this, closing the cluster fails an assertion whenever an error still refers to a job.
            self.status = Status.closed

    return partial(base, job_cls=Job)


def _throwaway_keys(folder: Path) -> Any:
    """dask-jobqueue would write these itself, but remove them only when they are garbage-collected."""
    from ardask.engine.tls import Keys

    fresh = Keys.temporary()
    certificate, key = folder / ".certificate.pem", folder / ".key.pem"
    for file, text in ((certificate, fresh.tls_ca_file), (key, fresh.tls_worker_key)):
        file.touch(mode=0o600)
        file.write_text(text)
    files = {
        f"tls_{role}_{part}": str(file)
        for role in ("client", "scheduler", "worker")
        for part, file in (("cert", certificate), ("key", key))
    }
    return Keys(require_encryption=True, tls_ca_file=str(certificate), **files)
