"""Linear quantization, and products of quantized operands."""

from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.frontends.onnx.loading import ELEMENT_TYPES
from jaxops.frontends.onnx.ops.casts import to_type
from jaxops.frontends.onnx.ops.products import convolution, per_channel
from jaxops.frontends.onnx.ops.table import Flag, Ints, axis_of, movement
from jaxops.frontends.onnx.ops.windows import AutoPad
from jaxops.frontends.onnx.values import convert, is_float
from jaxops.ops.elementwise.arithmetic import divide
from jaxops.ops.elementwise.clipping import clip
from jaxops.ops.elementwise.rounding import rint
from jaxops.ops.products.products import matmul
from jaxops.ops.reductions import extrema


def _float(x: Array) -> Array:
    return to_type(x, np.float32)


def _spread(parameter: Array, x: Array, axis: int, block_size: int) -> Array:
    """A scale or a zero point for the whole of `x`, for each slice, or for each block."""
    if parameter.size == 1 and not block_size:
        return parameter.reshape(())
    axis = axis_of(axis, x.ndim) if x.ndim > 1 else 0
    wanted: tuple[int, ...] = (x.shape[axis],)
    if block_size:
        wanted = (*x.shape[:axis], -(-x.shape[axis] // block_size), *x.shape[axis + 1 :])
    if parameter.shape != wanted:
        raise ValueError(
            f"its scale and zero point need the shape {wanted}, not {parameter.shape}."
        )
    if block_size:
        return jnp.take(parameter, np.arange(x.shape[axis], dtype=np.int32) // block_size, axis)
    return parameter.reshape(-1, *[1] * (x.ndim - axis - 1))


def _rounded(x: Array, zero: Any, dtype: Any, saturate: int = 1) -> Array:
    """A float32 number of steps from the zero point, in the quantized type."""
    if is_float(dtype):
        # Adding a zero would lose the sign of another.
        return to_type(x if zero is None else jnp.where(zero == 0, x, x + zero), dtype, saturate)
    x = rint(x) if zero is None else rint(x) + zero
    return to_type(clip(x, float(jnp.iinfo(dtype).min), float(jnp.iinfo(dtype).max)), dtype)


@movement("QuantizeLinear")
def quantize(
    x: Array,
    scale: Array,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: Literal[0, 1, 10, 16] = 0,
    saturate: Flag = 1,
) -> Array:
    dtype = np.dtype(ELEMENT_TYPES[output_dtype or 2]) if zero is None else zero.dtype
    work: Any = ELEMENT_TYPES[precision] if precision else scale.dtype
    work = work if is_float(work) else np.float32
    steps = divide(to_type(x, work), _spread(to_type(scale, work), x, axis, block_size))
    zero = None if zero is None else _spread(_float(zero), x, axis, block_size)
    return _rounded(_float(steps), zero, dtype, saturate)


@movement("DequantizeLinear")
def dequantize(
    x: Array,
    scale: Array,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Array:
    steps = _float(x) if zero is None else _float(x) - _spread(_float(zero), x, axis, block_size)
    y = steps * _spread(_float(scale), x, axis, block_size)
    return convert(y, ELEMENT_TYPES[output_dtype] if output_dtype else scale.dtype)


@movement("DynamicQuantizeLinear")
def quantize_dynamically(x: Array) -> tuple[Array, Array, Array]:
    """An array of zeros gets the scale 1, as in onnxruntime."""
    low, high = extrema.min(x, initial=0), extrema.max(x, initial=0)
    scale = jnp.where(high == low, 1, divide(high - low, 255))
    zero = _rounded(divide(-low, scale), None, np.uint8)
    return _rounded(divide(x, scale), _float(zero), np.uint8), scale, zero


def _signed(x: Array, zero: Any) -> tuple[Array, Array]:
    """An int8 operand and its zero point, which have the same difference."""
    zero = jnp.zeros((), np.int32) if zero is None else zero.astype(np.int32)
    if x.dtype == np.int8:
        return x, zero
    return (x.astype(np.int32) - 128).astype(np.int8), zero - 128


def _per_row(parameter: Any) -> Any:
    return parameter[:, None] if parameter is not None and parameter.ndim == 1 else parameter


def _as_matrices(product: Any, a: Array, b: Array) -> Array:
    """`product` of two stacks of matrices, with the rules of `matmul` for vectors."""
    result = product(a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
    return jnp.squeeze(result, [-2] * (a.ndim == 1) + [-1] * (b.ndim == 1))


def _integer_product(a: Array, b: Array, a_zero: Any, b_zero: Any) -> Array:
    """The zero points come off afterwards, so that the product is one of int8, as on a chip."""
    a, b = lax.optimization_barrier((a, b))  # or XLA sums constant weights in its slow interpreter
    (a, a_zero), (b, b_zero) = _signed(a, _per_row(a_zero)), _signed(b, b_zero)
    rows, columns = (x.sum(k, np.int32, keepdims=True) for x, k in ((a, -1), (b, -2)))
    product = matmul(a, b, preferred_element_type=np.int32)
    return product - a_zero * columns - (rows - a.shape[-1] * a_zero) * b_zero


@movement("MatMulInteger")
def integer_matmul(a: Array, b: Array, a_zero: Any = None, b_zero: Any = None) -> Array:
    return _as_matrices(lambda a, b: _integer_product(a, b, a_zero, b_zero), a, b)


@movement("QLinearMatMul")
def quantized_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    scale: Array,
    zero: Array,
) -> Array:
    def product(a: Array, b: Array) -> Array:
        if is_float(a.dtype) or is_float(b.dtype):
            total = matmul(_float(a) - _per_row(_float(a_zero)), _float(b) - _float(b_zero))
        else:
            total = _float(_integer_product(a, b, a_zero, b_zero))
        factor = divide(_per_row(_float(a_scale)) * _float(b_scale), _per_row(_float(scale)))
        return _rounded(total * factor, _per_row(_float(zero)), zero.dtype)

    return _as_matrices(product, a, b)


@movement("ConvInteger")
def integer_convolution(
    x: Array,
    w: Array,
    x_zero: Any = None,
    w_zero: Any = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    x, w = (
        a.astype(np.int32) - (0 if zero is None else _spread(zero.astype(np.int32), a, 0, 0))
        for a, zero in ((x, x_zero), (w, w_zero))
    )
    window = {"dilations": dilations, "kernel_shape": kernel_shape, "pads": pads}
    return convolution(x, w, auto_pad=auto_pad, group=group, strides=strides, **window)


@movement("QLinearConv")
def quantized_convolution(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Any = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    window = {"dilations": dilations, "kernel_shape": kernel_shape, "pads": pads}
    total = integer_convolution(
        x, w, x_zero, w_zero, auto_pad=auto_pad, group=group, strides=strides, **window
    )
    total = total if bias is None else total + per_channel(bias, x.ndim)
    factor = per_channel(divide(x_scale * w_scale, scale), x.ndim)
    return _rounded(_float(total) * factor, _float(zero), zero.dtype)
