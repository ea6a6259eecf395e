"""The logarithm of the gamma function, and its derivative.

From 1 to 8 each is a rational function times the factors that vanish at its roots, and beyond that
Stirling's series. One step of the recurrence reaches down to 0, and reflection below it.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import is_tiny, is_zero, reusable, rint, scale_up, to_bits, widen
from jaxops.kernels.polynomials import polynomial, rational
from jaxops.kernels.primitive import Kernel
from jaxops.kernels.real.circular import sinc_double, sinc_single, sincospi, sinpi_coarse
from jaxops.kernels.real.logarithmic import log_coarse, log_double

Fit = Sequence[Sequence[float]]


def _lgamma(x: Array, log: Kernel, sinc: Kernel, middle: Fit, far: Sequence[float]) -> Array:
    size = abs(x)
    low, logarithm = size < 1, log(size)
    t = jnp.where(low, size, size - 1)
    near = t * jnp.where(low, size - 1, size - 2) * rational(t, middle)
    inverse = reusable(1 / size)
    series = float(np.log(2 * np.pi) - 1) / 2 + inverse * polynomial(inverse * inverse, far)
    stirling = (size - 0.5) * (logarithm - 1) + series
    positive = jnp.where(
        low, near - logarithm, jnp.where(size < 8, abs(near) * _dip(size), stirling)
    )
    reflected = -(positive + 2 * logarithm + log(abs(sinc(x))))
    pole = is_zero(x) | jnp.isinf(x) | ((x <= -1) & (rint(x) == x))
    return jnp.where(pole, np.inf, jnp.where(to_bits(x) < 0, reflected, positive))


def _dip(x: Array) -> Array:
    """The sign of `lgamma` from 1 on, which is +0 at both roots."""
    return jnp.where((x > 1) & (x < 2), -1.0, 1.0)


def lgamma_single(x: Array) -> Array:
    return _lgamma(widen(x), log_coarse, sinc_single, c.LGAMMA_SINGLE, c.STIRLING_SINGLE)


def lgamma_double(x: Array) -> Array:
    return _lgamma(x, log_double, sinc_double, c.LGAMMA_DOUBLE, c.STIRLING_DOUBLE)


def _digamma(
    x: Array, log: Kernel, sine: Array, cosine: Array, middle: Fit, far: Sequence[float]
) -> Array:
    """`sine` and `cosine` are those of `pi * x`, or both negated."""
    y = jnp.where(x < 1, 1 + abs(x), x)
    # Subtracted one after the other, the root's two pieces would be added up first.
    factor = polynomial(y - 1, middle[0])
    near = ((y - c.DIGAMMA_ROOT[0]) * factor - c.DIGAMMA_ROOT[1] * factor) / polynomial(
        y - 1, middle[1]
    )
    inverse = reusable(1 / y)
    asymptotic = log(y) - inverse * (0.5 + inverse * polynomial(inverse * inverse, far))
    # Beside zero, pi * cot(pi * x) is 1/x too.
    reflects, tiny = x < -(2.0**-30), is_tiny(x)
    above = jnp.where(reflects, np.pi * cosine, jnp.where(tiny, 2.0**54, 1.0))
    pole = above / jnp.where(reflects, sine, jnp.where(tiny, scale_up(x, 54), x))
    value = jnp.where(y < 8, near, asymptotic) - jnp.where(x < 1, pole, 0.0)
    return jnp.where(reflects & (sine == 0), np.nan, value)


def digamma_single(x: Array) -> Array:
    x = widen(x)
    r = x - rint(x)
    sine, cosine = sinpi_coarse(r), sinpi_coarse(0.5 - abs(r))
    return _digamma(x, log_coarse, sine, cosine, c.DIGAMMA_SINGLE, c.DIGAMMA_FAR_SINGLE)


def digamma_double(x: Array) -> Array:
    sine, cosine = sincospi(x)
    return _digamma(x, log_double, sine.hi, cosine.hi, c.DIGAMMA_DOUBLE, c.DIGAMMA_FAR_DOUBLE)
