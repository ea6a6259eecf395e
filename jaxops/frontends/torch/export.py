"""A PyTorch module as an ONNX graph, by PyTorch's own exporter."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from jaxops.core.pytorch import is_module, is_tensor
from jaxops.reports.display import listed
from jaxops.tensorfiles.pytorch import arguments_for, to_numpy

OPSET = 18  # the last that ATC's parser has public mappings for

_TRAINS = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def exported(tool: str, program: Any, args: Any, kwargs: Any) -> tuple[Any, list[np.ndarray]]:
    """The `ModelProto` for arguments of these shapes, and its inputs."""
    try:
        import onnxscript  # noqa: F401
    except ImportError:
        raise ValueError(
            f"{tool}: PyTorch's exporter needs onnxscript: pip install 'jaxops[torch]'"
        ) from None
    module = program if is_module(program) else _Function(program)
    _refuse_training(tool, module)
    args, kwargs = arguments_for(module, (tuple(args), kwargs))
    tensors = list(filter(is_tensor, tree_leaves((args, kwargs))))
    if any(x.is_meta for x in (*tensors, *module.parameters())):
        raise ValueError(f"{tool}: tensors on the meta device have no values. Load real ones.")
    try:
        model = _quietly(module, args, kwargs)
    except torch.onnx.OnnxExporterError as error:
        name = type(program).__name__ if is_module(program) else "a function of PyTorch tensors"
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ValueError(f"{tool}: PyTorch cannot export {name} to ONNX: {cause}") from error
    return model, [to_numpy(x).copy() for x in tensors]


def _refuse_training(tool: str, module: Any) -> None:
    parts = module.named_modules()
    active = ((name, x) for name, x in parts if x.training and isinstance(x, _TRAINS))
    if names := [name or type(x).__name__ for name, x in active if getattr(x, "p", 1)]:
        raise ValueError(
            f"{tool}: an export is for inference, and training mode is on in {listed(names)}. "
            "Call `.eval()` on the module first."
        )


def _quietly(module: Any, args: Any, kwargs: Any) -> Any:
    """The exporter's remarks are about its own internals and about packages that are not used."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            options = {"opset_version": OPSET, "dynamo": True, "verbose": False}
            return torch.onnx.export(module, args, kwargs=kwargs, **options).model_proto
    finally:
        logger.setLevel(level)
