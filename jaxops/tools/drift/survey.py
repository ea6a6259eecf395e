"""The figures of one step's result, from one pass over it."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision.blocks import blocks, largest


class Survey(NamedTuple):
    """A result beside its shadow, and beside the ideal: the exact result of the same operands.

    A distance is the largest of any element. It is infinite if the result is not finite where the
    other is.
    """

    distance: float = 0.0
    peak: float = 0.0
    """The shadow's largest finite magnitude, masks apart."""
    finite: bool = True
    """Whether all of the shadow is."""
    zeros: bool = False
    """Whether the shadow has any."""
    own_distance: float = 0.0
    """From the ideal."""
    own_peak: float = 0.0
    """The ideal's, masks included."""
    passed_on: float = 0.0
    """The ideal's distance from the shadow."""
    underflowed: float = 0.0
    """The share of the elements that are too small for a normal number, and came out inexact."""
    lost: float = 0.0
    """The share of the sum of magnitudes that those lost."""


def survey(real: Any, shadow: Any, ideal: Any, tiny: float, masks: Any = None) -> Survey:
    if not real.size:
        return Survey()
    distance = peak = own_distance = own_peak = passed_on = count = lost = total = 0.0
    finite, zeros = True, False
    arrays = real, shadow, None if ideal is shadow else ideal, masks
    for _, (x, exact, other, masked) in blocks(real.size, *_in_stored_order(arrays)):
        best = exact if other is None else other
        sizes = abs(best)
        own_peak, total = max(own_peak, largest(sizes, best)), total + float(sizes.sum())
        if masked is not None:
            x, exact, best = (np.where(masked & (x < 0), 0, each) for each in (x, exact, best))
        own = abs(x - best)
        own_distance = max(own_distance, largest(own, best))
        if (small := sizes < tiny).any():
            count += np.count_nonzero(own * small)
            lost += float(np.nansum(own * small))
        if other is not None:
            own, passed_on = abs(x - exact), max(passed_on, largest(abs(best - exact), exact))
        sizes = abs(exact)
        distance, peak = max(distance, largest(own, exact)), max(peak, largest(sizes, exact))
        finite, zeros = finite and sizes.max() < math.inf, zeros or not sizes.all()
    share = lost / total if 0 < total < math.inf else 0.0
    return Survey(
        distance, peak, finite, zeros, own_distance, own_peak, passed_on, count / real.size, share
    )


def _in_stored_order(arrays: tuple[Any, ...]) -> list[Any]:
    """With the axes in the order of the shadow's strides, so that it is not copied."""
    order = np.argsort(np.asarray(arrays[1]).strides, stable=True)[::-1]
    return [x if x is None else np.asarray(x).transpose(order) for x in arrays]
