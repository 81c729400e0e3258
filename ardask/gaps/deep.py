"""Deep matrix factorization, DMF1 to DMF4 (Rivera-Muñoz et al. 2022, Ecological Informatics, 101775)."""

from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from ardask.core.timeline import DAY
from ardask.core.types import Floats
from ardask.gaps.sensors import SensorSeries

EMBEDDING = 32
CONTEXT_EMBEDDING = 4
LAYERS = (128, 64)
SITE_BINS = 20
PARTS_OF_DAY = 4
_BATCH = 512
EPOCHS = 25
MIN_UPDATES, MAX_UPDATES = 500, 6000
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.1
_CHANGE_PENALTY = 3.0
PREDICTION_BATCH = 16384

_Weights = dict[str, Any]
# For steps and for sensors: one row of embedding numbers for each thing that is known about them.
Codes = tuple[NDArray[np.int32], NDArray[np.int32]]


def fill_dmf(series: SensorSeries, *, calendar: bool, position: bool) -> Floats:
    """``calendar`` adds embeddings of the weekday and the part of the day, ``position`` of latitude and longitude."""
    low = np.nanmin(series.values)
    span = np.ptp(series.values[series.observed]) or 1
    codes = _codes(series, calendar, position)
    steps, sensors = series.observed.nonzero()
    targets = ((series.values[steps, sensors] - low) / span).astype(np.float32)
    updates = int(np.clip(EPOCHS * len(targets) // _BATCH, MIN_UPDATES, MAX_UPDATES))
    weights = _train(_initial(codes, float(targets.mean())), codes, steps, sensors, targets, updates)

    filled = series.values.copy()
    gaps = np.argwhere(~series.observed)
    for start in range(0, len(gaps), PREDICTION_BATCH):
        steps, sensors = gaps[start : start + PREDICTION_BATCH].T
        # Batches of one size are compiled once.
        padded = np.resize(steps, PREDICTION_BATCH), np.resize(sensors, PREDICTION_BATCH)
        filled[steps, sensors] = low + span * np.asarray(_predict(weights, codes, *padded))[: len(steps)]
    return filled


def _codes(series: SensorSeries, calendar: bool, position: bool) -> Codes:
    steps, sensors = series.values.shape
    of_step, of_sensor = [np.arange(steps)], [np.arange(sensors)]
    if calendar:
        of_step += [series.seconds // DAY % 7, series.seconds % DAY * PARTS_OF_DAY // DAY]
    if position:
        assert series.sites is not None
        of_sensor += [np.digitize(axis, np.histogram_bin_edges(axis, SITE_BINS)[1:-1]) for axis in series.sites.T]
    return np.array(of_step, np.int32), np.array(of_sensor, np.int32)


def _initial(codes: Codes, mean_target: float) -> _Weights:
    rng = np.random.default_rng(0)
    tables = [
        rng.normal(0, 0.1, (row.max() + 1, CONTEXT_EMBEDDING if index else EMBEDDING))
        for side in codes
        for index, row in enumerate(side)
    ]
    widths = (sum(table.shape[1] for table in tables), *LAYERS, 1)
    layers = [[rng.normal(0, np.sqrt(2 / inputs), (inputs, out)), np.zeros(out)] for inputs, out in pairwise(widths)]
    layers[-1][1] += np.log((mean_target + 1e-3) / (1 - mean_target + 1e-3))
    return jax.tree.map(lambda array: array.astype(np.float32), {"tables": tables, "layers": layers})


@jax.jit
def _predict(weights: _Weights, codes: Codes, steps: Any, sensors: Any) -> jax.Array:
    rows = [*codes[0][:, steps], *codes[1][:, sensors]]
    signal = jnp.concatenate([table[row] for table, row in zip(weights["tables"], rows, strict=True)], axis=1)
    *hidden, (last_kernel, last_bias) = weights["layers"]
    for kernel, bias in hidden:
        signal = jax.nn.relu(signal @ kernel + bias)
    return jax.nn.sigmoid(signal @ last_kernel + last_bias)[:, 0]


@partial(jax.jit, static_argnames="updates")
def _train(weights: _Weights, codes: Codes, steps: Any, sensors: Any, targets: Any, updates: int) -> _Weights:
    optimiser = optax.adamw(optax.cosine_decay_schedule(LEARNING_RATE, updates), weight_decay=WEIGHT_DECAY)
    variance = targets.var() + 1e-9

    def loss(weights: _Weights, batch: jax.Array) -> jax.Array:
        errors = _predict(weights, codes, steps[batch], sensors[batch]) - targets[batch]
        # Left free, each step's embedding memorises that step's few reports.
        changes = jnp.diff(weights["tables"][0], axis=0)
        return jnp.square(errors).mean() / variance + _CHANGE_PENALTY * jnp.square(changes).sum() / codes[0].shape[1]

    def update(carried: tuple[Any, Any], key: jax.Array) -> tuple[tuple[Any, Any], None]:
        weights, state = carried
        batch = jax.random.randint(key, (_BATCH,), 0, len(targets))
        changes, state = optimiser.update(jax.grad(loss)(weights, batch), state, weights)
        return (optax.apply_updates(weights, changes), state), None

    keys = jax.random.split(jax.random.key(0), updates)
    return jax.lax.scan(update, (weights, optimiser.init(weights)), keys)[0][0]
