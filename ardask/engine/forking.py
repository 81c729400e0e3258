"""A head start for a command's workers: one process imports for them all, while the command does its own imports."""

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

import psutil

from ardask.engine.settings import LOCAL_ENVIRONMENT


@contextmanager
def restoring_environment() -> Iterator[None]:
    """Workers take their limits on threads from this process's environment, which must not keep them."""
    before = {name: os.environ.get(name) for name in LOCAL_ENVIRONMENT}
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def fork_server(modules: Sequence[str]) -> Iterator[str]:
    """Yield how to start workers. A process has one fork server, so only commands use it."""
    others = psutil.Process().children()
    method = "spawn"
    # Windows has none, and elsewhere the temporary folder's path may be too long for a socket's.
    if "forkserver" in multiprocessing.get_all_start_methods():
        with suppress(OSError, ImportError), restoring_environment():
            os.environ.update(LOCAL_ENVIRONMENT)
            multiprocessing.set_forkserver_preload(["ardask.engine.warm", *modules])
            import_module("multiprocessing.forkserver").ensure_running()
            method = "forkserver"
    ours = [one for one in psutil.Process().children() if one not in others]
    try:
        yield method
    finally:
        # It would go on importing, with our output still open, after a job that needed no worker.
        for server in ours:
            with suppress(psutil.NoSuchProcess):
                server.terminate()
