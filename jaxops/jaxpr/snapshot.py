"""Records the whole state of static arguments, so that a later call can tell if they changed."""

import collections
import enum
import functools
import gc
import hashlib
import sys
import sysconfig
import types
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.core import Tracer
from jax.sharding import AbstractMesh, Mesh, PartitionSpec, Sharding
from jax.tree_util import PyTreeDef

from jaxops.core import compat

ATOMS = frozenset({type(None), bool, int, str, bytes, range, type(...)})
_NUMBERS = (int, float, complex, str, bytes)
_VALUES = (np.dtype, np.ufunc, jax.Device, Sharding, Mesh, AbstractMesh, PartitionSpec)
_SEQUENCES = (tuple, list, set, frozenset, collections.deque)
_MAPPINGS = (dict, collections.OrderedDict, types.MappingProxyType)
# Types written in C whose state lies in these attributes.
_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    collections.defaultdict: ("default_factory",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    slice: ("start", "stop", "step"),
    staticmethod: ("__func__",),
    types.MethodType: ("__func__", "__self__"),
    types.SimpleNamespace: (),
}
_READABLE = {*_NUMBERS, *_SEQUENCES, *_MAPPINGS, *_ATTRIBUTES}
_UNSET = object()
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]))


class Snapshot:
    """If two are `complete` and have equal keys, a function cannot tell their values apart.

    The installed libraries, global variables and the code of methods count as fixed.
    """

    def __init__(self, *roots: Any) -> None:
        self.complete = True
        self.has_arrays = False
        self.objects: list[Any] = []
        """What the values hold that may change or die. The key does not keep these alive."""
        self.identified: list[Any] = []
        """The objects whose address is in the key, which means nothing once one has died."""
        self.tuples: list[Any] = []
        self._tokens: list[Any] = []
        tokens, pending, seen = self._tokens, list(roots), dict[int, tuple[int, Any]]()
        while pending:
            x = pending.pop()
            kind = type(x)
            if kind in ATOMS:
                tokens += kind, x
            elif kind is tuple:
                tokens.append(len(x))
                pending += x
                if x:
                    self.tuples.append(x)
            elif kind is float or kind is complex:
                tokens += kind, repr(x)  # which tells -0 from 0, and makes NaN equal to itself
            elif id(x) in seen:
                tokens += _UNSET, seen[id(x)][0]
            else:
                seen[id(x)] = len(seen), x
                parts = self._parts(x)
                tokens.append(len(parts))
                pending += parts
        self.key: Hashable = tuple(tokens)

    def _parts(self, x: Any) -> list[Any]:
        """Notes what is particular to `x`, and returns the values that it holds."""
        if isinstance(x, PyTreeDef):
            return self._nodes(x)
        if x is _UNSET or isinstance(x, (*_VALUES, types.ModuleType)) or _is_fixed(x):
            self._tokens += type(x), x
            return []
        if isinstance(x, type):
            self._identify(x)
            return _class_data(x)
        if not _is_named(x) and not isinstance(x, enum.Enum | np.generic):
            self.objects.append(x)
        if isinstance(x, np.ndarray | np.generic):
            self.has_arrays = True
            self.complete &= type(x) is np.ndarray or isinstance(x, np.generic)
            self._tokens += type(x), x.dtype, x.shape, x.dtype.hasobject or digest(x)
            return [x.tolist()] if x.dtype.hasobject else []
        if isinstance(x, jax.Array | jax.Ref | Tracer):
            self.has_arrays = True
            self.complete &= not isinstance(x, Tracer)
            self._identify(x)
            return []
        if isinstance(x, types.FunctionType):
            self._identify(x)
            self._tokens.append(x.__code__)
            return [*captured(x), vars(x) or None]
        if isinstance(x, compat.Jitted):
            self._identify(x)
            return [vars(x)["__wrapped__"]]
        if type(x).__eq__ is object.__eq__:
            self._identify(x)
        return self._contents(x)

    def _identify(self, x: Any) -> None:
        self._tokens.append((id(x),))
        self.identified.append(x)

    def _nodes(self, tree: PyTreeDef) -> list[Any]:
        parts, pending = list[Any](), [tree]
        while pending:
            node = pending.pop()
            data = node.node_data()
            children = node.children() if data else ()
            self._tokens.append(len(children) if data else None)
            pending += children
            if data:  # the keys of a dict come in a new list each time
                parts += data[0], tuple(data[1]) if data[0] is dict else data[1]
        return parts

    def _contents(self, x: Any) -> list[Any]:
        kind: Any = type(x)
        native, slots = _layout(kind)
        self.complete &= _READABLE.issuperset(native)
        parts = [kind, *(_read(slot.__get__, x) for slot in slots)]
        # These go through the base type, since a subclass may hide what it holds.
        for base in native:
            parts += (getattr(x, name) for name in _ATTRIBUTES.get(base, ()))
            if base in _NUMBERS:
                parts.append(base.__repr__(x))
            elif base in _SEQUENCES:
                parts.append(tuple(base.__iter__(x)))
            elif base in _MAPPINGS:
                parts.append(tuple(base.items(x)))
        if kind.__dictoffset__:
            parts.append(tuple(object.__getattribute__(x, "__dict__").items()))
        return parts


def digest(x: Any) -> bytes:
    return hashlib.sha256(np.asarray(x).tobytes()).digest()


def captured(function: types.FunctionType) -> list[Any]:
    """The defaults of a function, and the variables that it closes over."""
    cells = (_read(getattr, cell, "cell_contents") for cell in function.__closure__ or ())
    return [function.__defaults__, tuple((function.__kwdefaults__ or {}).items()), *cells]


def holds_only_names(tree: PyTreeDef) -> bool:
    """Whether a pytree's nodes hold only names, so that `==` tells all. It visits no node."""
    held = gc.get_referents(tree)[2:]  # after its type and its registry
    return all(x is None or type(x) is str or (type(x) is type and _is_named(x)) for x in held)


def reachable(*roots: Any) -> set[int]:
    """The addresses of what `roots` keep alive, other than by way of a class or a module."""
    found, pending = set[int](), list(roots)
    while pending:
        x = pending.pop()
        if id(x) in found:
            continue
        found.add(id(x))
        if type(x) is types.FunctionType:
            pending += x.__closure__, x.__defaults__, x.__kwdefaults__, vars(x)
        elif not issubclass(type(x), type | types.ModuleType | types.FrameType):
            pending += gc.get_referents(x)
    return found


@functools.lru_cache(maxsize=1024)
def is_library(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    if file is None:
        package = (module or "").rpartition(".")[0]
        return is_library(package) if package else module in sys.builtin_module_names
    return module != "__main__" and (file.startswith(_LIBRARIES) or "site-packages" in file)


def _is_named(x: Any) -> bool:
    """Whether it is a function or a class that its module keeps alive."""
    name = getattr(x, "__name__", None) if callable(x) else None
    module = sys.modules.get(getattr(x, "__module__", "")) if isinstance(name, str) else None
    return module is not None and vars(module).get(name or "") is x


def _is_fixed(x: Any) -> bool:
    if isinstance(x, type):
        return is_library(x.__module__)
    if isinstance(x, enum.Enum):
        return is_library(type(x).__module__)
    return _is_named(x) and is_library(x.__module__)


def _read(getter: Callable[..., Any], *args: Any) -> Any:
    try:
        return getter(*args)
    except (AttributeError, ValueError):
        return _UNSET


@functools.lru_cache(maxsize=1024)
def _layout(kind: type) -> tuple[list[Any], list[Any]]:
    """The bases of a class that keep state in C, and the slots of the others."""
    native, slots = [], []
    for base in kind.__mro__:
        in_c = getattr(vars(base).get("__new__"), "__self__", None) is base
        if not in_c and base.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE:
            slots += [x for x in vars(base).values() if isinstance(x, types.MemberDescriptorType)]
        elif base.__basicsize__ > object.__basicsize__:
            native.append(base)
    return native, slots


def _class_data(kind: type) -> list[Any]:
    """The class attributes and properties, which an instance may pass off as its own."""
    return [
        (name, x)
        for base in kind.__mro__
        if not is_library(base.__module__)
        for name, x in vars(base).items()
        if name == "__getattr__" or _is_data(name, x)
    ]


def _is_data(name: str, x: Any) -> bool:
    if name.startswith("_abc_") or name[0] == name[-1] == "_":  # the interpreter's own
        return False
    return isinstance(x, property | staticmethod) or not hasattr(type(x), "__get__")
