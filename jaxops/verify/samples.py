"""Operands that probe an op: special values, every exponent, and its ordinary range."""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxops import dtypes
from jaxops.ops.record import Interval, Op


def special_values(dtype: Any) -> np.ndarray:
    dtype = jnp.dtype(dtype)
    match dtypes.kind(dtype):
        case "bool":
            return np.array([False, True])
        case "integer":
            low, high = int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max)
            values = [low, low + 1, -2, -1, 0, 1, 2, 3, high - 1, high]
            return np.array([v for v in values if v >= low], dtype)
        case "complex":
            # The signs of zeros and the non-finite values of each op have tests of their own.
            parts = [p for p in special_values(jnp.finfo(dtype).dtype) if np.isfinite(p)]
            return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    info = jnp.finfo(dtype)
    least, tiny = float(info.smallest_subnormal), float(info.tiny)
    sizes = [0, least, tiny - least, tiny, 0.5, 1, 2, 3, float(info.max), np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def spread(dtype: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Values spread evenly by bit pattern, so over all exponents."""
    dtype = jnp.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    if dtype.kind in "iu":
        return values
    with np.errstate(invalid="ignore"):  # a signalling NaN is beyond the contract
        return np.where(np.isfinite(values), values, np.ones((), dtype))


def ordinary(interval: Interval, dtype: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Values spread evenly over an interval."""
    dtype = jnp.dtype(dtype)
    real, imag = rng.uniform(*interval, (2, count))
    if dtype.kind == "b":
        return real > np.mean(interval)
    if dtype.kind in "iu":
        return np.clip(np.rint(real), jnp.iinfo(dtype).min, jnp.iinfo(dtype).max).astype(dtype)
    return (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)


def operands(op: Op, dtype: Any, count: int, seed: int = 0) -> list[np.ndarray]:
    """One flat array for each operand of `op`, with about `count` elements of each sort."""
    rng = np.random.default_rng(seed)
    special = special_values(dtype)
    pairings = special.size**op.arity  # 47 million for three complex operands, so not listed
    kept = rng.choice(pairings, min(pairings, max(count, 500)), replace=False)
    grid = np.unravel_index(kept, [special.size] * op.arity) if op.arity else ()
    shared = spread(dtype, count // 8, rng)  # equal operands, which chance would never give
    return [
        np.concatenate(
            [special[at], shared, spread(dtype, count, rng), ordinary(interval, dtype, count, rng)]
        )
        for at, interval in zip(grid, op.domain, strict=True)
    ]


def accumulates(op: Op) -> bool:
    """Whether `op` rounds as it combines many elements, so that their order decides an overflow."""
    return not op.elementwise and bool(op.ulp)


def batches(op: Op, dtype: Any, count: int) -> list[list[np.ndarray]]:
    """Sets of operands, all of one shape so that one compiled call takes them.

    An op that is not elementwise gets matrices, with one sort of value in each: a single NaN
    would hide everything else from a reduction.
    """
    if op.elementwise:
        return [operands(op, dtype, count)]
    rng, columns = np.random.default_rng(0), 6
    shape = (2 * max(2, min(count, 1000) // 100), columns)
    size, special = shape[0] * columns, special_values(dtype)
    if accumulates(op):
        special = special[is_tame(special)]
    numbers = special[special == special]

    def usual(interval: Interval) -> np.ndarray:
        return ordinary(interval, dtype, size, rng)

    sorts = [
        usual,
        lambda i: rng.choice(usual(i)[:4], size),  # ties
        lambda i: np.where(rng.random(size) < 0.05, rng.choice(special, size), usual(i)),
        lambda _: rng.choice(special, size),
        lambda _: rng.choice(numbers, size),
    ]
    if not accumulates(op):
        least = numbers[np.abs(numbers) < 0.25]
        sorts += [lambda _: spread(dtype, size, rng), lambda _: rng.choice(least, size)]
    return [[draw(interval).reshape(shape) for interval in op.domain] for draw in sorts]


def is_tame(x: np.ndarray) -> np.ndarray:
    """Where `x` is of no size that would make a short sum or product overflow or underflow."""
    if x.dtype.kind == "c":
        return is_tame(x.real) & is_tame(x.imag)
    size = np.abs(x.astype(np.float64))
    return (size == 0) | ~np.isfinite(size) | ((size > 2**-6) & (size < 2**6))
