"""Tells whether two traces gave the same program, so that they can share its compiled code."""

import functools
import types
from collections.abc import Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jaxops.core import compat, dtypes
from jaxops.jaxpr.interpreter import constants
from jaxops.jaxpr.primitives import group
from jaxops.jaxpr.snapshot import ATOMS, Snapshot, captured, digest, is_library
from jaxops.jaxpr.walk import opened


class Fingerprint:
    """Equal keys mean equal programs. What cannot be compared makes them differ."""

    def __init__(self, closed: Any, embedded: Sequence[Any], arguments: Snapshot, final: bool):
        """`embedded` are the constants that the code contains. `final` code is only ever run."""
        self.identified: list[Any] = []
        """The objects whose address is in the key. It is valid while they live."""
        self._arguments, self._final = set(map(id, arguments.objects)), final
        self._numbers: dict[int, int] = {}
        self._bodies: list[Hashable] = []
        self._functions: dict[int, int] = {}
        self._body(closed, embedded)
        self.key: Hashable = tuple(self._bodies)

    def _body(self, body: Any, embedded: Sequence[Any]) -> int:
        jaxpr, numbers = opened(body), dict[Any, int]()

        def defined(variables: Sequence[Any]) -> Hashable:
            for v in variables:
                numbers.setdefault(v, len(numbers))
            return tuple(v.aval for v in variables)

        def used(atoms: Sequence[Any]) -> Hashable:
            return tuple(
                (v.aval, _array(v.val)) if isinstance(v, Literal) else numbers[v] for v in atoms
            )

        inputs = defined(jaxpr.constvars), defined(jaxpr.invars), self._value(tuple(embedded))
        eqns = [
            (eqn.primitive, used(eqn.invars), self._params(eqn), defined(eqn.outvars))
            for eqn in jaxpr.eqns
        ]
        self._bodies.append((inputs, *eqns, used(jaxpr.outvars)))
        return len(self._bodies)

    def _params(self, eqn: Any) -> Hashable:
        params, name = eqn.params, eqn.primitive.name
        if self._final and name in group("custom_derivatives"):
            params = {"call_jaxpr": params["call_jaxpr"]}
        values = ((key, self._value(x, live=key == "callback")) for key, x in params.items())
        return self._value(eqn.ctx), *values

    def _value(self, x: Any, live: bool = False, owned: bool = True) -> Hashable:
        """A `live` value is read as the program runs, so it counts which object it is.

        An `owned` container was made by a library for this trace, and nobody else can change it.
        """
        kind: Any = type(x)
        if kind in ATOMS or isinstance(x, type | types.ModuleType):
            return kind, x
        if kind is float or kind is complex:
            return kind, repr(x)
        if isinstance(x, tuple):
            return kind, *(self._value(part, live, owned) for part in x)
        if hasattr(kind, "eqns"):
            if id(x) not in self._numbers:
                self._numbers[id(x)] = self._body(x, constants(x))
            return kind, self._numbers[id(x)]
        if isinstance(x, jax.core.Tracer | jax.Ref):
            return self._identity(x)
        if isinstance(x, jax.Array | np.generic) or (isinstance(x, np.ndarray) and not live):
            return _array(x)
        if id(x) not in self._arguments and (parts := self._parts(x, live, owned)) is not None:
            return kind, parts
        if is_library(kind.__module__) and kind.__hash__ not in (None, object.__hash__):
            try:
                return kind, hash(x), x
            except TypeError:
                pass
        if live or (is_library(kind.__module__) and id(x) not in self._arguments):
            return self._identity(x)
        state = Snapshot(x)
        return self._identity(x), state.key if state.complete else object()

    def _parts(self, x: Any, live: bool, owned: bool) -> Hashable:
        """Each trace makes new closures and wrappers, which are compared by what they hold."""
        if isinstance(x, types.FunctionType):
            if id(x) in self._functions:
                return self._functions[id(x)]
            self._functions[id(x)] = len(self._functions)
            owned = is_library(x.__globals__.get("__name__"))
            return x.__code__, id(x.__globals__), self._value(tuple(captured(x)), live, owned)
        if isinstance(x, types.MethodType):
            return self._value((x.__func__, x.__self__), live, False)
        if isinstance(x, types.BuiltinMethodType):
            return x.__name__, self._value(x.__self__, live, False)
        if type(x) is functools.partial:
            return self._value((x.func, x.args, *x.keywords.items()), live, False)
        if owned and type(x) in (list, dict):
            return self._value(tuple(x.items() if isinstance(x, dict) else x), live, False)
        if getattr(getattr(x, "__dataclass_params__", None), "frozen", False):
            fields = tuple(getattr(x, name, None) for name in x.__dataclass_fields__)
            return self._value(fields, live, owned and is_library(type(x).__module__))
        return _array(x) if compat.is_typed_array(x) else None

    def _identity(self, x: Any) -> Hashable:
        self.identified.append(x)
        return id(x)


def _array(x: Any) -> Hashable:
    if isinstance(x, jax.Array) and dtypes.is_opaque(x.dtype):
        with jax.core.eval_context():
            return x.dtype, _array(jax.random.key_data(x))
    x = np.asarray(x)
    return x.dtype, x.shape, digest(x)
