"""The error function, and its kin from the normal distribution."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import (
    clamp,
    flip_sign,
    from_bits,
    is_tiny,
    is_zero,
    low_bits,
    magnitude_bits,
    reusable,
    scale_up,
    widen,
)
from jaxops.kernels.pairs import Pair, exact_sum, ordered_sum
from jaxops.kernels.polynomials import polynomial, rational
from jaxops.kernels.real.exponential import exp2_coarse, exp_parts, one_plus
from jaxops.kernels.real.logarithmic import log_double, log_single
from jaxops.kernels.scaling import ldexp, power_of_two

SLOPE = float(2 / np.sqrt(np.pi))


def erf_single(x: Array) -> Array:
    r = clamp(x, -4.0, 4.0).astype(jnp.float64)  # where float32 has rounded to 1
    value = r * polynomial(r * r, c.ERF_SINGLE[0]) / polynomial(r * r, c.ERF_SINGLE[1])
    # For a subnormal, scaling its bits as an integer is quicker than `widen` and `narrow`.
    linear = from_bits(low_bits(magnitude_bits(x).astype(jnp.float64) * SLOPE), x.dtype)
    return jnp.where(is_tiny(x), flip_sign(linear, x), value.astype(x.dtype))


def _bell_single(x: Array) -> tuple[Array, Array]:
    """`abs(x)`, up to where float32 has underflowed, and `exp(-x**2)`."""
    size = clamp(abs(x), 0.0, 10.25).astype(jnp.float64)
    return size, exp2_coarse(size * size * -c.LOG2_E[0])


def erfc_single(x: Array) -> Array:
    size, bell = _bell_single(x)
    tail = bell * rational(size, c.ERFCX_SINGLE)
    return jnp.where(x < 0, 2 - tail, tail)


def erf_slope_single(x: Array) -> Array:
    return SLOPE * _bell_single(x)[1]


def _bell_double(x: Array) -> tuple[Array, Array, Pair]:
    """`abs(x)`, up to where float64 has underflowed, and `exp(-x**2)` as `k` and a multiplier."""
    size = clamp(abs(x), 0.0, 27.5)
    k, m = exp_parts(-(Pair(size) * Pair(size)).normalised())
    return size, k, one_plus(m)


def _tail(x: Array) -> tuple[Array, Pair]:
    """`erfc(abs(x))` as `k` and a multiplier.

    `(1 + 2x) exp(x**2) erfc(x)` stays within 0.17 of 9/8, so the fit's rounding counts for little.
    """
    size, k, bell = _bell_double(x)
    fitted = ordered_sum(1.125, reusable(rational(size, c.ERFCX_DOUBLE)))
    return k, bell * fitted / exact_sum(1.0, 2 * size)


def _less_tail(whole: float, k: Array, tail: Pair) -> Array:
    scale = power_of_two(jnp.maximum(k, -100))
    total = ordered_sum(whole, -tail.hi * scale)
    return total.hi + (total.lo - tail.lo * scale)


def erf_double(x: Array) -> Array:
    tiny = abs(x) < 2.0**-500
    lifted = jnp.where(tiny, scale_up(x, 200), x)
    central = ldexp(lifted + lifted * polynomial(x * x, c.ERF_DOUBLE), jnp.where(tiny, -200, 0))
    return jnp.where(abs(x) < 0.875, central, flip_sign(_less_tail(1.0, *_tail(x)), x))


def erfc_double(x: Array) -> Array:
    k, tail = _tail(x)
    return jnp.where(x < 0, _less_tail(2.0, k, tail), ldexp(tail.rounded(), k))


def erf_slope_double(x: Array) -> Array:
    _, k, bell = _bell_double(x)
    return ldexp(SLOPE * bell.rounded(), k)


Fit = Sequence[Sequence[float]]


def _ndtri(p: Array, log_of_tail: Array, central: Fit, outer: Fit) -> Array:
    """A rational function of `(p - 1/2)**2`, or in the tails of `sqrt(-log(p))`.

    Both variables start from zero at the seam, which keeps the terms of the fits positive.
    """
    q = p - 0.5
    inner = abs(q) < 0.425
    s, r = 0.180625 - q * q, jnp.sqrt(-log_of_tail) - 1.6
    above = jnp.where(inner, q * polynomial(s, central[0]), flip_sign(polynomial(r, outer[0]), q))
    quantile = above / jnp.where(inner, polynomial(s, central[1]), polynomial(r, outer[1]))
    return jnp.where(is_zero(p) | (p == 1), q * np.inf, quantile)


def _nearer_end(p: Array) -> Array:
    return jnp.where(p > 0.5, 1 - p, p)


def ndtri_single(p: Array) -> Array:
    return _ndtri(widen(p), log_single(_nearer_end(p)), c.NDTRI_SINGLE, c.NDTRI_TAIL_SINGLE)


def ndtri_double(p: Array) -> Array:
    return _ndtri(p, log_double(_nearer_end(p)), c.NDTRI_DOUBLE, c.NDTRI_TAIL_DOUBLE)
