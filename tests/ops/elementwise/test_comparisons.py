"""The edges of comparisons, extrema, logic and the checks of whole arrays."""

import itertools
import operator

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from tests.support import assert_identical, assert_right

f32 = np.float32
INF, NAN = np.inf, np.nan
RELATIONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_subnormals_count_beside_a_constant(dtype, x64):
    """A compiler that knows one operand can turn a test of bits back into one of floats."""
    x = samples.special_values(dtype)
    names = (*RELATIONS, "maximum", "minimum", "logical_or", "fmod", "floor_divide")
    calls = list(itertools.product(names, (1, -1)))
    # A program each: XLA takes two kernels for one if their constants are the same once flushed.
    for c in x[:2]:

        def run(x, c=c):
            x = jaxops.negative(jaxops.negative(x))
            return [getattr(jaxops, name)(*(x, c)[::order]) for name, order in calls]

        for (name, order), result in zip(calls, jax.jit(run)(x), strict=True):
            assert_right(INFOS[name], *(x, np.full_like(x, c))[::order], actual=result)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_subnormals_count_when_relations_to_zero_are_joined(dtype, x64):
    x = samples.special_values(dtype)
    joins = (operator.and_, operator.or_, operator.xor)
    calls = list(itertools.product(joins, itertools.combinations(RELATIONS, 2)))

    def run(library, x):
        return [join(*(getattr(library, name)(x, 0) for name in pair)) for join, pair in calls]

    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(jax.jit(run, static_argnums=0)(jaxops, x), run(np, x))


@pytest.mark.parametrize("types", [("int32", "uint32"), ("uint64", "int8"), ("uint8", "int16")])
def test_integers_of_two_types_are_compared_by_value(types):
    x, y = np.meshgrid(*map(samples.special_values, types))
    with jax.enable_x64("uint64" in types):
        results = jax.jit(lambda x, y: [getattr(jaxops, name)(x, y) for name in RELATIONS])(x, y)
    for name, result in zip(RELATIONS, results, strict=True):
        assert_identical(result, getattr(np, name)(x, y))


def test_python_integers_are_not_wrapped():
    x = np.uint8([0, 44, 255])
    assert not jaxops.equal(x, 300).any()
    assert jaxops.greater(x, -1).all()
    assert_identical(jaxops.clip(x, -1, 300), x)
    assert_identical(jaxops.clip(x, max=100), np.uint8([0, 44, 100]))
    assert not jaxops.left_shift(x, 256).any()
    assert_identical(jaxops.right_shift(np.int8([-5, 5]), 257), np.int8([-1, 0]))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_gradients_at_ties(dtype):
    x = np.array([-1, -1e-40, -0.0, 1e-40, 1, 2, NAN], jnp.dtype(dtype))
    derivatives = [
        (lambda x: jaxops.maximum(x, 0), [0, 0, 0.5, 1, 1, 1, 0]),
        (lambda x: jaxops.minimum(0, x), [1, 1, 0.5, 0, 0, 0, 0]),
        (lambda x: jaxops.maximum(x, x), [1, 1, 1, 1, 1, 1, 0]),
        (lambda x: jaxops.clip(x, 0, 1), [0, 0, 0.5, 1, 0.5, 0, 0]),
        (lambda limit: jaxops.clip(1, max=limit), [1, 1, 1, 1, 0.5, 0, 0]),
        (jaxops.abs, [-1, -1, 0, 1, 1, 1, NAN]),
        (jaxops.negative, [-1] * 7),
        (jaxops.nan_to_num, [1, 1, 1, 1, 1, 1, 0]),
        (lambda x: jaxops.where(x, x, 3 * x), [1, 1, 3, 1, 1, 1, 1]),
        (lambda x: jaxops.sign(x) + jaxops.floor(x) + jaxops.round(x, 1), [0] * 7),
    ]
    found = jax.jit(jax.vmap(lambda x: [jax.grad(f)(x) for f, _ in derivatives]))(x)
    np.testing.assert_array_equal(
        np.array(found, float), [derivative for _, derivative in derivatives]
    )


@pytest.mark.parametrize("shape", [(), (7,)])
def test_fused_ops_keep_short_arrays_of_bfloat16(shape):
    """With AVX512-BF16, one float comparison in scalar code can flush the operand of all."""
    x = np.resize(np.array([1e-39, -1e-39, 0, 2, NAN, -INF, 3e-40], jnp.bfloat16), shape)
    formulas = [
        lambda xp, x: xp.where(xp.isnan(x), 0, xp.sign(x)),
        lambda xp, x: xp.where(xp.isfinite(x), xp.maximum(x, 0), 1),
        lambda xp, x: xp.where(xp.equal(xp.trunc(x), x), 1, xp.negative(x)),
        lambda xp, x: xp.where(xp.isinf(x), 1, xp.greater(xp.abs(x), 0)),
        lambda xp, x: xp.equal(xp.minimum(x, 0), x),
        lambda xp, x: xp.logical_not(xp.nan_to_num(x)),
    ]
    found = jax.jit(lambda x: [f(jaxops, x) for f in formulas])(x)
    expected = [f(np, x.astype(float)) for f in formulas]
    np.testing.assert_array_equal(np.array(found, float), np.array(expected, float))


@pytest.mark.parametrize("shape", [(1,), (3,), (20, 6), (4099,)])
def test_a_condition_made_from_the_operand_keeps_its_bfloat16(shape):
    """The last few elements of a long array go through scalar code too."""
    x = np.full(shape, 3e-40, jnp.bfloat16)
    x[..., -1] = 1e-39
    formulas = [
        lambda xp, x: xp.where(x < 1, x, 2),
        lambda xp, x: xp.sign(xp.where(x > 1, 0, x)),
        lambda xp, x: xp.all(xp.where(x != 1, x, 2), -1),
        lambda xp, x: xp.all(xp.where(x != 1, x, f32(2)), -1),
        lambda xp, x: xp.all(xp.where(x == 1, f32(2), x), -1),
        lambda xp, x: xp.all(x, -1, where=x != 1),
        lambda xp, x: xp.any(x, -1, where=x != 1),
        lambda xp, x: xp.max(x, -1, where=x < 1, initial=-1),
        lambda xp, x: xp.min(x, -1, where=x < 1, initial=1),
    ]
    for formula in formulas:
        found = jax.jit(lambda x, f=formula: f(jaxops, x))(x)
        np.testing.assert_array_equal(np.array(found, float), formula(np, x.astype(float)))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_a_constant_zero_and_a_constant_subnormal_stay_apart(dtype):
    x = np.resize(np.array([1, 0, NAN], dtype), 64)
    constants = np.array([0, jnp.finfo(dtype).smallest_subnormal], dtype)

    def f(xp, x):
        chosen = [xp.where(x > 0.5, x, c) for c in constants]
        return chosen + [xp.where(xp.isnan(x), c, x) for c in constants]

    with jax.enable_x64(dtype == "float64"):
        found = jax.jit(lambda x: f(jaxops, x) + [jaxops.nan_to_num(x, nan=c) for c in constants])(
            x
        )
    with np.errstate(invalid="ignore"):
        expected = f(np, x)
    assert [np.asarray(y).tobytes() for y in found] == [
        y.tobytes() for y in expected + expected[2:]
    ]


def test_where_alone_gives_indices():
    x = f32([0, 1e-40, -0.0, NAN])
    assert_identical(jaxops.where(x)[0], np.int32([1, 3]))
    padded = jax.jit(lambda x: jaxops.where(x, size=3, fill_value=-1))(x)
    assert_identical(padded[0], np.int32([1, 3, -1]))


def test_where_is_routed_by_its_choices():
    with jaxops.target("ascend310p", on_fallback="error"), jax.numpy_dtype_promotion("strict"):
        assert jaxops.where(np.array(True), np.float16(1), 2) == 1


def test_checks_see_64_bits_with_x64_off():
    x, y = np.array([1 + 2.0**-40]), np.array([1.0])
    assert not jaxops.array_equal(x, y)
    assert not jaxops.approximate_equal(x, y, 1e-13).any()
    assert jaxops.data_compare(x, y, 0, 1e-13) == 1
    assert jaxops.non_finite_check([np.array(1e300)]) == 0


def test_array_equal():
    assert not jaxops.array_equal(np.ones(2, f32), np.ones((1, 2), f32))
    assert not jaxops.array_equal(f32(1e-40), f32(0))
    assert jaxops.array_equal(f32(-0.0), np.int32(0))
    for whole in (2**24 + 1, 2**31 - 1):
        assert not jaxops.array_equal(np.int32(whole), f32(whole))


def test_approximate_equal_is_strict_and_takes_a_traced_tolerance():
    x = f32([0, 1e-40, 0.5, NAN])
    for tolerance in (0.0, 1e-40, 2e-40, 0.5, INF):
        for op in (jaxops.approximate_equal, jax.jit(jaxops.approximate_equal)):
            assert_identical(op(x, 0, tolerance), x < f32(tolerance))


def test_data_compare_counts_across_runs():
    x, y = np.random.default_rng(0).normal(size=(2, 3, 50_000)).astype(f32)
    x[0, :3], y[0, 2:5] = [NAN, INF, INF], [INF, -INF, NAN]
    with np.errstate(invalid="ignore"):
        expected = f32(np.sum(np.abs(x - y) > 0.5 + 0.25 * np.abs(y)))
    for op in (jaxops.data_compare, jax.jit(jaxops.data_compare)):
        assert_identical(op(x, y, 0.5, 0.25), expected)


def test_non_finite_check_of_a_tree():
    tree = {"w": jnp.ones((2, 2), "bfloat16"), "steps": [np.int32(3), None, f32([])]}
    assert_identical(jaxops.non_finite_check(tree), f32(0))
    assert_identical(jaxops.non_finite_check(tree, np.float16(NAN)), f32(1))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "where: one of the two", lambda x: jaxops.where(x, x)),
        (ValueError, "where: `size`", lambda x: jaxops.where(x, x, x, size=1)),
        (ValueError, "where: shapes", lambda x: jaxops.where(jnp.ones(3), x, x)),
        (TypeError, "where: takes arrays", lambda x: jaxops.where([True, False], x, x)),
        (ValueError, "data_compare: the shapes", lambda x: jaxops.data_compare(x, x[0])),
        (ValueError, "data_compare: rtol is nan", lambda x: jaxops.data_compare(x, x, rtol=NAN)),
        (ValueError, "approximate_equal: tol", lambda x: jaxops.approximate_equal(x, x, -1)),
        (TypeError, "approximate_equal: tol", lambda x: jaxops.approximate_equal(x, x, "1")),
        (TypeError, "non_finite_check: .* no array", lambda x: jaxops.non_finite_check([])),
    ],
)
def test_bad_input(error, message, call):
    with pytest.raises(error, match=f"^{message}"):
        call(jnp.ones(2))
