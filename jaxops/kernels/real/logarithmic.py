"""Logarithms, and the inverse hyperbolic functions that are made of them.

All split `x` into `2**e * (1 + f)` with `1 + f` between the square roots of 1/2 and 2.
"""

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
    scale_up,
    to_bits,
    widen,
)
from jaxops.kernels.pairs import Pair, exact_sum, head, ordered_sum, select
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.real.exponential import exp2_coarse, exp_of_gap, one_plus
from jaxops.kernels.scaling import power_of_two

LN2 = float(np.log(2))


def _split(x: Array) -> tuple[Array, Array]:
    """`e` and `f`, for a positive and normal float64."""
    return _split_bits(to_bits(x), np.float64)


def _split_bits(bits: Array, dtype: type[np.floating]) -> tuple[Array, Array]:
    places = int(np.finfo(dtype).nmant)
    e = (bits - dtype(np.sqrt(0.5)).view(bits.dtype)) >> places
    return e, from_bits(bits - (e << places), dtype) - 1


def in_domain(x: Array, logarithm: Array) -> Array:
    """`logarithm` where `x` is positive and finite, and elsewhere what `log(x)` is."""
    outside = jnp.where(is_zero(x), -np.inf, jnp.where(to_bits(x) < 0, np.nan, x))
    return jnp.where((to_bits(x) > 0) & (x < np.inf), logarithm, outside)


def _log2(e: Array, f: Array, unit: float, fit: Sequence[float] = c.LOG2_SINGLE) -> Array:
    e, f = e.astype(jnp.float64), f.astype(jnp.float64)
    return e * unit + f * polynomial(f, [unit * term for term in fit])


def log2_coarse(x: Array, unit: float) -> Array:
    """`unit * log2(x)` to 33 bits, for a positive and normal float64."""
    return _log2(*_split(x), unit)


def log2_single(x: Array, unit: float = 1.0, fit: Sequence[float] = c.LOG2_SINGLE) -> Array:
    # A subnormal's bits are an integer, which a conversion normalises.
    bits = to_bits(x)
    bits = jnp.where(bits < 1 << 23, to_bits(bits.astype(x.dtype)) - (149 << 23), bits)
    return in_domain(x, _log2(*_split_bits(bits, np.float32), unit, fit))


def log_coarse(x: Array) -> Array:
    """The logarithm of a float64 that is not subnormal, to 33 bits."""
    return in_domain(x, log2_coarse(x, LN2))


def log_single(x: Array) -> Array:
    return log2_single(x, LN2)


def log10_single(x: Array) -> Array:
    return log2_single(x, float(np.log10(2)))


# The next three lose accuracy near zero, where `Function` takes them for the identity.


def log1p_single(x: Array) -> Array:
    return log_coarse(1 + x.astype(jnp.float64))


def asinh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    size = log2_coarse(abs(x) + jnp.sqrt(1 + x * x), LN2)
    return jnp.where(abs(x) < np.inf, flip_sign(size, x), x)


def atanh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    inside = log2_coarse((1 + x) / (1 - x), LN2 / 2)
    return jnp.where(abs(x) < 1, inside, _atanh_outside(x))


def _atanh_outside(x: Array) -> Array:
    return jnp.where(abs(x) == 1, x * np.inf, np.nan)


def acosh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    return _acosh_in_domain(x, log2_coarse(x + jnp.sqrt(x * x - 1), LN2))


def _acosh_in_domain(x: Array, inside: Array) -> Array:
    return jnp.where(x < 1, np.nan, jnp.where(x < np.inf, inside, x))


def logaddexp_single(a: Array, b: Array) -> Array:
    a, b = widen(a), widen(b)
    gap = jnp.where(a == b, 0.0, abs(a - b))
    t = exp2_coarse(clamp(gap, 0.0, 600.0) * -c.LOG2_E[0])
    rise = jnp.where(gap > 600, 0.0, t * polynomial(t, c.LOG1P_SINGLE))
    return jnp.where(a > b, a, b) + rise


def log_pair(x: Pair, shift: Array | int = 0, precise: bool = False) -> Pair:
    """`log(x * 2**shift)` to 58 bits, or if `precise` to 64, for a positive, normalised `x`.

    With `s = f / (2 + f)` the logarithm of `1 + f` is `2s + 2s**3/3 + ...`.
    """
    e, fraction = _split(x.hi)
    f = Pair(fraction)
    if not isinstance(x.lo, float):
        f = ordered_sum(fraction, x.lo * power_of_two(jnp.maximum(-e, -1023)))
    q, parts = head(f.hi / (2 + f.hi)), f.split()
    remainder = ((f.hi - 2 * q) - q * parts.hi) + (f.lo - q * parts.lo)
    # 1 / (2 + f) is (1 - s) / 2, which saves a second division.
    s = Pair(q, remainder * (0.5 - 0.5 * q) * (1 - 0.5 * remainder))
    k, t = (e + shift).astype(jnp.float64), s.rounded()
    lead = ordered_sum(k * c.LN2_SPLIT[0], 2 * q)
    rest = lead.lo + (k * c.LN2_SPLIT[1] + 2 * s.lo)
    if not precise:
        return Pair(lead.hi, rest + t * t * t * polynomial(t * t, c.LOG_DOUBLE))
    cubic = s * s * (s * Pair(*c.TWO_THIRDS))
    total = ordered_sum(lead.hi, cubic.hi)
    tail = t * (t * t) ** 2 * polynomial(t * t, c.LOG_PRECISE)
    return Pair(total.hi, (total.lo + rest + cubic.lo) + tail)


def log_of_size(x: Array, precise: bool = False) -> Pair:
    """`log(abs(x))` for a finite float64 that is not zero."""
    lifted = abs(jnp.where(is_tiny(x), scale_up(x, 54), x))
    return log_pair(Pair(lifted), jnp.where(is_tiny(x), -54, 0), precise)


def log_double(x: Array) -> Array:
    return in_domain(x, log_of_size(x).rounded())


def log2_double(x: Array) -> Array:
    return in_domain(x, (log_of_size(x).normalised() * Pair(*c.LOG2_E)).rounded())


def log10_double(x: Array) -> Array:
    return in_domain(x, (log_of_size(x).normalised() * Pair(*c.LOG10_E)).rounded())


def log1p_double(x: Array) -> Array:
    total = exact_sum(1.0, x)
    return jnp.where(abs(x) < 2.0**-54, x, in_domain(total.hi, log_pair(total).rounded()))


def _log_of_sum_with_root(x: Array, square: Pair) -> Array:
    """`log(x + sqrt(square))`, where from 2**28 on the root is `x`."""
    huge = x > 2.0**28
    total = select(huge, Pair(x), (Pair(x) + square.sqrt()).normalised())
    return log_pair(total, huge.astype(jnp.int64)).rounded()


def asinh_double(x: Array) -> Array:
    size = _log_of_sum_with_root(abs(x), Pair(1.0) + Pair(x) * Pair(x))
    return jnp.where((abs(x) > 2.0**-27) & (abs(x) < np.inf), flip_sign(size, x), x)


def acosh_double(x: Array) -> Array:
    return _acosh_in_domain(x, _log_of_sum_with_root(x, Pair(x - 1) * exact_sum(1.0, x)))


def atanh_double(x: Array) -> Array:
    excess = Pair(2 * abs(x)) / ordered_sum(1.0, -abs(x))
    size = log_pair((Pair(1.0) + excess).normalised()).rounded() / 2
    inside = jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))
    return jnp.where(abs(x) < 1, inside, _atanh_outside(x))


def logaddexp_double(a: Array, b: Array) -> Array:
    t = exp_of_gap(a, b)
    total = (Pair(jnp.where(a > b, a, b)) + log_pair(one_plus(t).normalised())).rounded()
    # Where the smaller operand is lost, a select passes the larger on: a maximum would flush it.
    lone = jnp.where(a > b + 1, a, b)
    return jnp.where((t.hi == 0) & ~is_zero(lone) | jnp.isinf(a) & (a == b), lone, total)
