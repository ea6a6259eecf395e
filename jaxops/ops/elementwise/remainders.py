"""Division with an integer quotient, and what it leaves over."""

from __future__ import annotations

from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import remainders as kernels
from jaxops.ops.arguments import broadcasting
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import beside_bools, by_value, promote_integers, promote_numeric


@op(cann="floor_div", takes=dtypes.REALS)
@broadcasting
def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The floor of the exact quotient. An integer divided by 0 gives 0.

    Args:
        x1: The dividend, a real number.
        x2: The divisor. It broadcasts with `x1`.

    Returns:
        `x1 // x2`, in the operands' promoted dtype.

    Error: exact for integers. A float is NumPy's float64 result, rounded to the dtype.

    >>> jaxops.floor_divide(jnp.array([1.0, -0.0, -1.0]), jnp.array([0.1, 2.0, jnp.inf]))
    Array([ 9., -0., -1.], dtype=float32)
    """
    return by_value(kernels.floor_divide, *promote_numeric(x1, x2), x1, x2)


@op(cann="floor_mod", aliases=("mod",), takes=dtypes.REALS)
@broadcasting
def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """What `floor_divide` leaves over, with the sign of the divisor, like Python's `%`.

    The derivative is 1 by `x1` and minus the integer quotient by `x2`, even at the jumps.

    Args:
        x1: The dividend, a real number.
        x2: The divisor. It broadcasts with `x1`.

    Returns:
        An array of the operands' promoted dtype. A zero divisor gives 0 for integers, and NaN for
        floats.

    Error: correctly rounded.

    >>> jaxops.remainder(jnp.array([-7.0, 6.0, 1e38]), -3)
    Array([-1., -0., -1.], dtype=float32)
    """
    return by_value(kernels.remainder, *promote_numeric(x1, x2), x1, x2)


@op(cann="mod", takes=dtypes.REALS)
@broadcasting
def fmod(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The exact remainder with the sign of the dividend, like C's `fmod`.

    The derivative is 1 by `x1` and minus the integer quotient by `x2`, even at the jumps.

    Args:
        x1: The dividend, a real number.
        x2: The divisor. It broadcasts with `x1`.

    Returns:
        An array of the operands' promoted dtype. A zero divisor gives 0 for integers, and NaN for
        floats.

    Error: exact.

    >>> jaxops.fmod(jnp.array([-7.0, 7.0]), 3)
    Array([-1.,  1.], dtype=float32)
    """
    return by_value(kernels.fmod, *promote_numeric(x1, x2), x1, x2)


@op(cann="gcd", takes=dtypes.INTEGERS, operands=beside_bools)
@broadcasting
def gcd(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The greatest common divisor, in a fixed number of steps.

    Args:
        x1: An array or a scalar of integers.
        x2: Another, which broadcasts with `x1`.

    Returns:
        An array of the operands' promoted dtype. It is negative only if the divisor overflows, as
        that of the most negative integer and 0 does.

    Error: exact.

    >>> jaxops.gcd(-(2**31), jnp.array([12, 7]))
    Array([4, 1], dtype=int32)
    """
    return by_value(kernels.gcd, *promote_integers(x1, x2), x1, x2)
