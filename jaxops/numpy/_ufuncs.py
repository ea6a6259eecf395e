"""Our ops as ufuncs, with methods such as `reduce` and `outer`."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp

from jaxops.core.registry import OPS
from jaxops.namespaces.routing import judged

# The methods that are ops of ours. The others are JAX's.
_METHODS = {
    "add": {"reduce": "sum", "accumulate": "cumsum"},
    "multiply": {"reduce": "prod", "accumulate": "cumprod"},
    "maximum": {"reduce": "max"},
    "minimum": {"reduce": "min"},
}


class Ufunc(jnp.ufunc):
    """One of JAX's ufuncs, which calls our op if there is one."""

    __name__: str

    def __init__(self, theirs: Any, ours: Callable[..., Any] | None) -> None:
        name = theirs.__name__
        self._call = ours or judged(theirs, name)
        methods = {
            "reduce": theirs.reduce,
            "accumulate": theirs.accumulate,
            "reduceat": theirs.reduceat,
            "at": functools.partial(theirs.at, inplace=False),
        }
        methods |= {method: _op(op) for method, op in _METHODS.get(name, {}).items()}
        super().__init__(
            self._call, theirs.nin, theirs.nout, name=name, identity=theirs.identity, **methods
        )
        for method in (*methods, "outer"):
            setattr(self, method, judged(getattr(self, method), f"{name}.{method}"))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        return self.__name__


def _op(name: str) -> Callable[..., Any]:
    """The op, as a ufunc calls its method: with a `dtype` even where JAX ignores that."""
    function = OPS[name].function
    if name not in ("max", "min"):
        return function
    return lambda a, dtype, **keywords: function(a.astype(dtype or a.dtype), **keywords)


Ufunc.__module__ = "jaxops.numpy"
