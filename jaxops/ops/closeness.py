"""Whether two arrays agree."""

import functools
from enum import IntEnum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops import compat, dtypes
from jaxops.kernels import closeness as kernels
from jaxops.kernels.bits import is_nan
from jaxops.ops import references
from jaxops.ops.operands import check_broadcast, promote
from jaxops.ops.record import Op, boolean


class CompareStatus(IntEnum):
    """The result of `precision_compare`."""

    SAME = 0
    SILENT_FAULT = 501
    DETECT_FAULT = 502
    DIFFERENT = 503


@Op(
    cann="is_close",
    reference=references.isclose,
    result=boolean,
    domain=((-10, 10), (-10, 10)),
    verdict=True,
)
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

    >>> jaxops.isclose(2**24, jnp.array([2**24, 2**24 + 1]), rtol=0, atol=0)
    Array([ True, False], dtype=bool)
    """
    if isinstance(rtol, _NUMBERS) and isinstance(atol, _NUMBERS) and not compat.tracing():
        tolerances: Any = _on_device(rtol, atol, jax.enable_x64.value)
    else:
        tolerances = _pieces("rtol", rtol), _pieces("atol", atol)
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
        raise TypeError(f"isclose: {name} is {value!r}. Give a real number, or an array of them.")
    if isinstance(value, Tracer):
        return (value if real == "floating" else value.astype(float))[None]
    value = np.asarray(value, np.float64)
    if not np.all(value >= 0):
        raise ValueError(f"isclose: {name} is {value.min()}. A tolerance is zero or positive.")
    return value[None] if jax.enable_x64.value else kernels.split_tolerance(value)


@jax.jit
def _isclose(a: Array, b: Array, tolerances: Any, equal_nan: Array | None) -> Array:
    rtol, atol = tolerances
    check_broadcast("isclose", a, b, *(t[0] for t in (rtol, atol) if t.ndim > 1))
    # Promotion could wrap an integer or round it, and the kernel takes any two.
    whole = all(jnp.result_type(x).kind in "iu" for x in (a, b))
    a, b = map(jnp.asarray, (a, b)) if whole else promote(a, b)
    close = kernels.isclose(a, b, list(rtol), list(atol))
    return close if equal_nan is None else close | (is_nan(a) & is_nan(b) & (equal_nan != 0))


@Op(
    cann="precision_compare",
    reference=references.precision_compare,
    result=lambda _: np.dtype(np.uint32),
    domain=((-10, 10), (-10, 10)),
    elementwise=False,
    verdict=True,
)
def precision_compare(golden: ArrayLike, actual: ArrayLike, detect_type: int = 2) -> Array:
    """A uint32 status: 0 if the arrays are identical bit for bit, or else 501 + `detect_type`.

    There is no tolerance: -0 differs from +0, and a NaN equals a NaN of the same bits.

    >>> status = jaxops.precision_compare(jnp.array([0.0]), jnp.array([-0.0]))
    >>> jaxops.CompareStatus(int(status))
    <CompareStatus.DIFFERENT: 503>
    """
    whole = type(detect_type) is not bool and isinstance(detect_type, int | np.integer)
    if not whole or not 0 <= detect_type <= 2:
        raise ValueError(
            f"precision_compare: detect_type is {detect_type!r}. "
            "Give 0, 1 or 2, as a static value under `jit`."
        )
    return _precision_compare(golden, actual, 501 + int(detect_type))


@functools.partial(jax.jit, static_argnums=2)
def _precision_compare(golden: Array, actual: Array, mismatch: int) -> Array:
    golden, actual = jnp.asarray(golden), jnp.asarray(actual)
    if golden.shape != actual.shape:
        raise ValueError(
            f"precision_compare: the shapes {golden.shape} and {actual.shape} differ. "
            "Nothing is broadcast, so reshape one."
        )
    # Only a scalar's weak type gives way: it has no bits of its own.
    scalar = any(x.weak_type and x.ndim == 0 for x in (golden, actual))
    if scalar and dtypes.kind(golden.dtype) == dtypes.kind(actual.dtype):
        golden, actual = promote(golden, actual)
    if golden.dtype != actual.dtype:
        raise TypeError(
            f"precision_compare: the dtypes {golden.dtype} and {actual.dtype} differ. "
            "Convert one with `astype`, or use `isclose`."
        )
    return jnp.where(kernels.identical(golden, actual), np.uint32(0), np.uint32(mismatch))
