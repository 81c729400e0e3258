"""Which dataset a file belongs to, as far as its names and attributes tell."""

import os
import re

from ardask.core.timeline import Timeline
from ardask.reading.containers import Container
from ardask.reading.field import Field
from ardask.reading.quantities import EAST_IVT, HUMIDITY, KNOWN, TAGS
from ardask.reading.recipes import Levels
from ardask.reading.sampling import sampling_of

Lineage = dict[str, list[str]]  # the values met of each trait; a trait that is absent contradicts nothing

LINEAGE = "dataset"  # the attribute of our stores and arrays that holds one
VARIABLE, SAMPLING, LEVELS, SCHEME = "variable", "sampling", "levels", "scheme"
_ATTRIBUTES = ("source_id", "model_id", "experiment_id", "variant_label")
_NAMING = (*KNOWN, EAST_IVT, HUMIDITY)  # of several ingredients, one stands for all
_MEMBER_IN_NAME = re.compile(r"(?<![a-z\d])r\d+i\d+p\d+(f\d+)?(?![a-z\d])")
# ARTMIP's files are MERRA-2 under other names for the variables.
_ARTMIP_MERRA2 = {"iwv": ["iwv", "tqv"]}


def lineage_of(container: Container, path: str, field: Field, timeline: Timeline) -> Lineage:
    name = os.path.basename(path)
    traits = {trait: [str(value)] for trait, value in container.attributes(_ATTRIBUTES).items()}
    if member := _MEMBER_IN_NAME.search(name):
        traits.setdefault("variant_label", [member[0]])
    # Every scenario carries on from the historical run.
    if traits.get("experiment_id") == ["historical"]:
        del traits["experiment_id"]
    if field.quantity == TAGS:
        schemes = [*field.variable.attributes([SCHEME]).values(), *re.findall(r"\.ar_tag\.([^.]+)", name)]
        traits |= {SCHEME: sorted({str(one).lower() for one in schemes})} if schemes else {}
    if sampling := sampling_of(container, path, field, timeline):
        traits[SAMPLING] = [sampling]
    variable, aliases = field.layout.variable.lower(), _ARTMIP_MERRA2 if name.startswith("ARTMIP_MERRA") else {}
    return traits | ({VARIABLE: aliases.get(variable, [variable])} if field.quantity in _NAMING else {})


def with_levels(lineage: Lineage, levels: Levels) -> Lineage:
    return lineage | ({LEVELS: [" ".join(f"{level:g}" for level in levels)]} if levels else {})


def contradiction(known: Lineage, other: Lineage) -> str | None:
    for trait in sorted(known.keys() & other.keys()):
        if not set(known[trait]) & set(other[trait]):
            return f"{trait} {' or '.join(other[trait])}, not {' or '.join(known[trait])}"
    return None


def joined(first: Lineage, second: Lineage) -> Lineage:
    return {trait: sorted({*first.get(trait, ()), *second.get(trait, ())}) for trait in sorted(first | second)}
