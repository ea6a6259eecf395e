"""The incomplete beta and gamma functions and `betaln`, from their centres to their edges."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from mpmath import mp

import jaxops
from benchmarks import special as survey
from jaxops.kernels.math.function import BLOCK
from jaxops.kernels.math.incomplete import tails
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import quietly, ulps
from tests.kernels.math.test_derivatives import forward
from tests.support import assert_identical, assert_right, run_as_on

long = partial(pytest.param, marks=pytest.mark.long)
DERIVATIVE_BOUNDS = {"float32": 1, "float64": 64}


def drawn(name, dtype, count):
    """The survey's points, and as many again with parameters at the seams or of any exponent."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    *shapes, x = survey.CASES[name].points(rng, count)
    seams = [1, tails.SINGLE.large, tails.DOUBLE.large]
    extreme = survey.mixed(
        survey.decades(np.log10(float(info.smallest_subnormal)), np.log10(float(info.max))),
        lambda rng, n: rng.choice(seams, n) * rng.uniform(0.99, 1.01, n),
    )
    a, b, last = extreme(rng, count), extreme(rng, count), extreme(rng, count)
    near = a + rng.uniform(-2, 2, count) * np.sqrt(a + 1)
    with quietly():
        if name == "betainc":
            more = [a, b, np.where((near > 0) & (near < a + b), near / (a + b), 1 / (1 + last))]
        else:
            more = [a, b if name == "betaln" else np.where(near > 0, near, last)]
        return [np.append(*pair).astype(dtype) for pair in zip([*shapes, x], more, strict=True)]


def edges(arity, dtype):
    info = np.finfo(dtype)
    values = [-1, -0.0, 0, info.smallest_subnormal, 0.5, 1, info.max, np.inf, np.nan]
    return np.array(list(itertools.product(values, repeat=arity)), dtype).T


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *itertools.product(["betainc", "gammaincc"], ["float32", "float64"]),
        *(long(*case) for case in itertools.product(["betaln", "gammainc"], DERIVATIVE_BOUNDS)),
    ],
)
def test_values(name, dtype):
    op = INFOS[name]
    assert_right(op, *np.hstack([drawn(name, dtype, 30), edges(op.arity, dtype)]))


@pytest.mark.parametrize(
    ("name", "dtype", "count"),
    [
        ("gammaincc", "float32", 12),
        *(
            long(name, dtype, 100)
            for name in ("betainc", "betaln", "gammainc", "gammaincc")
            for dtype in DERIVATIVE_BOUNDS
        ),
    ],
)
def test_first_derivatives_wherever_they_are_normal(name, dtype, count, x64):
    op, info = INFOS[name], np.finfo(dtype)
    xs = drawn(name, dtype, count)
    inside = np.all([(x > 0) & (x < np.inf) for x in xs], axis=0) & ((xs[-1] < 1) | (op.arity < 3))
    xs = [x[inside] for x in xs]
    found = jax.jit(jax.vmap(jax.grad(op.function, range(op.arity))))(*xs)
    with quietly():
        exact = survey.references(survey.CASES[name].exact, xs)[1:]
    for ours, row in zip(map(np.asarray, found), exact, strict=True):
        normal = (abs(row) >= info.tiny) & (abs(row) <= info.max)
        assert normal.sum() > count / 2
        assert not np.isnan(ours).any()
        assert ulps(ours, row)[normal].max() <= DERIVATIVE_BOUNDS[dtype]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("gammaincc", [(1e-9, 0.5), (0.3, 4), (1, 1e-30), (300, 310), (1e8, 1e8 - 3e4), (50, 400)]),
        (
            "betainc",
            [(1e-9, 3, 0.1), (4, 1e-7, 0.3), (1.5, 5, 1e-30), (900, 4e6, 2e-4), (9, 8, 0.9)],
        ),
        ("betaln", [(1e-140, 1e-100), (1e9, 0.5), (1e-5, 1e30), (-2.5, 0.3), (-0.4, -1.3)]),
    ],
)
def test_second_derivatives_in_each_region(name, points, x64):
    op, xs = INFOS[name], np.array(points, float).T
    every = tuple(range(op.arity))
    found = jax.jit(jax.vmap(jax.hessian(op.function, every)))(*xs)
    for i, j in itertools.product(every, every):
        with mp.workprec(700):
            exact = [second_difference(survey.CASES[name].exact, p, i, j) for p in xs.T.tolist()]
        np.testing.assert_allclose(found[i][j], exact, rtol=1e-12)


def second_difference(function, point, i, j):
    steps, total = [mp.ldexp(point[k], -60) for k in (i, j)], 0
    for s, t in itertools.product([-1, 1], repeat=2):
        moved = list(map(mp.mpf, point))
        moved[i] += s * steps[0]
        moved[j] += t * steps[1]
        total += s * t * function(*moved)
    return float(total / (4 * steps[0] * steps[1]))


@pytest.mark.long
@pytest.mark.parametrize("dtype", DERIVATIVE_BOUNDS)
def test_derivatives_at_the_ends_are_limits(dtype, x64):
    inf, shapes = np.inf, np.array([0.5, 1, 1.5, 2, 3], dtype)
    zero, three = np.zeros_like(shapes), np.full_like(shapes, 3)

    def twice(function, *xs):
        first = forward(function, len(xs) - 1)
        return jax.jit(lambda *xs: [first(*xs), forward(first, len(xs) - 1)(*xs)])(*xs)

    close = partial(np.testing.assert_allclose, rtol=1e-6)
    close(twice(jaxops.gammainc, shapes, zero), [[inf, 1, 0, 0, 0], [-inf, -1, inf, 1, 0]])
    ends = np.append(shapes, three), np.append(three, shapes), np.append(zero, zero + 1)
    first, second = twice(jaxops.betainc, *ends)
    close(first, [inf, 3, 0, 0, 0] * 2)
    close(second, [-inf, -6, inf, 12, 0, inf, 6, -inf, -12, 0])
    a, x = np.array([[2, 2, inf, 0, -1], [0, inf, 1, 0.5, 1]], dtype)
    close(forward(jaxops.gammainc, 0)(a, x), [0, 0, 0, -scipy.special.exp1(0.5), np.nan])


@pytest.mark.long
def test_a_value_depends_neither_on_its_neighbours_nor_on_its_block():
    rng, shape = np.random.default_rng(0), (3, BLOCK + 5)
    a, x = rng.uniform(1, 20, (2, *shape)).astype(np.float32)
    alone = jaxops.gammainc(a, x)
    assert_right(INFOS["gammainc"], a, x, actual=alone)
    a[:, 0], x[:, 0] = [0.1, 1e4, np.nan], [0.1, 1e4, 1]
    assert_identical(jaxops.gammainc(a, x)[:, 1:], alone[:, 1:])


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "constants"),
    [("gammaincc", {0: 1000.1}), ("gammainc", {1: 700.3}), ("betainc", {0: 3000.3, 1: 0.7})],
    ids=str,
)
def test_constant_operands_are_not_folded_into_the_double_words(name, constants, x64):
    op, rng = INFOS[name], np.random.default_rng(0)
    x = rng.uniform(*((0.85, 1) if name == "betainc" else (300, 1800)), 100)

    def operands(x):
        return [constants.get(i, x) for i in range(op.arity)]

    found = jax.jit(lambda x: op.function(*operands(x)))(x)
    assert_right(op, *np.broadcast_arrays(*operands(x)), actual=found)


@pytest.mark.long
def test_derivatives_on_another_backend():
    xs = np.float32([[0.3, 4, 500, 2], [2, 0.4, 700, 9], [0.1, 0.95, 0.41, 0.6]])
    found = run_as_on("tpu", jax.vmap(jax.grad(jaxops.betainc, (0, 1, 2))), *xs)
    exact = survey.references(survey.CASES["betainc"].exact, xs)[1:]
    np.testing.assert_allclose(found, exact, rtol=1e-4)


@pytest.mark.long
def test_checkify_finds_no_nan_in_a_gradient():
    from jax.experimental import checkify

    gradient = jax.vmap(jax.grad(jaxops.gammainc, (0, 1)))
    a, x = jnp.array([[0.3, 4, 500, 2], [0.1, 9, 510, 0.5]])
    assert checkify.checkify(gradient, checkify.nan_checks)(a, x)[0].get() is None


def test_betaln_where_poles_cancel_and_at_its_exact_zero():
    found = jaxops.betaln(np.float32([1, -2, -2, -1.5, -3]), np.float32([1, 1, 2, 0.5, 4]))
    np.testing.assert_allclose(found, [0, -np.log(2), -np.log(2), -np.inf, np.inf], rtol=1e-7)


@pytest.mark.long
def test_no_probability_exceeds_one(x64):
    a = np.geomspace(1e-25, 1e-10, 200)
    assert jaxops.gammainc(a, 0.5).max() == jaxops.betainc(a**5, a**3, 0.5).max() == 1
