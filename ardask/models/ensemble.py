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
    members: Sequence[Weights]

    def to_arrays(self) -> dict[str, Array]:
        layers = {
            f"{part}.{name}": np.stack([member[name][position] for member in self.members])
            for name in self.members[0]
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
        members = [
            {name: (arrays[f"kernel.{name}"][member], arrays[f"bias.{name}"][member]) for name in names}
            for member in range(len(arrays[f"bias.{names[0]}"]))
        ]
        scene = Scene(arrays["mean"], arrays["source"], arrays["coast"], tuple(arrays["groups"].tolist()))
        scene = replace(scene, cycle=arrays["cycle"]) if "cycle" in arrays else scene
        return cls(scene, arrays["anchors"], members)

    def log_odds(self, fields: Array, context: Context, steps: NDArray[np.intp]) -> tuple[Array, Array]:
        """Of the usable ``steps``, and of their cells. ``context`` is that of all of ``fields``.

        Each step's answer is blended 1:2:1 with its two neighbours': an AR outlasts a step, and the errors do not. So
        if half of the networks judge a step and the other half its neighbours, all weigh the same, at half the cost.
        """
        trios = np.column_stack([steps, context.rows[steps, :2]])
        shares = np.broadcast_to(np.array([0.5, 0.25, 0.25], np.float32), trios.shape)
        if IN_TURNS in self.scene.groups and len(self.members) % 2 == 0:
            teams, turns = [self.members[::2], self.members[1::2]], context.turns[steps, None] ^ np.array([0, 1, 1])
        else:
            teams, turns, shares = [self.members], np.zeros_like(trios), shares * (trios != ABSENT)
            shares /= shares.sum(axis=1, keepdims=True)
        rows = np.where(trios == ABSENT, steps[:, None], trios)
        needed, places = np.unique(turns * len(fields) + rows, return_inverse=True)
        of_steps, of_cells = np.empty(len(needed), np.float32), np.empty((len(needed), *fields.shape[1:]), np.float32)
        for turn, team in enumerate(jax.device_put(teams)):
            own = np.flatnonzero(needed // len(fields) == turn)
            for batch in in_blocks(own, _BATCH):
                padded = np.resize(needed[batch] % len(fields), _BATCH)
                results = _apply(team, self.scene.maps(fields, padded, context[padded]), self.anchors)
                of_steps[batch], of_cells[batch] = (np.asarray(one)[: len(batch)] for one in results)
        places = places.reshape(trios.shape)
        blended = sum(shares[:, member, None, None] * of_cells[places[:, member]] for member in range(3))
        return (shares * of_steps[places]).sum(axis=1), np.asarray(blended)


@jax.jit
def _apply(members: Sequence[Weights], maps: Any, anchors: Any) -> tuple[Any, Any]:
    cells = [cell_log_odds(weights, maps) for weights in members]
    return sum(step_log_odds(one, anchors) for one in cells) / len(cells), sum(cells) / len(cells)
