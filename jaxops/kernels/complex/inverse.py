"""The functions that have branch cuts. On a cut, the sign of zero picks the side."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.bits import flip_sign, is_zero, reusable, rint, to_bits
from jaxops.kernels.complex.forward import Parts, exp, itself_if_small
from jaxops.kernels.pairs import Pair, exact_sum, select
from jaxops.kernels.real.arcs import atan2_double, over_norm_double
from jaxops.kernels.real.logarithmic import asinh_double, log1p_double, log_double, log_pair
from jaxops.kernels.scaling import common_scale, ldexp, power_of_two, product


def _infinite(x: Array, y: Array) -> Array:
    return jnp.isinf(x) | jnp.isinf(y)


def _origin(x: Array, y: Array) -> Array:
    return is_zero(x) & is_zero(y)


def _log_modulus(x: Array, y: Array, excess: tuple[Array, Pair] | None = None) -> Array:
    """`log(abs(z))`, through `abs(z)**2 - 1` so that it stays accurate near the unit circle.

    `excess` is a mask, and that difference where the caller knows it better.
    """
    u, v, e = common_scale(x, y)
    large, small = jnp.maximum(abs(u), abs(v)), jnp.minimum(abs(u), abs(v))
    t = Pair(large - 1) * exact_sum(1.0, large) + Pair(small) * Pair(small)
    if excess is not None:
        t, e = select(excess[0], excess[1], t), jnp.where(excess[0], 0, e)
    size = log_pair((Pair(1.0) + exact_sum(t.hi, t.lo)).normalised(), 2 * e).rounded() / 2
    size = jnp.where(jnp.isnan(x + y), np.nan, jnp.where(_origin(x, y), -np.inf, size))
    return jnp.where(_infinite(x, y), np.inf, size)


def log(x: Array, y: Array) -> Parts:
    return _log_modulus(x, y), atan2_double(y, x)


def log_in_units(unit: float) -> Callable[[Array, Array], Parts]:
    def scaled(x: Array, y: Array) -> Parts:
        real, imag = log(x, y)
        return real * unit, product(imag, unit)

    return scaled


def log1p(x: Array, y: Array) -> Parts:
    excess = Pair(x) * exact_sum(2.0, x) + Pair(y) * Pair(y)
    real = _log_modulus(1 + x, y, ((abs(x) < 0.5) & (abs(y) < 0.5), excess))
    return itself_if_small(x, y, real, atan2_double(y, 1 + x), 2.0**-60)


def _roots(x: Array, y: Array) -> Parts:
    """The sizes of the parts of the square root of a finite number."""
    u, v, e = common_scale(x, y)
    modulus = (Pair(u) * Pair(u) + Pair(v) * Pair(v)).sqrt()
    root = (modulus + Pair(abs(u))).scaled(0.5).sqrt().rounded()
    large, small = ldexp(root, e >> 1), product(abs(y), 0.5 / root, -(e >> 1))
    small = jnp.where(_origin(x, y), 0.0, small)
    left = to_bits(x) < 0
    return jnp.where(left, small, large), jnp.where(left, large, small)


def sqrt(x: Array, y: Array) -> Parts:
    real, imag = _roots(x, y)
    nothing = abs(y) - abs(y)  # zero, unless y is NaN
    real = jnp.where(jnp.isinf(x), jnp.where(x > 0, x, nothing), real)
    imag = jnp.where(jnp.isinf(x), jnp.where(x > 0, nothing, np.inf), imag)
    return jnp.where(jnp.isinf(y), np.inf, real), flip_sign(
        jnp.where(jnp.isinf(y), np.inf, imag), y
    )


def rsqrt(x: Array, y: Array) -> Parts:
    """`conj(sqrt(z)) / abs(z)`, for `z` scaled to about 1."""
    u, v, e = common_scale(x, y)
    norm = u * u + v * v
    root = reusable(jnp.sqrt((jnp.sqrt(norm) + abs(u)) / 2))
    scale = reusable(lax.rsqrt(norm)) * power_of_two(-(e >> 1))
    large, small = root * scale, abs(v) / (2 * root) * scale
    real, imag = jnp.where(u < 0, small, large), jnp.where(u < 0, large, small)
    real = jnp.where(_infinite(x, y), 0.0, jnp.where(_origin(x, y), np.inf, real))
    return real, flip_sign(jnp.where(_infinite(x, y), 0.0, imag), -y)


def _kahan(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The real parts of `asin` and `acos`, and the size of the imaginary part that they share.

    Kahan's formulas take them from `sqrt(1 - z)` and `sqrt(1 + z)` by sums that never cancel.
    """
    huge = (abs(x) > 2.0**1000) | (abs(y) > 2.0**1000)
    u, v = jnp.where(huge, x / 4, x), jnp.where(huge, y / 4, y)
    (a, b), (p, q) = _roots(1 - u, v), _roots(1 + u, v)
    imag = asinh_double(a * q + b * p) + jnp.where(huge, float(np.log(4)), 0.0)
    infinite, upright = _infinite(x, y), is_zero(x)
    asin = atan2_double(u, jnp.where(infinite, abs(y), a * p + b * q))
    acos = atan2_double(jnp.where(infinite, abs(y), a), jnp.where(infinite, x, p))
    return (
        jnp.where(upright, x, asin),
        jnp.where(upright, np.pi / 2, jnp.where(infinite, acos, 2 * acos)),
        jnp.where(infinite, np.inf, imag),
    )


def asin(x: Array, y: Array) -> Parts:
    real, _, imag = _kahan(x, y)
    return itself_if_small(x, y, real, flip_sign(imag, y))


def acos(x: Array, y: Array) -> Parts:
    _, real, imag = _kahan(x, y)
    return real, flip_sign(-imag, y)


def acosh(x: Array, y: Array) -> Parts:
    _, imag, real = _kahan(x, y)
    return real, flip_sign(imag, y)


def atanh(x: Array, y: Array) -> Parts:
    size = abs(x)
    real = log1p_double(4 * size / ((1 - size) ** 2 + y * y)) / 4
    imag = atan2_double(y, ((1 - size) * (1 + size) - y * y) / 2) / 2
    # The squares underflow beside a branch point, and overflow far away.
    beside, far = (size == 1) & (abs(y) < 2.0**-400), (size > 2.0**400) | (abs(y) > 2.0**400)
    real = jnp.where(beside, (float(np.log(2)) - log_double(abs(y))) / 2, real)
    real = jnp.where(is_zero(x), 0.0, jnp.where(far, over_norm_double(size, y), real))
    imag = jnp.where(jnp.isinf(y) | (far & ~jnp.isnan(x + y)), flip_sign(np.pi / 2, y), imag)
    return itself_if_small(x, y, flip_sign(real, x), imag)


def power(x: Array, y: Array, p: Array, q: Array) -> Parts:
    """`exp(w * log(z))`, but as in NumPy a small whole power is a product, which can be exact."""
    size, angle = log(x, y)
    real, imag = exp(p * size - q * angle, p * angle + q * size)

    n, square, total = abs(p).astype(jnp.int32), lax.complex(x, y), jnp.ones_like(x, complex)
    for bit in range(7):
        total, square = jnp.where(n >> bit & 1 != 0, total * square, total), square * square
    a, b = total.real, total.imag
    a, b = (jnp.where(p < 0, v / (a * a + b * b), w) for v, w in ((a, a), (-b, b)))
    whole = (rint(p) == p) & is_zero(q) & (abs(p) < 100) & (abs(p * size) < 300)
    real, imag = jnp.where(whole, a, real), jnp.where(whole, b, imag)

    zero, one = _origin(x, y), _origin(p, q)
    of_zero = jnp.where((to_bits(p) > 0) & ~jnp.isnan(p), 0.0, np.nan)
    real, imag = jnp.where(zero, of_zero, real), jnp.where(zero, of_zero, imag)
    return jnp.where(one, 1.0, real), jnp.where(one, 0.0, imag)
