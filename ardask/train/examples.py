"""The steps to learn from: a feature store joined to its labels by time stamp."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike
from ardask.core.timeline import DAY, HOUR, Timeline, are_half_an_hour_apart, common_steps
from ardask.core.types import Array
from ardask.fields.lineage import LINEAGE, SAMPLING
from ardask.fields.sampling import DAILY_MEANS
from ardask.models.scorers import SEASON, input_matrix
from ardask.train.feature_store import open_features
from ardask.train.label_sources import Labels, LabelSource, read_labels

FeatureSource = PathLike | xr.Dataset

_DAYS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Examples:
    """The valid, labelled steps in time order. ``positions`` are their places in ``features``."""

    features: xr.Dataset
    positions: Array
    timeline: Timeline
    y: Array
    labels: Labels
    label_seconds: Array  # the stamp of each step's label, which may differ from its own
    every: str | None
    notes: list[str]  # what was used and what was left out, as sentences for the user
    _loaded: dict[str, Array] = field(default_factory=dict)

    def matrix(self, inputs: Sequence[str]) -> Array:
        """The inputs, with one row a step. Each variable is read once, however many methods use it."""
        unread = [name for name in inputs if name != SEASON and name not in self._loaded]
        if absent := [name for name in unread if name not in self.features]:
            raise ArdaskError(f"the features lack {', '.join(absent)}, which this method reads; make them again")
        for name, variable in self.features[unread].compute().items():
            values = variable.to_numpy()[self.positions]
            if not np.isfinite(values).all():
                raise ArdaskError(f"{name} has missing values at valid steps; make the features again")
            self._loaded[str(name)] = values
        return input_matrix(inputs, self._loaded, self.timeline)


def load_examples(
    features: FeatureSource,
    labels: LabelSource,
    *,
    rule: str | None = None,
    every: str | None = None,
    daily_means: bool = False,
) -> Examples:
    store, name = _open(features)
    store = _daily_means(store, name) if daily_means else store
    steps = Timeline.from_dates(store["time"])
    known = read_labels(labels, region=store.attrs["parameters"]["region"], steps=steps, rule=rule)

    label_of, pairing_notes = _pair(steps, known.timeline)
    in_order = np.argsort(steps.seconds, kind="stable")
    wanted = in_order[steps[in_order].select(every=every)]
    labelled = wanted[label_of[wanted] >= 0]
    if not len(labelled):
        raise ArdaskError(
            f"no time stamp is in both {name} ({steps[wanted].period}) and {known.name} ({known.timeline.period}); "
            "labels are joined to steps by time, so both must cover the same dates and hours"
        )
    positions = labelled[store["valid"].to_numpy()[labelled]]
    if not len(positions):
        raise ArdaskError(f"none of the {len(labelled):,} labelled steps of {name} is valid; see ardask check")
    y = known.is_ar[label_of[positions]]
    if y.all() or not y.any():
        raise ArdaskError(
            f"{known.name}: all {len(y):,} steps that match {name} are labelled {int(y[0])}, and training needs both "
            "classes; use a longer period or another --rule"
        )

    left_out = {
        "Steps with no label": steps[np.setdiff1d(wanted, labelled)],
        "Invalid steps": steps[np.setdiff1d(labelled, positions)],
        "Labels with no step": known.timeline[np.setdiff1d(np.arange(len(known.is_ar)), label_of)],
    }
    thinning = f", one every {every}" if every else ""
    by_rule = f" by the rule {known.rule}" if known.rule else ""
    notes = [
        f"Used {len(y):,} steps{thinning}, {steps[positions].period}, of which "
        f"{y.sum():,} ({y.mean():.1%}) are ARs{by_rule}.",
        *pairing_notes,
        f"The features are of {', '.join(store.attrs.get('inputs', [name]))}, and the labels are from {known.name}.",
        *(f"{what}, left out: {len(times):,} ({times.period})." for what, times in left_out.items() if len(times)),
    ]
    return Examples(
        store, positions, steps[positions], y, known, known.timeline.seconds[label_of[positions]], every, notes
    )


def _open(features: FeatureSource) -> tuple[xr.Dataset, str]:
    """The features, and what to call them in a message."""
    if not isinstance(features, xr.Dataset):
        return open_features(features), str(features)
    if (
        "time" not in features.coords
        or "valid" not in features
        or "parameters" not in features.attrs
        or not features.attrs.get("complete")
    ):
        raise ArdaskError("the Dataset is neither a finished feature store nor extract_features' of dated steps")
    # Read one variable at a time, lazy features would run the kernels again for each.
    return features.compute(), "the features"


def _daily_means(store: xr.Dataset, name: str) -> xr.Dataset:
    """Each whole day's mean field, at its step nearest noon, whose label it takes."""
    timeline = Timeline.from_dates(store["time"])
    cadence = timeline.cadence or DAY
    if cadence > 6 * HOUR or (np.diff(timeline.seconds) < 0).any():
        raise ArdaskError(f"{name}: --daily-means needs steps in order and at most 6 h apart; for means, leave it out")
    _, first, counts = np.unique(timeline.seconds // DAY, return_index=True, return_counts=True)
    days = first[counts == DAY // cadence, None] + np.arange(DAY // cadence)
    means = np.empty((len(days), *store["iwv"].shape[1:]), np.float16)
    for start in range(0, len(days), _DAYS_AT_ONCE):
        part = days[start : start + _DAYS_AT_ONCE]
        means[start : start + len(part)] = (
            store["iwv"][part.ravel()].to_numpy().reshape(*part.shape, *means.shape[1:]).mean(axis=1, dtype=np.float32)
        )
    noons = (
        store[["iwv", "valid"]].isel(time=days[:, days.shape[1] // 2]).assign_coords(lat=store["lat"], lon=store["lon"])
    )
    noons = noons.copy(data={"iwv": means, "valid": store["valid"].to_numpy()[days].all(axis=1)})
    return noons.assign_attrs({LINEAGE: {SAMPLING: [DAILY_MEANS]}})


def _pair(steps: Timeline, labels: Timeline) -> tuple[Array, list[str]]:
    """The position of each step's label, or -1; and notes on any pairing that is not of equal stamps."""
    notes = []
    if are_half_an_hour_apart(steps, labels):
        notes.append("Half-hour stamps were taken as hourly means, and paired with the hour's start: 00:30 with 00:00.")
    if steps.calendar != labels.calendar:
        notes.append(f"The steps' calendar is {steps.calendar} and the labels' {labels.calendar}; equal dates pair.")
    return common_steps(steps, labels), notes
