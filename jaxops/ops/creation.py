"""Ops that make arrays."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.kernels import creation as kernels
from jaxops.ops.record import Op


@Op(cann="ones_like", reference=np.ones_like)
def ones_like(
    a: ArrayLike | jax.ShapeDtypeStruct,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    *,
    device: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Ones with the shape, dtype and sharding of `a`, unless the keywords say otherwise.

    >>> jaxops.ones_like(jnp.array([3, 4]), "float16")
    Array([1., 1.], dtype=float16)
    """
    as_it_lies = shape is None and device is None and out_sharding is None
    if as_it_lies and hasattr(a, "aval"):
        return _ones_like(a, None if dtype is None else jnp.dtype(dtype))
    return jnp.ones_like(a, dtype, shape, device=device, out_sharding=out_sharding)


@partial(jax.jit, static_argnums=1)
def _ones_like(a: Array, dtype: np.dtype | None) -> Array:
    return kernels.fill_like(a, jnp.ones_like(a, dtype, shape=()))
