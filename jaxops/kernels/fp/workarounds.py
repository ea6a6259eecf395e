"""What XLA and LLVM do to a kernel, and the one way in which we stop each.

All are for the `exact` and `cpu` forms of a kernel. `tests/kernels/fp/test_workarounds.py` runs
each beside the obvious code, and fails when one stops working or is no longer needed.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import compat
from jaxops.kernels.fp.bits import from_bits, magnitude_bits, to_bits
from jaxops.kernels.fp.conversions import widen

_Arrays = TypeVar("_Arrays")

# Subnormals


def is_zero(x: Array) -> Array:
    """`x == 0`, and false for a subnormal.

    LLVM turns a test of the bits against zero back into a comparison of floats, which flushes. So
    the bits are moved to where zero's would be those of 1.
    """
    one = np.ones((), np.float64 if x.dtype == np.float64 else np.float32)
    word = f"int{8 * one.itemsize}"
    return from_bits(magnitude_bits(upcast_bf16(x)).astype(word) + one.view(word), one.dtype) == 1


def upcast_bf16(x: ArrayLike) -> Array:
    """`x` in a format that is safe to compare as a float, which bfloat16 is not.

    On a CPU with AVX512-BF16, the LLVM of JAX 0.12 may load a bfloat16 that is compared as a
    float32, and round it back for all its other users. That flushes a subnormal.
    """
    x = jnp.asarray(x)
    return widen(x, jnp.float32) if x.dtype == jnp.bfloat16 else x


def is_nan(x: ArrayLike) -> Array:
    """`jnp.isnan`, by way of `upcast_bf16`."""
    return jnp.isnan(upcast_bf16(x))


def move_as_bits(move: Callable[..., list[Array]], *arrays: Array) -> list[Array]:
    """`move(*arrays)`, for a function that only copies elements of floats, or writes zeros.

    XLA selects bfloat16 by way of float32, and before JAX 0.12 some loops copy it so, which
    flushes subnormals. It travels as integers instead. The product of neighbours is even, so the
    last step changes nothing, but it keeps the compilers from cancelling the two bit casts.
    """
    dtype = next(x.dtype for x in arrays if jnp.issubdtype(x.dtype, jnp.floating))
    moved = move(*(to_bits(x) if x.dtype == dtype else x for x in arrays))
    return [from_bits(bits ^ (bits * (bits + 1) & 1), dtype) for bits in moved]


# Rounding


def materialize(x: _Arrays) -> _Arrays:
    """`x`, stored before its users read it.

    Else XLA may skip a rounding to float16, and may fuse a caller's comparison of a bfloat16 into
    the kernel that must keep its subnormals. From JAX 0.12 on it also ends a fusion.
    """
    return lax.optimization_barrier(x)


def prevent_fma(product: Array) -> Array:
    """A product that is rounded before it is added. LLVM does not fuse across a select."""
    return jnp.where(jnp.isnan(product), np.nan, product)


def divide_exactly(x: Array, y: Array) -> Array:
    """The correctly rounded `x / y` of real numbers.

    XLA multiplies by the reciprocal of a divisor that is constant or broadcast, which rounds twice
    and flushes, and it merges two divisions into one that can overflow. The selects hide both
    patterns. The negation is the division's only user: see `clear_last_bit`.
    """
    missing = jnp.isnan(x)
    return -(jnp.where(missing, x, -x) / jnp.where(missing, x, y))


def add_with_signed_zero(x: Array, y: Array) -> Array:
    """`x + y` of real numbers. XLA drops a constant term of +0, which would turn -0 into +0."""
    negative = (to_bits(x) & to_bits(y)) < 0
    return jnp.where((x == 0) & (y == 0) & ~negative, 0, x + y)


def sum_from_zero(x: Array, axes: tuple[int, ...]) -> Array:
    """`x.sum(axes)`, which starts from +0. XLA drops that if there is one term, which may be -0."""
    total = x.sum(axes)
    return jnp.where(total == 0, 0, total) if all(x.shape[axis] == 1 for axis in axes) else total


# Fusion and speed


def clear_last_bit(x: Array) -> Array:
    """A quotient or root less its last bit. XLA splits a fusion at one that has two users."""
    return from_bits(to_bits(x) & -2, x.dtype)


def keep_fused(x: Array) -> Array:
    """`clear_last_bit`, in the versions of JAX that need it."""
    return x if compat.FUSES_A_SHARED_QUOTIENT else clear_last_bit(x)


def prevent_duplication(result: Array, x: Array) -> Array:
    """`result`, a function of `x`, marked as expensive.

    A kernel is made of cheap instructions, so XLA would repeat it for each user and for each
    element of a broadcast. It never repeats a division. This one is by 1, which only LLVM can tell.
    """
    bits = to_bits(result)
    return from_bits(lax.div(bits, _opaque_zero(to_bits(x) < 0, bits.dtype) + 1), result.dtype)


def computed_once(x: Array) -> Array:
    """`prevent_duplication` for any real dtype, where no operand is at hand."""
    if jnp.issubdtype(x.dtype, jnp.floating):
        return prevent_duplication(x, x)
    number = x.astype(np.uint8) if x.dtype == bool else x
    return lax.div(number, _opaque_zero(number != 0, number.dtype) + 1).astype(x.dtype)


def depends_on(x: Array) -> Array:
    """True everywhere. `jit` drops an operand that nothing reads, and its sharding with it."""
    return _opaque_zero(x != 0, np.dtype(np.uint8)) == 0


def _opaque_zero(flag: Array, dtype: np.dtype) -> Array:
    """Zero, which LLVM can tell and XLA cannot."""
    return flag.astype(dtype) >> 1


def fold_slices(combine: Callable[[Array, Array], Array], x: Array, axis: int, ways: int) -> Array:
    """A `ways`-th of `x` along an axis, for a reduction that may see an element twice.

    XLA stores the operand of a reduction and then reduces it in scalar code. Combining slices is
    vectorised, and fused with whatever computes `x`.
    """
    length = x.shape[axis]
    run = -(-length // ways)
    starts = sorted({min(i * run, length - run) for i in range(ways)})
    return functools.reduce(combine, [lax.slice_in_dim(x, i, i + run, axis=axis) for i in starts])
