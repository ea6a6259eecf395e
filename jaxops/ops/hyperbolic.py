"""The hyperbolic functions and their inverses."""

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels import hyperbolic as kernels
from jaxops.ops import special_references as references
from jaxops.ops.bounds import transcendental
from jaxops.ops.operands import promote_inexact


@transcendental("sinh", np.sinh, "sinh")
@jax.jit
def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return kernels.sinh(*promote_inexact(x))


@transcendental("cosh", np.cosh, "cosh")
@jax.jit
def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return kernels.cosh(*promote_inexact(x))


@transcendental("tanh", np.tanh, "tanh")
@jax.jit
def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent. Its derivative does not collapse to zero in the tails.

    >>> print(f"{jax.grad(jaxops.tanh)(20.0):.5g}")
    1.6993e-17
    """
    return kernels.tanh(*promote_inexact(x))


@transcendental("asinh", np.arcsinh, "asinh", aliases=("arcsinh",))
@jax.jit
def asinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return kernels.asinh(*promote_inexact(x))


@transcendental("acosh", np.arccosh, references.exact_acosh, (1, 10), aliases=("arccosh",))
@jax.jit
def acosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return kernels.acosh(*promote_inexact(x))


@transcendental("atanh", np.arctanh, "atanh", (-1, 1), aliases=("arctanh",))
@jax.jit
def atanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return kernels.atanh(*promote_inexact(x))
