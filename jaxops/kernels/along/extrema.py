"""The greatest and least elements, and where they are."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.along.forms import LARGE, Axes, along, greatest, positions, widened
from jaxops.kernels.along.keys import decode, encode, rank
from jaxops.kernels.bits import cast

Maximum = Callable[[Array, Axes], Array]


def extremum(x: Array, axes: Axes, least: bool, where: Array | None = None) -> Array:
    """The greatest or least of the chosen elements. Where none is chosen, the opposite limit."""
    if jnp.iscomplexobj(x):
        return _lexicographic(x, axes, least, where)
    if not jnp.issubdtype(x.dtype, jnp.floating):
        limits = (False, True) if x.dtype == bool else (jnp.iinfo(x).min, jnp.iinfo(x).max)
        initial = np.array(limits[least], x.dtype)
        return (jnp.min if least else jnp.max)(x, axes, initial=initial, where=where)
    wide, limit = widened(x), jnp.inf if least else -jnp.inf
    if where is not None:
        wide = jnp.where(where, wide, limit)
    if x.size == 0:
        return jnp.full_like(x.sum(axes), limit)
    return cast(_of_floats(wide, axes, least), x.dtype)


def _by_keys(maximum: Maximum, x: Array, *, axes: Axes, least: bool) -> Array:
    """Besides flushing subnormals, some versions of XLA lose the NaNs of a large array."""
    return decode(maximum(encode(x, least), axes), x.dtype, least)


_extreme = along("extremum", partial(_by_keys, jnp.max), partial(_by_keys, greatest))


@partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _of_floats(x: Array, axes: Axes, least: bool) -> Array:
    return _extreme(x, axes=axes, least=least)


@_of_floats.defjvp
def _shared_by_ties(axes: Axes, least: bool, x: tuple[Array], dx: tuple[Array]) -> tuple:
    result = _of_floats(x[0], axes, least)
    ties = _ties(x[0], result, axes)
    return result, dx[0].sum(axes, where=ties) / ties.sum(axes).astype(result.dtype)


def _ties(x: Array, best: Array, axes: Axes) -> Array:
    return rank(x) == rank(jnp.expand_dims(best, axes))


def _lexicographic(z: Array, axes: Axes, least: bool, where: Array | None) -> Array:
    """By the real part and then the imaginary. A NaN in either makes both NaN."""
    real, imag = (jnp.where(jnp.isnan(z), jnp.nan, part) for part in (z.real, z.imag))
    chosen = _ties(real, extremum(real, axes, least, where), axes)
    chosen = chosen if where is None else chosen & where
    chosen &= _ties(imag, extremum(imag, axes, least, chosen), axes)
    return lax.complex(*(extremum(part, axes, least, chosen) for part in (real, imag)))


def _first(maximum: Maximum, x: Array, *, axes: Axes, least: bool) -> Array:
    """Two passes that vectorise: the best key, and then the least index that has it."""
    keys, index = rank(x, least), positions(x, axes[0])
    found = keys == jnp.expand_dims(maximum(keys, axes), axes)
    return -maximum(jnp.where(found, -index, jnp.iinfo(index.dtype).min), axes)


def _first_in_blocks(x: Array, least: bool, block: int = 1024) -> Array:
    """A long vector needs one pass: only the first block that holds the best key is searched."""
    rows, first = x.size // block, partial(_first, jnp.max, axes=(0,))
    bests = greatest(rank(x[: rows * block], least).reshape(rows, block), (1,))
    start = first(bests, least=False) * block
    found = jnp.concatenate([lax.dynamic_slice_in_dim(x, start, block), x[rows * block :]])
    index = first(found, least=least)
    return index + jnp.where(index < block, start, (rows - 1) * block)


def _quick_first(x: Array, *, axes: Axes, least: bool) -> Array:
    if not LARGE <= x.size < 2**31:
        return _first(jnp.max, x, axes=axes, least=least)
    if x.ndim == 1:
        return _first_in_blocks(x, least)
    if axes[0] == x.ndim - 1:
        return _first(greatest, x, axes=axes, least=least)
    if x.dtype.itemsize > 4:
        return _first(jnp.max, x, axes=axes, least=least)
    # Across rows the second pass would not vectorise, so the index rides in the key's low bits.
    packed = (rank(x, least).astype(jnp.int64) << 32) - positions(x, axes[0])
    return -greatest(packed, axes).astype(jnp.int32)


_position = along("argextremum", partial(_first, jnp.max), _quick_first)


def position(x: Array, axis: int, least: bool) -> Array:
    """The index of the first NaN, or else of the first greatest or least element."""
    return _position(lax.stop_gradient(x), axes=(axis,), least=least)
