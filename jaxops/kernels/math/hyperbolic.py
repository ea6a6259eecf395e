"""`sinh`, `cosh` and `tanh`, whose complex forms also serve `trig`.

Reduce:   as for `exp`. One reduction gives `exp(x)` and `exp(-x)`.
Fit:      the even and odd parts of `exp(r)`. float32 `tanh` is a rational function up to 9.1, to
          2**-34, and float64 fits `tanh(r/2)`, to 2**-60.
Rebuild:  by the addition formulas, with the leading products exact. A factor of 4 comes last, so
          `sinh` and `cosh` are finite beyond where `exp` overflows.
Worst:    sinh 0.5014 ULP at 0x1.837d78p-2, cosh 0.5011 ULP at 0x1.0a3662p+0,
          tanh 0.5007 ULP at 0x1.568696p+2.
Fast:     the steps of float64, with shorter fits and rounded products.
Special:  `sinh` and `tanh` keep the sign of a zero, and subnormals.
Gradient: a kernel of its own for `tanh`, since in the tails `1 - y**2` has no correct digit.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import at_most, clamp, flip_sign, nearest_integer, times_two_to
from jaxops.kernels.fp.double_word import DoubleWord, add_product, fast_two_sum, quotient
from jaxops.kernels.fp.exponents import power_of_two
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.fp.workarounds import is_zero, prevent_fma
from jaxops.kernels.math.argument_reduction import reduce_double
from jaxops.kernels.math.complex_parts import Parts, identity_if_small, rotated
from jaxops.kernels.math.derivatives import monomial
from jaxops.kernels.math.exp import (
    clamped_exponent,
    exp_parts,
    expm1_parts,
    expm1_reduced,
    log_of,
    one_plus,
    reduce_exponent,
    scaled_term,
)
from jaxops.kernels.math.function import Fast, Function, identity_if_tiny, native
from jaxops.kernels.math.sincos import sincos_double, sincos_up_to_sign

# float32


def _hyperbolic_single(x: Array, sign: int) -> Array:
    """`(exp(x) + sign * exp(-x)) / 2`. The even and odd terms of one fit serve both."""
    x = clamped_exponent(x)
    k, bits = nearest_integer(x, c.LOG2_E[0])
    r, up, down = x * c.LOG2_E[0] - k, power_of_two(bits - 1), power_of_two(-1 - bits)
    even = polynomial(r * r, (1.0, *c.EXP2_SINGLE[1::2]))
    odd = r * polynomial(r * r, c.EXP2_SINGLE[::2])
    return (up + sign * down) * even + (up - sign * down) * odd


def sinh_single(x: Array) -> Array:
    return _hyperbolic_single(x, -1)


def cosh_single(x: Array) -> Array:
    return _hyperbolic_single(x, 1)


def tanh_single(x: Array) -> Array:
    x = clamp(x, -9.1, 9.1).astype(jnp.float64)  # where float32 has rounded to 1
    return x * polynomial(x * x, c.TANH_SINGLE[0]) / polynomial(x * x, c.TANH_SINGLE[1])


# float64


def hyperbolic_parts(x: DoubleWord) -> tuple[Array, Array, Array]:
    """`k`, and over `2**k` the hyperbolic sine and cosine of `x >= 0`."""
    k, unit, grown, minus_one = expm1_parts(x)
    sinh = minus_one + (minus_one / grown).scaled(unit)
    cosh = grown + DoubleWord(unit * unit) / grown
    return k - 1, sinh.rounded(), cosh.rounded()


def _reduce(x: Array) -> tuple[DoubleWord, Array, Array]:
    """`r` as for `exp`, and an eighth of `2**k` and of `2**-k`, for `x >= 0`."""
    k, r = reduce_exponent(DoubleWord(at_most(x, log_of("max", x) + 1)))
    eighth = jnp.full_like(x, 0.125)
    return r.normalised(), times_two_to(eighth, k), jnp.where(x < 40, times_two_to(eighth, -k), 0)


def _hyperbolic_double(x: Array, sign: int) -> Array:
    """A quarter of `(exp(x) + sign * exp(-x)) / 2` for `x >= 0`, which is finite for longer."""
    r, up, down = _reduce(x)
    start, slope, s = fast_two_sum(up, sign * down), fast_two_sum(up, -sign * down), r.hi * r.hi
    even = s * polynomial(s, c.COSH_DOUBLE) + r.hi * r.lo
    odd = r.hi * s * fitted(s, c.SINH_FAST) + r.lo
    total = add_product(start.hi, slope.hi, r.hi)
    rest = total.lo + (start.lo + slope.lo * r.hi)
    return total.hi + ((rest + slope.hi * odd) + start.hi * even)


def sinh_double(x: Array) -> Array:
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(4 * _hyperbolic_double(abs(x), -1), x))


def cosh_double(x: Array) -> Array:
    return 4 * _hyperbolic_double(abs(x), 1)


def tanh_double(x: Array) -> Array:
    """`(a + b t) / (b + a t)`, with `a / b = tanh(k*log(2)/2)` and `t` that of the rest."""
    size, (lead, rest) = at_most(abs(x), 18.85), c.LN2_SPLIT  # beyond, `a` would round
    # The offset keeps `t` above -1/6, so that the numerator never cancels by more than half.
    k, bits = nearest_integer(size - 0.007, 2 * c.LOG2_E[0])
    t, excess = size - k * (lead / 2), k * (rest / 2)
    r, b = t - excess, power_of_two(bits) + 1
    a, lo = prevent_fma(b) - 2, r * (r * r) * polynomial(r * r, c.TANH_DOUBLE) - excess
    above, below = add_product(a, b, t), add_product(b, a, t)
    q = quotient(DoubleWord(above.hi, above.lo + b * lo), DoubleWord(below.hi, below.lo + a * lo))
    y = jnp.where(abs(x) > 55 * math.log(2) / 2, 1, q.rounded())
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(y, x))


# Fast


def _hyperbolic_fast(x: Array, sign: int) -> Array:
    """As `_hyperbolic_double`."""
    parts, up, down = _reduce(x)
    r, start = parts.hi, up + sign * down
    even, odd = r * r * fitted(r * r, c.COSH_FAST), r + r * (r * r) * fitted(r * r, c.SINH_FAST)
    return start + (start * even + (up - sign * down) * odd)


def sinh_fast(x: Array) -> Array:
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(4 * _hyperbolic_fast(abs(x), -1), x))


def cosh_fast(x: Array) -> Array:
    return 4 * _hyperbolic_fast(abs(x), 1)


@identity_if_tiny
def tanh_fast(x: Array) -> Array:
    """By the addition formula, from `k*log(2)/2` and the rest."""
    k, bits = nearest_integer(abs(x), 2 * c.LOG2_E[0])
    r = abs(x) - k * (math.log(2) / 2)
    t = r + r * (r * r) * fitted(r * r, c.TANH_FAST)
    scale = times_two_to(jnp.ones_like(x), bits)
    y = ((scale - 1) + (scale + 1) * t) / ((scale + 1) + (scale - 1) * t)
    return flip_sign(jnp.where(abs(x) > 20, 1, y), x)


# Complex


def _hyperbolic_complex(x: Array, y: Array) -> tuple[Array, Array, Array, Array, Array]:
    k, sinh, cosh = hyperbolic_parts(DoubleWord(abs(x)))
    return k, flip_sign(sinh, x), cosh, *sincos_double(y)


def sinh_complex(x: Array, y: Array) -> Parts:
    k, sinh, cosh, sine, cosine = _hyperbolic_complex(x, y)
    real = jnp.where(jnp.isinf(x) & jnp.isnan(cosine), x, scaled_term(sinh, cosine, k))
    return identity_if_small(x, y, real, scaled_term(cosh, sine, k))


def cosh_complex(x: Array, y: Array) -> Parts:
    k, sinh, cosh, sine, cosine = _hyperbolic_complex(x, y)
    real = jnp.where(jnp.isinf(x) & jnp.isnan(cosine), np.inf, scaled_term(cosh, cosine, k))
    return real, scaled_term(sinh, sine, k)


def tan_complex(x: Array, y: Array) -> Parts:
    """With `t = exp(-2|y|)`, the tangent is `(4t sin x cos x + i(1 - t**2)) / d`.

    Here `d = 4t cos(x)**2 + (1 - t)**2` is a sum of squares, which neither cancels beside a pole
    nor overflows for a large `y`.
    """
    sine, cosine = sincos_up_to_sign(*reduce_double(x))
    k, m = exp_parts(DoubleWord(-2 * abs(y)))
    scale = power_of_two(jnp.maximum(k, -1023))
    t = one_plus(m).scaled(scale)
    gap = (fast_two_sum(1.0, -scale) - m.scaled(scale)).normalised()  # 1 - t
    weight = (t * cosine).scaled(4.0)
    d = weight * cosine + gap * gap
    real, imag = (weight * sine / d).rounded(), (gap * one_plus(t) / d).rounded()

    real = jnp.where(jnp.isinf(y) | is_zero(x), 0.0, real)
    imag = jnp.where(jnp.isinf(y), 1.0, jnp.where(is_zero(y), 0.0, imag))
    return identity_if_small(x, y, flip_sign(real, x), flip_sign(imag, y))


# Derivatives


def _sech_squared_plain(x: Array) -> Array:
    growth = cosh(x)
    if jnp.iscomplexobj(x):
        return jnp.where(jnp.isinf(growth), 0, jnp.square(1 / growth))
    return 1 / (growth * growth)


def _sech_squared_real(x: Array) -> Array:
    """`4t / (1 + t)**2` with `t = exp(-2|x|)`, which needs no wider type."""
    k, m = expm1_reduced(-2 * abs(x))
    four_t = jnp.where(2 * abs(x) > math.log(4) - log_of("tiny", x), 0, times_two_to(1 + m, k + 2))
    return jnp.where(jnp.isnan(x), x, four_t / (1 + four_t * (0.5 + four_t / 16)))


def _tanh_second_derivative(d: Array, y: Array, x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return -2 * y * d
    # `d` underflows a little before this does. Far beyond, `cosh` would give NaN at third order.
    far = abs(x) > jnp.finfo(x.dtype).maxexp / 2
    return monomial(-2, (jnp.where(far, 0, y), 1), (cosh(jnp.where(far, 0, x)), -2))


sech_squared: Function = Function(
    name="sech_squared",
    plain=_sech_squared_plain,
    single=_sech_squared_real,
    double=_sech_squared_real,
    partials=lambda d, x: [_tanh_second_derivative(d, tanh(x), x)],
)
sinh: Function = Function(
    name="sinh",
    plain=jnp.sinh,
    single=sinh_single,
    double=sinh_double,
    fast=[Fast(sinh_fast, 2, 3), native(identity_if_tiny(jnp.sinh), 1)],
    complex=sinh_complex,
    partials=lambda _, x: [cosh(x)],
    identity_below=2.0**-13,
)
cosh: Function = Function(
    name="cosh",
    plain=jnp.cosh,
    single=cosh_single,
    double=cosh_double,
    fast=[Fast(cosh_fast, 3, 3), native(jnp.cosh, 1)],
    complex=cosh_complex,
    partials=lambda _, x: [sinh(x)],
)
tanh: Function = Function(
    name="tanh",
    plain=jnp.tanh,
    single=tanh_single,
    double=tanh_double,
    fast=[Fast(tanh_fast, 3, 3)],
    complex=rotated(tan_complex),
    partials=lambda _, x: [sech_squared(x)],
    identity_below=2.0**-13,
)
