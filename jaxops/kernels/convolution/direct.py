"""Convolutions with few channels in a group, as elementwise products of shifted arrays."""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from jaxops.kernels.convolution.form import Convolution, padded
from jaxops.kernels.fp.workarounds import materialize
from jaxops.kernels.reductions.axes import in_pairs, unsigned_zeros

BLOCK = 32
"""Each term in a fusion takes milliseconds to compile, so a longer sum is a loop over blocks."""
PLACES = 16
"""The most sums in one reduction, whose accumulators should stay in registers."""
IN_SEQUENCE = 128
"""The most terms that are added one after another, which bounds the rounding error."""


def by_shifts(conv: Convolution, x: Array, w: Array) -> Array:
    """The sum over the taps of a shifted input times a weight: for a kernel smaller than `y`."""
    x = materialize(padded(conv, x))
    counts = np.array([conv.inputs, *conv.taps])
    block = _block(counts)
    if (block == counts).all():
        return materialize(unsigned_zeros(in_pairs(lax.add, _products(conv, x, w))))

    # The last block along an axis steps back to fit, and leaves out the taps that it repeats.
    corners = _grid(-(-counts // block), block)
    starts = np.minimum(corners, counts - block).astype(np.uint32)
    repeated = (_grid(block, 1) < (corners - starts)[:, None]).any(-1)
    dilations = [axis.dilation for axis in conv.axes]
    spans = [
        (axis.length - 1) * axis.stride + (taps - 1) * axis.dilation + 1
        for axis, taps in zip(conv.axes, block[1:], strict=True)
    ]

    def add(y: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        (channel, *tap), skipped = step
        inputs = _box(x, [i * d for i, d in zip(tap, dilations, strict=True)], spans)
        inputs, weights = (
            lax.dynamic_slice_in_dim(v, channel, block[0])
            for v in (inputs, _box(w, tap, block[1:]))
        )
        terms = _products(conv, inputs, materialize(weights))
        for i in np.flatnonzero(repeated.any(0)):
            terms[i] = jnp.where(skipped[i], 0, terms[i])
        return y + in_pairs(lax.add, terms).astype(y.dtype), None

    with jax.enable_x64(True):
        # Roundings pile up in a long running sum, and XLA's is split among many accumulators.
        dtype = np.float64 if len(starts) > 4 else x.dtype
        y = jnp.zeros((conv.outputs, conv.batch, *conv.lengths, conv.groups), dtype)
        return lax.scan(add, y, (starts, repeated))[0].astype(x.dtype)


def _block(counts: np.ndarray) -> np.ndarray:
    """The box of terms for one pass: whole axes from the last, and an even part of the next."""
    block = np.ones_like(counts)
    for i in reversed(range(len(counts))):
        parts = -(-counts[i] // (BLOCK // block.prod()))
        block[i] = -(-counts[i] // parts)
        if parts > 1:
            break
    return block


def _products(conv: Convolution, x: Array, w: Array) -> list[Array]:
    """A term of the result for each input and tap of `w`. The first tap reads `x` from 0."""
    shape = np.array([1, conv.batch, *conv.lengths, conv.groups])
    strides = np.array([1, 1, *(axis.stride for axis in conv.axes), 1])
    steps = np.array([1, 1, *(axis.dilation for axis in conv.axes), 1])
    weights = np.array([1, conv.outputs, *[1] * len(conv.axes), conv.groups])
    terms = []
    for index in np.ndindex(len(w), 1, *w.shape[2:-1], 1):
        start = steps * index
        inputs = lax.slice(x, start, start + (shape - 1) * strides + 1, list(strides))
        weight = lax.slice(w, index, weights + index)
        terms.append(lax.mul(inputs, lax.reshape(weight, (conv.outputs, 1, *weights[2:]))))
    return terms


def by_reductions(conv: Convolution, x: Array, w: Array) -> Array:
    """One long sum for each place in `y`: for a kernel's gradient, where `y` is the small one.

    A reduction of several operands takes in their products, so one pass serves several places. It
    adds in sequence, so it takes only a short run of rows, and leaves the rest to a second sum.
    """
    x, w = materialize((padded(conv, x), w))
    dilations = [axis.dilation for axis in conv.axes]
    lengths = {0: conv.inputs} | dict(enumerate(conv.taps[:-1], 3))
    rows, run = list[int](), 1
    for axis in sorted(lengths, key=lambda axis: -lengths[axis]):
        if run * lengths[axis] <= IN_SEQUENCE:
            rows, run = sorted([*rows, axis]), run * lengths[axis]
    if run == 1:  # no axis is short, so the longest is added in float64
        run, rows = max((length, [axis]) for axis, length in lengths.items())
    dtype = np.float64 if run > IN_SEQUENCE else x.dtype
    left = [axis for axis in range(x.ndim + 1) if axis not in rows]
    others = [i for i, axis in enumerate(left) if axis not in (1, 2, x.ndim)]

    def totals(starts: Array | np.ndarray) -> Array:
        windows = [window(x, list(start), conv.taps, dilations) for start in starts]
        products = [inputs[:, None] * w[:, :, None] for inputs in windows]
        with jax.enable_x64():
            terms = [each.astype(dtype) for each in products]
            zeros = [np.zeros((), dtype)] * len(terms)
            columns = lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), rows)
            return jnp.stack([y.sum(others, np.float64) for y in columns]).astype(x.dtype)

    starts = _grid(conv.lengths, [axis.stride for axis in conv.axes])
    # With no more places in a pass than rows, the columns' sums take no more memory than `w`.
    passes = -(-len(starts) // min(PLACES, run))
    chunks = np.resize(starts, (passes, -(-len(starts) // passes), len(conv.axes)))
    y = totals(starts) if passes == 1 else lax.collapse(lax.map(totals, chunks), 0, 2)
    y = jnp.moveaxis(y[: len(starts)], 0, 2)
    return unsigned_zeros(y.reshape(conv.outputs, conv.batch, *conv.lengths, conv.groups))


def _grid(counts: ArrayLike, steps: ArrayLike) -> np.ndarray:
    """The coordinates of a grid's points, one in each row."""
    return (np.array(list(np.ndindex(*np.asarray(counts)))) * steps).astype(np.uint32)


def window(x: Array, start: Sequence[Array], counts: Sequence[int], steps: Sequence[int]) -> Array:
    """A strided slice of the spatial axes, whose start need not be a constant."""
    x = _box(x, start, [(n - 1) * step + 1 for n, step in zip(counts, steps, strict=True)])
    return lax.slice(x, (0,) * x.ndim, x.shape, (1, 1, *steps, 1))


def _box(x: Array, start: Sequence[Array], spans: Iterable[int]) -> Array:
    zero = np.uint32(0)
    return lax.dynamic_slice(x, (zero, zero, *start, zero), (*x.shape[:2], *spans, x.shape[-1]))
