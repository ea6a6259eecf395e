"""Floats as bit patterns.

XLA's CPU backend reads and writes subnormals as zero in arithmetic, comparisons and conversions.
Bit casts and selects keep them, so whatever must see a subnormal is built from these.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import compat

HALVES = (np.dtype(jnp.float16), np.dtype(jnp.bfloat16))
# The formats whose subnormals the backend loses. Narrower ones are computed as normal float32s.
FLUSHED = (np.dtype(jnp.bfloat16), np.dtype(jnp.float32), np.dtype(jnp.float64))


def to_bits(x: Array) -> Array:
    """The bit pattern of `x`, as a signed integer of the same width."""
    return lax.bitcast_convert_type(x, jnp.dtype(f"int{jnp.finfo(x.dtype).bits}"))


def from_bits(bits: Array, dtype: DTypeLike) -> Array:
    """The float whose pattern is the low bits of `bits`."""
    return lax.bitcast_convert_type(bits.astype(f"int{jnp.finfo(dtype).bits}"), dtype)


def bits_of(value: float, like: Array) -> int:
    """The pattern of a constant in the dtype of `like`."""
    return int(np.array(value, like.dtype).view(f"int{8 * like.dtype.itemsize}"))


def places(x: Array) -> int:
    """How many bits follow the point in a significand."""
    return int(jnp.finfo(x.dtype).nmant)


def magnitude_bits(x: Array) -> Array:
    """The pattern of `abs(x)`. It orders magnitudes, with NaN above infinity."""
    bits = to_bits(x)
    return bits & jnp.iinfo(bits.dtype).max


def is_tiny(x: Array) -> Array:
    """Whether `x` is zero or subnormal."""
    return magnitude_bits(x) < 1 << places(x)


def flip_sign(x: ArrayLike, by: Array) -> Array:
    """`x`, negated where the sign bit of `by` is set."""
    bits = to_bits(by)
    sign = bits & jnp.iinfo(bits.dtype).min
    return from_bits(to_bits(jnp.asarray(x, by.dtype)) ^ sign, by.dtype)


def rint(x: Array) -> Array:
    """The nearest integer, ties to even."""
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def low_bits(k: Array) -> Array:
    """An integer with the low 22 or 51 bits of `k`, an integer held as a float32 or float64.

    A conversion would cost a range check, and for float64 has no vector form before AVX-512.
    """
    return to_bits(k + 1.5 * 2.0 ** places(k))


def nearest_integer(x: Array, scale: float = 1.0) -> tuple[Array, Array]:
    """The integer nearest to `x * scale`, and its `low_bits`. It must have no other bits."""
    if not compat.HAS_FMA:  # XLA would cancel the two constants
        k = rint(x * scale)
        return k, low_bits(k)
    shifted = compat.fma(x, scale, anchor := 1.5 * 2.0 ** places(x))
    return shifted - anchor, to_bits(shifted)


def times_two_to(x: Array, k: Array | int) -> Array:
    """`x * 2**k` by the exponent's bits, where both are normal. Only the low bits of `k` count."""
    return from_bits(to_bits(x) + (k << places(x)), x.dtype)


def at_most(x: Array, limit: float) -> Array:
    """`jnp.minimum` in one instruction. A NaN passes."""
    return jnp.where(x > limit, limit, x)


def at_least(x: Array, limit: float) -> Array:
    """`jnp.maximum` in one instruction. A NaN passes."""
    return jnp.where(x < limit, limit, x)


def clamp(x: Array, low: float, high: float) -> Array:
    """`jnp.clip` in two instructions. A NaN passes."""
    return at_least(at_most(x, high), low)


def negate_if_odd(x: Array, k: Array) -> Array:
    """`x`, negated where `k`, an integer of its width, is odd."""
    return from_bits(to_bits(x) ^ k << jnp.finfo(x.dtype).bits - 1, x.dtype)
