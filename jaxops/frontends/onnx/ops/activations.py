"""Activations. Each keeps a NaN."""

import math
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.frontends.onnx.ops.table import Operand, axis_of, movement, op
from jaxops.ops.elementwise.clipping import clip, minimum
from jaxops.ops.elementwise.comparisons import where
from jaxops.ops.elementwise.exp_log import exp, expm1, log1p, logaddexp
from jaxops.ops.elementwise.hyperbolic import tanh
from jaxops.ops.elementwise.special import erf
from jaxops.ops.reductions import extrema, sums

relu = op("Relu")(lambda x: jax.nn.relu(x))
sigmoid = op("Sigmoid")(lambda x: jax.nn.sigmoid(x))
softplus = op("Softplus")(lambda x: logaddexp(x, 0.0))
softsign = op("Softsign")(lambda x: x / (1 + abs(x)))
op("Mish")(lambda x: x * tanh(softplus(x)))
op("Swish")(lambda x, *, alpha: x * sigmoid(alpha * x))


@op("LeakyRelu", "PRelu")
def leaky_relu(x: Array, alpha: Any) -> Array:
    return where(x < 0, x * alpha, x)


@op("ThresholdedRelu")
def thresholded_relu(x: Array, *, alpha: float) -> Array:
    return where(x > alpha, x, 0)


@op("HardSigmoid")
def hard_sigmoid(x: Array, *, alpha: float, beta: float) -> Array:
    return clip(alpha * x + beta, 0, 1)


@op("HardSwish")
def hard_swish(x: Array) -> Array:
    return x * hard_sigmoid(x, alpha=1 / 6, beta=0.5)


@op("Selu")
def selu(x: Array, *, alpha: float, gamma: float) -> Array:
    return gamma * elu(x, alpha=alpha)


@op("Elu")
def elu(x: Array, *, alpha: float) -> Array:
    # The side that is not taken gets a harmless operand, or its gradient would be NaN.
    return where(x < 0, alpha * expm1(minimum(x, 0)), x)


@op("Celu")
def celu(x: Array, *, alpha: float) -> Array:
    return where(x < 0, alpha * expm1(minimum(x, 0) / alpha), x)


@op("Gelu")
def gelu(x: Array, *, approximate: Literal["none", "tanh"]) -> Array:
    if approximate == "none":
        return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@op("Shrink")
def shrink(x: Array, *, bias: float, lambd: float) -> Array:
    with jax.enable_x64(jax.enable_x64.value or x.dtype.kind in "iu"):
        x = x.astype(float) if x.dtype.kind in "iu" else x
        return where(x < -lambd, x + bias, where(x > lambd, x - bias, 0))


def _along_an_axis(name: str) -> Callable[[Callable[[Array, int], Array]], None]:
    """Before opset 13, these ops took all the axes from `axis` on as one."""

    def register(function: Callable[[Array, int], Array]) -> None:
        @op(name)
        def rule(x: Array, *, axis: int, version: int) -> Array:
            axis = axis_of(axis, x.ndim)
            if x.size == 0:
                return x
            rows = x if version >= 13 else x.reshape(*x.shape[:axis], -1)
            return function(rows, axis).reshape(x.shape)

    return register


def _largest(x: Array, axis: int) -> Array:
    return jax.lax.stop_gradient(extrema.max(x, axis, keepdims=True))


@_along_an_axis("Softmax")
def _softmax(x: Array, axis: int) -> Array:
    top = _largest(x, axis)
    # A row that is all masked is NaN, which attention then replaces. Its gradient must be 0.
    weights = exp(jnp.where(top == -jnp.inf, jax.lax.stop_gradient(x), x) - top)
    return weights / sums.sum(weights, axis, keepdims=True)


@_along_an_axis("LogSoftmax")
def _log_softmax(x: Array, axis: int) -> Array:
    x = x - _largest(x, axis)
    # The largest term is 1, and leaving it out keeps the digits of a probability near 1.
    largest = (x == 0).astype(x.dtype)
    rest = sums.sum(exp(x) - largest, axis, keepdims=True)
    return x - log1p(rest + (sums.sum(largest, axis, keepdims=True) - 1))


@_along_an_axis("Hardmax")
def _hardmax(x: Array, axis: int) -> Array:
    return jax.nn.one_hot(extrema.argmax(x, axis), x.shape[axis], dtype=x.dtype, axis=axis)


def _may_train(_: Any, operands: dict[int, Operand]) -> str | None:
    training = operands.get(2, Operand(value=False)).value
    return "in training mode is not implemented" if training is None or training else None


@movement("Dropout", objection=_may_train)
def dropout(
    x: Array, ratio: Any = None, training: Any = None, *, seed: int = 0, version: int, outputs: int
) -> Any:
    """Outside training it drops nothing."""
    return x if outputs < 2 else (x, jnp.ones(x.shape, bool if version >= 10 else x.dtype))
