"""Dask settings that suit long, single-threaded, memory-bounded tasks."""

from typing import Any

LOOPBACK = "127.0.0.1"

# Read when a library loads, so they must be in a worker's environment from its start.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "PJRT_NPROC": "1",
    # Or a new process has the working folder on its path, and takes a user's calendar.py for Python's own.
    "PYTHONSAFEPATH": "1",
    "HDF5_USE_FILE_LOCKING": "FALSE",
    # distributed's default hands memory back after every 64 kB, and each block then pays to fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
}

LOCAL_ENVIRONMENT = WORKER_ENVIRONMENT | {"PYTHONHASHSEED": "6640"}
# At Python's default of 700, collecting garbage takes a sixth of the time that imports do.
ALLOCATIONS_A_COLLECTION = 100_000

DASK_CONFIG: dict[str, Any] = {
    "distributed.nanny.pre-spawn-environ": LOCAL_ENVIRONMENT,
    # With no routes, the HTTP servers that dask always starts show nothing to other users of the machine.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # By default each process watches itself many times a second, which takes a tenth of a two-core machine.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.memory.monitor-interval": "1s",
    # A block may be running on each of several jobs in turn as they reach their walltime.
    "distributed.scheduler.allowed-failures": 10,
    # JobPool replaces lost jobs; dask's own timer would later cancel a queued replacement of the same name.
    "distributed.deploy.lost-worker-timeout": "10000h",
    "distributed.admin.large-graph-warning-threshold": "1GB",
}
