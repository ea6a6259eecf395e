"""Constants as the user wrote them. JAX rounds each to its dtype before the jaxpr exists."""

from collections import defaultdict
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.core import Tracer
from jax.extend import source_info_util
from jax.extend.core import Literal

from jaxops.jaxpr import modules
from jaxops.jaxpr.eager import literal_value
from jaxops.jaxpr.execution import Place
from jaxops.jaxpr.sources import JAX, Source, Sources
from jaxops.jaxpr.walk import Walk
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
        self._literals: dict[int, tuple[Any, Written]] = {}  # by the `id` of a literal's value
        self._running: dict[FrameType, list[Any]] = {}  # calls into JAX, and their arguments
        self._known: dict[int, Written] = {}
        self._found: dict[Any, tuple[Any, Written | None]] = {}

    def watch(self, frame: FrameType, event: str, arg: Any) -> None:
        in_jax = frame.f_code.co_filename.startswith(JAX)
        if event == "call" and in_jax:
            caller = frame.f_back
            if caller and not caller.f_code.co_filename.startswith(JAX):
                self._note(caller, given := arguments(frame))
                self._running[frame] = given
        elif event == "return" and frame in self._running:
            self._note_literal(frame.f_back, self._running.pop(frame), arg)
        elif event == "c_call" and not in_jax and arg.__name__ == "astype":  # NumPy's
            self._note(frame, [arg.__self__], cast=True)

    def _note(self, caller: FrameType, given: list[Any], cast: bool = False) -> None:
        numbers = list(_numbers(given))
        for x in numbers:
            self._by_call[id(caller.f_code), caller.f_lasti][id(x) if np.ndim(x) else float(x)] = x
        if numbers and (cast or any(map(np.ndim, numbers)) or any(map(_is_dtype, given))):
            for x in numbers:
                self._casts[np.size(x)].append((x, self._place(caller)))

    def _note_literal(self, caller: Any, given: list[Any], result: Any) -> None:
        """A scalar that a call has only cast is known by its literal, even if that is 0 or 1."""
        if (literal := _literal(result)) is None or not is_inexact(literal.aval):
            return
        earlier = (self._literals.get(id(x.val)) for x in map(_literal, given) if x is not None)
        for x in (*(found[1].value for found in earlier if found), *_numbers(given)):
            if not np.ndim(x) and np.asarray(x).astype(literal.aval.dtype) == literal_value(
                literal
            ):
                value = np.asarray(x, wide(literal.aval.dtype))
                self._literals[id(literal.val)] = literal, Written(value, self._place(caller))
                return

    def _place(self, caller: FrameType) -> Place:
        scopes = modules.scopes(source_info_util.current_name_stack())
        source = self._sources.user_line(caller) or Source("<unknown>", 0)
        return Place(source, modules.extended("", scopes))

    def bind(self, walk: Walk) -> None:
        """Once the trace is over."""
        for literal, written in self._literals.values():
            if (rounded := walk.value(literal)).astype(written.value.dtype) != written.value:
                self._known[id(rounded)] = written

    def find(self, rounded: Any, place: Place) -> Written | None:
        """What a constant was before it was rounded, if that is known."""
        if not (self._by_call and is_inexact(rounded)) or isinstance(rounded, Tracer):
            return None
        if id(rounded) in self._known:
            return self._known[id(rounded)]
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
        return None

    def _passed(self, place: Place) -> Iterator[Any]:
        """The numbers of the call into JAX that made this step."""
        traceback = place.steps and place.steps[-1].eqns[0].source_info.traceback
        for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
            if not code.co_filename.startswith(JAX):
                yield from self._by_call.get((id(code), offset), {}).values()
                return


def _literal(x: Any) -> Any:
    found = getattr(x, "val", None) if issubclass(type(x), Tracer) else None
    return found if isinstance(found, Literal) else None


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
