"""The cases for `diverge`: a model's sound port, and that port with each of its faults."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jaxops
from benchmarks.faults import models
from benchmarks.faults.measures import SOUND, Outcome, relative_error
from benchmarks.faults.models.model import Model
from benchmarks.faults.port_faults import PortFault
from benchmarks.faults.scopes import planting

MUST_FIND = 3
"""In a half type, a fault must be found if it multiplies the error by this. In float32 all must."""


@dataclass(frozen=True)
class DivergeCase:
    model: Model
    dtype: str
    fault: PortFault | None = None
    baseline: "DivergeCase | None" = None

    @property
    def golden(self) -> jaxops.Recording:
        return self.model.recording

    @property
    def function(self) -> Callable[..., Any]:
        return self.model.forward(planting(self.fault.changes if self.fault else {}))

    @property
    def args(self) -> tuple[Any, ...]:
        return self.model.forward_args(self.dtype)

    @cached_property
    def error(self) -> float:
        """Of the port's output, against PyTorch's in float32."""
        return relative_error(self.function(*self.args), self.model.golden_output)

    @property
    def ratio(self) -> float:
        return self.error / (self.baseline or self).error

    def run(self) -> Outcome:
        if self.fault and self.dtype != "float32" and self.ratio < MUST_FIND:
            return Outcome("too small", self.ratio)
        first = jaxops.diverge(self.golden, self.function)(*self.args).first
        named = first.name if first else ""
        if not self.fault:
            return Outcome("FALSE ALARM" if first else "quiet", named=named)
        return Outcome("found" if first else "MISSED", self.ratio, named in self.fault.right, named)


def diverge_cases(name: str, dtype: str, depth: int = models.DEPTH) -> dict[str, DivergeCase]:
    """A model's cases by name, the sound one first."""
    model = models.load(name, depth)
    baseline = DivergeCase(model, dtype)
    faults = model.port_faults.items()
    return {SOUND: baseline} | {
        k: DivergeCase(model, dtype, fault, baseline) for k, fault in faults
    }
