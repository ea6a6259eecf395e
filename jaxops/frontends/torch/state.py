"""Puts back what a traced call changes: gradients, attributes, optimisers and generators."""

from __future__ import annotations

import contextlib
import functools
import inspect
import operator
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch

from jaxops.frontends.torch.values import Traced, is_plain, untraced

_CONTAINERS = (dict, list, set, deque)
_OUTSIDE = ("_thread", "threading", "queue", "multiprocessing", "socket")


class Snapshot:
    """The state of the objects that a call can reach. Nothing is copied but references."""

    def __init__(self) -> None:
        self.modules: list[torch.nn.Module] = []
        self._seen: dict[int, Any] = {}
        self._containers: list[tuple[Any, list[Any]]] = []
        self._tensors: dict[int, tuple[Any, ...]] = {}

    def add(self, root: Any) -> None:
        """A list that a function merely closes over, such as a log, is the function's to change."""
        unseen = [(root, True)]
        while unseen:
            x, owned = unseen.pop()
            if isinstance(x, str | int | float | None) or id(x) in self._seen:
                continue
            self._seen[id(x)] = x
            if isinstance(x, torch.Tensor):
                if torch.nn.parameter.is_lazy(x):
                    raise ValueError(
                        "explain: a lazy module has no shapes yet. Call it once first."
                    )
            elif isinstance(x, (*_CONTAINERS, tuple)):
                items = _items(x)
                unseen += ((item, owned) for item in items)
                if owned and not isinstance(x, tuple):
                    self._containers.append((x, items))
            elif inspect.isfunction(x):
                unseen += ((each, False) for each in _used_by(x))
            elif inspect.ismethod(x):
                unseen += ((x.__self__, True), (x.__func__, False))
            elif isinstance(x, functools.partial):
                unseen += ((each, True) for each in (x.func, x.args, x.keywords))
            elif _has_state(x):
                unseen.append((vars(x), _can_rewind(x)))
                if isinstance(x, torch.nn.Module):
                    self.modules.append(x)

    def packages(self) -> set[str]:
        """Those that the objects come from."""
        return set(map(package_of, self._seen.values()))

    def add_tensor(self, x: torch.Tensor) -> None:
        """Its values are safe anyway. This must be called `untraced`."""
        if id(x) not in self._tensors and not isinstance(x, Traced) and is_plain(x):
            version = None if x.is_inference() else x._version
            grad = x.grad if x.is_leaf else None
            self._tensors[id(x)] = x, x.data, version, x.is_leaf, x.requires_grad, grad

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        python, numpy = random.getstate(), np.random.get_state()
        try:
            with torch.random.fork_rng(devices=[]), torch.set_grad_enabled(torch.is_grad_enabled()):
                yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
            for container, items in self._containers:
                _refill(container, items)
            with untraced():
                for saved in self._tensors.values():
                    _reset(*saved)


def package_of(x: Any) -> str:
    if isinstance(x, torch.Tensor | torch.nn.Module):
        return "torch"
    if isinstance(x, ModuleType):
        return str(vars(x).get("__name__")).partition(".")[0]
    named = isinstance(x, type | FunctionType | BuiltinFunctionType)
    return str((x if named else type(x)).__module__).partition(".")[0]


def _has_state(x: Any) -> bool:
    """The standard library's objects, such as loggers and files, are left alone."""
    package = package_of(x)
    standard = package in sys.stdlib_module_names and not isinstance(x, SimpleNamespace)
    if standard or package in ("jax", "jaxlib", "jaxops") or isinstance(x, type):
        return False
    return not inspect.ismodule(x) and type(x).__dictoffset__ != 0


def _can_rewind(x: Any) -> bool:
    """A data loader's iterator or a log's writer would get out of step with its workers or file."""
    if isinstance(x, torch.nn.Module | torch.optim.Optimizer):
        return True
    parts = x, *vars(x).values()
    return not any(isinstance(each, Iterator) or package_of(each) in _OUTSIDE for each in parts)


def _used_by(function: Any) -> Iterator[Any]:
    """What it closes over. The globals of an installed function are its library's business."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is empty
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__)
    if "-packages" not in function.__code__.co_filename:
        yield from map(function.__globals__.get, _names(function.__code__))


def _names(code: CodeType) -> Iterable[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _items(container: Any) -> list[Any]:
    if isinstance(container, dict):
        return [x for pair in container.items() for x in pair]
    return list(container)


def _refill(container: Any, items: list[Any]) -> None:
    now = _items(container)
    if len(now) == len(items) and all(map(operator.is_, now, items)):
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(items[::2], items[1::2], strict=True):
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(items)


def _reset(
    x: torch.Tensor, data: Any, version: int | None, leaf: bool, requires_grad: bool, grad: Any
) -> None:
    if leaf and not x.is_leaf and not x._is_view():  # a value with a gradient was written to it
        x.detach_()
    if x.untyped_storage()._cdata != data.untyped_storage()._cdata:
        x.data = data
    if leaf and x.is_leaf:
        x.grad = grad
        if x.requires_grad != requires_grad:
            x.requires_grad_(requires_grad)
    if version is not None and x._version != version:  # a pending backward pass checks it
        torch._C._autograd._unsafe_set_version_counter((x,), (version,))
