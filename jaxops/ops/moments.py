"""Means, spreads and the logarithm of a sum of exponentials."""

from typing import Any

import jax.numpy as jnp
import jax.scipy.special
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from jaxops.kernels.along import moments as kernels
from jaxops.kernels.along.extrema import extremum
from jaxops.kernels.along.forms import Axes, widened
from jaxops.kernels.bits import cast
from jaxops.ops import axis_references as references
from jaxops.ops.axes import Axis, converted, finished, jit_reduction, mask, operand, reduced
from jaxops.ops.operands import check_broadcast, promote_inexact
from jaxops.ops.record import Op, inexact
from jaxops.ops.reductions import ACROSS, SUMS

SPREADS = (*ACROSS[:1], lambda f, x: f(x, axis=0, ddof=1), *ACROSS[2:])


def _real(dtype: np.dtype) -> np.dtype:
    return jnp.finfo(inexact(dtype)).dtype


@Op(
    cann="reduce_mean",
    reference=references.extended(np.mean),
    ulp=SUMS,
    scale=references.of_sizes(np.mean),
    flushes=True,
    result=inexact,
    examples=ACROSS,
    elementwise=False,
)
@jit_reduction("dtype")
def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """The mean over the axes. Half types are computed in float32 and rounded once.

    >>> jaxops.mean(jnp.array([60000, 60000, 30000], "float16")).item()
    49984.0
    """
    x = operand("mean", a, out)
    axes, where = reduced("mean", x, axis), mask("mean", x, where)
    if dtype is not None and not jnp.issubdtype(dtype, jnp.inexact):
        return jnp.mean(x, axes, dtype, keepdims=keepdims, where=where)
    dtype = inexact(x.dtype) if dtype is None else jnp.zeros((), dtype).dtype
    wide = converted(x, widened(jnp.zeros((), dtype)).dtype)
    return finished(cast(kernels.mean(wide, axes, where), dtype), axes, keepdims)


@Op(
    cann="reduce_var",
    reference=references.extended(np.var),
    ulp=SUMS,
    flushes=True,
    result=_real,
    examples=SPREADS,
    elementwise=False,
)
@jit_reduction("dtype", "ddof")
def var(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: int | float | None = None,
) -> Array:
    """The variance over the axes, which keeps its digits however large the mean is.

    >>> jaxops.var(jnp.array([2.0**24 - 1, 2.0**24 - 2]))
    Array(0.25, dtype=float32)
    """
    return _spread(
        "var", operand("var", a, out), axis, dtype, ddof, keepdims, where, mean, correction
    )


@Op(
    cann="reduce_std_v2",
    reference=references.extended(np.std),
    ulp=SUMS,
    flushes=True,
    result=_real,
    examples=SPREADS,
    elementwise=False,
)
@jit_reduction("dtype", "ddof")
def std(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: int | float | None = None,
) -> Array:
    """The standard deviation over the axes. Where it is zero, so is its gradient.

    >>> jaxops.std(jnp.array([0, 1000], "float16")).item()
    500.0
    """
    return _spread(
        "std", operand("std", a, out), axis, dtype, ddof, keepdims, where, mean, correction
    )


def _spread(
    op: str,
    x: Array,
    axis: Axis,
    dtype: Any,
    ddof: int,
    keepdims: bool,
    where: Any,
    centre: Any,
    correction: Any,
) -> Array:
    if correction is not None and ddof != 0:
        raise ValueError(f"{op}: `ddof` and `correction` are two names for one thing. Give one.")
    if dtype is not None and not jnp.issubdtype(dtype, jnp.inexact):
        raise TypeError(f"{op}: dtype is {jnp.dtype(dtype)}. Give a floating or complex type.")
    axes, where = reduced(op, x, axis), mask(op, x, where)
    dtype = _real(x.dtype) if dtype is None else jnp.zeros((), dtype).dtype
    working = np.result_type(
        *(np.float32 if d.itemsize < 4 else d for d in (dtype, inexact(x.dtype)))
    )
    if centre is not None:
        check_broadcast(op, x, centre)
        centre = jax.lax.broadcast_to_rank(converted(jnp.asarray(centre), working), x.ndim)
    elif x.dtype.kind in "iu":
        x = _above_least(x, axes, where)
    x = converted(x, working)
    total = kernels.squared_deviations(x, axes, where, centre)
    lost = ddof if correction is None else correction
    result = kernels.variance(total, kernels.count(x, axes, where), lost)
    return finished(cast(kernels.root(result) if op == "std" else result, dtype), axes, keepdims)


def _above_least(x: Array, axes: Axes, where: Array | None) -> Array:
    """Large integers that are close together would be rounded to one float."""
    least = jnp.expand_dims(extremum(x, axes, True, where), axes)
    return (x - least).astype(f"uint{8 * x.dtype.itemsize}")


def log_scale(a: np.ndarray, *args: Any, **kwargs: Any) -> Any:
    """A logarithm is added to the greatest element, and the two can cancel."""
    return 1 + np.log1p(a.size)


@Op(
    cann="reduce_log_sum_exp",
    reference=references.logsumexp,
    ulp=SUMS | dict.fromkeys(("float32", "float64"), 8),
    scale=log_scale,
    result=inexact,
    examples=ACROSS,
    elementwise=False,
)
@jit_reduction("return_sign")
def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
    where: ArrayLike | None = None,
) -> Any:
    """`log(sum(b * exp(a)))` over the axes, without overflow.

    With `return_sign` the result is the logarithm of the sum's magnitude, and its sign. An element
    that is `-inf` or masked off has a zero gradient, even if all are.

    >>> jaxops.logsumexp(jnp.array([0.0, -40.0]))
    Array(4.248354e-18, dtype=float32)
    """
    given = [a] if b is None else [a, b]
    check_broadcast("logsumexp", *given)
    x, *weights = jnp.broadcast_arrays(*promote_inexact(*given))
    axes, where = reduced("logsumexp", x, axis), mask("logsumexp", x, where)
    if weights or return_sign or jnp.iscomplexobj(x):
        b = widened(weights[0]) if weights else None
        results = jax.scipy.special.logsumexp(widened(x), axes, b, keepdims, return_sign, where)
        return jax.tree.map(lambda r: cast(r, x.dtype) if x.dtype.itemsize < 4 else r, results)
    wide = widened(x) if where is None else jnp.where(where, widened(x), -jnp.inf)
    return finished(cast(kernels.logsumexp(wide, axes), x.dtype), axes, keepdims)
