"""Checks of whole arrays. NumPy operands are judged at full width."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact import comparisons
from jaxops.kernels.exact.casts import upcast_half
from jaxops.kernels.exact.logic import all_true
from jaxops.kernels.verdicts import closeness, mismatches
from jaxops.ops.arguments import jit, leaves_of_lists
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import comparable, promote
from jaxops.ops.verdicts.closeness import as_tolerance


class CompareStatus(IntEnum):
    """The result of `precision_compare`.

    Attributes:
        SAME: 0. The arrays are identical.
        SILENT_FAULT: 501. They differ, and `detect_type` is 0.
        DETECT_FAULT: 502. They differ, and `detect_type` is 1.
        DIFFERENT: 503. They differ, and `detect_type` is 2, the default.

    >>> status = jaxops.precision_compare(jnp.ones(2), jnp.zeros(2), detect_type=0)
    >>> jaxops.CompareStatus(int(status)).name
    'SILENT_FAULT'
    """

    SAME = 0
    SILENT_FAULT = 501
    DETECT_FAULT = 502
    DIFFERENT = 503


@op(cann="precision_compare", verdict=True)
def precision_compare(golden: ArrayLike, actual: ArrayLike, detect_type: int = 2) -> Array:
    """A uint32 status: 0 if the arrays are identical bit for bit, or else 501 + `detect_type`.

    There is no tolerance: -0 differs from +0, and a NaN equals a NaN of the same bits.

    CANN confirms only that a `detect_type` of 2 gives 503. That 0 and 1 give 501 and 502, that bits
    are compared, and that empty arrays give 0 are our reading.

    Args:
        golden: The trusted result.
        actual: The result to check, of the same shape and dtype.
        detect_type: 0, 1 or 2. It chooses only the status of a difference, and is static under
            `jit`.

    Returns:
        A uint32 scalar, which is a value of `CompareStatus`.

    Error: exact.

    >>> status = jaxops.precision_compare(jnp.array([0.0]), jnp.array([-0.0]))
    >>> jaxops.CompareStatus(int(status))
    <CompareStatus.DIFFERENT: 503>
    """
    integer = type(detect_type) is not bool and isinstance(detect_type, int | np.integer)
    if not integer or not 0 <= detect_type <= 2:
        raise ValueError(
            f"detect_type is {detect_type!r}. Give 0, 1 or 2, as a static value under `jit`."
        )
    return _precision_compare(golden, actual, 501 + int(detect_type))


@jit("mismatch")
def _precision_compare(golden: ArrayLike, actual: ArrayLike, mismatch: int) -> Array:
    golden, actual = jnp.asarray(golden), jnp.asarray(actual)
    if golden.shape != actual.shape:
        raise ValueError(
            f"the shapes {golden.shape} and {actual.shape} differ. "
            "Nothing is broadcast, so reshape one."
        )
    # Only a scalar's weak type gives way: it has no bits of its own.
    scalar = any(x.weak_type and x.ndim == 0 for x in (golden, actual))
    if scalar and dtypes.kind(golden.dtype) == dtypes.kind(actual.dtype):
        golden, actual = promote(golden, actual)
    if golden.dtype != actual.dtype:
        raise TypeError(
            f"the dtypes {golden.dtype} and {actual.dtype} differ. "
            "Convert one with `astype`, or use `isclose`."
        )
    return jnp.where(closeness.identical(golden, actual), np.uint32(0), np.uint32(mismatch))


@op(cann="tensor_equal", operands=lambda a1, a2, *_, **__: leaves_of_lists(a1, a2), verdict=True)
@jit("equal_nan")
def array_equal(
    a1: ArrayLike | Sequence[Any], a2: ArrayLike | Sequence[Any], equal_nan: bool = False
) -> Array:
    """Whether two arrays have the same shape and the same values.

    Args:
        a1: An array, a scalar or a nested list of numbers.
        a2: Another. Nothing is broadcast, and an integer equals a float only if it is that very
            number.
        equal_nan: Whether NaN equals NaN. It is static under `jit`.

    Returns:
        A bool scalar.

    Error: exact.

    >>> jaxops.array_equal(np.array([2**40, 1]), np.array([2**41, 1]))
    Array(False, dtype=bool)
    """
    a1, a2 = jnp.asarray(a1), jnp.asarray(a2)
    if a1.shape != a2.shape:
        return jnp.array(False)
    x, y = comparable(*(v.astype(v.dtype) if v.dtype.kind in "iu" else v for v in (a1, a2)))
    same = comparisons.equal(x, y)
    return all_true(
        same | (jnp.isnan(upcast_half(x)) & jnp.isnan(upcast_half(y))) if equal_nan else same
    )


@op(cann="data_compare", verdict=True)
def data_compare(
    x1: ArrayLike, x2: ArrayLike, atol: ArrayLike = 1e-5, rtol: ArrayLike = 1e-3
) -> Array:
    """How many elements have `abs(x1 - x2) > atol + rtol * abs(x2)`, as a float32.

    As in CANN, neither a NaN nor an infinite `x2` counts, so 0 does not mean that all is well.

    Args:
        x1: The values to check.
        x2: The reference values, of the same shape.
        atol: The absolute tolerance, a scalar that is not negative.
        rtol: The tolerance relative to `abs(x2)`, likewise.

    Returns:
        The count, as a float32 scalar.

    Error: exact. A count above 2**24 is rounded.

    >>> jaxops.data_compare(jnp.array([1.0, 2.0, jnp.nan]), jnp.ones(3))
    Array(1., dtype=float32)
    """
    limits = as_tolerance("rtol", rtol), as_tolerance("atol", atol)
    pieces = [[t] if isinstance(t, Tracer) else list(closeness.as_pieces(t)) for t in limits]
    return _data_compare(x1, x2, *pieces)


@jit()
def _data_compare(x1: ArrayLike, x2: ArrayLike, rtol: Any, atol: Any) -> Array:
    if jnp.shape(x1) != jnp.shape(x2):
        raise ValueError(
            f"the shapes {jnp.shape(x1)} and {jnp.shape(x2)} differ. "
            "Nothing is broadcast, so reshape one."
        )
    return mismatches.count_mismatches(*comparable(x1, x2), jnp.asarray(rtol), jnp.asarray(atol))


def _leaves(*tensors: Any) -> list[Any]:
    if leaves := jax.tree.leaves(tensors):
        return leaves
    raise TypeError(f"non_finite_check: {tensors} holds no array. Give at least one.")


@op(cann="non_finite_check", operands=_leaves, rows={"tensors": "non_finite_check"}, verdict=True)
@jit()
def non_finite_check(*tensors: Any) -> Array:
    """A float32 flag: 1 if any array, or list or pytree of them, holds NaN or an infinity, else 0.

    Args:
        *tensors: Arrays, or lists or pytrees of them, such as a model's gradients. There must be at
            least one array.

    Returns:
        A float32 scalar, 0 or 1.

    Error: exact.

    >>> jaxops.non_finite_check({"w": jnp.ones(3), "b": jnp.array([jnp.inf], "float16")})
    Array(1., dtype=float32)
    """
    finite = [all_true(jnp.isfinite(x)) for x in jax.tree.leaves(tensors)]
    return (~reduce(jnp.logical_and, finite)).astype(np.float32)
