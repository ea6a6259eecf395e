"""Sees the calls that never reach PyTorch's dispatcher: moves, and reads of a tensor's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._device import _device_constructors

from jaxops.frontends.torch.arguments import mapped, tensors_in
from jaxops.frontends.torch.memory import UntraceableError
from jaxops.frontends.torch.recorder import Recorder
from jaxops.frontends.torch.state import Snapshot
from jaxops.frontends.torch.values import CPU, Traced, UnknownValueError, untraced

_READS = (Tensor.tolist, Tensor.numpy, Tensor.__array__)
_PRINTS = (Tensor.__repr__, Tensor.__format__)
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray)
# C++ reads these operands' memory itself.
_READS_SIZES = (torch.tensor_split, Tensor.tensor_split)
_SET_DATA = Tensor.data.__set__  # type: ignore[attr-defined]


class PythonCalls(TorchFunctionMode):
    def __init__(self, recorder: Recorder, snapshot: Snapshot) -> None:
        super().__init__()
        self._recorder, self._memory, self._snapshot = recorder, recorder.memory, snapshot

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if plain := [x for x in tensors_in((args, kwargs)) if not isinstance(x, Traced)]:
            with untraced():
                for x in plain:
                    self._snapshot.add_tensor(x)
        if func is torch.device:
            return CPU if args and _is_a_chip(args[0]) else func(*args, **kwargs)
        if func in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._moved(func, args[0], args[1:], kwargs)
        if _is_a_chip(kwargs.get("device")):
            kwargs["device"] = CPU
        if func in _device_constructors():
            return self._made(func, args, kwargs)
        if func in _READS or func in _PRINTS:
            return self._read(func, args[0], args[1:], kwargs)
        if func is Tensor.item and args[0].is_floating_point() and args[0].numel() == 1:
            return self._number(args[0])
        if func in _READS_SIZES:
            sizes = mapped(Traced, lambda x: self._read(Tensor.clone, x, (), {}), args[1:])
            args = (args[0], *sizes)
        if func == _SET_DATA:
            new = args[1].detach()
            with untraced():
                return self._memory.rebind(args[0], new)
        try:
            return func(*args, **kwargs)
        except RuntimeError as error:
            if "data is not allocated" in str(error):  # PyTorch has no type for this error
                raise UntraceableError(f"{func.__name__} reads a tensor's memory itself") from error
            raise

    def _made(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """A tensor that is made with no device stays on the host."""
        device = kwargs.get("device")
        if func in _FROM_DATA and args and isinstance(args[0], Tensor):
            return func(*args, **kwargs)
        if func in _FROM_DATA:
            args = mapped(Tensor, lambda x: self._read(Tensor.tolist, x, (), {}), args)
            kwargs["device"] = CPU  # on the meta device it would lose the data
        with self._recorder.placing(on_host=device is None or func in _FROM_DATA):
            x = func(*args, **kwargs)
        if device is None or func not in _FROM_DATA:
            return x
        with self._recorder.placing(on_host=False):
            return x.detach().to(device, copy=True).requires_grad_(x.requires_grad)

    def _moved(self, func: Any, x: Tensor, args: Any, kwargs: dict[str, Any]) -> Any:
        """The CPU stands for the chip, so only `.cpu()`, or a move from meta, goes to the host."""
        target = args[0] if args else kwargs.get("device")
        if func is Tensor.to and not isinstance(target, str | int | torch.device | Tensor):
            return func(x, *args, **kwargs)
        with untraced():
            was_on_host = self._recorder.on_host([x])
            if isinstance(target, Tensor):
                to_host = self._recorder.on_host([target])
            else:
                to_host = func is Tensor.cpu or (x.is_meta and target == "cpu")
        if func is not Tensor.to:
            args, kwargs = (CPU,), {}
        elif _is_a_chip(target):
            args, kwargs = (x.device, *args[1:]), {k: v for k, v in kwargs.items() if k != "device"}
        if was_on_host == to_host:
            return x.to(*args, **kwargs)
        with self._recorder.placing(to_host):
            return x.to(*args, **kwargs | {"copy": True})

    def _read(self, func: Any, x: Tensor, args: Any, kwargs: dict[str, Any]) -> Any:
        with untraced():
            if func is Tensor.__format__ and x.ndim == 0 and x.is_floating_point():
                return format(self._number(x), *args)
            if func in _PRINTS and (x.ndim or func is Tensor.__repr__):  # not worth a run
                return f"tensor(..., size={tuple(x.shape)}, dtype={x.dtype})"
            try:
                value = self._memory.value(x).computed().clone()
            except UnknownValueError as error:
                self._recorder.guessed(func.__name__, x, str(error))
                value = torch.ones(x.shape, dtype=x.dtype)
            return func(value, *args, **kwargs)

    def _number(self, x: Tensor) -> float:
        with untraced():
            try:
                return self._memory.value(x).computed().item()
            except UnknownValueError as error:
                why, place = str(error), self._recorder.places.here()
        return _Unknown(1.0, lambda: self._recorder.guessed("item", x, why, place))


def _is_a_chip(device: Any) -> bool:
    """Whether it names an accelerator. PyTorch alone does not even parse "npu"."""
    if isinstance(device, str | torch.device):
        return str(device).partition(":")[0] in ("npu", "cuda")
    return type(device) is int


class _Unknown(float):
    """A number such as a loss. To log or return it is harmless, and to branch on it is a guess."""

    _on_use: Callable[[], None]

    def __new__(cls, value: float, on_use: Callable[[], None]) -> _Unknown:
        number = super().__new__(cls, value)
        number._on_use = on_use
        return number

    __hash__ = float.__hash__

    def __bool__(self) -> bool:
        self._on_use()
        return False


def _deciding(name: str) -> Any:
    def method(self: _Unknown, *args: Any) -> Any:
        self._on_use()
        return getattr(float, name)(self, *args)

    return method


def _computing(name: str) -> Any:
    def method(self: _Unknown, *args: Any) -> Any:
        result = getattr(float, name)(self, *args)
        return _Unknown(result, self._on_use) if isinstance(result, float) else result

    return method


for _name in ("lt", "le", "gt", "ge", "eq", "ne", "int", "floor", "ceil", "trunc"):
    setattr(_Unknown, f"__{_name}__", _deciding(f"__{_name}__"))
for _name in [
    "add",
    "radd",
    "sub",
    "rsub",
    "mul",
    "rmul",
    "truediv",
    "rtruediv",
    "pow",
    "rpow",
    "neg",
    "abs",
]:
    setattr(_Unknown, f"__{_name}__", _computing(f"__{_name}__"))
