"""The one evaluator: it runs a function op by op, under one dtype policy or several in step."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.execution import Execution, Place
from jaxops.jaxpr.walk import Step
from jaxops.precision import alignment, running
from jaxops.precision.floats import floats, widen
from jaxops.precision.subject import Subject


class DtypePolicy:
    """The dtypes in which a run holds values and computes steps. These are the traced ones."""

    def argument(self, array: Any) -> Any:
        return array

    def constant(self, array: Any, place: Place) -> Any:
        return array

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        return running.run(step, operands, {})

    def widened(self, array: Any) -> Any:
        """What one of its values stands for, in 64 bits."""
        return widen(array)

    def alike(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """Values of one traced dtype, in a dtype that holds them all."""
        return arrays

    def result(self, array: Any, index: int) -> Any:
        return array


@dataclass(eq=False, slots=True, weakref_slot=True)
class Value:
    arrays: Sequence[Any]
    """One for each policy."""
    note: Any = None
    """The observer's own."""


class Observer:
    """Sees each value as it is made."""

    def input(self, value: Value, place: Place, is_argument: bool) -> None:
        """An argument or a constant."""

    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        """A step that has no body."""

    def arranged(self, value: Value, parts: Sequence[Value]) -> None:
        """A value that a loop has made of elements of others."""


class Referee:
    """Says whose decisions a run takes. By default it takes its own."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit = limit
        """The most turns that a `while` loop may take."""

    def rule(
        self, step: Step, place: Place, policy: DtypePolicy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        """The results that a policy goes on with, given those that it has computed."""
        return results


class Evaluator(Execution[Value]):
    """The first policy chooses the branches, and when a loop ends."""

    def __init__(
        self,
        subject: Subject,
        *policies: DtypePolicy,
        observer: Observer | None = None,
        referee: Referee | None = None,
    ) -> None:
        super().__init__(subject.walk)
        self._subject, self._policies = subject, policies
        self._observer, self._referee = observer or Observer(), referee or Referee()

    def results(self, wanted: Sequence[int] | None = None) -> list[Value]:
        """The outputs of the whole function, or those that are `wanted`."""
        values = self.outputs(self._subject.arguments, wanted)
        self._subject.has_run = True
        indices = range(len(values)) if wanted is None else wanted
        return [
            Value([p.result(x, i) for p, x in zip(self._policies, v.arrays, strict=True)], v.note)
            for i, v in zip(indices, values, strict=True)
        ]

    def limit(self) -> float:
        return self._referee.limit

    def given(self, array: Any) -> Value:
        value = Value([policy.argument(eager.private_copy(array)) for policy in self._policies])
        self._observer.input(value, self._subject.top, True)
        return value

    def constant(self, array: Any, place: Place) -> Value:
        value = Value([p.constant(eager.private_copy(array), place) for p in self._policies])
        self._observer.input(value, place, False)
        return value

    def decision(self, value: Value) -> Any:
        return value.arrays[0]

    def arranged(self, function: Callable[..., Any], *values: Value) -> Value:
        columns = zip(self._policies, *(x.arrays for x in values), strict=True)
        value = Value([function(*policy.alike(arrays)) for policy, *arrays in columns])
        self._observer.arranged(value, values)
        return value

    def leaf(self, step: Step, given: list[Value], place: Place) -> list[Value]:
        operands = [[x.arrays[i] for x in given] for i in range(len(self._policies))]
        if _has_side_effects(step):
            found = [self._effect(step, operands[-1], place)] * len(operands)
        elif not floats(step) and not step.effects and all(map(_is_shared, given)):
            found = [running.run(step, operands[0], {})] * len(operands)
        else:
            pairs = list(zip(self._policies, operands, strict=True))
            found = [policy.compute(step, own, place) for policy, own in pairs]
            if step.op in primitives.group("decompositions"):
                first = self._subject.recorded.setdefault(place.key, found[-1])
                found = [alignment.aligned(step.op, own, first) for own in found]
            found = [
                self._referee.rule(step, place, *pair, own)
                for pair, own in zip(pairs, found, strict=True)
            ]
        results = list(map(Value, zip(*found, strict=True)))
        self._observer.step(step, place, given, results)
        return results

    def _effect(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        """It happens once, in the first run."""
        if not self._subject.has_run:
            self._subject.recorded[place.key] = running.as_traced(step, operands)
            self._subject.has_effects_with_results |= bool(step.outvars)
        if floats(step) and step.outvars:
            self._subject.doubt(step.op, HIDDEN, place)
        zeros = (np.zeros(v.aval.shape, v.aval.dtype) for v in step.outvars)
        return self._subject.recorded.get(place.key) or list(zeros)


HIDDEN = "its code is hidden, so its own error is unknown"


def _has_side_effects(step: Step) -> bool:
    """Each policy has its own copy of a ref, so writing to one is no such effect."""
    atoms = (*step.invars, *step.outvars)
    return step.effects and not any(hasattr(v.aval, "inner_aval") for v in atoms)


def _is_shared(value: Value) -> bool:
    return all(x is value.arrays[0] for x in value.arrays)
