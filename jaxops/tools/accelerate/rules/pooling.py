"""Pooling and its gradient, as arithmetic on shifted slices. XLA visits each window in a loop."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.fp.workarounds import computed_once, materialize
from jaxops.kernels.reductions.axes import in_pairs, unsigned_zeros
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule

WIDEST = 32
"""The most slices along one axis, or for the gradient of a maximum, in a whole window."""
LEAST = 2**11
_IN_ONE_PASS = 9

_POOLS = {
    "reduce_window_sum": (lax.add, 0),
    "reduce_window_max": (lax.max, -np.inf),
    "reduce_window_min": (lax.min, np.inf),
}


def _obstacle(node: Node, slices: int) -> str | None:
    if str(node.results[0].dtype) not in dtypes.FLOATS:
        return NO_KERNEL
    if min(x.size for x in (*node.operands, *node.results)) < LEAST:
        return TOO_SMALL
    return "its window is too large" if slices > WIDEST else None


@rule("pool", *_POOLS)
def pool(node: Node) -> Rewrite | str:
    params, shape = node.params, node.results[0].shape
    sizes, strides = params["window_dimensions"], params["window_strides"]
    if obstacle := _obstacle(node, max(sizes, default=0)):
        return obstacle
    combine, identity = _POOLS[node.name]

    def kernel(x: Array) -> list[Array]:
        widths = zip(params["padding"], params["base_dilation"], strict=True)
        x = _padded(x, identity, [(*pair, gap - 1) for pair, gap in widths])
        # A window is a box, so the axes are pooled in turn.
        for axis, gap in enumerate(params["window_dilation"]):
            starts = range(0, sizes[axis] * gap, gap)
            x = in_pairs(combine, [_every(x, axis, i, strides[axis], shape[axis]) for i in starts])
            if sizes[axis] > 1 and math.prod(sizes) > _IN_ONE_PASS:
                x = materialize(x)
        return [computed_once(unsigned_zeros(x) if combine is lax.add else x)]

    return Rewrite("shifted slices in place of a loop over each window", kernel)


@rule("pool", "select_and_scatter_add")
def gradient_of_max_pool(node: Node) -> Rewrite | str:
    params = node.params
    sizes, strides = params["window_dimensions"], params["window_strides"]
    if obstacle := _obstacle(node, math.prod(sizes)):
        return obstacle
    keeps, padding = params["select_prim"].bind, params["padding"]
    identity = -np.inf if params["select_prim"] is lax.ge_p else np.inf

    def kernel(cotangent: Array, x: Array) -> list[Array]:
        x = _padded(x, identity, [(*pair, 0) for pair in padding])
        best, *rest = _elements(x, sizes, strides, cotangent.shape)
        winner = jnp.zeros(best.shape, np.int32)
        for i, element in enumerate(rest, 1):
            kept = keeps(best, element)
            best, winner = jnp.where(kept, best, element), jnp.where(kept, winner, i)
        total = _spread(materialize(cotangent), materialize(winner), sizes, strides)
        ends = zip(padding, total.shape, node.results[0].shape, strict=True)
        widths = [(-low, wanted + low - length, 0) for (low, _), length, wanted in ends]
        return [_padded(total, 0, widths)]

    return Rewrite("comparisons of slices in place of a scatter", kernel)


def _padded(x: Array, value: float, widths: Sequence[Any]) -> Array:
    return materialize(lax.pad(x, x.dtype.type(value), widths) if any(map(any, widths)) else x)


def _every(x: Array, axis: int, start: int, stride: int, count: int) -> Array:
    return lax.slice_in_dim(x, start, start + stride * (count - 1) + 1, stride, axis)


def _elements(x: Array, sizes: Any, strides: Any, shape: Sequence[int]) -> Iterator[Array]:
    """For each place in a window, that element of every window."""
    for offset in itertools.product(*map(range, sizes)):
        ends = [i + s * (n - 1) + 1 for i, s, n in zip(offset, strides, shape, strict=True)]
        yield lax.slice(x, offset, ends, strides)


def _spread(values: Array, winner: Array, sizes: Sequence[int], strides: Sequence[int]) -> Array:
    """Each window's value, added to its winner's place.

    The result is a grid of tiles of one stride each. A window covers a few tiles, so each tile
    collects from the windows that start on it or shortly before it.
    """
    spans = [-(-size // stride) for size, stride in zip(sizes, strides, strict=True)]
    numbers = np.arange(math.prod(sizes), dtype=np.int32).reshape(sizes)
    spare = [(0, span * s - size) for span, s, size in zip(spans, strides, sizes, strict=True)]
    numbers = np.pad(numbers, spare, constant_values=-1)
    grid = [n + span - 1 for n, span in zip(values.shape, spans, strict=True)]
    if max(spans) > 1:
        margins = [(span - 1, span - 1) for span in spans]
        values, winner = (materialize(jnp.pad(x, margins)) for x in (values, winner))
    terms, inner = [], range(1, 2 * values.ndim, 2)
    for tile in itertools.product(*map(range, spans)):
        starts = [span - 1 - i for span, i in zip(spans, tile, strict=True)]
        shifted = (lax.slice(x, starts, np.add(starts, grid).tolist()) for x in (values, winner))
        value, chosen = (jnp.expand_dims(x, inner) for x in shifted)
        here = numbers[tuple(slice(i * s, i * s + s) for i, s in zip(tile, strides, strict=True))]
        terms.append(jnp.where(chosen == np.expand_dims(here, [i - 1 for i in inner]), value, 0))
    return materialize(in_pairs(lax.add, terms)).reshape(np.multiply(grid, strides))
