"""Gives each equation the path of its module, as in `block.2.wo`.

`jax.named_scope` writes its name into an equation's name stack. Equinox and NNX modules do not know
their own names, so a watcher opens a scope around each call that is passed a module.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import jax

from jaxops.core import compat
from jaxops.jaxpr.reachability import reaches_no_model
from jaxops.jaxpr.sources import JAX
from jaxops.jaxpr.watching import Watcher, arguments, watching

Path = tuple[str, ...]

_BASES = ("equinox", "flax.nnx", "flax.linen")
_CHILD, _ELSEWHERE = "module:", "module="
_NOT_MODULES = ("jaxops:", "eqx.nn.", "equinox.")
_JAX_SCOPES = ("checkpoint", "rematted_computation", "shard_map")


def scopes(name_stack: Any) -> Path:
    """The scopes in a name stack that belong to a module's path."""
    names: list[str] = []
    starts = []  # where each transformation begins
    for entry in name_stack.stack:
        if not compat.is_scope(entry):
            starts.append(len(names))
        elif entry.name.startswith(_ELSEWHERE) or not (
            entry.name == _CHILD or entry.name.startswith(_NOT_MODULES) or _is_jax_scope(entry.name)
        ):
            names.append(entry.name)
    # A backward pass repeats the stack of its forward pass, transformations and all.
    for length in sorted({b - a for a in (0, *starts) for b in starts if b > a}, reverse=True):
        if names[:length] == names[length : 2 * length] and is_backward(name_stack):
            del names[:length]
    return tuple(names)


def is_backward(name_stack: Any) -> bool:
    return any(not compat.is_scope(x) and x.name == "transpose" for x in name_stack.stack)


def _is_jax_scope(name: str) -> bool:
    return name in _JAX_SCOPES or "->" in name or "," in name  # the subscripts of an `einsum`


def extended(module: str, scopes: Sequence[str]) -> str:
    """The path that these scopes lead to, from inside `module`."""
    for scope in scopes:
        if scope.startswith(_ELSEWHERE):
            module = scope.removeprefix(_ELSEWHERE)
        else:
            module = ".".join(filter(None, (module, scope.removeprefix(_CHILD))))
    return module


def scope_of(module: str) -> str:
    """A name scope that leads to this path, from anywhere."""
    return _ELSEWHERE + module


def detached(function: Any) -> Any:
    """An NNX model updates its own state as it is called, so a trace gets a copy."""
    nnx, owner = sys.modules.get("flax.nnx"), getattr(function, "__self__", function)
    if nnx is None or not isinstance(owner, nnx.Module):
        return function
    return nnx.clone(owner) if owner is function else partial(function.__func__, nnx.clone(owner))


@contextmanager
def naming(call: Any, *watchers: Watcher) -> Iterator[None]:
    """Name the modules that a function and its arguments lead to, beside any other watchers."""
    bases = tuple(sys.modules[name].Module for name in _BASES if name in sys.modules)
    if bases and reaches_no_model(call):  # watching makes a trace three times as slow
        bases = ()
    linen = sys.modules.get("flax.linen")  # whose own scopes name classes and methods too
    with (
        linen.override_named_call(False) if linen else nullcontext(),
        watching(*[_Namer(bases).watch] * bool(bases), *watchers),
    ):
        yield


class _Entered(NamedTuple):
    frame: FrameType | None
    module: Any = None
    path: Path = ()
    scope: Any = None


class _Namer:
    """Transformations rebuild modules, so each is named by where it is found as it is called."""

    def __init__(self, bases: tuple[type, ...]) -> None:
        self._bases = bases
        self._stack = [_Entered(None)]
        self._paths: dict[int, tuple[Any, Path]] = {}  # the entry keeps the id from being reused
        self._flattened: dict[type, Path] = {}  # the latest of each type

    def watch(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call":
            if not frame.f_code.co_filename.startswith(JAX):
                self._call(frame)
        elif frame is self._stack[-1].frame and event == "return":
            _, module, path, scope = self._stack.pop()
            scope.__exit__(None, None, None)
            if callable(result) and not self._is_module(result):  # as from `filter_jit(block)`
                self._paths.setdefault(id(result), (module, path))
                self._paths[id(result), 0] = result, path  # type: ignore[index]

    def _call(self, frame: FrameType) -> None:
        code = frame.f_code
        special = code.co_name.startswith("__") and code.co_name != "__call__"
        if special or code.co_flags & inspect.CO_GENERATOR:
            return
        given = (x for x in arguments(frame)[:2] if id(x) in self._paths or self._is_module(x))
        if (module := next(given, None)) is None:
            return
        if hasattr(type(module), "lazy_init"):  # Linen's knows its path once it is bound
            if (bound := vars(module).get("scope")) is None:
                return
            self._paths[id(module)] = module, bound.path
        elif id(module) not in self._paths:
            self._find(module, frame)
        module, path = self._paths[id(module)]
        if "flatten" in code.co_name:
            self._flattened[type(module)] = path
        elif code.co_name == "__call__" or not _is_library(frame):
            # Its parts may have been met while a transformation was still putting it together.
            callers = {id(entered.module) for entered in self._stack} - {id(module)}
            self._paths |= {id(x): (x, where) for x, where in self._parts(module, path, callers)}
        outer = self._stack[-1].path
        if path[: len(outer)] == outer:  # relative, since `jit` shares a trace between modules
            name = _CHILD + ".".join(path[len(outer) :])
        else:
            name = scope_of(".".join(path))
        scope = jax.named_scope(name)
        scope.__enter__()
        self._stack.append(_Entered(frame, module, path, scope))

    def _is_module(self, x: Any) -> bool:
        """Equinox's transformations are modules too, but no part of a model."""
        home = type(x).__module__
        return issubclass(type(x), self._bases) and not home.startswith("equinox._")

    def _find(self, module: Any, frame: FrameType) -> None:
        """Name a module by the outermost variable that holds it, and its parts with it."""
        outer = self._stack[-1]
        rebuilt = outer.module is None or type(outer.module) is type(module)
        original = self._flattened.get(type(module), (*outer.path, type(module).__name__))
        root, path = module, outer.path if rebuilt else original
        for name, value in _variables(frame.f_back, outer.frame):
            if value is not module and any(x is module for x, _ in self._parts(value, (), set())):
                root, path = value, outer.path if self._is_module(value) else (*outer.path, name)
        for part, where in self._parts(root, path, set()):
            self._paths.setdefault(id(part), (part, where))

    def _parts(self, x: Any, path: Path, seen: set[int]) -> Iterator[tuple[Any, Path]]:
        """The modules in a module or container, each with its path."""
        if id(x) in seen:
            return
        items: Any = ()
        if self._is_module(x):
            yield x, path
            items = vars(x).items()
        elif type(x) in (list, tuple, dict):
            items = x.items() if isinstance(x, Mapping) else enumerate(x)
        seen.add(id(x))
        for key, part in items:
            yield from self._parts(part, (*path, str(key)), seen)


def _variables(frame: FrameType | None, last: FrameType | None) -> Iterator[tuple[str, Any]]:
    """Those that the calling frames can see, from the innermost to where the trace began."""
    while frame and frame.f_code.co_filename != _TRACING:
        if not frame.f_code.co_filename.startswith(JAX) and not _is_library(frame):
            used = frame.f_globals.keys() & frame.f_code.co_names
            yield from ((name, frame.f_globals[name]) for name in sorted(used))
            yield from frame.f_locals.items()
        frame = None if frame is last else frame.f_back


def _is_library(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("equinox", "flax") or package in sys.stdlib_module_names


_TRACING = __file__.replace("modules.py", "tracing.py")
