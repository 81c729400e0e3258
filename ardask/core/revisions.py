"""The revision of each scheme and recipe. Raise one whenever its answers on sound input change."""

from collections.abc import Collection, Mapping

from ardask.core.choices import REID, SCHEMES

FROM_COMPONENTS, FROM_LEVELS = "components", "levels"
REVISIONS = dict.fromkeys(SCHEMES, 1) | {REID: 2, FROM_COMPONENTS: 1, FROM_LEVELS: 2}


def revisions_of(names: Collection[str | None]) -> dict[str, int]:
    """Names that have no revision, such as a model's, are left out."""
    return {name: revision for name, revision in REVISIONS.items() if name in names}


def spoken_revisions(revisions: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {revision}" for name, revision in revisions.items())
