"""The one form that every `conv_general_dilated` is brought to, gradients included.

    x: [inputs, batch, *size, groups]
    w: [inputs, outputs, *taps, groups]
    y: [outputs, batch, *length, groups]

Feature groups and batch groups are the same thing here. The channels of a group come first, so
that with few of them the innermost loop runs over the groups, or over a row if there is one group.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


@dataclass(frozen=True)
class Axis:
    """Along one axis, tap `k` of output `p` reads place `p * stride + k * dilation - low`.

    The input's elements are `spacing` places apart, and every other place holds zero.
    """

    size: int
    taps: int
    length: int
    low: int
    stride: int
    dilation: int
    spacing: int

    @property
    def high(self) -> int:
        """The padding after the input that the last output needs. Negative to crop."""
        last = (self.length - 1) * self.stride + (self.taps - 1) * self.dilation
        return last - self.low - (self.size - 1) * self.spacing


@dataclass(frozen=True)
class Convolution:
    """The shape of a convolution. `inputs` and `outputs` count the channels of one group."""

    batch: int
    groups: int
    inputs: int
    outputs: int
    axes: tuple[Axis, ...]

    @property
    def taps(self) -> tuple[int, ...]:
        return tuple(axis.taps for axis in self.axes)

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(axis.length for axis in self.axes)

    @property
    def terms(self) -> int:
        """How many products make one element of the result."""
        return self.inputs * math.prod(self.taps)

    @property
    def results(self) -> int:
        """How many elements the result has."""
        return self.outputs * self.batch * math.prod(self.lengths) * self.groups

    @property
    def products(self) -> int:
        """How many products there are in all, counting those with a zero that was added."""
        return self.results * self.terms

    @property
    def planar(self) -> bool:
        """Whether the kernel extends along more than one axis."""
        return sum(taps > 1 for taps in self.taps) > 1

    @property
    def padded(self) -> bool:
        """Whether a tap reads past an end of the input."""
        return any(max(axis.low, axis.high) > 0 for axis in self.axes)

    @property
    def spaced(self) -> bool:
        """Whether there are zeros between the input's elements, as in a transposed convolution."""
        return any(axis.spacing > 1 for axis in self.axes)


Method = Callable[[Convolution, Array, Array], Array]


def describe(
    lhs: Sequence[int], rhs: Sequence[int], result: Sequence[int], params: Mapping[str, Any]
) -> Convolution:
    """The convolution of an equation, from its three shapes and its parameters."""
    lhs, rhs, result = (
        [shape[i] for i in order]
        for shape, order in zip((lhs, rhs, result), params["dimension_numbers"], strict=True)
    )
    groups = params["feature_group_count"] * params["batch_group_count"]
    lows = [low for low, _ in params["padding"]]
    steps = params["window_strides"], params["rhs_dilation"], params["lhs_dilation"]
    axes = map(Axis, lhs[2:], rhs[2:], result[2:], lows, *steps)
    return Convolution(result[0], groups, rhs[1], rhs[0] // groups, tuple(axes))


def apply(
    method: Method, conv: Convolution, params: Mapping[str, Any], lhs: Array, rhs: Array
) -> Array:
    """The result of an equation, in its own layout, by a method of the normal form."""
    lhs_order, rhs_order, result_order = params["dimension_numbers"]
    batch, features, *spatial = lhs_order
    grouped = batch if params["batch_group_count"] > 1 else features
    x = _groups_last(conv, lhs, grouped, (features, batch, *spatial))
    outputs, inputs, *spatial = rhs_order
    y = method(conv, x, _groups_last(conv, rhs, outputs, (inputs, outputs, *spatial)))
    # The groups join the outputs where these lie in the result, so that the reshape moves nothing.
    y = jnp.moveaxis(y, (1, 0, *range(2, y.ndim - 1)), result_order)
    features = result_order[1]
    y = jnp.moveaxis(y, -1, features)
    return lax.collapse(y, features, features + 2)


def _groups_last(conv: Convolution, x: Array, axis: int, order: Sequence[int]) -> Array:
    """`x.transpose(order)`, with the groups split off `axis` as a further, last axis."""
    x = x.reshape(*x.shape[:axis], conv.groups, -1, *x.shape[axis + 1 :])
    return x.transpose(*(i + (i >= axis) for i in order), axis)


def padded(conv: Convolution, x: Array) -> Array:
    """The input with all of its zeros, from the first place that is read to the last."""
    spatial = [(axis.low, axis.high, axis.spacing - 1) for axis in conv.axes]
    return lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), (0, 0, 0), *spatial, (0, 0, 0)])


def by_groups(method: Method, conv: Convolution, x: Array, w: Array) -> Array:
    """`conv` with the groups as the outermost loop, which saves NCHW arrays two transposes."""
    one = partial(method, replace(conv, groups=1))
    y = jax.vmap(one)(jnp.moveaxis(x, -1, 0)[..., None], jnp.moveaxis(w, -1, 0)[..., None])
    return jnp.moveaxis(y[..., 0], 0, -1)
