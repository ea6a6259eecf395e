"""What each result of a function is held to."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from jaxops.jaxpr.eager import is_numeric
from jaxops.precision.decisions import Flip
from jaxops.precision.errors import LOST, Reference, Standard
from jaxops.precision.floats import FLOAT16, FLOAT32, SINGLE, floats, is_inexact, limits
from jaxops.precision.lineage import Lineage
from jaxops.precision.masks import masks
from jaxops.precision.subject import Subject
from jaxops.precision.updates import norms, rounded_away

_SMALL_CHANGE = 1 / 4  # of its input. A larger change has nothing to hide behind
_NO_CHANGE = 1e-11  # float64's own noise is below this share of the input
_COLUMN = 8  # elements. One alone may be a tail, which `1 + tanh(x)` loses to no harm
_MARGINS = 3  # a margin has no roundings of its own, so it gets more floors


def of_results(
    subject: Subject,
    pairs: Sequence[Sequence[Any]],
    tolerance: float | None,
    exact_integers: bool,
) -> dict[int, Reference]:
    """By index, from each result in float64 and as it was computed. Empty ones are left out."""
    lineages, names = subject.lineages.results, subject.application.results
    judged = [i for i, (_, x) in enumerate(pairs) if is_numeric(x) and x.size]
    updates = {} if tolerance is not None else _updates(subject, pairs, judged)
    found = {}
    for i in judged:
        (exact, actual), lineage = pairs[i], lineages[i]
        epsilon = lineage.working_epsilon()
        standard = Standard(epsilon=epsilon, tolerance=tolerance)
        if not is_inexact(actual):
            # Pixels and other samples are numbers. Indices and truth values must be equal.
            chosen = lineage.chosen or actual.dtype == np.bool_
            if tolerance is None or chosen or (exact_integers and actual.dtype.itemsize >= 4):
                standard = replace(standard, tolerance=0.0)
            found[i] = Reference(names[i], exact, standard)
            continue
        before, is_lost = updates.get(i, (None, False))
        row_axes = 0 if i in updates else _row_axes(lineage, actual.ndim)
        standard = replace(
            standard,
            stored=limits(actual.dtype).epsilon,
            spacing=_spacing(max(epsilon, limits(actual.dtype).epsilon)),
            growth=_growth(lineage),
            may_vanish="backward" in lineage.flags,
            row_axes=row_axes,
            by_columns=row_axes == actual.ndim - 1 and math.prod(actual.shape[:-1]) >= _COLUMN,
        )
        name = f"the change in {names[i]}" if i in updates else names[i]
        masked = masks(exact) if lineage.masked else None
        found[i] = Reference(name, exact, standard, masked, before)
        found[i].is_lost = is_lost
        if i in updates and standard.stored > SINGLE and not is_lost:
            found[i].narrow_dtype = actual.dtype
    return found


def of_flip(flip: Flip, lineage: Lineage) -> Reference:
    step, growth = flip.place.steps[-1], _growth(lineage)
    name = f"the operands of {step.op} at {flip.place.source}"
    standard = Standard(
        epsilon=lineage.working_epsilon(),
        stored=max(limits(dtype).epsilon for dtype in floats(step)),
        spacing=0.0 if flip.is_margin else _spacing(lineage.working_epsilon()),
        growth=growth,
        row_axes=max(flip.exact.ndim - 1, 0),
    )
    if flip.is_whole:
        standard = replace(standard, tolerance=0.0)
    elif flip.is_margin:
        standard = replace(standard, roundings=0, growth=growth * _MARGINS)
    return Reference(name, flip.exact, standard, None if flip.is_margin else masks(flip.exact))


def _spacing(epsilon: float) -> float:
    """XLA keeps the subnormals of float16, and flushes those of float32 and bfloat16."""
    half = limits(FLOAT16)
    return half.tiny * half.epsilon if epsilon == half.epsilon else limits(FLOAT32).tiny


def _row_axes(lineage: Lineage, ndim: int) -> int:
    """The rows of a weight's gradient are no separate problems: each sums over the same batch."""
    if "backward" in lineage.flags and lineage.products:
        return 0
    return ndim if lineage.reduced else max(ndim - 1, 0)


def _growth(lineage: Lineage) -> float:
    """How many roundings a sound result collects, beside the few of its floor.

    A half type has float32 to add up in. float32 has nothing wider, so its roundings build up
    along a sum or a chain of steps, as their square root. A gradient has been through two passes.
    """
    if lineage.working_epsilon() > SINGLE:
        return 1.5 if "backward" in lineage.flags else 1.0
    return max(4.0, math.sqrt(lineage.terms + sum(lineage.roundings.values())) / 4)


def _updates(
    subject: Subject, pairs: Sequence[Sequence[Any]], judged: Sequence[int]
) -> dict[int, tuple[Any, bool]]:
    """For each result that changes an input a little: that input, and if the change is lost."""
    found = {}
    for i in judged:
        exact, actual = pairs[i]
        inputs = (subject.lineages.inputs[key] for key in subject.lineages.results[i].updates)
        for x in inputs:
            before = subject.originals.get(id(x), x)
            if is_inexact(actual) and x.shape == actual.shape:
                change, size = norms(exact, before)
                if _NO_CHANGE**2 * size < change < _SMALL_CHANGE**2 * size:
                    found[i] = x, rounded_away(exact, actual.dtype), change
    # In float32 some leaf always has a gradient too small to matter. It counts if all are lost.
    all_lost = sum(x[1] for x in found.values()) > LOST**2 * sum(x[2] for x in found.values())
    return {
        i: (x, lost > LOST**2 * change and (all_lost or pairs[i][1].dtype.itemsize < 4))
        for i, (x, lost, change) in found.items()
    }
