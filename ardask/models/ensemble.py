"""Trained networks, applied to a run of steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from ardask.core.types import Array
from ardask.kernels.layers import Weights, cell_log_odds, step_log_odds
from ardask.models.scene import ABSENT, IN_TURNS, Context, Scene
from ardask.reading.streams import in_blocks

_BATCH = 16  # always padded to this, so that JAX compiles once and a step's result does not depend on its block


@dataclass(frozen=True)
class Ensemble:
    scene: Scene
    anchors: NDArray[np.bool_]  # what an AR must touch
    networks: Sequence[Weights]

    def to_arrays(self) -> dict[str, Array]:
        layers = {
            f"{part}.{name}": np.stack([network[name][position] for network in self.networks])
            for name in self.networks[0]
            for position, part in enumerate(("kernel", "bias"))
        }
        scene = {
            "mean": self.scene.mean,
            "source": self.scene.source,
            "coast": self.scene.coast,
            "cycle": self.scene.cycle,
        }
        return layers | scene | {"groups": np.array(self.scene.groups, str), "anchors": self.anchors}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        names = [name.removeprefix("bias.") for name in arrays if name.startswith("bias.")]
        networks = [
            {name: (arrays[f"kernel.{name}"][number], arrays[f"bias.{name}"][number]) for name in names}
            for number in range(len(arrays[f"bias.{names[0]}"]))
        ]
        scene = Scene(arrays["mean"], arrays["source"], arrays["coast"], tuple(arrays["groups"].tolist()))
        scene = replace(scene, cycle=arrays["cycle"]) if "cycle" in arrays else scene
        return cls(scene, arrays["anchors"], networks)

    def log_odds(self, fields: Array, context: Context, steps: NDArray[np.intp]) -> tuple[Array, Array]:
        """The log-odds of the usable ``steps``, and of their cells. ``context`` is that of all of ``fields``.

        Each step's answer is blended 1:2:1 with its two neighbours': an AR outlasts a step, and the errors do not. So
        if half of the networks judge a step and the other half its neighbours, all count the same, at half the cost.
        """
        trios = np.column_stack([steps, context.rows[steps, :2]])
        shares = np.broadcast_to(np.array([0.5, 0.25, 0.25], np.float32), trios.shape)
        if IN_TURNS in self.scene.groups and len(self.networks) % 2 == 0:
            teams = [self.networks[::2], self.networks[1::2]]
            turns = context.turns[steps, None] ^ np.array([0, 1, 1])
        else:
            teams = [self.networks]
            turns = np.zeros_like(trios)
            shares = shares * (trios != ABSENT)
            shares /= shares.sum(axis=1, keepdims=True)
        rows = np.where(trios == ABSENT, steps[:, None], trios)
        needed, places = np.unique(turns * len(fields) + rows, return_inverse=True)
        of_steps, of_cells = np.empty(len(needed), np.float32), np.empty((len(needed), *fields.shape[1:]), np.float32)
        for turn, team in enumerate(jax.device_put(teams)):
            of_team = np.flatnonzero(needed // len(fields) == turn)
            for batch in in_blocks(of_team, _BATCH):
                padded = np.resize(needed[batch] % len(fields), _BATCH)
                results = _apply(team, self.scene.maps(fields, padded, context[padded]), self.anchors)
                of_steps[batch], of_cells[batch] = (np.asarray(one)[: len(batch)] for one in results)
        places = places.reshape(trios.shape)
        blended = sum(shares[:, column, None, None] * of_cells[places[:, column]] for column in range(3))
        return (shares * of_steps[places]).sum(axis=1), np.asarray(blended)


@jax.jit
def _apply(networks: Sequence[Weights], maps: Any, anchors: Any) -> tuple[Any, Any]:
    cells = [cell_log_odds(weights, maps) for weights in networks]
    return sum(step_log_odds(one, anchors) for one in cells) / len(cells), sum(cells) / len(cells)
