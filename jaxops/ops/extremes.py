"""The greatest and least elements over axes, and their positions."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxops import dtypes
from jaxops.kernels.along import extrema as kernels
from jaxops.kernels.along.forms import Axes, widened
from jaxops.kernels.bits import cast
from jaxops.ops import axis_references as references
from jaxops.ops.axes import (
    Axis,
    axis_or_flat,
    finished,
    jit_reduction,
    mask,
    operand,
    reduced,
    scalar,
)
from jaxops.ops.record import Op, directly

VALUES = (directly, lambda f, x: f(x, 0), lambda f, x: f(x, -1, initial=1, where=x.real != 2))
POSITIONS = (directly, lambda f, x: f(x, 0), lambda f, x: f(x, axis=-1, keepdims=True))


def index(_: np.dtype) -> np.dtype:
    return np.dtype(np.int64)


@Op(
    cann="reduce_max",
    reference=references.extremum(np.maximum),
    examples=VALUES,
    aliases=("amax",),
    elementwise=False,
)
@jit_reduction("out_sharding", "reduction_order")
def max(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    *,
    out_sharding: Any = None,
    reduction_order: Any = None,
) -> Array:
    """The greatest element over the axes, or NaN if there is one. Ties share the gradient.

    No order of reduction changes the result, so `reduction_order` has no effect.

    >>> jaxops.max(jnp.array([-0.0, 2e-40, 1e-40]))
    Array(2.e-40, dtype=float32)
    """
    result, axes = _extremum("max", operand("max", a, out), axis, initial, where)
    return finished(result, axes, keepdims, out_sharding)


@Op(
    cann="reduce_min",
    reference=references.extremum(np.minimum),
    examples=VALUES,
    aliases=("amin",),
    elementwise=False,
)
@jit_reduction()
def min(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """The least element over the axes, or NaN if there is one. Ties share the gradient.

    >>> jaxops.min(jnp.array([0.0, -0.0, 1e-40]))
    Array(-0., dtype=float32)
    """
    return finished(*_extremum("min", operand("min", a, out), axis, initial, where), keepdims)


def _extremum(op: str, x: Array, axis: Axis, initial: Any, where: Any) -> tuple[Array, Axes]:
    axes, least = reduced(op, x, axis), op == "min"
    if initial is None:
        if where is not None:
            raise ValueError(f"{op}: `where` may leave no element. Give `initial` too.")
        _check_filled(op, x, axes, "Give `initial`.")
        return kernels.extremum(x, axes, least), axes
    result = kernels.extremum(widened(x), axes, least, mask(op, x, where))
    pair = jnp.broadcast_arrays(result, widened(scalar(op, initial, x.dtype)))
    return cast(kernels.extremum(jnp.stack(pair), (0,), least), x.dtype), axes


def _check_filled(op: str, x: Array, axes: Axes, remedy: str) -> None:
    if 0 in [x.shape[axis] for axis in axes]:
        raise ValueError(f"{op}: an axis to reduce is empty in the shape {x.shape}. {remedy}")


@Op(
    cann="arg_max_v2",
    reference=references.ordered(np.argmax),
    takes=dtypes.REALS,
    result=index,
    examples=POSITIONS,
    elementwise=False,
)
@jit_reduction()
def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The index of the first NaN, or else of the first greatest element.

    >>> jaxops.argmax(jnp.array([0.0, 1e-40, 1e-40]))
    Array(1, dtype=int32)
    """
    return _position("argmax", operand("argmax", a, out), axis, keepdims)


@Op(
    cann="arg_min",
    reference=references.ordered(np.argmin),
    takes=dtypes.REALS,
    result=index,
    examples=POSITIONS,
    elementwise=False,
)
@jit_reduction()
def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The index of the first NaN, or else of the first least element.

    >>> jaxops.argmin(jnp.array([[3, 1], [2, 2]]), axis=1)
    Array([1, 0], dtype=int32)
    """
    return _position("argmin", operand("argmin", a, out), axis, keepdims)


def _position(op: str, x: Array, axis: Axis, keepdims: bool | None) -> Array:
    axes = reduced(op, x, axis)
    if axis is not None and len(axes) != 1:
        raise TypeError(f"{op}: axis is {axis}. Give one axis, or None for the flattened array.")
    _check_filled(op, x, axes, "There is no index to give, so test the size first.")
    found = kernels.position(
        *axis_or_flat(op, x, None if axis is None else axes[0]), op == "argmin"
    )
    return finished(found.astype(int), axes, keepdims)
