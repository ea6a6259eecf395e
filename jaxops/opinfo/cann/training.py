"""Samples, references and bounds of the guards of a training loop."""

import math
from typing import Any

import numpy as np

from jaxops.opinfo.elementwise.arithmetic import FORMULA
from jaxops.opinfo.info import OpInfo
from jaxops.opinfo.inputs import Input


def silent_check(
    val: Any,
    input_grad: np.ndarray,
    sfda: np.ndarray,
    step: Any,
    c_min_steps: int = 7,
    c_thresh_l1: float = 1e6,
    c_coeff_l1: float = 1e5,
    c_thresh_l2: float = 1e4,
    c_coeff_l2: float = 5e3,
    npu_asd_detect: int = 1,
) -> tuple[Any, ...]:
    value, (previous, low, high) = np.asarray(val, float).item(), sfda.tolist()
    known = step >= c_min_steps and high > low and math.isfinite(previous)
    jump = abs(value - previous) / (high - low) if known else 0
    result = 2 if value > c_thresh_l2 or jump > c_coeff_l2 else 0
    if not math.isfinite(value) or value > c_thresh_l1 or jump > c_coeff_l1:
        result = 1
        if npu_asd_detect > 1:
            return np.zeros_like(input_grad), sfda, step, np.int32(result)
    if math.isfinite(value):
        low, high = (min(low, value), max(high, value)) if step else (value, value)
    return input_grad, np.array([value, low, high], sfda.dtype), step + 1, np.int32(result)


def silent_check_v2(
    val: Any,
    avg: Any,
    input_grad: np.ndarray,
    step: Any,
    c_thresh_l1: float = 1e6,
    c_thresh_l2: float = 1e4,
    beta1: float = 0.99,
    npu_asd_detect: int = 1,
) -> tuple[Any, ...]:
    value, usual = np.asarray(val, float).item(), np.asarray(avg, float)
    level = usual / (1 - beta1 ** int(step)) if step else usual
    result = 2 if value > c_thresh_l2 * level else 0
    if not (math.isfinite(value) and np.isfinite(usual)) or value > c_thresh_l1 * level:
        result = 1
        if npu_asd_detect > 1:
            return usual, np.zeros_like(input_grad), step, np.int32(result)
    moved = beta1 * usual + (1 - beta1) * value if math.isfinite(value) else usual
    return moved, input_grad, step + 1, np.int32(result)


def amp_update_scale(
    current_scale: np.ndarray,
    growth_tracker: np.ndarray,
    found_inf: np.ndarray,
    growth_factor: float,
    backoff_factor: float,
    growth_interval: int,
) -> tuple[np.ndarray, np.ndarray]:
    wide: Any = current_scale.astype(np.float64 if current_scale.itemsize == 8 else np.float32)
    grown, shrunk = (wide * wide.dtype.type(factor) for factor in (growth_factor, backoff_factor))
    due = growth_tracker + 1 == growth_interval
    scale = np.where(found_inf, shrunk, np.where(due & np.isfinite(grown), grown, wide))
    return scale.astype(current_scale.dtype), np.where(
        (found_inf != 0) | due, 0, growth_tracker + 1
    )


def _statistic(x: Any) -> Any:
    """A small integer that varies with the gradient, so that samples meet each verdict."""
    return ((x > 1).sum() % 16).astype(x.dtype).reshape(1)


def _check(f: Any, x: Any) -> Any:
    return f(
        _statistic(x), x, np.array([5, 4, 6], np.float32), np.int32(7), 7, 13.5, 2.25, 9.5, 1.25, 2
    )


def _check_v2(f: Any, x: Any) -> Any:
    return f(_statistic(x), np.float32(0.5), x, np.int32(2), 10.0, 5.0, 0.75, 2)


def _update(f: Any, scale: Any, y: Any) -> Any:
    return f(scale, (y > 1).astype(np.int32), abs(y) > 7, 1.5, 0.75, 2)


INFOS = [
    OpInfo(
        "cann.silent_check",
        reference=silent_check,
        examples=(lambda f, x: _check(f, x)[0], lambda f, x: _check(f, x)[3]),
        elementwise=False,
    ),
    OpInfo(
        "cann.silent_check_v2",
        reference=silent_check_v2,
        bounds=FORMULA,
        flushes=True,
        examples=(lambda f, x: _check_v2(f, x)[1], lambda f, x: _check_v2(f, x)[3]),
        elementwise=False,
    ),
    OpInfo(
        "cann.amp_update_scale",
        reference=amp_update_scale,
        flushes=True,
        inputs=(Input(1, 1024), Input()),
        examples=(lambda f, *xs: _update(f, *xs)[0], lambda f, *xs: _update(f, *xs)[1]),
    ),
]
