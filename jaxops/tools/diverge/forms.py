"""The ways in which a port may hold the elements of a golden layer."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

Axes = tuple[int, ...]


class Form(NamedTuple):
    """A layer as one or more values of a port."""

    split: Callable[[np.ndarray], Sequence[np.ndarray]]
    join: Callable[[Sequence[np.ndarray]], np.ndarray]
    size: int
    """Of each part."""
    parts: int = 1


def forms(x: np.ndarray) -> Iterator[Form]:
    """The whole layer comes first."""
    yield Form(lambda x: [x], lambda parts: parts[0], x.size)
    if x.ndim > 1 and len(x) > 1:  # from a loop over the batch
        yield Form(list, np.stack, x.size // len(x), len(x))
    for count in (2, 3) if x.ndim else ():  # a fused projection, such as that of q, k and v
        if x.shape[-1] % count == 0:
            yield Form(
                lambda x, count=count: np.split(x, count, -1),  # type: ignore[misc]
                lambda parts: np.concatenate(parts, -1),
                x.size // count,
                count,
            )
    kept = [_distinct(np.moveaxis(x, axis, 0)) for axis in range(x.ndim)]
    core = np.ix_(*(first for first, _ in kept))
    if x.ndim and (size := x[core].size if any(len(a) < len(b) for a, b in kept) else 0):
        copies = np.ix_(*(each for _, each in kept))
        yield Form(lambda x: [x[core]], lambda parts: parts[0][copies], size)


def _distinct(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Along the first axis, the slices that are no copies, and which of them each slice is.

    A table may be broadcast over the batch, and rotary angles are there twice.
    """
    every, half = np.arange(len(x)), max(len(x) // 2, 1)
    for source in (every * 0, every % half, every - every % 2):
        if len(x) > 1 and np.array_equal(x[-1], x[source[-1]]) and np.array_equal(x, x[source]):
            return np.unique(source, return_inverse=True)
    return every, every


def layouts(x: np.ndarray) -> list[Axes]:
    """Its axes as they are, and with any one moved, as for channels last. Size 1 is left out."""
    rank = x.squeeze().ndim
    orders = [tuple(range(rank))]
    for old, new in itertools.permutations(range(rank), 2):
        order = [axis for axis in range(rank) if axis != old]
        orders.append((*order[:new], old, *order[new:]))
    return list(dict.fromkeys(orders))


def laid_out(x: np.ndarray, axes: Axes) -> np.ndarray:
    return x.squeeze().transpose(axes)


def laid_back(array: np.ndarray, like: np.ndarray, axes: Axes) -> np.ndarray:
    """A port's array, whose order is that of `laid_out(like, axes)`, in the order of `like`."""
    ours = np.reshape(array, laid_out(like, axes).shape)
    return ours.transpose(np.argsort(axes)).reshape(like.shape)


def fitted(mask: np.ndarray | None, shape: Axes) -> np.ndarray | None:
    """A mask of the batch and its positions, over a layer that has those axes."""
    if mask is None:
        return None
    sizes, leading = mask.squeeze().shape, shape if len(shape) == mask.ndim else shape[:-1]
    for axes in itertools.combinations(range(len(leading)), len(sizes)):
        if tuple(shape[axis] for axis in axes) == sizes:
            spread = [n if axis in axes else 1 for axis, n in enumerate(shape)]
            return np.broadcast_to(mask.reshape(spread), shape)
    if shape[:1] == (mask.size,):
        return np.broadcast_to(mask.reshape(-1, *[1] * (len(shape) - 1)), shape)
    return None
