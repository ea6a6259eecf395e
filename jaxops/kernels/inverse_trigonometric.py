"""The inverse trigonometric functions and their derivatives."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.complex import forward, inverse
from jaxops.kernels.function import Function
from jaxops.kernels.hyperbolic import asin_slope
from jaxops.kernels.real import arcs

asin = Function(
    name="asin",
    single=arcs.asin_single,
    double=arcs.asin_double,
    complex=inverse.asin,
    native=jnp.arcsin,
    partials=lambda _, x: [asin_slope(x)],
    identity_below=2.0**-13,
)
acos = Function(
    name="acos",
    single=arcs.acos_single,
    double=arcs.acos_double,
    complex=inverse.acos,
    native=jnp.arccos,
    partials=lambda _, x: [-asin_slope(x)],
)
atan = Function(
    name="atan",
    single=arcs.atan_single,
    double=arcs.atan_double,
    complex=forward.mirrored(inverse.atanh),
    native=jnp.arctan,
    partials=lambda _, x: [1 / ((x + 1j) * (x - 1j) if jnp.iscomplexobj(x) else 1 + x * x)],
    identity_below=2.0**-13,
)


def _over_norm_native(a: Array, b: Array) -> Array:
    norm = jnp.hypot(a, b)
    return jnp.where((norm == 0) | jnp.isinf(norm), 0, (a / norm) * (1 / norm))


def _over_norm_partials(y: Array, a: Array, b: Array) -> list[Array]:
    other = _over_norm(b, a)
    return [(other - y) * (other + y), -2 * y * other]


_over_norm: Function = Function(
    name="atan2_slope",
    arity=2,
    single=arcs.over_norm_single,
    double=arcs.over_norm_double,
    native=_over_norm_native,
    partials=_over_norm_partials,
)
atan2 = Function(
    name="atan2",
    arity=2,
    single=arcs.atan2_single,
    double=arcs.atan2_double,
    native=jnp.arctan2,
    partials=lambda _, y, x: [_over_norm(x, y), -_over_norm(y, x)],
    writes_subnormals=True,
)
