"""Finds the suspects whose own errors are enough to corrupt a result."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxops.precision.assessment import Assessment
from jaxops.precision.judge import Verdicts
from jaxops.precision.search import fewest
from jaxops.tools.drift.ledger import Ledger, Suspect
from jaxops.tools.drift.own_errors import OwnErrors

# The trials of one search may touch this many elements, which takes some seconds.
_WORK, _WORK_OF_A_STEP = 2e9, 2e4
_LEAST_TRIALS, _MOST_TRIALS = 12, 200


class Culprits(NamedTuple):
    suspects: list[Suspect]
    """They are on one line, and of one kind."""
    verdicts: Verdicts
    """Those that fail when all other steps are computed in float64."""
    is_alone: bool
    """Whether no other line's error is needed for that."""


class FaultSearch:
    def __init__(self, assessment: Assessment, ledger: Ledger) -> None:
        self._assessment, self._places = assessment, assessment.subject.sites.places
        work = ledger.elements + _WORK_OF_A_STEP * len(ledger.rows)
        self._budget = int(np.clip(_WORK / (work + 1), _LEAST_TRIALS, _MOST_TRIALS))
        self._tried: dict[frozenset[Suspect], Verdicts] = {}
        self._underflows: list[Suspect] = []
        self._watched = assessment.watched(assessment.evidence)

    def run(self, scores: Mapping[Suspect, float]) -> Iterator[Culprits]:
        """It takes out one set of culprits after another, until the rest do no harm."""
        pool = sorted(scores, key=lambda suspect: -scores[suspect])
        # A loss scale fixes every underflow of a backward pass, so the worst stands for them all.
        self._underflows = [x for x in pool if x[0] == "underflow" and x[1].backward]
        together = set(self._underflows)
        pool = [*self._underflows[:1], *(x for x in pool if x not in together)]
        while pool:
            guesses = self._likeliest(pool)
            found = fewest(pool, self._line, self._fails, self._is_exhausted, guesses)
            found.sort(key=lambda suspect: -scores[suspect])
            line = self._line(found[0])
            own = [x for x in found if self._line(x) == line]
            others = [x for x in pool if self._line(x) == line and x not in own]
            is_alone = len(own) == len(found)
            # The other modules that run this line, if they have the fault too.
            if is_alone and others and (len(own) > 1 or self._fails(frozenset(others))):
                own += others
            own = own if is_alone else own[:1]
            verdicts = self._tried.get(frozenset(found)) or self._assessment.evidence
            yield Culprits(own, verdicts, is_alone)
            blamed = {*own, *found}
            pool = [x for x in pool if x not in blamed]
            if not is_alone or self._is_exhausted() or not self._fails(frozenset(pool)):
                return

    def _line(self, suspect: Suspect) -> Hashable:
        kind, site = suspect
        return kind, self._places[site].source, site.op, site.backward

    def _likeliest(self, pool: Sequence[Suspect]) -> Iterator[list[Suspect]]:
        """The suspects of the first line, and of four times as many lines each time."""
        lines, count = list(dict.fromkeys(map(self._line, pool))), 1
        while count < len(lines):
            first = set(lines[:count])
            yield [x for x in pool if self._line(x) in first]
            count *= 4

    def _fails(self, suspects: frozenset[Suspect]) -> bool:
        if suspects and suspects not in self._tried:
            implied = self._underflows if not suspects.isdisjoint(self._underflows) else ()
            policy = OwnErrors(self._assessment.subject, suspects.union(implied))
            verdicts = self._assessment.trial(policy, self._watched)
            self._tried[suspects] = {key: x for key, x in verdicts.items() if x.excess > 1}
        return bool(self._tried.get(suspects))

    def _is_exhausted(self) -> bool:
        return len(self._tried) >= self._budget
