"""Reads the graphs and functions of a model, and checks how their nodes are connected."""

from __future__ import annotations

import graphlib
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.graph import Graph, Node, Operation, node_name
from jaxops.frontends.onnx.loading import to_array
from jaxops.frontends.onnx.operations import CALL, DEFAULT_DOMAINS, MISSING, OperationReader, Scope
from jaxops.frontends.onnx.ops.table import Operand


def read_model(model: Any, seed: int | None) -> tuple[Graph, dict[str, np.ndarray]]:
    """The main graph, and its weights: the float initializers that decide no shape."""
    reader = _Reader(model.functions, seed)
    for value in (*model.graph.input, *model.graph.output):
        if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
            reason = f"an input or output of {kind.replace('_', ' ')} is not implemented"
            reader.refuse(reason, repr(value.name))
    graph = reader.graph(model.graph, Scope(_opsets(model), ChainMap()), main=True)
    reader.raise_refusals()
    weights = {name: x for name, x in reader.weights.items() if name not in reader.decide_shapes}
    constants = {k: values.constant(x) for k, x in graph.constants.items() if k not in weights}
    return replace(graph, constants=constants), weights


def read_definition(function: Any, call: Any, opset: int, defaults: Sequence[Any]) -> Graph:
    """The graph by which ONNX defines the op of the node `call`."""
    reader = _Reader((), None, implied=True)
    operands = [Operand()] * len(call.input)
    given = {a.name: a for a in (*defaults, *call.attribute)}
    graph = reader.function(function, given, operands, Scope({"": opset}, ChainMap()))
    reader.raise_refusals()
    return graph


class _Reader(OperationReader):
    def __init__(self, functions: Sequence[Any], seed: int | None, implied: bool = False) -> None:
        super().__init__(seed)
        self._functions = {(f.domain, f.name, f.overload): f for f in functions}
        self._implied = implied

    def graph(self, proto: Any, outer: Scope, main: bool = False) -> Graph:
        scope = replace(outer, names=outer.names.new_child())
        for value in (*proto.input, *proto.output):
            if number := value.type.tensor_type.elem_type:
                self.has_type(number, "", repr(value.name))
        tensors = [(t, t) for t in proto.initializer]
        tensors += [(t.values, t) for t in proto.sparse_initializer]
        inputs = tuple(v.name for v in proto.input)
        if main:
            held = {t.name for t, _ in tensors}
            inputs = tuple(name for name in inputs if name not in held)
        constants = {}
        for head, tensor in tensors:
            scope.names[head.name] = Operand(frozenset())
            if self.has_type(head.data_type, "", repr(head.name)):
                x = to_array(tensor)
                is_weight = main and values.is_float(x.dtype) and x.dtype.itemsize > 1
                if is_weight:
                    self.weights[head.name] = x
                constants[head.name] = x if main else values.constant(x)
                scope.names[head.name] = Operand(frozenset([head.name] * is_weight), x)
        scope.names.update(dict.fromkeys(inputs, Operand()))
        outputs = tuple(v.name for v in proto.output)
        nodes = self._nodes(proto.node, outputs, scope)
        return Graph(inputs, outputs, nodes, constants, [v.type for v in proto.output])

    def function(
        self, proto: Any, given: Mapping[str, Any], operands: Sequence[Operand], caller: Scope
    ) -> Graph:
        key = proto.domain, proto.name, proto.overload
        if key in caller.callers:
            raise ValueError(f"the model is damaged: its function {proto.name!r} calls itself.")
        names = dict.fromkeys(proto.input, MISSING) | dict(zip(proto.input, operands, strict=False))
        arguments = {a.name: a for a in proto.attribute_proto} | dict(given)
        opsets = {**caller.opsets, **_opsets(proto)}
        scope = Scope(opsets, ChainMap(names), arguments, (*caller.callers, key), caller.repeats)
        nodes = self._nodes(proto.node, proto.output, scope)
        return Graph(tuple(proto.input), tuple(proto.output), nodes, {})

    def _nodes(self, protos: Sequence[Any], outputs: Sequence[str], scope: Scope) -> list[Node]:
        nodes = [self._node(proto, scope) for proto in in_order(protos)]
        for name in outputs:
            if name and name not in scope.names:
                raise ValueError(f"the model is damaged: no node computes its output {name!r}.")
        return nodes

    def _node(self, proto: Any, scope: Scope) -> Node:
        for name in proto.input:
            if name and name not in scope.names:
                raise ValueError(
                    f"the model is damaged: the {proto.op_type} node {node_name(proto)} reads "
                    f"{name!r}, which nothing computes."
                )
        operands = [scope.names[name] if name else MISSING for name in proto.input]
        given = dict(_attributes(proto, scope.arguments))
        inner = replace(scope, repeats=scope.repeats or proto.op_type != "If")
        function = self._functions.get((proto.domain, proto.op_type, proto.overload))
        if function is None:
            graphs = {k: self.graph(a.g, inner) for k, a in given.items() if a.type == a.GRAPH}
            operation = self.operation(proto, given, operands, scope)
            if operation.rule is not CALL:
                _check_subgraphs(proto, graphs)
        else:
            declared = {*function.attribute, *(a.name for a in function.attribute_proto)}
            for name in given.keys() - declared:
                self.refuse_node(proto, f"has an unknown attribute {name}")
            graphs = {"body": self.function(function, given, operands, scope)}
            operation = Operation(CALL)
        captured = tuple(dict.fromkeys(name for g in graphs.values() for name in _free_names(g)))
        result = _result(proto, operation, [*operands, *(scope.names[k] for k in captured)])
        for name in filter(None, proto.output):
            if name in scope.names.maps[0]:
                raise ValueError(f"the model is damaged: it computes {name!r} twice.")
            scope.names[name] = result
        inputs, outputs = tuple(proto.input), tuple(proto.output)
        return Node(proto, operation, inputs, outputs, graphs, captured, self._implied)


def _opsets(proto: Any) -> dict[str, int]:
    return {"" if o.domain in DEFAULT_DOMAINS else o.domain: o.version for o in proto.opset_import}


def in_order(protos: Sequence[Any]) -> Sequence[Any]:
    """The standard asks for sorted nodes, but some converters append theirs."""
    producers = {name: i for i, proto in enumerate(protos) for name in proto.output if name}
    needs = {i: {producers[k] for k in _reads(p) if k in producers} for i, p in enumerate(protos)}
    if all(j < i for i, earlier in needs.items() for j in earlier):
        return protos
    try:
        return [protos[i] for i in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = node_name(protos[error.args[1][0]])
        raise ValueError(f"the model is damaged: the node {name} depends on itself.") from None


def _reads(proto: Any) -> set[str]:
    """The names that a node reads, itself or in its subgraphs."""
    names = set(proto.input)
    for graph in (a.g for a in proto.attribute if a.type == a.GRAPH):
        own = {v.name for v in (*graph.input, *graph.initializer)}
        own.update(name for node in graph.node for name in node.output)
        names |= {v.name for v in graph.output}.union(*map(_reads, graph.node)) - own
    return names


def _check_subgraphs(proto: Any, graphs: Mapping[str, Graph]) -> None:
    """A loop's body also passes on a condition, and a branch takes nothing."""
    inputs = 0 if proto.op_type == "If" else len(proto.input)
    outputs = len(proto.output)
    if proto.op_type == "Loop":
        inputs, outputs = max(inputs, 2), outputs + 1
    for name, graph in graphs.items():
        if (len(graph.inputs), len(graph.outputs)) != (inputs, outputs):
            raise ValueError(
                f"the model is damaged: the {name} of the {proto.op_type} node {node_name(proto)} "
                f"does not fit it, and should have {inputs} inputs and {outputs} outputs."
            )


def _free_names(graph: Graph) -> Iterator[str]:
    own = {"", *graph.inputs, *graph.constants, *(k for n in graph.nodes for k in n.outputs)}
    read = (*(k for n in graph.nodes for k in (*n.inputs, *n.captured)), *graph.outputs)
    return (name for name in read if name not in own)


def _result(proto: Any, operation: Operation, operands: Sequence[Operand]) -> Operand:
    if proto.op_type == "Constant" and operation.rule is not CALL:
        return Operand(frozenset(), operation.rule.function(**dict(operation.keywords)))
    if proto.op_type in ("Shape", "Size"):
        return Operand(frozenset())
    if any(x.weights is None for x in operands):
        return Operand()
    return Operand(frozenset().union(*(x.weights or () for x in operands)))


def _attributes(proto: Any, arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """In a function, one may stand for an attribute of the call, which may be left out."""
    for attribute in proto.attribute:
        if not attribute.ref_attr_name:
            yield attribute.name, attribute
        elif attribute.ref_attr_name in arguments:
            yield attribute.name, arguments[attribute.ref_attr_name]
