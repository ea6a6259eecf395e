"""The run in float64, with every narrowing left out and constants as they were written."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxops.jaxpr import eager, primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import Step, bodies, solver_operands
from jaxops.precision import retyping, running
from jaxops.precision.evaluator import HIDDEN, DtypePolicy
from jaxops.precision.floats import FLOAT64, floats, host, is_float, is_opaque, wide
from jaxops.precision.subject import Subject


class Float64(DtypePolicy):
    """An input keeps its own dtype until a step computes with it, to spare a wide copy."""

    moves_inputs = False
    """Whether `widened` changes a value."""

    def __init__(self, subject: Subject, replaced: Mapping[int, Any] | None = None) -> None:
        """`replaced` has other values for some inputs, by `id`."""
        self.subject, self._replaced = subject, subject.originals | dict(replaced or {})

    def argument(self, array: Any) -> Any:
        if isinstance(array, jax.Ref):
            return jax.new_ref(self.widened(array[...]))
        return self._replaced.get(id(array), array)

    def constant(self, array: Any, place: Place) -> Any:
        written = self.subject.constants.find(array, place)
        return written.value if written else Float64.argument(self, array)

    def alike(self, arrays: Sequence[Any]) -> Sequence[Any]:
        return arrays if len({x.dtype for x in arrays}) == 1 else list(map(self.widened, arrays))

    def compute(self, step: Step, operands: list[Any], place: Place) -> list[Any]:
        if is_opaque(step):
            if floats(step) and step.outvars:
                self.subject.doubt(step.op, HIDDEN, place)
        elif not step.random:  # which would be another draw in float64
            try:
                with jax.default_device(host()):
                    return self._wide(step, operands)
            except Exception:  # a primitive of another library may insist on its dtypes in any way
                reason = "it has no float64 form, so its own error is unknown"
                self.subject.doubt(step.op, reason, place)
        return running.as_traced(step, operands)

    def _wide(self, step: Step, operands: list[Any]) -> list[Any]:
        if step.eqn:
            return self._equation(step.eqn, operands)
        program = Program(step.invars, step.eqns, step.outvars).without_dead_code()
        return program.run(operands, self._equation, _literal)

    def _equation(self, eqn: Any, operands: Sequence[Any]) -> list[Any]:
        name, change = eqn.primitive.name, {dtype: wide(dtype) for dtype in floats(eqn)}
        if inner := bodies(eqn):  # within a jaxops op
            if name == "custom_linear_solve":
                operands = solver_operands(eqn.params, operands)
            inputs = [*constants(inner[0]), *operands]
            return Program.of(inner[0]).without_dead_code().run(inputs, self._equation, _literal)
        if not change or name in eager.MOVES or name in primitives.group("placements"):
            return eager.run_equation(eqn, operands)
        if name == "reduce_precision" or (
            name == "convert_element_type"
            and wide(operands[0].dtype) == wide(eqn.params["new_dtype"])
        ):
            return list(operands)
        pairs = list(zip(operands, eqn.invars, strict=True))
        if name in primitives.group("of_bits"):
            return eager.run_equation(eqn, [np.asarray(x, v.aval.dtype) for x, v in pairs])
        if name in primitives.group("moves") and all(x.dtype == v.aval.dtype for x, v in pairs):
            return eager.run_equation(eqn, operands)
        real = name in running.NUMPY and {*change.values()} == {FLOAT64}
        ufunc = running.ufunc(name) if real and not self.moves_inputs else None
        if ufunc and all(is_float(v.aval) for v in (*eqn.invars, *eqn.outvars)):
            return [np.asarray(ufunc(*map(np.asarray, operands), dtype=FLOAT64))]
        operands = list(map(self.widened, operands))
        if real and operands[-1].dtype == FLOAT64 and name != "convert_element_type":
            results = running.NUMPY[name](*operands, **eqn.params)
            return results if eqn.primitive.multiple_results else [np.asarray(results)]
        return eager.run_equation(eqn, operands, retyping.retyped_params(eqn, change))


def _literal(literal: Any) -> np.ndarray:
    return np.asarray(eager.literal_value(literal), wide(literal.aval.dtype))
