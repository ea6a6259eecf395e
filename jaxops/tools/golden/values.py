"""Draws inputs, from `RandomState`: NumPy promises its stream for good, unlike `Generator`'s."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.kernels.fp.bits import FLUSHED
from jaxops.kernels.math.hard_cases import HARD_CASES
from jaxops.opinfo import ranges, samples
from jaxops.opinfo.info import OpInfo
from jaxops.opinfo.inputs import Input
from jaxops.tools.golden.request import Request, for_each, require_room

_TIES = 1 << 16  # a stream that no input has
_COTANGENTS = 1 << 17
_ROWS = 1 << 18


class Drawn(NamedTuple):
    array: np.ndarray
    range: tuple[float, float]


def inputs(types: Sequence[Any], info: OpInfo | None, request: Request) -> list[Drawn]:
    """An array of each dtype and shape. Each has a stream of its own, so no other case moves it."""
    for wanted in types:
        require_room(wanted.shape)
    given = for_each(request.range or [None], len(types), "range")
    kinds = [*(info.inputs if info else ()), *map(_usual, types[info.arity if info else 0 :])]
    drawn = []
    for index, (wanted, kind, ends) in enumerate(zip(types, kinds, given, strict=False)):
        x = _uniform(wanted, ends or (kind.low, kind.high), _stream(request.seed, index))
        if kind.saturates and not ends and dtypes.kind(wanted.dtype) == "floating":
            x = _central(x)
        drawn.append(x if ends else x._replace(array=np.array(kind.defined(x.array))))
    arrays = [x.array for x in drawn]
    if info and arrays and info.result(arrays[0].dtype).kind == "b":
        _tie(arrays, _stream(request.seed, _TIES))
    plant_edges(drawn, info, request)
    return drawn


def plant_edges(drawn: Sequence[Drawn], info: OpInfo | None, request: Request) -> None:
    arrays = [x.array for x in drawn]
    _plant(arrays, [_edges(x.dtype, info, request) for x in arrays], request.seed)


def stream_of_rows(seed: int, index: int) -> np.random.RandomState:
    return _stream(seed, _ROWS + index)


def cotangent(like: np.ndarray, index: int, seed: int) -> Drawn:
    return _uniform(like, (-1, 1), _stream(seed, _COTANGENTS + index))


def _usual(wanted: Any) -> Input:
    """Small integers serve as indices and labels."""
    return Input(0, 9) if dtypes.kind(wanted.dtype) == "integer" else Input(-1, 1)


def _stream(*words: int) -> np.random.RandomState:
    return np.random.RandomState(words)


def _uniform(wanted: Any, ends: tuple[float, float], rng: np.random.RandomState) -> Drawn:
    dtype, shape = wanted.dtype, wanted.shape
    low, high = ranges.held(dtype, *ends, caller="golden")
    match dtypes.kind(dtype):
        case "bool" | "integer":
            x = rng.randint(low, high + 1, shape, np.int64 if low < 0 else np.uint64)
        case "complex":
            x = rng.uniform(low, high, (*shape, 2)).view(complex)[..., 0]
        case _:
            x = rng.uniform(low, high, shape)
    return Drawn(ranges.rounded(np.asarray(x), dtype), (low, high))


def _central(x: Drawn) -> Drawn:
    """Half the values then lie in the eighth of the range that is nearest to zero."""
    share = x.array.astype(float) / (end := max(map(abs, x.range)))
    return x._replace(array=ranges.rounded(np.asarray(end * share * share * share), x.array.dtype))


def _tie(arrays: Sequence[np.ndarray], rng: np.random.RandomState) -> None:
    """Chance would never give a comparison equal operands."""
    first, *others = arrays
    for x in others:
        if (x.shape, x.dtype) == (first.shape, first.dtype):
            np.copyto(x, first, where=rng.uniform(size=x.shape) < 0.25)


def _edges(dtype: np.dtype, info: OpInfo | None, request: Request) -> np.ndarray:
    """The special and hard values that were asked for."""
    found = [np.empty(0, dtype)]
    # To a function that is not ours an integer may be an index, which has to stay in bounds.
    if request.special and (info or dtypes.kind(dtype) != "integer"):
        found.append(_special(dtype, info))
    if request.hard and info and dtypes.kind(dtype) == "floating":
        found.append(_hard(dtype, info))
    return np.concatenate(found)


def _special(dtype: np.dtype, info: OpInfo | None) -> np.ndarray:
    """Without those for which the op's contract allows more than one result.

    Whether the steps of a sum or of complex arithmetic overflow depends on their order.
    """
    values = samples.special_values(dtype)
    if dtype.kind == "c" or (info and samples.accumulates(info)):
        return values[samples.is_tame(values)]
    if info and info.flushes and dtype in FLUSHED:
        return values[(values == 0) | ~(abs(values.astype(float)) < jnp.finfo(dtype).tiny)]
    return values


def _hard(dtype: np.dtype, info: OpInfo) -> np.ndarray:
    """Each hard magnitude with its two neighbours, and the inputs that are hardest to round."""
    sizes = ranges.rounded(np.array(info.hard_inputs, float), dtype)
    sizes = sizes[np.isfinite(sizes) & (sizes != 0)]
    beside = [np.nextafter(sizes, dtype.type(end)) for end in (0, np.inf)]
    sizes = np.stack([beside[0], sizes, beside[1]], axis=-1).ravel()
    cases = HARD_CASES.get(info.name, ()) if dtype == np.float32 else ()
    close_calls = np.array([bits for bits, _ in cases], np.uint32).view(np.float32)
    return np.concatenate([sizes, -sizes, close_calls.astype(dtype)])


def _plant(arrays: Sequence[np.ndarray], edges: Sequence[np.ndarray], seed: int) -> None:
    """Starts the arrays with each combination of the edges, or as many as half an array holds."""
    pairs = [(x, values) for x, values in zip(arrays, edges, strict=True) if values.size]
    room = max((x.size // 2 for x, _ in pairs), default=0)
    columns: list[Any]
    if math.prod(values.size for _, values in pairs) <= room:
        columns = list(zip(*itertools.product(*(values for _, values in pairs)), strict=True))
    else:
        rng = _stream(seed, _TIES + 1)
        columns = [rng.permutation(np.resize(rng.permutation(v), room)) for _, v in pairs]
    for (x, _), column in zip(pairs, columns, strict=True):
        count = min(len(column), x.size // 2)
        x.flat[:count] = np.array(column[:count], x.dtype)
