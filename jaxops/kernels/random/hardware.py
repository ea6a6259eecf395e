"""What the hardware generator (DSA) of the A2 and A3 draws, by the goldens of CANN's tests.

It takes the words of the TensorFlow stream, and makes other numbers of them.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.random import distributions, floats, layouts, masks
from jaxops.kernels.random.distributions import Draw
from jaxops.kernels.random.philox import State


def _unit(state: State, index: Array, dtype: np.dtype | type = np.float32) -> Array:
    return floats.drawn_once(floats.from_low_bits(state.word(layouts.in_order(index)), dtype))


def uniform(draw: Draw, low: Array, high: Array, dtype: np.dtype) -> Array:
    """The ends and every step are rounded to `dtype`."""
    low, high = (upcast_half(cast(x, dtype)) for x in (low, high))
    operands = (_unit(draw.state, draw.index, dtype), high - low, low)
    return floats.scale_and_shift(*(cast(x, dtype) for x in operands))


def normal(draw: Draw, mean: Array, std: Array, dtype: np.dtype) -> Array:
    return cast(distributions.normal(draw, mean, std, np.dtype(np.float32)), dtype)


def integers(draw: Draw, low: int, count: int, _: int, dtype: np.dtype) -> Array:
    """A uniform float32, truncated toward zero."""
    line = (jnp.asarray(np.float32(n)) for n in (count, low))
    return cast(floats.scale_and_shift(_unit(draw.state, draw.index), *line), dtype)


def kept(state: State, index: Array, dropout: Array) -> Array:
    """The uniform floats have the dtype of the probability."""
    return _unit(state, index, dropout.dtype) >= upcast_half(dropout)


def mask(state: State, size: Any, dropout: Array) -> Array:
    """The bits that pad it are drawn too, since the launcher asks for them."""
    return masks.packed(lambda index: kept(state, index, dropout), 8 * masks.packed_length(size))


def dropout(x: Array, flags: Array, keep: Array) -> Array:
    scale = masks.reciprocal(keep)
    scale = masks.as_stored(scale, x) if x.dtype == np.float16 else scale
    return cast(jnp.where(flags, upcast_half(x) * scale, 0), x.dtype)


def bernoulli(draw: Draw, complement: Array) -> Array:
    return kept(draw.state, draw.index, complement)
