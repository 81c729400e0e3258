"""Writing a result file without ever leaving half of one, or replacing somebody else's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ardask.core.errors import ArdaskError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes ``path`` only if the block ends well."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def require_replaceable(path: PathLike, start: bytes, what: str) -> None:
    """Refuse, before any work, an output path that holds anything but an earlier output of the same kind."""
    target = Path(path)
    if target.is_file():
        with target.open("rb") as file:
            if file.read(len(start)) in (start, b""):
                return
    if target.exists():
        raise ArdaskError(f"{target}: exists and is not {what}; choose another output")
