"""The special functions, under the names of `scipy.special` or of PyTorch."""

import jax
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels import special as kernels
from jaxops.ops import special_references as references
from jaxops.ops.bounds import SPECIAL, UNARY, transcendental
from jaxops.ops.operands import check_broadcast, promote_inexact
from jaxops.ops.special_references import scipy

ERF = UNARY | {"float64": 2}


@transcendental("erf", scipy("erf"), "erf", (-4, 4), real=ERF, complex=None)
@jax.jit
def erf(x: ArrayLike) -> Array:
    """The error function."""
    return kernels.erf(*promote_inexact(x))


@transcendental("erfc", scipy("erfc"), references.exact_erfc, (-4, 8), real=ERF, complex=None)
@jax.jit
def erfc(x: ArrayLike) -> Array:
    """`1 - erf(x)`, accurate for a large `x`."""
    return kernels.erfc(*promote_inexact(x))


@transcendental(
    "lgamma",
    references.lgamma,
    references.exact_lgamma,
    (0, 20),
    real=SPECIAL,
    complex=None,
    scale=references.lgamma_condition,
    aliases=("gammaln",),
)
@jax.jit
def lgamma(x: ArrayLike) -> Array:
    """The logarithm of the size of the gamma function."""
    return kernels.lgamma(*promote_inexact(x))


@transcendental(
    "digamma",
    scipy("digamma"),
    references.exact_digamma,
    (0, 20),
    real=SPECIAL,
    complex=None,
    scale=references.digamma_condition,
)
@jax.jit
def digamma(x: ArrayLike) -> Array:
    """The derivative of `lgamma`."""
    return kernels.digamma(*promote_inexact(x))


@transcendental(
    "bessel_i0e",
    scipy("i0e"),
    lambda mp, x: references.exact_bessel(mp, 0, x),
    (-20, 20),
    real=SPECIAL,
    complex=None,
)
@jax.jit
def i0e(x: ArrayLike) -> Array:
    """The modified Bessel function of order 0, times `exp(-abs(x))`."""
    return kernels.i0e(*promote_inexact(x))


@transcendental(
    "bessel_i1e",
    references.i1e,
    lambda mp, x: references.exact_bessel(mp, 1, x),
    (-20, 20),
    real=SPECIAL,
    complex=None,
)
@jax.jit
def i1e(x: ArrayLike) -> Array:
    """The modified Bessel function of order 1, times `exp(-abs(x))`."""
    return kernels.i1e(*promote_inexact(x))


@transcendental("ndtri", scipy("ndtri"), references.exact_ndtri, (0, 1), real=SPECIAL, complex=None)
@jax.jit
def ndtri(p: ArrayLike) -> Array:
    """The quantile of the standard normal distribution."""
    return kernels.ndtri(*promote_inexact(p))


@transcendental(
    "xlogy",
    scipy("xlogy"),
    lambda mp, x, y: x * mp.log(y) if y != 1 else 0.0 * float(x),
    (-10, 10),
    (0, 10),
    real=SPECIAL,
    complex=None,
)
@jax.jit
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log(y)`, and zero where `x` is zero unless `y` is NaN."""
    check_broadcast("xlogy", x, y)
    return kernels.xlogy(*promote_inexact(x, y))


@transcendental(
    "xlog1py",
    references.xlog1py,
    lambda mp, x, y: x * mp.log1p(y),
    (-10, 10),
    (-1, 10),
    real=SPECIAL,
    complex=None,
)
@jax.jit
def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log1p(y)`, and zero where `x` is zero unless `y` is NaN."""
    check_broadcast("xlog1py", x, y)
    return kernels.xlog1py(*promote_inexact(x, y))
