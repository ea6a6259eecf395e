"""A batch of small matrices as a grid of arrays, one for each entry.

JAX calls LAPACK once for each matrix, which for a small one costs far more than the arithmetic. An
algorithm that is unrolled over the grid is elementwise in the batch, so it can be vectorised.

But a loop of XLA's has one result, so it would store a grid's shared terms, or compute them again
for each entry. `unrolled` therefore gives every step a last axis along which nothing varies, and
only then selects an entry for each place on it. That makes one fusion. LLVM sees that the steps do
not vary, runs them once for each matrix, and vectorises across the batch.
"""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxops.core import compat
from jaxops.core.primitives import Kernel, is_single_device, over_leading_axes
from jaxops.kernels.fp.workarounds import depends_on, materialize

Grid = list[list[Array]]

LARGEST = 4
"""The most rows and columns for which a kernel is unrolled."""
LARGEST_FACTORED = 16 if compat.BARRIER_ENDS_A_FUSION else LARGEST
"""The most rows for which we beat LAPACK. The looped kernels need their steps to be stored."""
MANY = 64
"""The fewest matrices that repay the time which an unrolled kernel takes to compile."""
_WIDEST = 8  # the most entries that LLVM interleaves in a vectorised store


def is_small(a: Any) -> bool:
    """Whether a large batch of such matrices would be unrolled. No `vmap` changes that."""
    sides = a.shape[-2:]
    fits = len(sides) == 2 and all(isinstance(n, int) and 1 <= n <= LARGEST for n in sides)
    return fits and max(sides) > 1 and a.dtype in (jnp.float32, jnp.float64)


def is_factored(a: Any) -> bool:
    """Whether we would factor a large batch of such matrices, or solve with them."""
    n = a.shape[-1]
    fits = isinstance(n, int) and 1 < n <= LARGEST_FACTORED and a.shape[-2] == n
    return fits and a.dtype in (jnp.float32, jnp.float64)


def is_many(a: Any) -> bool:
    """Whether there are enough matrices. Every `vmap` is seen only when a program is lowered."""
    count = math.prod(a.shape[:-2])
    return isinstance(count, int) and count >= MANY


def kernel(name: str, plain: Kernel, fast: Kernel, **rules: Any) -> Kernel:
    """A primitive that is `fast` for many matrices on the CPU, and else `plain`.

    `rules` are keywords of `over_leading_axes`.
    """

    def cpu(*operands: Array, **params: Any) -> Any:
        count, systems = math.prod(operands[0].shape[:-2]), math.prod(batch_shape(operands))
        known = isinstance(count, int) and isinstance(systems, int)
        # LAPACK does well where one matrix serves many right-hand sides.
        gains = known and MANY <= count <= systems <= LARGEST**2 * count
        return (fast if gains else plain)(*operands, **params)

    return over_leading_axes(name, plain, cpu=cpu, **rules)


def split(a: Array) -> Grid:
    rows = [lax.index_in_dim(a, i, a.ndim - 2, keepdims=False) for i in range(a.shape[-2])]
    columns = range(a.shape[-1])
    return [[lax.index_in_dim(x, j, x.ndim - 1, keepdims=False) for j in columns] for x in rows]


def join(grid: Grid) -> Array:
    flat = jnp.stack([x for row in grid for x in row], axis=-1)
    return flat.reshape(*flat.shape[:-1], *_nesting(grid))


def transposed(grid: Grid) -> Grid:
    return [list(column) for column in zip(*grid, strict=True)]


def unrolled(function: Callable[..., Any]) -> Kernel:
    """`function` of grids, as a function of batches of matrices that broadcast.

    It returns a grid, a list of entries, one entry, or a tuple of those.
    """

    def on_arrays(*operands: Array, **params: Any) -> Any:
        batch = batch_shape(operands)
        if is_single_device(*operands):  # else a reshape might gather
            operands = tuple(flattened(x, batch) for x in operands)
        on_grids = jax.jit(functools.partial(function, **params))
        traced = on_grids.eval_shape(*(split(x) for x in _broadcast(operands)))
        results = []
        for i, result in enumerate(traced if isinstance(traced, tuple) else [traced]):

            def entries(*grids: Grid, i: int = i) -> list[Array]:
                found = on_grids(*grids)
                return jax.tree.leaves(found[i] if isinstance(found, tuple) else found)

            shape, label = _nesting(result), f"{function.__name__} {params} {i}"
            loops = functools.partial(_loops, entries, math.prod(shape), label)
            results.append(isolated(loops, operands).reshape(*batch, *shape))
        return results if isinstance(traced, tuple) else results[0]

    return on_arrays


def _loops(entries: Kernel, count: int, label: str, *operands: Array) -> Array:
    """The `count` entries along a last axis. Each loop writes as many as it can."""
    loops, batch, parts = -(-count // _WIDEST), batch_shape(operands), []
    for start, stop in itertools.pairwise(count * i // loops for i in range(loops + 1)):
        place = lax.broadcasted_iota("int32", (*batch, stop - start), len(batch))
        # If XLA shared a step between two loops, it would store it. So each has its own mask.
        salt = zlib.crc32(f"{label} {start}".encode()) % 2**20
        true = depends_on(sum((x[..., :1, 0] for x in operands), place + salt))
        grids = [split(x[..., None, :, :]) for x in operands]
        first, *others = entries(*jax.tree.map(functools.partial(_spread, true), grids))[start:stop]
        for i, entry in enumerate(others, 1):
            first = lax.select(place == i, entry, first)
        parts.append(first)
    return jnp.concatenate(parts, axis=-1)


def along_rows(function: Callable[[Grid, Grid], Grid], a: Array, b: Array, axis: int) -> Array:
    """`function` of the grid of `a` and of each vector along an axis of `b`, as a column.

    This is `unrolled` with the result's own axis as the one along which nothing varies, so the
    program does not grow with the number of vectors.
    """

    def loop(a: Array, b: Array) -> Array:
        shape = batch_shape((a, b)) + b.shape[-2:]
        place = lax.broadcasted_iota("int32", shape, axis % b.ndim)
        column = [[lax.slice_in_dim(b, i, i + 1, axis=axis)] for i in range(b.shape[axis])]
        true = depends_on(place + column[0][0] + a[..., :1, :1])
        grids = split(a[..., None, None, :, :]), column
        (first,), *others = function(*jax.tree.map(functools.partial(_spread, true), grids))
        for i, (entry,) in enumerate(others, 1):
            first = lax.select(place == i, entry, first)
        return first

    batch = batch_shape((a, b))
    operands = [flattened(x, batch) for x in (a, b)] if is_single_device(a, b) else [a, b]
    return isolated(loop, operands).reshape(*batch, *b.shape[-2:])


def _spread(true: Array, x: Array) -> Array:
    """A broadcast, which XLA cannot move past the steps that read it."""
    x = lax.broadcast_in_dim(x, true.shape, range(x.ndim))
    return lax.select(true, x, lax.full_like(x, 0))


def isolated(function: Kernel, operands: Sequence[Array]) -> Array:
    """A call that is fused with nothing else, since that would give its loops another shape."""
    if compat.BARRIER_ENDS_A_FUSION:
        return materialize(function(*map(materialize, operands)))
    always = jax.jit(function)  # so that it is traced once

    def never(*_: Array) -> Array:
        return jnp.zeros_like(always.eval_shape(*operands))

    return lax.cond(materialize(jnp.array(True)), always, never, *operands)


def batch_shape(operands: Sequence[Array]) -> tuple[int, ...]:
    return jnp.broadcast_shapes(*(x.shape[:-2] for x in operands))


def _broadcast(operands: Sequence[Array]) -> list[Array]:
    return [jnp.broadcast_to(x, batch_shape(operands) + x.shape[-2:]) for x in operands]


def flattened(x: Array, batch: tuple[int, ...]) -> Array:
    """With one axis for the batch, so that the loop to be vectorised is long."""
    if math.prod(x.shape[:-2]) != 1:
        x = jnp.broadcast_to(x, batch + x.shape[-2:])
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def _nesting(result: Any) -> tuple[int, ...]:
    return (len(result), *_nesting(result[0])) if isinstance(result, list) else ()
