import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardask import ArdaskError
from ardask.kernels.flood import evolution_curves, region_filter


@st.composite
def scenes(draw):
    """Non-square fields whose few distinct values lie on, just off and beyond the levels."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.integers(2, 9))
    shape = (rows, rows + draw(st.integers(1, 6)))[:: draw(st.sampled_from([1, -1]))]
    palette = rng.integers(-8, 260, draw(st.integers(2, 25))) / 4
    palette = np.concatenate([palette, np.round(palette), palette + 1e-5, palette + 0.1])
    parts = rng.choice(3, shape, p=[0.8, 0.1, 0.1])
    parts[0, 0], parts[-1, -1] = 1, 2
    return rng.choice(palette, shape).astype(np.float32), parts == 1, parts == 2


def in_order(diagram):
    return diagram[np.lexsort(diagram.T)]


@given(scenes(), st.sampled_from([0.1, 0.25, 1, 7.5, 60]))
def test_flood_equals_the_loop_over_levels(scene, step):
    field, source, coast = scene
    twice = region_filter(np.stack([field[::-1], field]), source | coast, step)
    np.testing.assert_allclose(twice[1], oracles.filter_by_levels(field, source | coast, step), atol=1e-9)


def test_the_finest_step_equals_the_loop_too():
    field = np.random.default_rng(0).uniform(0, 62, (4, 7)).astype(np.float32)
    expected = oracles.filter_by_levels(field, field < 15, 0.001)
    np.testing.assert_allclose(region_filter(field[None], field < 15, 0.001)[0], expected, atol=1e-9)


@given(scenes())
def test_diagrams_and_images_equal_the_libraries(homology, scene):
    from ardask.kernels.persistence import PIXEL_WIDTHS, diagrams, images  # It needs pandas, as persim does.

    field, source, coast = scene
    filtered = region_filter(field[None], source | coast, 0.25)
    for ours, theirs, width in zip(diagrams(filtered), homology.bars(filtered[0]), PIXEL_WIDTHS, strict=True):
        np.testing.assert_array_equal(in_order(ours[0]), in_order(theirs))
        np.testing.assert_allclose(images(ours, width)[0], homology.image(theirs, width), atol=1e-4)


@given(scenes())
def test_curves_equal_the_loop_over_levels(scene):
    field, source, coast = scene
    twice = evolution_curves(np.stack([field[::-1], field]), source, coast)
    np.testing.assert_allclose(twice[1], oracles.evolution(field, source, coast), atol=1e-6)


@given(scenes(), st.floats(0, 5), st.sampled_from([0.25, 2]))
def test_the_filter_is_stable(scene, noise, step):
    field, source, coast = scene
    moved = (field + np.random.default_rng(0).uniform(-noise, noise, field.shape)).astype(np.float32)
    one, other = region_filter(np.stack([field, moved]), source | coast, step)
    assert np.abs(one - other).max() <= np.abs(field - moved).max() + step + 1e-6


def test_the_curves_jump_where_the_filter_does_not():
    fields = np.full((2, 5, 5), 10, np.float32)
    fields[:, [0, 1, 2, 2, 2, 3, 4], [1, 1, 1, 2, 3, 3, 3]] = 30
    fields[:, 2, 2] = 25.001, 24.999
    source, coast = np.zeros((2, 5, 5), bool)
    source[0], coast[-1] = True, True
    assert evolution_curves(fields, source, coast)[:, 24] == pytest.approx([7 / 25, 0])
    assert np.ptp(region_filter(fields, source | coast, 0.25), axis=0).max() == 0.25


@pytest.mark.parametrize("step", [0, -1, 0.7, 0.0005, 120, float("nan")])
def test_a_step_must_divide_60(step):
    with pytest.raises(ArdaskError, match="must divide 60"):
        region_filter(np.ones((1, 3, 4)), np.ones((3, 4), bool), step)
