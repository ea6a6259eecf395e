"""Reads a model through ONNX's own loader, and its tensors as arrays."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# ONNX's numbers for the element types that we have, which are fixed by its file format.
ELEMENT_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    25: "uint2",
    26: "int2",
}

_LFS, _POINTER = b"version https://git-lfs", "a Git LFS pointer. Fetch it with `git lfs pull`"
_EXPORT = "Export the module with `torch.onnx.export`"
# What is mistaken for a model: where its signature is, the signature, and what to say.
_OTHER_FILES = (
    (0, _LFS, _POINTER),
    (0, b"PK\x03\x04", f"a zip archive. Is it a PyTorch checkpoint? {_EXPORT}"),
    (4, b'\0\0\0\0{"', f"a safetensors file, which holds no graph. {_EXPORT}"),
    (4, b"ORTM", "in onnxruntime's own format. Pass the file that it was made from"),
    (0, b"<", "text, such as a web page that was saved in its place"),
)


class Loaded(NamedTuple):
    """An `onnx.ModelProto` that has only been read, and so may have ops that `from_onnx` lacks."""

    model: Any
    path: Path | None = None
    files: tuple[Path, ...] = ()
    """Its own and those of its external data, as absolute paths."""


def import_onnx() -> Any:
    try:
        import onnx
    except ImportError:
        raise ImportError("reading an ONNX model needs ONNX: pip install 'jaxops[onnx]'") from None
    return onnx


def load(path_or_model: Any) -> Loaded:
    """The model in a file, with its external data. An `onnx.ModelProto` is taken as it is."""
    onnx = import_onnx()
    if isinstance(path_or_model, onnx.ModelProto):
        _check_whole(path_or_model, "the model")
        return Loaded(path_or_model)
    if not isinstance(path_or_model, str | os.PathLike):
        kind = type(path_or_model).__name__
        raise TypeError(f"expected the path of an ONNX file or an onnx.ModelProto, not a {kind}.")
    path = Path(path_or_model)
    with path.open("rb") as file:
        start = file.peek(64)
        for offset, signature, what in _OTHER_FILES:
            if start.startswith(signature, offset):
                raise ValueError(f"{path} is not an ONNX model, but {what}.")
        try:
            model = onnx.load_model(file, "protobuf", load_external_data=False)
        except Exception as error:  # Protocol Buffers has several classes of its own
            raise ValueError(
                f"{path} is cut short, damaged or not an ONNX model ({_gist(error)})."
            ) from None
    _check_whole(model, str(path))
    # ONNX forgets where the weights were, and would read a pointer's text as small ones.
    tensors = (x for graph in (model.graph, *model.functions) for x in _tensors(graph))
    entries = (entry for x in tensors for entry in x.external_data)
    files = sorted({str(entry.value) for entry in entries if entry.key == "location"})
    where = f"{path} keeps its weights in {', '.join(files[:3]) or 'another file'}"
    where += " and other files" * (len(files) > 3)
    if pointers := [name for name in files if _is_pointer(path.parent, Path(name))]:
        raise ValueError(f"{where}, but {pointers[0]} is {_POINTER}.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except Exception as error:
        raise ValueError(f"{where}, which is missing or cannot be read ({_gist(error)}).") from None
    return Loaded(model, path, (path.absolute(), *(path.parent.absolute() / x for x in files)))


def _tensors(graph: Any) -> Iterator[Any]:
    """Those of a graph or a local function, in its attributes and subgraphs too."""
    yield from getattr(graph, "initializer", ())
    for attribute in (x for node in graph.node for x in node.attribute):
        yield from (attribute.t, *attribute.tensors)
        for inner in attribute.g, *attribute.graphs:
            yield from _tensors(inner)


def _is_pointer(folder: Path, location: Path) -> bool:
    if location.is_absolute() or ".." in location.parts:
        return False
    path = folder / location
    with contextlib.suppress(OSError, ValueError):  # ONNX's loader will say what is wrong
        is_small = path.is_file() and path.stat().st_size < 1024
        return is_small and path.read_bytes().startswith(_LFS)
    return False


def to_array(tensor: Any) -> np.ndarray:
    """The values of a `TensorProto` or a `SparseTensorProto`."""
    onnx = import_onnx()
    sparse = isinstance(tensor, onnx.SparseTensorProto)
    name = tensor.values.name if sparse else tensor.name
    if not sparse and onnx.external_data_helper.uses_external_data(tensor):
        raise ValueError(
            f"the tensor {name!r} is in a file of external data that was not loaded. Pass the "
            "model's path instead."
        )
    try:
        if not sparse:
            return np.asarray(onnx.numpy_helper.to_array(tensor))
        values, indices = to_array(tensor.values), to_array(tensor.indices)
        dense = np.zeros(tensor.dims, values.dtype)
        (dense.reshape(-1) if indices.ndim == 1 else dense)[*np.atleast_2d(indices.T)] = values
        return dense
    except (ValueError, TypeError, IndexError) as error:
        raise ValueError(f"the tensor {name!r} is damaged ({_gist(error)}).") from None


def _check_whole(model: Any, name: str) -> None:
    """Any prefix of a message's fields parses, and so does nothing at all."""
    parts = {
        "graph": model.HasField("graph"),
        "outputs": model.graph.output,
        "opset": model.opset_import,
    }
    for part, present in parts.items():
        if not present:
            raise ValueError(f"{name} is empty, damaged or not an ONNX model: it has no {part}.")


def _gist(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
