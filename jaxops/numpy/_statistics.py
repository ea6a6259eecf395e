"""The statistics of `jax.numpy` that are not ops, without overflow or underflow on the way.

They call the ops' bodies, since a target has judged the call as a whole.
"""

import inspect
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.kernels.exact.arithmetic import divide
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.fp.scaled import by_parts
from jaxops.kernels.reductions import sums as kernels
from jaxops.kernels.reductions import weighted
from jaxops.kernels.reductions.overflow import normaliser
from jaxops.numpy._twins import twin
from jaxops.ops.promotion import promote_inexact
from jaxops.ops.reductions import moments, scans, sums
from jaxops.ops.reductions.arguments import as_dtype, normalize_axes

__all__ = [
    *("average", "corrcoef", "cov", "nancumprod", "nancumsum", "nanmean", "nanprod", "nanstd"),
    "nanvar",
]

_mean, _var, _std, _prod, _cumprod, _cumsum = (
    inspect.unwrap(op, stop=lambda f, op=op: f is not op)  # type: ignore[misc]
    for op in (moments.mean, moments.var, moments.std, sums.prod, scans.cumprod, scans.cumsum)
)


def _present(a: Array, where: Array | None) -> Array:
    return ~jnp.isnan(a) if where is None else ~jnp.isnan(a) & where.astype(bool)


def _filled(a: Array, value: int) -> Array:
    return jnp.where(jnp.isnan(a), jnp.full((), value, a.dtype), a)


def _is_inexact(a: Array, dtype: Any) -> bool:
    return all(jnp.issubdtype(x, jnp.inexact) for x in (a.dtype, dtype or a.dtype))


@twin(jnp.nanmean, "a", "where")
def nanmean(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array | None:
    return _mean(a, axis, dtype, where=_present(a, where)) if _is_inexact(a, dtype) else None


def _skipping_nan(theirs: Any, ours: Any) -> Any:
    @twin(theirs, "a", "ddof", "where", "mean", "correction")
    def spread(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: Any = None,
        keepdims: bool = False,
        where: Array | None = None,
        mean: Array | None = None,
        correction: Any = None,
    ) -> Array:
        present = _present(a, where)
        ddof = next(x for x in (correction, ddof, 0) if x is not None)
        found = ours(a, axis, dtype, None, ddof, keepdims, where=present, mean=mean)
        return jnp.where(present.sum(axis, keepdims=keepdims) > ddof, found, np.nan)

    return spread


nanvar, nanstd = _skipping_nan(jnp.nanvar, _var), _skipping_nan(jnp.nanstd, _std)


@twin(jnp.nanprod, "a", "initial", "where")
def nanprod(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    out: None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Array | None = None,
) -> Array | None:
    if not _is_inexact(a, dtype):
        return None
    return _prod(a, axis, dtype, initial=initial, where=_present(a, where))


@twin(jnp.nancumprod, "a")
def nancumprod(a: Array, axis: Any = None, dtype: Any = None, out: None = None) -> Array | None:
    return _cumprod(_filled(a, 1), axis, dtype) if _is_inexact(a, dtype) else None


@twin(jnp.nancumsum, "a")
def nancumsum(a: Array, axis: Any = None, dtype: Any = None, out: None = None) -> Array | None:
    return _cumsum(_filled(a, 0), axis, dtype) if _is_inexact(a, dtype) else None


@twin(jnp.average, "a", "weights")
def average(
    a: Array,
    axis: Any = None,
    weights: Array | None = None,
    returned: bool = False,
    keepdims: bool = False,
) -> Any:
    axes = normalize_axes(a, axis)
    if weights is None:
        result = _mean(a, axis)
        mass = kernels.count(upcast_half(*promote_inexact(a)), axes)
    else:
        a, weights = map(upcast_half, promote_inexact(a, weights))
        if weights.shape != a.shape:  # its axes are the reduced ones, in the order given
            order = np.argsort(np.atleast_1d(axis) % a.ndim).tolist()
            weights = lax.broadcast_in_dim(
                weights.transpose(order),
                [n if i in axes else 1 for i, n in enumerate(a.shape)],
                axes,
            )
        result, mass = weighted.average(a, weights, axes), kernels.total(weights, axes)
    return (result, jnp.broadcast_to(mass, result.shape)) if returned else result


def _variables(m: Array, y: Array | None, rowvar: bool, dtype: Any) -> Array:
    """A row for each, in at least float32."""
    m, *others = promote_inexact(m, *([] if y is None else [y]))
    rows = [jnp.atleast_2d(m if rowvar else m.T)]
    rows += [x if rowvar or x.shape[0] == 1 else x.T for x in map(jnp.atleast_2d, others)]
    return upcast_half(as_dtype(jnp.concatenate(rows), dtype))


@twin(jnp.cov, "m", "y", "fweights", "aweights")
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    dtype: Any = None,
) -> Array | None:
    if m.size == 0:
        return None
    rows, ddof = _variables(m, y, rowvar, dtype), int(not bias) if ddof is None else ddof
    if aweights is not None and dtype is None:
        rows = rows.astype(jnp.result_type(rows, aweights))
    real = dtypes.real_part(rows.dtype)
    if fweights is None and aweights is None:
        centre, weights = kernels.mean(rows, (1,)), jnp.ones((), real)
        degrees = kernels.count(rows, (1,)) - ddof
    else:
        shares = jnp.ones(rows.shape[1], real) if aweights is None else cast(abs(aweights), real)
        shares = divide(shares, shares.max())  # only their ratios count
        weights = shares if fweights is None else shares * abs(fweights).astype(real)
        centre = weighted.average(rows, weights[None].astype(rows.dtype), (1,))
        # The total less the heaviest weight would cancel, so that is summed without it.
        is_top, whole = jnp.arange(len(weights)) == weights.argmax(), weights.sum()
        others = jnp.where(is_top, jnp.where(is_top, 0, weights).sum(), whole - weights)
        degrees = (weights * (others + (weights - ddof * shares))).sum() / whole
    halves = rows / 2 - centre[:, None] / 2  # the data may span more than the largest float
    # Without degrees of freedom the weights would be infinite, and their terms' sum NaN.
    found = weighted.gram(halves, 4 * weights / jnp.where(degrees == 0, 1, degrees))
    return by_parts(lambda x: x * jnp.where(degrees == 0, np.inf, 1).astype(real), found)


@twin(jnp.corrcoef, "x", "y")
def corrcoef(x: Array, y: Array | None = None, rowvar: bool = True, dtype: Any = None) -> Any:
    if x.size == 0:
        return None
    rows = _variables(x, y, rowvar, dtype)
    scale = normaliser(abs(rows).sum(1, keepdims=True)).astype(rows.dtype)
    deviations = rows * scale - kernels.mean(rows, (1,))[:, None] * scale
    products = weighted.gram(deviations, jnp.ones((), dtypes.real_part(rows.dtype)))
    if len(rows) == 1:
        return products / products
    lengths = jnp.sqrt(jnp.diagonal(products).real).astype(rows.dtype)
    return by_parts(lambda x: jnp.clip(x, -1, 1), products / lengths[:, None] / lengths[None])
