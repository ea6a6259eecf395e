"""The nodes that stay in float32 whatever a search finds, since other inputs would break them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.float16 import ROOM, stored
from jaxops.frontends.onnx.structure import REARRANGE, Structure, graphs, subgraphs
from jaxops.precision.floats import FLOAT16, FLOAT32, limits
from jaxops.precision.masks import masks

_LARGEST = limits(FLOAT16).largest
# For some input, the result of each is as large as its operand: a mean of squares is, when every
# channel has the outlier that one has now.
_AS_LARGE = (
    *("ReduceMean", "ReduceSum", "ReduceMax", "Add", "Sub", "Sum"),
    *("Reshape", "Squeeze", "Unsqueeze", "Cast", "Identity"),
)
_PERIODIC = ("Sin", "Cos")
_JOINS = ("Concat", "Where", "ScatterND", "ScatterElements")
# To these, one very negative value is as good as another.
_ABSORBS = (
    *("Softmax", "Exp", "Sigmoid", "Tanh", "Erf", "Relu", "Softplus", "Clip", "Max", "Equal"),
    *("ReduceMax", "ReduceLogSumExp", "MaxPool", "GlobalMaxPool", "ArgMax", "TopK", "Shape"),
)
_ORDERS = ("Less", "LessOrEqual", "Greater", "GreaterOrEqual")
# Each reads the last digits of a count.
_CONTRASTS = (*_ORDERS, "Equal", "Sub", "Mod")
# Through these, a count stays a count.
_ARITHMETIC = (
    *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Floor", "Ceil", "Round", "Mod", "Min", "Max"),
    *("Clip", "Relu", "Expand", "Gather", "Slice", "ReduceMax", "ReduceSum", *_JOINS, *REARRANGE),
)
_GUARDS = ("Add", "Max", "Clip")


class Ranges:
    """An `around` for a run in float32, which notes the size of each tensor."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self.ran: set[str] = set()
        self.peaks: dict[str, float] = {}
        """The largest finite magnitude of each float32 tensor, masks apart."""
        self.elements = 0
        """How many a run reads and writes."""
        self._large: set[str] = set()
        self._masks: set[str] = set()  # constants that float16 can hold only as another mask
        self._counts: set[str] = set()  # wide integers that are more than zeros and ones
        states = (x.name for g in list(graphs(structure.model.graph))[1:] for x in g.input)
        self._counters = {x for x in states if set(structure.shapes.get(x, (None,))) <= {1}}
        self._mask = -math.inf  # at or below this, a value stands for minus infinity
        self._at_zero: dict[str, np.ndarray] = {}

    def __call__(self, node: Any, operands: Sequence[Any], run: Callable[..., Any]) -> Any:
        self.ran.add(node.name)
        results = self._watch(node, operands, run, ROOM)
        self._follow_epsilon(node, operands, results, run)
        self.elements += sum(getattr(x, "size", 0) for x in (*operands, *results))
        return results

    def made_up(self, node: Any, operands: Sequence[Any], run: Callable[..., Any]) -> Any:
        """The same for inputs that were made up. They reach extremes, and so need less room."""
        return self._watch(node, operands, run, 1.5 * ROOM)

    def _watch(self, node: Any, operands: Any, run: Callable[..., Any], room: float) -> Any:
        for name, x in zip(node.input, operands, strict=False):
            if name not in self.peaks:
                self._note(name, x, room, is_given=True)
        results = run(operands)
        for name, x in zip(node.output, results, strict=False):
            self._note(name, x, room, is_given=node.op_type in ("Constant", "ConstantOfShape"))
        return results

    def _follow_epsilon(
        self, node: Any, operands: Any, results: Any, run: Callable[..., Any]
    ) -> None:
        """An epsilon is there for a zero, which the example may lack. So run what follows from it.

        The reciprocal of `x + 1e-6` then overflows float16, and its square vanishes.
        """
        structure, name, found = self._structure, node.output[0], None
        given = dict(zip(node.input, operands, strict=False))
        variable = structure.variable.intersection(given)
        if not (variable and structure.is_float32(name)) or subgraphs(node):
            return
        if variable <= self._at_zero.keys():
            zeroed = [self._at_zero.get(x, given[x]) for x in node.input]
            found = np.asarray(run([x if x is None else values.on_device(x) for x in zeroed])[0])
        elif node.op_type in _GUARDS:
            for x in (np.asarray(given[k]) for k in node.input[:2] if k and k not in variable):
                if x.size and 0 < x.min() <= x.max() < limits(FLOAT16).epsilon:
                    found = np.broadcast_to(np.maximum(x, stored(x)), results[0].shape)
        if found is not None:
            self._at_zero[name], sizes = found, abs(found[np.isfinite(found) & (found != 0)])
            if sizes.size and not limits(FLOAT16).smallest <= sizes.min() <= sizes.max() <= ROOM:
                self._large.add(name)
                self.peaks[name] = max(self.peaks[name], float(sizes.max()))

    def _note(self, name: str, x: Any, room: float, is_given: bool) -> None:
        dtype = self._structure.dtypes.get(name, np.dtype(bool))
        if dtype.kind in "iu" and dtype.itemsize >= 4 and not np.isin(x, (0, 1)).all():
            self._counts.add(name)
        if dtype != FLOAT32:
            return
        x = np.asarray(x)
        low, high = float(x.min(initial=0)), float(x.max(initial=0))
        if not (low >= -ROOM and high < math.inf):
            if is_given and (masked := _masked(x)).size:
                self._mask = max(self._mask, float(masked.max()) / 2)
                if masked.min() < -_LARGEST:
                    # A constant can be stored nearer to zero. A cast would make an input infinite.
                    (self._large if name in self._structure.inputs else self._masks).add(name)
            x = x[np.isfinite(x) & (x > self._mask)]
            low, high = float(x.min(initial=0)), float(x.max(initial=0))
        self.peaks[name] = max(-low, high, self.peaks.get(name, 0.0))
        if max(-low, high) > (_LARGEST if name in self._structure.constants else room):
            self._large.add(name)

    def crowded(self) -> Iterator[Any]:
        """The nodes with a value that float16 would hold with little room, or not at all."""
        large = set(self._large)
        for node in self._structure.nodes:
            if node.op_type in _AS_LARGE and not large.isdisjoint(node.input):
                large.update(filter(self._structure.is_float32, node.output))
            if not large.isdisjoint((*node.input, *node.output)):
                yield node

    def exposed(self) -> Iterator[Any]:
        """The nodes that take a mask to where its value matters: a comparison or an output."""
        structure, masked = self._structure, set(self._masks)
        carriers = []
        for node in structure.nodes:
            if node.op_type not in _ABSORBS and not masked.isdisjoint((*node.input, *node.output)):
                masked.update(filter(structure.is_float32, node.output))
                carriers.append(node)
        needed = {x.name for x in structure.model.graph.output} & masked
        for node in reversed(carriers):
            if node.op_type in _ORDERS or not needed.isdisjoint(node.output):
                needed.update(masked.intersection(node.input))
                yield node

    def positions(self) -> Iterator[Any]:
        """The nodes that compute floats from positions, which grow with the input.

        float16 holds the integers only up to 2,048. They end where they are computed with data or a
        layer's weights, or have been through a sine.
        """
        structure, found = self._structure, set[str]()
        data = {x for x in structure.inputs if structure.is_float32(x)}
        data |= {x for x in structure.constants if _is_matrix(structure.shapes[x])}
        for node in structure.nodes:
            floats = [*filter(structure.is_float32, node.input)]
            results = [*filter(structure.is_float32, node.output)]
            is_joined = node.op_type in _JOINS and not found.isdisjoint(floats)
            if not (data.isdisjoint(floats) or is_joined):
                data.update(results)
            elif results and (self._starts_a_count(node) or not found.isdisjoint(floats)):
                (data if node.op_type in _PERIODIC else found).update(results)
                yield node
            elif not found.isdisjoint(floats):
                yield node

    def _starts_a_count(self, node: Any) -> bool:
        """A lone size, as in 1/sqrt(width), is only a scale."""
        if node.op_type in ("Add", "Sub"):
            return not self._counters.isdisjoint(node.input)
        if node.op_type != "Cast" or node.input[0] not in self._counts:
            return node.op_type in ("Range", "CumSum")
        shape = self._structure.shapes.get(node.input[0], (None,))
        return node.input[0] in self._structure.variable or set(shape) - {1} != set()

    def sizes(self) -> Iterator[Any]:
        """The nodes that compute a size or an index through floats, or a bound on a position."""
        structure, needed, counts = self._structure, set[str](), set[str]()
        for node in structure.nodes:
            starts = node.op_type == "Cast" and node.input[0] in self._counts
            follows = node.op_type in _ARITHMETIC and not counts.isdisjoint(node.input)
            if starts or follows or self._starts_a_count(node):
                counts.update(filter(structure.is_float32, node.output))
        for node in reversed(structure.nodes):
            dtype = structure.dtypes.get(node.output[0], FLOAT32)
            to_index = node.op_type == "Cast" and dtype.kind in "iu" and dtype.itemsize > 1
            contrasts = node.op_type in _CONTRASTS and not counts.isdisjoint(node.input)
            passes_on = node.op_type in _ARITHMETIC or structure.is_folded(node)
            feeds = passes_on and not needed.isdisjoint(node.output)
            if node.op_type in ("Resize", "Upsample"):
                needed.update(filter(structure.is_float32, node.input[1:]))
            elif node.op_type == "Range" or to_index or contrasts or feeds:
                needed.update(filter(structure.is_float32, node.input))
                yield node


def _is_matrix(shape: Sequence[int | None]) -> bool:
    return sum(n != 1 for n in shape) > 1


def _masked(x: np.ndarray) -> np.ndarray:
    """The finite elements of an input or a constant that stand for minus infinity."""
    found = x == x.min() if x.min() == x.max() else masks(x)
    return x[:0].ravel() if found is None else x[found & np.isfinite(x) & (x < -ROOM)]
