"""The method's definitions, written out literally with other libraries."""

import gudhi
import numpy as np
from persim import PersistenceImager
from scipy import ndimage


def filter_by_levels(field, anchors, step):
    filtered = np.zeros(field.shape)
    count = round(60 / step)
    for level in np.arange(count + 1) * 60 / count:
        components, _ = ndimage.label(field.astype(np.float64) > level)
        filtered[np.isin(components, components[anchors & (components > 0)])] = level
    return filtered


def bars(filtered):
    cubical = gudhi.CubicalComplex(top_dimensional_cells=-filtered)
    cubical.compute_persistence()
    h0, h1 = (-cubical.persistence_intervals_in_dimension(dimension).reshape(-1, 2) for dimension in (0, 1))
    return h0[np.isfinite(h0[:, 1])], h1


def image(diagram, width):
    imager = PersistenceImager(birth_range=(0, 60), pers_range=(0, 60), pixel_size=width)
    return imager.transform(np.column_stack([diagram[:, 0], diagram[:, 0] - diagram[:, 1]]), skew=False)


def evolution(field, source, coast):
    curve = np.zeros(60)
    linked_since = np.zeros(field.shape)
    for level in range(60, 0, -1):
        components, count = ndimage.label(field >= level)
        linking = []
        for cells in (components == number for number in range(1, count + 1)):
            if (cells & source).any() and (cells & coast).any():
                linked_since[cells] = max(linked_since[cells].max(), level)
                linking.append((linked_since[cells].max(), cells.sum()))
        curve[level - 1] = max(linking, default=(0, 0))[1] / field.size
    return curve


def pacific_masks(lat, lon):
    lon, lat = np.meshgrid(lon, lat)
    south = (lat >= 22.8) & (lon > -0.758 * lat - 95.1132)
    return lat < 22.8, np.where(lat > 47.8, lon > -1.411 * lat - 58.465, np.where(lat > 40.25, lon > -125.5, south))
