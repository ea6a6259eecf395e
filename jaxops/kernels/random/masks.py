"""Dropout's masks: drawn, packed into bytes as CANN passes them, and applied."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.random import floats, layouts
from jaxops.kernels.random.philox import Position, State
from jaxops.kernels.random.words import as_word

_BITS = np.array([[1, 2, 4, 8, 16, 32, 64, 128]], np.uint8)


def kept(state: State, at: Position, keep: Array) -> Array:
    return floats.from_all_bits(state.word(at)) < cast(keep, np.float32)


def packed_length(size: Any) -> Any:
    """In bytes. CANN pads a mask to a multiple of 128 bits."""
    return (size + 127) // 128 * 16


def packed(flags_at: Callable[[Array], Array], size: Any) -> Array:
    """The flags of `size` indices, from the lowest bit of each byte up, and then zeros."""
    index = layouts.flat_index((packed_length(size), 8))
    flags = flags_at(index) & (index < as_word(size))
    return jnp.where(flags, _BITS, 0).sum(1, dtype=np.uint8)


def unpacked(mask: Array, shape: tuple[Any, ...]) -> Array:
    return (mask[:, None] & _BITS != 0).ravel()[: math.prod(shape)].reshape(shape)


def as_computed(keep: ArrayLike, x: Array) -> Array:
    """The probability in the dtype in which `x` is scaled."""
    work = np.float64 if x.dtype == np.float64 else np.float32
    return cast(jnp.asarray(keep), work).astype(work)


def as_stored(keep: ArrayLike, x: Array) -> Array:
    """The same, by way of the dtype of `x`."""
    return upcast_half(cast(as_computed(keep, x), x.dtype))


def select(x: Array, flags: Array, keep: Array) -> Array:
    """`x / keep` or zero, by a rounded reciprocal."""
    flags = (flags | (keep == 1)) & (keep != 0)
    return cast(jnp.where(flags, upcast_half(x) * reciprocal(keep), 0), x.dtype)


def multiply(x: Array, flags: Array, keep: Array) -> Array:
    """As `select`, but what is dropped is multiplied by zero: it keeps its sign, or becomes NaN."""
    product = upcast_half(x) * jnp.where(flags, reciprocal(keep), 0)
    return cast(jnp.where(keep == 0, 0, product), x.dtype)


def reciprocal(keep: Array) -> Array:
    return divide(jnp.ones_like(keep), jnp.where(keep == 0, 1, keep))
