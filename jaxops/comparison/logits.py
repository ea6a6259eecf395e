"""Compares the distributions that two arrays of logits give along their last axis."""

import math
from typing import Any

import numpy as np

from jaxops.comparison import blocks
from jaxops.comparison.tally import Progress


def agreement(golden: Any, actual: Any, progress: Progress) -> tuple[float, float]:
    """The share of rows with the same largest entry, and the mean KL(golden || actual) in nats."""
    from scipy.special import log_softmax  # slow to import

    if blocks.spans_processes(golden) or blocks.spans_processes(actual):
        raise ValueError("compare: logits=True needs whole rows. Gather the logits first.")
    sides = [np.atleast_2d(np.asarray(x)) for x in (golden, actual)]
    *leading, width = sides[0].shape
    rows, step = math.prod(leading), max(blocks.BLOCK // width, 1)
    same, divergence = 0, 0.0
    for start in range(0, rows, step):
        at = np.unravel_index(np.arange(start, min(start + step, rows)), leading)
        with np.errstate(all="ignore"):
            g, a = (x[at].astype(np.float64) for x in sides)
            p, q = log_softmax(g, axis=1), log_softmax(a, axis=1)
            weights = np.exp(p)
            # A token that the golden masks adds nothing. Rounding can make a sum negative.
            terms = np.where(weights == 0, 0, weights * (p - q))
            divergence += np.maximum(terms.sum(axis=1), 0).sum()
        has_nan = np.isnan(g).any(axis=1) | np.isnan(a).any(axis=1)
        same += int(np.sum((g.argmax(axis=1) == a.argmax(axis=1)) & ~has_nan))
        progress(0)
    return same / rows, float(divergence) / rows
