"""What a store is of, and refusing a run that would make it of something else."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ardask.core.errors import ArdaskError
from ardask.core.files import PARTIAL
from ardask.core.locks import LOCK
from ardask.core.provenance import ardask_version, is_url, public_names
from ardask.core.revisions import FROM_LEVELS, REVISIONS, revisions_of
from ardask.core.series import ISSUED, MEMBER, NO_ISSUE
from ardask.core.timeline import parse_duration
from ardask.engine.store import stored_timeline
from ardask.fields.lineage import LEVELS, LINEAGE, OF_MEMBERS, VARIABLE, contradiction, joined, labels_of, without
from ardask.formats.stores import FORMAT_VERSION, KIND, LEDGER, read_attributes, require_known_format
from ardask.reading.members import held_labels
from ardask.reading.source import Source

_FORECASTS = "forecasts"


def describe(kind: str, parameters: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """The attributes of results from this source alone."""
    attributes = {
        KIND: kind,
        "format_version": FORMAT_VERSION,
        "ardask_version": ardask_version(),
        "parameters": {"region": source.region.to_dict(), "var": source.var, "every": source.every, **parameters},
        "revisions": revisions_of([parameters.get("scheme"), *source.recipes]),
        "grid": str(source.grid),
        "calendar": source.timeline.calendar,
        "inputs": source.inputs,
        LINEAGE: source.lineage,
    }
    # By these a later member or forecast is told from what is there.
    if source.timeline.series is not None:
        attributes[MEMBER] = labels_of(source.lineage)
    if source.timeline.is_forecast:
        attributes[_FORECASTS] = True
    elif len(issues := np.unique(source.origins().issues)) == 1 and issues[0] != NO_ISSUE:
        attributes[ISSUED] = int(issues[0])
    return dict(json.loads(json.dumps(attributes)))


def merged(found: Mapping[str, Any], incoming: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of a store that has taken this input in."""
    inputs = {*found.get("inputs", ()), *incoming["inputs"]}
    paths = {one for one in inputs if os.path.isabs(one) or is_url(one)}
    history: dict[str, Any] = {
        "inputs": [*public_names(sorted(paths)), *sorted(inputs - paths)],
        "revisions": {**found.get("revisions", {}), **incoming["revisions"]},
        LINEAGE: joined(found.get(LINEAGE, {}), incoming[LINEAGE]),
    }
    if MEMBER in incoming:
        history[MEMBER] = sorted({*held_labels(found), *incoming[MEMBER]})
    is_mixed = found and _FORECASTS not in incoming and found.get(ISSUED) != incoming.get(ISSUED)
    left_out = ("complete", ISSUED) if is_mixed else ("complete",)
    return {name: value for name, value in {**found, **incoming, **history}.items() if name not in left_out}


def _is_thin(path: Path, every: str) -> bool:
    """Whether thinning the store so would drop no step."""
    return (timeline := stored_timeline(path)) is not None and bool(np.diff(timeline.bins(parse_duration(every))).all())


def require_compatible(path: Path, incoming: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes that the store has now, or none if there is no store yet."""
    found = read_attributes(path)
    is_a_copy = found.get("complete") and not (path / LEDGER).exists()
    if found.get(KIND) != incoming[KIND] or is_a_copy:
        is_new = path.is_dir() and all(one in (LOCK, ".owner") or one.startswith(PARTIAL) for one in os.listdir(path))
        if os.path.lexists(path) and not is_new:
            raise ArdaskError(
                f"{path}: exists and is not a store of {incoming[KIND]} that ardask wrote; choose another output"
            )
        return {}
    require_known_format(path, found)
    old, new = (
        {"region": None, "grid": one["grid"], "calendar": one["calendar"]} | one["parameters"]
        for one in (found, incoming)
    )
    old.pop("shore", None)  # Format 1 listed a catalogue's shore cells.
    if not old["region"]["coast"]:
        # The polar presets have gained coasts, which bear on no store that could be made without them.
        old["region"] = old["region"] | {"coast": new["region"]["coast"]}
    if new["every"] and not old["every"] and _is_thin(path, new["every"]):
        old["every"] = new["every"]
    for name in old | new:
        if old.get(name) != new.get(name):
            values = "" if isinstance(new.get(name), dict) else f" ({old.get(name)}, not {new.get(name)})"
            raise ArdaskError(
                f"{path}: was made with different parameters: another {name}{values}; "
                "use the same ones, or choose another output"
            )
    # A newer revision may choose other levels from the same files.
    is_revised = found.get("revisions", {}).get(FROM_LEVELS) != REVISIONS[FROM_LEVELS]
    free = [LEVELS] if is_revised else []
    if MEMBER in incoming:
        free += OF_MEMBERS
    if differs := contradiction(without(found.get(LINEAGE, {}), *free), incoming[LINEAGE]):
        advice = ". If they are one dataset, give a file of the earlier kind along with the new ones"
        raise ArdaskError(
            f"{path}: holds another dataset than this input, which has {differs}; choose another output"
            + (advice if VARIABLE in differs else "")
        )
    return found
