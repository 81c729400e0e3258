"""Building an archive's index, opening as few files as possible and those in parallel."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ardask.core.errors import ArdaskError, listing
from ardask.core.files import PathLike
from ardask.core.grid import Grid
from ardask.core.region import DEFAULT_REGION, Box, RegionLike, load_region
from ardask.core.timeline import GREGORIAN, Timeline
from ardask.engine.cluster import Cluster
from ardask.reading.containers import open_container
from ardask.reading.index import BY_NAME, COPY, Archive, Reference
from ardask.reading.layout import AbsentError
from ardask.reading.paths import Inputs, find_paths, signature
from ardask.reading.quantities import DOMAIN, IWV, PROBABILITY, TAGS, Quantity
from ardask.reading.source import Source
from ardask.reading.stamps import artmip_stamps, axis_stamps, implied_stamps
from ardask.reading.stores import FILLED, kind_of, require_finished

MOST_STEPS = 20_000_000
_FILES_A_TASK = 256
_NAMES_A_TASK = 16_384
_MERRA2_STREAM = re.compile(r"MERRA2_[1-9](\d\d)\.[^/\\]*$")


class NothingFoundError(ArdaskError):
    """Not one file could be read."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(listing(problems))
        self.problems = problems


@dataclass(frozen=True)
class _Scan:
    """What a run of files holds."""

    copies: NDArray[np.void]
    kinds: dict[int, tuple[str, Grid]]  # calendar and grid of each file that was opened
    problems: list[str]


def index_archive(
    inputs: Inputs,
    region: RegionLike = DEFAULT_REGION,
    *,
    quantity: Quantity = IWV,
    var: str | None = None,
    start: str | None = None,
    end: str | None = None,
    every: str | None = None,
    cluster: Cluster | None = None,
    exclude: PathLike | None = None,
) -> Archive:
    """Files that cannot be indexed are left in ``problems``, so that the rest can be worked on."""
    region = load_region(region)
    Timeline(np.zeros(1, np.int64)).select(every=every)
    paths = find_paths(inputs, exclude)
    named = artmip_stamps(paths)
    cost = np.cumsum(np.where(np.isnat(named), 1 / _FILES_A_TASK, 1 / _NAMES_A_TASK))
    edges = [0, *(np.flatnonzero(np.diff(cost.astype(int))) + 1), len(paths)]
    tasks = [(first, paths[first:last], named[first:last]) for first, last in pairwise(edges)]
    scan = partial(_scan, quantity=quantity, var=var, box=region.box)
    scans = list((cluster or Cluster.ambient()).map(scan, tasks, "indexing") if len(tasks) > 1 else map(scan, tasks))
    copies = np.concatenate([one.copies for one in scans])
    problems = [problem for one in scans for problem in one.problems]
    kinds = {file: kind for one in scans for file, kind in one.kinds.items()}
    del scans, tasks
    if len(copies) > MOST_STEPS:
        raise ArdaskError(f"the input has more than {MOST_STEPS:,} steps; give a part of it at a time")

    copies = copies[np.lexsort((copies["position"], copies["file"], copies["time"]))]
    first, reference = _first_readable(copies, paths, quantity, var, region.box, problems)
    calendar = kinds[first][0] if first in kinds else GREGORIAN
    refused = []
    for file, (own_calendar, grid) in kinds.items():
        try:
            reference.require_grid(grid)
            if own_calendar != calendar:
                raise ArdaskError(
                    f"its calendar is {own_calendar}, but {reference.path} has {calendar}; run them apart"
                )
        except ArdaskError as error:
            problems.append(f"{paths[file]}: {error}")
            refused.append(file)
    copies = copies[~np.isin(copies["file"], refused)]
    if calendar != GREGORIAN and (copies["position"] == BY_NAME).any():
        raise ArdaskError(f"{reference.path}: its calendar is {calendar}, unlike the ARTMIP files'; run them apart")
    current = _newest_stream(copies, paths)
    archive = Archive(quantity, var, region, reference, calendar, paths, copies[current], every)
    if start or end or every:
        chosen = archive.timeline.select(start, end, every)
        if not len(chosen):
            raise ArdaskError(f"no step lies between --start and --end; the input runs {archive.timeline.period}")
        archive = archive[chosen]
    return replace(archive, problems=problems, superseded=int((~current).sum()))


def _scan(task: tuple[int, list[str], NDArray[np.datetime64]], quantity: Quantity, var: str | None, box: Box) -> _Scan:
    first, paths, named = task
    signatures = np.array([signature(path) for path in paths], np.uint64)
    times, files = [named[~np.isnat(named)].astype(np.int64)], [np.flatnonzero(~np.isnat(named))]
    positions = [np.full(len(files[0]), BY_NAME)]
    kinds, problems = {}, []
    for file in np.flatnonzero(np.isnat(named)).tolist():
        try:
            timeline, grid = _open_for_stamps(paths[file], quantity, var, box)
        except ArdaskError as error:
            if not (isinstance(error, AbsentError) and _is_bystander(paths[file], quantity, box)):
                problems.append(str(error))
            continue
        kinds[first + file] = timeline.calendar, grid
        times.append(timeline.seconds)
        files.append(np.full(len(timeline), file))
        positions.append(np.arange(len(timeline)))
    copies = np.empty(sum(map(len, times)), COPY)
    copies["time"], copies["file"], copies["position"] = map(np.concatenate, (times, files, positions))
    copies["signature"] = signatures[copies["file"]]
    copies["file"] += first
    return _Scan(copies, kinds, problems)


def _open_for_stamps(path: str, quantity: Quantity, var: str | None, box: Box) -> tuple[Timeline, Grid]:
    if os.path.isdir(path) and kind_of(Path(path)) == FILLED:
        require_finished(Path(path))
    with open_container(path) as container:
        source = Source(container, quantity, var, box)
        if not 0 < source.count <= MOST_STEPS:
            raise ArdaskError(f"holds {source.count:,} steps, where 1 to {MOST_STEPS:,} are read; download it again")
        timeline = axis_stamps(container, source.layout) or implied_stamps(container, path, source.count)
        if len(timeline) != source.count:
            raise ArdaskError(f"has {len(timeline)} times for {source.count} steps; download it again")
        return timeline, source.window.grid


def _is_bystander(path: str, quantity: Quantity, box: Box) -> bool:
    """Catalogues often lie beside the water vapour that they were made from, which is no fault in either."""
    for other in {IWV, TAGS, PROBABILITY} - {quantity}:
        with suppress(ArdaskError):
            _open_for_stamps(path, other, None, box)
            return True
    return False


def _first_readable(
    copies: NDArray[np.void], paths: list[str], quantity: Quantity, var: str | None, box: Box, problems: list[str]
) -> tuple[int, Reference]:
    failures: dict[int, str] = {}
    for file in copies["file"]:
        if file in failures:
            continue
        try:
            with open_container(paths[file]) as container:
                source = Source(container, quantity, var, box)
                domain = None
                if ({"ar_binary_mask"} if quantity == TAGS else {"domain", "filled"}) <= set(container.names):
                    domain = Source(container, DOMAIN, None, box).read(np.zeros(1, np.intp))[0] > 0
                return file, Reference(paths[file], source.layout.variable, source.decode.units, source.window, domain)
        except ArdaskError as error:
            failures[file] = str(error)
        # When every file fails alike, as with a wrong --var, trying them all would take minutes.
        if len(failures) > 1000:
            break
    raise NothingFoundError([*problems, *failures.values()] or [f"no input holds {quantity.title}"])


def _newest_stream(copies: NDArray[np.void], paths: list[str]) -> NDArray[np.bool_]:
    """False for a MERRA-2 step that a reprocessed stream, such as 401 after 400, also holds."""
    _, step, counts = np.unique(copies["time"], return_inverse=True, return_counts=True)
    contested = counts[step] > 1
    revisions = np.full(len(paths), np.nan)
    for file in np.unique(copies["file"][contested]):
        if match := _MERRA2_STREAM.search(paths[file]):
            revisions[file] = int(match[1])
    newest = np.fmax.reduceat(revisions[copies["file"]], np.cumsum(counts) - counts)
    return ~(revisions[copies["file"]] < newest[step])
