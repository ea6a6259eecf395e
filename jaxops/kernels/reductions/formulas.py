"""CANN's formulas of several steps, most of which end in a sum. Each is rounded once."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxops.core.primitives import primitive
from jaxops.kernels.exact.arithmetic import add, divide
from jaxops.kernels.exact.casts import upcast_half
from jaxops.kernels.exact.comparisons import less, less_equal, maximum
from jaxops.kernels.exact.fused import rounded_once, times
from jaxops.kernels.exact.logic import select
from jaxops.kernels.fp.workarounds import sum_from_zero
from jaxops.kernels.math.exp import exp
from jaxops.kernels.math.log import log
from jaxops.kernels.math.power import CONSTANT_EXPONENTS, constant_power, power
from jaxops.kernels.math.roots import rsqrt, sqrt
from jaxops.kernels.reductions.axes import Axes
from jaxops.kernels.reductions.moments import variance
from jaxops.kernels.reductions.overflow import normaliser
from jaxops.kernels.reductions.sums import finite_total, total


def _affine_power(x: Array, scale: Array, shift: Array, *, exponent: float) -> Array:
    base = add(times(x, scale), shift)
    if exponent == 0.5:  # which CANN makes NaN at -inf, where `pow` is infinite
        return sqrt(base)
    if exponent in CONSTANT_EXPONENTS:
        return constant_power(base, exponent)
    return base if exponent == 1 else power(base, jnp.asarray(exponent, base.dtype))


def _clipping_norm_plain(*operands: Array) -> Array:
    """For the gradient: a rounded root could tie with the limit, and that of an unused 0 is NaN."""
    x, least, stand_in, limit = map(upcast_half, operands)
    root = sqrt(jnp.where(x > least, x, jnp.where(x <= least, 1, stand_in)))
    return maximum(jnp.where(x <= least, x, root), limit).astype(operands[0].dtype)


def _clipping_norm_exact(x: Array, least: Array, stand_in: Array, limit: Array) -> Array:
    """The roots come first: that of a choice between constants would flush them."""
    root = select(less(least, x), sqrt(x), sqrt(stand_in))
    return maximum(select(less_equal(x, least), x, root), limit)


def _divergence(x: Array, target: Array, *, reduction: str, log_target: bool) -> Array:
    """As in CANN's kernel, only the logarithm of a target of 0 is masked."""
    if log_target:
        terms = exp(target) * (target - x)
    else:
        terms = target * (log(jnp.where(target == 0, 1, target)) - x)
    if reduction == "none":
        return terms
    count: Any = {"sum": 1, "mean": terms.size, "batchmean": (*terms.shape, 1)[0]}[reduction]
    count = float(count) if isinstance(count, int) else count  # or it is symbolic
    whole, shrink = (x.squeeze() for x in finite_total(terms, tuple(range(terms.ndim))))
    return divide(divide(whole, jnp.asarray(count).astype(terms.dtype)), shrink)


def _spread(
    x: Array, mean: Array, *epsilon: Array, axes: Axes, correction: int, root: bool
) -> Array:
    """With `epsilon`, the reciprocal of the root of the variance plus that."""
    if not epsilon:
        return variance(x, axes, jnp.asarray(correction), None, mean, root, False)
    # Near 1, where neither the variance nor the cube in the derivative leaves the range.
    halves, zero = x / 2 - mean / 2, jnp.zeros((), x.dtype)
    scale = normaliser(abs(halves).sum(axes, keepdims=True) + jnp.sqrt(abs(epsilon[0])))
    found = variance(halves * scale, axes, jnp.asarray(correction), None, zero, False, False)
    scale = scale.squeeze(axes)
    return rsqrt(4 * found + epsilon[0] * scale * scale) * scale


def _log_sum(x: Array, *, axes: Axes) -> Array:
    whole, shrink = finite_total(x, axes)
    return (log(whole) - jnp.log(shrink)).squeeze(axes)


def _weighted_mean(x: Array, count: Array, count_sum: Array, *, axes: Axes) -> Array:
    return total(x * divide(count, count_sum), axes)


def _log_determinant(x: Array) -> Array:
    sign, logarithm = jnp.linalg.slogdet(x)
    return logarithm + jnp.log(sign)


def _group_sums(rows: Array, groups: Array, *, count: Any) -> Array:
    sums = jnp.zeros((count, *rows.shape[1:]), rows.dtype).at[groups].add(rows, mode="drop")
    return sum_from_zero(sums[None], (0,))


affine_power = rounded_once("affine_power", _affine_power)
clipping_norm = primitive("clipping_norm", _clipping_norm_plain, exact=_clipping_norm_exact)
divergence = rounded_once("divergence", _divergence)
spread = rounded_once("spread", _spread)
weighted_mean = rounded_once("weighted_mean", _weighted_mean)
log_sum = rounded_once("log_sum", _log_sum)
log_determinant = rounded_once("log_determinant", _log_determinant)
group_sums = rounded_once("group_sums", _group_sums)
moving_average = rounded_once("moving_average", lambda x, y, beta: beta * x + (1 - beta) * y)
half_quotient = rounded_once("half_quotient", lambda x, y: divide(*jnp.broadcast_arrays(x, y)) / 2)
tanh_gradient = rounded_once("tanh_gradient", lambda y, dy: (1 - y) * (1 + y) * dy)
