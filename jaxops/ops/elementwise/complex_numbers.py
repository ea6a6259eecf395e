"""Making complex numbers, and taking them apart."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.creation import fill_like
from jaxops.kernels.math import polar as kernels
from jaxops.ops.arguments import broadcasting, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote_inexact


def _parts(*operands: ArrayLike) -> list[Array]:
    """JAX has no complex type of half precision."""
    return list(map(upcast_half, promote_inexact(*operands)))


@op(cann="complex", takes=dtypes.REALS)
@broadcasting
def complex(real: ArrayLike, imag: ArrayLike) -> Array:
    """The complex number with these parts, which `real + 1j * imag` is not for every value.

    Args:
        real: The real part.
        imag: The imaginary part, as a real number. It broadcasts with `real`.

    Returns:
        A complex128 array for 64-bit operands, and otherwise a complex64 array.

    Error: exact.

    >>> jaxops.complex(jnp.float32(1), jnp.inf)
    Array(1.+infj, dtype=complex64)
    """
    return lax.complex(*jnp.broadcast_arrays(*_parts(real, imag)))


@op(cann="polar", takes=dtypes.REALS)
@broadcasting
def polar(abs: ArrayLike, angle: ArrayLike) -> Array:
    """The complex number with this modulus, and this angle in radians.

    Args:
        abs: The modulus, a real number.
        angle: The angle in radians. It broadcasts with `abs`.

    Returns:
        `abs * exp(1j * angle)`, in complex128 for 64-bit operands and otherwise in complex64.

    Error on the CPU: at most 3 ULP in complex64; 4 in complex128.

    >>> print(f"{jaxops.polar(2.0, jnp.pi / 3):.4f}")
    1.0000+1.7321j
    """
    return kernels.from_polar(*_parts(abs, angle))


@op(cann="real")
@jit()
def real(val: ArrayLike, /) -> Array:
    """The real part. Real numbers pass through.

    Args:
        val: An array or a scalar.

    Returns:
        A real array of the shape of `val`.

    Error: exact.

    >>> jaxops.real(jnp.array([1 + 2j, 3j]))
    Array([1., 0.], dtype=float32)
    """
    return jnp.real(val)


@op()
@jit()
def imag(val: ArrayLike, /) -> Array:
    """The imaginary part, which is zero for real numbers.

    Args:
        val: An array or a scalar.

    Returns:
        A real array of the shape of `val`.

    Error: exact.

    >>> jaxops.imag(jnp.array([1 + 2j, 3]))
    Array([2., 0.], dtype=float32)
    """
    x = jnp.asarray(val)
    return x.imag if jnp.iscomplexobj(x) else fill_like(jnp.zeros_like(x, shape=()), x)


@op(cann="conj", aliases=("conjugate",))
@jit()
def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate. Real numbers pass through.

    Args:
        x: An array or a scalar.

    Returns:
        An array of the shape and dtype of `x`.

    Error: exact.

    >>> jaxops.conj(jnp.array([1 + 2j, 3 - 4j]))
    Array([1.-2.j, 3.+4.j], dtype=complex64)
    """
    return jnp.conj(x)


@op(cann="angle_v2")
@jit("deg")
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle from the positive real axis, from -pi to pi, or in degrees.

    The derivative is 0 at 0, and for real numbers.

    Args:
        z: A complex or real array or scalar.
        deg: Whether to give degrees instead of radians. It is static under `jit`.

    Returns:
        A float array of the shape of `z`.

    Error on the CPU: at most 0.5 ULP in half types; 3 in float32 and float64.

    >>> jaxops.angle(jnp.array([1j, -1, 1e-40 + 1e-40j]), deg=True)
    Array([ 90., 180.,  45.], dtype=float32)
    """
    z = jnp.asarray(z)
    dtype = jax.eval_shape(jnp.angle, z).dtype
    return kernels.angle(z if jnp.iscomplexobj(z) else cast(z, dtype).astype(dtype), deg)
