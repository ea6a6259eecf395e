"""Writes a model, and ATC's list of the nodes to keep."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jaxops.reports.files import replacing

LARGEST = 2**31 - 2**26
"""The bytes of weights that one file holds, beside its nodes. Protocol Buffers stop at 2 GB."""
_INLINE = 4096  # bytes. ONNX's shape inference reads only the tensors that are inside the file


def data_file(model: Any, path: Path) -> Path | None:
    """Where the weights go, if they are too many for the model's own file."""
    size = sum(x.ByteSize() for x in model.graph.initializer)
    return path.with_name(f"{path.name}.data") if size > LARGEST else None


def write(model: Any, path: Path, keep_dtype: Path | None = None, wide: Iterable[str] = ()) -> None:
    """No file is replaced until all are written."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(replacing(path))
        if keep_dtype:
            lines = "".join(f"{name}\n" for name in wide)
            stack.enter_context(replacing(keep_dtype)).write(lines.encode())
        if data := data_file(model, path):
            model = _without_data(model, stack.enter_context(replacing(data)), data.name)
        file.write(model.SerializeToString())


def _without_data(model: Any, file: Any, location: str) -> Any:
    """ONNX's own writer empties the model that it is given, and appends to an old file."""
    from jaxops.frontends.onnx.structure import without_weights

    light = without_weights(model)
    for tensor, whole in zip(light.graph.initializer, model.graph.initializer, strict=True):
        if len(data := whole.raw_data) <= _INLINE:
            tensor.CopyFrom(whole)
            continue
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in {
            "location": location,
            "offset": file.tell(),
            "length": len(data),
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        file.write(data)
    return light


def is_same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
