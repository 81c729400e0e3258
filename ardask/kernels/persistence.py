"""Superlevel persistence diagrams, and their images."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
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
    births, deaths = np.concatenate([np.empty((0, 2)), *bars]).T
    # Bars begin and end on the filter's levels, so few values recur often.
    codes, centres = pd.factorize(np.concatenate([births, births - deaths]))
    masses, reach = _spread(centres, pixel_width)
    return _images(codes.reshape(2, -1), centres, masses, reach, owners, len(bars)).astype(np.float32)


@compiled
def _spread(centres: NDArray[np.float64], width: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Integrate a unit Gaussian at each centre over the pixels that it reaches, and give their range."""
    masses, reach = np.zeros((len(centres), TOP // width)), np.empty((len(centres), 2), np.int64)
    for number, centre in enumerate(centres):
        first, last = max(0, int((centre - _REACH) / width)), min(TOP // width, int((centre + _REACH) / width) + 1)
        reach[number] = first, last
        lower = math.erf((first * width - centre) / math.sqrt(2))
        for pixel in range(first, last):
            upper = math.erf(((pixel + 1) * width - centre) / math.sqrt(2))
            masses[number, pixel] = (upper - lower) / 2
            lower = upper
    return masses, reach


@compiled
def _images(
    codes: NDArray[np.intp],
    centres: NDArray[np.float64],
    masses: NDArray[np.float64],
    reach: NDArray[np.int64],
    owners: NDArray[np.intp],
    count: int,
) -> NDArray[np.float64]:
    result = np.zeros((count, masses.shape[1], masses.shape[1]))
    for bar, owner in enumerate(owners):
        birth, persistence = codes[0, bar], codes[1, bar]
        for i in range(reach[birth, 0], reach[birth, 1]):
            weight = centres[persistence] * masses[birth, i]
            for j in range(reach[persistence, 0], reach[persistence, 1]):
                result[owner, i, j] += weight * masses[persistence, j]
    return result
