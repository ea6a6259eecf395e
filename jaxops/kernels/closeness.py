"""Whether two arrays agree: within a tolerance, or bit for bit."""

import functools
import operator
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.kernels.bits import cast, scale_up, to_bits
from jaxops.kernels.masks import every
from jaxops.kernels.pairs import exact_sum
from jaxops.kernels.primitive import elementwise


def split_tolerance(tolerance: ArrayLike) -> np.ndarray:
    """Three float32s that sum to a float64, which gets it past JAX with x64 off."""
    rest, pieces = np.asarray(tolerance, np.float64), []
    with np.errstate(all="ignore"):
        for _ in range(3):
            pieces.append(rest.astype(np.float32))
            rest = np.where(np.isinf(pieces[-1]), 0, rest - pieces[-1])
    return np.stack(pieces)


def isclose(a: Array, b: Array, rtol: Sequence[Array], atol: Sequence[Array]) -> Array:
    """`a == b`, or `abs(a - b) <= atol + rtol * abs(b)` for finite operands.

    The operands are integers of any types, or share an inexact one. A tolerance is a sum of pieces.
    """
    return _isclose(a, b, *rtol, *atol, pieces=len(rtol))


def _judge(widest: type, a: Array, b: Array, *tolerances: Array, pieces: int) -> Array:
    """The verdict, in floats no wider than `widest` unless the operands are."""
    inexact = jnp.issubdtype(a.dtype, jnp.inexact)
    bits = jnp.finfo(a.dtype).bits if inexact else 8 * max(a.dtype.itemsize, b.dtype.itemsize)
    # float32 is judged in float32, as NumPy does. In float64 it would take twice the time.
    work = np.float64 if bits == 64 else np.float32 if a.dtype == np.float32 else widest
    rtol, atol = (
        functools.reduce(operator.add, [cast(piece, work) for piece in tolerance])
        if work == np.float64
        else cast(tolerance[0], work)
        for tolerance in (tolerances[:pieces], tolerances[pieces:])
    )
    if not inexact:
        return _integers_close(a, b, rtol, atol)

    def verdict(lift: bool) -> Array:
        xs, ys = (
            [cast(part, work) for part in ((z.real, z.imag) if jnp.iscomplexobj(z) else (z,))]
            for z in (a, b)
        )
        return _floats_close(xs, ys, rtol, atol, lift=lift, exact=bits < 32)

    if bits < 32 or rtol.size != 1 or atol.size != 1:
        return verdict(lift=True)
    # Subnormals take most of the time, and vanish beside any ordinary `atol`.
    info = jnp.finfo(work)
    negligible = atol >= float(info.tiny / info.eps) * 256 * (1 + rtol)
    return lax.cond(negligible.all(), lambda: verdict(lift=False), lambda: verdict(lift=True))


def _floats_close(
    xs: list[Array], ys: list[Array], rtol: Array, atol: Array, *, lift: bool, exact: bool
) -> Array:
    """The verdict from the real and any imaginary parts.

    `lift` scales small operands out of the range that is flushed, and `exact` lets no sum round.
    """
    if lift:
        small = functools.reduce(operator.and_, [abs(v) < 1 for v in xs + ys])
        xs, ys, (atol,) = (
            [jnp.where(small, scale_up(v, 64), v) for v in values] for values in (xs, ys, [atol])
        )
    equal = functools.reduce(operator.and_, map(operator.eq, xs, ys))
    # Taking the modulus last stops the product fusing with the sum, which would move NumPy's ties.
    gap, relative = (
        abs(parts[0]) if len(parts) == 1 else jnp.hypot(*parts)
        for parts in (list(map(operator.sub, xs, ys)), [rtol * y for y in ys])
    )
    within = gap <= atol + relative
    if exact:
        difference, limit = exact_sum(xs[0], -ys[0]), exact_sum(atol, relative)
        excess = jnp.where(difference.hi < 0, -difference.lo, difference.lo)
        within &= ~((gap == limit.hi) & (excess > limit.lo))
    finite = [x - x == y - y for x, y in zip(xs, ys, strict=True)]
    return equal | functools.reduce(operator.and_, finite, within)


def _integers_close(a: Array, b: Array, rtol: Array, atol: Array) -> Array:
    """Signs and magnitudes give an exact distance, whatever the two types are."""
    unsigned = jnp.uint64 if atol.dtype == jnp.float64 else jnp.uint32
    x, y = (jnp.where(v < 0, -v.astype(unsigned), v.astype(unsigned)) for v in (a, b))
    opposite = (a < 0) != (b < 0)
    gap = jnp.where(opposite, x + y, jnp.maximum(x, y) - jnp.minimum(x, y))
    limit = atol + abs(rtol * y.astype(atol.dtype))
    # Only a signed and an unsigned operand can be a whole word apart.
    limit = jnp.where(opposite & (gap < x), limit - 2.0 ** jnp.iinfo(unsigned).bits, limit)
    return ((x == y) & ~opposite) | ((limit >= 0) & (gap <= limit.astype(unsigned)))


_isclose = elementwise(
    "isclose",
    arity=4,
    cpu=functools.partial(_judge, np.float64),
    elsewhere=functools.partial(_judge, np.float32),
    dtype=bool,
)


def identical(a: Array, b: Array) -> Array:
    """Whether two arrays of one shape and dtype hold the same bits."""
    if jnp.iscomplexobj(a):
        return identical(lax.real(a), lax.real(b)) & identical(lax.imag(a), lax.imag(b))
    if jnp.issubdtype(a.dtype, jnp.floating):
        a, b = to_bits(a), to_bits(b)
    return every(a == b)
