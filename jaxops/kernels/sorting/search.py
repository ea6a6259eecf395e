"""Searching a sorted vector, by integer keys."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from jaxops.core.primitives import primitive
from jaxops.kernels.exact.casts import cast, saturate, upcast_half
from jaxops.kernels.exact.comparisons import less, less_equal
from jaxops.kernels.fp.keys import sort_key
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import is_large
from jaxops.kernels.sorting import bisection
from jaxops.kernels.sorting.sort import argsort


def searchsorted(a: Array, v: Array, side: str, method: str) -> Array:
    """The operands share a dtype, or one is an integer, which promotion could wrap or round."""
    a, v = upcast_half(a), upcast_half(v)
    search = _merged if jax.export.is_symbolic_dim(a.size) else partial(_search, method=method)
    if a.dtype == v.dtype:
        return search(a, v, side=side)
    # No value of the vector's dtype lies between `v` and `near`.
    near = saturate(v.real, a.dtype) if a.dtype.kind in "iu" else cast(v, a.dtype)
    before, after = (search(a, near, side=each) for each in ("left", "right"))
    above = (less if side == "left" else less_equal)(near, v)
    return jnp.where(jnp.isnan(v), a.size, jnp.where(above, after, before))


def _search_exact(a: Array, v: Array, *, side: str, method: str) -> Array:
    if jnp.iscomplexobj(a):
        return _merged(a, v, side=side)
    return jnp.searchsorted(sort_key(a), sort_key(v), side, method=method)


def _merged(a: Array, v: Array, *, side: str) -> Array:
    """How many of `a` come before each of `v` when both are sorted together.

    A binary search needs one key for each value, and must know its depth.
    """
    flat, step = v.ravel(), 1 if side == "right" else -1  # among equals, the first stays first
    order = argsort(jnp.concatenate([a, flat][::step]), 0, descending=False)
    of_a = jnp.concatenate([jnp.ones_like(a, jnp.int32), jnp.zeros_like(flat, jnp.int32)][::step])
    counts = of_a.at[order].set(jnp.cumsum(of_a[order], dtype=jnp.int32))
    return (counts[a.size :] if side == "right" else counts[: v.size]).reshape(v.shape)


def _search_cpu(a: Array, v: Array, *, side: str, method: str) -> Array:
    if jnp.iscomplexobj(a) or not (is_large(v) and bisection.pays(a.size, v.size)):
        return _search_exact(a, v, side=side, method=method)
    return bisection.search(sort_key(a), materialize(sort_key(v)), side)


_search = primitive("searchsorted", jnp.searchsorted, exact=_search_exact, cpu=_search_cpu)
