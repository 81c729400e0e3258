"""What a catalogue was made with, for a run that does not say it again."""

import html
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ardask.catalogue.folder import EVENTS, REPORT
from ardask.core.choices import preset_names
from ardask.core.errors import ArdaskError
from ardask.core.region import Region, RegionLike, load_region
from ardask.formats.stores import CATALOGUE_STORE, read_attributes

COAST = "coast"  # the attribute of its store that holds its region
NO_REGION = "none"


def remembered(folder: Path, name: str, given: Any) -> Any:
    """What was given, or else the store's parameter of that name, such as ``var`` or ``every``."""
    return given or read_attributes(folder / CATALOGUE_STORE).get("parameters", {}).get(name)


def remembered_region(folder: Path, given: RegionLike | None) -> Region | None:
    if given:
        return None if str(given).lower() == NO_REGION else load_region(given)
    made = read_attributes(folder / CATALOGUE_STORE)
    if made and COAST not in made:
        return _from_report(folder, made)
    return Region.from_dict(made[COAST]) if made.get(COAST) else None


def _from_report(folder: Path, made: Mapping[str, Any]) -> Region | None:
    """The region in the report's title, since format 2 named it nowhere else."""
    if "model" in made["parameters"]:
        return None
    page = (folder / REPORT).read_text("utf-8", "replace") if (folder / REPORT).exists() else ""
    title = re.search("<title>Atmospheric rivers(?:: (.*))?</title>", page)
    if (title and not title[1]) or not (title or (folder / EVENTS).exists()):
        return None
    if title and (name := html.unescape(title[1])) in preset_names():
        return load_region(name)
    raise ArdaskError(
        f"{folder}: was made with a region that ardask {made['ardask_version']} did not record; "
        f"give its --region once more, or --region {NO_REGION}"
    )
