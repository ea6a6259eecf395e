"""Makes the plan for one call."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from jaxops.jaxpr.execution import Endless, stepwise
from jaxops.jaxpr.routes import launches
from jaxops.jaxpr.tracing import Application
from jaxops.policy.routes import Engine
from jaxops.precision import caveats
from jaxops.precision.assessment import Assessment
from jaxops.precision.floats import is_float
from jaxops.precision.sites import enclosing
from jaxops.precision.subject import Subject
from jaxops.reports.display import listed
from jaxops.tools.adapt import function, identity, storage
from jaxops.tools.adapt.calibration import TURNS, Calibration
from jaxops.tools.adapt.planned import Change
from jaxops.tools.adapt.rows import Adaptation, Choices, Outcome
from jaxops.tools.adapt.treatment import Treatments

_NO_VALUES = "The arguments have no values, so overflow and rounding were not judged."


def outcome(
    application: Application,
    treatments: Treatments,
    tolerance: float | None = None,
    choices: Choices | None = None,
    given: Sequence[Any] | None = None,
) -> Outcome:
    """With stored `choices` nothing is run. `given` are the arrays as the user passed them."""
    has_values = not any(isinstance(x, jax.ShapeDtypeStruct) for x in application.arrays)
    arrays = application.concrete("adapt") if has_values else application.arrays
    subject = function.traced(
        application, treatments, has_values or bool(choices and choices.has_constants)
    )
    subject.take(arrays, given or application.arrays)
    with stepwise():
        inputs = storage.conversions(subject, treatments)
    lacking = {arrays[i].dtype for i in inputs}
    converted = [
        storage.converted(x, inputs[i].to) if i in inputs else x for i, x in enumerate(arrays)
    ]

    calibration, unchecked = None, []
    if has_values and choices is None:
        by_id = {id(subject.arguments[i]): converted[i] for i in inputs}
        dtypes = function.result_dtypes(subject, treatments, lacking)
        try:
            calibration = Calibration(subject, treatments, by_id, dtypes, tolerance)
        except Endless:
            unchecked = [f"A loop did not end in {TURNS:,} turns, so nothing was measured."]
    elif treatments.router.table is None or _has_halves(subject):
        unchecked = [_NO_VALUES]
    wide = calibration.wide if calibration else ()
    choices = choices or Choices(tuple(sorted(wide)), treatments.keeps_float64)

    notes: list[Change] = []

    def rewritten(*tracers: Any) -> list[Any]:
        return function.retraced(subject, treatments, choices, tracers, lacking, notes)

    types = [x if isinstance(x, jax.Ref) else jax.typeof(x) for x in converted]
    closed, table = jax.make_jaxpr(rewritten)(*types), treatments.router.table
    shapes = list(map(_shape, types))
    left = launches.of(Application(jaxpr_as_fun(closed), shapes, {}), [table]) if table else None
    found = Outcome(
        soc=table.name if table else None,
        changes=_changes(notes, calibration.sizes.exercised if calibration else ()),
        remaining=left.on(Engine.REFUSED, Engine.AI_CPU) if left else [],
        unknown=left.on(Engine.UNKNOWN) if left else [],
        inputs=list(inputs.values()),
        unchecked=unchecked,
        choices=choices,
        program=identity.of(subject),
    )
    return _measured(found, calibration, closed, converted) if calibration else found


def _measured(found: Outcome, calibration: Calibration, closed: Any, arrays: Any) -> Outcome:
    """The error is the greater of those op by op and under `jit`, which rounds less often."""
    assessment = calibration.assessment
    jitted, trusted = assessment.under_jit(closed, arrays)
    found = replace(found, unchecked=_unchecked(assessment), ties=caveats.ties(assessment))
    if (worst := assessment.worst(trusted.values())) is None:
        return found
    return replace(
        found,
        error=worst.error,
        error_before=calibration.error_before,
        jit_error=max((x.error for x in jitted.values()), default=None),
        tolerance=worst.tolerance,
        output=worst.part,
        advice=_advice(assessment) if worst.excess > 1 else "",
    )


def _advice(assessment: Assessment) -> str:
    if any(x.is_lost for x in assessment.results.values()):
        return (
            "The update is lost: it is too small to change what it is added to. Keep the updated "
            "values in a wider dtype, as master weights."
        )
    if names := assessment.subject.narrowed_names():
        return f"JAX cuts {listed(names)} to 32 bits, since x64 is off. Turn it on."
    return ""


def _unchecked(assessment: Assessment) -> list[str]:
    subject = assessment.subject
    found = [f"{name}: {reason}." for name, _, reason in caveats.doubts(assessment)]
    inputs = (*subject.walk.top.consts, *subject.arguments)
    if any(isinstance(x, jax.Ref) and is_float(x[...]) for x in inputs):
        found.append("What is written to a ref is measured only if it is returned too.")
    if broken := [x.name for x in assessment.results.values() if not x.is_finite]:
        found.append(f"Even in float64, NaN or an infinity comes out in {listed(broken)}.")
    return list(dict.fromkeys(found))


def _has_halves(subject: Subject) -> bool:
    """Whether a step computes in a float narrower than float32."""
    return any(x.dtype and jax.numpy.dtype(x.dtype).itemsize < 4 for x in subject.sites.places)


def _changes(notes: Sequence[Change], exercised: Collection[Any]) -> list[Adaptation]:
    def row(note: Change) -> Adaptation:
        place = note.place
        ran = enclosing(place.steps) in exercised or bool(exercised and not place.steps)
        return Adaptation(
            op=note.op,
            dtype=note.dtype,
            module=place.module,
            source=str(place.source),
            code=place.source.code,
            backward=place.backward,
            how=note.how,
            exact=note.exact,
            checked=note.exact or ran,
            count=1,
        )

    return [replace(each, count=count) for each, count in Counter(map(row, notes)).items()]


def _shape(x: Any) -> Any:
    if isinstance(x, jax.Ref):
        return x
    sharding = x.sharding if x.sharding.mesh.size else None
    return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding, weak_type=x.weak_type)
