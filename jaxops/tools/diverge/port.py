"""A port as a sequence of values, each beside a shadow that shows its rounding noise."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Place
from jaxops.precision.evaluator import Value
from jaxops.precision.float64 import Float64
from jaxops.precision.floats import SINGLE, is_inexact, limits, widen
from jaxops.precision.perturbation import moved
from jaxops.precision.subject import Subject
from jaxops.tools.diverge import jax_layers
from jaxops.tools.diverge.jax_layers import Narrowed
from jaxops.tools.diverge.recording import Recording

_SAME_ORDER = ("reshape", "squeeze", "stop_gradient", "copy")


class Intermediate(NamedTuple):
    """Where a port computes a value."""

    order: int
    size: int
    module: str
    source: str
    code: str
    op: str
    narrowed: Narrowed


class Computed(NamedTuple):
    where: Intermediate
    array: Any
    shadow: Callable[[], Any] | None = None
    """Gives the value in 64 bits, where the port can be run so."""
    compiled: Any = None
    """What a jitted port really returns for it."""


class Port:
    def run(self, visit: Callable[[Computed], None], shadowed: bool) -> dict[str, Computed]:
        """Show each float value to `visit`, in the same order each time, and give the results."""
        raise NotImplementedError


class TracedPort(Port):
    def __init__(self, subject: Subject, is_jitted: bool) -> None:
        self._subject = subject
        self._is_jitted = is_jitted and not subject.has_effects_with_results

    def run(self, visit: Callable[[Computed], None], shadowed: bool) -> dict[str, Computed]:
        count = 0

        def computed(value: Value) -> Computed:
            nonlocal count
            count += 1
            place, (array, *other) = value.note.place, value.arrays
            where = place.module, str(place.source), place.source.code, jax_layers.op_of(value)
            found = Intermediate(count, array.size, *where, value.note.narrowed)
            return Computed(found, array, partial(shadow.widened, *other) if other else None)

        def shown(value: Value, _: object) -> None:
            if is_inexact(value.arrays[0]) and jax_layers.op_of(value) not in _SAME_ORDER:
                visit(computed(value))

        shadow = _Shadow(self._subject)
        outputs = jax_layers.run(self._subject, shown, *[shadow] * shadowed)
        compiled = self._compiled() if shadowed and self._is_jitted else {}
        return {k: computed(x)._replace(compiled=compiled.get(k)) for k, x in outputs.items()}

    def _compiled(self) -> dict[str, Any]:
        top, application = self._subject.walk.top, self._subject.application
        results = eager.run_jitted(top, application.concrete("diverge"))
        return dict(zip(application.results, results, strict=True))


class _Shadow(Float64):
    """In float64, from other values that would round to the same half-precision inputs.

    The golden's weights are such values, so a right port is as far from this as from the golden.
    """

    moves_inputs = True

    def constant(self, array: Any, place: Place) -> Any:
        """A short binary fraction, such as 0.5, was written so."""
        is_short = is_inexact(array) and not array.ndim and math.frexp(abs(array))[0] * 16 % 1 == 0
        return widen(array) if is_short else super().constant(array, place)

    def widened(self, array: Any) -> Any:
        if is_inexact(array) and (epsilon := limits(array.dtype).epsilon) > SINGLE:
            return moved(array, 0.75 * epsilon)  # the mean rounding is smaller
        return widen(array)


class RecordedPort(Port):
    def __init__(self, recording: Recording, shadows: Sequence[np.ndarray | None] = ()) -> None:
        self._recording, self._shadows = recording, shadows or [None] * len(recording.layers)

    def run(self, visit: Callable[[Computed], None], shadowed: bool) -> dict[str, Computed]:
        recording, outputs = self._recording, dict[str, Computed]()
        columns = (
            recording.layers,
            recording.arrays,
            self._shadows,
            jax_layers.narrowings(recording),
        )
        for i, (layer, x, shadow, narrowed) in enumerate(zip(*columns, strict=True)):
            module = layer.name * (layer.name != layer.source)
            where = Intermediate(i, x.size, module, layer.source, "", layer.op, narrowed)
            visit(found := Computed(where, x, None if shadow is None else shadow.view))
            outputs |= dict.fromkeys(layer.results, found)
        return outputs
