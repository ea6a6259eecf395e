"""`adapt_onnx`: from a float32 graph to one in float16 that keeps its accuracy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jaxops.core.pytorch import is_module
from jaxops.frontends import programs
from jaxops.frontends.onnx import loading
from jaxops.policy import tables
from jaxops.policy.tables import Soc
from jaxops.policy.targets import active, target
from jaxops.precision.assessment import check_tolerance
from jaxops.tools.adapt_onnx.plan import OnnxPlan


def adapt_onnx(
    model: Any, soc: Soc | None = None, *, tolerance: float | None = None
) -> Callable[..., OnnxPlan]:
    """Convert an ONNX model to float16, and keep in float32 only the nodes that need it.

    The new graph has the same inputs, outputs, names and dynamic axes. Its weights are stored in
    float16, and it has a cast only where two dtypes meet. It is written, read back and run with
    every node rounded, and that run is what the plan reports. None of this has run through ATC or
    on a chip.

    Args:
        model: The path of an ONNX file, an `onnx.ModelProto`, or a `torch.nn.Module`, which is
            exported in opset 18 for the shapes of its arguments.
        soc: A chip's name or the path of a TOML table. The active target, if left out. With
            neither, the model is converted for any runtime.
        tolerance: A fixed bound on each output's error over its largest magnitude.

    Returns:
        A function that takes the model's inputs and returns an `OnnxPlan`, whose `save` writes the
        file. Give a batch of real inputs, as varied as those that the model will see.

    >>> import onnx
    >>> model = onnx.parser.parse_model('''
    ...     <ir_version: 8, opset_import: ["": 18]>
    ...     norm (float[n] x) => (float[1] y) {
    ...         r = Relu(x)  s = Mul(r, r)  t = ReduceSum(s)  y = Sqrt(t) }''')
    >>> plan = jaxops.adapt_onnx(model)(np.float32([300, 400]))
    >>> [row.op for row in plan.wide], plan.error_before, plan.error, plan.ok
    (['Mul', 'ReduceSum', 'Sqrt'], inf, 0.0, True)

    A node stays in float32 for one of these reasons, which its row gives as `reason`:

    - `range`: A value is above half of float16's largest, or is the sum or mean of such values. Or
      it is a mask below float16's range that is an input, or reaches a comparison or an output.
      Or it follows from an epsilon, and would be out of range where that is added to zero.
    - `count`: It computes with positions or sizes, which a longer input takes past 2,048, or with
      what they are compared to.
    - `error`: A search found that an output needs it. Each output may be off by a few times what
      rounding the weights and inputs would cause, and by 1/64 at most. The search uses half of
      that. An integer output may differ in 1% of its elements, and the floats before it are judged.
      Each part of a concatenated output is judged too.
    - `chip`, `no_float16`: The AI Core or ONNX lacks the op in float16. Without a chip, so does
      onnxruntime for a scatter with a reduction.
    - `not_run`: It is in a branch that these inputs do not take.

    Where the chip multiplies only in float16, as ascend310p does, a product that is too large gets
    a `Mul` by a power of two before it and after it. A mask below float16's range is stored as
    -32,768, so a row that is all masked has other values. An epsilon is never rounded to 0, nor
    1 - epsilon to 1. Where a file lists all its weights as inputs, they cease to be inputs.

    Limits:
        - Ranges are measured on the inputs given, and on made-up tokens for an input that indexes
          an embedding. Other inputs may overflow, so the report names the value with least room.
        - A node is taken to compute in float32 and to round its result once. A runtime that sums in
          float16 has a larger error, and onnxruntime's CPU provider, which rounds less, a smaller.
        - Integer nodes are not rewritten, so one that the chip lacks stays in `remaining`.
        - The search is limited, so a large model may keep more nodes wide than it needs.
    """
    check_tolerance("adapt_onnx", tolerance)
    policy = active()
    table = tables.load(soc) if soc is not None else policy.table if policy else None
    if not (programs.is_graph(model) or is_module(model)):
        raise TypeError(
            f"adapt_onnx: takes an ONNX file or model, or a PyTorch module, not a "
            f"{type(model).__name__}. `adapt` takes a JAX function."
        )
    loading.import_onnx()
    from jaxops.tools.adapt_onnx import planning

    source = model if is_module(model) else loading.load(model)

    def adapted(*args: Any, **kwargs: Any) -> OnnxPlan:
        given = source
        if is_module(source):
            from jaxops.frontends.torch.export import exported

            proto, inputs = exported("adapt_onnx", source, args, kwargs)
            given, args, kwargs = loading.load(proto), tuple(inputs), {}
        with target(None):
            return planning.plan(given, args, kwargs, soc, table, tolerance)

    return adapted
