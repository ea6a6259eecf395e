"""Reads a jaxpr as steps: an equation each, but one for a whole jaxops or `jax.random` call."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal

from jaxops.core import compat
from jaxops.jaxpr import marks, modules, primitives
from jaxops.jaxpr.marks import OpCall
from jaxops.jaxpr.sources import Source, Sources

FOR_CHECKIFY = "jaxops_for_checkify"
"""The name of a jitted copy of a deferred call, which nothing else reads."""
CALLS = primitives.group("calls")
GENERATORS = tuple(primitives.facts()["generator_prefixes"])


@dataclass(frozen=True, eq=False)
class Step:
    """It has what the interpreter asks of an equation."""

    op: str
    eqns: Sequence[Any]
    invars: Sequence[Any]
    outvars: Sequence[Any]
    source: Source | None = None
    """None where the line is that of the enclosing step."""
    call: OpCall | None = None
    """For a jaxops op, how it was called."""
    random: bool = False
    backward: bool = False
    scopes: tuple[str, ...] = ()
    """They lead from the module of the enclosing step to its own."""
    part_of: Any = None
    """The equation within which a chip does this step: the convolution whose kernel it flips."""

    @property
    def effects(self) -> bool:
        return any(eqn.effects for eqn in self.eqns)

    @property
    def eqn(self) -> Any:
        """The equation of a step that is one primitive, or else None."""
        return None if self.call or self.random else self.eqns[0]


class _Label(NamedTuple):
    """Neighbouring equations with equal labels make one step."""

    op: str
    identity: object
    source: Source | None
    call: OpCall | None
    random: bool
    backward: bool


class Walk:
    """The steps of one function's jaxpr, and of those nested in it."""

    def __init__(
        self, function: Callable[..., Any], closed: Any, opened: Collection[str] = ()
    ) -> None:
        self.top = closed
        self._opened = opened  # the functions of `jax.random` that are more than one step
        self.sources = Sources(function)
        self.caller = self.sources.caller
        self.unsharded: dict[Step, Any] = {}
        """What runs in place of each `shard_map`, so that every run takes the same steps."""
        self._steps: dict[int, list[Step]] = {}
        self._expansions: dict[int, Any] = {}
        self._values: dict[tuple[int, Any], tuple[Any, np.ndarray]] = {}

    def steps(self, body: Any) -> list[Step]:
        jaxpr = opened(body)
        if id(jaxpr) not in self._steps:
            self._steps[id(jaxpr)] = self._read(jaxpr)
        return self._steps[id(jaxpr)]

    def value(self, literal: Any) -> np.ndarray:
        """The same array each time, so that a literal can be told from another of its value."""
        key = id(literal.val), literal.aval.dtype
        if key not in self._values:
            self._values[key] = literal, np.asarray(literal.val, literal.aval.dtype)
        return self._values[key][1]

    def expansion(self, eqn: Any) -> Any:
        """The same `expansion` each time."""
        if eqn.primitive.name == compat.HIGH_LEVEL and id(eqn) not in self._expansions:
            self._expansions[id(eqn)] = expansion(eqn)
        return self._expansions.get(id(eqn))

    def _read(self, jaxpr: Any) -> list[Step]:
        nested = jaxpr is not opened(self.top)
        real = [eqn for eqn in jaxpr.eqns if eqn.params.get("name") != FOR_CHECKIFY]
        last_use = last_uses(real, jaxpr.outvars)
        steps, end, flips = [], 0, _kernel_flips(jaxpr)
        for label, group in itertools.groupby(real, lambda eqn: self._label(eqn, nested)):
            eqns = list(group)
            end += len(eqns)
            operands, results = eqns[0].invars, eqns[-1].outvars
            if len(eqns) > 1:
                made = dict.fromkeys(v for eqn in eqns for v in eqn.outvars)
                used = variables(v for eqn in eqns for v in eqn.invars)
                operands = list(dict.fromkeys(v for v in used if v not in made))
                results = [v for v in made if last_use.get(v, 0) >= end] or results
            op, _, source, call, random, backward = label
            scopes = modules.scopes(eqns[0].source_info.name_stack)
            whole = flips.get(id(eqns[0]))
            steps.append(
                Step(op, eqns, operands, results, source, call, random, backward, scopes, whole)
            )
        return steps

    def _label(self, eqn: Any, nested: bool) -> _Label:
        name, scopes = eqn.primitive.name, str(eqn.source_info.name_stack)
        source, random = self.sources.locate(eqn.source_info.traceback, nested, self._opened)
        source = marks.source(scopes) or source
        backward = modules.is_backward(eqn.source_info.name_stack)
        if marked := marks.outermost(scopes):
            call, identity = marked
            return _Label(call.op, identity, source, call, False, backward)
        if random or name.startswith(GENERATORS):
            op = f"random.{(random or name.removeprefix('random_')).lstrip('_')}"
            return _Label(op, None, source, None, True, backward)
        return _Label(name, id(eqn), source, None, False, backward)


def _kernel_flips(jaxpr: Any) -> dict[int, Any]:
    """By the `id` of each `rev` that only makes convolutions transposed ones, the first of them.

    JAX writes the gradient with respect to a convolution's input this way.
    """
    revs = {eqn.outvars[0]: eqn for eqn in jaxpr.eqns if eqn.primitive.name == "rev"}
    uses: dict[Any, list[Any]] = {v: [] for v in revs.keys() - variables(jaxpr.outvars)}
    for eqn in jaxpr.eqns if uses else ():
        for v in uses.keys() & variables(eqn.invars):
            uses[v].append(eqn)
    return {
        id(revs[v]): users[0]
        for v, users in uses.items()
        if users and all(_flips_kernel(revs[v], user) for user in users)
    }


def _flips_kernel(rev: Any, eqn: Any) -> bool:
    return (
        eqn.primitive.name == "conv_general_dilated"
        and eqn.invars[0] is not rev.outvars[0]
        and set(eqn.params["window_strides"]) == {1}
        and set(eqn.params["dimension_numbers"].rhs_spec[2:]) == set(rev.params["dimensions"])
    )


def expansion(eqn: Any) -> Any:
    """The jaxpr that a primitive such as `nonzero` is lowered by, or None.

    It lacks the primitive's own derivative, so it may stand for it only once those are taken.
    """
    if (function := compat.lowering_function(eqn)) is None:
        return None
    with eqn.ctx.manager:
        return jax.make_jaxpr(function)(*(v.aval for v in eqn.invars))


def opened(body: Any) -> Any:
    """The jaxpr inside a closed one."""
    return getattr(body, "jaxpr", body)


def variables(atoms: Iterable[Any]) -> list[Any]:
    return [atom for atom in atoms if not isinstance(atom, Literal)]


def last_uses(eqns: Sequence[Any], outputs: Sequence[Any]) -> dict[Any, int]:
    """For each variable, the index of the last equation to read it. An output is read after all."""
    found = {v: i for i, eqn in enumerate(eqns) for v in variables(eqn.invars)}
    return found | dict.fromkeys(variables(outputs), len(eqns))


def bodies(eqn: Any) -> Sequence[Any]:
    """The jaxprs that an equation runs. An op of its own, such as a scatter, has none."""
    params = eqn.params
    match eqn.primitive.name:
        case "scan" | "shard_map":
            return [params["jaxpr"]]
        case "while":
            return [params["cond_jaxpr"], params["body_jaxpr"]]
        case "cond":
            return params["branches"]
        case "custom_linear_solve":
            return [params["jaxprs"].solve]
        case name if name in CALLS:
            jaxprs = (value for value in params.values() if hasattr(value, "eqns"))
            return [j for j in jaxprs if len(opened(j).invars) == len(eqn.invars)][:1]
    return []


def solver_operands(params: Any, operands: Sequence[Any]) -> list[Any]:
    """Those of a `custom_linear_solve` that its one body takes."""
    counts = params["const_lengths"]
    start = counts.matvec + counts.vecmat
    return [*operands[start : start + counts.solve], *operands[sum(counts) :]]
