"""Which files in a catalogue's folder are ours to replace."""

from collections.abc import Iterable
from pathlib import Path

import h5py

from ardask.core.errors import ArdaskError
from ardask.core.files import ResultFile
from ardask.formats.containers import library_lock
from ardask.formats.stores import CATALOGUE_STORE, STEPS_TABLE

OUTDATED = "steps.outdated.csv"
_RECEIPTS, _DOUBTFUL = ".receipts", ".replaced"


def our_file(folder: Path, name: str) -> ResultFile:
    """A catalogue's file with its receipt. steps.csv has one receipt under either of its names."""
    receipt = folder / CATALOGUE_STORE / _RECEIPTS / f".{STEPS_TABLE if name == OUTDATED else name}"
    return ResultFile(folder / name, "part of this catalogue", receipt)


def require_unedited(folder: Path, names: Iterable[str]) -> None:
    """Refuse files that the user changed or made. A damaged one is set aside, to be written anew."""
    for file in (our_file(folder, name) for name in names):
        if file.is_anothers and file.has_receipt and (is_cut_short(file.path) or _has_rotted(file)):
            file.path.replace(spare_path(file.path))
        elif file.is_anothers:
            what = "has been changed since ardask wrote it" if file.has_receipt else "is not part of this catalogue"
            raise ArdaskError(f"{file.path}: {what}, and would be replaced; rename or delete it, and run again")


def _has_rotted(file: ResultFile) -> bool:
    """A program that edits deflated maps hardly ever leaves their size as it was."""
    return file.path.suffix in (".nc", ".nc4") and file.path.stat().st_size == file.written_size


def is_cut_short(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.suffix in (".csv", ".html"):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 64, 0))
            end = file.read()
        return b"</html>" not in end if path.suffix == ".html" else not end.endswith(b"\n")
    with path.open("rb") as file:
        if file.read(3) == b"CDF":
            return False
    try:
        with library_lock(), h5py.File(path, locking=False):
            return False
    except OSError:
        return True


def spare_path(path: Path) -> Path:
    """Where to set aside a file that will be replaced, and may not be quite as ardask wrote it."""
    spares = path.parent / CATALOGUE_STORE / _DOUBTFUL
    spares.mkdir(exist_ok=True)
    return spares / path.name
