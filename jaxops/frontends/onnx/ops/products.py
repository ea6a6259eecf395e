"""Matrix products and convolutions. They take half operands, and accumulate in float32."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core import dtypes
from jaxops.frontends.onnx.ops.table import Flag, Ints, op
from jaxops.frontends.onnx.ops.windows import AutoPad, halves, window
from jaxops.frontends.onnx.values import accumulator, convert, is_float
from jaxops.ops.linalg.solvers import det
from jaxops.ops.products import products

op("Det")(lambda x: det(x))


@op("MatMul", widens=False)
def matmul(a: Array, b: Array) -> Array:
    if dtypes.is_wide(a.dtype):
        rows, columns = "...i" * (a.ndim > 1), "k" * (b.ndim > 1)
        stacks = "..." * (b.ndim > 1)
        result = rows + columns if rows else stacks + columns
        return einsum(a, b, equation=f"{rows}j,{stacks}j{columns}->{result}")
    return products.matmul(a, b, preferred_element_type=accumulator(a.dtype))


@op("Gemm", widens=False)
def gemm(
    a: Array, b: Array, c: Any = None, *, alpha: float, beta: float, transA: Flag, transB: Flag
) -> Array:
    result = matmul(a.mT if transA and a.ndim > 1 else a, b.T if transB else b)
    terms = [(alpha, result)]
    if c is not None and beta != 0:
        terms.append((beta, jnp.broadcast_to(convert(c, result.dtype), result.shape)))
    if is_float(a.dtype):
        first, *rest = (x if factor == 1 else factor * x for factor, x in terms)
    elif all(factor.is_integer() for factor, _ in terms):
        first, *rest = (np.int64(factor).astype(x.dtype) * x for factor, x in terms)
    else:
        with jax.enable_x64(True):
            return convert(sum(factor * convert(x, np.float64) for factor, x in terms), a.dtype)
    return sum(rest, first)


def _wide_product(a: Array, b: Array, axes: Any, *_: Any, **__: Any) -> Array:
    """It names no result type, which a later `vmap` would cut to 32 bits without x64."""
    return lax.dot_general(a, b, axes)


@op("Einsum", widens=False)
def einsum(*operands: Array, equation: str) -> Array:
    work = accumulator(operands[0].dtype)
    if dtypes.is_wide(work):
        return jnp.einsum(equation.replace(" ", ""), *operands, _dot_general=_wide_product)
    if len(operands) != 2:  # there is no product, or there are results between products
        operands = tuple(convert(x, work) for x in operands)
    return jnp.einsum(equation.replace(" ", ""), *operands, preferred_element_type=work)


def per_channel(x: Array, rank: int) -> Array:
    """A vector that broadcasts along the second axis of an array of that rank."""
    return x.reshape(x.size, *[1] * (rank - 2))


def _convolve(x: Array, w: Array, bias: Any, **geometry: Any) -> Array:
    result = lax.conv_general_dilated(x, w, preferred_element_type=accumulator(x.dtype), **geometry)
    return result if bias is None else result + per_channel(convert(bias, result.dtype), x.ndim)


def _kernel(w: Array, kernel_shape: Ints | None) -> Ints:
    if kernel_shape and tuple(kernel_shape) != w.shape[2:]:
        raise ValueError(f"its kernel_shape is {kernel_shape}, and its weights' is {w.shape[2:]}.")
    return w.shape[2:]


@op("Conv", widens=False)
def convolution(
    x: Array,
    w: Array,
    bias: Any = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    found = window(x.shape[2:], _kernel(w, kernel_shape), strides, dilations, pads, auto_pad)
    return _convolve(
        x,
        w,
        bias,
        window_strides=found.strides,
        padding=found.pads,
        rhs_dilation=found.dilations,
        feature_group_count=group,
    )


@op("ConvTranspose", widens=False)
def conv_transpose(
    x: Array,
    w: Array,
    bias: Any = None,
    *,
    auto_pad: AutoPad,
    group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    sizes, rank = x.shape[2:], x.ndim - 2
    pads = pads if auto_pad == "NOTSET" else None
    found = window(sizes, _kernel(w, kernel_shape), strides, dilations, pads)
    padding = []
    for i, (size, stride, span) in enumerate(zip(sizes, found.strides, found.spans, strict=True)):
        extra, (before, after) = output_padding[i] if output_padding else 0, found.pads[i]
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[i - rank] if output_shape else size * stride
            excess = stride * (size - 1) + span + extra - wanted
            before, after = halves(excess, auto_pad == "SAME_UPPER") if excess > 0 else (0, excess)
        padding.append((span - 1 - before, span - 1 - after + extra))
    grouped = w.reshape(group, w.shape[0] // group, *w.shape[1:]).swapaxes(1, 2)
    w = jnp.flip(grouped.reshape(-1, *grouped.shape[2:]), range(2, x.ndim))
    return _convolve(
        x,
        w,
        bias,
        window_strides=[1] * rank,
        padding=padding,
        lhs_dilation=found.strides,
        rhs_dilation=found.dilations,
        feature_group_count=group,
    )
