"""Convolutions of float32 with large kernels, by a float64 FFT whose doubtful outputs are redone.

An FFT's error is a fraction of the norms of its operands, whatever the size of the output that it
falls on. An output that is far above that error rounds to float32 as the exact sum would, give or
take a fraction of an ULP. The others, such as the zeros, are summed directly.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.fft import next_fast_len

from jaxops.kernels.convolution.direct import by_shifts, window
from jaxops.kernels.convolution.form import Axis, Convolution, padded
from jaxops.kernels.reductions.axes import unsigned_zeros

# Each of log2(n) stages of three transforms adds a few roundings of float64, in the worst case.
# That is below 2**-45 of the norms' product, and an output this large has 25 bits to spare.
TRUSTED = 2.0**-20
# Summing one output in a loop takes as long as `by_shifts` needs for this many products.
REPAIR_COST = 50_000
ROW = 256


def period(axis: Axis) -> int:
    """The length of a transform in which nothing wraps around onto an output."""
    places = (axis.size - 1) * axis.spacing + 1
    span = (axis.taps - 1) * axis.dilation + 1
    reach = (axis.length - 1) * axis.stride + 1
    return next_fast_len(max(places + max(axis.low, axis.high), span, reach), real=True)


def by_transform(conv: Convolution, x: Array, w: Array) -> Array:
    """`conv` in time `n log n`, unless many outputs are doubtful, as all are after a NaN."""
    with jax.enable_x64(True):
        wide_x, wide_w = x.astype(np.float64), w.astype(np.float64)
        y = _correlate(conv, wide_x, wide_w)
        spatial = range(2, x.ndim - 1)
        norm_x, norm_w = (jnp.sqrt((v * v).sum(spatial, keepdims=True)) for v in (wide_x, wide_w))
        doubtful = ~(abs(y) > TRUSTED * (norm_x[:, None] * norm_w[:, :, None]).sum(0))
        y = y.astype(x.dtype)
    rows = jnp.pad(doubtful.ravel(), (0, -y.size % ROW)).reshape(-1, ROW)
    counts = rows.sum(1, dtype=np.int32)
    most = conv.products // (REPAIR_COST + 16 * conv.terms)
    return lax.cond(
        counts.sum() <= most,
        lambda: _repair(conv, x, w, y, rows, counts),
        lambda: by_shifts(conv, x, w),
    )


def _correlate(conv: Convolution, x: Array, w: Array) -> Array:
    periods = tuple(map(period, conv.axes))

    def spectrum(v: Array, steps: list[int]) -> Array:
        v = jnp.moveaxis(v, -1, 0)
        spatial = [
            (0, n - (size - 1) * step - 1, step - 1)
            for n, size, step in zip(periods, v.shape[3:], steps, strict=True)
        ]
        return lax.fft(lax.pad(v, np.float64(0), [(0, 0, 0)] * 3 + spatial), "rfft", periods)

    x = spectrum(x, [axis.spacing for axis in conv.axes])
    w = spectrum(w, [axis.dilation for axis in conv.axes])
    y = lax.fft((x[:, :, None] * w[:, :, :, None].conj()).sum(1), "irfft", periods)
    for i, axis in enumerate(conv.axes, 3):
        y = lax.slice_in_dim(
            jnp.roll(y, axis.low, i), 0, (axis.length - 1) * axis.stride + 1, axis.stride, i
        )
    return jnp.moveaxis(y, 0, -1)


def _repair(conv: Convolution, x: Array, w: Array, y: Array, rows: Array, counts: Array) -> Array:
    """`y`, with a direct sum wherever `rows` is true. `counts` has the number in each row."""
    x = padded(conv, x)
    dilations = [axis.dilation for axis in conv.axes]

    def redo(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        y, rows, counts = state
        row = jnp.argmax(counts > 0)
        column = jnp.argmax(rows[row])
        place = jnp.unravel_index(row * ROW + column, y.shape)
        output, example, *position, group = (i.astype(np.uint32) for i in place)
        start = [i * axis.stride for i, axis in zip(position, conv.axes, strict=True)]
        inputs = window(x, start, conv.taps, dilations)[:, example, ..., group]
        with jax.enable_x64(True):
            products = inputs.astype(np.float64) * w[:, output, ..., group].astype(np.float64)
            total = products.sum().astype(y.dtype)
        y = y.at[place].set(unsigned_zeros(total))
        return y, rows.at[row, column].set(False), counts.at[row].add(-1)

    return lax.fori_loop(0, counts.sum(), lambda _, state: redo(state), (y, rows, counts))[0]
