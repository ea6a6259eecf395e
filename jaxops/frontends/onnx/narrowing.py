"""Runs chosen nodes of a float32 graph in a narrower dtype, and leaves the graph as it is."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.structure import ANY_OPERAND, Slots, Structure
from jaxops.jaxpr import marks
from jaxops.precision.floats import FLOAT32, limits


class Narrow(NamedTuple):
    """How one node is narrowed."""

    dtype: np.dtype
    slots: Slots
    widens: bool = False
    """Whether only its operands are rounded, and it computes in float32."""


class Narrowing:
    """An `around` for an `OnnxFunction`."""

    def __init__(
        self,
        structure: Structure,
        narrow: Mapping[str, Narrow],
        constant: Callable[[str, Any, np.dtype], Any],
    ) -> None:
        """`narrow` is by node. `constant` narrows one, given its name, its value and the dtype."""
        self.structure, self.narrow, self._constant = structure, narrow, constant

    def __call__(self, node: Any, operands: Sequence[Any], run: Callable[..., Any]) -> list[Any]:
        how, structure, operands = self.narrow.get(node.name), self.structure, list(operands)
        for i, name in enumerate(() if node.op_type in ANY_OPERAND else node.input):
            if how and i in how.slots.inputs:
                cast = partial(self._constant, name) if name in structure.constants else _cast
                operands[i] = cast(operands[i], how.dtype)
            elif structure.is_float32(name):
                operands[i] = _cast(operands[i], FLOAT32)
        if how and how.widens:
            with _one_step("matmul", operands[0]):
                for i in how.slots.inputs:
                    operands[i] = _cast(operands[i], FLOAT32)
                return list(run(operands))
        results = list(run(operands))
        for i in how.slots.outputs if how else ():
            results[i] = _cast(results[i], self.narrow[node.name].dtype)
            if node.output[i] in structure.outputs:
                results[i] = _cast(results[i], FLOAT32)
        return results


def _one_step(op: str, x: Any, to: str | None = None) -> AbstractContextManager[Any]:
    """For a tool that traces it."""
    return jax.named_scope(marks.scope(marks.OpCall(op, x.dtype.name, to, x.ndim)))


def _cast(x: Any, dtype: np.dtype) -> Any:
    if x.dtype == dtype:
        return x
    with np.errstate(over="ignore"), _one_step("astype", x, dtype.name):
        return x.astype(dtype)


def clipped(_: str, x: Any, dtype: np.dtype) -> Any:
    """A weight as ATC stores it. A tool sees one cast, whose own error includes the clipping."""
    if isinstance(x, np.ndarray | np.generic) and np.array_equal(exact := _cast(x, dtype), x):
        return exact
    if (known := values.concrete(x)) is not None and _fits(known, dtype):
        return _cast(values.on_device(x), dtype)  # which costs a run in float64 nothing
    with _one_step("astype", x, dtype.name):
        return _saturating_cast(x, dtype)


def _fits(x: np.ndarray, dtype: np.dtype) -> bool:
    return bool(max(-x.min(initial=0), x.max(initial=0)) <= limits(dtype).largest)


@partial(jax.jit, static_argnums=1)
def _saturating_cast(x: Any, dtype: np.dtype) -> Any:
    """It clips only what the cast has made infinite, so a run in float64 clips nothing."""
    y = x.astype(dtype)
    return jnp.where(jnp.isinf(y) & jnp.isfinite(x), jnp.sign(y) * limits(dtype).largest, y)
