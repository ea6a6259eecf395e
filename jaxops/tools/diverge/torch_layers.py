"""Records the output of each module of a PyTorch model."""

import copy
import dataclasses
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import jax
import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from jaxops.tensorfiles.pytorch import arguments_for, to_numpy
from jaxops.tools.diverge.recording import Layer, Recording


def record(model: Any, args: Any, kwargs: Any) -> Recording:
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise TypeError("A scripted module has no hooks. Pass the module that it was made from.")
    args, kwargs = arguments_for(model, (args, kwargs))
    recorder = _Recorder()
    with ExitStack() as stack, torch.inference_mode(False), torch.no_grad():
        for x in model.buffers() if any(module.training for module in model.modules()) else ():
            stack.callback(x.data.copy_, x.clone())  # such as a batch norm's running mean
        for name, module in model.named_modules():
            before = module.register_forward_pre_hook(partial(recorder.entering, name))
            after = module.register_forward_hook(partial(recorder.leaving, name))
            stack.enter_context(before), stack.enter_context(after)
        with recorder:
            model(*args, **kwargs)
    return Recording(recorder.layers, recorder.arrays, _notes(model))


def shadows(model: Any, args: Any, kwargs: Any, recording: Recording) -> list[np.ndarray | None]:
    """Each layer in float64, from weights that are moved by one rounding, where that can be had."""
    twin, generator = copy.deepcopy(model), torch.Generator().manual_seed(0)
    for x in twin.parameters():
        if x.is_floating_point():
            shifts = torch.rand(x.shape, generator=generator, dtype=torch.float64) - 0.5
            x.data = x.data.double() * (1 + 0.75 * torch.finfo(x.dtype).eps * shifts.to(x.device))
    given = jax.tree.map(lambda x: x.double() if _is_float(x) else x, (args, kwargs))
    try:
        wide = record(twin.double(), *given)
    except (RuntimeError, TypeError):  # a module or a device that has no float64
        return []
    found: dict[object, deque[np.ndarray]] = defaultdict(deque)
    for layer, array in zip(wide.layers, wide.arrays, strict=True):
        found[layer.name, layer.is_input, array.shape].append(array)
    queues = (
        found[x.name, x.is_input, y.shape]
        for x, y in zip(recording.layers, recording.arrays, strict=True)
    )
    return [queue.popleft() if queue else None for queue in queues]


def _is_float(x: Any) -> bool:
    return isinstance(x, torch.Tensor) and x.is_floating_point()


def _notes(model: Any) -> list[str]:
    modal = {type(m).__name__ for m in model.modules() if m.training and getattr(m, "p", 1)}
    if found := sorted(name for name in modal if "Dropout" in name or "BatchNorm" in name):
        return [f"The golden's {' and '.join(found)} ran in training mode: call its `eval()`."]
    return []


def _tensors(x: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(x, torch.Tensor):
        yield path, x
    elif isinstance(x, Mapping | tuple | list):
        for key, part in x.items() if isinstance(x, Mapping) else enumerate(x):
            yield from _tensors(part, f"{path}[{key!r}]")
    elif dataclasses.is_dataclass(x) and not isinstance(x, type):
        yield from _tensors(vars(x), path)


class _Recorder(TorchFunctionMode):
    """Hooks see the layers. The mode sees every op between them, and so what each one reads."""

    def __init__(self) -> None:
        super().__init__()
        self.layers: list[Layer] = []
        self.arrays: list[np.ndarray] = []
        self._parents = WeakIdKeyDictionary()
        self._recorded = WeakIdKeyDictionary()  # a tensor's layer, and its version at the time

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        parents = {p for _, x in _tensors((args, kwargs)) for p in self._parents.get(x, ())}
        for _, x in _tensors(args[0] if function is torch.Tensor.__setitem__ else result):
            self._parents[x] = parents
        return result

    def entering(self, name: str, module: Any, args: Any) -> None:
        for _, x in list(_tensors(args))[:1]:
            if x.is_floating_point() and self._index(x) is None:
                self._add(x, Layer(name=name, op=type(module).__name__, is_input=True))

    def leaving(self, name: str, module: Any, _: Any, output: Any) -> None:
        for count, (path, x) in enumerate(_tensors(output)):
            if name and not (x.is_floating_point() or x.is_complex()):
                continue
            # A container or a dropout returns a tensor that already has a name.
            if (index := self._index(x)) is None or self.layers[index].is_input:
                label = (name or "output") + path * bool(count)
                index = self._add(x, Layer(name=label, op=type(module).__name__))
            if not name:
                self.layers[index] = self.layers[index].returned("result" + path)

    def _index(self, x: Any) -> int | None:
        index, version = self._recorded.get(x, (None, None))
        return index if index is not None and version == _version(x) else None

    def _add(self, x: Any, layer: Layer) -> int:
        index, parents = len(self.layers), tuple(sorted(self._parents.get(x, ())))
        self.layers.append(dataclasses.replace(layer, parents=parents))
        self.arrays.append(to_numpy(x).copy())  # since a later layer may work in place
        self._parents[x], self._recorded[x] = {index}, (index, _version(x))
        return index


def _version(x: Any) -> object:
    """It changes with each write in place. An inference tensor keeps no count."""
    return object() if x.is_inference() else x._version
