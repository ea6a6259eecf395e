"""Runs a graph, node by node."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxops.core import compat, dtypes
from jaxops.frontends.onnx import places, values
from jaxops.frontends.onnx.graph import Graph, Node, Operation
from jaxops.jaxpr import marks, modules, primitives
from jaxops.policy import spellings
from jaxops.policy.targets import target

_NAMED_ERRORS = (TypeError, ValueError, IndexError, values.DataDependentError)
_UNTRACEABLE = (
    "the shape of its result depends on data, so this tool cannot trace it. `explain` and "
    "`adapt_onnx` take such a graph, and `onnx.utils.extract_model` cuts it before that node."
)


def run_graph(graph: Graph, given: Mapping[str, Any]) -> list[Any]:
    """The outputs, from the inputs, the weights and whatever else the graph reads, by name."""
    known = {"": None, **graph.constants, **given}
    for node in graph.nodes:
        operands = [known[name] for name in node.inputs]
        results = run_node(node, operands, {name: known[name] for name in node.captured})
        known.update((name, x) for name, x in zip(node.outputs, results, strict=False) if name)
        for name in graph.last_uses.get(node, ()):
            del known[name]
    return [known[name] for name in graph.outputs]


def run_node(node: Node, operands: Sequence[Any], captured: Mapping[str, Any]) -> Sequence[Any]:
    """Every node runs here: on the host if all that it reads is known there."""

    def run(operands: Sequence[Any]) -> Sequence[Any]:
        _check_types(node, operands)
        bodies = {name: Body(graph, captured) for name, graph in node.graphs.items()}
        read = jax.tree.leaves((operands, captured))
        if all(isinstance(x, np.ndarray) for x in read) and not bodies:
            return _fold(node.operation, operands)
        with _as_one_step(node, operands):
            return _apply(node.operation, operands, bodies)

    with _inside(node), _placed(node):
        return node.around(node.proto, operands, run) if node.around else run(operands)


@contextlib.contextmanager
def _placed(node: Node) -> Iterator[None]:
    """While a tool traces it, its equations have the node's own module and line."""
    if node.implied or not marks.is_marking():
        yield
        return
    module, source = places.module(node.proto), places.source(node.proto, node.file)
    with jax.named_scope(modules.scope_of(module)), jax.named_scope(marks.source_scope(source)):
        yield


def _as_one_step(node: Node, operands: Sequence[Any]) -> contextlib.AbstractContextManager[Any]:
    """A chip runs a node as one kernel, so a tool should not see its widening and its rounding."""
    x: Any = next(iter(operands), None)
    is_float = hasattr(x, "dtype") and values.is_float(x.dtype)
    if is_float and marks.is_marking() and not (node.implied or node.graphs):
        return _marked(node, x, max(each.ndim for each in jax.tree.leaves(operands)))
    return contextlib.nullcontext()


def _marked(node: Node, x: Any, rank: int) -> contextlib.AbstractContextManager[Any]:
    ops = spellings.of_onnx(node.proto.op_type, dict(node.operation.keywords)) or ()
    # A float32 convolution stays a primitive, which `adapt` can rewrite.
    is_half_product = x.dtype.itemsize < 4 and primitives.group("products").issuperset(ops)
    if len(ops) == 1 and (node.operation.rule.widens or is_half_product):
        return jax.named_scope(marks.scope(marks.OpCall(ops[0], x.dtype.name, None, rank)))
    return contextlib.nullcontext()


@contextlib.contextmanager
def _inside(node: Node) -> Iterator[None]:
    """An error names the node."""
    try:
        yield
    except _NAMED_ERRORS as error:
        if node.implied:
            raise
        if isinstance(error, values.DataDependentError) and marks.is_marking() and not node.graphs:
            error.args = (_UNTRACEABLE,)
        if type(error) not in _NAMED_ERRORS:
            error.add_note(f"It was raised by the {node}.")
        else:
            error.args = (f"the {node}: {error}",)
        raise


@dataclass(frozen=True)
class Body:
    """A subgraph, as a function of its inputs."""

    graph: Graph
    captured: Mapping[str, Any]

    def __call__(self, *operands: Any) -> list[Any]:
        given = dict.fromkeys(self.graph.inputs) | dict(
            zip(self.graph.inputs, operands, strict=False)
        )
        return run_graph(self.graph, {**self.captured, **given})


def _check_types(node: Node, operands: Sequence[Any]) -> None:
    """ONNX promotes nothing."""
    bound: dict[str, Any] = {}
    for variable, x in zip(node.operation.operand_types, operands, strict=False):
        if variable and hasattr(x, "dtype") and bound.setdefault(variable, x.dtype) != x.dtype:
            raise TypeError(
                f"its operands must have one type, not {bound[variable]} and {x.dtype}."
            )


def _fold(operation: Operation, operands: Sequence[Any]) -> Sequence[Any]:
    """A result that is too large for a shape is computed as data is."""
    with jax.core.eval_context(), target(None), jax.default_device(_host()):
        results = _apply(operation, operands, {})
    if all(x.size <= values.LARGEST_ON_HOST for x in jax.tree.leaves(results)):
        return jax.tree.map(np.asarray, results)
    return jax.tree.map(values.on_device, _apply(operation, operands, {}))


@functools.cache
def _host() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # `jax_platforms` leaves it out
        return None


def _apply(operation: Operation, operands: Sequence[Any], bodies: Mapping[str, Body]) -> Any:
    rule = operation.rule
    static = tuple(
        (i, x.dtype, _numbers(values.required(x, _parameter(operation, i))))
        for i, x in enumerate(operands)
        if i in rule.static and x is not None
    )
    arrays = [None if i in rule.static else x for i, x in enumerate(operands)]
    # JAX would cut 64-bit values without x64. Other nodes are spared its wide defaults.
    with jax.enable_x64(any(dtypes.is_wide(x.dtype) for x in jax.tree.leaves(arrays))):
        if not rule.compiles:
            return _compute(operation, static, arrays, **bodies)
        if compat.tracing():
            return _compute(operation, static, jax.tree.map(values.on_device, arrays))
        return _compiled(operation, static, arrays)


def _compute(operation: Operation, static: Any, arrays: Sequence[Any], **bodies: Body) -> Any:
    """Narrow floats are widened, as a chip's kernel does, and each result is rounded once."""
    operands, types = list(arrays), [getattr(x, "dtype", None) for x in arrays]
    if operation.rule.widens:
        operands = jax.tree.map(lambda x: values.convert(x, values.accumulator(x.dtype)), operands)
    for i, dtype, numbers in static:
        operands[i], types[i] = numbers, dtype
    results = operation.rule.function(*operands, **dict(operation.keywords), **bodies)
    results = list(results) if isinstance(results, tuple) else [results]
    for i, wanted in enumerate(operation.result_types[: len(results)]):
        dtype = types[wanted] if isinstance(wanted, int) else wanted
        if dtype is not None and hasattr(results[i], "dtype"):
            results[i] = values.convert(results[i], dtype)
    return results


_compiled = jax.jit(_compute, static_argnums=(0, 1))


def _numbers(x: np.ndarray) -> Any:
    x = x.astype(float) if values.is_float(x.dtype) else x
    return tuple(x.ravel().tolist()) if x.ndim else x.item()


def _parameter(operation: Operation, position: int) -> str:
    return operation.rule.function.__code__.co_varnames[position]
