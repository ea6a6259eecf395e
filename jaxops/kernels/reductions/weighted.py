"""Weighted means and covariances in float32 or wider, whose sums do not leave the range."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.core.primitives import over_leading_axes, primitive
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.fp.scaled import Scaled, by_parts, in_double
from jaxops.kernels.reductions.axes import MEDIUM, Axes, from_end, unit_scale, with_fast_path
from jaxops.kernels.reductions.overflow import is_near_underflow
from jaxops.kernels.reductions.sums import count, finite_total


def average(x: Array, weights: Array, axes: Axes) -> Array:
    """The weights have the rank and the dtype of `x`, and its length along the axes."""
    return _average(x, weights, axes=from_end(x, axes))


def _average_plain(x: Array, weights: Array, *, axes: Axes) -> Array:
    return (x * weights).sum(axes) / weights.sum(axes)


def _average_careful(x: Array, weights: Array, *, axes: Axes) -> Array:
    if x.real.dtype == np.float32:
        return _average_plain(in_double(x), in_double(weights), axes=axes).astype(x.dtype)
    shares = Scaled.of(weights)
    return ((Scaled.of(x) * shares).sum(axes) / shares.sum(axes)).astype(x.dtype)


def _average_fast(x: Array, weights: Array, *, axes: Axes) -> tuple[Array, Array]:
    info, moment, mass = jnp.finfo(x.dtype), (x * weights).sum(axes), weights.sum(axes)
    clear = abs(moment) > float(info.tiny / info.eps) * count(x, axes)
    return divide(moment, mass), clear & jnp.isfinite(moment) & jnp.isfinite(mass)


def _average_jvp(operands: Any, tangents: Any, *, axes: Axes) -> tuple[Array, Array]:
    (x, weights), (dx, dweights) = operands, tangents
    result = _average(x, weights, axes=axes)
    mass, shrink = finite_total(weights, tuple(axis % x.ndim for axis in axes))
    terms = [] if dx is None else [divide(weights * shrink, mass) * dx]
    if dweights is not None:  # a deviation may be above the largest float or below the least
        centre = jnp.expand_dims(result, axes)
        tiny = is_near_underflow(x) & is_near_underflow(centre)
        scale = jnp.where(tiny, 2.0**40, 0.5).astype(shrink.dtype)
        terms.append(divide(x * scale - centre * scale, mass) * (shrink / scale) * dweights)
    return result, sum(terms[1:], terms[0]).sum(axes)


_average = over_leading_axes(
    "average",
    _average_plain,
    cpu=with_fast_path(_average_careful, _average_fast, MEDIUM),
    jvp=_average_jvp,
)


def _gram_plain(rows: Array, weights: Array) -> Array:
    return rows @ (rows * weights).conj().T


def _gram_scaled(rows: Array, weights: Array) -> Array:
    """Each row is scaled to about 1, in two steps, of which any two have a product in range."""
    lighter, heavier = unit_scale(jnp.sqrt(abs(weights)))
    # An element counts for the scale only as much as its weight lets it.
    rows = by_parts(lambda x: x * jnp.where(weights == 0, 0, heavier), rows)
    weights = weights * lighter * lighter
    down, up = unit_scale(jnp.sqrt(jnp.minimum(abs(rows).sum(1), jnp.finfo(rows.dtype).max)))
    near_one = by_parts(lambda x: x * down[:, None] * down[:, None], rows)
    back = jnp.outer(up, up)
    return by_parts(lambda x: x * back * back, _gram_plain(near_one, weights))


def _gram_careful(rows: Array, weights: Array) -> Array:
    if rows.real.dtype == np.float32:
        return _gram_plain(in_double(rows), in_double(weights)).astype(rows.dtype)
    return _gram_scaled(rows, weights)


def _gram_fast(rows: Array, weights: Array) -> tuple[Array, Array]:
    """No inner product is larger than those on the diagonal."""
    info = jnp.finfo(rows.dtype)
    result = _gram_plain(rows, weights) if weights.ndim else rows @ rows.conj().T * weights
    squares = jnp.diagonal(result).real
    return result, (float(info.tiny / info.eps) * count(rows, (1,)) < squares) & (squares < np.inf)


def _gram_jvp(operands: Any, tangents: Any) -> tuple[Array, Array]:
    (rows, weights), (drows, dweights) = operands, tangents
    terms = [] if dweights is None else [(rows * dweights) @ rows.conj().T]
    if drows is not None:
        half = drows @ (rows * weights).conj().T
        terms.append(half + half.conj().T)
    return gram(rows, weights), sum(terms[1:], terms[0])


gram = primitive(
    "gram",
    _gram_plain,
    exact=_gram_scaled,
    cpu=with_fast_path(_gram_careful, _gram_fast),
    jvp=_gram_jvp,
)
"""The weighted inner products of the rows of a matrix. The weights are real."""
