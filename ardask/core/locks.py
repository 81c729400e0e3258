"""One run at a time on an output."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from ardask.core.errors import ArdaskError

LOCK = ".lock"
_outer_block: ContextVar[tuple[Path, ExitStack] | None] = ContextVar("outer_block", default=None)


@contextmanager
def exclusively(folder: Path) -> Iterator[None]:
    """Lock a folder. The system drops this lock when its holder dies, so none is ever stale."""
    from filelock import FileLock, Timeout

    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise ArdaskError(f"{folder}: another run is writing to it; wait for it, or choose another output") from None
    with ExitStack() as stack:
        outer_folder, outer_stack = _outer_block.get() or (None, stack)
        holder = outer_stack if outer_folder == folder else stack
        holder.enter_context(lock)
        yield


@contextmanager
def holding_lock(folder: Path) -> Iterator[None]:
    """If the folder is locked inside this block, it stays so until the block ends."""
    with ExitStack() as stack:
        stack.callback(_outer_block.reset, _outer_block.set((folder, stack)))
        yield
