"""Where a node is, in words that its author knows: its name, and its PyTorch module and line."""

import re
from pathlib import PureWindowsPath
from typing import Any

from jaxops.jaxpr.sources import Source

_FRAME = re.compile(r'File "([^\n]*)", line (\d{1,9}), in [^\n]*(?:\n {4}([^\n]*))?')
_LAST_MODULE = re.compile(r"""(['"])([^'"]*)\1, (['"])[^'"]*\3\]$""")


def name(node: Any) -> str:
    return node.name or f"{node.op_type}->{next(filter(None, node.output), '')}"


def module(node: Any) -> str:
    """As in `block.2.wo/node_linear_5`. The older exporter writes the module into the name."""
    found = _LAST_MODULE.search(_recorded(node, "name_scopes"))
    return f"{found[2]}/{name(node)}" if found and found[2] else name(node)


def source(node: Any, file_name: str) -> Source:
    """The innermost line outside PyTorch itself, or else the graph's file."""
    for file, line, code in reversed(_FRAME.findall(_recorded(node, "stack_trace"))):
        parts = PureWindowsPath(file).parts  # which takes both separators
        if parts and not {"torch", "jaxops"} & set(_installed(parts)[:1]):
            return Source(parts[-1], int(line), code.strip())
    return whole(file_name)


def whole(file_name: str) -> Source:
    return Source(file_name or "the graph", 0, "")


def _installed(parts: tuple[str, ...]) -> tuple[str, ...]:
    """The part of a path below the folder of installed packages."""
    starts = [i + 1 for i, part in enumerate(parts) if part.endswith("-packages")]
    return parts[starts[-1] :] if starts else ()


def _recorded(node: Any, key: str) -> str:
    found = (x.value for x in node.metadata_props if x.key == f"pkg.torch.onnx.{key}")
    return next(found, "")
