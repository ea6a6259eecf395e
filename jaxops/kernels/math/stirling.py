"""Ratios of gamma functions, arranged so that their large terms cancel before they are rounded.

All of it is plain `jax.numpy`. What sums Stirling's series may be differentiated term by term.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.polynomials import rational
from jaxops.kernels.math.hurwitz import bernoulli_term

HUGE = 2.0**80
"""A parameter beyond this is as good as infinite, beside 1."""


class Series(NamedTuple):
    """How far the recurrence moves an argument, and how many terms of the series then follow."""

    shift: int
    terms: int
    fit: Sequence[Sequence[float]]
    """Binet's function, which is the whole series, from 1 on."""

    def coefficients(self, log: bool) -> list[float]:
        """Those of the series for `digamma`, or if `log` for `lgamma`, in `1 / x**2`."""
        orders = range(2, 2 * self.terms + 1, 2)
        return [float(bernoulli_term(n) * Fraction(math.factorial(n - 1 - log))) for n in orders]


SHORT, LONG = Series(4, 7, c.BINET_SINGLE), Series(8, 11, c.BINET_DOUBLE)


def factorial_parts(a: Array, series: Series) -> tuple[Array, Array]:
    """`r` and a small `t` with `gamma(1 + a) = (a / e)**a * sqrt(2 * pi * r) * exp(t)`."""
    small = a < 1
    r = jnp.where(small, a + 1, a)
    step = jnp.where(small, a * jnp.log1p(1 / jnp.clip(a, 1 / HUGE, 1)) - 1, 0)
    return r, step + rational(1 / r, series.fit) / r


def binomial_parts(low: Array, high: Array, series: Series) -> tuple[Array, Array]:
    """Likewise for `gamma(1 + low) * gamma(1 + high) / gamma(1 + low + high)`, less its powers."""
    total = low + high
    (r, t), (s, u), (_, v) = (factorial_parts(a, series) for a in (low, high, total))
    return r / ((low + (total < 1)) / s + high / s), t + (u - v)  # `total` may have overflowed


def gap(base: Any, step: Array) -> Array:
    """`1 / base - 1 / (base + step)`."""
    v, w, short = 1 / base, 1 / (base + step), step < base
    return jnp.where(short, jnp.where(short, step, 0) * w * v, v - w)


def _divided_difference(terms: Sequence[float], v: Any, w: Array) -> tuple[Array, Array]:
    """`(P(v) - P(w)) / (v - w)` and `P(w)`, for a polynomial."""
    slope: Any = terms[-1]
    value = terms[-2] + w * terms[-1]
    for term in reversed(terms[:-2]):
        slope, value = slope * v + value, value * w + term
    return slope, value


def digamma_rest(a: Array, b: Array, series: Series) -> Array:
    """`digamma(a + b) - digamma(a)`, less `log1p(b / (a + series.shift))`. `b` may be infinite."""
    base = a + series.shift
    v, w = 1 / base, 1 / (base + b)
    slope, _ = _divided_difference([0.0, *series.coefficients(log=False)], v * v, w * w)
    skipped = (gap(a + k, b) for k in reversed(range(series.shift)))
    return sum(skipped, gap(base, b) * (0.5 + (v + w) * slope))


def log_rising_rest(a: Any, b: Array, series: Series) -> Array:
    """`lgamma(1 + a + b) - lgamma(1 + a)`, less `b * log(a + b + series.shift)`.

    It is accurate relative to `b`, which is at most 1. `a` is at most `HUGE`.
    """
    base = a + series.shift
    v, w = 1 / base, 1 / (base + b)
    slope, value = _divided_difference(series.coefficients(log=True), v * v, w * w)
    growth: Any = 0.0  # the product of the skipped factors, less 1
    for k in range(series.shift - 1, 0, -1):
        growth += b / (a + k) * (1 + growth)
    correction = b * v * w * (value + v * (v + w) * slope)
    return ((base - 0.5) * jnp.log1p(b * v) - b) - correction - jnp.log1p(growth)
