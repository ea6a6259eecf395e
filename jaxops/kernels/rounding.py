"""Rounding to whole numbers."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.bits import FLUSHED, is_tiny, to_bits


def ceil(x: Array) -> Array:
    whole = jnp.ceil(x)
    if x.dtype not in FLUSHED:
        return whole
    return jnp.where(is_tiny(x) & (to_bits(x) > 0), 1, whole)
