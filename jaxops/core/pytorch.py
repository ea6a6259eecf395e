"""Recognises PyTorch's objects without importing it."""

import sys
from typing import Any


def is_tensor(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_module(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("torch.nn"), "Module", ()))
