"""Products of small matrices, for derivatives. XLA makes a library call for each in a batch."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxops.core.primitives import over_leading_axes
from jaxops.kernels.linalg import elimination
from jaxops.kernels.linalg.entries import Grid, is_many, is_small, transposed, unrolled
from jaxops.kernels.reductions.axes import unsigned_zeros


def matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """`a @ b` at full precision, for arrays of one rank and dtype."""
    return _matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def multiply_adds(a: Array, b: Array, dimension_numbers: Any) -> Array:
    """As `lax.dot_general`, with a term for each place along the contracted axes."""
    summed, batch = dimension_numbers
    free = [
        [i for i in range(x.ndim) if i not in (*s, *t)]
        for x, s, t in zip((a, b), summed, batch, strict=True)
    ]
    shape = [a.shape[i] for i in (*batch[0], *free[0])] + [b.shape[i] for i in free[1]]

    def factors(x: Array, side: int) -> Iterator[Array]:
        first = len(batch[0]) + side * len(free[0])
        places = [*range(len(batch[0])), *range(first, first + len(free[side]))]
        x = lax.transpose(x, (*summed[side], *batch[side], *free[side]))
        x = lax.collapse(x, 0, len(summed[side]))
        for k in range(len(x)):
            yield lax.broadcast_in_dim(lax.index_in_dim(x, k, keepdims=False), shape, places)

    c = functools.reduce(lax.add, map(lax.mul, factors(a, 0), factors(b, 1)))
    return unsigned_zeros(c)


def _plain(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return jnp.matmul(a.mT if transpose_a else a, b.mT if transpose_b else b, precision="highest")


@unrolled
def _product(a: Grid, b: Grid, *, transpose_a: bool, transpose_b: bool) -> Grid:
    return elimination.product(
        transposed(a) if transpose_a else a, transposed(b) if transpose_b else b
    )


def _cpu(a: Array, b: Array, **params: bool) -> Array:
    if a.shape[-2 if params["transpose_a"] else -1] == 1:  # which XLA can fuse with its users
        return (a.mT if params["transpose_a"] else a) * (b.mT if params["transpose_b"] else b)
    gains = is_small(a) and is_small(b) and (is_many(a) or is_many(b))
    return (_product if gains else _plain)(a, b, **params)


def _jvp(operands: Any, tangents: Any, **params: bool) -> tuple[Array, Array]:
    (a, b), (da, db) = operands, tangents
    terms = [
        _matmul(x, y, **params) for x, y in ((da, b), (a, db)) if x is not None and y is not None
    ]
    return _matmul(a, b, **params), functools.reduce(operator.add, terms)


def _transpose(dc: Array, a: Any, b: Any, *, transpose_a: bool, transpose_b: bool) -> Array:
    if a is None and transpose_a:
        return matmul(b, dc, transpose_a=transpose_b, transpose_b=True)
    if a is None:
        return matmul(dc, b, transpose_b=not transpose_b)
    if transpose_b:
        return matmul(dc, a, transpose_a=True, transpose_b=transpose_a)
    return matmul(a, dc, transpose_a=not transpose_a)


_matmul = over_leading_axes("small_matmul", _plain, cpu=_cpu, jvp=_jvp, transpose=_transpose)
