"""The hyperbolic functions, their inverses, and their derivatives."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.kernels.complex import forward, inverse
from jaxops.kernels.function import Function
from jaxops.kernels.powers import rsqrt
from jaxops.kernels.real import exponential, logarithmic
from jaxops.kernels.slopes import plus, times_i

sinh: Function = Function(
    name="sinh",
    single=exponential.sinh_single,
    double=exponential.sinh_double,
    complex=forward.sinh,
    native=jnp.sinh,
    partials=lambda _, x: [cosh(x)],
    identity_below=2.0**-13,
)
cosh: Function = Function(
    name="cosh",
    single=exponential.cosh_single,
    double=exponential.cosh_double,
    complex=forward.cosh,
    native=jnp.cosh,
    partials=lambda _, x: [sinh(x)],
)


@jax.custom_jvp
def sech_squared(x: Array) -> Array:
    """The slope of `tanh`. In the tails `1 - tanh(x)**2` has nothing left of it."""
    c = cosh(x)
    return jnp.where(jnp.isinf(c), 0, jnp.square(1 / c) if jnp.iscomplexobj(x) else 1 / (c * c))


sech_squared.defjvps(lambda dx, y, x: -2 * tanh(x) * y * dx)

tanh: Function = Function(
    name="tanh",
    single=exponential.tanh_single,
    double=exponential.tanh_double,
    complex=forward.mirrored(forward.tan),
    native=jnp.tanh,
    partials=lambda _, x: [sech_squared(x)],
    identity_below=2.0**-13,
)


def asin_slope(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return rsqrt(plus(1, -x)) * rsqrt(plus(1, x))
    return rsqrt((1 - x) * (1 + x))


def _asinh_slope(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return asin_slope(times_i(x))
    huge = abs(x) > 2.0**30  # the 1 is lost by then, and the square would come to overflow
    small, large = jnp.where(huge, 0, x), jnp.where(huge, x, 1)
    return jnp.where(huge, 1 / abs(large), rsqrt(1 + small * small))


asinh = Function(
    name="asinh",
    single=logarithmic.asinh_single,
    double=logarithmic.asinh_double,
    complex=forward.mirrored(inverse.asin),
    native=jnp.arcsinh,
    partials=lambda _, x: [_asinh_slope(x)],
    identity_below=2.0**-13,
)
acosh = Function(
    name="acosh",
    single=logarithmic.acosh_single,
    double=logarithmic.acosh_double,
    complex=inverse.acosh,
    native=jnp.arccosh,
    partials=lambda _, x: [rsqrt(plus(-1, x)) * rsqrt(plus(1, x))],
)
atanh = Function(
    name="atanh",
    single=logarithmic.atanh_single,
    double=logarithmic.atanh_double,
    complex=inverse.atanh,
    native=jnp.arctanh,
    partials=lambda _, x: [1 / ((1 - x) * (1 + x))],
    identity_below=2.0**-13,
)
