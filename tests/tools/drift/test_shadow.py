import linecache
import math
import tracemalloc

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops
from tests import models

BF16, F16 = jnp.bfloat16, jnp.float16
X = np.array([0.3, 1.7, 2.9, 4.1], BF16)


def text(row):
    name, line = row.source.split(":")
    assert name == "test_shadow.py"
    return linecache.getline(__file__, int(line)).strip()


def error(got, want):
    return np.max(np.abs(np.asarray(got, want.dtype) - want)) / np.max(np.abs(want))


def variance(x):
    mean = x.mean()
    spread = (x * x).mean() - mean * mean
    return (x - mean) * lax.rsqrt(jnp.maximum(spread, 0) + 1e-3)


def softmax(x):
    weights = jnp.exp(x)
    return weights / weights.sum()


def pool(x):
    def add(total, _):
        return total + jnp.abs(x), None

    return lax.scan(add, jnp.zeros_like(x), length=500)[0] / 500


def normalise(x):
    x = x * 1e-4
    power = (x * x).mean() + 1e-8
    return x * lax.rsqrt(power)


def network(layer, dtype, before=lambda x: x):
    """`layer` inside an Equinox model, and an input for it."""
    rng = np.random.default_rng(0)

    def linear():
        shapes = eqx.filter_eval_shape(eqx.nn.Linear, 16, 16, key=jax.random.key(0))
        return jax.tree.map(lambda x: rng.normal(0, 0.25, x.shape).astype(dtype), shapes)

    layers = [linear(), eqx.nn.Lambda(before), eqx.nn.Lambda(layer), linear()]
    return eqx.nn.Sequential(layers), rng.normal(size=(4, 16)).astype(dtype)


def apply(model, x):
    return jax.vmap(model)(x)


@pytest.mark.parametrize(
    ("layer", "dtype", "before", "op", "line", "cause"),
    [
        (variance, BF16, lambda x: x + 20, "sub", "spread =", "tolerance"),
        (softmax, F16, lambda x: x * 8, "exp", "weights =", "infinity"),
        (pool, BF16, lambda x: x, "add", "return total +", "tolerance"),
        (normalise, F16, lambda x: x, "mul", "power =", "underflow"),
    ],
)
def test_planted_faults(layer, dtype, before, op, line, cause):
    first = jaxops.drift(apply)(*network(layer, dtype, before)).first
    assert (first.op, first.cause, first.dtype) == (op, cause, np.dtype(dtype).name)
    assert text(first).startswith(line)


def test_a_fault_is_found_under_grad():
    model, x = network(variance, BF16, lambda x: x + 20)
    loss = eqx.filter_jit(lambda model: jnp.square(apply(model, x)).mean())
    report = jaxops.drift(eqx.filter_grad(loss))(model)
    assert text(report.first).startswith("spread =")
    assert report.first.amplified > 10 * report.first.rounding
    assert any(row.backward for row in report.rows)


@pytest.mark.long
def test_a_healthy_bfloat16_transformer_is_no_alarm():
    given = models.arrays(models.Transformer, BF16, depth=1)
    report = jaxops.drift(eqx.filter_grad(models.loss))(*given)
    assert report.first is None
    assert 1e-3 < report.error < 0.088
    assert 1e-3 < report.jit_error < 0.088


@pytest.mark.long
def test_the_kinks_of_a_convolutional_network_show_under_jit_alone():
    gradient, given = eqx.filter_grad(models.loss), models.arrays(models.ConvNet, BF16)
    report = jaxops.drift(gradient)(*given)
    assert (report.first, report.unjudged) == (None, [])
    assert 1e-3 < report.error < 0.088
    jitted = jax.tree.leaves(eqx.filter_jit(gradient)(*given))
    with jax.enable_x64(True):
        wide = jax.tree.map(
            lambda x: x.astype(float) if getattr(x, "dtype", None) == BF16 else x, given
        )
        exact = list(map(np.asarray, jax.tree.leaves(gradient(*wide))))
    assert report.jit_error == pytest.approx(max(map(error, jitted, exact)), rel=0.01)


@pytest.mark.parametrize("x64", [False, True])
def test_errors_are_those_of_numpy(x64):
    with jax.enable_x64(x64):
        product, power = jaxops.drift(lambda x: jnp.exp(x * 0.7))(X).rows
        assert jax.enable_x64.value == x64
    exact, rounded = X.astype(float) * 0.7, (X * BF16(0.7)).astype(float)
    assert product.error == product.rounding == pytest.approx(error(rounded, exact))
    assert power.error == pytest.approx(error(np.exp(rounded).astype(BF16), np.exp(exact)))
    assert power.amplified == pytest.approx(error(np.exp(rounded), np.exp(exact)) - product.error)


@jax.custom_vjp
def cube(x):
    return x * x * x


cube.defvjp(lambda x: (cube(x), x), lambda x, g: (3 * x * x * g,))
MATRIX = np.eye(4) * 3 + 0.25
FORMS = {
    "scan": (
        lambda x: lax.scan(lambda c, t: (c * t, c + x[0]), x[1], x, reverse=True)[1],
        lambda x: x[1] * np.array([x[1] * x[2] * x[3], x[2] * x[3], x[3], 1]) + x[0],
    ),
    "while": (
        jax.vmap(lambda x: lax.while_loop(lambda v: v < 5, lambda v: v * 1.7, x)),
        lambda x: x * 1.7 ** np.array([6, 3, 2, 1]),
    ),
    "cond": (lambda x: lax.cond(x[0] > 1, jnp.sin, jax.checkpoint(jnp.cos), x), np.cos),
    "custom": (jax.grad(lambda x: cube(x).sum()), lambda x: 3 * x * x),
    "scatter": (
        lambda x: x.at[np.array([0, 0, 1, 1])].add(x),
        lambda x: x + np.array([x[0] + x[1], x[2] + x[3], 0, 0]),
    ),
    "reduce": (lambda x: lax.reduce(x, BF16(1), lambda a, b: a * b, [0]), np.prod),
    "solve": (
        lambda x: jnp.linalg.solve(MATRIX, x.astype("float32")).astype(x.dtype),
        lambda x: np.linalg.solve(MATRIX, x),
    ),
    "jaxops solve": (
        lambda x: jaxops.linalg.solve(MATRIX, x.astype("float32")).astype(x.dtype),
        lambda x: np.linalg.solve(MATRIX, x),
    ),
    "narrowing": (lambda x: x.astype(jnp.float8_e4m3fn).astype(x.dtype), lambda x: x),
    "layout": (
        lambda x: lax.reshape(jnp.outer(x, x[:2]), (2, 4), (1, 0)).T,
        lambda x: np.outer(x, x[:2]),
    ),
    "jaxops": (lambda x: jaxops.tan(x * 0.7), lambda x: np.tan(x * 0.7)),
    "jaxops constant": (lambda x: jaxops.angle(x - 2), lambda x: np.angle(x - 2)),
    "jaxops bits": (lambda x: jaxops.sort(x * -0.7), lambda x: np.sort(x * -0.7)),
    "jaxops grad": (jax.grad(lambda x: jaxops.tan(x).sum()), lambda x: np.cos(x) ** -2),
}


@pytest.mark.parametrize(("f", "exact"), FORMS.values(), ids=FORMS)
def test_the_shadow_is_the_float64_result(f, exact):
    report = jaxops.drift(f)(X)
    want = np.asarray(exact(X.astype(float)))
    assert report.jit_error == pytest.approx(error(jax.jit(f)(X), want), rel=1e-6)
    assert 0 < report.error < 0.05


def test_a_jaxops_op_is_one_step():
    with jaxops.target("310p"):  # which refuses bfloat16
        report = jaxops.drift(lambda x: jaxops.ceil(jaxops.tan(x)))(X)
    assert [row.op for row in report.rows] == ["tan", "ceil"]
    assert report.error == 0
    both = jaxops.drift(lambda x: jax.vjp(jaxops.tan, x)[1](x))(X)
    assert [(row.op, row.backward) for row in both.rows] == [("tan", False), ("tan", True)]


def test_jit_rounds_differently():
    report = jaxops.drift(lambda x: lax.reduce_precision(x.astype("float32"), 8, 3))(X)
    assert report.jit_error == report.error > 0.01
    report = jaxops.drift(lambda x: (x * x).astype("float32"))(X)
    assert report.jit_error < report.error


def test_values_are_freed():
    def f(x):
        for _ in range(100):
            x = x * 1.5
        return x

    x = np.ones(1 << 17, np.float32)
    tracemalloc.start()
    jaxops.drift(f)(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * x.size * 8


def test_bad_input():
    with pytest.raises(TypeError, match=r"args\[0\] has no values"):
        jaxops.drift(jnp.sin)(jax.ShapeDtypeStruct((3,), "float32"))
    with pytest.raises(ValueError, match="tolerance"):
        jaxops.drift(jnp.sin, tolerance=math.nan)


def test_an_explicitly_sharded_argument():
    with jax.set_mesh(jax.make_mesh((2,), ("i",), axis_types=(jax.sharding.AxisType.Explicit,))):
        x = jax.device_put(jnp.float16([300, 400]), jax.P("i"))
        assert jaxops.drift(lambda x: jnp.sqrt(x * x))(x).first.op == "mul"
