"""Means, spreads and the logarithm of a sum of exponentials."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike, DTypeLike

from jaxops.core.dtypes import holds, inexact, real_part
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.comparisons import less
from jaxops.kernels.reductions import logsumexp as kernels
from jaxops.kernels.reductions import moments, sums
from jaxops.kernels.reductions.axes import Axes
from jaxops.kernels.reductions.extrema import extremum
from jaxops.ops.arguments import ArgumentError, check_broadcast
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact
from jaxops.ops.reductions.arguments import (
    Axis,
    as_dtype,
    as_mask,
    as_operand,
    jit_reduction,
    normalize_axes,
    with_kept_axes,
)


@op(cann="reduce_mean")
@jit_reduction("dtype")
def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The mean over the axes. Half types are computed in float32 and rounded once.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The dtype of the result. None follows `a`, and makes floats of integers.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.

    Returns:
        The means, without the reduced axes unless `keepdims` is set.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. ULPs
    are measured at the mean of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.mean(jnp.array([60000, 60000, 30000], "float16")).item()
    49984.0
    """
    x = as_operand(a, out)
    axes, where = normalize_axes(x, axis), as_mask(x, where)
    if dtype is not None and not jnp.issubdtype(dtype, jnp.inexact):
        return jnp.mean(x, axes, dtype, keepdims=keepdims, where=where)
    dtype = inexact(x.dtype) if dtype is None else jnp.zeros((), dtype).dtype
    working = upcast_half(jnp.zeros((), dtype)).dtype
    if x.dtype.kind in "iu" and working == np.float32 and not holds(working, x.dtype):
        result = sums.mean_of_integers(x, *([] if where is None else [where]), axes=axes)
    else:
        result = sums.mean(as_dtype(x, working), axes, where)
    return with_kept_axes(cast(result, dtype), axes, keepdims)


@op(cann="reduce_var", operands=("a", "mean"))
def var(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: ArrayLike = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: ArrayLike | None = None,
) -> Array:
    """The variance over the axes, which keeps its digits however large the mean is.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The dtype of the result. None is the real float type that goes with `a`.
        out: Must be None, because JAX arrays are immutable.
        ddof: The divisor is the number of elements minus this. 1 gives the sample variance.
        keepdims: Whether the reduced axes stay, with length 1.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.
        mean: The mean, if it is known already. It broadcasts with `a`, as one made with `keepdims`
            does.
        correction: Another name for `ddof`. Give only one of them.

    Returns:
        The variances, without the reduced axes unless `keepdims` is set.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. Subnormals may be
    flushed to zero.

    >>> jaxops.var(jnp.array([2.0**24 - 1, 2.0**24 - 2]))
    Array(0.25, dtype=float32)
    """
    return _spread(
        a, axis, dtype, out, _correction(ddof, correction), keepdims, where, mean, root=False
    )


@op(cann="reduce_std_v2", operands=("a", "mean"))
def std(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: ArrayLike = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: ArrayLike | None = None,
) -> Array:
    """The standard deviation over the axes. Where it is zero, so is its gradient.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The float or complex dtype of the result. None is the real float type that goes with
            `a`.
        out: Must be None, because JAX arrays are immutable.
        ddof: The divisor is the number of elements minus this. 1 gives the sample variance.
        keepdims: Whether the reduced axes stay, with length 1.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.
        mean: The mean, if it is known already. It broadcasts with `a`, as one made with `keepdims`
            does.
        correction: Another name for `ddof`. Give only one of them.

    Returns:
        The square root of `var` with the same arguments.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32 and float64. Subnormals may be
    flushed to zero.

    >>> jaxops.std(jnp.array([0, 1000], "float16")).item()
    500.0
    """
    return _spread(
        a, axis, dtype, out, _correction(ddof, correction), keepdims, where, mean, root=True
    )


def _correction(ddof: Any, correction: Any) -> Any:
    if correction is not None and (isinstance(ddof, Tracer) or ddof != 0):
        raise ValueError("`ddof` and `correction` are two names for one thing. Give one.")
    return ddof if correction is None else correction


@jit_reduction("dtype", "root")
def _spread(
    a: ArrayLike,
    axis: Axis,
    dtype: Any,
    out: None,
    correction: ArrayLike,
    keepdims: bool,
    where: Any,
    centre: Any,
    root: bool,
) -> Array:
    if root and dtype is not None and not jnp.issubdtype(dtype, jnp.inexact):
        raise ArgumentError(f"dtype is {jnp.dtype(dtype)}. Give a floating or complex type.")
    x = as_operand(a, out)
    axes, where = normalize_axes(x, axis), as_mask(x, where)
    dtype = real_part(inexact(x.dtype)) if dtype is None else jnp.zeros((), dtype).dtype
    working = np.result_type(
        *(np.float32 if d.itemsize < 4 else d for d in map(inexact, (dtype, x.dtype)))
    )
    if centre is not None:
        check_broadcast(x, centre)
        centre = jnp.asarray(centre)
        if x.dtype.kind in "iu" and centre.dtype.kind in "iu" and not holds(working, x.dtype):
            x, centre = _distance(x, centre), jnp.zeros((), working)
        centre = jax.lax.broadcast_to_rank(as_dtype(centre, working), x.ndim)
    elif x.dtype.kind in "iu" and not holds(working, x.dtype):
        x = _above_least(x, axes, where)
    result = moments.variance(
        cast(x, working), axes, jnp.asarray(correction), where, centre, root, keepdims
    )
    return cast(result, dtype)


def _distance(x: Array, y: Array) -> Array:
    """Between integers, before it is rounded to a float."""
    word = f"uint{8 * max(x.dtype.itemsize, y.dtype.itemsize)}"
    gap = x.astype(word) - y.astype(word)
    near = jnp.where(less(x, y), -gap, gap).astype(float)
    return jnp.where((x < 0) == (y < 0), near, x.astype(float) - y.astype(float))


def _above_least(x: Array, axes: Axes, where: Array | None) -> Array:
    """Large integers that are close together would be rounded to one float."""
    least = jnp.expand_dims(extremum(x, axes, True, where), axes)
    return (x - least).astype(f"uint{8 * x.dtype.itemsize}")


@op(cann="reduce_log_sum_exp", operands=("a", "b"))
@jit_reduction("return_sign")
def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
) -> Any:
    """`log(sum(b * exp(a)))` over the axes, without overflow.

    With `return_sign` the result is the logarithm of the sum's magnitude, and its sign. An element
    that is `-inf` or masked off has a zero gradient, even if all are.

    Terms that are tiny beside the largest still count, so `[0, -40]` gives 4.2e-18. Complex
    operands take JAX's function, which gives 0 there.

    Args:
        a: The exponents.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        b: The weight of each term, which broadcasts with `a` and may be negative.
        keepdims: Whether the reduced axes stay, with length 1.
        return_sign: Whether to return the sign of the sum too. Without it a negative real sum gives
            NaN.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.

    Returns:
        A float or complex array, or with `return_sign` a pair of them.

    Error on the CPU: at most 0.51 ULP in half types; 8 in float32 and float64; 32 in complex types.
    ULPs are measured at `1 + log(1 + a.size)` if the result is smaller.

    >>> jaxops.logsumexp(jnp.array([0.0, -40.0]))
    Array(4.248354e-18, dtype=float32)
    """
    given = [a] if b is None else [a, b]
    check_broadcast(*given)
    x, *weights = jnp.broadcast_arrays(*promote_inexact(*given))
    axes, where = normalize_axes(x, axis), as_mask(x, where)
    wide = upcast_half(x) if where is None else jnp.where(where, upcast_half(x), -jnp.inf)
    if not weights and not return_sign:
        return with_kept_axes(cast(kernels.logsumexp(wide, axes=axes), x.dtype), axes, keepdims)
    b = upcast_half(weights[0]) if weights else jnp.ones_like(wide)
    b = b if where is None else jnp.where(where, b, 0)
    result, sign = kernels.weighted_logsumexp(wide, b, axes=axes)
    if return_sign and jnp.iscomplexobj(x):
        result, sign = result.real, jnp.where(result.real == -jnp.inf, 0, jnp.exp(1j * result.imag))
    if not return_sign and not jnp.iscomplexobj(x):
        result = jnp.where(sign < 0, jnp.nan, result)
    results = (result, sign) if return_sign else result
    rounded = (lambda r: cast(r, x.dtype)) if x.dtype.itemsize < 4 else lambda r: r
    return jax.tree.map(lambda r: with_kept_axes(rounded(r), axes, keepdims), results)
