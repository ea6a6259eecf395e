"""`asin`, `acos` and `atan`.

Reduce:   past 1/2, `acos(x) = 2*asin(sqrt((1 - x) / 2))`. `atan` is reduced as `atan2` is.
Fit:      `asin(r)` up to 1/2 by a polynomial, to 2**-31 for float32 and 2**-58 for float64.
Rebuild:  add a multiple of pi/4. Complex numbers go by `inverse_hyperbolic`.
Worst:    asin 0.5043 ULP at 0x1.0c613cp-1, acos 0.504 ULP at 0x1.2ec53ap-1,
          atan 0.501 ULP at 0x1.036c78p-2.
Fast:     the same reductions, with the leading term added last.
Special:  `asin` and `acos` of a real number beyond 1 are NaN.
Gradient: `1 - x**2` is factored, so that it does not cancel beside 1.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp import coefficients as c
from jaxops.kernels.fp.bits import at_most, clamp, flip_sign
from jaxops.kernels.fp.double_word import DoubleWord, select
from jaxops.kernels.fp.polynomials import fitted, polynomial
from jaxops.kernels.math.atan2 import add_eighth_turns, atan_reduced, octant_angle
from jaxops.kernels.math.complex_parts import Parts, rotated, times_i
from jaxops.kernels.math.derivatives import closed_form, monomial, zero_if_infinite
from jaxops.kernels.math.function import Fast, Function, identity_if_tiny, native
from jaxops.kernels.math.inverse_hyperbolic import (
    asin_complex,
    asin_derivative,
    atanh_complex,
    atanh_derivative,
    kahan_parts,
)

# asin and acos


def _folded(x: Array) -> tuple[Array, Array]:
    """Whether `abs(x) > 1/2`, and a square of at most 1/4 whose root's arcsine gives that of `x`.

    Past 1/2, `acos(abs(x))` is `2 * asin(sqrt((1 - abs(x)) / 2))`.
    """
    outer = abs(x) > 0.5
    return outer, jnp.where(outer, 0.5 - 0.5 * abs(x), x * x)


def _asin_folded_single(x: Array) -> tuple[Array, Array]:
    """Whether `abs(x) > 1/2`, and with the sign of `x` then `acos(abs(x))` or else `asin(x)`."""
    outer, s = _folded(x)
    root = jnp.where(outer, flip_sign(2 * jnp.sqrt(s), x), x)
    return outer, root * polynomial(s, c.ASIN_SINGLE)


def asin_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    outer, arc = _asin_folded_single(x)
    return jnp.where(outer, flip_sign(np.pi / 2, x) - arc, arc)


def acos_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    outer, arc = _asin_folded_single(x)
    return jnp.where(outer, jnp.where(x < 0, np.pi, 0.0) + arc, np.pi / 2 - arc)


def _asin_folded_double(x: Array) -> tuple[Array, DoubleWord]:
    """Whether `abs(x) > 1/2`, and then `acos(abs(x))` or else `asin(abs(x))`."""
    outer, s = _folded(x)
    root = select(outer, DoubleWord(s).sqrt().scaled(2.0), DoubleWord(abs(x)))
    return outer, DoubleWord(root.hi, root.lo + root.rounded() * s * polynomial(s, c.ASIN_DOUBLE))


def asin_double(x: Array) -> Array:
    outer, arc = _asin_folded_double(x)
    size = jnp.where(outer, add_eighth_turns(jnp.full_like(x, 2.0), -arc), arc.rounded())
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))


def acos_double(x: Array) -> Array:
    outer, arc = _asin_folded_double(x)
    eighths = jnp.where(outer, jnp.where(x < 0, 4.0, 0.0), 2.0)
    return add_eighth_turns(eighths, arc.scaled(jnp.where(outer == (x < 0), -1.0, 1.0)))


def _asin_folded_fast(x: Array) -> tuple[Array, Array]:
    """As `_asin_folded_single`."""
    outer, s = _folded(x)
    root = jnp.where(outer, flip_sign(2 * jnp.sqrt(s), x), x)
    return outer, root + root * s * fitted(s, c.ASIN_FAST)


@identity_if_tiny
def asin_fast(x: Array) -> Array:
    outer, arc = _asin_folded_fast(x)
    return jnp.where(outer, flip_sign(np.pi / 2, x) - arc, arc)


def acos_fast(x: Array) -> Array:
    outer, arc = _asin_folded_fast(x)
    return jnp.where(outer, jnp.where(x < 0, np.pi + arc, arc), np.pi / 2 - arc)


def acos_complex(x: Array, y: Array) -> Parts:
    _, real, imag = kahan_parts(x, y)
    return real, flip_sign(-imag, y)


def _second_derivative(d: Array, _: Array, x: Array) -> Array:
    return monomial(1, (x, 1), (d, 3))


asin = Function(
    name="asin",
    plain=jnp.arcsin,
    single=asin_single,
    double=asin_double,
    fast=[Fast(asin_fast, 3, 3), native(identity_if_tiny(jnp.arcsin), 1)],
    complex=asin_complex,
    partials=closed_form("asin", lambda _, x: asin_derivative(x), _second_derivative),
    identity_below=2.0**-13,
)
acos = Function(
    name="acos",
    plain=jnp.arccos,
    single=acos_single,
    double=acos_double,
    fast=[Fast(acos_fast, 2, 2)],
    complex=acos_complex,
    partials=closed_form("acos", lambda _, x: -asin_derivative(x), _second_derivative),
)

# atan


def atan_single(x: Array) -> Array:
    steep, x = abs(x) > 1, x.astype(jnp.float64)
    t = jnp.where(steep, -1 / x, x)
    return jnp.where(steep, flip_sign(np.pi / 2, x), 0) + t * polynomial(t * t, c.ATAN_SINGLE)


def atan_double(x: Array) -> Array:
    size = octant_angle(at_most(abs(x), 1.0), clamp(abs(x), 1.0, 2.0**60), abs(x) > 1, False)
    return jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))


@identity_if_tiny
def atan_fast(x: Array) -> Array:
    steep = abs(x) > 1
    arc = atan_reduced(jnp.where(steep, 1 / abs(x), abs(x)))
    return flip_sign(jnp.where(steep, np.pi / 2 - arc, arc), x)


def _atan_derivative(_: Array, x: Array) -> Array:
    return atanh_derivative(times_i(x)) if jnp.iscomplexobj(x) else 1 / (1 + x * x)


def _atan_second_derivative(d: Array, _: Array, x: Array) -> Array:
    return monomial(-2, (zero_if_infinite(x), 1), (d, 2))


atan = Function(
    name="atan",
    plain=jnp.arctan,
    single=atan_single,
    double=atan_double,
    fast=[native(identity_if_tiny(jnp.arctan), 4), Fast(atan_fast, 3, 3)],
    complex=rotated(atanh_complex),
    partials=closed_form("atan", _atan_derivative, _atan_second_derivative),
    identity_below=2.0**-13,
)
