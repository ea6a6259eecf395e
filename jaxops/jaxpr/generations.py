"""Keeps JAX's own caches from handing back the trace of an argument that has changed since.

`jit` and `scan` know a function or a static argument by its address or its hash. A new generation
misses all their caches. It makes a trace several times as slow, and JAX keeps what it adds, so one
is used for as long as nothing in it refers to an argument.
"""

import operator
import sys
import weakref
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np

from jaxops.jaxpr.cache import KeyReference
from jaxops.jaxpr.snapshot import Snapshot

T = TypeVar("T")

_generation = jax.make_user_context(None)


class Generations:
    """Those of one function."""

    def __init__(self) -> None:
        self._first: Hashable = None
        self._clean: list[object] = []

    def run(self, trace: Callable[[], T], snapshot: Snapshot) -> T:
        """The first state of the arguments shares the caches with the rest of the program."""
        if not (snapshot.objects or snapshot.identified):
            return trace()
        first, self._first = self._first is None, self._first or snapshot.key
        if first or (snapshot.complete and snapshot.key == self._first):
            return trace()
        generation = self._clean.pop() if self._clean else object()
        parts = (*snapshot.objects, *snapshot.identified, *snapshot.tuples)
        keys = [x for x in parts if not isinstance(x, jax.Array | np.ndarray)]
        before = list(map(sys.getrefcount, keys))
        with _generation((_generation.value, generation)):
            traced = trace()
        # A cache refers strongly to a static argument, and weakly to a function.
        held = any(map(operator.gt, map(sys.getrefcount, keys), before))
        if not held and not any(map(_is_cached_function, keys)):
            self._clean.append(generation)
        return traced


def _is_cached_function(x: Any) -> bool:
    is_function = callable(x) and not isinstance(x, type)
    return is_function and not all(
        isinstance(each, KeyReference) for each in weakref.getweakrefs(x)
    )
