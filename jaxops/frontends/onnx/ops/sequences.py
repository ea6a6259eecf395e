"""Sequences of tensors, which are lists, and optional values, which may be None."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.frontends.onnx.evaluation import Body
from jaxops.frontends.onnx.ops.layout import pieces
from jaxops.frontends.onnx.ops.table import Flag, movement, scalar
from jaxops.ops.shape import layout

movement("SequenceEmpty", compiles=False)(lambda *, dtype=None: [])
movement("SequenceConstruct", compiles=False)(lambda *xs: list(xs))
movement("SequenceLength", compiles=False)(lambda xs: np.array(len(xs), np.int64))
movement("SequenceAt", static=(1,), compiles=False)(lambda xs, position: xs[scalar(position)])
movement("Optional", compiles=False)(lambda x=None, *, type=None: x)
movement("OptionalHasElement", compiles=False)(lambda x=None: np.array(x is not None))


@movement("OptionalGetElement", compiles=False)
def element(x: Any) -> Any:
    if x is None:
        raise ValueError("its operand is empty.")
    return x


@movement("SequenceInsert", static=(2,), compiles=False)
def insert(xs: list[Any], x: Any, position: Any = None) -> list[Any]:
    position = len(xs) if position is None else scalar(position)
    if abs(position) > len(xs):
        raise IndexError(f"the position {position} is out of range for a sequence of {len(xs)}.")
    return [*xs[:position], x, *xs[position:]]


@movement("SequenceErase", static=(1,), compiles=False)
def erase(xs: list[Any], position: Any = None) -> list[Any]:
    rest = list(xs)
    del rest[-1 if position is None else scalar(position)]
    return rest


@movement("SequenceMap", compiles=False)
def each(*operands: Any, body: Body) -> tuple[list[Any], ...]:
    columns = (x if isinstance(x, list) else [x] * len(operands[0]) for x in operands)
    rows = [body(*row) for row in zip(*columns, strict=True)]
    return tuple([row[i] for row in rows] for i in range(len(body.graph.outputs)))


@movement("SplitToSequence", static=(1,))
def split(x: jax.Array, split: Any = None, *, axis: int, keepdims: Flag) -> list[jax.Array]:
    if isinstance(split, tuple):
        return pieces(x, split, axis)
    size, length = 1 if split is None else split, x.shape[axis]
    parts = pieces(x, [min(size, length - start) for start in range(0, length, size)], axis)
    return parts if keepdims or split is not None else [jnp.squeeze(p, axis) for p in parts]


@movement("ConcatFromSequence")
def join(xs: list[jax.Array], *, axis: int, new_axis: Flag) -> jax.Array:
    return (layout.stack if new_axis else layout.concatenate)(xs, axis)
