"""`explain`: what a program would do on a chip."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from jaxops.core import dtypes
from jaxops.core.pytorch import is_module
from jaxops.frontends import programs
from jaxops.frontends.onnx.function import OnnxFunction
from jaxops.frontends.onnx.loading import Loaded, load
from jaxops.jaxpr.routes import launches
from jaxops.jaxpr.routes.launches import Launches
from jaxops.jaxpr.tracing import Application, require_callable
from jaxops.policy import tables
from jaxops.policy.tables import Soc, Table
from jaxops.policy.targets import active
from jaxops.tools.explain.front_ends import FrontEnd
from jaxops.tools.explain.report import Explanation


def explain(
    fn: programs.Program, soc: Soc | Iterable[Soc] | None = None
) -> Callable[..., Explanation]:
    """Report where a chip would run the ops of a JAX, PyTorch or ONNX program.

    A `jax.ShapeDtypeStruct` may stand for any array, and a meta tensor for any tensor.

    Args:
        fn: Any function that JAX can trace, a PyTorch module or function, or an ONNX file, model
            or function.
        soc: A chip's name or the path of a TOML table, or several. The active target, if left out.

    Returns:
        A function that takes the arguments of `fn` and returns an `Explanation`.

    >>> report = jaxops.explain(jnp.sort, soc="ascend910b")(jnp.arange(8))
    >>> [(row.op, row.dtype, row.advice) for row in report.fallbacks]
    [('sort', 'int32', 'cast to float32, which can lose values above 2^24')]

    Arrays in any pytree are traced, and other leaves reach `fn` unchanged. Sizes may be symbolic. A
    64-bit array with x64 off is a `ValueError`, because JAX would narrow it and hide its fallbacks.

    Each primitive is judged as the CANN op with the best route, among those that
    `jaxops/jaxpr/primitives.toml` lists for it. Mixed operands count as casts followed by the op. A
    reshape or another op that moves no data launches nothing, and has no row. The limits on ranks,
    windows, strides and dilations are the `limits` of the chip's table.

    A PyTorch program is called on tensors that hold no data, and each ATen op is judged as
    `torch_npu` 2.13 would launch it with `jit_compile=False`. `torch.autocast` for any device
    follows its lists. A value is computed, on the CPU, only if Python asks for it. If it rests on
    a meta tensor it is guessed, and that is an unknown row. Work after `.cpu()`, or on tensors that
    are made with no device, is not judged unless it meets the other tensors without a move.
    Tensors, modules, optimisers, arguments and the global generators are left as they were.

    An ONNX graph is read and not run, so it needs no arguments and may have any ops. Each node is
    judged in its own dtype, before any precision mode of ATC's. Nodes that follow from constants
    and shapes have no row, since ATC folds them when it is given the inputs' shapes. A node or an
    opset that ATC's parser has no public mapping for is unknown. So is a dtype that only an entry
    point's cast lets through, because a graph does not pass through the entry points.

    Limits:
        - PyTorch: only the branches that these arguments take are judged. A sparse, nested or
          quantized tensor ends the trace with an unknown row. Custom ops are unknown, and
          `torch_npu`'s own cannot be called. Ops in other threads are not seen.
        - Values are not checked, so a clean program can still overflow. `drift` and `adapt` check
          that.
        - Where a route depends on shapes in other ways, as that of `index_put` does, the ordinary
          case is given. A symbolic window that has a limit is unknown.
        - Padding is judged only for transposed convolutions, since a `pad` could come first.
        - Two documented limits on a convolution's gradient are not judged: a dilation of 255 on the
          A2 and A3, and a transposed window of 255 on ascend950.
        - Modules are named by watching the trace with `sys.setprofile`. That makes tracing three or
          four times as slow, and hides it from profilers. Layers that are stacked for a `scan`
          share a path.
    """
    program = load(fn) if programs.is_graph(fn) else fn
    if program is fn and not is_module(fn):
        require_callable("explain", fn)
    chips = _chips(soc)

    def explained(*args: Any, **kwargs: Any) -> Explanation:
        front_end, found = _launches(program, args, kwargs, chips)
        return Explanation(tuple(table.name for table in chips), *found, front_end)

    return explained


def _launches(fn: Any, args: Any, kwargs: Any, chips: list[Table]) -> tuple[FrontEnd, Launches]:
    """A front end counts the program's `launches.Use`s, and `launches.judged` makes the rows."""
    if isinstance(fn, Loaded | OnnxFunction):
        return "onnx", programs.launches(fn, args, kwargs, chips)
    if programs.is_pytorch(fn, args, kwargs):
        from jaxops.frontends.torch import launches as pytorch

        return "torch", pytorch.of(fn, args, kwargs, chips)
    application = Application(fn, args, kwargs)
    _refuse_narrowing(application)
    return "jax", launches.of(application, chips)


def _chips(soc: Soc | Iterable[Soc] | None) -> list[Table]:
    if soc is None and (policy := active()):
        return [policy.table]
    if not soc:
        raise ValueError("explain: no chip is named. Name one, as in soc='ascend910b'.")
    several = isinstance(soc, Iterable) and not isinstance(soc, str | os.PathLike)
    socs: Any = soc if several else [soc]
    chips = list(dict.fromkeys(map(tables.load, socs)))
    if len({table.name for table in chips}) < len(chips):
        raise ValueError("explain: two of the tables have one name. Give each its own `name`.")
    return chips


def _refuse_narrowing(application: Application) -> None:
    for index, x in enumerate(application.arrays):
        if not jax.enable_x64.value and isinstance(x.dtype, np.dtype) and dtypes.is_wide(x.dtype):
            raise ValueError(
                f"explain: {application.name(index)} is {x.dtype} and x64 is off, so JAX would "
                f"narrow it and hide its fallbacks. Call inside `with jax.enable_x64(True):`, or "
                f"cast it to {jax.dtypes.canonicalize_dtype(x.dtype)}."
            )
