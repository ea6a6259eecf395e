"""Tells the functions that can meet no model, whose traces need no watching."""

import dis
from collections.abc import Iterator
from functools import partial
from inspect import isbuiltin
from types import CodeType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

_LIBRARIES = {"jax", "jaxlib", "jaxops", "numpy", "scipy", "math", "functools", "operator"}
_DATA = (int, float, complex, str, type(None), np.dtype, np.generic, jax.ShapeDtypeStruct)
_IMPORT = bytes([dis.opmap["IMPORT_NAME"]])


def reaches_no_model(root: Any) -> bool:
    """Whether all that it can name is numbers, arrays, array libraries and such functions."""
    waiting, seen = [root], set()
    while waiting:
        if id(x := waiting.pop()) not in seen:
            seen.add(id(x))
            if (parts := _parts(x)) is None:
                return False
            waiting += parts
    return True


def _parts(x: Any) -> list[Any] | None:
    """What an object leads to, or None if that is unknown."""
    if isinstance(x, (*_DATA, jax.Array)) or (isinstance(x, np.ndarray) and x.dtype != object):
        return []
    if type(x) in (list, tuple, dict):
        return list(x.values() if isinstance(x, dict) else x)
    if isinstance(x, partial):
        return [x.func, x.args, x.keywords]
    if isinstance(x, ModuleType | type) or isbuiltin(x):
        return (
            [] if _in_library(x.__name__ if isinstance(x, ModuleType) else x.__module__) else None
        )
    if isinstance(x, FunctionType):
        return _named_by(x)
    if _in_library(type(x).__module__) and hasattr(x, "__wrapped__"):  # as from `jit`
        return [x.__wrapped__]
    return None


def _named_by(function: FunctionType) -> list[Any] | None:
    try:
        held = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a variable that is not yet assigned
        return None
    held += function.__defaults__, function.__kwdefaults__, vars(function)
    if _in_library(function.__globals__.get("__name__")):
        return held
    codes = list(_nested(function.__code__))
    if any(_IMPORT in code.co_code[::2] for code in codes):
        return None
    names = {name for code in codes for name in code.co_names} & function.__globals__.keys()
    return held + [function.__globals__[name] for name in names]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _in_library(name: object) -> bool:
    return str(name).partition(".")[0] in _LIBRARIES
