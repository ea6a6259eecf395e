"""Sine, cosine, tangent and sinc."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import flip_sign, low_bits, negate_if_odd, rint
from jaxops.kernels.masks import shortcut
from jaxops.kernels.pairs import Pair, ordered_sum, select
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.primitive import Kernel
from jaxops.kernels.real.angles import MODERATE, reduce_double, reduce_moderate, reduce_single

PI = Pair(*c.HALF_PI).scaled(2.0)


def sinpi_coarse(r: Array) -> Array:
    """`sin(pi * r)` to 35 bits, for a float64 within 1/2 of zero."""
    return r * polynomial(r * r, c.SINPI_SINGLE)


def sin_single(x: Array) -> Array:
    k, r = reduce_single(x, parts=2)
    return sinpi_coarse(negate_if_odd(r, k))


def cos_single(x: Array) -> Array:
    k, r = reduce_single(x, parts=2, offset=-0.5)
    return sinpi_coarse(negate_if_odd(r, k))


def tan_single(x: Array) -> Array:
    """Reduce to `r` quarter turns, where the tangent is `r P(r**2) / Q(r**2)`.

    An odd quadrant wants minus the reciprocal, so one division serves both.
    """
    quadrant, r = reduce_single(x, parts=4)
    s = r * r
    above, below = r * polynomial(s, c.TAN_SINGLE[0]), polynomial(s, c.TAN_SINGLE[1])
    odd = quadrant & 1 != 0
    return jnp.where(odd, -below, above) / jnp.where(odd, above, below)


def sinc_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    k = rint(x)
    return _sinc_mended(x, sinpi_coarse(negate_if_odd(x - k, low_bits(k))) / (np.pi * x))


def _sinc_mended(x: Array, quotient: Array) -> Array:
    return jnp.where(abs(x) < 2.0**-30, 1.0, jnp.where(x - rint(x) == 0, 0.0, quotient))


def _sincos(r: Pair) -> tuple[Pair, Pair]:
    """Sine and cosine of `abs(r) <= pi/4`. The terms that carry the result are exact."""
    s = r.hi * r.hi
    half_square = (r * r).scaled(0.5)
    cosine = ordered_sum(1.0, -half_square.hi)
    tail = (cosine.lo - half_square.lo) + s * s * polynomial(s, c.COS_DOUBLE)
    cosine = ordered_sum(cosine.hi, tail)
    sine = ordered_sum(r.hi, r.hi * s * polynomial(s, c.SIN_DOUBLE) + r.lo * cosine.hi)
    return sine, cosine


def sincos_up_to_sign(quadrant: Array, r: Pair) -> tuple[Pair, Pair]:
    """Sine and cosine of a reduced angle, both negated in the third and fourth quadrants."""
    sine, cosine = _sincos(r)
    odd = quadrant & 1 != 0
    return select(odd, cosine, sine), select(odd, -sine, cosine)


def _sincos_of(x: Array, quadrant: Array, r: Pair) -> tuple[Array, Array]:
    sine, cosine = (negate_if_odd(v.hi, quadrant >> 1) for v in sincos_up_to_sign(quadrant, r))
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(sine, x)), cosine


def _tan_of(x: Array, quadrant: Array, r: Pair) -> Array:
    sine, cosine = sincos_up_to_sign(quadrant, r)
    # Below 2**-27 the cubic term is under half a unit, and the corrections could underflow.
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign((sine / cosine).rounded(), x))


def _of_angle(finish: Callable[[Array, Array, Pair], Array]) -> Kernel:
    """The float64 kernel that reduces `x` and calls `finish(x, quadrant, remainder)`."""
    return lambda x: shortcut(
        abs(x) < MODERATE,
        lambda x: finish(x, *reduce_moderate(x)),
        lambda x: finish(x, *reduce_double(x)),
        x,
    )


sin_double = _of_angle(lambda *angle: _sincos_of(*angle)[0])
cos_double = _of_angle(lambda *angle: _sincos_of(*angle)[1])
tan_double = _of_angle(_tan_of)


def sincos_double(x: Array) -> tuple[Array, Array]:
    return _sincos_of(x, *reduce_double(x))


def sincospi(x: Array) -> tuple[Pair, Pair]:
    """Sine and cosine of `pi * x`, whose reduction is exact."""
    x = x - 2 * rint(x / 2)
    k = rint(2 * x)
    quadrant = low_bits(k)
    sine, cosine = sincos_up_to_sign(quadrant, (Pair(x - k / 2) * PI).normalised())
    sign = jnp.where(quadrant & 2 != 0, -1.0, 1.0)
    return sine.scaled(sign), cosine.scaled(sign)


def sinc_double(x: Array) -> Array:
    return _sinc_mended(x, (sincospi(x)[0] / (Pair(x) * PI)).rounded())
