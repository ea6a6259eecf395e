"""Moves values about without changing a bit of them, and computes the borders of `pad`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.primitives import primitive
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.fp.bits import FLUSHED, rint
from jaxops.kernels.fp.keys import decode, encode
from jaxops.kernels.fp.workarounds import move_as_bits

Keywords = tuple[tuple[str, Any], ...]


def move(function: Callable[..., Any], *arrays: Array) -> Any:
    """`function(*arrays)`, which only copies elements of the first one's dtype, or writes zeros."""
    if arrays[0].dtype != jnp.bfloat16:
        return function(*arrays)
    tree = jax.tree.structure(jax.eval_shape(function, *arrays))
    return jax.tree.unflatten(tree, _move(*arrays, function=function))


def _move_plain(*arrays: Array, function: Callable[..., Any]) -> list[Array]:
    return jax.tree.leaves(function(*arrays))


def _move_cpu(*arrays: Array, function: Callable[..., Any]) -> list[Array]:
    plain = partial(_move_plain, function=function)
    return move_as_bits(plain, *arrays) if arrays[0].dtype == jnp.bfloat16 else plain(*arrays)


_move = primitive("move", _move_plain, cpu=_move_cpu, multiple_results=True)


def _pad_plain(x: Array, *, pad_width: Any, mode: str, keywords: Keywords) -> Array:
    return jnp.pad(x, pad_width, mode, **dict(keywords))


def _pad_cpu(x: Array, *, pad_width: Any, mode: str, keywords: Keywords) -> Array:
    pad = partial(_pad_plain, pad_width=pad_width, mode=mode, keywords=keywords)
    if mode in ("maximum", "minimum"):
        if x.dtype not in FLUSHED:
            return pad(x)
        wide, least = upcast_half(x), mode == "minimum"
        return cast(decode(pad(encode(wide, least), mode="maximum"), wide.dtype, least), x.dtype)
    if x.dtype.kind not in "iu" or x.dtype.itemsize > 4:
        return cast(pad(cast(x, np.float64)), x.dtype) if x.dtype == np.float32 else pad(x)
    # JAX would take the integers through float32. As in NumPy, each axis is rounded in its turn.
    wide, widths = x.astype(np.float64), np.broadcast_to(pad_width, (x.ndim, 2))
    for axis in range(x.ndim):
        wide = pad(wide, pad_width=widths * (np.arange(x.ndim) == axis)[:, None])
        wide = jnp.floor(wide + 2.0**-18) if mode == "linear_ramp" else rint(wide)
    return wide.astype(x.dtype)


pad_with_statistic = primitive("pad", _pad_plain, cpu=_pad_cpu)
"""`jnp.pad` in the modes that compute the border from the data."""
