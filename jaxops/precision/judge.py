"""Holds the runs of a function to its references, and finds their floors as it needs them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from jaxops.jaxpr.execution import Endless
from jaxops.precision import errors
from jaxops.precision.decisions import Decisions, Following
from jaxops.precision.errors import Distance, Reference, Verdict
from jaxops.precision.evaluator import DtypePolicy, Evaluator, Referee
from jaxops.precision.floats import is_inexact, limits
from jaxops.precision.perturbation import Perturbed
from jaxops.precision.subject import Subject

Key = Any
"""The index of a result, or the `Place.key` of a decision."""
Verdicts = dict[Key, Verdict]

_FEW_RUNS, _MANY_RUNS = 3, 12
_SMALL = 2e6  # elements of the inputs of a program that is cheap to run many times


class Judge:
    def __init__(
        self,
        subject: Subject,
        decisions: Decisions,
        references: dict[Key, Reference],
        actuals: Mapping[Key, Any],
    ) -> None:
        """`actuals` are those of the run beside float64."""
        self._subject, self._decisions, self.references = subject, decisions, references
        distances = {key: references[key].distance(x) for key, x in actuals.items()}
        self.vanishing = self._zeros(distances)
        """The results that are zero in theory, and the size that each is held to instead."""
        # The references that one perturbed run serves: by working dtype, and if grossly wrong.
        self._groups: dict[Key, tuple[float, bool]] = {}
        for key, reference in references.items():
            standard = reference.standard
            if standard.tolerance is None:
                is_gross = distances[key].error > errors.half_the_digits(standard.epsilon)
                self._groups[key] = standard.epsilon, is_gross and not standard.may_vanish
        self.first = self.settled(distances)

    def verdict(self, key: Key, distance: Distance) -> Verdict:
        """By the floor as far as it is known."""
        reference = self.references[key]
        if key not in self.vanishing:
            return reference.verdict(distance, len(self.references))
        standard = reference.standard
        default = errors.half_the_digits(max(standard.epsilon, standard.stored))
        distance = distance._replace(error=errors.ratio(distance.greatest, self.vanishing[key]))
        return reference.within(
            distance, default if key in self._groups else standard.tolerance or 0
        )

    def settled(self, distances: Mapping[Key, Distance]) -> Verdicts:
        """It makes as many perturbed runs as the verdicts need. Most often that is one."""
        size = sum(x.size for x in self._subject.lineages.inputs.values())
        most = _MANY_RUNS if size < _SMALL else _FEW_RUNS
        while True:
            verdicts = {key: self.verdict(key, x) for key, x in distances.items()}
            unsettled = (key for key, verdict in verdicts.items() if not verdict.is_settled)
            key = next((key for key in unsettled if self.references[key].runs < most), None)
            if key is None:
                return verdicts
            self._perturb(self._groups[key], self.references[key].runs)

    def tried(self, policy: DtypePolicy, keys: Iterable[Key], referee: Referee) -> Verdicts:
        """The verdicts on a new run."""
        references = {key: self.references[key] for key in keys}
        try:
            found = self._run(policy, list(references), referee)
        except Endless:
            endless = Verdict(math.inf, math.inf, 0.0, "", math.inf, 0.0)
            return {key: endless._replace(part=x.name) for key, x in references.items()}
        return self.settled({key: x.distance(found.pop(key)) for key, x in references.items()})

    def _zeros(self, distances: Mapping[Key, Distance]) -> dict[Key, float]:
        """Each is held to the size of the other results, or else of the inputs."""
        results = ((key, x) for key, x in self.references.items() if isinstance(key, int))
        floats = {i: x for i, x in results if is_inexact(x.exact)}
        zeros = [
            i
            for i, x in floats.items()
            if x.before is None
            and errors.is_noise(x.scale, distances[i].greatest, x.standard.epsilon)
        ]
        scale = max((x.scale for i, x in floats.items() if i not in zeros), default=0.0)
        if zeros and not scale:
            inputs = self._subject.lineages.inputs.values()
            scale = max((float(np.max(abs(x), initial=0)) for x in inputs), default=0.0)
        return dict.fromkeys(zeros, scale)

    def _perturb(self, group: tuple[float, bool], seed: int) -> None:
        subject, (epsilon, is_gross) = self._subject, group

        def is_exempt(x: Any) -> bool:
            """The function need not have narrowed a wide input, so that excuses no gross error."""
            given = subject.originals.get(id(x), x)
            is_wide = not is_inexact(given) or limits(given.dtype).epsilon < epsilon
            return is_gross and is_wide and not subject.lineages.is_weight(x)

        policy = Perturbed(subject, epsilon, seed, self._decisions.angles, is_exempt)
        keys = [key for key, own in self._groups.items() if own == group]
        for key, x in self._run(policy, keys, Following(self._decisions)).items():
            before = self.references[key].before
            moved = None if before is None else policy.widened(policy.argument(before))
            self.references[key].add_run(policy.widened(x), moved)

    def _run(self, policy: DtypePolicy, keys: list[Key], referee: Referee) -> dict[Key, Any]:
        """It leaves out what the results do not need, unless a decision is asked for."""
        wanted = keys if all(isinstance(key, int) for key in keys) else None
        values = Evaluator(self._subject, policy, referee=referee).results(wanted)
        found = dict(zip(wanted or range(len(values)), (x.arrays[0] for x in values), strict=True))
        if isinstance(referee, Following):
            found |= referee.evidence
        return {key: found[key] for key in keys}
