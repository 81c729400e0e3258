"""From files, folders and globs to the list of things to read."""

import glob
import os
import re
import stat
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.provenance import is_url
from ardask.formats.stores import CATALOGUE_STORE, FILLED, NOT_TAGS, STEPS_TABLE, holds_several, kind_of

Paths = PathLike | Iterable[PathLike]

MOST_FILES = 5_000_000
# wget leaves a query or a number after the suffix.
_DATA_NAME = re.compile(
    r"\.(nc[345]?|cdf|netcdf|h5|hdf[45]?|he5|gri?b[12]?)(\?.*|\.\d+|\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE
)
_DATE_IN_NAME = re.compile(r"(?<!\d)[12]\d{3}[01]\d[0-3]\d(?!\d)")
_PLAIN_DATE = re.compile(r"\d{4}(-?\d\d){0,2}(?![\d/.-])")
_TAGS_NAME = re.compile(r"(.*)\.ar_tag\.([^.]+)\.[^/]*$")
_ZARR_MARKS = ("zarr.json", ".zgroup")


def listed(inputs: Paths) -> list[str]:
    given = [inputs] if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable) else list(inputs)
    for one in given:
        if not isinstance(one, str | os.PathLike):
            raise ArdaskError(
                f"a {type(one).__name__} is no input here; give paths, or one xarray DataArray or Dataset that "
                "holds every step, as from xarray.concat or xarray.merge"
            )
    return [os.fspath(one) for one in given]


def find_paths(inputs: Paths, exclude: PathLike | None = None, *, of_tags: bool = False) -> list[str]:
    """The paths, absolute, sorted and distinct. ``exclude`` is our own output, which may lie in an input folder."""
    found: set[str] = set()
    for given in listed(inputs):
        if is_url(given):
            found.add(given.rstrip("/"))
            continue
        text = os.path.expanduser(given)
        # A path that exists is never a pattern, whatever brackets it has.
        matches = [text] if os.path.lexists(text) else glob.glob(text, recursive=True)
        if not matches:
            raise ArdaskError(f"{text}: no such file or folder")
        visited = {os.path.realpath(exclude)} if exclude else set()
        count = 0
        for match in map(os.path.abspath, matches):
            is_folder = os.path.isdir(match) and not _is_zarr(match)
            for path in _search(match, visited, of_tags) if is_folder else [match]:
                found.add(path)
                count += 1
                if len(found) > MOST_FILES:
                    raise ArdaskError(f"{text}: more than {MOST_FILES:,} files; give a part of them at a time")
        if not count:
            raise ArdaskError(f"{text}: holds no netCDF or GRIB file and no Zarr store")
    if not found:
        raise ArdaskError("no input was given")
    return sorted(found)


def named_for(paths: list[str], start: object, end: object) -> list[str]:
    """The paths, less those whose names put them well outside a period. It is a guess, to be checked."""
    bounds = [_PLAIN_DATE.match(str(bound)) for bound in (start, end)]
    first, last = (
        (one[0].replace("-", "") if one else "").ljust(8, rest) for one, rest in zip(bounds, "09", strict=True)
    )
    in_names = (_DATE_IN_NAME.findall(path, path.rfind(os.sep)) for path in paths)
    dates = [found[0] if len(found) == 1 else None for found in in_names]
    # A file may be named for its first or last day, or for a forecast's start.
    known = sorted(set(filter(None, dates)))
    near = set(known[max(bisect_left(known, first) - 1, 0) : bisect_right(known, last) + 1])
    return [path for path, date in zip(paths, dates, strict=True) if date is None or date in near]


def is_coverage(path: str) -> bool:
    return ".ar_mask." in path and ".ar_mask." in os.path.basename(path)


def coverage_beside(paths: Iterable[str]) -> list[str]:
    """The files of coverage that are named for these files of tags."""
    stems = {f"{match[1]}.ar_mask.{match[2]}" for match in map(_TAGS_NAME.match, paths) if match}
    return sorted(path for stem in stems for path in glob.glob(f"{glob.escape(stem)}.*"))


def _is_zarr(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, mark)) for mark in _ZARR_MARKS)


def _search(folder: str, visited: set[str], of_tags: bool) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    if _is_zarr(folder):
        if kind_of(Path(folder)) in (None, FILLED):
            yield folder
        return
    store = os.path.realpath(os.path.join(folder, CATALOGUE_STORE))
    is_catalogue = os.path.isdir(store)
    if of_tags and is_catalogue and store not in visited and not os.path.exists(os.path.join(folder, STEPS_TABLE)):
        raise ArdaskError(f"{folder}: is an unfinished catalogue; run the command that made it again")
    if of_tags and holds_several(Path(folder)):
        raise ArdaskError(f"{folder}: holds the catalogues of several schemes; name one, such as {folder}/consensus")
    for entry in os.scandir(folder):
        if entry.name.startswith(".") or (is_catalogue and NOT_TAGS.fullmatch(entry.name)):
            continue
        if entry.is_dir():
            yield from _search(entry.path, visited, of_tags)
        elif _DATA_NAME.search(entry.name) or _starts_like_data(entry):
            yield entry.path


def is_grib(head: bytes) -> bool:
    """A bulletin's heading may come first."""
    return bool(re.search(rb"GRIB...[\x01\x02]", head[:128], re.DOTALL))


def _starts_like_data(entry: os.DirEntry[str]) -> bool:
    """Forecast centres name their files by lead time, with no suffix."""
    with suppress(OSError):
        if entry.is_file():
            with open(entry, "rb") as file:
                head = file.read(128)
            return head.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")) or is_grib(head)
    return False


def signature(path: str) -> int:
    """A number that changes when the file does; 0 for anything else."""
    try:
        status = os.stat(path)
    except OSError:
        return 0
    return 0 if stat.S_ISDIR(status.st_mode) else hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size)) % 2**64
