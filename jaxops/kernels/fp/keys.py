"""Integers that are ordered as numbers are. Unlike floats, they are never flushed."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike

from jaxops.kernels.fp.bits import from_bits, is_tiny, to_bits
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.fp.workarounds import is_nan


def sort_key(x: Array, reverse: bool = False) -> Array:
    """An int32 or int64 key that is equal for equal real numbers, so for both zeros.

    NaN has the greatest key, also if the order of the numbers is reversed.
    """
    if jnp.issubdtype(x.dtype, jnp.floating):
        x = x if x.dtype.itemsize >= 4 else widen(x, jnp.float32)
        # LLVM would turn a test of a signed magnitude against zero back into one of the float.
        key = _mirrored(to_bits(x))
        key += (key == -1).astype(key.dtype)
        return _nan_last(x, ~key if reverse else key)
    if x.dtype.itemsize < 4:
        x = x.astype(jnp.int32)
    elif x.dtype.kind == "u":
        x = lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
        x ^= jnp.iinfo(x.dtype).min
    return ~x if reverse else x


def flushed(x: Array) -> Array:
    """`x` as JAX compares it, which takes a subnormal for zero."""
    if jnp.iscomplexobj(x):
        return lax.complex(flushed(x.real), flushed(x.imag))
    flushes = x.dtype in (jnp.bfloat16, jnp.float32, jnp.float64)  # float16 is widened first
    return jnp.where(is_tiny(x), 0, x) if flushes else x


def flushed_key(x: Array) -> Array:
    return sort_key(flushed(x))


def sort_keys(x: Array) -> list[Array]:
    """Keys for any dtype, the first of which counts most. Complex NaNs come last, as in NumPy."""
    if not jnp.iscomplexobj(x):
        return [sort_key(x)]
    nans = 2 * jnp.isnan(x.real).astype(jnp.int32) + jnp.isnan(x.imag).astype(jnp.int32)
    return [nans, sort_key(x.real), sort_key(x.imag)]


def encode(x: Array, reverse: bool = False) -> Array:
    """Like `sort_key` for float32 or float64, but -0 is below +0, so `decode` can undo it."""
    key = _mirrored(to_bits(x))
    return _nan_last(x, ~key if reverse else key)


def total_order(x: Array) -> Array:
    """A key in IEEE's total order of floats, where a NaN with its sign set comes first."""
    return _mirrored(to_bits(x))


def decode(key: Array, dtype: DTypeLike, reverse: bool = False) -> Array:
    if reverse:
        key = jnp.where(key == jnp.iinfo(key.dtype).max, key, ~key)
    return from_bits(_mirrored(key), dtype)


def _mirrored(bits: Array) -> Array:
    info = jnp.iinfo(bits.dtype)
    return bits ^ (bits >> info.bits - 1 & info.max)


def _nan_last(x: Array, key: Array) -> Array:
    return jnp.where(is_nan(x), jnp.iinfo(key.dtype).max, key)
