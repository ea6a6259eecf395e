"""The logarithm of the absolute value of the beta function.

Reduce:   the reflection formula takes negative operands to positive ones. Tiny float64 operands
          are scaled up, since the function is then `log(1/a + 1/b)` or its like.
Fit:      Binet's function, the remainder of Stirling's formula, from 1 on: to 2**-37 for float32
          and 2**-57 for float64.
Rebuild:  Stirling's formula for all three factorials, with their powers combined.
Special:  SciPy's, but NaN for any NaN.
Gradient: `digamma(a) - digamma(a + b)`, from the differences of the terms of their series.
"""

import math
from functools import lru_cache, partial

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import Array

from jaxops.core.primitives import Kernel
from jaxops.kernels.exact.comparisons import less
from jaxops.kernels.exact.logic import branch_on_all
from jaxops.kernels.fp.bits import rint
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.exponents import frexp, is_special, ldexp
from jaxops.kernels.math import stirling
from jaxops.kernels.math.function import Function
from jaxops.kernels.math.gamma import digamma, polygamma
from jaxops.kernels.math.hurwitz import differentiated
from jaxops.kernels.math.stirling import Series


def lift(a: Array, b: Array) -> tuple[Array, Array, tuple[Array, Array, Array]]:
    """Two float64s, scaled up to where no step underflows, and the exponents that did it.

    The first is common to both, and brings the larger to 2**-200. Then each has its own, which
    brings it to 2**-400, so it is still negligible beside the other.
    """
    (m, e), (n, f) = frexp(a), frexp(b)
    e, f = jnp.where(is_special(a), 0, e), jnp.where(is_special(b), 0, f)
    common = jnp.maximum(-200 - jnp.maximum(e, f), 0)
    g, h = (jnp.maximum(-400 - common - k, 0) for k in (e, f))
    return ldexp(m, e + common + g), ldexp(n, f + common + h), (common, g, h)


def _of_positive(a: Array, b: Array, series: Series) -> Array:
    low, high = jnp.minimum(a, b), jnp.maximum(a, b)
    ratio, (r, t) = low / high, stirling.binomial_parts(low, high, series)
    log_low, growth, vanishes = jnp.log(low), jnp.log1p(ratio), ratio < 2.0**-900
    log_ratio = jnp.where(vanishes, log_low - jnp.log(high), jnp.log(ratio))
    powers = low * log_ratio - (jnp.where(vanishes, low, high * growth) + (low - 1) * growth)
    value = powers + ((jnp.log(r) / 2 - log_low) + (t + math.log(2 * math.pi) / 2))
    return jnp.where((low == 1) & (high == 1), 0.0, value)


def _is_pole(x: Array) -> Array:
    return (x <= 0) & (rint(x) == x)


def _reflection(a: Array, b: Array, positive: Array) -> Array:
    """From the `positive` result that `_betaln` has chosen, where `a <= b` and `a <= 0`."""
    total, f, g = a + b, a - rint(a), b - rint(b)
    turn = rint(f + g) / 2
    sine_a, sine_b, sine = (abs(jnp.sin(np.pi * x)) for x in (f, g, (f - turn) + (g - turn)))
    # The factor `pi / (x * sin(pi * x))` takes `1 / gamma(-x)` to `abs(gamma(x))`.
    of_a, of_b, of_total = (
        math.log(math.pi) - jnp.log(abs(x)) - jnp.log(s)
        for x, s in ((a, sine_a), (b, sine_b), (total, sine))
    )
    of_total = jnp.where(total == -np.inf, -np.inf, of_total)
    value = jnp.where(b < 0, of_a + of_b - of_total, of_a) - positive
    value = jnp.where((b > 0) & (total < 0), positive + (of_a - of_total), value)
    value = jnp.where((total <= 0) & (sine == 0), -np.inf, value)
    # Where the poles of `gamma(a)` and `gamma(a + b)` cancel, the limit is finite.
    limit = jnp.where(total == 0, -jnp.log(b), positive + jnp.log(total / a))
    cancel = (b > 0) & (g == 0) & (total <= 0) & (a > -np.inf)
    return jnp.where(_is_pole(a) | _is_pole(b), jnp.where(cancel, limit, np.inf), value)


def _betaln(a: Array, b: Array, series: Series) -> Array:
    a, b = jnp.minimum(a, b), jnp.maximum(a, b)
    total = a + b
    first = jnp.where((a < 0) & (b > 0) & (total < 0), b, abs(a))
    positive = _of_positive(first, jnp.where((a < 0) & (b > 0), abs(total), abs(b)), series)
    value = branch_on_all(
        a > 0, lambda y: y, lambda y: jnp.where(a > 0, y, _reflection(a, b, y)), positive
    )
    at_infinity = jnp.where(_is_pole(a) | (a < 0), np.inf, jnp.where(a == b, np.nan, -np.inf))
    return jnp.where(jnp.isnan(a), np.nan, jnp.where(b == np.inf, at_infinity, value))


def betaln_single(a: Array, b: Array) -> Array:
    return _betaln(widen(a), widen(b), stirling.SHORT)


def betaln_double(a: Array, b: Array) -> Array:
    a, b, exponents = lift(a, b)
    return _betaln(a, b, stirling.LONG) + sum(exponents) * math.log(2)


# Derivatives


def _digamma_difference(order: int, series: Series, a: Array, b: Array) -> Array:
    """`digamma(a + b) - digamma(a)` of positive numbers, differentiated by `a`."""
    rest = differentiated(lambda a: stirling.digamma_rest(a, b, series), order, a)
    base = a + series.shift
    if order == 0:
        return jnp.log1p(b / base) + rest
    return rest - differentiated(lambda x: stirling.gap(x, b), order - 1, base)


def _polygamma(order: int, x: Array) -> Array:
    return polygamma(x, order=order) if order else digamma(x)


def _anywhere(order: int, a: Array, b: Array, of_positive: Kernel) -> Array:
    """The derivative of `betaln` by `a`, differentiated `order` more times."""
    zero = jnp.zeros_like(a)
    positive = less(zero, a) & less(zero, b)
    value = -of_positive(*(jnp.where(positive, x, 1) for x in (a, b)))

    def general(value: Array) -> Array:
        return jnp.where(positive, value, _polygamma(order, a) - _polygamma(order, a + b))

    return branch_on_all(positive, lambda y: y, general, value)


@lru_cache(maxsize=64)
def _derivative(order: int) -> Function:
    short, long = (partial(_digamma_difference, order, s) for s in (stirling.SHORT, stirling.LONG))

    def plain(*operands: Array) -> Array:
        a, b = jnp.broadcast_arrays(*(x.astype(x.dtype) for x in operands))  # none stays weak
        return _anywhere(order, a, b, long if a.dtype == jnp.float64 else short)

    def lifted(a: Array, b: Array) -> Array:
        a, b, (common, of_a, of_b) = lift(a, b)
        return ldexp(long(a, b), (common + of_a) * (order + 1) - of_b)

    return Function(
        name=f"betaln_derivative_{order + 1}",
        plain=plain,
        single=lambda a, b: _anywhere(order, widen(a), widen(b), short),
        double=lambda a, b: _anywhere(order, a, b, lifted),
        partials=lambda _, a, b: [_derivative(order + 1)(a, b), -_polygamma(order + 1, a + b)],
    )


betaln = Function(
    name="betaln",
    plain=jax.scipy.special.betaln,
    single=betaln_single,
    double=betaln_double,
    in_blocks=True,
    partials=lambda _, a, b: [_derivative(0)(a, b), _derivative(0)(b, a)],
)
