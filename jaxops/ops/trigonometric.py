"""The trigonometric functions."""

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels import trigonometric as kernels
from jaxops.ops.operands import promote_inexact
from jaxops.ops.record import Op, inexact

BOUNDS = {"float16": 0.5, "bfloat16": 0.5, "float32": 1, "float64": 1}


@Op(
    cann="tan",
    reference=np.tan,
    exact=lambda mp, x: mp.tan(x),
    ulp=BOUNDS | {"complex64": 4, "complex128": 4},
    result=inexact,
)
@jax.jit
def tan(x: ArrayLike, /) -> Array:
    """The tangent of an angle in radians, of any size.

    >>> jaxops.tan(jnp.array([1e-30, 1.5707964, 1e30]))
    Array([ 1.0000000e-30, -2.2877332e+07,  1.2935861e+00], dtype=float32)
    """
    return kernels.tan(*promote_inexact(x))
