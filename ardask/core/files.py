"""Writing a result file without ever leaving half of one, or replacing somebody else's."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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


@contextmanager
def naming_a_full_disk(path: Path) -> Iterator[None]:
    """Turn a full disk into advice to run again, for work that can be resumed."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ArdaskError(f"{path}: {error.strerror}; free some space and run the same command again") from None


@dataclass(frozen=True)
class ResultFile:
    """A path that is free, or still holds the very bytes that were last written there as ``what``.

    No header can show that, since people make and edit files of the same form. A receipt does, by default a hidden
    file beside it.
    """

    path: Path
    what: str
    receipt: Path | None = None

    @classmethod
    def claimed(cls, path: Path, what: str) -> Self:
        """Refuse a path that is somebody else's. Call it before the work, so that a refusal comes at once."""
        file = cls(path, what)
        file.require_free()
        return file

    @property
    def _receipt_path(self) -> Path:
        return self.receipt or self.path.with_name(f".{self.path.name}.ardask")

    def _read_receipt(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._receipt_path.read_bytes()))
        except FileNotFoundError, NotADirectoryError, ValueError:
            return {}

    @property
    def has_receipt(self) -> bool:
        return bool(self._read_receipt())

    @property
    def written_size(self) -> int | None:
        return self._read_receipt().get("size")

    @property
    def notes(self) -> dict[str, Any]:
        """What ardask noted when it last wrote this file."""
        return dict(self._read_receipt().get("notes", {}))

    @property
    def is_anothers(self) -> bool:
        lines = self._read_receipt().get("lines", ())
        if not os.path.lexists(self.path):
            return False
        return not (lines and self.path.is_file() and self._line(self.path) in lines)

    @property
    def is_as_noted(self) -> bool:
        """Whether it holds what was written last, and so what the notes are of."""
        return self.path.is_file() and [self._line(self.path)] == self._read_receipt().get("lines", [])[-1:]

    def require_free(self) -> None:
        if self.is_anothers:
            raise ArdaskError(
                f"{self.path}: exists and is not {self.what} as ardask wrote it; choose another output, or delete it"
            )

    @contextmanager
    def writing(self, notes: Mapping[str, Any] | None = None) -> Iterator[Path]:
        with replacing(self.path) as scratch:
            yield scratch
            self.require_free()
            # The old file's line stays, so that a kill between the two renames leaves a file that is ours.
            self._sign([one for one in (self.path, scratch) if one.exists()], notes)

    def adopt(self, notes: Mapping[str, Any] | None = None) -> None:
        """Take the file as it is for ours."""
        self._sign([self.path], notes)

    def remove(self) -> None:
        """Delete the file and its receipt, unless the file is somebody else's."""
        if not self.is_anothers:
            self.path.unlink(missing_ok=True)
            self._receipt_path.unlink(missing_ok=True)

    def _sign(self, paths: list[Path], notes: Mapping[str, Any] | None) -> None:
        lines = [*map(self._line, paths)]
        with replacing(self._receipt_path) as receipt:
            receipt.write_text(json.dumps({"lines": lines, "size": paths[-1].stat().st_size, "notes": notes or {}}))

    def _line(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()} {self.what}"


def notes_on(path: PathLike) -> dict[str, str]:
    return ResultFile(Path(path), "").notes
