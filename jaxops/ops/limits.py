"""Signs, sizes and limits. Subnormals count in all of them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import ordering, polar
from jaxops.kernels.bits import cast, is_nan, testable
from jaxops.kernels.subnormals import select
from jaxops.ops import references
from jaxops.ops.arithmetic import NUMBERS
from jaxops.ops.operands import TWO, broadcasting, promote, real_part, ufunc
from jaxops.ops.record import Op, directly


@Op(cann="neg", reference=np.negative, takes=NUMBERS)
@ufunc
def negative(x: ArrayLike, /) -> Array:
    """`-x`. Integers wrap, so the most negative one stays as it is."""
    return ordering.negative(jnp.asarray(x))


@Op(
    cann="abs",
    reference=np.abs,
    exact=lambda mp, x: mp.fabs(x),
    ulp={"float32": 0.501, "float64": 1.5},  # for a complex operand
    result=real_part,
    aliases=("absolute",),
)
@jax.jit
def abs(x: ArrayLike, /) -> Array:
    """The absolute value, or a complex number's modulus. Its derivative at 0 is 0."""
    x = jnp.asarray(x)
    return polar.modulus(x) if jnp.iscomplexobj(x) else ordering.absolute(x)


@Op(
    cann="sign",
    reference=references.sign,
    exact=lambda mp, x: mp.sign(x),
    ulp={"complex64": 1, "complex128": 3},
    takes=NUMBERS,
)
@jax.jit
def sign(x: ArrayLike, /) -> Array:
    """-1, 0, 1 or NaN, and `x / abs(x)` for a complex number.

    >>> jaxops.sign(jnp.array([-1e-40, -0.0, 3.0]))
    Array([-1.,  0.,  1.], dtype=float32)
    """
    x = jnp.asarray(x)
    return polar.direction(x) if jnp.iscomplexobj(x) else ordering.sign(x)


@Op(cann="maximum", reference=references.maximum, domain=TWO)
@ufunc
def maximum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The larger operand, or NaN if either is. At a tie each gets half of the gradient.

    >>> jaxops.maximum(jnp.array([1e-40, -0.0, jnp.nan]), 0)
    Array([1.e-40, 0.e+00,    nan], dtype=float32)
    """
    return ordering.maximum(*promote(x, y))


@Op(cann="minimum", reference=references.minimum, domain=TWO)
@ufunc
def minimum(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The smaller operand, or NaN if either is. At a tie each gets half of the gradient."""
    return ordering.minimum(*promote(x, y))


def _given(arr: Any = None, /, min: Any = None, max: Any = None) -> list[Any]:
    return [arr, *(limit for limit in (min, max) if limit is not None)]


@Op(
    cann="clip_by_value_v2",
    reference=references.clip,
    takes=dtypes.REALS,
    domain=((-10.0, 10.0), (-8.0, 1.0), (-1.0, 8.0)),
    examples=(directly, lambda f, x, low, high: f(x, max=high)),
    operands=_given,
)
@broadcasting
def clip(
    arr: ArrayLike | None = None, /, min: ArrayLike | None = None, max: ArrayLike | None = None
) -> Array:
    """`minimum(maximum(arr, min), max)`. A limit that is None, or past the dtype's, is left out.

    >>> jaxops.clip(jnp.array([3, 200], "uint8"), -5, 300)
    Array([  3, 200], dtype=uint8)
    """
    dtype = jnp.result_type(*_given(arr, min, max))
    x, *limits = promote(*(_saturated(jnp.asarray(v), dtype) for v in _given(arr, min, max)))
    if min is not None:
        x = ordering.maximum(x, limits[0])
    return x if max is None else ordering.minimum(x, limits[-1])


def _saturated(x: Array, dtype: np.dtype) -> Array:
    """A Python integer within the range of `dtype`, to which promotion would wrap it."""
    if not x.weak_type or dtypes.kind(dtype) != "integer":
        return x
    have, room = jnp.iinfo(x.dtype), jnp.iinfo(dtype)
    return jnp.clip(x, max(have.min, room.min), min(have.max, room.max))


@Op(
    cann="nan_to_num",
    reference=references.nan_to_num,
    examples=(directly, lambda f, x: f(x, nan=np.inf, posinf=2.0, neginf=-3.0)),
)
@broadcasting
def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Array:
    """`x` with NaN and the infinities replaced, by default with 0 and the largest numbers."""
    x = jnp.asarray(x)
    if not jnp.issubdtype(x.dtype, jnp.inexact):
        return x
    info = jnp.finfo(x.dtype)
    highest, lowest = info.max if posinf is None else posinf, info.min if neginf is None else neginf

    def finite(part: Array) -> Array:
        none, high, low = (cast(jnp.asarray(v), part.dtype) for v in (nan, highest, lowest))
        stand_in = select(is_nan(part), none, select(testable(part) > 0, high, low))
        return select(jnp.isfinite(testable(part)), part, stand_in)

    return lax.complex(finite(x.real), finite(x.imag)) if jnp.iscomplexobj(x) else finite(x)
