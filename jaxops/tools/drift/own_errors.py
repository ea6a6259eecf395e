"""The run in float64, with the own errors of some steps put back."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.precision import running
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import is_float, is_inexact, limits, widen
from jaxops.precision.sites import Site
from jaxops.precision.subject import Subject
from jaxops.tools.drift.ledger import Kind, Suspect


class OwnErrors(Float64):
    def __init__(self, subject: Subject, suspects: Iterable[Suspect]) -> None:
        super().__init__(subject)
        self._kinds: dict[Site, set[Kind]] = defaultdict(set)
        for kind, site in suspects:
            self._kinds[site].add(kind)

    def argument(self, array: Any) -> Any:
        narrowed = "argument" in self._at(self.subject.top) and is_inexact(array)
        return array if narrowed else super().argument(array)

    def constant(self, array: Any, place: Place) -> Any:
        written = self.subject.constants.find(array, place)
        rounded = written and "constant" in self._at(written.cast or place)
        return array if rounded else super().constant(array, place)

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        results = super().compute(step, operands, place)
        if not (kinds := self._at(place)):
            return results
        if "method" in kinds:
            results = self._with_own_error(step, operands, results, place)
        pairs = zip(results, step.outvars, strict=True)
        return [_rounded(x, v.aval.dtype, kinds) if is_inexact(x) else x for x, v in pairs]

    def _at(self, place: Place) -> set[Kind]:
        return self._kinds.get(self.subject.sites.at(place), set())

    def _with_own_error(self, step: Step, operands: Any, results: Any, place: Place) -> list[Any]:
        """The error of rounding the operands is not the step's own, and so is left out."""
        narrow = running.narrowed(step, list(map(_saturated, operands, step.invars)))
        reals, ideals = running.run(step, narrow, {}), super().compute(step, narrow, place)
        # In this order, since a step that saturates has a result far below the ideal one.
        return [
            np.where(np.isfinite(ideal), (widen(x) - widen(ideal)) + widen(real), widen(x))
            if is_inexact(x)
            else x
            for x, real, ideal in zip(results, reals, ideals, strict=True)
        ]


def _saturated(x: Any, variable: Any) -> Any:
    """An operand that overflows its dtype is the fault of the step that made it."""
    if not (is_float(x) and is_float(variable.aval)) or x.dtype == variable.aval.dtype:
        return x
    largest = limits(variable.aval.dtype).largest
    return np.where(np.isinf(x), x, np.clip(widen(x), -largest, largest))


def _rounded(x: Any, dtype: Any, kinds: set[Kind]) -> Any:
    """`x`, with those elements rounded that would suffer these kinds of error."""
    x, (epsilon, tiny, largest) = np.array(widen(x)), limits(dtype)
    sizes = abs(x)
    small, large = sizes < tiny, sizes > largest
    del sizes
    chosen = (large & ("overflow" in kinds)) | (~(small | large) & ("rounding" in kinds))
    x[chosen] = x[chosen].astype(dtype)
    if "underflow" in kinds:
        # XLA keeps the subnormals of float16 and float8 alone. NumPy's cast to them is slow.
        spacing = epsilon * tiny
        x[small] = np.rint(x[small] / spacing) * spacing if tiny > 1e-30 else 0
    return x
