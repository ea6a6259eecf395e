"""The dtype in which each step is computed, given the chip and a plan's choices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.walk import Step
from jaxops.precision import retyping
from jaxops.precision.floats import (
    FLOAT16,
    FLOAT32,
    FLOAT64,
    floats,
    is_float,
    is_unrounded,
    limits,
)
from jaxops.precision.retyping import RESULT, Retyping
from jaxops.precision.sites import is_fixed
from jaxops.tools.adapt.router import Lowering, Router

T = TypeVar("T")

_NARROWER = (FLOAT32, np.dtype(jnp.bfloat16), FLOAT16)


class Treatment(NamedTuple):
    retyping: Retyping
    lowering: Lowering | None = None
    """None if it runs as it was traced."""
    reason: str = ""
    """Why it rounds otherwise than the original, if it does."""
    forced: bool = False
    """Whether the chip has forced a narrower dtype."""
    split: bool = False
    """Whether what the operands of a product lose in that dtype is multiplied too."""


class Treatments:
    def __init__(self, router: Router, keeps_float64: bool = False) -> None:
        self.router, self.keeps_float64 = router, keeps_float64
        self._kept = {FLOAT64} if keeps_float64 else set()
        self._x64 = jax.enable_x64.value
        self.stored = functools.cache(self._with_own_x64(self._stored))
        self._treated = functools.cache(self._with_own_x64(self._treat))

    def _with_own_x64(self, function: Callable[..., T]) -> Callable[..., T]:
        """The ways to the AI Core depend on x64, which every calibration run turns on."""

        def wrapped(*args: Any) -> T:
            with jax.enable_x64(self._x64):
                return function(*args)

        return wrapped

    def _stored(self, dtype: np.dtype) -> np.dtype:
        """What stands for a float throughout, if the AI Core cannot even convert it."""
        casts = (dtype, FLOAT32), (FLOAT32, dtype)
        usable = dtype in self._kept or all(self.router.can_cast(*cast) for cast in casts)
        return dtype if usable else FLOAT32

    def wider(self, dtype: np.dtype) -> np.dtype:
        if dtype.itemsize < 4:
            return FLOAT32
        return self.stored(FLOAT64 if self._x64 and not self._kept else dtype)

    def of(self, step: Step, held: Sequence[Any], wide: bool) -> Treatment:
        """`held` has the dtype in which each operand is at hand."""
        following: dict[Any, Any] = {}
        if is_unrounded(step) or (step.eqn and step.op == "convert_element_type"):
            for i in retyping.data_positions(step.eqn):
                if is_float(aval := step.invars[i].aval):
                    following[aval.dtype] = common(following.get(aval.dtype, held[i]), held[i])
        return self._treated(step, tuple(following.items()), wide)

    def forced_epsilon(self, step: Step) -> float:
        """That of the narrower dtype in which the chip must compute a step, or else 0."""
        held = [self.stored(v.aval.dtype) if is_float(v.aval) else None for v in step.invars]
        treatment = self.of(step, held, wide=False)
        narrow = treatment.retyping.values() if treatment.forced else ()
        return max((limits(dtype).epsilon for dtype in narrow), default=0.0)

    def _treat(self, step: Step, following: tuple[Any, ...], wide: bool) -> Treatment:
        if is_fixed(step):
            lowering = None if step.random or step.effects else self.router.step(step, {})
            return Treatment({}, lowering if lowering and lowering.how else None)
        own = [dtype for dtype in floats(step) if dtype not in dict(following)]
        stored = {dtype: self.stored(dtype) for dtype in own} | dict(following)
        wanted = stored | {dtype: self.wider(dtype) for dtype in own if wide}
        lowering = self.router.step(step, _changes(wanted))
        # A step that must be wide had rather fall back, if it did so before.
        stays = wide and self.router.step(step, _changes(stored)).falls_back
        if lowering.is_finding and not stays and (forced := self._narrowed(step, wanted)):
            if wide and RESULT in forced.retyping and stored[own[0]] == FLOAT32:
                reason = f"multiplied as a high and a low part in {forced.retyping[own[0]]}"
                return forced._replace(reason=f"{reason}, and summed in {FLOAT32}", split=True)
            return forced
        if lowering.is_finding and wanted != stored and not stays:
            return self._treat(step, following, False)
        if not (change := _changes(wanted)):
            return Treatment({}, lowering if lowering.how else None)
        lacking = [dtype for dtype in own if stored[dtype] != dtype]
        if wanted != stored:
            return Treatment(change, lowering, f"kept in {wanted[own[0]]}")
        made = "its rounding is left out" if step.op in group("casts") else f"computed in {FLOAT32}"
        reason = f"{made}, since the AI Core lacks {lacking[0]}" if lacking else ""
        return Treatment(change, lowering, reason)

    def _narrowed(self, step: Step, wanted: Retyping) -> Treatment | None:
        if not wanted or step.op in group("casts") or not self._kept.isdisjoint(wanted.values()):
            return None
        for dtype in _NARROWER:
            narrower = not all(dtypes.holds(dtype, each) for each in wanted.values())
            if not narrower or self.stored(dtype) != dtype:
                continue
            change = _changes(dict.fromkeys(wanted, dtype))
            reason = f"computed in {dtype}, the widest that the AI Core has for it"
            options = [(change, reason if change else "")]
            if step.op == "dot_general" and step.eqn and dtype != FLOAT32:
                summed = f"multiplied in {dtype}, as the AI Core must, and summed in {FLOAT32}"
                options.insert(0, ({**change, RESULT: FLOAT32}, summed))
            for change, reason in options:
                if not (lowering := self.router.step(step, change)).cost:
                    return Treatment(change, lowering, reason, forced=True)
        return None


def common(a: np.dtype, b: np.dtype) -> np.dtype:
    """A float that holds both."""
    return a if a == b or dtypes.holds(a, b) else b if dtypes.holds(b, a) else FLOAT32


def _changes(mapping: Retyping) -> Retyping:
    return {old: new for old, new in mapping.items() if old != new}
