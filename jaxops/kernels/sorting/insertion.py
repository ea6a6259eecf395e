"""The places of the few greatest elements of each row, without branches, for one CPU device.

An element and its index make one integer score, so that there are no ties. The `k` best lie in the
`k` groups that have the best maxima, and those groups are found in the same way.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.fp.keys import total_order
from jaxops.kernels.fp.workarounds import materialize

DTYPES = ("float32", "bfloat16", "float16", "int32")
LONGEST = 2**30
FEW, MOST = 16, 48
"""The greatest `k` for short rows and for long ones. The work grows with its square."""
_LEAST = 2**15
_GROUP = 8
_RUNS = np.arange(_GROUP, dtype=np.int32)[None, :, None, None]
_LOWEST, _HIGHEST, _LAST = np.iinfo(np.int64).min, np.iinfo(np.int64).max, 2**31 - 1


def beats_a_heap(shape: Sequence[int], k: int, axis: int) -> bool:
    size, length = math.prod(shape), shape[axis]
    many_rows = k <= FEW and length >= 4 * k and size >= 32 * length
    fits = 0 < k <= MOST and size >= _LEAST and length < LONGEST
    return fits and (many_rows or length >= 12 * k * k)


def places(x: Array, k: int, axis: int) -> Array:
    """The indices of the `k` greatest, in order."""
    before, after = x.shape[: axis % x.ndim], x.shape[axis % x.ndim + 1 :]
    with jax.enable_x64():
        index = _index(_best(x.reshape(math.prod(before), x.shape[axis], -1), k))
    return index.reshape(*before, k, *after)


def _score(x: Array, index: Array) -> Array:
    """As for `lax.top_k`, floats are ordered by their bits, and the first of equals is best."""
    key = x if x.dtype == np.int32 else total_order(x)
    return key.astype(np.int64) << 32 | (_LAST - index).astype(np.int64)


def _index(score: Array) -> Array:
    return _LAST - score.astype(np.int32)


def _best(rows: Array, k: int) -> Array:
    """The `k` best scores of each row, in order. Rows run along the middle one of three axes.

    The row is cut into `_GROUP` equal runs, and a group has one element from each. The runs of
    each round divide those of the last, so a winner's index gives its group in every round.
    """
    length, widths = rows.shape[1], [rows.shape[1]]
    while widths[-1] > 2 * _GROUP * k:
        widths.append(-(-widths[-1] // _GROUP))
    widths = [widths[-1] * _GROUP**i for i in reversed(range(len(widths)))]
    tables = [_score(rows, lax.iota(np.int32, length)[None, :, None])]
    for width in widths[1:]:
        table = _padded(tables[-1], _GROUP * width)
        tables.append(materialize(functools.reduce(lax.max, lax.split(table, [width] * _GROUP, 1))))
    best = _inserted(tables.pop(), k)
    for width in reversed(widths[1:]):
        index = lax.rem(_index(best), np.int32(width))[:, None] + width * _RUNS
        index = index.reshape(len(rows), -1, rows.shape[2])
        table, inside = tables.pop(), lax.min(index, np.int32(length - 1))
        scores = _take(table, index) if tables else _score(_take(rows, inside), index)
        best = _inserted(jnp.where(index < length, scores, _LOWEST), k)
    return best


def _padded(scores: Array, width: int) -> Array:
    return lax.pad(scores, _LOWEST, [(0, 0, 0), (0, width - scores.shape[1], 0), (0, 0, 0)])


def _inserted(scores: Array, k: int) -> Array:
    """Each score in turn is inserted into the sorted best of its row, in all rows at once."""

    def insert(best: Array, score: Array) -> tuple[Array, None]:
        above = lax.pad(best, _HIGHEST, [(1, -1, 0), (0, 0, 0)])
        return materialize(lax.max(best, lax.min(above, score[None]))), None

    # Two steps of a loop write to each other's arrays, where one would need a copy.
    steps = scores.swapaxes(0, 1).reshape(scores.shape[1], -1)
    best = lax.scan(insert, jnp.full((k, steps.shape[1]), _LOWEST), steps, unroll=2)[0]
    return best.reshape(k, len(scores), -1).swapaxes(0, 1)


def _take(rows: Array, index: Array) -> Array:
    return jnp.take_along_axis(rows, index, 1, mode="promise_in_bounds")
