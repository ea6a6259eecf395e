"""The error function and its complement.

Reduce:   `erfc(abs(x)) = exp(-x**2) * erfcx(abs(x))`, with the square in float64 or double words.
Fit:      `erfcx` by a rational function, to 2**-33 for float32 and 2**-56 for float64. `erf` has
          its own: for float32 up to 4, to 2**-36, and for float64 up to 0.875, to 2**-55.
Rebuild:  `1 - erfc(x)` and `2 - erfc(-x)`, where those do not cancel.
Worst:    erf 0.5001 ULP at 0x1.ce34e2p+1, erfc 0.5024 ULP at 0x1.bdca76p+1.
Fast:     past 7/8, float32 `erf` is 1 less a polynomial's fourth power. `erfc` has shorter fits.
Special:  `erf` of a subnormal is rounded like any other result, and `erfc` underflows gradually.
Gradient: `2/sqrt(pi) * exp(-x**2)`, from the same exact square.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import compat
from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    at_most,
    clamp,
    flip_sign,
    from_bits,
    is_tiny,
    low_bits,
    magnitude_bits,
    times_two_to,
    to_bits,
)
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, quotient
from jaxops.kernels.fp.exponents import (
    exponent_of,
    ldexp,
    ldexp_positive,
    power_of_two,
    scaled_product,
)
from jaxops.kernels.fp.polynomials import polynomial, rational
from jaxops.kernels.fp.subnormals import over_tiny, times_tiny
from jaxops.kernels.fp.workarounds import keep_fused
from jaxops.kernels.math.exp import (
    exp2_coarse,
    exp_terms,
    expm1_reduced,
    one_plus,
)
from jaxops.kernels.math.function import Fast, Function

TWO_OVER_SQRT_PI = float(2 / np.sqrt(np.pi))

# float32


def erf_single(x: Array) -> Array:
    r = clamp(x, -4.0, 4.0).astype(jnp.float64)  # where float32 has rounded to 1
    value = r * polynomial(r * r, c.ERF_SINGLE[0]) / polynomial(r * r, c.ERF_SINGLE[1])
    # For a subnormal, scaling its bits as an integer is quicker than `widen` and `narrow`.
    linear = from_bits(low_bits(magnitude_bits(x).astype(jnp.float64) * TWO_OVER_SQRT_PI), x.dtype)
    return jnp.where(is_tiny(x), flip_sign(linear, x), value.astype(x.dtype))


def _gaussian_single(x: Array) -> tuple[Array, Array]:
    """`abs(x)`, up to where float32 has underflowed, and `exp(-x**2)`."""
    size = at_most(abs(x), 10.25).astype(jnp.float64)
    return size, exp2_coarse(size * size, unit=-c.LOG2_E[0])


def erfc_single(x: Array) -> Array:
    size, gaussian = _gaussian_single(x)
    tail = gaussian * rational(size, c.ERFCX_SINGLE)
    return jnp.where(x < 0, 2 - tail, tail)


# float64


def _gaussian_double(x: Array) -> tuple[Array, Array, DoubleWord]:
    """`abs(x)`, up to where float64 has underflowed, and `exp(-x**2)` as `k` and a multiplier."""
    size = at_most(abs(x), 27.5)
    k, m = exp_terms(-(DoubleWord(size) * DoubleWord(size)))
    return size, exponent_of(k), one_plus(m)


def _erf(x: Array, central: Array, tail: Array, end: float) -> Array:
    """`erf(x)`, from itself below 7/8 and from `erfc(abs(x))` up to where it has rounded to 1."""
    # Where `x` is subnormal, its bits and those of the rest add as integers.
    linear = magnitude_bits(x) + to_bits(times_tiny(over_tiny(x) * (TWO_OVER_SQRT_PI - 1)))
    central = jnp.where(is_tiny(x), from_bits(linear, x.dtype), central)
    return flip_sign(jnp.where(abs(x) >= 0.875, jnp.where(abs(x) < end, 1 - tail, 1), central), x)


def erf_double(x: Array) -> Array:
    size, square = abs(x), DoubleWord(x) * DoubleWord(x)
    central = size + size * polynomial(x * x, c.ERF_DOUBLE)
    central = jnp.where(size < 2.0**-500, size * TWO_OVER_SQRT_PI, central)  # no term underflows
    k, m = expm1_reduced(-square.hi, -square.lo)
    scaled = times_two_to(keep_fused(rational(size, c.ERFCX_FOR_ERF)), k)
    return _erf(x, central, scaled + scaled * m, 5.95)


def erfc_double(x: Array) -> Array:
    """`(1 + 2x) exp(x**2) erfc(x)` stays within 0.17 of 9/8, so its rounding counts little."""
    size, k, gaussian = _gaussian_double(x)
    scaled = fast_two_sum(1.125, keep_fused(rational(size, c.ERFCX_DOUBLE)))
    tail = gaussian * quotient(scaled, fast_two_sum(1.0, 2 * size))
    scale = power_of_two(jnp.maximum(k, -100))
    rest = fast_two_sum(2.0, -tail.hi * scale)
    y = jnp.where(x < 0, rest.hi + (rest.lo - tail.lo * scale), ldexp_positive(tail.rounded(), k))
    return jnp.where(jnp.isnan(x), x, y)


# Fast


def erf_fast(x: Array) -> Array:
    """For float32."""
    tail = jnp.square(jnp.square(polynomial(abs(x) - 0.875, c.ERFC_ROOT)))
    return _erf(x, abs(x) * polynomial(x * x, c.ERF_CENTRAL), tail, 3.95)


def erfc_fast(x: Array) -> Array:
    size = at_most(abs(x), 10.25 if x.dtype == jnp.float32 else 27.5)
    square = DoubleWord(size) * DoubleWord(size)
    k, m = expm1_reduced(-square.hi, -square.lo)
    scaled = (1.125 + rational(size, c.ERFCX_FAST[x.dtype.name])) / (1 + 2 * size)
    if compat.HAS_FMA:  # before that it costs a bit, which the bound cannot spare
        scaled = keep_fused(scaled)
    tail = ldexp_positive(scaled + scaled * m, k)
    return jnp.where(jnp.isnan(x), x, jnp.where(x < 0, 2 - tail, tail))


# Derivatives


def erf_derivative_single(x: Array) -> Array:
    return TWO_OVER_SQRT_PI * _gaussian_single(x)[1]


def erf_derivative_double(x: Array) -> Array:
    _, k, gaussian = _gaussian_double(x)
    return ldexp(TWO_OVER_SQRT_PI * gaussian.rounded(), k)


def _second_derivative_double(x: Array) -> Array:
    _, k, gaussian = _gaussian_double(x)
    return scaled_product(_bounded(x), -2 * TWO_OVER_SQRT_PI * gaussian.rounded(), k)


def _bounded(x: Array) -> Array:
    """`x`, or zero where the Gaussian has underflowed and any polynomial times it has too."""
    return jnp.where(abs(x) > (27.5 if x.dtype == jnp.float64 else 10.25), 0, x)


_erf_derivative: Function = Function(
    name="erf_derivative",
    plain=lambda x: TWO_OVER_SQRT_PI * jnp.exp(-x * x),
    single=erf_derivative_single,
    double=erf_derivative_double,
    partials=lambda _, x: [_second_derivative(x)],
)
# A kernel of its own, since it is still normal where the first derivative no longer is.
_second_derivative: Function = Function(
    name="erf_second_derivative",
    plain=lambda x: -2 * _bounded(x) * _erf_derivative(x),
    single=lambda x: -2 * widen(_bounded(x)) * erf_derivative_single(x),
    double=_second_derivative_double,
    partials=lambda y, x: [-2 * (_erf_derivative(x) + _bounded(x) * y)],
)
erf = Function(
    name="erf",
    plain=lax.erf,
    single=erf_single,
    double=erf_double,
    fast=[Fast(erf_fast, 4)],
    partials=lambda _, x: [_erf_derivative(x)],
)
erfc = Function(
    name="erfc",
    plain=lax.erfc,
    single=erfc_single,
    double=erfc_double,
    fast=[Fast(erfc_fast, 4, 4)],
    partials=lambda _, x: [-_erf_derivative(x)],
    writes_subnormals=True,
)
