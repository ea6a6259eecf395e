"""Counts of values by bin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.sharding import reshard
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.core.dtypes import inexact
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.moves import move
from jaxops.kernels.reductions.extrema import extremum
from jaxops.kernels.reductions.sums import total
from jaxops.kernels.sorting import bins as kernels
from jaxops.kernels.verdicts.closeness import as_pieces
from jaxops.ops.arguments import TracedError, as_size, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote, promote_inexact
from jaxops.ops.reductions.arguments import as_dtype


@op(cann="bincount", takes=("bool", *dtypes.INTEGERS), rows={"weights": "bincount_weights"})
def bincount(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    out_sharding: Any = None,
) -> Array:
    """How often each index occurs in the vector `x`, or the sum of its weights.

    Under `jit` give `length`. Then, as in `jax.numpy`, larger values are dropped and negative
    ones count as zero. Without it a negative value is an error.

    Args:
        x: A vector of integers or bools.
        weights: What each element adds to its bin, in the shape of `x`. None adds 1.
        minlength: The least number of bins. It has no effect if `length` is given.
        length: The exact number of bins. It is static under `jit`.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        A vector of integer counts, or of sums in the dtype of `weights`. Bool weights give
        integers.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. That
    is for positive weights. Counts are exact.

    >>> jaxops.bincount(jnp.array([1, 3, 1]))
    Array([0, 2, 0, 1], dtype=int32)
    """
    if np.ndim(x) != 1:
        raise ValueError(f"`x` has the shape {np.shape(x)}. Flatten it with `ravel`.")
    _check_weights(x, weights)
    minlength = as_size("minlength", minlength)
    if length is None:
        if isinstance(x, Tracer):
            raise TracedError("the length depends on `x`, which is traced. Give `length`.")
        values = np.asarray(x)
        if values.min(initial=0) < 0:
            raise ValueError(f"`x` holds {values.min()}. Give no negative values.")
        length = max(minlength, int(values.max()) + 1 if values.size else 0)
    return _bincount(x, weights, as_size("length", length), out_sharding)


@jit("length", "out_sharding")
def _bincount(x: Any, weights: Any, length: Any, out_sharding: Any) -> Array:
    bins = x.astype(jnp.int32) if x.dtype.itemsize < 4 else x
    if weights is not None and weights.dtype == bool:
        weights = weights.astype(int)
    totals = kernels.totals(jnp.maximum(bins, 0), weights, length, out_sharding)
    return totals if weights is None else cast(totals, weights.dtype)


@op(cann="histogram_v2", takes=dtypes.REALS, also_takes=dtypes.COMPLEX, operands=("a", "weights"))
def histogram(
    a: ArrayLike,
    bins: ArrayLike | Sequence[float] | str = 10,
    range: Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
    out_sharding: Any = None,
) -> tuple[Array, Array]:
    """The count or weight in each bin, and the bins' edges.

    As in `jax.numpy`, both have the float type of the data. Counts are rounded once, so
    convert half types to float32 for exact counts above 2,048 (float16) or 256 (bfloat16). A range
    or edges that are reversed or not finite are an error, unless they are traced.

    Args:
        a: The data, in any shape. Complex data takes JAX's function.
        bins: The number of equal bins, their edges in ascending order, or the name of one of
            NumPy's rules, such as "auto". A rule needs concrete data and no weights.
        range: The lower and upper ends of the equal bins. None is the extremes of `a`.
        weights: What each element adds to its bin, in the shape of `a`. It may be complex. None
            adds 1.
        density: Whether to divide by the total and by each bin's width, so that the integral is 1.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        The counts, and the edges, of which there is one more. A bin includes its lower edge, and
        the last bin its upper edge too.

    Error: correctly rounded for counts. Weights and `density` add their own rounding errors.

    >>> jaxops.histogram(jnp.array([0.0, 1.0, 1.0, 4.0]), bins=2)
    (Array([3., 1.], dtype=float32), Array([0., 2., 4.], dtype=float32))
    """
    _check_weights(a, weights)
    if jnp.iscomplexobj(a):
        counts, ends = jnp.histogram(a, bins, range, weights, density)  # type: ignore[arg-type,unused-ignore]
        return counts if out_sharding is None else reshard(counts, out_sharding), ends
    common = jnp.result_type(a, *([] if weights is None else [weights]))
    dtype = jnp.finfo(inexact(common)).dtype
    if isinstance(bins, str):
        if weights is not None or _is_traced((a, range)):
            raise TypeError(f"bins is {bins!r}, which needs concrete data with no weights.")
        bins = np.histogram_bin_edges(np.asarray(a, np.float64), bins, range).size - 1  # type: ignore[arg-type]
    if np.ndim(bins) == 0:
        count, bounds = as_size("bins", bins, 1), _ends(a, range)
    else:
        count, bounds = None, _edges(bins)
    edges, integer_bins = _rounded_edges(bounds, count, dtype), None
    if jnp.result_type(a).kind in "iu" and not dtypes.holds(dtype, jnp.result_type(a)):
        pieces = (bounds, 0) if isinstance(bounds, Tracer) else (*as_pieces(bounds), 0)[:2]
        integer_bins = _bin_of_integers(a, *pieces, bins=count)  # type: ignore[misc]
    return _histogram(a, edges, integer_bins, weights, bool(density), out_sharding)


def _is_traced(tree: Any) -> bool:
    return any(isinstance(x, Tracer) for x in jax.tree.leaves(tree))


def _edges(bins: Any) -> Any:
    """The edges that were given: in float64, unless they are traced."""
    edges: Any = jnp.asarray(bins) if _is_traced(bins) else np.asarray(bins, np.float64)
    if edges.ndim != 1 or edges.size in (0, 1):
        raise ValueError(f"the edges have the shape {edges.shape}. Give two or more.")
    if not _is_traced(edges) and not np.all(edges[1:] >= edges[:-1]):
        raise ValueError(f"the edges are {edges}. Give them in rising order.")
    return edges


def _ends(a: Any, span: Any) -> Any:
    """The ends of the range, likewise."""
    if span is None:
        span = _span(a) if np.size(a) != 0 else (0, 1)
    if not hasattr(span, "__len__") or len(span) != 2:
        raise ValueError(f"the range is {span!r}. Give a lower and an upper bound.")
    if _is_traced(span):
        return move(lambda *ends: jnp.stack(ends), *promote(*span))
    low, high = np.asarray(span, np.float64)
    if not -np.inf < low <= high < np.inf:
        raise ValueError(f"the range is {low} to {high}. Give a finite, rising `range`.")
    return np.array([low - 0.5, high + 0.5] if low == high else [low, high])


@jit()
def _span(a: Array) -> tuple[Array, Array]:
    return extremum(a.ravel(), (0,), least=True), extremum(a.ravel(), (0,), least=False)


def _rounded_edges(bounds: Any, count: int | None, dtype: np.dtype) -> Any:
    if isinstance(bounds, Tracer):
        edges = as_dtype(bounds, dtype)  # type: ignore[arg-type]
        return edges if count is None else kernels.even_edges(edges[0], edges[1], count)
    with np.errstate(over="ignore"):
        if count is not None:
            scale = 2 if np.isinf(bounds[1] - bounds[0]) else 1
            bounds = np.linspace(*bounds / scale, count + 1) * scale  # type: ignore[call-overload]
        return bounds.astype(dtype)


@jit("bins")
def _bin_of_integers(a: Any, bounds: Array, rest: Array, bins: int | None) -> Array:
    return kernels.bin_of_integers(a, bounds, rest, bins=bins)


@jit("density", "out_sharding")
def _histogram(
    a: Any, edges: Array, bins: Array | None, weights: Any, density: bool, out_sharding: Any
) -> tuple[Array, Array]:
    if weights is not None:
        weights = promote_inexact(a, weights)[1].ravel()
    bins = kernels.bin_of(cast(a, edges.dtype), edges) if bins is None else bins
    totals = kernels.totals(bins.ravel(), weights, edges.size - 1, out_sharding)
    if density:
        widths = jnp.diff(upcast_half(edges))
        totals = totals.astype(widths.dtype) if weights is None else totals
        shares = divide(totals, total(totals, (0,)))
        totals = divide(shares, widths.astype(shares.dtype))
    return cast(totals, edges.dtype if weights is None else weights.dtype), edges


def _check_weights(x: Any, weights: Any) -> None:
    if weights is None:
        return
    if not isinstance(weights, Array | np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"`weights` is a {type(weights).__name__}. Use `jnp.asarray`.")
    if np.shape(weights) != np.shape(x):
        raise ValueError(
            f"`weights` has the shape {np.shape(weights)}. Give the data's, {np.shape(x)}."
        )
