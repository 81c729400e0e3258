"""What a result says of its own making."""

import os
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from urllib.parse import urlsplit

_MOST_NAMED = 8


@cache
def ardask_version() -> str:
    return version("ardask")


def is_url(path: str) -> bool:
    return "://" in path


def public_name(path: str) -> str:
    """A path in full, or a URL without the password or token that it may carry."""
    if not is_url(path):
        return os.path.abspath(os.path.expanduser(path))
    url = urlsplit(path)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def public_names(paths: Sequence[str]) -> list[str]:
    """The thousands of files that a shell's pattern gives stand as their folders."""
    names = set(map(public_name, paths))
    while len(names) > _MOST_NAMED and (folders := set(map(os.path.dirname, names))) != names:
        names = folders
    return sorted(names)
