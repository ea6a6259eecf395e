"""The one search: for a few of a program's steps that are enough to make something so."""

import heapq
import itertools
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from jaxops.precision.errors import Verdict

T = TypeVar("T", bound=Hashable)

_MARGIN = 0.5  # the share of the allowance that a search may use, since other inputs will differ


def fewest(
    items: Sequence[T],
    line: Callable[[T], Hashable],
    is_enough: Callable[[frozenset[T]], bool],
    is_exhausted: Callable[[], bool],
    guesses: Iterable[Collection[T]] = (),
) -> list[T]:
    """A part of `items` that is enough, given that all are and that none is not.

    It starts from the first of the `guesses` that is enough, and leaves out ever smaller groups.
    The items that are likeliest to be needed come first.
    """
    sets = (frozenset(guess) for guess in guesses if 0 < len(guess) < len(items))
    needed = next((x for x in sets if not is_exhausted() and is_enough(x)), frozenset(items))
    order = itertools.count()
    waiting: list[tuple[int, int, Sequence[T]]] = []

    def split(group: Sequence[T]) -> None:
        for half in reversed(_halves(group, line)) if len(group) > 1 else ():
            heapq.heappush(waiting, (-len(group), next(order), half))

    split([x for x in items if x in needed])
    while waiting and not is_exhausted():
        group = heapq.heappop(waiting)[-1]
        if (rest := needed.difference(group)) and is_enough(rest):
            needed = rest
        else:
            split(group)
    return [x for x in items if x in needed]


def _halves(group: Sequence[T], line: Callable[[T], Hashable]) -> list[Sequence[T]]:
    """Layers that share a line mostly share its need, so lines are told apart first."""
    lines = list(dict.fromkeys(map(line, group)))
    if len(lines) == 1:
        return [group[: len(group) // 2], group[len(group) // 2 :]]
    first = set(lines[: len(lines) // 2])
    return [[x for x in group if (line(x) in first) is side] for side in (True, False)]


def is_near(verdicts: Mapping[Any, Verdict], least: Mapping[Any, Verdict]) -> bool:
    """Whether a trial is good enough, given the `least` errors that can be had."""
    return all(verdicts[key].excess <= _goal(best) for key, best in least.items())


def _goal(best: Verdict) -> float:
    """An output that cannot be repaired is brought near the best that it can be."""
    near = 1.5 * best.excess
    return min(max(_MARGIN, near), 1) if best.excess <= 1 else near
