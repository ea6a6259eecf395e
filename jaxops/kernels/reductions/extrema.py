"""The greatest and least elements, and where they are."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.compat import MAX_IS_FAST_AND_KEEPS_NAN
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.comparisons import equal
from jaxops.kernels.exact.logic import select
from jaxops.kernels.fp.keys import decode, encode, sort_key
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import (
    Axes,
    along_axes,
    is_large,
    positions,
    reduce_max,
    with_fast_path,
)

Maximum = Callable[[Array, Axes], Array]


def extremum(x: Array, axes: Axes, least: bool, where: Array | None = None) -> Array:
    """The greatest or least of the chosen elements. Where none is chosen, the opposite limit."""
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        limits = (False, True) if x.dtype == bool else (jnp.iinfo(x).min, jnp.iinfo(x).max)
        initial = np.array(limits[least], x.dtype)
        return (jnp.min if least else jnp.max)(x, axes, initial=initial, where=where)
    wide, infinity = upcast_half(x), np.inf if least else -np.inf
    limit = np.array(complex(infinity, infinity) if x.dtype.kind == "c" else infinity, wide.dtype)
    if where is not None:
        wide = select(where, wide, jnp.asarray(limit))
    if x.size == 0:
        return jnp.full_like(x.sum(axes), limit)
    return cast(_extremum(wide, axes=axes, least=least), x.dtype)


def _by_keys(maximum: Maximum, x: Array, *, axes: Axes, least: bool) -> Array:
    """Besides flushing subnormals, some versions of XLA lose the NaNs of a large array."""
    if not jnp.iscomplexobj(x):
        return decode(maximum(encode(x, least), axes), x.dtype, least)
    # By the real part and then the imaginary. A NaN in either makes both NaN.
    real, imag = (jnp.where(jnp.isnan(x), jnp.nan, part) for part in (x.real, x.imag))
    chosen = is_same(real, jnp.expand_dims(extremum(real, axes, least), axes))
    chosen &= is_same(imag, jnp.expand_dims(extremum(imag, axes, least, chosen), axes))
    return lax.complex(*(extremum(part, axes, least, chosen) for part in (real, imag)))


def _extremum_plain(x: Array, *, axes: Axes, least: bool) -> Array:
    return (jnp.min if least else jnp.max)(x, axes)


def _extremum_fast(x: Array, **params: Any) -> tuple[Array, Array]:
    """Only a result that compares equal to zero can be a flushed subnormal, or the wrong zero."""
    result = _extremum_plain(x, **params)
    return result, result != 0


def _extremum_cpu(x: Array, **params: Any) -> Array:
    careful = partial(_by_keys, reduce_max)
    if jnp.iscomplexobj(x) or not MAX_IS_FAST_AND_KEEPS_NAN:
        return careful(x, **params)
    return with_fast_path(careful, _extremum_fast)(x, **params)


def is_same(x: Array, y: Array) -> Array:
    """Equality, in which any NaN is any other."""
    return equal(x, y) | (jnp.isnan(x) & jnp.isnan(y))


def _jvp(operands: Any, tangents: Any, *, axes: Axes, least: bool) -> tuple[Array, Array]:
    """Ties share the derivative."""
    (x,), (dx,) = operands, tangents
    result = _extremum(x, axes=axes, least=least)
    ties = is_same(x, jnp.expand_dims(result, axes))
    return result, dx.sum(axes, where=ties) / ties.sum(axes).astype(result.dtype)


_extremum = along_axes(
    "reduce_extremum",
    _extremum_plain,
    exact=partial(_by_keys, jnp.max),
    cpu=_extremum_cpu,
    jvp=_jvp,
)


def _position_plain(x: Array, *, axes: Axes, least: bool) -> Array:
    return (lax.argmin if least else lax.argmax)(x, axes[0], positions(x, axes[0]).dtype)


def _first(maximum: Maximum, x: Array, *, axes: Axes, least: bool) -> Array:
    """Two passes that vectorise: the best key, and then the least index that has it."""
    keys, index = sort_key(x, least), positions(x, axes[0])
    found = keys == jnp.expand_dims(maximum(keys, axes), axes)
    return -maximum(jnp.where(found, -index, jnp.iinfo(index.dtype).min), axes)


def _first_in_blocks(x: Array, least: bool, block: int = 1024) -> Array:
    """A long vector needs one pass: only the first block that holds the best key is searched."""
    rows, first = x.size // block, partial(_first, jnp.max, axes=(0,))
    bests = reduce_max(sort_key(x[: rows * block], least).reshape(rows, block), (1,))
    start = first(bests, least=False) * block
    found = jnp.concatenate([lax.dynamic_slice_in_dim(x, start, block), x[rows * block :]])
    index = first(found, least=least)
    return index + jnp.where(index < block, start, (rows - 1) * block)


def _first_packed(maximum: Maximum, x: Array, *, axes: Axes, least: bool) -> Array:
    """One pass, in which the index rides in the low bits of a key that has room for it."""
    if x.dtype.itemsize > 4:
        return _first(jnp.max, x, axes=axes, least=least)
    packed = (sort_key(x, least).astype(jnp.int64) << 32) - positions(x, axes[0])
    return -maximum(packed, axes).astype(jnp.int32)


def _position_by_keys(x: Array, *, axes: Axes, least: bool) -> Array:
    # Across rows the second of two passes would not vectorise.
    first = _first if axes[0] == x.ndim - 1 else _first_packed
    return first(reduce_max, x, axes=axes, least=least)


def _block_size(length: int) -> int:
    """A divisor near 32, or zero. Padding would cost more than the blocks save."""
    sizes = (n for n in range(16, 65) if length % n == 0 and length >= 16 * n)
    return min(sizes, key=lambda n: (n % 8 != 0, abs(n - 32)), default=0)


def _position_by_blocks(x: Array, *, axes: Axes, least: bool) -> tuple[Array, Array]:
    """XLA's own extremum of each block, and a search of the best. A zero may have been flushed."""
    (axis,), first = axes, partial(_first_packed, jnp.max, axes=axes, least=least)
    size = _block_size(x.shape[axis])
    blocks = x.reshape(*x.shape[:axis], -1, size, *x.shape[axis + 1 :])
    bests = _extremum_plain(blocks, axes=(axis + 1,), least=least)
    number = materialize(first(bests))
    take = partial(jnp.take_along_axis, axis=axis, mode="promise_in_bounds")
    block = take(blocks, jnp.expand_dims(number, (axis, axis + 1))).squeeze(axis)
    trusted = take(bests, jnp.expand_dims(number, axis)) != 0
    return number * size + first(materialize(block)), trusted


def _position_cpu(x: Array, *, axes: Axes, least: bool) -> Array:
    if not is_large(x) or x.size >= 2**31:
        return _first(jnp.max, x, axes=axes, least=least)
    if x.ndim == 1:
        return _first_in_blocks(x, least)
    in_blocks = x.dtype in (jnp.float32, jnp.float64) and _block_size(x.shape[axes[0]])
    if in_blocks and MAX_IS_FAST_AND_KEEPS_NAN:
        return with_fast_path(_position_by_keys, _position_by_blocks)(x, axes=axes, least=least)
    return _position_by_keys(x, axes=axes, least=least)


position = along_axes(
    "argextremum", _position_plain, exact=partial(_first, jnp.max), cpu=_position_cpu
)
"""Along one axis, the index of the first NaN, or else of the first greatest or least element."""
