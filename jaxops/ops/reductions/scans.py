"""Running sums, products and extrema along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.reductions import logcumsumexp as log_kernels
from jaxops.kernels.reductions import products
from jaxops.kernels.reductions import scans as kernels
from jaxops.ops.arguments import jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact
from jaxops.ops.reductions.arguments import as_dtype, as_operand, axis_or_flat, normalize_axis


@op(cann="cumsum")
@jit("axis", "dtype")
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running sum along an axis, or of the flattened array. Half types are rounded once.

    On the CPU, float32 is accumulated in float64. A float64 sum that has once been infinite stays
    so, as in NumPy.

    Args:
        a: The array to accumulate.
        axis: The axis to run along, or None for the flattened array. It is static under `jit`.
        dtype: The dtype of the result, to which `a` is converted first. None is that of `a`, or the
            default integer for bools.
        out: Must be None, because JAX arrays are immutable.

    Returns:
        An array of the shape of `a`, or a vector if `axis` is None. Integers wrap.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. ULPs
    are measured at the running sum of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.cumsum(jnp.array([2048, 1, 1], "float16")).tolist()
    [2048.0, 2048.0, 2050.0]
    """
    return _running_total(kernels.cumsum, as_operand(a, out), axis, dtype)


@op(cann="cumprod")
@jit("axis", "dtype")
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running product along an axis, or of the flattened array. Half types are rounded once.

    Args:
        a: The array to accumulate.
        axis: The axis to run along, or None for the flattened array. It is static under `jit`.
        dtype: The dtype of the result, to which `a` is converted first. None is that of `a`, or the
            default integer for bools.
        out: Must be None, because JAX arrays are immutable.

    Returns:
        An array of the shape of `a`, or a vector if `axis` is None. Integers wrap.

    Error on the CPU: at most 0.51 ULP in half types; 1 in float32 and float64; 4 in complex types.
    ULPs are measured at the result times the number of factors. Subnormals may be flushed to zero.

    >>> jaxops.cumprod(jnp.array([1, 2, 3, 4]))
    Array([ 1,  2,  6, 24], dtype=int32)
    """
    return _running_total(products.cumprod, as_operand(a, out), axis, dtype)


@op(cann="cumsum")
@jit("axis", "dtype", "include_initial")
def cumulative_sum(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sum along an axis: `cumsum` with the arguments of the array API standard.

    Args:
        x: An array with at least one axis.
        axis: The axis to run along. It may be None for a vector, and is static under `jit`.
        dtype: The dtype of the result, to which `x` is converted first. None is that of `x`, or the
            default integer's width for bools and narrow integers.
        include_initial: Whether the result starts with 0, and so is one longer.

    Returns:
        An array of the shape of `x`, but for `include_initial`. Integers wrap.

    Error on the CPU: at most 0.51 ULP in half types; 32 in float32, float64 and complex types. ULPs
    are measured at the running sum of the absolute values. Subnormals may be flushed to zero.

    >>> jaxops.cumulative_sum(jnp.array([100, 100], "int8"), include_initial=True)
    Array([  0, 100, 200], dtype=int32)
    """
    x = jnp.asarray(x)
    if dtype is None and dtypes.kind(x.dtype) == "integer":
        dtype = jax.eval_shape(jnp.sum, x).dtype
    return _standard_total(kernels.cumsum, x, axis, dtype, 0 if include_initial else None)


@op(cann="cumprod")
@jit("axis", "dtype", "include_initial")
def cumulative_prod(
    x: ArrayLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running product along an axis: `cumprod` with the arguments of the array API standard.

    Args:
        x: An array with at least one axis.
        axis: The axis to run along. It may be None for a vector, and is static under `jit`.
        dtype: The dtype of the result, to which `x` is converted first. None is that of `x`, or the
            default integer for bools.
        include_initial: Whether the result starts with 1, and so is one longer.

    Returns:
        An array of the shape of `x`, but for `include_initial`. Integers wrap.

    Error on the CPU: at most 0.51 ULP in half types; 1 in float32 and float64; 4 in complex types.
    ULPs are measured at the result times the number of factors. Subnormals may be flushed to zero.

    >>> jaxops.cumulative_prod(jnp.array([2, 3, 4]), include_initial=True)
    Array([ 1,  2,  6, 24], dtype=int32)
    """
    x = jnp.asarray(x)
    return _standard_total(products.cumprod, x, axis, dtype, 1 if include_initial else None)


def _standard_total(
    kernel: Callable[..., Array], x: Array, axis: Any, dtype: Any, initial: int | None
) -> Array:
    if not x.ndim:  # callers match the openings of these two messages, which are JAX's
        raise ValueError("The input must be non-scalar to take a running total. Give it an axis.")
    if axis is None and x.ndim > 1:
        raise ValueError(f"The input array has rank {x.ndim}, however `axis` is None. Name one.")
    axis = normalize_axis(x, 0 if axis is None else axis)
    total = _running_total(kernel, x, axis, dtype)
    if initial is None:
        return total
    shape = [1 if i == axis else length for i, length in enumerate(x.shape)]
    return jnp.concatenate([jnp.full_like(total, initial, shape=shape), total], axis)


def _running_total(kernel: Callable[..., Array], x: Array, axis: Any, dtype: Any) -> Array:
    x = as_dtype(x, int if dtype is None and x.dtype == bool else dtype)
    x, axis = axis_or_flat(jnp.atleast_1d(x), axis)
    if x.dtype == bool:  # a sum is an "or", and a product an "and"
        return kernels.cumulative_extremum(x, axis, least=kernel is products.cumprod)
    return kernel(x, axis)


@op(cann="cummax", takes=dtypes.REALS)
@jit("axis", "reverse")
def cummax(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The greatest element so far, and NaN from the first NaN on.

    The gradient goes to the first element that reached each value.

    Args:
        operand: A real array with at least one axis.
        axis: The axis to run along. It is static under `jit`.
        reverse: Whether to run from the last element to the first.

    Returns:
        An array of the shape and dtype of `operand`. -0 is below +0.

    Error: exact.

    >>> jaxops.cummax(jnp.array([0.0, 1e-40, -1.0]))
    Array([0.e+00, 1.e-40, 1.e-40], dtype=float32)
    """
    x = jnp.asarray(operand)
    return kernels.cumulative_extremum(
        x, normalize_axis(x, axis), least=False, reverse=bool(reverse)
    )


@op(cann="cummin", takes=dtypes.REALS)
@jit("axis", "reverse")
def cummin(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The least element so far, and NaN from the first NaN on.

    The gradient goes to the first element that reached each value.

    Args:
        operand: A real array with at least one axis.
        axis: The axis to run along. It is static under `jit`.
        reverse: Whether to run from the last element to the first.

    Returns:
        An array of the shape and dtype of `operand`. -0 is below +0.

    Error: exact.

    >>> jaxops.cummin(jnp.array([3, 1, 2]), reverse=True)
    Array([1, 1, 2], dtype=int32)
    """
    x = jnp.asarray(operand)
    return kernels.cumulative_extremum(
        x, normalize_axis(x, axis), least=True, reverse=bool(reverse)
    )


@op(cann="cumulative_logsumexp", takes=dtypes.REALS)
@jit("axis", "reverse")
def logcumsumexp(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """`log(cumsum(exp(operand)))` along an axis, without overflow.

    Args:
        operand: A real array with at least one axis.
        axis: The axis to run along. It is static under `jit`.
        reverse: Whether to run from the last element to the first.

    Returns:
        An array of the shape of `operand`. Integers become floats.

    Error on the CPU: at most 0.51 ULP in half types; 8 in float32 and float64. ULPs are measured at
    `1 + log(1 + operand.size)` if the result is smaller.

    >>> jaxops.logcumsumexp(jnp.array([-jnp.inf, 1000.0, 1000.0]))
    Array([     -inf, 1000.    , 1000.6932], dtype=float32)
    """
    (x,) = promote_inexact(operand)
    axis = normalize_axis(x, axis)
    return cast(
        log_kernels.logcumsumexp(upcast_half(x), axes=(axis,), reverse=bool(reverse)), x.dtype
    )
