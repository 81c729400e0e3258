"""A store whose steps were made by an older revision of a scheme or recipe.

Its successor grows inside it, from whatever files are given, and takes its place only when it has every step. So
until then the older results stay whole, and the two never mix.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.revisions import REVISIONS, spoken_revisions
from ardask.core.timeline import Timeline, parse_duration
from ardask.core.words import counted

SUCCESSOR = ".revised"
EDITION = "edition"  # an attribute of a store whose results also depend on something that its user may change


class UnrevisedError(ArdaskError):
    """The input was taken in, but the store has older steps that it lacks."""


def outdated(path: Path, found: Mapping[str, Any], edition: str | None) -> dict[str, str]:
    """Each of a store's revisions that is no longer the current one, and its change in words."""
    made = found.get("revisions", {})
    if later := {name: revision for name, revision in made.items() if revision > REVISIONS.get(name, 0)}:
        raise ArdaskError(f"{path}: was made by a later release (revision {spoken_revisions(later)}); upgrade ardask")
    changes = {
        name: f"{name} from revision {revision} to {REVISIONS[name]}"
        for name, revision in made.items()
        if revision < REVISIONS[name]
    }
    if found and found.get(EDITION) != edition:
        changes[EDITION] = f"from {found.get(EDITION)} to {edition}"
    return changes


def require_every_step(
    path: Path, found: Mapping[str, Any], changes: Mapping[str, str], held: Timeline, redone: Timeline
) -> None:
    """Refuse a successor that lacks a step. With ``--every``, an earlier step of the same bin may stand for it."""
    every = found["parameters"].get("every")
    width = parse_duration(every) if every else 1
    lacking = np.flatnonzero(~np.isin(held.bins(width), redone.bins(width)))
    if not len(lacking):
        return
    periods = held.periods(lacking)
    raise UnrevisedError(
        f"{path}: was made by ardask {found['ardask_version']}, and answers have changed since: "
        f"{' and '.join(changes.values())}. Old and new never mix, so it stays as it was until all is redone.\n"
        f"Done anew, and kept aside: {counted(len(redone), 'step')}. Still to redo: {counted(len(lacking), 'step')}, "
        f"{', '.join(periods[:10])}{' and more' if len(periods) > 10 else ''}.\n"
        "Run again with their files, together or a part at a time; or choose another output."
    )
