"""Rounding to whole numbers."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import rounding as kernels
from jaxops.ops.record import Op


@Op(cann="ceil", reference=lambda x: x if x.dtype.kind in "biu" else np.ceil(x), takes=dtypes.REALS)
@jax.jit
def ceil(x: ArrayLike, /) -> Array:
    """The least whole number that is not below `x`. Integers pass through.

    >>> jaxops.ceil(jnp.array([-0.5, 1e-40, 2.5]))
    Array([-0.,  1.,  3.], dtype=float32)
    """
    return kernels.ceil(jnp.asarray(x))
