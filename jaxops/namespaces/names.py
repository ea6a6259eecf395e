"""Gives a module of ours the names of JAX's module at the same path, whichever JAX is installed."""

import importlib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from jaxops.namespaces.routing import judged


def original(module: str) -> ModuleType:
    """JAX's module for one of ours, such as `jax.numpy.fft` for `jaxops.numpy.fft`."""
    return importlib.import_module(module.replace("jaxops", "jax", 1))


def fill(namespace: dict[str, Any], choose: Callable[[str, str, Any], Any]) -> None:
    """Add each public name that is missing, as `choose(module, name, JAX's object)`."""
    module = namespace["__name__"]
    theirs = vars(original(module))
    public = [name for name in theirs if not name.startswith("_")]
    for name in public:
        if name not in namespace:
            namespace[name] = choose(module, name, theirs[name])
    namespace["__all__"] = public


def adopted(module: str, name: str, theirs: Any, body: Callable[..., Any] | None = None) -> Any:
    """A function of JAX's as a member of our module, judged under a target. `body` computes it.

    A class or a constant stays as it is.
    """
    if inspect.isclass(theirs) or not callable(theirs):
        return theirs
    function = judged(body or theirs, ".".join([*module.split(".")[2:], name]))
    vars(function)["__wrapped__"] = theirs
    function.__doc__ = theirs.__doc__
    function.__module__, function.__qualname__ = module, name  # where `pickle` looks for it
    return function
