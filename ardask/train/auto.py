"""``--method auto``: one network for each held-out period, which together are the detector.

Every network is scored on the period that it never saw, and those scores also give the calibration and thresholds.
So no training time is spent on models that are only for scoring.
"""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from dask.system import CPU_COUNT
from tqdm import tqdm

from ardask.core.errors import ArdaskError, require_choice
from ardask.core.grid import Grid
from ardask.core.region import Region
from ardask.core.timeline import Timeline
from ardask.core.types import Array
from ardask.kernels.layers import Weights
from ardask.kernels.rules import rule_levels
from ardask.kernels.shares import FULL, UNKNOWN
from ardask.models.calibration import Calibration, fit_calibration, log_odds
from ardask.models.ensemble import Ensemble
from ardask.models.model import Model, NetworkModel, cadence_of
from ardask.models.scene import GROUPS, IN_TURNS, RELATIVE, UNSEEN, Context, Scene
from ardask.models.scorers import NETWORK, Scorer
from ardask.train.blindfold import Blindfold
from ardask.train.examples import Examples
from ardask.train.fitting import BATCH, Fitter, Lessons
from ardask.train.folds import Split, blocked_folds
from ardask.train.protocols import Protocol, make_protocols
from ardask.train.record import record_training
from ardask.train.scores import Predictions
from ardask.train.tags import read_tagged_shares

Calibrations = tuple[Calibration, Calibration | None]  # of steps, and of cells

NETWORKS = 4
MOST_EFFORT = 100
_PASSES = 4  # over its training steps by each network, within the limits below
_FEWEST_UPDATES, _MOST_UPDATES = 200, 4000
_CELLS_A_FOLD = 250_000  # sampled to calibrate the footprint
_STEPS_AT_ONCE = 1024


@dataclass(frozen=True)
class _HeldOut:
    """A network, and what it made of steps that it had not learnt from."""

    weights: Weights
    # Log-odds and truth. With a footprint, a step has the level at which its cells meet the rule.
    steps: tuple[Array, Array]
    cells: tuple[Array, Array]


@dataclass(frozen=True)
class AutoOptions:
    """What the user chose."""

    effort: float = 1
    without: Collection[str] = ()
    absolute: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.effort <= MOST_EFFORT:
            raise ArdaskError(f"--effort must be above 0 and at most {MOST_EFFORT}")
        for group in self.without:
            require_choice("group of inputs", group, GROUPS)


@dataclass(frozen=True)
class _Trained:
    scene: Scene
    fitter: Fitter
    networks: list[list[_HeldOut]]  # for each protocol, one for each of its trials


def _train(examples: Examples, protocols: Sequence[Protocol], options: AutoOptions) -> _Trained:
    store, labels = examples.features, examples.labels
    if "iwv" not in store:
        raise ArdaskError("the features lack iwv, which auto reads; make them again")
    region = Region.from_dict(store.attrs["parameters"]["region"])
    grid = Grid(store["work_lat"].to_numpy(), store["work_lon"].to_numpy())
    source_cells, coast = region.anchors(grid)
    # Where the labels do not say their rule, the network can learn to switch the source on throughout.
    anchors = np.stack([coast] if labels.rule == "landfall" else [coast, source_cells])
    footprints = None if labels.tags is None else read_tagged_shares(labels.tags, examples.label_seconds, region, grid)
    groups = [*(group for group in GROUPS if group not in options.without), UNSEEN, IN_TURNS]
    if not (options.absolute or labels.are_absolute):
        groups.append(RELATIVE)
    fields, timeline, usable = _record(examples)
    rows = np.searchsorted(timeline.seconds, examples.timeline.seconds)
    # The mean field uses no label, so one serves every network.
    scene = Scene(_mean_field(fields, rows), source_cells, coast, tuple(groups))
    cadence = cadence_of(Timeline.from_dates(store["time"]).cadence, examples.every)
    context = scene.context(fields, timeline, usable, cadence)
    scene = scene.with_cycle(context[rows])
    context = scene.in_season(context)
    lessons = Lessons(fields, rows, context[rows], examples.y, footprints, anchors, Blindfold.of(grid))
    splits = [trial.outer for protocol in protocols for trial in protocol.trials]
    size = max(1, int(np.mean([len(split.train) for split in splits])))
    updates = max(10, round(options.effort * np.clip(_PASSES * size // BATCH, _FEWEST_UPDATES, _MOST_UPDATES)))
    fitter = Fitter(lessons, updates, size)
    results = iter(_fit_all(fitter, scene, context, splits, labels.rule, options.progress))
    return _Trained(scene, fitter, [[next(results) for _ in protocol.trials] for protocol in protocols])


def predict_held_out(examples: Examples, protocols: Sequence[Protocol], options: AutoOptions) -> list[Predictions]:
    networks = _train(examples, protocols, options).networks
    return [_predictions(examples, one, own, _by_the_others(own)) for one, own in zip(protocols, networks, strict=True)]


def train_auto(examples: Examples, protocol: str, gap: str, options: AutoOptions) -> Model:
    folds = blocked_folds(examples.timeline, examples.y, gap, most=NETWORKS)
    protocols = make_protocols(protocol, folds, examples.y)
    trained = _train(examples, protocols, options)
    networks = trained.networks[0]  # of the blocked protocol
    lessons = trained.fitter.lessons
    calibrations = [_by_the_others(own) for own in trained.networks]
    held_out = {
        one.name: _predictions(examples, one, its_networks, its_calibrations)
        for one, its_networks, its_calibrations in zip(protocols, trained.networks, calibrations, strict=True)
    }
    notes = [
        f"Blocked protocol: {folds.description} Each is scored by one network that never saw it, with the calibration "
        f"and threshold of the other folds. The model averages all {len(folds)} networks.",
        *(one.description for one in protocols[1:]),
    ]
    calibration, footprint = _calibrations(networks)
    if footprint:
        tagged, truth = _cell_decisions(networks, calibrations[0])
        iou = (tagged & truth).sum() / max(int((tagged | truth).sum()), 1)
        notes.append(
            f"Footprint: a cell is in an AR at a probability of {footprint.threshold:.3f} or more, and a step is an AR "
            f"when those cells meet the rule. Held-out IoU is {iou:.3f}, on a sample of the working grid's cells."
        )
    return NetworkModel(
        method="auto",
        inputs=("iwv",),
        settings={"networks": len(networks), "updates": trained.fitter.updates},
        scorer=Scorer(NETWORK, Ensemble(trained.scene, lessons.anchors, [one.weights for one in networks]).to_arrays()),
        calibration=calibration,
        training=record_training(examples, held_out, notes, lessons.blindfold.most_unseen),
        footprint=footprint,
    )


def _record(examples: Examples) -> tuple[Array, Timeline, Array]:
    """The record's fields, times and valid steps. Unlabelled steps are context, unless ``--every`` leaves them out."""
    store = examples.features
    timeline = Timeline.from_dates(store["time"])
    order = np.argsort(timeline.seconds, kind="stable")
    rows = order[timeline[order].select(every=examples.every)]
    fields = np.empty((len(rows), *store["iwv"].shape[1:]), np.float16)
    for start in range(0, len(rows), 8 * _STEPS_AT_ONCE):
        part = slice(start, start + 8 * _STEPS_AT_ONCE)
        fields[part] = store["iwv"][rows[part]].to_numpy()
    return fields, timeline[rows], store["valid"].to_numpy()[rows]


def _mean_field(fields: Array, rows: Array) -> Array:
    sample = fields[rows[:: 1 + len(rows) // 4096]].astype(np.float32)
    seen = np.isfinite(sample).sum(axis=0)
    return np.where(seen, np.nansum(sample, axis=0) / np.maximum(seen, 1), np.nanmean(sample)).astype(np.float32)


def _fit_all(
    fitter: Fitter, scene: Scene, context: Context, splits: list[Split], rule: str | None, progress: bool
) -> list[_HeldOut]:
    bar = tqdm(desc="training", total=fitter.updates * len(splits), unit="batch", disable=not progress, mininterval=5)
    ended = threading.Event()

    def after_update() -> None:
        # Ctrl-C reaches only the main thread.
        if ended.is_set():
            raise CancelledError
        bar.update()

    def fit(seed: int, split: Split) -> _HeldOut:
        weights = fitter.fit(scene, split.train, seed, after_update)
        return _try_out(Ensemble(scene, fitter.lessons.anchors, [weights]), fitter.lessons, context, split.test, rule)

    # These layers are too small for XLA to spread well over cores, so the networks train side by side.
    with bar, ThreadPoolExecutor(CPU_COUNT) as pool:
        try:
            return list(pool.map(fit, range(len(splits)), splits))
        finally:
            ended.set()


def _try_out(ensemble: Ensemble, lessons: Lessons, context: Context, test: Array, rule: str | None) -> _HeldOut:
    rng = np.random.default_rng(0)
    of_steps, of_cells, tagged = [], [np.zeros(0, np.float32)], [np.zeros(0, bool)]
    for part in np.split(test, range(_STEPS_AT_ONCE, len(test), _STEPS_AT_ONCE)):
        steps, cells = ensemble.log_odds(lessons.fields, context, lessons.rows[part])
        if lessons.footprints is not None and rule:
            seen = np.where(np.isnan(lessons.fields[lessons.rows[part]]), np.nan, cells)
            steps = rule_levels(seen, ensemble.scene.source, ensemble.scene.coast, rule).clip(-50)
            sample = rng.integers(cells.size, size=_CELLS_A_FOLD * len(part) // len(test))
            truth = lessons.footprints[part].ravel()[sample]
            of_cells.append(cells.ravel()[sample][truth != UNKNOWN])
            tagged.append(truth[truth != UNKNOWN] >= FULL / 2)
        of_steps.append(steps)
    steps_and_truth = np.concatenate(of_steps), lessons.y[test]
    return _HeldOut(ensemble.networks[0], steps_and_truth, (np.concatenate(of_cells), np.concatenate(tagged)))


def _joined(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    scores, truth = map(np.concatenate, zip(*parts, strict=True))
    return scores, truth


def _calibrations(networks: list[_HeldOut]) -> Calibrations:
    """Where cells are calibrated too, a step's score is its deciding cell's, and so is its threshold."""
    scores, y = _joined([one.steps for one in networks])
    cells = _joined([one.cells for one in networks])
    if not len(cells[0]):
        return fit_calibration(scores, y), None
    footprint = fit_calibration(*cells)
    steps = fit_calibration(log_odds(footprint.probability(scores)), y)
    return replace(steps, threshold=float(steps.probability(log_odds(footprint.threshold)))), footprint


def _by_the_others(networks: list[_HeldOut]) -> list[Calibrations]:
    """Each network's calibrations, fitted to the others' scores. A lone one speaks for itself."""
    others = ([one for one in networks if one is not own] for own in networks)
    return [_calibrations(rest) if rest else (Calibration(1, 0, 0.5), None) for rest in others]


def _cell_decisions(networks: list[_HeldOut], calibrations: list[Calibrations]) -> tuple[Array, Array]:
    pairs = zip(networks, calibrations, strict=True)
    return _joined(
        [(cells.probability(own.cells[0]) >= cells.threshold, own.cells[1]) for own, (_, cells) in pairs if cells]
    )


def _predictions(
    examples: Examples, protocol: Protocol, networks: list[_HeldOut], calibrations: list[Calibrations]
) -> Predictions:
    parts = []
    for network, (steps, cells) in zip(networks, calibrations, strict=True):
        if cells:
            deciding = cells.probability(network.steps[0])
            parts.append((steps.probability(log_odds(deciding)), deciding >= cells.threshold))
        else:
            probability = steps.probability(network.steps[0])
            parts.append((probability, probability >= steps.threshold))
    return Predictions(examples.timeline[protocol.tested], examples.y[protocol.tested], *_joined(parts))
