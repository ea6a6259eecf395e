"""The inverse trigonometric functions."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.bits import flip_sign, is_zero, magnitude_bits, reusable, to_bits, widen
from jaxops.kernels.pairs import Pair, ordered_sum, select
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.scaling import common_scale, frexp, ldexp, power_of_two, product


def _folded(x: Array) -> tuple[Array, Array]:
    """Whether `abs(x) > 1/2`, and a square of at most 1/4 whose root's arcsine gives that of `x`.

    Past 1/2, `acos(abs(x))` is `2 * asin(sqrt((1 - abs(x)) / 2))`.
    """
    outer = abs(x) > 0.5
    return outer, jnp.where(outer, 0.5 - 0.5 * abs(x), x * x)


def _arc_single(x: Array) -> tuple[Array, Array]:
    """Whether `abs(x) > 1/2`, and with the sign of `x` then `acos(abs(x))` or else `asin(x)`."""
    outer, s = _folded(x)
    root = jnp.where(outer, flip_sign(2 * jnp.sqrt(s), x), x)
    return outer, root * polynomial(s, c.ASIN_SINGLE)


def asin_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    outer, arc = _arc_single(x)
    return jnp.where(outer, flip_sign(np.pi / 2, x) - arc, arc)


def acos_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    outer, arc = _arc_single(x)
    return jnp.where(outer, jnp.where(x < 0, np.pi, 0.0) + arc, np.pi / 2 - arc)


def _atan_of_ratio(above: Array, below: Array) -> Array:
    """The angle of the point `(abs(below), abs(above))`, to 32 bits."""
    steep = abs(above) > abs(below)
    t = reusable(abs(jnp.where(steep, below, above) / jnp.where(steep, above, below)))
    arc = t * polynomial(t * t, c.ATAN_SINGLE)
    return jnp.where(steep, np.pi / 2 - arc, arc)


def atan_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    return flip_sign(_atan_of_ratio(x, jnp.ones_like(x)), x)


def atan2_single(y: Array, x: Array) -> Array:
    level, diagonal = is_zero(y) & ~jnp.isnan(x), jnp.isinf(x) & jnp.isinf(y)
    y, x = widen(y), widen(x)
    arc = jnp.where(level, 0.0, jnp.where(diagonal, np.pi / 4, _atan_of_ratio(y, x)))
    return flip_sign(jnp.where(to_bits(x) < 0, np.pi - arc, arc), y)


def _past_eighths(eighths: Array, arc: Pair) -> Array:
    """`eighths * pi/4 + arc`. The float nearest pi ends in three zeros, so the product is exact."""
    total = ordered_sum(eighths * (c.HALF_PI[0] / 2), arc.hi)
    return total.hi + (total.lo + (eighths * (c.HALF_PI[1] / 2) + arc.lo))


def _arc_double(x: Array) -> tuple[Array, Pair]:
    """Whether `abs(x) > 1/2`, and then `acos(abs(x))` or else `asin(abs(x))`."""
    outer, s = _folded(x)
    root = select(outer, Pair(s).sqrt().scaled(2.0), Pair(abs(x)))
    return outer, Pair(root.hi, root.lo + root.rounded() * s * polynomial(s, c.ASIN_DOUBLE))


def asin_double(x: Array) -> Array:
    outer, arc = _arc_double(x)
    size = jnp.where(outer, _past_eighths(jnp.full_like(x, 2.0), -arc), arc.rounded())
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))


def acos_double(x: Array) -> Array:
    outer, arc = _arc_double(x)
    eighths = jnp.where(outer, jnp.where(x < 0, 4.0, 0.0), 2.0)
    return _past_eighths(eighths, arc.scaled(jnp.where(outer == (x < 0), -1.0, 1.0)))


def _octant(small: Array, large: Array, steep: Array, left: Array | bool) -> Array:
    """The angle of a point in the upper half plane, from the sizes of its coordinates.

    The ratio is at most tan(pi/8) once a point near the diagonal is turned back by pi/4.
    """
    turned = small > large * (np.sqrt(2) - 1)
    above = select(turned, -ordered_sum(large, -small), Pair(small))
    t = above / select(turned, ordered_sum(large, small), Pair(large))
    r = t.rounded()
    arc = Pair(t.hi, t.lo + r * (r * r) * polynomial(r * r, c.ATAN_DOUBLE))
    eighths = jnp.where(turned, 1.0, jnp.where(steep, 2.0, 0.0))
    sign = jnp.where(steep == left, 1.0, -1.0)
    return _past_eighths(jnp.where(left, 4 - eighths, eighths), arc.scaled(sign))


def atan_double(x: Array) -> Array:
    steep = abs(x) > 1
    large = jnp.where(steep, jnp.minimum(abs(x), 2.0**60), 1.0)
    size = _octant(jnp.where(steep, 1.0, abs(x)), large, steep, False)
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))


def atan2_double(y: Array, x: Array) -> Array:
    steep, left = magnitude_bits(y) > magnitude_bits(x), to_bits(x) < 0
    (small, e), (large, f) = frexp(jnp.where(steep, x, y)), frexp(jnp.where(steep, y, x))
    small, large = (jnp.where(jnp.isinf(m), 1.0, abs(m)) for m in (small, large))
    # Below 2**-80 the angle is the ratio, whose exponent is put back last.
    shift = jnp.maximum(e - f, -80)
    size = _octant(small * power_of_two(shift), jnp.where(large == 0, 1.0, large), steep, left)
    return flip_sign(ldexp(size, jnp.where(steep | left, 0, e - f - shift)), y)


def over_norm_single(a: Array, b: Array) -> Array:
    """`a / (a**2 + b**2)`, and zero at the origin and at infinity."""
    a, b = widen(a), widen(b)
    norm = a * a + b * b
    return jnp.where((norm == 0) | (norm == np.inf), 0.0, a / norm)


def over_norm_double(a: Array, b: Array) -> Array:
    x, y, e = common_scale(a, b)
    edge = jnp.isinf(a) | jnp.isinf(b) | (is_zero(a) & is_zero(b))
    return jnp.where(edge, 0.0, product(a, 1 / (x * x + y * y), -2 * e))
