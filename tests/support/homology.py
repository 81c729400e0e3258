"""Persistence diagrams and images by gudhi and persim, which the other oracles do without."""

import gudhi
import numpy as np
from persim import PersistenceImager


def bars(filtered):
    cubical = gudhi.CubicalComplex(top_dimensional_cells=-filtered)
    cubical.compute_persistence()
    h0, h1 = (-cubical.persistence_intervals_in_dimension(dimension).reshape(-1, 2) for dimension in (0, 1))
    return h0[np.isfinite(h0[:, 1])], h1


def image(diagram, width):
    imager = PersistenceImager(birth_range=(0, 60), pers_range=(0, 60), pixel_size=width)
    return imager.transform(np.column_stack([diagram[:, 0], diagram[:, 0] - diagram[:, 1]]), skew=False)
