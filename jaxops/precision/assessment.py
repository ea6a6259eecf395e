"""Runs a function beside float64, and says which of its results are past what they may be."""

import math
import numbers
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Endless, stepwise
from jaxops.precision import errors, references
from jaxops.precision.decisions import Decisions, Excusing, Flip, Following
from jaxops.precision.errors import Distance, Reference, Verdict
from jaxops.precision.evaluator import Evaluator, Observer, Policy, Referee
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_inexact, limits
from jaxops.precision.perturbation import Perturbed
from jaxops.precision.subject import Doubt, Subject
from jaxops.reports.display import located

Verdicts = dict[Hashable, Verdict]
"""By a result's index, or by the `Place.key` of a decision."""

_FEW_RUNS, _MANY_RUNS = 3, 12
_SMALL = 2e6  # elements of the inputs of a program that is cheap to run many times
_KINKS = 1 / 16  # the greatest share of a comparison's results that chance may change


@dataclass(frozen=True, kw_only=True)
class Tie:
    """A decision that is judged by its operands, and not by how it came out."""

    op: str
    module: str
    source: str
    is_draw: bool
    """Whether it is a random draw, such as a sampler's token."""
    changed: int
    """How many of its results rounding has changed."""
    count: int

    def __str__(self) -> str:
        place = located(self.module, self.source)
        if self.is_draw:
            text = f"The draws of {place} are not judged, only their logits."
            ties = f" Near ties changed {self.changed:,} of the {self.count:,}, which is no fault."
            return text + ties * bool(self.changed)
        return f"Rounding broke near ties of {self.op} in {place} the other way, which is no fault."


def check_tolerance(tool: str, tolerance: object) -> None:
    if tolerance is not None and not (
        isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf
    ):
        raise ValueError(f"{tool}: tolerance is a relative error such as 0.01, not {tolerance!r}")


class Assessment:
    """It raises `Endless` if a loop does not end in float64."""

    def __init__(
        self,
        subject: Subject,
        policy: Policy,
        tolerance: float | None,
        *,
        observer: Observer | None = None,
        strict: bool = False,
        limit: float = math.inf,
    ) -> None:
        """If `strict`, a given `tolerance` excuses no kink, and no miss of a 32-bit integer."""
        self.subject, self._tolerance, self._strict = subject, tolerance, strict
        with stepwise():
            self._lineages = subject.lineages.results
            reference = Float64(subject)
            self.decisions = Decisions(subject, reference, limit)
            run = Evaluator(subject, reference, policy, observer=observer, referee=self.decisions)
            values = run.results()
            self._limit = min(limit, 10 * run.longest_loop + 1000)
            self.notes = [value.note for value in values]
            """What the observer has noted of each result."""
            pairs = [x.arrays for x in values]
            self.results = references.of_results(subject, pairs, tolerance, exact_integers=strict)
            actuals: dict[Hashable, Any] = {i: pairs[i][1] for i in self.results}
            self._references: dict[Hashable, Reference] = {**self.results}  # type: ignore[dict-item]
            if tolerance is None:
                self._refer_to_flips(actuals)
            self._groups: dict[Hashable, tuple[float, bool]] = {}
            self.vanishing: dict[Hashable, float] = {}
            """The results that are zero in theory, and the size that each is held to instead."""
            self.followed = self._first_verdicts(actuals)
            """With every decision taken as in float64."""
            del values, pairs, actuals
            flips = self.decisions.flips.items()
            self.changed = {key: flip for key, flip in flips if not self._is_tie(key, flip)}
            """The decisions that an error has changed, and no near tie."""
            self.verdicts = self._with_own_decisions(policy)

    @property
    def failing(self) -> Verdicts:
        return {key: verdict for key, verdict in self.verdicts.items() if verdict.excess > 1}

    @property
    def evidence(self) -> Verdicts:
        """What a trial must repair: with a floor, a changed decision is judged by its operands."""
        if self._tolerance is not None or not self.failing:
            return self.failing
        found = {key: verdict for key, verdict in self.followed.items() if verdict.excess > 1}
        return found or self.failing

    def size(self, key: Hashable) -> int:
        return int(self._references[key].exact.size)

    def worst(self, others: Iterable[Verdict] = ()) -> Verdict | None:
        """The verdict that is furthest past its allowance, or else that of the greatest error."""
        every = (*self.verdicts.values(), *others)
        return max(every, key=lambda x: (max(x.excess, 1), not x.is_swamped, x.error), default=None)

    def ties(self) -> list[Tie]:
        """The draws, and the near ties that changed anything but the side of a kink."""
        alike: dict[tuple[str, str, str, bool], list[Flip]] = defaultdict(list)
        for key, flip in self.decisions.flips.items():
            if key not in self.changed and (flip.is_draw or not self._is_kink(flip)):
                place = flip.place
                alike[place.steps[-1].op, place.module, str(place.source), flip.is_draw].append(
                    flip
                )
        return [
            Tie(
                op=op,
                module=module,
                source=source,
                is_draw=is_draw,
                changed=sum(int(flip.changed.sum()) for flip in flips),
                count=sum(flip.changed.size for flip in flips),
            )
            for (op, module, source, is_draw), flips in alike.items()
        ]

    def trial(self, policy: Policy, keys: Iterable[Hashable]) -> Verdicts:
        """The verdicts on some results or decisions of a run under another policy."""
        with stepwise():
            if self._tolerance is not None:
                return self._tried(policy, keys, self._excusing())
            return self._tried(policy, keys, Following(self.decisions))

    def doubts(self) -> list[Doubt]:
        """All that could not be judged."""
        subject, results = self.subject, self.results
        floats = [x for x in results.values() if is_inexact(x.exact)]
        given = [x for x in subject.arguments if is_inexact(x) and x.size]
        if not results:
            subject.doubt("result", "it holds no array with an element")
        elif given and not any(np.asarray(x).any() for x in given) and not self.failing:
            subject.doubt("arguments", "they are all zeros, which checks nothing")
        elif self.vanishing.keys() == results.keys():
            subject.doubt("result", "it is zero in theory, and was held to the arguments' size")
        elif len(floats) == len(results) and not any(x.exact.any() for x in floats):
            subject.doubt("result", "it is all zeros, which checks nothing")
        swamped = [i for i in results if self.verdicts[i].is_swamped]
        for i in swamped:
            # A gradient has leaves that all but vanish, as that of an attention key's bias does.
            if not results[i].standard.may_vanish or len(swamped) == len(results):
                verdict = self.verdicts[i]
                reason = (
                    f"its error is {verdict.part_error:.2g}, but it is so ill-conditioned that "
                    f"rounding the inputs makes {verdict.part_floor:.2g}"
                )
                subject.doubt(verdict.part, reason)
        return list(subject.doubts.values())

    def under_jit(self, closed: Any, arrays: Any) -> tuple[Verdicts, Verdicts]:
        """The verdicts on a compiled form of the function, and those of them that can be trusted.

        It rounds less often and breaks ties its own way, so after a decision only an overflow is
        sure to be its own.
        """
        if any(self.subject.recorded.get(key) for key in self._effects()):
            self.subject.doubt("jit", "it was not run, since the function's effects return values")
            return {}, {}
        try:
            with jax.debug_nans(False), jax.debug_infs(False):
                results = jax.block_until_ready(eager.run_jitted(closed, arrays))
        except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError) as error:
            self.subject.doubt("jit", f"it fails on this backend: {str(error).splitlines()[0]}")
            return {}, {}
        with stepwise():
            distances = {i: self._distance(i, results[i]) for i in self.results}
            decided = {i for i in distances if "decided" in self._lineages[i].flags}
            if self._tolerance is not None and self._strict:
                decided = set()
            if self.decisions.masked_rows:
                decided = set(distances)
            sure = {i: x for i, x in distances.items() if i not in decided or x.error == math.inf}
            trusted = self._judged(sure)  # type: ignore[arg-type]
            shown = (i for i, x in self.results.items() if i in sure or is_inexact(x.exact))
            clear = [i for i in shown if not self.verdicts[i].is_swamped]
            return {i: self._verdict(i, distances[i]) for i in clear}, trusted

    def _effects(self) -> list[Any]:
        return [key for key in self.subject.recorded if key[0][-1].effects]  # type: ignore[index]

    def _refer_to_flips(self, actuals: dict[Hashable, Any]) -> None:
        for key, flip in self.decisions.flips.items():
            lineage = self.subject.lineages.deciding[flip.place.steps]
            self._references[key], actuals[key] = references.of_flip(flip, lineage), flip.actual
            flip.exact = flip.actual = None

    def _first_verdicts(self, actuals: Mapping[Hashable, Any]) -> Verdicts:
        distances = {key: self._references[key].distance(x) for key, x in actuals.items()}
        self._find_zeros(distances, actuals)
        for key, distance in distances.items():
            reference = self._references[key]
            epsilon = reference.standard.epsilon
            if reference.standard.tolerance is None:
                forward = key in self.results and "backward" not in self._lineages[key].flags  # type: ignore[call-overload]
                gross = forward and distance.error > errors.half_the_digits(epsilon)
                self._groups[key] = epsilon, gross
        return self._judged({key: self._rescaled(key, x) for key, x in distances.items()})

    def _find_zeros(
        self, distances: Mapping[Hashable, Distance], actuals: Mapping[Any, Any]
    ) -> None:
        """A result that is zero in theory is held to the size of the others, or of the inputs."""
        floats = {i: x for i, x in self.results.items() if is_inexact(actuals[i])}
        zeros = [
            i
            for i, x in floats.items()
            if x.before is None
            and errors.is_noise(x.scale, distances[i].greatest, x.standard.epsilon)
        ]
        scale = max((x.scale for i, x in floats.items() if i not in zeros), default=0.0)
        if zeros and not scale:
            inputs = self.subject.lineages.inputs.values()
            scale = max((float(np.max(abs(x), initial=0)) for x in inputs), default=0.0)
        self.vanishing = dict.fromkeys(zeros, scale)

    def _rescaled(self, key: Hashable, distance: Distance) -> Distance:
        if key not in self.vanishing:
            return distance
        return distance._replace(error=errors.ratio(distance.greatest, self.vanishing[key]))

    def _distance(self, key: Hashable, actual: Any) -> Distance:
        return self._rescaled(key, self._references[key].distance(actual))

    def _verdict(self, key: Hashable, distance: Distance) -> Verdict:
        reference = self._references[key]
        if key in self.vanishing and self._tolerance is None:
            epsilon = max(reference.standard.epsilon, reference.standard.stored)
            return reference.within(distance, errors.half_the_digits(epsilon))
        return reference.verdict(distance, len(self._references))

    def _judged(self, distances: Mapping[Hashable, Distance]) -> Verdicts:
        """It makes as many perturbed runs as the verdicts need. Most often that is one."""
        size = sum(x.size for x in self.subject.lineages.inputs.values())
        most = _MANY_RUNS if size < _SMALL else _FEW_RUNS
        while True:
            verdicts = {key: self._verdict(key, x) for key, x in distances.items()}
            unsettled = (key for key, verdict in verdicts.items() if not verdict.is_settled)
            key = next((key for key in unsettled if self._references[key].runs < most), None)
            if key is None:
                return verdicts
            self._perturb(self._groups[key], self._references[key].runs)

    def _perturb(self, group: tuple[float, bool], seed: int) -> None:
        epsilon, gross = group

        def exempt(x: Any) -> bool:
            """The function need not have narrowed a wide input, so that excuses no gross error."""
            given = self.subject.originals.get(id(x), x)
            narrowed = not is_inexact(given) or limits(given.dtype).epsilon < epsilon
            return gross and narrowed and not self.subject.lineages.is_weight(x)

        policy = Perturbed(self.subject, epsilon, seed, self.decisions.angles, exempt)
        keys = [key for key, own in self._groups.items() if own == group]
        for key, x in self._run(policy, keys, Following(self.decisions)).items():
            before = self._references[key].before
            moved = None if before is None else policy.widened(policy.argument(before))
            self._references[key].add_run(policy.widened(x), moved)

    def _run(self, policy: Policy, keys: Iterable[Hashable], referee: Referee) -> dict[Any, Any]:
        keys = list(keys)
        indices: Any = [key for key in keys if key in self.results]
        wanted = indices if len(indices) == len(keys) else None
        values = Evaluator(self.subject, policy, referee=referee).results(wanted)
        found = dict(zip(wanted or range(len(values)), (x.arrays[0] for x in values), strict=True))
        found |= getattr(referee, "evidence", {})
        return {key: found[key] for key in keys}

    def _tried(self, policy: Policy, keys: Iterable[Hashable], referee: Referee) -> Verdicts:
        keys = list(keys)
        try:
            found = self._run(policy, keys, referee)
        except Endless:
            names = {key: self._references[key].name for key in keys}
            return {key: Verdict(math.inf, math.inf, 0, x, math.inf, 0) for key, x in names.items()}
        return self._judged({key: self._distance(key, found.pop(key)) for key in keys})

    def _is_kink(self, flip: Flip) -> bool:
        """At the kink of a `relu` or a `max`, the derivative of either side is right."""
        differentiated = any("backward" in x.flags for x in self._lineages)
        few = flip.is_comparison and flip.changed.mean() <= _KINKS
        return differentiated and (few or flip.is_pool)

    def _is_tie(self, key: Hashable, flip: Flip) -> bool:
        if self._tolerance is None:
            return self.followed[key].excess <= 1
        return not flip.changed.any() or (not self._strict and self._is_kink(flip))

    def _excusing(self) -> Excusing:
        ties = self.decisions.flips.keys() - self.changed.keys()
        return Excusing(self.decisions, ties, self._limit)

    def _with_own_decisions(self, policy: Policy) -> Verdicts:
        """A changed decision is a fault only if a result shows it, or if it is a draw."""
        flips = self.decisions.flips.items()
        draws = {key: self.followed[key] for key, x in flips if x.is_draw and key in self.followed}
        if not self.changed:
            return {i: self.followed[i] for i in self.results} | draws
        return self._tried(policy, self.results, self._excusing()) | draws
