"""Finds each golden layer among a port's values, by value.

Each value is sampled at a few fixed positions, and the sample is compared with those of the golden
layers of its size, in each layout. Only the nearest few for each layer are compared in full.
"""

import functools
import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxops.precision.masks import sentinels
from jaxops.tools.diverge import forms
from jaxops.tools.diverge.forms import Axes, Form

RESEMBLES = 0.7
"""The greatest error at which one array is taken for a faulty copy of another."""
_SAMPLES = 256
_KEPT = 2  # of the values that are about as near, by their samples and by their places
_BAND = 2048  # the values of one size that are tried on each side of a layer's place in the run


class Candidate(NamedTuple):
    """The values of a port that may make up a layer."""

    form: Form
    orders: Sequence[int]
    """For each part, its place among the port's values."""
    axes: Sequence[Axes]


class _Near(NamedTuple):
    error: float
    order: int
    axes: Axes


@functools.lru_cache(maxsize=256)
def _positions(size: int) -> np.ndarray:
    return np.arange(size) if size <= _SAMPLES else np.random.default_rng(0).choice(size, _SAMPLES)


def _real(x: Any) -> np.ndarray:
    x = np.asarray(x)
    return np.asarray(x.real + x.imag if x.dtype.kind == "c" else x, np.float32)


def _checksum(x: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(x).data)


def _length(x: np.ndarray) -> float:
    """It is there for a sparse array, whose sample may be all zeros."""
    if (large := sentinels(x)) is not None:
        x = np.where(large, 0, x)
    return math.sqrt(np.square(x, dtype=float).sum() * len(_positions(x.size)) / x.size)


def _sketch(x: np.ndarray, length: float) -> np.ndarray:
    """What is not finite in it is left out of a comparison."""
    return np.append(x.flat[_positions(x.size)], np.float32(length))


class Matcher:
    def __init__(self, arrays: Sequence[np.ndarray], mask: np.ndarray | None) -> None:
        self._arrays, self._mask = arrays, mask
        self._forms = [list(forms.forms(x)) if x.size else [] for x in arrays]
        self._sizes = {form.size for each in self._forms for form in each}
        self._offered: dict[int, list[tuple[int, np.ndarray]]] = defaultdict(list)
        self._twins: dict[tuple[int, int], int] = {}  # the first value of each size and checksum
        self._tables: dict[int, tuple[np.ndarray, ...]] = {}

    def wants(self, size: int) -> bool:
        return size in self._sizes

    def offer(self, order: int, array: Any) -> None:
        x = _real(array)
        self._offered[x.size].append((order, _sketch(x, _length(x))))
        self._twins.setdefault((x.size, _checksum(x)), order)

    def candidates(self) -> list[list[Candidate]]:
        """For each golden layer."""
        return [self._of_layer(i, x) if x.size else [] for i, x in enumerate(self._arrays)]

    def _of_layer(self, index: int, layer: np.ndarray) -> list[Candidate]:
        x, (whole, *others) = _real(layer), self._forms[index]
        twin = self._twins.get((x.size, _checksum(x)))
        found = [] if twin is None else [Candidate(whole, [twin], forms.layouts(x)[:1])]
        if (large := sentinels(x)) is not None:
            x = np.where(large, np.nan, x)
        if (counted := forms.fitted(self._mask, x.shape)) is not None:
            x = np.where(counted, x, np.nan)
        length = _length(x if counted is not None else _real(layer))
        place = index / len(self._arrays)
        nearest = self._nearest(x, length, place)
        found += (Candidate(whole, [near.order], [near.axes]) for near in nearest)
        best = min((near.error for near in nearest), default=math.inf)
        for form in others if twin is None else ():
            if len(self._offered[form.size]) >= form.parts:
                parts = self._parts(form.split(x), place, min(best / 2, RESEMBLES))
                found += (
                    [Candidate(form, *zip(*(x[1:] for x in parts), strict=True))] if parts else []
                )
        return found

    def _parts(self, parts: Sequence[np.ndarray], place: float, limit: float) -> list[_Near]:
        """The nearest value for each, if every one is within the limit."""
        found = []
        for part in parts:
            near = self._nearest(part, _length(part), place)
            if not near or not near[0].error < limit:
                return []
            found.append(near[0])
        return found

    def _nearest(self, x: np.ndarray, length: float, place: float) -> list[_Near]:
        """The nearest comes first. `place` is how far through the run the layer comes."""
        if not self._offered[x.size]:
            return []
        middle = int(place * len(self._offered[x.size]))
        band = slice(max(middle - _BAND, 0), middle + _BAND)
        orders, theirs, squares, valid = (table[band] for table in self._table(x.size))
        layouts = forms.layouts(x)
        ours = np.array([_sketch(forms.laid_out(x, axes), length) for axes in layouts], float)
        weights = np.isfinite(ours)
        ours = np.where(weights, ours, 0)
        sizes = ours**2 @ valid.T
        distances = abs(sizes - 2 * ours @ theirs.T + weights @ squares.T)
        # A value that has overflowed in part may still match, but yields to a finite one.
        missing = weights @ (1 - valid).T / np.maximum(weights.sum(1, keepdims=True), 1)
        errors = np.sqrt(distances / np.maximum(sizes, 1e-300)) + np.where(
            missing < 1, missing / 100, 1
        )
        layout, errors = errors.argmin(0), errors.min(0)
        close = np.flatnonzero(errors <= min(1.5 * errors.min() + 1e-6, RESEMBLES))
        by_error = close[np.argsort(errors[close], stable=True)[:_KEPT]]
        by_place = close[np.argsort(abs(close + band.start - middle))[:_KEPT]]
        return [
            _Near(errors[i], int(orders[i]), layouts[layout[i]])
            for i in dict.fromkeys([*by_error, *close[:1], *by_place])
        ]

    def _table(self, size: int) -> tuple[np.ndarray, ...]:
        if size not in self._tables:
            orders, sketches = (np.array(x) for x in zip(*self._offered[size], strict=True))
            valid = np.isfinite(sketches)
            sketches = np.where(valid, sketches, 0).astype(float)
            self._tables[size] = orders, sketches, sketches**2, valid.astype(float)
        return self._tables[size]
