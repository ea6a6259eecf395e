"""Ops that read an image at computed places, and those of object detectors."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxops.frontends.onnx.ops.indexing import positions
from jaxops.frontends.onnx.ops.products import per_channel
from jaxops.frontends.onnx.ops.resize import cubic
from jaxops.frontends.onnx.ops.table import Flag, Ints, op, scalar
from jaxops.frontends.onnx.ops.windows import Window, window
from jaxops.frontends.onnx.values import on_device, required

Taps = list[tuple[Array, Any]]
"""Whole positions along an axis, each with its weight."""


def _linear(at: Array) -> Taps:
    low = jnp.floor(at)
    return [(low, 1 - (at - low)), (low + 1, at - low)]


def _cubic(at: Array) -> Taps:
    low = jnp.floor(at)
    return [(low + i, cubic(abs(at - low - i), -0.75)) for i in range(-1, 3)]


def _sample(image: Array, taps: Sequence[Taps]) -> Array:
    """Weighted sums over the axes after the channels. The image is zero outside."""
    total: Any = 0
    for corner in itertools.product(*taps):
        places, weights = zip(*corner, strict=True)
        axes = list(zip(places, image.shape[1:], strict=True))
        inside = functools.reduce(jnp.logical_and, [(at >= 0) & (at < n) for at, n in axes])
        found = image[:, *(jnp.clip(at, 0, n - 1).astype(np.int32) for at, n in axes)]
        total += jnp.where(inside, found, 0) * math.prod(weights)
    return total


def _reflected(at: Array, low: float, high: float) -> Array:
    span = high - low
    return high - abs(abs(at - low) % (2 * span) - span) if span else jnp.full_like(at, low)


@op("GridSample")
def grid_sample(
    x: Array,
    grid: Array,
    *,
    align_corners: Flag,
    mode: Literal["linear", "bilinear", "nearest", "cubic", "bicubic"],
    padding_mode: Literal["zeros", "border", "reflection"],
) -> Array:
    if grid.shape[-1] != x.ndim - 2:
        raise ValueError(f"a grid of the shape {grid.shape} does not fit data of {x.shape}.")

    def padded(at: Array, size: int) -> Array:
        if padding_mode == "reflection":
            margin = 0 if align_corners else 0.5
            at = _reflected(at, -margin, size - 1 + margin)
        return at if padding_mode == "zeros" else jnp.clip(at, 0, size - 1)

    def taps(at: Array, size: int) -> Taps:
        at = (at + 1) / 2 * (size - 1) if align_corners else ((at + 1) * size - 1) / 2
        if mode.endswith("cubic"):
            return [(padded(place, size), weight) for place, weight in _cubic(at)]
        at = padded(at, size)
        return [(jnp.rint(at), 1)] if mode == "nearest" else _linear(at)

    def one(image: Array, grid: Array) -> Array:
        return _sample(image, [taps(grid[..., -1 - i], n) for i, n in enumerate(image.shape[1:])])

    return jax.vmap(one)(x, grid)


def _window_places(found: Window, sizes: Ints) -> list[np.ndarray]:
    """For each axis, where each tap of each window is: arrays of the shape (taps, windows)."""
    axes = zip(sizes, found.pads, found.spans, found.strides, strict=True)
    counts = [(n + sum(pad) - span) // stride + 1 for n, pad, span, stride in axes]
    taps, windows = (
        np.indices(x, np.int32).reshape(len(sizes), -1) for x in (found.kernel, counts)
    )
    return [
        (taps[i, :, None] * found.dilations[i] + windows[i] * found.strides[i]) - found.pads[i][0]
        for i in range(len(sizes))
    ]


@op("DeformConv")
def deformable_convolution(
    x: Array,
    w: Array,
    offset: Array,
    bias: Any = None,
    mask: Any = None,
    *,
    group: int,
    offset_group: int,
    dilations: Ints | None = None,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    (batch, channels, *sizes), shape = x.shape, offset.shape[2:]
    places = _window_places(window(sizes, w.shape[2:], strides, dilations, pads), sizes)
    taps, windows = places[0].shape

    def read(image: Array, moves: Array) -> Array:
        return _sample(image, [_linear(moves[:, i] + at) for i, at in enumerate(places)])

    images = x.reshape(batch * offset_group, channels // offset_group, *sizes)
    columns = jax.vmap(read)(images, offset.reshape(len(images), taps, len(sizes), windows))
    if mask is not None:
        columns *= mask.reshape(len(images), 1, taps, windows)
    y = w.reshape(group, len(w) // group, -1) @ columns.reshape(batch, group, -1, windows)
    y = y.reshape(batch, len(w), *shape)
    return y if bias is None else y + per_channel(bias, y.ndim)


@op("Col2Im", static=(1, 2))
def columns_to_image(
    x: Array,
    image_shape: Ints,
    block_shape: Ints,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Array:
    places = _window_places(window(image_shape, block_shape, strides, dilations, pads), image_shape)
    places = [np.where(at < 0, n, at) for at, n in zip(places, image_shape, strict=True)]
    x = x.reshape(len(x), x.shape[1] // len(places[0]), *places[0].shape)
    return jnp.zeros((*x.shape[:2], *image_shape), x.dtype).at[:, :, *places].add(x, mode="drop")


# The standard's text and its reference code disagree on the mode "max".
@op("RoiAlign", inspects=(1, 2))
def roi_align(
    x: Any,
    rois: Any,
    images: Any,
    *,
    mode: Literal["avg"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: Literal[
        "half_pixel", "output_half_pixel"
    ] = "output_half_pixel",
) -> Array:
    is_centred = coordinate_transformation_mode == "half_pixel"
    # Without a ratio, the number of samples follows the size of each region.
    rois = on_device(rois) if sampling_ratio > 0 else required(rois, "rois")
    corners = rois * spatial_scale - (0.5 if is_centred else 0)

    def weights(start: Array, end: Array, bins: int, size: int) -> Array:
        """How much each pixel along an axis counts in each bin of each region."""
        width = (end - start).clip(-np.inf if is_centred else 1) / bins
        counts = np.full(len(start), sampling_ratio)
        if sampling_ratio <= 0:
            counts = np.maximum(np.ceil(width), 0).astype(int)
        steps, counts = np.arange(counts.max(initial=0)), counts[:, None, None]
        offsets = np.arange(bins)[:, None] + (steps + 0.5) / np.maximum(counts, 1)
        at = start[:, None, None] + width[:, None, None] * offsets.astype(x.dtype)
        share = ((steps < counts) / np.maximum(counts, 1)).astype(x.dtype)
        share = jnp.where((at >= -1) & (at <= size), share, 0)
        distance = abs(jnp.clip(at, 0, size - 1)[..., None] - np.arange(size, dtype=x.dtype))
        return (jnp.maximum(1 - distance, 0) * share[..., None]).sum(2)

    rows = weights(corners[:, 1], corners[:, 3], output_height, x.shape[2])
    columns = weights(corners[:, 0], corners[:, 2], output_width, x.shape[3])
    x = on_device(x)

    def one(region: tuple[Array, Array, Array]) -> Array:
        image, rows, columns = region
        return rows @ jnp.take(x, image, 0) @ columns.T

    return jax.lax.map(one, (positions(images, len(x)), rows, columns))


@op("NonMaxSuppression", static=(2, 3, 4), inspects=(0, 1))
def suppress(
    boxes: Any,
    scores: Any,
    most: Any = None,
    iou_threshold: Any = None,
    score_threshold: Any = None,
    *,
    center_point_box: Flag,
) -> np.ndarray:
    boxes, scores = required(boxes, "boxes"), required(scores, "scores")
    a, b = boxes[..., :2], boxes[..., 2:]
    low, high = (a - b / 2, a + b / 2) if center_point_box else (np.minimum(a, b), np.maximum(a, b))
    areas = (high - low).prod(-1)
    least = -np.inf if score_threshold is None else scalar(score_threshold)
    chosen = []
    for image, kind in np.ndindex(scores.shape[:2]):
        left = np.argsort(-scores[image, kind], kind="stable")
        left = left[scores[image, kind, left] > least]
        for _ in range(min(scalar(most or 0), len(left))):
            if not len(left):
                break
            best, left = left[0], left[1:]
            chosen.append((image, kind, best))
            ends = np.minimum(high[image, best], high[image, left])
            shared = np.maximum(ends - np.maximum(low[image, best], low[image, left]), 0).prod(-1)
            union = areas[image, best] + areas[image, left] - shared
            left = left[shared / np.where(union > 0, union, 1) <= scalar(iou_threshold or 0)]
    return np.array(chosen, np.int64).reshape(-1, 3)
