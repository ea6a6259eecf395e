"""Complex numbers by modulus and angle.

Rebuild:  from `hypot`, `atan2`, `sin` and `cos` of the parts. Subnormals count in every product.
Special:  the angle of a real number is pi if its sign bit is set. Zero has the direction zero.
Gradient: that of the parts' kernels, so zero at the origin.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import Kernel, elementwise, primitive
from jaxops.kernels.fp.bits import to_bits
from jaxops.kernels.fp.workarounds import is_nan
from jaxops.kernels.math.atan2 import atan2, atan2_degrees
from jaxops.kernels.math.complex_parts import times_i
from jaxops.kernels.math.derivatives import monomial
from jaxops.kernels.math.hypot import cosine, hypot
from jaxops.kernels.math.sincos import sincos_double
from jaxops.kernels.math.trig import cos, sin


def _by_parts(name: str, plain: Kernel, of_parts: Kernel) -> Kernel:
    """A kernel of a complex number that is not holomorphic, and so has no `partials`."""

    def exact(z: Array) -> Array:
        return of_parts(z.real, z.imag)

    def jvp(operands: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        return kernel(*operands), jax.jvp(exact, operands, tangents)[1]

    kernel = primitive(name, plain, exact=exact, jvp=jvp, batched=dict)
    return kernel


modulus = _by_parts("modulus", jnp.abs, hypot)
direction = _by_parts("direction", jnp.sign, lambda a, b: lax.complex(cosine(a, b), cosine(b, a)))

# Angles


def angle(z: Array, degrees: bool) -> Array:
    """The angle of an inexact `z`."""
    if not jnp.iscomplexobj(z):
        return _real_angle(z, deg=degrees)
    return (atan2_degrees if degrees else atan2)(z.imag, z.real)


def _real_angle_exact(x: Array, *, deg: bool) -> Array:
    half_turn, zero = (jnp.full_like(x, v) for v in (180 if deg else np.pi, 0))
    return jnp.where(is_nan(x), np.nan, jnp.where(to_bits(x) < 0, half_turn, zero))


_real_angle = elementwise("angle", jnp.angle, exact=_real_angle_exact)

# From a modulus and an angle


def from_polar(size: Array, radians: Array) -> Array:
    """For float32 or float64 operands."""
    return _FROM_POLAR[radians.dtype](size, radians)


def _scale_parts(size: Array, *parts: Array) -> Array:
    return lax.complex(*(monomial(1, (size, 1), (part, 1)) for part in parts))


def _polar_plain(size: Array, radians: Array) -> Array:
    return _scale_parts(size, cos(radians), sin(radians))


def _polar_double(size: Array, radians: Array) -> Array:
    """`cos` and `sin` would each reduce the angle, and store their results."""
    return _scale_parts(size, *sincos_double(radians)[::-1])


def _polar_partials(z: Array, size: Array, radians: Array) -> list[Array]:
    return [from_polar(jnp.ones_like(radians), radians), times_i(z)]


_FROM_POLAR = {
    jnp.finfo(dtype).dtype: elementwise(
        "polar", _polar_plain, cpu=cpu, partials=_polar_partials, dtype=dtype
    )
    for dtype, cpu in ((np.complex64, None), (np.complex128, _polar_double))
}
