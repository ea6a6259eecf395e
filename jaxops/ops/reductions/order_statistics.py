"""Medians, quantiles and ranks. The order is that of `sort`, in which subnormals count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.sorting import quantiles as kernels
from jaxops.kernels.sorting import selection
from jaxops.ops.arguments import ArgumentError, as_index, as_static, check_choice, gathered, jit
from jaxops.ops.dispatch import op
from jaxops.ops.reductions.arguments import (
    Axis,
    jit_reduction,
    normalize_axes,
    normalize_axis,
    with_kept_axes,
)


@op(takes=dtypes.REALS)
@jit_reduction("overwrite_input")
def median(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The middle element over the axes, or the mean of the middle two.

    Args:
        a: A real array. A NaN makes its result NaN. The axes to reduce must not be empty.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        The medians, without the reduced axes unless `keepdims` is set. Integers become floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result. The mean of two floats is correctly rounded.

    >>> jaxops.median(jnp.array([3e38, 1.0, 2e38, jnp.inf]))
    Array(2.5e+38, dtype=float32)
    """
    return _quantiles(a, 0.5, axis, out, "midpoint", keepdims, skip_nan=False)


@op(takes=dtypes.REALS)
@jit_reduction("overwrite_input")
def nanmedian(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """The median of the elements that are not NaN.

    Args:
        a: A real array. Where it has only NaNs, or nothing, the result is NaN.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        The medians, without the reduced axes unless `keepdims` is set. Integers become floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result. The mean of two floats is correctly rounded.

    >>> jaxops.nanmedian(jnp.array([4.0, jnp.nan, 1.0]))
    Array(2.5, dtype=float32)
    """
    return _quantiles(a, 0.5, axis, out, "midpoint", keepdims, skip_nan=True)


@op(takes=dtypes.REALS, operands=("a",))
def quantile(
    a: ArrayLike,
    q: ArrayLike | Sequence[float],
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """The value below which the fraction `q` of the elements lies.

    A `q` that is a Python number or a NumPy array keeps all its digits on the CPU, and raises if it
    is out of range. One that is a JAX array is clamped, as in `jax.numpy`. Between a number and an
    infinity lies that infinity, where NumPy can give NaN. A sharded axis is gathered. The same goes
    for `percentile` and the `nan` forms.

    Args:
        a: A real array. A NaN makes its result NaN. The axes to reduce must not be empty.
        q: A float from 0 to 1, or a vector of them. It may be traced.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        method: What to take between two elements: "linear", "lower", "higher", "midpoint" or
            "nearest". "inverted_cdf" takes the least element with that share at or below it.
        keepdims: Whether the reduced axes stay, with length 1.
        weights: For "inverted_cdf", in the shape of `a` or of the reduced axes. One that is
            negative or not finite gives NaN, and so does a sum of zero.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        An array with the axis of `q`, if any, and then those of `a` that stay. Integers become
        floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result.

    >>> jaxops.quantile(jnp.array([4, 1, 3, 2]), jnp.array([0.25, 1.0]))
    Array([1.75, 4.  ], dtype=float32)
    """
    return _quantiles(a, q, axis, out, method, keepdims, weights, out_sharding)


@op(takes=dtypes.REALS, operands=("a",))
def nanquantile(
    a: ArrayLike,
    q: ArrayLike | Sequence[float],
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """The quantile of the elements that are not NaN.

    Args:
        a: A real array. Where it has only NaNs, or nothing, the result is NaN.
        q: A float from 0 to 1, or a vector of them. It may be traced.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        method: What to take between two elements: "linear", "lower", "higher", "midpoint" or
            "nearest". "inverted_cdf" takes the least element with that share at or below it.
        keepdims: Whether the reduced axes stay, with length 1.
        weights: For "inverted_cdf", in the shape of `a` or of the reduced axes. One that is
            negative or not finite gives NaN, and so does a sum of zero.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        An array with the axis of `q`, if any, and then those of `a` that stay. Integers become
        floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result.

    >>> jaxops.nanquantile(jnp.array([5.0, jnp.nan, 1.0]), 0.25)
    Array(2., dtype=float32)
    """
    return _quantiles(a, q, axis, out, method, keepdims, weights, out_sharding, skip_nan=True)


@op(takes=dtypes.REALS, operands=("a",))
def percentile(
    a: ArrayLike,
    q: ArrayLike | Sequence[float],
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """The value below which `q` per cent of the elements lie.

    Args:
        a: A real array. A NaN makes its result NaN. The axes to reduce must not be empty.
        q: A number from 0 to 100, or a vector of them. It may be traced.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        method: What to take between two elements: "linear", "lower", "higher", "midpoint" or
            "nearest". "inverted_cdf" takes the least element with that share at or below it.
        keepdims: Whether the reduced axes stay, with length 1.
        weights: For "inverted_cdf", in the shape of `a` or of the reduced axes. One that is
            negative or not finite gives NaN, and so does a sum of zero.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        An array with the axis of `q`, if any, and then those of `a` that stay. Integers become
        floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result.

    >>> jaxops.percentile(jnp.arange(11), [10, 75], method="higher")
    Array([1., 8.], dtype=float32)
    """
    return _quantiles(a, q, axis, out, method, keepdims, weights, out_sharding, percent=True)


@op(takes=dtypes.REALS, operands=("a",))
def nanpercentile(
    a: ArrayLike,
    q: ArrayLike | Sequence[float],
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """The percentile of the elements that are not NaN.

    Args:
        a: A real array. Where it has only NaNs, or nothing, the result is NaN.
        q: A number from 0 to 100, or a vector of them. It may be traced.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        overwrite_input: Has no effect, for the same reason.
        method: What to take between two elements: "linear", "lower", "higher", "midpoint" or
            "nearest". "inverted_cdf" takes the least element with that share at or below it.
        keepdims: Whether the reduced axes stay, with length 1.
        weights: For "inverted_cdf", in the shape of `a` or of the reduced axes. One that is
            negative or not finite gives NaN, and so does a sum of zero.
        out_sharding: The sharding of the result, on a mesh with explicit axes.

    Returns:
        An array with the axis of `q`, if any, and then those of `a` that stay. Integers become
        floats.

    Error on the CPU: at most 0.51 ULP in half types; 2 in float32 and float64. ULPs are measured at
    the larger of the two elements beside the result.

    >>> jaxops.nanpercentile(jnp.array([5.0, jnp.nan, 1.0]), 75)
    Array(4., dtype=float32)
    """
    return _quantiles(
        a, q, axis, out, method, keepdims, weights, out_sharding, percent=True, skip_nan=True
    )


def _quantiles(
    a: ArrayLike,
    q: Any,
    axis: Axis,
    out: None,
    method: str,
    keepdims: bool,
    weights: Any = None,
    out_sharding: Any = None,
    *,
    percent: bool = False,
    skip_nan: bool = False,
) -> Array:
    if out is not None:
        raise ArgumentError("`out` must be None, because JAX arrays are immutable. Use the result.")
    check_choice("method", method, *kernels.METHODS)
    if weights is not None and method != "inverted_cdf":
        raise NotImplementedError(f"the method {method!r} takes no weights. Use 'inverted_cdf'.")
    if not any(isinstance(x, jax.Array) for x in jax.tree.leaves(q)):
        q = _fractions_on_host(q, percent)
    elif not isinstance(q, jax.Array):
        q = jnp.asarray(q)
    axis = as_static("axis", axis)
    result = _reduce(a, q, weights, axis, method, bool(keepdims), percent, skip_nan)
    return result if out_sharding is None else jax.sharding.reshard(result, out_sharding)


def _check_fractions(q: Any, percent: bool) -> None:
    if dtypes.kind(q.dtype) not in (("floating", "integer", "bool") if percent else ("floating",)):
        remedy = "numbers from 0 to 100" if percent else "floats from 0 to 1, or use `percentile`"
        raise TypeError(f"q is of {q.dtype}. Give {remedy}.")
    if q.ndim > 1:
        raise ValueError(f"q has the shape {q.shape}. Give a scalar or a vector.")


def _fractions_on_host(q: Any, percent: bool) -> list[np.ndarray]:
    q, most = np.asarray(q), 100 if percent else 1
    if q.dtype.kind in "iu" and np.isin(q, (0, 1)).all():
        q = q.astype(float)
    _check_fractions(q, percent)
    if not ((q >= 0) & (q <= most)).all():
        raise ValueError(f"q is {q}. Give values from 0 to {most}.")
    return kernels.as_rows(np.asarray(q.astype(q.dtype if q.dtype == np.float32 else float) / most))


def _fractions_on_device(q: Array, percent: bool) -> Array:
    _check_fractions(q, percent)
    q = upcast_half(q) if dtypes.kind(q.dtype) == "floating" else q.astype(float)
    return gathered(divide(q, jnp.full((), 100, q.dtype)) if percent else q, range(q.ndim))[None]


@jit("axis", "method", "keepdims", "percent", "skip_nan")
def _reduce(
    a: ArrayLike,
    q: Any,
    weights: Any,
    axis: Axis,
    method: str,
    keepdims: bool,
    percent: bool,
    skip_nan: bool,
) -> Array:
    x, q = jnp.asarray(a), jnp.stack(q) if isinstance(q, list) else _fractions_on_device(q, percent)
    axes = normalize_axes(x, axis)
    if weights is not None:
        weights = _as_weights(jnp.asarray(weights), x, axis)
    dtype = dtypes.inexact(x.dtype if weights is None else jnp.result_type(x, weights))
    rows, columns = _as_last_axis(x, axes), q if q.ndim == 2 else q[:, None]
    if rows.shape[-1] == 0:
        if not skip_nan:
            raise ArgumentError(f"the shape {x.shape} is empty along {axes}. Give an element.")
        # As in NumPy, `q` then adds no axis.
        return with_kept_axes(jnp.full(rows.shape[:-1], np.nan, dtype), axes, keepdims)
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        if weights is None:
            found = kernels.quantiles(rows, columns, method, skip_nan)
        else:
            weights = _as_last_axis(weights, axes)
            found = kernels.weighted_quantiles(rows, weights, columns, skip_nan)
    found = with_kept_axes(found, axes, keepdims)
    return cast(jnp.moveaxis(found, -1, 0) if q.ndim == 2 else found[..., 0], dtype)


def _as_weights(weights: Array, x: Array, axis: Any) -> Array:
    if dtypes.kind(weights.dtype) not in ("bool", "integer", "floating"):
        raise ArgumentError(f"the weights are of {weights.dtype}. Give real numbers.")
    if weights.shape == x.shape:
        return weights
    axes = [normalize_axis(x, i) for i in np.atleast_1d(range(x.ndim) if axis is None else axis)]
    if weights.shape != (wanted := tuple(x.shape[i] for i in axes)):
        raise ValueError(
            f"the weights have the shape {weights.shape}. Give that of `a`, or of its reduced "
            f"axes, {wanted}."
        )
    spread = jax.lax.broadcast_in_dim(weights.transpose(np.argsort(axes)), x.shape, sorted(axes))
    return jnp.broadcast_arrays(spread, x)[0]


def _as_last_axis(x: Array, axes: Sequence[int]) -> Array:
    kept = x.ndim - len(axes)
    x = jnp.moveaxis(gathered(x, axes), axes, range(kept, x.ndim))
    return x.reshape(*x.shape[:kept], math.prod(x.shape[kept:]))


@op(takes=dtypes.REALS, operands=("a",))
@jit("kth", "axis")
def partition(a: ArrayLike, kth: int, axis: int = -1) -> Array:
    """The elements along an axis, with the one that a sort would put at `kth` in that place.

    As in `jax.numpy`, those before it rise and the greater ones after it fall.

    Args:
        a: A real array. NaN is its greatest value.
        kth: The index, which may be negative. It is static under `jit`.
        axis: The axis to arrange. It is static under `jit`.

    Returns:
        An array of the shape and dtype of `a`.

    Error: exact.

    >>> jaxops.partition(jnp.array([5, 1, 4, 2, 3]), 1)
    Array([1, 2, 5, 4, 3], dtype=int32)
    """
    x = jnp.asarray(a)
    axis = normalize_axis(x, axis)
    kth, length = as_index("kth", kth), x.shape[axis]
    if isinstance(length, int) and not -length <= kth < length:
        raise ValueError(f"kth is {kth}. Give an index into the axis, whose length is {length}.")
    return selection.partition(x, kth, axis)


@op(cann="kth_value", takes=dtypes.REALS, operands=("a",))
@jit("k", "axis", "keepdims")
def kthvalue(a: ArrayLike, k: int, axis: int = -1, keepdims: bool = False) -> tuple[Array, Array]:
    """The `k`-th smallest element along an axis, and its index. Equal elements count in order.

    Args:
        a: A real array. NaN is its greatest value.
        k: From 1 for the smallest to the length of the axis. It is static under `jit`.
        axis: The axis to reduce. It is static under `jit`.
        keepdims: Whether the axis stays, with length 1.

    Returns:
        The values and their int32 indices along the axis, without that axis unless `keepdims` is
        set.

    Error: exact.

    >>> jaxops.kthvalue(jnp.array([3.0, 1.0, 3.0, 2.0]), 3)
    (Array(3., dtype=float32), Array(0, dtype=int32))
    """
    x = jnp.asarray(a)
    axes, k = (normalize_axis(x, axis),), as_index("k", k)
    rows = _as_last_axis(upcast_half(x), axes)
    if k < 1 or (isinstance(rows.shape[-1], int) and k > rows.shape[-1]):
        raise ValueError(f"k is {k}. Give one from 1 to the axis's length, {rows.shape[-1]}.")
    index = selection.locate(rows, jnp.full((1,) * x.ndim, k - 1))
    values = cast(selection.take(rows, index), x.dtype)
    return with_kept_axes(values[..., 0], axes, keepdims), with_kept_axes(
        index[..., 0], axes, keepdims
    )
