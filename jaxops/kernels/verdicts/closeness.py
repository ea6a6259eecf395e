"""Whether two arrays agree: within a tolerance, or bit for bit."""

import functools
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxops.core import dtypes
from jaxops.core.primitives import elementwise
from jaxops.kernels.exact.casts import cast, upcast_half
from jaxops.kernels.exact.logic import all_true
from jaxops.kernels.fp.bits import to_bits
from jaxops.kernels.fp.double_word import two_sum
from jaxops.kernels.fp.scaled import real_parts
from jaxops.kernels.fp.subnormals import scale_up
from jaxops.kernels.fp.workarounds import prevent_fma


def as_pieces(value: ArrayLike) -> np.ndarray:
    """A float64 as pieces that sum to it, along a new first axis, so that JAX narrows none."""
    rest, pieces = np.asarray(value, np.float64), []
    if jax.enable_x64.value:
        return rest[None]
    with np.errstate(all="ignore"):
        for _ in range(3):
            pieces.append(rest.astype(np.float32))
            rest = np.where(np.isinf(pieces[-1]), 0, rest - pieces[-1])
    return np.stack(pieces)


def in_common_float(least: type, a: Array, b: Array) -> tuple[Array, Array]:
    """In a form: an integer and an inexact operand in one dtype, which is at least `least`."""
    if a.dtype == b.dtype or a.dtype.kind + b.dtype.kind in ("ii", "iu", "ui", "uu"):
        return a, b
    inexact = upcast_half(b if a.dtype.kind in "iu" else a)
    common = jnp.promote_types(inexact.dtype, least)
    return cast(a, common), cast(b, common)


def isclose(a: Array, b: Array, rtol: Sequence[Array], atol: Sequence[Array]) -> Array:
    """`a == b`, or `abs(a - b) <= atol + rtol * abs(b)` for finite operands.

    The operands share a dtype, or one is an integer. A tolerance is a sum of pieces.
    """
    return _isclose(a, b, *rtol, *atol, pieces=len(rtol))


def _isclose_plain(a: Array, b: Array, *tolerances: Array, pieces: int) -> Array:
    a, b = map(upcast_half, in_common_float(np.float32, a, b))
    if a.dtype.kind in "iu":  # `jnp.isclose` would round them
        return _isclose_exact(np.float32, a, b, *tolerances, pieces=pieces)
    rtol, atol = (
        tolerances[i].astype(dtypes.real_part(dtypes.inexact(a.dtype))) for i in (0, pieces)
    )
    return jnp.isclose(a, b, rtol, atol)


def _isclose_exact(widest: type, a: Array, b: Array, *tolerances: Array, pieces: int) -> Array:
    """The verdict, in floats no wider than `widest` unless the operands are."""
    a, b = in_common_float(widest, a, b)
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

    def verdict(rescale: bool) -> Array:
        xs, ys = ([cast(part, work) for part in real_parts(z)] for z in (a, b))
        return _floats_close(xs, ys, rtol, atol, rescale=rescale, exact=bits < 32)

    if bits < 32 or rtol.size != 1 or atol.size != 1:
        return verdict(rescale=True)
    # Subnormals take most of the time, and vanish beside any ordinary `atol`.
    info = jnp.finfo(work)
    negligible = atol >= float(info.tiny / info.eps) * 256 * (1 + rtol)
    return lax.cond(negligible.all(), lambda: verdict(rescale=False), lambda: verdict(rescale=True))


def _floats_close(
    xs: list[Array], ys: list[Array], rtol: Array, atol: Array, *, rescale: bool, exact: bool
) -> Array:
    """The verdict from the real and any imaginary parts.

    `rescale` takes small operands out of the range that is flushed, and `exact` lets no sum round.
    """
    if rescale:
        small = functools.reduce(operator.and_, [abs(v) < 1 for v in xs + ys])
        xs, ys, (atol,) = (
            [jnp.where(small, scale_up(v, 64), v) for v in values] for values in (xs, ys, [atol])
        )
    equal = functools.reduce(operator.and_, map(operator.eq, xs, ys))
    # Quarters of large operands, whose difference would overflow.
    large = functools.reduce(operator.or_, [abs(y) > 2.0**64 for y in ys])
    xs, ys, (atol,) = ([jnp.where(large, v / 4, v) for v in values] for values in (xs, ys, [atol]))
    gap, relative = (
        abs(parts[0]) if len(parts) == 1 else jnp.hypot(*parts)
        for parts in (list(map(operator.sub, xs, ys)), [prevent_fma(rtol * y) for y in ys])
    )
    within = gap <= atol + relative
    if exact:
        difference, limit = two_sum(xs[0], -ys[0]), two_sum(atol, relative)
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
    # Only a signed and an unsigned operand can be a full word apart.
    limit = jnp.where(opposite & (gap < x), limit - 2.0 ** jnp.iinfo(unsigned).bits, limit)
    return ((x == y) & ~opposite) | ((limit >= 0) & (gap <= limit.astype(unsigned)))


_isclose = elementwise(
    "isclose",
    _isclose_plain,
    exact=functools.partial(_isclose_exact, np.float32),
    cpu=functools.partial(_isclose_exact, np.float64),
    dtype=bool,
)


def identical(a: Array, b: Array) -> Array:
    """Whether two arrays of one shape and dtype hold the same bits."""
    if jnp.iscomplexobj(a):
        return identical(lax.real(a), lax.real(b)) & identical(lax.imag(a), lax.imag(b))
    if jnp.issubdtype(a.dtype, jnp.floating):
        a, b = to_bits(a), to_bits(b)
    return all_true(a == b)
