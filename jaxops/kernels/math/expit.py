"""The logistic function.

Reduce:   to `t = exp(-abs(x))`, with its exponent apart in float64.
Rebuild:  `1 / (1 + t)`, times `t` below zero. The result underflows gradually.
Gradient: `t / (1 + t)**2`, since `y * (1 - y)` cancels. The next has the factor `-tanh(x / 2)`.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.fp.double_word import DoubleWord
from jaxops.kernels.fp.exponents import ldexp, power_of_two
from jaxops.kernels.fp.workarounds import clear_last_bit
from jaxops.kernels.math.exp import exp_parts, exp_single, one_plus
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.hyperbolic import tanh


def expit_single(x: Array) -> Array:
    return 1 / (1 + exp_single(-x))


def _derivative_single(x: Array) -> Array:
    t = exp_single(x)
    return t / jnp.square(1 + t)


def _decay(x: Array) -> tuple[Array, DoubleWord, DoubleWord]:
    """`t` as `k` and a multiplier, and `1 + t`."""
    k, m = exp_parts(DoubleWord(-abs(x)))
    t = one_plus(m)
    return k, t, one_plus(t.scaled(power_of_two(jnp.maximum(k, -100))))


def expit_double(x: Array) -> Array:
    k, t, total = _decay(x)
    quotient = jnp.where(x < 0, t.rounded(), 1.0) / total.rounded()
    return ldexp(quotient, jnp.where(x < 0, k, 0))


def _derivative_double(x: Array) -> Array:
    k, t, total = _decay(x)
    return ldexp(clear_last_bit(t.rounded() / (total * total).rounded()), k)


_derivative = Function(
    name="expit_derivative",
    plain=lambda x: lax.logistic(x) * lax.logistic(-x),
    single=_derivative_single,
    double=_derivative_double,
    partials=lambda y, x: [-y * tanh(x / 2)],
)
expit = Function(
    name="expit",
    plain=lax.logistic,
    single=expit_single,
    double=expit_double,
    partials=lambda _, x: [_derivative(x)],
    writes_subnormals=True,
)
