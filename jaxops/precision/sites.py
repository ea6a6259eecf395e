"""The one name for a step or a constant, by which a later run or trace finds it again."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from jax.extend.core import Literal

from jaxops.jaxpr import primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.interpreter import constants
from jaxops.jaxpr.walk import Step, Walk, bodies
from jaxops.precision.constants import Constants, Written
from jaxops.precision.floats import floats, is_float, is_opaque, is_unrounded

CONSTANT = "constant"
CAST = "convert_element_type"


@dataclass(frozen=True, order=True)
class Site:
    """It has no line number, so that a plan outlives an edit of the file."""

    module: str
    op: str
    dtype: str
    backward: bool
    index: int
    """Among the `count` sites that agree with it in all the above."""
    count: int


def is_fixed(step: Step) -> bool:
    """Whether it means something else in another dtype, or cannot be given one."""
    avals = [v.aval for v in (*step.invars, *step.outvars)]
    kinds = (getattr(getattr(x, "dtype", None), "kind", None) for x in avals)
    unusual = "c" in kinds or any(hasattr(x, "inner_aval") for x in avals)
    of_bits = step.op in primitives.group("of_bits")
    return unusual or step.random or step.effects or is_opaque(step) or of_bits


def is_open(step: Step) -> bool:
    """Whether other dtypes can pass in and out of it. Any other body is retyped as a whole."""
    return step.op in primitives.group("retypable")


def enclosing(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The path to a step, or to the one around it that is retyped as a whole."""
    closed = (i + 1 for i, step in enumerate(steps) if not is_open(step))
    return steps[: next(closed, None)]


class Sites:
    def __init__(self, walk: Walk, written: Constants) -> None:
        self._walk, self._written = walk, written
        self._found: dict[Hashable, tuple[tuple[str, str, str, bool], Place]] = {}
        self._visit(walk.top, Place(walk.caller))
        counts = Counter(kind for kind, _ in self._found.values())
        seen: Counter[Any] = Counter()
        self._sites: dict[Hashable, Site] = {}
        self._others: dict[Hashable, Site] = {}
        self.places: dict[Site, Place] = {}
        """In the order of the program."""
        for key, (kind, place) in self._found.items():
            self._sites[key] = site = Site(*kind, seen[kind], counts[kind])
            self.places[site] = place
            seen[kind] += 1

    def of_step(self, place: Place) -> Site | None:
        """The site whose dtype a plan can choose for this step, if any."""
        return self._sites.get(enclosing(place.steps))

    def of_constant(self, array: Any, place: Place) -> tuple[Site, Written] | None:
        """With the value that the user wrote, if rounding has changed it."""
        written = self._written.find(array, place)
        site = written and self._sites.get((place.steps, id(written)))
        return (site, written) if site and written else None

    def at(self, place: Place) -> Site:
        """The site of any step, or of a cast that came before the trace."""
        key = place.steps or (place.source, place.module)
        if site := self._sites.get(key) or self._others.get(key):
            return site
        op = place.steps[-1].op if place.steps else CAST
        self._others[key] = site = Site(place.module, op, "", place.backward, len(self._others), 0)
        self.places[site] = place._replace(iteration=())
        return site

    def _visit(self, body: Any, place: Place) -> None:
        for array in constants(body):
            self._constant(array, place)
        for step in self._walk.steps(body):
            here = place.inside(step)
            for atom in step.invars:
                if isinstance(atom, Literal):
                    self._constant(self._walk.value(atom), here)
            inner = bodies(step.eqn) if step.eqn else ()
            if is_open(step) and inner:
                for each in inner:
                    self._visit(each, here)
            elif inner:
                self._found[here.steps] = (here.module, step.op, "", here.backward), here
            elif floats(step) and not is_fixed(step) and not is_unrounded(step):
                dtype = min(floats(step), key=lambda dtype: dtype.itemsize).name
                self._found[here.steps] = (here.module, step.op, dtype, here.backward), here

    def _constant(self, array: Any, place: Place) -> None:
        written = is_float(array) and self._written.find(array, place)
        if written and written.value.dtype != array.dtype:
            where = written.cast or place
            kind = where.module, CONSTANT, array.dtype.name, place.backward
            self._found[place.steps, id(written)] = kind, where
