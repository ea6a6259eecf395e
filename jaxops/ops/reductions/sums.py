"""Sums, products and truth over axes."""

from __future__ import annotations

import builtins
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.logic import nonzero
from jaxops.kernels.reductions import sums as kernels
from jaxops.kernels.reductions.axes import Axes, positions
from jaxops.kernels.reductions.products import product
from jaxops.ops.dispatch import op
from jaxops.ops.reductions.arguments import (
    Axis,
    as_dtype,
    as_initial,
    as_mask,
    as_operand,
    jit_reduction,
    normalize_axes,
    with_kept_axes,
)


def _reduce(
    x: Array,
    axis: Axis,
    dtype: Any,
    keepdims: bool,
    initial: Any,
    where: Any,
    *,
    multiply: bool = False,
    **keywords: Any,
) -> Array:
    """A sum or product, where a narrow float is accumulated in float32."""
    x = as_dtype(x, dtype)
    axes, where, wide = normalize_axes(x, axis), as_mask(x, where), upcast_half(x)
    inexact = jnp.issubdtype(x.dtype, jnp.inexact)
    if initial is not None:
        initial = as_initial(initial, wide.dtype if inexact else jnp.result_type(initial))
    if not inexact or "reduction_order" in keywords:
        result = (jnp.prod if multiply else jnp.sum)(
            wide,
            axes,
            None if dtype is None else wide.dtype,
            initial=initial,
            where=where,
            **keywords,
        )
    elif multiply:
        result = _product(wide if where is None else jnp.where(where, wide, 1), axes, initial)
    else:
        result = kernels.total(wide, axes, where)
        result = result if initial is None else result + initial
    return with_kept_axes(cast(result, x.dtype) if inexact else result, axes, keepdims)


def _product(x: Array, axes: Axes, initial: Array | None) -> Array:
    """`initial` is one of the factors, since the product of the others may be out of range."""
    if initial is None or x.size == 0:
        return product(x, axes=axes) if initial is None else product(x, axes=axes) * initial
    first = builtins.sum(positions(x, axis) for axis in axes) == 0
    factors = jnp.stack([x, jnp.where(first, initial, jnp.ones_like(x))])
    return product(factors, axes=(0, *(axis + 1 for axis in axes)))


@op(cann="reduce_sum")
@jit_reduction("dtype", "promote_integers", "out_sharding", "reduction_order")
def sum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
    *,
    out_sharding: Any = None,
    reduction_order: Any = None,
) -> Array:
    """The sum over the axes. Half types are added in float32 and rounded once.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The dtype of the result, to which `a` is converted first. None follows `a`.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        initial: A scalar to add to each sum.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.
        promote_integers: Whether narrow integers are widened to the default integer's width, if
            there is no `dtype`.
        out_sharding: The sharding of the result, on a mesh with explicit axes.
        reduction_order: Passed to `jax.numpy.sum` unless it is None, so it needs a version of JAX
            that has the keyword.

    Returns:
        The sums, without the reduced axes unless `keepdims` is set. An empty sum is 0.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. ULPs
    are measured at the sum of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.sum(jnp.array([[1, 2], [3, 4]]), axis=0)
    Array([4, 6], dtype=int32)
    """
    keywords: dict[str, Any] = {"promote_integers": promote_integers}
    if reduction_order is not None:  # only the versions of JAX that have it take the keyword
        keywords["reduction_order"] = reduction_order
    total = _reduce(as_operand(a, out), axis, dtype, keepdims, initial, where, **keywords)
    return total if out_sharding is None else jax.sharding.reshard(total, out_sharding)


@op(cann="reduce_nansum")
@jit_reduction("dtype")
def nansum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The sum over the axes, with NaN taken as zero.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The dtype of the result, to which `a` is converted first. None follows `a`.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        initial: A scalar to add to each sum.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.

    Returns:
        The sums, without the reduced axes unless `keepdims` is set. A sum of only NaNs is 0.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. ULPs
    are measured at the sum of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.nansum(jnp.array([1.0, jnp.nan, 2.0]))
    Array(3., dtype=float32)
    """
    x = as_operand(a, out)
    if jnp.issubdtype(x.dtype, jnp.inexact):
        x = jnp.where(jnp.isnan(x), jnp.zeros((), x.dtype), x)
    return _reduce(x, axis, dtype, keepdims, initial, where)


@op(cann="reduce_prod")
@jit_reduction("dtype", "promote_integers")
def prod(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    promote_integers: bool = True,
) -> Array:
    """The product over the axes. Half types are multiplied in float32 and rounded once.

    On the CPU no partial product overflows or underflows, in a derivative of any order either.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        dtype: The dtype of the result, to which `a` is converted first. None follows `a`.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        initial: A scalar to multiply each product by.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.
        promote_integers: Whether narrow integers are widened to the default integer's width, if
            there is no `dtype`.

    Returns:
        The products, without the reduced axes unless `keepdims` is set. An empty product is 1.

    Error on the CPU: at most 0.51 ULP in half types; 1 in float32 and float64; 4 in complex types.
    ULPs are measured at the result times the number of factors. Subnormals may be flushed to zero.

    >>> jaxops.prod(jnp.array([300, 300, 0.125], "float16")).item()
    11248.0
    """
    x = as_operand(a, out)
    return _reduce(
        x, axis, dtype, keepdims, initial, where, multiply=True, promote_integers=promote_integers
    )


@op(cann="reduce_all")
@jit_reduction()
def all(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether no element is zero. A subnormal is not zero.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.

    Returns:
        Bools, without the reduced axes unless `keepdims` is set. No elements give True.

    Error: exact.

    >>> jaxops.all(jnp.array([1.0, 1e-40]))
    Array(True, dtype=bool)
    """
    x = as_operand(a, out)
    return nonzero(x).all(normalize_axes(x, axis), keepdims=keepdims, where=as_mask(x, where))


@op(cann="reduce_any")
@jit_reduction()
def any(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Whether some element is not zero. A subnormal is not zero.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        out: Must be None, because JAX arrays are immutable.
        keepdims: Whether the reduced axes stay, with length 1.
        where: Bools that broadcast to the shape of `a`. Only elements where it is true count.

    Returns:
        Bools, without the reduced axes unless `keepdims` is set. No elements give False.

    Error: exact.

    >>> jaxops.any(jnp.array([0.0, 1e-40]))
    Array(True, dtype=bool)
    """
    x = as_operand(a, out)
    return nonzero(x).any(normalize_axes(x, axis), keepdims=keepdims, where=as_mask(x, where))


@op()
@jit_reduction()
def count_nonzero(a: ArrayLike, axis: Axis = None, keepdims: bool = False) -> Array:
    """How many elements are not zero. Subnormals and NaN count.

    Args:
        a: The array to reduce.
        axis: The axis or axes to reduce, or None for all. It is static under `jit`.
        keepdims: Whether the reduced axes stay, with length 1.

    Returns:
        Counts in the default integer type, without the reduced axes unless `keepdims` is set.

    Error: exact.

    >>> jaxops.count_nonzero(jnp.array([-0.0, 1e-40, jnp.nan]))
    Array(2, dtype=int32)
    """
    x = jnp.asarray(a)
    return nonzero(x).sum(normalize_axes(x, axis), keepdims=keepdims)
