"""`sqrt`, `rsqrt` and the real `cbrt`.

Reduce:   a power of two takes a subnormal, or both parts of a complex number, into range.
Rebuild:  the hardware's square root. `rsqrt` corrects its reciprocal with an exact residual, or in
          float32 without `lax.fma` divides in float64. `cbrt` corrects an estimate from the bits.
Worst:    `sqrt` is correctly rounded. rsqrt 0.50000003 ULP at 0x1.13e07p+127,
          cbrt 0.5024 ULP at -0x1.ed182p+125.
Fast:     the hardware's `rsqrt`, and `cbrt` with rounded products.
Special:  `sqrt(-0)` is -0, and `rsqrt(-0)` is -inf. A negative subnormal gives NaN.
Gradient: from the result, as `1 / (2y)`, `-y / (2x)` and `1 / (3 y**2)`.
"""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import compat
from jaxops.core.primitives import Kernel
from jaxops.kernels.fp.bits import (
    bits_of,
    flip_sign,
    from_bits,
    is_tiny,
    places,
    to_bits,
)
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.double_word import DoubleWord, balanced, high_half, residual
from jaxops.kernels.fp.exponents import (
    common_scale,
    ldexp,
    power_of_two,
    scaled_product,
)
from jaxops.kernels.fp.polynomials import polynomial
from jaxops.kernels.fp.subnormals import over_tiny
from jaxops.kernels.fp.workarounds import clear_last_bit, keep_fused
from jaxops.kernels.math.complex_parts import Parts, either_infinite, is_origin
from jaxops.kernels.math.derivatives import closed_form, monomial
from jaxops.kernels.math.function import Fast, Function

# Real


def sqrt_real(x: Array) -> Array:
    """The hardware's root is correctly rounded, once it can see a subnormal."""
    return _root(jnp.sqrt, 0.5, x)


def _root(root: Kernel, exponent: float, x: Array) -> Array:
    """A subnormal is divided by `tiny`. Every negative number goes that way, and stays negative."""
    bits = to_bits(x)
    lifted = bits - 1 < (1 << places(x)) - 1  # -0 wraps round
    y = root(jnp.where(lifted, from_bits(bits | bits_of(1, x), x.dtype) - 1, x))
    return jnp.where(lifted, y * float(jnp.finfo(x.dtype).tiny) ** exponent, y)


def reciprocal_root(x: Array) -> Array:
    """To about 51 bits. XLA would make `1 / sqrt(x)` its own `rsqrt`, which takes twice as long."""
    return 1 / clear_last_bit(jnp.sqrt(x))


def _corrected_rsqrt(x: Array) -> Array:
    """An estimate, and a step from its exact residual. That is NaN for a zero or an infinity."""
    root = keep_fused(jnp.sqrt(x))
    y = keep_fused(1 / root)
    error = residual(1.0, root, y) + residual(root, *balanced(x, y)) * y
    return jnp.where(jnp.isnan(error), y, y + 0.5 * y * error)


def rsqrt_double(x: Array) -> Array:
    return _root(_corrected_rsqrt, -0.5, x)


def rsqrt_single(x: Array) -> Array:
    return rsqrt_double(x) if compat.HAS_FMA else reciprocal_root(widen(x))


def rsqrt_fast(x: Array) -> Array:
    return _root(lax.rsqrt, -0.5, x)


def cbrt_real(x: Array, exact_products: bool = True) -> Array:
    """`x r**2 (1 - e)**(-2/3)`, where `r` is near `x**(-1/3)` and `e = 1 - x r**3`.

    A third of the bits, negated, is within 4% of that. One step improves it, with no division.
    """
    info, tiny = jnp.finfo(x.dtype), is_tiny(x)
    size, half = jnp.where(tiny, over_tiny(x) * 2.0 ** (info.minexp % 3), abs(x)), info.bits // 2
    bias = round((4 / 3 * (info.maxexp - 1) - 0.066) * 2 ** places(x))  # 0.066 centres the error
    r = from_bits(bias - (to_bits(size) >> half) * (2**half // 3), x.dtype)
    e = 1 - size * r * (r * r)
    r += r * e * polynomial(e, (1 / 3, 2 / 9, 14 / 81))
    series = (2 / 3, 5 / 9, 40 / 81, 110 / 243)[: 4 if x.itemsize == 8 else 2 + exact_products]
    if exact_products:
        r = high_half(r)  # whose square is exact
        size_part, square = balanced(size, r * r)
        y = DoubleWord(size_part) * DoubleWord(square)
        e = residual(1.0, y.hi, r) - y.lo * r
        root = y.hi + (y.lo + y.rounded() * e * polynomial(e, series))
    else:
        root = size * r * r
        root += root * (e := residual(1.0, root, r)) * polynomial(e, series)
    root = jnp.where(tiny, root * 2.0 ** (info.minexp // 3), root)
    return jnp.where((size == 0) | (size == np.inf), x, flip_sign(root, x))


# Complex


def sqrt_parts(x: Array, y: Array) -> Parts:
    """The sizes of the parts of the square root of a finite number."""
    u, v, e = common_scale(x, y)
    modulus = (DoubleWord(u) * DoubleWord(u) + DoubleWord(v) * DoubleWord(v)).sqrt()
    root = (modulus + DoubleWord(abs(u))).scaled(0.5).sqrt().rounded()
    large, small = ldexp(root, e >> 1), scaled_product(abs(y), 0.5 / root, -(e >> 1))
    small = jnp.where(is_origin(x, y), 0.0, small)
    left = to_bits(x) < 0
    return jnp.where(left, small, large), jnp.where(left, large, small)


def sqrt_complex(x: Array, y: Array) -> Parts:
    real, imag = sqrt_parts(x, y)
    nothing = abs(y) - abs(y)  # zero, unless y is NaN
    real = jnp.where(jnp.isinf(x), jnp.where(x > 0, x, nothing), real)
    imag = jnp.where(jnp.isinf(x), jnp.where(x > 0, nothing, np.inf), imag)
    real, imag = (jnp.where(jnp.isinf(y), np.inf, part) for part in (real, imag))
    return real, flip_sign(imag, y)


def rsqrt_complex(x: Array, y: Array) -> Parts:
    """`conj(sqrt(z)) / abs(z)`, for `z` scaled to about 1."""
    u, v, e = common_scale(x, y)
    norm = u * u + v * v
    root = clear_last_bit(jnp.sqrt((jnp.sqrt(norm) + abs(u)) / 2))
    scale = clear_last_bit(lax.rsqrt(norm)) * power_of_two(-(e >> 1))
    large, small = root * scale, abs(v) / (2 * root) * scale
    real, imag = jnp.where(u < 0, small, large), jnp.where(u < 0, large, small)
    real = jnp.where(either_infinite(x, y), 0.0, jnp.where(is_origin(x, y), np.inf, real))
    return real, flip_sign(jnp.where(either_infinite(x, y), 0.0, imag), -y)


sqrt = Function(
    name="sqrt",
    plain=jnp.sqrt,
    single=sqrt_real,
    double=sqrt_real,
    complex=sqrt_complex,
    partials=closed_form("sqrt", lambda y, _: 0.5 / y, lambda d, *_: monomial(-2, (d, 3))),
)
rsqrt = Function(
    name="rsqrt",
    plain=lax.rsqrt,
    single=rsqrt_single,
    double=rsqrt_double,
    fast=[Fast(rsqrt_fast, 2, 2)],
    complex=rsqrt_complex,
    partials=closed_form(
        "rsqrt", lambda y, x: y / (-2 * x), lambda d, _, x: monomial(-1.5, (d, 1), (x, -1))
    ),
)
cbrt = Function(
    name="cbrt",
    plain=jnp.cbrt,
    single=cbrt_real,
    double=cbrt_real,
    fast=[Fast(partial(cbrt_real, exact_products=False), 1, 2)],
    partials=lambda y, _: [monomial(1 / 3, (y, -2))],
)
