"""What the kernels along axes share: a quick form beside a plain one, and ways to be quick."""

import functools
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.kernels.bits import cast
from jaxops.kernels.primitive import Kernel, accelerated

Axes = tuple[int, ...]

LARGE = 2**14
"""The size from which a quick form repays the time that it takes to compile."""


def along(name: str, plain: Kernel, quick: Kernel) -> Kernel:
    """`accelerated`, for a function of one array and `axes` that stays quick under `vmap`."""

    def stacked(axes: Axes, **params: Any) -> dict[str, Any]:
        return {"axes": tuple(axis + 1 for axis in axes), **params}

    return accelerated(name, plain, quick, stacked)


def screened(name: str, careful: Kernel, hasty: Callable[..., tuple[Array, Array]]) -> Kernel:
    """`careful`, by way of `hasty`, which gives its result and where that can be trusted."""

    def quick(x: Array, **params: Any) -> Array:
        if x.size < LARGE:
            return careful(x, **params)
        result, trusted = hasty(x, **params)
        return lax.cond(trusted.all(), lambda: result, lambda: careful(x, **params))

    return along(name, careful, quick)


def greatest(keys: Array, axes: Axes) -> Array:
    """`keys.max(axes)`, for one CPU device.

    XLA stores the operand of a reduction and then reduces it in scalar code. The maximum of slices
    is vectorised, and fused with whatever computes the keys. The slices may overlap.
    """
    if keys.size < LARGE:
        return keys.max(axes)
    if len(axes) == keys.ndim:
        rows = keys.reshape(-1, 1024) if keys.size % 1024 == 0 else keys.reshape(1, -1)
        return _folded(rows, 1).max()
    return functools.reduce(_folded, axes, keys).max(axes)


def _folded(keys: Array, axis: int, ways: int = 32) -> Array:
    while (length := keys.shape[axis]) >= ways and keys.size >= LARGE:
        run = -(-length // ways)
        starts = {min(i * run, length - run) for i in range(ways)}
        slices = [lax.slice_in_dim(keys, i, i + run, axis=axis) for i in sorted(starts)]
        keys = functools.reduce(lax.max, slices)
    return keys


def widened(x: Array) -> Array:
    """`x`, as float32 if it is a narrower float. `cast` takes a result back, rounding once."""
    narrow = jnp.issubdtype(x.dtype, jnp.floating) and x.dtype.itemsize < 4
    return cast(x, jnp.float32) if narrow else x


def positions(x: Array, axis: int) -> Array:
    """Each element's index along `axis`, in a shape that broadcasts against `x`."""
    shape = [n if i == axis else 1 for i, n in enumerate(x.shape)]
    long = isinstance(x.shape[axis], int) and x.shape[axis] >= 2**31
    return lax.broadcasted_iota(jnp.int64 if long else jnp.int32, shape, axis)
