"""Comparisons and tests of each element.

Subnormals count, and integers of different types are compared by value.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import ordering
from jaxops.kernels.bits import testable
from jaxops.kernels.subnormals import apart, nonzero, select
from jaxops.ops.operands import (
    THREE,
    TWO,
    broadcasting,
    check_broadcast,
    comparable,
    promote,
    refuse_keywords,
)
from jaxops.ops.record import Op, boolean, directly


@Op(cann="equal", reference=np.equal, result=boolean, domain=TWO)
@broadcasting
def equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x == y`. NaN equals nothing, and the two zeros are equal.

    >>> jaxops.equal(jnp.array([1e-40, -0.0]), 0)
    Array([False,  True], dtype=bool)
    """
    return ordering.equal(*comparable(x, y))


@Op(cann="not_equal", reference=np.not_equal, result=boolean, domain=TWO)
@broadcasting
def not_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x != y`."""
    return ~ordering.equal(*comparable(x, y))


@Op(cann="less", reference=np.less, result=boolean, domain=TWO)
@broadcasting
def less(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x < y`. Complex numbers are ordered by their real parts first.

    >>> jaxops.less(jnp.array([100, 200], "uint8"), 300)
    Array([ True,  True], dtype=bool)
    """
    return ordering.less(*comparable(x, y))


@Op(cann="less_equal", reference=np.less_equal, result=boolean, domain=TWO)
@broadcasting
def less_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x <= y`."""
    return ordering.less_equal(*comparable(x, y))


@Op(cann="greater", reference=np.greater, result=boolean, domain=TWO)
@broadcasting
def greater(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x > y`."""
    return ordering.less(*comparable(y, x))


@Op(cann="greater_equal", reference=np.greater_equal, result=boolean, domain=TWO)
@broadcasting
def greater_equal(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x >= y`."""
    return ordering.less_equal(*comparable(y, x))


def _choices(condition: Any, x: Any = None, y: Any = None, /, **_: Any) -> list[Any]:
    """The choices decide the route. The condition is picked only if it is alone, or no array."""
    if (x is None) != (y is None):
        raise ValueError("where: one of the two choices is None. Give both, or neither.")
    sound = isinstance(condition, Array | np.ndarray | np.generic | int | float | complex)
    return [x, y] if x is not None and sound else [condition]


@Op(
    cann="select",
    reference=np.where,
    domain=THREE,
    examples=(lambda f, c, x, y: f(c.real > 1, x, y), directly),
    operands=_choices,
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
    """`x` where the condition is not zero, and else `y`. Without them, the indices where it is."""
    if x is None:
        return jnp.nonzero(nonzero(jnp.asarray(condition)), size=size, fill_value=fill_value)
    if size is not None or fill_value is not None:
        raise ValueError("where: `size` and `fill_value` are for a lone condition. Leave them out.")
    return _where(condition, x, y)


@jax.jit
def _where(condition: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
    check_broadcast("where", condition, x, y)
    return select(apart(nonzero(jnp.asarray(condition)), x, y), *promote(x, y))


@Op(cann="is_finite", reference=np.isfinite, result=boolean)
@jax.jit
def isfinite(x: ArrayLike, /) -> Array:
    """Where `x` is neither infinite nor NaN."""
    return jnp.isfinite(testable(x))


@Op(cann="is_inf", reference=np.isinf, result=boolean)
@jax.jit
def isinf(x: ArrayLike, /) -> Array:
    """Where `x`, or either part of it, is infinite."""
    return jnp.isinf(testable(x))


@Op(cann="is_nan", reference=np.isnan, result=boolean)
@jax.jit
def isnan(x: ArrayLike, /) -> Array:
    """Where `x`, or either part of it, is NaN."""
    return jnp.isnan(testable(x))


@Op(cann="is_pos_inf", reference=np.isposinf, takes=dtypes.REALS, result=boolean)
@jax.jit
def isposinf(x: ArrayLike, /, out: None = None) -> Array:
    """Where `x` is positive infinity."""
    refuse_keywords("isposinf", out=out)
    return jnp.isposinf(testable(x))


@Op(cann="is_neg_inf", reference=np.isneginf, takes=dtypes.REALS, result=boolean)
@jax.jit
def isneginf(x: ArrayLike, /, out: None = None) -> Array:
    """Where `x` is negative infinity."""
    refuse_keywords("isneginf", out=out)
    return jnp.isneginf(testable(x))


@Op(cann="signbit", reference=np.signbit, takes=dtypes.REALS, result=boolean)
def signbit(x: ArrayLike, /) -> Array:
    """Where the sign bit is set, as it is in -0."""
    return jnp.signbit(x)
