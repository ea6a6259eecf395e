"""CANN's elementwise operators that are no sum of products."""

from __future__ import annotations

import numbers
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.logic import bf16_barrier, select
from jaxops.kernels.exact.remainders import truncate_divide
from jaxops.kernels.reductions.formulas import affine_power, clipping_norm
from jaxops.ops.arguments import ArgumentError, as_fill_value, broadcasting, check_broadcast
from jaxops.ops.cann.operands import REAL_NUMBERS, as_scalar, jit_attributes, of_kind, rounded
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import by_value, promote


@op(cann="power", namespace="cann", takes=dtypes.FLOATS)
@jit_attributes("power")
def power(
    x: ArrayLike, power: float = 1.0, scale: ArrayLike = 1.0, shift: ArrayLike = 0.0
) -> Array:
    """`(scale * x + shift) ** power`, rounded once, as in Caffe. NumPy's `power` is `jaxops.pow`.

    Args:
        x: An array or a scalar.
        power: The exponent, which is static under `jit`.
        scale: The factor of `x`.
        shift: The term that is added to the product.

    Returns:
        An array of the shape and dtype of `x`.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64. In float64 that is
    from the power of the rounded base. Subnormals may be flushed to zero.

    >>> jaxops.cann.power(jnp.array([1.0, 4.0]), power=2, scale=3, shift=-1)
    Array([  4., 121.], dtype=float32)
    """
    if not isinstance(power, numbers.Real):
        raise ArgumentError(f"power is {power!r}. Give one number, or use `jaxops.pow`.")
    named = {"scale": scale, "shift": shift}
    line = (as_scalar(k, of_kind(k, v, "integer", "floating")) for k, v in named.items())
    return rounded(affine_power, x, *line, dtype=jnp.result_type(x), exponent=float(power))


@op(cann="truncate_div", namespace="cann", takes=REAL_NUMBERS)
@broadcasting
def truncate_div(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The quotient, rounded toward zero.

    As in CANN's kernel, floats are divided first, in float32 or wider. So 1 over 0.1 is 10, where
    `floor_divide` gives 9. PyTorch, and aclnnDivMod before the ascend950, round the quotient of a
    half type before they truncate it: that is `trunc(divide(x1, x2))`.

    Args:
        x1: The dividend.
        x2: The divisor. As in CANN's kernel, an integer 0 sets every bit of the result, which is
            -1 if it is signed. An int64 from 0 to `2**63 - 2` gives `2**32 - 1` instead.

    Returns:
        An array of the operands' broadcast shape and promoted dtype.

    Error: exact, after that division. Subnormals may be flushed to zero.

    >>> jaxops.cann.truncate_div(jnp.array([7, -7]), 2)
    Array([ 3, -3], dtype=int32)
    """
    return by_value(truncate_divide, *promote(x1, x2), x1, x2)


@op(cann="masked_fill", namespace="cann", operands=("x",))
def masked_fill(x: ArrayLike, mask: ArrayLike, value: ArrayLike) -> Array:
    """`value` where the mask is true, and `x` elsewhere.

    Args:
        x: An array.
        mask: Bools.
        value: What to fill with. It is converted to the dtype of `x`.

    Returns:
        An array of the three's broadcast shape, in the dtype of `x`.

    Error: exact.

    >>> jaxops.cann.masked_fill(jnp.ones(3, "float16"), jnp.array([True, False, True]), -1e9)
    Array([-inf,   1., -inf], dtype=float16)
    """
    return _masked_fill(x, mask, as_fill_value(value, jnp.result_type(x)))


@jax.jit
def _masked_fill(x: Array, mask: Any, value: Array) -> Array:
    check_broadcast(x, mask, value)
    return select(bf16_barrier(of_kind("mask", mask, "bool"), x), value, x)


@op(cann="clip_by_norm_no_div_sum", namespace="cann", takes=dtypes.FLOATS)
@broadcasting
def clip_by_norm_no_div_sum(
    x: ArrayLike, greater_zeros: ArrayLike, select_ones: ArrayLike, maximum_ones: ArrayLike
) -> Array:
    """The divisor that clips by a norm: the root of a sum of squares, or a limit if that is larger.

    Args:
        x: The sum of squares.
        greater_zeros: The root is taken only of an `x` above this, which is usually 0.
        select_ones: What stands for an `x` that is NaN. It is usually 1.
        maximum_ones: The least result: the norm to clip to.

    Returns:
        An array of the operands' broadcast shape and promoted dtype.

    Error: correctly rounded.

    >>> jaxops.cann.clip_by_norm_no_div_sum(jnp.array([0.0, 2.25, 25.0]), 0.0, 1.0, 2.0)
    Array([2., 2., 5.], dtype=float32)
    """
    return clipping_norm(*promote(x, greater_zeros, select_ones, maximum_ones))
