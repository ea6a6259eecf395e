"""Ops that move blocks of an image between its spatial, channel and batch axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core.blocked_formats import ORIGINS, Layout
from jaxops.ops.arguments import ArgumentError, as_size, check_choice
from jaxops.ops.cann.staging import as_sizes, check_axes, staged
from jaxops.ops.dispatch import op

Sizes = int | Sequence[int]


def _channels_last(x: Any, data_format: str) -> Array:
    check_choice("data_format", data_format, "NHWC", "NCHW")
    check_axes("x", x, ", ".join(data_format))
    return jnp.moveaxis(x, data_format.index("C"), -1)


def _blocks_in(length: Any, block: int, what: str) -> Any:
    if length % block != 0:
        raise ArgumentError(f"{what} is {length}. Give a multiple of {block}.")
    return length // block


def _padded(x: Any, widths: Sequence[tuple[Any, Any]]) -> Array:
    """Unlike `jnp.pad`, it crops by a negative width and takes a symbolic one."""
    return lax.pad(x, jnp.zeros((), x.dtype), [(*pair, 0) for pair in widths])


@op(cann="space_to_depth", namespace="cann", operands=("x",))
@staged("block_size", "data_format", moves=True)
def space_to_depth(x: ArrayLike, block_size: int, data_format: str = "NHWC") -> Array:
    """Each square block of pixels as one pixel with more channels.

    Args:
        x: Images whose height and width are multiples of `block_size`.
        block_size: The side of a block.
        data_format: "NHWC" or "NCHW".

    Returns:
        Smaller images. In NHWC their channels run over a block's rows, its columns and then the
        channels of `x`, as in TensorFlow. In NCHW those of `x` come first, as in PyTorch's
        `pixel_unshuffle`.

    Error: exact.

    >>> jaxops.cann.space_to_depth(jnp.arange(8).reshape(1, 2, 4, 1), 2)[0]
    Array([[[0, 1, 4, 5],
            [2, 3, 6, 7]]], dtype=int32)
    """
    x, b = _channels_last(x, data_format), as_size("block_size", block_size, 1)
    n, h, w, c = x.shape
    h, w = _blocks_in(h, b, "the height"), _blocks_in(w, b, "the width")
    blocks = x.reshape(n, h, b, w, b, c)
    if data_format == "NHWC":
        return blocks.swapaxes(2, 3).reshape(n, h, w, b * b * c)
    return blocks.transpose(0, 5, 2, 4, 1, 3).reshape(n, c * b * b, h, w)


@op(cann="depth_to_space", namespace="cann", operands=("x",))
@staged("block_size", "mode", "data_format", moves=True)
def depth_to_space(
    x: ArrayLike, block_size: int, mode: str = "DCR", data_format: str = "NHWC"
) -> Array:
    """The channels of each pixel as a square block of pixels.

    Args:
        x: Images whose number of channels is a multiple of `block_size**2`.
        block_size: The side of a block.
        mode: "DCR" undoes `space_to_depth` in NHWC, and "CRD" in NCHW, where it is PyTorch's
            `pixel_shuffle`.
        data_format: "NHWC" or "NCHW".

    Returns:
        Images that are `block_size` times as high and as wide.

    Error: exact.

    >>> jaxops.cann.depth_to_space(jnp.arange(8).reshape(1, 1, 2, 4), 2)[0, ..., 0]
    Array([[0, 1, 4, 5],
           [2, 3, 6, 7]], dtype=int32)
    """
    check_choice("mode", mode, "DCR", "CRD")
    x, b = _channels_last(x, data_format), as_size("block_size", block_size, 1)
    n, h, w, c = x.shape
    c = _blocks_in(c, b * b, "the number of channels")
    if mode == "CRD":
        x = x.reshape(n, h, w, c, b * b).swapaxes(3, 4)
    y = x.reshape(n, h, w, b, b, c).swapaxes(2, 3).reshape(n, h * b, w * b, c)
    return jnp.moveaxis(y, -1, data_format.index("C"))


def _spatial(x: Array, name: str, borders: Any, block_size: Any) -> tuple[Any, tuple[int, ...]]:
    """A pair of widths for every axis of `x`, and a block's side for each spatial one."""
    if not isinstance(borders, tuple) or len(borders) >= x.ndim:
        raise ArgumentError(
            f"{name} is {borders}, and x has the shape {x.shape}. Give a pair for each spatial "
            "axis, and a batch axis before those."
        )
    pairs = [as_sizes(f"a row of {name}", pair, lengths=[2]) for pair in borders]
    sides = block_size if isinstance(block_size, tuple) else (block_size,) * len(pairs)
    widths = [(0, 0), *pairs, *[(0, 0)] * (x.ndim - 1 - len(pairs))]
    return widths, as_sizes("block_size", sides, 1, [len(pairs)])


@op(cann="space_to_batch", namespace="cann", operands=("x",))
@staged("paddings", "block_size", moves=True)
def space_to_batch(x: ArrayLike, paddings: Any, block_size: Sizes) -> Array:
    """Zero-padded images, with each position in a block as a batch of its own.

    Args:
        x: An array `[batch, *spatial, ...]`, such as NHWC images.
        paddings: The zeros before and after each spatial axis, as `[[top, bottom], [left, right]]`.
        block_size: The side of a block, or SpaceToBatchND's `block_shape` of one for each spatial
            axis. It must divide the padded length.

    Returns:
        An array whose batch axis runs over the positions in a block, and then the batch of `x`.

    Error: exact.

    >>> jaxops.cann.space_to_batch(jnp.array([[1, 2, 3]]), [[0, 1]], 2)
    Array([[1, 3],
           [2, 0]], dtype=int32)
    """
    widths, blocks = _spatial(jnp.asarray(x), "paddings", paddings, block_size)
    x, m = _padded(x, widths), len(blocks)
    n, sides, rest = x.shape[0], x.shape[1 : m + 1], x.shape[m + 1 :]
    counts = [_blocks_in(s, b, "a padded length") for s, b in zip(sides, blocks, strict=True)]
    x = x.reshape(n, *(side for pair in zip(counts, blocks, strict=True) for side in pair), *rest)
    y = jnp.moveaxis(x, range(2, 2 * m + 1, 2), range(m))
    return y.reshape(math.prod(blocks) * n, *counts, *rest)


@op(cann="batch_to_space", namespace="cann", operands=("x",))
@staged("crops", "block_size", moves=True)
def batch_to_space(x: ArrayLike, crops: Any, block_size: Sizes) -> Array:
    """The inverse of `space_to_batch`: batches are interleaved into blocks, and then cropped.

    Args:
        x: An array `[batch, *spatial, ...]`, whose batch is a multiple of a block's size.
        crops: What to cut from the ends of each spatial axis, as `[[top, bottom], [left, right]]`.
        block_size: The side of a block, or BatchToSpaceND's `block_shape` of one for each spatial
            axis.

    Returns:
        An array with a shorter batch axis and longer spatial ones.

    Error: exact.

    >>> jaxops.cann.batch_to_space(jnp.array([[1, 3], [2, 0]]), [[0, 1]], 2)
    Array([[1, 2, 3]], dtype=int32)
    """
    x = jnp.asarray(x)
    widths, blocks = _spatial(x, "crops", crops, block_size)
    m, n = len(blocks), _blocks_in(x.shape[0], math.prod(blocks), "the batch")
    sides = [count * b for count, b in zip(x.shape[1:], blocks, strict=False)]
    if any(sum(pair) > side for pair, side in zip(widths[1:], sides, strict=False)):
        raise ArgumentError(f"crops is {crops}, and the spatial lengths are {sides}. Crop less.")
    y = jnp.moveaxis(x.reshape(*blocks, n, *x.shape[1:]), range(m), range(2, 2 * m + 1, 2))
    return _padded(y.reshape(n, *sides, *x.shape[m + 1 :]), [(-a, -b) for a, b in widths])


@op(cann="im2col", namespace="cann", operands=("x",))
@staged("ksizes", "strides", "dilations", "padding_mode", "pads", "data_format", moves=True)
def im2col(
    x: ArrayLike,
    ksizes: Sizes,
    strides: Sizes = 1,
    dilations: Sizes = 1,
    padding_mode: str = "CALCULATED",
    pads: Sizes = 0,
    *,
    data_format: str = "NCHW",
) -> Array:
    """The patch under each position of a sliding window, as the channels of one pixel.

    Args:
        x: Images.
        ksizes: The window's height and width, or one number for both.
        strides: Likewise the step from one window to the next.
        dilations: Likewise the step within a window.
        padding_mode: "CALCULATED" pads by `pads`, "VALID" not at all, and "SAME" so that a stride
            of 1 keeps the size.
        pads: The zeros on every side, or (vertical, horizontal), or (top, bottom, left, right).
        data_format: "NCHW" or "NHWC".

    Returns:
        `[N, C * kh * kw, rows, columns]`, which is PyTorch's `unfold` once the last two axes are
        merged, or for NHWC `[N, rows, columns, kh * kw * C]`. Each product is in that order.

    Error: exact.

    >>> jaxops.cann.im2col(jnp.arange(6).reshape(1, 1, 2, 3), 2)[0, :, 0].T
    Array([[0, 1, 3, 4],
           [1, 2, 4, 5]], dtype=int32)
    """
    check_choice("padding_mode", padding_mode, "CALCULATED", "SAME", "VALID")
    y = _channels_last(x, data_format)
    given = {"ksizes": ksizes, "strides": strides, "dilations": dilations}
    windows = [as_sizes(name, value, 1, [1, 2]) for name, value in given.items()]
    borders = as_sizes("pads", pads, lengths=[1, 2, 4]) if padding_mode == "CALCULATED" else (0,)
    borders = tuple(width for width in borders for _ in range(4 // len(borders)))
    for i, axis in enumerate((1, 3)):  # each spatial axis becomes the windows and their taps
        size, stride, dilation = (values[-i] for values in windows)
        length, span = y.shape[axis], (size - 1) * dilation + 1
        before, after = borders[2 * i : 2 * i + 2]
        if padding_mode == "SAME":
            total = max((-(-length // stride) - 1) * stride + span - length, 0)
            before, after = total // 2, total - total // 2
        if (room := before + length + after - span) < 0:
            raise ArgumentError(
                f"the window spans {span}, and the padded image {span + room}. Pad it more."
            )
        y = _padded(y, [(before, after) if a == axis else (0, 0) for a in range(y.ndim)])
        starts = range(0, span, dilation)
        y = jnp.stack(
            [lax.slice_in_dim(y, s, s + room + 1, stride, axis) for s in starts], axis + 1
        )
    n, rows, kh, columns, kw, c = y.shape
    if data_format == "NHWC":
        return y.swapaxes(2, 3).reshape(n, rows, columns, kh * kw * c)
    return y.transpose(0, 5, 2, 4, 1, 3).reshape(n, c * kh * kw, rows, columns)


@op(cann="trans_data", namespace="cann", operands=("src",))
def trans_data(
    src: ArrayLike, src_format: str, dst_format: str, *, shape: Sequence[int] | None = None
) -> Array:
    """A tensor converted to or from one of CANN's blocked formats, FRACTAL_NZ and NC1HWC0.

    FRACTAL_NZ stores `[..., M, N]` as `[..., N1, M1, 16, C0]`, and NC1HWC0 stores images as
    `[N, C1, H, W, C0]`. Zeros fill the last blocks. C0 is 32 for 8-bit types, 64 for 4-bit ones
    and otherwise 16. A suffix chooses another, as in "FRACTAL_NZ_C0_8".

    Args:
        src: The tensor. If it is blocked, its last axis gives C0.
        src_format: "ND", "NCHW" or "NHWC", or a blocked format.
        dst_format: A format of the other kind. NC1HWC0 needs "NCHW" or "NHWC" beside it.
        shape: The shape of a plain result, which drops the padding. `src` may then be flat.

    Returns:
        The tensor in `dst_format`, in the same dtype.

    Error: exact.

    >>> nz = jaxops.cann.trans_data(jnp.ones((20, 40), "float16"), "ND", "FRACTAL_NZ")
    >>> nz.shape, jaxops.cann.trans_data(nz, "FRACTAL_NZ", "ND", shape=(20, 40)).shape
    ((3, 2, 16, 16), (20, 40))
    """
    plain, dtype = ORIGINS["FRACTAL_NZ"], jnp.result_type(src)
    if (src_format in plain) == (dst_format in plain):
        raise ArgumentError(
            f"cannot convert {src_format!r} to {dst_format!r}. One must be {', '.join(plain)}, "
            f"and the other {' or '.join(ORIGINS)}."
        )
    if dst_format in plain:
        layout = Layout.parse(f"{dst_format}:{src_format}").sized(dtype, jnp.shape(src))
        return _unpack(src, layout, shape)
    if shape is not None:
        raise ArgumentError("`shape` is for a plain result, and this is blocked. Leave it out.")
    return _pack(src, Layout.parse(f"{src_format}:{dst_format}").sized(dtype))


@staged("layout", moves=True)
def _pack(x: Any, layout: Layout) -> Array:
    return layout.pack(x, _padded)


@staged("layout", "shape", moves=True)
def _unpack(x: Any, layout: Layout, shape: Any) -> Array:
    shape = layout.padded_shape(x.shape) if shape is None else as_sizes("shape", shape)
    layout.check(x.shape, shape)
    return layout.unpack(x, shape)
