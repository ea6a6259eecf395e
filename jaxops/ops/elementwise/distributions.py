"""The special functions behind probability distributions, under the names of `scipy.special`."""

from __future__ import annotations

from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.math import betaln as betaln_kernels
from jaxops.kernels.math import expit as expit_kernels
from jaxops.kernels.math.incomplete import functions as incomplete
from jaxops.ops.arguments import broadcasting, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact


@op(takes=dtypes.REALS)
@broadcasting
def betainc(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """The regularised incomplete beta function: the beta distribution's mass below `x`.

    It has derivatives by all three operands, and takes a bounded number of steps for any of them.

    Args:
        a: The first shape parameter. A negative one gives NaN, and 0 and `inf` give the limits.
        b: The second shape parameter, likewise.
        x: The end of the integral. A value outside 0 to 1 gives NaN. All three broadcast.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 32 in float64.

    First derivatives are within 1 ULP in float32 and 64 in float64. Higher ones have no stated
    bound, and one by `a` or `b` takes several seconds to compile.

    >>> print(jaxops.betainc(1e7, 1e7, 0.5), f"{jaxops.betainc(2.0, 3.0, 0.25):.6f}")
    0.5 0.261719
    """
    return incomplete.betainc(*promote_inexact(a, b, x))


@op(takes=dtypes.REALS)
@broadcasting
def gammainc(a: ArrayLike, x: ArrayLike) -> Array:
    """The regularised lower incomplete gamma function: the gamma distribution's mass below `x`.

    It has derivatives by both operands, and takes a bounded number of steps for any of them.

    Args:
        a: The shape parameter. A negative one gives NaN, and 0 and `inf` give the limits.
        x: The end of the integral. A negative one gives NaN. It broadcasts with `a`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 32 in float64.

    Its derivatives are as accurate as those of `betainc`.

    >>> print(f"{jaxops.gammainc(1e6, 1e6):.6f}")
    0.500133
    """
    return incomplete.gammainc(*promote_inexact(a, x))


@op(takes=dtypes.REALS)
@broadcasting
def gammaincc(a: ArrayLike, x: ArrayLike) -> Array:
    """`1 - gammainc(a, x)`, accurate where that is small.

    Args:
        a: The shape parameter. A negative one gives NaN, and 0 and `inf` give the limits.
        x: The start of the integral. A negative one gives NaN. It broadcasts with `a`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 32 in float64.

    >>> print(f"{jaxops.gammaincc(1e-10, 0.5):.4g}", 1 - jaxops.gammainc(1e-10, 0.5))
    5.598e-11 0.0
    """
    return incomplete.gammaincc(*promote_inexact(a, x))


@op(takes=dtypes.REALS)
@broadcasting
def betaln(a: ArrayLike, b: ArrayLike) -> Array:
    """The logarithm of the absolute value of the beta function.

    Args:
        a: A real array or scalar.
        b: Another, which broadcasts with `a`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 16 in float64. ULPs are measured at
    `max(1, -log(abs(s)))` if the result is smaller, where `s` is the operand nearer to zero. With a
    negative operand they are measured at the largest of the three `lgamma` terms.

    >>> print(f"{jax.grad(jaxops.betaln)(1e6, 0.5):.6g}")
    -5e-07
    """
    return betaln_kernels.betaln(*promote_inexact(a, b))


@op(cann="sigmoid", takes=dtypes.REALS)
@jit()
def expit(x: ArrayLike) -> Array:
    """The logistic function `1 / (1 + exp(-x))`, whose derivative is accurate in both tails.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types and float32; 4 in float64.

    >>> print(jaxops.expit(0.0), f"{jax.grad(jaxops.expit)(20.0):.4g}")
    0.5 2.061e-09
    """
    return expit_kernels.expit(*promote_inexact(x))
