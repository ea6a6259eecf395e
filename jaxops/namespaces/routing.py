"""Judges a function of JAX's under a target, by the primitives that `explain` finds in it."""

import contextlib
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxops.core.callers import user_stacklevel
from jaxops.jaxpr.routes import launches
from jaxops.jaxpr.routes.launches import Launch
from jaxops.jaxpr.tracing import Application
from jaxops.policy.routes import MAX_RANK, Engine, UnsupportedError
from jaxops.policy.tables import Table
from jaxops.policy.targets import FORBIDDEN, FallbackWarning, Policy, active

_NEEDS_VALUES = (jax.errors.JAXTypeError, jax.errors.JAXIndexError)
# With these, a function whose shapes or checks depend on values can be traced.
_TRACEABLE = {"size": 1, "mode": "clip", "strip_zeros": False}
# As an axis, an order or a count these can choose the primitives. Other numbers are operands.
_TELLING = {*range(-MAX_RANK, MAX_RANK + 1), -math.inf, math.inf}


class _Verdict(NamedTuple):
    refusal: str
    fallback: str


def judged(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`function`, which a target now refuses, warns of or places as it does an op."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        policy = active()
        if policy is None or not policy.judges:
            return function(*args, **kwargs)
        try:
            kinds = _kind(args), _kind(tuple(kwargs.items())) if kwargs else None
            known = _verdicts(name, policy, jax.enable_x64.value, kinds)
        except TypeError:
            known = []
        if not known:
            known.append(_judge(name, policy.table, function, args, kwargs))
        refusal, fallback = known[0]
        if refusal:
            raise UnsupportedError(refusal)
        if fallback and policy.on_fallback == "error":
            raise UnsupportedError(f"{fallback} {FORBIDDEN}")
        if fallback and policy.on_fallback == "warn":
            warnings.warn(fallback, FallbackWarning, user_stacklevel())
        return policy.place(bool(fallback), function, args, kwargs)

    return call


@functools.lru_cache(maxsize=4096)
def _verdicts(name: str, policy: Policy, x64: bool, kinds: Hashable) -> list[_Verdict]:
    """A place to keep the verdict on such a call. A cache of `_judge` would keep its arrays too."""
    return []


def _kind(x: Any) -> Any:
    """What of an argument can decide the primitives. A `TypeError` if that is not known."""
    cls = type(x)
    if cls is tuple or cls is list:
        return tuple(map(_kind, x))
    if (aval := getattr(x, "aval", None)) is not None:
        return aval.shape, aval.dtype, aval.weak_type
    if cls is int or cls is float:
        return (cls, x) if x in _TELLING else cls
    if isinstance(x, np.ndarray | np.generic):
        return x.shape, x.dtype, _kind(x.item()) if x.size == 1 else None
    if callable(x) and not isinstance(x, type):
        raise TypeError("a function may do something else each time")
    return cls, x


def _judge(
    name: str, table: Table, function: Callable[..., Any], args: Any, kwargs: Any
) -> _Verdict:
    def launch() -> None:
        # Closed over, an array can still serve as a shape or an axis.
        try:
            function(*args, **kwargs)
        except _NEEDS_VALUES:  # what it has launched so far stays in the trace
            with contextlib.suppress(TypeError, ValueError, IndexError):
                call = inspect.signature(function).bind(*args, **kwargs)
                taken = _TRACEABLE.keys() & call.signature.parameters
                call.arguments.update({key: _TRACEABLE[key] for key in taken})
                function(*call.args, **call.kwargs)

    found = launches.of(Application(launch, (), {}), [table])
    refusals = (
        f"{name}: {table.name} refuses its {row.op} in {row.dtype}: {row.reason}.{_remedy(row)}"
        for row in found.on(Engine.REFUSED)
    )
    fallbacks = (
        f"{name}: its {row.op} in {row.dtype} falls back to the AI CPU on {table.name}."
        + _remedy(row)
        for row in found.on(Engine.AI_CPU)
    )
    return _Verdict(next(refusals, ""), next(fallbacks, ""))


def _remedy(row: Launch) -> str:
    return f" {row.advice[0].upper()}{row.advice[1:]}." if row.advice else ""
