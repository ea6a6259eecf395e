"""Ops that hold values within limits. Subnormals count in all of them."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import comparisons
from jaxops.kernels.exact.casts import cast, saturate, upcast_half
from jaxops.kernels.exact.logic import select
from jaxops.ops.arguments import broadcasting, refuse_keywords
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import by_value, promote


@op(cann="maximum")
@broadcasting
def maximum(x: ArrayLike, y: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """The larger operand, or NaN if either is. At a tie each gets half of the gradient.

    Args:
        x: An array or a scalar.
        y: The second operand. It broadcasts with `x`.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        An array of the operands' promoted dtype. -0 is below +0.

    Error: exact.

    >>> jaxops.maximum(jnp.array([1e-40, -0.0, jnp.nan]), 0)
    Array([1.e-40, 0.e+00,    nan], dtype=float32)
    """
    refuse_keywords(out=out, where=where)
    return by_value(comparisons.maximum, *promote(x, y), x, y)


@op(cann="minimum")
@broadcasting
def minimum(x: ArrayLike, y: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """The smaller operand, or NaN if either is. At a tie each gets half of the gradient.

    Args:
        x: An array or a scalar.
        y: The second operand. It broadcasts with `x`.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        An array of the operands' promoted dtype. -0 is below +0.

    Error: exact.

    >>> jaxops.minimum(jnp.array([1.0, -0.0, jnp.nan]), 0)
    Array([ 0., -0., nan], dtype=float32)
    """
    refuse_keywords(out=out, where=where)
    return by_value(comparisons.minimum, *promote(x, y), x, y)


def _given(arr: Any = None, /, min: Any = None, max: Any = None) -> list[Any]:
    return [arr, *(limit for limit in (min, max) if limit is not None)]


@op(cann="clip_by_value_v2", takes=dtypes.REALS, operands=_given)
@broadcasting
def clip(
    arr: ArrayLike | None = None, /, min: ArrayLike | None = None, max: ArrayLike | None = None
) -> Array:
    """`minimum(maximum(arr, min), max)`. A limit that is None, or past the dtype's, is left out.

    On a limit, the operand and the limit each get half of the gradient. At NaN the gradient is 0.

    Args:
        arr: The real values to limit. It is required, despite its default.
        min: The lower limit, which broadcasts with `arr`, or None.
        max: The upper limit, likewise. It wins where it is below `min`.

    Returns:
        An array of the operands' promoted dtype.

    Error: exact.

    >>> jaxops.clip(jnp.array([3, 200], "uint8"), -5, 300)
    Array([  3, 200], dtype=uint8)
    """
    dtype = jnp.result_type(*_given(arr, min, max))
    x, *limits = promote(*(_saturated(v, dtype) for v in _given(arr, min, max)))
    if min is not None:
        x = comparisons.maximum(x, limits[0])
    return x if max is None else comparisons.minimum(x, limits[-1])


def _saturated(x: ArrayLike, dtype: np.dtype) -> Array:
    """An integer within the range of `dtype`, to which promotion would wrap it."""
    x = jnp.asarray(x)
    wraps = x.dtype.kind in "iu" and dtype.kind in "iu" and not dtypes.holds(dtype, x.dtype)
    return saturate(x, dtype) if wraps else x


@op(cann="nan_to_num")
@broadcasting
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Array:
    """`x` with NaN and the infinities replaced, by default with 0 and the largest numbers.

    The gradient of a value that is replaced goes to its replacement.

    Args:
        x: An array or a scalar. The parts of a complex number are replaced separately.
        copy: Has no effect, because JAX arrays are immutable.
        nan: The replacement for NaN.
        posinf: The replacement for `inf`. None is the dtype's largest finite number.
        neginf: The replacement for `-inf`. None is the dtype's most negative finite number.

    Returns:
        An array of the dtype of `x`. Integers and bools pass through.

    Error: exact.

    >>> jaxops.nan_to_num(jnp.array([jnp.nan, jnp.inf, -jnp.inf], "float16"), posinf=9).tolist()
    [0.0, 9.0, -65504.0]
    """
    x = jnp.asarray(x)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return x
    info = jnp.finfo(x.dtype)
    highest, lowest = info.max if posinf is None else posinf, info.min if neginf is None else neginf

    def finite(part: Array) -> Array:
        none, high, low = (cast(jnp.asarray(v), part.dtype) for v in (nan, highest, lowest))
        wide = upcast_half(part)
        infinite = select(wide == np.inf, high, select(wide == -np.inf, low, part))
        return select(jnp.isnan(wide), none, infinite)

    return lax.complex(finite(x.real), finite(x.imag)) if jnp.iscomplexobj(x) else finite(x)
