"""Score a method on held-out periods, then fit it to the whole record."""

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version

from ardask.files import PathLike
from ardask.timeline import Timeline
from ardask.train.examples import Examples, FeatureSource, load_examples
from ardask.train.folds import blocked_folds
from ardask.train.label_sources import LabelSource
from ardask.train.methods import make_method, thinning_notes
from ardask.train.model import Model, TrainingRecord
from ardask.train.model_file import check_destination, save_model
from ardask.train.options import DEFAULT_METHOD, GAP, SVM_STEPS
from ardask.train.protocols import make_protocols
from ardask.train.scores import Predictions, interval_scores
from ardask.train.validation import evaluate, grid_scores, tune


def train_model(
    features: FeatureSource,
    labels: LabelSource,
    output: PathLike | None = None,
    *,
    method: str = DEFAULT_METHOD,
    homology: str | int = "both",
    protocol: str = "blocked",
    rule: str | None = None,
    every: str | None = None,
    gap: str = GAP,
    svm_steps: int = SVM_STEPS,
) -> Model:
    """Train a detector, and save it if ``output`` is given.

    ``features`` is a store's path or the Dataset from ``extract_features``. ``labels`` is a CSV file, tag files, or a
    DataArray or Series over time. ``protocol="published"`` adds the thesis's scores, and does not change the model.
    """
    chosen = make_method(method, homology, svm_steps)
    if output is not None:
        check_destination(output)
    examples = load_examples(features, labels, rule=rule, every=every)
    y = examples.y
    folds = blocked_folds(examples.timeline, y, gap)
    protocols = make_protocols(protocol, folds, y)
    X = examples.matrix(chosen.inputs)

    held_out = {each.name: evaluate(chosen, X, y, examples.timeline, each).predictions for each in protocols}
    splits = folds.splits()
    tuning = tune(chosen, y, splits, grid_scores(chosen, X, y, splits))
    notes = [*thinning_notes([chosen], len(y)), *(each.description for each in protocols)]
    model = Model(
        method=method,
        inputs=chosen.inputs,
        settings={chosen.estimator.tuned: tuning.setting},
        scorer=chosen.fit(X, y, folds.clear_of([]), [tuning.setting]),
        calibration=tuning.calibration,
        training=record_training(examples, held_out, notes),
    )
    if output is not None:
        save_model(model, output)
    return model


def record_training(examples: Examples, held_out: Mapping[str, Predictions], notes: Sequence[str]) -> TrainingRecord:
    """``held_out`` has the predictions of each protocol, by name."""
    store = examples.features
    start, end = examples.timeline[[0, -1]].iso().tolist()
    return TrainingRecord(
        parameters=store.attrs["parameters"],
        lat=store["lat"].to_numpy().tolist(),
        lon=store["lon"].to_numpy().tolist(),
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
        ardask_version=version("ardask"),
    )
