"""Recognises a port that differs only in the rows of a batch that are padding."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxops.jaxpr.eager import is_numeric
from jaxops.tools.diverge import forms
from jaxops.tools.diverge.judging import Judgement
from jaxops.tools.diverge.recording import Recording


def checked(mask: Any, golden: Recording) -> np.ndarray:
    array = np.asarray(mask)
    if not (array.ndim and np.isin(array, (0, 1)).all() and array.any()):
        raise ValueError(
            "diverge: `mask` is true, or 1, at each position that counts, and false at padding."
        )
    array = array.astype(bool)
    if all(forms.fitted(array, x.shape) is None for x in golden.arrays):
        raise ValueError(f"diverge: no layer has the axes of a `mask` of shape {array.shape}.")
    return array


def guesses(
    arguments: Mapping[str, Any], golden: Recording, judged: Judgement
) -> Iterator[tuple[str, np.ndarray]]:
    """Masks that an argument suggests, and outside which the first difference lies, in words."""
    assert judged.first is not None
    match, shape = judged.matches[judged.first], golden.arrays[judged.first].shape
    outliers = match.difference.outliers if match else None
    tried: list[np.ndarray] = []
    for name, argument in arguments.items():
        if getattr(argument, "ndim", 0) != 2 or not is_numeric(argument):
            continue
        x = np.asarray(argument)
        is_binary = x.size < 1 << 20 and bool(np.isin(x, (0, 1)).all())
        if not x.size or not (is_binary or x.dtype.kind in "iu"):
            continue
        for value in np.unique(x[:, [0, -1]]):  # padding is at one end
            mask = x != value
            counted = forms.fitted(mask, shape)
            if counted is None or not mask.any() or any(np.array_equal(mask, m) for m in tried):
                continue
            if (is_binary and not value) if outliers is None else not (outliers & counted).any():
                tried.append(mask)
                yield f"{name} is {value}", mask
