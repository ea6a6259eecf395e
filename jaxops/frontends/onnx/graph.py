"""A model as nodes that are ready to run. Whatever is not implemented is refused here."""

from __future__ import annotations

import functools
import graphlib
import inspect
import typing
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.loading import ELEMENT_TYPES, import_onnx, to_array
from jaxops.frontends.onnx.ops.table import NEWEST_OPSET, RULES, Operand, Rule

_DEFAULT_DOMAINS = ("", "ai.onnx")
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
_CALL = Rule(lambda *operands, body: tuple(body(*operands)), widens=False, compiles=False)


class UnsupportedGraphError(NotImplementedError, ValueError):
    """A model has something that is not implemented. `refusals` lists the places for each cause."""

    def __init__(self, refusals: Mapping[str, Sequence[str]]) -> None:
        super().__init__(refusals)
        self.refusals = refusals

    def __str__(self) -> str:
        lines = ["this ONNX model cannot be run:"]
        for reason, places in self.refusals.items():
            lines.append(f"  {reason}: {', '.join(places)}")
        return "\n".join(lines)


@dataclass(frozen=True)
class Operation:
    """What a node computes. Equal ones share a compiled program.

    Attributes:
        rule: The op's entry in the table.
        keywords: The attributes that are no graphs, with their defaults.
        operand_types: The schema's type variable for each input, or None if any type will do.
        result_types: For each output, the position of an input of its type, its type, or None.
    """

    rule: Rule
    keywords: tuple[tuple[str, Any], ...] = ()
    operand_types: tuple[str | None, ...] = ()
    result_types: tuple[int | str | None, ...] = ()


@dataclass(frozen=True, eq=False)
class Node:
    """A node of a graph, a subgraph or a function.

    Attributes:
        proto: Its `NodeProto`.
        operation: What it computes.
        inputs: The names of its operands. That of a missing one is empty.
        outputs: The names of its results, likewise.
        graphs: Its subgraphs by attribute, or the `body` of the function that it calls.
        captured: The names that those read from the graphs around them.
        implied: Whether it is part of ONNX's definition of another op, and so not in the file.
    """

    proto: Any
    operation: Operation
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    captured: tuple[str, ...] = ()
    implied: bool = False

    def __str__(self) -> str:
        return f"{self.proto.op_type} node {_name(self.proto)}"


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes in an order in which they can run.

    Attributes:
        inputs: The names of its inputs, without those that have an initializer.
        outputs: The names of its outputs.
        nodes: Its nodes.
        constants: Its initializers, but those that are weights.
        output_types: The `TypeProto` of each output, unless it is a function's body.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    nodes: Sequence[Node]
    constants: Mapping[str, Any]
    output_types: Sequence[Any] = ()

    @functools.cached_property
    def last_uses(self) -> Mapping[Node, list[str]]:
        """The values that can be freed after each node."""
        last = {name: n for n in self.nodes for name in (*n.outputs, *n.inputs, *n.captured)}
        freed = defaultdict(list)
        for name in last.keys() - {"", *self.outputs}:
            freed[last[name]].append(name)
        return dict(freed)


def read_model(model: Any, seed: int | None) -> tuple[Graph, dict[str, np.ndarray]]:
    """The main graph, and its weights: the float initializers that decide no shape."""
    reader = _Reader(model.functions, seed)
    for value in (*model.graph.input, *model.graph.output):
        if (kind := value.type.WhichOneof("value")) not in ("tensor_type", None):
            reason = f"an input or output of {kind.replace('_', ' ')} is not implemented"
            reader.refuse(reason, repr(value.name))
    graph = reader.graph(model.graph, _Scope(_opsets(model), ChainMap()), main=True)
    reader.raise_refusals()
    weights = {name: x for name, x in reader.weights.items() if name not in reader.decide_shapes}
    constants = {k: values.constant(x) for k, x in graph.constants.items() if k not in weights}
    return replace(graph, constants=constants), weights


def read_definition(function: Any, call: Any, opset: int, defaults: Sequence[Any]) -> Graph:
    """The graph by which ONNX defines the op of the node `call`."""
    reader = _Reader((), None, implied=True)
    operands = [Operand()] * len(call.input)
    given = {a.name: a for a in (*defaults, *call.attribute)}
    graph = reader.function(function, given, operands, _Scope({"": opset}, ChainMap()))
    reader.raise_refusals()
    return graph


@dataclass(frozen=True)
class _Scope:
    opsets: Mapping[str, int]
    names: ChainMap[str, Operand]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that the function around it was called with."""
    callers: tuple[Any, ...] = ()
    repeats: bool = False
    """Whether it is in the body of a loop."""


class _Reader:
    def __init__(self, functions: Sequence[Any], seed: int | None, implied: bool = False) -> None:
        self._onnx = import_onnx()
        self._functions = {(f.domain, f.name, f.overload): f for f in functions}
        self._seed, self._draws, self._implied = seed, 0, implied
        self._refusals: dict[str, dict[str, None]] = defaultdict(dict)
        self.weights: dict[str, np.ndarray] = {}
        self.decide_shapes: set[str] = set()

    def refuse(self, reason: str, place: str) -> None:
        self._refusals[reason][place] = None

    def raise_refusals(self) -> None:
        if self._refusals:
            raise UnsupportedGraphError({k: list(places) for k, places in self._refusals.items()})

    def graph(self, proto: Any, outer: _Scope, main: bool = False) -> Graph:
        scope = replace(outer, names=outer.names.new_child())
        for value in (*proto.input, *proto.output):
            if number := value.type.tensor_type.elem_type:
                self._has_type(number, "", repr(value.name))
        tensors = [(t, t) for t in proto.initializer]
        tensors += [(t.values, t) for t in proto.sparse_initializer]
        inputs = tuple(v.name for v in proto.input)
        if main:
            inputs = tuple(
                filter(lambda k, held={t.name for t, _ in tensors}: k not in held, inputs)
            )
        constants = {}
        for head, tensor in tensors:
            scope.names[head.name] = Operand(frozenset())
            if self._has_type(head.data_type, "", repr(head.name)):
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
        self, proto: Any, given: Mapping[str, Any], operands: Sequence[Operand], caller: _Scope
    ) -> Graph:
        key = proto.domain, proto.name, proto.overload
        if key in caller.callers:
            raise ValueError(f"the model is damaged: its function {proto.name!r} calls itself.")
        names = dict.fromkeys(proto.input, _MISSING) | dict(
            zip(proto.input, operands, strict=False)
        )
        arguments = {a.name: a for a in proto.attribute_proto} | dict(given)
        opsets = {**caller.opsets, **_opsets(proto)}
        scope = _Scope(opsets, ChainMap(names), arguments, (*caller.callers, key), caller.repeats)
        nodes = self._nodes(proto.node, proto.output, scope)
        return Graph(tuple(proto.input), tuple(proto.output), nodes, {})

    def _nodes(self, protos: Sequence[Any], outputs: Sequence[str], scope: _Scope) -> list[Node]:
        nodes = [self._node(proto, scope) for proto in _in_order(protos)]
        for name in outputs:
            if name not in scope.names:
                raise ValueError(f"the model is damaged: no node computes its output {name!r}.")
        return nodes

    def _node(self, proto: Any, scope: _Scope) -> Node:
        for name in proto.input:
            if name and name not in scope.names:
                raise ValueError(
                    f"the model is damaged: the {proto.op_type} node {_name(proto)} reads "
                    f"{name!r}, which nothing computes."
                )
        operands = [scope.names[name] if name else _MISSING for name in proto.input]
        given = dict(_attributes(proto, scope.arguments))
        inner = replace(scope, repeats=scope.repeats or proto.op_type != "If")
        function = self._functions.get((proto.domain, proto.op_type, proto.overload))
        if function is None:
            graphs = {k: self.graph(a.g, inner) for k, a in given.items() if a.type == a.GRAPH}
            operation = self._operation(proto, given, operands, scope)
        else:
            declared = {*function.attribute, *(a.name for a in function.attribute_proto)}
            for name in given.keys() - declared:
                self._refuse_node(proto, f"has an unknown attribute {name}")
            graphs = {"body": self.function(function, given, operands, scope)}
            operation = Operation(_CALL)
        captured = tuple(dict.fromkeys(name for g in graphs.values() for name in _free_names(g)))
        result = _result(proto, operation, [*operands, *(scope.names[k] for k in captured)])
        for name in filter(None, proto.output):
            if name in scope.names.maps[0]:
                raise ValueError(f"the model is damaged: it computes {name!r} twice.")
            scope.names[name] = result
        inputs, outputs = tuple(proto.input), tuple(proto.output)
        return Node(proto, operation, inputs, outputs, graphs, captured, self._implied)

    def _operation(
        self, proto: Any, given: Mapping[str, Any], operands: Sequence[Operand], scope: _Scope
    ) -> Operation:
        found = self._look_up(proto, scope.opsets)
        if found is None:
            return Operation(_CALL)  # which never runs
        rule, schema = found
        present = {i: x for i, x in enumerate(operands) if x is not _MISSING}
        _check_counts(proto, schema, present)
        keywords = self._keywords(proto, given, rule, schema)
        if keywords is None:
            return Operation(_CALL)
        for i in present.keys() & {*rule.static, *rule.inspects}:
            sources = present[i].weights or ()
            self.decide_shapes.update(
                name for name in sources if i in rule.static or self.weights[name].size == 1
            )
        outputs = max((i + 1 for i, name in enumerate(proto.output) if name), default=0)
        facts: dict[str, Any] = {"version": schema.since_version, "outputs": outputs}
        parameters = _parameters(rule.function)
        if "node" in parameters:
            facts["node"] = self._anonymous(proto, given, present), scope.opsets[""]
        if "draw" in parameters:
            facts["draw"] = self._draw(proto, scope)
        if rule.objection and (reason := rule.objection(keywords | facts, present)):
            self._refuse_node(proto, reason)
        keywords |= {name: fact for name, fact in facts.items() if name in parameters}
        return Operation(rule, tuple(keywords.items()), *_types(schema, proto, present))

    def _look_up(self, proto: Any, opsets: Mapping[str, int]) -> tuple[Rule, Any] | None:
        defs, opset = self._onnx.defs, opsets.get("")
        rule = RULES.get(proto.op_type)
        newest = min(NEWEST_OPSET, defs.onnx_opset_version())
        if proto.domain not in _DEFAULT_DOMAINS:
            reason = f"of the domain {proto.domain} is not implemented"
        elif rule is None:
            reason = "is not implemented"
        elif opset is None:
            raise ValueError("the model is damaged: it names no opset for ONNX's own ops.")
        elif opset > newest:
            reason = f"is not implemented for opset {opset}. Export with opset {newest} or less"
        elif not defs.has(proto.op_type, opset, ""):
            reason = f"does not exist in opset {opset}"
        else:
            schema, first = (
                defs.get_schema(proto.op_type, v) for v in (opset, max(opset, rule.since))
            )
            if schema.since_version == first.since_version:
                return rule, schema
            reason = f"is not implemented for opset {opset}. Export with opset {_ADVISED} or later"
        self._refuse_node(proto, reason)
        return None

    def _keywords(
        self, proto: Any, given: Mapping[str, Any], rule: Rule, schema: Any
    ) -> dict[str, Any] | None:
        """The attributes for the op's function, or None if one of them is refused."""
        parameters, keywords, reasons = _parameters(rule.function), {}, []
        declared = schema.attributes
        reasons += [f"has an unknown attribute {name}" for name in given if name not in declared]
        for name, formal in declared.items():
            attribute = given.get(name, formal.default_value)
            if not attribute.type and name not in given and not formal.required:
                continue
            if attribute.type != int(formal.type):
                raise ValueError(
                    f"the model is damaged: the {proto.op_type} node {_name(proto)} needs the "
                    f"attribute {name}, of the type {formal.type.name}."
                )
            if attribute.type == attribute.GRAPH:
                continue
            number = _element_type(name, attribute)
            if number and not self._has_type(number, f"{proto.op_type} of ", _name(proto)):
                return None
            value = _value(attribute)
            allowed = _choices(parameters.get(name))
            if name in parameters and (allowed is None or value in allowed):
                keywords[name] = value
            elif "node" not in parameters and (
                name in parameters
                or not formal.default_value.type
                or value != _value(formal.default_value)
            ):
                reasons.append(f"with {name}={value!r} is not implemented")
        for reason in reasons:
            self._refuse_node(proto, reason)
        return None if reasons else keywords

    def _anonymous(self, proto: Any, given: Mapping[str, Any], present: Any) -> bytes:
        """The node without its names, which equal nodes then share."""
        inputs = [f"input{i}" if i in present else "" for i in range(len(proto.input))]
        outputs = [name and f"output{i}" for i, name in enumerate(proto.output)]
        node = self._onnx.helper.make_node(proto.op_type, inputs, outputs)
        for name, attribute in given.items():
            node.attribute.append(attribute)
            node.attribute[-1].name = name
        return bytes(node.SerializeToString())

    def _draw(self, proto: Any, scope: _Scope) -> tuple[int | None, int]:
        """The seed, and which of the model's random nodes this is."""
        if scope.repeats:
            self._refuse_node(proto, "is not implemented inside a loop")
        elif self._seed is None:
            self._refuse_node(proto, "draws random numbers, so `from_onnx` needs a `seed`")
        self._draws += 1
        return self._seed, self._draws

    def _has_type(self, number: int, subject: str, place: str) -> bool:
        if number not in ELEMENT_TYPES:
            types = self._onnx.TensorProto.DataType
            name = types.Name(number).lower() if number in types.values() else number
            self.refuse(f"{subject}the type {name} is not implemented", place)
        return number in ELEMENT_TYPES

    def _refuse_node(self, proto: Any, reason: str) -> None:
        self.refuse(f"{proto.op_type} {reason}", _name(proto))


_MISSING = Operand(frozenset())
_ADVISED = 11


def _name(proto: Any) -> str:
    """A node need not have a name, but then its first output tells which it is."""
    return (
        repr(proto.name) if proto.name else f"that gives {next(filter(None, proto.output), '')!r}"
    )


def _opsets(proto: Any) -> dict[str, int]:
    return {"" if o.domain in _DEFAULT_DOMAINS else o.domain: o.version for o in proto.opset_import}


def _in_order(protos: Sequence[Any]) -> Sequence[Any]:
    """The standard asks for sorted nodes, but some converters append theirs."""
    producers = {name: i for i, proto in enumerate(protos) for name in proto.output if name}
    needs = {i: {producers[k] for k in _reads(p) if k in producers} for i, p in enumerate(protos)}
    if all(j < i for i, earlier in needs.items() for j in earlier):
        return protos
    try:
        return [protos[i] for i in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        name = _name(protos[error.args[1][0]])
        raise ValueError(f"the model is damaged: the node {name} depends on itself.") from None


def _reads(proto: Any) -> set[str]:
    """The names that a node reads, itself or in its subgraphs."""
    names = set(proto.input)
    for graph in (a.g for a in proto.attribute if a.type == a.GRAPH):
        own = {v.name for v in (*graph.input, *graph.initializer)}
        own.update(name for node in graph.node for name in node.output)
        names |= {v.name for v in graph.output}.union(*map(_reads, graph.node)) - own
    return names


def _free_names(graph: Graph) -> Iterator[str]:
    own = {"", *graph.inputs, *graph.constants, *(k for n in graph.nodes for k in n.outputs)}
    read = (*(k for n in graph.nodes for k in (*n.inputs, *n.captured)), *graph.outputs)
    return (name for name in read if name not in own)


def _result(proto: Any, operation: Operation, operands: Sequence[Operand]) -> Operand:
    if proto.op_type == "Constant" and operation.rule is not _CALL:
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


def _element_type(name: str, attribute: Any) -> int:
    """The one that an attribute names or holds, or 0."""
    if name in _TYPE_ATTRIBUTES:
        return int(attribute.i)
    return int(attribute.t.data_type or attribute.sparse_tensor.values.data_type)


def _value(attribute: Any) -> Any:
    if attribute.type in (attribute.TENSOR, attribute.SPARSE_TENSOR):
        return to_array(import_onnx().helper.get_attribute_value(attribute))
    if attribute.type == attribute.STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type == attribute.STRINGS:
        return tuple(s.decode(errors="replace") for s in attribute.strings)
    value = import_onnx().helper.get_attribute_value(attribute)
    return tuple(value) if isinstance(value, list) else value


@functools.cache
def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function, eval_str=True).parameters


def _choices(parameter: inspect.Parameter | None) -> tuple[Any, ...] | None:
    is_literal = parameter and typing.get_origin(parameter.annotation) is Literal
    return typing.get_args(parameter.annotation) if parameter and is_literal else None


def _check_counts(proto: Any, schema: Any, present: Mapping[int, Operand]) -> None:
    needed = (i for i, formal in enumerate(schema.inputs) if formal.option.name == "Single")
    if not (
        schema.min_input <= len(proto.input) <= schema.max_input
        and schema.min_output <= len(proto.output) <= schema.max_output
        and all(i in present for i in needed)
    ):
        raise ValueError(
            f"the model is damaged: the {proto.op_type} node {_name(proto)} cannot have the "
            f"inputs {list(proto.input)} and the outputs {list(proto.output)}."
        )


def _types(schema: Any, proto: Any, present: Mapping[int, Operand]) -> tuple[Any, Any]:
    """`Operation.operand_types` and `Operation.result_types`."""

    def variables(formals: Sequence[Any], count: int) -> list[str | None]:
        each = (formals[min(i, len(formals) - 1)] for i in range(count))
        return [formal.type_str if formal.is_homogeneous else None for formal in each]

    given = variables(schema.inputs, len(proto.input))
    operands = tuple(variable if i in present else None for i, variable in enumerate(given))
    allowed = {c.type_param_str: c.allowed_type_strs for c in schema.type_constraints}

    def result(variable: str | None) -> int | str | None:
        if variable and variable in operands:
            return operands.index(variable)
        return "int64" if list(allowed.get(variable, [variable])) == ["tensor(int64)"] else None

    return operands, tuple(map(result, variables(schema.outputs, len(proto.output))))
