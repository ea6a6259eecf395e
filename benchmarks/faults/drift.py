"""The cases for `drift`: a sound program, and that program with each fault that applies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jaxops
from benchmarks.faults import models
from benchmarks.faults.measures import SOUND, Outcome, in_float64, relative_error
from benchmarks.faults.models.model import Model
from benchmarks.faults.precision_faults import FAULTS, MARK, PrecisionFault
from benchmarks.faults.scopes import Layer, Plant, planting, sound
from benchmarks.faults.training import cast

MUST_FIND = 10
"""A fault must be found if it multiplies the error by this."""


@dataclass(frozen=True)
class DriftCase:
    model: Model
    dtype: str
    mode: str
    plant: Plant = sound
    fault: PrecisionFault | None = None
    baseline: "DriftCase | None" = None

    @property
    def function(self) -> Callable[..., Any]:
        return _program(self.model, self.dtype, self.mode, self.plant)

    @property
    def args(self) -> tuple[Any, ...]:
        if self.mode == "forward":
            return self.model.forward_args(self.dtype)
        weights, *others = self.model.training_args(self.dtype)
        return cast(weights, self.dtype) if self.has_narrow_weights else weights, *others

    @property
    def has_narrow_weights(self) -> bool:
        return self.fault is not None and not self.fault.master_weights

    @cached_property
    def exact(self) -> Any:
        """The sound program's result on the same arguments, in float64."""
        if self.baseline and not self.has_narrow_weights:
            return self.baseline.exact
        args = self.args
        with jax.enable_x64():
            return _program(self.model, "float64", self.mode, sound)(*cast(args, jnp.float64))

    @cached_property
    def errors(self) -> tuple[float, ...]:
        """Of the output, or of a step's optimiser state and of its change to the weights.

        The program runs op by op, since `jit` skips some roundings.
        """
        args = self.args
        actual, exact = self.function(*args), self.exact
        if self.mode == "forward":
            return (relative_error(actual, exact),)
        return (
            relative_error(_moments(actual.state), _moments(exact.state)),
            relative_error(_change(args[0], actual.weights), _change(args[0], exact.weights)),
        )

    @property
    def ratio(self) -> float:
        """How many times the sound program's error it has, by the worse of its `errors`."""
        baseline = self.baseline or self
        return max(a / b for a, b in zip(self.errors, baseline.errors, strict=True))

    def run(self) -> Outcome:
        if self.fault and self.ratio < MUST_FIND:
            return Outcome("too small", self.ratio)
        report = jaxops.drift(self.function)(*self.args)
        named = f"{report.first.module}: {report.first.code}" if report.first else ""
        if report.unjudged:
            named += f" ({len(report.unjudged)} unjudged)"
        if not self.fault:
            return Outcome("FALSE ALARM" if named else "quiet", named=named)
        on_line = any(fault.code.endswith(MARK) for fault in report.faults)
        placed = on_line if self.fault.has_line else None
        return Outcome("found" if report.faults else "MISSED", self.ratio, placed, named)


def drift_cases(
    name: str, dtype: str, mode: str = "forward", depth: int = models.DEPTH
) -> dict[str, DriftCase]:
    """A model's cases by name, the sound one first."""
    model = models.load(name, depth)
    baseline = DriftCase(model, dtype, mode)
    cases, calls = {SOUND: baseline}, _calls(baseline)
    for label, fault in FAULTS.items():
        if dtype in fault.dtypes and mode in fault.modes and (changes := fault.changes(calls)):
            cases[label] = DriftCase(model, dtype, mode, planting(changes), fault, baseline)
    return cases


def _program(model: Model, dtype: str, mode: str, plant: Plant) -> Callable[..., Any]:
    return model.forward(plant) if mode == "forward" else model.training_step(dtype, plant)


def _calls(case: DriftCase) -> dict[str, Layer]:
    """The layers that the sound program calls, in order and by path."""
    calls: dict[str, Layer] = {}
    jax.eval_shape(_program(case.model, case.dtype, case.mode, calls.setdefault), *case.args)
    return calls


def _moments(state: Any) -> list[jax.Array]:
    """An optimiser's state without its count of steps."""
    return [leaf for leaf in jax.tree.leaves(state) if leaf.ndim]


def _change(old: Any, new: Any) -> list[np.ndarray]:
    return [b - a for a, b in zip(in_float64(old), in_float64(new), strict=True)]
