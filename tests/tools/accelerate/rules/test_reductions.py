import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxops.core import compat
from tests.support import examples
from tests.tools.accelerate.rules.support import assert_same, both, floats, seeds, tied

FOLDS = "reduce" if compat.BARRIER_ENDS_A_FUSION else None

# Each keeps a shape, by way of ops that a rewrite may replay on a part.
STEPS = [
    lambda x, axis: x * 2 - 1,
    lambda x, axis: jnp.where(x > 0, x, -x),
    lambda x, axis: x + lax.slice_in_dim(x, 0, 1, axis=axis),
    lambda x, axis: x + lax.broadcasted_iota(np.int32, x.shape, axis).astype(x.dtype) % 2,
    lambda x, axis: jnp.moveaxis(jnp.moveaxis(x, axis, 0) + 1, 0, axis),
    lambda x, axis: (jnp.expand_dims(x, axis) + 1).squeeze(axis),
    lambda x, axis: (x.reshape(1, *x.shape) - 1).reshape(x.shape),
    lambda x, axis: (x.ravel() - 1).reshape(x.shape),
    lambda x, axis: jnp.concatenate(jnp.split(x, [1], axis)[::-1], axis),
    lambda x, axis: jnp.stack(
        [-y for y in jnp.unstack(x, axis=np.argmin(x.shape))], np.argmin(x.shape)
    ),
    lambda x, axis: jnp.take(x, np.arange(x.shape[axis])[::-1], axis),
    lambda x, axis: jnp.take_along_axis(x, (x > 0).astype(np.int32), axis),
]
chains = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 2)), max_size=4)


def through(chain, x):
    for step, axis in chain:
        x = step(x, axis)
    return x


@examples(12)
@given(
    seeds,
    st.permutations([2, 3, 700]),
    st.sampled_from(["sum", "prod", "max", "min", "any", "all"]),
    floats | st.just("int32"),
    st.sampled_from([[2], [3], [2, 3]]),
    chains,
)
def test_short_axes(seed, shape, name, dtype, lengths, chain):
    axes = tuple(map(shape.index, lengths))

    def function(x):
        return getattr(jnp, name)(through(chain, x), axes)

    x = tied(seed, shape, dtype, special=0 if name in ("max", "min") else 0.02)
    op = None if chain and dtype == "bfloat16" else "reduce"  # which may be left for its accuracy
    assert_same(op, function, x, signed_zeros=name == "sum")


@pytest.mark.parametrize("name", ["max", "min"])
def test_an_extreme_keeps_its_nan(name):
    x = tied(0, (2000, 3), "float32", special=0.2)
    ours, _ = both("reduce", lambda x: getattr(jnp, name)(x, 1), x)
    np.testing.assert_array_equal(ours, getattr(np, name)(x, 1))


@examples(4)
@given(seeds, st.integers(2, 4), st.sampled_from([0, 1, (0, 1)]), st.sampled_from(["sum", "max"]))
def test_few_columns(seed, columns, axes, name):
    def function(p):
        return getattr(p[:, None] * p[None, 1:], name)(axes)

    p = tied(seed, (70, columns), "float32", special=0)
    np.testing.assert_array_equal(
        assert_same("reduce", function, p, signed_zeros=False), function(p)
    )


@examples(4)
@given(seeds, st.integers(4096, 9000), st.sampled_from([(1,), (0, 1)]), st.sampled_from(STEPS[:4]))
def test_folds_in_a_loop(seed, length, axes, step):
    def function(xs):
        return lax.map(lambda x: [f(step(x, 1), axes) for f in (jnp.sum, jnp.min)], xs)

    assert_same(FOLDS, function, tied(seed, (2, 1, length), "float32", 0), signed_zeros=False)


@examples(4)
@given(
    seeds,
    st.integers(512, 600),
    st.sampled_from([0, 1, None]),
    st.sampled_from(["float32", "int32"]),
)
def test_folds_of_a_masked_operand(seed, length, axis, dtype):
    def function(xp, x):
        return xp.where(x > 0, x * x, -1).sum(axis), (x < 0).sum(axis), (x == 3).all(axis)

    x = tied(seed, (length, 513), dtype, 1e-4)
    ours = assert_same(FOLDS, lambda x: function(jnp, x), x)
    np.testing.assert_array_equal(ours, function(np, x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(1000, 8), (1, 5000), (1, 30000)])
def test_a_sum_is_as_accurate(shape, dtype):
    xs = np.random.default_rng(0).random((200, *shape)).astype(dtype)
    exact = xs.astype(np.longdouble).sum(2)
    found = both(FOLDS, lambda xs: lax.map(lambda x: x.sum(1), xs), xs)
    ours, theirs = (math.sqrt(np.mean((y / exact - 1) ** 2)) / np.finfo(dtype).eps for y in found)
    assert ours <= 1.05 * theirs


def test_a_sum_of_bfloat16_products_is_as_accurate():
    x = np.random.default_rng(0).random(2**14).astype(jnp.bfloat16)
    exact = (x.astype(float) ** 2).reshape(-1, 4).sum(1)
    found = both(None, lambda x: (x * x).reshape(-1, 4).sum(1, dtype="float32"), x)
    ours, theirs = (abs(y / exact - 1).max() for y in found)
    assert ours <= theirs + np.finfo(np.float32).eps


def test_a_maximum_and_its_readers_see_one_rounding():
    """A fused multiply-add in `a * b - max` alone would overflow the exponential."""
    a, b = np.random.default_rng(0).uniform(1e5, 1e6, (2, 2000, 4)).astype(np.float32)

    def function(a, b):
        return jax.nn.softmax(a * b), jax.grad(lambda a: (a * b + b).max(1).sum())(a)

    (shares, slopes), _ = both("reduce", function, a, b)
    np.testing.assert_array_equal(shares, a * b == (a * b).max(1, keepdims=True))
    assert np.isfinite(slopes).all()


@examples(12)
@given(
    seeds,
    st.integers(2, 16) | st.just(40),
    st.integers(0, 1),
    st.sampled_from(["argmax", "argmin"]),
    floats | st.sampled_from(["int32", "uint8", "bool"]),
)
def test_argmax(seed, length, axis, name, dtype):
    x = np.moveaxis(tied(seed, (length, 2100), dtype, special=0.1), 0, axis)
    op = "argmax" if length <= 16 else None
    ours = assert_same(op, lambda x: getattr(jnp, name)(jnp.where(x > 2, x, x), axis), x)
    np.testing.assert_array_equal(ours, getattr(np, name)(x.astype(float), axis))
