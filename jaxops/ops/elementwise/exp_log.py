"""Exponentials, logarithms, roots and powers."""

from __future__ import annotations

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.math import exp as exp_kernels
from jaxops.kernels.math import log as log_kernels
from jaxops.kernels.math import logaddexp as logaddexp_kernels
from jaxops.kernels.math import power, roots
from jaxops.ops.arguments import ArgumentError, check_broadcast, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote, promote_inexact


@op(cann="exp")
@jit()
def exp(x: ArrayLike, /) -> Array:
    """The exponential.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.exp(jnp.array([0.0, -100.0]))  # the second result is subnormal
    Array([1.0e+00, 3.8e-44], dtype=float32)
    """
    return exp_kernels.exp(*promote_inexact(x))


@op()
@jit()
def exp2(x: ArrayLike, /) -> Array:
    """`2**x`, which is exact for an integer.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.
    For complex numbers, ULPs are measured at the result times `1 + abs(x.imag) / 2**20`.

    >>> jaxops.exp2(jnp.array([13.0, -149.0]))  # the second result is subnormal
    Array([8.192e+03, 1.401e-45], dtype=float32)
    """
    return exp_kernels.exp2(*promote_inexact(x))


@op(cann="expm1")
@jit()
def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate for a small `x`.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.expm1(jnp.array([1e-10, -jnp.inf]))
    Array([ 1.e-10, -1.e+00], dtype=float32)
    """
    return exp_kernels.expm1(*promote_inexact(x))


@op(cann="log")
@jit()
def log(x: ArrayLike, /) -> Array:
    """The natural logarithm.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A negative real number gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> print(f"{jaxops.log(1e-40):.3f}")  # a subnormal is not taken for zero
    -92.103
    """
    return log_kernels.log(*promote_inexact(x))


@op(cann="log")
@jit()
def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2, which is an exact integer for a power of two.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A negative real number gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.log2(jnp.array([2.0**-149, 2.0**13]))
    Array([-149.,   13.], dtype=float32)
    """
    return log_kernels.log2(*promote_inexact(x))


@op(cann="log")
@jit()
def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10, which is an exact integer for a power of ten.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A negative real number gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.log10(jnp.array([1000.0, 1e10, 0.0]))
    Array([  3.,  10., -inf], dtype=float32)
    """
    return log_kernels.log10(*promote_inexact(x))


@op(cann="log1p")
@jit()
def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate for a small `x`.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A real number below -1 gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.log1p(jnp.array([1e-10, -1.0]))
    Array([1.e-10,   -inf], dtype=float32)
    """
    return log_kernels.log1p(*promote_inexact(x))


@op(cann="log_add_exp", takes=dtypes.REALS, also_takes=dtypes.COMPLEX)
@jit()
def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))`, without overflow.

    Args:
        x1: An array or scalar. Complex operands take JAX's function, whose error is unknown.
        x2: Another, which broadcasts with `x1`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 2 in float64. ULPs are measured at
    0.5 if the result is smaller.

    >>> print(f"{jaxops.logaddexp(1000.0, 1000.0):.3f}")
    1000.693
    """
    check_broadcast(x1, x2)
    a, b = promote_inexact(x1, x2)
    return (jnp.logaddexp if jnp.iscomplexobj(a) else logaddexp_kernels.logaddexp)(a, b)


@op(cann="log_add_exp", takes=dtypes.REALS, also_takes=dtypes.COMPLEX)
@jit()
def logaddexp2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log2(2**x1 + 2**x2)`, without overflow.

    Args:
        x1: An array or scalar. Complex operands take JAX's function, whose error is unknown.
        x2: Another, which broadcasts with `x1`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 2 in float64. ULPs are measured at
    0.5 if the result is smaller.

    >>> print(f"{jaxops.logaddexp2(1000.0, 1000.0):.3f}")
    1001.000
    """
    check_broadcast(x1, x2)
    a, b = promote_inexact(x1, x2)
    return (jnp.logaddexp2 if jnp.iscomplexobj(a) else logaddexp_kernels.logaddexp2)(a, b)


@op(cann="sqrt")
@jit()
def sqrt(x: ArrayLike, /) -> Array:
    """The square root.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A negative real number gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.sqrt(jnp.array([9.0, -0.0, -1.0]))
    Array([ 3., -0., nan], dtype=float32)
    >>> jaxops.sqrt(jnp.complex64(-4))
    Array(0.+2.j, dtype=complex64)
    """
    return roots.sqrt(*promote_inexact(x))


@op(cann="rsqrt")
@jit()
def rsqrt(x: ArrayLike) -> Array:
    """`1 / sqrt(x)`, rounded once.

    Args:
        x: A real or complex array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. A negative real number gives
        NaN.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64; 8 in complex types.

    >>> jaxops.rsqrt(jnp.array([4.0, 0.0, jnp.inf]))
    Array([0.5, inf, 0. ], dtype=float32)
    """
    return roots.rsqrt(*promote_inexact(x))


@op(takes=dtypes.REALS)
@jit()
def cbrt(x: ArrayLike, /) -> Array:
    """The real cube root, which has the sign of `x`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32 and float64.

    >>> jaxops.cbrt(jnp.array([27.0, -8.0, -0.0]))
    Array([ 3., -2., -0.], dtype=float32)
    """
    return roots.cbrt(*promote_inexact(x))


@op(cann="pow", aliases=("power",))
def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` to the power `x2`, exactly if the result can be represented. Integers wrap round.

    An integer to a negative Python integer is an error, as in NumPy. Where the exponent is an
    array, such a power is truncated towards zero. A small Python exponent, such as 2 or 0.5, takes
    a short kernel of its own.

    Args:
        x1: The base.
        x2: The exponent. It broadcasts with `x1`, and an integer is not rounded to the base's
            dtype.

    Returns:
        An array of the operands' promoted dtype, or int32 for bools.

    Error on the CPU: at most 1 ULP in half types and float32; 2 in float64; 8 in complex types. For
    complex numbers, ULPs are measured at the result times `1 + abs(x2 * log(x1))`.

    There is no complex bound once `abs(x2 * log(x1))` reaches 2**50. The mixed second derivative's
    ULPs are measured at `x1**(x2 - 1)`.

    >>> jaxops.pow(jnp.array([3, 2]), jnp.array([100, -1]))
    Array([-818408495,          0], dtype=int32)
    """
    if isinstance(x2, int) and x2 < 0 and jnp.result_type(x1).kind in "biu":
        raise ArgumentError(f"an integer cannot have the negative power {x2}. Make one a float.")
    real = jnp.issubdtype(jnp.result_type(x1), jnp.floating)
    if real and type(x2) in (int, float) and x2 in power.CONSTANT_EXPONENTS:
        return _constant_pow(x1, x2)
    return _pow(x1, x2)


@functools.partial(jax.jit, static_argnums=1)
def _constant_pow(x: Array, exponent: float) -> Array:
    return power.constant_power(x, exponent)


@jax.jit
def _pow(x1: Array, x2: Array) -> Array:
    check_broadcast(x1, x2)
    base, exponent = promote(x1, x2)
    if base.dtype == bool:
        return jnp.power(base, exponent)
    if jnp.result_type(x2).kind in "iu":  # promotion could round or wrap it
        exponent = jnp.asarray(x2)
    return (power.integer_power if base.dtype.kind in "iu" else power.power)(base, exponent)
