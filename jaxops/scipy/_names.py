"""Chooses what stands for each name and submodule of `jax.scipy`, whichever JAX is installed."""

import importlib
import importlib.machinery
import importlib.util
import pkgutil
import sys
from types import ModuleType
from typing import Any

from jaxops.core.registry import NAMES, OPS
from jaxops.namespaces import names
from jaxops.scipy._rebinding import with_our_special


def submodules(module: str) -> list[str]:
    """The names of those that JAX's module has."""
    found = pkgutil.iter_modules(getattr(names.original(module), "__path__", []))
    return [each.name for each in found if not each.name.startswith("_")]


def fill(namespace: dict[str, Any]) -> None:
    """Give one of our modules the submodules and the public names of JAX's at the same path."""
    module = namespace["__name__"]
    if children := submodules(module):
        namespace.setdefault("__path__", [])  # which makes it a package
        namespace.update({name: imported(f"{module}.{name}") for name in children})
    names.fill(namespace, _chosen)

    def deprecated(name: str) -> Any:
        """JAX serves such a name on request only, with its warning."""
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(names.original(module), name)

    namespace["__getattr__"] = deprecated


def imported(module: str) -> ModuleType:
    """Our module of this name. One with nothing of ours in it needs no file, and is made here."""
    if module not in sys.modules and not importlib.util.find_spec(module):
        made = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(module, None))
        made.__doc__ = f"`{names.original(module).__name__}`, which a `jaxops.target` judges."
        sys.modules[module] = made
        fill(vars(made))
    return importlib.import_module(module)


def _chosen(module: str, name: str, theirs: Any) -> Any:
    # Elsewhere a name can mean something else: `signal.stft` is not our `stft`.
    if module == "jaxops.scipy.special" and name in NAMES:
        return OPS[NAMES[name]].function
    body = with_our_special(theirs) if module.startswith("jaxops.scipy.stats.") else None
    return names.adopted(module, name, theirs, body)
