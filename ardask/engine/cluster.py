"""One way to run a function over blocks: in this process, on a LocalCluster, on a scheduler or in batch jobs."""

import logging
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from typing import Any, Self, TypeVar

from tqdm import tqdm

from ardask.core.errors import ArdaskError
from ardask.engine.jobqueue import JobPool, Jobs
from ardask.engine.settings import DASK_CONFIG, LOOPBACK
from ardask.engine.tasks import apply_to_block, object_blocks

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 10_000
_WAVE = 256  # blocks sent to the scheduler at a time, so that its memory does not grow with the record


class Cluster:
    """Starts on first need and stops when its ``with`` block ends. With no argument, one block runs in-process."""

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        jobs: Jobs | None = None,
        *,
        wait: float = 3600,
        progress: bool = False,
    ) -> None:
        if workers is not None and not 0 < workers <= MOST_WORKERS:
            raise ArdaskError(f"the number of workers must be between 1 and {MOST_WORKERS:,}")
        self._workers, self._scheduler, self._jobs = workers, scheduler, jobs
        self._wait, self._progress = wait, progress
        self._client: Any = None
        self._pool: JobPool | None = None
        self._in_threads = False
        self._fetcher = ThreadPoolExecutor(1)
        self._stack = ExitStack()

    @classmethod
    def ambient(cls) -> Self:
        """The default in Python, as for any dask collection: the active Client, or else threads."""
        cluster = cls()
        if distributed := sys.modules.get("distributed"):
            with suppress(ValueError):
                cluster._client = distributed.default_client()
        cluster._in_threads = cluster._client is None
        return cluster

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        self._client = self._pool = None

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        """Results in the order of the items."""
        results: Iterator[Result]
        if not items or (len(items) == 1 and not (self._workers or self._scheduler or self._jobs)):
            results = map(function, items)
        elif self._in_threads:
            results = _in_threads(function, items)
        else:
            results = self._on_workers(function, items)
        # A log file needs a line now and then, not five a second.
        interval = 0.2 if sys.stderr.isatty() else 10
        quiet = not (self._progress and items)
        yield from tqdm(results, label, len(items), unit="block", disable=quiet, mininterval=interval)

    def _on_workers(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        import numpy as np
        from distributed import KilledWorker, futures_of

        client = self._client or self._start()
        pending: deque[Any] = deque()
        try:
            for start in range(0, len(items), _WAVE):
                wave = object_blocks(items[start : start + _WAVE])
                results = wave.map_blocks(apply_to_block, function=function, meta=np.empty(0, object))
                pending += sorted(futures_of(client.persist(results, priority=-start)), key=lambda one: one.key[1])
                del wave, results
                ahead = max(_WAVE // 2, 2 * sum(client.nthreads().values())) if start + _WAVE < len(items) else 0
                while len(pending) > ahead:
                    result = self._await(pending[0])[0]
                    pending.popleft()
                    yield result
        except KilledWorker:
            raise ArdaskError("one block killed every worker that tried it; give the workers more memory") from None
        except CancelledError:
            raise ArdaskError("the scheduler was lost; run the same command again to go on") from None
        finally:
            if pending and client.status == "running":
                client.cancel(list(pending))

    def _await(self, future: Any) -> Any:
        """On its own, dask waits for ever when there is no worker."""
        # Not result(timeout=...), which now and then fails inside distributed when the time runs out mid-transfer.
        fetching = self._fetcher.submit(future.result)
        alone_since, warned = time.monotonic(), False
        while True:
            if self._pool:
                self._pool.top_up()
            if wait([fetching], timeout=0.5).done:
                return fetching.result()
            waited = time.monotonic() - alone_since
            if self._client.nthreads():
                alone_since = time.monotonic()
            elif waited > self._wait:
                log = self._pool and self._pool.last_words()
                raise ArdaskError(
                    f"no worker started in {self._wait:g} s; check the queue, account and walltime, or raise --wait"
                    + (f"\nThe newest job's log ends:\n{log}" if log else "")
                )
            elif waited > 10 and not warned:
                warned = True
                tqdm.write(f"no worker has started yet; waiting up to {self._wait:g} s (--wait)", sys.stderr)

    def _start(self) -> Any:
        import dask
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster

        self._stack.enter_context(dask.config.set(DASK_CONFIG))
        address: Any
        if self._scheduler:
            address = self._scheduler
        elif self._jobs:
            self._pool = self._stack.enter_context(closing(JobPool(self._jobs)))
            address = self._pool.cluster
        else:
            address = self._stack.enter_context(
                LocalCluster(
                    n_workers=self._workers or CPU_COUNT,
                    threads_per_worker=1,
                    host=LOOPBACK,
                    dashboard_address=f"{LOOPBACK}:0",
                    worker_dashboard_address=f"{LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    # Without TLS, any user of this machine could run code through the scheduler.
                    security=True,
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            self._client = self._stack.enter_context(Client(address, set_as_default=False, timeout=10))
        except (OSError, ValueError) as error:
            raise ArdaskError(f"no Dask scheduler answers at {address}: {error}") from None
        return self._client


def _in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from dask.system import CPU_COUNT

    pool = ThreadPoolExecutor(CPU_COUNT)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(cancel_futures=True)
