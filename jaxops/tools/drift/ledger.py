"""Measures each step against its shadow, and notes the errors that may corrupt the result."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.walk import Step
from jaxops.precision.errors import is_noise, ratio
from jaxops.precision.evaluator import Observer, Value
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_inexact, limits
from jaxops.precision.masks import masks
from jaxops.precision.sites import CAST, Site
from jaxops.precision.subject import Subject
from jaxops.tools.drift import origins
from jaxops.tools.drift.origins import Origin
from jaxops.tools.drift.rows import Cause, Drifted
from jaxops.tools.drift.survey import Survey, survey

Kind = Literal["overflow", "argument", "constant", "underflow", "rounding", "method"]
"""The errors that a step can make. A `method` is any that is more than one rounding."""
Suspect = tuple[Kind, Site]

_TRACKED = 8  # sources of error for each value
_AMPLIFIES = 8  # the least gain that is worth a mention


class Amplifier(NamedTuple):
    """A step that made far more of its operands' error."""

    gain: float
    place: Place
    row: int
    cancels: bool
    """Whether it is the difference of two values that both have an error."""


class Share(NamedTuple):
    error: float
    amplifier: Amplifier | None = None


@dataclass(frozen=True, slots=True)
class ErrorTrail:
    """What the ledger knows of a value."""

    error: float = 0.0
    """Relative to the shadow's peak."""
    shares: Mapping[Site, Share] = field(default_factory=dict)
    """A rough guess at whose error it carries. It only says which trials to run first."""
    origin: Origin | None = None
    is_literal: bool = False
    """Whether it is a constant that the step which uses it rounds."""
    ceiling: float = math.inf
    """The largest number of a dtype that its shadow has passed, and has stayed above since."""


class Evidence(NamedTuple):
    """The run of a suspect that shows its error best."""

    row: int
    dtype: str
    score: float
    figure: float
    """The peak of an overflow, the share that underflows, a constant as written or a rounding."""
    scalar: bool = False


class Ledger(Observer):
    """The rows and suspects of a run whose first policy is float64."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._float64 = subject, Float64(subject)
        self.rows: list[Drifted] = []
        self.rows_at: dict[Site, list[int]] = defaultdict(list)
        self.suspects: dict[Suspect, Evidence] = {}
        self.deciding: dict[Hashable, ErrorTrail] = {}
        """By the path to a decision, the notes on its operands, over all its runs."""
        self.elements = 0
        self._casts: dict[int, ErrorTrail] = {}

    def input(self, value: Value, place: Place, is_argument: bool) -> None:
        """A constant with a cast of its own gets a row. Any other is rounded by its step."""
        shadow, real = value.arrays
        if not is_inexact(real) or shadow.dtype == real.dtype:
            value.note = ErrorTrail()
            return
        if id(shadow) in self._casts:
            value.note = self._casts[id(shadow)]
            return
        written = None if is_argument else self._subject.constants.find(real, place)
        cast = place if is_argument else written and written.cast
        found, site = survey(real, shadow, shadow, 0.0), self._subject.sites.at(cast or place)
        error = ratio(found.distance, found.peak)
        figure = error if real.ndim else float(shadow.real)
        evidence = Evidence(len(self.rows), real.dtype.name, min(error, 1), figure, not real.ndim)
        self.suspects.setdefault(("argument" if is_argument else "constant", site), evidence)
        value.note = ErrorTrail(error, is_literal=True)
        if cast:
            self._add_row(cast, real, error=error, rounding=error, peak=found.peak)
            value.note = self._casts[id(shadow)] = ErrorTrail(error, {site: Share(min(error, 1))})

    def arranged(self, value: Value, parts: Sequence[Value]) -> None:
        value.note = _merged([x.note for x in parts])

    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        notes = [x.note for x in given]
        floats = [x for x in results if is_inexact(x.arrays[1])]
        for x in results:
            x.note = (
                _merged(notes) if x in floats or not eager.is_numeric(x.arrays[1]) else ErrorTrail()
            )
        if place.steps in self._subject.lineages.deciding:
            self.deciding[place.steps] = _merged(
                [*notes, self.deciding.get(place.steps, ErrorTrail())]
            )
        self.elements += sum(getattr(x.arrays[1], "size", 0) for x in (*given, *results))
        if not floats:
            return
        if step.op in eager.MOVES or step.op in group("placements") or step.effects:
            self._add_row(place, floats[0].arrays[1], error=floats[0].note.error)
            return
        ideals = self._ideals(step, place, given, results)
        figures = [
            self._measure(place, given, x, ideal)
            for x, ideal in zip(results, ideals, strict=True)
            if x in floats
        ]
        worst = max(
            range(len(floats)), key=lambda i: (bool(figures[i]["cause"]), figures[i]["error"])
        )
        self._add_row(place, floats[worst].arrays[1], **figures[worst])

    def _ideals(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> Any:
        """What the step would make of the real operands, if it did not round."""
        if step.op in group("decompositions") or place.steps in self._subject.lineages.deciding:
            return [x.arrays[1] for x in results]
        if all(x.note.is_literal or x.arrays[0] is x.arrays[1] for x in given):
            return [x.arrays[0] for x in results]
        operands = [x.arrays[0 if x.note.is_literal else 1] for x in given]
        return self._float64.compute(step, operands, place)

    def _add_row(self, place: Place, real: Any, **figures: Any) -> None:
        figures = {"rounding": 0.0, "amplified": 0.0, "peak": 0.0, "tolerance": math.nan} | figures
        self.rows_at[self._subject.sites.at(place)].append(len(self.rows))
        self.rows.append(
            Drifted(
                op=op_at(place),
                dtype=real.dtype.name,
                source=str(place.source),
                module=place.module,
                iteration=place.iteration,
                backward=place.backward,
                **figures,
            )
        )

    def _measure(
        self, place: Place, given: list[Value], value: Value, ideal: Any
    ) -> dict[str, Any]:
        """It notes a result, and gives the figures of its row."""
        shadow, real = value.arrays
        epsilon, tiny, largest = limits(real.dtype)
        if epsilon < 1e-15:
            self._subject.doubt(op_at(place), "float64 is its own shadow", place)
        masked = masks(shadow) if place.steps in self._subject.lineages.masked else None
        found = survey(real, shadow, ideal, tiny, masked)
        operands = [x.note for x in given if is_inexact(x.arrays[1]) and not x.note.is_literal]
        inherited = max((x.error for x in operands), default=0.0)
        error, rounding, passed = (
            ratio(distance, found.peak)
            for distance in (found.distance, found.own_distance, found.passed_on)
        )
        if is_noise(found.peak, found.distance, epsilon):
            error, rounding, passed = inherited, 0.0, inherited

        amplifier, gain = None, ratio(passed, inherited)
        if gain > _AMPLIFIES and passed > 4 * epsilon:
            cancels = op_at(place) in group("additions") and sum(x.error > 0 for x in operands) == 2
            amplifier = Amplifier(min(gain, 1e300), place, len(self.rows), cancels)
        shares, site = _passed_on(operands, passed, amplifier), self._subject.sites.at(place)
        if rounding:
            before = shares.get(site, Share(0.0))
            shares[site] = before._replace(error=before.error + min(rounding, 1e3))
        shadows, earlier = [x.arrays[0] for x in given], [x.note.origin for x in given]
        origin = origins.trace(place, len(self.rows), found, shadow, shadows, earlier)
        ceiling = min([largest, *(x.ceiling for x in operands)])
        value.note = ErrorTrail(
            error, shares, origin, False, ceiling if found.peak > ceiling else math.inf
        )
        self._suspect(site, real, found, all(x.ceiling == math.inf for x in operands))
        return {
            "error": error,
            "rounding": rounding,
            "amplified": passed - inherited if passed > inherited else 0.0,
            "peak": found.peak,
            "cause": _symptom(real, shadow, found, [x.note for x in given]),
        }

    def _suspect(self, site: Site, real: Any, found: Survey, from_within_range: bool) -> None:
        def note(kind: Kind, score: float, figure: float) -> None:
            known = self.suspects.get((kind, site))
            if known is None or score > known.score:
                evidence = Evidence(len(self.rows), real.dtype.name, score, figure, not real.ndim)
                self.suspects[kind, site] = evidence

        epsilon, tiny, largest = limits(real.dtype)
        # An earlier NaN may hide an overflow from the real run, but not from the shadow.
        overflows = found.own_peak > largest or (from_within_range and found.peak > largest)
        if overflows:
            note("overflow", 1.0, max(found.own_peak, found.peak))
        if found.underflowed:
            note("underflow", found.lost, found.underflowed)
        if found.own_distance and not (overflows and found.own_distance == math.inf):
            rounding = ratio(found.own_distance, found.own_peak)
            is_method = found.own_distance > epsilon * max(found.own_peak, tiny)
            note("method" if is_method else "rounding", rounding, rounding)


def op_at(place: Place) -> str:
    return place.steps[-1].op if place.steps else CAST


def _merged(notes: Sequence[ErrorTrail]) -> ErrorTrail:
    """Of a value that is made of elements of others."""
    if len(notes) < 2:
        return notes[0] if notes else ErrorTrail()
    return replace(
        max(notes, key=lambda x: x.error),
        ceiling=min(x.ceiling for x in notes),
        origin=origins.first(x.origin for x in notes),
        is_literal=all(x.is_literal for x in notes),
    )


def _passed_on(
    given: Sequence[ErrorTrail], error: float, amplifier: Amplifier | None
) -> dict[Site, Share]:
    """The operands' shares, scaled to add up to `error`."""
    shares: dict[Site, Share] = {}
    for x in given:
        for site, share in x.shares.items():
            shares[site] = max(share, shares.get(site, share), key=lambda each: each.error)
    largest = sorted(shares.items(), key=lambda pair: -pair[1].error)[:_TRACKED]
    scale = ratio(min(error, 1e3), sum(share.error for _, share in largest))
    return {
        site: Share(share.error * scale, _greater(share.amplifier, amplifier))
        for site, share in (largest if 0 < scale < math.inf else ())
    }


def _greater(earlier: Amplifier | None, later: Amplifier | None) -> Amplifier | None:
    return later if earlier is None or (later and later.gain > earlier.gain) else earlier


def _symptom(real: Any, shadow: Any, found: Survey, given: Sequence[ErrorTrail]) -> Cause | None:
    if found.distance == math.inf:
        return "nan" if np.any(np.isnan(real) & ~np.isnan(shadow)) else "infinity"
    if any(x.is_literal and x.error == 1 for x in given):
        return "constant"
    return "underflow" if found.lost > 0.5 else None
