"""Writing a result file without ever leaving half of one, or replacing somebody else's."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ardask.core.errors import ArdaskError

PathLike = str | os.PathLike[str]

PARTIAL = ".partial-"


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes ``path`` only if the block ends well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f"{PARTIAL}{os.getpid()}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def naming_write_errors(path: Path) -> Iterator[None]:
    """netCDF and HDF5 report a full disk as a RuntimeError that names neither it nor the file."""
    try:
        yield
    except RuntimeError as error:
        raise ArdaskError(f"{path}: could not be written ({error}); is there space on the disk?") from None


@dataclass(frozen=True)
class ResultFile:
    """A path that is free, or still holds the very bytes that were last written there as ``what``.

    No header can show that, since people make and edit files of the same form. A hidden receipt beside the file does.
    """

    path: Path
    what: str

    def __post_init__(self) -> None:
        """Made before the work, so that a refusal comes at once."""
        if os.path.lexists(self.path) and not (
            self.path.is_file() and self._line(self.path) in _receipt(self.path).get("lines", ())
        ):
            raise ArdaskError(
                f"{self.path}: exists and is not {self.what} as ardask wrote it; choose another output, or delete it"
            )

    @contextmanager
    def writing(self, notes: Mapping[str, str] | None = None) -> Iterator[Path]:
        with replacing(self.path) as scratch:
            yield scratch
            self.__post_init__()
            # The old file's line stays, so that a kill between the two renames leaves a file that is ours.
            lines = [self._line(one) for one in (self.path, scratch) if one.exists()]
            with replacing(_receipt_path(self.path)) as receipt:
                receipt.write_text(json.dumps({"lines": lines, "notes": notes or {}}))

    def _line(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self.what}"


def notes_on(path: PathLike) -> dict[str, str]:
    """What ardask noted when it last wrote this file."""
    return dict(_receipt(Path(path)).get("notes", {}))


def _receipt_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.ardask")


def _receipt(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(_receipt_path(path).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
