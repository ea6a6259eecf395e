"""Makes a rewriting of jaxprs into a transformation of functions, which compiles as `jit` does.

A call takes the first of three paths that is open to it:

1. It is the outermost, its static arguments are only numbers and strings, and it goes to a `jit`.
2. A `Snapshot` shows that its static arguments are as in an earlier call, whose trace it uses.
3. It is traced, and its compiled code is found by the `Fingerprint` of that trace.
"""

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import Tracer
from jax.extend.core import jaxpr_as_fun

from jaxops.core import compat
from jaxops.jaxpr import settings, tracing, variables
from jaxops.jaxpr.arguments import Arguments, Skeleton, is_array
from jaxops.jaxpr.cache import Cache
from jaxops.jaxpr.fingerprint import Fingerprint
from jaxops.jaxpr.generations import Generations
from jaxops.jaxpr.scalars import choices, needs_a_value
from jaxops.jaxpr.snapshot import reachable

T = TypeVar("T")
Trace = Callable[[Callable[..., Any], Skeleton, Sequence[Any]], tuple[Any, Skeleton]]
"""Gives what `tracing.trace` does for `with_updates` of a function."""
Rewrite = Callable[[Any, bool], Any]
"""Takes a closed jaxpr, and whether the call is the outermost, which nothing transforms."""

_flatten = jax.tree_util.default_registry.flatten


@dataclass(frozen=True)
class _Program:
    """A rewritten jaxpr. Its last arguments are the constants that it does not contain."""

    closed: Any
    settings: dict[str, Any]
    compiled: Callable[..., Any]
    identified: Sequence[Any] = ()


class _ObjectAt(NamedTuple):
    """Stands for one of the `objects` of a call's snapshot."""

    position: int


@dataclass(frozen=True)
class _Staged:
    """What is kept of a trace."""

    program: _Program
    constants: Sequence[Any]
    result: Skeleton
    held: Mapping[int, Any]
    """The objects that the program or the result refer to. An equal one will not do for these."""


class _Indirect(Exception):
    """The `jit` that took earlier calls directly does not suit this one."""


def _trace(function: Callable[..., Any], arguments: Skeleton, values: Sequence[Any]) -> Any:
    return tracing.trace(tracing.with_updates(function), arguments, values)


class Transformation:
    """`function`, with its jaxpr rewritten."""

    def __init__(
        self,
        function: Callable[..., Any],
        rewrite: Rewrite = lambda closed, _: closed,
        *,
        trace: Trace = _trace,
        inline: bool = True,
        compiler_options: Callable[[Any], Mapping[str, Any]] | None = None,
    ) -> None:
        """An `inline` call leaves no `jit` in an outer trace, but loses its source lines there.

        `compiler_options` chooses some for a closed jaxpr, before that is rewritten. It is asked
        only for an outermost call where the CPU is the default backend, and yields to the options
        of a jitted `function`.
        """
        self._function, self._rewrite, self._inline = function, rewrite, inline
        self._own = compat.jit_settings(function)
        self._trace = functools.partial(trace, settings.nestable(function, self._own))
        self._compiler_options = compiler_options
        self._direct: dict[Hashable, Callable[..., Any] | None] = {}
        self._staged, self._programs = Cache[_Staged](), Cache[_Program]()
        self._too_abstract = Cache[bool]()
        self._generations = Generations()

    def __call__(self, args: Any, kwargs: Any) -> Any:
        leaves, tree = _flatten((args, kwargs))
        outermost = not compat.tracing()
        types = tree, *map(type, leaves)
        if outermost and (direct := self._direct.get(types)):
            try:
                arrays, result = direct(*leaves)
                return result.fill(arrays)[0]
            except _Indirect:
                self._direct[types] = None
        stage = functools.partial(self._stage, outermost=outermost)
        arguments, staged, at_once = self._attempt(stage, (args, kwargs), leaves, tree)
        if outermost and at_once and arguments.simple and types not in self._direct:
            self._direct[types] = self._directly(leaves, tree, arguments.traced, staged.program)
            return self(args, kwargs)
        objects = arguments.snapshot.objects
        arrays = staged.program.compiled(*arguments.values, *_fetched(staged.constants, objects))
        skeleton = staged.result
        if objects:
            skeleton = replace(skeleton, leaves=_fetched(skeleton.leaves, objects))
        result, updates = skeleton.fill(arrays)
        variables.assign((args, kwargs), updates)
        return result

    def as_traced(self, args: Any, kwargs: Any) -> Any:
        """`args` and `kwargs`, with an array for each scalar that a call would trace."""
        arguments = self._attempt(self._traced, (args, kwargs), *_flatten((args, kwargs)))[0]
        return arguments.skeleton.fill(
            [x if is_array(x) else jnp.asarray(x) for x in arguments.values]
        )

    def trace(self, args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
        """The jaxpr that a call would rewrite, and its arguments."""
        arguments, traced, _ = self._attempt(
            self._traced, (args, kwargs), *_flatten((args, kwargs))
        )
        return traced[0], arguments.values

    def _attempt(
        self, action: Callable[[Arguments], T], pytree: Any, leaves: Sequence[Any], tree: Any
    ) -> tuple[Arguments, T, bool]:
        """`action` on the first of the `choices` that it takes, and whether that was the best."""
        masks, failed = choices(self._function, self._own, leaves, tree), []
        for mask in masks:
            arguments, last = Arguments(leaves, tree, mask, pytree), mask is masks[-1]
            try:
                if last or not self._too_abstract.get(arguments.key):
                    outcome = action(arguments)
                    break
            except Exception as error:
                if last or not needs_a_value(error):
                    raise
                failed.append(arguments)
        for each in failed:
            self._too_abstract.put(each.key, True, each.snapshot.identified)
        return arguments, outcome, mask is masks[0]

    def _traced(self, arguments: Arguments) -> tuple[Any, Skeleton]:
        trace = functools.partial(self._trace, arguments.skeleton, arguments.values)
        return self._generations.run(trace, arguments.snapshot)

    def _stage(self, arguments: Arguments, outermost: bool) -> _Staged:
        values, snapshot = arguments.values, arguments.snapshot
        context = compat.trace_context(), outermost
        key = arguments.key, context, *map(jax.typeof, values)
        staged, objects = self._staged.get(key), snapshot.objects
        if staged and snapshot.complete and all(objects[i] is x for i, x in staged.held.items()):
            return staged

        closed, result = self._traced(arguments)
        transient = any(isinstance(x, Tracer) for x in closed.consts)
        # Arrays that may have come from the arguments are passed, so that new ones compile nothing.
        varying = transient or snapshot.has_arrays or not snapshot.complete
        passed = {
            i: y for i, x in enumerate(closed.consts) if varying and (y := _kept(x)) is not None
        }
        compile_ = functools.partial(self._compile, closed, passed, outermost)
        if objects or snapshot.identified or transient:
            embedded = [None if i in passed else x for i, x in enumerate(closed.consts)]
            fingerprint = Fingerprint(closed, embedded, snapshot, final=outermost)
            program = self._programs.get((fingerprint.key, context))
            if program is None:
                program = replace(compile_(), identified=fingerprint.identified)
                holds = _among(objects, program.closed, program.identified).values()
                self._programs.put((fingerprint.key, context), program, holds=map(id, holds))
        else:
            program = compile_()

        result = replace(result, leaves=_placed(result.leaves, objects))
        held = _among(objects, program.closed, result)
        staged = _Staged(program, _placed([*passed.values()], objects), result, held)
        if snapshot.complete and not transient:
            self._staged.put(key, staged, snapshot.identified, map(id, held.values()))
        return staged

    def _compile(self, closed: Any, passed: Mapping[int, Any], outermost: bool) -> _Program:
        keywords = settings.lifted(closed.jaxpr, self._own)
        if self._inline and "compiler_options" not in keywords:
            keywords["inline"] = compat.INLINE
        if outermost and self._compiler_options and jax.default_backend() == "cpu":
            own = keywords.get("compiler_options", {})
            keywords["compiler_options"] = {**self._compiler_options(closed), **own} or None
        if passed:
            closed = _taking(closed, passed)
            if "in_shardings" in keywords:
                keywords["in_shardings"] += (None,) * len(passed)
        closed = self._rewrite(closed, outermost)
        run = jaxpr_as_fun(closed)
        return _Program(closed, keywords, self._jit(lambda *values: tuple(run(*values)), keywords))

    def _jit(self, function: Callable[..., Any], keywords: Mapping[str, Any]) -> Any:
        name = getattr(self._function, "__name__", type(self._function).__name__)
        function.__name__ = function.__qualname__ = name
        return jax.jit(function, **keywords)

    def _directly(
        self, leaves: Sequence[Any], tree: Any, traced: Sequence[bool], first: _Program
    ) -> Callable[..., Any]:
        """A `jit` for all the calls with this pytree and these types of leaves.

        Its last argument has the static leaves, with floats as text, since 0 equals -0.
        """
        dynamic, static = ([i for i, x in enumerate(traced) if x == kept] for kept in (True, False))
        floats = {i for i in static if type(leaves[i]) is float}
        from_numpy = [i for i in dynamic if isinstance(leaves[i], np.ndarray)]
        has_scalars, keywords = any(np.isscalar(leaves[i]) for i in dynamic), first.settings

        def run(*given: Any) -> tuple[Any, Skeleton]:
            values, others = given[: len(dynamic)], given[-1] if static else ()
            found = dict(zip(dynamic + static, values + others, strict=True))
            leaves = [float(x) if i in floats else x for i, x in sorted(found.items())]
            try:
                staged = self._stage(Arguments(leaves, tree, traced), outermost=True)
            except Exception as error:
                if has_scalars and needs_a_value(error):
                    raise _Indirect from None
                raise
            if staged.constants or staged.program.settings != keywords:
                raise _Indirect
            return tuple(jaxpr_as_fun(staged.program.closed)(*values)), staged.result

        def sorting(*leaves: Any) -> Any:
            if from_numpy and not all(is_array(leaves[i]) for i in from_numpy):
                raise _Indirect
            if not static:
                return compiled(*leaves)
            others = tuple([repr(leaves[i]) if i in floats else leaves[i] for i in static])
            return compiled(*[leaves[i] for i in dynamic], others)

        changed: dict[str, Any] = {
            key: (x, None) for key, x in keywords.items() if key == "out_shardings"
        }
        changed["static_argnums"] = (len(dynamic),) if static else ()
        compiled: Callable[..., Any] = self._jit(run, keywords | changed)
        return sorting if static or from_numpy else compiled


def _kept(constant: Any) -> Any:
    """A constant as an argument that nothing changes later, or None if its type would differ."""
    if isinstance(constant, jax.Array | jax.Ref | Tracer):
        return constant
    copy = np.array(constant)
    return copy if jax.typeof(copy) == jax.typeof(constant) else None


def _taking(closed: Any, passed: Mapping[int, Any]) -> Any:
    """A closed jaxpr that takes some of the constants of another, after its arguments."""

    def run(values: Sequence[Any], given: Mapping[int, Any]) -> Any:
        constants = [given.get(i, x) for i, x in enumerate(closed.consts)]
        return jax.core.eval_jaxpr(closed.jaxpr, constants, *values)

    return jax.make_jaxpr(run)(closed.in_avals, dict(passed))


def _among(objects: Sequence[Any], *holders: Any) -> dict[int, Any]:
    """Those of the objects that the holders keep alive, by their positions."""
    alive = reachable(*holders) if objects else ()
    return {i: x for i, x in enumerate(objects) if id(x) in alive}


def _placed(items: Sequence[Any], objects: Sequence[Any]) -> list[Any]:
    places = {id(x): _ObjectAt(i) for i, x in enumerate(objects)}
    return [places.get(id(x), x) for x in items]


def _fetched(items: Sequence[Any], objects: Sequence[Any]) -> list[Any]:
    return [objects[x.position] if type(x) is _ObjectAt else x for x in items]
