"""Pools over windows, and over whole images."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.frontends.onnx.ops.indexing import positions, scatter
from jaxops.frontends.onnx.ops.reductions import limits
from jaxops.frontends.onnx.ops.table import Flag, Ints, movement, op
from jaxops.frontends.onnx.ops.windows import AutoPad, Window, window
from jaxops.frontends.onnx.values import on_device
from jaxops.ops.elementwise.exp_log import pow
from jaxops.ops.reductions import extrema, moments, sums


def _spatial(x: Array) -> dict[str, Any]:
    return {"axis": tuple(range(2, x.ndim)), "keepdims": True}


op("GlobalAveragePool")(lambda x: moments.mean(x, **_spatial(x)))
op("GlobalMaxPool")(lambda x: extrema.max(x, **_spatial(x)))
op("GlobalLpPool")(lambda x, *, p: pow(sums.sum(abs(x) ** p, **_spatial(x)), 1 / p))


def _rounded_up(sizes: Ints, found: Window, ceil_mode: int, auto_pad: str) -> Window:
    """With `ceil_mode` a last window may hang over the end, unless it would start in padding."""
    if not ceil_mode or auto_pad.startswith("SAME"):
        return found
    pads = []
    for n, stride, span, (low, high) in zip(
        sizes, found.strides, found.spans, found.pads, strict=True
    ):
        last = -((span - n - low - high) // stride) * stride
        last -= stride * (last >= n + low)
        pads.append((low, max(last + span - n - low, 0)))
    return found._replace(pads=pads)


def _pooled(x: Array, start: Any, combine: Any, found: Window) -> Array:
    return lax.reduce_window(
        x,
        np.array(start, x.dtype),
        combine,
        (1, 1, *found.kernel),
        (1, 1, *found.strides),
        [(0, 0), (0, 0), *found.pads],
        window_dilation=(1, 1, *found.dilations),
    )


def _patches(x: Array, fill: Any, found: Window) -> Array:
    """The elements of each window, along a new first axis."""
    x = lax.pad(x, np.array(fill, x.dtype), [(0, 0, 0)] * 2 + [(*pad, 0) for pad in found.pads])
    axes = zip(x.shape[2:], found.spans, found.dilations, found.strides, strict=True)
    taps = [
        [slice(i, n - span + 1 + i, stride) for i in range(0, span, dilation)]
        for n, span, dilation, stride in axes
    ]
    return jnp.stack([x[:, :, *tap] for tap in itertools.product(*taps)])


@op("MaxPool")
def max_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    ceil_mode: Flag = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    storage_order: Flag = 0,
    strides: Ints | None = None,
    outputs: int,
) -> Any:
    sizes, least = x.shape[2:], limits(x.dtype)[0]
    found = window(sizes, kernel_shape, strides, dilations, pads, auto_pad)
    found = _rounded_up(sizes, found, ceil_mode, auto_pad)
    if outputs == 1 and set(found.dilations) == {1}:  # JAX cannot differentiate a dilated one
        return _pooled(x, least, lax.max, found)
    patches = _patches(x, least, found)
    largest = extrema.max(patches, 0)
    if outputs == 1:
        return largest
    flat = jnp.arange(x.size, dtype=np.int32)
    if storage_order:
        flat = flat.reshape(*x.shape[:2], *sizes[::-1]).transpose(0, 1, *range(x.ndim - 1, 1, -1))
    places = _patches(flat.reshape(x.shape), -1, found)
    winner = jnp.argmax(((patches == largest) | (patches != patches)) & (places >= 0), 0)
    return largest, jnp.take_along_axis(places, winner[None], 0)[0]


def _is_disputed(node: Any, _: Any) -> str | None:
    """onnxruntime counts no tap past the padding, like PyTorch, and the standard's test does."""
    if node.get("ceil_mode") and node["count_include_pad"] and max(node.get("dilations", [1])) > 1:
        return "with dilations, ceil_mode and count_include_pad at once is not implemented"
    return None


@op("AveragePool", objection=_is_disputed)
def average_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    count_include_pad: Flag,
    ceil_mode: Flag = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    declared = window(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    found = _rounded_up(x.shape[2:], declared, ceil_mode, auto_pad)
    totals = _pooled(x, 0, lax.add, found)
    counts = np.ones(())
    for i, (low, high) in enumerate(declared.pads):
        starts = np.arange(totals.shape[2 + i]) * found.strides[i] - low
        taps = starts[:, None] + np.arange(found.kernel[i]) * found.dilations[i]
        low, high = (low, high) if count_include_pad else (0, 0)
        counts = counts[..., None] * ((taps >= -low) & (taps < x.shape[2 + i] + high)).sum(1)
    return totals / counts.astype(x.dtype)


@op("LpPool")
def lp_pool(
    x: Array,
    *,
    auto_pad: AutoPad,
    kernel_shape: Ints,
    p: int,
    ceil_mode: Flag = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    found = window(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    found = _rounded_up(x.shape[2:], found, ceil_mode, auto_pad)
    return pow(_pooled(abs(x) ** p, 0, lax.add, found), 1 / p)


@movement("MaxUnpool", static=(2,), inspects=(1,))
def max_unpool(
    x: Any,
    indices: Any,
    output_shape: Ints | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    found = window(x.shape[2:], kernel_shape, strides, None, pads)
    axes = zip(x.shape[2:], found.strides, kernel_shape, found.pads, strict=True)
    shape = output_shape or (*x.shape[:2], *((n - 1) * s + k - sum(p) for n, s, k, p in axes))
    size = math.prod(shape)
    flat = scatter(jnp.zeros(size, x.dtype), (positions(indices, size),), on_device(x), "none")
    return flat.reshape(shape)
