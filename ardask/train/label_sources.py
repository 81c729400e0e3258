"""Labels from wherever the user has them: CSV files, tag files, or an array in memory."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, notes_on
from ardask.core.rules import require_rule
from ardask.core.timeline import Timeline
from ardask.core.types import Array
from ardask.fields.lineage import MOISTURE, SCHEME, moisture_of
from ardask.train.label_table import read_label_table

type LabelSource = PathLike | Sequence[PathLike] | xr.DataArray | xr.Dataset | pd.Series | pd.DataFrame

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat")


@dataclass(frozen=True, eq=False)
class Labels:
    """The known labels, sorted by time, each time once."""

    timeline: Timeline
    is_ar: Array
    name: str
    rule: str | None
    tags: Any = None  # the gridded tags, as paths or xarray, if the labels were made from any
    moisture: str | None = None  # how the scheme that made them reads it, if they say

    @property
    def are_absolute(self) -> bool:
        """Whether more transport everywhere would give more ARs."""
        return self.moisture == "absolute"


def read_labels(source: LabelSource, *, region: dict[str, Any], steps: Timeline, rule: str | None = None) -> Labels:
    """Read labels of any form. ``region`` and ``steps`` are those of the features."""
    if rule is not None:
        require_rule(rule)
    if isinstance(source, xr.Dataset) and "ar" in source:
        source = source["ar"]
    name = "the labels"
    if isinstance(source, pd.DataFrame):
        return _with_notes(_known(*read_label_table(source, steps), name), name, [source.attrs], region, rule)
    if isinstance(source, pd.Series) or (isinstance(source, xr.DataArray) and source.ndim < 2):
        return _with_notes(_known(*_from_array(source), name), name, [source.attrs], region, rule)
    if isinstance(source, xr.DataArray | xr.Dataset):
        return _from_tags(source, "the tags", region, rule)
    paths: tuple[Any, ...] = (source,) if isinstance(source, str | os.PathLike) else tuple(source)
    if not paths:
        raise ArdaskError("no label files were given")
    name = str(paths[0]) + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
    if all(Path(path).suffix.lower() in _TABLE_SUFFIXES for path in paths):
        timelines, values = zip(*(read_label_table(path, steps) for path in paths), strict=True)
        timeline = Timeline(np.concatenate([part.seconds for part in timelines]), steps.calendar)
        return _with_notes(_known(timeline, np.concatenate(values), name), name, [*map(notes_on, paths)], region, rule)
    return _from_tags(paths, name, region, rule)


def _with_notes(
    known: tuple[Timeline, Array], name: str, notes: list[Any], region: dict[str, Any], rule: str | None
) -> Labels:
    """``ardask labels`` notes the region, rule and scheme that labels were made with."""
    for note in notes:
        made = json.loads(note["region"]) if str(note.get("region")).startswith("{") else region
        if any(made.get(part) != region.get(part) for part in ("source", "coast")):
            raise ArdaskError(
                f"{name}: were made for the region {made['name']!r}, and the features for {region['name']!r}; "
                "run ardask labels with the features' --region"
            )
        rule = rule or note.get("rule")
        if rule != note.get("rule", rule):
            raise ArdaskError(
                f"{name}: were made by the rule {note['rule']}, not {rule}; leave out --rule, or make them again"
            )
    return Labels(*known, name, rule, None, _moisture(notes[0]))


def _moisture(notes: Mapping[str, str]) -> str | None:
    return notes.get(MOISTURE) or moisture_of(notes.get(SCHEME, ""))


def _from_tags(tags: Any, name: str, region: dict[str, Any], rule: str | None) -> Labels:
    # Only tags need the readers of maps, which are slow to import.
    from ardask.core.region import Region
    from ardask.train.tags import make_labels

    rule = rule or "both"
    labels = make_labels(tags, region=Region.from_dict(region), rule=rule)
    return Labels(*_known(*_from_array(labels), name), name, rule, tags, _moisture(labels.attrs))


def _from_array(labels: xr.DataArray | pd.Series) -> tuple[Timeline, Array]:
    series = labels.to_series() if isinstance(labels, xr.DataArray) else labels
    if not isinstance(series.index, pd.DatetimeIndex | xr.CFTimeIndex) or not series.dropna().isin((0, 1)).all():
        raise ArdaskError("the labels must be indexed by time alone, and hold only 0, 1 or NaN")
    return Timeline.from_dates(series.index.values), series.to_numpy(np.float64, na_value=np.nan)


def _known(timeline: Timeline, values: Array, name: str) -> tuple[Timeline, Array]:
    ar, other = timeline.seconds[values == 1], timeline.seconds[values == 0]
    conflicts = Timeline(np.intersect1d(ar, other), timeline.calendar)
    if len(conflicts):
        raise ArdaskError(f"{name}: {conflicts[0].iso()[0]} is labelled both 0 and 1; keep one label for each time")
    seconds = np.union1d(ar, other)
    if not len(seconds):
        raise ArdaskError(f"{name}: every label is missing")
    return Timeline(seconds, timeline.calendar), np.isin(seconds, ar)
