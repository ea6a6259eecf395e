"""Truth values and selection, in which a subnormal is not zero."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import compat
from jaxops.core.primitives import Kernel, elementwise, is_single_device, primitive
from jaxops.kernels.fp.bits import FLUSHED
from jaxops.kernels.fp.workarounds import fold_slices, is_zero, materialize, move_as_bits


def nonzero(x: Array) -> Array:
    """The truth value of each element."""
    return _nonzero(x) if x.dtype in FLUSHED or jnp.iscomplexobj(x) else x.astype(bool)


def _nonzero_exact(x: Array) -> Array:
    return ~(is_zero(x.real) & is_zero(x.imag)) if jnp.iscomplexobj(x) else ~is_zero(x)


_nonzero = elementwise("nonzero", lambda x: x != 0, exact=_nonzero_exact, dtype=bool)


_AS_BITS = FLUSHED if compat.CONFUSES_SUBNORMAL_CONSTANTS else (jnp.dtype(jnp.bfloat16),)


def select(condition: Array, x: Array, y: Array) -> Array:
    """`jnp.where`, for operands of one dtype."""
    return (_select if x.dtype in _AS_BITS else jnp.where)(condition, x, y)


def _select_exact(condition: Array, x: Array, y: Array) -> Array:
    if x.dtype not in _AS_BITS:
        return jnp.where(condition, x, y)
    return move_as_bits(lambda *arrays: [jnp.where(*arrays)], condition, x, y)[0]


_select = primitive("select", jnp.where, exact=_select_exact)


def bf16_barrier(condition: Array, *operands: ArrayLike) -> Array:
    """A caller's condition, computed outside the kernel that reads a bfloat16 operand.

    It may well compare the operand as a float: see `workarounds.upcast_bf16`.
    """
    exposed = any(jnp.result_type(x) == jnp.bfloat16 for x in operands)
    return _barrier(condition) if exposed else condition


_barrier = elementwise("barrier", lambda condition: condition, cpu=materialize)


def _all_cpu(mask: Array) -> Array:
    return (
        fold_slices(lax.bitwise_and, mask.ravel(), 0, 8) if is_single_device(mask) else mask
    ).all()


all_true = primitive("all", jnp.all, cpu=_all_cpu)


def branch_on_all(easy: Array, fast: Kernel, general: Kernel, x: Array) -> Array:
    """In a form: `general(x)`, by way of `fast` if every element is `easy`.

    Both give the same values. The test costs a pass over the data and ends fusion, so it is for
    long kernels only. Shards would have to agree on it, so they do without.
    """
    if is_single_device(x) and x.size >= 256:
        return lax.cond(all_true(easy), fast, general, x)
    return general(x)
