"""The merge tree, against level-by-level versions."""

import numpy as np
import oracles
import pytest
from drawings import ROUGH, WIDE
from hypothesis import given

from ardask.core.grid import Grid
from ardask.kernels import merging

WIDE_RAMPS = merging.Ramps(
    length=(1000.0, 2000.0), ratio=(1.5, 3.0), width=(5000.0, 2000.0), lat=(15.0, 25.0), ivt=(250.0, 450.0)
)


@given(ROUGH)
def test_the_bars_are_those_of_persistent_homology(homology, field):
    ivt, lat, lon = field
    grid = Grid(lat, lon[:-2])  # gudhi's complex has no seam
    ivt = np.nan_to_num(ivt[:, :-2], nan=25).clip(25)
    bars = merging.bars(ivt, merging.sphere_of(grid), WIDE_RAMPS)
    numbers = np.searchsorted(merging.LEVELS, ivt, "right") - 1.0
    expected = [*map(tuple, homology.bars(numbers)[0]), (numbers.max(), 0)]
    assert sorted((bar.birth, bar.birth - len(bar.weights)) for bar in bars) == sorted(expected)
    highest = max(bars, key=lambda bar: len(bar.weights) == bar.birth)
    literal = oracles.persistence(ivt, grid.lat, grid.lon, **WIDE).flat[highest.peak]
    assert 0.04 * highest.weights.sum() == pytest.approx(literal)


def test_a_value_on_a_level_belongs_to_it():
    levels = merging.LEVELS[1:150].astype("f4")
    values = np.array([np.nextafter(levels, 0), levels, np.nextafter(levels, np.inf)], "f4")
    tree = merging.merge_tree(values, merging.sphere_of(Grid(np.arange(3.0), np.arange(149.0))))
    np.testing.assert_array_equal(
        tree.levels[tree.cells[1:-1, 1:-1]], np.searchsorted(merging.LEVELS, values, "right") - 1
    )
