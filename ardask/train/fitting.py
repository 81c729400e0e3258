"""Training one network."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import optax
from numpy.typing import NDArray

from ardask.core.types import Array
from ardask.kernels.layers import HEAD, Weights, cell_log_odds, initial_weights, step_log_odds
from ardask.kernels.shares import FULL, UNKNOWN
from ardask.models.scene import ABSENT, LAGS, Context, Scene
from ardask.train.blindfold import Blindfold

BATCH = 16
_PEAK_RATE = 0.01
_DECAY_STEPS = 3750  # weight decay is 1 at this many training steps, and falls as there are more to learn from
_STEP_WEIGHT = 0.01  # of a step's label against its cells'
_SHIFT = 3  # cells
_BLIND_SHARE = 0.06  # of steps shown without their past, and as many without their future or without both


@dataclass(frozen=True)
class Lessons:
    fields: Array  # (row, lat, lon), float16
    rows: NDArray[np.intp]  # of each labelled step
    context: Context  # of each labelled step
    y: NDArray[np.bool_]
    footprints: NDArray[np.uint8] | None
    anchors: NDArray[np.bool_]
    blindfold: Blindfold


@dataclass(frozen=True)
class Fitter:
    """Networks fitted by one Fitter share its compiled update."""

    lessons: Lessons
    updates: int
    training_steps: int

    @cached_property
    def _optimiser(self) -> Any:
        by_output = optax.contrib.MuonDimensionNumbers((0, 1, 2), 3)
        # Muon on the kernels learns more than Adam from the few passes that there is time for.
        return optax.contrib.muon(
            optax.linear_onecycle_schedule(self.updates, _PEAK_RATE, 0.1, 0.99, 25, 100),
            weight_decay=min(_DECAY_STEPS / self.training_steps, 2),
            consistent_rms=0.2,
            muon_weight_dimension_numbers=lambda weights: {
                name: (None if name == HEAD else by_output, None) for name in weights
            },
        )

    @cached_property
    def _update(self) -> Any:
        def update(weights: Weights, state: Any, *batch: Any) -> tuple[Weights, Any]:
            changes, state = self._optimiser.update(jax.grad(_loss)(weights, *batch), state, weights)
            return optax.apply_updates(weights, changes), state

        return jax.jit(update)

    def __post_init__(self) -> None:
        # Built now, and not by whichever threads first get there together.
        _ = self._update, self._optimiser

    def fit(self, scene: Scene, steps: NDArray[np.intp], seed: int, after_update: Callable[[], object]) -> Weights:
        rng = np.random.default_rng(seed)
        passes = -(-self.updates * BATCH // len(steps))
        order = np.concatenate([rng.permutation(steps) for _ in range(passes)])[: self.updates * BATCH]
        weights = initial_weights(self._batch(scene, order[:1], rng)[0].shape[1], rng)
        state = self._optimiser.init(weights)
        for chosen in order.reshape(-1, BATCH):
            weights, state = jax.block_until_ready(self._update(weights, state, *self._batch(scene, chosen, rng)))
            after_update()
        return jax.device_get(weights)

    def _batch(self, scene: Scene, chosen: NDArray[np.intp], rng: np.random.Generator) -> tuple[Any, ...]:
        lessons = self.lessons
        context = lessons.context[chosen]
        # The ends of a record, gaps and lone scenes lack neighbours, and the network must have met that.
        lot = rng.random((len(chosen), 1)) / _BLIND_SHARE
        blind = np.where(np.array(LAGS) < 0, lot < 2, (lot > 1) & (lot < 3))
        hidden = lessons.blindfold.draw(len(chosen), rng)
        maps = scene.maps(
            lessons.fields, lessons.rows[chosen], replace(context, rows=np.where(blind, ABSENT, context.rows)), hidden
        )
        # Moving the box against the network's strides makes each step worth several.
        shift = rng.integers(-_SHIFT, _SHIFT + 1, 2)
        footprints = None if lessons.footprints is None else _moved(lessons.footprints[chosen], shift, UNKNOWN)
        anchors = _moved(lessons.anchors, shift, False)
        return _moved(maps, shift, 0), anchors, lessons.y[chosen], footprints


def _moved(maps: Array, shift: NDArray[np.int64], outside: Any) -> Array:
    moved = np.full_like(maps, outside)
    (from_rows, to_rows), (from_columns, to_columns) = (
        (slice(max(by, 0), size + min(by, 0)), slice(max(-by, 0), size + min(-by, 0)))
        for by, size in zip(shift, maps.shape[-2:], strict=True)
    )
    moved[..., to_rows, to_columns] = maps[..., from_rows, from_columns]
    return moved


def _loss(weights: Weights, maps: Any, anchors: Any, y: Any, footprints: Any) -> Any:
    cells = cell_log_odds(weights, maps)
    of_steps = optax.sigmoid_binary_cross_entropy(step_log_odds(cells, anchors), y.astype(np.float32)).mean()
    if footprints is None:
        return of_steps
    of_cells = optax.sigmoid_binary_cross_entropy(cells, footprints / FULL) * (footprints != UNKNOWN)
    return of_cells.mean() + _STEP_WEIGHT * of_steps
