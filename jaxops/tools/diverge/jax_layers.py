"""Runs a JAX function step by step, and shows or records its values."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Place, deep_recursion, stepwise
from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.tracing import Application
from jaxops.jaxpr.walk import Step
from jaxops.precision.evaluator import DtypePolicy, Evaluator, Observer, Value
from jaxops.precision.floats import is_inexact, limits
from jaxops.precision.subject import Subject
from jaxops.tools.diverge.recording import Layer, Recording

COPIES = frozenset(eager.MOVES) | group("placements", "casts")


class Narrowed(NamedTuple):
    """The coarsest dtype that a value was computed from, and the line where that came in."""

    epsilon: float = 0.0
    dtype: str = "float64"
    source: str = ""

    def by(self, x: Any, source: str) -> "Narrowed":
        if is_inexact(x) and limits(x.dtype).epsilon > self.epsilon:
            return Narrowed(limits(x.dtype).epsilon, x.dtype.name, source)
        return self


def coarsest(candidates: Iterable[Narrowed]) -> Narrowed:
    return max(candidates, key=lambda each: each.epsilon, default=Narrowed())


def narrowings(recording: Recording) -> list[Narrowed]:
    each: list[Narrowed] = []
    for layer, x in zip(recording.layers, recording.arrays, strict=True):
        each.append(coarsest(each[i] for i in layer.parents).by(x, layer.source or layer.name))
    return each


@dataclass(eq=False)
class Provenance:
    place: Place
    narrowed: Narrowed
    parents: frozenset[int] = frozenset()
    layer: int | None = None


class Tracker(Observer):
    """Notes where each value comes from, and shows it to `visit` with the step's operands."""

    def __init__(self, visit: Callable[[Value, Sequence[Value]], None]) -> None:
        self._visit = visit

    def input(self, value: Value, place: Place, is_argument: bool) -> None:
        value.note = Provenance(place._replace(steps=()), Narrowed().by(value.arrays[0], ""))
        if is_argument:
            self._visit(value, ())

    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        for x in results:
            self._note(x, place, given)
            self._visit(x, given)

    def arranged(self, value: Value, parts: Sequence[Value]) -> None:
        self._note(value, parts[0].note.place, parts)

    def _note(self, value: Value, place: Place, given: Sequence[Value]) -> None:
        narrowed = coarsest(x.note.narrowed for x in given).by(value.arrays[0], str(place.source))
        parents = frozenset[int]().union(*(x.note.parents for x in given))
        value.note = Provenance(place, narrowed, parents)


def op_of(value: Value) -> str:
    steps = value.note.place.steps
    return steps[-1].op if steps else "argument"


def traced(tool: str, function: Callable[..., Any], args: Any, kwargs: Any) -> Subject:
    with deep_recursion():
        return Subject.of(tool, Application(function, args, kwargs), constants=False)


def run(subject: Subject, visit: Callable[..., None], *shadow: DtypePolicy) -> dict[str, Value]:
    """The results, by where each lies in what is returned."""
    with deep_recursion(), stepwise():
        values = Evaluator(subject, DtypePolicy(), *shadow, observer=Tracker(visit)).results()
    pairs = zip(subject.application.results, values, strict=True)
    return {where: x for where, x in pairs if eager.is_numeric(x.arrays[0])}


def record(subject: Subject) -> Recording:
    recorder = _Recorder()
    outputs = run(subject, recorder.visit)
    recorder.flush()
    for where, x in outputs.items():
        index = recorder.add(x.note, x.arrays[0]) if x.note.layer is None else x.note.layer
        recorder.layers[index] = recorder.layers[index].returned(where)
    return Recording(recorder.layers, recorder.arrays)


class _Recorder:
    """A layer is a value that outlives the line and module that made it."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.arrays: list[np.ndarray] = []
        self._line: object = None
        self._made: weakref.WeakKeyDictionary[Provenance, Any] = weakref.WeakKeyDictionary()

    def visit(self, value: Value, given: Sequence[Value]) -> None:
        note = value.note
        if not note.place.steps:
            return
        if (line := note.place[:4]) != self._line:
            self.flush()
            self._line = line
            note.parents = frozenset().union(*(x.note.parents for x in given))
        # A copy of a weight or of a layer says nothing new.
        is_new = op_of(value) not in COPIES or any(x.note in self._made for x in given)
        if is_new and is_inexact(value.arrays[0]):
            self._made[note] = value.arrays[0]

    def flush(self) -> None:
        for note, array in list(self._made.items()):
            self.add(note, array)
        self._made.clear()

    def add(self, note: Provenance, array: Any) -> int:
        place, parents = note.place, tuple(sorted(note.parents))
        source, op = str(place.source), place.steps[-1].op if place.steps else "argument"
        note.layer = len(self.layers)
        note.parents = frozenset([note.layer])
        self.layers.append(
            Layer(name=place.module or source, op=op, source=source, parents=parents)
        )
        self.arrays.append(np.asarray(array))
        return note.layer
