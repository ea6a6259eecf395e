"""`exp`, `expm1` and `exp2`.

Reduce:   `x = k*log(2) + r` with `abs(r) <= log(2)/2`. float32 is multiplied by `log2(e)` in
          float64. float64 subtracts `log(2)` in two pieces. `exp2` only subtracts `k`.
Fit:      `expm1(r)`, so that small results stay accurate: to 2**-32, and 2**-57 for float64.
Rebuild:  `2**k * (1 + expm1(r))`, with gradual underflow. A complex result takes its power of
          two last, so a part is finite wherever its exact value is.
Worst:    exp 0.5011 ULP at -0x1.a56d58p+2, expm1 0.5045 ULP at 0x1.62e55p-2, exp2 0.5011 ULP at
          -0x1.ff79eep-2.
Fast:     the same steps with `log(2)` in two pieces, whose error joins the smallest terms.
Special:  `expm1` keeps the sign of a real zero. Of a complex zero its real part is +0.
Gradient: `exp(x)` for `expm1` too, since `expm1(x) + 1` cancels.
"""

import math
from decimal import Context, Decimal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    at_least,
    clamp,
    from_bits,
    nearest_integer,
    times_two_to,
    to_bits,
)
from jaxops.kernels.fp.double_word import DoubleWord, add_product, fast_two_sum, select, two_sum
from jaxops.kernels.fp.exponents import (
    exponent_of,
    ldexp_positive,
    power_of_two,
    scaled_product,
)
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.fp.workarounds import is_zero
from jaxops.kernels.math.complex_parts import Parts, identity_if_small, is_origin
from jaxops.kernels.math.function import Fast, Function, fused, identity_if_tiny, native
from jaxops.kernels.math.sincos import sincos_double

# float32


def exp2_coarse(t: Array, minus: float = 0.0, unit: float = 1.0) -> Array:
    """`2**(unit * t) - minus` to 32 bits, for a float64 exponent within 1000 of zero."""
    k, bits = nearest_integer(t, unit)
    scale, r = power_of_two(bits), t * unit - k
    if minus:
        return (scale - minus) + scale * r * polynomial(r, c.EXP2_SINGLE)
    return scale * polynomial(r, (1.0, *c.EXP2_SINGLE))


def clamped_exponent(x: Array) -> Array:
    """As a float64, clamped to where a float32 exponential has left the range."""
    return clamp(x, -110.0, 110.0).astype(jnp.float64)


def _with_underflow(y: Array, small: Array) -> Array:
    """A positive float64 as a float32. Knowing early where it is subnormal saves `narrow` steps."""
    bits = to_bits(jnp.where(small, y + 2.0**-126, y).astype(jnp.float32))
    return from_bits(jnp.where(small, bits - (1 << 23), bits), jnp.float32)


def exp_single(x: Array) -> Array:
    return exp2_coarse(clamped_exponent(x), unit=c.LOG2_E[0])


def _exp_rounded(x: Array) -> Array:
    return _with_underflow(exp_single(x), x <= log_of("tiny", x))


def expm1_single(x: Array) -> Array:
    return exp2_coarse(clamped_exponent(x), minus=1.0, unit=c.LOG2_E[0])


def exp2_single(x: Array) -> Array:
    return _with_underflow(exp2_coarse(clamp(x, -160.0, 160.0).astype(jnp.float64)), x < -126)


# float64


def exp_parts(x: DoubleWord) -> tuple[Array, DoubleWord]:
    """`k` and `m` with `exp(x) = 2**k * (1 + m)`. Past 2,300 no factor brings it back in range."""
    inside = abs(x.hi) < 2300
    hi, lo = clamp(x.hi, -2300.0, 2300.0), jnp.where(inside, x.lo, 0.0)
    k, bits = nearest_integer(hi, c.LOG2_E[0])
    # The first piece of log(2) is short, so its product with k is exact.
    r = fast_two_sum(hi - k * c.LN2_SPLIT[0], lo - k * c.LN2_SPLIT[1])
    m = fast_two_sum(r.hi, r.hi * r.hi * polynomial(r.hi, c.EXP_DOUBLE))
    return exponent_of(bits), DoubleWord(m.hi, m.lo + r.lo * (1 + m.hi))


def one_plus(m: DoubleWord) -> DoubleWord:
    """`1 + m`, for `abs(m) <= 1`."""
    total = fast_two_sum(1.0, m.hi)
    return DoubleWord(total.hi, total.lo + m.lo)


def reduce_exponent(x: DoubleWord) -> tuple[Array, DoubleWord]:
    """The low bits of `k`, and `x - k*log(2)`. The product with the first piece is exact."""
    (k, bits), (lead, rest) = nearest_integer(x.hi, c.LOG2_E[0]), c.LN2_FAST[x.hi.dtype.name]
    return bits, DoubleWord(x.hi - k * lead, k * -rest + x.lo)


def exp_terms(x: DoubleWord) -> tuple[Array, DoubleWord]:
    """`exp_parts` for an `x` in range, but with the low bits of `k`, and `m.lo` up to a fifth."""
    k, r = reduce_exponent(x)
    r = r.normalised()
    return k, DoubleWord(r.hi, r.hi * r.hi * polynomial(r.hi, c.EXP_DOUBLE) + (r.lo + r.lo * r.hi))


def log_of(limit: str, x: Array) -> float:
    """The greatest number of the dtype of `x` whose exponential is below a limit of `finfo`."""
    exact = Decimal(float(getattr(np.finfo(x.dtype), limit))).ln(Context(prec=30))
    near = x.dtype.type(float(exact))
    return float(near if float(near) < exact else np.nextafter(near, -np.inf, dtype=x.dtype))


def above_underflow(x: Array) -> Array:
    """An exponent of 2 or of e, raised to where its power is still zero."""
    return at_least(x, 1.25 * jnp.finfo(x.dtype).minexp)


def _exp(y: Array, k: Array, x: Array) -> Array:
    return jnp.where(x <= log_of("max", x), ldexp_positive(y, k), x + np.inf)


def exp_double(x: Array) -> Array:
    k, m = exp_terms(DoubleWord(above_underflow(x)))
    return _exp(one_plus(m).rounded(), k, x)


def _exp2(y: Array, k: Array, x: Array) -> Array:
    return jnp.where(x < jnp.finfo(x.dtype).maxexp, ldexp_positive(y, k), x + np.inf)


def _reduce_exp2(x: Array) -> tuple[Array, Array]:
    """The low bits of `k`, and `x - k`."""
    x = above_underflow(x)
    k, bits = nearest_integer(x)
    return bits, x - k


def exp2_double(x: Array) -> Array:
    k, t = _reduce_exp2(x)
    first, *fit = c.EXP2_FAST["float32"] if x.dtype == jnp.float32 else (c.LN2[0], *c.EXP2_DOUBLE)
    lead = float(x.dtype.type(first))
    rest = first - lead if x.dtype == jnp.float32 else c.LN2[1]
    y = add_product(1.0, t, lead)
    return _exp2(y.hi + (y.lo + t * polynomial(t, (rest, *fit))), k, x)


def expm1_parts(x: DoubleWord) -> tuple[Array, Array, DoubleWord, DoubleWord]:
    """`k`, `2**-k`, and over `2**k` both `exp(x)` and `expm1(x)`, for `x > -600`."""
    k, m = exp_parts(x)
    unit = power_of_two(-jnp.minimum(k, 200))
    return k, unit, one_plus(m), two_sum(1.0, -unit) + m


def expm1_scaled(m: DoubleWord, scale: Array, start: DoubleWord) -> DoubleWord:
    """`start + scale * m`, where `start` is zero or the larger, and `scale` a power of two."""
    total = fast_two_sum(start.hi, scale * m.hi)
    return DoubleWord(total.hi, (total.lo + start.lo) + scale * m.lo)


def _expm1(half: Array, x: Array) -> Array:
    """From half of the result, since `2**k` itself may overflow."""
    return jnp.where(abs(x) < 2.0**-54, x, jnp.where(x <= log_of("max", x), 2 * half, x + np.inf))


def expm1_double(x: Array) -> Array:
    k, m = exp_terms(DoubleWord(at_least(x, -40.0)))
    half = power_of_two(k - 1)
    return _expm1(expm1_scaled(m, half, two_sum(-0.5, half)).rounded(), x)


# Fast


def expm1_reduced(x: Array, lo: Array | float = 0.0) -> tuple[Array, Array]:
    """The low bits of `k`, and `m` with `exp(x + lo) = 2**k * (1 + m)`."""
    k, parts = reduce_exponent(DoubleWord(x, lo))
    r = parts.rounded()
    return k, parts.hi + (r * r * fitted(r, c.EXP_FAST) + parts.lo)


def exp_fast(x: Array) -> Array:
    k, m = expm1_reduced(above_underflow(x))
    return _exp(1 + m, k, x)


def exp2_fast(x: Array) -> Array:
    k, t = _reduce_exp2(x)
    return _exp2(polynomial(t, (1.0, *c.EXP2_FAST[x.dtype.name])), k, x)


def expm1_fast(x: Array) -> Array:
    k, m = expm1_reduced(at_least(x, -40.0))
    half = times_two_to(jnp.full_like(x, 0.5), k)
    return _expm1(half * m + (half - 0.5), x)


# Complex


def scaled_term(growth: Array, wave: Array, k: Array) -> Array:
    """`growth * wave * 2**k`, where an exact zero outweighs a NaN."""
    zero = is_zero(growth) | is_zero(wave)
    product = scaled_product(growth, wave, k)
    return jnp.where(zero & jnp.isnan(product), jnp.where(is_zero(wave), wave, growth), product)


def _exp_of_parts(exponent: DoubleWord, sine: Array, cosine: Array) -> Parts:
    x, (k, m) = exponent.hi, exp_parts(exponent)
    growth = jnp.where(x == -np.inf, 0.0, one_plus(m).rounded())
    real, imag = scaled_term(growth, cosine, k), scaled_term(growth, sine, k)
    return jnp.where((x == np.inf) & jnp.isnan(cosine), x, real), imag


def exp_complex(x: Array, y: Array) -> Parts:
    return _exp_of_parts(DoubleWord(x), *sincos_double(y))


def _times_ln2(x: Array) -> DoubleWord:
    product, rough = (DoubleWord(x) * DoubleWord(*c.LN2)).normalised(), scaled_product(x, c.LN2[0])
    return select(jnp.isfinite(x) & (abs(x) > 2.0**-900), product, DoubleWord(rough))


def exp2_complex(x: Array, y: Array) -> Parts:
    """The angle is good to 75 bits, so its own rounding shows only from about 2**20 on."""
    angle = _times_ln2(y)
    (sine, cosine), (s, k) = sincos_double(angle.hi), sincos_double(angle.lo)
    turned = jnp.where(s == 0, sine, sine * k + cosine * s), cosine * k - sine * s
    return _exp_of_parts(_times_ln2(x), *turned)


def expm1_complex(x: Array, y: Array) -> Parts:
    sine, cosine = sincos_double(y)
    real, imag = _exp_of_parts(DoubleWord(x), sine, cosine)
    versine = jnp.where(cosine > 0, sine * sine / (1 + cosine), 1 - cosine)
    real = jnp.where(abs(x) < 0.7, expm1_double(x) * cosine - versine, real - 1)
    return identity_if_small(jnp.where(is_origin(x, y), 0.0, x), y, real, imag, 2.0**-60)


def _exp2_partials(_: Array, x: Array) -> list[Array]:
    """The result overflows before its derivative does."""
    large = x.real > 64
    return [exp2(jnp.where(large, x - 1, x)) * jnp.where(large, math.log(4), math.log(2))]


exp = Function(
    name="exp",
    plain=jnp.exp,
    single=_exp_rounded,
    double=exp_double,
    fast=[Fast(exp_fast, 1, 2)],
    complex=exp_complex,
    partials=lambda y, _: [y],
)
expm1 = Function(
    name="expm1",
    plain=jnp.expm1,
    single=expm1_single,
    double=expm1_double,
    fast=[Fast(expm1_fast, 2, 2), native(identity_if_tiny(jnp.expm1), double=1)],
    complex=expm1_complex,
    partials=lambda _, x: [exp(x)],
    identity_below=2.0**-26,
)
exp2 = Function(
    name="exp2",
    plain=jnp.exp2,
    single=exp2_single,
    double=exp2_double,
    fast=[Fast(exp2_fast, 2, 2), fused(exp2_double, 1)],
    complex=exp2_complex,
    partials=_exp2_partials,
)
