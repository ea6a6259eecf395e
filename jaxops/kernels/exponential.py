"""Exponentials, logarithms and their derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.kernels.coefficients import LOG2_E, LOG10_E
from jaxops.kernels.complex import forward, inverse
from jaxops.kernels.function import Function
from jaxops.kernels.real import exponential, logarithmic
from jaxops.kernels.slopes import over

exp = Function(
    name="exp",
    single=exponential.exp_single,
    double=exponential.exp_double,
    complex=forward.exp,
    native=jnp.exp,
    partials=lambda y, _: [y],
    writes_subnormals=True,
)
expm1 = Function(
    name="expm1",
    single=exponential.expm1_single,
    double=exponential.expm1_double,
    complex=forward.expm1,
    native=jnp.expm1,
    partials=lambda _, x: [exp(x)],
    identity_below=2.0**-26,
)
log = Function(
    name="log",
    single=logarithmic.log_single,
    double=logarithmic.log_double,
    complex=inverse.log,
    native=jnp.log,
    partials=lambda _, x: [over(1.0, x)],
)
log2 = Function(
    name="log2",
    single=logarithmic.log2_single,
    double=logarithmic.log2_double,
    complex=inverse.log_in_units(LOG2_E[0]),
    native=jnp.log2,
    partials=lambda _, x: [over(LOG2_E[0], x)],
)
log10 = Function(
    name="log10",
    single=logarithmic.log10_single,
    double=logarithmic.log10_double,
    complex=inverse.log_in_units(LOG10_E[0]),
    native=jnp.log10,
    partials=lambda _, x: [over(LOG10_E[0], x)],
)
log1p = Function(
    name="log1p",
    single=logarithmic.log1p_single,
    double=logarithmic.log1p_double,
    complex=inverse.log1p,
    native=jnp.log1p,
    partials=lambda _, x: [1 / (1 + x)],
    identity_below=2.0**-26,
)


def _share_partials(y: Array, a: Array, b: Array) -> list[Array]:
    slope = y * _share(b, a)
    return [slope, -slope]


_share: Function = Function(
    name="logaddexp_slope",
    arity=2,
    single=exponential.logistic_single,
    double=exponential.logistic_double,
    native=lambda a, b: jax.nn.sigmoid(jnp.where(a == b, np.float32(0), a - b)),
    partials=_share_partials,
)
logaddexp = Function(
    name="logaddexp",
    arity=2,
    single=logarithmic.logaddexp_single,
    double=logarithmic.logaddexp_double,
    native=jnp.logaddexp,
    partials=lambda _, a, b: [_share(a, b), _share(b, a)],
    writes_subnormals=True,
)
