"""Guards of a training loop. Each is a pure function that takes a state and gives the next."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.logic import nonzero, select
from jaxops.kernels.reductions.formulas import moving_average
from jaxops.ops.arguments import as_size, check_broadcast
from jaxops.ops.cann.operands import as_scalar, fused, jit_attributes, of_kind
from jaxops.ops.dispatch import op

NORMAL, FAULT, WARNING = 0, 1, 2


def _check_levels(name: str, fault: float, warning: float) -> None:
    if not fault > warning:
        raise ValueError(f"{name}_l1 is {fault}. Give more than {name}_l2, which is {warning}.")


def _verdict(fault: Array, warning: Array, mode: int, grad: Any) -> tuple[Array, Array, Any]:
    """The result, whether the step is rejected, and the gradient, which is then zero."""
    if mode not in (1, 2, 3):
        raise ValueError(
            f"npu_asd_detect is {mode!r}. Give 1 to report a fault, or 2 to reject it."
        )
    result = jnp.where(fault, FAULT, jnp.where(warning, WARNING, NORMAL)).astype(jnp.int32)
    if mode == 1:
        return result, jnp.zeros_like(fault), grad
    return result, fault, jax.tree.map(lambda g: select(fault, jnp.zeros_like(g), g), grad)


@op(cann="silent_check", namespace="cann", takes=dtypes.FLOATS, operands=("val",))
@jit_attributes(
    "c_min_steps", "c_thresh_l1", "c_coeff_l1", "c_thresh_l2", "c_coeff_l2", "npu_asd_detect"
)
def silent_check(
    val: ArrayLike,
    input_grad: Any,
    sfda: ArrayLike,
    step: ArrayLike,
    c_min_steps: int = 7,
    c_thresh_l1: float = 1e6,
    c_coeff_l1: float = 1e5,
    c_thresh_l2: float = 1e4,
    c_coeff_l2: float = 5e3,
    npu_asd_detect: int = 1,
) -> tuple[Any, Array, Array, Array]:
    """Detects a silent fault by a statistic that is not finite, is too large, or jumps.

    The jump is the distance from the previous value, in units of the range of the earlier ones.
    It counts only if that range is not empty and the previous value is finite.

    The state fits in the carry of a `scan`. The check sees only faults that make the statistic much
    larger, so a flip of a low bit passes. In mode 1, a finite fault enters the state and dulls
    later checks. Nothing is logged or restarted, so act on the result.

    CANN publishes the thresholds, results and modes, but not the kernel. The formula of the jump,
    and what modes 2 and 3 do to the gradient and the state, are our reading. A chip's verdict can
    therefore differ near a limit.

    Args:
        val: A statistic of this step, such as the gradient's norm.
        input_grad: The gradient: an array, or a pytree of them.
        sfda: The previous, the least and the greatest value so far. Start with `jnp.zeros(3)`.
        step: The number of checks so far. Start with 0.
        c_min_steps: The step from which jumps count.
        c_thresh_l1: A value above this is a fault.
        c_coeff_l1: So is a jump above this.
        c_thresh_l2: A value above this is a warning.
        c_coeff_l2: So is a jump above this.
        npu_asd_detect: With 1 a fault is only reported. With 2 or 3 it also zeroes the gradient
            and leaves the state as it was.

    Returns:
        The gradient, the next `sfda` and `step`, and an int32: 0 if all is well, 1 for a fault and
        2 for a warning.

    Error: exact.

    >>> grad, sfda, step = jnp.ones(2), jnp.array([0.5, 0.25, 1.0]), 20
    >>> jaxops.cann.silent_check(6000.0, grad, sfda, step)[3].item()
    2
    >>> grad, sfda, step, result = jaxops.cann.silent_check(2e6, grad, sfda, step, npu_asd_detect=2)
    >>> grad.tolist(), step.item(), result.item()
    ([0.0, 0.0], 20, 1)
    """
    _check_levels("c_thresh", c_thresh_l1, c_thresh_l2)
    _check_levels("c_coeff", c_coeff_l1, c_coeff_l2)
    sfda, step = of_kind("sfda", sfda, "floating"), of_kind("step", step, "integer")
    if sfda.shape != (3,):
        raise ValueError(f"`sfda` has the shape {sfda.shape}. Start with `jnp.zeros(3)`.")
    previous, low, high = upcast_half(sfda)
    value, count = cast(as_scalar("val", val), previous.dtype), as_scalar("step", step)
    finite = jnp.isfinite(value)
    known = (count >= as_size("c_min_steps", c_min_steps)) & (high > low) & jnp.isfinite(previous)

    def exceeds(limit: float, jump: float) -> Array:
        return (value > limit) | (known & (abs(value - previous) > jump * (high - low)))

    fault, warning = ~finite | exceeds(c_thresh_l1, c_coeff_l1), exceeds(c_thresh_l2, c_coeff_l2)
    result, rejected, grad = _verdict(fault, warning, npu_asd_detect, input_grad)
    low = jnp.where(finite & ((count == 0) | (value < low)), value, low)
    high = jnp.where(finite & ((count == 0) | (value > high)), value, high)
    history = select(rejected, sfda, cast(jnp.stack([value, low, high]), sfda.dtype))
    return grad, history, jnp.where(rejected, step, step + 1), result


@op(cann="silent_check_v2", namespace="cann", takes=dtypes.FLOATS, operands=("val",))
@jit_attributes("c_thresh_l1", "c_thresh_l2", "beta1", "npu_asd_detect")
def silent_check_v2(
    val: ArrayLike,
    avg: ArrayLike,
    input_grad: Any,
    step: ArrayLike,
    c_thresh_l1: float = 1e6,
    c_thresh_l2: float = 1e4,
    beta1: float = 0.99,
    npu_asd_detect: int = 1,
) -> tuple[Array, Any, Array, Array]:
    """Detects a silent fault by a statistic that is not finite, or far above its moving average.

    The limits are multiples of `avg / (1 - beta1**step)`, and at step 0 of `avg` itself.

    CANN does not publish the kernel, so the average, `beta1 * avg + (1 - beta1) * val`, is our
    reading. Its page prints the correction as `(1 - beta1)**step`, with which the limit would grow
    a hundredfold at each step. A value that is not finite does not enter the average. CANN's `max`
    and `dst_*` arguments are left out, since no published formula uses them. The caveats of
    `silent_check` apply here too.

    Args:
        val: A statistic of this step that is never negative, such as the gradient's squared norm.
        avg: Its moving average, best kept in float32. Start with a value that is usual for `val`:
            beside 0, every value is a fault. The bias correction then raises the early limits, 100
            times at step 1 and 10 at step 10. A start from `step=1000` avoids that.
        input_grad: The gradient: an array, or a pytree of them.
        step: The number of checks so far. Start with 0.
        c_thresh_l1: The multiple of the average above which a value is a fault.
        c_thresh_l2: The multiple above which it is a warning.
        beta1: The share of the average that each step keeps.
        npu_asd_detect: With 1 a fault is only reported. With 2 or 3 it also zeroes the gradient
            and leaves the state as it was.

    Returns:
        The next `avg`, the gradient, the next `step`, and an int32: 0 if all is well, 1 for a fault
        and 2 for a warning.

    Error on the CPU: at most 0.501 ULP in half types and float32; 4 in float64. That is of the
    average. Subnormals may be flushed to zero.

    >>> avg, grad, step, result = jaxops.cann.silent_check_v2(101.0, jnp.float32(1), jnp.ones(2), 0)
    >>> avg.item(), step.item(), result.item()
    (2.0, 1, 0)
    >>> jaxops.cann.silent_check_v2(1e9, avg, grad, step)[3].item()
    1
    """
    _check_levels("c_thresh", c_thresh_l1, c_thresh_l2)
    if not 0 < beta1 < 1:
        raise ValueError(f"beta1 is {beta1}. Give a number between 0 and 1, such as 0.99.")
    avg, step = of_kind("avg", avg, "floating"), of_kind("step", step, "integer")
    usual, count = upcast_half(as_scalar("avg", avg)), as_scalar("step", step)
    value = cast(as_scalar("val", val), usual.dtype)
    # The weight that the average has gathered. `1 - beta1**step` would cancel.
    weight = jnp.where(count > 0, -jnp.expm1(count.astype(usual.dtype) * math.log(beta1)), 1)
    finite = jnp.isfinite(value)
    # An average that is not finite would pass every value.
    fault = ~(finite & jnp.isfinite(usual)) | (value * weight > c_thresh_l1 * usual)
    warning = value * weight > c_thresh_l2 * usual
    result, rejected, grad = _verdict(fault, warning, npu_asd_detect, input_grad)
    moved = moving_average(avg, jnp.where(finite, value, usual), beta=beta1, dtype=avg.dtype)
    return select(rejected | ~finite, avg, moved), grad, jnp.where(rejected, step, step + 1), result


@op(cann="amp_update_scale", namespace="cann", takes=dtypes.FLOATS, operands=("current_scale",))
@jit_attributes("growth_interval")
def amp_update_scale(
    current_scale: ArrayLike,
    growth_tracker: ArrayLike,
    found_inf: ArrayLike,
    growth_factor: ArrayLike,
    backoff_factor: ArrayLike,
    growth_interval: int,
) -> tuple[Array, Array]:
    """The next loss scale of mixed-precision training, as in PyTorch's `GradScaler`.

    Args:
        current_scale: The loss scale.
        growth_tracker: The number of good steps since it last changed. Start with 0.
        found_inf: Whether a gradient was not finite: a bool, or the result of `non_finite_check`.
        growth_factor: What multiplies the scale after `growth_interval` good steps, unless the
            product would overflow. As in CANN that is judged in float32, so a float16 scale can
            grow to infinity: keep it in float32.
        backoff_factor: What multiplies it after a bad step.
        growth_interval: A number of steps, which is static under `jit`.

    Returns:
        The next scale and tracker, each in its own dtype.

    Error: correctly rounded, in a half type from the float32 product. Subnormals may be flushed to
    zero.

    >>> jaxops.cann.amp_update_scale(jnp.float32(1024), jnp.int32(1999), False, 2.0, 0.5, 2000)
    (Array(2048., dtype=float32), Array(0, dtype=int32))
    """
    check_broadcast(current_scale, growth_tracker, found_inf)
    scale, bad = jnp.asarray(current_scale), nonzero(jnp.asarray(found_inf))
    good_steps = of_kind("growth_tracker", growth_tracker, "integer") + 1
    interval = as_size("growth_interval", growth_interval, 1)
    if interval > jnp.iinfo(good_steps.dtype).max:
        raise ValueError(
            f"`growth_tracker` is of {good_steps.dtype}. Give a type that holds {interval}."
        )
    named = {"growth_factor": growth_factor, "backoff_factor": backoff_factor}
    factors = (as_scalar(k, of_kind(k, v, "integer", "floating")) for k, v in named.items())
    wide = upcast_half(scale)
    grown, shrunk = (fused([wide, factor], dtype=wide.dtype) for factor in factors)
    due = good_steps == interval
    kept = select(due & jnp.isfinite(grown), cast(grown, scale.dtype), scale)
    return select(bad, cast(shrunk, scale.dtype), kept), jnp.where(bad | due, 0, good_steps)
