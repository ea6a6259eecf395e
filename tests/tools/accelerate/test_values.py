"""An accelerated program gives what the original gives."""

from functools import partial

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxops import accelerate
from jaxops.jaxpr.primitives import facts
from jaxops.opinfo.errors import identical, ulps
from jaxops.tools.accelerate.candidates import CANDIDATES
from tests.support import examples
from tests.tools.accelerate.support import assert_close, data, installed, kernels, reported

ELEMENTWISE = [
    name for name in facts()["elementwise"] if name in CANDIDATES and hasattr(lax, f"{name}_p")
]


def assert_identical(actual, expected):
    for a, b in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert a.dtype == b.dtype
        assert identical(np.asarray(a), np.asarray(b)).all()


@pytest.mark.usefixtures("winning")
def test_each_elementwise_primitive_gets_its_own_kernel():
    def every(x, y):
        operands = {"atan2": (x, y), "pow": (x, y), "rem": (x, y), "acosh": (x + 1,)}
        operands["zeta"] = (x + 2, y)
        return {name: getattr(lax, name)(*operands.get(name, (x,))) for name in ELEMENTWISE}

    x, y = data(high=0.9), data(seed=1)
    assert len(kernels(accelerate(every), x, y)) == len(ELEMENTWISE)
    assert_close(accelerate(every)(x, y), jax.jit(every)(x, y))


def awkward(shape, dtype):
    """Ties, and for floats both zeros, both infinities and NaNs of both signs."""
    values = [0, 1, 2, 3, 100]
    if dtype[0] != "u":
        values += [-1, -7] + [-0.0, np.inf, -np.inf, np.nan, -np.nan] * ("float" in dtype)
    x = np.random.default_rng(0).choice(values, shape)
    x[::2] = np.nan_to_num(x[::2], posinf=5, neginf=-5)  # a NaN would decide every row
    return x.astype(dtype)


def exact_ops(x, axis):
    index = lax.broadcasted_iota(np.int32, x.shape, axis)
    return [
        lax.sort(x, axis),
        lax.sort([x, index], axis),
        lax.sort([x, x[::-1, ::-1], index], axis, num_keys=2),
        lax.top_k(jnp.moveaxis(x, axis, -1), 5),
        lax.argmax(x, axis, np.int16),
        lax.argmin(x, axis, np.uint32),
        lax.cummax(x, axis, reverse=True) + 1,  # which zero is the greater is unspecified
        lax.cummin(x, axis) + 1,
    ]


@pytest.mark.usefixtures("winning")
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((16, 12), 1, "float32"),
        ((16, 12), 0, "uint32"),
        *(
            pytest.param(shape, axis, dtype, marks=pytest.mark.long)
            for shape, axis, dtype in [
                ((64, 300), 1, "float32"),
                ((300, 64), 0, "float64"),
                ((64, 300), 1, "bfloat16"),
                ((300, 64), 0, "int64"),
            ]
        ),
    ],
)
def test_ties_and_nans_keep_their_order(shape, axis, dtype):
    with jax.enable_x64(dtype.endswith("64")):
        x, function = awkward(shape, dtype), partial(exact_ops, axis=axis)
        fast = accelerate(function)
        assert reported(fast, x) == {"sort", "top_k", "argmax", "argmin", "cummax", "cummin"}
        assert_identical(fast(x), jax.jit(function)(x))


@pytest.mark.usefixtures("winning")
@pytest.mark.parametrize("reverse", [False, True])
def test_scans_run_the_same_way(reverse):
    def scans(x, n):
        floats = [f(x, 0, reverse) for f in (lax.cumsum, lax.cumprod, lax.cumlogsumexp)]
        return [*floats, lax.cumsum(n, 0, reverse)]

    x, n = data((16, 4)), np.full(64, 2**30, np.int32)
    assert len(reported(accelerate(scans), x, n)) == 3
    assert_close(accelerate(scans)(x, n), jax.jit(scans)(x, n))


def test_a_bound_mends_subnormals_and_takes_our_derivatives():
    assert accelerate(jnp.log, max_ulp=1)(np.float32(2.0**-140)) == pytest.approx(-140 * np.log(2))
    x = np.float32(12)  # JAX's `1 - tanh(x)**2` is 0 here
    slope = jax.grad(accelerate(jnp.tanh, max_ulp=1))(x)
    assert slope == pytest.approx(float(mpmath.sech(12) ** 2), rel=1e-6, abs=0)


@pytest.mark.parametrize("max_ulp", [0.5, 1, 4])
def test_a_bound_is_kept_at_any_size(max_ulp):
    names = ["tanh", "arctan", "exp", "sin", "log1p"]
    x = np.concatenate([data(2000, low=-0.9, high=20), np.float32([1e-41, -1e-39])])
    results = accelerate(lambda x: [getattr(jnp, n)(x) for n in names], max_ulp=max_ulp)(x)
    for name, result in zip(names, results, strict=True):
        assert ulps(np.asarray(result), getattr(np, name)(x.astype(float))).max() <= max_ulp


# Random programs. Each step keeps an array of one shape near [-1, 1], and is continuous.

STEPS = [
    lambda x: jnp.tan(x / 2),
    lambda x: jnp.arctan2(x, 2 + x[::-1]),
    lambda x: (1.5 + jnp.sin(x)) ** (x / 3) - 1,
    lambda x: jnp.sort(x, axis=0),
    lambda x: jnp.cumsum(x, axis=1) / x.shape[1],
    lambda x: lax.cummax(x, axis=1),
    lambda x: jnp.log1p(x * x) - jnp.tanh(x.mean()),
    lambda x: jnp.asinh(x.T).T,
]


def with_custom_jvp(f):
    g = jax.custom_jvp(f)
    g.defjvp(lambda x, dx: (g(*x), 2 * jax.jvp(f, x, dx)[1]))
    return g


def with_custom_vjp(f):
    g = jax.custom_vjp(f)
    g.defvjp(lambda x: (f(x), x), lambda x, dy: (-jax.vjp(f, x)[1](dy)[0],))
    return g


WRAPPERS = [
    jax.jit,
    jax.checkpoint,
    with_custom_jvp,
    lambda f: lambda x: lax.scan(lambda c, _: (f(c), None), x, length=2)[0],
    lambda f: lambda x: lax.cond(x.size > jnp.abs(x[0, 0]), f, jnp.negative, x),
    lambda f: lambda x: jax.vmap(f, 1, 2)(jnp.stack([x, x / 2], 1)).mean(2),
]


def extend(programs):
    return st.one_of(
        st.builds(lambda wrap, f: wrap(f), st.sampled_from(WRAPPERS), programs),
        st.builds(lambda f, g: lambda x: g(f(x)), programs, programs),
        st.builds(lambda f, g: lambda x: (f(x) - g(x)) / 2, programs, programs),
    )


def loss(f):
    return lambda x: (f(x) * np.linspace(-1, 1, x.size).reshape(x.shape)).sum()


def check_program(program, outermost, shape, max_ulp, seed):
    """In float64, where no rounding is likely to change the order of two elements."""
    program = outermost(program)
    with jax.enable_x64(True), installed():
        x, fast = data(shape, "float64", -1, 1, seed), partial(accelerate, max_ulp=max_ulp)
        assert kernels(fast(program), x) == reported(fast(program), x)
        expected = jax.jit(jax.value_and_grad(loss(program)))(x)
        if seed % 2:
            actual = fast(jax.value_and_grad(loss(program)))(x)
        else:
            actual = jax.jit(jax.value_and_grad(fast(loss(program))))(x)
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12)


random_programs = given(
    st.recursive(st.sampled_from(STEPS), extend, max_leaves=4),
    st.sampled_from([jax.jit, with_custom_vjp]),
    st.sampled_from([(8, 8), (3, 2), (9, 16)]),
    st.sampled_from([None, 1]),
    st.integers(0, 99),
)


@examples(3)
@random_programs
def test_a_few_random_programs(program, outermost, shape, max_ulp, seed):
    check_program(program, outermost, shape, max_ulp, seed)


@pytest.mark.long
@random_programs
def test_random_programs(program, outermost, shape, max_ulp, seed):
    check_program(program, outermost, shape, max_ulp, seed)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("ends", [False, True])
def test_subnormals_tie_with_zero_as_in_jax(winning, dtype, ends):
    def function(x):
        if ends:
            return jnp.argsort(x)[:, :9], jax.vmap(jnp.searchsorted)(jnp.sort(x), x)
        return jnp.sort(x), jnp.argsort(x), x.argmax(1), (-x).argmin(1)

    x = np.random.default_rng(0).choice([0, -1e-39, 1e-39, 2e-39, -1], (40, 256))
    x = x.astype(jnp.dtype(dtype))
    assert "sort" in kernels(accelerate(function), x)
    assert_identical(accelerate(function)(x), jax.jit(function)(x))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("name", ["exp", "tan", "cbrt", "cumsum"])
@pytest.mark.parametrize("chained", [False, True])
def test_a_half_type_is_rounded_no_more_often_than_by_jit(winning, name, dtype, chained):
    def function(xp, x):
        op = getattr(xp, name)
        return (op(x * 0.75) * x if chained else op(x)).astype("float32")

    x, program = data(4096, jnp.dtype(dtype)), partial(function, jnp)
    exact = function(np, x.astype(float))
    assert name in kernels(accelerate(program), x)
    ours, theirs = (abs(f(x) / exact - 1).max() for f in (accelerate(program), jax.jit(program)))
    assert ours <= theirs + np.finfo(np.float32).eps
