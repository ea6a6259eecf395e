"""Normalizations. Statistics have float32 at least, which is all that `stash_type` may ask."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.frontends.onnx.ops.products import per_channel
from jaxops.frontends.onnx.ops.table import Flag, Ints, axis_of, op
from jaxops.frontends.onnx.values import convert
from jaxops.ops.elementwise.exp_log import pow, rsqrt, sqrt
from jaxops.ops.reductions import sums
from jaxops.ops.reductions.moments import mean


def _moments(x: Array, axes: Any) -> tuple[Array, Array, Array]:
    """The mean, the deviations from it, and the variance."""
    centre = mean(x, tuple(axes), keepdims=True)
    deviations = x - centre
    return centre, deviations, mean(deviations * deviations, tuple(axes), keepdims=True)


def _affine(x: Array, scale: Array, bias: Array) -> Array:
    return x * per_channel(scale, x.ndim) + per_channel(bias, x.ndim)


@op("LayerNormalization")
def layer_norm(
    x: Array, scale: Array, bias: Any = None, *, axis: int, epsilon: float, outputs: int
) -> Any:
    centre, deviations, variance = _moments(x, range(axis_of(axis, x.ndim), x.ndim))
    factor = rsqrt(variance + epsilon)
    y = deviations * factor * scale
    y = y if bias is None else y + bias
    return y if outputs == 1 else (y, convert(centre, np.float32), convert(factor, np.float32))


@op("RMSNormalization")
def rms_norm(x: Array, scale: Array, *, axis: int, epsilon: float) -> Array:
    axes = tuple(range(axis_of(axis, x.ndim), x.ndim))
    return x * rsqrt(mean(x * x, axes, keepdims=True) + epsilon) * scale


@op("InstanceNormalization")
def instance_norm(x: Array, scale: Array, bias: Array, *, epsilon: float) -> Array:
    _, deviations, variance = _moments(x, range(2, x.ndim))
    return _affine(deviations * rsqrt(variance + epsilon), scale, bias)


@op("GroupNormalization")
def group_norm(
    x: Array, scale: Array, bias: Array, *, epsilon: float, num_groups: int, version: int
) -> Array:
    groups = x.reshape(x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:])
    _, deviations, variance = _moments(groups, range(2, groups.ndim))
    y = deviations * rsqrt(variance + epsilon)
    if version < 21:  # which had a scale and a bias for each group, not for each channel
        return _affine(y, scale, bias).reshape(x.shape)
    return _affine(y.reshape(x.shape), scale, bias)


def _saves_statistics(node: Any, _: Any) -> str | None:
    if node["outputs"] > 1 and not node.get("training_mode"):
        return "with several outputs is implemented only for training_mode=1"
    return None


@op("BatchNormalization", objection=_saves_statistics)
def batch_norm(
    x: Array,
    scale: Array,
    bias: Array,
    centre: Array,
    variance: Array,
    *,
    epsilon: float,
    momentum: float,
    training_mode: Flag = 0,
) -> Any:
    if not training_mode:
        deviations = x - per_channel(centre, x.ndim)
        return _affine(deviations, scale * rsqrt(variance + epsilon), bias)
    new_centre, deviations, new_variance = _moments(x, (0, *range(2, x.ndim)))
    return (
        _affine(deviations * rsqrt(new_variance + epsilon), scale, bias),
        centre * momentum + new_centre.ravel() * (1 - momentum),
        variance * momentum + new_variance.ravel() * (1 - momentum),
    )


@op("MeanVarianceNormalization")
def mean_variance_norm(x: Array, *, axes: Ints, epsilon: float = 1e-9) -> Array:
    _, deviations, variance = _moments(x, axes or range(x.ndim))
    return deviations / (sqrt(variance) + epsilon)


@op("LpNormalization")
def lp_norm(x: Array, *, axis: int, p: Literal[1, 2]) -> Array:
    total = sums.sum(abs(x) if p == 1 else x * x, axis, keepdims=True)
    total = jnp.where(total == 0, 1, total)
    return x / (total if p == 1 else sqrt(total))


@op("LRN")
def local_response_norm(x: Array, *, alpha: float, beta: float, bias: float, size: int) -> Array:
    shape, pads = [1] * x.ndim, [(0, 0)] * x.ndim
    shape[1], pads[1] = size, ((size - 1) // 2, size // 2)
    totals = lax.reduce_window(x * x, 0.0, lax.add, shape, [1] * x.ndim, pads)
    return x / pow(bias + alpha / size * totals, beta)
