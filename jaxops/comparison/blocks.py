"""Splits a pair of arrays into blocks, each within one shard of both, without copying either."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxops.comparison.metrics import LONGEST

Box = tuple[range, ...]

BLOCK = 1 << 18
# Blocks are padded to one of these, so that a new shape compiles nothing.
LENGTHS = (1 << 12, BLOCK, LONGEST)
_ALIGNMENT = 64  # bytes; JAX copies a NumPy array that starts anywhere else
# The accelerators that have float64. The blocks of any other visit the host, one at a time.
IN_PLACE = ("gpu",)


@dataclass(frozen=True)
class Block:
    """`golden[cut]` and `actual[cut]`, of arrays that hold `box` of the whole, or hold it flat."""

    golden: Any
    actual: Any
    cut: tuple[slice, ...]
    box: Box

    def read(self) -> tuple[Any, Any]:
        return self.golden[self.cut].reshape(-1), self.actual[self.cut].reshape(-1)

    def index(self, position: int) -> tuple[int, ...]:
        """Where in the whole array an element of the block lies."""
        within = unravel(position, [part.stop - part.start for part in self.cut])
        held = [part.start + i for part, i in zip(self.cut, within, strict=True)]
        if len(held) != len(self.box):
            held = unravel(held[0], list(map(len, self.box)))
        return tuple(axis[i] for axis, i in zip(self.box, held, strict=True))


def spans_processes(x: Any) -> bool:
    """Whether this process sees only a part of `x`."""
    return isinstance(x, jax.Array) and not (x.is_fully_addressable or x.is_fully_replicated)


def blocks(golden: Any, actual: Any, flat: bool = True) -> Iterator[Block]:
    """This process's share of two arrays of one shape. Each element is in one process's share.

    Unless they may be `flat`, the blocks keep the arrays' axes.
    """
    if spans_processes(golden) and spans_processes(actual):
        with jax.enable_x64(True):
            golden = jax.device_put(golden, actual.sharding)  # which moves nothing if alike
    leads = spans_processes(actual)
    shards = _shards(golden, spans_processes(golden) and not leads), _shards(actual, leads)
    for (g_box, g), (a_box, a) in itertools.product(*(found.items() for found in shards)):
        box = tuple(
            range(max(p.start, q.start), min(p.stop, q.stop))
            for p, q in zip(g_box, a_box, strict=True)
        )
        if all(box):
            yield from _cut(_crop(g, g_box, box), _crop(a, a_box, box), box, flat)


def _shards(x: Any, first_replicas: bool) -> dict[Box, Any]:
    """The distinct parts of `x` in this process. On the CPU they are NumPy views."""
    if not isinstance(x, jax.Array):
        return {tuple(map(range, x.shape)): x}
    found = {}
    for shard in x.addressable_shards:
        box = tuple(range(n)[part] for n, part in zip(x.shape, shard.index, strict=True))
        if box not in found and not (first_replicas and shard.replica_id):
            viewed = shard.device.platform == "cpu" and "cpu" not in IN_PLACE
            found[box] = np.asarray(shard.data) if viewed else shard.data
    return found


@dataclass(frozen=True)
class _Window:
    """A view of an array on an accelerator, where a slice would be a copy."""

    array: jax.Array
    box: Box

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.box))

    def __getitem__(self, cut: tuple[slice, ...]) -> jax.Array:
        return self.array[_slices(axis[part] for axis, part in zip(self.box, cut, strict=True))]


def _crop(x: Any, held: Box, box: Box) -> Any:
    if held == box and isinstance(x, np.ndarray):
        return x
    pairs = zip(held, box, strict=True)
    within = tuple(range(b.start - h.start, b.stop - h.start) for h, b in pairs)
    return _Window(x, within) if isinstance(x, jax.Array) else x[*_slices(within), ...]


def _slices(box: Iterable[range]) -> tuple[slice, ...]:
    return tuple(slice(axis.start, axis.stop) for axis in box)


def _cut(golden: Any, actual: Any, box: Box, flat: bool) -> Iterator[Block]:
    arrays = golden, actual
    if flat and all(isinstance(x, np.ndarray) and x.flags.c_contiguous for x in arrays):
        golden, actual = golden.reshape(-1), actual.reshape(-1)
        edges = [_flat_edges(golden, actual)]
    else:
        sides = zip(golden.shape, _tile(golden, actual), strict=True)
        edges = [[*range(0, n, side), n] for n, side in sides]
    axes = (list(itertools.starmap(slice, itertools.pairwise(axis))) for axis in edges)
    return (Block(golden, actual, cut, box) for cut in itertools.product(*axes))


def _flat_edges(golden: Any, actual: Any) -> list[int]:
    """Blocks that need no copy are longer, to spend less time between them."""
    size = golden.size
    if size > LONGEST:
        start = np.arange(_ALIGNMENT)
        for x in (golden, actual):
            start = start[(x.ctypes.data + start * x.itemsize) % _ALIGNMENT == 0]
        if start.size:
            long = range(int(start[0]), size + 1, LONGEST)
            return sorted({0, *long, *range(long[-1], size, BLOCK), size})
    return [*range(0, size, BLOCK), size]


def _tile(golden: Any, actual: Any) -> list[int]:
    """The sides of a block that keeps long runs of both arrays, whatever their orders."""
    sides = list(golden.shape)
    strides = [min(pair) for pair in zip(_strides(golden), _strides(actual), strict=True)]
    while math.prod(sides) > BLOCK:
        axis = max(range(len(sides)), key=lambda i: (sides[i] > 1, strides[i], sides[i]))
        sides[axis] = -(-sides[axis] // 2)
    return sides


def _strides(x: Any) -> list[int]:
    if isinstance(x, np.ndarray):
        return [abs(stride) // x.itemsize for stride in x.strides]
    return [math.prod(x.shape[axis + 1 :]) for axis in range(len(x.shape))]


def unravel(position: int, shape: Sequence[int]) -> list[int]:
    return [position // math.prod(shape[axis + 1 :]) % n for axis, n in enumerate(shape)]
