"""The trigonometric functions."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxops.kernels import coefficients as c
from jaxops.kernels.angles import MODERATE, reduce_double, reduce_moderate, reduce_single
from jaxops.kernels.bits import flip_sign, is_zero
from jaxops.kernels.exponential import exp_parts, power_of_two
from jaxops.kernels.function import Function
from jaxops.kernels.masks import shortcut
from jaxops.kernels.pairs import Pair, ordered_sum, select
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.primitive import Kernel


def _sincos(r: Pair) -> tuple[Pair, Pair]:
    """Sine and cosine of `abs(r) <= pi/4`. The terms that carry the result are exact."""
    s = r.hi * r.hi
    half_square = (r * r).scaled(0.5)
    cosine = ordered_sum(1.0, -half_square.hi)
    cosine = ordered_sum(
        cosine.hi, (cosine.lo - half_square.lo) + s * s * polynomial(s, c.COS_DOUBLE)
    )
    sine = ordered_sum(r.hi, r.hi * s * polynomial(s, c.SIN_DOUBLE) + r.lo * cosine.hi)
    return sine, cosine


def _of_angle(finish: Callable[[Array, Array, Pair], Array]) -> Kernel:
    """The float64 kernel that reduces `x` and calls `finish(x, quadrant, remainder)`."""
    return lambda x: shortcut(
        abs(x) < MODERATE,
        lambda x: finish(x, *reduce_moderate(x)),
        lambda x: finish(x, *reduce_double(x)),
        x,
    )


def _tan_as_ratio(quadrant: Array, r: Pair) -> tuple[Pair, Pair]:
    """Sine and cosine of the angle, or both negated."""
    sine, cosine = _sincos(r)
    odd = quadrant & 1 != 0
    return select(odd, -cosine, sine), select(odd, sine, cosine)


def _tan_single(x: Array) -> Array:
    """Reduce to `r` quarter turns, where the tangent is `r P(r**2) / Q(r**2)`.

    An odd quadrant wants minus the reciprocal, so one division serves both.
    """
    quadrant, r = reduce_single(x, parts=4)
    s = r * r
    above, below = r * polynomial(s, c.TAN_SINGLE[0]), polynomial(s, c.TAN_SINGLE[1])
    odd = quadrant & 1 != 0
    return jnp.where(odd, -below, above) / jnp.where(odd, above, below)


def _tan_double(x: Array, quadrant: Array, r: Pair) -> Array:
    sine, cosine = _tan_as_ratio(quadrant, r)
    # Below 2**-27 the cubic term is under half a unit, and the corrections could underflow.
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign((sine / cosine).rounded(), x))


def _tan_complex(x: Array, y: Array) -> tuple[Array, Array]:
    """With `t = exp(-2|y|)`, the tangent is `(4t sin x cos x + i(1 - t**2)) / d`.

    Here `d = 4t cos(x)**2 + (1 - t)**2` is a sum of squares, which neither cancels beside a pole
    nor overflows for a large `y`.
    """
    sine, cosine = _tan_as_ratio(*reduce_double(x))
    k, m = exp_parts(Pair(-2 * jnp.minimum(abs(y), 400.0)))
    scale = power_of_two(jnp.maximum(k, -1023.0))
    t = (Pair(1.0) + m).scaled(scale)
    gap = (ordered_sum(1.0, -scale) - m.scaled(scale)).normalised()  # 1 - t
    weight = (t * cosine).scaled(4.0)
    d = weight * cosine + gap * gap
    real, imag = (weight * sine / d).rounded(), (gap * (Pair(1.0) + t) / d).rounded()

    real = jnp.where(jnp.isinf(y) | is_zero(x), 0.0, real)
    imag = jnp.where(jnp.isinf(y), 1.0, jnp.where(is_zero(y), 0.0, imag))
    small = jnp.maximum(abs(x), abs(y)) < 2.0**-30
    return jnp.where(small, x, flip_sign(real, x)), jnp.where(small, y, flip_sign(imag, y))


def _tan_partials(tangent: Array, z: Array) -> tuple[Array]:
    slope = 1 + tangent * tangent
    if not jnp.iscomplexobj(z):
        return (slope,)
    # Away from the real axis the tangent nears +-i and that sum cancels.
    far = abs(z.imag) > 1
    w = jnp.square(jnp.exp(1j * jnp.where(far, jnp.where(z.imag < 0, -z, z), 0)))
    return (jnp.where(far, 4 * w / jnp.square(1 + w), slope),)


tan = Function(
    name="tan",
    single=_tan_single,
    double=_of_angle(_tan_double),
    complex=_tan_complex,
    native=jnp.tan,
    partials=_tan_partials,
    identity_at_zero=True,
)
