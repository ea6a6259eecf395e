"""Running sums, products and extrema along an axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from jaxops import dtypes
from jaxops.kernels.along import scans as kernels
from jaxops.kernels.along.forms import widened
from jaxops.kernels.bits import cast
from jaxops.ops import axes
from jaxops.ops import axis_references as references
from jaxops.ops.moments import log_scale
from jaxops.ops.operands import promote_inexact
from jaxops.ops.record import Op, directly, inexact
from jaxops.ops.reductions import PRODUCTS, SUMS

TOTALS = (directly, lambda f, x: f(x, 0), lambda f, x: f(x, axis=-1))
RECORDS = (directly, lambda f, x: f(x, axis=x.ndim - 1, reverse=True))


def _counted(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int64) if dtype.kind == "b" else dtype


@Op(
    cann="cumsum",
    reference=references.cumulative(np.cumsum),
    ulp=SUMS,
    scale=references.of_sizes(np.cumsum),
    flushes=True,
    result=_counted,
    examples=TOTALS,
    elementwise=False,
)
@partial(jax.jit, static_argnames=("axis", "dtype"))
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running sum along an axis, or of the flattened array. Half types are rounded once.

    >>> jaxops.cumsum(jnp.array([2048, 1, 1], "float16")).tolist()
    [2048.0, 2048.0, 2050.0]
    """
    return _running_total("cumsum", kernels.cumsum, axes.operand("cumsum", a, out), axis, dtype)


@Op(
    cann="cumprod",
    reference=references.cumulative(np.cumprod),
    ulp=PRODUCTS,
    scale=references.per_factor(np.cumprod, np.cumsum),
    flushes=True,
    result=_counted,
    domain=((0.6, 1.4),),
    examples=TOTALS,
    elementwise=False,
)
@partial(jax.jit, static_argnames=("axis", "dtype"))
def cumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """The running product along an axis, or of the flattened array. Half types are rounded once.

    >>> jaxops.cumprod(jnp.array([1, 2, 3, 4]))
    Array([ 1,  2,  6, 24], dtype=int32)
    """
    return _running_total("cumprod", kernels.cumprod, axes.operand("cumprod", a, out), axis, dtype)


def _running_total(op: str, kernel: Callable[..., Array], x: Array, axis: Any, dtype: Any) -> Array:
    x = axes.converted(x, int if dtype is None and x.dtype == bool else dtype)
    x, axis = axes.axis_or_flat(op, jnp.atleast_1d(x), axis)
    if x.dtype == bool:  # a sum is an "or", and a product an "and"
        return kernels.records(x, axis, least=op == "cumprod")
    return kernel(x, axis)


@Op(
    cann="cummax",
    reference=references.running(np.maximum),
    takes=dtypes.REALS,
    examples=RECORDS,
    elementwise=False,
)
@partial(jax.jit, static_argnames=("axis", "reverse"))
def cummax(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The greatest element so far, and NaN from the first NaN on.

    The gradient goes to the first element that reached each value.

    >>> jaxops.cummax(jnp.array([0.0, 1e-40, -1.0]))
    Array([0.e+00, 1.e-40, 1.e-40], dtype=float32)
    """
    return _records("cummax", jnp.asarray(operand), axis, reverse)


@Op(
    cann="cummin",
    reference=references.running(np.minimum),
    takes=dtypes.REALS,
    examples=RECORDS,
    elementwise=False,
)
@partial(jax.jit, static_argnames=("axis", "reverse"))
def cummin(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The least element so far, and NaN from the first NaN on.

    The gradient goes to the first element that reached each value.

    >>> jaxops.cummin(jnp.array([3, 1, 2]), reverse=True)
    Array([1, 1, 2], dtype=int32)
    """
    return _records("cummin", jnp.asarray(operand), axis, reverse)


def _records(op: str, x: Array, axis: int, reverse: bool) -> Array:
    axis = axes.one_axis(op, x, axis)
    turned = (axis,) if reverse else ()
    result = kernels.records(lax.rev(widened(x), turned), axis, least=op == "cummin")
    return cast(lax.rev(result, turned), x.dtype)


@Op(
    cann="cumulative_logsumexp",
    reference=references.extended(references.running(np.logaddexp)),
    ulp=SUMS | dict.fromkeys(("float32", "float64"), 8),
    scale=log_scale,
    takes=dtypes.REALS,
    result=inexact,
    examples=RECORDS,
    elementwise=False,
)
@partial(jax.jit, static_argnames=("axis", "reverse"))
def logcumsumexp(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """`log(cumsum(exp(operand)))` along an axis, without overflow.

    >>> jaxops.logcumsumexp(jnp.array([-jnp.inf, 1000.0, 1000.0]))
    Array([     -inf, 1000.    , 1000.6932], dtype=float32)
    """
    (x,) = promote_inexact(operand)
    axis = axes.one_axis("logcumsumexp", x, axis)
    return cast(kernels.logcumsumexp(widened(x), axis, reverse), x.dtype)
