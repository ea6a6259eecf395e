"""The exponential, and the circular and hyperbolic functions that are made of it."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.bits import flip_sign, is_zero, rint, scale_up
from jaxops.kernels.pairs import Pair, ordered_sum
from jaxops.kernels.real.angles import reduce_double
from jaxops.kernels.real.circular import PI, sincos_double, sincos_up_to_sign, sincospi
from jaxops.kernels.real.exponential import exp_parts, expm1_double, hyperbolic_parts, one_plus
from jaxops.kernels.scaling import common_scale, ldexp, power_of_two, product

Parts = tuple[Array, Array]


def mirrored(function: Callable[[Array, Array], Parts]) -> Callable[[Array, Array], Parts]:
    """`-i f(iz)` for an odd `f` that is real on the real axis: `sin` from `sinh`, and so on."""
    return lambda x, y: function(y, x)[::-1]


def itself_if_small(x: Array, y: Array, real: Array, imag: Array, limit: float = 2.0**-30) -> Parts:
    """The parts of a function that is `z` to first order, which keeps subnormals."""
    small = (abs(x) < limit) & (abs(y) < limit)
    return jnp.where(small, x, real), jnp.where(small, y, imag)


def _term(growth: Array, wave: Array, k: Array) -> Array:
    """`growth * wave * 2**k`, where an exact zero outweighs a NaN."""
    zero = is_zero(growth) | is_zero(wave)
    plain = product(growth, wave, k)
    return jnp.where(zero & jnp.isnan(plain), jnp.where(is_zero(wave), wave, growth), plain)


def _exp(x: Array, sine: Array, cosine: Array) -> Parts:
    k, m = exp_parts(Pair(x))
    growth = jnp.where(x == -np.inf, 0.0, one_plus(m).rounded())
    real, imag = _term(growth, cosine, k), _term(growth, sine, k)
    return jnp.where((x == np.inf) & jnp.isnan(cosine), x, real), imag


def exp(x: Array, y: Array) -> Parts:
    return _exp(x, *sincos_double(y))


def expm1(x: Array, y: Array) -> Parts:
    sine, cosine = sincos_double(y)
    real, imag = _exp(x, sine, cosine)
    versine = jnp.where(cosine > 0, sine * sine / (1 + cosine), 1 - cosine)
    real = jnp.where(abs(x) < 0.7, expm1_double(x) * cosine - versine, real - 1)
    return itself_if_small(x, y, real, imag, 2.0**-60)


def _hyperbolic(x: Array, y: Array) -> tuple[Array, Array, Array, Array, Array]:
    k, sinh, cosh = hyperbolic_parts(Pair(abs(x)))
    return k, flip_sign(sinh, x), cosh, *sincos_double(y)


def sinh(x: Array, y: Array) -> Parts:
    k, sinh, cosh, sine, cosine = _hyperbolic(x, y)
    real = jnp.where(jnp.isinf(x) & jnp.isnan(cosine), x, _term(sinh, cosine, k))
    return itself_if_small(x, y, real, _term(cosh, sine, k))


def cosh(x: Array, y: Array) -> Parts:
    k, sinh, cosh, sine, cosine = _hyperbolic(x, y)
    real = jnp.where(jnp.isinf(x) & jnp.isnan(cosine), np.inf, _term(cosh, cosine, k))
    return real, _term(sinh, sine, k)


def cos(x: Array, y: Array) -> Parts:
    return cosh(-y, x)


def tan(x: Array, y: Array) -> Parts:
    """With `t = exp(-2|y|)`, the tangent is `(4t sin x cos x + i(1 - t**2)) / d`.

    Here `d = 4t cos(x)**2 + (1 - t)**2` is a sum of squares, which neither cancels beside a pole
    nor overflows for a large `y`.
    """
    sine, cosine = sincos_up_to_sign(*reduce_double(x))
    k, m = exp_parts(Pair(-2 * abs(y)))
    scale = power_of_two(jnp.maximum(k, -1023))
    t = one_plus(m).scaled(scale)
    gap = (ordered_sum(1.0, -scale) - m.scaled(scale)).normalised()  # 1 - t
    weight = (t * cosine).scaled(4.0)
    d = weight * cosine + gap * gap
    real, imag = (weight * sine / d).rounded(), (gap * one_plus(t) / d).rounded()

    real = jnp.where(jnp.isinf(y) | is_zero(x), 0.0, real)
    imag = jnp.where(jnp.isinf(y), 1.0, jnp.where(is_zero(y), 0.0, imag))
    return itself_if_small(x, y, flip_sign(real, x), flip_sign(imag, y))


def sinc(x: Array, y: Array) -> Parts:
    # Past 1,000 both parts overflow. Only their signs are left to find, so none may underflow.
    beyond = (abs(y) > 1000) & ~is_zero(x)
    x = jnp.where(beyond & (abs(x) < 2.0**-200), flip_sign(2.0**-200, x), x)
    y = jnp.where(beyond, flip_sign(jnp.minimum(abs(y), abs(x) * 2.0**400), y), y)
    # Beside a root the result is proportional to y, which can be lifted clear of underflow.
    lift = (rint(x) == x) & (abs(y) < 2.0**-500)
    height = jnp.minimum(abs(jnp.where(lift, scale_up(y, 400), y)), 1000.0)
    k, sinh, cosh = hyperbolic_parts((Pair(height) * PI).normalised())
    sine, cosine = sincospi(x)
    a, b = sine * Pair(cosh), cosine * Pair(flip_sign(sinh, y))
    u, v, e = common_scale(x, y)
    p, q = Pair(u), Pair(v)
    norm, k = (p * p + q * q) * PI, k - e - jnp.where(lift, 400, 0)
    real, imag = (ldexp(n.rounded() / norm.rounded(), k) for n in (a * p + b * q, b * p - a * q))
    small = (abs(x) < 2.0**-30) & (abs(y) < 2.0**-30)
    return jnp.where(small, 1.0, real), jnp.where(small, x * y * (-(np.pi**2) / 3), imag)
