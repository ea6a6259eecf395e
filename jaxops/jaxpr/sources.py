"""Finds the user's own line, and any `jax.random` call, in the traceback of an equation."""

import bisect
import inspect
import linecache
import os
import sys
import sysconfig
from collections.abc import Callable, Collection
from enum import Enum, auto
from types import CodeType
from typing import Any, NamedTuple

import jax

from jaxops.core import compat

JAX = os.path.dirname(jax.__file__) + os.sep
_JAXOPS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PYTHON = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "scripts"))
_INSTALLED = {"site-packages", "dist-packages"}


class Source(NamedTuple):
    file: str
    line: int
    """0 in a file that has no lines, such as a graph."""
    recorded: str | None = None
    """The line's text, where an exporter has recorded it: the file may be on another machine."""

    def __str__(self) -> str:
        name = _cell(self.file) or os.path.basename(self.file)
        return f"{name}:{self.line}" if self.line or self.recorded is None else name

    @property
    def code(self) -> str:
        if self.recorded is not None:
            return self.recorded
        return linecache.getline(self.file, self.line).strip()


def _cell(file: str) -> str | None:
    """What a notebook calls the cell that it compiled under this name, as in `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    label = shell and shell.compile.format_code_name(file)
    return label[1] if label else None


class _Owner(Enum):
    USER = auto()
    JAX = auto()
    RANDOM = auto()
    LIBRARY = auto()


class Sources:
    """Reads the tracebacks of one traced function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._owners: dict[str, _Owner] = {}
        self._lines: dict[int, tuple[CodeType, list[int], list[int]]] = {}
        inner = inspect.unwrap(function)
        code = inner.__code__ if inspect.isfunction(inner) else None
        wrapper = str(getattr(inner, "__module__", "")).startswith(("flax.", "equinox."))
        if code and not wrapper and not code.co_filename.startswith((JAX, _JAXOPS)):
            self._owners[code.co_filename] = _Owner.USER  # even where it has been installed
        self.caller = self.user_line(sys._getframe()) or Source("<unknown>", 0)
        """The line that asked for the analysis, for equations with no line of the user's."""

    def locate(
        self, traceback: Any, nested: bool, opened: Collection[str] = ()
    ) -> tuple[Source | None, str | None]:
        """The innermost line of the user's, and the `jax.random` function that it led to.

        The functions of `jax.random` that are `opened` count as ordinary code.
        JAX caches nested jaxprs, so the frames around their trace belong to whoever called first.
        """
        random = None
        for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
            owner = self._owner(code.co_filename)
            if owner is _Owner.USER:
                return Source(code.co_filename, self._line(code, offset)), random
            if owner is _Owner.RANDOM:
                random = random if code.co_name.lstrip("_") in opened else code.co_name
            elif nested and owner is _Owner.JAX and compat.begins_a_trace(code):
                break
        return None, random

    def user_line(self, frame: Any) -> Source | None:
        """The innermost line of the user's that led to a frame."""
        while frame and self._owner(frame.f_code.co_filename) is not _Owner.USER:
            frame = frame.f_back
        return frame and Source(frame.f_code.co_filename, frame.f_lineno)

    def _owner(self, file: str) -> _Owner:
        if file not in self._owners:
            installed = not _INSTALLED.isdisjoint(file.split(os.sep))
            if file.startswith(JAX):
                self._owners[file] = (
                    _Owner.RANDOM if file.startswith(compat.RANDOM_FILES) else _Owner.JAX
                )
            elif installed or file.startswith((_JAXOPS, *_PYTHON, "<frozen")):
                self._owners[file] = _Owner.LIBRARY
            else:
                self._owners[file] = _Owner.USER
        return self._owners[file]

    def _line(self, code: CodeType, offset: int) -> int:
        """Python's own look-up scans the function, which is quadratic for a long one."""
        if id(code) not in self._lines:  # the entry keeps the code, and so its id, alive
            spans = [(start, line or code.co_firstlineno) for start, _, line in code.co_lines()]
            self._lines[id(code)] = code, [s for s, _ in spans], [line for _, line in spans]
        _, starts, lines = self._lines[id(code)]
        return lines[max(bisect.bisect_right(starts, offset) - 1, 0)]
