"""Conversions between types."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.frontends.onnx.loading import ELEMENT_TYPES
from jaxops.frontends.onnx.ops.table import Flag, movement
from jaxops.frontends.onnx.values import convert, is_float
from jaxops.ops.elementwise.casts import astype


def to_type(x: Array, dtype: Any, saturate: int = 1) -> Array:
    """`x` by the rules of `Cast`. An integer that is out of range keeps its low bits."""
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if x.dtype.name not in dtypes.ALL:
        x = convert(x, np.float32 if is_float(x.dtype) else np.int8)
    if dtype.name in dtypes.ALL:
        with jax.enable_x64(jax.enable_x64.value or dtypes.is_wide(dtype)):
            return astype(x, dtype)
    if not is_float(dtype):
        if is_float(x.dtype):  # the standard leaves it open, and its tests expect 0
            room = jnp.iinfo(dtype)
            x = jnp.where((x > int(room.min) - 1) & (x < int(room.max) + 1), x, 0)
        return convert(convert(x, np.int32), dtype)
    x = x if x.dtype == np.float64 else convert(x, np.float32)
    largest = float(jnp.finfo(dtype).max)
    return convert(jnp.clip(x, -largest, largest) if saturate else x, dtype)


# `round_mode` matters only to a type that is refused.
@movement("Cast")
def cast(x: Array, *, to: int, saturate: Flag = 1, round_mode: str = "up") -> Array:
    return to_type(x, ELEMENT_TYPES[to], saturate)


@movement("CastLike", compiles=False)
def cast_like(x: Any, like: Any, *, saturate: Flag = 1, round_mode: str = "up") -> Any:
    """Only the type of `like` is read, so a constant stays one."""
    if not isinstance(x, np.ndarray):
        return to_type(x, like.dtype, saturate)
    with jax.core.eval_context():
        return np.asarray(to_type(jnp.asarray(x), like.dtype, saturate))


@movement("BitCast")
def bit_cast(x: Array, *, to: int) -> Array:
    dtype = np.dtype(ELEMENT_TYPES[to])
    x = x.astype(np.uint8) if x.dtype == np.bool_ else x
    result = lax.bitcast_convert_type(x, np.uint8 if dtype == np.bool_ else dtype)
    if result.shape != x.shape:
        raise TypeError(f"{x.dtype} and {dtype} differ in width.")
    return result.astype(dtype)
