"""Reductions of arrays that have a short axis, such as the three coordinates of a point.

XLA stores the operand of a reduction, and vectorises along its last axis. Taken apart along the
short axis, the work fuses with the ops that compute the operand, and vectorises along a long one.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.fp.workarounds import computed_once
from jaxops.kernels.reductions.axes import SHORT, in_pairs, unsigned_zeros
from jaxops.tools.accelerate.producers import Producers, Window
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, Value, rule

FEW = 4
"""The most columns that are reduced one by one."""
LEAST = 2**12
"""The size from which XLA hands a reduction to its library, which is slow on short axes."""
_COPIES = 256
"""The most ops that a rewrite may repeat, which bounds the time to compile it."""

Combine = Callable[[Array, Array], Array]
COMBINE: dict[str, Combine] = {
    "reduce_sum": lax.add,
    "reduce_prod": lax.mul,
    "reduce_max": lax.max,
    "reduce_min": lax.min,
    "reduce_and": lax.bitwise_and,
    "reduce_or": lax.bitwise_or,
}


def _applies(node: Node) -> bool:
    (x,) = node.operands
    return x.size >= LEAST and str(x.dtype) in dtypes.REALS


@rule("reduce", *COMBINE)
def over_short_axes(node: Node) -> Rewrite | None:
    (x,), axes = node.operands, [int(axis) for axis in node.params["axes"]]
    count = math.prod(x.shape[axis] for axis in axes)
    if not (_applies(node) and 1 < count <= SHORT):
        return None
    producers = operand_of(node, axes, count)

    def kernel(*leaves: Array) -> list[Array]:
        terms = [_widened(term) for term in map(producers.parts(leaves), places(x, axes))]
        total = in_pairs(COMBINE[node.name], terms).squeeze(axes)
        if node.name == "reduce_sum" and total.dtype.kind == "f":
            total = unsigned_zeros(total)
        return [computed_once(total)]

    reason = f"{count} terms, fused with the ops before them"
    return fused(reason, kernel, producers)


@rule("reduce", *COMBINE)
def of_few_columns(node: Node) -> Rewrite | None:
    (x,), axes = node.operands, tuple(node.params["axes"])
    last = x.ndim - 1
    if not (_applies(node) and axes and last not in axes and 1 < x.shape[last] <= FEW):
        return None
    producers = operand_of(node, [last], x.shape[last])
    stored = any(leaf.size >= x.size for leaf in producers.leaves)
    if stored or x.size < x.shape[last] * LEAST or dtypes.is_half(x.dtype):
        return None

    def kernel(*leaves: Array) -> list[Array]:
        reduce, columns = getattr(lax, node.name), map(producers.parts(leaves), places(x, [last]))
        return [jnp.stack([reduce(column.squeeze(last), axes) for column in columns], -1)]

    reason = f"{x.shape[last]} columns, each along its length"
    return fused(reason, kernel, producers)


def operand_of(node: Node, axes: Sequence[int], count: int) -> Producers:
    """What is repeated for each of `count` parts of the operand."""
    return Producers(node.operands[0], axes, _COPIES // count)


def fused(reason: str, kernel: Callable[..., list[Array]], producers: Producers) -> Rewrite | None:
    if producers.has_bfloat16 and producers.root.dtype.kind == "f":
        return None  # XLA's library would skip the roundings before the operand is widened
    return Rewrite(reason, kernel, producers.leaves, widens=False, stored=producers.stored)


def places(x: Value, axes: Sequence[int]) -> list[Window]:
    """A part for each index along the axes."""
    indices = itertools.product(*(range(x.shape[axis]) for axis in axes))
    return [{axis: (i, 1) for axis, i in zip(axes, index, strict=True)} for index in indices]


def _widened(x: Array) -> Array:
    return x.astype(jnp.float32) if dtypes.is_half(x.dtype) else x
