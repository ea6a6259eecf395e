"""Ops that answer with indices or counts: point clouds, vector search and block LU."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.fused import times
from jaxops.ops.arguments import ArgumentError, as_size, canonical_dtype, check_choice
from jaxops.ops.cann.staging import (
    as_indices,
    check_axes,
    check_range,
    check_shape,
    staged,
    take_rows,
)
from jaxops.ops.dispatch import op
from jaxops.ops.promotion import promote


def _squared_distances(points: Array, centres: Array, steps: Any = None) -> Array:
    """From centres `[..., 3]` to points `[..., 3, N]`. Each step is rounded to the type `steps`."""

    def rounded(x: Array) -> Array:
        return x if steps is None else upcast_half(cast(x, steps))

    points, centres = upcast_half(points), upcast_half(centres)
    gaps = (rounded(centres[..., i, None] - points[..., i, :]) for i in range(3))
    x, y, z = (rounded(times(gap, gap)) for gap in gaps)
    return rounded(rounded(x + y) + z)


def _squared(name: str, radius: float, like: Array) -> Any:
    """A radius is rounded before it is squared, since CANN holds it in a float32."""
    if not radius >= 0:
        raise ArgumentError(f"{name} is {radius}. Give 0 or more.")
    with np.errstate(over="ignore"):
        return np.square(like.dtype.type(radius))


def _first_hits(hits: Array, sample_num: int) -> tuple[Array, Array]:
    """The first indices that are true, filled up with the very first, and whether any is."""
    count = as_size("sample_num", sample_num, 1)
    scores = jnp.pad(hits.astype(np.float32), [(0, 0)] * (hits.ndim - 1) + [(0, count)])
    found, index = lax.top_k(scores, count)  # of equals, it takes the first
    return jnp.where(found > 0, index, index[..., :1]), found[..., :1] > 0


@op(cann="ball_query", namespace="cann", takes=dtypes.FLOATS, operands=("xyz", "center_xyz"))
@staged("min_radius", "max_radius", "sample_num")
def ball_query(
    xyz: ArrayLike, center_xyz: ArrayLike, min_radius: float, max_radius: float, sample_num: int
) -> Array:
    """The first points of a cloud that lie within a distance of each centre, as in PointNet++.

    It holds the distance from every centre to every point of its cloud in memory.

    Args:
        xyz: The clouds, `[B, 3, N]`.
        center_xyz: The centres, `[M, B, 3]`.
        min_radius: The least distance. A point at the centre itself counts all the same.
        max_radius: The distance that a point has to be under.
        sample_num: How many points to find.

    Returns:
        int32 indices `[M, B, sample_num]`. The first fills any spare places, or 0 if there is none.

    Error: exact. Squared distances are rounded to float32 or wider before they are compared.

    >>> xyz = jnp.array([[[5.0, 1, 0], [0, 0, 1], [0, 0, 0]]])
    >>> jaxops.cann.ball_query(xyz, jnp.zeros((1, 1, 3)), 0, 2, 3)
    Array([[[1, 2, 1]]], dtype=int32)
    """
    check_axes("xyz", xyz, "B, 3, N")
    check_axes("center_xyz", center_xyz, "M, B, 3")
    check_shape("center_xyz", center_xyz, (jnp.shape(center_xyz)[0], *jnp.shape(xyz)[:2]))
    squares = _squared_distances(*promote(xyz, center_xyz))
    low = _squared("min_radius", min_radius, squares)
    high = _squared("max_radius", max_radius, squares)
    return _first_hits((squares == 0) | ((squares >= low) & (squares < high)), sample_num)[0]


@op(cann="stack_ball_query", namespace="cann", takes=dtypes.FLOATS, operands=("xyz", "center_xyz"))
def stack_ball_query(
    xyz: ArrayLike,
    center_xyz: ArrayLike,
    xyz_batch_cnt: ArrayLike,
    center_xyz_batch_cnt: ArrayLike,
    max_radius: float,
    sample_num: int,
) -> Array:
    """`ball_query` for clouds of different sizes, which lie end to end.

    It holds the distance from every centre to the points of all clouds in memory. As in CANN's
    kernel, float16 is measured in float16.

    Args:
        xyz: The points of every cloud, `[3, N]`, as CANN's kernel reads them.
        center_xyz: The centres of every cloud, `[M, 3]`.
        xyz_batch_cnt: How many points each cloud has. Any further points belong to none.
        center_xyz_batch_cnt: Likewise how many centres.
        max_radius: The distance that a point has to be under.
        sample_num: How many points to find.

    Returns:
        int32 indices `[M, sample_num]`, counted from the start of the centre's cloud. The first
        fills any spare places. A centre with no point has -1 and then zeros.

    Error: exact. Each step of a squared distance is rounded to float32 or wider. In float16 it is
    rounded to that, as in CANN's kernel, so a point 256 or more away is never found.

    >>> xyz = jnp.array([[5.0, 9, 1], [0, 0, 0], [0, 0, 0]])
    >>> jaxops.cann.stack_ball_query(xyz, jnp.zeros((2, 3)), [1, 2], [1, 1], 2, 2)
    Array([[-1,  0],
           [ 1,  1]], dtype=int32)
    """
    given = {"xyz_batch_cnt": xyz_batch_cnt, "center_xyz_batch_cnt": center_xyz_batch_cnt}
    counts = [as_indices(name, value) for name, value in given.items()]
    for name, value in zip(given, counts, strict=True):
        check_axes(name, value, "clouds")
        check_shape(name, value, counts[0].shape)
        check_range(name, value)
    return _stack_ball_query(center_xyz, xyz, counts, max_radius, sample_num)


@staged("radius", "sample_num")
def _stack_ball_query(centres: Any, xyz: Any, counts: Any, radius: float, sample_num: int) -> Array:
    check_axes("xyz", xyz, "3, N")
    check_axes("center_xyz", centres, "M, 3")
    sizes, centre_counts = (count.astype(np.int32) for count in counts)
    cloud = (jnp.arange(centres.shape[0])[:, None] >= jnp.cumsum(centre_counts)).sum(1)
    start, size = (take_rows(x, cloud)[:, None] for x in (jnp.cumsum(sizes) - sizes, sizes))
    within = jnp.arange(xyz.shape[1], dtype=np.int32) - start
    xyz, centres = promote(xyz, centres)
    squares = _squared_distances(xyz, centres, np.float16 if xyz.dtype == np.float16 else None)
    near = squares < _squared("max_radius", radius, squares)
    index, found = _first_hits(near & (within >= 0) & (within < size), sample_num)
    return jnp.where(found, index - start, -np.eye(1, sample_num, dtype=np.int32))


@op(
    cann="calc_buckets_limit_and_offset",
    namespace="cann",
    takes=("int32", "int64"),
    operands=("ivf_offset",),
)
def calc_buckets_limit_and_offset(
    bucket_list: ArrayLike, ivf_counts: ArrayLike, ivf_offset: ArrayLike, total_limit: int
) -> tuple[Array, Array]:
    """How many vectors to read from each chosen bucket of an index, and from where.

    Args:
        bucket_list: The numbers of the chosen buckets. A traced one that is not there is empty.
        ivf_counts: How many vectors each bucket of the index has.
        ivf_offset: Where each starts.
        total_limit: The most to read in all.

    Returns:
        The chosen counts, under the highest common cap that keeps to the limit, and their offsets.

    Error: exact.

    >>> counts, offsets = jnp.array([9, 1, 5]), jnp.array([0, 9, 10])
    >>> jaxops.cann.calc_buckets_limit_and_offset([2, 1, 0], counts, offsets, 8)
    (Array([3, 1, 3], dtype=int32), Array([10,  9,  0], dtype=int32))
    """
    given = {"bucket_list": bucket_list, "ivf_counts": ivf_counts, "ivf_offset": ivf_offset}
    chosen, counts, offsets = arrays = [as_indices(name, x) for name, x in given.items()]
    for name, x in zip(given, arrays, strict=True):
        check_axes(name, x, "buckets")
    check_shape("ivf_offset", offsets, counts.shape)
    check_range("bucket_list", chosen, counts.shape[0])
    if as_size("total_limit", total_limit) > np.iinfo(canonical_dtype(int)).max:
        raise OverflowError(f"total_limit is {total_limit}. Give less, or turn on x64.")
    return _limit_buckets(chosen, counts, offsets, total_limit)


@staged("limit")
def _limit_buckets(chosen: Any, counts: Any, offsets: Any, limit: int) -> tuple[Array, Array]:
    chosen = jnp.where(chosen < 0, counts.shape[0], chosen)
    wanted, starts = take_rows(counts, chosen), take_rows(offsets, chosen)
    if wanted.size == 0:
        return wanted, starts
    # The small buckets are read whole, until one is above an even share of what they leave.
    rising = jnp.sort(wanted).astype(int)
    shares = (limit - jnp.cumsum(rising) + rising) // (rising.size - jnp.arange(rising.size))
    over = rising > shares
    cap = jnp.where(over.any(), shares[over.argmax()], rising[-1])
    return jnp.minimum(wanted, cap.astype(wanted.dtype)), starts


@op(cann="case_condition", namespace="cann", takes=dtypes.INTEGERS)
@staged("algorithm")
def case_condition(x: ArrayLike, algorithm: str = "LU") -> Array:
    """What step `k` of a block LU factorisation does to block `(i, j)`.

    Args:
        x: `i`, `j` and `k`, in the last axis.
        algorithm: "LU", which is all that CANN has.

    Returns:
        An int32: 0 if `i >= k > j`, 1 for the pivot, 2 below it, 3 right of it, 4 if both exceed
        `k`, and 5 if `i < k`.

    Error: exact.

    >>> jaxops.cann.case_condition(jnp.array([2, 1, 1]))
    Array(2, dtype=int32)
    """
    check_choice("algorithm", algorithm, "LU")
    check_axes("x", x, "..., 3")
    i, j, k = jnp.moveaxis(x, -1, 0)
    active = 1 + (i > k).astype(np.int32) + 2 * (j > k).astype(np.int32)
    return jnp.where(i < k, 5, jnp.where(j < k, 0, active))
