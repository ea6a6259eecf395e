"""Samples, references and bounds of CANN's sums of products, and its other elementwise ops."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxops.core import dtypes
from jaxops.opinfo.elementwise.arithmetic import FLUSHED_BELOW, FORMULA
from jaxops.opinfo.elementwise.clipping import maximum
from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import DIVISOR, THREE, TWO, Input
from jaxops.opinfo.references import as_float64, in_float64

Terms = Sequence[Sequence[Any]]

LONG_FORMULA = FORMULA | {"float64": 32, "complex128": 32}
"""Of many steps, each of which a 64-bit type rounds."""


def evaluate(terms: Terms) -> np.ndarray:
    return functools.reduce(operator.add, (functools.reduce(operator.mul, t) for t in terms))


def magnitude(terms: Terms) -> np.ndarray:
    """A product that was flushed may have been multiplied further."""
    sizes = [[np.abs(x) for x in term] for term in terms]
    return evaluate(sizes) + FLUSHED_BELOW * evaluate([[1], *(t[2:] for t in sizes if t[2:])])


def _sum_of_products(name: str, terms: Callable[..., Terms], **more: Any) -> OpInfo:
    """`terms` takes the op's arguments, and gives the factors of each term."""
    defaults: dict[str, Any] = {"inputs": THREE, "bounds": FORMULA}
    return OpInfo(
        f"cann.{name}",
        reference=lambda *args, **kwargs: evaluate(terms(*args, **kwargs)),
        measure=Ulp(lambda *args, **kwargs: magnitude(terms(*args, **kwargs))),
        flushes=True,
        **defaults | more,
    )


def _gradient(name: str, formula: Callable[..., Any], result: Input) -> OpInfo:
    inputs = (result, Input())
    return OpInfo(f"cann.{name}", reference=formula, bounds=FORMULA, flushes=True, inputs=inputs)


def _axpy(x1: np.ndarray, x2: np.ndarray, alpha: Any) -> Terms:
    return [[x1], [alpha, x2]]


def _eltwise(x: list[np.ndarray], mode: int = 1, coeff: Sequence[float] = ()) -> Terms:
    if mode != 1:
        return [x] if mode == 0 else [[functools.reduce(maximum, x)]]
    return list(zip(x, coeff or [1] * len(x), strict=True))


def _scale(
    x: np.ndarray,
    scale: np.ndarray,
    bias: Any = None,
    axis: int = 1,
    num_axes: int = 1,
    scale_from_blob: bool = True,
) -> Terms:
    def aligned(y: np.ndarray) -> np.ndarray:
        if y.size == 1:
            return y.reshape(())
        return np.expand_dims(y, tuple(range(y.ndim, x.ndim - axis % x.ndim)))

    return [[x, aligned(scale)], *([] if bias is None else [[aligned(bias)]])]


def _addr(x1: np.ndarray, x2: np.ndarray, x3: np.ndarray, beta: Any = 1, alpha: Any = 1) -> Terms:
    if (x2.ndim, x3.ndim) != (1, 1):
        raise ValueError("it takes vectors")
    x1 = np.broadcast_to(x1 if beta else np.zeros_like(x1), x2.shape + x3.shape)
    return [[x1, x1.dtype.type(beta)], [x2[:, None], x3, x1.dtype.type(alpha)]]


def _column(x: Any) -> Any:
    """The first, or zeros if there is none."""
    return x[..., :1].sum(-1).astype(x.dtype)


def _rank_one(f: Any, x: Any, y: Any, **keywords: Any) -> Any:
    return f(x, _column(y), (np.arange(1, x.shape[-1] + 1) % 7).astype(x.dtype), **keywords)


def truncate_div(x1: np.ndarray, x2: np.ndarray) -> np.ndarray:
    if dtypes.kind(x1.dtype) == "floating":
        work = np.float64 if x1.itemsize == 8 else np.float32
        return np.trunc(x1.astype(work) / x2.astype(work)).astype(x1.dtype)
    quotient = np.asarray((x1 - np.fmod(x1, x2)) // x2)
    by_zero = ~np.zeros_like(quotient)
    if quotient.dtype == np.int64:
        by_zero = np.where((x1 >= 0) & (x1 < 2**63 - 1), 2**32 - 1, by_zero)
    return np.where(x2 == 0, by_zero, quotient)


def clip_by_norm_no_div_sum(
    x: np.ndarray, greater_zeros: np.ndarray, select_ones: np.ndarray, maximum_ones: np.ndarray
) -> np.ndarray:
    size, least = as_float64(x), as_float64(greater_zeros)
    root = in_float64(np.sqrt)(np.where(size > least, x, select_ones))
    return maximum(np.where(size <= least, x, root), maximum_ones)


INFOS = [
    _sum_of_products(
        "add_n",
        lambda x: list(zip(x)),
        bounds=LONG_FORMULA,
        examples=(lambda f, *xs: f(list(xs)),),
    ),
    _sum_of_products("axpy", _axpy),
    _gradient("inv_grad", lambda x, grad: -grad * x * x, Input()),
    _gradient("rsqrt_grad", lambda y, dy: -dy * y * y * y / 2, Input(0, 10)),
    _gradient("sqrt_grad", lambda y, dy: dy / y / 2, Input(0.1, 10)),
    _gradient("tanh_grad", lambda y, dy: (1 - y) * (1 + y) * dy, Input(-1, 1)),
    _sum_of_products(
        "add_mat_mat_elements",
        lambda c, a, b, beta, alpha: [[c, beta], [a, b, alpha]],
        examples=(lambda f, *xs: f(*xs, 0.75, -3.0),),
    ),
    _sum_of_products(
        "eltwise",
        _eltwise,
        bounds=LONG_FORMULA,
        examples=(
            lambda f, *xs: f(list(xs), coeff=[0.75, -3.0, 2.0]),
            lambda f, *xs: f(list(xs), mode=0),
            lambda f, *xs: f(list(xs), mode=2),
        ),
    ),
    _sum_of_products("fused_mul_add", lambda x1, x2, x3: [[x1, x2], [x3]]),
    _sum_of_products(
        "fused_mul_add_add", lambda x1, x2, x3, x4: [[x1, x2], [x3], [x4]], inputs=TWO * 2
    ),
    _sum_of_products(
        "fused_mul_add_n",
        lambda x1, x2, x3: [[x1, np.asarray(x3).astype(x1.dtype).reshape(())], [x2]],
        inputs=TWO,
        examples=(lambda f, *xs: f(*xs, 3),),
    ),
    _sum_of_products(
        "mul_addn",
        lambda x1, x2: list(zip(x1, x2, strict=True)),
        bounds=LONG_FORMULA,
        inputs=TWO * 2,
        examples=(lambda f, *xs: f(list(xs[:2]), list(xs[2:])),),
    ),
    _sum_of_products(
        "masked_scale",
        lambda x, mask, value: [[x, mask, value]],
        inputs=(Input(), Input(0, 1)),
        examples=(lambda f, x, mask: f(x, mask, 1.25), lambda f, x, y: f(x, y > 0.5, -3.0)),
    ),
    _sum_of_products(
        "scale",
        _scale,
        examples=(
            lambda f, x, y, z: f(x, _column(y), _column(z), axis=0, scale_from_blob=False),
            lambda f, x, y, _: f(x, y, axis=0, num_axes=-1),
        ),
        elementwise=False,
    ),
    _sum_of_products(
        "addr",
        _addr,
        inputs=(Input(prepare=np.atleast_2d),) * 2,
        examples=(_rank_one, lambda f, *xs: _rank_one(f, *xs, beta=0, alpha=3)),
        elementwise=False,
    ),
    OpInfo(
        "cann.power",
        reference=lambda x, power=1.0, scale=1.0, shift=0.0: (x * scale + shift) ** power,
        bounds=FORMULA,
        flushes=True,
        inputs=(Input(0, 10),),
        examples=(lambda f, x: f(x, 2.0, 2.0, 1.0), lambda f, x: f(x, -0.75, 3.0, 0.5)),
    ),
    OpInfo("cann.truncate_div", reference=truncate_div, inputs=(Input(), DIVISOR), flushes=True),
    OpInfo(
        "cann.masked_fill",
        reference=lambda x, mask, value: np.where(mask, np.asarray(value).astype(x.dtype), x),
        inputs=(Input(), Input(-1, 2)),
        examples=(lambda f, x, y: f(x, y > 0.75, 3),),
    ),
    OpInfo(
        "cann.clip_by_norm_no_div_sum",
        reference=clip_by_norm_no_div_sum,
        inputs=(Input(0, 10), Input(0, 2), Input(0.5, 2), Input(0, 2)),
    ),
]
