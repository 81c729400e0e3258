"""numba compilation with a cache that also works in a read-only install."""

from collections.abc import Callable
from typing import Any, cast

import numba


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For what a kernel does at every cell: a call would count a reference to each array that it is given."""
    return cast(Function, numba.njit(function, inline="always"))


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """``numba.njit`` without the GIL, cached beside the source or else in the user's cache folder."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True))
    except RuntimeError:
        # numba raises at import when neither folder is writable; each process then compiles for itself.
        return cast(Function, numba.njit(function, nogil=True))
