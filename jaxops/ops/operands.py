"""Promotion and broadcasting, by the rules of `jax.numpy`."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels.bits import cast
from jaxops.ops.record import inexact


def promote(*operands: ArrayLike) -> list[Array]:
    """The operands in their common dtype, subnormals intact."""
    dtype = jnp.result_type(*operands)
    return [cast(jnp.asarray(x), dtype) for x in operands]


def promote_inexact(*operands: ArrayLike) -> list[Array]:
    """The operands in their common dtype, or the float that stands for it if it is an integer."""
    arrays = promote(*operands)
    if jnp.issubdtype(arrays[0].dtype, jnp.inexact):
        return arrays
    if all(jax.typeof(x).weak_type for x in operands):
        return [x * 1.0 for x in arrays]  # stays weakly typed
    return [x.astype(inexact(x.dtype)) for x in arrays]


def check_broadcast(op: str, *operands: ArrayLike) -> None:
    shapes = [jnp.shape(x) for x in operands]
    try:
        jnp.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(
            f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast. "
            "Counted from the last, each axis must match or be 1."
        ) from None
