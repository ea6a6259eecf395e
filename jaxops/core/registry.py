"""The one list of ops. It holds what a call needs, and no test data."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any


@dataclass(frozen=True)
class Conventions:
    """The sets of values that an op can give, where chips differ. A table names its chip's."""

    choices: tuple[str, ...]
    """The first is the default."""
    argument: str = ""
    """The keyword that chooses, if there are several."""
    alike: Callable[[Mapping[str, Any]], Collection[str]] = lambda _: ()
    """From a call's arguments by name, the choices that give the same values for it."""

    def chosen(self, given: Mapping[str, Any]) -> Any:
        return given.get(self.argument, self.choices[0])


@dataclass(frozen=True, kw_only=True)
class Op:
    """The runtime record of an op. `jaxops.ops.dispatch.op` makes one."""

    name: str
    """Its path from `jaxops`, such as `tan` or `linalg.trace`."""
    function: Callable[..., Any]
    cann: str
    """Its folder in CANN's source, or empty if CANN has no such operator."""
    aliases: tuple[str, ...]
    """Its other paths."""
    takes: tuple[str, ...]
    """The dtypes that make sense, whatever the chip."""
    also_takes: tuple[str, ...] = ()
    """Those that it accepts because its twin in `jax.numpy` does. They have no error bound."""
    verdict: bool
    """Whether concrete 64-bit operands are judged at full width, even with x64 off."""
    conventions: Conventions | None = None


_ops: dict[str, Op] = {}
_names: dict[str, str] = {}

OPS: Mapping[str, Op] = MappingProxyType(_ops)
NAMES: Mapping[str, str] = MappingProxyType(_names)
"""The op that each name or alias stands for."""


def register(op: Op) -> None:
    names = (op.name, *op.aliases)
    for name in names:
        if name in _names or names.count(name) > 1:
            raise ValueError(f"{name} is already a name of {_names.get(name, op.name)}")
    _ops[op.name] = op
    _names.update(dict.fromkeys(names, op.name))


def name_of(op: str | Callable[..., Any]) -> str:
    """A name as it is, or that of a function: qualified, if it is ours or wraps ours."""
    if isinstance(op, str):
        return op
    name, module = getattr(op, "__name__", repr(op)), getattr(op, "__module__", None) or ""
    qualified = f"{module}.{name}".removeprefix("jaxops.")
    return qualified if qualified in _names else name
