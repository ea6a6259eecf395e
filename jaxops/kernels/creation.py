"""Arrays made in the likeness of another."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.primitive import accelerated


def _fill_sharded(like: Array, value: Array) -> Array:
    # `jit` drops an operand that nothing reads, and its sharding with it. This is always true, but
    # is not found to be until the program has been partitioned.
    true = (like != 0).astype(jnp.uint8) >> 1 == 0
    return jnp.where(true, value, jnp.zeros_like(value))


fill_like = accelerated("fill", _fill_sharded, lambda like, value: lax.broadcast(value, like.shape))
