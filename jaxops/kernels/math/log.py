"""`log`, `log2`, `log10` and `log1p`.

Reduce:   `x = 2**e * (1 + f)` with `1 + f` between `sqrt(1/2)` and `sqrt(2)`. For `log1p`,
          `1 + x` is taken in float64, or `f` as a double word.
Fit:      float32: `log2(1 + f) / f`, to 2**-33. float64: the series of `2*atanh(f / (2 + f))`, to
          2**-59. `pow` has a longer fit of each.
Rebuild:  add `e`, in the unit of the base.
Worst:    log 0.5017 ULP at 0x1.c4545ep-1, log2 0.5016 ULP at 0x1.6688bep+0,
          log10 0.5017 ULP at 0x1.277b72p+0, log1p 0.5017 ULP at -0x1.e0c09ep-4.
Fast:     float32 fits `log1p(f)` itself. `log1p` takes only the exponent from `1 + x`.
Special:  either zero gives -inf, and a negative subnormal NaN. Powers of the base are exact.
Gradient: `1 / x`, which is finite for the largest subnormals.
"""

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.primitives import elementwise
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    bits_of,
    from_bits,
    is_tiny,
    places,
    times_two_to,
    to_bits,
)
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, residual, select, two_sum
from jaxops.kernels.fp.exponents import common_scale, lift, scaled_product
from jaxops.kernels.fp.polynomials import Fits, fitted, polynomial
from jaxops.kernels.fp.subnormals import scale_up_where
from jaxops.kernels.fp.workarounds import is_zero, keep_fused
from jaxops.kernels.math.atan2 import atan2_double
from jaxops.kernels.math.complex_parts import Parts, either_infinite, identity_if_small, is_origin
from jaxops.kernels.math.derivatives import monomial
from jaxops.kernels.math.function import Fast, Function, identity_if_tiny, native

LN2 = float(np.log(2))


def _split(x: Array) -> tuple[Array, Array]:
    """`e` and `f` with `x = 2**e * (1 + f)`, for a positive `x` that is normal or from `lift`."""
    bits = to_bits(x)
    e = (bits - bits_of(math.sqrt(0.5), x)) >> places(x)
    return e, from_bits(bits - (e << places(x)), x.dtype) - 1


def _in_domain(x: Array, logarithm: Array) -> Array:
    """`logarithm` where `x` is positive and finite, and elsewhere what `log(x)` is."""
    bits = to_bits(x)
    # The bits of a negative number become those of a NaN.
    outside = jnp.where(is_zero(x), -np.inf, from_bits(bits | bits >> 8 * x.itemsize - 1, x.dtype))
    return jnp.where((bits > 0) & (bits < bits_of(np.inf, x)), logarithm, outside)


# float32


def _log2(e: Array, f: Array, unit: float, fit: Sequence[float] = c.LOG2_SINGLE) -> Array:
    e, f = e.astype(jnp.float64), f.astype(jnp.float64)
    return e * unit + f * polynomial(f, [unit * term for term in fit])


def log2_coarse(x: Array, unit: float, fit: Sequence[float] = c.LOG2_SINGLE) -> Array:
    """`unit * log2(x)` to 33 bits, for a positive and normal float64."""
    return _log2(*_split(x), unit, fit)


def log_coarse(x: Array) -> Array:
    """The logarithm of a float64 that is not subnormal, to 33 bits."""
    return _in_domain(x, log2_coarse(x, LN2))


def log2_single(x: Array, unit: float = 1.0, fit: Sequence[float] = c.LOG2_SINGLE) -> Array:
    e, f = _split(lift(x))
    return _log2(_in_domain(x, e.astype(x.dtype)), f, unit, fit)


def log_single(x: Array) -> Array:
    return log2_single(x, LN2)


def log10_single(x: Array) -> Array:
    return log2_single(x, float(np.log10(2)))


def log1p_single(x: Array) -> Array:
    """It loses accuracy near zero, where the caller takes the identity."""
    return log_coarse(1 + x.astype(jnp.float64))


# float64


def log1p_reduced(f: DoubleWord, fits: Fits = c.LOG_FAST, precise: bool = False) -> DoubleWord:
    """`log1p(f)` for a normalised `f` within the fit's range.

    With `s = f / (1 + f/2)` it is `s + s**3/12 + ...`.
    """
    s = keep_fused(f.hi / (1 + 0.5 * f.hi))
    slope = 1 - 0.5 * s  # which is 1 / (1 + f/2), and saves a second division
    remainder = residual(f.hi - s, s, 0.5 * f.hi) + (
        0.0 if isinstance(f.lo, float) else f.lo * slope
    )
    z = s * s
    if not precise:
        fit = [term / 2 ** (2 * i + 3) for i, term in enumerate(fits[s.dtype.name])]
        return DoubleWord(s, remainder * slope + s * z * polynomial(z, fit))
    fit = [term / 2 ** (2 * i + 5) for i, term in enumerate(c.LOG_PRECISE)]
    twelfth = DoubleWord(*c.TWO_THIRDS).scaled(1 / 8)
    cubic = DoubleWord(s) * DoubleWord(s) * (DoubleWord(s) * twelfth)
    total = fast_two_sum(s, cubic.hi)
    rest = remainder * slope * polynomial(z, (1.0, 1 / 4, 1 / 16)) + cubic.lo
    return DoubleWord(total.hi, (total.lo + rest) + s * z * z * polynomial(z, fit))


def _add_exponent(e: Array, y: DoubleWord, unit: tuple[float, ...]) -> DoubleWord:
    """`e * unit + y`. The first piece of the unit is short, so its product is exact."""
    k = e.astype(y.hi.dtype)
    total = fast_two_sum(k * unit[0], y.hi)
    return DoubleWord(total.hi, (total.lo + k * unit[1] if unit[1] else total.lo) + y.lo)


def _natural(e: Array, f: DoubleWord, precise: bool = False) -> DoubleWord:
    """`log(2**e * (1 + f))`."""
    return _add_exponent(e, log1p_reduced(f, precise=precise), c.LN2_FAST[f.hi.dtype.name])


def log_double_word(x: DoubleWord, shift: Array | int = 0, precise: bool = False) -> DoubleWord:
    """`log(x * 2**shift)` to 58 bits, or if `precise` to 64, for a positive, normalised `x`."""
    e, fraction = _split(x.hi)
    f = DoubleWord(fraction)
    if not isinstance(x.lo, float):
        f = fast_two_sum(fraction, x.lo * _inverse_power(e, x.hi))
    return _natural(e + shift, f, precise)


def _inverse_power(e: Array, like: Array) -> Array:
    """`2**-e`, or zero if that is not normal."""
    return from_bits(jnp.maximum(bits_of(1, like) - (e << places(like)), 0), like.dtype)


def log_abs(x: Array, precise: bool = False) -> DoubleWord:
    """`log(abs(x))` for a finite float64 that is not zero."""
    return log_double_word(DoubleWord(lift(abs(x))), precise=precise)


def log_double(x: Array) -> Array:
    return _in_domain(x, log_double_word(DoubleWord(lift(x))).rounded())


def _to_base(x: Array, per_nat: tuple[float, ...], per_bit: tuple[float, ...]) -> Array:
    e, f = _split(lift(x))
    lead = float(x.dtype.type(per_nat[0]))
    y = log1p_reduced(DoubleWord(f)) * DoubleWord(lead, per_nat[0] - lead + per_nat[1])
    return _in_domain(x, _add_exponent(e, y, per_bit).rounded())


def log2_double(x: Array) -> Array:
    return _to_base(x, c.LOG2_E, (1.0, 0.0))


def log10_double(x: Array) -> Array:
    return _to_base(x, c.LOG10_E, c.LOG10_2[x.dtype.name])


def _split_one_plus(x: Array) -> tuple[Array, DoubleWord]:
    """`_split(1 + x)`, of which only the exponent comes from the rounded sum."""
    e, _ = _split(1 + x)
    return e, fast_two_sum(_inverse_power(e, x) - 1, times_two_to(x, -e))


def _log1p_in_domain(x: Array, inside: Array) -> Array:
    y = jnp.where(x > -1, inside, jnp.where(x == -1, -np.inf, np.nan))
    return jnp.where((abs(x) < 2.0**-54) | (x == np.inf), x, y)


def log1p_double(x: Array) -> Array:
    return _log1p_in_domain(x, _natural(*_split_one_plus(x)).rounded())


# Fast


def _log_excess(f: Array) -> Array:
    """`f - log1p(f)`. In float64 its leading term does not pass through the quotient."""
    if f.dtype == jnp.float32:
        return f * f * polynomial(f, c.LOG_EXCESS)
    s, half_square = keep_fused(f / (2 + f)), 0.5 * f * f
    return half_square - s * (half_square + s * s * fitted(s * s, c.LOG_FAST))


def _rebuild(e: Array, f: Array) -> Array:
    """`log(2**e * (1 + f))`."""
    k, (lead, rest) = e.astype(f.dtype), c.LN2_FAST[f.dtype.name]
    return k * lead + (f - (_log_excess(f) - k * rest))


def log_fast(x: Array) -> Array:
    return _in_domain(x, _rebuild(*_split(lift(x))))


def log2_fast(x: Array, unit: float = 1.0) -> Array:
    e, f = _split(lift(x))
    return _in_domain(x, e.astype(f.dtype) * unit + (f - _log_excess(f)) * (unit * c.LOG2_E[0]))


def log10_fast(x: Array) -> Array:
    return log2_fast(x, math.log10(2))


def log1p_inside(x: Array, doubled: Array | bool = False) -> Array:
    """`log1p(x)` of a finite `x > -1`, plus `log(2)` where asked."""
    e, f = _split_one_plus(x)
    return _rebuild(e + doubled, f.hi)


def log1p_fast(x: Array) -> Array:
    return _log1p_in_domain(x, log1p_inside(x))


# Complex


def _log_modulus(x: Array, y: Array, excess: tuple[Array, DoubleWord] | None = None) -> Array:
    """`log(abs(z))`, through `abs(z)**2 - 1` so that it stays accurate near the unit circle.

    `excess` is a mask, and that difference where the caller knows it better.
    """
    u, v, e = common_scale(x, y)
    large, small = jnp.maximum(abs(u), abs(v)), jnp.minimum(abs(u), abs(v))
    t = DoubleWord(large - 1) * two_sum(1.0, large) + DoubleWord(small) * DoubleWord(small)
    if excess is not None:
        t, e = select(excess[0], excess[1], t), jnp.where(excess[0], 0, e)
    size = (
        log_double_word((DoubleWord(1.0) + two_sum(t.hi, t.lo)).normalised(), 2 * e).rounded() / 2
    )
    size = jnp.where(jnp.isnan(x + y), np.nan, jnp.where(is_origin(x, y), -np.inf, size))
    return jnp.where(either_infinite(x, y), np.inf, size)


def log_complex(x: Array, y: Array) -> Parts:
    return _log_modulus(x, y), atan2_double(y, x)


def _scaled_log_complex(unit: float) -> Callable[[Array, Array], Parts]:
    def scaled(x: Array, y: Array) -> Parts:
        real, imag = log_complex(x, y)
        return real * unit, scaled_product(imag, unit)

    return scaled


def log1p_complex(x: Array, y: Array) -> Parts:
    excess = DoubleWord(x) * two_sum(2.0, x) + DoubleWord(y) * DoubleWord(y)
    real = _log_modulus(1 + x, y, ((abs(x) < 0.5) & (abs(y) < 0.5), excess))
    imag = atan2_double(y, 1 + x)
    return identity_if_small(jnp.where(is_zero(x), 0.0, x), y, real, imag, 2.0**-60)


# Derivatives


def _reciprocal_plain(x: Array, *, unit: float) -> Array:
    return divide(jnp.full_like(x, unit), x) if jnp.iscomplexobj(x) else unit / x


def _reciprocal_cpu(x: Array, *, unit: float) -> Array:
    """`monomial(unit, (x, -1))`, but quicker."""
    if jnp.iscomplexobj(x):
        return _reciprocal_plain(x, unit=unit)
    return scale_up_where(is_tiny(x), jnp.full(x.shape, unit, x.dtype)) / scale_up_where(
        is_tiny(x), x
    )


_reciprocal = elementwise(
    "log_derivative",
    _reciprocal_plain,
    cpu=_reciprocal_cpu,
    partials=lambda _, x, unit: [monomial(-unit, (x, -2))],
)

log = Function(
    name="log",
    plain=jnp.log,
    single=log_single,
    double=log_double,
    fast=[Fast(log_fast, 1, 1)],
    complex=log_complex,
    partials=lambda _, x: [_reciprocal(x, unit=1.0)],
)
log2 = Function(
    name="log2",
    plain=jnp.log2,
    single=log2_single,
    double=log2_double,
    fast=[Fast(log2_fast, 2, 2)],
    complex=_scaled_log_complex(c.LOG2_E[0]),
    partials=lambda _, x: [_reciprocal(x, unit=c.LOG2_E[0])],
)
log10 = Function(
    name="log10",
    plain=jnp.log10,
    single=log10_single,
    double=log10_double,
    fast=[Fast(log10_fast, 3, 3)],
    complex=_scaled_log_complex(c.LOG10_E[0]),
    partials=lambda _, x: [_reciprocal(x, unit=c.LOG10_E[0])],
)
log1p = Function(
    name="log1p",
    plain=jnp.log1p,
    single=log1p_single,
    double=log1p_double,
    fast=[native(identity_if_tiny(jnp.log1p), double=3), Fast(log1p_fast, 2, 2)],
    complex=log1p_complex,
    partials=lambda _, x: [_reciprocal(1 + x, unit=1.0)],
    identity_below=2.0**-26,
)
