"""An ONNX model as a JAX function that holds its weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxops.frontends.onnx import arguments, loading, values
from jaxops.frontends.onnx import ops as ops  # which fills the table
from jaxops.frontends.onnx.evaluation import run_graph
from jaxops.frontends.onnx.graph import Around, Graph
from jaxops.frontends.onnx.reading import read_model


def from_onnx(path_or_model: Any, *, seed: int | None = None) -> OnnxFunction:
    """An ONNX model as a JAX function, which composes with `jit`, `grad`, `vmap` and `accelerate`.

    It takes opsets 11 to 29 of ONNX's own domain, with control flow, local functions and quantized
    ops, and inputs and outputs that are tensors of real numbers. Whatever is not implemented is
    refused here, all at once, with a `NotImplementedError` that names each op and node. A damaged
    file raises a `ValueError`.

    Shapes are computed on the host, so dynamic axes work under `jit`. An op whose result's shape
    depends on data, such as `NonZero`, works only eagerly. Under `jit`, a `Loop` that data can end
    becomes `lax.while_loop`, so it has no scan outputs and no reverse-mode derivative.

    A float16 or bfloat16 node computes in float32 and rounds its result once. 64-bit values keep
    all their bits, with x64 on or off. But without x64 a `jit` or `vmap` around the function cuts
    NumPy arguments to 32 bits before it sees them. It refuses such floats, and cannot tell such
    integers from int32 ones, which it takes: turn x64 on for integer inputs beyond 32 bits,
    and to differentiate float64 nodes.

    An index that is out of range raises an `IndexError`. Under `jit` and `vmap`, which cannot
    raise, it gives NaN, or an integer type's extreme value.

    Args:
        path_or_model: The path of an `.onnx` file, with any external data beside it, or an
            `onnx.ModelProto`. It needs `pip install 'jaxops[onnx]'`.
        seed: For a model that draws random numbers, which is refused without it. Every call then
            draws the same ones, which are not onnxruntime's.

    Returns:
        A function of the graph's inputs, in order or by name. It returns the graph's only output,
        or a tuple of several. It is a pytree of the float initializers, but those that decide a
        shape or are an exponent. It has the attributes `weights`, a dictionary of those by name,
        `input_names`, `output_names`, `model` and `path`.

    >>> import onnx
    >>> model = onnx.parser.parse_model('''
    ...     <ir_version: 10, opset_import: ["": 20]>
    ...     scale (float[n] x) => (float[n] y) <float w = {3}> { y = Mul(x, w) }''')
    >>> f = jaxops.from_onnx(model)
    >>> jax.jit(f)(jnp.array([1.0, 2.0]))
    Array([3., 6.], dtype=float32)
    >>> jax.grad(lambda f: f(x=jnp.array([1.0, 2.0])).sum())(f).weights
    {'w': Array(3., dtype=float32)}
    """
    if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise ValueError(f"seed must be an integer from 0 to 2**32 - 1, not {seed!r}.")
    model, path, _ = loading.load(path_or_model)
    graph, weights = read_model(model, seed)
    types = {name: (x.dtype, x.shape) for name, x in weights.items()}
    inputs = {value.name: arguments.declared(value.type) for value in model.graph.input}
    graph = graph.with_nodes(file=path.name) if path else graph
    program = _Program(model, path, graph, inputs, types, seed)
    return OnnxFunction(program, jax.tree.map(values.on_device, weights))


@dataclass(frozen=True, eq=False, repr=False)
class _Program:
    """All but the weights. It compares by identity, as part of the key of `jit`'s cache."""

    model: Any
    path: Path | None
    graph: Graph
    inputs: Mapping[str, arguments.Declared]
    weights: Mapping[str, tuple[np.dtype, tuple[int, ...]]]
    seed: int | None


@jax.tree_util.register_pytree_with_keys_class
class OnnxFunction:
    """What `from_onnx` returns."""

    def __init__(self, program: _Program, weights: dict[str, Array]) -> None:
        self._program = program
        self.weights = weights

    @property
    def model(self) -> Any:
        """The `onnx.ModelProto`, with the weights that it was loaded with."""
        return self._program.model

    @property
    def path(self) -> Path | None:
        return self._program.path

    @property
    def graph(self) -> Graph:
        return self._program.graph

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.graph.inputs

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.graph.outputs

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        program = self._program
        given = arguments.bind(self.input_names, program.inputs, args, kwargs)
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            known = {
                k: arguments.as_weight(k, self.weights[k], *t) for k, t in program.weights.items()
            }
            known |= {k: arguments.as_input(k, x, program.inputs[k]) for k, x in given.items()}
            outputs = jax.tree.map(values.on_device, run_graph(self.graph, known))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _through(self, model: Any, around: Around) -> OnnxFunction:
        """With each node run by `around`. `model` is this one, or differs only in its names."""
        program = self._program
        graph = self.graph if model is self.model else read_model(model, program.seed)[0]
        graph = graph.with_nodes(around=around, file=self.path.name if self.path else "")
        return OnnxFunction(replace(program, model=model, graph=graph), self.weights)

    def __repr__(self) -> str:
        name = self.path or self.model.graph.name
        inputs, outputs = ", ".join(self.input_names), ", ".join(self.output_names)
        return f"<OnnxFunction {name}: ({inputs}) -> ({outputs})>"

    def tree_flatten_with_keys(self) -> tuple[Sequence[tuple[Any, Any]], _Program]:
        return [(jax.tree_util.GetAttrKey("weights"), self.weights)], self._program

    @classmethod
    def tree_unflatten(cls, program: _Program, children: Sequence[Any]) -> OnnxFunction:
        return cls(program, *children)
