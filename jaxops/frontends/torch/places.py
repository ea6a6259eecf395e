"""The module and the source line of an op, from Python's stack or from autograd's graph."""

from __future__ import annotations

import bisect
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import torch

from jaxops.frontends.torch.state import Snapshot
from jaxops.jaxpr.sources import Source

_TORCH = os.path.dirname(torch.__file__) + os.sep
_JAXOPS = str(Path(__file__).parents[2]) + os.sep
_LAYERS = os.path.join(_TORCH, "nn", "modules", "")
_PYTHON = sysconfig.get_path("stdlib") + os.sep
_ENGINE = torch.autograd.graph._engine_run_backward.__code__
_ENCODER = torch.nn.TransformerEncoderLayer.forward.__code__


class Place(NamedTuple):
    source: Source
    module: str = ""
    backward: bool = False


class Places:
    def __init__(self, snapshot: Snapshot, top: FrameType, caller: Source) -> None:
        self._snapshot, self._top, self._caller = snapshot, top, caller
        self._paths: dict[int, str] = {}
        self._numbers: list[int] = []
        self._origins: list[tuple[Place, Any]] = []
        self._has_encoders = False
        self._first = torch.autograd._get_sequence_nr()
        # A module that is part of another takes its path from the whole.
        for module in sorted(snapshot.modules, key=lambda each: -len(list(each.modules()))):
            self._path(module)

    def here(self) -> Place:
        """An op of the backward pass has the place of the forward op that it differentiates."""
        source = layer = module = None
        for frame in self._frames():
            code = frame.f_code
            if not source and is_the_programs(code.co_filename):
                source = Source(code.co_filename, frame.f_lineno)
            elif not layer and code.co_name == "forward" and code.co_filename.startswith(_LAYERS):
                layer = Source(code.co_filename, frame.f_lineno)
            if module is None and code.co_varnames[:1] == ("self",):
                module = self._path(frame.f_locals.get("self"))
            if source and module is not None:
                break
            if code is _ENGINE and (origin := self.origin()):
                path = origin[0].module if module is None else module
                return Place(source or origin[0].source, path, backward=True)
        backward = torch._C._current_autograd_node() is not None
        return Place(source or layer or self._caller, module or "", backward)

    def mark(self, place: Place, note: Any) -> None:
        """Say where the newest node of autograd's graph was made, and anything else about it."""
        number = torch.autograd._get_sequence_nr() - 1
        if number >= self._first and (not self._numbers or number > self._numbers[-1]):
            self._numbers.append(number)
            self._origins.append((place, note))

    def origin(self) -> tuple[Place, Any] | None:
        """The mark of the node that the backward pass is running."""
        node = torch._C._current_autograd_node()
        if node is None or not self._numbers:
            return None
        if not self._first <= (number := node._sequence_nr()) <= self._numbers[-1]:
            return None
        return self._origins[bisect.bisect_left(self._numbers, number)]

    def fused_layer(self) -> FrameType | None:
        """The call of an encoder layer that would take PyTorch's fast path, but for the trace."""
        frames = self._frames() if self._has_encoders else ()
        frame = next((each for each in frames if each.f_code is _ENCODER), None)
        local = frame.f_locals if frame else {}
        if "has_torch_function" not in local.get("why_not_sparsity_fast_path", ""):
            return None
        learns = torch.is_grad_enabled() and any(x.requires_grad for x in local["tensor_args"])
        return None if learns or torch.is_autocast_enabled("cpu") else frame

    def of_frame(self, frame: FrameType) -> Place:
        return self.here()._replace(module=self._path(frame.f_locals["self"]) or "")

    def _frames(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame is not self._top:
            yield frame
            frame = frame.f_back

    def _path(self, owner: Any) -> str | None:
        if not isinstance(owner, torch.nn.Module | torch.optim.Optimizer):
            return None
        if id(owner) not in self._paths:
            self._snapshot.add(owner)  # which also keeps it, and so its id
            if isinstance(owner, torch.optim.Optimizer):
                self._paths[id(owner)] = type(owner).__name__
            else:
                for path, module in owner.named_modules() if "_modules" in vars(owner) else ():
                    self._paths.setdefault(id(module), path)
                    self._has_encoders |= isinstance(module, torch.nn.TransformerEncoderLayer)
        return self._paths.get(id(owner))


def is_the_programs(file: str) -> bool:
    """A model's code counts even where it is installed, as that of `transformers` is."""
    if file.startswith((_TORCH, _JAXOPS, "<frozen")):
        return False
    return "-packages" in file or not file.startswith(_PYTHON)
