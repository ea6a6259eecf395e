"""What can be read from a graph without running it: its nodes, types and constants."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx

from jaxops.frontends.onnx.operations import DEFAULT_DOMAINS
from jaxops.frontends.onnx.reading import in_order
from jaxops.precision.floats import FLOAT32

ANY_OPERAND = ("Shape", "Size", "Cast")
"""These take a float in whichever dtype it is at hand."""

REARRANGE = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
"""The result of each has the values of its first operand."""

_SMALL = 1024  # elements of a constant that shape inference may need to read
_TYPED_BY_ATTRIBUTE = ("Cast", "ConstantOfShape")
_READ_SHAPES = ("Shape", "Size")
_PLAIN_NAME = re.compile(r"(?!.*OpType::)[!-~]+")  # what a line of ATC's --keep_dtype can say


class Slots(NamedTuple):
    """The positions of a node's float32 inputs and outputs that may have a narrower dtype."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def subgraphs(node: Any) -> list[Any]:
    return [g for a in node.attribute for g in (*a.graphs, *[a.g] * a.HasField("g"))]


def graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from graphs(inner)


def nodes(graph: Any) -> Iterator[Any]:
    """In an order in which they can run, with those of subgraphs."""
    for node in graph.node:
        for inner in subgraphs(node):
            yield from nodes(inner)
        yield node


def without_weights(model: Any) -> Any:
    """A copy whose large initializers have no data, since a message must be under 2 GB."""

    def copy(message: Any, but: str) -> Any:
        fields = message.ListFields()
        return type(message)(**{key.name: x for key, x in fields if key.name != but})

    light = copy(model, "graph")
    light.graph.CopyFrom(copy(model.graph, "initializer"))
    for x in model.graph.initializer:
        bare = onnx.TensorProto(name=x.name, dims=x.dims, data_type=x.data_type)
        light.graph.initializer.append(x if np.prod(x.dims) <= _SMALL else bare)
    return light


def normalised(model: Any) -> Any:
    """With functions inlined, nodes sorted, and names unique and plain. It is copied if need be."""
    given, tensors = [node.name for node in nodes(model.graph)], _tensors(model.graph)
    is_unique = len({*filter(_PLAIN_NAME.fullmatch, given)}) == len(given)
    is_unique &= len(set(tensors)) == len(tensors)
    is_sorted = all(in_order(x) is x for x in (graph.node for graph in graphs(model.graph)))
    if is_unique and is_sorted and not model.functions:
        return model
    from onnx.inliner import inline_local_functions

    light = without_weights(model)
    for graph in graphs(light.graph):
        ordered = list(map(deepcopy, in_order(graph.node)))
        graph.ClearField("node")
        graph.node.extend(ordered)
    _state_defaults(light)
    result = inline_local_functions(light, convert_version=True) if model.functions else light
    _rename_repeats(result.graph, {}, set(), set(_tensors(result.graph)))
    weights = {x.name: x for x in model.graph.initializer}
    for x in result.graph.initializer:
        x.CopyFrom(weights.get(x.name, x))
    taken, seen = {node.name for node in nodes(result.graph)}, set()
    for i, node in enumerate(nodes(result.graph)):
        if node.name in seen or not _PLAIN_NAME.fullmatch(node.name):
            node.name = unused(f"{node.op_type}_{i}", taken)
        seen.add(node.name)
    return result


def _state_defaults(model: Any) -> None:
    """ONNX's inliner drops the default attributes of a function, so each call is given them."""
    functions = {(x.domain, x.name, x.overload): x for x in model.functions}
    for body in (model.graph, *model.functions):
        for node in nodes(body):
            if function := functions.get((node.domain, node.op_type, node.overload)):
                given = {x.name for x in node.attribute}
                node.attribute.extend(x for x in function.attribute_proto if x.name not in given)


def _own_tensors(graph: Any) -> list[str]:
    given = dict.fromkeys(x.name for x in (*graph.input, *graph.initializer))
    return [*given, *(x for node in graph.node for x in node.output if x)]


def _tensors(main: Any) -> list[str]:
    return [x for graph in graphs(main) for x in _own_tensors(graph)]


def _rename_repeats(graph: Any, outer: Mapping[str, str], seen: set[str], taken: set[str]) -> None:
    """Two subgraphs may each have a tensor of one name."""
    new = {**outer, **{x: unused(x, taken) for x in _own_tensors(graph) if x in seen}}
    seen.update(_own_tensors(graph))
    for x in (*graph.input, *graph.initializer, *graph.value_info, *graph.output):
        x.name = new.get(x.name, x.name)
    for node in graph.node:
        node.input[:], node.output[:] = (
            [new.get(x, x) for x in y] for y in (node.input, node.output)
        )
        for inner in subgraphs(node):
            _rename_repeats(inner, new, seen, taken)


def names(model: Any) -> set[str]:
    """Those of its nodes and tensors."""
    return {*_tensors(model.graph), *(node.name for node in nodes(model.graph))}


def unused(name: str, taken: set[str]) -> str:
    """A new name, which is then taken."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


class Structure:
    def __init__(self, model: Any, shapes: Mapping[str, Sequence[int]] | None = None) -> None:
        """`shapes` are those of some inputs, by name."""
        self.model = model = normalised(model)
        self.nodes = list(nodes(model.graph))
        versions = (x.version for x in model.opset_import if x.domain in DEFAULT_DOMAINS)
        self.opset = next(versions, 0)
        self.dtypes: dict[str, np.dtype] = {}
        self.shapes: dict[str, tuple[int | None, ...]] = {}
        self.constants: dict[str, Any] = {}
        """The tensors of the initializers and of the Constant nodes."""
        self._infer(without_weights(model), shapes or {})
        for graph in graphs(model.graph):
            self.constants |= {x.name: x for x in graph.initializer}
        for node in self.nodes:
            if (tensor := value_of(node)) is not None:
                self.constants[node.output[0]] = tensor
        for name, x in self.constants.items():
            self.dtypes[name] = onnx.helper.tensor_dtype_to_np_dtype(x.data_type)
            self.shapes[name] = tuple(x.dims)
        declared = {x.name for x in model.graph.input}
        # Older exporters list every weight as an input. Where only some are, those have defaults.
        if not declared.issuperset(x.name for x in model.graph.initializer):
            self.constants = {k: x for k, x in self.constants.items() if k not in declared}
        self.inputs = declared - self.constants.keys()
        self.outputs = {x.name for graph in graphs(model.graph) for x in graph.output}
        """Those of the subgraphs too."""

    def _infer(self, light: Any, shapes: Mapping[str, Sequence[int]]) -> None:
        for x in light.graph.input:
            if x.name in shapes:
                dtype = x.type.tensor_type.elem_type
                x.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, shapes[x.name]))
        try:
            inferred = onnx.shape_inference.infer_shapes(light, check_type=True, data_prop=True)
        except onnx.shape_inference.InferenceError as error:
            raise ValueError(f"the model is damaged: {' '.join(str(error).split())}") from None
        for graph in graphs(inferred.graph):
            for x in (*graph.value_info, *graph.output, *graph.input):
                tensor = x.type.tensor_type
                if tensor.elem_type:
                    self.dtypes[x.name] = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                if tensor.HasField("shape"):
                    self.shapes[x.name] = tuple(map(_size, tensor.shape.dim))

    def array(self, constant: str) -> np.ndarray:
        return onnx.numpy_helper.to_array(self.constants[constant])

    def is_float32(self, tensor: str) -> bool:
        return self.dtypes.get(tensor) == FLOAT32

    def computes_in_float32(self, node: Any) -> bool:
        tensors = [*node.output, *(() if node.op_type in ANY_OPERAND else node.input)]
        is_constant = all(x in self.constants for x in node.output)
        return any(map(self.is_float32, tensors)) and not is_constant and not subgraphs(node)

    @cached_property
    def variable(self) -> set[str]:
        """The tensors that depend on the values of inputs. The rest follow from their shapes."""
        found = {x.name for graph in graphs(self.model.graph) for x in graph.input}
        found -= self.constants.keys()
        for node in self.nodes:
            reads = node.op_type not in _READ_SHAPES and not found.isdisjoint(node.input)
            if reads or subgraphs(node) or node.op_type.startswith("Random"):
                found.update(filter(None, node.output))
        return found

    def is_folded(self, node: Any) -> bool:
        """Whether a compiler that is given the inputs' shapes can compute it beforehand."""
        return self.variable.isdisjoint(node.output)

    def slots(self, node: Any, dtype: str) -> Slots | None:
        """None if the op has no form in that dtype, or its types are not known."""
        known = all(x in self.dtypes for x in (*node.input, *node.output) if x)
        if not (known and node.domain in DEFAULT_DOMAINS and self.computes_in_float32(node)):
            return None
        if node.op_type == "BitCast" or not onnx.defs.has(node.op_type, self.opset):
            return None
        schema = onnx.defs.get_schema(node.op_type, self.opset)

        def narrowable(tensors: Any, formal: Any) -> dict[int, str]:
            """By position, the type variable. The last parameter may stand for many."""
            pairs = ((i, formal[min(i, len(formal) - 1)]) for i in range(len(tensors)))
            floats = ((i, x) for i, x in pairs if self.is_float32(tensors[i]))
            return {i: x.type_str for i, x in floats if f"tensor({dtype})" in x.types}

        inputs = {} if node.op_type in ANY_OPERAND else narrowable(node.input, schema.inputs)
        outputs = narrowable(node.output, schema.outputs)
        follows = {*outputs.values()} <= {*inputs.values()} or node.op_type in _TYPED_BY_ATTRIBUTE
        has_result = outputs or not any(map(self.is_float32, node.output))
        if not (follows and has_result and (inputs or outputs)):
            return None
        return Slots(tuple(inputs), tuple(outputs))


def _size(axis: Any) -> int | None:
    return axis.dim_value if axis.HasField("dim_value") and axis.dim_value >= 0 else None


def attributes(node: Any) -> dict[str, Any]:
    return {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}


def value_of(node: Any) -> Any:
    """The tensor of a Constant node, or None."""
    if node.op_type != "Constant" or not node.attribute:
        return None
    value = onnx.helper.get_attribute_value(attribute := node.attribute[0])
    if attribute.name in ("value_float", "value_floats"):
        return onnx.numpy_helper.from_array(np.array(value, np.float32))
    return value if attribute.name == "value" else None
