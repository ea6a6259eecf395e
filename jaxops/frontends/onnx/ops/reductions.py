"""Reductions, running totals and the largest elements."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.frontends.onnx.ops.elementwise import divide
from jaxops.frontends.onnx.ops.table import Flag, Ints, axis_of, op, scalar, vector
from jaxops.frontends.onnx.values import convert, is_float
from jaxops.kernels.reductions.norms import norm
from jaxops.ops.elementwise.exp_log import log
from jaxops.ops.reductions import extrema, moments, scans, sorting, sums

Axes = tuple[int, ...]


def _reduction(name: str, function: Callable[[Array, Axes], Array], integers: Any = None) -> None:
    """Enter `function` of an array and its axes. It computes on integers in the type `integers`."""

    @op(name, static=(1,))
    def rule(
        x: Array, axes: Ints | None = None, *, keepdims: Flag, noop_with_empty_axes: Flag = 0
    ) -> Array:
        given = () if axes is None else vector(axes)
        chosen = given if given or noop_with_empty_axes else range(x.ndim)
        reduced = tuple(sorted({axis_of(axis, x.ndim) for axis in chosen}))
        wide = integers is not None and not is_float(x.dtype)
        with jax.enable_x64(jax.enable_x64.value or wide):
            result = convert(function(convert(x, integers) if wide else x, reduced), x.dtype)
        return jnp.expand_dims(result, reduced) if keepdims else result


def limits(dtype: Any) -> tuple[Any, Any]:
    """The least and the greatest value of a type."""
    if is_float(dtype) or dtype == np.bool_:
        return (False, True) if dtype == np.bool_ else (-math.inf, math.inf)
    return dtype.type(jnp.iinfo(dtype).min), dtype.type(jnp.iinfo(dtype).max)


def _sum(x: Array, axes: Axes) -> Array:
    return sums.sum(x, axes, promote_integers=False)


def _mean(x: Array, axes: Axes) -> Array:
    if is_float(x.dtype):
        return moments.mean(x, axes)
    return divide(_sum(x, axes), max(math.prod(x.shape[axis] for axis in axes), 1))


def _max(x: Array, axes: Axes) -> Array:
    return extrema.max(x, axes, initial=None if x.size else limits(x.dtype)[0])


def _min(x: Array, axes: Axes) -> Array:
    return extrema.min(x, axes, initial=None if x.size else limits(x.dtype)[1])


_reduction("ReduceSum", _sum)
_reduction("ReduceProd", lambda x, axes: sums.prod(x, axes, promote_integers=False))
_reduction("ReduceMean", _mean, np.int64)
_reduction("ReduceMax", _max)
_reduction("ReduceMin", _min)
_reduction("ReduceL1", lambda x, axes: _sum(abs(x), axes))
_reduction("ReduceL2", lambda x, axes: norm(x, axes=axes, p=2.0), np.float64)
_reduction("ReduceSumSquare", lambda x, axes: _sum(x * x, axes))
_reduction("ReduceLogSum", lambda x, axes: log(_sum(x, axes)), np.float64)
_reduction("ReduceLogSumExp", moments.logsumexp, np.float64)


def _position(name: str, function: Callable[..., Array]) -> None:
    @op(name)
    def rule(x: Array, *, axis: int, keepdims: Flag, select_last_index: Flag = 0) -> Array:
        if select_last_index:
            return x.shape[axis] - 1 - function(jnp.flip(x, axis), axis, keepdims=bool(keepdims))
        return function(x, axis, keepdims=bool(keepdims))


_position("ArgMax", extrema.argmax)
_position("ArgMin", extrema.argmin)


def _running(name: str, function: Callable[..., Array], identity: int) -> None:
    @op(name, static=(1,))
    def rule(x: Array, axis: Any, *, exclusive: Flag, reverse: Flag) -> Array:
        axis = axis_of(scalar(axis), x.ndim)
        x = jnp.flip(x, axis) if reverse else x
        if exclusive:
            shift = [(1, -1, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
            x = lax.pad(x, jnp.array(identity, x.dtype), shift)
        totals = function(x, axis, x.dtype)
        return jnp.flip(totals, axis) if reverse else totals


_running("CumSum", scans.cumsum, 0)
_running("CumProd", scans.cumprod, 1)
op("LogCumSumExp")(lambda x, *, axis: scans.logcumsumexp(x, axis_of(axis, x.ndim)))


@op("TopK", static=(1,))
def top_k(x: Array, k: Any, *, axis: int, largest: Flag = 1, sorted: Flag = 1) -> tuple[Array, ...]:
    """Without `sorted` any order will do, so they are always sorted."""
    return tuple(sorting.top_k(x, scalar(k), axis=axis, mode="largest" if largest else "smallest"))
