"""A cache that does not keep a call's arguments alive."""

import contextlib
import itertools
import weakref
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_CAPACITY = 512
_HOLDERS = 8


class KeyReference(weakref.ref):  # type: ignore[type-arg]
    """A weak reference that can be told from those of JAX's caches."""


@dataclass
class _Item(Generic[Value]):
    value: Value
    watchers: list[Any]
    holds: frozenset[int]
    used: int


class Cache(Generic[Value]):
    """It drops the least recently used value when it is full."""

    def __init__(self) -> None:
        self._items: dict[Hashable, _Item[Value]] = {}
        self._clock = itertools.count()

    def get(self, key: Hashable) -> Value | None:
        item = self._items.get(key)
        if item is None:
            return None
        item.used = next(self._clock)
        return item.value

    def put(
        self, key: Hashable, value: Value, needs: Iterable[Any] = (), holds: Iterable[int] = ()
    ) -> None:
        """The value is dropped as soon as an object that it `needs` dies.

        `holds` are the addresses of arguments that it cannot help keeping alive, as a callback
        does those that it closes over. Only the last few such sets of arguments are kept.
        """
        cache = weakref.ref(self)

        def drop(_: Any) -> None:
            if alive := cache():
                alive._items.pop(key, None)

        watchers = []
        for x in needs:
            with contextlib.suppress(TypeError):  # a key has all the state of such an object
                watchers.append(KeyReference(x, drop))
        self._items[key] = _Item(value, watchers, frozenset(holds), next(self._clock))
        items = sorted(self._items.copy().items(), key=lambda pair: -pair[1].used)
        recent = list(dict.fromkeys(item.holds for _, item in items if item.holds))[:_HOLDERS]
        for age, (old, item) in enumerate(items):
            if age >= _CAPACITY or (item.holds and item.holds not in recent):
                self._items.pop(old, None)
