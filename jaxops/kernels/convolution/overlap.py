"""Transposed convolutions, and others with few outputs, as a matrix product and an overlap-add."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.convolution.form import Convolution
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import in_pairs, unsigned_zeros

PASS_BYTES = 2**22
"""The products are several times the size of the result, so a large batch is taken in parts."""


def product_bytes(conv: Convolution, itemsize: int) -> int:
    """The size of the matrix product for one example."""
    return math.prod(axis.size * axis.taps for axis in conv.axes) * conv.outputs * itemsize


def tile_counts(conv: Convolution) -> list[int]:
    """How many patches overlap along each axis."""
    return [-(-axis.taps // axis.spacing) for axis in conv.axes]


def by_overlap_add(conv: Convolution, x: Array, w: Array) -> Array:
    """Each input pixel times the whole kernel, added up where these patches overlap.

    It needs one group, and neither a stride nor a dilated kernel. It multiplies by no added zero.
    """
    rank = len(conv.axes)
    w = materialize(jnp.moveaxis(lax.rev(w[..., 0], range(2, 2 + rank)), 1, -1))
    x = jnp.moveaxis(x[..., 0], 0, -1)
    room = max(PASS_BYTES, (x.size + conv.results) * x.dtype.itemsize)
    most = max(1, room // product_bytes(conv, x.dtype.itemsize))
    part = max(n for n in range(1, most + 1) if conv.batch % n == 0)

    def patches_added(x: Array) -> Array:
        return _overlap_add(conv, materialize(jnp.tensordot(x, w, 1)))

    if part == conv.batch:
        y = patches_added(x)
    else:
        y = lax.collapse(lax.map(patches_added, x.reshape(-1, part, *x.shape[1:])), 0, 2)
    skips = [axis.taps - 1 - axis.low for axis in conv.axes]
    extents = zip(skips, conv.lengths, y.shape[1:-1], strict=True)
    crops = [(-skip, skip + length - size, 0) for skip, length, size in extents]
    y = lax.pad(y, np.zeros((), y.dtype), [(0, 0, 0), *crops, (0, 0, 0)])
    return jnp.moveaxis(y, -1, 0)[..., None]


def _overlap_add(conv: Convolution, patches: Array) -> Array:
    """From `[batch, *size, *taps, outputs]`. Patches are cut into tiles as wide as the spacing."""
    rank = len(conv.axes)
    patches = jnp.moveaxis(patches, range(1 + rank, 1 + 2 * rank), range(2, 2 + 2 * rank, 2))
    counts = tile_counts(conv)
    tiles = []
    for tile in np.ndindex(*counts):
        widths = [(0, 0, 0)]
        for i, count, axis in zip(tile, counts, conv.axes, strict=True):
            first = i * axis.spacing
            widths += [(i, count - 1 - i, 0), (-first, first + axis.spacing - axis.taps, 0)]
        tiles.append(lax.pad(patches, np.zeros((), patches.dtype), [*widths, (0, 0, 0)]))
    y = unsigned_zeros(in_pairs(lax.add, tiles))
    return y.reshape(len(y), *np.multiply(y.shape[1:-1:2], y.shape[2:-1:2]), conv.outputs)
