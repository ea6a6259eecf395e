"""Counts and sums by bin."""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.primitives import primitive
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.comparisons import equal
from jaxops.kernels.exact.fused import times
from jaxops.kernels.fp.keys import sort_key
from jaxops.kernels.fp.workarounds import divide_exactly, is_nan, prevent_fma


def totals(bins: Array, weights: Array | None, length: Any, out_sharding: Any) -> Array:
    """For each bin below `length`, its count or its weight, in float32 or wider if a float."""
    if weights is not None and jnp.issubdtype(weights.dtype, jnp.inexact):
        return _weighted(bins, upcast_half(weights), length=length, out_sharding=out_sharding)
    weights = jnp.ones((), int) if weights is None else weights
    return _scatter(bins, weights, length=length, out_sharding=out_sharding)


def _scatter(bins: Array, weights: Array, *, length: Any, out_sharding: Any) -> Array:
    zeros = jnp.zeros(length, weights.dtype)
    return zeros.at[bins].add(weights, mode="drop", out_sharding=out_sharding)


def _scatter_wide(bins: Array, weights: Array, **params: Any) -> Array:
    """A bin is summed in sequence, and a float32 would stop growing at 2**24 of its terms."""
    wide = weights.astype(jnp.promote_types(weights.dtype, jnp.float64))
    sums = _scatter(bins, wide, **params).astype(weights.dtype)
    # As in `sum_from_zero`: XLA drops the +0 before a single term, which may be -0.
    return jnp.where(sums == 0, 0, sums) if bins.size == 1 else sums


_weighted = primitive("bincount", _scatter, cpu=_scatter_wide, linear=True)


def _bin_plain(x: Array, edges: Array) -> Array:
    index = jnp.searchsorted(edges[1:-1], x, "right")
    return jnp.where(x < edges[0], edges.size - 1, jnp.where(x <= edges[-1], index, edges.size - 1))


def _bin_exact(x: Array, edges: Array) -> Array:
    keys, bounds, bins = sort_key(x), sort_key(edges), edges.size - 1
    if isinstance(bins, int) and bins <= 32:  # one fused pass
        index = sum(((keys >= bound).astype(jnp.int32) for bound in bounds[1:-1]), start=0)
    else:
        index = jnp.searchsorted(bounds[1:-1], keys, "right")
    return jnp.where((keys >= bounds[0]) & (keys <= bounds[-1]) & ~is_nan(x), index, bins)


bin_of = primitive("bin", _bin_plain, exact=_bin_exact)
"""The last bin includes its upper edge. What no bin holds gets an index past the end."""


def _bin_integers(work: Any, x: Array, bounds: Array, rest: Array, *, bins: int | None) -> Array:
    edges = bounds.astype(work) + rest.astype(work)
    return bin_of(x.astype(work), edges if bins is None else _edges(*edges, bins=bins))


bin_of_integers = primitive(
    "bin_integers", partial(_bin_integers, float), cpu=partial(_bin_integers, np.float64)
)
"""`bin_of`, in float64 on the CPU, since float32 would round both the data and the edges.

`bounds + rest` are the edges, or with `bins` the two ends of that many equal bins.
"""


def _nearest_bin(wide: Any, x: Array, low: Array, high: Array, *, bins: int) -> Array:
    if jnp.issubdtype(x.dtype, jnp.floating):
        return _bin_of_float(x, low, high, bins)
    if wide == np.float64 and x.dtype.kind == low.dtype.kind == "i":  # subtracted before rounding
        x, low, high = (v.astype(jnp.promote_types(x.dtype, low.dtype)) for v in (x, low, high))
        x, high = ((v - low).astype(f"u{x.itemsize}") for v in (jnp.clip(x, low, high), high))
        low = jnp.zeros_like(high)
    x, low, high = (v.astype(jnp.promote_types(v.dtype, wide)) for v in (x, low, high))
    return _clipped_bin(divide((x - low) * bins, high - low), low, bins)


def _bin_of_float(x: Array, low: Array, high: Array, bins: int) -> Array:
    """With the roundings of CANN's kernel, which decide the bin of a value at an edge."""
    x = upcast_half(x)
    low, high = cast(low, x.dtype), cast(high, x.dtype)
    share = times(jnp.clip(x, low, high) - low, divide(jnp.ones_like(low), high - low))
    counted = (x < np.inf) & ((x > -np.inf) | (low == -np.inf))
    return jnp.where(counted, _clipped_bin(share * bins, low, bins), bins)


def _clipped_bin(place: Array, low: Array, bins: int) -> Array:
    """A range with no lower end puts all in the last bin, and one with no upper in the first."""
    index = jnp.where(place > 0, jnp.minimum(place, bins), 0).astype(jnp.int32)
    return jnp.where(low == -np.inf, bins - 1, jnp.minimum(index, bins - 1))


nearest_bin = primitive(
    "nearest_bin", partial(_nearest_bin, np.float32), cpu=partial(_nearest_bin, np.float64)
)
"""Of equal bins from `low` to `high`, the nearest to each `x`, or `bins` if it is not counted."""


def even_edges(low: Array, high: Array, bins: int) -> Array:
    """The edges of equal bins. A range that is one point grows by a half on each side."""
    return cast(_edges(upcast_half(low), upcast_half(high), bins=bins), low.dtype)


def _widened_ends(low: Array, high: Array) -> tuple[Array, Array]:
    point = equal(low, high)
    return jnp.where(point, low - 0.5, low), jnp.where(point, high + 0.5, high)


def _edges_cpu(low: Array, high: Array, *, bins: int) -> Array:
    """NumPy's steps in float64, on halves where the range would overflow."""
    start, stop = _widened_ends(cast(low, np.float64), cast(high, np.float64))
    scale = jnp.where(jnp.isinf(stop - start), 0.5, 1)
    step = divide_exactly(stop * scale - start * scale, jnp.asarray(bins, np.float64))
    inner = (start * scale + prevent_fma(jnp.arange(1, bins, dtype=np.float64) * step)) / scale
    return cast(jnp.concatenate([start[None], inner, stop[None]]), low.dtype)


_edges = primitive(
    "edges",
    lambda low, high, bins: jnp.linspace(*_widened_ends(low, high), bins + 1, dtype=low.dtype),
    cpu=_edges_cpu,
)
