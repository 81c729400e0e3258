"""Clusters of batch jobs, through dask-jobqueue and the user's jobqueue.yaml."""

import logging
import re
import shlex
import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ardask.cluster.settings import LOOPBACK, WORKER_ENVIRONMENT
from ardask.errors import ArdaskError

_CLASSES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "lsf": "LSFCluster", "sge": "SGECluster"}
_MEMORY = "4GB"


@dataclass(frozen=True)
class Jobs:
    """What to ask a batch system for. Whatever is None comes from jobqueue.yaml."""

    system: str
    count: int = 4
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None

    def __post_init__(self) -> None:
        if self.system not in _CLASSES:
            raise ArdaskError(f"the batch system must be one of {', '.join(_CLASSES)}, not {self.system!r}")
        # These go into a job script unquoted, where any other character could start a directive or a command.
        for name in ("queue", "account", "walltime"):
            if (text := getattr(self, name)) is not None and not re.fullmatch(r"\w[\w.,:@/+=-]*", text, re.ASCII):
                raise ArdaskError(f"--{name} {text!r} may hold only letters, digits and . , : @ / + = - _")

    def script(self) -> str:
        """The job script, without submitting it."""
        with ExitStack() as stack:
            return str(self._cluster(stack).job_script())

    def start(self, stack: ExitStack) -> Any:
        """A cluster that keeps ``count`` jobs queued or running until ``stack`` closes."""
        cluster = self._cluster(stack)
        if not shutil.which(submit := shlex.split(cluster.job_cls.submit_command)[0]):
            raise ArdaskError(f"{submit} was not found; use --cluster {self.system} on a node that can submit jobs")
        return cluster

    def _cluster(self, stack: ExitStack) -> Any:
        import dask
        import dask_jobqueue

        site = dask.config.get(f"jobqueue.{self.system}")
        # The keys must be where the jobs can read them, and nobody else: mkdtemp's folder has mode 700.
        shared = Path(site.get("shared-temp-directory") or Path.home()).expanduser()
        private = stack.enter_context(tempfile.TemporaryDirectory(prefix=".ardask-", dir=shared))
        account = {"project" if self.system in ("lsf", "sge") else "account": self.account}
        options = {"queue": self.queue, "walltime": self.walltime, **account}
        logs = site.get("log-directory") or private
        environment = WORKER_ENVIRONMENT | {
            "DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]",
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        prologue = [
            *(site.get("job-script-prologue") or []),
            *(f"export {name}={shlex.quote(value)}" for name, value in environment.items()),
        ]
        cores = site.get("cores") or 1
        cluster = getattr(dask_jobqueue, _CLASSES[self.system])(
            **{name: value for name, value in options.items() if value},
            job_name=site.get("job-name") or "ardask",
            cores=cores,
            processes=cores,
            memory=site.get("memory") or _MEMORY,
            log_directory=logs,
            job_script_prologue=prologue,
            worker_extra_args=[*(site.get("worker-extra-args") or []), "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
            security=True,
            shared_temp_directory=private,
            scheduler_options=(site.get("scheduler-options") or {}) | {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(cluster)
