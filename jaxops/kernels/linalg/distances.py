"""Distances between all pairs of points, in float32 or wider.

They are summed from the differences, since `|x|**2 + |y|**2 - 2 x.y` cancels for near points. A
loop takes a few coordinates at a time, so neither they nor their derivatives hold `n * m * d`
numbers.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.core.primitives import is_single_device, over_leading_axes
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import LARGE, reduce_max
from jaxops.kernels.reductions.norms import partials, raised
from jaxops.kernels.reductions.overflow import finite_multiple

Term = Callable[..., Array]
Fold = Callable[..., Array]

_STORED = 2**16  # how many differences a turn of the loop may always store
_FEW = 8  # and how many times the size of the operands
_UNROLLED = 16  # how many coordinates the CPU adds in one pass over the result
_LONG = 1024  # from this many coordinates on, the CPU adds those passes up in float64


def _in_chunks(step: Callable[..., Array], total: Array, width: Any, *points: Array) -> Array:
    """`total = step(total, *chunks)`, where a chunk is `width` coordinates of each point."""
    if width == points[0].shape[-1]:
        return step(total, *points)
    return lax.scan(lambda t, xs: (step(t, *xs), None), total, [_chunks(x, width) for x in points])[
        0
    ]


def _chunks(x: Array, width: int) -> Array:
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % width)])
    return jnp.moveaxis(x.reshape(*x.shape[:-1], x.shape[-1] // width, width), -2, 0)


def _even_split(d: int, most: int) -> int:
    """The width of the fewest chunks, so that few coordinates are padding."""
    return math.ceil(d / math.ceil(d / most))


def _width(x: Array, y: Array) -> int:
    """Of a chunk whose differences may be stored."""
    pairs, d = math.prod(_result_shape(x, y)), x.shape[-1]
    if not (isinstance(pairs, int) and isinstance(d, int) and pairs and d):
        return 1
    most = max(_STORED, _FEW * (x.size + y.size)) // pairs
    return _even_split(d, most) if most >= min(d, 64) else 1  # short rows vectorise badly


def _result_shape(x: Array, y: Array) -> tuple[int, ...]:
    return (*jnp.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-2])


def _differences(x: Array, y: Array) -> Array:
    return x[..., :, None, :] - y[..., None, :, :]


def _zeros(x: Array, y: Array) -> Array:
    """With the type of the distances, over a mesh too."""
    return jnp.zeros_like(_differences(x, y).sum(-1))


def _fold(term: Term, x: Array, y: Array, *of_pairs: Array, largest: bool = False) -> Array:
    """The sum or the largest of `term(difference, *of_pairs)`, which must be zero for zero."""

    def step(total: Array, x: Array, y: Array) -> Array:
        terms = term(_differences(x, y), *(v[..., None] for v in of_pairs))
        return jnp.maximum(total, terms.max(-1)) if largest else total + terms.sum(-1)

    return _in_chunks(step, _zeros(x, y), _width(x, y), x, y)


def _fold_unrolled(
    term: Term, x: Array, y: Array, *of_pairs: Array, largest: bool = False
) -> Array:
    """`_fold` for the CPU, which fuses and vectorises slices that are added, and no reduction."""
    combine, d = jnp.maximum if largest else jnp.add, x.shape[-1]

    def step(total: Array, chunks: list[Array]) -> tuple[Array, None]:
        terms = (
            term(a[..., None] - b[..., None, :], *of_pairs) for a, b in zip(*chunks, strict=True)
        )
        return combine(total, functools.reduce(combine, terms)), None

    total = _zeros(x, y).astype(np.float64 if d >= _LONG else x.dtype)
    chunks = [jnp.moveaxis(_chunks(v, _even_split(d, _UNROLLED)), -1, 1) for v in (x, y)]
    return lax.scan(step, total, chunks)[0].astype(x.dtype)


def _direct(fold: Fold, x: Array, y: Array, p: float) -> Array:
    if p == 0:  # a NaN stays one
        return fold(lambda d: abs(jnp.sign(d)), x, y)
    if p == math.inf:
        return fold(abs, x, y, largest=True)
    return raised(fold(lambda d: raised(d if p == 2 else abs(d), p), x, y), 1 / p)


def _scaled(fold: Fold, x: Array, y: Array, p: float) -> Array:
    """Each pair's differences are divided by their largest, so that no power leaves the range."""
    if not 1 < p < math.inf:
        return _direct(fold, x, y, p)
    size = fold(abs, x, y, largest=True)
    usual = (size > 0) & (size < np.inf)
    # XLA multiplies by the reciprocal, which for the largest sizes would be subnormal.
    shrink = materialize(jnp.where(size > 4, 0.25, 1).astype(x.dtype))
    unit = jnp.where(usual, size * shrink, 1)
    total = fold(lambda d, shrink, unit: raised(abs(d) * shrink / unit, p), x, y, shrink, unit)
    return jnp.where(usual, size * raised(total, 1 / p), size)


def _squares_fit(x: Array) -> Array:
    """Whether no difference of such numbers has a square that is subnormal or near overflow."""
    info, size = jnp.finfo(x.dtype), abs(x)
    least, most = float(info.tiny) ** 0.5 / float(info.eps), float(info.max * info.eps**2) ** 0.5
    fits = (size < most) & ((size >= least) | (size == 0))
    return reduce_max((~fits).astype(np.int32), tuple(range(x.ndim))) == 0


def _plain(x: Array, y: Array, *, p: float) -> Array:
    return _scaled(_fold, x, y, p)


def _cpu(x: Array, y: Array, *, p: float) -> Array:
    if not is_single_device(x, y) or math.prod(_result_shape(x, y)) * x.shape[-1] < LARGE:
        return _plain(x, y, p=p)
    if y.shape[-2] < min(x.shape[-2], _UNROLLED):  # the last axis is the one that is vectorised
        return _cpu(y, x, p=p).mT
    fold = _fold_unrolled if y.shape[-2] >= _UNROLLED else _fold
    direct, scaled = (functools.partial(form, fold, p=p) for form in (_direct, _scaled))
    return (
        lax.cond(_squares_fit(x) & _squares_fit(y), direct, scaled, x, y)
        if p == 2
        else scaled(x, y)
    )


def _jvp(operands: Any, tangents: Any, *, p: float) -> tuple[Array, Array]:
    distances = cdist(*operands, p=p)
    if p == 0:
        return distances, jnp.zeros_like(distances)
    lengths, shrink = (v[..., None] for v in _finite_distances(distances, *operands, p=p))
    given = [(i, dx) for i, dx in enumerate(tangents) if dx is not None]

    @jax.checkpoint  # or the reverse mode would store the partials of every turn
    def step(total: Array, x: Array, y: Array, *chunks: Array) -> Array:
        moves = [
            -dx[..., None, :, :] if i else dx[..., None, :]
            for (i, _), dx in zip(given, chunks, strict=True)
        ]
        differences = x[..., :, None, :] * shrink - y[..., None, :, :] * shrink
        return total + (partials(differences, lengths, p) * functools.reduce(jnp.add, moves)).sum(
            -1
        )

    def linear(*moves: Array) -> Array:
        return _in_chunks(step, _zeros(*operands), _width(*operands), *operands, *moves)

    # It is its own derivative, but JAX 0.8 transposes only a `scan` that `jvp` has made.
    return distances, jax.jvp(linear, [operands[i] for i, _ in given], [dx for _, dx in given])[1]


_finite_distances = finite_multiple("cdist", _plain)
cdist = over_leading_axes("cdist", _plain, cpu=_cpu, jvp=_jvp)
"""Of `(..., n, d)` and `(..., m, d)`, in the norm `p`."""


def above_diagonal(square: Array) -> Array:
    """The entries above the diagonal, row by row. `jnp.triu_indices` searches a mask for them."""
    n = square.shape[-1]
    count = jax.core.max_dim(n * (n - 1) // 2, 0)  # which a symbolic size needs to be told
    # From the end, the rows have 1, 2, 3, ... entries. The root may be one row off.
    place = lax.rev(lax.iota(np.uint32, count), (0,))
    row = jnp.sqrt(2 * place.astype(np.float32) + 0.25).astype(np.uint32)
    row -= (row * (row + 1) // 2 > place).astype(np.uint32)
    last = jnp.asarray(n).astype(np.uint32) - 1
    indices = ..., last - 1 - row, last - (place - row * (row + 1) // 2)
    return square.at[indices].get(mode="promise_in_bounds", unique_indices=True)
