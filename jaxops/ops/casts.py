"""Conversion to another dtype."""

import warnings
from fractions import Fraction
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops import dtypes
from jaxops.kernels.casts import convert
from jaxops.ops.record import Op
from jaxops.policy.callers import user_stacklevel


def canonical(dtype: DTypeLike | None, default: DTypeLike = float) -> np.dtype:
    """The dtype that JAX makes of a user's, under the present x64 setting."""
    return _canonical(jnp.dtype(default if dtype is None else dtype), jax.enable_x64.value)


@cache
def _canonical(dtype: np.dtype, _x64: bool) -> np.dtype:
    found = jax.dtypes.canonicalize_dtype(dtype)
    if dtypes.kind(found) is None:
        raise TypeError(f"the dtype {found} holds no numbers. Name one such as 'float32'.")
    return np.dtype(found)


def _reference(x: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """NumPy's cast on x86-64, written out where it depends on the machine or rounds twice."""
    dtype = jnp.dtype(dtype)
    x = np.asarray(x.real if dtype.kind not in "bc" else x)
    if dtype.kind in "iu" and x.dtype.kind not in "biu":
        return np.vectorize(partial(_whole, dtype), otypes=[np.uint64])(x.astype(float)).astype(
            dtype
        )
    if dtype == jnp.bfloat16 and x.dtype.itemsize >= 4:
        x = np.vectorize(_eight_bits, otypes=[float])(x.astype(object))
    return x.astype(dtype)


def _whole(dtype: np.dtype, x: float) -> int:
    limit = 2**31 if np.can_cast(dtype, np.int32) else 2**63
    if dtype == np.uint64 and x >= limit:
        return int(x) if x < 2**64 else 0
    return (int(x) if abs(x) < limit else -limit) % 2**64


def _eight_bits(x: float) -> float:
    if x == 0 or not abs(x) < 2.0**200:
        return x
    place = Fraction(2) ** max(int(np.frexp(float(x))[1]) - 8, -133)
    return float(np.copysign(float(round(Fraction(x) / place) * place), float(x)))


def _usual(dtype: np.dtype) -> np.dtype:
    """The destination that `route` assumes."""
    return np.dtype(np.float16 if dtype == np.float32 else np.float32)


def _to(dtype: DTypeLike | None, f: Any, x: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of the imaginary part that is dropped
        return f(x, dtype or _usual(x.dtype))


@Op(
    cann="cast",
    reference=_reference,
    result=_usual,
    examples=tuple(partial(_to, to) for to in (None, "bfloat16", "bool", "int16", "complex64")),
    routed=lambda dtype, rank, given: ((dtype, canonical(given["dtype"])), rank),
)
def astype(
    x: ArrayLike, dtype: DTypeLike | None, /, *, copy: bool = False, device: Any = None
) -> Array:
    """`x` in another dtype, rounded once. Subnormals are kept, and are true.

    A float is truncated to an integer and wraps, as in NumPy, where `jax.numpy` saturates.

    >>> jaxops.astype(jnp.array([0.0, 1e-40]), bool)
    Array([False,  True], dtype=bool)
    >>> jaxops.astype(jnp.array([-1.5, 300.0]), "uint8")
    Array([255,  44], dtype=uint8)
    """
    to = canonical(dtype)
    if to.kind not in "bc" and np.iscomplexobj(x):
        message = f"astype: {to} drops the imaginary part. Take `real` or `abs` first."
        warnings.warn(message, np.exceptions.ComplexWarning, user_stacklevel())
    as_it_is = isinstance(x, jax.Array) and x.dtype == to and not jax.typeof(x).weak_type
    result: Any = x if as_it_is else _astype(x, to)
    # JAX has the last word where it has work to do, or a narrowed dtype to warn of.
    if copy or device is not None or (dtype is not None and jnp.dtype(dtype) != to):
        return jnp.astype(result, dtype, copy=copy, device=device)
    return result


@partial(jax.jit, static_argnums=1)
def _astype(x: Array, dtype: np.dtype) -> Array:
    return convert(jnp.asarray(x), dtype).astype(dtype)  # which is not weakly typed


def held_as(value: Any, dtype: np.dtype) -> Any:
    """A fill value as `dtype`. NumPy converts what is on the host, and refuses what overflows."""
    if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
        return _astype(jnp.asarray(value), dtype)
    if dtypes.kind(np.asarray(value).dtype) is None and not isinstance(value, int):
        raise TypeError(f"cannot fill with {value!r:.100}. Give a number, or an array of them.")
    try:
        with np.errstate(over="ignore"):
            return np.asarray(value, dtype)
    except (OverflowError, ValueError):
        raise ValueError(f"{dtype} does not hold {value!r:.100}. Choose a wider dtype.") from None
