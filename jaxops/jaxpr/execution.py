"""Runs a traced function step by step, through its calls and every turn of its loops."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from jaxops.core import compat
from jaxops.jaxpr import modules
from jaxops.jaxpr.eager import is_numeric
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.sources import Source
from jaxops.jaxpr.unsharding import unsharded
from jaxops.jaxpr.walk import Step, Walk, bodies, opened, solver_operands

V = TypeVar("V")

_FRAMES = 20_000  # each nested loop takes a dozen of Python's frames, and it allows 1,000


class Place(NamedTuple):
    """Where a step runs."""

    source: Source
    module: str = ""
    backward: bool = False
    iteration: tuple[int, ...] = ()
    steps: tuple[Step, ...] = ()
    """The step and those that enclose it. With `iteration`, they are the same in every run."""

    def inside(self, step: Step) -> "Place":
        return Place(
            step.source or self.source,
            modules.extended(self.module, step.scopes),
            self.backward or step.backward,
            self.iteration,
            (*self.steps, step),
        )

    @property
    def key(self) -> Hashable:
        """It names one run of one step."""
        return self.steps, self.iteration

    def at(self, index: int) -> "Place":
        return self._replace(iteration=(*self.iteration, index))


class Endless(Exception):
    """A `while` loop has passed the limit of its run."""


@contextmanager
def deep_recursion() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


@contextmanager
def stepwise() -> Iterator[None]:
    """The settings for a run. Each equation has its dtypes, so x64 changes none of them."""
    with (
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.enable_x64(True),
        jax.set_mesh(jax.sharding.Mesh(np.empty((), object), ())),
        np.errstate(all="ignore"),
    ):
        yield


def running_bodies(walk: Walk, step: Step) -> Sequence[Any]:
    """The jaxprs that a step runs on one device."""
    if step.op != "shard_map":
        return bodies(step.eqn) if step.eqn else ()
    if step not in walk.unsharded:
        walk.unsharded[step] = unsharded(step.eqn)
    return [walk.unsharded[step]]


class Execution(Generic[V]):
    """One run. A subclass says what a value is, and what a step without a body does."""

    def __init__(self, walk: Walk) -> None:
        self.walk = walk
        self.longest_loop = 0
        self._programs: dict[int, Program] = {}

    def leaf(self, step: Step, given: list[V], place: Place) -> list[V]:
        raise NotImplementedError

    def limit(self) -> float:
        """The most turns that a `while` loop may take."""
        return math.inf

    def given(self, array: Any) -> V:
        """The value of an argument."""
        return array

    def constant(self, array: Any, place: Place) -> V:
        return self.given(array)

    def decision(self, value: V) -> Any:
        """The array that chooses a branch, or goes on with a loop."""
        return value

    def arranged(self, function: Callable[..., Any], *values: V) -> V:
        """The result of a function that only moves elements."""
        return function(*values)

    def outputs(self, arrays: Sequence[Any], wanted: Sequence[int] | None = None) -> list[V]:
        """Run the whole function, or as much as the `wanted` outputs need."""
        top = self.walk.top
        program = self._program(top)
        if wanted is not None:
            program = replace(program, outputs=[program.outputs[i] for i in wanted])
            program = program.without_dead_code()
        place = Place(self.walk.caller)
        inputs = [self.constant(x, place) for x in constants(top)]
        return self.run(program, [*inputs, *map(self.given, arrays)], place)

    def run(self, program: Program, inputs: Sequence[V], place: Place) -> list[V]:
        def resolved(x: Any, place: Place) -> V:
            return self.constant(self.walk.value(x), place) if isinstance(x, Literal) else x

        def apply(step: Step, given: list[Any]) -> list[V]:
            here = place.inside(step)
            given[:] = [resolved(x, here) for x in given]
            return self.step(step, given, here)

        return [resolved(x, place) for x in program.run(inputs, apply, lambda literal: literal)]

    def step(self, step: Step, given: list[V], place: Place) -> list[V]:
        inner = running_bodies(self.walk, step)
        if not inner:
            return self.leaf(step, given, place)
        runs, params = [partial(self._call, body) for body in inner], step.eqn.params
        match step.op:
            case "cond":
                return runs[int(self.decision(given[0]))](given[1:], place)
            case "while":
                return self._while(params, runs[0], runs[1], given, place)
            case "scan":
                return self._scan(params, runs[0], given, place)
            case "custom_linear_solve":
                given = solver_operands(params, given)
        return runs[0](given, place)

    def _program(self, body: Any) -> Program:
        if (key := id(opened(body))) not in self._programs:
            self._programs[key] = replace(Program.of(body), eqns=self.walk.steps(body))
        return self._programs[key]

    def _call(self, body: Any, operands: Sequence[V], place: Place) -> list[V]:
        inputs = [self.constant(x, place) for x in constants(body)]
        return self.run(self._program(body), [*inputs, *operands], place)

    def _while(self, params: Any, test: Any, body: Any, given: list[V], place: Place) -> list[V]:
        middle, end = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
        carry, turn = given[end:], 0
        while np.any(going := self.decision(test([*given[:middle], *carry], place.at(turn))[0])):
            new = body([*given[middle:end], *carry], place.at(turn))
            if not np.all(going):  # under `vmap`, a member that has finished keeps its values
                new = list(map(partial(self.arranged, partial(_where, going)), new, carry))
            carry, turn = new, turn + 1
            if turn > self.limit():
                raise Endless
        self.longest_loop = max(self.longest_loop, turn)
        return carry

    def _scan(self, params: Any, body: Any, given: list[V], place: Place) -> list[V]:
        fixed, carried = compat.scan_counts(params)
        carry, scanned = given[fixed : fixed + carried], given[fixed + carried :]
        outputs = [v.aval for v in opened(params["jaxpr"]).outvars[carried:]]
        columns: list[list[V]] = [[] for _ in outputs]
        order = slice(None, None, -1 if params["reverse"] else 1)
        for index in range(params["length"])[order]:
            slices = (self.arranged(partial(_slice, index), x) for x in scanned)
            results = body([*given[:fixed], *carry, *slices], place.at(index))
            carry = results[:carried]
            for column, result in zip(columns, results[carried:], strict=True):
                column.append(result)
        if not params["length"]:
            return [*carry, *(self.given(jnp.zeros((0, *x.shape), x.dtype)) for x in outputs)]
        return [*carry, *(self.arranged(_stack, *column[order]) for column in columns)]


def _slice(index: int, x: Any) -> Any:
    return (np.asarray(x) if is_numeric(x) else x)[index, ...]


def _stack(*parts: Any) -> Any:
    return np.stack(parts) if is_numeric(parts[0]) else jnp.stack(parts)


def _where(going: Any, new: Any, old: Any) -> Any:
    mask = np.reshape(going, np.shape(going) + (1,) * (new.ndim - np.ndim(going)))
    return np.where(mask, new, old) if is_numeric(new) else jnp.where(mask, new, old)
