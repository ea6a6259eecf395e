"""Floats as bit patterns.

XLA's CPU backend reads and writes subnormals as zero in arithmetic, comparisons and conversions.
Bit casts and selects keep them, so whatever must see a subnormal is built from these.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

HALVES = (np.dtype(jnp.float16), np.dtype(jnp.bfloat16))
# The formats whose subnormals the backend loses. Narrower ones are computed as normal float32s.
FLUSHED = (np.dtype(jnp.bfloat16), np.dtype(jnp.float32), np.dtype(jnp.float64))


def to_bits(x: Array) -> Array:
    """The bit pattern of `x`, as a signed integer of the same width."""
    return lax.bitcast_convert_type(x, jnp.dtype(f"int{jnp.finfo(x.dtype).bits}"))


def from_bits(bits: Array, dtype: DTypeLike) -> Array:
    """The float whose pattern is the low bits of `bits`."""
    return lax.bitcast_convert_type(bits.astype(f"int{jnp.finfo(dtype).bits}"), dtype)


def magnitude_bits(x: Array) -> Array:
    """The pattern of `abs(x)`. It orders magnitudes, with NaN above infinity."""
    bits = to_bits(x)
    return bits & jnp.iinfo(bits.dtype).max


def testable(x: ArrayLike) -> Array:
    """`x` in a format that is safe to compare as a float, which bfloat16 is not.

    On a CPU with AVX512-BF16, the LLVM of JAX 0.12 may load a bfloat16 that is compared as a
    float32, and round it back for all its other users. That flushes a subnormal.
    """
    x = jnp.asarray(x)
    return widen(x, jnp.float32) if x.dtype == jnp.bfloat16 else x


def is_nan(x: ArrayLike) -> Array:
    return jnp.isnan(testable(x))


def is_zero(x: Array) -> Array:
    """`x == 0`, and false for a subnormal.

    LLVM turns a test of the bits against zero back into a comparison of floats, which flushes. So
    the bits are moved to where zero's would be those of 1.
    """
    one = np.ones((), np.float64 if x.dtype == np.float64 else np.float32)
    whole = f"int{8 * one.itemsize}"
    return from_bits(magnitude_bits(testable(x)).astype(whole) + one.view(whole), one.dtype) == 1


def is_tiny(x: Array) -> Array:
    """Whether `x` is zero or subnormal."""
    return magnitude_bits(x) < 1 << int(jnp.finfo(x.dtype).nmant)


def flip_sign(x: ArrayLike, by: Array) -> Array:
    """`x`, negated where the sign bit of `by` is set."""
    bits = to_bits(by)
    sign = bits & jnp.iinfo(bits.dtype).min
    return from_bits(to_bits(jnp.asarray(x, by.dtype)) ^ sign, by.dtype)


def rint(x: Array) -> Array:
    """The nearest whole number, ties to even."""
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def low_bits(k: Array) -> Array:
    """An int64 whose low 51 bits are those of the whole float64 `k`.

    A conversion would cost a range check, and has no vector form before AVX-512.
    """
    return to_bits(k + 1.5 * 2.0**52)


def scale_up(x: Array, exponent: int, dtype: DTypeLike | None = None) -> Array:
    """`x * 2**exponent` as `dtype`, exact for subnormals too, which must come out normal."""
    dtype, info = x.dtype if dtype is None else dtype, jnp.finfo(x.dtype)
    step = 2.0 ** int(info.minexp - info.nmant + exponent)
    wide = x.astype(dtype)
    tiny = flip_sign(magnitude_bits(x).astype(dtype) * step, wide)
    return jnp.where(is_tiny(x), tiny, wide * 2.0**exponent)


def widen(x: Array, dtype: DTypeLike = np.float64) -> Array:
    """`x` in a format that holds all of its values."""
    if x.dtype == dtype:
        return x
    if x.dtype == jnp.bfloat16:
        return widen(from_bits(to_bits(x).astype(jnp.int32) << 16, jnp.float32), dtype)
    return scale_up(x, 0, dtype) if x.dtype == jnp.float32 else x.astype(dtype)


def narrow(x: Array, dtype: DTypeLike) -> Array:
    """`x` rounded once to a narrower format, ties to even, with gradual underflow.

    Adding a power of two whose last place is the result's makes the hardware round, and leaves
    the result's significand in the low bits of the sum.
    """
    wide, info = jnp.finfo(x.dtype), jnp.finfo(dtype)
    if x.dtype == dtype or (info.dtype not in FLUSHED and info.dtype != jnp.float16):
        return x.astype(dtype)
    # XLA splits a fusion at a division that has two users, so only its bits are read.
    dropped, negative, magnitude = int(wide.nmant - info.nmant), to_bits(x) < 0, magnitude_bits(x)
    x = from_bits(magnitude, x.dtype)
    if info.dtype == jnp.float32:  # the conversion is right for every normal result
        subnormal = from_bits(to_bits(x + float(info.tiny) * 2.0**dropped), dtype)
        rounded = jnp.where(x < float(info.tiny), subnormal, x.astype(dtype))
        return jnp.where(negative, -rounded, rounded)
    if info.minexp == wide.minexp:  # bfloat16 is the upper half of a float32
        bits = (magnitude + (1 << dropped - 1) - 1 + (magnitude >> dropped & 1)) >> dropped
    else:
        lowest, highest = (int(e) + wide.maxexp - 1 for e in (info.minexp, info.maxexp))
        exponent = jnp.clip(magnitude >> int(wide.nmant), lowest, highest)
        anchor = (exponent + dropped) << int(wide.nmant)
        significand = to_bits(x + from_bits(anchor, x.dtype)) - anchor
        bits = ((exponent - lowest) << int(info.nmant)) + significand
    infinity = (1 << info.bits - 1) - (1 << int(info.nmant))
    bits = jnp.where(x != x, infinity | infinity >> 1, jnp.minimum(bits, infinity))
    return from_bits(jnp.where(negative, bits | 1 << info.bits - 1, bits), dtype)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _cast_float(x: Array, dtype: np.dtype) -> Array:
    if x.dtype.itemsize == dtype.itemsize:
        x = widen(x, jnp.float32)
    return widen(x, dtype) if x.dtype.itemsize < dtype.itemsize else narrow(x, dtype)


@_cast_float.defjvp
def _cast_float_jvp(dtype: np.dtype, x: tuple[Array], dx: tuple[Array]) -> tuple[Array, Array]:
    return _cast_float(x[0], dtype), dx[0].astype(dtype)


def cast(x: Array, dtype: DTypeLike) -> Array:
    """`x.astype(dtype)`, but floats are rounded once and keep their subnormals."""
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if not (jnp.issubdtype(x.dtype, jnp.inexact) and jnp.issubdtype(dtype, jnp.inexact)):
        return x.astype(dtype)
    if jnp.issubdtype(dtype, jnp.complexfloating):
        part = jnp.finfo(dtype).dtype
        return lax.complex(cast(jnp.real(x), part), cast(jnp.imag(x), part))
    real = jnp.real(x)
    return real if real.dtype == dtype else _cast_float(real, dtype)


def clamp(x: Array, low: float, high: float) -> Array:
    """`jnp.clip` in two instructions. A NaN passes."""
    return jnp.where(x < low, low, jnp.where(x > high, high, x))


def negate_if_odd(x: Array, k: Array) -> Array:
    """A float64, negated where the int64 `k` is odd."""
    return from_bits(to_bits(x) ^ k << 63, x.dtype)


def reusable(x: Array) -> Array:
    """A quotient or root less its last bit. XLA splits a fusion at one that has two users."""
    return from_bits(to_bits(x) & -2, x.dtype)
