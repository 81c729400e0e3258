"""Where dask's graphs run: on its default scheduler, a LocalCluster, a given scheduler or batch jobs."""

import asyncio
import logging
import os
import signal
import sys
import threading
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, Self

from tqdm import tqdm

from ardask.core.errors import ArdaskError
from ardask.core.provenance import public_name
from ardask.core.words import counted
from ardask.engine.forking import fork_server, restoring_environment
from ardask.engine.jobqueue import JobPool, Jobs
from ardask.engine.settings import DASK_CONFIG, LOCAL_ENVIRONMENT, LOOPBACK

Graph = tuple[dict[Any, Any], list[Any]]  # tasks, and the keys of those whose results are wanted

MOST_WORKERS = 10_000
_HEAD_START = 1.0  # seconds
_WAVE = 256  # blocks sent to the scheduler at a time, so that its memory does not grow with the record
_log = logging.getLogger(__name__)


class Cluster:
    """Where work runs. It starts on first need, and stops when its `with` block ends."""

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        jobs: Jobs | None = None,
        *,
        wait: float = 3600,
        progress: bool = False,
        preload: Sequence[str] | None = None,
    ) -> None:
        """Give at most one of the first three. With none, there is a local worker for each core.

        Args:
            workers: So many processes on this machine.
            scheduler: The address of a Dask scheduler that is running.
            jobs: Batch jobs to submit.
            wait: Seconds with no worker after which to give up.
            progress: Show progress bars.
            preload: For commands: modules that a server starts to import at once, for local workers to fork from.
        """
        if workers is not None and not 0 < workers <= MOST_WORKERS:
            raise ArdaskError(f"the number of workers must be between 1 and {MOST_WORKERS:,}")
        self._workers, self._scheduler, self._jobs = workers, scheduler, jobs
        self._wait, self._progress = wait, progress
        self._client: Any = None
        self._pool: JobPool | None = None
        self._is_ambient = False
        self._stack = ExitStack()
        self._start_method = "spawn"
        if preload is not None and not (scheduler or jobs):
            self._start_method = self._stack.enter_context(fork_server(preload))

    @classmethod
    def ambient(cls) -> Self:
        """The default in Python, as for any dask collection: the active Client, or else dask's own scheduler."""
        cluster = cls()
        if distributed := sys.modules.get("distributed"):
            with suppress(ValueError):
                cluster._client = distributed.default_client()
        cluster._is_ambient = True
        return cluster

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        self._client, self._pool, self._start_method = None, None, "spawn"

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], activity: str, *, here_first: bool = True
    ) -> Iterator[Result]:
        """Call a function on each item, for work such as opening files. Results are in the order of the items."""

        def graph(wave: Sequence[Item]) -> Graph:
            from dask.task_spec import DataNode, Task

            name = f"{activity}-{uuid.uuid4().hex}"
            tasks = [Task((name, number), function, DataNode(None, item)) for number, item in enumerate(wave)]
            return {task.key: task for task in tasks}, [task.key for task in tasks]

        # Workers take seconds to start, in which this process can often finish.
        done, deadline = 0, time.monotonic() + _HEAD_START
        while here_first and done < len(items) and not self._client and time.monotonic() < deadline:
            yield function(items[done])
            done += 1
        yield from self.compute(graph, items[done:], activity)

    def compute[Item](
        self, graph_of: Callable[[Sequence[Item]], Graph], items: Sequence[Item], activity: str
    ) -> Iterator[Any]:
        """A result for each item, in order. ``graph_of`` is asked for a wave of them at a time."""
        if not items:
            return
        _log.info("%s: %s", activity, counted(len(items), "block"))
        waves = (graph_of(items[start : start + _WAVE]) for start in range(0, len(items), _WAVE))
        is_asked_for = self._client or self._workers or self._scheduler or self._jobs
        if is_asked_for or (len(items) > 1 and not self._is_ambient):
            results = self._on_workers(waves)
        else:
            results = _in_this_process(waves)
        # A log file needs a line now and then, not five a second.
        interval = 0.2 if sys.stderr.isatty() else 10
        yield from tqdm(results, activity, len(items), unit="block", disable=not self._progress, mininterval=interval)

    def _on_workers(self, waves: Iterator[Graph]) -> Iterator[Any]:
        from distributed import KilledWorker

        pending: deque[Any] = deque()
        try:
            for number, (tasks, keys) in enumerate(waves):
                if not self._client:
                    with _holding_signals():
                        self._start()
                client = self._client
                # Left to itself, dask may run the first block last, and nothing would be seen to finish until then.
                ranks = defaultdict(int, {key: -number * _WAVE - place for place, key in enumerate(keys)})
                pending += client.get(tasks, keys, sync=False, priority=ranks.__getitem__)
                while len(pending) > max(_WAVE // 2, 2 * sum(client.nthreads().values())):
                    yield self._await(pending[0])
                    pending.popleft()
            while pending:
                yield self._await(pending[0])
                pending.popleft()
        except KilledWorker:
            raise ArdaskError("one block killed every worker that tried it; give the workers more memory") from None
        except CancelledError:
            raise ArdaskError("the scheduler was lost; run the same command again to go on") from None
        finally:
            if pending and self._client and self._client.status == "running":
                self._client.cancel(list(pending))

    def _await(self, future: Any) -> Any:
        """On its own, dask waits for ever when there is no worker."""
        # Not result(timeout=...), which now and then fails inside distributed when the time runs out mid-transfer.
        fetching = asyncio.run_coroutine_threadsafe(_result(future), self._client.loop.asyncio_loop)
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

        from ardask.engine.tls import Keys

        method = {"distributed.worker.multiprocessing-method": self._start_method}
        self._stack.enter_context(dask.config.set(DASK_CONFIG | method))
        self._stack.enter_context(restoring_environment())
        os.environ["PYTHONSAFEPATH"] = LOCAL_ENVIRONMENT["PYTHONSAFEPATH"]  # for multiprocessing's own helpers too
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
                    security=Keys.temporary(),
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            self._client = self._stack.enter_context(Client(address, set_as_default=False, timeout=10))
        except (OSError, ValueError) as error:
            raise ArdaskError(f"no Dask scheduler answers at {address}: {error}") from None
        _log.info("connected to the scheduler at %s", public_name(self._client.scheduler.address))
        return self._client


@contextmanager
def _holding_signals() -> Iterator[None]:
    """A cluster that is interrupted while it starts cannot be closed, so the interruption waits."""
    held: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: held.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for one in held[:1]:
            signal.raise_signal(one)


async def _result(future: Any) -> Any:
    return await future


def _in_this_process(waves: Iterator[Graph]) -> Iterator[Any]:
    import dask.array as da
    from dask.base import get_scheduler

    for tasks, keys in waves:
        yield from get_scheduler(cls=da.Array)(tasks, keys)
