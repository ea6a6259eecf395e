"""Arithmetic, comparisons and logic."""

import functools
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.frontends.onnx.ops.table import Flag, movement, op
from jaxops.frontends.onnx.values import convert, is_float, on_device
from jaxops.ops.elementwise import (
    arithmetic,
    clipping,
    comparisons,
    exp_log,
    hyperbolic,
    logic,
    remainders,
    rounding,
    signs,
    special,
    trig,
)

_OURS: dict[str, Any] = {
    "Abs": signs.abs,
    "Acos": trig.acos,
    "Acosh": hyperbolic.acosh,
    "Add": arithmetic.add,
    "And": logic.logical_and,
    "Asin": trig.asin,
    "Asinh": hyperbolic.asinh,
    "Atan": trig.atan,
    "Atanh": hyperbolic.atanh,
    "BitwiseAnd": logic.bitwise_and,
    "BitwiseNot": logic.invert,
    "BitwiseOr": logic.bitwise_or,
    "BitwiseXor": logic.bitwise_xor,
    "Ceil": rounding.ceil,
    "Cos": trig.cos,
    "Cosh": hyperbolic.cosh,
    "Equal": comparisons.equal,
    "Erf": special.erf,
    "Exp": exp_log.exp,
    "Expm1": exp_log.expm1,
    "Floor": rounding.floor,
    "Greater": comparisons.greater,
    "GreaterOrEqual": comparisons.greater_equal,
    "IsNaN": comparisons.isnan,
    "Less": comparisons.less,
    "LessOrEqual": comparisons.less_equal,
    "Log": exp_log.log,
    "Log1p": exp_log.log1p,
    "Mul": arithmetic.multiply,
    "Neg": signs.negative,
    "Not": logic.logical_not,
    "Or": logic.logical_or,
    "Reciprocal": arithmetic.reciprocal,
    "Round": rounding.rint,
    "Sign": signs.sign,
    "Sin": trig.sin,
    "Sinh": hyperbolic.sinh,
    "Sqrt": exp_log.sqrt,
    "Sub": arithmetic.subtract,
    "Tan": trig.tan,
    "Tanh": hyperbolic.tanh,
    "Xor": logic.logical_xor,
}
for _name, _function in _OURS.items():
    op(_name)(_function)

movement("Where")(comparisons.where)
op("Max")(lambda *xs: functools.reduce(clipping.maximum, xs))
op("Min")(lambda *xs: functools.reduce(clipping.minimum, xs))
op("Sum")(lambda *xs: functools.reduce(arithmetic.add, xs))


@op("Mean")
def mean(*xs: Array) -> Array:
    return divide(functools.reduce(arithmetic.add, xs), len(xs))


@op("Div")
def divide(x: Array, y: Any) -> Array:
    """Integers round toward zero."""
    if is_float(x.dtype):
        return arithmetic.divide(x, y)
    return lax.div(*jnp.broadcast_arrays(x, jnp.asarray(y, x.dtype)))


@op("Mod")
def mod(x: Array, y: Array, *, fmod: Flag) -> Array:
    return (remainders.fmod if fmod else remainders.remainder)(x, y)


@op("Pow", inspects=(1,))
def power(x: Any, y: Any) -> Array:
    """The result has the type of the base, whatever that of the exponent."""
    x = on_device(x)
    if isinstance(y, np.ndarray) and y.size == 1 and y.item() == 2:  # as in every RMS norm
        return arithmetic.square(lax.broadcast_to_rank(x, max(x.ndim, y.ndim)))
    y = on_device(y)
    if not is_float(y.dtype):
        return _integer_power(x, y)
    common = x.dtype if x.dtype == y.dtype else np.float64
    with jax.enable_x64(common == np.float64):
        return convert(exp_log.pow(convert(x, common), convert(y, common)), x.dtype)


def _integer_power(x: Array, y: Array) -> Array:
    odd = y % 2 == 1
    if is_float(x.dtype):  # a large exponent loses its parity as a float
        result = exp_log.pow(x, convert(y, x.dtype))
        return jnp.where(odd & jnp.signbit(x) & ~jnp.signbit(result), -result, result)
    common = x.dtype if y.dtype.itemsize <= x.dtype.itemsize else np.int64
    result = exp_log.pow(convert(x, common), convert(abs(y), common))
    return jnp.where((y < 0) & (abs(x) != 1), 0, result)


@op("Clip")
def clip(x: Array, min: Any = None, max: Any = None) -> Array:
    x = x if min is None else clipping.maximum(x, jnp.reshape(jnp.asarray(min, x.dtype), ()))
    return x if max is None else clipping.minimum(x, jnp.reshape(jnp.asarray(max, x.dtype), ()))


@op("BitShift")
def bit_shift(x: Array, y: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Array:
    return (logic.left_shift if direction == "LEFT" else logic.right_shift)(x, y)


@op("IsInf")
def is_inf(x: Array, *, detect_negative: Flag, detect_positive: Flag) -> Array:
    if detect_negative and detect_positive:
        return comparisons.isinf(x)
    if detect_negative or detect_positive:
        return (comparisons.isneginf if detect_negative else comparisons.isposinf)(x)
    return jnp.zeros(x.shape, bool)
