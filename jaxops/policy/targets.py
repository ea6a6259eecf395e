"""The chip that judges jaxops calls, and what it does to each."""

from __future__ import annotations

import dataclasses
import functools
import os
import threading
import warnings
from collections.abc import Callable
from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from jaxops.core import compat, dtypes, registry
from jaxops.core.callers import user_stacklevel
from jaxops.policy import names, placement, routes, tables
from jaxops.policy.placement import Backend
from jaxops.policy.routes import MAX_RANK, Engine, Route, UnsupportedError
from jaxops.policy.tables import Soc, Table

OnFallback = Literal["allow", "warn", "error"]
FORBIDDEN = 'The target forbids that with on_fallback="error".'


class FallbackWarning(UserWarning):
    """An op falls back to the AI CPU of the target chip.

    Only a `target` with `on_fallback="warn"` gives this warning.

    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=jaxops.FallbackWarning):
    ...     with jaxops.target("ascend910b", on_fallback="warn"), jax.enable_x64(True):
    ...         jaxops.ceil(np.float64(1.5))
    Traceback (most recent call last):
    jaxops.FallbackWarning: ceil: float64 falls back to the AI CPU on ascend910b. ...
    """

    __module__ = "jaxops"


@dataclass(frozen=True)
class Policy:
    """A chip's table and the backends that stand for its engines."""

    table: Table
    on_fallback: OnFallback = "allow"
    ai_core: Backend = None
    ai_cpu: Backend = "cpu"
    judges: ClassVar[bool] = True

    def __hash__(self) -> int:
        return hash(self.table.name)  # jit asks on every call

    def route(self, op: str, dtype: str, to: str | None = None) -> Route:
        found = routes.decide(self.table, op, dtype, to)
        if found.engine is Engine.REFUSED:
            return found
        place = self.ai_cpu if found.engine is Engine.AI_CPU else self.ai_core
        return dataclasses.replace(found, backend=place or jax.default_backend())

    def run(
        self, op: str, dtype: Any, rank: int, function: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        """Judge one call, and make it on its engine's backend. A cast's `dtype` is a pair."""
        route = self._routes.get((op, dtype)) or self.admit(op, dtype)
        if rank > MAX_RANK:
            raise UnsupportedError(
                f"{op}: {route.soc} refuses rank {rank}: the entry point takes at most {MAX_RANK} "
                "axes. Reshape the operand to merge some."
            )
        falls_back = route.engine is Engine.AI_CPU
        if falls_back and self.on_fallback == "warn":
            warnings.warn(routes.fallback(self.table, route), FallbackWarning, user_stacklevel())
        return self.place(falls_back, function, args, kwargs)

    def place(self, falls_back: bool, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Make a call on the backend of the AI CPU if it falls back, and else of the AI Core."""
        if self._stays_put and not falls_back:
            return function(*args, **kwargs)
        home = self.ai_core or jax.default_backend()
        backend = self.ai_cpu if falls_back else home
        if compat.tracing():
            host = placement.platform(backend) == "cpu"
            if host and (falls_back or jax.default_backend() != "cpu"):
                return compat.on_host(lambda: function(*args, **kwargs))
        elif not self._stays_put:
            return placement.run(function, args, kwargs, backend, home)
        return function(*args, **kwargs)

    def nested(self, inner: Policy | None) -> Policy | None:
        """The policy in force when a target with `inner` is entered inside this one."""
        return inner

    def admit(self, op: str, dtype: Any) -> Any:
        """The route of a call, unless the target forbids it."""
        route = self.route(op, *(d.name for d in (dtype if type(dtype) is tuple else [dtype])))
        if route.engine is Engine.REFUSED:
            raise UnsupportedError(routes.refusal(self.table, route))
        if route.engine is Engine.AI_CPU and self.on_fallback == "error":
            raise UnsupportedError(f"{routes.fallback(self.table, route)} {FORBIDDEN}")
        return self._routes.setdefault((op, dtype), route)

    @functools.cached_property
    def _routes(self) -> dict[tuple[str, Any], Route]:
        return {}

    @functools.cached_property
    def _stays_put(self) -> bool:
        """Whether the host is all there is, so that no array can be in the wrong place."""
        return jax.default_backend() == "cpu" == self.ai_cpu and self.ai_core in (None, "cpu")


@functools.lru_cache(maxsize=128)
def _interned(policy: Policy | None) -> Policy | None:
    """The first of equal policies. Jit compares its cache key on every call, by identity first."""
    return policy


_DEFAULT = "JAXOPS_TARGET"
_active = jax.make_user_context(_DEFAULT)  # thread-local, and part of jit's cache key
_default_soc = os.environ.get("JAXOPS_TARGET", "").strip()


@functools.cache
def _default() -> Policy | None:
    try:
        return Policy(tables.load(_default_soc)) if _default_soc else None
    except ValueError as error:
        raise ValueError(f"JAXOPS_TARGET: {error}") from None


def active() -> Policy | None:
    policy = _active.value
    return _default() if policy is _DEFAULT else policy


class _Entered(threading.local):
    def __init__(self) -> None:
        self.contexts: list[Any] = []


_entered = _Entered()


@dataclass(frozen=True, repr=False)
class Target(ContextDecorator):
    """What `target` returns: a reusable context manager and decorator that compares by value."""

    _policy: Policy | None

    @property
    def soc(self) -> str | None:
        return self._policy.table.name if self._policy else None

    def __enter__(self) -> Target:
        outer = None if _active.value is _DEFAULT else active()
        context = _active(_interned(outer.nested(self._policy) if outer else self._policy))
        context.__enter__()
        _entered.contexts.append(context)
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.contexts.pop().__exit__(None, None, None)

    def __repr__(self) -> str:
        if self._policy is None:
            return "target(None)"
        keywords = [f"{f.name}={getattr(self._policy, f.name)!r}" for f in _KEYWORDS]
        return f"target({self.soc!r}, {', '.join(keywords)})"


_KEYWORDS = dataclasses.fields(Policy)[1:]


def target(
    soc: Soc | None,
    *,
    on_fallback: OnFallback = "allow",
    ai_core: Backend = None,
    ai_cpu: Backend = None,
) -> Target:
    """Judge the jaxops calls in a `with` block as an Ascend chip would.

    Args:
        soc: A chip's name in any spelling, the path of a TOML table, or None for no chip.
        on_fallback: What a fallback to the AI CPU does: "allow", "warn" or "error".
        ai_core: The platform or device that stands for the AI Core. None is JAX's default backend.
        ai_cpu: The platform or device that stands for the AI CPU. None is the host.

    Returns:
        A context manager, which can be entered many times and also works as a decorator.

    >>> with jaxops.target("A2"):
    ...     jaxops.ceil(jnp.bfloat16(1.5))
    Array(2, dtype=bfloat16)

    A refused dtype, or a rank above 8, raises `UnsupportedError`. Under `jit`, a warning fires when
    the function is traced. A target nests, is local to its thread and is part of jit's cache key.
    `JAXOPS_TARGET`, which is read on import, sets a default.

    Called eagerly, an op moves its operands to its engine's backend, and its result back to the AI
    Core's. Inside `jit`, JAX cannot move one op to another device. An op on the AI CPU is then
    offloaded to the host, and other overrides have no effect.
    """
    if on_fallback not in get_args(OnFallback):
        raise ValueError(f'target: on_fallback is "allow", "warn" or "error", not {on_fallback!r}')
    if soc is None:
        return Target(None)
    core, cpu = placement.checked("ai_core", ai_core), placement.checked("ai_cpu", ai_cpu)
    return Target(Policy(tables.load(soc), on_fallback, core, cpu or "cpu"))


def route(
    op: str | Callable[..., Any],
    dtype: DTypeLike,
    soc: Soc | None = None,
    *,
    to: DTypeLike | None = None,
) -> Route:
    """What a chip does with an op in a dtype. A refusal is reported, not raised.

    Args:
        op: A jaxops function, or a name: ours, CANN's (`LayerNorm`, `aclnnRmsNorm`), PyTorch's
            (`gelu`, `aten::mm`) or ONNX's (`Conv`, `onnx::Gemm`). Without a prefix, ours wins a
            clash. A name that launches several ops gets the worst of their routes.
        dtype: The `result_type` of the operands.
        soc: A chip's name or the path of a TOML table. The active target, if left out.
        to: The destination of `astype`. If left out it is float32, or float16 from float32.

    Returns:
        The `Route`, with the engine and the reason.

    >>> jaxops.route("ceil", "float64", soc="ascend910b").reason
    'the launcher sends float64 to the AI CPU'

    A route that also depends on shapes or attributes gives the ordinary case, and its reason says
    what varies. An op for which CANN publishes no launcher, such as `isnan`, is unknown. An op that
    CANN lacks, such as `median`, has the worst route that `explain` finds in JAX's version of it.
    """
    policy = active() if soc is None else Policy(tables.load(soc))
    if policy is None:
        raise ValueError("route: no target is active. Name a chip, as in soc='ascend910b'.")
    keys = tables.op_keys(registry.name_of(op))
    if to is not None and keys != (tables.PAIRED,):
        raise ValueError(
            f"route: {keys[0]} is routed by one dtype. Only {tables.PAIRED} takes `to`."
        )
    asked = _dtype_name(dtype), None if to is None else _dtype_name(to)
    found = (policy.route(key, *asked) for key in keys)
    return min(found, key=lambda route: routes.ORDER.index(route.engine))


def op_key(op: str | Callable[..., Any]) -> str:
    return tables.op_key(registry.name_of(op))


def _dtype_name(dtype: DTypeLike) -> str:
    try:
        if dtype is not None and dtypes.kind(jnp.dtype(dtype)):
            return jnp.dtype(dtype).name
    except TypeError:
        pass
    raise ValueError(f"route: {names.unknown('dtype', str(dtype), dtypes.ALL)}")
