"""The lower tail at a point that is about the mean or below it, over the point's power.

- With `a < 1`, the power series in `x` (DLMF 8.17.7). It also gives the upper tail.
- With both parameters large, Gauss's rule for the integral of the density over the logit of `x`.
- Else the even part of the continued fraction (DLMF 8.17.22), from its far end. It is written in
  `1 / a` and the gap, so that it does not cancel, and holds for an infinite `a` or `b`.

All of it is plain `jax.numpy`, and may be differentiated by the parameters.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import elementwise
from jaxops.kernels.exact.logic import branch_on_all
from jaxops.kernels.fp.bits import at_most, clamp
from jaxops.kernels.fp.polynomials import polynomial
from jaxops.kernels.fp.workarounds import computed_once
from jaxops.kernels.math import stirling
from jaxops.kernels.math.incomplete.points import Point
from jaxops.kernels.math.stirling import HUGE, Series


class Effort(NamedTuple):
    series: Series
    terms: int
    """Of the power series, where `x` is at most 1/2."""
    depth: int
    """Of the continued fraction. It is slowest at the mean, and for a small `b` at `ay = 1`."""
    large: float
    """From here on the fraction is too short, and the density is integrated."""
    nodes: int
    reach: float
    """The integral ends where the density has fallen by about `exp(-reach)`."""
    degree: int
    """Of the Taylor series of the exponentials in the density."""
    unroll: int = 4


SINGLE = Effort(stirling.SHORT, terms=28, depth=32, large=100, nodes=18, reach=28, degree=10)
DOUBLE = Effort(stirling.LONG, terms=56, depth=112, large=256, nodes=30, reach=50, degree=16)

_once = elementwise("once", lambda mask: mask, cpu=computed_once)


def is_above(p: Point) -> Array:
    """Whether the upper tail is the one to compute. A parameter below 1 counts as 1."""
    return _once(p.gap + jnp.maximum(1 - p.a, 0) * p.y < jnp.maximum(1 - p.b, 0) * p.x)


def harmonic(p: Point) -> Array:
    """`a * b / (a + b)`, which takes the power to the density over the logit."""
    low, high = jnp.where(p.a < p.b, p.a, p.b), jnp.where(p.a < p.b, p.b, p.a)
    return low / (1 + low / high)


def _share(a: Array, b: Array) -> Array:
    """`a / (a + b)`, in the form whose derivatives do not cancel."""
    lesser = jnp.where(a < b, a, b) / (a + b)
    return jnp.where(a < b, lesser, 1 - lesser)


def _log_scaled_x(p: Point, extra: Array, divisor: Array) -> Array:
    """`log(x * (b + extra) / divisor)`."""
    return jnp.log((p.bx + p.x * extra) / divisor) + jnp.log(p.unit)


def score(p: Point, series: Series) -> Array:
    """The derivative of the power's logarithm by `a`."""
    shift = 1 + series.shift
    excess = -(p.gap + shift * p.y) / (p.a + shift)
    close = abs(excess) < 0.5
    near = jnp.log1p(jnp.where(close, excess, 0))
    logarithm = jnp.where(close, near, _log_scaled_x(p, p.a + shift, p.a + shift))
    return logarithm + stirling.digamma_rest(p.a + 1, p.b, series)


def _count_down(
    step: Callable[[Array, Array], Array], count: int, like: Array, unroll: int
) -> Array:
    """`step(1, step(2, ... step(count, 0)))`."""
    steps = jnp.arange(count, 0, -1, dtype=like.dtype)
    return lax.scan(lambda t, n: (step(n, t), None), jnp.zeros_like(like), steps, unroll=unroll)[0]


def _only_if(needed: Array, compute: Callable[[], Any], zeros: Any) -> Any:
    """`compute()`, or `zeros` for an array that needs it nowhere."""
    return branch_on_all(~needed, lambda _: zeros, lambda _: compute(), needed)


def _series(p: Point, effort: Effort) -> tuple[Array, Array]:
    """The lower tail over the power, and the upper tail."""
    p = p._replace(a=at_most(p.a, 1.0), bx=at_most(p.bx, 2.0))  # so that no lane overflows
    a, b, series = p.a, at_most(p.b, HUGE), effort.series

    def step(n: Array, rest: Array) -> Array:
        return (n * p.x - p.bx) * (1 + (a + n) * rest) / (n * (a + n))

    total = a * _count_down(step, effort.terms, a, effort.unroll)
    # That of `x**a` times the binomial coefficient, accurate relative to `a`.
    logarithm = a * _log_scaled_x(p, a + series.shift, a + series.shift) + (
        stirling.log_rising_rest(b, a, series) - stirling.log_rising_rest(0.0, a, series)
    )
    weight = _share(p.b, a)
    upper = _share(a, p.b) - weight * (jnp.expm1(logarithm) + jnp.exp(logarithm) * total)
    # The power's `y**b` would cancel most of the derivative by `b`. So here the power counts as a
    # constant, and a factor of 1 carries the derivatives of the rest of it.
    x = clamp(p.x, 1 / HUGE, 0.5)
    log_of_y = p.bx * (jnp.log1p(-x) / x)
    factor = jnp.exp(logarithm - lax.stop_gradient(logarithm))
    return weight * factor * (1 + total) * lax.stop_gradient(jnp.exp(-log_of_y)), upper


def _fraction(p: Point, effort: Effort) -> Array:
    """The lower tail over the density of the logit."""
    w = 1 / jnp.where(p.a < 1, 1, p.a)

    def step(m: Array, rest: Array) -> Array:
        k, g = p.bx - m * p.x, 1 + (m - 1) * w
        before, after = 1 + (2 * m - 1) * w, 1 + (2 * m + 1) * w
        middle = (1 + m * w) * (p.gap + 1 + m * (1 + p.y))
        denominator = m * after * (before + k * w) + before * (middle + rest)
        return g * (g * p.x + p.bx * w) * m * k * after / denominator

    return (1 + w) / (p.gap + 1 + _count_down(step, effort.depth, w, effort.unroll))


def _integral(p: Point, effort: Effort) -> Array:
    """Likewise. At a distance `s` in the logit, the density has fallen by the exponential of

    `gap * s + (a + b) * log(y * exp(x * s) + x * exp(-y * s))`.
    """
    variance, total = p.bx * p.y + p.ay * p.x, at_most(p.a + p.b, HUGE)
    width = math.sqrt(2 * effort.reach) * jnp.sqrt(variance)
    length = lax.stop_gradient(at_most(2 * effort.reach / (p.gap + jnp.hypot(p.gap, width)), 2.0))
    taylor = [1 / math.factorial(n + 2) for n in range(effort.degree)]

    def add(found: Array, row: Array) -> tuple[Array, None]:
        s = row[0] * length
        bend = p.x * polynomial(p.x * s, taylor) + p.y * polynomial(-p.y * s, taylor)
        fall = p.gap * s + total * jnp.log1p(variance * s * s * bend / total)
        return found + row[1] * jnp.exp(-fall), None

    rule = jnp.asarray(_gauss_rule(effort.nodes), length.dtype)
    return length * lax.scan(add, jnp.zeros_like(length), rule)[0]


def _gauss_rule(count: int) -> np.ndarray:
    """Rows of a node and a weight on (0, 1), with the least terms of a falling integrand first.

    Newton's method on the angle keeps the relative accuracy of the nodes beside 0, where NumPy's
    have only an absolute one. The Legendre polynomial is a sum of cosines with positive weights.
    """
    k = np.arange(count + 1)
    halves = np.array([math.comb(2 * i, i) / 4**i for i in range(count + 1)])
    weights, rates = halves * halves[::-1], count - 2 * k
    angles = np.pi * (np.arange(count, 0, -1) - 0.25) / (count + 0.5)
    for _ in range(5):
        phases = np.outer(angles, rates)
        slopes = np.sin(phases) @ (weights * rates)
        angles = angles + np.cos(phases) @ weights / slopes
    return np.stack([np.sin(angles / 2) ** 2, 1 / slopes**2], axis=1)


def lower_tail(p: Point, effort: Effort) -> tuple[Array, Array]:
    """It comes over the power. The second result is the upper tail, but only where `a < 1`."""
    small, large = p.a < 1, (p.a > effort.large) & (p.b > effort.large)
    zeros = jnp.zeros_like(p.a)
    lower, upper = _only_if(small, lambda: _series(p, effort), (zeros, zeros))
    integral = _only_if(large, lambda: _integral(p, effort), zeros)
    over_density = jnp.where(large, integral, _fraction(p, effort))
    return jnp.where(small, lower, harmonic(p) * over_density), upper
