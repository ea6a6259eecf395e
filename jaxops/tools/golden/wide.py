"""Runs any JAX function in float64, or in its own dtypes."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxops.jaxpr.execution import Endless, Place, deep_recursion, stepwise
from jaxops.jaxpr.tracing import Application
from jaxops.jaxpr.walk import Step, Walk, bodies
from jaxops.opinfo import ranges
from jaxops.precision.evaluator import DtypePolicy, Evaluator, Observer, Referee, Value
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import SINGLE, host, is_inexact, wide, widen
from jaxops.precision.subject import Subject

_TURNS = 100_000
_ERF_ERROR = 4  # epsilons, of float32 or a wider type
_WORKING_BITS = 7  # of the mantissa of bfloat16, the coarsest type that kernels compute in


class _Quantizing(Float64):
    def argument(self, array: Any) -> Any:
        if not is_inexact(array):
            return super().argument(array)
        return np.asarray(array).astype(wide(array.dtype))  # XLA would flush subnormals

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        return _quantized(step, super().compute(step, operands, place))


class _CancellingErfc(_Quantizing):
    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        results = super().compute(step, operands, place)
        if step.op != "erfc":
            return results
        epsilon = min(float(jnp.finfo(step.outvars[0].aval.dtype).eps), SINGLE)
        return [np.asarray(results[0]) + _ERF_ERROR * epsilon, *results[1:]]


def _quantized(step: Step, results: list[Any]) -> list[Any]:
    """Rounding to a type as coarse as float8 is what the function means, and not an error of it."""
    found = []
    for x, v in zip(results, step.outvars, strict=True):
        if is_inexact(x):
            bits = jnp.finfo(v.aval.dtype).nmant
            if bits < _WORKING_BITS:
                x = widen(ranges.rounded(np.asarray(x), v.aval.dtype))
            elif step.op == "reduce_precision" and step.eqn.params["mantissa_bits"] < _WORKING_BITS:
                x = np.asarray(jax.lax.reduce_precision(widen(x), **step.eqn.params))
        found.append(x)
    return found


def run(
    function: Callable[..., Any], arrays: list[Any], note: Callable[[str], None]
) -> list[np.ndarray]:
    """The leaves of the result, with no narrowing but quantization, and constants as written."""
    subject = _traced(function, arrays)
    try:
        results = _results(subject, _Quantizing(subject))
    except Endless:
        raise ValueError(
            f"golden: in float64 a while loop has not ended after {_TURNS:,} turns."
        ) from None
    for op, place, _ in subject.doubts.values():
        note(f"{op} at {place.source} has no float64 form, and ran in its own dtype.")
    return results


def run_with_cancelling_erfc(function: Callable[..., Any], arrays: list[Any]) -> list[np.ndarray]:
    """As `run`, with the error in each `erfc` that computing it as `1 - erf` would cause."""
    subject = _traced(function, arrays)
    return _results(subject, _CancellingErfc(subject))


def run_as_traced(
    function: Callable[..., Any],
    arrays: list[Any],
    observer: Observer,
    wanted: Callable[[Step], bool] | None = None,
) -> list[Value]:
    """The leaves in the function's own dtypes. It rounds after each step, as XLA might not.

    There are none if that repeats an effect or does not end, or if no step is `wanted`.
    """
    try:
        subject = _traced(function, arrays)
        walk = subject.walk
        if walk.top.effects or (wanted and not any(map(wanted, _steps(walk, walk.top)))):
            return []
        return _values(subject, DtypePolicy(), observer)
    except Exception:  # also a dtype that the CPU lacks, as it does for a float16 factorisation
        return []


def _steps(walk: Walk, jaxpr: Any) -> Iterator[Step]:
    for step in walk.steps(jaxpr):
        yield step
        if step.eqn:
            for body in filter(None, [*bodies(step.eqn), walk.expansion(step.eqn)]):
                yield from _steps(walk, body)


def _traced(function: Callable[..., Any], arrays: list[Any]) -> Subject:
    with deep_recursion():
        subject = Subject(Application(function, arrays, {}))
    subject.take(arrays, arrays)
    return subject


def _results(subject: Subject, policy: DtypePolicy) -> list[np.ndarray]:
    return [np.asarray(value.arrays[0]) for value in _values(subject, policy)]


def _values(subject: Subject, policy: DtypePolicy, observer: Observer | None = None) -> list[Value]:
    with deep_recursion(), stepwise(), jax.default_device(host()):
        return Evaluator(subject, policy, observer=observer, referee=Referee(_TURNS)).results()
