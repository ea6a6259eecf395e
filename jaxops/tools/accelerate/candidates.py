"""The JAX primitives for which we have a kernel. Each kernel keeps its primitive's meaning."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.core.primitives import Kernel
from jaxops.kernels.exact import remainders
from jaxops.kernels.fp.bits import is_tiny
from jaxops.kernels.fp.keys import flushed, total_order
from jaxops.kernels.fp.workarounds import is_zero
from jaxops.kernels.linalg import fallback, orthogonal
from jaxops.kernels.linalg.entries import is_small
from jaxops.kernels.math import (
    atan2,
    bessel,
    erf,
    erfinv,
    exp,
    gamma,
    hurwitz,
    hyperbolic,
    inverse_hyperbolic,
    inverse_trig,
    log,
    power,
    roots,
    trig,
)
from jaxops.kernels.reductions import extrema, logcumsumexp, products, scans
from jaxops.kernels.sorting import sort

FEW = 32
"""The greatest `k` for which `top_k` counts as taking few elements."""

# Along an axis, both JAX and our kernels treat each of these much as they treat the other.
_MEASURED_AS = {"uint32": "int32", "uint64": "int64"}


class Work(NamedTuple):
    """What an equation asks of a kernel, in the terms in which kernels are measured."""

    case: str
    """The op, any variant of it, and the dtype."""
    shape: tuple[int, ...]
    axis: int | None = None
    side: int | None = None
    """For a batch of matrices, which then has `shape`, the most rows or columns."""

    def widened(self) -> "Work":
        """The same work in float32, if it is in a half type."""
        return self._replace(case=re.sub("b?float16$", "float32", self.case))


@dataclass(frozen=True)
class Candidate:
    op: str
    """What jaxops calls it."""
    kernel: Kernel
    """It takes the primitive's operands and parameters."""
    work: Callable[[Sequence[Any], Any, Mapping[str, Any]], Work | None]
    """From the types of the operands and the first result. None if the kernel cannot do it."""


def _elementwise(op: str, function: Kernel, takes: Sequence[str] = dtypes.FLOATS) -> Candidate:
    def work(operands: Sequence[Any], result: Any, params: Mapping[str, Any]) -> Work | None:
        dtype = str(result.dtype)
        if dtype not in takes or params.get("accuracy") is not None:  # the user has chosen a form
            return None
        return Work(f"{op} {dtype}", result.shape)

    return Candidate(op, lambda *operands, **_: function(*operands), work)


def _along_axis(
    op: str, kernel: Kernel, case: str | Callable[..., str | None] | None = None
) -> Candidate:
    """`case` names the measurements that stand for it, or gives that name from the equation."""

    def work(operands: Sequence[Any], result: Any, params: Mapping[str, Any]) -> Work | None:
        name = case(operands, **params) if callable(case) else case or op
        if name is None or not all(str(x.dtype) in dtypes.ALL for x in operands):
            return None
        x, axis = operands[0], params.get("axis", params.get("dimension", params.get("axes", -1)))
        axis = axis[0] if isinstance(axis, tuple) else axis
        dtype = _MEASURED_AS.get(x.dtype.name, x.dtype.name)
        return Work(f"{name} {dtype}", x.shape, axis % x.ndim)

    return Candidate(op, kernel, work)


def _sort(*operands: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    """JAX takes subnormals for zero, so they tie, and stay in their first order."""
    if not any(jnp.issubdtype(x.dtype, jnp.inexact) for x in operands[:num_keys]):
        return sort.sort_operands(*operands, axis=dimension, num_keys=num_keys)
    if len(operands) > 1 or jnp.iscomplexobj(operands[0]):
        keys = map(flushed, operands[:num_keys])
        return sort.sort_operands(*keys, *operands, axis=dimension, num_keys=num_keys)[num_keys:]
    (x,) = operands
    return lax.cond(
        (is_tiny(x) & ~is_zero(x)).any(),
        lambda: [lax.sort(x, dimension)],
        lambda: sort.sort_operands(x, axis=dimension, num_keys=1),
    )


def _sort_case(operands: Sequence[Any], *, num_keys: int, **_: Any) -> str | None:
    if num_keys == 1:
        return "sort" if len(operands) == 1 else "sort with payload"
    no_wider = operands[1].dtype.itemsize <= operands[0].dtype.itemsize
    return "sort by two keys" if num_keys == 2 and no_wider else None


def _top_k(x: Array, *, k: int, axis: int = -1, **_: Any) -> list[Array]:
    """Unlike a sort, `lax.top_k` orders floats by their bits: -NaN is least, and -0 below +0."""
    keys = total_order(x) if jnp.issubdtype(x.dtype, jnp.floating) else x
    index = sort.top_k(keys, k, axis % x.ndim, smallest=False)[1]
    return [jnp.take_along_axis(x, index, axis, mode="promise_in_bounds"), index]


def _top_k_case(operands: Sequence[Any], *, k: Any, axis: int = -1, **_: Any) -> str | None:
    """JAX's time depends on `k`, so only the two ends are measured."""
    length = operands[0].shape[axis]
    if not (isinstance(k, int) and isinstance(length, int) and k):
        return None
    return "top_k of many" if 2 * k >= length else "top_k" if k <= FEW else None


def _position(x: Array, *, axes: tuple[int], index_dtype: Any, least: bool) -> Array:
    return extrema.position(flushed(x), axes=tuple(axes), least=least).astype(index_dtype)


def _cumlogsumexp(x: Array, *, axis: int, reverse: bool) -> Array:
    return logcumsumexp.logcumsumexp(x, axes=(axis,), reverse=reverse)


def _of_matrices(
    op: str, kernel: Kernel, variant: Callable[..., str | None] | None = None
) -> Candidate:
    """`variant` gives what follows the op in the name of its case, or None if there is no case."""

    def work(operands: Sequence[Any], result: Any, params: Mapping[str, Any]) -> Work | None:
        a, suffix = operands[0], variant(*operands, **params) if variant else ""
        if suffix is None or not all(map(is_small, operands)):
            return None
        return Work(f"{op}{suffix} {a.dtype}", a.shape[:-2], side=max(a.shape[-2:]))

    return Candidate(op, kernel, work)


def _qr(a: Array, **params: Any) -> list[Array]:
    """LAPACK takes the matrices that may overflow, since its infinities spread less far."""

    def marked(a: Array) -> list[Array]:
        q, r = orthogonal.qr(a, **params)
        ordinary = (abs(a) < jnp.finfo(a.dtype).max / 16).all((-2, -1), keepdims=True)
        return [fallback.mark(q, ~ordinary), r]

    return fallback.with_fallback(marked, partial(lax.linalg.qr_p.bind, **params))(a)


def _svd_variant(a: Any, *, compute_uv: bool, **params: Any) -> str | None:
    return ("" if compute_uv else " of values") if orthogonal.is_usual(a, params) else None


_INEXACT = dtypes.FLOATS + dtypes.COMPLEX
CANDIDATES = {
    "acos": _elementwise("acos", inverse_trig.acos, _INEXACT),
    "acosh": _elementwise("acosh", inverse_hyperbolic.acosh, _INEXACT),
    "asin": _elementwise("asin", inverse_trig.asin, _INEXACT),
    "asinh": _elementwise("asinh", inverse_hyperbolic.asinh, _INEXACT),
    "atan": _elementwise("atan", inverse_trig.atan, _INEXACT),
    "atan2": _elementwise("atan2", atan2.atan2),
    "atanh": _elementwise("atanh", inverse_hyperbolic.atanh, _INEXACT),
    "bessel_i0e": _elementwise("i0e", bessel.i0e),
    "bessel_i1e": _elementwise("i1e", bessel.i1e),
    "cbrt": _elementwise("cbrt", roots.cbrt),
    "cos": _elementwise("cos", trig.cos, _INEXACT),
    "cosh": _elementwise("cosh", hyperbolic.cosh, _INEXACT),
    "digamma": _elementwise("digamma", gamma.digamma),
    "erf": _elementwise("erf", erf.erf),
    "erf_inv": _elementwise("erfinv", erfinv.erfinv),
    "erfc": _elementwise("erfc", erf.erfc),
    "exp": _elementwise("exp", exp.exp, _INEXACT),
    "exp2": _elementwise("exp2", exp.exp2),
    "expm1": _elementwise("expm1", exp.expm1, _INEXACT),
    "lgamma": _elementwise("lgamma", gamma.lgamma),
    "log": _elementwise("log", log.log, _INEXACT),
    "log1p": _elementwise("log1p", log.log1p, _INEXACT),
    "log2": _elementwise("log2", log.log2, _INEXACT),
    "pow": _elementwise("pow", power.power, _INEXACT),
    "rem": _elementwise("fmod", remainders.fmod),
    "rsqrt": _elementwise("rsqrt", roots.rsqrt, _INEXACT),
    "sin": _elementwise("sin", trig.sin, _INEXACT),
    "sinh": _elementwise("sinh", hyperbolic.sinh, _INEXACT),
    "sqrt": _elementwise("sqrt", roots.sqrt, _INEXACT),
    "tan": _elementwise("tan", trig.tan, _INEXACT),
    "tanh": _elementwise("tanh", hyperbolic.tanh, _INEXACT),
    "zeta": _elementwise("zeta", hurwitz.zeta),
    "sort": _along_axis("sort", _sort, _sort_case),
    "top_k": _along_axis("top_k", _top_k, _top_k_case),
    "argmax": _along_axis("argmax", partial(_position, least=False)),
    "argmin": _along_axis("argmin", partial(_position, least=True), "argmax"),
    "cumsum": _along_axis("cumsum", scans.cumsum),
    "cumprod": _along_axis("cumprod", products.cumprod),
    "cummax": _along_axis("cummax", partial(scans.cumulative_extremum, least=False)),
    "cummin": _along_axis("cummin", partial(scans.cumulative_extremum, least=True), "cummax"),
    "cumlogsumexp": _along_axis("logcumsumexp", _cumlogsumexp),
    "qr": _of_matrices("qr", _qr, lambda a, pivoting, **_: None if pivoting else ""),
    "eigh": _of_matrices(
        "eigh", orthogonal.eigh, lambda a, **params: "" if orthogonal.is_usual(a, params) else None
    ),
    "svd": _of_matrices("svd", orthogonal.svd, _svd_variant),
}
