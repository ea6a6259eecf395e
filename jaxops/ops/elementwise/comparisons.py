"""Comparisons and tests of each element.

Subnormals count, and an integer is compared with any other number by value.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import comparisons as kernels
from jaxops.kernels.exact.casts import upcast_half
from jaxops.kernels.exact.logic import bf16_barrier, nonzero, select
from jaxops.ops.arguments import ArgumentError, broadcasting, check_broadcast, jit, refuse_keywords
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import comparable, exact_scalars, promote


@op(cann="equal")
@exact_scalars
@broadcasting
def equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x == y`. NaN equals nothing, and the two zeros are equal.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape.

    Error: exact.

    >>> jaxops.equal(jnp.array([1e-40, -0.0]), 0)
    Array([False,  True], dtype=bool)
    """
    return kernels.equal(*comparable(x, y))


@op(cann="not_equal")
@exact_scalars
@broadcasting
def not_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x != y`. NaN differs from everything, itself included.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape.

    Error: exact.

    >>> jaxops.not_equal(jnp.array([1e-40, -0.0, jnp.nan]), 0)
    Array([ True, False,  True], dtype=bool)
    """
    return kernels.not_equal(*comparable(x, y))


@op(cann="less")
@exact_scalars
@broadcasting
def less(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x < y`. Complex numbers are ordered by their real parts first.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape. It is False where either is NaN.

    Error: exact.

    >>> jaxops.less(jnp.array([100, 200], "uint8"), 300)
    Array([ True,  True], dtype=bool)
    """
    return kernels.less(*comparable(x, y))


@op(cann="less_equal")
@exact_scalars
@broadcasting
def less_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x <= y`. Complex numbers are ordered by their real parts first.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape. It is False where either is NaN.

    Error: exact.

    >>> jaxops.less_equal(jnp.array([-0.0, 1e-40, jnp.nan]), 0)
    Array([ True, False, False], dtype=bool)
    """
    return kernels.less_equal(*comparable(x, y))


@op(cann="greater")
@exact_scalars
@broadcasting
def greater(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x > y`. Complex numbers are ordered by their real parts first.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape. It is False where either is NaN.

    Error: exact.

    >>> jaxops.greater(jnp.array([0.0, 1e-40, jnp.nan]), 0)
    Array([False,  True, False], dtype=bool)
    """
    return kernels.less(*comparable(y, x))


@op(cann="greater_equal")
@exact_scalars
@broadcasting
def greater_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x >= y`. Complex numbers are ordered by their real parts first.

    Args:
        x: An array or a scalar.
        y: The value to compare with. It broadcasts with `x`, and integers are compared by value.

    Returns:
        A bool array of the operands' broadcast shape. It is False where either is NaN.

    Error: exact.

    >>> jaxops.greater_equal(jnp.array([0, 2**32 - 1], "uint32"), jnp.int32(-1))
    Array([ True,  True], dtype=bool)
    """
    return kernels.less_equal(*comparable(y, x))


def _choices(condition: Any, x: Any = None, y: Any = None, /, **_: Any) -> list[Any]:
    """The choices decide the route. The condition is picked only if it is alone, or no array."""
    if (x is None) != (y is None):
        raise ArgumentError("where: one of the two choices is None. Give both, or neither.")
    sound = isinstance(condition, Array | np.ndarray | np.generic | int | float | complex)
    return [x, y] if x is not None and sound else [condition]


@op(
    cann="select",
    operands=_choices,
    judged_as=lambda given: "non_zero" if given.get("x") is None else "where",
)
def where(
    condition: ArrayLike,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    /,
    *,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    """`x` where the condition is not zero, and else `y`. Without them, the indices where it is.

    The side that is not chosen gets a zero gradient, and zero times an infinite derivative is NaN.
    Give that side a harmless input too, or use `div_no_nan`, `mul_no_nan` or `xdivy`.

    Args:
        condition: An array or a scalar of any dtype. Subnormals and NaN are true.
        x: The values where it is true. All three operands broadcast.
        y: The values where it is false. Give both `x` and `y`, or neither.
        size: For a lone condition, how many indices to return. It is required under `jit`.
        fill_value: For a lone condition, what pads the indices up to `size`. None is 0.

    Returns:
        An array of the promoted dtype of `x` and `y`. For a lone condition, a tuple with an array
        of indices for each axis.

    Error: exact.

    >>> jaxops.where(jnp.array([0.0, 1e-40]), jnp.array([1, 2]), -1)
    Array([-1,  2], dtype=int32)
    >>> jaxops.where(jnp.array([0, 7, 0, 7]), size=3, fill_value=-1)
    (Array([ 1,  3, -1], dtype=int32),)
    """
    if x is None:
        return jnp.nonzero(nonzero(jnp.asarray(condition)), size=size, fill_value=fill_value)
    if size is not None or fill_value is not None:
        raise ValueError("`size` and `fill_value` are for a lone condition. Leave them out.")
    return _where(condition, x, y)


@jax.jit
def _where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
    check_broadcast(condition, x, y)
    return select(bf16_barrier(nonzero(jnp.asarray(condition)), x, y), *promote(x, y))


@op(cann="is_finite")
@jit()
def isfinite(x: ArrayLike, /) -> Array:
    """Where `x` is neither infinite nor NaN.

    Args:
        x: An array or a scalar. A complex number is finite if both parts are.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.isfinite(jnp.array([1.0, jnp.inf, jnp.nan]))
    Array([ True, False, False], dtype=bool)
    """
    return jnp.isfinite(upcast_half(jnp.asarray(x)))


@op(cann="is_inf")
@jit()
def isinf(x: ArrayLike, /) -> Array:
    """Where `x`, or either part of it, is infinite.

    Args:
        x: An array or a scalar.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.isinf(jnp.array([1.0, -jnp.inf, jnp.nan]))
    Array([False,  True, False], dtype=bool)
    """
    return jnp.isinf(upcast_half(jnp.asarray(x)))


@op(cann="is_nan")
@jit()
def isnan(x: ArrayLike, /) -> Array:
    """Where `x`, or either part of it, is NaN.

    Args:
        x: An array or a scalar.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.isnan(jnp.array([1.0, jnp.inf, jnp.nan]))
    Array([False, False,  True], dtype=bool)
    """
    return jnp.isnan(upcast_half(jnp.asarray(x)))


@op(cann="is_pos_inf", takes=dtypes.REALS)
@jit()
def isposinf(x: ArrayLike, /, out: None = None) -> Array:
    """Where `x` is positive infinity.

    Args:
        x: A real array or scalar.
        out: Must be None, because JAX arrays are immutable.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.isposinf(jnp.array([-jnp.inf, jnp.inf, jnp.nan]))
    Array([False,  True, False], dtype=bool)
    """
    refuse_keywords(out=out)
    return jnp.isposinf(upcast_half(jnp.asarray(x)))


@op(cann="is_neg_inf", takes=dtypes.REALS)
@jit()
def isneginf(x: ArrayLike, /, out: None = None) -> Array:
    """Where `x` is negative infinity.

    Args:
        x: A real array or scalar.
        out: Must be None, because JAX arrays are immutable.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.isneginf(jnp.array([-jnp.inf, jnp.inf, jnp.nan]))
    Array([ True, False, False], dtype=bool)
    """
    refuse_keywords(out=out)
    return jnp.isneginf(upcast_half(jnp.asarray(x)))


@op(cann="signbit", takes=dtypes.REALS)
def signbit(x: ArrayLike, /) -> Array:
    """Where the sign bit is set, as it is in -0.

    Args:
        x: A real array or scalar.

    Returns:
        A bool array of the shape of `x`.

    Error: exact.

    >>> jaxops.signbit(jnp.array([-1.0, -0.0, 0.0]))
    Array([ True,  True, False], dtype=bool)
    """
    return jnp.signbit(x)
