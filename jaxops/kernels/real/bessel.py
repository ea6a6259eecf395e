"""The modified Bessel functions of orders 0 and 1, scaled by `exp(-abs(x))`.

Below 8 the unscaled function is a polynomial in `x**2` with positive terms. Beyond, the scaled one
times `sqrt(x)` is a polynomial in `1/x`.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import flip_sign, reusable, widen
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.real.exponential import exp_double, exp_single
from jaxops.kernels.real.powers import reciprocal_root
from jaxops.kernels.scaling import product


def _either(x: Array, near: Array, far: Sequence[float]) -> Array:
    root = reusable(reciprocal_root(abs(x)))
    return jnp.where(abs(x) < 8, near, root * polynomial(root * root, far))


def i0e_single(x: Array) -> Array:
    wide = x.astype(jnp.float64)
    return _either(
        wide, exp_single(-abs(x)) * polynomial(wide * wide, c.I0_SINGLE), c.I0_FAR_SINGLE
    )


def i1e_single(x: Array) -> Array:
    wide = widen(x)
    near = abs(wide) * exp_single(-abs(x)) * polynomial(wide * wide, c.I1_SINGLE)
    return flip_sign(_either(wide, near, c.I1_FAR_SINGLE), wide)


def i0e_double(x: Array) -> Array:
    return _either(x, exp_double(-abs(x)) * polynomial(x * x, c.I0_DOUBLE), c.I0_FAR_DOUBLE)


def i1e_double(x: Array) -> Array:
    near = product(abs(x), exp_double(-abs(x)) * polynomial(x * x, c.I1_DOUBLE))
    return flip_sign(_either(x, near, c.I1_FAR_DOUBLE), x)
