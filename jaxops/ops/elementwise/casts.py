"""Conversion to another dtype."""

from __future__ import annotations

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.core.callers import user_stacklevel
from jaxops.ops.arguments import canonical_dtype, strong_cast
from jaxops.ops.dispatch import op


@op(
    cann="cast",
    operands=("x",),
    routed=lambda dtype, rank, given: ((dtype, canonical_dtype(given["dtype"])), rank),
)
def astype(
    x: ArrayLike, dtype: DTypeLike | None, /, *, copy: bool = False, device: Any = None
) -> Array:
    """`x` in another dtype, rounded once. Subnormals are kept, and are true.

    A float is truncated to an integer and wraps, as in NumPy, where `jax.numpy` saturates.

    A float passes through int32 on its way to an integer, or through int64 for uint32 and the
    64-bit types. NaN and whatever does not fit become the most negative value there. That is
    NumPy's result on x86-64, on every backend. To saturate, `clip` first.

    Args:
        x: The array or scalar to convert. Dropping an imaginary part gives a `ComplexWarning`.
        dtype: The dtype to convert to. None is JAX's default float.
        copy: Whether to copy an array that has that dtype already.
        device: The device or sharding to put the result on.

    Returns:
        An array of the shape of `x`, which is never weakly typed.

    Error: correctly rounded.

    >>> jaxops.astype(jnp.array([0.0, 1e-40]), bool)
    Array([False,  True], dtype=bool)
    >>> jaxops.astype(jnp.array([-1.5, 300.0]), "uint8")
    Array([255,  44], dtype=uint8)
    """
    to = canonical_dtype(dtype)
    if to.kind not in "bc" and np.iscomplexobj(x):
        message = f"astype: {to} drops the imaginary part. Take `real` or `abs` first."
        warnings.warn(message, np.exceptions.ComplexWarning, user_stacklevel())
    as_it_is = isinstance(x, jax.Array) and x.dtype == to and not jax.typeof(x).weak_type
    result: Any = x if as_it_is else strong_cast(x, to)
    # JAX has the last word where it has work to do, or a narrowed dtype to warn of.
    if copy or device is not None or (dtype is not None and jnp.dtype(dtype) != to):
        return jnp.astype(result, dtype, copy=copy, device=device)
    return result
