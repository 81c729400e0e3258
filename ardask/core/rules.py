"""The rules by which tags make a step an AR."""

from typing import NamedTuple

from ardask.core.errors import ArdaskError


class Rule(NamedTuple):
    anchors: tuple[str, ...]
    meaning: str


RULES = {
    "both": Rule(("source", "coast"), "tags in the source and on the coast"),
    "linked": Rule(("source", "coast"), "one object that touches both"),
    "landfall": Rule(("coast",), "tags on the coast"),
}


def require_rule(rule: str) -> None:
    if rule not in RULES:
        raise ArdaskError(f"the rule must be one of {', '.join(RULES)}, not {rule!r}")
