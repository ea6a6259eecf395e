"""Roots, powers and their derivatives."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.complex import inverse
from jaxops.kernels.exponential import log
from jaxops.kernels.function import Function
from jaxops.kernels.real import powers

sqrt = Function(
    name="sqrt",
    single=powers.sqrt,
    double=powers.sqrt,
    complex=inverse.sqrt,
    native=jnp.sqrt,
    partials=lambda y, _: [0.5 / y],
)
rsqrt = Function(
    name="rsqrt",
    single=powers.rsqrt_single,
    double=powers.rsqrt_double,
    complex=inverse.rsqrt,
    native=lax.rsqrt,
    partials=lambda y, x: [y / (-2 * x)],
)


def _log_unless_zero(x: Array) -> Array:
    return log(jnp.where(x == 0, 1, x))


def _by_base_plainly(x: Array, y: Array) -> Array:
    return y * power(x, jnp.where(y == 0, 1, y - 1))


def _by_exponent_plainly(x: Array, y: Array) -> Array:
    return _log_unless_zero(x) * power(jnp.where(x == 0, 1, x), y)


def _mixed(x: Array, y: Array) -> Array:
    return power(x, y - 1) * (1 + y * _log_unless_zero(x))


# The slopes are kernels too: `y - 1` may round, and the power may overflow where they do not.
_by_base: Function = Function(
    name="pow_slope_by_base",
    arity=2,
    single=powers.pow_by_base_single,
    double=powers.pow_by_base_double,
    native=_by_base_plainly,
    partials=lambda _, x, y: [y * _by_base(x, jnp.where(y == 0, 0, y - 1)), _mixed(x, y)],
)
_by_exponent: Function = Function(
    name="pow_slope_by_exponent",
    arity=2,
    single=powers.pow_by_exponent_single,
    double=powers.pow_by_exponent_double,
    native=_by_exponent_plainly,
    partials=lambda slope, x, y: [_mixed(x, y), slope * _log_unless_zero(x)],
)


def _power_partials(_: Array, x: Array, y: Array) -> list[Array]:
    if jnp.iscomplexobj(x):
        return [_by_base_plainly(x, y), _by_exponent_plainly(x, y)]
    return [_by_base(x, y), _by_exponent(x, y)]


power: Function = Function(
    name="pow",
    arity=2,
    single=powers.pow_single,
    double=powers.pow_double,
    complex=inverse.power,
    native=jnp.power,
    partials=_power_partials,
    writes_subnormals=True,
)


def integer_power(x: Array, n: Array) -> Array:
    """`x**n` by squaring, wrapping round. For a negative `n` it is truncated towards zero."""
    total, square = jnp.ones_like(x), x
    for bit in range(jnp.iinfo(n.dtype).bits):
        total, square = jnp.where(n >> bit & 1 != 0, total * square, total), square * square
    return jnp.where((n < 0) & (abs(x) != 1), 0, total)
