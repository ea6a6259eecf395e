"""Constants as the user wrote them. JAX rounds each to its dtype before the jaxpr exists."""

from collections import defaultdict
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import Tracer
from jax.extend import source_info_util

from jaxops.jaxpr import modules
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.sources import JAX, Source, Sources
from jaxops.jaxpr.watching import arguments
from jaxops.precision.floats import is_inexact, wide


class Written(NamedTuple):
    value: np.ndarray
    cast: Place | None = None
    """Where it was rounded, unless that is the step that uses it."""


class Constants:
    """Notes the numbers that are passed to JAX during a trace, and finds them again by value."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._by_call: dict[tuple[int, int], dict[Any, Any]] = defaultdict(dict)
        self._casts: dict[int, list[tuple[Any, Place]]] = defaultdict(list)  # by size
        self._found: dict[Any, tuple[Any, Written | None]] = {}

    def watch(self, frame: FrameType, event: str, function: Any) -> None:
        in_jax = frame.f_code.co_filename.startswith(JAX)
        if event == "call" and in_jax:
            caller = frame.f_back
            if caller and not caller.f_code.co_filename.startswith(JAX):
                self._note(caller, arguments(frame))
        elif event == "c_call" and not in_jax and function.__name__ == "astype":  # NumPy's
            self._note(frame, [function.__self__], cast=True)

    def _note(self, caller: FrameType, given: list[Any], cast: bool = False) -> None:
        numbers = list(_numbers(given))
        for x in numbers:
            self._by_call[id(caller.f_code), caller.f_lasti][id(x) if np.ndim(x) else float(x)] = x
        if numbers and (cast or any(map(np.ndim, numbers)) or any(map(_is_dtype, given))):
            scopes = modules.scopes(source_info_util.current_name_stack())
            source = self._sources.user_line(caller) or Source("<unknown>", 0)
            for x in numbers:
                self._casts[np.size(x)].append((x, Place(source, modules.extended("", scopes))))

    def find(self, rounded: Any, place: Place) -> Written | None:
        """What a constant was before it was rounded, if that is known."""
        if not (self._by_call and is_inexact(rounded)) or isinstance(rounded, Tracer):
            return None
        identity = id(rounded) if rounded.ndim else (rounded.dtype, np.asarray(rounded).tobytes())
        key = (place.steps[-1:], identity)
        if key not in self._found:
            self._found[key] = rounded, self._search(np.asarray(rounded), place)
        return self._found[key][1]

    def _search(self, rounded: np.ndarray, place: Place) -> Written | None:
        # A lone zero or one is too common to be matched with a cast on another line.
        elsewhere = self._casts[rounded.size] if rounded.ndim or rounded not in (0, 1) else ()
        here = [(x, None) for x in self._passed(place) if not np.ndim(x)]
        for x, cast in (*here, *elsewhere):
            if np.size(x) == rounded.size and np.isrealobj(x):
                exact = np.asarray(x, wide(rounded.dtype)).reshape(rounded.shape)
                if np.array_equal(exact.astype(rounded.dtype), rounded):
                    return Written(rounded if np.array_equal(exact, rounded) else exact, cast)
        return self._cast_on_this_line(rounded, place)

    def _cast_on_this_line(self, rounded: np.ndarray, place: Place) -> Written | None:
        casts = self._casts[1] if not rounded.ndim else ()
        for x, cast in casts:
            if cast.source == place.source and np.asarray(x).astype(rounded.dtype) == rounded != x:
                return Written(np.asarray(x, wide(rounded.dtype)).reshape(()))
        return None

    def _passed(self, place: Place) -> Iterator[Any]:
        """The numbers of the call into JAX that made this step."""
        traceback = place.steps and place.steps[-1].eqns[0].source_info.traceback
        for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
            if not code.co_filename.startswith(JAX):
                yield from self._by_call.get((id(code), offset), {}).values()
                return


def _numbers(given: list[Any]) -> Iterator[Any]:
    for x in given:
        if type(x) in (list, tuple) and x and all(isinstance(each, float) for each in x):
            yield np.array(x)
        elif _is_number(x):
            yield x


def _is_number(x: Any) -> bool:
    if issubclass(type(x), np.ndarray | np.generic):
        return x.dtype.kind in "fiu"
    if issubclass(type(x), Tracer):
        return False
    if type(x) is int:
        return abs(x) < 2**1000
    return type(x) is float or (isinstance(x, jax.Array) and x.dtype == np.float32)


def _is_dtype(x: Any) -> bool:
    return isinstance(x, np.dtype | type) or (isinstance(x, str) and "float" in x)
