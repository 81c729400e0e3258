"""The world's coastline: Natural Earth's 1:50m land outlines (public domain), rounded to 0.05 degrees."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ardask.core.region import Box

_PER_DEGREE = 20


def coastline(box: Box) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Longitudes and latitudes of one line for a map of the box, with NaN where the pen lifts."""
    with np.load(Path(__file__).with_name("coastline.npz")) as file:
        # Each point is stored as its step from the one before, which packs three times as tightly.
        lon, lat = np.insert(file["steps"].cumsum(axis=0) / _PER_DEGREE, file["starts"], np.nan, axis=0).T
    far_side = (box.west + box.east) / 2 - 180
    lon = (lon - far_side) % 360 + far_side
    lon[1:][np.abs(np.diff(lon)) > 180] = np.nan
    return lon, lat
