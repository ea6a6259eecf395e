"""Marks the equations of each jaxops call with a name scope, which transformations keep."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import jax

from jaxops.jaxpr.sources import Source
from jaxops.policy.tables import Table
from jaxops.policy.targets import Policy, Target, active

_MARK = re.compile(r"jaxops:([\w.]+):(\w+):(\w*):(\d+):\d+")
_SOURCE = re.compile(r"jaxops:source=([^:]*):(\d+):([^:]*):")
_serial = itertools.count()  # tells one call from the next
_NO_CHIP = Table("no chip", {})


class OpCall(NamedTuple):
    """What decides a route."""

    op: str
    dtype: str
    to: str | None
    rank: int


@dataclass(frozen=True)
class _Marker(Policy):
    """A policy that judges nothing. It has a table only so that `jaxops.route` still answers."""

    judges = False

    def run(
        self, op: str, dtype: Any, rank: int, function: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        source, to = dtype if type(dtype) is tuple else (dtype, None)
        with jax.named_scope(scope(OpCall(op, source, to, rank))):
            return function(*args, **kwargs)

    def admit(self, op: str, dtype: Any) -> None:
        pass

    def nested(self, inner: Policy | None) -> Policy:
        return _Marker(inner.table if inner else _NO_CHIP)


def marking() -> Target:
    """A context in which jaxops calls are marked, and no target judges them."""
    return Target(_Marker(_NO_CHIP).nested(active()))


def is_marking() -> bool:
    return isinstance(active(), _Marker)


def source_scope(source: Source) -> str:
    """A name scope that gives its equations a source in place of the line that traces them."""
    return f"jaxops:source={quote(source.file)}:{source.line}:{quote(source.code)}:"


def source(scopes: str) -> Source | None:
    """That of the innermost `source_scope` in a name stack."""
    if not (found := _SOURCE.findall(scopes)):
        return None
    file, line, code = found[-1]
    return Source(unquote(file), int(line), unquote(code))


def outermost(scopes: str) -> tuple[OpCall, str] | None:
    """The first marked call in a name stack, and the stack up to it, which identifies one pass."""
    found = _MARK.search(scopes)
    if found is None:
        return None
    op, dtype, to, rank = found.groups()
    return OpCall(op, dtype, to or None, int(rank)), scopes[: found.end()]


def scope(call: OpCall) -> str:
    """A name scope that marks a new call."""
    to = "" if call.to is None else call.to
    return f"jaxops:{call.op}:{call.dtype}:{to}:{call.rank}:{next(_serial)}"


def unmarked(name_stack: Any) -> Any:
    """A name stack up to its first mark."""
    marked = (i for i, entry in enumerate(name_stack.stack) if _MARK.fullmatch(entry.name))
    return type(name_stack)(name_stack.stack[: next(marked, None)])
