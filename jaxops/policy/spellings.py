"""The ops of the tables that an op of PyTorch, ONNX or CANN launches."""

import functools
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

Vocabulary = Literal["aten", "aclnn", "cann", "onnx"]
Ops = tuple[str, ...]


def of_onnx(op_type: str, attributes: Mapping[str, Any] | None = None) -> Ops | None:
    """The ops that a node launches: none for a view or a constant, and None if that is unknown.

    >>> of_onnx("Gemm"), of_onnx("Resize", {"mode": "linear"}), of_onnx("Reshape"), of_onnx("LSTM")
    (('matmul',), ('upsample_bilinear2d',), (), None)
    """
    return _find("onnx", op_type, attributes or {})


def of_aten(name: str, arguments: Mapping[str, Any] | None = None) -> Ops | None:
    """The same for an ATen op, which is named with its overload or without.

    >>> of_aten("max.dim"), of_aten("add_.Tensor"), of_aten("index_put", {"accumulate": True})
    (('arg_max_with_value',), ('add',), ('index_put_accumulate',))
    """
    packet, _, overload = name.partition(".")
    packet = packet.removeprefix("_foreach_")  # it does to each tensor what the single op does
    if not packet.endswith("__"):
        packet = packet.removesuffix("_")
    found = (_find("aten", key, arguments or {}) for key in (f"{packet}.{overload}", packet))
    return next((ops for ops in found if ops is not None), None)


@functools.lru_cache(maxsize=16)
def names(vocabulary: Vocabulary) -> Mapping[str, Ops]:
    found: dict[str, Ops] = {}
    for op, spellings in _file()[vocabulary].items():
        for name in spellings:
            launched = {"nothing": (), "same": (name,)}.get(op, (op,))
            found[name] = found.get(name, ()) + launched
    return found


def _find(vocabulary: Vocabulary, name: str, attributes: Mapping[str, Any]) -> Ops | None:
    calls = [
        f"{name} {key}={value.decode(errors='replace') if isinstance(value, bytes) else value}"
        for key, value in attributes.items()
        if isinstance(value, str | bytes | int)
    ]
    known = names(vocabulary)
    return next((known[key] for key in (*calls, name) if key in known), None)


@functools.cache
def _file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
