"""Draws an input again if the function takes an extreme, `any` or `all` of its rows.

Long uniform rows all have the same extremes and truth values, so such a result would not depend on
what a kernel reads. Here one element decides each row, and in some rows it is the last.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxops.core import dtypes
from jaxops.jaxpr import primitives
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.walk import Step
from jaxops.opinfo import ranges
from jaxops.opinfo.database import INFOS
from jaxops.precision.evaluator import Observer, Value
from jaxops.tools.golden import values, wide
from jaxops.tools.golden.calls import KernelCall

_GREATEST = ("reduce_max", "argmax", "cummax", "top_k", "reduce_or", "any")
_LEAST = ("reduce_min", "argmin", "cummin", "reduce_and", "all")
_PRIMITIVES = {"max": "reduce_max", "min": "reduce_min"}  # of the jaxops ops with these names


class _Source(NamedTuple):
    """The input that a value was made of, element by element."""

    name: str
    places: np.ndarray
    """The flat index in that input of each element."""


class _Reduction(NamedTuple):
    op: str
    places: np.ndarray
    """As a matrix, whose rows are reduced."""
    operand: np.ndarray
    """What it was given for those places. That of a logical reduction is of bools."""


def vary(call: KernelCall, seed: int) -> bool:
    """Changes the drawn inputs in place, and tells whether it did."""
    if not call.ranges or (call.info and (call.info.elementwise or call.info.bounds)):
        return False
    probes = {name: _with_a_zero(x, call.ranges.get(name)) for name, x in call.inputs.items()}
    finder = _Finder(call)
    wide.run_as_traced(call.peer or call.function, list(probes.values()), finder, _has_a_reduction)
    for index, (name, x) in enumerate(call.inputs.items()):
        if reduction := finder.found.get(name):
            rng = values.stream_of_rows(seed, index)
            x.flat[reduction.places] = (
                _truths(reduction, probes[name].flat[reduction.places], rng)
                if reduction.operand.dtype == np.bool_
                else _extremes(reduction, x.dtype, call.ranges[name], rng)
            )
    return bool(finder.found)


def _with_a_zero(x: np.ndarray, ends: tuple[float, float] | None) -> np.ndarray:
    """Chance would never make a float false."""
    if not (x.size and ends and ends[0] <= 0 <= ends[1]):
        return x
    x = x.copy()
    x.flat[0] = 0
    return x


def _op(step: Step) -> str:
    return _PRIMITIVES.get(step.op, step.op) if step.call else step.op


def _has_a_reduction(step: Step) -> bool:
    return _op(step) in (*_GREATEST, *_LEAST)


class _Finder(Observer):
    """Finds the first reduction of each drawn input. The note of a value is its `_Source`."""

    def __init__(self, call: KernelCall) -> None:
        self._call, self._names = call, iter(call.inputs)
        self.found: dict[str, _Reduction] = {}

    def input(self, value: Value, place: Place, is_argument: bool) -> None:
        if is_argument and (name := next(self._names)) in self._call.ranges:
            x = self._call.inputs[name]
            value.note = _Source(name, np.arange(x.size).reshape(x.shape))

    def step(self, step: Step, place: Place, given: list[Value], results: list[Value]) -> None:
        traced = [x for x in given if x.note and x.note.places.size > 1]
        if not (traced and results):
            return
        # Of a mask and the numbers that it selects, the numbers count.
        operand = min(traced, key=lambda x: self._call.inputs[x.note.name].dtype == np.bool_)
        (name, places), shape = operand.note, np.shape(results[0].arrays[0])
        if _has_a_reduction(step):
            self._record(step, operand, reduced_axes(step, places.shape, shape))
        elif step.op == "transpose" and step.eqn:
            results[0].note = _Source(name, places.transpose(step.eqn.params["permutation"]))
        elif places.size == math.prod(shape) and _keeps_order(step):
            results[0].note = _Source(name, places.reshape(shape))

    def _record(self, step: Step, operand: Value, axes: Sequence[int]) -> None:
        (name, places), x = operand.note, np.asarray(operand.arrays[0])
        length = math.prod(places.shape[axis] for axis in axes)

        def matrix(x: np.ndarray) -> np.ndarray:
            return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, length)

        if length < 2 or name in self.found:
            return
        if x.dtype == np.bool_ or step.op in ("any", "all"):
            if 0 < np.count_nonzero(x) < x.size:
                self.found[name] = _Reduction(_op(step), matrix(places), matrix(x != 0))
        elif dtypes.kind(self._call.inputs[name].dtype) in ("integer", "floating"):
            self.found[name] = _Reduction(_op(step), matrix(places), matrix(x))


def _keeps_order(step: Step) -> bool:
    if step.call:
        return step.op in INFOS and INFOS[step.op].elementwise
    return step.op in primitives.group("elementwise", "views", "copies")


def reduced_axes(step: Step, shape: tuple[int, ...], result: tuple[int, ...]) -> Sequence[int]:
    if step.eqn:
        params = step.eqn.params
        return tuple(params.get("axes", [params.get("axis", -1)]))
    # A jaxops op does not record its axes. Of those that give its shape, the last are likeliest.
    every = range(len(shape))
    if len(result) == len(shape):
        return [axis for axis in every if shape[axis] != result[axis]] or [-1]
    choices = itertools.combinations(every, len(result))
    kept = next((c for c in choices if tuple(shape[axis] for axis in c) == result), every)
    return [axis for axis in every if axis not in kept]


def _deciding(count: int, length: int, rng: np.random.RandomState) -> np.ndarray:
    """A place in each row. Kernels most often miss the last or the first."""
    places = rng.randint(length, size=count, dtype=np.int64)
    places[0::4], places[1::4] = length - 1, 0
    return places


def _unmasked(reduction: _Reduction, ends: tuple[float, float], places: np.ndarray) -> np.ndarray:
    """The nearest places that no mask has filled with a value from beyond the range."""
    x = reduction.operand.astype(float)
    fill = x.min() if reduction.op in _GREATEST else x.max()
    if ends[0] <= fill <= ends[1] or np.count_nonzero(x == fill) <= len(x):
        return places
    distances = np.abs(np.arange(x.shape[1]) - places[:, None])
    return np.asarray(np.where(x == fill, x.shape[1], distances).argmin(-1))


def _extremes(
    reduction: _Reduction, dtype: np.dtype, ends: tuple[float, float], rng: np.random.RandomState
) -> np.ndarray:
    """Each row has a part of the range to itself, with each end once and a gap beside it."""
    count, length = reduction.places.shape
    (low, high), is_whole = ends, dtypes.kind(dtype) == "integer"

    def value(share: Any) -> np.ndarray:
        share = share if reduction.op in _GREATEST else 1 - share
        x = low + share * (high - low + is_whole)
        return ranges.rounded(np.clip(np.floor(x) if is_whole else x, low, high), dtype)

    # Some rows lie wholly in the far half of the range, which a kernel that starts from 0 misses.
    near = 1 - 0.75 * (np.arange(count) + rng.uniform(0, 0.5, count))[:, None] / count
    # In the first rows the near end is also the larger in size, for a maximum of `abs`.
    far = np.where(near > 0.7, 1.05 - near, near * rng.uniform(0, 0.25, (count, 1)))
    x = value(far + (near - far) * rng.uniform(0.05, 0.95, (count, length)))
    x = np.where(x == value(near), value(far), x)
    rows, places = np.arange(count), _unmasked(reduction, ends, _deciding(count, length, rng))
    x[rows, places - 1], x[rows, places] = value(far)[:, 0], value(near)[:, 0]
    if reduction.op.startswith("arg"):  # the first of equal extremes has to win
        x[3::4, -1] = value(near)[3::4, 0]
    return x


def _truths(reduction: _Reduction, drawn: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Every other row has one element that decides it, and the rest have none."""
    decides = reduction.operand == (reduction.op in _GREATEST)
    x = rng.choice(drawn[~decides], drawn.shape)
    rows = np.arange(0, len(x), 2)
    x[rows, _deciding(len(rows), x.shape[1], rng)] = rng.choice(drawn[decides], len(rows))
    return x
