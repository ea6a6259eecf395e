"""Traces a function again as a plan has it, with the lines and modules of the original."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import Tracer
from jax.extend import source_info_util
from jax.extend.core import jaxpr_as_fun

from jaxops.core import compat
from jaxops.jaxpr import marks, nesting
from jaxops.jaxpr.eager import literal_value
from jaxops.jaxpr.execution import Execution, Place
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import Step, Walk, bodies, opened
from jaxops.precision import retyping
from jaxops.precision.constants import Constants
from jaxops.precision.floats import FLOAT32, floats, is_float
from jaxops.precision.retyping import with_dtype
from jaxops.precision.sites import Site, Sites, is_open
from jaxops.tools.adapt import derivatives
from jaxops.tools.adapt.planned import Change, Planned
from jaxops.tools.adapt.treatment import Treatment, Treatments, common


class Retrace(Planned, Execution[Any]):
    """With `wide=None` every step is wide, so it needs no plan and can follow a derivative rule."""

    def __init__(
        self, walk: Walk, sites: Sites, treatments: Treatments, wide: frozenset[Site] | None
    ) -> None:
        Planned.__init__(self, sites, treatments, wide or frozenset())
        Execution.__init__(self, walk)
        self._all_wide, self._changed = wide is None, 0
        self._outside: Any = None  # the name stack around the current step
        self._made: dict[Hashable, tuple[Any, Any]] = {}  # within the current body
        self.notes: dict[Any, Change] = {}

    def function(self, arrays: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
        """The results of the whole function, in these dtypes."""
        results = self._body(self.walk.top, arrays, Place(self.walk.caller))
        return list(map(self.converted, results, dtypes))

    def is_wide(self, place: Place) -> bool:
        return self._all_wide or super().is_wide(place)

    def note(self, note: Change) -> None:
        self._changed += 1
        self.notes[note.place.steps, note.place.source, note.op] = note

    def cast(self, x: Any, dtype: Any) -> Any:
        self._changed += 1
        if not isinstance(x, Tracer):
            with np.errstate(over="ignore"):
                return np.asarray(x).astype(dtype)
        return self.treatments.router.cast(x, dtype).run(x)[0]

    def apply(self, function: Callable[..., Any], *arrays: Any, **settings: Hashable) -> Any:
        router, avals = self.treatments.router, tuple(map(jax.typeof, arrays))
        find = partial(router.function, partial(function, jnp, **settings), avals)
        return router.cached((function, avals, *settings.items()), find).run(*arrays)[0]

    def once(self, x: Any, key: Hashable, make: Callable[[], Any]) -> Any:
        if (id(x), key) not in self._made:
            self._made[id(x), key] = x, make()
        return self._made[id(x), key][1]

    def flipped(self, x: Any, atom: Any) -> Any:
        axes = self.flips.get(id(atom))
        return lax.rev(x, axes) if axes else x

    def step(self, step: Step, given: list[Any], place: Place) -> list[Any]:
        self._outside = source_info_util.current_name_stack()
        with _as_in(step.eqns[0], self._outside, marked=False):
            if step.eqn and bodies(step.eqn):
                return self._nested(step, given, place)
            return self.leaf(step, given, place)

    def leaf(self, step: Step, given: list[Any], place: Place) -> list[Any]:
        """Tangents have other sizes than the values that float16 was scaled for."""
        results = self.compute(step, given, place)
        if step.eqn is None or step.part_of or len(results) != 1 or not is_float(results[0]):
            return results
        treatment = self.treatment(step, given, self.is_wide(place))
        if not treatment.forced or FLOAT32 in map(treatment.retyping.get, floats(step)):
            return results

        def wide(*arrays: Any) -> Any:
            operands = map(self.flipped, arrays, step.invars)
            widened = [x.astype(FLOAT32) if is_float(x) else x for x in operands]
            return retyping.bind(step.eqn, widened, dict.fromkeys(floats(step), FLOAT32))[0]

        return [derivatives.with_derivative(wide, results[0], *given)]

    def run_step(self, step: Step, treatment: Treatment, operands: list[Any], place: Place) -> Any:
        if treatment.lowering:
            return treatment.lowering.run(*operands)

        def replay(eqn: Any, operands: list[Any]) -> list[Any]:
            with _as_in(eqn, self._outside):
                return compat.bind(eqn.primitive, operands, eqn.params)

        return Program(step.invars, step.eqns, step.outvars).run(operands, replay, literal_value)

    def _body(self, body: Any, arrays: Sequence[Any], place: Place) -> list[Any]:
        outer, self._made = self._made, {}
        inputs = [*(self.constant(x, place) for x in constants(body)), *arrays]
        results = self.run(self._program(body), inputs, place)
        self._made = outer
        return results

    def _traced(self, body: Any, place: Place, ins: Sequence[Any], outs: Sequence[Any] = ()) -> Any:
        """A jaxpr from the dtypes `ins`. Its first results have the dtypes `outs`."""

        def function(*arrays: Any) -> list[Any]:
            results = self._body(body, arrays, place)
            casts = zip(results, outs, strict=False)
            kept = [self.cast(x, to) if is_float(x) and x.dtype != to else x for x, to in casts]
            return [*kept, *results[len(outs) :]]

        avals = list(map(with_dtype, (v.aval for v in _arguments(body)), ins))
        closed = jax.make_jaxpr(function)(*avals)
        if closed.consts:  # few primitives take a jaxpr that has constants
            closed = jax.make_jaxpr(jax.jit(jaxpr_as_fun(closed)))(*avals)
        return closed if hasattr(body, "consts") else closed.jaxpr

    def _nested(self, step: Step, given: list[Any], place: Place) -> list[Any]:
        eqn, before = step.eqn, self._changed
        held, traced = [getattr(x, "dtype", None) for x in given], _dtypes(eqn.invars)
        if step.op == "shard_map":
            return self._shard_map(eqn, given, place)
        if not is_open(step):
            wanted, new = traced, nesting.map_bodies(eqn, lambda body: self._closed(body, place))
        else:
            rebuild = {
                "scan": self._rebuilt_scan,
                "while": self._rebuilt_while,
                "cond": self._rebuilt_cond,
            }
            wanted, new = rebuild.get(step.op, self._rebuilt_call)(eqn, held, place)
        if self._changed == before and held == traced:
            return compat.bind(eqn.primitive, given, eqn.params)
        operands = list(map(self.converted, given, wanted))
        if step.op.startswith("custom_") and is_open(step):
            body = bodies(new)[0]
            if wanted != traced or _results(body) != _dtypes(eqn.outvars):
                return derivatives.with_rule_of(eqn, jaxpr_as_fun(body), self._widely)(*operands)
        return compat.bind(eqn.primitive, operands, new.params)

    def _closed(self, body: Any, place: Place) -> Any:
        return self._traced(body, place, _dtypes(_arguments(body)), _results(body))

    def _rebuilt_call(self, eqn: Any, held: list[Any], place: Place) -> tuple[list[Any], Any]:
        return held, nesting.map_bodies(eqn, lambda body: self._traced(body, place, held))

    def _rebuilt_cond(self, eqn: Any, held: list[Any], place: Place) -> tuple[list[Any], Any]:
        branches = [self._traced(body, place, held[1:]) for body in bodies(eqn)]
        outs = _results(branches[0])
        for branch in branches:
            outs = list(map(common, outs, _results(branch)))
        branches = [
            new if _results(new) == outs else self._traced(old, place, held[1:], outs)
            for new, old in zip(branches, bodies(eqn), strict=True)
        ]
        return held, _with(eqn, branches=tuple(branches))

    def _rebuilt_scan(self, eqn: Any, held: list[Any], place: Place) -> tuple[list[Any], Any]:
        fixed, carried = compat.scan_counts(eqn.params)
        wanted, body = self._loop(eqn.params["jaxpr"], place, held, slice(fixed, fixed + carried))
        return wanted, _with(eqn, jaxpr=body)

    def _rebuilt_while(self, eqn: Any, held: list[Any], place: Place) -> tuple[list[Any], Any]:
        params, first = eqn.params, held[: eqn.params["cond_nconsts"]]
        carry = slice(params["body_nconsts"], None)
        rest, body = self._loop(params["body_jaxpr"], place, held[len(first) :], carry)
        test = self._traced(params["cond_jaxpr"], place, first + rest[carry])
        return first + rest, _with(eqn, cond_jaxpr=test, body_jaxpr=body)

    def _loop(
        self, body: Any, place: Place, held: list[Any], carry: slice
    ) -> tuple[list[Any], Any]:
        """The carry is widened until it holds what the body makes of it."""
        ins = list(held)
        while True:
            new = self._traced(body, place, ins)
            outs = _results(new)[: len(ins[carry])]
            if outs == ins[carry]:
                return ins, new
            joined = list(map(common, ins[carry], outs))
            if joined == ins[carry]:
                return ins, self._traced(body, place, ins, joined)
            ins[carry] = joined

    def _shard_map(self, eqn: Any, given: list[Any], place: Place) -> list[Any]:
        params = eqn.params
        mapped = jax.shard_map(
            lambda *arrays: tuple(self._body(params["jaxpr"], arrays, place)),
            mesh=params["mesh"],
            in_specs=tuple(params["in_specs"]),
            out_specs=tuple(params["out_specs"]),
            axis_names=compat.manual_axes(params),
            check_vma=params["check_vma"],
        )
        return list(mapped(*given))

    def _widely(self, closed: Any, arrays: Sequence[Any], dtypes: Sequence[Any]) -> list[Any]:
        walk = Walk(jaxpr_as_fun, closed)
        again = Retrace(walk, Sites(walk, Constants(walk.sources)), self.treatments, None)
        return again.function(arrays, dtypes)


@contextmanager
def _as_in(eqn: Any, outside: Any, marked: bool = True) -> Iterator[None]:
    """New equations get the line, the scopes and the context of this one."""
    traceback, own = eqn.source_info.traceback, eqn.source_info.name_stack
    stack = outside + (own if marked else marks.unmarked(own))
    with source_info_util.user_context(traceback, name_stack=stack), eqn.ctx.manager:
        yield


def _with(eqn: Any, **params: Any) -> Any:
    return eqn.replace(params=eqn.params | params)


def _dtypes(atoms: Sequence[Any]) -> list[Any]:
    return [getattr(v.aval, "dtype", None) for v in atoms]


def _arguments(body: Any) -> Sequence[Any]:
    return Program.of(body).inputs[len(constants(body)) :]


def _results(body: Any) -> list[Any]:
    return _dtypes(opened(body).outvars)
