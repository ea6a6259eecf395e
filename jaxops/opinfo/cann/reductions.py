"""Samples, references and bounds of CANN's fused reductions."""

from typing import Any

import numpy as np

from jaxops.opinfo.cann.fused import LONG_FORMULA
from jaxops.opinfo.errors import widest
from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import TWO, Input
from jaxops.opinfo.references import SUMS, Reference, extended


def _positive(high: float) -> Input:
    return Input(0.01, high, lambda x: np.asarray(abs(x)))


def summed(x: np.ndarray, axes: Any, keep_dims: bool = False, noop: bool = False) -> np.ndarray:
    return extended(np.sum)(x, tuple(axes) if len(axes) or noop else None, keepdims=keep_dims)


def square_sum_v1(
    x: np.ndarray, axis: Any, keep_dims: bool = False, noop_with_empty_axes: bool = False
) -> np.ndarray:
    total = summed(extended(np.square)(x), axis, keep_dims, noop_with_empty_axes)
    return total.astype(x.dtype) if x.dtype.kind in "iu" else total


def l2loss(x1: np.ndarray, x2: np.ndarray, x3: Any) -> tuple[np.ndarray, np.ndarray]:
    return x1 * np.reshape(x3, ()) + x2, square_sum_v1(x1, []) / 2


def _divergence(term: Reference) -> Reference:
    """`term(log(target), x)`, weighted by the target and reduced."""

    def reference(x: Any, target: Any, reduction: str = "mean", log_target: bool = False) -> Any:
        x, target = (extended(np.asarray)(v) for v in (x, target))
        log = target if log_target else np.log(np.where(target == 0, 1, target))
        terms = (np.exp(target) if log_target else target) * term(log, x)
        counts = {"sum": 1, "mean": terms.size, "batchmean": len(np.atleast_1d(terms))}
        return terms if reduction == "none" else terms.sum() / counts[reduction]

    return reference


def reduce_std_v2_update(
    x: np.ndarray,
    mean: Any,
    dim: Any,
    if_std: bool = False,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: int = 1,
) -> np.ndarray:
    count = summed(np.ones(x.shape), dim, keepdim) - (correction if unbiased else 0)
    squares = square_sum_v1(extended(np.subtract)(x, np.asarray(mean, float)), dim, keepdim)
    return (squares / np.maximum(count, 0)) ** (0.5 if if_std else 1)


def reduce_std_with_mean(
    x: np.ndarray,
    mean: Any,
    dim: Any = (),
    invert: bool = False,
    epsilon: float = 0.001,
    **more: Any,
) -> np.ndarray:
    variance = reduce_std_v2_update(x, mean, dim, **more)
    return 1 / np.sqrt(variance + epsilon) if invert else np.sqrt(variance)


def reduce_mean_with_count(
    x: np.ndarray, count: Any, count_sum: Any, axes: Any, keep_dims: bool = False
) -> np.ndarray:
    return summed(extended(np.multiply)(x, count) / count_sum, axes, keep_dims)


def reduce_log_sum(
    x: np.ndarray, axes: Any, keep_dims: bool = False, noop_with_empty_axes: bool = False
) -> np.ndarray:
    if noop_with_empty_axes and not np.size(axes):
        return x
    return np.log(summed(x, axes, keep_dims, noop_with_empty_axes))


def _log_sum_scale(x: np.ndarray, *args: Any, **kwargs: Any) -> np.ndarray:
    return np.exp(reduce_log_sum(abs(x), *args, **kwargs) - reduce_log_sum(x, *args, **kwargs))


def logdet(x: np.ndarray) -> np.ndarray:
    sign, logarithm = np.linalg.slogdet(widest(x))
    return logarithm + np.log(sign)


def _dominant(x: np.ndarray) -> np.ndarray:
    """For each row of `x`, a well-conditioned matrix of order 4 whose determinant is positive."""
    entries = np.resize(
        np.nan_to_num(widest(x), posinf=1, neginf=-1), (len(np.atleast_1d(x)), 4, 4)
    )
    return (entries / np.maximum(abs(entries), 1) + 5 * np.eye(4)).astype(x.dtype)


def _reduction(name: str, reference: Reference, *examples: Any, **more: Any) -> OpInfo:
    defaults: dict[str, Any] = {"bounds": LONG_FORMULA, "inputs": TWO}
    return OpInfo(
        f"cann.{name}",
        reference=reference,
        examples=examples,
        flushes=True,
        elementwise=False,
        **defaults | more,
    )


INFOS = [
    _reduction(
        "square_sum_v1",
        square_sum_v1,
        lambda f, x: f(x, [-1]),
        lambda f, x: f(x, [], keep_dims=True),
        bounds=SUMS,
        inputs=(Input(),),
    ),
    _reduction(
        "square_sum_all",
        lambda x1, x2: (square_sum_v1(x1, []), square_sum_v1(x2, [])),
        lambda f, *xs: f(*xs)[0],
        lambda f, *xs: f(*xs)[1],
        bounds=SUMS,
        inputs=(Input(-1, 1),) * 2,
    ),
    _reduction(
        "fused_mul_addn_l2loss",
        l2loss,
        lambda f, *xs: f(*xs, 0.25)[0],
        lambda f, *xs: f(*xs, 0.25)[1],
        bounds=SUMS,
        inputs=(Input(-1, 1),) * 2,
        measure=Ulp(lambda *xs: l2loss(*map(np.abs, xs))),
    ),
    _reduction(
        "kl_div_v2",
        _divergence(np.subtract),
        lambda f, *xs: f(*xs),
        lambda f, x, target: f(x, -target, "batchmean", log_target=True),
        lambda f, *xs: f(*xs, "none"),
        inputs=(Input(-10, 0), _positive(1)),
        measure=Ulp(_divergence(lambda log, x: abs(log) + abs(x))),
    ),
    _reduction(
        "reduce_std_with_mean",
        reduce_std_with_mean,
        lambda f, x, mean: f(x, mean[..., :1], [-1]),
        lambda f, x, mean: f(x, mean, [0], unbiased=False, invert=True, epsilon=0.125),
    ),
    _reduction(
        "reduce_std_v2_update",
        reduce_std_v2_update,
        lambda f, x, mean: f(x, mean[..., :1], [-1]),
        lambda f, x, mean: f(x, mean, [], if_std=True, keepdim=True, correction=2),
    ),
    _reduction(
        "reduce_mean_with_count",
        reduce_mean_with_count,
        lambda f, x, count: f(x, count, 40.0, [0]),
        inputs=(Input(), _positive(10)),
        measure=Ulp(lambda x, *args, **kwargs: reduce_mean_with_count(abs(x), *args, **kwargs)),
    ),
    _reduction(
        "reduce_log_sum",
        reduce_log_sum,
        lambda f, x: f(x, [-1]),
        lambda f, x: f(x, [], keep_dims=True),
        inputs=(_positive(10),),
        measure=Ulp(_log_sum_scale),
    ),
    _reduction(
        "logdet",
        logdet,
        lambda f, x: f(x),
        inputs=(Input(-1, 1, _dominant, special=False),),
        measure=Ulp(lambda x: x.shape[-1] * np.abs(np.linalg.cond(x)) if x.size else 0),
    ),
]
