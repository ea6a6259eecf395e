"""Pieces that derivatives share. Unlike the kernels, these are traced and differentiated."""

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.bits import is_tiny, scale_up


def over(numerator: float, x: Array) -> Array:
    """`numerator / x`, which is finite for the largest subnormals."""
    if jnp.iscomplexobj(x):
        return numerator / x
    tiny = is_tiny(x)
    return jnp.where(tiny, numerator * 2.0**54, numerator) / jnp.where(tiny, scale_up(x, 54), x)


def plus(constant: float, z: Array) -> Array:
    """`constant + z`, keeping the sign of a zero imaginary part and so the side of a cut."""
    return lax.complex(constant + z.real, z.imag) if jnp.iscomplexobj(z) else constant + z


def times_i(z: Array) -> Array:
    return lax.complex(-z.imag, z.real)
