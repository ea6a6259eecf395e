"""The special functions, under the names of `scipy.special` or of PyTorch."""

from __future__ import annotations

from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.math import bessel, dawson, gamma, hurwitz, riemann
from jaxops.kernels.math import erf as erf_kernels
from jaxops.kernels.math import erfinv as erfinv_kernels
from jaxops.kernels.math import expi as expi_kernels
from jaxops.kernels.math import fresnel as fresnel_kernels
from jaxops.kernels.math import ndtri as ndtri_kernels
from jaxops.kernels.math import spence as spence_kernels
from jaxops.kernels.math import xlogy as xlogy_kernels
from jaxops.ops.arguments import broadcasting, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact


@op(cann="erf", takes=dtypes.REALS)
@jit()
def erf(x: ArrayLike) -> Array:
    """The error function.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32; 2 in float64.

    >>> print(f"{jaxops.erf(2**-0.5):.4f}")  # the probability within one standard deviation
    0.6827
    """
    return erf_kernels.erf(*promote_inexact(x))


@op(cann="erfc", takes=dtypes.REALS)
@jit()
def erfc(x: ArrayLike) -> Array:
    """`1 - erf(x)`, accurate for a large `x`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 0.5 ULP in half types; 1 in float32; 2 in float64.

    >>> print(f"{jaxops.erfc(9.0):.4g}", 1 - jaxops.erf(9.0))
    4.137e-37 0.0
    """
    return erf_kernels.erfc(*promote_inexact(x))


@op(cann="erfinv", takes=dtypes.REALS)
@jit()
def erfinv(x: ArrayLike) -> Array:
    """The inverse of `erf`.

    Args:
        x: A real array or scalar. A value outside -1 to 1 gives NaN.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> print(f"{jaxops.erfinv(0.5):.5f}", jaxops.erfinv(-1.0))
    0.47694 -inf
    """
    return erfinv_kernels.erfinv(*promote_inexact(x))


@op(cann="lgamma", aliases=("gammaln",), takes=dtypes.REALS)
@jit()
def lgamma(x: ArrayLike) -> Array:
    """The logarithm of the absolute value of the gamma function.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. Zero and the negative
        integers give `inf`.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64. Below zero, ULPs are
    measured at `max(1, lgamma(1 - x))` if the result is smaller.

    Below zero, the derivative's ULPs are measured as for `digamma`.

    >>> jaxops.lgamma(jnp.array([1.0, 2.0, -3.0]))
    Array([ 0.,  0., inf], dtype=float32)
    """
    return gamma.lgamma(*promote_inexact(x))


@op(cann="digamma", takes=dtypes.REALS)
@jit()
def digamma(x: ArrayLike) -> Array:
    """The derivative of `lgamma`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64. Below zero, ULPs are
    measured at `max(1, log(1 - x))` if the result is smaller.

    Below zero, the second derivative's ULPs are measured at its value at `1 - x`.

    >>> print(f"{jaxops.digamma(1.0):.5f}")  # minus Euler's constant
    -0.57722
    """
    return gamma.digamma(*promote_inexact(x))


@op(cann="bessel_i0e", takes=dtypes.REALS)
@jit()
def i0e(x: ArrayLike) -> Array:
    """The modified Bessel function of order 0, times `exp(-abs(x))`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> print(f"{jaxops.i0e(1000.0):.5f}")  # the unscaled function overflows
    0.01262
    """
    return bessel.i0e(*promote_inexact(x))


@op(cann="bessel_i1e", takes=dtypes.REALS)
@jit()
def i1e(x: ArrayLike) -> Array:
    """The modified Bessel function of order 1, times `exp(-abs(x))`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    The ULPs of its derivatives are measured at the same derivatives of `i0e`.

    >>> print(f"{jaxops.i1e(-1000.0):.5f}")  # the function is odd
    -0.01261
    """
    return bessel.i1e(*promote_inexact(x))


@op(cann="ndtri", takes=dtypes.REALS)
@jit()
def ndtri(p: ArrayLike) -> Array:
    """The quantile of the standard normal distribution.

    Args:
        p: A probability. A value outside 0 to 1 gives NaN.

    Returns:
        The value below which the distribution has the probability `p`, as a float array.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> print(f"{jaxops.ndtri(0.975):.3f}", jaxops.ndtri(0.0))
    1.960 -inf
    """
    return ndtri_kernels.ndtri(*promote_inexact(p))


@op(cann="xlogy", takes=dtypes.REALS)
@broadcasting
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log(y)`, and zero where `x` is zero unless `y` is NaN.

    Args:
        x: The real factor.
        y: The real argument of the logarithm. It broadcasts with `x`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> jaxops.xlogy(jnp.array([0.0, 1.0]), 0.0)
    Array([  0., -inf], dtype=float32)
    """
    return xlogy_kernels.xlogy(*promote_inexact(x, y))


@op(cann="xlog1py", takes=dtypes.REALS)
@broadcasting
def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log1p(y)`, and zero where `x` is zero unless `y` is NaN.

    Args:
        x: The real factor.
        y: The real argument of `log1p`. It broadcasts with `x`.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> jaxops.xlog1py(jnp.array([0.0, 1.0]), -1.0)
    Array([  0., -inf], dtype=float32)
    """
    return xlogy_kernels.xlog1py(*promote_inexact(x, y))


@op(cann="dawsn", takes=dtypes.REALS)
@jit()
def dawsn(x: ArrayLike) -> Array:
    """Dawson's integral, `exp(-x**2)` times the integral of `exp(t**2)` from 0 to `x`.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    The first derivative's ULPs are measured at 0.5 for `abs(x)` from 0.5 to 2, and the second's
    from 1 to 2.

    >>> print(f"{jaxops.dawsn(1.0):.5f} {jaxops.dawsn(1000.0):.5f}")  # it tends to 1 / (2x)
    0.53808 0.00050
    """
    return dawson.dawsn(*promote_inexact(x))


@op(cann="expint", takes=dtypes.REALS)
@jit()
def expi(x: ArrayLike) -> Array:
    """The exponential integral `Ei`, of `exp(t) / t` from `-inf` to `x`.

    A negative `x` gives `-E1(-x)`, as in SciPy. CANN's `Expint` gives NaN there.

    Args:
        x: A real array or scalar.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats. Zero gives `-inf`.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> print(f"{jaxops.expi(1.0):.5f} {jaxops.expi(-1.0):.5f}")
    1.89512 -0.21938
    """
    return expi_kernels.expi(*promote_inexact(x))


@op(cann="fresnel_sin", takes=dtypes.REALS)
@jit()
def fresnel(x: ArrayLike) -> tuple[Array, Array]:
    """The Fresnel integrals, of `sin(pi * t**2 / 2)` and `cos(pi * t**2 / 2)` from 0 to `x`.

    CANN has an operator for each, `FresnelSin` and `FresnelCos`. Under `jit`, one that is not
    used is not computed.

    Args:
        x: A real array or scalar. The phase is exact, however large it is.

    Returns:
        `S` and `C`, each of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> s, c = jaxops.fresnel(1.0)
    >>> print(f"{s:.5f} {c:.5f}")
    0.43826 0.77989
    """
    (x,) = promote_inexact(x)
    return fresnel_kernels.fresnel_sin(x), fresnel_kernels.fresnel_cos(x)


@op(cann="spence", takes=dtypes.REALS)
@jit()
def spence(x: ArrayLike) -> Array:
    """Spence's function, the integral of `log(t) / (1 - t)` from 1 to `x`.

    The dilogarithm `Li2(z)` is `spence(1 - z)`.

    At `inf` it is `-inf`, where SciPy gives NaN.

    Args:
        x: A real array or scalar. A negative value gives NaN.

    Returns:
        An array of the shape and dtype of `x`. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64.

    >>> print(f"{jaxops.spence(0.0):.5f}", jaxops.spence(1.0))  # pi**2 / 6
    1.64493 0.0
    """
    return spence_kernels.spence(*promote_inexact(x))


@op(cann="zeta", takes=dtypes.REALS, operands=("x", "q"))
@broadcasting
def zeta(x: ArrayLike, q: ArrayLike | None = None) -> Array:
    """Hurwitz's zeta function, the sum of `(q + k)**-x` over `k` from 0, or without `q` Riemann's.

    CANN's `Zeta` needs a `q`, of the shape of `x`.

    A NaN always gives NaN, where SciPy gives `inf` if the other operand is at a pole.

    Args:
        x: The real exponent. Riemann's function takes any, and Hurwitz's gives NaN below 1. Both
            are `inf` at 1.
        q: The real offset, which broadcasts with `x`. Zero and the negative integers give `inf`.
            Any other negative value needs an integer `x`, and else gives NaN.

    Returns:
        An array of the operands' broadcast shape and promoted dtype. Integers become floats.

    Error on the CPU: at most 1 ULP in half types; 4 in float32; 16 in float64. For a negative `q`,
    ULPs are measured at the largest term of the sum if the result is smaller.

    With a `q`, the ULPs of the derivatives by `x` are measured at `zeta(x, q)`, and those of the
    mixed one at its derivative by `q`. The derivative of Riemann's function is within 16 ULP in
    float32 and 128 in float64. Those are measured at the function if that is larger, or below -1 at
    `zeta(x) / sin(pi * x / 2)`. Its higher derivatives have no stated bound.

    >>> print(f"{jaxops.zeta(2.0, 0.5):.4f} {jaxops.zeta(-1.0):.5f}")  # pi**2 / 2 and -1/12
    4.9348 -0.08333
    """
    return riemann.zeta(*promote_inexact(x)) if q is None else hurwitz.zeta(*promote_inexact(x, q))
