"""No integer passes through a float, or through a promotion that wraps it."""

import itertools
import math
import operator
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxops
from jaxops.opinfo import samples
from tests.support import run_as_on

# Each in Python's own integers, with a divisor of zero as NumPy has it.
BINARY = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "greater_equal": operator.ge,
    "maximum": max,
    "minimum": min,
    "floor_divide": lambda x, y: x // y if y else 0,
    "remainder": lambda x, y: x % y if y else 0,
    "fmod": lambda x, y: (abs(x) % abs(y) * (-1 if x < 0 else 1)) if y else 0,
    "gcd": math.gcd,
}
RELATIONS = list(BINARY)[:4]


def edges(dtype):
    more = [v for v in (7, 100, 200, 300, 2**24, 2**24 + 1, 2**53 + 1) if v <= np.iinfo(dtype).max]
    return np.append(samples.special_values(dtype), np.array(more, dtype))


def assert_as_in_python(names, results, xs, ys):
    """A result that its dtype does not hold wraps."""
    for name, result in zip(names, results, strict=True):
        exact = [BINARY[name](x, y) for x, y in zip(xs, ys, strict=True)]
        if result.dtype != bool:
            exact = np.array([v % 2**64 for v in exact], np.uint64).astype(result.dtype).tolist()
        assert result.tolist() == exact, name


@pytest.mark.parametrize("types", [("int32", "uint32"), ("uint32", "int8")])
def test_integers_of_two_types(types):
    x, y = (grid.ravel() for grid in np.meshgrid(*map(edges, types)))
    results = jax.jit(lambda x, y: [getattr(jaxops, name)(x, y) for name in BINARY])(x, y)
    assert_as_in_python(BINARY, results, x.tolist(), y.tolist())


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint32"])
def test_a_python_integer_that_the_array_does_not_hold(dtype):
    x = edges(dtype)
    run = jax.jit(lambda x, n: [getattr(jaxops, name)(x, n) for name in BINARY])
    for n in (300, -3, -300, 256):
        assert_as_in_python(BINARY, run(x, n), x.tolist(), [n] * x.size)
        np.testing.assert_allclose(jaxops.divide(x, n), x / np.float64(n), rtol=1e-6)


def compare_and_search(x, y, a, v):
    places = [jaxops.searchsorted(a, v, side) for side in ("left", "right")]
    return [getattr(jaxops, name)(x, y) for name in RELATIONS], *places


@pytest.mark.parametrize(
    "types",
    [("int32", "float32"), ("uint32", "bfloat16"), ("int64", "float64"), ("int16", "float16")],
)
def test_an_integer_and_a_float_are_compared_and_searched_by_value(types):
    integers = np.sort(edges(types[0]))
    with np.errstate(over="ignore"):
        floats = np.append(integers.astype(float), [0.5, -0.5, np.inf, -np.inf])
        floats = np.sort(floats.astype(jnp.dtype(types[1])).astype(float)).astype(
            jnp.dtype(types[1])
        )
    with jax.enable_x64("int64" in types):
        for a, v in ((integers, floats), (floats, integers)):
            x, y = (grid.ravel() for grid in np.meshgrid(a, v))
            results, *places = jax.jit(compare_and_search)(x, y, a, v)
            assert_as_in_python(RELATIONS, results, x.tolist(), y.tolist())
            for found, before in zip(places, (operator.lt, operator.le), strict=True):
                exact = [sum(before(p, q) for p in a.tolist()) for q in v.tolist()]
                assert found.tolist() == exact


def test_python_numbers_are_searched_for_and_compared_by_value():
    a = np.uint8([10, 100, 200, 255])
    assert [jaxops.searchsorted(a, v) for v in (300, -1, 100.5, np.nan)] == [4, 0, 2, 4]
    assert jaxops.searchsorted(np.int32([-1, 5]), np.uint32([2**32 - 1, 0])).tolist() == [2, 1]
    x = np.int32([2**24, 2**24 + 1])
    assert jaxops.equal(x, 2.0**24 + 1).tolist() == jaxops.greater(x, 2.0**24).tolist() == [0, 1]
    assert jaxops.searchsorted(x, 2.0**24 + 1) == 1
    assert jaxops.approximate_equal(x, np.float32(2**24)).tolist() == [True, False]
    assert jaxops.clip(np.int32([-1, 5]), max=np.uint32(2**32 - 1)).tolist() == [-1, 5]


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
@given(data=st.data(), endpoint=st.booleans())
def test_linspace_is_the_floor_of_the_exact_point(dtype, data, endpoint):
    info = np.iinfo(dtype)
    ends = st.sampled_from([info.min, info.max, 0]) | st.integers(info.min, info.max)
    start, stop = data.draw(ends), data.draw(ends)
    with jax.enable_x64(info.bits == 64):
        found = jaxops.linspace(start, stop, 8, endpoint, dtype=dtype).tolist()
    assert found == [math.floor(start + Fraction(stop - start, 8 - endpoint) * i) for i in range(8)]


def test_linspace_of_many_integers_and_of_floats_that_are_integers():
    def many(stop):
        return jaxops.linspace(0, stop, 10**6, dtype="int32")

    exact = np.arange(10**6) * (2**31 - 1) // (10**6 - 1)
    for found in (many(2**31 - 1), run_as_on("tpu", many, np.int32(2**31 - 1))):
        np.testing.assert_array_equal(found, exact)
    assert jaxops.linspace(0.0, 2.0**31 - 1, 2, dtype="int32").tolist() == [0, 2**31 - 1]
    assert jaxops.linspace(0.5, 2.0**30, 3, dtype="int32")[1] == 2**29
    assert jaxops.linspace(2**30, 2**30 + 3, 4, retstep=True)[1] == 1


def test_arange_counts_in_integers(x64):
    for bounds in [(0, 2**58 + 1, 2**57), (2**60, 2**60 + 3), (2**62 + 1, -(2**62), -(2**61))]:
        assert jaxops.arange(*bounds).tolist() == list(range(*bounds))
        assert jaxops.arange(*bounds, dtype=float).size == len(range(*bounds))


@pytest.mark.parametrize("mode", ["mean", "median", "linear_ramp"])
def test_padding_large_integers(mode):
    x = np.int32([[2**24 + 1, 2**24 + 3], [2**30 + 1, 2**30 + 7]])
    np.testing.assert_array_equal(jaxops.pad(x, 2, mode), np.pad(x, 2, mode))


def test_histogram_of_large_integers():
    x = 2**30 + np.int32([0, 1, 1, 2, 5, 9, 10])
    calls = [(5,), (2, (2**30, 2**30 + 4)), (2**30 + np.array([0, 1, 2, 9]),)]
    for call, traced in itertools.product(calls, (False, True)):

        def count(x, call=call):
            return jaxops.histogram(x, *call)[0]

        assert (jax.jit(count) if traced else count)(x).tolist() == np.histogram(x, *call)[
            0
        ].tolist()


def test_arguments_beside_the_operands_do_not_wrap():
    x = np.int8([-5, 100])
    assert [jaxops.min(x[1:], initial=v) for v in (np.inf, 1000.0, 300, 7.5)] == [100, 100, 100, 7]
    assert jaxops.max(x[:1], initial=-np.inf) == -5
    assert jaxops.max(np.uint8([1]), initial=-1) == 1
    assert jaxops.eye(200, k=np.int8(100)).sum() == 100
    y = np.arange(21).reshape(3, 7)
    for axis in (None, -1, (0, 1)):
        expected = np.roll(y, 3 * 10**9 + 1, axis)
        np.testing.assert_array_equal(jaxops.roll(y, jnp.uint32(3 * 10**9 + 1), axis), expected)


def test_large_integers_are_not_rounded_before_they_cancel():
    assert jaxops.mean(np.int32([2**30 + 1, -(2**30)])) == 0.5
    assert jaxops.var(np.int32([2**30, 2**30 + 2]), mean=np.int32([2**30 + 1])) == 1
    assert not jaxops.equal(jnp.full(2, 2**24 + 1), np.float32(2**24)).any()
    assert not jaxops.array_equal(jnp.asarray(2**24 + 1), np.float32(2**24))
