"""Chooses what stands for each name of `jax.numpy`, whichever JAX is installed."""

from typing import Any

import jax.numpy as jnp

from jaxops.core.registry import NAMES, OPS
from jaxops.namespaces import names
from jaxops.numpy import _norms, _statistics
from jaxops.numpy._ufuncs import Ufunc
from jaxops.tools.accelerate.api import accelerate

# These launch nothing, and some consume an argument or touch a file, so they must not be traced.
_ON_THE_HOST = {
    *("array_repr", "array_str", "broadcast_shapes", "can_cast", "einsum_path", "from_dlpack"),
    *("frombuffer", "fromfile", "fromiter", "frompyfunc", "fromstring", "get_printoptions"),
    *("iscomplexobj", "isdtype", "isrealobj", "isscalar", "issubdtype", "iterable", "load", "ndim"),
    *("printoptions", "promote_types", "result_type", "save", "savez", "set_printoptions"),
    *("shape", "size", "vectorize"),
}
# A rule of `accelerate` computes these.
_ACCELERATED = {"convolve", "correlate", "digitize", "interp", "fft.fft", "fft.fft2", "fft.fftn"}
# JAX's own overflow or underflow before their results do.
_IN_RANGE = {
    **{f"linalg.{name}": getattr(_norms, name) for name in _norms.__all__},
    **{name: getattr(_statistics, name) for name in _statistics.__all__},
}
_STANDARD = ("__array_api_version__", "__array_namespace_info__")


def fill(namespace: dict[str, Any]) -> None:
    """Give one of our modules the public names of JAX's module at the same path."""
    names.fill(namespace, _chosen)
    theirs = vars(names.original(namespace["__name__"]))
    namespace.update({name: theirs[name] for name in _STANDARD if name in theirs})


def _chosen(module: str, name: str, theirs: Any) -> Any:
    path = f"{module}.{name}".removeprefix("jaxops.numpy.")
    ours = OPS[NAMES[path]].function if path in NAMES else None
    if isinstance(theirs, jnp.ufunc):
        return Ufunc(theirs, ours)
    if ours or name in _ON_THE_HOST:
        return ours or theirs
    if path not in _ACCELERATED:
        return names.adopted(module, name, theirs, _IN_RANGE.get(path))
    function = names.adopted(module, name, theirs, accelerate(theirs))
    vars(function).pop("changes", None)
    return function
