"""Whether each element is close to another. NumPy operands are judged at full width."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops.core import compat, dtypes
from jaxops.kernels.exact.casts import upcast_half
from jaxops.kernels.verdicts import closeness as kernels
from jaxops.kernels.verdicts import mismatches
from jaxops.ops.arguments import check_broadcast, jit
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import comparable


@op(cann="is_close", verdict=True)
def isclose(
    a: ArrayLike,
    b: ArrayLike,
    rtol: ArrayLike = 1e-5,
    atol: ArrayLike = 1e-8,
    equal_nan: bool = False,
) -> Array:
    """Where `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself.

    Subnormals count, half types neither overflow nor round, and the difference of two integers is
    exact. The tolerances may be arrays or traced, and a new value does not recompile.

    CANN's op wants one dtype, rounds the tolerances to float32, and on ascend950 compares int32 as
    float32. jaxops does none of that, even under a target.

    Args:
        a: The values to check.
        b: The reference values. They broadcast with `a`.
        rtol: The tolerance relative to `abs(b)`. A concrete one that is negative or NaN is an
            error.
        atol: The absolute tolerance, likewise.
        equal_nan: Whether NaN is close to NaN.

    Returns:
        A bool array of the broadcast shape of the operands and tolerances.

    Error: exact. For float32 and wider, the formula is evaluated in that dtype, as in NumPy.

    >>> jaxops.isclose(2**24, jnp.array([2**24, 2**24 + 1]), rtol=0, atol=0)
    Array([ True, False], dtype=bool)
    """
    if isinstance(rtol, _NUMBERS) and isinstance(atol, _NUMBERS) and not compat.tracing():
        tolerances: Any = _on_device(rtol, atol, jax.enable_x64.value)
        if tolerances.is_deleted():  # as by a loop over `jax.live_arrays()`
            _on_device.cache_clear()
            tolerances = _on_device(rtol, atol, jax.enable_x64.value)
    else:
        tolerances = list(_pieces("rtol", rtol)), list(_pieces("atol", atol))
    return _isclose(a, b, tolerances, None if equal_nan is False else equal_nan)


_NUMBERS = (float, int, np.floating, np.integer)


@functools.lru_cache(maxsize=256)
def _on_device(rtol: float, atol: float, x64: bool) -> Array:
    """Kept, because sending scalars to the device takes longer than the op."""
    return jax.device_put(np.stack([_pieces("rtol", rtol), _pieces("atol", atol)]))


def _pieces(name: str, value: Any) -> Any:
    """A tolerance as pieces along a new first axis, so that JAX narrows none of it."""
    real = isinstance(value, int) or dtypes.kind(getattr(value, "dtype", type(value)))
    if real in (None, "complex"):
        raise TypeError(f"{name} is {value!r}. Give a real number, or an array of them.")
    if isinstance(value, Tracer):
        return [value if real == "floating" else value.astype(float)]
    value = np.asarray(value, np.float64)
    if not np.all(value >= 0):
        raise ValueError(f"{name} is {value.min()}. A tolerance is zero or positive.")
    return kernels.as_pieces(value)


@jit()
def _isclose(a: ArrayLike, b: ArrayLike, tolerances: Any, equal_nan: ArrayLike | None) -> Array:
    rtol, atol = tolerances
    check_broadcast(a, b, *(t[0] for t in (rtol, atol) if t[0].ndim))
    a, b = comparable(a, b)
    close = kernels.isclose(a, b, list(rtol), list(atol))
    return (
        close
        if equal_nan is None
        else close | (jnp.isnan(upcast_half(a)) & jnp.isnan(upcast_half(b)) & (equal_nan != 0))
    )


def as_tolerance(name: str, value: Any) -> Any:
    """A scalar that is not negative. A traced one is taken on trust."""
    kind = dtypes.kind(getattr(value, "dtype", type(value)))
    if kind not in ("integer", "floating") or jnp.ndim(value):
        raise TypeError(f"{name} is {value!r}. Give one real number.")
    if isinstance(value, Tracer):
        return value if kind == "floating" else value.astype(float)
    if not float(value) >= 0:
        raise ValueError(f"{name} is {value}. A tolerance is zero or positive.")
    return float(value)


@op(cann="approximate_equal", verdict=True)
def approximate_equal(x1: ArrayLike, x2: ArrayLike, tolerance: ArrayLike = 1e-5) -> Array:
    """Where `abs(x1 - x2) < tolerance`, strictly. An infinity is near nothing, not even itself.

    Args:
        x1: An array or a scalar.
        x2: Another, which broadcasts with `x1`.
        tolerance: A scalar that is not negative. With 0, nothing passes.

    Returns:
        A bool array of the operands' broadcast shape.

    Error: exact.

    >>> jaxops.approximate_equal(jnp.array([1.25, 1.5, jnp.inf]), jnp.array([1, 1, jnp.inf]), 0.5)
    Array([ True, False, False], dtype=bool)
    """
    limit = as_tolerance("tolerance", tolerance)
    return _approximate_equal(x1, x2, limit, isinstance(limit, Tracer) or limit < 2.0**-70)


@jit("subnormals")
def _approximate_equal(x1: ArrayLike, x2: ArrayLike, tolerance: Array, subnormals: bool) -> Array:
    check_broadcast(x1, x2)
    x, y = comparable(x1, x2)
    return mismatches.nearer_than(x, y, jnp.asarray(tolerance), subnormals=subnormals)
