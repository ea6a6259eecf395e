"""Derivatives, against mpmath's numerical ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.verify.errors import ulps
from tests.support import each_op, ordinary_operands


def exact_partial(op, point, orders):
    with mp.workprec(200):
        return float(mp.diff(lambda *xs: op.exact(mp, *xs), list(map(mp.mpf, point)), orders))


@each_op(lambda op: op.exact)
def test_both_modes_and_second_order(op, x64):
    xs = ordinary_operands(op, (8,), "float64")
    every = tuple(range(op.arity))

    @jax.jit
    @jax.vmap
    def derivatives(*xs):
        forward, reverse = jax.jacfwd(op.function, every), jax.grad(op.function, every)
        return forward(*xs), reverse(*xs), jax.hessian(op.function, every)(*xs)

    forward, reverse, second = derivatives(*xs)
    points, unit = np.stack(xs, axis=1).tolist(), np.eye(op.arity, dtype=int)
    for i in every:
        exact = [exact_partial(op, point, unit[i].tolist()) for point in points]
        np.testing.assert_allclose(forward[i], exact, rtol=1e-13)
        np.testing.assert_allclose(reverse[i], exact, rtol=1e-13)
        for j in every:
            exact = [exact_partial(op, point, (unit[i] + unit[j]).tolist()) for point in points]
            np.testing.assert_allclose(second[i][j], exact, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_derivative_is_rounded_once(dtype):
    x = jnp.linspace(-1.5, 1.5, 1001).astype(dtype)
    slope = np.asarray(jax.vmap(jax.grad(jaxops.tan))(x))
    assert ulps(slope, np.cos(np.asarray(x, np.float64)) ** -2).max() < 0.501


@pytest.mark.parametrize("z", [0.3 + 0.2j, 1 + 12j, -2 - 30j, 1.5707964 + 1e-9j, 1e30 + 5j])
def test_complex_tan_derivative_survives_the_tails(z):
    z = np.complex64(z)
    slope = np.asarray(jax.grad(jaxops.tan, holomorphic=True)(z))
    with mp.workprec(300):
        assert ulps(slope, np.array(complex(mp.sec(mp.mpc(complex(z))) ** 2))) < 8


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
