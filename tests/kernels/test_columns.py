"""Integrals over a column, against the trapezoid."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import GRAVITY, column_integral

from ardask.kernels.columns import integrate, integrate_along_ground

LEVEL_SETS = [
    [1000, 925, 850, 700, 600, 500, 400, 300],
    [1000, 850, 700, 500, 300],
    [925, 850, 700, 600, 500, 300],
    [1000, 850, 700, 500, 250],
]


@given(st.sampled_from(LEVEL_SETS), st.integers(0, 10**6))
def test_the_integral_on_pressure_levels_is_its_definition(levels, seed):
    rng, pressures = np.random.default_rng(seed), 100 * np.array(levels, float)
    values, ground = (
        rng.normal(size=(1, len(levels), 3, 4)).astype("f4"),
        rng.uniform(55e3, 104e3, (1, 3, 4)).astype("f4"),
    )
    found = integrate(values, pressures, ground, np.empty((0, 0), bool))
    for row, column in np.ndindex(3, 4):
        depths = pressures - (own := float(ground[0, row, column]))
        if not ((depths > 0) & (depths < 1000)).any():
            assert found[0, row, column] == pytest.approx(
                column_integral(values[0, :, row, column], pressures, own), abs=0.01
            )


@given(st.integers(0, 10**6))
def test_the_integral_along_the_ground_is_its_definition(seed):
    rng = np.random.default_rng(seed)
    ground = rng.uniform(55e3, 104e3, (1, 2, 3)).astype("f4")
    levels = (ground[:, None] * np.sort(rng.uniform(0.1, 0.97, (1, 9, 2, 3)), axis=1)[:, ::-1]).astype("f4")
    values = rng.normal(size=levels.shape).astype("f4")
    levels[:, 0], levels[:, -1] = ground * 0.98, 5000
    found = integrate_along_ground(values, levels, ground)
    for row, column in np.ndindex(2, 3):
        rising, profile = levels[0, ::-1, row, column].astype(float), values[0, ::-1, row, column]
        points = np.unique([30_000, ground[0, row, column], *rising[rising > 30_000]])
        expected = np.trapezoid(np.interp(points, rising, profile), points) / GRAVITY
        assert found[0, row, column] == pytest.approx(expected, rel=1e-4, abs=1e-2)
