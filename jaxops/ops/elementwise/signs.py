"""Signs and absolute values. Subnormals count in all of them."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import comparisons
from jaxops.kernels.math import polar
from jaxops.ops.arguments import broadcasting, jit, refuse_keywords
from jaxops.ops.dispatch import op


@op(cann="neg", takes=dtypes.NUMBERS)
@broadcasting
def negative(x: ArrayLike, /, *, out: None = None, where: None = None) -> Array:
    """`-x`. Integers wrap, so the most negative one stays as it is.

    Args:
        x: An array or a scalar of any dtype but bool.
        out: Must be None, because JAX arrays are immutable.
        where: Must be None. Choose from the result with `jaxops.where`.

    Returns:
        An array of the shape and dtype of `x`.

    Error: exact.

    >>> jaxops.negative(jnp.array([5, -128], "int8"))
    Array([  -5, -128], dtype=int8)
    """
    refuse_keywords(out=out, where=where)
    return comparisons.negative(jnp.asarray(x))


@op(cann="abs", aliases=("absolute",))
@jit()
def abs(x: ArrayLike, /) -> Array:
    """The absolute value, or a complex number's modulus. Its derivative at 0 is 0.

    Args:
        x: An array or a scalar.

    Returns:
        A real array of the shape of `x`. The most negative integer of a type stays as it is.

    Error on the CPU: at most 0.501 ULP in float32; 1.5 in float64. That is for the modulus of a
    complex number. The absolute value of a real number is exact.

    >>> jaxops.abs(jnp.array([3 + 4j, 3e30j]))  # although the square overflows in float32
    Array([5.e+00, 3.e+30], dtype=float32)
    """
    x = jnp.asarray(x)
    return polar.modulus(x) if jnp.iscomplexobj(x) else comparisons.absolute(x)


@op(cann="sign", takes=dtypes.NUMBERS)
@jit()
def sign(x: ArrayLike, /) -> Array:
    """-1, 0, 1 or NaN, and `x / abs(x)` for a complex number.

    The derivative is 0 for a real number. For a complex one it is that of `x / abs(x)`, and 0 at 0.

    Args:
        x: An array or a scalar of any dtype but bool.

    Returns:
        An array of the shape and dtype of `x`.

    Error on the CPU: at most 1 ULP in complex64; 3 in complex128. Real results are exact.

    >>> jaxops.sign(jnp.array([-1e-40, -0.0, 3.0]))
    Array([-1.,  0.,  1.], dtype=float32)
    """
    x = jnp.asarray(x)
    return polar.direction(x) if jnp.iscomplexobj(x) else comparisons.sign(x)
