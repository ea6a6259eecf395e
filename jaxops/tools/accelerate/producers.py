"""The ops that compute a value, replayed on a part of it so that the whole is never stored."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.jaxpr.primitives import group
from jaxops.kernels.fp.workarounds import materialize
from jaxops.tools.accelerate.graph import Node, Value

Window = Mapping[int, tuple[Any, int]]
"""The start and length of a part, by axis. An axis that is left out is taken whole."""
Part = Callable[[Value, Window], Array]

_TRANSCENDENTAL = 16
_REUSED = 2**12
"""The size of a broadcast from which a strided operand is worth copying first."""


class Producers:
    def __init__(self, root: Value, axes: Sequence[int], most: int, static: bool = True) -> None:
        """For parts along `axes`. `static` if each start is a Python int.

        If there are more than `most` ops, the root is stored: LLVM leaves a very long loop scalar.
        """
        self.root, self._static = root, static
        self.nodes: dict[Node, None] = {}
        pending, reached, cost = {root: frozenset(axes)}, {}, 0
        while pending and cost <= most:
            # Readers come first, so that it is known whether they are all replayed.
            value = max(pending, key=lambda x: x.producer.position if x.producer else -1)
            cut = reached[value] = pending.pop(value)
            node = value.producer
            if node and cut and self._replays(node, cut):
                self.nodes[node] = None
                cost += _cost(node)
                for x, inner in _windows(node, dict.fromkeys(cut, (0, 1))):
                    pending[x] = pending.get(x, frozenset()) | frozenset(inner)
        computed = (x for x in reached if x.producer and x is not root)
        self.has_bfloat16 = any(x.dtype == jnp.bfloat16 for x in computed)
        if cost > most:
            self.nodes, reached = {}, {root: frozenset()}
        self.leaves = [x for x in reached if x.producer not in self.nodes]
        """The values that are read as they are stored."""
        self.stored = [x for x in self.leaves if cost > most or _must_be_stored(x)]

    def _replays(self, node: Node, axes: frozenset[int]) -> bool:
        (value, *others) = node.results
        if others or node.replacement or value.known.constant or not _can_cut(node, axes):
            return False
        if node.name in group("joins") and not self._static:
            return False
        if _is_compared(value):
            return False
        elsewhere = [each for each in value.readers if each not in self.nodes]
        if len(elsewhere) + value.escapes == (value is self.root):
            return True
        # XLA repeats a cheap op in each fusion that reads it. Anything else is stored anyway.
        cheap = node.name not in group("never_repeated")
        return cheap and not value.escapes and all(map(_fuses, elsewhere))

    def parts(self, leaves: Sequence[Array]) -> Callable[[Window], Array]:
        """From the leaves' arrays, a function that computes a part of the root."""
        arrays, done = dict(zip(self.leaves, leaves, strict=True)), {}

        def part(value: Value, window: Window) -> Array:
            key = value, *((axis, _key(at), n) for axis, (at, n) in sorted(window.items()))
            if key not in done:
                if value.producer in self.nodes:
                    found = _replayed(value.producer, window, part)
                else:
                    found = _cut(arrays[value], window)
                    if window and found.size > 1 and self._is_reused(value):
                        found = materialize(found)
                done[key] = found, window  # which keeps a traced start, and so its id, alive
            return done[key][0]

        return lambda window: part(self.root, window)

    def _is_reused(self, leaf: Value) -> bool:
        return self.root.size >= max(_REUSED, 16 * leaf.size)


def _is_compared(value: Value) -> bool:
    """Whether both a maximum or minimum and another op read these floats.

    The extreme is then compared with them or subtracted from them, so all must see one rounding.
    Computed twice, they might have a fused multiply-add only once.
    """
    shared = jnp.issubdtype(value.dtype, jnp.floating) and not value.only_reader
    return shared and any(node.name in group("extremes") for node in value.readers)


def _must_be_stored(leaf: Value) -> bool:
    node = leaf.producer
    if node is None or leaf.known.constant:
        return False
    return (node.elementwise and _is_compared(leaf)) or node.name == "transpose"


def _cost(node: Node) -> int:
    """Roughly its instructions. A view has none."""
    if node.name in group("never_repeated") and node.name not in ("div", "sqrt", "gather"):
        return _TRANSCENDENTAL
    return int(node.name not in group("views", "joins"))


def _key(start: Any) -> Any:
    return start if isinstance(start, int) else (id(start),)


def _fuses(node: Node) -> bool:
    return (
        node.elementwise or node.name in group("views", "joins") or node.name.startswith("reduce_")
    )


def _can_cut(node: Node, axes: frozenset[int]) -> bool:
    params = node.params
    if node.name == "gather":
        return axes.isdisjoint(params["dimension_numbers"].offset_dims)
    if node.name == "transpose":  # unless the innermost loop would no longer read neighbours
        kept = [i for axis, i in enumerate(params["permutation"]) if axis not in axes]
        return kept[-1:] == sorted(kept)[-1:]
    if node.name in ("reshape", "squeeze"):
        before, after = ([n for n in x.shape if n != 1] for x in (node.operands[0], *node.results))
        return before == after and params.get("dimensions" * (node.name == "reshape")) is None
    plain = node.elementwise and params.get("sharding") is None
    return plain or node.name in group("views", "joins")


def _windows(node: Node, window: Window) -> list[tuple[Value, Window]]:
    """Each operand, and what a part of the result reads of it."""
    params, result = node.params, node.results[0]

    def through(x: Value, axes: Sequence[int | None]) -> tuple[Value, Window]:
        """`axes` gives, for each axis of `x`, that of the result."""
        pairs = ((i, axis) for i, axis in enumerate(axes) if x.shape[i] != 1)
        return x, {i: window[axis] for i, axis in pairs if axis is not None and axis in window}

    x = node.operands[0]
    match node.name:
        case "broadcast_in_dim":
            return [through(x, params["broadcast_dimensions"])]
        case "transpose":
            return [through(x, [params["permutation"].index(i) for i in range(x.ndim)])]
        case "reshape" | "squeeze":
            long = (axis for axis, n in enumerate(result.shape) if n != 1)
            return [through(x, [None if n == 1 else next(long) for n in x.shape])]
        case "stack":
            others = [axis for axis in range(result.ndim) if axis != params["axis"]]
            return [through(x, others) for x in node.operands]
        case "gather":
            numbers = params["dimension_numbers"]
            batch = [axis for axis in range(result.ndim) if axis not in numbers.offset_dims]
            shared = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims)  # noqa: B905
            paired = {i: batch[j] for i, j in shared}
            return [through(x, [*map(paired.get, range(x.ndim))]), through(node.operands[1], batch)]
    return [through(x, range(x.ndim)) for x in node.operands]


def _replayed(node: Node, window: Window, part: Part) -> Array:
    shape = [window[i][1] if i in window else n for i, n in enumerate(node.results[0].shape)]
    params = node.params
    if node.name in group("joins"):
        return _joined(node, window, part)
    operands = list(itertools.starmap(part, _windows(node, window)))
    match node.name:
        case "broadcast_in_dim":
            return lax.broadcast_in_dim(operands[0], shape, params["broadcast_dimensions"])
        case "reshape" | "squeeze":
            return operands[0].reshape(shape)
        case "gather":  # fused with one, a long chain of ops is not vectorised
            table, indices = operands
            return materialize(node.eqn.primitive.bind(table, materialize(indices), **params))
    return jnp.broadcast_to(node.eqn.primitive.bind(*operands, **params), shape)


def _joined(node: Node, window: Window, part: Part) -> Array:
    stacks = node.name == "stack"
    axis = node.params["axis" if stacks else "dimension"]
    start, length = window.get(axis, (0, node.results[0].shape[axis]))
    pieces = []
    for x, inner in _windows(node, window):
        extent = 1 if stacks else x.shape[axis]
        low, high = max(start, 0), min(start + length, extent)
        if low < high and stacks:
            pieces.append(jnp.expand_dims(part(x, inner), axis))
        elif low < high:
            pieces.append(part(x, {**inner, axis: (low, high - low)} if axis in inner else inner))
        start -= extent
    return jnp.concatenate(pieces, axis)


def _cut(x: Array, window: Window) -> Array:
    for axis, (start, length) in window.items():
        if isinstance(start, int):
            x = lax.slice_in_dim(x, start, start + length, axis=axis)
        else:
            x = lax.dynamic_slice_in_dim(x, start, length, axis, allow_negative_indices=False)
    return x
