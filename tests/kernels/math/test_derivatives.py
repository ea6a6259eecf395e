"""Derivatives, against closed forms and mpmath's numerical ones."""

import contextlib
import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import quietly, ulps
from jaxops.opinfo.transcendental import Transcendental
from tests.support import (
    all_others,
    compiled,
    compiles_slowly,
    each_kind,
    each_op,
    ordinary_operands,
)

DTYPES = ("float32", "float64")


def is_transcendental(op):
    return isinstance(op, Transcendental)


def wide_points(op, dtype, count=40):
    """Samples, and where a derivative is about to leave the normal range or a formula to cancel."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    reach, tiny = -np.log(float(info.tiny)), float(info.tiny)

    def uniform(low=-1, high=1):
        return rng.uniform(low, high, count)

    def beside(*centres):
        gap = np.sign(uniform()) * 2.0 ** uniform(-info.nmant, 0)
        return rng.choice(centres, count) * (1 + gap)

    def draw():
        ends = [reach, reach / 2, reach**0.5]  # where exp(-x), exp(-2x) and exp(-x**2) underflow
        return np.concatenate(
            [
                *(uniform() * width for width in (*ends, 1, tiny, 4 * tiny)),
                rng.choice(ends, count) * uniform(0.99, 1.03),
                *(tiny ** (power * uniform(0.97, 1.03)) for power in (0.5, -0.5, -1 / 3)),
                beside(1),
                beside(-1, -2, -7, -2.5, np.pi / 2, 0.5, *op.hard_inputs),
            ]
        )

    groups = [samples.operands(op, dtype, 2 * count), [draw() for _ in op.inputs]]
    if op.arity == 2:  # beside a diagonal, and where a power is about to leave the range
        x = draw()[::3]
        groups.append([x, x * np.resize(beside(1, -1), x.size)])
        groups.append([x, reach * np.resize(beside(1, -1), x.size) / np.log(abs(x))])
    return [np.concatenate(xs).astype(dtype) for xs in zip(*groups, strict=True)]


def forward(function, i):
    """Only one operand has a tangent: a zero one times an infinite derivative would be NaN."""

    def derivative(*xs):
        return jax.jvp(
            lambda x: function(*xs[:i], x, *xs[i + 1 :]), (xs[i],), (jnp.ones_like(xs[i]),)
        )[1]

    return derivative


def derivatives_of(function, arity):
    """The value, the first derivatives, and the second ones in each mode."""
    first = [jax.grad(function, i) for i in range(arity)]
    pairs = list(itertools.combinations_with_replacement(range(arity), 2))
    over_reverse = [[forward(first[i], j), jax.grad(first[j], i)] for i, j in pairs]
    functions = [[function], *([each] for each in first), *over_reverse]
    return jax.vmap(lambda *xs: [[f(*xs) for f in modes] for modes in functions])


def evaluate(closed_forms, count, xs):
    """Rows of `closed_forms(mp, *point)`, with NaN where one is undefined or not real."""
    rows = np.full((count, xs[0].size), np.nan)
    for at, point in enumerate(np.stack(xs, 1).tolist()):
        with mp.workprec(120), contextlib.suppress(ZeroDivisionError):
            if np.isfinite(point).all():
                values = closed_forms(mp, *map(mp.mpf, point))
                rows[:, at] = [np.nan if isinstance(v, mp.mpc) else float(v) for v in values]
    return rows


def assert_within(bound, modes, exact, xs, scale=0):
    info = np.finfo(xs[0].dtype)
    normal = (abs(exact) >= info.tiny) & (abs(exact) <= info.max)
    assert normal.sum() > 100 or not np.nan_to_num(exact).any()
    for found in map(np.asarray, modes):
        error = np.where(normal, ulps(found, exact, scale=abs(scale)), 0)
        at = error.argmax()
        assert error[at] <= bound, f"{found[at]} is not {exact[at]} at {[x[at] for x in xs]}"


@each_op(is_transcendental)
@pytest.mark.long
def test_first_and_second_derivatives_wherever_they_are_normal(op, x64):
    with quietly():
        points = [wide_points(op, dtype) for dtype in DTYPES]
    function = derivatives_of(op.sample, op.arity)
    results = jax.jit(lambda sets: [function(*xs) for xs in sets])(points)
    for xs, ([value], *found) in zip(points, results, strict=True):
        first = evaluate(op.derivatives, op.arity, xs)
        exact = [*first, *evaluate(op.second_derivatives, len(found) - op.arity, xs)]
        scales = evaluate(op.derivative_scales or (lambda *_: [0]), len(found), xs)
        for i, modes in enumerate(found):
            bound = op.derivative_bound(1 if i < op.arity else 2)
            assert_within(bound, modes, np.where(np.isnan(value), np.nan, exact[i]), xs, scales[i])


def modulus_derivatives(mp, a, b):
    r = mp.hypot(a, b)
    return [a / r, b / r, b * b / r**3, -a * b / r**3, a * a / r**3]


def degrees_derivatives(mp, y, x):
    both = INFOS["atan2"].derivatives, INFOS["atan2"].second_derivatives
    return [mp.degrees(value) for closed_forms in both for value in closed_forms(mp, y, x)]


OF_PARTS = {
    "abs": (lambda a, b: jaxops.abs(jaxops.complex(a, b)), modulus_derivatives),
    "angle": (lambda y, x: jaxops.angle(jaxops.complex(x, y), deg=True), degrees_derivatives),
    "polar": (
        lambda r, t: jaxops.polar(r, t).real,
        lambda mp, r, t: [mp.cos(t), -r * mp.sin(t), 0, -mp.sin(t), -r * mp.cos(t)],
    ),
}


@pytest.mark.parametrize("name", OF_PARTS)
def test_derivatives_by_the_parts_of_a_complex_number(name, x64):
    function, closed_forms = OF_PARTS[name]
    for dtype in DTYPES:
        with quietly():
            xs = wide_points(INFOS["atan2"], dtype)
        _, *found = jax.jit(derivatives_of(function, 2))(*xs)
        exact = evaluate(closed_forms, 5, xs)
        # A complex tangent has both parts, and a zero one times an infinite derivative is NaN.
        exact[2:, (abs(exact) > np.finfo(dtype).max).any(axis=0)] = np.nan
        for i, modes in enumerate(found):
            assert_within(8 if i < 2 else 32, modes, exact[i], xs)


@each_kind(is_transcendental, long=all_others)
def test_no_step_of_a_gradient_is_nan_at_an_ordinary_point(op):
    """Without `jit`, `debug_nans` sees masked branches too."""
    points = np.stack(samples.ordinary_operands(op, "float32", (7,)), 1)
    zero_first = np.append(np.float32(0), points[0, 1:])
    with quietly():
        smooth = np.isfinite([op.reference(np.float32(h), *zero_first[1:]) for h in (-1e-3, 1e-3)])
    xs = np.vstack([points, zero_first if smooth.all() else points[0]]).T
    with jax.disable_jit(), jax.debug_nans(True):
        jax.grad(lambda *xs: op.sample(*xs).sum(), range(op.arity))(*xs)


@pytest.mark.parametrize(
    ("name", "point", "first", "second"),
    [
        ("sinc", [0.0], 0, -(np.pi**2) / 3),
        ("sinc", [1e30], 1e-30, 0),
        ("tanh", [200.0], 0, 0),
        ("tanh", [np.inf], 0, 0),
        ("asinh", [0.0], 1, 0),
        ("asinh", [1e38], 0, 0),
        ("asinh", [np.inf], 0, 0),
        ("atan", [np.inf], 0, 0),
        ("erf", [np.inf], 0, 0),
        ("atan2", [0.0, 0.0], 0, 0),
        ("atan2", [1.0, np.inf], 0, 0),
        ("logaddexp", [-np.inf, -np.inf], 0.5, 0.25),
        ("logaddexp", [0.0, -np.inf], 1, 0),
        ("pow", [0.0, 0.0], 0, 0),
        ("pow", [0.0, 1.0], 1, 0),
        ("pow", [0.0, 2.0], 0, 2),
        ("pow", [-3.0, 2.0], -6, 2),
        ("pow", [0.0, 2], 0, 2),
        ("pow", [-1.0, 2**24 + 1], 2**24 + 1, -(2**48)),
        ("pow", [0.5, np.inf], 0, 0),
        ("i1e", [0.0], 0.5, None),
        ("i0e", [1e4], -0.5e-6 * (1 + 3 / 8e4) / np.sqrt(2 * np.pi), None),
        ("digamma", [-0.5], np.pi**2 / 2 + 4, None),
        ("xlogy", [0.0, 0.0], 0, 0),
    ],
    ids=str,
)
def test_no_nan_leaks_from_a_masked_branch(name, point, first, second):
    derivative = jax.grad(INFOS[name].function)
    found = jax.jit(lambda *xs: (derivative(*xs), jax.grad(derivative)(*xs)))(*point)
    for value, expected in zip(found, (first, second), strict=True):
        assert (
            np.isfinite(value)
            if expected is None
            else value == pytest.approx(expected, 1e-6, 1e-36)
        )


def test_a_zero_base_or_weight_has_no_derivative_by_the_other_operand():
    assert jax.grad(jaxops.pow, 1)(0.0, 2.0) == 0
    assert jax.grad(jaxops.xlogy, 1)(0.0, 0.0) == 0
    assert jax.grad(jaxops.xlog1py, 1)(0.0, -1.0) == 0


@each_kind(lambda op: op.derivatives and "complex64" in op.takes, long=all_others)
def test_complex_derivatives(op):
    zs = ordinary_operands(op, (8,), "complex64")
    gradient = jax.vmap(jax.grad(op.function, range(op.arity), holomorphic=True))
    found = compiled(gradient, *zs)(*zs)
    exact = [op.derivatives(mp, *map(mp.mpc, point)) for point in np.stack(zs, 1).tolist()]
    np.testing.assert_allclose(np.transpose(found), np.array(exact, complex), rtol=1e-5)


def exact_partial(op, point, orders):
    exact = partial(op.examples[0], partial(op.exact, mp))
    with mp.workprec(200):
        return float(mp.diff(exact, list(map(mp.mpf, point)), orders))


@each_op(lambda op: op.exact, long=compiles_slowly)
def test_both_modes(op, x64):
    xs, every = ordinary_operands(op, (8,), "float64"), tuple(range(op.arity))
    modes = jax.vmap(lambda *xs: [mode(op.sample, every)(*xs) for mode in (jax.jacfwd, jax.grad)])
    forward, reverse = compiled(modes, *xs)(*xs)
    points, unit = np.stack(xs, axis=1).tolist(), np.eye(op.arity, dtype=int)
    for i in every:
        exact = [exact_partial(op, point, unit[i].tolist()) for point in points]
        np.testing.assert_allclose(forward[i], exact, rtol=1e-13)
        np.testing.assert_allclose(reverse[i], exact, rtol=1e-13)


@each_kind(lambda op: op.exact, long=all_others)
def test_second_order(op, x64):
    xs, every = ordinary_operands(op, (8,), "float64"), tuple(range(op.arity))
    second = compiled(jax.vmap(jax.hessian(op.sample, every)), *xs)(*xs)
    points, unit = np.stack(xs, axis=1).tolist(), np.eye(op.arity, dtype=int)
    for i, j in itertools.product(every, every):
        exact = [exact_partial(op, point, (unit[i] + unit[j]).tolist()) for point in points]
        np.testing.assert_allclose(second[i][j], exact, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_derivative_is_rounded_once(dtype):
    x = jnp.linspace(-1.5, 1.5, 1001).astype(dtype)
    derivative = np.asarray(jax.vmap(jax.grad(jaxops.tan))(x))
    assert ulps(derivative, np.cos(np.asarray(x, np.float64)) ** -2).max() < 0.501


@pytest.mark.parametrize("z", [0.3 + 0.2j, 1 + 12j, -2 - 30j, 1.5707964 + 1e-9j, 1e30 + 5j])
def test_complex_tan_derivative_survives_the_tails(z):
    z = np.complex64(z)
    derivative = np.asarray(jax.grad(jaxops.tan, holomorphic=True)(z))
    with mp.workprec(300):
        assert ulps(derivative, np.array(complex(mp.sec(mp.mpc(complex(z))) ** 2))) < 8


@pytest.mark.parametrize(
    "step",
    [
        jaxops.ceil,
        jaxops.ones_like,
        lambda x: jaxops.isclose(x, 1.0, rtol=x),
        lambda x: jaxops.precision_compare(x, x + 1),
    ],
)
def test_steps_and_verdicts_pass_no_gradient(step):
    for x in (1e-40, 1.0, 1.5):
        assert jax.grad(lambda x: step(x).astype(float) + 3 * x)(jnp.float32(x)) == 3


@pytest.mark.parametrize(
    ("name", "point"),
    [("sinc", [1000.25 + 29j]), ("pow", [2e-38 + 1e-38j, -0.045]), ("atanh", [1e30 + 1e30j])],
    ids=str,
)
def test_no_step_of_a_complex_derivative_overflows(name, point):
    op, zs = INFOS[name], np.complex64(point)
    exact = complex(op.derivatives(mp, *map(mp.mpc, zs.tolist()))[0])
    found = jax.grad(op.function, holomorphic=True)(*zs)
    assert complex(found) == pytest.approx(exact, rel=2e-5, abs=2.0**-126)
