"""Superlevel persistence diagrams, and their images."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ardask.kernels.compiled import compiled
from ardask.kernels.flood import TOP

Diagram = NDArray[np.float64]  # rows of (birth, death) in kg m-2, birth > death

PIXEL_WIDTHS = (5, 4)  # of the H0 and the H1 image
_REACH = 8.0  # standard deviations, beyond which a Gaussian's tail is under 1e-15


def diagrams(filtered: NDArray[np.float64]) -> tuple[list[Diagram], list[Diagram]]:
    """The finite H0 bars and the H1 bars of each field in (time, lat, lon)."""
    # This brings in scikit-learn, a second's work that a driver with workers never needs.
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    # gudhi filters upwards. Given 2-D arrays, this class takes a path 60 times as fast as CubicalComplex.
    bars = CubicalPersistence((0, 1)).fit_transform(-filtered)
    return [-h0[h0[:, 1] < np.inf] for h0, _ in bars], [-h1 for _, h1 in bars]


def images(bars: Sequence[Diagram], pixel_width: int) -> NDArray[np.float32]:
    """One (birth, persistence) image for each diagram."""
    owners = np.repeat(np.arange(len(bars)), [len(diagram) for diagram in bars])
    return _images(np.concatenate([np.empty((0, 2)), *bars]), owners, len(bars), pixel_width).astype(np.float32)


@compiled
def _spread(centre: float, width: int, masses: NDArray[np.float64]) -> tuple[int, int]:
    """Integrate a unit Gaussian over the pixels that it reaches, and return their range."""
    first = max(0, int((centre - _REACH) / width))
    last = min(len(masses), int((centre + _REACH) / width) + 1)
    lower = math.erf((first * width - centre) / math.sqrt(2))
    for pixel in range(first, last):
        upper = math.erf(((pixel + 1) * width - centre) / math.sqrt(2))
        masses[pixel] = (upper - lower) / 2
        lower = upper
    return first, last


@compiled
def _images(bars: Diagram, owners: NDArray[np.intp], count: int, width: int) -> NDArray[np.float64]:
    pixels = TOP // width
    result = np.zeros((count, pixels, pixels))
    along_birth, along_persistence = np.empty(pixels), np.empty(pixels)
    for bar in range(len(bars)):
        persistence = bars[bar, 0] - bars[bar, 1]
        top, bottom = _spread(bars[bar, 0], width, along_birth)
        left, right = _spread(persistence, width, along_persistence)
        for i in range(top, bottom):
            for j in range(left, right):
                result[owners[bar], i, j] += persistence * along_birth[i] * along_persistence[j]
    return result
