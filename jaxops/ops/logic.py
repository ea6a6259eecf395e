"""Logic on truth values, and on the bits of integers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels.subnormals import nonzero
from jaxops.ops.operands import TWO, broadcasting, numeric, promote_whole, ufunc
from jaxops.ops.record import Op, boolean

WHOLE = ("bool", *dtypes.INTEGERS)
SHIFT = ((-100.0, 100.0), (0.0, 70.0))


@Op(cann="logical_and", reference=np.logical_and, result=boolean, domain=TWO)
@ufunc
def logical_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Where neither operand is zero. Subnormals and NaN are true."""
    return nonzero(jnp.asarray(x)) & nonzero(jnp.asarray(y))


@Op(cann="logical_or", reference=np.logical_or, result=boolean, domain=TWO)
@ufunc
def logical_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Where either operand is not zero."""
    return nonzero(jnp.asarray(x)) | nonzero(jnp.asarray(y))


@Op(cann="logical_not", reference=np.logical_not, result=boolean)
@jax.jit
def logical_not(x: ArrayLike, /) -> Array:
    """Where `x` is zero."""
    return ~nonzero(jnp.asarray(x))


@Op(cann="bitwise_and", reference=np.bitwise_and, takes=WHOLE, domain=TWO)
@ufunc
def bitwise_and(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x & y`."""
    return jnp.bitwise_and(*promote_whole("bitwise_and", x, y))


@Op(cann="bitwise_or", reference=np.bitwise_or, takes=WHOLE, domain=TWO)
@ufunc
def bitwise_or(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The bits that are set in either operand."""
    return jnp.bitwise_or(*promote_whole("bitwise_or", x, y))


@Op(cann="bitwise_xor", reference=np.bitwise_xor, takes=WHOLE, domain=TWO)
@ufunc
def bitwise_xor(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ^ y`."""
    return jnp.bitwise_xor(*promote_whole("bitwise_xor", x, y))


@Op(cann="invert", reference=np.invert, takes=WHOLE, aliases=("bitwise_not", "bitwise_invert"))
def invert(x: ArrayLike, /) -> Array:
    """`~x`, which for a bool is `not`."""
    return jnp.invert(x)


@Op(
    cann="left_shift",
    reference=lambda x, y: np.left_shift(x, y, dtype=numeric(x.dtype)),
    takes=WHOLE,
    result=numeric,
    domain=SHIFT,
    aliases=("bitwise_left_shift",),
)
@broadcasting
def left_shift(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x << y`. A count that is negative or past the width shifts every bit out.

    >>> jaxops.left_shift(1, jnp.array([30, 31, 32, -1]))
    Array([ 1073741824, -2147483648,           0,           0], dtype=int32)
    """
    return jnp.left_shift(*promote_whole("left_shift", x, _count(y)))


@Op(
    cann="right_shift",
    reference=np.right_shift,
    takes=WHOLE,
    result=numeric,
    domain=SHIFT,
    aliases=("bitwise_right_shift",),
)
@broadcasting
def right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`, with the sign. A count that is negative or past the width gives 0 or -1."""
    return jnp.right_shift(*promote_whole("right_shift", x1, _count(x2)))


def _count(places: ArrayLike) -> Array:
    """Promotion would wrap a Python integer, so that a byte shifted by 256 stayed as it was."""
    places = jnp.asarray(places)
    return jnp.where((places < 0) | (places > 64), 64, places) if places.weak_type else places


@Op(
    cann="population_count",
    reference=np.bitwise_count,
    takes=WHOLE,
    result=lambda _: np.dtype(np.uint8),
)
def bitwise_count(x: ArrayLike, /) -> Array:
    """The number of bits that are set in the absolute value of `x`, as a uint8."""
    return jnp.bitwise_count(x)
