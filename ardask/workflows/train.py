"""Score a method on held-out periods, then fit it to the whole record."""

from collections.abc import Collection
from pathlib import Path

from ardask.core.errors import ArdaskError, require_choice
from ardask.core.files import PathLike
from ardask.models.model import Model
from ardask.models.model_file import MODEL_COPY, check_destination, save_model
from ardask.train.examples import Examples, FeatureSource, load_examples
from ardask.train.folds import blocked_folds
from ardask.train.label_sources import LabelSource
from ardask.train.methods import Method, make_method, subsampling_notes
from ardask.train.options import AUTO, GAP, METHODS, SVM_STEPS
from ardask.train.protocols import make_protocols
from ardask.train.record import record_training
from ardask.train.validation import grid_scores, tune, validate_method


def train_model(
    features: FeatureSource,
    labels: LabelSource,
    output: PathLike | None = None,
    *,
    method: str = AUTO,
    homology: str | int = "both",
    protocol: str = "blocked",
    rule: str | None = None,
    every: str | None = None,
    gap: str = GAP,
    svm_steps: int = SVM_STEPS,
    effort: float = 1,
    without: Collection[str] = (),
    absolute: bool = False,
    daily_means: bool = False,
    progress: bool = False,
) -> Model:
    """Score a method on held-out periods, and then fit it to the whole record, as `ardask train` does.

    Args:
        features: A feature store's path, or the Dataset from `extract_features`.
        labels: Gridded tags or a catalogue's folder; or a table, DataArray or Series of labels over time.
        output: The model file to write, if any.
        method: auto, or a classical method such as knn.
        homology: The persistence images that a classical method reads: 0, 1 or both.
        protocol: blocked; or published, which adds the thesis's scores and does not change the model.
        rule: How tags become labels: both, the default, linked or landfall.
        every: Learn from the first step of each such interval.
        gap: The time kept out of training on both sides of a held-out period.
        svm_steps: The most steps that an SVM learns from.
        effort: Scales how long auto trains.
        without: Groups of auto's inputs to leave out: motion, topology or position.
        absolute: Let auto read amounts of moisture, and not relative ones.
        daily_means: Let auto learn from each day's mean field.
        progress: Show a progress bar.
    """
    require_choice("method", method, (AUTO, *METHODS))
    classical = None if method == AUTO else make_method(method, homology, svm_steps)
    if not classical and str(homology) != "both":
        raise ArdaskError("--homology chooses persistence images, which --method auto does not read; name a method")
    if classical and daily_means:
        raise ArdaskError("--daily-means is for --method auto; for another, make features of files of daily means")
    if output is not None:
        check_destination(output)
        if Path(output).name == MODEL_COPY and Path(output).exists():
            raise ArdaskError(f"{output}: is the model that its catalogue is extended with; choose another name")
    examples = load_examples(features, labels, rule=rule, every=every, daily_means=daily_means)
    if classical:
        model = _train_classical(classical, examples, protocol, gap)
    else:
        # JAX takes a second to import.
        from ardask.train.auto import AutoOptions, train_auto

        model = train_auto(examples, protocol, gap, AutoOptions(effort, without, absolute, progress))
    if output is not None:
        save_model(model, output)
    return model


def _train_classical(chosen: Method, examples: Examples, protocol: str, gap: str) -> Model:
    y = examples.y
    folds = blocked_folds(examples.timeline, y, gap)
    protocols = make_protocols(protocol, folds, y)
    X = examples.matrix(chosen.inputs)

    held_out = {each.name: validate_method(chosen, X, y, examples.timeline, each).predictions for each in protocols}
    splits = folds.splits()
    tuning = tune(chosen, y, splits, grid_scores(chosen, X, y, splits))
    notes = [*subsampling_notes([chosen], len(y)), *(each.description for each in protocols)]
    return Model(
        method=chosen.name,
        inputs=chosen.inputs,
        settings={chosen.estimator.tuned: tuning.setting},
        scorer=chosen.fit(X, y, folds.clear_of([]), [tuning.setting]),
        calibration=tuning.calibration,
        training=record_training(examples, held_out, notes),
    )
