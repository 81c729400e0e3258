"""The one error that users are meant to see."""

from collections.abc import Collection


class ArdaskError(Exception):
    """Input or a request that cannot be served. The message names the file, the cause and the remedy."""


class UnfitError(ArdaskError):
    """A sound input does not suit one scheme, and may suit others."""


def unless_failed[Result](outcome: Result | ArdaskError) -> Result:
    if isinstance(outcome, ArdaskError):
        raise outcome
    return outcome


def listing(problems: list[str], most: int = 20) -> str:
    """List one problem a line, without repeats, cut short where a whole archive has the same fault."""
    distinct = list(dict.fromkeys(problems))
    rest = [f"... and {len(distinct) - most:,} more; `ardask check` lists them all"] if len(distinct) > most else []
    return "\n".join(distinct[:most] + rest)


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ArdaskError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
