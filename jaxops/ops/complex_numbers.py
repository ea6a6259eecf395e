"""Making complex numbers, and taking them apart."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels import polar as kernels
from jaxops.kernels.bits import cast
from jaxops.ops.operands import TWO, broadcasting, promote_inexact, real_part
from jaxops.ops.record import Op, directly, inexact
from jaxops.ops.references import from_parts


def _complex_type(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.complex128 if dtype.itemsize == 8 else np.complex64)


def _parts(*operands: ArrayLike) -> list[Array]:
    """JAX has no complex type of half precision."""
    return [cast(x, real_part(_complex_type(x.dtype))) for x in promote_inexact(*operands)]


@Op(
    cann="complex",
    reference=lambda real, imag: from_parts(real, imag).astype(_complex_type(real.dtype)),
    takes=dtypes.REALS,
    result=_complex_type,
    domain=TWO,
)
@broadcasting
def complex(real: ArrayLike, imag: ArrayLike) -> Array:
    """The complex number with these parts, which `real + 1j * imag` is not for every value.

    >>> jaxops.complex(jnp.float32(1), jnp.inf)
    Array(1.+infj, dtype=complex64)
    """
    return lax.complex(*jnp.broadcast_arrays(*_parts(real, imag)))


@Op(
    cann="polar",
    reference=lambda size, angle: from_parts(size * np.cos(angle), size * np.sin(angle)),
    ulp={"complex64": 3, "complex128": 4},
    takes=dtypes.REALS,
    result=_complex_type,
    domain=((0.0, 10.0), (-10.0, 10.0)),
)
@broadcasting
def polar(abs: ArrayLike, angle: ArrayLike) -> Array:
    """The complex number with this modulus, and this angle in radians."""
    return kernels.from_polar(*_parts(abs, angle))


@Op(cann="real", reference=np.real, result=real_part)
@jax.jit
def real(val: ArrayLike, /) -> Array:
    """The real part. Real numbers pass through."""
    return jnp.real(val)


@Op(cann="conj", reference=np.conj, aliases=("conjugate",))
@jax.jit
def conj(x: ArrayLike, /) -> Array:
    """The complex conjugate. Real numbers pass through."""
    return jnp.conj(x)


@Op(
    cann="angle_v2",
    reference=np.angle,
    exact=lambda mp, z, deg=False: mp.arg(z) * (180 / mp.pi if deg else 1),
    ulp={"float16": 0.5, "bfloat16": 0.5, "float32": 3, "float64": 3},  # 1 in radians
    result=lambda dtype: np.dtype(float) if dtype.kind in "biu" else real_part(inexact(dtype)),
    examples=(directly, lambda f, z: f(z, deg=True)),
)
@partial(jax.jit, static_argnames="deg")
def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The angle from the positive real axis, from -pi to pi, or in degrees.

    >>> jaxops.angle(jnp.array([1j, -1, 1e-40 + 1e-40j]), deg=True)
    Array([ 90., 180.,  45.], dtype=float32)
    """
    z = jnp.asarray(z)
    dtype = jax.eval_shape(jnp.angle, z).dtype
    return kernels.angle(z if jnp.iscomplexobj(z) else cast(z, dtype).astype(dtype), deg)
