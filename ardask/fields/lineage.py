"""Which dataset a file belongs to, as far as its names and attributes tell."""

import os
import re
from typing import NoReturn

from ardask.core.errors import ArdaskError
from ardask.fields.quantities import EAST_IVT, HUMIDITY, KNOWN, TAGS, Quantity
from ardask.formats.containers import Container

Lineage = dict[str, list[str]]  # the values met of each trait; a trait that is absent contradicts nothing

LINEAGE = "dataset"  # the attribute of our stores and arrays that holds one
VARIABLE, SAMPLING, LEVELS, GROUND, MEMBER = "variable", "sampling", "levels", "ground", "ensemble member"
SCHEME, MOISTURE = "scheme", "moisture"  # of tags
_COMPANION = "strengths' "
MEMBERS = (MEMBER, "variant_label")  # Format 2 had the second.
OF_MEMBERS = (*MEMBERS, *(_COMPANION + one for one in MEMBERS))
_ATTRIBUTES = ("source_id", "model_id", "experiment_id")
_NAMING = (*KNOWN, EAST_IVT, HUMIDITY)  # of several ingredients, one stands for all
_SPREAD = re.compile(r"spread|standard[ _]deviation|\bstd(dev)?\b|variance|^gespr\.|\bes$", re.IGNORECASE)
# ARTMIP's files are MERRA-2 under other names for the variables.
_ARTMIP_MERRA2 = {"iwv": ["iwv", "tqv"]}
# Their thresholds follow the climate. Any other scheme has some that are fixed.
_RELATIVE_SCHEMES = re.compile(
    "bard|teca|guan|waliser|target|mundhenk|wille|lavers|ramos|brands|payne|shields|viale|gorodetskaya|walton|relative"
)


def declared_traits(container: Container, name: str, quantity: Quantity, path: str) -> Lineage:
    """The traits in the attributes of netCDF, Zarr or xarray."""
    file_name, of_file = os.path.basename(path), container.attributes((*_ATTRIBUTES, MOISTURE))
    of_variable = container[name].attributes((SCHEME, "long_name", "cell_methods", "statistic", "GRIB_dataType"))
    traits = {trait: [str(of_file[trait])] for trait in _ATTRIBUTES if trait in of_file}
    if quantity == TAGS:
        if schemes := [*filter(None, [of_variable.get(SCHEME)]), *re.findall(r"\.ar_tag\.([^.]+)", file_name)]:
            traits[SCHEME] = sorted({str(one).lower() for one in schemes})
        if moisture := of_file.get(MOISTURE) or moisture_of(" ".join(traits.get(SCHEME, ()))):
            traits[MOISTURE] = [moisture]
    elif any(_SPREAD.search(str(one)) for one in (*of_variable.values(), file_name.partition(".")[0][:6] + ".")):
        refuse_spread(name)
    return traits


def refuse_spread(name: str) -> NoReturn:
    raise ArdaskError(
        f"{name} is an ensemble's spread or another statistic, and no weather; give a member, or the mean"
    )


def moisture_of(scheme: str) -> str | None:
    """Whether a scheme of this name tags more where all the air is moister, "absolute", or not, "relative"."""
    if not scheme.replace("ardask_tracked", "").replace("_v1", "").strip():
        return None
    return "relative" if _RELATIVE_SCHEMES.search(scheme.lower()) else "absolute"


def lineage_of(path: str, quantity: Quantity, variable: str, sampling: str | None, declared: Lineage) -> Lineage:
    name, traits = os.path.basename(path), dict(declared)
    # Every scenario carries on from the historical run.
    if traits.get("experiment_id") == ["historical"]:
        del traits["experiment_id"]
    if sampling:
        traits[SAMPLING] = [sampling]
    if quantity in _NAMING:
        aliases = _ARTMIP_MERRA2 if name.startswith("ARTMIP_MERRA") else {}
        traits[VARIABLE] = aliases.get(variable.lower(), [variable.lower()])
    return traits


def labels_of(lineage: Lineage) -> list[str]:
    """The labels of its members."""
    return next((lineage[trait] for trait in MEMBERS if trait in lineage), [])


def contradiction(known: Lineage, other: Lineage) -> str | None:
    known, other = (
        without(one, *MEMBERS) | {MEMBER: labels_of(one)} if labels_of(one) else one for one in (known, other)
    )
    for trait in sorted(known.keys() & other.keys()):
        if not set(known[trait]) & set(other[trait]):
            return f"{trait} {' or '.join(other[trait])}, not {' or '.join(known[trait])}"
    return None


def without(lineage: Lineage, *traits: str) -> Lineage:
    return {trait: values for trait, values in lineage.items() if trait not in traits}


def of_companion(lineage: Lineage) -> Lineage:
    """Its traits, named apart from those of the first quantity."""
    return {_COMPANION + trait: values for trait, values in lineage.items()}


def own_traits(lineage: Lineage) -> Lineage:
    """Its traits, without those of any companion."""
    return {trait: values for trait, values in lineage.items() if not trait.startswith(_COMPANION)}


def joined(first: Lineage, second: Lineage) -> Lineage:
    return {trait: sorted({*first.get(trait, ()), *second.get(trait, ())}) for trait in sorted(first | second)}


def making(lineage: Lineage) -> dict[str, str]:
    """What results record of an integral over levels."""
    owner = next((one for one in ("", _COMPANION) if one + LEVELS in lineage), "")
    return {trait: lineage[owner + trait][0] for trait in (LEVELS, GROUND) if owner + trait in lineage}


def notes_on_making(lineage: Lineage) -> list[str]:
    if not (made := making(lineage)):
        return []
    ground = f" The ground is {made[GROUND]}." if GROUND in made else ""
    levels = made[LEVELS] if "levels" in made[LEVELS] else f"the levels {made[LEVELS]} hPa"
    return [f"Integrated over {levels}, up to 300 hPa at most.{ground}"]
