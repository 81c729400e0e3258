"""Work out which steps a store lacks, and compute those on the cluster."""

import errno
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.timeline import Timeline
from ardask.engine.cluster import Cluster
from ardask.engine.job import Block, Job
from ardask.engine.store import Store, Writer, claim, open_array
from ardask.reading.fields import read_fields
from ardask.reading.index import Archive, block_length

MOST_BLOCK = 16_384


@dataclass(frozen=True)
class Summary:
    path: Path
    timeline: Timeline
    computed: int
    kept: int  # steps of earlier runs that this run's input does not have
    invalid: int
    seconds: float

    def __str__(self) -> str:
        steps = len(self.timeline)
        kept = f" ({self.kept:,} of them not in this input)" if self.kept else ""
        return (
            f"{self.path}: {steps:,} steps, {self.timeline.period}\n"
            f"{self.computed:,} computed in {self.seconds:.1f} s, {steps - self.computed:,} already there{kept}, "
            f"{self.invalid:,} invalid (missing cells)"
        )


@dataclass(frozen=True)
class _Task:
    archive: Archive
    wanted: NDArray[np.intp]
    rows: NDArray[np.intp]
    stamps: NDArray[np.uint64]


def run_job(
    job: Job,
    archive: Archive,
    output: PathLike,
    cluster: Cluster,
    *,
    block: int | None = None,
    label: str = "steps",
    on_start: Callable[[], None] = lambda: None,
) -> Summary:
    """Bring the store up to date with the archive. If some files fail, finish the rest and then raise.

    ``on_start`` is called once the store has accepted the job.
    """
    started = time.perf_counter()
    if block is not None and not 0 < block <= MOST_BLOCK:
        raise ArdaskError(f"a block must have between 1 and {MOST_BLOCK:,} steps")
    parameters = {"region": archive.region.to_dict(), "var": archive.var, "every": archive.every, **job.parameters}
    identity = {"parameters": parameters, "grid": str(archive.grid), "calendar": archive.calendar}
    try:
        with claim(Path(output), job, identity, block or block_length(archive.grid)) as store:
            on_start()
            timeline, tasks, kept = _plan(store, archive, job)
            # Workers elsewhere have another working directory.
            writer = Writer(store.path.absolute(), store.writer.owner)
            run = partial(_run, compute=job.compute, halo=job.halo, writer=writer)
            problems = archive.problems + [one for found in cluster.map(run, tasks, label) for one in found]
            store.publish(complete=not problems)
            invalid = int((~open_array(store.path, "valid")[:]).sum())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ArdaskError(f"{output}: {error.strerror}; free some space and run the same command again") from None
    computed = sum(len(task.rows) for task in tasks)
    summary = Summary(Path(output), timeline, computed, kept, invalid, time.perf_counter() - started)
    if problems:
        raise ArdaskError(
            f"some input could not be used:\n{listing(problems)}\n{summary}\n"
            "The store is marked unfinished. Mend or remove those files and run the same command again."
        )
    return summary


def _plan(store: Store, archive: Archive, job: Job) -> tuple[Timeline, list[_Task], int]:
    old_seconds, old_stamps = store.survey()
    # Finished steps stay even when their files are gone: users download, process and delete a year at a time.
    timeline = Timeline(np.union1d(old_seconds[old_stamps != 0], archive.timeline.seconds), archive.calendar)
    if archive.every:
        timeline = timeline[timeline.select(every=archive.every)]
    origins = pd.Index(old_seconds).get_indexer(timeline.seconds)
    rows = pd.Index(timeline.seconds).get_indexer(archive.timeline.seconds)
    stamps = _stamps(archive, job)
    stored = np.append(old_stamps, np.uint64(0))[origins[rows]]
    to_do = np.flatnonzero((stored != stamps) & (rows >= 0))
    origins[rows[to_do]] = -1
    store.lay_out(timeline, origins, old_stamps)

    tasks = []
    for steps in np.split(to_do, np.flatnonzero(np.diff(rows[to_do] // store.chunk)) + 1) if len(to_do) else []:
        context = np.unique((steps[:, None] + np.arange(-job.halo, job.halo + 1)).clip(0, len(archive) - 1))
        tasks.append(_Task(archive[context], np.searchsorted(context, steps), rows[steps], stamps[steps]))
    return timeline, tasks, len(timeline) - int((rows >= 0).sum())


def _stamps(archive: Archive, job: Job) -> NDArray[np.uint64]:
    """Never 0, and different as soon as any file that a step depends on is."""
    own = pd.util.hash_array(archive.signatures() ^ pd.util.hash_array(archive.timeline.seconds))
    return (_sum_around(own, job.halo) + np.uint64(job.basis % 2**64)) | np.uint64(1)


def _sum_around(values: NDArray[Any], halo: int) -> NDArray[np.uint64]:
    running = np.cumsum(np.pad(values, (halo + 1, halo)), dtype=np.uint64)
    return running[2 * halo + 1 :] - running[: len(values)]


def _run(task: _Task, compute: Callable[[Block], Mapping[str, NDArray[Any]]], halo: int, writer: Writer) -> list[str]:
    fields = read_fields(task.archive)
    values = compute(Block(task.archive, fields.values, task.wanted))
    lacked_input = _sum_around(fields.failed, halo)[task.wanted] > 0
    writer.write(task.rows, values, np.where(lacked_input, np.uint64(0), task.stamps))
    return fields.problems
