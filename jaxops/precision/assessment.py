"""Runs a function beside float64, and says which of its results are past what they may be."""

import itertools
import math
import numbers
from collections.abc import Iterable
from typing import Any

import jax

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import stepwise
from jaxops.precision import references
from jaxops.precision.decisions import Decisions, Excusing, Flip, Following
from jaxops.precision.errors import Reference, Verdict
from jaxops.precision.evaluator import DtypePolicy, Evaluator, Observer
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_inexact
from jaxops.precision.judge import Judge, Key, Verdicts
from jaxops.precision.subject import Subject

_WATCHED = 1 << 22  # elements
_KINKS = 1 / 16  # the greatest share of a comparison's results that chance may change


def check_tolerance(tool: str, tolerance: object) -> None:
    if tolerance is not None and not (
        isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf
    ):
        raise ValueError(f"{tool}: tolerance is a relative error such as 0.01, not {tolerance!r}")


class Assessment:
    """One policy, judged in two stages. It raises `Endless` if a loop does not end in float64.

    First the policy takes every decision as float64 does, and those that it would have taken
    otherwise are judged by their operands. If one is no near tie, the policy runs again on its own.
    """

    def __init__(
        self,
        subject: Subject,
        policy: DtypePolicy,
        tolerance: float | None,
        *,
        observer: Observer | None = None,
        strict: bool = False,
        limit: float = math.inf,
    ) -> None:
        """If `strict`, a given `tolerance` excuses no kink, and no miss of a 32-bit integer."""
        self.subject, self._tolerance, self._strict = subject, tolerance, strict
        self.results: dict[Key, Reference] = {}
        self.notes: list[Any] = []
        """What the observer has noted of each result."""
        with stepwise():
            self.decisions = Decisions(subject, Float64(subject), limit)
            self.judge = self._beside_float64(policy, observer)
            self.followed = self.judge.first
            """With every decision taken as in float64."""
            flips = self.decisions.flips.items()
            self.changed = {key: flip for key, flip in flips if not self._is_tie(key, flip)}
            """The decisions that an error has changed, and no near tie."""
            self.verdicts = self._with_own_decisions(policy)

    @property
    def failing(self) -> Verdicts:
        return _failing(self.verdicts)

    @property
    def evidence(self) -> Verdicts:
        """What a trial must repair: with a floor, a changed decision is judged by its operands."""
        by_operands = self._tolerance is None and self.failing and _failing(self.followed)
        return by_operands or self.failing

    def watched(self, keys: Iterable[Key]) -> list[Key]:
        """The worst of some of the `evidence`, as many as are cheap to judge in every trial."""
        evidence = self.evidence
        ranked = sorted(keys, key=lambda key: -evidence[key].excess)
        sizes = itertools.accumulate(map(self.size, ranked), initial=0)
        return [key for key, before in zip(ranked, sizes, strict=False) if before < _WATCHED]

    def size(self, key: Key) -> int:
        return int(self.judge.references[key].exact.size)

    def worst(self, others: Iterable[Verdict] = ()) -> Verdict | None:
        """The verdict that is furthest past its allowance, or else that of the greatest error."""
        every = (*self.verdicts.values(), *others)
        return max(every, key=lambda x: (max(x.excess, 1), not x.is_swamped, x.error), default=None)

    def trial(self, policy: DtypePolicy, keys: Iterable[Key]) -> Verdicts:
        """The verdicts on some results or decisions of a run under another policy."""
        referee = Following(self.decisions) if self._tolerance is None else self._excusing()
        with stepwise():
            return self.judge.tried(policy, keys, referee)

    def under_jit(self, closed: Any, arrays: Any) -> tuple[Verdicts, Verdicts]:
        """The verdicts on a compiled form of the function, and those of them that can be trusted.

        It rounds less often and breaks ties its own way, so after a decision only an overflow is
        sure to be its own.
        """
        if self.subject.has_effects_with_results:
            self.subject.doubt("jit", "it was not run, since the function's effects return values")
            return {}, {}
        try:
            with jax.debug_nans(False), jax.debug_infs(False):
                results = jax.block_until_ready(eager.run_jitted(closed, arrays))
        except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError) as error:
            self.subject.doubt("jit", f"it fails on this backend: {str(error).splitlines()[0]}")
            return {}, {}
        with stepwise():
            distances = {i: x.distance(results[i]) for i, x in self.results.items()}
            sure = {i: x for i, x in distances.items() if self._is_sure(i) or x.error == math.inf}
            trusted = self.judge.settled(sure)
            shown = (i for i, x in self.results.items() if i in sure or is_inexact(x.exact))
            clear = [i for i in shown if not self.verdicts[i].is_swamped]
            return {i: self.judge.verdict(i, distances[i]) for i in clear}, trusted

    def is_kink(self, flip: Flip) -> bool:
        """At the kink of a `relu` or a `max`, the derivative of either side is right."""
        differentiated = any("backward" in x.flags for x in self.subject.lineages.results)
        few = flip.is_comparison and flip.changed.mean() <= _KINKS
        return differentiated and (few or flip.is_pool)

    def _beside_float64(self, policy: DtypePolicy, observer: Observer | None) -> Judge:
        subject, decisions = self.subject, self.decisions
        run = Evaluator(subject, decisions.reference, policy, observer=observer, referee=decisions)
        values = run.results()
        self._limit = 10 * run.longest_loop + 1000  # a counter may stall in a narrow dtype
        self.notes, pairs = [x.note for x in values], [x.arrays for x in values]
        self.results = references.of_results(subject, pairs, self._tolerance, self._strict)
        every: dict[Key, Reference] = dict(self.results)
        actuals: dict[Key, Any] = {i: pairs[i][1] for i in self.results}
        for key, flip in decisions.flips.items() if self._tolerance is None else ():
            lineage = subject.lineages.deciding[flip.place.steps]
            every[key], actuals[key] = references.of_flip(flip, lineage), flip.actual
            flip.exact = flip.actual = None  # to free them
        return Judge(subject, decisions, every, actuals)

    def _is_sure(self, index: int) -> bool:
        """Whether a run that takes its own decisions can be blamed for a result's error."""
        decided = "decided" in self.subject.lineages.results[index].flags
        counts_ties = self._strict and self._tolerance is not None
        return (counts_ties or not decided) and not self.decisions.masked_rows

    def _is_tie(self, key: Key, flip: Flip) -> bool:
        if self._tolerance is None:
            return self.followed[key].excess <= 1
        return not flip.changed.any() or (not self._strict and self.is_kink(flip))

    def _excusing(self) -> Excusing:
        ties = self.decisions.flips.keys() - self.changed.keys()
        return Excusing(self.decisions, ties, self._limit)

    def _with_own_decisions(self, policy: DtypePolicy) -> Verdicts:
        """A changed decision is a fault only if a result shows it, or if it is a draw."""
        flips = self.decisions.flips.items()
        draws = {key: self.followed[key] for key, x in flips if x.is_draw and key in self.followed}
        if not self.changed:
            return {i: self.followed[i] for i in self.results} | draws
        return self.judge.tried(policy, self.results, self._excusing()) | draws


def _failing(verdicts: Verdicts) -> Verdicts:
    return {key: verdict for key, verdict in verdicts.items() if verdict.excess > 1}
