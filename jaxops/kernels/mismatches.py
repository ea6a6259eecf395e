"""CANN's two tests of closeness: a strict distance, and a count of the elements that fail."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels import ordering
from jaxops.kernels.bits import cast, is_nan, testable
from jaxops.kernels.closeness import isclose
from jaxops.kernels.polar import modulus
from jaxops.kernels.primitive import accelerated
from jaxops.kernels.remainders import unsigned_size
from jaxops.kernels.subnormals import difference

RUN = 1 << 16


def nearer_than(x: Array, y: Array, limit: Array, fine: bool) -> Array:
    """`abs(x - y) < limit`. Subnormals take time, and count only beside a limit that is `fine`."""
    gap = _gap(x, y, fine) if jnp.issubdtype(x.dtype, jnp.inexact) else _whole_gap(x, y)
    limit = cast(limit, gap.dtype)
    return ordering.less(gap, limit) if fine else gap < limit


def _gap(x: Array, y: Array, fine: bool) -> Array:
    minus = difference if fine else jnp.subtract
    if jnp.iscomplexobj(x):
        return modulus(lax.complex(minus(x.real, y.real), minus(x.imag, y.imag)))
    return abs(minus(*(cast(v, np.float32) if v.dtype.itemsize < 4 else v for v in (x, y))))


def _whole_gap(x: Array, y: Array) -> Array:
    """The difference is taken before it becomes a float, so large neighbours stay apart."""
    a, b = (unsigned_size(v.astype(np.uint8) if v.dtype == bool else v) for v in (x, y))
    apart = (jnp.maximum(a, b) - jnp.minimum(a, b)).astype(float)
    return jnp.where((x < 0) == (y < 0), apart, a.astype(float) + b.astype(float))


def _mismatches(x: Array, y: Array, rtol: Array, atol: Array) -> Array:
    return ~isclose(x, y, list(rtol), list(atol)) & ~is_nan(x) & jnp.isfinite(testable(y))


def _count(*operands: Array) -> Array:
    return jnp.count_nonzero(_mismatches(*operands)).astype(np.float32)


def _count_in_runs(x: Array, y: Array, rtol: Array, atol: Array) -> Array:
    """XLA would store the whole mask, and then an integer for each element of it."""
    runs, rest = divmod(x.size, RUN)

    def count(start: Array | int, length: int) -> Array:
        a, b = (lax.dynamic_slice(v.ravel(), [start], [length]) for v in (x, y))
        return _mismatches(a, b, rtol, atol).sum(dtype=np.int32).astype(np.int64)

    total = count(runs * RUN, rest)
    if runs:
        total = lax.fori_loop(0, runs, lambda i, total: total + count(i * RUN, RUN), total)
    return total.astype(np.float32)


count_mismatches = accelerated("count_mismatches", _count, _count_in_runs)
"""Of operands of one shape, as a float32. Each tolerance is a vector of pieces to be summed."""
