"""Division with a whole quotient, and what it leaves over."""

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import remainders as kernels
from jaxops.ops.operands import (
    TWO,
    beside_bools,
    broadcasting,
    numeric,
    promote_numeric,
    promote_whole,
)
from jaxops.ops.record import Op
from jaxops.ops.references import in_float64


@Op(
    cann="floor_div",
    reference=in_float64(np.floor_divide),
    takes=dtypes.REALS,
    result=numeric,
    domain=TWO,
)
@broadcasting
def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The floor of the exact quotient. An integer divided by 0 gives 0.

    >>> jaxops.floor_divide(jnp.array([1.0, -0.0, -1.0]), jnp.array([0.1, 2.0, jnp.inf]))
    Array([ 9., -0., -1.], dtype=float32)
    """
    return kernels.floor_divide(*promote_numeric(x1, x2))


@Op(
    cann="floor_mod",
    reference=in_float64(np.remainder),
    takes=dtypes.REALS,
    result=numeric,
    domain=TWO,
    aliases=("mod",),
)
@broadcasting
def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """What `floor_divide` leaves over, with the sign of the divisor, like Python's `%`.

    >>> jaxops.remainder(jnp.array([-7.0, 6.0, 1e38]), -3)
    Array([-1., -0., -1.], dtype=float32)
    """
    return kernels.remainder(*promote_numeric(x1, x2))


@Op(cann="mod", reference=in_float64(np.fmod), takes=dtypes.REALS, result=numeric, domain=TWO)
@broadcasting
def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The exact remainder with the sign of the dividend, like C's `fmod`."""
    return kernels.fmod(*promote_numeric(x1, x2))


@Op(
    cann="gcd",
    reference=np.gcd,
    takes=dtypes.INTEGERS,
    operands=beside_bools,
    domain=((-1e4, 1e4),) * 2,
)
@broadcasting
def gcd(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The greatest common divisor, in a fixed number of steps.

    >>> jaxops.gcd(-(2**31), jnp.array([12, 7]))
    Array([4, 1], dtype=int32)
    """
    return kernels.gcd(*promote_whole("gcd", x1, x2))
