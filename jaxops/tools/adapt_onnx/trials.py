"""Runs a graph beside its float32 original, and judges each output against its floor."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from jaxops.frontends.onnx import values
from jaxops.frontends.onnx.float16 import stored
from jaxops.frontends.onnx.function import OnnxFunction
from jaxops.frontends.onnx.graph import Around
from jaxops.frontends.onnx.narrowing import Narrow, Narrowing
from jaxops.frontends.onnx.structure import REARRANGE, Structure
from jaxops.precision.errors import Reference, Standard, Verdict, ratio
from jaxops.precision.floats import FLOAT16, FLOAT32, is_float, limits
from jaxops.precision.masks import masks
from jaxops.precision.perturbation import drawn_keys, moved

MOST = 2.0**-6
"""The error that no floor excuses, since a sensitive node can keep its weights in float32."""
UNEQUAL = 0.01
"""The share of an integer output that near ties may change."""

_EPSILON = limits(FLOAT16).epsilon
_RUNS = 3
_ROW = 8  # elements. A shorter row or column is too few to judge alone

Verdicts = dict[str, Verdict]


class Trials:
    def __init__(
        self,
        function: OnnxFunction,
        structure: Structure,
        inputs: Mapping[str, Any],
        tolerance: float | None,
        watcher: Around,
    ) -> None:
        """`watcher` sees the original's run."""
        self._function, self._structure, self._inputs = function, structure, inputs
        self._tolerance, self._halves = tolerance, dict[str, Any]()
        self._probes = dict.fromkeys(_probes(structure))
        self.count = 0
        self.exact = self._run(function, watcher)
        self._references = {
            name: Reference(name, x, self._standard(x), masks(x))
            for name, x in self.exact.items()
            if is_float(x) and x.size
        }
        for seed in range(_RUNS if tolerance is None else 0):
            self._add_run(seed)

    def _standard(self, x: np.ndarray) -> Standard:
        return Standard(
            epsilon=_EPSILON,
            tolerance=self._tolerance,
            spacing=limits(FLOAT16).smallest,
            row_axes=x.ndim - 1 if x.ndim and x.shape[-1] >= _ROW else 0,
            by_columns=x.ndim > 1 and min(x.shape[-1], x.size // x.shape[-1]) >= _ROW,
        )

    def _add_run(self, seed: int) -> None:
        """One in which each input and weight is moved by up to a rounding."""
        structure = self._structure
        keys = drawn_keys(np.random.default_rng(seed))

        def perturbed(node: Any, operands: Sequence[Any], run: Callable[..., Any]) -> Any:
            operands, slots = list(operands), structure.slots(node, "float16")
            for i in slots.inputs if slots and not structure.is_folded(node) else ():
                name, x = node.input[i], operands[i]
                is_weight = name not in structure.variable and x.size > 1
                if (is_weight or name in structure.inputs) and values.concrete(x) is not None:
                    largest = limits(FLOAT32).largest
                    y = np.clip(moved(np.asarray(x), _EPSILON, keys), -largest, largest)
                    operands[i] = values.on_device(y.astype(FLOAT32))
            return run(operands)

        with np.errstate(all="ignore"):
            found = self._attempt(self._function, perturbed)
            for name, reference in self._references.items():
                if name in found and found[name].shape == reference.exact.shape:
                    reference.add_run(found[name])

    def expect(self, original: OnnxFunction) -> None:
        """Hold the outputs to the user's own graph, where this one has been rewritten."""
        for name, x in self._run(original, _as_it_is).items():
            if name in self.exact and x.shape == self.exact[name].shape:
                self.exact[name] = x
                if name in self._references:
                    self._references[name].exact = x

    def of(self, narrow: Mapping[str, Narrow], constant: Any = None) -> Verdicts:
        """With these nodes narrowed. `constant` rounds a weight, as the converter does if None."""
        self.count += 1
        around = Narrowing(self._structure, narrow, constant or self._half)
        return self._judged(self._attempt(self._function, around))

    def of_function(self, function: OnnxFunction) -> Verdicts:
        return self._judged(self._attempt(function, _as_it_is))

    def _half(self, name: str, x: Any, _: Any) -> Any:
        if name not in self._halves:
            self._halves[name] = values.constant(stored(self._structure.array(name)))
        return self._halves[name]

    def _attempt(self, function: OnnxFunction, around: Around) -> dict[str, np.ndarray]:
        try:
            return self._run(function, around)
        except (IndexError, TypeError, ValueError):  # a rounding has changed an index or a shape
            return {}

    def _run(self, function: OnnxFunction, around: Around) -> dict[str, np.ndarray]:
        found = {}

        def probing(node: Any, operands: Sequence[Any], run: Callable[..., Any]) -> Any:
            for name, x in zip(node.input, operands, strict=False):
                if name in self._probes:
                    found[name] = np.asarray(x)
            return around(node, operands, run)

        results = function._through(function.model, probing)(**self._inputs)
        results = results if isinstance(results, tuple) else (results,)
        return found | dict(zip(function.output_names, map(np.asarray, results), strict=True))

    def _judged(self, found: Mapping[str, np.ndarray]) -> Verdicts:
        verdicts = {}
        for name, exact in self.exact.items():
            if name in self._probes and name not in found:  # it has a new name after a cast
                continue
            if name not in found or found[name].shape != exact.shape:
                verdicts[name] = Verdict(math.inf, math.inf, 0.0, name, math.inf, 0.0)
            elif name in self._references:
                with np.errstate(all="ignore"):
                    verdicts[name] = self._of_floats(self._references[name], found[name])
            elif exact.size:
                share = float(np.mean(found[name] != exact))
                allowed = UNEQUAL if self._tolerance is None else self._tolerance
                verdicts[name] = Verdict(share, ratio(share, allowed), allowed, name, share, 0.0)
        return verdicts

    def _of_floats(self, reference: Reference, x: np.ndarray) -> Verdict:
        verdict = reference.verdict(reference.distance(x), len(self._references))
        if self._tolerance is not None:
            return verdict
        excess, tolerance = max(verdict.excess, verdict.error / MOST), min(verdict.tolerance, MOST)
        return verdict._replace(excess=excess, tolerance=tolerance)


def _as_it_is(_: Any, operands: Sequence[Any], run: Callable[..., Any]) -> Any:
    return run(operands)


def _probes(structure: Structure) -> Iterator[str]:
    """The floats that are judged beside the outputs, which could hide their errors.

    These are the last ones before an integer output, since a few labels that agree prove little,
    and the parts of a joined one, such as a detector's scores beside its boxes in pixels.
    """
    graph = structure.model.graph
    outputs = {x.name for x in graph.output}
    behind = set(outputs)
    for node in reversed(graph.node):
        if not (results := behind.intersection(node.output)) or structure.is_folded(node):
            continue
        operands = sorted(structure.variable.intersection(node.input) - outputs)
        if not all(map(structure.is_float32, results)):
            yield from filter(structure.is_float32, operands)
            behind.update(x for x in operands if not structure.is_float32(x))
        elif node.op_type == "Concat":
            yield from operands
            behind.update(operands)
        elif node.op_type in REARRANGE:
            behind.add(node.input[0])
