"""The special functions and their derivatives."""

import math

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import Array, lax

from jaxops.kernels.bits import is_zero, rint, widen
from jaxops.kernels.exponential import exp, log, log1p
from jaxops.kernels.function import Function
from jaxops.kernels.polynomials import polynomial
from jaxops.kernels.powers import rsqrt
from jaxops.kernels.primitive import Kernel
from jaxops.kernels.real import bessel, gamma, logarithmic, normal
from jaxops.kernels.scaling import product
from jaxops.kernels.trigonometric import sin

_erf_slope = Function(
    name="erf_slope",
    single=normal.erf_slope_single,
    double=normal.erf_slope_double,
    native=lambda x: normal.SLOPE * jnp.exp(-x * x),
    partials=lambda y, x: [-2 * (jnp.clip(x, -30, 30) * y)],
)
erf = Function(
    name="erf",
    single=normal.erf_single,
    double=normal.erf_double,
    native=lax.erf,
    partials=lambda _, x: [_erf_slope(x)],
)
erfc = Function(
    name="erfc",
    single=normal.erfc_single,
    double=normal.erfc_double,
    native=lax.erfc,
    partials=lambda _, x: [-_erf_slope(x)],
    writes_subnormals=True,
)
ndtri = Function(
    name="ndtri",
    single=normal.ndtri_single,
    double=normal.ndtri_double,
    native=jax.scipy.special.ndtri,
    partials=lambda y, _: [math.sqrt(2 * math.pi) * exp(y * y / 2)],
)


def _trigamma(x: Array) -> Array:
    """JAX's, reflected for negative arguments, where its sum would skip the nearest poles."""
    negative = x < 0
    positive = lax.polygamma(jnp.ones_like(x), jnp.where(negative, 1 - x, x))
    sine = sin(np.pi * jnp.where(negative, x - rint(x), 0.5))
    return jnp.where(negative, (np.pi / sine) ** 2 - positive, positive)


digamma = Function(
    name="digamma",
    single=gamma.digamma_single,
    double=gamma.digamma_double,
    native=lax.digamma,
    partials=lambda _, x: [_trigamma(x)],
)
lgamma = Function(
    name="lgamma",
    single=gamma.lgamma_single,
    double=gamma.lgamma_double,
    native=lax.lgamma,
    partials=lambda _, x: [digamma(x)],
)


def _bessel_slope(order: int, x: Array) -> Array:
    """From the recurrence, or from Hankel's expansion where that cancels."""
    far, sign = abs(x) > 20, jnp.sign(x)
    near, large = jnp.where(far, 1, x), jnp.where(far, abs(x), 20)
    if order == 0:
        slope = i1e(near) - sign * i0e(near)
    else:
        small = abs(near) < 2.0**-20  # the removable singularity of i1e(x) / x
        safe = jnp.where(small, 1, near)
        ratio = jnp.where(small, exp(-abs(near)) * (0.5 + near * near / 16), i1e(safe) / safe)
        slope = i0e(near) - sign * i1e(near) - ratio
    terms, term = [], 1 / math.sqrt(2 * math.pi)
    for k in range(30):  # in 20/x, so that float32 holds each term
        terms.append(-(k + 0.5) * term)
        term *= ((2 * k + 1) ** 2 - 4 * order**2) / (160 * (k + 1))
    tail = polynomial(20 / large, terms) * rsqrt(large) / large
    return jnp.where(far, tail if order else sign * tail, slope)


i0e: Function = Function(
    name="i0e",
    single=bessel.i0e_single,
    double=bessel.i0e_double,
    native=lax.bessel_i0e,
    partials=lambda _, x: [_bessel_slope(0, x)],
)
i1e: Function = Function(
    name="i1e",
    single=bessel.i1e_single,
    double=bessel.i1e_double,
    native=lax.bessel_i1e,
    partials=lambda _, x: [_bessel_slope(1, x)],
    writes_subnormals=True,
)


def _times_log(name: str, logarithm: Function, single: Kernel, shift: float) -> Function:
    """`x * logarithm(y)`, which is zero wherever `x` is, unless `y` is NaN."""

    def unless_zero(x: Array, y: Array, value: Array) -> Array:
        return jnp.where(is_zero(x) & ~jnp.isnan(y), 0, value)

    def partials(_: Array, x: Array, y: Array) -> list[Array]:
        # Where a zero masks off a singular logarithm, it masks off the slopes too.
        safe = jnp.where(is_zero(x) & (y + shift <= 0), 1 - shift, y)
        return [logarithm(safe), x / (safe + shift)]

    return Function(
        name=name,
        arity=2,
        single=lambda x, y: unless_zero(x, y, widen(x) * single(y)),
        double=lambda x, y: unless_zero(x, y, product(x, logarithm.double(y))),
        native=lambda x, y: unless_zero(x, y, x * logarithm.native(y)),
        partials=partials,
        writes_subnormals=True,
    )


def _log1p_single(y: Array) -> Array:
    return jnp.where(abs(y) < 2.0**-29, widen(y), logarithmic.log1p_single(y))


xlogy = _times_log("xlogy", log, logarithmic.log_single, 0.0)
xlog1py = _times_log("xlog1py", log1p, _log1p_single, 1.0)
