"""Copies of the functions of `jax.scipy.stats` that call our special functions.

A copy shares the code of its original and reads other globals, so it follows whichever JAX is
installed. JAX's own modules are left as they are.
"""

import functools
import inspect
import sys
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import jax
import jax.scipy.special

from jaxops.ops.elementwise import distributions

# Without their dispatchers: a target judges the whole distribution function, under its name.
_OURS = {
    name: function.__wrapped__
    for name, function in vars(distributions).items()
    if hasattr(jax.scipy.special, name) and getattr(function, "__module__", "") == "jaxops"
}


def with_our_special(function: Any) -> Any:
    """The copy of a function, or None if its module calls nothing that we improve on."""
    home = getattr(function, "__module__", None)
    return _rebound(home).get(getattr(function, "__name__", "")) if home in sys.modules else None


def _replacement(value: Any) -> Any:
    """What stands for a special function of JAX's, or for a module of them. Else None."""
    for name, ours in _OURS.items():
        theirs = getattr(jax.scipy.special, name)
        if value is theirs:
            return ours
        if isinstance(value, ModuleType) and vars(value).get(name) is theirs:
            return SimpleNamespace(**vars(value) | _OURS)
    return None


@functools.lru_cache(maxsize=128)
def _rebound(module: str) -> dict[str, Any]:
    """The copies of a module's functions, which call one another."""
    original = vars(sys.modules[module])
    replaced = {name: ours for name, value in original.items() if (ours := _replacement(value))}
    scope, copies = original | replaced, {}
    for name, value in original.items() if replaced else ():
        inner = cast(Any, value).__wrapped__ if isinstance(value, jax.stages.Wrapped) else value
        if not isinstance(inner, FunctionType) or inner.__globals__ is not original:
            continue
        copy = FunctionType(inner.__code__, scope, name, inner.__defaults__, inner.__closure__)
        copy.__kwdefaults__ = inner.__kwdefaults__
        copies[name] = copy if inner is value or not _takes_arrays(inner) else jax.jit(copy)
    scope.update(copies)
    return copies


def _takes_arrays(function: FunctionType) -> bool:
    """Whether no argument can have been a static one."""
    annotations = (p.annotation for p in inspect.signature(function).parameters.values())
    return all(each in (jax.typing.ArrayLike, "ArrayLike") for each in annotations)
