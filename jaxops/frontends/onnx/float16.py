"""Writes a graph again with chosen nodes in float16, and casts where two dtypes meet."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping, MutableMapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from jaxops.frontends.onnx.narrowing import Narrow
from jaxops.frontends.onnx.structure import (
    ANY_OPERAND,
    Structure,
    names,
    subgraphs,
    unused,
    value_of,
)
from jaxops.precision.floats import FLOAT16, limits

ROOM = 2.0**15
"""float16 does not hold twice a value above this."""

HALF, SINGLE = TensorProto.FLOAT16, TensorProto.FLOAT
_SUFFIXES = {HALF: "_float16", SINGLE: "_float32"}

_Held = MutableMapping[str, dict[int, str]]
"""For each float32 tensor of the original, its name in each dtype that is at hand."""


def stored(x: np.ndarray) -> np.ndarray:
    """A constant in float16.

    A mask leaves room for what is added to it, and an epsilon is not lost beside 0 or 1, alone or
    repeated.
    """
    epsilon, _, largest = half = limits(FLOAT16)
    low, high = x.min(initial=np.inf), x.max(initial=-np.inf)
    if not (-largest <= low and high <= largest):
        x = np.where(np.isfinite(x), np.where(x < -largest, -ROOM, np.minimum(x, largest)), x)
    if low == high:
        x = np.copysign(np.maximum(abs(x), (x != 0) * half.smallest), x)
        x = np.where((1 - epsilon / 2 < x) & (x < 1), 1 - epsilon / 2, x)
    return np.asarray(x, FLOAT16)


def converted(structure: Structure, narrow: Mapping[str, Narrow]) -> Any:
    """A new model with the same inputs and outputs, and the same names."""
    model = onnx.ModelProto()
    model.CopyFrom(structure.model)
    # Before IR version 4 each weight was an input too, and an input keeps its dtype.
    model.ir_version = max(model.ir_version, 4)
    for x in [x for x in model.graph.input if x.name in structure.constants]:
        model.graph.input.remove(x)
    _Converter(structure, narrow).graph(model.graph, ChainMap())
    return model


class _Converter:
    def __init__(self, structure: Structure, narrow: Mapping[str, Narrow]) -> None:
        self._structure, self._narrow = structure, narrow
        self._taken = names(structure.model)
        self._wanted: dict[str, set[int]] = defaultdict(set)
        for node in structure.nodes:
            for i, name in enumerate(node.input):
                self._wanted[name].add(self._operand_type(node, i))
        for name in structure.outputs:
            self._wanted[name].add(SINGLE)

    def _operand_type(self, node: Any, index: int) -> int:
        how = self._narrow.get(node.name)
        return HALF if how and index in how.slots.inputs else SINGLE

    def graph(self, graph: Any, outer: ChainMap[str, dict[int, str]]) -> None:
        held, nodes = outer.new_child(), list[Any]()
        for x in graph.input:
            held[x.name] = {SINGLE: x.name}
        for tensor in list(graph.initializer):
            if half := self._constant(tensor.name, tensor, held):
                (tensor if half.name == tensor.name else graph.initializer.add()).CopyFrom(half)
        for node in graph.node:
            tensor = value_of(node)
            if tensor is not None and (half := self._constant(node.output[0], tensor, held)):
                nodes += [node] * (half.name != node.output[0])
                name = self._new(node.name, HALF) if half.name != node.output[0] else node.name
                nodes.append(helper.make_node("Constant", [], [half.name], name, value=half))
                continue
            for inner in subgraphs(node):
                self.graph(inner, held)
            self._node(node, held, nodes)
        graph.ClearField("node")
        graph.node.extend(nodes)
        for x in graph.value_info:
            if held.get(x.name, {}).get(HALF) == x.name:
                x.type.tensor_type.elem_type = HALF

    def _constant(self, name: str, tensor: Any, held: _Held) -> Any:
        """Its float16 form, if a node needs that. It takes the name, unless both are needed."""
        held[name] = {SINGLE: name}
        wanted = self._wanted[name]
        if HALF not in wanted or tensor.data_type != SINGLE or name in self._structure.inputs:
            return None
        held[name] = (
            {SINGLE: name, HALF: self._new(name, HALF)} if SINGLE in wanted else {HALF: name}
        )
        return numpy_helper.from_array(stored(numpy_helper.to_array(tensor)), held[name][HALF])

    def _node(self, node: Any, held: _Held, nodes: list[Any]) -> None:
        for i, name in enumerate(node.input):
            if not self._structure.is_float32(name):
                continue
            wanted = self._operand_type(node, i)
            if node.op_type in ANY_OPERAND:
                wanted = next(iter(held[name]))  # as it was computed
            if wanted not in held[name]:
                (operand,) = held[name].values()
                # A cast inside a subgraph cannot be seen from outside, so the entry is a new one.
                held[name] = held[name] | {wanted: self._new(name, wanted)}
                nodes.append(self._cast(operand, held[name][wanted], wanted))
            node.input[i] = held[name][wanted]
        nodes.append(node)
        how = self._narrow.get(node.name)
        for i, name in enumerate(list(node.output)):
            if not (how and i in how.slots.outputs):
                held[name] = {SINGLE: name}
            elif name in self._structure.outputs:
                node.output[i] = self._new(name, HALF)
                held[name] = {HALF: node.output[i], SINGLE: name}
                nodes.append(self._cast(node.output[i], name, SINGLE))
            else:
                held[name] = {HALF: name}
        if how:
            _retype_attributes(node)

    def _new(self, name: str, dtype: int) -> str:
        return unused(name + _SUFFIXES[dtype], self._taken)

    def _cast(self, operand: str, result: str, dtype: int) -> Any:
        name = self._new(f"Cast_{len(self._taken)}", dtype)
        return helper.make_node("Cast", [operand], [result], name, to=dtype)


def _retype_attributes(node: Any) -> None:
    if node.op_type == "Cast":
        next(x for x in node.attribute if x.name == "to").i = HALF
    elif node.op_type == "ConstantOfShape":
        value = numpy_helper.to_array(node.attribute[0].t) if node.attribute else np.zeros(1)
        node.ClearField("attribute")
        node.attribute.append(
            helper.make_attribute("value", numpy_helper.from_array(stored(value)))
        )
