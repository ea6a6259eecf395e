"""Tells a call of PyTorch's from one of JAX's, without running it."""

import inspect
from typing import Any

import jax

from jaxops.core.pytorch import is_module, is_tensor
from jaxops.frontends.torch.state import Snapshot, package_of

_JAX = {"jax", "jaxlib", "jaxops", "flax", "equinox"}


def is_pytorch(program: Any, args: Any, kwargs: Any) -> bool:
    """The arguments decide, or else what the function refers to, or else what its file imports."""
    leaves = jax.tree.leaves((args, kwargs))
    if is_module(program) or any(map(is_tensor, leaves)):
        return True
    if any(isinstance(x, jax.Array) for x in leaves):
        return False
    reached = Snapshot()
    reached.add([program, *(x for x in leaves if not isinstance(x, jax.ShapeDtypeStruct))])
    packages = reached.packages()
    if packages.isdisjoint({"torch", *_JAX}) and inspect.isfunction(program):
        packages = set(map(package_of, program.__globals__.values()))
    return "torch" in packages and packages.isdisjoint(_JAX)
