"""Sorts with payloads, against `lax.sort`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxops.kernels.sorting.sort import argsort, sort, sort_operands, top_k


def tied(dtype, shape, rng):
    """Few distinct values, among them both zeros and both NaNs."""
    values = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, -1, 2.5, -300])
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return rng.choice(values, (*shape, 2)).astype(jnp.finfo(dtype).dtype).view(dtype)[..., 0]
    if jnp.issubdtype(dtype, jnp.floating):
        return rng.choice(values, shape).astype(dtype)
    return rng.integers(-5, 5, shape).astype(dtype)


def any_bits(dtype, shape, rng):
    size = np.prod(shape) * jnp.dtype(dtype).itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


@pytest.mark.parametrize(
    ("keys", "payloads", "shape", "axis"),
    [
        (["float32"], [], (20_011,), 0),
        (["float32"], [], (131, 129), 1),
        (["float32"], [], (3301, 5), 1),
        (["bfloat16"], [], (3, 50), 1),
        (["uint32"], ["int32"], (20_011,), 0),
        (["float32"], ["float32", "float16", "bfloat16"], (131, 129), 0),
        (["bool", "float64"], ["int8"], (3, 5501), 1),
        (["complex64"], ["complex64"], (2, 40, 3), 1),
    ],
)
def test_sort_operands_gives_the_bits_of_lax_sort(keys, payloads, shape, axis, x64):
    rng = np.random.default_rng(0)
    operands = [tied(jnp.dtype(dtype), shape, rng) for dtype in keys]
    operands += [any_bits(dtype, shape, rng) for dtype in payloads]
    found = jax.jit(partial(sort_operands, axis=axis, num_keys=len(keys)))(*operands)
    index = np.indices(shape)[axis]
    order = np.asarray(lax.sort([*operands[: len(keys)], index], axis, num_keys=len(keys))[-1])
    for actual, x in zip(found, operands, strict=True):
        assert np.asarray(actual).tobytes() == np.take_along_axis(x, order, axis).tobytes()


def test_the_derivative_follows_the_order():
    keys, values = np.random.default_rng(0).integers(0, 5, (2, 30)).astype(np.float32)

    def gradients(sort):
        return jax.grad(lambda *xs: sum(y @ jnp.arange(30.0) for y in sort(*xs)), (0, 1))

    np.testing.assert_array_equal(
        gradients(partial(sort_operands, axis=0, num_keys=1))(keys, values),
        gradients(lambda *xs: lax.sort(xs))(keys, values),
    )


# Each size is that of another algorithm: ranks, the network in one block or several, and radix.
SHAPES = [((2, 7, 1201), 1), ((1000, 17), 0), ((523, 33), 1), ((1025, 17), 0), ((20_011,), 0)]
DTYPES = ["float32", "float64", "uint64", "int64", "uint32", "int8", "bool"]


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "descending"),
    [
        pytest.param(*case, dtype, (i + j) % 2, marks=[pytest.mark.long] * (j != i % 3))
        for i, case in enumerate(SHAPES)
        for j, dtype in enumerate(DTYPES)
    ],
)
def test_large_sorts_are_stable_and_keep_every_bit(shape, axis, dtype, descending, x64):
    rng = np.random.default_rng(0)
    inputs = [tied(jnp.dtype(dtype), shape, rng), np.ones(shape, dtype)]
    if dtype != "bool":
        x = any_bits(dtype, shape, rng)
        bits = x.view(f"u{x.itemsize}")
        low, apart = (bits >> 3 * x.itemsize).view(dtype), (bits & ~(~bits.dtype.type(0) >> 1) | 1)
        inputs += [x, np.where(x == x, x, x.dtype.type(1)), low, apart.view(dtype)]
    both = jax.jit(lambda x: (sort(x, axis, descending), argsort(x, axis, descending)))
    for x in inputs:
        ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
        order = np.argsort(-ranks if descending else ranks, axis, kind="stable")
        values, found = both(x)
        np.testing.assert_array_equal(found, order)
        assert np.asarray(values).tobytes() == np.take_along_axis(x, order, axis).tobytes()


def test_the_loops_of_the_radix_sort_are_compiled():
    """A loop that is dispatched step by step would be slower than XLA's own sort."""
    text = jax.jit(partial(argsort, axis=0, descending=False)).lower(np.ones(2**14, np.float32))
    text = text.compile().as_text()
    assert text.count(" while(") - text.count("xla_cpu_small_call") <= 1  # that over the passes


@pytest.mark.parametrize(
    ("shape", "axis", "k", "dtype", "smallest"),
    [
        ((2**17 + 3,), 0, 50, "float32", False),  # a tournament
        ((4099, 33), 0, 9, "int32", True),  # insertion
        ((33, 523), 1, 9, "int32", False),  # XLA's own
        ((3301, 5), 1, 2, "float32", True),  # a sort
        ((20_011,), 0, 3, "float64", False),
    ],
)
def test_each_form_of_top_k(shape, axis, k, dtype, smallest, x64):
    rng = np.random.default_rng(0)
    x = any_bits(dtype, shape, rng)
    limits = [np.full(shape, limit, dtype) for limit in (-(2**31), 2**31 - 1)]
    ramp = np.indices(shape)[axis].astype(dtype)
    select = jax.jit(partial(top_k, k=k, axis=axis, smallest=smallest))
    for data in (x, np.where(x == x, x, 0), tied(x.dtype, shape, rng), ramp, -ramp, *limits):
        ranks = np.unique(data, return_inverse=True)[1].reshape(shape)
        order = np.argsort(ranks if smallest else -ranks, axis, kind="stable").take(range(k), axis)
        values, index = select(data)
        np.testing.assert_array_equal(index, order)
        assert np.asarray(values).tobytes() == np.take_along_axis(data, order, axis).tobytes()
