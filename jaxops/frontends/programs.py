"""What the tools call to take a program in any form. ONNX and PyTorch are imported on demand."""

import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import jax

from jaxops.core.pytorch import is_module, is_tensor
from jaxops.frontends.onnx import arguments
from jaxops.frontends.onnx.function import OnnxFunction, from_onnx
from jaxops.frontends.onnx.loading import Loaded
from jaxops.frontends.onnx.operations import UnsupportedGraphError
from jaxops.frontends.onnx.reading import read_model
from jaxops.jaxpr.routes.launches import Launches
from jaxops.jaxpr.tracing import require_callable
from jaxops.policy.tables import Table
from jaxops.tensorfiles.pytorch import for_jax

Program = Callable[..., Any] | str | os.PathLike[str]
"""A JAX function, a PyTorch module or function, or an ONNX file or model."""


def launches(
    graph: Loaded | OnnxFunction, args: Any, kwargs: Any, chips: Sequence[Table]
) -> Launches:
    """With no arguments, the shapes are those that the graph declares."""
    from jaxops.frontends.onnx import launches, structure  # which import ONNX

    if isinstance(graph, Loaded):
        with contextlib.suppress(UnsupportedGraphError):  # raised only if it is not damaged
            read_model(graph.model, seed=0)
    given = {}
    if args or kwargs:
        given = arguments.of_graph(graph.model.graph, *for_jax((args, kwargs)))
    read = structure.Structure(graph.model, {name: x.shape for name, x in given.items()})
    return launches.of(read, chips, graph.path.name if graph.path else "")


def as_compiled(tool: str, function: Any, mode: str, table: Table | None) -> OnnxFunction:
    if not isinstance(function, OnnxFunction):
        raise TypeError(
            f"{tool}: a precision mode is ATC's, and applies to an ONNX model or a PyTorch module."
        )
    from jaxops.frontends.onnx import atc

    return atc.as_compiled(function, mode, table)


def is_onnx_path(path: str | os.PathLike[str]) -> bool:
    """For where a path may also name something else."""
    return os.fspath(path).lower().endswith(".onnx")


def is_graph(program: Any) -> bool:
    """Whether it is an ONNX file or model."""
    models = getattr(sys.modules.get("onnx"), "ModelProto", ())
    return isinstance(program, (str, os.PathLike, models))


def is_pytorch(program: Any, args: Any = (), kwargs: Any = None) -> bool:
    if "torch" not in sys.modules:
        return False
    from jaxops.frontends.torch import detection

    return detection.is_pytorch(program, args, kwargs)


def loaded(program: Any) -> Any:
    """With a graph as a JAX function."""
    return from_onnx(program) if is_graph(program) else program


def checked(tool: str, program: Any) -> Callable[..., Any]:
    program = loaded(program)
    if not is_module(program):
        require_callable(tool, program)
    return program


def in_jax(tool: str, program: Any, args: Any, kwargs: Any) -> tuple[Callable[..., Any], Any, Any]:
    """A call as a JAX function and its arguments. One of PyTorch's is exported to ONNX."""
    if isinstance(program, OnnxFunction):
        return program, for_jax(args), for_jax(kwargs)
    if is_module(program) or any(map(is_tensor, jax.tree.leaves((args, kwargs)))):
        from jaxops.frontends.torch.export import exported

        model, inputs = exported(tool, program, args, kwargs)
        return from_onnx(model), tuple(inputs), {}
    return program, args, kwargs
