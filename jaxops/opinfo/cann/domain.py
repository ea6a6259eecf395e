"""Samples, references and bounds of CANN's ops for particular models and searches."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops.opinfo.info import OpInfo, Ulp
from jaxops.opinfo.inputs import Input
from jaxops.opinfo.references import SUMS, as_float64, extended, in_float64
from jaxops.opinfo.shaping import cycle, require, shaped

_HALVES = {"float16": 0.51, "bfloat16": 0.51}


def segsum(x: np.ndarray) -> np.ndarray:
    y = np.zeros((*x.shape, x.shape[-1]), x.dtype)
    for j in range(x.shape[-1]):
        y[..., j, j] = 1
        y[..., j + 1 :, j] = np.exp(np.cumsum(x[..., j + 1 :], -1))
    return y


def sinkhorn(cost: np.ndarray, tol: float = 1e-4, max_iterations: int = 10_000) -> np.ndarray:
    if not cost.size:
        return cost
    weights, v = np.exp(cost), np.ones(cost.shape[1])
    for _ in range(max_iterations):
        u = 1 / (weights @ v + 1e-8) / cost.shape[0]
        old, v = v, 1 / (u @ weights + 1e-8) / cost.shape[1]
        if not np.abs(v - old).mean() > tol:
            break
    return weights * np.outer(u, v)


def affine_grid(theta: np.ndarray, size: Any, align_corners: bool = False) -> np.ndarray:
    def centres(n: int) -> np.ndarray:
        i = np.arange(n, dtype=theta.dtype)
        return 2 * i / (n - 1) - 1 if align_corners and n > 1 else (2 * i + 1) / n - 1

    axes = np.meshgrid(*map(centres, size[2:]), indexing="ij")
    points = np.stack([*axes[::-1], np.ones_like(axes[0])], -1)[..., None, :]
    terms = np.expand_dims(theta, tuple(range(1, len(size) - 1))) * points
    return terms.sum(-1, initial=-0.0)


def _row_sizes(theta: np.ndarray, size: Any, *_: Any) -> np.ndarray:
    return np.expand_dims(np.abs(theta).sum(-1), tuple(range(1, len(size) - 1)))


def add_lora(
    y: np.ndarray,
    x: np.ndarray,
    weightB: np.ndarray,
    indices: np.ndarray,
    weightA: Any = None,
    layer_idx: int = 0,
    scale: float = 1e-3,
    y_offset: int = 0,
    y_slice_size: int = -1,
) -> np.ndarray:
    require(y.ndim == x.ndim == 2 and layer_idx < weightB.shape[1])
    y = y.copy()
    for row, adapter in enumerate(indices.astype(int)):
        if 0 <= adapter < len(weightB):
            z = x[row] if weightA is None else weightA[adapter, layer_idx].astype(y.dtype) @ x[row]
            update = weightB[adapter, layer_idx].astype(y.dtype) @ z
            y[row, y_offset : y_offset + len(update)] += scale * update
    return y


def _lora_sizes(y: Any, x: Any, weightB: Any, indices: Any, weightA: Any, **more: Any) -> Any:
    return add_lora(abs(y), abs(x), abs(weightB), indices, abs(weightA), **more)


def _lora(f: Callable[..., Any], y: Any, x: Any, b: Any) -> Any:
    """`A` is the other layer's `B`, transposed."""
    indices = cycle([1, 0, -1, 1, 2], y.shape[0])
    return f(y, x, b, indices, b[:, ::-1].swapaxes(2, 3), layer_idx=1, scale=0.25)


def _matrix(x: np.ndarray) -> np.ndarray:
    return x.reshape(math.prod(x.shape[:-1]), math.prod(x.shape[-1:]))


def _adapters(x: np.ndarray) -> np.ndarray:
    if x.ndim == 4 and x.shape[1] > 1:
        return x
    rows, columns = _matrix(x).shape
    return np.resize(x, (rows, 2, columns, 3))


def transform_bias_rescale_qkv(qkv: np.ndarray, qkv_bias: Any, num_heads: int) -> Any:
    q, k, v = (
        np.stack(np.split(part, num_heads, -1), 1) for part in np.split(qkv + qkv_bias, 3, -1)
    )
    return q / np.sqrt(q.dtype.type(q.shape[-1])), k, v


def _qkv(f: Callable[..., Any], x: Any) -> Any:
    results = f(x, cycle([0.5, -3, 1.25, 0, 7], x.shape[-1], x.dtype), 2)
    return results[0].__array_namespace__().stack(results)


def ada_cast(x: np.ndarray, pixel: int = 65535) -> np.ndarray:
    scaled = x.astype(np.float32) * np.reciprocal(np.float32(pixel))
    return np.clip(scaled, -65504, 65504).astype(np.float16)


def stride_add(
    x1: np.ndarray, x2: np.ndarray, x1_c1_offset: int, x2_c1_offset: int, c1_len: int
) -> np.ndarray:
    require(x1_c1_offset + c1_len <= x1.shape[1] and x2_c1_offset + c1_len <= x2.shape[1])
    blocks = np.arange(c1_len)
    return in_float64(np.add)(x1[:, x1_c1_offset + blocks], x2[:, x2_c1_offset + blocks])


def _squares(points: np.ndarray, centre: np.ndarray, work: Any) -> np.ndarray:
    x, y, z = (points.astype(work) - centre.astype(work)[:, None]) ** 2
    return as_float64(x + y + z)


def _filled(hits: np.ndarray, count: int) -> list[int]:
    found = np.flatnonzero(hits).tolist()
    return (found + found[:1] * count)[:count]


def ball_query(
    xyz: np.ndarray, center_xyz: np.ndarray, min_radius: float, max_radius: float, sample_num: int
) -> np.ndarray:
    y = np.zeros((*center_xyz.shape[:2], sample_num), np.int32)
    for m, b in np.ndindex(y.shape[:2]):
        d = _squares(xyz[b], center_xyz[m, b], np.promote_types(xyz.dtype, np.float32))
        y[m, b] = _filled((d == 0) | ((min_radius**2 <= d) & (d < max_radius**2)), sample_num) or 0
    return y


def stack_ball_query(
    xyz: np.ndarray,
    center_xyz: np.ndarray,
    xyz_batch_cnt: Any,
    center_xyz_batch_cnt: Any,
    max_radius: float,
    sample_num: int,
) -> np.ndarray:
    work = xyz.dtype if xyz.dtype.kind == "f" else np.float32
    clouds = np.split(xyz, np.cumsum(xyz_batch_cnt), 1)
    y = np.zeros((len(center_xyz), sample_num), np.int32)
    y[:, 0] = -1
    for m, b in enumerate(np.repeat(np.arange(len(xyz_batch_cnt)), center_xyz_batch_cnt)):
        near = _squares(clouds[b], center_xyz[m], work) < max_radius**2
        y[m] = _filled(near, sample_num) or y[m]
    return y


def _points(*tail: int, axis: int) -> Input:
    """On a grid of quarters, so that no rounding decides whether a point is inside."""

    def prepare(x: np.ndarray) -> np.ndarray:
        x = shaped(*tail, fixed=[axis])(x[:4096] if x.ndim else x)
        with np.errstate(all="ignore"):
            return (np.rint(4 * np.clip(as_float64(x), -64, 64)) / 4).astype(x.dtype)

    return Input(-2, 2, prepare)


def _halves(n: Any) -> Any:
    return (np if isinstance(n, int) else jnp).array([n // 2, n - n // 2], np.int32)


def coalesce_sparse(indices: np.ndarray, values: np.ndarray, size: Any = None) -> tuple[Any, Any]:
    distinct, entry = np.unique(indices.astype(np.int32), axis=0, return_inverse=True)
    size = len(distinct) if size is None else size
    sums = np.zeros((size + len(distinct), *values.shape[1:]), values.dtype)
    np.add.at(sums, entry.ravel(), values)
    return np.pad(distinct, [(0, size), (0, 0)])[:size], sums[:size]


def _coalesced(f: Callable[..., Any], x: Any) -> Any:
    count = x.shape[0]
    return f(cycle([2, 0, 0, 3, 2, 0, 0, 1, 1, 7], 2 * count).reshape(count, 2), x, size=5)[1]


def calc_buckets_limit_and_offset(
    bucket_list: np.ndarray, ivf_counts: np.ndarray, ivf_offset: np.ndarray, total_limit: int
) -> tuple[Any, Any]:
    counts = ivf_counts[bucket_list]
    caps = range(int(counts.max(initial=0)), -1, -1)
    cap = next(cap for cap in caps if np.minimum(counts, cap).sum() <= total_limit)
    return np.minimum(counts, cap), ivf_offset[bucket_list]


def case_condition(x: np.ndarray, algorithm: str = "LU") -> np.ndarray:
    i, j, k = np.moveaxis(x, -1, 0)
    cases = [(i >= k) & (j < k), (i == k) & (j == k), (i > k) & (j == k), (i == k) & (j > k)]
    return np.select([*cases, (i > k) & (j > k)], range(5), 5).astype(np.int32)


def _logits(x: np.ndarray) -> np.ndarray:
    """Beyond these, the iteration may not settle."""
    return np.clip(np.nan_to_num(as_float64(_matrix(x))), -4, 4).astype(x.dtype)


def _vector(x: np.ndarray) -> np.ndarray:
    return np.resize(x, max(x.size, 4)) % 100


def _int32(_: np.dtype) -> np.dtype:
    return np.dtype(np.int32)


INFOS = [
    OpInfo(
        "cann.segsum",
        reference=extended(segsum),
        bounds=_HALVES | {"float32": 0.51, "float64": 256},
        inputs=(Input(-1, 0, lambda x: np.atleast_1d(x)[..., :259]),),
        elementwise=False,
    ),
    OpInfo(
        "cann.sinkhorn",
        reference=extended(sinkhorn),
        bounds=_HALVES | {"float32": 0.51, "float64": 64},
        inputs=(Input(-1, 1, _logits, special=False),),
        elementwise=False,
    ),
    OpInfo(
        "cann.affine_grid",
        reference=extended(affine_grid),
        measure=Ulp(_row_sizes),
        bounds=_HALVES | {"float32": 5, "float64": 5},
        flushes=True,
        inputs=(Input(-2, 2, shaped(2, 3, fixed=[1, 2])),),
        examples=(lambda f, x: f(x, (x.shape[0], 1, 3, 4)),),
        elementwise=False,
    ),
    OpInfo(
        "cann.add_lora",
        reference=extended(add_lora),
        measure=Ulp(_lora_sizes),
        bounds=SUMS,
        flushes=True,
        inputs=(Input(-1, 1, _matrix), Input(-1, 1, _matrix), Input(-1, 1, _adapters)),
        examples=(_lora,),
        elementwise=False,
    ),
    OpInfo(
        "cann.transform_bias_rescale_qkv",
        reference=extended(transform_bias_rescale_qkv),
        bounds=_HALVES | {"float32": 3, "float64": 3},
        flushes=True,
        inputs=(Input(prepare=shaped(2, 18)),),
        examples=(_qkv,),
        elementwise=False,
    ),
    OpInfo(
        "cann.ada_cast",
        reference=ada_cast,
        result=lambda _: np.dtype(np.float16),
        inputs=(Input(0, 65535),),
        examples=(lambda f, x: f(x), lambda f, x: f(x, pixel=1023)),
    ),
    OpInfo(
        "cann.stride_add",
        reference=stride_add,
        flushes=True,
        inputs=(Input(prepare=shaped(3, 1, 2, 16)),) * 2,
        examples=(lambda f, x, y: f(x, y, 1, 0, 2),),
        elementwise=False,
    ),
    OpInfo(
        "cann.ball_query",
        reference=ball_query,
        result=_int32,
        inputs=(_points(3, 11, axis=1), _points(2, 3, axis=2)),
        examples=(lambda f, x, centres: f(x, centres.swapaxes(0, 1), 0.5, 2.5, 4),),
        elementwise=False,
    ),
    OpInfo(
        "cann.stack_ball_query",
        reference=stack_ball_query,
        result=_int32,
        inputs=(_points(3, axis=1),) * 2,
        examples=(lambda f, x, c: f(x.T, c, _halves(x.shape[0]), _halves(c.shape[0]), 2.5, 3),),
        elementwise=False,
    ),
    OpInfo(
        "cann.coalesce_sparse",
        reference=lambda i, x, **more: extended(lambda x: coalesce_sparse(i, x, **more))(x),
        measure=Ulp(lambda i, x, **more: coalesce_sparse(i, abs(x), **more)),
        bounds=SUMS,
        flushes=True,
        examples=(_coalesced,),
        elementwise=False,
    ),
    OpInfo(
        "cann.calc_buckets_limit_and_offset",
        reference=calc_buckets_limit_and_offset,
        inputs=(Input(0, 99, _vector),),
        examples=(lambda f, x: f(cycle([3, 0, 2], 3), x, 7 * x, 100)[0],),
        elementwise=False,
    ),
    OpInfo(
        "cann.case_condition",
        reference=case_condition,
        result=_int32,
        inputs=(Input(0, 2, lambda x: x if x.shape == (3,) else shaped(3, fixed=[1])(x)),),
        elementwise=False,
    ),
]
