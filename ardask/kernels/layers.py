"""A small U-Net from a step's maps to the log-odds of an AR in each cell, and from those to the step's own."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp, relu

Weights = dict[str, tuple[Any, Any]]  # kernel and bias by layer

WIDTH = 24
HEAD = "head"


def initial_weights(maps: int, rng: np.random.Generator) -> Weights:
    narrow, wide = WIDTH, 2 * WIDTH
    # Kernel size, inputs, outputs and gain. Residual layers start small.
    layers = {
        "stem": (4, maps, narrow, 0.7),
        "half": (3, narrow, narrow, 1),
        "to_quarter": (2, narrow, wide, 1),
        "quarter": (3, wide, wide, 0.5),
        "to_eighth": (2, wide, wide, 1),
        "eighth": (3, wide, wide, 0.5),
        "whole_box": (1, wide, wide, 0.3),
        "eighth_up": (3, wide, wide, 0.5),
        "quarter_up": (3, wide, wide, 0.5),
        "to_half": (1, wide, narrow, 1),
        "half_up": (3, narrow, narrow, 0.5),
        HEAD: (1, narrow, 4, 0.1),
    }
    return {
        name: (
            rng.normal(0, gain * np.sqrt(2 / (size * size * inputs)), (size, size, inputs, outputs)).astype(np.float32),
            # Most cells are in no AR.
            np.full(outputs, -3 if name == HEAD else 0, np.float32),
        )
        for name, (size, inputs, outputs, gain) in layers.items()
    }


def cell_log_odds(weights: Weights, maps: Any) -> Any:
    """From (step, map, lat, lon) to (step, lat, lon). No layer works at full size, at four times the cost."""

    def convolve(name: str, x: Any, stride: int = 1) -> Any:
        kernel, bias = weights[name]
        if len(kernel) == 1:
            return x @ kernel[0, 0] + bias
        kernel = jnp.pad(kernel, ((0, 0), (0, 0), (0, x.shape[-1] - kernel.shape[2]), (0, 0)))
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=layout) + bias

    def refine(name: str, x: Any) -> Any:
        return x + relu(convolve(name, x))

    def double(x: Any) -> Any:
        return x.repeat(2, axis=1).repeat(2, axis=2)

    steps, _, rows, columns = maps.shape
    # The maps are halved three times. And XLA convolves a multiple of 8 maps twice as fast as any other number.
    x = jnp.pad(maps, [(0, 0), *((0, -size % 8) for size in maps.shape[1:])]).transpose(0, 2, 3, 1)
    _, tall, broad, _ = x.shape
    half = refine("half", relu(convolve("stem", x, 2)))
    quarter = refine("quarter", relu(convolve("to_quarter", half, 2)))
    eighth = refine("eighth", relu(convolve("to_eighth", quarter, 2)))
    eighth = refine("eighth_up", eighth + convolve("whole_box", eighth.mean(axis=(1, 2), keepdims=True)))
    quarter = refine("quarter_up", quarter + double(eighth))
    half = refine("half_up", half + double(convolve("to_half", quarter)))
    four_cells = convolve(HEAD, half).reshape(steps, tall // 2, broad // 2, 2, 2)
    return four_cells.transpose(0, 1, 3, 2, 4).reshape(steps, tall, broad)[:, :rows, :columns]


def step_log_odds(cells: Any, anchors: Any) -> Any:
    """A smooth form of "some cell of every anchor is in an AR". ``anchors`` is (anchor, lat, lon)."""
    highest = logsumexp(jnp.where(anchors, 2 * cells[:, None], -1e4), axis=(2, 3)) / 2
    return highest.min(axis=1) - 1
