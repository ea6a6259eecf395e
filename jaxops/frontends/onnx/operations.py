"""Matches a node with its op's schema and rule. Whatever is not implemented is refused here."""

from __future__ import annotations

import functools
import inspect
import typing
from collections import ChainMap, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from jaxops.frontends.onnx.graph import Operation, node_name
from jaxops.frontends.onnx.loading import ELEMENT_TYPES, import_onnx, to_array
from jaxops.frontends.onnx.ops.table import NEWEST_OPSET, RULES, Operand, Rule

DEFAULT_DOMAINS = ("", "ai.onnx")
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
CALL = Rule(lambda *operands, body: tuple(body(*operands)), widens=False, compiles=False)
MISSING = Operand(frozenset())
_ADVISED = 11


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
class Scope:
    """What a node can see."""

    opsets: Mapping[str, int]
    names: ChainMap[str, Operand]
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that the function around it was called with."""
    callers: tuple[Any, ...] = ()
    repeats: bool = False
    """Whether it is in the body of a loop."""


class OperationReader:
    """Makes each node's `Operation`, and collects the refusals."""

    def __init__(self, seed: int | None) -> None:
        self._onnx = import_onnx()
        self._seed, self._draws = seed, 0
        self._refusals: dict[str, dict[str, None]] = defaultdict(dict)
        self.weights: dict[str, np.ndarray] = {}
        self.decide_shapes: set[str] = set()

    def refuse(self, reason: str, place: str) -> None:
        self._refusals[reason][place] = None

    def raise_refusals(self) -> None:
        if self._refusals:
            raise UnsupportedGraphError({k: list(places) for k, places in self._refusals.items()})

    def operation(
        self, proto: Any, given: Mapping[str, Any], operands: Sequence[Operand], scope: Scope
    ) -> Operation:
        found = self._look_up(proto, scope.opsets)
        if found is None:
            return Operation(CALL)  # which never runs
        rule, schema = found
        present = {i: x for i, x in enumerate(operands) if x is not MISSING}
        _check_counts(proto, schema, present)
        keywords = self._keywords(proto, given, rule, schema)
        if keywords is None:
            return Operation(CALL)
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
            self.refuse_node(proto, reason)
        keywords |= {name: fact for name, fact in facts.items() if name in parameters}
        return Operation(rule, tuple(keywords.items()), *_types(schema, proto, present))

    def _look_up(self, proto: Any, opsets: Mapping[str, int]) -> tuple[Rule, Any] | None:
        defs, opset = self._onnx.defs, opsets.get("")
        rule = RULES.get(proto.op_type)
        newest = min(NEWEST_OPSET, defs.onnx_opset_version())
        if proto.domain not in DEFAULT_DOMAINS:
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
        self.refuse_node(proto, reason)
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
                    f"the model is damaged: the {proto.op_type} node {node_name(proto)} needs the "
                    f"attribute {name}, of the type {formal.type.name}."
                )
            if attribute.type == attribute.GRAPH:
                continue
            number = _element_type(name, attribute)
            if number and not self.has_type(number, f"{proto.op_type} of ", node_name(proto)):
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
            self.refuse_node(proto, reason)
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

    def _draw(self, proto: Any, scope: Scope) -> tuple[int | None, int]:
        """The seed, and which of the model's random nodes this is."""
        if scope.repeats:
            self.refuse_node(proto, "is not implemented inside a loop")
        elif self._seed is None:
            self.refuse_node(proto, "draws random numbers, so `from_onnx` needs a `seed`")
        self._draws += 1
        return self._seed, self._draws

    def has_type(self, number: int, subject: str, place: str) -> bool:
        if number not in ELEMENT_TYPES:
            types = self._onnx.TensorProto.DataType
            name = types.Name(number).lower() if number in types.values() else number
            self.refuse(f"{subject}the type {name} is not implemented", place)
        return number in ELEMENT_TYPES

    def refuse_node(self, proto: Any, reason: str) -> None:
        self.refuse(f"{proto.op_type} {reason}", node_name(proto))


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


@functools.lru_cache(maxsize=1024)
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
            f"the model is damaged: the {proto.op_type} node {node_name(proto)} cannot have the "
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
