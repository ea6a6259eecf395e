"""What flows along a graph's edges.

A NumPy array is a value that is known on the host, such as a shape, even while JAX is tracing. A
JAX array is data. A sequence is a list, and a missing operand is None.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast

LARGEST_ON_HOST = 2**16
"""A constant with more elements is data, which no shape is made of."""


class DataDependentError(TypeError):
    """A shape depends on values that JAX is tracing."""


def concrete(x: Any) -> np.ndarray | None:
    """The values of `x`, or None if `jit` or `vmap` hides them."""
    x = x.to_concrete_value() if isinstance(x, Tracer) else x
    return None if x is None else np.asarray(x)


def is_hidden(*trees: Any) -> bool:
    """Whether `jit` or `vmap` hides any of these values."""
    leaves = jax.tree.leaves(trees)
    return any(isinstance(x, Tracer) and x.to_concrete_value() is None for x in leaves)


def required(x: Any, name: str) -> np.ndarray:
    """The values of an operand that decides the shape of a result."""
    if (values := concrete(x)) is None:
        raise DataDependentError(
            f"the shape of its result depends on the values of its operand `{name}`, which `jit` "
            "and `vmap` hide. Call the function eagerly, or close over the inputs that hold sizes."
        )
    return values


def on_device(x: Any) -> Array:
    """`x` as a JAX array with all its bits. A constant stays concrete under `jit`."""
    if isinstance(x, jax.Array):
        return x
    with jax.core.eval_context(), jax.enable_x64(True):
        return jax.device_put(x)


def constant(x: np.ndarray) -> Any:
    return x if x.size <= LARGEST_ON_HOST else on_device(x)


def convert(x: Any, dtype: Any) -> Any:
    """`x` in another type, rounded once. It is part of a node, and no op that a target judges."""
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if isinstance(x, np.ndarray):
        with np.errstate(over="ignore", invalid="ignore"):
            return x.astype(dtype)
    with jax.enable_x64(jax.enable_x64.value or dtypes.is_wide(dtype)):
        is_common = x.dtype.name in dtypes.ALL and dtype.name in dtypes.ALL
        return cast(x, dtype) if is_common else x.astype(dtype)


def accumulator(dtype: Any) -> np.dtype:
    """The type in which a node computes: float32 for every narrower float."""
    return np.dtype(jnp.float32) if is_float(dtype) and dtype.itemsize < 4 else dtype


def is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))
