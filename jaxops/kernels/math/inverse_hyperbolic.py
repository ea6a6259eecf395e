"""`asinh`, `acosh` and `atanh`, whose complex forms also serve `inverse_trig`.

Reduce:   to the logarithm of `x + sqrt(x**2 +- 1)` or `(1 + x) / (1 - x)`, in float64 for float32
          and in double words for float64.
Worst:    asinh 0.5016 ULP at 0x1.fd8b1ep-5, acosh 0.5014 ULP at 0x1.05f0c6p+0,
          atanh 0.5017 ULP at -0x1.ff3ea4p-7.
Fast:     `log1p` of the excess over 1.
Special:  NaN outside the real domain. On a branch cut the sign of zero picks the side.
Gradient: `1 - x**2` is factored, so that it does not cancel beside a branch point.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.fp.bits import flip_sign, to_bits
from jaxops.kernels.fp.double_word import DoubleWord, fast_two_sum, quotient, select
from jaxops.kernels.fp.workarounds import is_zero
from jaxops.kernels.math.atan2 import atan2_derivative_double, atan2_double
from jaxops.kernels.math.complex_parts import (
    Parts,
    add_real,
    either_infinite,
    identity_if_small,
    rotated,
    times_i,
)
from jaxops.kernels.math.derivatives import closed_form, monomial, zero_if_infinite
from jaxops.kernels.math.function import Fast, Function
from jaxops.kernels.math.log import (
    LN2,
    log1p_double,
    log1p_inside,
    log2_coarse,
    log_double,
    log_double_word,
)
from jaxops.kernels.math.roots import rsqrt, sqrt_parts

# asinh and acosh


def asinh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    size = log2_coarse(abs(x) + jnp.sqrt(1 + x * x), LN2)
    return jnp.where(abs(x) < np.inf, flip_sign(size, x), x)


def _acosh_in_domain(x: Array, inside: Array) -> Array:
    return jnp.where(x < 1, np.nan, jnp.where(x < np.inf, inside, x))


def acosh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    return _acosh_in_domain(x, log2_coarse(x + jnp.sqrt(x * x - 1), LN2))


def _log_of_sum(x: Array, total: DoubleWord, lo: Array) -> Array:
    """`log(total + lo)`, where from 2**28 on that is `2 * x`."""
    huge = x > 2.0**28
    total = select(huge, DoubleWord(x), DoubleWord(total.hi, total.lo + lo))
    return log_double_word(total, huge.astype(to_bits(x).dtype)).rounded()


def asinh_double(x: Array) -> Array:
    square = DoubleWord(x) * DoubleWord(x)
    root = (DoubleWord(1.0) + square).sqrt()
    size = _log_of_sum(abs(x), fast_two_sum(root.hi, abs(x)), root.lo)
    return jnp.where((abs(x) > 2.0**-27) & (abs(x) < np.inf), flip_sign(size, x), x)


def acosh_double(x: Array) -> Array:
    root = (DoubleWord(x - 1) * fast_two_sum(1.0, x)).sqrt()
    return _acosh_in_domain(x, _log_of_sum(x, fast_two_sum(x, root.hi), root.lo))


def asinh_fast(x: Array) -> Array:
    huge, square = abs(x) > 2.0**28, x * x
    rise = jnp.where(huge, -1, square / (1 + jnp.sqrt(1 + square)))
    size = log1p_inside(abs(x) + rise, doubled=huge)
    return jnp.where((abs(x) > 2.0**-27) & (abs(x) < np.inf), flip_sign(size, x), x)


def acosh_fast(x: Array) -> Array:
    huge, t = x > 2.0**28, x - 1
    rise = jnp.where(huge, 0, jnp.sqrt(t * t + 2 * t))
    return _acosh_in_domain(x, log1p_inside(t + rise, doubled=huge))


def kahan_parts(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The real parts of `asin` and `acos`, and the size of the imaginary part that they share.

    Kahan's formulas take them from `sqrt(1 - z)` and `sqrt(1 + z)` by sums that never cancel.
    """
    huge = (abs(x) > 2.0**1000) | (abs(y) > 2.0**1000)
    u, v = jnp.where(huge, x / 4, x), jnp.where(huge, y / 4, y)
    (a, b), (p, q) = sqrt_parts(1 - u, v), sqrt_parts(1 + u, v)
    imag = asinh_double(a * q + b * p) + jnp.where(huge, float(np.log(4)), 0.0)
    infinite, imaginary = either_infinite(x, y), is_zero(x)
    asin = atan2_double(u, jnp.where(infinite, abs(y), a * p + b * q))
    acos = atan2_double(jnp.where(infinite, abs(y), a), jnp.where(infinite, x, p))
    return (
        jnp.where(imaginary, x, asin),
        jnp.where(imaginary, np.pi / 2, jnp.where(infinite, acos, 2 * acos)),
        jnp.where(infinite, np.inf, imag),
    )


def asin_complex(x: Array, y: Array) -> Parts:
    real, _, imag = kahan_parts(x, y)
    return identity_if_small(x, y, real, flip_sign(imag, y))


def acosh_complex(x: Array, y: Array) -> Parts:
    _, imag, real = kahan_parts(x, y)
    return real, flip_sign(imag, y)


def asin_derivative(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return rsqrt(add_real(1, -x)) * rsqrt(add_real(1, x))
    return rsqrt((1 - x) * (1 + x))


def _asinh_derivative(_: Array, x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return asin_derivative(times_i(x))
    huge = abs(x) > 2.0**30  # the 1 is lost by then, and the square would come to overflow
    small, large = jnp.where(huge, 0, x), jnp.where(huge, x, 1)
    return jnp.where(huge, 1 / abs(large), rsqrt(1 + small * small))


def _acosh_derivative(_: Array, x: Array) -> Array:
    return rsqrt(add_real(-1, x)) * rsqrt(add_real(1, x))


def _second_derivative(d: Array, _: Array, x: Array) -> Array:
    return monomial(-1, (zero_if_infinite(x), 1), (d, 3))


asinh = Function(
    name="asinh",
    plain=jnp.arcsinh,
    single=asinh_single,
    double=asinh_double,
    fast=[Fast(asinh_fast, 3, 3)],
    complex=rotated(asin_complex),
    partials=closed_form("asinh", _asinh_derivative, _second_derivative),
    identity_below=2.0**-13,
)
acosh = Function(
    name="acosh",
    plain=jnp.arccosh,
    single=acosh_single,
    double=acosh_double,
    fast=[Fast(acosh_fast, 3, 3)],
    complex=acosh_complex,
    partials=closed_form("acosh", _acosh_derivative, _second_derivative),
)

# atanh


def _atanh_outside(x: Array) -> Array:
    return jnp.where(abs(x) == 1, x * np.inf, np.nan)


def atanh_single(x: Array) -> Array:
    x = x.astype(jnp.float64)
    inside = log2_coarse((1 + x) / (1 - x), LN2 / 2)
    return jnp.where(abs(x) < 1, inside, _atanh_outside(x))


def atanh_double(x: Array) -> Array:
    ratio = quotient(fast_two_sum(1.0, abs(x)), fast_two_sum(1.0, -abs(x)))
    size = log_double_word(ratio).rounded() / 2
    inside = jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))
    return jnp.where(abs(x) < 1, inside, _atanh_outside(x))


def atanh_fast(x: Array) -> Array:
    size = log1p_inside(2 * abs(x) / (1 - abs(x))) / 2
    inside = jnp.where(abs(x) < 2.0**-27, x, flip_sign(size, x))
    return jnp.where(abs(x) < 1, inside, _atanh_outside(x))


def atanh_complex(x: Array, y: Array) -> Parts:
    size = abs(x)
    real = log1p_double(4 * size / ((1 - size) ** 2 + y * y)) / 4
    imag = atan2_double(y, ((1 - size) * (1 + size) - y * y) / 2) / 2
    # The squares underflow beside a branch point, and overflow far away.
    beside, far = (size == 1) & (abs(y) < 2.0**-400), (size > 2.0**400) | (abs(y) > 2.0**400)
    real = jnp.where(beside, (float(np.log(2)) - log_double(abs(y))) / 2, real)
    real = jnp.where(is_zero(x), 0.0, jnp.where(far, atan2_derivative_double(size, y), real))
    imag = jnp.where(jnp.isinf(y) | (far & ~jnp.isnan(x + y)), flip_sign(np.pi / 2, y), imag)
    return identity_if_small(x, y, flip_sign(real, x), imag)


def atanh_derivative(x: Array) -> Array:
    if jnp.iscomplexobj(x):  # an overflow in the product would give NaN
        return monomial(1, (1 - x, -1), (1 + x, -1))
    return 1 / ((1 - x) * (1 + x))


atanh = Function(
    name="atanh",
    plain=jnp.arctanh,
    single=atanh_single,
    double=atanh_double,
    fast=[Fast(atanh_fast, 3, 3)],
    complex=atanh_complex,
    partials=closed_form(
        "atanh", lambda _, x: atanh_derivative(x), lambda d, _, x: monomial(2, (x, 1), (d, 2))
    ),
    identity_below=2.0**-13,
)
