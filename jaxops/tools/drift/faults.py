"""Turns what a run and its search have found into faults, each with a place and advice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from jaxops.jaxpr.execution import Place
from jaxops.precision.assessment import Assessment
from jaxops.precision.errors import Verdict
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_inexact, limits
from jaxops.precision.perturbation import moved
from jaxops.precision.search import fewest
from jaxops.precision.sites import Site
from jaxops.tools.drift import advice
from jaxops.tools.drift.culprits import Culprits, FaultSearch
from jaxops.tools.drift.ledger import Amplifier, Ledger, Share, Suspect, op_at
from jaxops.tools.drift.origins import Event
from jaxops.tools.drift.rows import Cause, Fault

_TABLE_GAIN = 8  # how many of its own epsilons a table's rounding may cost a result


class Diagnosis:
    def __init__(self, assessment: Assessment, ledger: Ledger) -> None:
        self._assessment, self._ledger = assessment, ledger
        self._subject, self._rows = assessment.subject, ledger.rows
        self._places = self._subject.sites.places

    def of_failing(self) -> list[Fault]:
        """The faults behind the results that are past what they may be."""
        shares = self._shares()
        scores = {
            (kind, site): shares.get(site, Share(0.0)).error
            + (0.0 if kind in ("rounding", "method") else seen.score)
            for (kind, site), seen in self._ledger.suspects.items()
        }
        alike: dict[object, list[Culprits]] = defaultdict(list)
        for found in FaultSearch(self._assessment, self._ledger).run(scores):
            alike[self._identity(found, shares)].append(found)
        return [fault for members in alike.values() for fault in self._faults(members, shares)]

    def _shares(self) -> dict[Site, Share]:
        """A guess at each site's share in the error of a failing result or decision."""
        assessment, shares = self._assessment, dict[Site, Share]()
        notes = [assessment.notes[i] for i in assessment.evidence if i in assessment.results]
        notes += (self._ledger.deciding[flip.place.steps] for flip in assessment.changed.values())
        for note in notes:
            total = sum(share.error for share in note.shares.values())
            for site, share in note.shares.items():
                scaled = share._replace(error=share.error / total)
                shares[site] = max(scaled, shares.get(site, scaled), key=lambda each: each.error)
        return shares

    def _identity(self, found: Culprits, shares: dict[Site, Share]) -> object:
        """What one remedy fixes is one fault, such as the roundings that one step magnifies."""
        kind, site = found.suspects[0]
        if kind not in ("rounding", "method"):
            return site
        if (amplifier := shares.get(site, Share(0.0)).amplifier) and amplifier.cancels:
            return amplifier.place.steps[-1].op, amplifier.place.source
        return self._decision(found) or (amplifier and self._places[site].source) or site

    def _faults(self, members: Sequence[Culprits], shares: dict[Site, Share]) -> Iterator[Fault]:
        """One for each module. Of errors that do about as much harm, the first stands for all."""
        worst = max(_worst(x).excess for x in members)
        near = (x for x in members if 3 * _worst(x).excess >= worst)
        found = min(near, key=lambda x: min(map(self._when, x.suspects)))
        # Errors can offset each other, so one alone may do more harm than all.
        whole = max(x.harm for x in self._assessment.failing.values())
        effect = (
            whole if self._decision(found) else min(max(_worst(x).harm for x in members), whole)
        )
        makers = [self._places[x.suspects[0][1]] for x in members]
        by_module = {x[1].module: x for x in sorted(found.suspects, key=self._when, reverse=True)}
        for suspect in by_module.values():
            amplifier = shares.get(suspect[1], Share(0.0)).amplifier
            yield replace(self._fault(suspect, found, amplifier, makers), effect=effect)

    def _when(self, suspect: Suspect) -> tuple[int, bool]:
        return self._ledger.suspects[suspect].row, suspect[0] in ("rounding", "method")

    def _decision(self, found: Culprits) -> Place | None:
        """The first decision that the culprits change, if no result fails without one."""
        assessment = self._assessment
        if any(
            assessment.followed[i].excess > 1 for i in assessment.results if i in found.verdicts
        ):
            return None
        flips = [flip for key, flip in assessment.changed.items() if key in found.verdicts]
        first = next(iter(flips or assessment.changed.values()), None)
        return first.place._replace(iteration=()) if first else None

    def _fault(
        self, suspect: Suspect, found: Culprits, amplifier: Amplifier | None, makers: list[Place]
    ) -> Fault:
        (kind, site), seen = suspect, self._ledger.suspects[suspect]
        place, row, decision = self._places[site], seen.row, self._decision(found)
        later = advice.amplified(self._rows[amplifier.row]) if amplifier else ""
        later = advice.decided(decision) if decision else later
        cause: Cause = "decision" if decision else "tolerance"
        updates = (self._assessment.results.get(key) for key in found.verdicts)
        if kind == "overflow":
            cause, text = "infinity", advice.overflow(place, seen)
        elif kind == "underflow":
            cause, text = "underflow", advice.underflow(place, seen, self._rows)
        elif kind == "constant":
            cause, text = "constant", advice.constant(seen, later)
        elif kind == "argument":
            text = advice.argument(self._subject.narrowed_names(), seen, later)
        elif all(x and x.is_lost for x in updates):
            cause, text = "update", advice.lost_update(seen.dtype)
        elif amplifier and amplifier.cancels:
            text = advice.cancellation(self._rows[amplifier.row], makers)
            return self._at(amplifier.row, amplifier.place, cause, text)
        else:
            # The run to show is the first that passes the tolerance, or else the worst.
            row = next((i for i in self._ledger.rows_at[site] if self._rows[i].cause), row)
            cause = "nan" if seen.figure == math.inf else cause
            builds_up = not later and self._rows[row].iteration and seen.figure < math.inf
            text = advice.rounding(place, seen, later, found.is_alone)
            text = advice.accumulation(seen) if builds_up else text
        return self._at(row, place, cause, text, dtype=seen.dtype)

    def _at(self, row: int, place: Place, cause: Cause, text: str, **changes: Any) -> Fault:
        row = min(row, len(self._rows) - 1)
        where = {"op": op_at(place), "source": str(place.source), "module": place.module}
        fields: Any = asdict(self._rows[row]) | where | {"backward": place.backward} | changes
        fields |= {"cause": cause, "step": row, "advice": text, "code": place.source.code}
        return Fault(**fields, effect=math.inf)

    def out_of_range(self) -> list[Fault]:
        """The faults that float64 shares. Any other NaN of its own cannot be judged."""
        faults = {}
        for i, reference in self._assessment.results.items():
            origin = None if reference.is_finite else self._assessment.notes[i].origin
            if origin and origin.event in (Event.OVERFLOW, Event.DIVIDED_BY_UNDERFLOW):
                overflows = origin.event is Event.OVERFLOW
                cause: Cause = "infinity" if overflows else "underflow"
                text = advice.out_of_range(origin.place, overflows)
                faults[origin.place.steps] = self._at(origin.row, origin.place, cause, text)
            elif not reference.is_finite and np.isnan(reference.exact).any():
                place = origin.place if origin else self._subject.top
                self._subject.doubt(
                    op_at(place), "its NaN reaches the result, in float64 too", place
                )
        return list(faults.values())

    def of_unseen_tables(self) -> tuple[Fault, Verdict] | None:
        """A table that was rounded before the trace is a fault if a second rounding would be."""
        subject, results = self._subject, self._assessment.results
        tables = {
            key: x
            for key, x in subject.lineages.inputs.items()
            if _looks_rounded(x)
            and subject.lineages.uses[key]
            and not any(x is y for y in subject.arguments)
            and not subject.constants.find(x, subject.top)
        }
        floats = [i for i, x in results.items() if is_inexact(x.exact)]
        tried: dict[frozenset[int], Verdict] = {}

        def corrupts(keys: frozenset[int]) -> bool:
            epsilons = {key: limits(tables[key].dtype).epsilon for key in keys}
            replaced = {key: moved(tables[key], 0.6 * epsilons[key]) for key in keys}
            verdicts = self._assessment.trial(Float64(subject, replaced), floats).values()
            gross = (x for x in verdicts if x.error > _TABLE_GAIN * max(epsilons.values()))
            if worst := max((x for x in gross if x.excess > 1), default=None):
                tried[keys] = worst
            return bool(worst)

        if not (tables and floats and corrupts(frozenset(tables))):
            return None
        found = fewest(list(tables), lambda _: 0, corrupts, lambda: False)
        verdict, place = tried[frozenset(found)], subject.lineages.uses[found[0]][0]
        dtype, rows = tables[found[0]].dtype.name, self._ledger.rows_at[subject.sites.at(place)]
        fault = self._at(min(rows, default=0), place, "constant", advice.unseen_constant(dtype))
        return replace(fault, dtype=dtype, effect=verdict.error), verdict


def _worst(found: Culprits) -> Verdict:
    return max(found.verdicts.values(), key=lambda x: (x.excess, x.error))


def _looks_rounded(x: Any) -> bool:
    """Whether it is a half-precision vector of fractions that use their last bit."""
    if x.dtype.itemsize != 2 or not 1 < x.size == max(x.shape):
        return False
    array = np.asarray(x)
    return bool((array.view(np.uint16) & 1)[array % 1 != 0].any())
