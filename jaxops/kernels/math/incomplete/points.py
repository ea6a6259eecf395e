"""Where `x` lies in its distribution, and the power that its tails and its density share."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import to_bits
from jaxops.kernels.fp.double_word import DoubleWord, select, two_product, two_sum
from jaxops.kernels.fp.exponents import frexp, ldexp, power_of_two
from jaxops.kernels.fp.polynomials import polynomial
from jaxops.kernels.math.betaln import lift
from jaxops.kernels.math.exp import exp_parts, one_plus
from jaxops.kernels.math.stirling import LONG, Series, binomial_parts, factorial_parts


class Point(NamedTuple):
    """For the gamma distribution `b` is infinite, `x` is 0, `y` is 1, and `bx` is the argument."""

    a: Array
    b: Array
    x: Array
    y: Array
    """`1 - x`."""
    ay: Array
    bx: Array
    gap: Array
    """`ay - bx`, rounded once. It is positive below the mean."""
    unit: Array
    """What `x` and `bx` must be multiplied by. It is 1 unless they would be almost subnormal."""

    def mirrored(self) -> "Point":
        """The point whose lower tail is the upper tail of this one."""
        a, b, x, y, ay, bx, gap, unit = self
        return Point(b, a, y, x, bx, ay, -gap, jnp.ones_like(unit))

    def mirrored_where(self, condition: Array) -> "Point":
        return jax.tree.map(lambda u, v: jnp.where(condition, u, v), self.mirrored(), self)

    def moved_in_a(self, h: Array) -> "Point":
        return self._replace(a=self.a + h, ay=self.ay + h * self.y, gap=self.gap + h * self.y)

    def moved_in_b(self, h: Array) -> "Point":
        return self._replace(b=self.b + h, bx=self.bx + h * self.x, gap=self.gap - h * self.x)

    def moved_in_logit(self, h: Array) -> "Point":
        """To first order in `h`."""
        a, b, x, y, ay, bx, gap, unit = self
        step, fall, rise = h * x * y, h * ay * x * unit, h * bx * y
        return Point(a, b, x + step, y - step * unit, ay - fall, bx + rise, gap - fall - rise, unit)


class Located(NamedTuple):
    point: Point
    power: Array
    """`x**a * y**b * (a + b)! / (a! * b!)`, over `2**exponent`."""
    span: Array
    """The derivative of the argument by the logit of `x`, over `2**span_exponent`."""
    exponent: Any = None
    """None where the arithmetic has range enough, so that no exponent is kept apart."""
    span_exponent: Any = 0
    lifts: tuple[Any, Any, Any] = (0, 0, 0)
    """The exponents by which `lift` has scaled the parameters."""


def _atanh_terms(first: int, last: int) -> list[float]:
    return [2 / n for n in range(first, last + 1, 2)]


# In the operands' own arithmetic, which for float32 results on the CPU is float64


def _deviance(a: Array, mean: Array, excess: Array) -> Array:
    """`excess - a * log(mean / a)`, where `excess` is `mean - a`."""
    s = excess / (a + mean)
    near = excess * s - a * s**3 * polynomial(s * s, _atanh_terms(3, 13))
    return jnp.where(abs(s) < 1 / 16, near, excess - a * jnp.log(mean / a))


def _power(deviance: Array, r: Array, t: Array) -> Array:
    return jnp.exp(-deviance - t) * jax.lax.rsqrt(r) / math.sqrt(2 * math.pi)


def _gamma_point(a: Array, x: Array, gap: Array, unit: Array) -> Point:
    zero = jnp.zeros_like(a)
    return Point(a, zero + np.inf, zero, zero + 1, a, x, gap, unit)


def locate_gamma(a: Array, x: Array, series: Series) -> Located:
    power = _power(_deviance(a, x, x - a), *factorial_parts(a, series))
    return Located(_gamma_point(a, x, a - x, jnp.ones_like(a)), power, x)


def locate_beta(a: Array, b: Array, x: Array, y: Array, series: Series) -> Located:
    """`y` is `1 - x`, or where that is zero a tiny number."""
    # Products of float32s are exact in float64, and so is the difference that cancels.
    gap = jnp.where(x < 0.5, (a - b * x) - a * x, a * y - b * x)
    deviance = _deviance(a, (a + b) * x, -gap) + _deviance(b, (a + b) * y, gap)
    power = _power(deviance, *binomial_parts(jnp.minimum(a, b), jnp.maximum(a, b), series))
    return Located(Point(a, b, x, y, a * y, b * x, gap, jnp.ones_like(a)), power, x * y)


# In double words, since an error in a deviance of 700 is a relative error of the result


def _deviance_double(a: Array, mean: DoubleWord, k: Array, excess: DoubleWord) -> DoubleWord:
    """`_deviance` for a mean of `mean * 2**k`. It may be NaN where it is huge.

    The ratio is `2**e * (1 + s) / (1 - s)`. If `e` is zero, the terms that are linear in `s`
    cancel on paper, and `excess * s` is left.
    """
    m, exponent = frexp(a)
    j = (to_bits(mean.hi / m * math.sqrt(2)) >> 52) - 1023
    e = j + k - exponent
    close = excess.scaled(0.5).scaled(power_of_two(1 - exponent))
    d = select(e == 0, close, mean.scaled(power_of_two(-j)) - DoubleWord(m))
    d = two_sum(d.hi, d.lo)
    s = (d / (DoubleWord(2 * m) + d)).normalised()
    t, turns = s.hi, e.astype(jnp.float64)
    rest = t**5 * polynomial(t * t, _atanh_terms(5, 27))
    cubic = s * s * (s * DoubleWord(*c.TWO_THIRDS)) + DoubleWord(rest)
    linear = DoubleWord(turns * c.LN2_SPLIT[0], turns * c.LN2_SPLIT[1]) + s.scaled(2.0)
    logarithm = cubic + select(e == 0, DoubleWord(0.0), linear)
    return excess * select(e == 0, s, DoubleWord(1.0)) - DoubleWord(a) * logarithm


def _power_double(deviance: DoubleWord, r: Array, t: Array) -> tuple[Array, Array]:
    total = deviance + DoubleWord(t)
    k, m = exp_parts(-two_sum(total.hi, total.lo))
    power = one_plus(m).rounded() / jnp.sqrt(r) * (1 / math.sqrt(2 * math.pi))
    return jnp.where(deviance.hi < 2200, power, 0.0), k


def locate_gamma_double(a: Array, x: Array) -> Located:
    a, _, lifts = lift(a, jnp.ones_like(a))
    (m, e), excess = frexp(x), two_sum(x, -a)
    power, k = _power_double(
        _deviance_double(a, DoubleWord(m), e, excess), *factorial_parts(a, LONG)
    )
    up = jnp.where(e < -900, 300, 0)
    point = _gamma_point(a, ldexp(m, e + up), -excess.hi, power_of_two(-up))
    return Located(point, power, m, k, e, lifts)


def locate_beta_double(a: Array, b: Array, x: Array, y: Array) -> Located:
    a, b, lifts = lift(a, b)
    (m, e), half = frexp(x), two_sum(a / 2, b / 2)
    up = jnp.where(e < -900, 300, 0)
    lifted, unit = ldexp(m, e + up), power_of_two(-up)
    # Halves, since an exact product may split a factor by rounding it up.
    ax, bx = (two_product(v / 2 * unit, lifted).scaled(2.0) for v in (a, b))
    first = two_sum(a, -ax.hi)
    second = two_sum(first.hi, -bx.hi)
    gap = (two_sum(first.lo, -ax.lo) - DoubleWord(bx.lo)) + second
    gap = two_sum(gap.hi, gap.lo)

    n, f = frexp(half.hi)
    total = DoubleWord(n, half.lo * power_of_two(-f))
    rest = DoubleWord(y, jnp.where(x < 0.5, (1 - y) - x, 0.0))
    deviance = _deviance_double(a, total * DoubleWord(m), f + 1 + e, -gap)
    deviance += _deviance_double(b, total * rest, f + 1, gap)
    parts = binomial_parts(jnp.minimum(a, b), jnp.maximum(a, b), LONG)
    power, k = _power_double(deviance, *parts)

    tiny = (up > 0) & (bx.hi < 2.0**-700)
    x, product = jnp.where(tiny, lifted, x), jnp.where(tiny, b * lifted, bx.hi)
    point = Point(a, b, x, y, a * y, product, gap.hi, jnp.where(tiny, unit, 1.0))
    span, g = frexp(m * y)
    return Located(point, power, span, k, e + g, lifts)
