import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.ops.record import OPS
from tests.support import assert_identical, assert_right

inf, nan = np.inf, np.nan


def beside_the_axes(dtype):
    """For each exponent, the floats nearest to a multiple of pi/2, by continued fractions."""
    info, found = np.finfo(dtype), []
    with mp.workprec(1400):
        for exponent in range(-int(info.nmant), int(info.maxexp - info.nmant)):
            rest, (before, denominator) = mp.frac(mp.ldexp(2 / mp.pi, exponent)), (0, 1)
            while denominator < 2 ** int(info.nmant + 1):
                best, whole, rest = denominator, int(1 / rest), mp.frac(1 / rest)
                before, denominator = denominator, whole * denominator + before
            found.append(np.ldexp(dtype(best), exponent))
    return np.array(found, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_hardest_reductions(dtype):
    hard = beside_the_axes(dtype)
    assert_right(OPS["tan"], np.concatenate([hard, -hard, np.nextafter(hard, 0)]))
    assert_right(OPS["tan"], np.resize(hard[hard < 2**20], 512))  # all on the quick path


def test_a_value_does_not_depend_on_its_neighbours(x64):
    x = np.random.default_rng(0).uniform(-1e6, 1e6, 100_000)
    assert_identical(jaxops.tan(np.append(x, 1e300))[:-1], jaxops.tan(x))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_beside_the_poles_and_far_from_the_axis(dtype):
    poles = beside_the_axes(np.finfo(dtype).dtype.type)[:60:3]
    heights = np.array([0, 1e-310, 1e-40, 1e-18, 1e-9, 0.17, 1, 20, 45, 90, 360, 720, 1e30])
    assert_right(OPS["tan"], (poles[:, None] + 1j * np.append(heights, -heights)).astype(dtype))


# The array API's table for tanh, turned by tan(z) = -i tanh(iz).
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize(
    ("z", "expected"),
    [
        ((0, 0), (0, 0)),
        ((1, inf), (0, 1)),
        ((2, inf), (0, 1)),
        ((inf, inf), (0, 1)),
        ((nan, inf), (0, 1)),
        ((inf, 0), (nan, 0)),
        ((nan, 0), (nan, 0)),
        ((0, nan), (0, nan)),
        ((inf, 1), (nan, nan)),
        ((nan, 1), (nan, nan)),
        ((1, nan), (nan, nan)),
        ((nan, nan), (nan, nan)),
    ],
    ids=str,
)
def test_complex_special_values(z, expected, dtype, x64):
    def quadrants(x, y):
        return np.array([complex(a * x, b * y) for a in (1.0, -1.0) for b in (1.0, -1.0)], dtype)

    actual, expected = np.asarray(jaxops.tan(quadrants(*z))), quadrants(*expected)
    if np.isnan(z).any():  # the sign of a NaN means nothing
        actual, expected = actual[:1], expected[:1]
    assert_identical(actual, expected)


def test_a_float8_is_computed_wide():
    x = jnp.array([0.5, 1.5, -3.0], jnp.float8_e4m3fn)
    assert_identical(jaxops.tan(x), np.tan(np.asarray(x, np.float64)).astype(x.dtype))


def test_one_equation_and_no_float64_in_the_jaxpr():
    text = str(jax.make_jaxpr(jax.grad(jaxops.tan))(1.0))
    assert text.count("jaxops_tan") == 1
    assert "f64" not in text
