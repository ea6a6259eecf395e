"""Products and their derivatives are right whenever they are in range."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.kernels.reductions.axes import LARGE
from tests.ranges import assert_in_range, exact, scattered


@pytest.fixture(autouse=True)
def _precise(x64):
    with mp.workprec(120):
        yield


def derivative(x, *by):
    """Of the product along the last axis, by the factors at these places."""
    others = [x[..., i] for i in range(x.shape[-1]) if i not in by]
    depends = len(set(by)) == len(by) and all(i < x.shape[-1] for i in by)
    return math.prod(others, start=np.full(x.shape[:-1], mp.mpf(depends)))


def derivatives(x, order, length=None):
    places = list(itertools.product(range(x.shape[-1]), repeat=order))
    found = np.stack([derivative(x[..., :length], *by) for by in places], -1)
    return found.reshape(x.shape[:-1] + x.shape[-1:] * order)


def running(x, order):
    return np.stack([derivatives(x, order, n + 1) for n in range(x.shape[-1])], x.ndim - 1)


def factors(dtype, rows, length):
    """Many pairs are reciprocals, so that long products come back into range."""
    rng = np.random.default_rng(0)
    x = scattered(rng, (rows, length), dtype, zeros=0.1)
    half = x[::2, : length // 2]
    x[::2, length // 2 :] = np.where((abs(half) > 0) & (abs(half) < 1e36), half, 1) ** -1
    return rng.permuted(x, axis=1)


def tangent(f):
    return lambda x, dx: jax.jvp(f, (x,), (dx,))[1]


def cotangent(f):
    return lambda x, weights: jax.vjp(f, x)[1](weights)[0]


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", pytest.param("complex64", marks=pytest.mark.long)]
)
@pytest.mark.parametrize("name", ["prod", "cumprod"])
def test_values_and_first_derivatives(name, dtype):
    f, x = getattr(jaxops, name), factors(dtype, 60, 6)
    reference = derivatives if name == "prod" else running
    value, jacobian = reference(exact(x), 0), reference(exact(x), 1).reshape(60, -1, 6)
    dx, weights = (scattered(np.random.default_rng(1), y.shape, dtype) for y in (x, value))
    dx[::2], weights[::2] = 1, 1
    three = jax.jit(lambda x, dx, w: (f(x), tangent(f)(x, dx), cotangent(f)(x, w)))
    # One row at a time, so that each chooses its own path.
    found = list(map(np.stack, zip(*map(three, x, dx, weights), strict=True)))
    assert_in_range(found[0], value)
    forward, backward = jacobian * exact(dx)[:, None], jacobian * exact(weights).reshape(60, -1, 1)
    assert_in_range(found[1].reshape(60, -1), forward.sum(2), abs(forward).sum(2))
    assert_in_range(found[2], backward.sum(1), abs(backward).sum(1))


@pytest.mark.parametrize(
    ("f", "reference", "modes"),
    [
        (jaxops.prod, derivatives, (jax.jacrev, jax.jacfwd)),
        pytest.param(
            jaxops.prod, derivatives, (jax.jacfwd, jax.jacrev, jax.jacrev), marks=pytest.mark.long
        ),
        pytest.param(jaxops.cumprod, running, (jax.jacrev, jax.jacrev), marks=pytest.mark.long),
        (jaxops.cumprod, running, (jax.jacfwd, jax.jacfwd)),
    ],
)
def test_higher_derivatives(f, reference, modes):
    x = factors("float64", 20, 6)
    for mode in modes:
        f = mode(f)
    assert_in_range(jax.jit(jax.vmap(f))(x), reference(exact(x), len(modes)))


def test_axes_a_mask_and_an_initial_value():
    x = factors("float32", 30, 6)
    mask = np.array([[True, True, False]])[:, None]
    f = jax.vmap(lambda x, start: jaxops.prod(x, (0, 2), initial=start, where=mask).sum(), (1, 0))
    blocks = x.reshape(30, 2, 1, 3).swapaxes(0, 1)
    value, by_x, by_start = jax.jit(
        lambda *xs: (f(*xs), *jax.grad(lambda *xs: f(*xs).sum(), (0, 1))(*xs))
    )(blocks, x[:, 2])
    used = exact(x[:, :5])
    assert_in_range(value, derivatives(used, 0))
    found = np.array(by_x).swapaxes(0, 1).reshape(30, 6)
    assert not found[:, 2::3].any()
    found[:, 2] = by_start
    assert_in_range(found[:, :5], derivatives(used, 1))


def test_a_large_array_takes_either_path():
    rows = jax.jit(jax.vmap(lambda x: (jax.grad(jaxops.prod)(x), tangent(jaxops.prod)(x, x))))
    ordinary = np.tile(np.float32([[2, 3, 5, 7], [2, 0, 5, 7], [0, 3, 0, 7]]), 2)
    ordinary[1, 5] = 1
    for row in [ordinary[0], *factors("float32", 20, 8), np.float32([1e25, 1e-25] * 4)]:
        x = np.resize(ordinary, (LARGE // 8, 8))
        x[3] = row
        gradient, along_x = (np.asarray(y)[:4] for y in rows(x))
        assert_in_range(gradient, derivatives(exact(x[:4]), 1))
        assert_in_range(along_x, 8 * derivatives(exact(x[:4]), 0))


@pytest.mark.long
def test_a_long_run_leaves_the_range_of_float64_and_returns():
    powers = np.repeat([100, -100, -100, 100], 300)
    x = np.float32(2.0**powers)
    gradients = [jax.grad(f) for f in (jaxops.prod, lambda x: jaxops.cumprod(x)[-1])]
    products, *found = jax.jit(lambda x: [f(x) for f in (jaxops.cumprod, *gradients)])(x)
    assert_in_range(products, exact(x).cumprod(), ulps=0)
    np.testing.assert_array_equal(found, [1 / x] * 2)


def test_the_gradient_beside_special_values():
    x = np.float64(list(itertools.product([0, -2, np.inf, np.nan], repeat=3)))
    with np.errstate(invalid="ignore"):
        expected = np.roll(x, 1, 1) * np.roll(x, 2, 1)
    np.testing.assert_array_equal(jax.jit(jax.vmap(jax.grad(jaxops.prod)))(x), expected)


def test_a_running_sum_comes_back_into_range():
    x = jnp.array([1e308, 1e308, -1e308, -1e308, 2])
    assert jaxops.cumsum(x).tolist() == [1e308, np.inf, 1e308, 0, 2]
