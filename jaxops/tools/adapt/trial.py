"""Runs a plan on real values, op by op as a chip would, and notes what a search needs."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.precision.evaluator import Observer, Value
from jaxops.precision.floats import FLOAT16, is_float
from jaxops.precision.lineage import is_product
from jaxops.precision.masks import masks
from jaxops.precision.sites import Site, enclosing
from jaxops.precision.subject import Subject
from jaxops.tools.adapt.planned import Planned
from jaxops.tools.adapt.treatment import Treatment, Treatments

ROOM = np.float16(2**14)  # float16 does not hold four times a value above this

_STEP = 150_000  # the work of launching a step, in elements
_PRODUCT = 30  # multiplications in the time of an element


class Trial(Planned):
    def __init__(
        self,
        subject: Subject,
        treatments: Treatments,
        wide: frozenset[Site],
        converted: Mapping[int, Any],
        dtypes: Sequence[Any],
        crowded: Collection[Site] = (),
    ) -> None:
        """`converted` are arguments as the chip gets them, by `id`. `dtypes` are the results'.

        At the `crowded` sites float16 overflows early, so that a plan has room to spare.
        """
        super().__init__(subject.sites, treatments, wide)
        self._converted, self._dtypes, self._crowded = converted, dtypes, crowded
        self.work = 0.0
        self.improvable: set[Site] = set()
        """The sites that have run, and that would round less if they were wide."""

    def argument(self, array: Any) -> Any:
        return self._converted.get(id(array), array)

    def result(self, array: Any, index: int) -> Any:
        return self.converted(array, self._dtypes[index])

    def cast(self, x: Any, dtype: Any) -> Any:
        self.work += _STEP + x.size
        return super().cast(x, dtype)

    def constant(self, array: Any, place: Place) -> Any:
        found = is_float(array) and self.sites.of_constant(array, place)
        if found and self.treatments.wider(array.dtype) != array.dtype:
            self.improvable.add(found[0])
        return super().constant(array, place)

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        if site := self.sites.of_step(place):
            narrow, wide = (self.treatment(step, operands, x) for x in (False, True))
            if (narrow.retyping, narrow.split, narrow.forced) != (
                wide.retyping,
                wide.split,
                wide.forced,
            ):
                self.improvable.add(site)
        return super().compute(step, operands, place)

    def run_step(self, step: Step, treatment: Treatment, operands: list[Any], place: Place) -> Any:
        self.work += _work(step)
        if (
            self.sites.of_step(place) not in self._crowded
            or self.is_wide(place)
            or treatment.forced
        ):
            return super().run_step(step, treatment, operands, place)
        return map(_cramped, super().run_step(step, treatment, [*map(_cramped, operands)], place))


class Sizes(Observer):
    """What the run in float64 shows of each step's values."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self.peaks: dict[Site, list[float]] = {}
        """Of each site in float16, the largest magnitude of each float operand and result."""
        self.exercised: set[tuple[Step, ...]] = set()
        """The steps that have run. A product of zeros has shown nothing."""

    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        if not is_product(step) or np.any(results[0].arrays[0]):
            self.exercised.add(enclosing(place.steps))
        site = self._subject.sites.of_step(place)
        if site and site.op == step.op and site.dtype == FLOAT16.name:
            masked = place.steps in self._subject.lineages.masked
            new = [_peak(x.arrays[0], masked) for x in (*given, *results) if is_float(x.arrays[0])]
            self.peaks[site] = list(map(max, new, self.peaks.get(site, new)))


def _peak(x: Any, may_be_masked: bool) -> float:
    x = np.asarray(x, None if x.dtype.itemsize > 2 else np.float32)
    if may_be_masked and (masked := masks(x)) is not None:
        x = x[~masked]
    return float(max(x.max(initial=0), -x.min(initial=0)))


def _cramped(x: Any) -> Any:
    if not (is_float(x) and x.dtype == FLOAT16):
        return x
    # Comparing the bits is far quicker than NumPy's float16.
    x = np.asarray(x)
    beyond = (x.view(np.uint16) & 0x7FFF) > ROOM.view(np.uint16)
    return np.where(beyond, x * np.float16(np.inf), x) if beyond.any() else x


def _work(step: Step) -> float:
    sizes = [getattr(v.aval, "size", 0) for v in (*step.invars, *step.outvars)]
    products = math.sqrt(math.prod(sizes)) if is_product(step) else 0
    return _STEP * len(step.eqns) + max(sizes, default=0) + products / _PRODUCT
