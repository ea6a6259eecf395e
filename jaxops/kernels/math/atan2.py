"""The angle of the point `(x, y)`.

Reduce:   to the ratio of the smaller coordinate to the larger. In float64 a point near the diagonal
          is first rotated by pi/4, and the exponents are kept apart.
Fit:      `atan(r)` by a polynomial: up to 1 to 2**-34, and for float64 up to `tan(pi/8)` to 2**-57.
Rebuild:  add a multiple of pi/4, and take the sign of `y`.
Fast:     one polynomial up to 1, after a division that is scaled clear of subnormals.
Special:  as in C: the signs of zeros count, and two infinities lie on a diagonal.
Gradient: `(x, -y) / (x**2 + y**2)` with no overflow, and zero at the origin and at infinity.
"""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import (
    flip_sign,
    from_bits,
    is_tiny,
    magnitude_bits,
    times_two_to,
    to_bits,
)
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, residual
from jaxops.kernels.fp.exponents import common_scale, ldexp_positive, scaled_product, unpack
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.fp.subnormals import scale_down_where, scale_up_where
from jaxops.kernels.fp.workarounds import is_zero, keep_fused
from jaxops.kernels.math.complex_parts import either_infinite, is_origin
from jaxops.kernels.math.derivatives import monomial
from jaxops.kernels.math.function import Fast, Function
from jaxops.kernels.math.hypot import is_steep, over_hypot

_DEGREES = 180 / np.pi  # in a radian


def _by_size(y: Array, x: Array) -> tuple[Array, Array]:
    """The smaller and the larger magnitude. A NaN is the larger."""
    sizes = magnitude_bits(y), magnitude_bits(x)
    return from_bits(jnp.minimum(*sizes), x.dtype), from_bits(jnp.maximum(*sizes), x.dtype)


# float32


def atan2_single(y: Array, x: Array) -> Array:
    steep, left, (small, large) = is_steep(x, y), to_bits(x) < 0, _by_size(y, x)
    t = jnp.where(is_zero(large), 0, widen(small) / widen(large))
    t = jnp.where((small == np.inf) & (large == np.inf), 1, t)
    axis = jnp.where(steep, np.pi / 2, jnp.where(left, np.pi, 0.0))
    size = axis + jnp.where(steep == left, t, -t) * polynomial(t * t, c.ATAN_SINGLE)
    return flip_sign(size, y.astype(jnp.float64))


# float64


def add_eighth_turns(eighths: Array, arc: DoubleWord) -> Array:
    """`eighths * pi/4 + arc`. The float nearest pi ends in three zeros, so the product is exact."""
    total = fast_two_sum(eighths * (c.HALF_PI[0] / 2), arc.hi)
    return total.hi + (total.lo + (eighths * (c.HALF_PI[1] / 2) + arc.lo))


def octant_angle(small: Array, large: Array, steep: Array, left: Array | bool) -> Array:
    """The angle of a point in the upper half plane, from the sizes of its coordinates.

    The ratio is at most tan(pi/8) once a point near the diagonal is rotated back by pi/4.
    """
    rotate = small > large * (np.sqrt(2) - 1)
    above = fast_two_sum(jnp.where(rotate, -large, 0), small)
    below = fast_two_sum(large, jnp.where(rotate, small, 0))
    r = keep_fused(above.hi / below.hi)
    lo, s = (residual(above.hi, r, below.hi) + (above.lo - r * below.lo)) / below.hi, r * r
    arc = DoubleWord(r, lo * (1 - s) + r * s * polynomial(s, c.ATAN_DOUBLE))
    eighths = jnp.where(rotate, 1.0, jnp.where(steep, 2.0, 0.0))
    sign = jnp.where(steep == left, 1.0, -1.0)
    return add_eighth_turns(jnp.where(left, 4 - eighths, eighths), arc.scaled(sign))


def atan2_double(y: Array, x: Array) -> Array:
    steep, left, (small, large) = is_steep(x, y), to_bits(x) < 0, _by_size(y, x)
    (m, e), (n, f) = unpack(small), unpack(large)
    on_axis = is_zero(small) | (large == np.inf) & (small < np.inf)
    # Below 2**-80 the angle is the ratio, whose exponent is put back last.
    shift = jnp.maximum(e - f, -80)
    size = octant_angle(jnp.where(on_axis, 0, times_two_to(m, shift)), n, steep, left)
    size = ldexp_positive(size, jnp.where(steep | left | on_axis, 0, e - f - shift))
    return jnp.where(jnp.isnan(large), np.nan, flip_sign(size, y))


def _degrees_double(y: Array, x: Array) -> Array:
    # An angle that is subnormal in radians has more bits in degrees. It is linear in `y`.
    slight = (x > jnp.finfo(x.dtype).eps) & (abs(y) < x * 2.0**-60)
    radians = atan2_double(jnp.where(slight, scaled_product(y, 64.0), y), x)
    return scaled_product(radians, _DEGREES, jnp.where(slight, -6, 0))


# Fast


def atan_reduced(t: Array) -> Array:
    """For `0 <= t <= 1`."""
    return t + t * (t * t) * fitted(t * t, c.ATAN_FAST)


def atan2_fast(y: Array, x: Array) -> Array:
    a, b = magnitude_bits(y), magnitude_bits(x)
    small, large = _by_size(y, x)
    # The dividend is scaled up wherever there is room, so that a subnormal ratio is not flushed.
    room, tiny = small < 2.0**60, is_tiny(large)
    ratio = keep_fused(scale_up_where(room, small) / scale_up_where(tiny, large))
    ratio = jnp.where(a == b, jnp.where(is_zero(large), 0, jnp.ones_like(x)), ratio)
    t = scale_down_where(room & ~tiny & (a != b), ratio)
    arc = jnp.where(t < 2.0**-27, t, atan_reduced(t))
    arc = jnp.where(a > b, np.pi / 2 - arc, arc)
    arc = jnp.where(to_bits(x) < 0, np.pi - arc, arc)
    return jnp.where(jnp.isnan(large), large, flip_sign(arc, y))


# Derivatives


def _derivative_single(a: Array, b: Array, unit: float) -> Array:
    a, b = widen(a), widen(b)
    norm = a * a + b * b
    return jnp.where((norm == 0) | (norm == np.inf), 0.0, unit * a / norm)


def atan2_derivative_double(a: Array, b: Array, unit: float = 1.0) -> Array:
    """`unit * a / (a**2 + b**2)`, and zero at the origin and at infinity."""
    x, y, e = common_scale(a, b)
    edge = either_infinite(a, b) | is_origin(a, b)
    return jnp.where(edge, 0.0, scaled_product(a, unit / (x * x + y * y), -2 * e))


def _derivative_plain(a: Array, b: Array, unit: float) -> Array:
    norm = jnp.hypot(a, b)
    edge = (norm == 0) | jnp.isinf(norm)
    return monomial(unit, (jnp.where(edge, 0, a), 1), (jnp.where(edge, 1, norm), -2))


def _second_derivatives(_: Array, a: Array, b: Array, unit: float) -> list[Array]:
    """`b**2 - a**2` is factored, so that it does not cancel beside a diagonal."""
    return [over_hypot(a, b, 4, unit, b - a, b + a), over_hypot(a, b, 4, -2 * unit, a, b)]


def _partials(name: str, unit: float) -> Callable[..., list[Array]]:
    """Those of `unit * atan2(y, x)`, which may be normal where those of `atan2` are not."""
    derivative = Function(
        name=f"{name}_derivative",
        plain=partial(_derivative_plain, unit=unit),
        single=partial(_derivative_single, unit=unit),
        double=partial(atan2_derivative_double, unit=unit),
        partials=partial(_second_derivatives, unit=unit),
    )
    return lambda _, y, x: [derivative(x, y), -derivative(y, x)]


atan2 = Function(
    name="atan2",
    plain=jnp.arctan2,
    single=atan2_single,
    double=atan2_double,
    fast=[Fast(atan2_fast, 4, 4)],
    partials=_partials("atan2", 1.0),
    writes_subnormals=True,
)
atan2_degrees = Function(
    name="atan2_degrees",
    plain=lambda y, x: jnp.arctan2(y, x) * _DEGREES,
    single=lambda y, x: atan2_single(y, x) * _DEGREES,
    double=_degrees_double,
    partials=_partials("atan2_degrees", _DEGREES),
    writes_subnormals=True,
)
