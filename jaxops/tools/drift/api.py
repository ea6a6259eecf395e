"""`drift`: the steps of a JAX function whose rounding corrupts its result."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from jaxops.frontends import programs
from jaxops.jaxpr.execution import Endless, deep_recursion, stepwise
from jaxops.jaxpr.tracing import Application
from jaxops.policy import tables
from jaxops.precision import caveats
from jaxops.precision.assessment import Assessment, check_tolerance
from jaxops.precision.errors import ROUNDINGS, Verdict
from jaxops.precision.evaluator import DtypePolicy
from jaxops.precision.floats import limits
from jaxops.precision.subject import Doubt, Subject
from jaxops.tools.drift.faults import Diagnosis
from jaxops.tools.drift.ledger import Ledger
from jaxops.tools.drift.report import Drift
from jaxops.tools.drift.rows import Drifted, Part, Unjudged


def drift(
    fn: programs.Program,
    *,
    tolerance: float | None = None,
    precision_mode: str | None = None,
    soc: tables.Soc | None = None,
) -> Callable[..., Drift]:
    """Find the steps of `fn` whose own error corrupts its result.

    It runs `fn` op by op beside a shadow in float64. If an output's error is far above what one
    rounding of the inputs would cause, it runs the shadow again with the errors of chosen steps put
    back, until it has found those that matter.

    Args:
        fn: Any function that JAX can trace, an ONNX file or model, or a `torch.nn.Module`, which is
            judged by its export to ONNX.
        tolerance: A fixed bound instead, on each output's error over its largest magnitude.
        precision_mode: A value of ATC's `--precision_mode` or `--precision_mode_v2`. An ONNX model
            is then run with each node in the dtype that the mode gives it. ATC's default is
            "force_fp16", which also clips the weights to float16's range.
        soc: The chip, for a mode that depends on which ops it has in float32.

    Returns:
        A function that takes the arguments of `fn`, as concrete arrays, and returns a `Drift`.

    >>> x = jnp.array([99, 100, 101], jnp.bfloat16)
    >>> first = jaxops.drift(lambda x: jnp.mean(x * x) - jnp.mean(x) ** 2)(x).first
    >>> first.op, first.cause
    ('sub', 'tolerance')

    It enters `jit`, loops, `cond`, `checkpoint`, `shard_map`, `pmap`, refs and custom derivatives.
    `fn` is traced once, and its side effects happen twice: op by op, and under `jit`. An NNX model
    that updates its state must be `fn` or an argument, and not a closure.

    The shadow copies random draws and the signs of eigenvectors, and takes either side of a `relu`
    in a backward pass. Inputs are perturbed by a hash of their mantissas, so the order of a batch
    and a scaling by a power of two change no verdict. A failing program gets 3 to 12 perturbed
    runs. Some cases have rules of their own:

    - A network's gradient is judged by whole arrays, and in a half type gets 1.5 times the
      allowance.
    - An update in a half type also fails if its errors lean one way, as when a decay of 0.999
      rounds to 1. That takes a hundred elements or more to show.
    - Whatever is added to a fully masked row is meant to be lost, and is not judged.
    - A large angle is perturbed no more than one turn would be, so rotary angles in bfloat16 are a
      fault.
    - Narrowing a wide input excuses no error above half the digits, unless the input goes straight
      into a matrix product, as a master weight does.
    - With x64 off, the narrowing of a float64 argument is judged. Integers that would wrap are
      refused.
    - A half-precision constant array is a fault if one more rounding of it would corrupt the
      result.

    Limits:
        - Arguments count as exact, so weights that you rounded before the call are not judged.
        - Rows are judged at their own scale, and so are columns of 8 elements or more. Single
          elements are not, or the tail of a GELU would be a fault. To judge small ones, return
          their logarithms, or those elements alone.
        - These are reported as unjudged: callbacks and other compiled code, float64 steps, a NaN
          that any precision would give, arguments or results that are all zeros, and a result that
          is corrupted only under `jit`.
        - The search runs 12 to 200 trials. If they run out, one fault may stand for several.
    """
    program = programs.checked("drift", fn)
    check_tolerance("drift", tolerance)
    if soc is not None and precision_mode is None:
        raise ValueError("drift: a chip matters only to a precision mode, such as force_fp16.")
    table = None if soc is None else tables.load(soc)

    def drifted(*args: Any, **kwargs: Any) -> Drift:
        function, args, kwargs = programs.in_jax("drift", program, args, kwargs)
        if precision_mode is not None:
            function = programs.as_compiled("drift", function, precision_mode, table)
        with deep_recursion():
            subject = Subject.of("drift", Application(function, args, kwargs))
            ledger = Ledger(subject)
            try:
                assessment = Assessment(subject, DtypePolicy(), tolerance, observer=ledger)
            except Endless:
                subject.doubt("while", "in float64 a loop does not end")
                return Drift([], None, math.nan, math.nan, [], _unjudged(subject.doubts.values()))
            jit_error = _error_under_jit(assessment)
            with stepwise():
                return _report(assessment, ledger, tolerance, jit_error)

    return drifted


def _error_under_jit(assessment: Assessment) -> float:
    subject = assessment.subject
    verdicts, trusted = assessment.under_jit(
        subject.walk.top, subject.application.concrete("drift")
    )
    for key, verdict in trusted.items():
        if verdict.excess > 2 and assessment.verdicts[key].excess <= 1:
            subject.doubt(verdict.part, f"its error is {verdict.error:.2g} under jit alone")
    return max((x.error for x in verdicts.values()), default=math.nan if assessment.results else 0)


def _report(assessment: Assessment, ledger: Ledger, given: float | None, jit_error: float) -> Drift:
    subject, worst = assessment.subject, assessment.worst()
    if assessment.results and not ledger.rows:
        subject.doubt("result", "no step computes with floats")
    ledger.rows[:] = (_with_tolerance(row, worst, given) for row in ledger.rows)
    diagnosis = Diagnosis(assessment, ledger)
    if (faults := diagnosis.out_of_range()) and worst:
        worst, jit_error = worst._replace(error=math.inf, part_error=math.inf), math.inf
    if worst and assessment.failing:
        if not (found := diagnosis.of_failing()):
            subject.doubt(worst.part, "it is past the tolerance, and no step shows why")
        faults += found
    elif not faults and (table := diagnosis.of_unseen_tables()):
        faults, worst, jit_error = [table[0]], table[1], max(jit_error, table[1].error)
    has_floor = worst and worst.excess > 1 and worst.part_floor
    return Drift(
        rows=ledger.rows,
        first=min(faults, key=lambda fault: fault.step, default=None),
        error=worst.error if worst else 0.0,
        jit_error=jit_error,
        faults=sorted(faults, key=lambda fault: (-fault.effect, fault.step)),
        unjudged=_unjudged(caveats.doubts(assessment)),
        tolerance=worst.tolerance if worst else math.nan,
        worst=Part(name=worst.part, error=worst.part_error, floor=worst.part_floor)
        if worst and has_floor
        else None,
        ties=caveats.ties(assessment),
    )


def _with_tolerance(row: Drifted, worst: Verdict | None, given: float | None) -> Drifted:
    """A step has no floor of its own, so it is shown against the result's tolerance."""
    least = ROUNDINGS * limits(row.dtype).epsilon
    tolerance = max(worst.tolerance if worst else 0.0, least) if given is None else given
    cause = row.cause or ("tolerance" if row.error > tolerance else None)
    return replace(row, tolerance=tolerance, cause=cause)


def _unjudged(doubts: Iterable[Doubt]) -> list[Unjudged]:
    return [
        Unjudged(
            op=subject,
            source=str(place.source),
            module=place.module,
            reason=reason,
            code=place.source.code if place.steps else "",
        )
        for subject, place, reason in doubts
    ]
