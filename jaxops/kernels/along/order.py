"""Sorting, selecting and searching, by integer keys."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.along.forms import LARGE, Axes, along, positions, screened, widened
from jaxops.kernels.along.keys import decode, encode, rank, ranks
from jaxops.kernels.along.network import sorted_keys
from jaxops.kernels.bits import cast, to_bits


def _carried(x: Array, payload: Array, axis: int, descending: bool) -> Array:
    """`payload` in the order that sorts `x`, ties as they came."""
    keys = [~key if descending else key for key in ranks(x)]
    return lax.sort([*keys, payload], axis, num_keys=len(keys))[-1]


def _plain_order(x: Array, *, axes: Axes, descending: bool) -> Array:
    index = positions(x, axes[0])
    return _carried(x, index + jnp.zeros_like(x, index.dtype), axes[0], descending)


def _packed_order(x: Array, *, axes: Axes, descending: bool) -> Array:
    """With the index in the low bits of the key there is one array to sort, and no tie."""
    if x.dtype.itemsize > 4 or x.shape[axes[0]] >= 2**31:
        return _plain_order(x, axes=axes, descending=descending)
    key = (~rank(x) if descending else rank(x)).astype(jnp.int64)
    return sorted_keys(key << 32 | positions(x, axes[0]), axes[0]).astype(jnp.int32)


_order = along("argsort", _plain_order, _packed_order)


def argsort(x: Array, axis: int, descending: bool) -> Array:
    return _order(lax.stop_gradient(x), axes=(axis,), descending=descending)


def _plain_sort(x: Array, *, axes: Axes, descending: bool) -> Array:
    return _carried(x, x, axes[0], descending)


def _quick_sort(x: Array, *, axes: Axes, descending: bool) -> Array:
    (axis,) = axes

    def in_order(keys: Array) -> Array:
        return ~sorted_keys(~keys, axis) if descending else sorted_keys(keys, axis)

    if x.size < LARGE or jnp.iscomplexobj(x):
        return _plain_sort(x, axes=axes, descending=descending)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return in_order(x.astype(jnp.int32) if x.dtype.itemsize < 4 else x).astype(x.dtype)
    # Keys put -0 before +0, and a stable sort leaves them as they came.
    return lax.cond(
        (to_bits(x) == jnp.iinfo(to_bits(x)).min).any(),
        lambda: _take(x, _packed_order(x, axes=axes, descending=descending), axis),
        lambda: decode(in_order(encode(x)), x.dtype),
    )


_sorted = along("sort", _plain_sort, _quick_sort)


def _take(x: Array, index: Array, axis: int) -> Array:
    return jnp.take_along_axis(x, index, axis, mode="promise_in_bounds")


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _sort(x: Array, axis: int, descending: bool) -> Array:
    return _sorted(x, axes=(axis,), descending=descending)


@_sort.defjvp
def _permuted(axis: int, descending: bool, x: tuple[Array], dx: tuple[Array]) -> tuple:
    order = argsort(x[0], axis, descending)
    return _take(x[0], order, axis), _take(dx[0], order, axis)


def sort(x: Array, axis: int, descending: bool) -> Array:
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return _sorted(x, axes=(axis,), descending=descending)
    return cast(_sort(widened(x), axis, descending), x.dtype)


def _leading(keys: Array, k: int, axis: int) -> list[Array]:
    """XLA's one quick form is for float32, which it orders by the bits."""
    return [jnp.moveaxis(part, -1, axis) for part in lax.top_k(jnp.moveaxis(keys, axis, -1), k)]


def _top_by_keys(x: Array, *, axes: Axes, k: int, smallest: bool) -> Array:
    keys = ~rank(x) if smallest else rank(x)
    return _leading(decode(keys, x.dtype) if x.dtype == jnp.float32 else keys, k, axes[0])[1]


def _top_by_bits(x: Array, *, axes: Axes, k: int) -> tuple[Array, Array]:
    """The bits misplace only a NaN with its sign set, and tell the two zeros apart."""
    values, index = _leading(x, k, axes[0])
    return index, (values != 0).all() & ~jnp.isnan(x.sum())


_greatest_floats = screened("top_k", partial(_top_by_keys, smallest=False), _top_by_bits)


def top_k(x: Array, k: int, axis: int, smallest: bool) -> tuple[Array, Array]:
    wide = widened(x)
    quick = wide.dtype == jnp.float32 and not smallest
    find = _greatest_floats if quick else partial(_top_by_keys, smallest=smallest)
    index = find(lax.stop_gradient(wide), axes=(axis,), k=k)
    if jax.typeof(wide).sharding.spec[axis]:  # the winners may lie on any shard
        wide = jax.sharding.reshard(wide, jax.typeof(index).sharding)
    return cast(_take(wide, index, axis), x.dtype), index


def searchsorted(a: Array, v: Array, side: str, method: str) -> Array:
    a, v = lax.stop_gradient((a, v))
    # A binary search needs one key for each value, and must know its depth.
    if jnp.iscomplexobj(a) or jax.export.is_symbolic_dim(a.size):
        return _merged(a, v.ravel(), side).reshape(v.shape)
    return jnp.searchsorted(rank(a), rank(v), side, method=method)


def _merged(a: Array, v: Array, side: str) -> Array:
    """How many of `a` come before each of `v` when both are sorted together."""
    step = 1 if side == "right" else -1  # among equals, the array that is joined first stays first
    order = argsort(jnp.concatenate([a, v][::step]), 0, descending=False)
    of_a = jnp.concatenate([jnp.ones_like(a, jnp.int32), jnp.zeros_like(v, jnp.int32)][::step])
    counts = of_a.at[order].set(jnp.cumsum(of_a[order], dtype=jnp.int32))
    return counts[a.size :] if side == "right" else counts[: v.size]
