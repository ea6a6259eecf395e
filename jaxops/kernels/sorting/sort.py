"""Sorting and selecting, by integer keys."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import Kernel, is_single_device
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.fp.bits import to_bits
from jaxops.kernels.fp.keys import decode, encode, sort_key, sort_keys
from jaxops.kernels.fp.scaled import real_parts
from jaxops.kernels.reductions.axes import (
    LARGE,
    Axes,
    along_axes,
    is_large,
    positions,
)
from jaxops.kernels.sorting import insertion
from jaxops.kernels.sorting.bitonic import bitonic_sort, in_blocks
from jaxops.kernels.sorting.radix import in_rows, radix_sort
from jaxops.kernels.sorting.ranks import rank_sort
from jaxops.kernels.sorting.tournament import winners

# The longest axes of a large array that are sorted by comparing all pairs, and by a network.
FEW, SHORT = 32, 1024


def _take(x: Array, index: Array, axis: int) -> Array:
    return jnp.take_along_axis(x, index, axis, mode="promise_in_bounds")


def _sort_payload(x: Array, payload: Array, axis: int, descending: bool) -> Array:
    """`payload` in the order that sorts `x`, ties as they came."""
    keys = [~key if descending else key for key in sort_keys(x)]
    return lax.sort([*keys, payload], axis, num_keys=len(keys))[-1]


def argsort(x: Array, axis: int, descending: bool) -> Array:
    return _argsort(x, axes=(axis,), descending=descending)


def _argsort_plain(x: Array, *, axes: Axes, descending: bool) -> Array:
    return jnp.argsort(x, axes[0], descending=descending).astype(positions(x, axes[0]).dtype)


def _argsort_exact(x: Array, *, axes: Axes, descending: bool) -> Array:
    index = positions(x, axes[0])
    return _sort_payload(x, index + jnp.zeros_like(x, index.dtype), axes[0], descending)


def _key(x: Array, descending: bool) -> Array:
    return ~sort_key(x) if descending else sort_key(x)


def _pack(keys: Array, index: Array) -> Array:
    """With the index in the low bits of a 32-bit key there is one array to sort, and no tie."""
    return keys.astype(jnp.int64) << 32 | index


def _by_radix(keys: Array, index: Array) -> Array:
    words = radix_sort(_pack(keys, index), lambda words: (words >> 32).astype(jnp.int32))
    return words.astype(jnp.int32)


def _by_network(keys: Array, index: Array) -> Array:
    return _take(index, bitonic_sort(_pack(keys, positions(keys, 0))).astype(jnp.int32), 0)


def _order(reorder: Kernel, x: Array, descending: bool) -> Array:
    """Along the first axis. A 64-bit key is sorted by its low half, and then by its high half."""
    index = jnp.broadcast_to(positions(x, 0), x.shape)
    if x.dtype.itemsize <= 4:
        return reorder(_key(x, descending), index)

    def refine(step: Array, order: Array) -> Array:
        keys = _key(_take(x, order, 0), descending)
        return reorder(jnp.where(step == 0, keys ^ 2**31, keys >> 32).astype(jnp.int32), order)

    return lax.fori_loop(0, 2, refine, index)


def _has_fast_form(x: Array, axis: int) -> bool:
    return is_large(x) and not jnp.iscomplexobj(x) and x.shape[axis] < 2**31


def _argsort_cpu(x: Array, *, axes: Axes, descending: bool) -> Array:
    (axis,) = axes
    if not _has_fast_form(x, axis):
        if is_single_device(x) and x.dtype.itemsize <= 4 and x.size < LARGE:
            words = _pack(_key(x, descending), positions(x, axis))
            return lax.sort(words, axis, is_stable=False).astype(jnp.int32)
        return _argsort_exact(x, axes=axes, descending=descending)
    if x.shape[axis] <= FEW:
        return rank_sort(jnp.broadcast_to(positions(x, axis), x.shape), _key(x, descending), axis)
    if x.shape[axis] <= SHORT:
        return in_blocks(partial(_order, _by_network, descending=descending), x, axis, jnp.int32)
    return in_rows(partial(_order, _by_radix, descending=descending), x, axis)


_argsort = along_axes("argsort", _argsort_plain, exact=_argsort_exact, cpu=_argsort_cpu)


def sort(x: Array, axis: int, descending: bool) -> Array:
    return cast(_sort(upcast_half(x), axes=(axis,), descending=descending), x.dtype)


def _sort_exact(x: Array, *, axes: Axes, descending: bool) -> Array:
    return _sort_payload(x, x, axes[0], descending)


def _sort_by_network(x: Array, descending: bool) -> Array:
    def in_order(keys: Array) -> Array:
        return ~bitonic_sort(~keys) if descending else bitonic_sort(keys)

    if not jnp.issubdtype(x.dtype, jnp.floating):
        return in_order(x.astype(jnp.int32) if x.dtype.itemsize < 4 else x).astype(x.dtype)
    return decode(in_order(encode(x)), x.dtype)


def _sort_cpu(x: Array, *, axes: Axes, descending: bool) -> Array:
    (axis,) = axes
    if not _has_fast_form(x, axis):
        return _sort_exact(x, axes=axes, descending=descending)
    if x.shape[axis] <= FEW:
        return rank_sort(x, _key(x, descending), axis)
    if x.shape[axis] > SHORT:
        return in_rows(partial(radix_sort, key=partial(_key, descending=descending)), x, axis)
    by_network = partial(
        in_blocks, partial(_sort_by_network, descending=descending), x, axis, x.dtype
    )
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return by_network()
    # Keys put -0 before +0, which a stable sort leaves as they came, and have only one NaN.
    return lax.cond(
        ((to_bits(x) == jnp.iinfo(to_bits(x)).min) | jnp.isnan(x)).any(),
        lambda: _take(x, argsort(x, axis, descending), axis),
        by_network,
    )


def _sort_jvp(operands: Any, tangents: Any, *, axes: Axes, descending: bool) -> Any:
    order = argsort(operands[0], axes[0], descending)
    return _take(operands[0], order, axes[0]), _take(tangents[0], order, axes[0])


_sort = along_axes(
    "sort",
    lambda x, axes, descending: jnp.sort(x, axes[0], descending=descending),
    exact=_sort_exact,
    cpu=_sort_cpu,
    jvp=_sort_jvp,
)


def sort_operands(*operands: Array, axis: int, num_keys: int) -> list[Array]:
    """What a stable `lax.sort` gives, except that subnormal keys are never taken for zero."""
    keys = [part for x in operands[:num_keys] for part in real_parts(x)]
    if len(operands) == len(keys) == 1 and keys[0].dtype.itemsize >= 4:
        return [sort(keys[0], axis, descending=False)]
    order = argsort(keys[-1], axis, descending=False)
    for key in reversed(keys[:-1]):
        order = _take(order, argsort(_take(key, order, axis), axis, descending=False), axis)
    return [_take(x, order, axis) for x in operands]


def top_k(x: Array, k: int, axis: int, smallest: bool) -> tuple[Array, Array]:
    values, index = _top_k(upcast_half(x), axes=(axis,), k=k, smallest=smallest)
    return cast(values, x.dtype), index


def _largest(x: Array, k: int, axis: int) -> list[Array]:
    return [jnp.moveaxis(part, -1, axis) for part in lax.top_k(jnp.moveaxis(x, axis, -1), k)]


def _top_k_plain(x: Array, *, axes: Axes, k: int, smallest: bool) -> list[Array]:
    if not smallest:
        return _largest(x, k, axes[0])
    reverse = jnp.negative if jnp.issubdtype(x.dtype, jnp.floating) else jnp.invert
    values, index = _largest(reverse(x), k, axes[0])
    return [reverse(values), index]


def _top_k_exact(x: Array, *, axes: Axes, k: int, smallest: bool) -> list[Array]:
    """XLA's one fast form is for float32, which it orders by the bits."""
    keys = _key(x, descending=smallest)
    index = _largest(decode(keys, x.dtype) if x.dtype == jnp.float32 else keys, k, axes[0])[1]
    return [_take(x, index, axes[0]), index]


def _top_k_cpu(x: Array, *, axes: Axes, k: int, smallest: bool) -> list[Array]:
    (axis,), keys = axes, _key(x, descending=smallest)
    length, narrow = x.shape[axis], keys.dtype == jnp.int32
    large = _has_fast_form(x, axis) and isinstance(k, int) and k > 0
    if large and narrow and insertion.beats_a_heap(x.shape, k, axis):
        index = insertion.places(keys, k, axis)
    elif large and (not narrow or length <= max(FEW, 12 * k)):
        index = lax.slice_in_dim(argsort(x, axis, descending=not smallest), 0, k, axis=axis)
    elif large and length >= max(SHORT * 4, 16 * k * k) and x.size >= 8 * LARGE:
        index = winners(keys, k, axis)
    else:
        index = _largest(decode(keys, jnp.float32) if narrow else keys, k, axis)[1]
    return [_take(x, index, axis), index]


def _top_k_jvp(operands: Any, tangents: Any, *, axes: Axes, **params: Any) -> Any:
    (values, index), (dx,) = _top_k(*operands, axes=axes, **params), tangents
    if jax.typeof(dx).sharding.spec[axes[0]]:  # the winners may lie on any shard
        dx = jax.sharding.reshard(dx, jax.typeof(index).sharding)
    no_tangent = jax.custom_derivatives.zero_from_primal(index)
    return [values, index], [_take(dx, index, axes[0]), no_tangent]


_top_k = along_axes(
    "top_k",
    _top_k_plain,
    exact=_top_k_exact,
    cpu=_top_k_cpu,
    jvp=_top_k_jvp,
    multiple_results=True,
)
