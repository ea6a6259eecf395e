"""XLA's own extrema of a large array are trusted only where they are right."""

from functools import partial

import jax
import numpy as np
import pytest

import jaxops
from tests.support import assert_identical


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "sign"),
    [((20_011,), 0, "float32", 1), ((131, 257), 0, "float64", -1), ((131, 257), 1, "float32", -1)],
)
def test_one_awkward_element_among_ordinary_ones(shape, axis, dtype, sign, x64):
    rng = np.random.default_rng(0)
    extremum = jax.jit(partial(jaxops.max if sign > 0 else jaxops.min, axis=axis))
    ordinary = -rng.uniform(1, 2, shape).astype(dtype)
    tiny = np.finfo(dtype).smallest_subnormal
    for value in (np.nan, -np.nan, tiny, -tiny, 0.0, -0.0, np.inf):
        for at in (0, -1, *rng.integers(0, ordinary.size, 20)):
            x = ordinary.copy()
            x.flat[at] = value
            assert_identical(extremum(sign * x), sign * x.max(axis))


def test_minus_zero_is_below_plus_zero_in_a_large_array():
    x = np.full(2**14, -0.0, np.float32)
    x[5000] = 0
    assert_identical(jaxops.max(x), np.float32(0))
    assert_identical(jaxops.min(-x), np.float32(-0.0))


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "name"),
    [
        ((32, 551), 1, "float32", "argmin"),
        pytest.param((2, 512, 17), 1, "float32", "argmax", marks=pytest.mark.long),
        pytest.param((1000, 20), 0, "float64", "argmin", marks=pytest.mark.long),
    ],
)
def test_the_position_of_an_extremum_in_long_rows(shape, axis, dtype, name, x64):
    rng, sign = np.random.default_rng(0), 1 if name == "argmax" else -1
    position = jax.jit(partial(getattr(jaxops, name), axis=axis))
    tiny = np.finfo(dtype).smallest_subnormal
    for values in ([-1], [np.nan, -np.nan, 1], [tiny, 2 * tiny, 0], [0.0, -0.0, -tiny], [np.inf]):
        x = -rng.integers(2, 200, shape).astype(dtype)  # with many ties
        x.flat[rng.integers(0, x.size, 60)] = rng.choice(np.array(values, dtype), 60)
        x = x if sign > 0 else -x
        np.testing.assert_array_equal(position(x), getattr(np, name)(x, axis))
