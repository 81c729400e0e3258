"""The sizes of drawn bands."""

import pytest
from drawings import MERRA, band

from ardask.kernels import axes, runs


@pytest.mark.parametrize(
    "start", [(-5, 10, 50), (0, 160, 80), (70, 20, 75), (-70, 150, 100), (72, 0, 0), (35, 170, 30)]
)
@pytest.mark.parametrize(
    ("length", "width", "turn"), [(4000, 500, 0), (2500, 700, 0), (5000, 500, 90), (6000, 400, -180)]
)
def test_drawn_bands_have_their_length_area_and_width(start, length, width, turn):
    found, count = runs.components(band(MERRA, *start, length, width, turn), True, True)
    ((_, _, area, measured, wide, _),) = axes.measure(found, count, axes.sphere_of(MERRA))[0]
    assert (measured, area, wide) == pytest.approx((length, length * width, width), rel=0.025)
