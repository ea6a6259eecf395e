"""The trigonometric functions and their inverses."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.math import atan2 as atan2_kernels
from jaxops.kernels.math import hypot as hypot_kernels
from jaxops.kernels.math import inverse_trig, trig
from jaxops.ops.arguments import broadcasting, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact


@op(cann="sin")
@jit()
def sin(x: ArrayLike, /) -> Array:
    """The sine of an angle in radians, of any size.

    Args:
        x: The angle in radians, real or complex.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> print(f"{jaxops.sin(2.0**100):.5f}")
    -0.87218
    """
    return trig.sin(*promote_inexact(x))


@op(cann="cos")
@jit()
def cos(x: ArrayLike, /) -> Array:
    """The cosine of an angle in radians, of any size.

    Args:
        x: The angle in radians, real or complex.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> print(f"{jaxops.cos(jnp.float32(jnp.pi / 2)):.4g}")  # float32 does not hold pi / 2
    -4.371e-08
    """
    return trig.cos(*promote_inexact(x))


@op(cann="tan")
@jit()
def tan(x: ArrayLike, /) -> Array:
    """The tangent of an angle in radians, of any size.

    Args:
        x: The angle in radians, real or complex.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 4 in complex types.

    >>> jaxops.tan(jnp.array([1e-30, 1.5707964, 1e30]))
    Array([ 1.0000000e-30, -2.2877332e+07,  1.2935861e+00], dtype=float32)
    """
    return trig.tan(*promote_inexact(x))


@op(cann="sinc")
@jit()
def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi x) / (pi x)`, which is 1 at zero and exactly 0 at the other integers.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    Beyond `abs(x) = 1`, the first derivative's ULPs are measured at `1 / abs(x)`. The second's are
    measured at the smaller of 1 and `1 / abs(x)`.

    >>> jaxops.sinc(jnp.arange(3))
    Array([1., 0., 0.], dtype=float32)
    """
    return trig.sinc(*promote_inexact(x))


@op(cann="asin", aliases=("arcsin",))
@jit()
def asin(x: ArrayLike, /) -> Array:
    """The inverse sine.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A real result is in radians
        from -pi/2 to pi/2, or NaN if `abs(x) > 1`.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.asin(jnp.array([0.0, 1.0, 2.0]))
    Array([0.       , 1.5707964,       nan], dtype=float32)
    """
    return inverse_trig.asin(*promote_inexact(x))


@op(cann="acos", aliases=("arccos",))
@jit()
def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A real result is in radians
        from 0 to pi, or NaN if `abs(x) > 1`.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.acos(jnp.array([-1.0, 1.0, 2.0]))
    Array([3.1415927, 0.       ,       nan], dtype=float32)
    """
    return inverse_trig.acos(*promote_inexact(x))


@op(cann="atan", aliases=("arctan",))
@jit()
def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A real result is in radians
        from -pi/2 to pi/2.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.atan(jnp.array([-0.0, jnp.inf]))
    Array([-0.       ,  1.5707964], dtype=float32)
    """
    return inverse_trig.atan(*promote_inexact(x))


@op(cann="atan2", aliases=("arctan2",), takes=dtypes.REALS, also_takes=dtypes.COMPLEX)
@broadcasting
def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point `(x2, x1)`. Its derivatives at the origin are zero.

    Args:
        x1: The point's y coordinate. Complex operands take JAX's function, whose error is unknown.
        x2: Its x coordinate. It broadcasts with `x1`.

    Returns:
        The angle in radians from -pi to pi, in the operands' promoted dtype. Integers become
        floats.

    Error on the CPU: at most 1 ULP in half types and float32; 2 in float64.

    >>> jaxops.atan2(jnp.array([0.0, -0.0]), -1)  # the sign of a zero chooses the side
    Array([ 3.1415927, -3.1415927], dtype=float32)
    """
    y, x = promote_inexact(x1, x2)
    return (jnp.atan2 if jnp.iscomplexobj(y) else atan2_kernels.atan2)(y, x)


@op(takes=dtypes.REALS)
@broadcasting
def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`sqrt(x1**2 + x2**2)`, with no overflow or underflow on the way.

    It is infinite if either operand is, even beside a NaN. Its derivatives at the origin are zero.

    Args:
        x1: A real array or scalar.
        x2: Another, which broadcasts with `x1`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 2 in float64.

    >>> jaxops.hypot(jnp.array([3.0, 3e-40]), jnp.array([4.0, 4e-40]))
    Array([5.e+00, 5.e-40], dtype=float32)
    """
    x1, x2 = promote_inexact(x1, x2)
    return cast(hypot_kernels.hypot(upcast_half(x1), upcast_half(x2)), x1.dtype)
