"""Sums, products and truth over axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.kernels.along.forms import widened
from jaxops.kernels.along.moments import from_zero, length
from jaxops.kernels.bits import cast
from jaxops.kernels.subnormals import nonzero
from jaxops.ops import axis_references as references
from jaxops.ops.axes import (
    Axis,
    converted,
    finished,
    jit_reduction,
    mask,
    operand,
    reduced,
    scalar,
)
from jaxops.ops.record import Op, boolean, directly

# In last places of the record's `scale`. A half type has one rounding, and float32's errors.
SUMS = {"float16": 0.51, "bfloat16": 0.51, "float32": 32, "float64": 32}
SUMS |= {"complex64": 32, "complex128": 32}
PRODUCTS = SUMS | {"float32": 1, "float64": 1, "complex64": 4, "complex128": 4}
ACROSS = (
    directly,
    lambda f, x: f(x, axis=0),
    lambda f, x: f(x, -1, keepdims=True, where=x.real != 1),
)


def accumulator(dtype: np.dtype) -> np.dtype:
    """The type of a sum or product, with x64 on."""
    return np.dtype({"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype))


def _reduce(
    op: str, function: Callable[..., Array], x: Array, axis: Axis, dtype: Any, **keywords: Any
) -> Array:
    """`function` of `jax.numpy`, where a narrow float is accumulated in float32."""
    x = converted(x, dtype)
    wide, inexact = widened(x), jnp.issubdtype(x.dtype, jnp.inexact)
    keywords["where"] = mask(op, x, keywords["where"])
    if keywords["initial"] is not None:
        kind = wide.dtype if inexact else jnp.result_type(keywords["initial"])
        keywords["initial"] = scalar(op, keywords["initial"], kind)
    axes = reduced(op, x, axis)
    result = function(wide, axes, None if dtype is None else wide.dtype, **keywords)
    if op != "prod" and keywords["initial"] is None:
        result = from_zero(result, length(x, axes))
    return cast(result, x.dtype) if inexact else result


@Op(
    cann="reduce_sum",
    reference=references.extended(np.sum),
    ulp=SUMS,
    scale=references.of_sizes(np.sum),
    flushes=True,
    result=accumulator,
    examples=ACROSS,
    elementwise=False,
)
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

    >>> jaxops.sum(jnp.array([[1, 2], [3, 4]]), axis=0)
    Array([4, 6], dtype=int32)
    """
    add = partial(jnp.sum, keepdims=keepdims, promote_integers=promote_integers)
    if reduction_order is not None:  # only the versions of JAX that have it take the keyword
        add.keywords["reduction_order"] = reduction_order
    total = _reduce("sum", add, operand("sum", a, out), axis, dtype, initial=initial, where=where)
    return finished(total, (), False, out_sharding)


@Op(
    cann="reduce_nansum",
    reference=references.extended(np.nansum),
    ulp=SUMS,
    scale=references.of_sizes(np.nansum),
    flushes=True,
    result=accumulator,
    examples=ACROSS,
    elementwise=False,
)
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

    >>> jaxops.nansum(jnp.array([1.0, jnp.nan, 2.0]))
    Array(3., dtype=float32)
    """
    x, add = operand("nansum", a, out), partial(jnp.sum, keepdims=keepdims)
    x = jnp.where(jnp.isnan(x), jnp.zeros((), x.dtype), x)
    return _reduce("nansum", add, x, axis, dtype, initial=initial, where=where)


@Op(
    cann="reduce_prod",
    reference=references.extended(np.prod),
    ulp=PRODUCTS,
    scale=references.per_factor(np.prod, np.sum),
    flushes=True,
    result=accumulator,
    domain=((0.6, 1.4),),
    examples=ACROSS,
    elementwise=False,
)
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

    >>> jaxops.prod(jnp.array([300, 300, 0.125], "float16")).item()
    11248.0
    """
    x = operand("prod", a, out)
    multiply = partial(jnp.prod, keepdims=keepdims, promote_integers=promote_integers)
    return _reduce("prod", multiply, x, axis, dtype, initial=initial, where=where)


@Op(cann="reduce_all", reference=np.all, result=boolean, examples=ACROSS, elementwise=False)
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

    >>> jaxops.all(jnp.array([1.0, 1e-40]))
    Array(True, dtype=bool)
    """
    x = operand("all", a, out)
    return nonzero(x).all(reduced("all", x, axis), keepdims=keepdims, where=mask("all", x, where))


@Op(cann="reduce_any", reference=np.any, result=boolean, examples=ACROSS, elementwise=False)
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

    >>> jaxops.any(jnp.array([0.0, 1e-40]))
    Array(True, dtype=bool)
    """
    x = operand("any", a, out)
    return nonzero(x).any(reduced("any", x, axis), keepdims=keepdims, where=mask("any", x, where))
