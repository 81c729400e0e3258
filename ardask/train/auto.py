"""``--method auto``: one network for each held-out period, which together are the detector.

Every network is scored on the period that it never saw, and those scores also give the calibration and thresholds.
So no training time is spent on models that are only for scoring.
"""

import threading
from collections.abc import Collection
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count
from tqdm import tqdm

from ardask.core.errors import ArdaskError
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.detectors.calibration import Calibration, fit_calibration
from ardask.detectors.ensemble import Ensemble
from ardask.detectors.maps import GROUPS, Context, Scene
from ardask.detectors.model import Model, NetworkModel, cadence_of
from ardask.detectors.scorers import NETWORK, Array, Scorer
from ardask.kernels.layers import Weights
from ardask.kernels.shares import FULL, UNKNOWN
from ardask.train.examples import Examples
from ardask.train.fitting import BATCH, Fitter, Lessons
from ardask.train.folds import Split, blocked_folds
from ardask.train.options import require_choice
from ardask.train.protocols import make_protocols
from ardask.train.record import record_training
from ardask.train.scores import Predictions
from ardask.train.tags import read_footprints

MEMBERS = 4
MOST_EFFORT = 100
_PASSES = 4  # over its training steps by each network, within the limits below
_FEWEST_UPDATES, _MOST_UPDATES = 200, 4000
_CELLS_A_FOLD = 250_000  # sampled to calibrate the footprint
_STEPS_AT_ONCE = 1024


@dataclass(frozen=True)
class _HeldOut:
    """A network, and what it made of steps that it had not learnt from."""

    weights: Weights
    steps: tuple[Array, Array]  # log-odds and truth
    cells: tuple[Array, Array]


def train_auto(
    examples: Examples, protocol: str, gap: str, effort: float, without: Collection[str], progress: bool
) -> Model:
    if not 0 < effort <= MOST_EFFORT:
        raise ArdaskError(f"--effort must be above 0 and at most {MOST_EFFORT}")
    for group in without:
        require_choice("group of inputs", group, GROUPS)
    store, y = examples.features, examples.y
    folds = blocked_folds(examples.timeline, y, gap, most=MEMBERS)
    published = make_protocols(protocol, folds, y)[1:]
    splits = folds.splits() + [each.trials[0].outer for each in published]

    region = Region.from_dict(store.attrs["parameters"]["region"])
    grid = Grid(store["work_lat"].to_numpy(), store["work_lon"].to_numpy())
    source, coast = region.masks(grid)
    # Where the labels do not say their rule, the network can learn to switch the source on throughout.
    anchors = np.stack([coast] if examples.labels.rule == "landfall" else [coast, source])
    tags = examples.labels.tags
    footprints = None if tags is None else read_footprints(tags, examples.label_seconds, region, grid)
    lessons, context = _lessons(examples, footprints, anchors)
    groups = tuple(group for group in GROUPS if group not in without)
    size = max(1, int(np.mean([len(split.train) for split in splits])))
    updates = max(10, round(effort * np.clip(_PASSES * size // BATCH, _FEWEST_UPDATES, _MOST_UPDATES)))
    fitter = Fitter(lessons, updates, size)

    # The mean field uses no label, so one serves every network.
    scene = Scene(_mean_field(lessons), source, coast, groups)
    results = _fit_all(fitter, scene, context, splits, progress)

    members = results[: len(folds)]
    held_out = {"blocked": Predictions(examples.timeline, y, *_cross_fitted([one.steps for one in members]))}
    notes = [
        f"Blocked protocol: {folds.description} Each is scored by one network that never saw it, with the calibration "
        f"and threshold of the other folds. The model averages all {len(folds)} networks."
    ]
    for each, result in zip(published, results[len(folds) :], strict=True):
        odds = result.steps[0]
        held_out[each.name] = Predictions(
            examples.timeline[each.tested], y[each.tested], Calibration(1, 0, 0.5).probability(odds), odds > 0
        )
        notes.append(each.description)
    footprint = None
    if footprints is not None:
        footprint = _calibrated([one.cells for one in members])
        said, truth = (
            _cross_fitted([one.cells for one in members])[1],
            np.concatenate([one.cells[1] for one in members]),
        )
        notes.append(
            f"Footprint: a cell is in an AR at a probability of {footprint.threshold:.3f} or more. Held-out IoU is "
            f"{(said & truth).sum() / max((said | truth).sum(), 1):.3f}, on a sample of the working grid's cells."
        )
    ensemble = Ensemble(scene, anchors, [one.weights for one in members])
    return NetworkModel(
        method="auto",
        inputs=("iwv",),
        settings={"networks": len(members), "updates": updates},
        scorer=Scorer(NETWORK, ensemble.to_arrays()),
        calibration=_calibrated([one.steps for one in members]),
        training=record_training(examples, held_out, notes),
        footprint=footprint,
    )


def _lessons(examples: Examples, footprints: Array | None, anchors: Array) -> tuple[Lessons, Context]:
    """Unlabelled steps are neighbours too, but not those that ``--every`` leaves out."""
    store = examples.features
    timeline = Timeline.from_dates(store["time"])
    order = np.argsort(timeline.seconds, kind="stable")
    kept = order[timeline[order].select(every=examples.every)]
    fields = np.empty((len(kept), *store["iwv"].shape[1:]), np.float16)
    for start in range(0, len(kept), 8 * _STEPS_AT_ONCE):
        part = slice(start, start + 8 * _STEPS_AT_ONCE)
        fields[part] = store["iwv"][kept[part]].to_numpy()
    seconds = timeline.seconds[kept]
    context = Context.of(seconds, store["valid"].to_numpy()[kept], cadence_of(timeline.cadence, examples.every))
    rows = np.searchsorted(seconds, examples.timeline.seconds)
    return Lessons(fields, rows, context[rows], examples.y, footprints, anchors), context


def _mean_field(lessons: Lessons) -> Array:
    sample = lessons.fields[lessons.rows[:: 1 + len(lessons.rows) // 4096]].astype(np.float32)
    seen = np.isfinite(sample).sum(axis=0)
    return np.where(seen, np.nansum(sample, axis=0) / np.maximum(seen, 1), np.nanmean(sample)).astype(np.float32)


def _fit_all(fitter: Fitter, scene: Scene, context: Context, splits: list[Split], progress: bool) -> list[_HeldOut]:
    bar = tqdm(desc="training", total=fitter.updates * len(splits), unit="batch", disable=not progress, mininterval=5)
    ended = threading.Event()

    def after_update() -> None:
        # Ctrl-C reaches only the main thread.
        if ended.is_set():
            raise CancelledError
        bar.update()

    def fit(seed: int, split: Split) -> _HeldOut:
        weights = fitter.fit(scene, split.train, seed, after_update)
        return _try_out(Ensemble(scene, fitter.lessons.anchors, [weights]), fitter.lessons, context, split.test)

    # These layers are too small for XLA to spread well over cores, so the networks train side by side.
    with bar, ThreadPoolExecutor(cpu_count()) as pool:
        try:
            return list(pool.map(fit, range(len(splits)), splits))
        finally:
            ended.set()


def _try_out(ensemble: Ensemble, lessons: Lessons, context: Context, test: Array) -> _HeldOut:
    rng = np.random.default_rng(0)
    of_steps, of_cells, tagged = [], [np.zeros(0, np.float32)], [np.zeros(0, bool)]
    for part in np.split(test, range(_STEPS_AT_ONCE, len(test), _STEPS_AT_ONCE)):
        steps, cells = ensemble.log_odds(lessons.fields, context, lessons.rows[part])
        of_steps.append(steps)
        if lessons.footprints is not None:
            sample = rng.integers(cells.size, size=_CELLS_A_FOLD * len(part) // len(test))
            truth = lessons.footprints[part].ravel()[sample]
            of_cells.append(cells.ravel()[sample][truth != UNKNOWN])
            tagged.append(truth[truth != UNKNOWN] >= FULL / 2)
    steps_and_truth = np.concatenate(of_steps), lessons.y[test]
    return _HeldOut(ensemble.members[0], steps_and_truth, (np.concatenate(of_cells), np.concatenate(tagged)))


def _calibrated(folds: list[tuple[Array, Array]]) -> Calibration:
    return fit_calibration(*map(np.concatenate, zip(*folds, strict=True)))


def _cross_fitted(folds: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Each fold's probabilities and decisions, by the calibration of the others."""
    probabilities, decisions = [], []
    for number, (log_odds, _) in enumerate(folds):
        calibration = _calibrated(folds[:number] + folds[number + 1 :])
        probabilities.append(calibration.probability(log_odds))
        decisions.append(probabilities[-1] >= calibration.threshold)
    return np.concatenate(probabilities), np.concatenate(decisions)
