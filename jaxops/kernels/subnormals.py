"""Selecting and scaling without losing a subnormal."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.kernels.bits import FLUSHED, flip_sign, from_bits, is_zero, scale_up, to_bits
from jaxops.kernels.primitive import elementwise


def nonzero(x: Array) -> Array:
    """The truth value of each element."""
    if jnp.iscomplexobj(x):
        return nonzero(x.real) | nonzero(x.imag)
    return ~is_zero(x) if x.dtype in FLUSHED else x.astype(bool)


def apart(condition: Array, *operands: ArrayLike) -> Array:
    """A caller's condition, computed outside the kernel that reads a bfloat16 operand.

    It may well compare the operand as a float, which flushes it for that kernel: see `testable`.
    """
    exposed = any(jnp.result_type(x) == jnp.bfloat16 for x in operands)
    return lax.optimization_barrier(condition) if exposed else condition


def select(condition: Array, x: Array, y: Array) -> Array:
    """`jnp.where` for operands of one dtype. XLA would select a bfloat16 by way of float32."""
    return (_select_bits if x.dtype == jnp.bfloat16 else jnp.where)(condition, x, y)


@jax.custom_jvp
def _select_bits(condition: Array, x: Array, y: Array) -> Array:
    return from_bits(jnp.where(condition, to_bits(x), to_bits(y)), x.dtype)


@_select_bits.defjvp
def _select_bits_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    return _select_bits(*operands), jnp.where(operands[0], tangents[1], tangents[2])


def headroom(dtype: np.dtype) -> int:
    """An exponent that lifts the subnormals so far that even their last places are normal."""
    return 2 * (int(jnp.finfo(dtype).nmant) + 2)


def lift(condition: Array, x: Array) -> Array:
    """`x`, scaled up by its `headroom` where the condition holds."""
    return jnp.where(condition, scale_up(x, headroom(x.dtype)), x)


def lower(condition: Array, x: Array) -> Array:
    """The inverse of `lift`."""
    return jnp.where(condition, scale_down(x, headroom(x.dtype)), x)


def scale_down(x: Array, exponent: int) -> Array:
    """`x * 2**-exponent`, with gradual underflow.

    Adding the least result that is normal makes the hardware round at a subnormal's last place.
    """
    least = jnp.asarray(float(jnp.finfo(x.dtype).tiny) * 2.0**exponent, x.dtype)
    subnormal = from_bits(to_bits(abs(x) + least) - to_bits(least), x.dtype)
    return jnp.where(abs(x) < least, flip_sign(subnormal, x), x * 2.0**-exponent)


def difference(x: Array, y: Array) -> Array:
    """`x - y` in float32 or float64, where either of them or the result may be subnormal."""
    small = (abs(x) < 1) & (abs(y) < 1)
    return lower(small, lift(small, x) - lift(small, y))


def _product(x: Array, y: Array) -> Array:
    lesser, greater = (jnp.where(abs(x) < abs(y), *pair) for pair in ((x, y), (y, x)))
    small = abs(lesser) < float(jnp.finfo(x.dtype).tiny) ** 0.5
    return lower(small, lax.mul(lift(small, lesser), greater))


product = elementwise(
    "product", 2, cpu=_product, elsewhere=_product, partials=lambda _, x, y: (y, x)
)
"""`x * y` in float32 or float64, where either of them or the result may be subnormal."""
