"""Makes runs take the decisions of the run in float64, and notes where they would not have.

A comparison, an `argmax` or a rounding to an integer can turn the least error into a whole step.
So its result is not judged. Its operands are, and if they are sound it was a near tie.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.nesting import equations
from jaxops.jaxpr.walk import Step, bodies
from jaxops.precision.evaluator import DtypePolicy, Referee
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_float, is_inexact, widen
from jaxops.precision.lineage import is_decision
from jaxops.precision.masks import masks
from jaxops.precision.perturbation import TURN
from jaxops.precision.subject import Subject

_AXIS_PARAMS = {"axes", "axis", "dimension"}


@dataclass(eq=False)
class Flip:
    """A decision that rounding has changed, or a random draw, which it may change at any time."""

    place: Place
    changed: np.ndarray
    """Which elements of the result differ."""
    is_draw: bool
    is_whole: bool
    """Whether the operands are whole numbers in float64, as ids are. They have no near ties."""
    is_comparison: bool
    rivals: tuple[Any, Any] | None = None
    """For a choice among elements, the index of those that each of the two runs chose."""
    exact: Any = None
    actual: Any = None
    """The evidence in the two runs."""

    @property
    def is_pool(self) -> bool:
        return _is_pool(self.place.steps[-1])

    @property
    def is_margin(self) -> bool:
        """Whether the evidence is by how much one side wins."""
        return self.is_comparison or self.rivals is not None

    def evidence(self, policy: DtypePolicy, operands: Sequence[Any], results: Sequence[Any]) -> Any:
        """What the decision is judged by."""
        step = self.place.steps[-1]
        if self.is_whole:
            return np.asarray(results[_jumping(step)[0]])
        found = [policy.widened(x) for x in operands if is_inexact(x)]
        if self.is_comparison:
            return np.asarray(found[0] - found[1])[self.changed]
        x = found[-1 if self.is_pool else 0]
        if self.rivals:
            return np.asarray(x[self.rivals[0]] - x[self.rivals[1]])
        each = step.op in primitives.group("elementwise", "discontinuous", "casts")
        return x[self.changed] if each and x.shape == self.changed.shape else x


class Decisions(Referee):
    """The referee of a run beside float64, whose policy comes first."""

    def __init__(self, subject: Subject, reference: Float64, limit: float) -> None:
        super().__init__(limit)
        self._draws, self.reference = subject.lineages.draws, reference
        self.taken: dict[Hashable, Any] = {}
        """By `Place.key`, the results in float64, or for a pool the operand that decides."""
        self.flips: dict[Hashable, Flip] = {}
        self.angles: dict[Hashable, Any] = {}
        """The operands of sines and cosines that pass a whole turn."""
        self.masked_rows: dict[Hashable, tuple[Any, Any]] = {}
        self._masked = subject.lineages.masked
        self._exact: tuple[list[Any], list[Any]] = [], []

    def rule(
        self, step: Step, place: Place, policy: DtypePolicy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if policy is self.reference:
            self._record(step, place, operands, results)
        if policy is self.reference or place.key not in self.taken:
            return self.absorbed(place, results)
        followed = self.followed(step, place, policy, operands, results)
        changed = _changed(step, results, followed)
        is_draw = place.steps in self._draws
        if is_draw or changed.any():
            exact = [widen(x) for x in self._exact[0] if is_inexact(x)]
            is_whole = not _is_pool(step) and all(np.all(x == np.rint(x.real)) for x in exact)
            compares = len(exact) == 2 and results[0].dtype == np.bool_
            rivals = None if is_draw else _rivals(step, exact[0].shape, followed, results, changed)
            self.flips[place.key] = flip = Flip(place, changed, is_draw, is_whole, compares, rivals)
            flip.exact = flip.evidence(self.reference, *self._exact)
            flip.actual = flip.evidence(policy, operands, results)
            if place.iteration and changed.size == 1:  # float64 may never meet a loop's test
                self.limit = min(self.limit, 10 * max(place.iteration) + 1000)
        return followed

    def followed(
        self, step: Step, place: Place, policy: DtypePolicy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        """A policy's results, had it decided as float64 did."""
        taken = self.taken[place.key]
        if _is_pool(step):
            (found,) = self.reference.compute(step, [policy.widened(operands[0]), taken], place)
            return [np.asarray(found).astype(results[0].dtype)]
        return [np.asarray(taken[i], x.dtype) if i in taken else x for i, x in enumerate(results)]

    def absorbed(self, place: Place, results: list[Any]) -> list[Any]:
        """The results, with any row that is all masks as it is in every other run.

        What is added to a mask is meant to be lost. In such a row, as for padding, nothing else is
        left, and what survives the addition would depend on the mask's size and dtype.
        """
        if place.key not in self.masked_rows:
            return results
        (rows, values), x = self.masked_rows[place.key], np.array(results[0])
        x[rows] = np.where(np.isfinite(x[rows]), values.astype(x.dtype), x[rows])
        return [x]

    def _record(self, step: Step, place: Place, operands: list[Any], results: list[Any]) -> None:
        if is_decision(step):
            self._exact = operands, results
            taken = {i: results[i] for i in _jumping(step)}
            self.taken[place.key] = widen(operands[1]) if _is_pool(step) else taken
        elif step.op in primitives.group("additions") and place.steps in self._masked:
            found = masks(results[0])
            if found is not None and (rows := found.all(-1)).any():
                values = np.asarray(results[0])[rows]
                rounded = values.astype(step.outvars[0].aval.dtype)
                self.masked_rows[place.key] = rows, np.where(np.isfinite(rounded), rounded, values)
        elif step.op in primitives.group("periodic") and len(operands) == 1:
            angles = widen(operands[0])
            if is_float(angles) and np.any(abs(angles) > TURN):
                self.angles[place.key] = angles


class Following(Referee):
    """Takes every decision as float64 did, and keeps the evidence at each known flip."""

    def __init__(self, decisions: Decisions) -> None:
        super().__init__()
        self._decisions = decisions
        self.evidence: dict[Hashable, Any] = {}

    def rule(
        self, step: Step, place: Place, policy: DtypePolicy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if place.key not in self._decisions.taken:
            return self._decisions.absorbed(place, results)
        if flip := self._decisions.flips.get(place.key):
            self.evidence[place.key] = flip.evidence(policy, operands, results)
        return self._decisions.followed(step, place, policy, operands, results)


class Excusing(Referee):
    """Lets a run take its own decisions, but for some near ties."""

    def __init__(self, decisions: Decisions, ties: Collection[Hashable], limit: float) -> None:
        super().__init__(limit)
        self._decisions, self._ties = decisions, ties

    def rule(
        self, step: Step, place: Place, policy: DtypePolicy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if place.key not in self._ties:
            return self._decisions.absorbed(place, results)
        changed = self._decisions.flips[place.key].changed
        followed = self._decisions.followed(step, place, policy, operands, results)
        return [
            np.where(changed, theirs, own) if own.shape == changed.shape else theirs
            for own, theirs in zip(results, followed, strict=True)
        ]


def _is_pool(step: Step) -> bool:
    return step.op in primitives.group("pool_derivatives")


def _jumping(step: Step) -> list[int]:
    """The results that change by a whole step. The values that `top_k` returns do not."""
    avals = enumerate(v.aval for v in step.outvars)
    return [i for i, x in avals if eager.is_numeric(x) and not is_inexact(x)] or [0]


def _rivals(
    step: Step, shape: Any, theirs: Sequence[Any], own: Sequence[Any], changed: np.ndarray
) -> tuple[Any, Any] | None:
    """Where the operand has the elements that two runs chose differently, if the step chooses."""
    if step.op not in primitives.group("choices") or not changed.any():
        return None
    eqns = (eqn for outer in step.eqns for eqn in (outer, *_inner(outer)))
    named = (eqn.params[key] for eqn in eqns for key in eqn.params.keys() & _AXIS_PARAMS)
    axis = int(np.ravel(next(named, -1))[0]) % max(len(shape), 1)
    chosen = [np.asarray(x[_jumping(step)[0]]) for x in (theirs, own)]
    if chosen[0].ndim == len(shape) - 1:
        chosen, changed = [np.expand_dims(x, axis) for x in chosen], np.expand_dims(changed, axis)
    others = [n for i, n in enumerate(chosen[0].shape) if i != axis]
    fits = chosen[0].ndim == len(shape) and others == [n for i, n in enumerate(shape) if i != axis]
    if not (fits and all(x.min() >= 0 and x.max() < shape[axis] for x in chosen)):
        return None
    places = np.nonzero(changed)
    first, second = ((*places[:axis], x[changed], *places[axis + 1 :]) for x in chosen)
    return first, second


def _inner(eqn: Any) -> Iterator[Any]:
    return (each for body in bodies(eqn) for each in equations(body))


def _changed(step: Step, own: Sequence[Any], followed: Sequence[Any]) -> np.ndarray:
    first = _jumping(step)[0]
    x, y = np.asarray(own[first]), np.asarray(followed[first])
    return np.asarray((x != y) & ((x == x) | (y == y)))  # one NaN is as good as another
