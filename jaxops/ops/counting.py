"""Counts of values by bin."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels.along import counting as kernels
from jaxops.kernels.along.extrema import extremum
from jaxops.kernels.along.forms import widened
from jaxops.kernels.along.moments import over
from jaxops.kernels.bits import cast
from jaxops.ops import axis_references as references
from jaxops.ops.axes import converted, size
from jaxops.ops.extremes import index
from jaxops.ops.operands import promote_inexact
from jaxops.ops.record import Op, inexact
from jaxops.ops.reductions import SUMS


@Op(
    cann="bincount",
    reference=references.bincount,
    ulp=SUMS,
    takes=("bool", *dtypes.INTEGERS),
    result=index,
    domain=((0, 20),),
    examples=(lambda f, x: f(x.ravel(), length=16),),
    elementwise=False,
)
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

    >>> jaxops.bincount(jnp.array([1, 3, 1]))
    Array([0, 2, 0, 1], dtype=int32)
    """
    if np.ndim(x) != 1:
        raise ValueError(f"bincount: `x` has the shape {np.shape(x)}. Flatten it with `ravel`.")
    _check_weights("bincount", x, weights)
    minlength = size("bincount", "minlength", minlength)
    if length is None:
        if isinstance(x, Tracer):
            raise TypeError("bincount: the length depends on `x`, which is traced. Give `length`.")
        values = np.asarray(x)
        if values.min(initial=0) < 0:
            raise ValueError(f"bincount: `x` holds {values.min()}. Give no negative values.")
        length = max(minlength, int(values.max()) + 1 if values.size else 0)
    return _bincount(x, weights, size("bincount", "length", length), out_sharding)


@partial(jax.jit, static_argnums=(2, 3))
def _bincount(x: Array, weights: Array | None, length: Any, out_sharding: Any) -> Array:
    bins = x.astype(jnp.int32) if x.dtype.itemsize < 4 else x
    if weights is not None and weights.dtype == bool:
        weights = weights.astype(int)
    totals = kernels.totals(jnp.maximum(bins, 0), weights, length, out_sharding)
    return totals if weights is None else cast(totals, weights.dtype)


@Op(
    cann="histogram_v2",
    reference=references.histogram,
    takes=dtypes.REALS,
    result=inexact,
    examples=(
        lambda f, x: f(x, 10, (-8, 8))[0],
        lambda f, x: f(x, np.linspace(-5, 5, 41))[0],
    ),
    elementwise=False,
)
def histogram(
    a: ArrayLike,
    bins: ArrayLike = 10,
    range: Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
    out_sharding: Any = None,
) -> tuple[Array, Array]:
    """The count or weight in each bin, and the bins' edges. `bins` is their number, or the edges.

    As in `jax.numpy`, both have the float type of the data. Counts are rounded once.

    >>> jaxops.histogram(jnp.array([0.0, 1.0, 1.0, 4.0]), bins=2)
    (Array([3., 1.], dtype=float32), Array([0., 2., 4.], dtype=float32))
    """
    _check_weights("histogram", a, weights)
    common = jnp.result_type(a, *([] if weights is None else [weights]))
    dtype = jnp.finfo(inexact(common)).dtype
    if np.ndim(bins) == 0:
        edges = _even_edges(a, size("histogram", "bins", bins, 1), range, dtype)
    else:
        edges = _given_edges(bins, dtype)
    return _histogram(a, edges, weights, bool(density), out_sharding)


def _traced(tree: Any) -> bool:
    return any(isinstance(x, Tracer) for x in jax.tree.leaves(tree))


def _given_edges(bins: Any, dtype: np.dtype) -> Any:
    if _traced(bins):
        edges: Any = converted(jnp.asarray(bins), dtype)
    else:
        edges = np.asarray(bins, np.float64)
        if not np.all(edges[1:] >= edges[:-1]):
            raise ValueError(f"histogram: the edges are {edges}. Give them in rising order.")
        with np.errstate(over="ignore"):
            edges = edges.astype(dtype)
    if edges.ndim != 1 or edges.size in (0, 1):
        raise ValueError(f"histogram: the edges have the shape {edges.shape}. Give two or more.")
    return edges


def _even_edges(a: Any, bins: int, span: Any, dtype: np.dtype) -> Any:
    if span is None:
        span = _span(a) if np.size(a) != 0 else (0, 1)
    if not hasattr(span, "__len__") or len(span) != 2:
        raise ValueError(f"histogram: the range is {span!r}. Give a lower and an upper bound.")
    if _traced(span):
        lower, upper = (converted(jnp.asarray(end), dtype) for end in span)
        return kernels.even_edges(lower, upper, bins)
    low, high = map(float, span)
    if not -np.inf < low <= high < np.inf:
        raise ValueError(f"histogram: the range is {low} to {high}. Give a finite, rising `range`.")
    margin = 0.5 * (low == high)
    return _given_edges(np.linspace(low - margin, high + margin, bins + 1), dtype)


@jax.jit
def _span(a: Array) -> tuple[Array, Array]:
    return extremum(a.ravel(), (0,), least=True), extremum(a.ravel(), (0,), least=False)


@partial(jax.jit, static_argnums=(3, 4))
def _histogram(
    a: Array, edges: Array, weights: Array | None, density: bool, out_sharding: Any
) -> tuple[Array, Array]:
    if weights is not None:
        weights = promote_inexact(a, weights)[1].ravel()
    bins = kernels.bin_of(cast(a, edges.dtype).ravel(), edges)
    totals = kernels.totals(bins, weights, edges.size - 1, out_sharding)
    if density:
        widths = jnp.diff(widened(edges))
        totals = totals.astype(widths.dtype) if weights is None else totals
        totals = over(totals / totals.sum(), widths)
    return cast(totals, edges.dtype if weights is None else weights.dtype), edges


def _check_weights(op: str, x: Any, weights: Any) -> None:
    if weights is None:
        return
    if not isinstance(weights, Array | np.ndarray | np.generic | int | float | complex):
        raise TypeError(f"{op}: `weights` is a {type(weights).__name__}. Use `jnp.asarray`.")
    if np.shape(weights) != np.shape(x):
        raise ValueError(
            f"{op}: `weights` has the shape {np.shape(weights)}. Give the data's, {np.shape(x)}."
        )
