"""Samples and references of CANN's layout ops. Each reference follows the definition by index."""

import itertools
import math
from typing import Any

import numpy as np

from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.references import SUMS, extended, of_sizes
from jaxops.opinfo.shaping import cycle, require, shaped


def _as_nhwc(x: np.ndarray, data_format: str) -> np.ndarray:
    return x.transpose([data_format.index(axis) for axis in "NHWC"])


def _from_nhwc(x: np.ndarray, data_format: str) -> np.ndarray:
    return x.transpose(["NHWC".index(axis) for axis in data_format])


def space_to_depth(x: np.ndarray, block_size: int, data_format: str = "NHWC") -> np.ndarray:
    x, b = _as_nhwc(x, data_format), block_size
    require(x.shape[1] % b == x.shape[2] % b == 0)
    phases = [x[:, i::b, j::b] for i, j in np.ndindex(b, b)]
    y = np.stack(phases, 3 if data_format == "NHWC" else 4)
    return _from_nhwc(y.reshape(*y.shape[:3], b * b * x.shape[3]), data_format)


def depth_to_space(
    x: np.ndarray, block_size: int, mode: str = "DCR", data_format: str = "NHWC"
) -> np.ndarray:
    x, b = _as_nhwc(x, data_format), block_size
    require(x.shape[3] % b**2 == 0)
    c = x.shape[3] // b**2
    y = np.empty((len(x), x.shape[1] * b, x.shape[2] * b, c), x.dtype)
    for p, (i, j) in enumerate(np.ndindex(b, b)):
        y[:, i::b, j::b] = x[..., p * c : (p + 1) * c] if mode == "DCR" else x[..., p :: b * b]
    return _from_nhwc(y, data_format)


def _phases(blocks: Any) -> list[Any]:
    starts = np.ndindex(*blocks)
    return [(slice(None), *map(slice, at, itertools.repeat(None), blocks)) for at in starts]


def space_to_batch(x: np.ndarray, paddings: Any, block_size: Any) -> np.ndarray:
    blocks = np.broadcast_to(block_size, len(paddings))
    x = np.pad(x, [(0, 0), *paddings] + [(0, 0)] * (x.ndim - 1 - len(paddings)))
    require(not np.any(x.shape[1 : 1 + len(blocks)] % blocks))
    return np.concatenate([x[phase] for phase in _phases(blocks)])


def batch_to_space(x: np.ndarray, crops: Any, block_size: Any) -> np.ndarray:
    blocks = np.broadcast_to(block_size, len(crops))
    parts, sides = np.split(x, blocks.prod()), x.shape[1 : 1 + len(blocks)] * blocks
    require(np.all(np.sum(crops, 1) <= sides))
    y = np.empty((len(parts[0]), *sides, *x.shape[1 + len(blocks) :]), x.dtype)
    for phase, part in zip(_phases(blocks), parts, strict=True):
        y[phase] = part
    return y[:, *(slice(a, n - b) for (a, b), n in zip(crops, sides, strict=True))]


def im2col(
    x: np.ndarray,
    ksizes: Any,
    strides: Any = 1,
    dilations: Any = 1,
    padding_mode: str = "CALCULATED",
    pads: Any = 0,
    data_format: str = "NCHW",
) -> np.ndarray:
    x = _as_nhwc(x, data_format)
    k, s, d = (np.broadcast_to(v, 2) for v in (ksizes, strides, dilations))
    span, sides = (k - 1) * d + 1, np.array(x.shape[1:3])
    widths = np.repeat(pads, 4 // np.size(pads)).reshape(2, 2) * (padding_mode == "CALCULATED")
    if padding_mode == "SAME":
        total = np.maximum(span - 1 - (sides - 1) % s, 0)
        widths = np.stack([total // 2, (total + 1) // 2], 1)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), *widths, (0, 0)]), tuple(span), (1, 2)
    )[:, :: s[0], :: s[1], :, :: d[0], :: d[1]]
    patches = windows if data_format == "NCHW" else np.moveaxis(windows, 3, -1)
    flat = patches.reshape(*patches.shape[:3], math.prod(patches.shape[3:]))
    return _from_nhwc(flat, data_format)


def trans_data(src: np.ndarray, src_format: str, dst_format: str, shape: Any = None) -> np.ndarray:
    packs = dst_format.startswith(("FRACTAL_NZ", "NC1HWC0"))
    plain, blocked = (src_format, dst_format) if packs else (dst_format, src_format)
    name, _, stated = blocked.partition("_C0_")
    c0 = int(stated or (32 if src.itemsize == 1 else 16)) if packs else src.shape[-1]
    shape = src.shape if packs else tuple(shape)
    if name == "FRACTAL_NZ":
        require(shape)
        sides = (1, *shape) if len(shape) == 1 else shape
        *batch, m, n = np.indices(sides)
        at = (*batch, n // c0, m // 16, m % 16, n % c0)
        stored = (*sides[:-2], math.ceil(sides[-1] / c0), math.ceil(sides[-2] / 16), 16, c0)
    else:
        i, size = (dict(zip(plain, v, strict=True)) for v in (np.indices(shape), shape))
        at = (i["N"], i["C"] // c0, i["H"], i["W"], i["C"] % c0)
        stored = (size["N"], math.ceil(size["C"] / c0), size["H"], size["W"], c0)
    if not packs:
        return src[at].reshape(shape)
    y = np.zeros(stored, src.dtype)
    y[at] = src
    return y


def as_strided(x: np.ndarray, size: Any, stride: Any, storage_offset: int = 0) -> np.ndarray:
    return x.ravel()[storage_offset + np.tensordot(stride, np.indices(size), 1).astype(int)]


def strided_slice(x: np.ndarray, begin: Any, end: Any, strides: Any, **masks: int) -> np.ndarray:
    index: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        marked = {name.removesuffix("_mask") for name, bits in masks.items() if bits & 2**i}
        special = {"ellipsis": ..., "new_axis": None, "shrink_axis": start}
        span = slice(None if "begin" in marked else start, None if "end" in marked else stop, step)
        index.append(next((v for name, v in special.items() if name in marked), span))
    return x[tuple(index)]


def confusion_transpose_d(x: np.ndarray, perm: Any, shape: Any, transpose_first: bool) -> Any:
    return x.transpose(perm).reshape(shape) if transpose_first else x.reshape(shape).transpose(perm)


def chunk_cat(x: list[np.ndarray], dim: int, num_chunks: int) -> np.ndarray:
    def chunks(a: np.ndarray) -> np.ndarray:
        widths = np.zeros((a.ndim, 2), int)
        widths[dim, 1] = -a.shape[dim] % num_chunks
        parts = np.split(np.pad(a, widths), num_chunks, dim)
        return np.stack([p.reshape(*p.shape[:dim], math.prod(p.shape[dim:])) for p in parts], -2)

    return np.concatenate(list(map(chunks, x)), -1)


def unfold_grad(grad_output: np.ndarray, input_sizes: Any, dim: int, size: int, step: int) -> Any:
    require(input_sizes[dim] >= size == grad_output.shape[-1])
    y, dim = np.zeros(input_sizes, grad_output.dtype), dim % len(input_sizes)
    for i, window in enumerate(np.moveaxis(grad_output, dim, 0)):
        np.moveaxis(y, dim, -1)[..., i * step : i * step + size] += window
    return y


def _band(k: Any, rows: int, columns: int, align: str) -> tuple[Any, list[Any]]:
    """A band's packed shape, and for each diagonal its indices there and in the matrix."""
    low, high = np.broadcast_to(k, 2).tolist()
    require((low == 0 or low > -rows) and (high == 0 or high < columns))
    cells = [np.nonzero(np.eye(rows, columns, d, bool)) for d in range(high, low - 1, -1)]
    longest, places = max(len(i) for i, _ in cells), []
    for row, (i, j) in enumerate(cells):
        right = align.startswith("RIGHT") if high - row > 0 else align.endswith("RIGHT")
        along = np.arange(len(i)) + (longest - len(i)) * right
        places.append(((..., row, along) if low < high else (..., along), (..., i, j)))
    return (len(cells), longest) if low < high else (longest,), places


def matrix_set_diag(x: np.ndarray, diagonal: Any, k: Any = 0, align: str = "LEFT_LEFT") -> Any:
    shape, places = _band(k, x.shape[-2], x.shape[-1], align)
    require(diagonal.shape == x.shape[:-2] + shape)
    y = x.copy()
    for packed, cell in places:
        y[cell] = diagonal[packed]
    return y


def matrix_diag(
    x: np.ndarray,
    k: Any = 0,
    num_rows: int = -1,
    num_cols: int = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> np.ndarray:
    low, high = np.broadcast_to(k, 2).tolist()
    least = x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0)
    sides = [n if n >= 0 else m for n, m in zip((num_rows, num_cols), least, strict=True)]
    sides = [max(least)] * 2 if num_rows == num_cols == -1 else sides
    blank = np.full((*x.shape[: -1 - (low < high)], *sides), padding_value, x.dtype)
    return matrix_set_diag(blank, x, k, align)


def matrix_diag_part(
    x: np.ndarray, k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT"
) -> np.ndarray:
    shape, places = _band(k, x.shape[-2], x.shape[-1], align)
    y = np.full(x.shape[:-2] + shape, padding_value, x.dtype)
    for packed, cell in places:
        y[packed] = x[cell]
    return y


def diag_part(x: np.ndarray) -> np.ndarray:
    shape = x.shape[: x.ndim // 2]
    require(x.shape == shape + shape)
    return x[(*np.indices(shape), *np.indices(shape))]


def feeds_repeat(feeds: np.ndarray, feeds_repeat_times: Any, output_feeds_size: int) -> Any:
    y = np.zeros((output_feeds_size, *feeds.shape[1:]), feeds.dtype)
    repeated = np.repeat(feeds, feeds_repeat_times, 0)
    y[: len(repeated)] = repeated
    return y


def dynamic_partition(
    x: np.ndarray, partitions: Any, num_partitions: int = 1, size: Any = None, fill_value: Any = 0
) -> list[np.ndarray]:
    parts = [x[partitions == part] for part in range(num_partitions)]
    if size is None:
        return parts
    spare = np.full((size, *x.shape[partitions.ndim :]), fill_value, x.dtype)
    return [np.concatenate([part, spare])[:size] for part in parts]


def dynamic_stitch(indices: list[Any], x: list[np.ndarray], size: Any = None) -> np.ndarray:
    size = max(int(i.max(initial=-1)) for i in indices) + 1 if size is None else size
    y = np.zeros((size, *x[0].shape[indices[0].ndim :]), x[0].dtype)
    for index, rows in zip(indices, x, strict=True):
        for at, place in np.ndenumerate(index):
            if 0 <= place < size:
                y[place] = rows[at]
    return y


def sparse_reshape(indices: np.ndarray, shape: Any, new_shape: Any) -> tuple[Any, Any]:
    new = np.broadcast_to(0, shape).reshape(new_shape).shape
    found = np.unravel_index(np.ravel_multi_index(tuple(indices.T), shape), new)
    return np.stack(found, 1).astype(indices.dtype), np.array(new, indices.dtype)


def _of_rank(*tail: int, fixed: tuple[int, ...] = ()) -> tuple[Input]:
    return (Input(prepare=shaped(*tail, fixed=fixed)),)


def _four_batches(x: np.ndarray) -> np.ndarray:
    return x if x.ndim == 4 else np.resize(x, (4 * len(np.atleast_1d(x)), 2, 3, 2))


def _short_rows(x: np.ndarray) -> np.ndarray:
    """The result has the square of the last length."""
    return np.atleast_1d(x)[..., :259]


def _repeating(x: np.ndarray) -> np.ndarray:
    half = x.shape[: x.ndim // 2]
    return x if x.shape == 2 * half else np.resize(x, 2 * (min(len(x), 259),))


def _square(x: Any) -> Any:
    """A shard of a square matrix is not square, and nor is one with a symbolic number of rows."""
    oblong = x.ndim == 2 and x.shape[0] != x.shape[1]
    return x.__array_namespace__().concatenate([x, x])[: x.shape[1]] if oblong else x


def _layout(name: str, reference: Any, *examples: Any, **more: Any) -> OpInfo:
    return OpInfo(f"cann.{name}", reference=reference, examples=examples, elementwise=False, **more)


INFOS = [
    _layout("space_to_depth", space_to_depth, lambda f, x: f(x, 2), inputs=_of_rank(4, 6, 2)),
    _layout("depth_to_space", depth_to_space, lambda f, x: f(x, 2), inputs=_of_rank(2, 3, 8)),
    _layout(
        "space_to_batch",
        space_to_batch,
        lambda f, x: f(x, [[1, x.shape[1] % 2 + 1], [0, x.shape[2] % 2]], 2),
        inputs=_of_rank(2, 5, 2),
    ),
    _layout(
        "batch_to_space",
        batch_to_space,
        lambda f, x: f(x, [[1, 0], [0, 2]], 2),
        inputs=(Input(prepare=_four_batches),),
    ),
    _layout(
        "im2col",
        im2col,
        lambda f, x: f(x, (2, 3), strides=(1, 2), pads=1),
        inputs=_of_rank(2, 3, 5),
    ),
    _layout(
        "trans_data",
        trans_data,
        lambda f, x: f(x, "ND", "FRACTAL_NZ"),
        lambda f, x: f(x[:, None, None], "NHWC", "NC1HWC0_C0_4"),
    ),
    _layout(
        "as_strided",
        as_strided,
        lambda f, x: f(x, (x.shape[0], x.shape[1] - 2, 2), (x.shape[1], 1, 1), 1),
        inputs=_of_rank(5),
    ),
    _layout(
        "strided_slice",
        strided_slice,
        lambda f, x: f(x, [0, 0, -1], [0, 0, 0], [1, 1, -2], ellipsis_mask=1, new_axis_mask=2),
    ),
    _layout(
        "confusion_transpose_d",
        confusion_transpose_d,
        lambda f, x: f(x, (1, 0), (x.size,), True),
        inputs=_of_rank(5),
    ),
    _layout("chunk_cat", chunk_cat, lambda f, x, y: f([x, y], 0, 3), inputs=(Input(),) * 2),
    _layout(
        "unfold_grad",
        extended(unfold_grad),
        lambda f, x: f(x, (x.shape[0], 2 * x.shape[1] + x.shape[2] - 1), 1, x.shape[2], 2),
        inputs=_of_rank(4, 5),
        measure=Ulp(of_sizes(unfold_grad)),
        bounds=SUMS,
        flushes=True,
    ),
    _layout(
        "matrix_diag",
        matrix_diag,
        lambda f, x: f(x),
        lambda f, x: f(x, -1, padding_value=1),
        inputs=(Input(prepare=_short_rows),),
    ),
    _layout(
        "matrix_diag_part", matrix_diag_part, lambda f, x: f(x, (-1, 1)), inputs=_of_rank(3, 5)
    ),
    _layout(
        "matrix_set_diag",
        matrix_set_diag,
        lambda f, x, y: f(x, y[:, 0, : min(x.shape[1:])]),
        inputs=_of_rank(3, 5) * 2,
    ),
    _layout(
        "diag_part", diag_part, lambda f, x: f(_square(x)), inputs=(Input(prepare=_repeating),)
    ),
    _layout(
        "feeds_repeat",
        feeds_repeat,
        lambda f, x: f(x, cycle([2, 0, 1, 3, 1], x.shape[0]), 3 * x.shape[0] + 1),
    ),
    _layout(
        "dynamic_partition",
        dynamic_partition,
        lambda f, x: f(x, cycle([1, 0, 1, 2, 1], x.shape[0]), 3, size=x.shape[0])[1],
    ),
    _layout(
        "dynamic_stitch",
        dynamic_stitch,
        lambda f, x, y: f(
            [cycle([5, 0, 2, 0, 8], x.shape[0]), cycle([1, 7, 5], y.shape[0])], [x, y], size=9
        ),
        inputs=(Input(),) * 2,
    ),
    _layout(
        "sparse_reshape",
        sparse_reshape,
        lambda f, x: f(x, (12, 20, 30), (-1, 45))[0],
        inputs=(Input(0, 11, lambda x: shaped(3, fixed=[1])(x) % 12),),
    ),
]
