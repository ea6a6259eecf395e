"""Searches the exact rewrites for a way to the AI Core, by the verdicts that `explain` gives."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from jaxops.core import compat
from jaxops.core.primitives import PLAIN
from jaxops.jaxpr import marks
from jaxops.jaxpr.eager import literal_value
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.routes import verdicts
from jaxops.jaxpr.walk import CALLS, Step, bodies
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Table
from jaxops.precision import retyping
from jaxops.precision.floats import is_inexact
from jaxops.precision.retyping import Retyping
from jaxops.tools.adapt.exact import casts, integers, ranks, sorting, unsigned, wider
from jaxops.tools.adapt.exact.rewrite import Rewrite, cast, is_integer

_FAMILIES = (ranks, casts, unsigned, wider, sorting, integers)
_FLOAT32 = np.dtype(np.float32)
_IMPOSSIBLE = 4
_COSTS = {None: 0, Engine.AI_CORE: 0, Engine.UNKNOWN: 1, Engine.AI_CPU: 2, Engine.REFUSED: 3}


class Context(NamedTuple):
    backward: bool = False
    depth: int = 5
    """How many rewrites within rewrites may still follow."""


_TOP = Context()


class Lowering(NamedTuple):
    """A function of an equation's operands, and the worst engine that it needs."""

    cost: int
    run: Callable[..., list[Any]]
    how: str = ""
    """Empty if nothing is rewritten."""
    exact: bool = True

    @property
    def is_finding(self) -> bool:
        return self.cost >= _COSTS[Engine.AI_CPU]

    @property
    def falls_back(self) -> bool:
        return self.cost == _COSTS[Engine.AI_CPU]


class Router:
    """With no table, everything runs as it is."""

    def __init__(self, table: Table | None) -> None:
        self.table = table
        self._known: dict[Hashable, Lowering] = {}

    def cost(self, step: Step) -> int:
        return _COSTS[verdicts.engine(self.table, step) if self.table else None]

    def cast(self, x: Any, dtype: Any) -> Lowering:
        aval = jax.typeof(x)
        convert = partial(jax.lax.convert_element_type, new_dtype=dtype)
        return self.cached(("cast", aval, dtype), lambda: self.function(convert, [aval]))

    def can_cast(self, source: Any, to: Any) -> bool:
        return not self.cast(np.zeros(2, source), to).is_finding

    def step(self, step: Step, change: Retyping) -> Lowering:
        """A step with other dtypes. Whatever it needs besides is an exact rewrite."""
        if step.eqn is None:
            return self._call(step, change)
        at = Context(step.backward)
        as_traced = Lowering(self.cost(step), partial(_retyped, step, {}))
        if not change:
            return self.equation(step.eqn, at) if as_traced.is_finding else as_traced
        run = partial(_retyped, step, change)
        key = signature(step.eqn), at, *change.items()
        return self.cached(key, lambda: self.function(run, _avals(step, change), at))

    def _call(self, step: Step, change: Retyping) -> Lowering:
        """A jaxops op stays one call if some float will do, and else is opened."""
        assert step.call
        names = {old.name: new.name for old, new in change.items()}
        dtype, to = (names.get(name or "", name) for name in (step.call.dtype, step.call.to))
        call = step.call._replace(dtype=str(dtype), to=to)

        def run(*operands: Any) -> list[Any]:
            with jax.named_scope(marks.scope(call)):
                return _retyped(step, change, *operands)

        whole = Lowering(self.cost(replace(step, call=call)), run)
        if not whole.is_finding:
            return whole
        if call.to is None and call.dtype in ("float16", "bfloat16") and not change:
            wide = self._call(step, {jnp.dtype(call.dtype): _FLOAT32})
            if not wide.cost and not wide.how and self.can_cast(_FLOAT32, call.dtype):
                rounded = partial(_rounded, step, call.dtype, wide)
                return Lowering(
                    0, rounded, "computed in float32", all(map(wider.is_exact, step.eqns))
                )
        opened = self.function(partial(_retyped, step, change), _avals(step, change))
        if opened.cost:
            return whole
        exact = opened.exact and not any(is_inexact(v.aval) for v in step.outvars)
        return Lowering(0, opened.run, opened.how or "as JAX's own primitives", exact)

    def cached(self, key: Hashable, find: Callable[[], Lowering]) -> Lowering:
        key = key, jax.enable_x64.value
        if key not in self._known:
            self._known[key] = find()
        return self._known[key]

    def function(self, f: Callable[..., Any], avals: Sequence[Any], at: Context = _TOP) -> Lowering:
        """`f`, with each of its equations taking its own best lowering."""
        try:
            closed = jax.make_jaxpr(lambda *x: jax.tree.leaves(f(*x)))(*avals)
        except (TypeError, NotImplementedError):  # a primitive does not take these dtypes
            return Lowering(_IMPOSSIBLE, f)
        return self._body(closed, at)

    def _body(self, body: Any, at: Context) -> Lowering:
        program = Program.of(body).without_dead_code()
        lowerings = {id(eqn): self.equation(eqn, at) for eqn in program.eqns}

        def run(*operands: Any) -> list[Any]:
            inputs = [*constants(body), *operands]
            return program.run(inputs, lambda eqn, x: lowerings[id(eqn)].run(*x), literal_value)

        cost = max((lowering.cost for lowering in lowerings.values()), default=0)
        how = next((lowering.how for lowering in lowerings.values() if lowering.how), "")
        return Lowering(cost, run, how, all(lowering.exact for lowering in lowerings.values()))

    def equation(self, eqn: Any, at: Context) -> Lowering:
        if eqn.primitive.name in CALLS:
            return self._body(bodies(eqn)[0], at)
        return self.cached((signature(eqn), at), lambda: self._search(eqn, at))

    def _search(self, eqn: Any, at: Context) -> Lowering:
        avals = [v.aval for v in eqn.invars]
        if eqn.primitive in PLAIN:  # which is what a chip's compiler gets
            plain = _with_literals(eqn, partial(PLAIN[eqn.primitive], **eqn.params))
            return self.function(plain, avals, at)
        cost = self.cost(
            Step(eqn.primitive.name, [eqn], eqn.invars, eqn.outvars, backward=at.backward)
        )
        deeper = at._replace(depth=at.depth - 1)
        best = Lowering(cost, lambda *operands: compat.bind(eqn.primitive, operands, eqn.params))
        for rewrite in _rewrites(eqn) if best.is_finding and at.depth else ():
            lowering = self.function(_with_literals(eqn, rewrite.function), avals, deeper)
            if lowering.cost < best.cost and lowering.cost != _COSTS[Engine.UNKNOWN]:
                best = Lowering(
                    lowering.cost, lowering.run, rewrite.how, lowering.exact and rewrite.exact
                )
            if not best.cost:
                break
        return best


def _retyped(step: Step, change: Retyping, *operands: Any) -> list[Any]:
    if step.eqn:
        return retyping.bind(step.eqn, operands, change)
    return retyping.run_program(Program(step.invars, step.eqns, step.outvars), operands, change)


def _rounded(step: Step, dtype: str, wide: Lowering, *operands: Any) -> list[Any]:
    results = wide.run(*(cast(x, _FLOAT32) if x.dtype == dtype else x for x in operands))
    return [cast(x, v.aval.dtype) for x, v in zip(results, step.outvars, strict=True)]


def _avals(step: Step, change: Retyping) -> list[Any]:
    return [retyping.retyped_aval(v.aval, change) for v in step.invars]


def signature(eqn: Any) -> Hashable:
    """Equal for equations that take one lowering. An integer literal may be folded into it."""
    operands = (literal_value(v).tobytes() if _folds(v) else None for v in eqn.invars)
    types = ((v.aval, isinstance(v, Literal)) for v in eqn.invars)
    return eqn.primitive, tuple(eqn.params.items()), *types, *operands


def _folds(atom: Any) -> bool:
    return isinstance(atom, Literal) and is_integer(literal_value(atom).dtype, "iub")


def _with_literals(eqn: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    literals = {i: literal_value(v) for i, v in enumerate(eqn.invars) if _folds(v)}
    return lambda *operands: function(*(literals.get(i, x) for i, x in enumerate(operands)))


def _rewrites(eqn: Any) -> Iterator[Rewrite]:
    atoms = (*eqn.invars, *eqn.outvars)
    if not eqn.effects and all(isinstance(getattr(v.aval, "dtype", 0), np.dtype) for v in atoms):
        for family in _FAMILIES:
            yield from family.rewrites(eqn)
