"""Starting and stopping local workers."""

import multiprocessing
import os
import signal

import psutil
import pytest
from archives import weather

import ardask
from ardask.engine import cluster
from ardask.engine.forking import fork_server

CLEAN = weather(start="2019-03-13T06")


def test_a_fork_server_that_is_absent_or_killed(monkeypatch):
    others = psutil.Process().children()
    with fork_server([]):
        for server in set(psutil.Process().children()) - set(others):
            if "forkserver" in " ".join(server.cmdline()):
                server.kill()
                server.wait()
    monkeypatch.setattr(multiprocessing, "get_all_start_methods", lambda: ["spawn"])
    with fork_server([]) as method:
        assert method == "spawn"


def test_a_cluster_leaves_the_environment_alone_and_a_signal_waits_for_its_start(monkeypatch):
    before, start = dict(os.environ), cluster.Cluster._start
    monkeypatch.setattr(cluster.Cluster, "_start", lambda self: signal.raise_signal(signal.SIGINT) or start(self))
    with pytest.raises(KeyboardInterrupt), ardask.Cluster(1) as workers:
        ardask.check_archive(CLEAN, cluster=workers)
    assert {name: value for name, value in os.environ.items() if "DASK" not in name}.items() <= before.items()
