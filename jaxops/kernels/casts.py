"""Conversions between any two dtypes."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops import dtypes
from jaxops.kernels.bits import FLUSHED, cast, is_zero


def convert(x: Array, dtype: np.dtype) -> Array:
    """`x` as `dtype`, rounded once. Subnormals count, and a float wraps into an integer."""
    source, destination = dtypes.kind(x.dtype), dtypes.kind(dtype)
    if x.dtype == dtype:
        return x
    if source == "complex" and destination == "bool":
        return convert(x.real, dtype) | convert(x.imag, dtype)
    if source == "complex" and destination != "complex":
        return convert(x.real, dtype)
    if x.dtype in FLUSHED and destination == "bool":
        return ~is_zero(x)
    if source == "floating" and destination == "integer":
        return _wrapped(x, dtype)
    if source == "integer" and dtype == jnp.bfloat16:
        return _rounded_to_odd(x).astype(dtype)
    if (x.dtype, dtype) == (jnp.float32, jnp.float16):  # the hardware's is right, and quicker
        return lax.optimization_barrier(x.astype(dtype))  # else XLA may skip the rounding
    return cast(x, dtype)


def _wrapped(x: Array, dtype: np.dtype) -> Array:
    """The whole part of `x` modulo the integer's range, where XLA would saturate.

    NumPy on x86-64 goes through int32, or through int64 for the types that int32 does not hold,
    and that step turns NaN and whatever does not fit into the most negative value.
    """
    x = x if x.dtype.itemsize >= 4 else x.astype(jnp.float32)
    if dtype == jnp.uint32:  # int64 may be absent, so the magnitude is reduced as a float
        size = jnp.abs(x)
        low = (size - jnp.floor(size * 2.0**-32) * 2.0**32).astype(dtype)
        return jnp.where(size < 2.0**63, jnp.where(x < 0, -low, low), jnp.zeros_like(low))
    step = jnp.iinfo(jnp.int64 if dtype.itemsize == 8 else jnp.int32)
    whole = jnp.where(x < -float(step.min), x.astype(step.dtype), step.dtype.type(step.min))
    if dtype != jnp.uint64:
        return whole.astype(dtype)
    large = jnp.where(x < 2.0**64, x.astype(dtype), np.uint64(0))
    return jnp.where(x >= 2.0**63, large, whole.astype(dtype))


def _rounded_to_odd(x: Array) -> Array:
    """An integer as a float32 that rounds to bfloat16 as the integer itself would.

    It keeps 10 to 24 leading bits, and the last of them is set if any below it was.
    """
    size = jnp.abs(x.astype(jnp.float32))
    for dropped in range(14, jnp.iinfo(x.dtype).bits - 10, 14):
        below = x.dtype.type((1 << dropped) - 1)
        odd = (x | ((x & below) + below)) & ~below
        x = jnp.where(size >= 2.0 ** (dropped + 10), odd, x)
    return x.astype(jnp.float32)
