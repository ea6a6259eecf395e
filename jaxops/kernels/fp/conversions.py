"""Conversions between float formats, which round once and keep subnormals."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from jaxops.kernels.fp.bits import FLUSHED, flip_sign, from_bits, magnitude_bits, to_bits
from jaxops.kernels.fp.subnormals import scale_up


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


def narrow_approximation(x: Array) -> Array:
    """A float64 as a float32, in fewer steps than `narrow`. A subnormal is rounded twice."""
    tiny = float(np.finfo(np.float32).tiny)
    small = abs(x) < tiny
    bits = to_bits(jnp.where(small, x + flip_sign(tiny, x), x).astype(jnp.float32))
    return from_bits(jnp.where(small, bits - (1 << 23), bits), jnp.float32)
