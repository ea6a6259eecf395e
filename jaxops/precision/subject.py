"""A function, traced for one call: what every run of it has in common."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.jaxpr import eager
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.sources import Sources
from jaxops.jaxpr.tracing import Application
from jaxops.jaxpr.walk import Step, Walk
from jaxops.precision.constants import Constants
from jaxops.precision.floats import is_inexact
from jaxops.precision.lineage import Lineages
from jaxops.precision.sites import Sites

_SAMPLERS = ("categorical",)  # it adds a draw to its logits, and that sum rounds as any other does


class Doubt(NamedTuple):
    """Something that may be wrong unseen."""

    subject: str
    place: Place
    reason: str


class Subject:
    def __init__(
        self,
        application: Application,
        *,
        constants: bool = True,
        types: Any = None,
        forced: Callable[[Step], float] = lambda _: 0.0,
    ) -> None:
        """With `constants` they are seen as the user wrote them, which slows the trace.

        `types` are traced in place of the application's arrays. `forced` is as in `Lineages`.
        """
        self.application, self._forced = application, forced
        self.constants = Constants(Sources(application.function))
        closed = application.trace(*[self.constants.watch] * constants, arrays=types)
        self.walk = Walk(application.function, closed, _SAMPLERS)
        self.constants.bind(self.walk)
        self.top = Place(self.walk.caller)
        self.arguments: list[Any] = []
        """Each is on one device."""
        self.originals: dict[int, np.ndarray] = {}
        """By `id`, what an argument was before JAX cut it to 32 bits."""
        self.recorded: dict[Hashable, list[Any]] = {}
        """By `Place.key`, the results that later runs take from the first, such as an effect's."""
        self.has_run = self.has_effects_with_results = False
        self.doubts: dict[Hashable, Doubt] = {}

    @classmethod
    def of(cls, tool: str, application: Application, *, constants: bool = True) -> "Subject":
        """With the application's own arrays as its arguments."""
        arrays = application.concrete(tool)
        subject = cls(application, constants=constants)
        subject.take(arrays, application.arrays)
        return subject

    def take(self, arrays: Sequence[Any], given: Sequence[Any]) -> None:
        """Set the arguments, which JAX has made of those `given`."""
        self.arguments = [x if isinstance(x, jax.Ref) else eager.private_copy(x) for x in arrays]
        for x, original in zip(self.arguments, given, strict=True):
            on_host = isinstance(original, np.ndarray | np.generic | float | complex)
            if on_host and is_inexact(x) and not np.array_equal(x, np.asarray(original), True):
                self.originals[id(x)] = np.asarray(original)

    def narrowed_names(self) -> list[str]:
        """The arguments that JAX has cut to 32 bits."""
        pairs = zip(self.application.names, self.arguments, strict=True)
        return [name for name, x in pairs if id(x) in self.originals]

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.walk, self.constants)

    @cached_property
    def lineages(self) -> Lineages:
        return Lineages(self.walk, self.arguments, self._forced)

    def doubt(self, subject: str, reason: str, place: Place | None = None) -> None:
        place = place or self.top
        key = subject, place.source, place.module, reason
        self.doubts.setdefault(key, Doubt(subject, place, reason))
