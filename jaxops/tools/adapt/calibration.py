"""Chooses the wide steps and the scales, from the values of one call."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Endless, stepwise
from jaxops.reports.display import listed
from jaxops.tools.adapt import search
from jaxops.tools.adapt.precision import Choices
from jaxops.tools.adapt.reference import Reference
from jaxops.tools.adapt.sites import Site
from jaxops.tools.adapt.traced import Traced
from jaxops.tools.adapt.trial import ROOM, Trial
from jaxops.tools.drift import outputs
from jaxops.tools.drift.ledger import Ledger, Value
from jaxops.tools.drift.outputs import Output
from jaxops.tools.drift.trial import Shared
from jaxops.tools.drift.widening import is_inexact

Errors = Mapping[int, float]
"""By the index of an output."""

_MARGIN = 0.5  # the share of the tolerance that a search may use, since other inputs will differ
_BUDGET = 6e9  # the work of a search, which is counted and not timed so that a plan repeats
_FAINT = 2.0**-10  # float16 holds a value with such a peak to fewer bits than it has
_SMALL = 2**16  # elements of an output that is cheap to check in every trial


class Calibration:
    """It raises `Endless` if a loop does not end."""

    def __init__(
        self,
        traced: Traced,
        arguments: Sequence[Any],
        converted: Sequence[Any],
        dtypes: Sequence[Any],
        tolerance: float | None,
    ) -> None:
        """`converted` are the arguments as the chip gets them. `dtypes` are the results'."""
        self._traced, self._converted, self._dtypes = traced, converted, dtypes
        self._work, shared = 0.0, Shared(traced.walk, traced.constants)
        self.reference = Reference(shared, traced.sites, traced.precision)
        with stepwise():
            shadows = self.reference.outputs(arguments)
        self._repeats = not any(shared.copied.values())
        self._copied = shared.copied | (self.reference.sides if tolerance is None else {})
        self.choices = Choices(scales={k: x for k, x in self.reference.scales.items() if x})
        with stepwise():
            trial = self._trial(frozenset())
            values = [
                Value(trial.converted(x, dtype), shadow, **trial.history(x)._asdict())
                for x, dtype, shadow in zip(trial.outputs(converted), dtypes, shadows, strict=True)
            ]
            judged = outputs.judged(
                traced.application.results, values, arguments, Ledger(tolerance)
            )
            self.errors_before: Errors = {x.index: _error(x, x.value.real) for x in judged}
        self.outputs = {x.index: replace(x, value=replace(x.value, real=None)) for x in judged}
        self.errors, self.kinked = self.errors_before, trial.kinked
        self.jit_errors: Errors = {}
        self._failure = ""

    def mend(self, rewritten: Callable[[Choices], Any]) -> None:
        """Keep steps wide until every output is within its tolerance, or as near as it gets.

        `rewritten` gives the closed jaxpr of some choices.
        """
        if not self._spoilt(self.errors):
            self._settle(rewritten, frozenset(), {})
        if not (spoilt := self._spoilt(self.errors)):
            return
        # With many outputs to keep, a search is less often right by chance.
        small = (i for i, x in self.outputs.items() if x.value.shadow.size <= _SMALL)
        watched = sorted({*spoilt, *small})
        with stepwise():
            trial = self._trial(frozenset())
            trial.outputs(self._converted, watched)
            everything = frozenset(trial.improvable)
            least = self._errors(everything, watched) if everything else self.errors
            wide = self._fewest(everything, least)
            errors = self._errors(wide, watched) if wide else {}
        self._settle(rewritten, wide, errors)
        if self._spoilt(self.errors) and not self._spoilt(least) and wide != everything:
            self._settle(rewritten, everything, least)

    def doubts(self) -> list[str]:
        """A sentence for each thing that was not measured."""
        found = [self._failure] if self._failure else []
        if hidden := self.reference.hidden_ops():
            found.append(f"The own error of {listed(hidden)} is unknown: it has no float64 form.")
        inputs = (*self._traced.walk.top.consts, *self._converted)
        if any(isinstance(x, jax.Ref) and is_inexact(x.dtype) for x in inputs):
            found.append("What is written to a ref is measured only if it is returned too.")
        if broken := [x.name for x in self.outputs.values() if not x.finite]:
            found.append(f"Even in float64, NaN or an infinity comes out in {listed(broken)}.")
        return found if self.outputs else [*found, "The result holds no array with an element."]

    def _spoilt(self, errors: Errors) -> list[int]:
        return [i for i, error in errors.items() if self.outputs[i].excess(error) > 1]

    def _fewest(self, everything: frozenset[Site], least: Errors) -> frozenset[Site]:
        def limit(i: int) -> float:
            """An output that cannot be mended is brought near the best that it can be."""
            tolerance, near = self.outputs[i].tolerance, 1.5 * least[i]
            return min(max(_MARGIN * tolerance, near), tolerance) if least[i] <= tolerance else near

        def passes(wide: frozenset[Site]) -> bool:
            errors = self._errors(wide, list(least), crowded) if wide else self.errors_before
            return all(errors[i] <= limit(i) for i in least)

        if not everything or passes(frozenset()):
            return frozenset()
        # Most often it is enough to widen what leaves the range.
        crowded, faint = self._sites_with(ROOM, math.inf), self._sites_with(0, _FAINT)
        starts = dict.fromkeys(everything & x for x in (crowded, crowded | faint))
        start = next((x for x in starts if x != everything and passes(x)), everything)
        places = self._traced.sites.places
        return search.fewest(
            [site for site in places if site in start],
            lambda site: (places[site].source, site.backward),
            passes,
            lambda: self._work > _BUDGET,
        )

    def _sites_with(self, low: float, high: float) -> set[Site]:
        """Those in float16 that have a peak between these."""
        halves = (pair for pair in self.reference.peaks.items() if pair[0].dtype == "float16")
        return {site for site, x in halves if any(low < y < high for y in (*x.operands, x.result))}

    def _trial(self, wide: frozenset[Site], crowded: Collection[Site] = ()) -> Trial:
        return Trial(self._traced, replace(self.choices, wide=wide), self._copied, crowded)

    def _errors(
        self, wide: frozenset[Site], wanted: Sequence[int], crowded: Collection[Site] = ()
    ) -> Errors:
        trial = self._trial(wide, crowded)
        try:
            held = dict(zip(wanted, trial.outputs(self._converted, wanted), strict=True))
        except Endless:
            return dict.fromkeys(wanted, math.inf)
        finally:
            self._work += trial.work
        self._work += 10 * sum(x.array.size for x in held.values())
        return {
            i: _error(self.outputs[i], trial.converted(x, self._dtypes[i])) for i, x in held.items()
        }

    def _settle(
        self, rewritten: Callable[[Choices], Any], wide: frozenset[Site], errors: Errors
    ) -> None:
        """The error is the greater of those op by op and under `jit`, which rounds less often."""
        if wide != self.choices.wide or not self.jit_errors:
            self.choices = replace(self.choices, wide=wide)
            self.jit_errors = self._under_jit(rewritten(self.choices))
        # Under `jit` nothing keeps a kink to one side, so only an overflow there is sure.
        counted = {i: x for i, x in self.jit_errors.items() if not self.kinked or x == math.inf}
        stepwise = {**self.errors_before, **errors}
        self.errors = {i: max(error, counted.get(i, 0)) for i, error in stepwise.items()}

    def _under_jit(self, closed: Any) -> Errors:
        if not self._repeats:
            self._failure = "It was not run under `jit`, since its effects return values."
            return {}
        try:
            with jax.debug_nans(False), jax.debug_infs(False), np.errstate(all="ignore"):
                results = eager.run_jitted(closed, self._converted)
                return {i: _error(output, results[i]) for i, output in self.outputs.items()}
        except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError) as error:
            self._failure = f"It fails under `jit` on this backend: {str(error).splitlines()[0]}"
            return {}


def _error(output: Output, actual: Any) -> float:
    """A value that looks like a mask does not set the scale, and is held to its own size."""
    error, shadow = output.error(actual), np.asarray(output.value.shadow)
    if output.floor == -math.inf:
        return error
    masked = shadow <= output.floor
    found, ideal = np.asarray(actual)[masked].astype(np.float64), shadow[masked]
    differs = found != np.float64(ideal.astype(actual.dtype))
    errors = np.nan_to_num(abs(found[differs] / ideal[differs] - 1), nan=math.inf, posinf=math.inf)
    return float(np.max(errors, initial=error))
