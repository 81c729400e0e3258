"""The record that a model keeps of its training."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from ardask.core.provenance import ardask_version
from ardask.core.timeline import Timeline
from ardask.fields.lineage import LINEAGE, SAMPLING
from ardask.models.model import TrainingRecord
from ardask.train.examples import Examples
from ardask.train.scores import Predictions, interval_scores

_SAMPLED = 2000  # steps


def record_training(
    examples: Examples, held_out: Mapping[str, Predictions], notes: Sequence[str], hidden: float = 0
) -> TrainingRecord:
    """``held_out`` has the predictions of each protocol, by name. Training hid up to ``hidden`` of the box."""
    store = examples.features
    start, end = examples.timeline[[0, -1]].iso().tolist()
    sample = examples.positions[:: 1 + len(examples.positions) // _SAMPLED]
    fields = store["iwv"][sample].to_numpy().astype(np.float32) if "iwv" in store else None
    sampling = store.attrs.get(LINEAGE, {}).get(SAMPLING, [None])[0]
    return TrainingRecord(
        parameters=store.attrs["parameters"],
        lat=store["lat"].to_numpy().tolist(),
        lon=store["lon"].to_numpy().tolist(),
        work_lat=store["work_lat"].to_numpy().tolist(),
        work_lon=store["work_lon"].to_numpy().tolist(),
        cadence=Timeline.from_dates(store["time"]).cadence,
        every=examples.every,
        rule=examples.labels.rule,
        calendar=examples.timeline.calendar,
        start=start,
        end=end,
        steps=len(examples.y),
        prevalence=float(examples.y.mean()),
        # By way of JSON, an undefined score becomes None.
        scores={name: json.loads(interval_scores(each).to_json(orient="index")) for name, each in held_out.items()},
        notes=[*examples.notes, *notes],
        ardask_version=ardask_version(),
        mean_iwv=None if fields is None else float(np.nanmean(fields)),
        most_unseen=None if fields is None else max(hidden, float(np.isnan(fields).mean(axis=(1, 2)).max())),
        sampling=sampling,
    )
