"""Exponents, kept apart so that no step overflows or meets a subnormal.

All of these are for float64. From `is_special` to `ldexp_positive` they take float32 too.
"""

import math

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp.bits import (
    bits_of,
    flip_sign,
    from_bits,
    is_tiny,
    low_bits,
    magnitude_bits,
    places,
    to_bits,
)
from jaxops.kernels.fp.subnormals import scale_up
from jaxops.kernels.fp.workarounds import is_zero

SPECIAL_EXPONENT = 5000  # the exponent of an infinity, and negated of a zero


def to_int64(k: Array) -> Array:
    """An integer below 2**51, from float64 to int64."""
    return exponent_of(low_bits(k))


def exponent_of(bits: Array) -> Array:
    """The int64 whose `low_bits` these are."""
    return bits - (2151 << 51)


def power_of_two(k: Array) -> Array:
    """`2**k` from the low bits of an int64, for `k` up to 1023. It is zero at -1023."""
    return from_bits((k + 1023) << 52, jnp.float64)


def _format(x: Array) -> tuple[int, int, int]:
    """The bits after the point, the exponent's bias, and the pattern of infinity."""
    return places(x), int(jnp.finfo(x.dtype).maxexp) - 1, bits_of(math.inf, x)


def is_special(x: Array) -> Array:
    """Whether `x` is zero, infinite or NaN."""
    return is_zero(x) | (magnitude_bits(x) >= bits_of(math.inf, x))


def frexp(x: Array) -> tuple[Array, Array]:
    """`m` and `e` with `x = m * 2**e` and `1 <= abs(m) < 2`. A special value is its own `m`."""
    shift, bias, infinity = _format(x)
    bits = to_bits(jnp.where(is_tiny(x), scale_up(x, 54), x))
    e = (bits >> shift & 2 * bias + 1) - jnp.where(is_tiny(x), bias + 54, bias)
    m = from_bits(bits & ~infinity | bias << shift, x.dtype)
    special = is_special(x)
    return jnp.where(special, x, m), jnp.where(
        special, jnp.where(is_zero(x), -SPECIAL_EXPONENT, SPECIAL_EXPONENT), e
    )


def lift(x: Array) -> Array:
    """A positive `x`, but a subnormal gets a negative exponent field. Only its bits may be read."""
    # A subnormal's bits are an integer, which a conversion normalises.
    bits, least = to_bits(x), int(jnp.finfo(x.dtype).minexp) - places(x)
    lifted = to_bits(bits.astype(x.dtype)) + (least << places(x))
    return from_bits(jnp.where(bits < 1 << places(x), lifted, bits), x.dtype)


def unpack(x: Array) -> tuple[Array, Array]:
    """`frexp` of a positive `x` in fewer steps. Infinity counts as the next power of two."""
    (shift, bias, _), bits = _format(x), to_bits(lift(x))
    return from_bits(bits & (1 << shift) - 1 | bias << shift, x.dtype), (bits >> shift) - bias


def ldexp(x: Array, k: Array | int) -> Array:
    """`x * 2**k` with gradual underflow, for an `x` that is not itself subnormal."""
    (shift, bias, infinity), size = _format(x), magnitude_bits(x)
    e = (size >> shift) + k
    # Beside 1, the hardware rounds a number to the last place that subnormals have beside `tiny`.
    scaled = from_bits(size & ~infinity | (jnp.maximum(e, -60) + (bias - 1)) << shift, x.dtype)
    bits = jnp.where(e > 0, size + (k << shift), to_bits(1 + scaled) - (bias << shift))
    bits = jnp.where(is_special(x), size, jnp.where(e <= 2 * bias, bits, infinity))
    return flip_sign(from_bits(bits, x.dtype), x)


def ldexp_positive(x: Array, k: Array) -> Array:
    """`ldexp` in a third of the steps, for a positive and normal `x` that does not overflow.

    Only the low bits of `k` count, and it must be above twice the least exponent.
    """
    least, shift = 1 << places(x), k << places(x)
    # Beside the number that is scaled to `tiny`, the hardware rounds at a subnormal's last place.
    normal, anchor = to_bits(x) + shift, least - shift
    subnormal = to_bits(x + from_bits(anchor, x.dtype)) - anchor
    return from_bits(jnp.where(normal < least, subnormal, normal), x.dtype)


def scaled_product(a: Array, b: Array | float, k: Array | int = 0) -> Array:
    """`a * b * 2**k`, where any of them and the result may be subnormal."""
    (m, e), (n, f) = frexp(a), frexp(jnp.asarray(b, a.dtype))
    return ldexp(m * n, e + f + k)


def common_scale(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """`x / 2**e`, `y / 2**e` and `e`, which is even and brings the larger between 1/2 and 2."""
    (m, e), (n, f) = frexp(x), frexp(y)
    shared = jnp.maximum(e, f) + 1 & -2
    x, y = (v * power_of_two(jnp.maximum(g - shared, -1023)) for v, g in ((m, e), (n, f)))
    return x, y, shared
