"""Scales a product into float16's range, for a chip that cannot run it in float32."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from jaxops.frontends.onnx.float16 import ROOM
from jaxops.frontends.onnx.structure import Structure, graphs, names, unused

_GROWTH = 8  # how much larger another input may make a scaled value, and still leave room


def exponents(node: Any, peaks: Mapping[str, float]) -> list[int]:
    """By how many powers of two each operand should be smaller. A bias takes those of both."""

    def excess(tensor: str) -> int:
        return math.ceil(math.log2(max(peaks.get(tensor, 0) * _GROWTH / ROOM, 1)))

    factors = [excess(x) for x in node.input[: None if node.op_type == "Einsum" else 2]]
    biases = node.input[len(factors) :]
    total = max(sum(factors), *map(excess, (*node.output, *biases)))
    # The larger operand has the most to spare above the subnormals.
    left = [peaks.get(x, 0) / 2**n for x, n in zip(node.input, factors, strict=False)]
    factors[int(np.argmax(left))] += total - sum(factors)
    return factors + [total] * len(biases)


def scaled(structure: Structure, shifts: Mapping[str, list[int]]) -> Any:
    """A model in which each named node has smaller operands, and its result is scaled back."""
    model = onnx.ModelProto()
    model.CopyFrom(structure.model)
    taken = names(model)

    def times(operand: str, exponent: int, result: str, name: str) -> list[Any]:
        factor, value = unused(f"{name}_factor", taken), np.float32(2.0**exponent)
        constant = numpy_helper.from_array(np.asarray(value))
        return [
            helper.make_node("Constant", [], [factor], factor, value=constant),
            helper.make_node("Mul", [operand, factor], [result], unused(name, taken)),
        ]

    for graph in reversed(list(graphs(model.graph))):  # a node is copied after its subgraphs
        nodes = []
        for node in graph.node:
            after = []
            for i, exponent in enumerate(shifts.get(node.name, ())):
                if exponent and node.input[i]:
                    small = unused(f"{node.input[i]}_scaled", taken)
                    nodes += times(node.input[i], -exponent, small, f"{node.name}_scale_{i}")
                    node.input[i] = small
            if node.name in shifts:
                factors = shifts[node.name][: None if node.op_type == "Einsum" else 2]
                result, node.output[0] = node.output[0], unused(f"{node.output[0]}_scaled", taken)
                after = times(node.output[0], sum(factors), result, f"{node.name}_unscale")
            nodes += [node, *after]
        graph.ClearField("node")
        graph.node.extend(nodes)
    return model
