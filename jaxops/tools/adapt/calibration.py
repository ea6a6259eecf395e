"""Chooses the steps to keep wide, from the values of one call."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from jaxops.precision.assessment import Assessment
from jaxops.precision.floats import FAINT
from jaxops.precision.judge import Verdicts
from jaxops.precision.search import fewest, is_near
from jaxops.precision.sites import Site
from jaxops.precision.subject import Subject
from jaxops.tools.adapt.treatment import Treatments
from jaxops.tools.adapt.trial import ROOM, Sizes, Trial

TURNS = 10_000  # of a `while` loop, whose test may never be met in another dtype

_BUDGET = 6e9  # the work of a search, which is counted and not timed so that a plan repeats
_SMALL = 2**16  # elements of an output that is cheap to check in every trial


class Calibration:
    """It raises `Endless` if a loop does not end."""

    def __init__(
        self,
        subject: Subject,
        treatments: Treatments,
        converted: Mapping[int, Any],
        dtypes: Sequence[Any],
        tolerance: float | None,
    ) -> None:
        """`converted` are arguments as the chip gets them, by `id`. `dtypes` are the results'."""
        self._subject, self._work = subject, 0.0
        self._trial = partial(Trial, subject, treatments, converted=converted, dtypes=dtypes)
        self._assess = partial(Assessment, subject, tolerance=tolerance, strict=True, limit=TURNS)
        self.sizes, self.wide = Sizes(subject), frozenset[Site]()
        self.assessment = self._assess(baseline := self._trial(self.wide), observer=self.sizes)
        before = self.assessment.verdicts.values()
        self.error_before = max((x.error for x in before if not x.is_swamped), default=0.0)
        if self.assessment.failing and baseline.improvable:
            self._repair(frozenset(baseline.improvable))

    def _repair(self, everything: frozenset[Site]) -> None:
        """Keep steps wide until every output is within its allowance, or as near as it gets."""
        assessment = self.assessment
        lost = {i for i, x in assessment.results.items() if x.is_lost}  # no step can save these
        if not (
            failing := assessment.watched(key for key in assessment.evidence if key not in lost)
        ):
            return
        # With many outputs to keep, a search is less often right by chance.
        small = (i for i in assessment.results if assessment.size(i) <= _SMALL and i not in lost)
        least = self._verdicts(everything, list(dict.fromkeys([*failing, *small])))
        before = assessment.verdicts | assessment.evidence
        if is_near(before, least):
            return
        wide = frozenset(self._fewest(everything, least))
        del assessment
        self._settle(wide)
        is_repairable = all(x.excess <= 1 for x in least.values())
        if self.assessment.failing.keys() - lost and wide != everything and is_repairable:
            self._settle(everything)

    def _fewest(self, everything: frozenset[Site], least: Verdicts) -> list[Site]:
        # Most often it is enough to widen what leaves the range.
        crowded, faint = self._sites_with(ROOM, math.inf), self._sites_with(0, FAINT)
        places = self._subject.sites.places
        return fewest(
            [site for site in places if site in everything],
            lambda site: (places[site].source, site.backward),
            lambda wide: is_near(self._verdicts(wide, list(least), crowded), least),
            lambda: self._work > _BUDGET,
            dict.fromkeys(everything & x for x in (crowded, crowded | faint)),
        )

    def _sites_with(self, low: Any, high: float) -> set[Site]:
        """Those in float16 that have a peak between these."""
        peaks = self.sizes.peaks.items()
        return {site for site, each in peaks if any(float(low) < x < high for x in each)}

    def _verdicts(
        self, wide: frozenset[Site], keys: Sequence[Hashable], crowded: Collection[Site] = ()
    ) -> Verdicts:
        verdicts = self.assessment.trial(trial := self._trial(wide, crowded=crowded), keys)
        self._work += trial.work + 10 * sum(map(self.assessment.size, keys))
        return verdicts

    def _settle(self, wide: frozenset[Site]) -> None:
        """A trial takes the decisions of float64, so the plan is assessed afresh."""
        del self.assessment
        self.wide, self.assessment = wide, self._assess(self._trial(wide))
