"""Lets a tensor in one of CANN's blocked formats stand for the plain tensor that it holds."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from jaxops.core.blocked_formats import Layout, Shape

Layouts = str | Mapping[str, str]


@dataclass(frozen=True)
class Blocked:
    """It has the shape of the plain tensor, so the padding is neither judged nor counted."""

    stored: Any
    layout: Layout
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.stored.dtype


def _search(pattern: str, name: str) -> bool:
    try:
        return bool(re.search(pattern, name))
    except (re.error, TypeError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}.") from None


class Choice:
    """Which tensors are blocked: all that a lone format suits, or those that a mapping names."""

    def __init__(
        self, asked: Layouts | None, matches: Callable[[str, str], bool] = _search
    ) -> None:
        rules: Any = asked if isinstance(asked, Mapping) else {} if asked is None else {None: asked}
        self._rules = {key: Layout.parse(text) for key, text in rules.items()}
        self._matches, self._unused = matches, dict(self._rules)

    def names(self, name: str) -> bool:
        """Whether the tensor is blocked if its rank allows."""
        return any(key is None or self._matches(key, name) for key in self._rules)

    def of(self, name: str, shape: Shape) -> Layout | None:
        """That of the first rule that applies."""
        found = [
            key
            for key, layout in self._rules.items()
            if (layout.suits(len(shape)) if key is None else self._matches(key, name))
        ]
        for key in found:
            self._unused.pop(key, None)
        return self._rules[found[0]] if found else None

    def require_used(self, caller: str, names: str) -> None:
        """A format that is silently dropped would have the tensors read in the wrong order."""
        for key, layout in self._unused.items():
            axes = "two axes or more" if layout.suits(2) else "four axes"
            lack = f"has {axes}" if key is None else f"is named by {key!r}"
            raise ValueError(f"{caller}: no tensor {lack}, for {layout}. There are {names}.")
