"""The logarithm of the gamma function, and its derivatives.

Reduce:   one step of the recurrence takes (0, 1) to (1, 2), and reflection takes negative numbers.
Fit:      from 1 to 8 a rational function times the factors that vanish at the roots, and beyond
          that Stirling's series: to 2**-29 for float32 and 2**-53 for float64.
Rebuild:  the reflection is a difference, which cancels beside the negative roots.
Special:  `lgamma` is inf at its poles and at both infinities. `digamma` is -+inf at +-0, and NaN
          at the negative integers.
Gradient: `digamma`, and then the polygamma functions by recurrence and asymptotic series.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, elementwise
from jaxops.kernels.exact.comparisons import absolute
from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import is_tiny, rint, to_bits
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.polynomials import polynomial, rational
from jaxops.kernels.fp.subnormals import scale_up
from jaxops.kernels.fp.workarounds import clear_last_bit, is_zero
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.log import log_coarse, log_double
from jaxops.kernels.math.sincos import sincospi, sinpi_coarse
from jaxops.kernels.math.trig import sin, sinc_double, sinc_single

Fit = Sequence[Sequence[float]]

# lgamma


def _lgamma(x: Array, log: Kernel, sinc: Kernel, middle: Fit, far: Sequence[float]) -> Array:
    size = abs(x)
    low, logarithm = size < 1, log(size)
    t = jnp.where(low, size, size - 1)
    near = t * jnp.where(low, size - 1, size - 2) * rational(t, middle)
    inverse = clear_last_bit(1 / size)
    series = float(np.log(2 * np.pi) - 1) / 2 + inverse * polynomial(inverse * inverse, far)
    stirling = (size - 0.5) * (logarithm - 1) + series
    positive = jnp.where(
        low, near - logarithm, jnp.where(size < 8, abs(near) * _lgamma_sign(size), stirling)
    )
    reflected = -(positive + 2 * logarithm + log(abs(sinc(x))))
    pole = is_zero(x) | jnp.isinf(x) | ((x <= -1) & (rint(x) == x))
    return jnp.where(pole, np.inf, jnp.where(to_bits(x) < 0, reflected, positive))


def _lgamma_sign(x: Array) -> Array:
    """The sign of `lgamma` from 1 on, which is +0 at both roots."""
    return jnp.where((x > 1) & (x < 2), -1.0, 1.0)


def lgamma_single(x: Array) -> Array:
    return _lgamma(widen(x), log_coarse, sinc_single, c.LGAMMA_SINGLE, c.STIRLING_SINGLE)


def lgamma_double(x: Array) -> Array:
    return _lgamma(x, log_double, sinc_double, c.LGAMMA_DOUBLE, c.STIRLING_DOUBLE)


lgamma: Function = Function(
    name="lgamma",
    plain=lax.lgamma,
    single=lgamma_single,
    double=lgamma_double,
    partials=lambda _, x: [digamma(x)],
)

# digamma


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
    inverse = clear_last_bit(1 / y)
    asymptotic = log(y) - inverse * (0.5 + inverse * polynomial(inverse * inverse, far))
    # Beside zero, pi * cot(pi * x) is 1/x too.
    reflects, tiny = x < -(2.0**-30), is_tiny(x)
    numerator = jnp.where(reflects, np.pi * cosine, jnp.where(tiny, 2.0**54, 1.0))
    pole = numerator / jnp.where(reflects, sine, jnp.where(tiny, scale_up(x, 54), x))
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


digamma: Function = Function(
    name="digamma",
    plain=lax.digamma,
    single=digamma_single,
    double=digamma_double,
    partials=lambda _, x: [polygamma(x, order=1)],
)

# The polygamma functions

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)  # B2 to B16


def _polygamma_positive(x: Array, n: int) -> Array:
    """The recurrence takes `x` to where the asymptotic series is accurate. No term cancels."""
    steps = 14 if x.dtype == jnp.float64 else 5
    u = 1 / (x + steps)
    terms = [b * math.perm(2 * k + n - 1, n - 1) for k, b in enumerate(_BERNOULLI, 1)]
    series = math.factorial(n - 1) + u * (math.factorial(n) / 2 + u * polynomial(u * u, terms))
    skipped = sum(1 / (x + k) ** (n + 1) for k in range(steps - 1, 0, -1)) + (1 / x) ** (n + 1)
    return (-1) ** (n + 1) * (math.factorial(n) * skipped + u**n * series)


def _cotangent_derivative(x: Array, n: int) -> Array:
    """That of order `n` of `pi * cot(pi*x)`, which is a polynomial in the function itself."""
    r = x - rint(x)
    value = np.pi * sin(np.pi * (0.5 - abs(r))) / sin(np.pi * r)
    terms = np.array([0.0, 1.0])
    for _ in range(n):
        terms = np.convolve([-(np.pi**2), 0, -1], np.polynomial.polynomial.polyder(terms))
    even = polynomial(value * value, terms[(n + 1) % 2 :: 2].tolist())
    return even if n % 2 else value * even


def _polygamma_plain(x: Array, *, order: int) -> Array:
    """`lax.polygamma` skips the nearest poles of a negative `x`, and takes a power a term."""
    x = x.astype(x.dtype)  # a weak type would widen
    negative = x < 0
    positive = _polygamma_positive(jnp.where(negative, 1 - x, absolute(x)), order)
    poles = _cotangent_derivative(jnp.where(negative, x, 0.5), order)
    return jnp.where(negative, (-1) ** order * positive - poles, positive)


polygamma: Kernel = elementwise(
    "polygamma", _polygamma_plain, partials=lambda _, x, order: [polygamma(x, order=order + 1)]
)
