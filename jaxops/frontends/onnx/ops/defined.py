"""Ops that the standard defines by a graph of simpler ones, which is what runs."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxops.frontends.onnx.evaluation import Body
from jaxops.frontends.onnx.graph import Graph
from jaxops.frontends.onnx.loading import import_onnx
from jaxops.frontends.onnx.operations import UnsupportedGraphError
from jaxops.frontends.onnx.ops.table import Operand, movement, op
from jaxops.frontends.onnx.reading import read_definition

Shape = tuple[int | None, ...]
Node = tuple[bytes, int]
"""A serialized node, and its opset."""


@functools.lru_cache(maxsize=256)
def _definition(node: Node, types: tuple[tuple[np.dtype, Shape] | None, ...]) -> Graph:
    """It may depend on the attributes, and on the dtype and the shape of each operand."""
    onnx = import_onnx()
    call, opset = onnx.NodeProto.FromString(node[0]), node[1]
    schema = onnx.defs.get_schema(call.op_type, opset)
    if schema.has_context_dependent_function:
        opset = _latest(schema.context_dependent_function_opset_versions, opset)
        protos = [_type_proto(*x) if x else onnx.TypeProto() for x in types]
        text = schema.get_context_dependent_function_with_opset_version(
            opset, node[0], [proto.SerializeToString() for proto in protos]
        )
    else:
        opset = _latest(schema.function_opset_versions, opset)
        text = schema.get_function_with_opset_version(opset)
    function = onnx.FunctionProto.FromString(text)
    if not function.node:
        raise ValueError("ONNX does not define it for these attributes and operands.")
    for i in range(len(function.output)):  # it does not compute those that the node leaves out
        if i >= len(call.output) or not call.output[i]:
            function.output[i] = ""
    defaults = [a.default_value for a in schema.attributes.values() if a.default_value.type]
    return read_definition(function, call, opset, defaults)


def _latest(versions: list[int], opset: int) -> int:
    return max((v for v in versions if v <= opset), default=min(versions))


def _type_proto(dtype: np.dtype, shape: Shape) -> Any:
    helper = import_onnx().helper
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def _run(*operands: Any, node: Node) -> tuple[Any, ...]:
    types = tuple(None if x is None else (x.dtype, x.shape) for x in operands)
    return tuple(Body(_definition(node, types), {})(*operands))


def _is_undefined(facts: Mapping[str, Any], operands: Mapping[int, Operand]) -> str | None:
    """The operands' types are not known at load, so the attributes are tried on usual ones."""
    onnx = import_onnx()
    call = onnx.NodeProto.FromString(facts["node"][0])
    schema = onnx.defs.get_schema(call.op_type, facts["node"][1])
    usual = [
        next(k for k, name in _USUAL_TYPES.items() if f"tensor({name})" in formal.types)
        for formal in schema.inputs[: len(call.input)]
    ]
    for shape in ((size,) * rank for size in (None, 1) for rank in (4, 3, 2, 1)):
        types = ((np.dtype(k), shape) if i in operands else None for i, k in enumerate(usual))
        try:
            _definition(facts["node"], tuple(types))
        except UnsupportedGraphError as error:
            return f"is made of ops that are not implemented ({'; '.join(error.refusals)})"
        except (ValueError, RuntimeError, onnx.shape_inference.InferenceError):
            continue
        return None
    given = (f"{a.name}={onnx.helper.get_attribute_value(a)!r}" for a in call.attribute)
    return f"with these operands and the attributes [{', '.join(given)}] is not defined"


_USUAL_TYPES = {"float32": "float", "uint8": "uint8", "int64": "int64"}

op(
    "Attention",
    "CausalConvWithState",
    "GeGLU",
    "GroupedMatMul",
    "NegativeLogLikelihoodLoss",
    "RotaryEmbedding",
    "SoftmaxCrossEntropyLoss",
    "SwiGLU",
    objection=_is_undefined,
)(_run)
op("LinearAttention", widens=False, objection=_is_undefined)(_run)  # its state has its own type
# An operand of these holds sizes, which compiling would hide.
op("AffineGrid", compiles=False, objection=_is_undefined)(_run)
movement(
    "BlackmanWindow",
    "CenterCropPad",
    "HammingWindow",
    "HannWindow",
    "Pack",
    "Unpack",
    compiles=False,
    objection=_is_undefined,
)(_run)
