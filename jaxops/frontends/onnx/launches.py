"""What a chip does with each node of a graph, from its types alone. Nothing is run."""

import functools
import math
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxops.frontends.onnx import places
from jaxops.frontends.onnx.operations import DEFAULT_DOMAINS
from jaxops.frontends.onnx.structure import Structure, attributes, subgraphs
from jaxops.jaxpr import modules
from jaxops.jaxpr.routes import requests, verdicts
from jaxops.jaxpr.routes.launches import Launches, Use, judged
from jaxops.jaxpr.routes.requests import Request
from jaxops.jaxpr.routes.verdicts import Verdict
from jaxops.policy import routes, spellings
from jaxops.policy.limits import Attributes
from jaxops.policy.routes import Engine
from jaxops.policy.tables import PAIRED, Table

# The operand whose dtype decides the route, where it is not the first. None is the result.
_TYPED_BY = {"Where": 1, "OneHot": 2, "ConstantOfShape": None, "EyeLike": None}
_WINDOWED = ("Conv", "ConvTranspose", "MaxPool", "AveragePool")
_UNMAPPED = "ATC's parser has no public mapping for "
_NARROWED = (
    "ATC's default, force_fp16, runs the whole graph in float16. `jaxops drift --precision-mode "
    "force_fp16` shows if that is safe, and `jaxops adapt` writes a graph that is"
)


@functools.cache
def facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("atc.toml").read_text(encoding="utf-8"))


def of(structure: Structure, chips: Sequence[Table], file: str) -> Launches:
    """A row for each node that is launched, and for each that the parser may refuse."""
    uses = {table: Counter[Use]() for table in chips}
    for table, own in uses.items():
        for node, verdict in (*_unmapped(structure), *_routed(table, structure)):
            use, elements = _use(structure, node, file, verdict)
            own[use] += elements
    return judged(uses)


def engine(table: Table, structure: Structure, node: Any, dtype: str) -> Engine | None:
    """That of a float32 node, if it were in `dtype`. None if it launches nothing."""
    request = _request(structure, node, dtype)
    return request and _judged(table, request).engine


def _routed(table: Table, structure: Structure) -> Iterator[tuple[Any, Verdict]]:
    judge = functools.cache(functools.partial(_judged, table))
    for node in structure.nodes:
        if request := _request(structure, node, "float32"):
            yield node, judge(request)


def _request(structure: Structure, node: Any, single: str) -> Request | None:
    """`single` stands for float32."""

    def dtype_of(tensor: str) -> str:
        name = structure.dtypes[tensor].name if tensor in structure.dtypes else "unknown"
        return single if name == "float32" else name

    if structure.is_folded(node) or subgraphs(node):
        return None
    ops = (
        spellings.of_onnx(node.op_type, attributes(node))
        if node.domain in DEFAULT_DOMAINS
        else None
    )
    dtype = dtype_of(_typed(node))
    to = dtype_of(node.output[0]) if ops == (PAIRED,) else None
    if ops == () or dtype == to != "unknown":
        return None
    if ops is None or "unknown" in (dtype, to):
        return Request(dtype, ops=(ops,) if ops else ())
    return requests.of_ops(ops, dtype, _limited(structure, node), to)


def _typed(node: Any) -> str:
    position = _TYPED_BY.get(node.op_type, 0)
    return str([*(node.input[position:] if position is not None else ()), *node.output, ""][0])


def _judged(table: Table, request: Request) -> Verdict:
    if request.ops and not request.ways:
        return verdicts.unjudged("ONNX cannot infer the type of its operands")
    verdict = verdicts.judge(table, request)
    for need in request.ways[0] if request.ways and verdict.engine is not Engine.REFUSED else ():
        computed = routes.decide(table, need.op, need.dtype, need.to).compute_dtype
        if computed not in (need.dtype, None):
            cause = f"it runs {need.dtype} by an entry point's cast, which a graph does not get"
            advice = f"cast to {computed} in the model"
            verdict = Verdict(Engine.UNKNOWN, cause, cause, verdict.cann_op, advice=advice)
    if request.dtype == "float32" and verdict.move and verdict.move.to == "float16":
        return verdict._replace(advice=_NARROWED, move=None)
    return verdict


def _limited(structure: Structure, node: Any) -> Attributes:
    """The attributes that CANN has limits on."""
    shapes = [structure.shapes.get(x, ()) for x in (*node.input, *node.output)]
    found: dict[str, int | None] = {"rank": max(map(len, shapes))}
    given = attributes(node)
    window: Any = given.get("kernel_shape") or (shapes[1][2:] if len(node.input) > 1 else ())
    if node.op_type not in _WINDOWED or not window or None in window:
        return tuple(found.items())
    dilations = np.where(np.array(window) > 1, given.get("dilations", [1] * len(window)), 1)
    found |= {
        "spatial_axes": len(window),
        "window": max(window[-2:]),
        "stride": max(given.get("strides", [1])[-2:]),
        "dilation": int(max(dilations[-2:])),
        "padding": max(given.get("pads", [0])[: len(window)][-2:]),
        "depth_window": max(window[:-2], default=1),
        "depth_dilation": int(max(dilations[:-2], default=1)),
        "transposed": int(node.op_type == "ConvTranspose"),
        "global": int(tuple(window) == shapes[0][2:] and not any(given.get("pads", ()))),
    }
    return tuple(found.items())


@functools.cache
def _opsets() -> Mapping[str, set[int]]:
    """Those in which the parser maps each op."""
    found: dict[str, set[int]] = {}
    for span, ops in facts()["parser"].items():
        first, last = map(int, span.split("-"))
        for op in ops:
            found.setdefault(op, set()).update(range(first, last + 1))
    return found


def _mapped(node: Any) -> set[int]:
    return _opsets().get(node.op_type, set()) if node.domain in DEFAULT_DOMAINS else set()


def best_opset(structure: Structure) -> int:
    """The one in which the parser maps the most nodes: the graph's own, or else the newest."""

    def merit(opset: int) -> tuple[int, bool, int]:
        return sum(opset in _mapped(x) for x in structure.nodes), opset == structure.opset, opset

    return max(_opsets()["Add"], key=merit)


def _unmapped(structure: Structure) -> Iterator[tuple[Any, Verdict]]:
    """The parser reads every node, folded or not. A node of None stands for the whole graph."""

    def unknown(what: str, advice: str) -> Verdict:
        return verdicts.unjudged(_UNMAPPED + what)._replace(advice=advice)

    nodes = [node for node in structure.nodes if node.op_type != "Constant"]
    opset, usual, best = structure.opset, _opsets()["Add"], best_opset(structure)
    export = f"export with opset {best}"
    if opset not in usual and any(opset not in _mapped(x) and _mapped(x) for x in nodes):
        yield None, unknown(f"opset {opset}", export)
    for node in nodes:
        if opset in _mapped(node) or (opset not in usual and best in _mapped(node)):
            continue
        if node.domain not in DEFAULT_DOMAINS:
            yield node, unknown(f"the domain {node.domain}", "export with standard ops alone")
        elif best in _mapped(node):
            yield node, unknown(f"{node.op_type} in opset {opset}", export)
        elif earlier := [n for n in usual if n <= best and _is_newer(node, n)]:
            advice = f"export with opset {max(earlier)}, in which it is written with other ops"
            yield node, unknown(node.op_type, advice)
        else:
            yield node, unknown(node.op_type, "write it with other ops, or give ATC a plugin")


def _is_newer(node: Any, opset: int) -> bool:
    """Whether a later opset brought it in."""
    from onnx import defs

    return bool(defs.has(node.op_type) and not defs.has(node.op_type, opset))


def _use(structure: Structure, node: Any, file: str, verdict: Verdict) -> tuple[Use, int]:
    if node is None:
        whole = Request(f"opset {structure.opset}"), places.whole(file)
        total = sum(_elements(structure, x)[0] for x in structure.nodes)
        return Use("the graph", *whole, symbolic=True, verdict=verdict), total
    request = Request(str(structure.dtypes.get(_typed(node), "unknown")))
    place = places.source(node, file), (modules.scope_of(places.module(node)),)
    elements, symbolic = _elements(structure, node)
    return Use(node.op_type, request, *place, symbolic=symbolic, verdict=verdict), elements


def _elements(structure: Structure, node: Any) -> tuple[int, bool]:
    """The least size of its largest tensor, and whether it may be more."""
    shapes = [structure.shapes.get(x, (None,)) for x in (*node.input, *node.output) if x]
    sizes = (math.prod(1 if n is None else n for n in shape) for shape in shapes)
    return max(sizes, default=0), any(None in shape for shape in shapes)
