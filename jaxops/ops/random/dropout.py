"""Dropout, with the mask that a chip draws."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.random import hardware, layouts, masks
from jaxops.ops.arguments import jit
from jaxops.ops.dispatch import op
from jaxops.ops.random.arguments import (
    STREAMS,
    Start,
    Stream,
    as_scalar_probability,
    as_start,
    check_size,
    complement,
    draw_of,
    sharding_of,
    single,
)


@op(
    cann="drop_out_do_mask",
    namespace="random",
    takes=dtypes.FLOATS,
    operands=("x",),
    conventions=Conventions(STREAMS, "stream"),
)
def dropout(
    seed: ArrayLike,
    x: ArrayLike,
    p: ArrayLike = 0.5,
    *,
    offset: ArrayLike = 0,
    counter: ArrayLike = 0,
    stream: Stream = "tensorflow",
    return_mask: bool = False,
) -> Any:
    """`x` with each element zeroed with the probability `p`, and the rest scaled by `1 / (1 - p)`.

    The TensorFlow stream is StatelessDropOutGenMask followed by DropOutDoMask, which rounds `1 - p`
    to the dtype of `x` before it scales. The PyTorch stream is DropOutV3, whose mask depends on the
    width of that dtype. It multiplies by the mask, so an infinity that it drops becomes NaN.
    The stream "dsa" is DSAGenBitMask followed by DropOutDoMask, which there also rounds the scale
    of a float16.

    Args:
        seed: The seed or key: an integer of 64 bits, or its two uint32 words from the lowest up.
        x: An array of floats.
        p: The probability of dropping an element. It is one number, and may be traced.
        offset: As aclnn's functions take it, in the form of `seed`.
        counter: In the TensorFlow stream, an integer of 128 bits or its four words. The first
            block is `counter + offset * 2**64`.
        stream: On the ascend950, "tensorflow" for aclnnDropoutGenMask or "pytorch" for
            aclnnDropoutV3. On the A2 and A3, "dsa".
        return_mask: Whether to return the mask too, as `cann.drop_out_do_mask` takes it.

    Returns:
        An array like `x`. With `return_mask`, also a uint8 vector with a bit for each element.

    Error: exact, with each rounding that CANN's source makes. Subnormals may be flushed to zero.

    >>> jaxops.random.dropout(42, jnp.ones(6), 0.2)
    Array([1.25, 1.25, 1.25, 1.25, 0.  , 1.25], dtype=float32)
    """
    p = as_scalar_probability("p", p)
    check_size(jnp.size(x))
    start = as_start(seed, offset, counter, stream)
    if stream == "dsa":
        return _hardware_dropout(start, x, p, complement(p), bool(return_mask))
    return _dropout(start, x, complement(p), bool(return_mask))


@jit("return_mask")
def _hardware_dropout(start: Start, x: Any, p: Any, keep: Any, return_mask: bool) -> Any:
    x = jnp.asarray(x)
    draw = draw_of(start, x.shape, sharding_of(x))
    flags = hardware.kept(draw.state, draw.index, single(p))
    result = hardware.dropout(x, flags, masks.as_stored(keep, x))
    return (result, hardware.mask(draw.state, x.size, single(p))) if return_mask else result


@jit("return_mask")
def _dropout(start: Start, x: Any, keep: Any, return_mask: bool) -> Any:
    x = jnp.asarray(x)
    draw, keep = draw_of(start, x.shape, sharding_of(x)), masks.as_computed(keep, x)

    def flags_at(index: Array) -> Array:
        if draw.pytorch:
            at = layouts.for_dropout(index, x.size, max(x.dtype.itemsize, 2))
        else:
            at = layouts.in_order(index)
        return masks.kept(draw.state, at, keep) | (keep == 1)

    if draw.pytorch:
        result = masks.multiply(x, flags_at(draw.index), keep)
    else:
        result = masks.select(x, flags_at(draw.index), masks.as_stored(keep, x))
    return (result, masks.packed(flags_at, x.size)) if return_mask else result
