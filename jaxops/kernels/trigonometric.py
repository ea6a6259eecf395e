"""The trigonometric functions and their derivatives."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.bits import is_tiny, is_zero, rint, scale_up
from jaxops.kernels.complex import forward
from jaxops.kernels.function import Function
from jaxops.kernels.hyperbolic import sech_squared
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.real import circular
from jaxops.kernels.slopes import times_i

sin: Function = Function(
    name="sin",
    single=circular.sin_single,
    double=circular.sin_double,
    complex=forward.mirrored(forward.sinh),
    native=jnp.sin,
    partials=lambda _, x: [cos(x)],
    identity_below=2.0**-13,
)
cos: Function = Function(
    name="cos",
    single=circular.cos_single,
    double=circular.cos_double,
    complex=forward.cos,
    native=jnp.cos,
    partials=lambda _, x: [-sin(x)],
)
tan = Function(
    name="tan",
    single=circular.tan_single,
    double=circular.tan_double,
    complex=forward.tan,
    native=jnp.tan,
    # Away from the real axis the tangent nears +-i, and the usual sum cancels.
    partials=lambda y, x: [sech_squared(times_i(x)) if jnp.iscomplexobj(x) else 1 + y * y],
    identity_below=2.0**-13,
)

_SINC_SLOPE_SERIES = [2 * k * (-(np.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(1, 14)]


def _sinc_slope(y: Array, x: Array) -> Array:
    """`(cos(pi x) - sinc(x)) / x`, or its Taylor series where that cancels."""
    near = abs(x) < 0.5
    small, large = jnp.where(near, x, 0), jnp.where(near, 1, x)
    factor = polynomial(small * small, _SINC_SLOPE_SERIES)
    r = large - 2 * rint(large.real / 2)
    cosine = sin(np.pi * (0.5 - jnp.where(r.real < 0, -r, r)))
    slope = jnp.where(near, small * factor, (cosine - y) / large)
    if jnp.iscomplexobj(x):
        return slope
    subnormal = is_tiny(x) & ~is_zero(x)
    return jnp.where(subnormal, scale_up(small, 54) * (_SINC_SLOPE_SERIES[0] * 2.0**-54), slope)


sinc = Function(
    name="sinc",
    single=circular.sinc_single,
    double=circular.sinc_double,
    complex=forward.sinc,
    native=jnp.sinc,
    partials=lambda y, x: [_sinc_slope(y, x)],
)
