"""Two ways to compute a convolution without the zeros between its input's elements."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxops.kernels.convolution.form import Axis, Convolution, Method
from jaxops.kernels.fp.workarounds import materialize


def swapped(conv: Convolution) -> Convolution:
    """The convolution with the input as its kernel and the kernel as its input.

    Its result runs backwards. The spacing of the input becomes the dilation of the kernel.
    """
    axes = tuple(
        Axis(
            a.taps,
            a.size,
            a.length,
            (a.length - 1) * a.stride - a.low,
            a.stride,
            a.spacing,
            a.dilation,
        )
        for a in conv.axes
    )
    return replace(conv, batch=conv.outputs, outputs=conv.batch, axes=axes)


def by_swapping(method: Method, conv: Convolution, x: Array, w: Array) -> Array:
    """`conv`, by a method for `swapped(conv)`."""
    return lax.rev(method(swapped(conv), w, x), range(2, x.ndim - 1)).swapaxes(0, 1)


def phased(conv: Convolution) -> Convolution:
    """The convolution that has an output channel for each phase, and no spacing.

    Outputs that lie `spacing` apart are one phase: the same taps meet the input in all of them.
    """
    axes = tuple(_phases(axis)[0] for axis in conv.axes)
    phases = int(np.prod([axis.spacing for axis in conv.axes]))
    return replace(conv, outputs=conv.outputs * phases, axes=axes)


def by_phases(method: Method, conv: Convolution, x: Array, w: Array) -> Array:
    """`conv`, by a method for `phased(conv)`. Kernels of phases are filled out with zeros."""
    rank, inner = len(conv.axes), phased(conv)
    _, tables, skips = zip(*map(_phases, conv.axes), strict=True)
    for i, table in reversed(list(enumerate(tables, 2))):
        w = jnp.take(w, table, axis=i, mode="fill", fill_value=0)
    phase_axes = range(2, 2 + 2 * rank, 2)
    w = jnp.moveaxis(w, phase_axes, range(1, 1 + rank))
    y = method(inner, x, materialize(lax.collapse(w, 1, 2 + rank)))
    y = y.reshape(*(axis.spacing for axis in conv.axes), conv.outputs, *y.shape[1:])
    y = jnp.moveaxis(y, range(rank), [i + 1 for i in phase_axes])
    lengths = [a.spacing * b.length for a, b in zip(conv.axes, inner.axes, strict=True)]
    y = y.reshape(conv.outputs, conv.batch, *lengths, conv.groups)
    return y[:, :, *(slice(skip, skip + n) for skip, n in zip(skips, conv.lengths, strict=True))]


def _phases(axis: Axis) -> tuple[Axis, np.ndarray, int]:
    """The axis of the phases, the taps of each, and how many outputs lie before the first.

    Of the outputs that could start a period, it takes the one that makes the kernel shortest.
    Where a phase has no tap, the table has an index past the kernel's end.
    """
    if axis.spacing == 1:
        return axis, np.arange(axis.taps)[None], 0
    phase, tap = np.indices((axis.spacing, axis.taps))
    choices = []
    for skip in range(axis.spacing):
        place = (phase - skip) * axis.stride + tap * axis.dilation - axis.low
        element, between = np.divmod(place, axis.spacing)
        meets = between == 0
        first, last = (element[meets].min(), element[meets].max()) if meets.any() else (0, 0)
        table = np.full((axis.spacing, last - first + 1), axis.taps)
        table[phase[meets], element[meets] - first] = tap[meets]
        length = -(-(axis.length + skip) // axis.spacing)
        inner = Axis(axis.size, table.shape[1], length, -int(first), axis.stride, 1, 1)
        choices.append((inner, table, skip))
    return min(choices, key=lambda choice: choice[0].taps)
