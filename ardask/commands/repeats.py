"""Answering a command whose files are all as its last run left them, before any library is imported or file opened."""

import hashlib
import json
import logging
import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ardask.commands.options import WHERE_IT_RUNS
from ardask.core.errors import ArdaskError
from ardask.core.files import replacing
from ardask.core.locks import LOCK, holding_lock
from ardask.core.provenance import ardask_version
from ardask.core.revisions import REVISIONS
from ardask.formats.paths import coverage_beside, find_paths, signature
from ardask.formats.stores import CATALOGUE_STORE, LAST_RUN, TRANSPORT_STORE

_MAPS, _SINGLE_FILES = (
    ("inputs", "data"),
    ("model", "region", "parameters", "climatology", "grid"),
)  # among the arguments
_log = logging.getLogger(__name__)


class Outcome(Protocol):
    def repeated(self) -> object:
        """What a run with nothing to do would give."""


def unless_repeated(args: Namespace, work: Callable[[], Outcome]) -> None:
    """Do the work and print its outcome; or if nothing that it reads or wrote has changed since, print only that."""
    output = Path(args.output)
    # Taken before the work, so that a file which changes during it is looked at next time.
    request = _request(args, output)
    with suppress(OSError, ValueError, KeyError, TypeError):
        last = json.loads((output / LAST_RUN).read_bytes())
        if request and (last["request"], last["output"]) == (request, _digest(_own_files(output))):
            _log.info("no file has changed since the same command last ran")
            print(last["said"])
            return
    with holding_lock(output):
        print(outcome := work(), flush=True)
        if request:
            last = {"request": request, "output": _digest(_own_files(output)), "said": str(outcome.repeated())}
            with replacing(output / LAST_RUN) as scratch:
                scratch.write_text(json.dumps(last))


def _request(args: Namespace, output: Path) -> str | None:
    """A digest of the command and its input. None if only reading can show a change, or the work will not be done."""
    given = {name: value for name, value in vars(args).items() if name not in (*WHERE_IT_RUNS, "run", "verbose")}
    own = output / CATALOGUE_STORE if args.command in ("detect", "track") else output
    try:
        paths = [
            path
            for name in _MAPS
            if given.get(name)
            for path in find_paths(given[name], own, of_tags=args.command == "track")
        ]
    except ArdaskError, OSError:
        return None
    paths += coverage_beside(paths) if args.command == "track" else []
    # A region may be a preset's name.
    paths += [given[name] for name in _SINGLE_FILES if given.get(name) and os.path.exists(given[name])]
    signatures = [*map(signature, paths)]
    if args.dry_run or not all(signatures):
        return None
    return _digest([ardask_version(), REVISIONS, os.getcwd(), sorted(given.items()), paths, signatures])


def _own_files(output: Path) -> list[tuple[str, int, int, int]]:
    """A catalogue's folder may hold the user's own folders too, of any size."""

    def walk(folder: str, is_store: bool) -> Iterator[tuple[str, int, int, int]]:
        for entry in os.scandir(folder):
            if entry.is_file() and entry.name not in (LAST_RUN, LOCK):
                yield entry.path, (status := entry.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns
            elif entry.is_dir() and (is_store or entry.name in (CATALOGUE_STORE, TRANSPORT_STORE)):
                yield from walk(entry.path, True)

    return sorted(walk(str(output), not (output / CATALOGUE_STORE).exists()))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
