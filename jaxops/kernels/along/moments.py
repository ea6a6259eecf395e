"""Means, variances and the logarithm of a sum of exponentials, in float32 or wider."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.kernels.along.forms import Axes, screened


def count(x: Array, axes: Axes, where: Array | None) -> Array:
    """How many elements each result has, as a float."""
    dtype = jnp.finfo(x.dtype).dtype
    if where is None:
        terms = length(x, axes)
        return jnp.asarray(float(terms) if isinstance(terms, int) else terms).astype(dtype)
    return (where | jnp.zeros_like(x, bool)).sum(axes).astype(dtype)


def over(total: Array, divisor: Array) -> Array:
    """A true division. XLA would multiply by the rounded reciprocal of a constant."""
    if jnp.iscomplexobj(total):
        return lax.complex(over(total.real, divisor), over(total.imag, divisor))
    return total / jnp.where(total != total, total, divisor)


def from_zero(total: Array, terms: int) -> Array:
    """A sum starts from +0, as in NumPy. XLA drops that if there is one term, which may be -0."""
    if terms != 1 or not jnp.issubdtype(total.dtype, jnp.inexact):
        return total
    if jnp.iscomplexobj(total):
        return lax.complex(from_zero(total.real, 1), from_zero(total.imag, 1))
    return total - lax.stop_gradient(jnp.where(total == 0, total, 0))


def length(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def mean(x: Array, axes: Axes, where: Array | None = None) -> Array:
    return over(from_zero(x.sum(axes, where=where), length(x, axes)), count(x, axes, where))


def squared_deviations(x: Array, axes: Axes, where: Array | None, centre: Array | None) -> Array:
    """The sum of the squared distances from `centre`, or else from the mean."""
    if jnp.iscomplexobj(x):
        real, imag = (None, None) if centre is None else (centre.real, centre.imag)
        parts = ((x.real, real), (x.imag, imag))
        return jnp.add(*(squared_deviations(part, axes, where, at) for part, at in parts))
    if centre is not None:
        return jnp.square(_masked(x - centre, where)).sum(axes)
    return _deviations(x, axes=axes) if where is None else _centred_twice(x, axes=axes, where=where)


def _masked(x: Array, where: Array | None) -> Array:
    return x if where is None else jnp.where(where, x, 0)


def _centred_twice(x: Array, *, axes: Axes, where: Array | None = None) -> Array:
    """A large mean's rounding error can exceed the spread. It is the mean of what is left."""
    terms = jnp.maximum(count(x, axes, where), 1)
    for _ in range(2):
        centre = over(x.sum(axes, where=where), terms)
        x = _masked(x - jnp.expand_dims(centre, axes), where)
    return jnp.square(x).sum(axes)


def _centred_once(x: Array, *, axes: Axes) -> tuple[Array, Array]:
    """Within 32 deviations of zero, the square of the mean's error is below the last place."""
    centre = x.mean(axes)
    total = jnp.square(x - jnp.expand_dims(centre, axes)).sum(axes)
    return total, jnp.square(centre / 32) * count(x, axes, None) < total


_deviations = screened("deviations", _centred_twice, _centred_once)


def variance(total: Array, terms: Array, correction: ArrayLike) -> Array:
    return over(total, jnp.maximum(terms - jnp.asarray(correction).astype(terms.dtype), 0))


def root(x: Array) -> Array:
    """The square root, with a slope of zero at zero, where a deviation has a corner."""
    return jnp.where(x == 0, 0, jnp.sqrt(jnp.where(x == 0, 1, x)))


def _shifted(x: Array, axes: Axes) -> tuple[Array, Array]:
    """The peak, and each element less it: zero at the peak, even if that is infinite."""
    peak = lax.stop_gradient(x).max(axes, initial=-jnp.inf, keepdims=True)
    return peak.squeeze(axes), jnp.where(jnp.isinf(peak) & (x == peak), 0, x - peak)


def _peaks_apart(x: Array, *, axes: Axes) -> Array:
    """The peak's own term is 1, beside which the digits of small terms would be lost."""
    peak, below = _shifted(x, axes)
    others = jnp.exp(below).sum(axes, where=below != 0)
    return peak + jnp.log1p(others + ((below == 0).sum(axes) - 1).astype(x.dtype))


def _all_together(x: Array, *, axes: Axes) -> tuple[Array, Array]:
    peak = x.max(axes, keepdims=True)
    result = peak.squeeze(axes) + jnp.log(jnp.exp(x - peak).sum(axes))
    return result, jnp.abs(result) >= 1


_log_sum = screened("logsumexp", _peaks_apart, _all_together)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def logsumexp(x: Array, axes: Axes) -> Array:
    return _log_sum(x, axes=axes)


@logsumexp.defjvp
def _softmax(axes: Axes, x: tuple[Array], dx: tuple[Array]) -> tuple[Array, Array]:
    """From the peak, since `exp(x - result)` would magnify the rounding of a large result."""
    terms = jnp.where(x[0] == -jnp.inf, 0, jnp.exp(_shifted(x[0], axes)[1]))
    total = terms.sum(axes)
    return logsumexp(x[0], axes), (terms * dx[0]).sum(axes) / jnp.where(total == 0, 1, total)
