"""Makes runs take the decisions of the run in float64, and notes where they would not have.

A comparison, an `argmax` or a rounding to an integer can turn the least error into a whole step.
So its result is not judged. Its operands are, and if they are sound it was a near tie.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.precision.evaluator import Policy, Referee
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_float, is_inexact, widen
from jaxops.precision.lineage import is_decision
from jaxops.precision.perturbation import TURN
from jaxops.precision.subject import Subject


@dataclass(eq=False)
class Flip:
    """A decision that rounding has changed, or a random draw, which it may change at any time."""

    place: Place
    changed: np.ndarray
    """Which elements of the result differ."""
    is_draw: bool
    is_whole: bool
    """Whether the operands are whole numbers in float64, as ids are. They have no near ties."""
    is_margin: bool
    """Whether the evidence is the difference of the two sides of a comparison."""
    exact: Any = None
    actual: Any = None
    """The evidence in the two runs."""

    @property
    def is_pool(self) -> bool:
        return _is_pool(self.place.steps[-1])

    def evidence(self, policy: Policy, operands: Sequence[Any], results: Sequence[Any]) -> Any:
        """What the decision is judged by."""
        step = self.place.steps[-1]
        if self.is_whole:
            return np.asarray(results[_jumping(step)[0]])
        found = [policy.widened(x) for x in operands if is_inexact(x)]
        if self.is_margin:
            return np.asarray(found[0] - found[1])[self.changed]
        x = found[-1 if _is_pool(step) else 0]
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
        self._exact: tuple[list[Any], list[Any]] = [], []

    def rule(
        self, step: Step, place: Place, policy: Policy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if policy is self.reference:
            self._record(step, place, operands, results)
            return results
        if place.key not in self.taken:
            return results
        followed = self.followed(step, place, policy, operands, results)
        changed = _changed(step, results, followed)
        is_draw = place.steps in self._draws
        if is_draw or changed.any():
            exact = [widen(x) for x in self._exact[0] if is_inexact(x)]
            is_whole = not _is_pool(step) and all(np.all(x == np.rint(x.real)) for x in exact)
            compares = len(exact) == 2 and results[0].dtype == np.bool_
            self.flips[place.key] = flip = Flip(place, changed, is_draw, is_whole, compares)
            flip.exact = flip.evidence(self.reference, *self._exact)
            flip.actual = flip.evidence(policy, operands, results)
            if place.iteration and changed.size == 1:  # float64 may never meet a loop's test
                self.limit = min(self.limit, 10 * max(place.iteration) + 1000)
        return followed

    def followed(
        self, step: Step, place: Place, policy: Policy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        """A policy's results, had it decided as float64 did."""
        taken = self.taken[place.key]
        if _is_pool(step):
            (found,) = self.reference.compute(step, [policy.widened(operands[0]), taken], place)
            return [np.asarray(found).astype(results[0].dtype)]
        return [np.asarray(taken[i], x.dtype) if i in taken else x for i, x in enumerate(results)]

    def _record(self, step: Step, place: Place, operands: list[Any], results: list[Any]) -> None:
        if is_decision(step):
            self._exact = operands, results
            taken = {i: results[i] for i in _jumping(step)}
            self.taken[place.key] = widen(operands[1]) if _is_pool(step) else taken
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
        self, step: Step, place: Place, policy: Policy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if place.key not in self._decisions.taken:
            return results
        if flip := self._decisions.flips.get(place.key):
            self.evidence[place.key] = flip.evidence(policy, operands, results)
        return self._decisions.followed(step, place, policy, operands, results)


class Excusing(Referee):
    """Lets a run take its own decisions, but for some near ties."""

    def __init__(self, decisions: Decisions, ties: Collection[Hashable], limit: float) -> None:
        super().__init__(limit)
        self._decisions, self._ties = decisions, ties

    def rule(
        self, step: Step, place: Place, policy: Policy, operands: list[Any], results: list[Any]
    ) -> list[Any]:
        if place.key not in self._ties:
            return results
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


def _changed(step: Step, own: Sequence[Any], followed: Sequence[Any]) -> np.ndarray:
    first = _jumping(step)[0]
    x, y = np.asarray(own[first]), np.asarray(followed[first])
    return np.asarray((x != y) & ((x == x) | (y == y)))  # one NaN is as good as another
