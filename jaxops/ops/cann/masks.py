"""CANN's operators that draw a mask, apply one, or draw from one."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.core.registry import Conventions
from jaxops.kernels.random import hardware, layouts, masks, sampling
from jaxops.ops.arguments import ArgumentError, as_index, as_size, gathered, jit, ndim_of_shape
from jaxops.ops.dispatch import op
from jaxops.ops.random.arguments import (
    FLOATS,
    Start,
    as_scalar_probability,
    as_shape,
    as_start,
    sharding_of,
    single,
    state_of,
)


@op(
    cann="stateless_drop_out_gen_mask",
    namespace="cann",
    takes=FLOATS,
    operands=lambda shape, prob, *_, **__: [float(prob) if isinstance(prob, int) else prob],
    routed=lambda dtype, _, given: (dtype, ndim_of_shape(given["shape"])),
    conventions=Conventions(("tensorflow",)),
)
def stateless_drop_out_gen_mask(
    shape: Any, prob: ArrayLike, seed: ArrayLike, *, offset: ArrayLike = 0, counter: ArrayLike = 0
) -> Array:
    """A dropout mask with a bit for each element, from the TensorFlow stream of `jaxops.random`.

    It is the ascend950's. For the A2 and A3, see `dsa_gen_bit_mask`.

    Args:
        shape: The shape of the array that it is for.
        prob: The probability of keeping an element, which sets its bit. It may be traced.
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        offset: As aclnn's functions take it, in the form of `seed`.
        counter: An integer of 128 bits or its four words, for CANN's `offset` of two elements. The
            first block is `counter + offset * 2**64`.

    Returns:
        A uint8 vector, filled from the lowest bit of each byte up. Zeros pad it to 128 bits.

    Error: exact.

    >>> jaxops.cann.stateless_drop_out_gen_mask((3, 4), 0.8, 42)[:3]
    Array([239,  14,   0], dtype=uint8)
    """
    start = as_start(seed, offset, counter, "tensorflow")
    return _gen_mask(start, as_scalar_probability("prob", prob), math.prod(as_shape(shape)))


@jit("size")
def _gen_mask(start: Start, prob: Array, size: Any) -> Array:
    state, keep = state_of(start), single(prob)
    return masks.packed(lambda index: masks.kept(state, layouts.in_order(index), keep), size)


@op(
    cann="dsa_gen_bit_mask",
    namespace="cann",
    takes=FLOATS,
    operands=lambda shape, dropout, *_, **__: [float(dropout) if type(dropout) is int else dropout],
    routed=lambda dtype, _, given: (dtype, ndim_of_shape(given["shape"])),
    conventions=Conventions(("dsa",)),
)
def dsa_gen_bit_mask(
    shape: Any, dropout: ArrayLike, seed: ArrayLike, *, offset: ArrayLike = 0
) -> Array:
    """A dropout mask with a bit for each element, from the hardware generator of the A2 and A3.

    Args:
        shape: The shape of the array that it is for.
        dropout: The probability of dropping an element, which clears its bit. It may be traced. A
            half type draws another mask, as with the `probDataType` of aclnnDropoutGenMaskV2.
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        offset: As aclnn's functions take it, in the form of `seed`.

    Returns:
        A uint8 vector, filled from the lowest bit of each byte up. Further draws pad it to 128
        bits.

    Error: exact.

    >>> jaxops.cann.dsa_gen_bit_mask((3, 4), 0.2, 42)[:3]
    Array([191, 117, 254], dtype=uint8)
    """
    start, size = as_start(seed, offset, 0, "dsa"), math.prod(as_shape(shape))
    return _hardware_mask(start, as_scalar_probability("dropout", dropout), size)


@jit("size")
def _hardware_mask(start: Start, dropout: Array, size: Any) -> Array:
    dropout = dropout if dropout.dtype.name in FLOATS else single(dropout)
    return hardware.mask(state_of(start), size, dropout)


@op(cann="drop_out_do_mask", namespace="cann", takes=dtypes.FLOATS, operands=("x",))
def drop_out_do_mask(x: ArrayLike, mask: ArrayLike, keep_prob: ArrayLike) -> Array:
    """`x * (1 / keep_prob)` where the mask is set, and zero elsewhere.

    Args:
        x: An array of floats. A half type is computed in float32.
        mask: A uint8 vector with a bit for each element, from the lowest of each byte up, which may
            be padded to 128 bits. Or bools in the shape of `x`, for DropOutDoMaskV3.
        keep_prob: One number. 1 keeps every element and 0 none, whatever the mask. A Python number
            takes the dtype of `x`. For the attribute of DropOutDoMaskV3D, give a `np.float32`.

    Returns:
        An array like `x`.

    Error: exact, with each rounding that CANN's source makes. Subnormals may be flushed to zero.

    >>> jaxops.cann.drop_out_do_mask(jnp.ones(4), np.uint8([0b1101]), 0.5)
    Array([2., 0., 2., 2.], dtype=float32)
    """
    size, dtype = jnp.size(x), getattr(mask, "dtype", None)
    lengths = ((size + 7) // 8,), (masks.packed_length(size),)
    fitting = [jnp.shape(x)] if dtype == np.bool_ else lengths if dtype == np.uint8 else ()
    if not fitting or jnp.shape(mask) not in fitting:
        found = type(mask).__name__ if dtype is None else f"{dtype}{list(jnp.shape(mask))}"
        raise ArgumentError(
            f"the mask is {found}. Give {lengths[1][0]} bytes of bits as a uint8 vector, or bools "
            f"of the shape {jnp.shape(x)}."
        )
    return _do_mask(x, mask, as_scalar_probability("keep_prob", keep_prob))


@jit()
def _do_mask(x: Any, mask: Any, keep: Array) -> Array:
    x = jnp.asarray(x)
    if mask.dtype == np.uint8:
        mask = masks.unpacked(gathered(mask), x.shape)
    if sharding := sharding_of(x):
        mask = jax.sharding.reshard(mask, sharding)
    rounded = masks.as_stored if jax.typeof(keep).weak_type else masks.as_computed
    return masks.select(x, mask, rounded(keep, x))


@op(cann="stateless_random_choice_with_mask", namespace="cann", takes=("bool",), operands=("x",))
def stateless_random_choice_with_mask(
    x: ArrayLike, count: int, seed: ArrayLike, offset: ArrayLike = 0
) -> tuple[Array, Array]:
    """The coordinates of the first `count` true elements, shuffled so that none keeps its place.

    As in CANN's kernel, only their order is random. For a uniform choice among all the true
    elements, use `random.multinomial`.

    Args:
        x: Bools, with at least one axis.
        count: How many rows to give. It is static under `jit`. For CANN's 0, give `x.sum()`.
        seed: An integer of 64 bits, or its two uint32 words from the lowest up.
        offset: The upper half of the counter, in the form of `seed`.

    Returns:
        An int32 array with a row of coordinates for each, and bools that are false for the rows of
        zeros that pad it.

    Error: exact.

    >>> x = jnp.array([[True, False], [True, True]])
    >>> rows, valid = jaxops.cann.stateless_random_choice_with_mask(x, 4, seed=42)
    >>> rows.tolist(), valid.tolist()
    ([[1, 1], [0, 0], [1, 0], [0, 0]], [True, True, True, False])
    """
    if not jnp.ndim(x):
        raise ValueError("x is a scalar, which has no coordinates. Give it an axis.")
    count = as_size("count", as_index("count", count), 1)
    return _choice(as_start(seed, offset, 0, "tensorflow"), x, count)


@jit("count")
def _choice(start: Start, x: Any, count: int) -> tuple[Array, Array]:
    seen = jnp.cumsum(jnp.append(False, gathered(x).ravel()), dtype=np.int32)
    wanted = jnp.arange(count, dtype=np.int32)
    valid = wanted < seen[-1]
    method = "compare_all" if jax.export.is_symbolic_dim(x.size) else "scan"
    flat = jnp.where(valid, jnp.searchsorted(seen, wanted + 1, method=method) - 1, 0)
    flat = sampling.shuffled_cyclically(state_of(start), flat, seen[-1])
    sides = [jax.core.max_dim(side, 1) for side in x.shape]
    return jnp.stack(jnp.unravel_index(flat, sides), 1).astype(np.int32), valid
