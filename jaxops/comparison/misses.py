"""Says where the misses of a failed leaf lie, and what their values have in common."""

import functools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxops.comparison import blocks, metrics
from jaxops.comparison.criteria import Rule
from jaxops.comparison.tally import Progress, Tally, operands
from jaxops.comparison.workers import from_each_process, in_workers
from jaxops.reports.display import listed
from jaxops.tensorfiles.dtypes import is_inexact, native

_KEPT = 1 << 18  # positions; of more misses than this, an even sample is kept
_GRID = 48, 256
_PATTERN = 5  # fewer misses than this often share a stride by chance


class Misses(NamedTuple):
    text: str
    box: tuple[tuple[int, int, int], ...]
    """The start, stop and step of each axis."""
    cells: np.ndarray
    """Which cells hold a miss, of a grid over the array as a matrix of its last axis."""


class _Found(NamedTuple):
    """The misses of one block."""

    total: int
    axes: list[tuple[int, int, int]]
    """The first index, the last, and the greatest divisor of the gaps between indices."""
    positions: Any
    traits: list[str]


def locate(
    golden: Any, actual: Any, rule: Rule, total: Tally, inputs: Iterable[Any], progress: Progress
) -> Misses | None:
    """Reads the arrays again. Every process that holds a part has to call."""
    expected = total.count("missed") + total.count("capped")
    if not expected:
        return None
    shape, step = golden.shape, -(-expected // _KEPT)
    survey = functools.partial(
        _survey,
        rule=rule,
        form="extreme" if total.count("extreme") else "careful",
        shape=shape,
        step=step,
        inputs=[np.broadcast_to(x, shape) for x in inputs if _lines_up(x, shape)],
    )
    parts = []
    for part in in_workers(survey, blocks.blocks(golden, actual, flat=False)):
        parts += [part] if part else []
        progress(0)
    if blocks.spans_processes(golden) or blocks.spans_processes(actual):
        texts = from_each_process(json.dumps(parts, default=np.ndarray.tolist))
        parts = [_Found(*part) for text in texts for part in json.loads(text)]
    if not parts:
        return None

    count = sum(part.total for part in parts)
    positions = np.sort(np.concatenate([part.positions for part in parts]))
    box = [_span(axis, count) for axis in zip(*(part.axes for part in parts), strict=True)]
    traits = [trait for trait in parts[0].traits if all(trait in p.traits for p in parts)]
    return Misses(
        "; ".join(filter(None, (_place(count, box, positions, shape), *traits))),
        tuple((axis.start, axis.stop, axis.step) for axis in box),
        _cells(positions, shape),
    )


def _cells(positions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    height, width = math.prod(shape[:-1]), math.prod(shape[-1:])
    down, across = min(height, _GRID[0]), min(width, _GRID[1])
    cells = np.zeros((down, across), bool)
    rows, columns = np.divmod(positions, width)
    cells[rows * down // height, columns * across // width] = True
    return cells


def _lines_up(x: Any, shape: tuple[int, ...]) -> bool:
    """Whether this process can find an input's value for each element of a result."""
    sides = zip(reversed(x.shape), reversed(shape), strict=False)
    fits = x.ndim <= len(shape) and all(n in (1, m) for n, m in sides)
    return fits and not blocks.spans_processes(x)


def _survey(
    block: blocks.Block,
    rule: Rule,
    form: metrics.Form,
    shape: tuple[int, ...],
    step: int,
    inputs: list[np.ndarray],
) -> _Found | None:
    g, a, arguments = operands(block, rule)
    unit = rule.unit(a.dtype)
    program = metrics.mask_program(g.dtype, a.dtype, unit, rule.kind, form)
    mask = np.asarray(program(*arguments))[: g.size]
    at = np.flatnonzero(mask)
    if not at.size:
        return None
    box = [axis[part] for axis, part in zip(block.box, block.cut, strict=True)]
    mask = mask.reshape([len(axis) for axis in box])
    axes = []
    for i, axis in enumerate(box):
        hit = np.flatnonzero(mask.any(tuple(j for j in range(len(box)) if j != i)))
        gaps = np.diff(hit)
        stride = 1 if (gaps == 1).any() else int(np.gcd.reduce(gaps))
        axes.append((axis[hit[0]], axis[hit[-1]], stride))

    def positions(at: np.ndarray) -> tuple[np.ndarray, ...]:
        within = np.unravel_index(at, mask.shape) if box else ()
        return tuple(i + axis.start for i, axis in zip(within, box, strict=True))

    def traits(at: np.ndarray) -> list[str]:
        given = [x[positions(at)] for x in inputs]
        with np.errstate(invalid="ignore"):  # at a signalling NaN
            return list(_traits(np.asarray(g)[at], np.asarray(a)[at], unit, given))

    kept = np.ravel_multi_index(positions(_thinned(at, step)), shape) if box else at
    # A few misses rule out most traits, and save a look at the rest.
    return _Found(at.size, axes, kept, traits(at[:16]) and traits(at))


def _thinned(positions: np.ndarray, step: int) -> np.ndarray:
    """The first and the last are kept."""
    return np.append(positions[:-1:step], positions[-1])


def _traits(
    golden: np.ndarray, actual: np.ndarray, unit: np.dtype, inputs: list[np.ndarray]
) -> Iterator[str]:
    """What holds of every one of these misses."""
    floats = [x for x in inputs if is_inexact(native(x.dtype))]
    if floats and np.any([_is_subnormal(x, native(x.dtype)) for x in floats], axis=0).all():
        yield "only subnormal inputs"
    elif floats and np.any([~np.isfinite(x) for x in floats], axis=0).all():
        yield "only NaN or infinite inputs"
    elif is_inexact(unit) and _is_subnormal(golden, unit).all():
        yield "only subnormal results"
    if unit != np.bool_ and not actual.astype(bool).any():
        yield "actual is 0 there"


def _is_subnormal(x: np.ndarray, dtype: np.dtype) -> Any:
    parts = np.abs([x.real, x.imag] if x.dtype.kind == "c" else [x.astype(np.float64)])
    return ((parts > 0) & (parts < float(jnp.finfo(dtype).tiny))).any(axis=0)


def _span(parts: Sequence[tuple[int, int, int]], count: int) -> range:
    firsts, lasts, strides = zip(*parts, strict=True)
    first = min(firsts)
    step = math.gcd(*strides, *(i - first for i in firsts)) if count >= _PATTERN else 1
    return range(first, max(lasts) + 1, step or 1)


def _place(count: int, box: list[range], positions: np.ndarray, shape: tuple[int, ...]) -> str:
    room, size = math.prod(map(len, box)), math.prod(shape)
    if count in (1, size):  # the worst element, or the count, has said it
        return ""
    if count < room and (runs := _runs(count, positions, size)):
        return f"all {count:,} in {runs}" + " of the flattened array" * (len(shape) > 1)
    if count < min(room, _PATTERN):
        indices = np.transpose(np.unravel_index(positions, shape)).tolist()
        return f"at {listed(map(str, indices))}"
    if room == size or (2 * room > size and 2 * count < room):
        return "scattered over the array"
    index = ", ".join(map(_slice, box, shape))
    return f"all {count:,} in [{index}]" + f", which holds {room:,}" * (count < room)


def _slice(axis: range, length: int) -> str:
    if len(axis) == 1:
        return str(axis.start)
    if axis.step == 1:
        return ":" if len(axis) == length else f"{axis.start}:{axis.stop}"
    return f"{axis.start}:{axis.stop if axis[-1] + axis.step < length else ''}:{axis.step}"


def _runs(count: int, positions: np.ndarray, size: int) -> str:
    """A kernel that tiles the flattened array leaves its marks without regard to the rows."""
    first, stop = positions[0], positions[-1] + 1
    if stop - first == count:
        return f"[{first}:{stop}]"
    if count < _PATTERN or positions.size < count:
        return ""
    starts = np.flatnonzero(np.diff(positions, prepend=-2) > 1)
    lengths, periods = np.diff(starts, append=count), np.diff(positions[starts])
    # The array's end may cut the last run short.
    if len(starts) < 3 or np.ptp(periods) or np.ptp(lengths[:-1]) or lengths[-1] > lengths[0]:
        return ""
    every = f"[{_slice(range(first, positions[starts[-1]] + 1, periods[0]), size)}]"
    return every if lengths[0] == 1 else f"runs of {lengths[0]} that start at {every}"
