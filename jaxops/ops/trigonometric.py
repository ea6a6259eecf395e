"""The trigonometric functions and their inverses."""

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels import inverse_trigonometric as inverses
from jaxops.kernels import trigonometric as kernels
from jaxops.ops import special_references as references
from jaxops.ops.bounds import BINARY, transcendental
from jaxops.ops.operands import check_broadcast, promote_inexact


@transcendental("sin", np.sin, "sin")
@jax.jit
def sin(x: ArrayLike, /) -> Array:
    """The sine of an angle in radians, of any size."""
    return kernels.sin(*promote_inexact(x))


@transcendental("cos", np.cos, "cos")
@jax.jit
def cos(x: ArrayLike, /) -> Array:
    """The cosine of an angle in radians, of any size."""
    return kernels.cos(*promote_inexact(x))


@transcendental("tan", np.tan, "tan", complex=4)
@jax.jit
def tan(x: ArrayLike, /) -> Array:
    """The tangent of an angle in radians, of any size.

    >>> jaxops.tan(jnp.array([1e-30, 1.5707964, 1e30]))
    Array([ 1.0000000e-30, -2.2877332e+07,  1.2935861e+00], dtype=float32)
    """
    return kernels.tan(*promote_inexact(x))


@transcendental("sinc", references.sinc, "sincpi")
@jax.jit
def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi x) / (pi x)`, which is 1 at zero and exactly 0 at the other integers.

    >>> jaxops.sinc(jnp.arange(3))
    Array([1., 0., 0.], dtype=float32)
    """
    return kernels.sinc(*promote_inexact(x))


@transcendental("asin", np.arcsin, "asin", (-1, 1), aliases=("arcsin",))
@jax.jit
def asin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return inverses.asin(*promote_inexact(x))


@transcendental("acos", np.arccos, "acos", (-1, 1), aliases=("arccos",))
@jax.jit
def acos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return inverses.acos(*promote_inexact(x))


@transcendental("atan", np.arctan, "atan", aliases=("arctan",))
@jax.jit
def atan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return inverses.atan(*promote_inexact(x))


@transcendental(
    "atan2",
    np.arctan2,
    "atan2",
    (-10, 10),
    (-10, 10),
    real=BINARY,
    complex=None,
    aliases=("arctan2",),
)
@jax.jit
def atan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point `(x2, x1)`. Its derivatives at the origin are zero."""
    check_broadcast("atan2", x1, x2)
    return inverses.atan2(*promote_inexact(x1, x2))
