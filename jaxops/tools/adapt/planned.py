"""The dtype policy of a plan. Trials and the rewritten function share it."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.precision import running
from jaxops.precision.evaluator import DtypePolicy
from jaxops.precision.floats import FLOAT16, FLOAT32, floats, is_float
from jaxops.precision.retyping import RESULT
from jaxops.precision.sites import Site, Sites
from jaxops.tools.adapt import scales
from jaxops.tools.adapt.treatment import Treatment, Treatments, common


class Change(NamedTuple):
    op: str
    dtype: str
    place: Place
    how: str
    exact: bool = False


class Planned(DtypePolicy):
    """A value stays in the dtype that its step has made it in, until another step needs a cast.

    This class computes at once. An exact rewrite changes no value, so it leaves those out.
    """

    def __init__(self, sites: Sites, treatments: Treatments, wide: frozenset[Site]) -> None:
        self.sites, self.treatments, self.wide = sites, treatments, wide
        self.flips: dict[Any, tuple[int, ...]] = {}

    def cast(self, x: Any, dtype: Any) -> Any:
        return running.cast(x, dtype)

    def run_step(self, step: Step, treatment: Treatment, operands: list[Any], place: Place) -> Any:
        return running.run(step, operands, treatment.retyping)

    def apply(self, function: Callable[..., Any], *arrays: Any, **settings: Hashable) -> Any:
        """A function of `scales`, which takes an array namespace and some float32 arrays."""
        return np.asarray(function(np, *map(np.asarray, arrays), **settings))

    def once(self, x: Any, key: Hashable, make: Callable[[], Any]) -> Any:
        """Something made of `x`, which other steps may ask for too."""
        return make()

    def note(self, note: Change) -> None:
        """Called for each change."""

    def is_wide(self, place: Place) -> bool:
        return bool(self.wide) and self.sites.of_step(place) in self.wide

    def treatment(self, step: Step, operands: Sequence[Any], wide: bool) -> Treatment:
        return self.treatments.of(step, [getattr(x, "dtype", None) for x in operands], wide)

    def converted(self, x: Any, dtype: Any) -> Any:
        if not is_float(x) or x.dtype == dtype:
            return x
        return self.once(x, dtype, lambda: self.cast(x, dtype))

    def flipped(self, x: Any, atom: Any) -> Any:
        """An operand, reversed if it is the kernel of a transposed convolution."""
        axes = self.flips.get(id(atom))
        return np.flip(x, axes) if axes else x

    def constant(self, array: Any, place: Place) -> Any:
        if not is_float(array):
            return array
        site, written = self.sites.of_constant(array, place) or (None, None)
        if site and written and site in self.wide:
            wider = self.treatments.wider(array.dtype)
            self.note(Change(site.op, site.dtype, self.sites.places[site], f"kept in {wider}"))
            return np.asarray(written.value, wider)
        return self.converted(array, self.treatments.stored(array.dtype))

    def alike(self, arrays: Sequence[Any]) -> Sequence[Any]:
        dtype = reduce(common, (x.dtype for x in arrays))
        return [self.converted(x, dtype) for x in arrays]

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        if step.part_of:  # a chip flips the kernel itself, unless a cast comes between
            self.flips[id(step.outvars[0])] = tuple(step.eqn.params["dimensions"])
            return operands
        treatment = self.treatment(step, operands, self.is_wide(place))
        traced = [getattr(v.aval, "dtype", None) for v in step.invars]
        wanted = [treatment.retyping.get(dtype, dtype) for dtype in traced]
        units: list[Any] = []
        if treatment.forced and FLOAT16 in wanted:
            operands, units = self._scaled(step, operands, RESULT in treatment.retyping)

        def run(parts: Sequence[Any]) -> list[Any]:
            ready = map(self.flipped, map(self.converted, parts, wanted), step.invars)
            return list(self.run_step(step, treatment, list(ready), place))

        results = run(operands)
        for i, x in enumerate(operands if treatment.split else ()):
            if x.dtype != wanted[i]:
                (low,) = run([*operands[:i], self._low_part(x, wanted[i]), *operands[i + 1 :]])
                results = [self.apply(scales.with_low_part, results[0], low)]
        for unit in units:
            results = [self.apply(scales.times, self.converted(results[0], FLOAT32), unit)]
        self._describe(step, treatment, bool(units), place)
        stored = self.treatments.stored
        return [self.converted(x, stored(x.dtype)) if is_float(x) else x for x in results]

    def _scaled(self, step: Step, operands: list[Any], sums_wide: bool) -> tuple[Any, list[Any]]:
        """The operands within float16's range, and what to multiply the result by."""
        if (scaling := scales.of(step, sums_wide)) is None:
            return operands, []
        top = scaling.top
        if scaling.axes is None:
            wide = [self.converted(x, FLOAT32) for x in operands]
            unit = self.apply(scales.shared_unit, *filter(is_float, wide), top=top)
            return [self.apply(scales.over, x, unit) if is_float(x) else x for x in wide], [unit]
        scaled, units, rank = list(operands), [], step.outvars[0].aval.ndim
        needed = [i for i, x in enumerate(operands) if x.dtype != FLOAT16 or not sums_wide]
        # Of two units the first undoes both `top`s, so that nothing overflows between them.
        for i, shift in zip(needed, (-top, top) if len(needed) == 2 else (0,), strict=False):
            axes = scaling.axes[i]
            scaled[i], unit = self._by_rows(operands[i], tuple(sorted(axes)), top)
            places = tuple(axes.items())
            units.append(self.apply(scales.in_result, unit, axes=places, rank=rank, shift=shift))
        return scaled, units

    def _by_rows(self, x: Any, kept: tuple[int, ...], top: int) -> Any:
        def make() -> tuple[Any, Any]:
            wide = self.converted(x, FLOAT32)
            unit = self.apply(scales.unit, wide, kept=kept, top=top)
            return self.apply(scales.over, wide, unit), unit

        return self.once(x, (kept, top), make)

    def _low_part(self, x: Any, dtype: Any) -> Any:
        high = self.cast(self.converted(x, dtype), FLOAT32)
        return self.apply(scales.low_part, self.converted(x, FLOAT32), high)

    def _describe(self, step: Step, treatment: Treatment, is_scaled: bool, place: Place) -> None:
        lowering, scaled = (
            treatment.lowering,
            "scaled by a power of two to stay in range" * is_scaled,
        )
        if how := ", ".join(filter(None, (treatment.reason, scaled, lowering and lowering.how))):
            exact = bool(lowering and lowering.exact) and not (treatment.reason or is_scaled)
            self.note(Change(step.op, _dtype(step), place, how, exact))


def _dtype(step: Step) -> str:
    if step.call:
        return step.call.dtype
    if step.op == "convert_element_type" and (found := floats(step)):
        return str(min(found, key=lambda dtype: dtype.itemsize))
    return str((*step.invars, *step.outvars)[step.op == "select_n"].aval.dtype)
