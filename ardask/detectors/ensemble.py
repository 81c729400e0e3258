"""Trained networks, applied to a run of steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from ardask.detectors.maps import ABSENT, Array, Context, Scene
from ardask.kernels.layers import Weights, cell_log_odds, step_log_odds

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

        Each step's answer is blended with its two neighbours': an AR outlasts a step, and the errors do not.
        """
        trios = np.column_stack([steps, context.rows[steps, :2]])
        shares = np.array([2, 1, 1], np.float32) * (trios != ABSENT)
        needed, places = np.unique(np.where(trios == ABSENT, steps[:, None], trios), return_inverse=True)
        of_steps, of_cells = np.empty(len(needed), np.float32), np.empty((len(needed), *fields.shape[1:]), np.float32)
        members = jax.device_put(self.members)
        for start in range(0, len(needed), _BATCH):
            batch = needed[start : start + _BATCH]
            padded = np.resize(batch, _BATCH)
            results = _apply(members, self.scene.maps(fields, padded, context[padded]), self.anchors)
            of_steps[start : start + _BATCH], of_cells[start : start + _BATCH] = (
                np.asarray(one)[: len(batch)] for one in results
            )
        shares /= shares.sum(axis=1, keepdims=True)
        places = places.reshape(trios.shape)
        blended = sum(shares[:, member, None, None] * of_cells[places[:, member]] for member in range(3))
        return (shares * of_steps[places]).sum(axis=1), np.asarray(blended)


@jax.jit
def _apply(members: Sequence[Weights], maps: Any, anchors: Any) -> tuple[Any, Any]:
    cells = [cell_log_odds(weights, maps) for weights in members]
    return sum(step_log_odds(one, anchors) for one in cells) / len(cells), sum(cells) / len(cells)
