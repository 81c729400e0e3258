"""The steps that a model sees beside each one."""

import numpy as np
import pytest

import ardask
from ardask.models.scene import ABSENT, LAGS, Context

HOUR = 3600


def test_neighbours_are_found_by_time():
    seconds = np.array([0, 3, 6, 12, 15, 19]) * HOUR
    context = Context.of(ardask.core.timeline.Timeline(seconds), np.array([1, 0, 1, 1, 1, 1], bool), 3 * HOUR)
    assert LAGS[:2] == (-1, 1)
    assert context.rows[:, :2].tolist() == [[ABSENT] * 2, [0, 2], [ABSENT] * 2, [ABSENT, 4], [3, 5], [4, ABSENT]]
    assert context.distances[4, 1] == pytest.approx(4 / 3)
