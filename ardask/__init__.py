"""Find atmospheric rivers in decades of water-vapour maps."""

import os
import sys

# `python -m` puts the working folder first on the path, where a user's calendar.py would pass for Python's own.
_is_run = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].removeprefix("-m").startswith(__name__)
if _is_run and sys.path[0] == os.getcwd() != os.path.dirname(__path__[0]):
    del sys.path[0]

import lazy_loader  # noqa: E402

# The names in __init__.pyi load on first use, so that --help and workers import only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
