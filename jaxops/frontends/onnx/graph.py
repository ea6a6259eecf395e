"""A model as nodes that are ready to run."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jaxops.frontends.onnx.ops.table import Rule

Around = Callable[[Any, Sequence[Any], Callable[[Sequence[Any]], Sequence[Any]]], Sequence[Any]]
"""Gives a node's results, from its `NodeProto`, its operands and a function that runs it."""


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
        around: What runs it in its place, to watch it or to change its dtype.
        file: The name of the model's file, for a report.
    """

    proto: Any
    operation: Operation
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    graphs: Mapping[str, Graph] = field(default_factory=dict)
    captured: tuple[str, ...] = ()
    implied: bool = False
    around: Around | None = None
    file: str = ""

    def __str__(self) -> str:
        return f"{self.proto.op_type} node {node_name(self.proto)}"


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

    def with_nodes(self, **fields: Any) -> Graph:
        """With these fields changed in every node, those of subgraphs too."""

        def changed(node: Node) -> Node:
            graphs = {name: graph.with_nodes(**fields) for name, graph in node.graphs.items()}
            return replace(node, graphs=graphs, **fields)

        return replace(self, nodes=list(map(changed, self.nodes)))


def node_name(proto: Any) -> str:
    """A node need not have a name, but then its first output tells which it is."""
    return (
        repr(proto.name) if proto.name else f"that gives {next(filter(None, proto.output), '')!r}"
    )
