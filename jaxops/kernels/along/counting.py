"""Counts and sums by bin."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.along.forms import widened
from jaxops.kernels.along.keys import rank
from jaxops.kernels.along.moments import over
from jaxops.kernels.bits import cast, is_nan
from jaxops.kernels.primitive import accelerated


def _scatter(bins: Array, weights: Array, *, length: Any, out_sharding: Any) -> Array:
    totals = jnp.zeros(length, weights.dtype)
    return totals.at[bins].add(weights, mode="drop", out_sharding=out_sharding)


def _scatter_wide(bins: Array, weights: Array, **params: Any) -> Array:
    """A bin is summed in sequence, and a float32 would stop growing at 2**24 of its terms."""
    wide = weights.astype(jnp.promote_types(weights.dtype, jnp.float64))
    return _scatter(bins, wide, **params).astype(weights.dtype)


_weighted = accelerated("bincount", _scatter, _scatter_wide)


def totals(bins: Array, weights: Array | None, length: Any, out_sharding: Any) -> Array:
    """For each bin below `length`, its count or its weight, in float32 or wider if a float."""
    if weights is not None and jnp.issubdtype(weights.dtype, jnp.inexact):
        return _weighted(bins, widened(weights), length=length, out_sharding=out_sharding)
    weights = jnp.ones((), int) if weights is None else weights
    return _scatter(bins, weights, length=length, out_sharding=out_sharding)


def bin_of(x: Array, edges: Array) -> Array:
    """The last bin includes its upper edge. What no bin holds gets an index past the end."""
    keys, bounds, bins = rank(x), rank(edges), edges.size - 1
    if isinstance(bins, int) and bins <= 32:  # one fused pass
        index = sum(((keys >= bound).astype(jnp.int32) for bound in bounds[1:-1]), start=0)
    else:
        index = jnp.searchsorted(bounds[1:-1], keys, "right")
    return jnp.where((keys >= bounds[0]) & (keys <= bounds[-1]) & ~is_nan(x), index, bins)


def _spaced(low: Array, high: Array, *, bins: int) -> Array:
    point = rank(low) == rank(high)
    low, high = jnp.where(point, low - 0.5, low), jnp.where(point, high + 0.5, high)
    step = over(high - low, jnp.asarray(bins, low.dtype))
    # The absolute value keeps the product from being fused, so that it is rounded as by NumPy.
    inner = low + jnp.abs(jnp.arange(1, bins, dtype=low.dtype) * step)
    return jnp.concatenate([low[None], inner, high[None]])


def _spaced_wide(low: Array, high: Array, *, bins: int) -> Array:
    return cast(_spaced(cast(low, jnp.float64), cast(high, jnp.float64), bins=bins), low.dtype)


_edges = accelerated("edges", _spaced, _spaced_wide)


def even_edges(low: Array, high: Array, bins: int) -> Array:
    """The edges of equal bins. A range that is one point grows by a half on each side."""
    return cast(_edges(widened(low), widened(high), bins=bins), low.dtype)
