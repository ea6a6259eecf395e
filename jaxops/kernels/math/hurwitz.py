"""Hurwitz's zeta function, the sum of `(q + k)**-x` over `k` from 0.

Reduce:   the largest term is taken out, as a power with a long logarithm. Each other is a ratio
          `exp(-y)`, whose error `y * exp(-y)` stays small, so the backend's `log1p` and `exp` do.
          A negative `q` gives the sums on both sides of zero, less the terms before `q`.
Series:   a few terms, and the Euler-Maclaurin formula for the rest: to about 2**-29 for float32
          and 2**-55 for float64. Nothing is fitted.
Special:  inf at `x = 1` and where `q` is 0 or a negative integer. NaN for `x < 1`, and for a
          negative `q` unless `x` is an integer.
Gradient: by `q` it is `-x * zeta(x + 1, q)`, with that exponent never rounded. By `x` the series is
          differentiated term by term. A negative `q` has no derivative by `x`, which is NaN.
"""

import math
from fractions import Fraction
from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, elementwise
from jaxops.kernels.exact.comparisons import absolute, less
from jaxops.kernels.exact.logic import nonzero
from jaxops.kernels.fp.bits import at_most, rint, to_bits
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import two_sum
from jaxops.kernels.fp.exponents import scaled_product
from jaxops.kernels.fp.workarounds import clear_last_bit
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.log import log
from jaxops.kernels.math.power import magnitude_double

Length = tuple[int, int]
"""How many terms are summed, and how many corrections follow."""

SHORT, LONG = (4, 6), (6, 14)

_inverse = elementwise("inverse", lambda x: 1 / x, cpu=lambda x: clear_last_bit(1 / x))


@lru_cache(maxsize=128)
def bernoulli_term(n: int) -> Fraction:
    """The Bernoulli number over `n!`."""
    lower = (bernoulli_term(k) / math.factorial(n + 1 - k) for k in range(n))
    return -sum(lower, Fraction(0)) if n else Fraction(1)


def ratio_sum(x: Array, j: int, base: Array, gap: Array | None, length: Length) -> Array:
    """The sum of `(base / (base + gap + k))**(x + j)` over `k`, divided by `max(base, 1)`.

    `base` is positive, and `gap` is not negative. None stands for zero.
    """
    (count, corrections), s = length, x + j
    # So close to a pole the first term is all that counts, and the ratios stay finite.
    least = 2.0**-300 if x.dtype == jnp.float64 else 2.0**-100
    base = jnp.where(base < least, least, base)
    steps = [k if gap is None else gap + k for k in range(count + 1)]

    def ratio(exponent: Array, step: Array | int) -> Array:
        return jnp.exp(-exponent * jnp.log1p(step / base))

    u = _inverse(base + steps[-1])
    rate = at_most(s * u, 30.0)  # by then the corrections have no weight, and must not overflow
    series = float(bernoulli_term(2 * corrections))
    for n in range(2 * corrections - 2, 0, -2):
        series = float(bernoulli_term(n)) + (rate + (n - 1) * u) * (rate + n * u) * series
    integral = 1 / (x + (j - 1)) + u * (0.5 + rate * series)
    tail = ratio(x + (j - 1), steps[-1]) * integral
    terms = sum(ratio(s, step) for step in steps[-2:0:-1]) + (1 if gap is None else ratio(s, gap))
    return terms / jnp.where(base < 1, 1, base) + at_most(base, 1.0) * tail


def differentiated(function: Kernel, times: int, at: Array) -> Array:
    if times == 0:
        return function(at)
    return jax.jvp(partial(differentiated, function, times - 1), (at,), (jnp.ones_like(at),))[1]


def _over_power(i: int, j: int, x: Array, base: Array, total: Kernel) -> Array:
    """A derivative, `i` times by `x` and `j` times by `q`, over the power of `base`.

    `total(x)` is the `ratio_sum` at an exponent.
    """

    def moved(h: Array) -> Array:
        scaled = math.prod((-(x + h + k) for k in range(j)), start=total(x + h))
        return scaled * jnp.exp(-h * log(base)) if i else scaled

    return differentiated(moved, i, jnp.zeros_like(x))


def _derivative(
    i: int, j: int, x: Array, q: Array, length: Length, times_power: Kernel, signed: bool = True
) -> Array:
    """`times_power(y, base, x, n)` is `y * base**-(x + n)`. Unless `signed`, `q` is positive."""
    zero = jnp.zeros_like(q)
    negative = less(q, zero)
    nearest = jnp.where(q < -0.5, q - rint(q), q) if signed else q
    base = absolute(nearest)
    # By then the power of any base but 1 has left the range.
    bounded = jnp.where(base == 1, x, at_most(x, 2.0**70 if x.dtype == jnp.float64 else 2.0**40))

    def total(s: Array) -> Array:
        one_side = ratio_sum(s, j, base, None, length)
        if i or not signed:
            return one_side
        odd = (rint(x / 2) != x / 2) != bool(j % 2)
        gaps = (jnp.where(negative, gap, 1) for gap in (1 - 2 * base, (1 - q) - base))
        other_side, before = (ratio_sum(s, j, base, gap, length) for gap in gaps)
        difference = (other_side - one_side) * jnp.where(less(nearest, zero), 1, -1)
        odd_sum = jnp.where(base == 0.5, 0, difference) + before
        return jnp.where(
            negative, jnp.where(odd, odd_sum, one_side + other_side - before), one_side
        )

    scaled = _over_power(i, j, bounded, base, total)
    value = times_power(scaled, base, bounded, jnp.where(base > 1, j - 1, j).astype(x.dtype))
    value = jnp.where(negative & (bool(i) | (rint(x) != x)), np.nan, value)
    pole = ~nonzero(q) | ((q <= -1) & (rint(q) == q)) | ((x == 1) & (j == 0))
    value = jnp.where(pole, np.nan if i or j else np.inf, value)
    return jnp.where((x >= 1) & ~jnp.isnan(q), value, np.nan)


def _times_power_double(y: Array, base: Array, x: Array, n: Array) -> Array:
    m, k = magnitude_double(base, -two_sum(x, n))
    return scaled_product(m, y, k)


def _derivative_cpu(i: int, j: int, signed: bool, x: Array, q: Array) -> Array:
    length = LONG if i or x.dtype == jnp.float64 else SHORT
    return _derivative(i, j, widen(x), widen(q), length, _times_power_double, signed)


def _derivative_plain(i: int, j: int, x: Array, q: Array) -> Array:
    x, q = jnp.broadcast_arrays(x.astype(x.dtype), q.astype(q.dtype))  # a weak type would widen
    length = LONG if x.dtype == jnp.float64 else SHORT
    return _derivative(i, j, x, q, length, lambda y, base, x, n: y * base ** -(x + n))


@lru_cache(maxsize=256)
def _function(i: int, j: int, signed: bool = True) -> Function:
    """A negative `q` takes three sums, so an array without one has its own branch."""
    has_shortcut = signed and not i
    return Function(
        name=f"zeta_derivative_{i}_{j}" if i or j else "zeta",
        plain=partial(_derivative_plain, i, j) if i or j else lax.zeta,
        single=partial(_derivative_cpu, i, j, signed),
        double=partial(_derivative_cpu, i, j, signed),
        partials=lambda _, x, q: [_function(i + 1, j)(x, q), _function(i, j + 1)(x, q)],
        writes_subnormals=True,
        shortcut=(lambda q: to_bits(q) >= 0, _function(i, j, False)) if has_shortcut else None,
    )


zeta = _function(0, 0)
