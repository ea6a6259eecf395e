"""Converts a graph, and judges the file that results."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxops.frontends.onnx import arguments, atc, launches, places
from jaxops.frontends.onnx.float16 import converted
from jaxops.frontends.onnx.function import OnnxFunction, from_onnx
from jaxops.frontends.onnx.loading import Loaded
from jaxops.frontends.onnx.structure import Structure
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Table
from jaxops.precision.floats import is_float
from jaxops.reports.display import listed
from jaxops.tensorfiles.pytorch import for_jax
from jaxops.tools.adapt_onnx import files, scaling
from jaxops.tools.adapt_onnx.choosing import Choice
from jaxops.tools.adapt_onnx.plan import Headroom, OnnxPlan, Wide


def plan(
    source: Loaded, args: Any, kwargs: Any, soc: Any, table: Table | None, tolerance: float | None
) -> OnnxPlan:
    inputs = arguments.of_graph(source.model.graph, *for_jax((args, kwargs)))
    if any(isinstance(x, jax.ShapeDtypeStruct) for x in inputs.values()):
        raise TypeError("adapt_onnx: the inputs' values decide what float16 holds. Give real ones.")
    choice = Choice(source.model, inputs, table, tolerance)
    if not choice.nodes:
        raise ValueError("adapt_onnx: the model has no float32 node to convert.")
    before, mode = choice.trials.of(choice.narrow(())), choice.mode()
    if shifts := choice.shifts():
        choice = Choice(scaling.scaled(choice.structure, shifts), inputs, table, tolerance)
    structure, wide = choice.structure, choice.wide()
    model = converted(structure, choice.narrow(wide))
    if table:
        atc.lower_opset(model)
    if structure.model is not source.model:
        choice.trials.expect(from_onnx(source.model, seed=0))
    verdicts = choice.trials.of_function(_read_back(model))
    worst = max(verdicts.values(), key=lambda x: x.excess, default=None)
    file = source.path.name if source.path else ""
    shapes = {name: np.shape(x) for name, x in inputs.items()}
    written = Structure(model, shapes)
    rows = launches.of(written, [table], file).judged if table else []

    def peak(name: str) -> float:
        node = choice.nodes[name]
        tensors = (
            x for x in (*node.input, *node.output) if name in wide or x in structure.variable
        )
        return max((choice.ranges.peaks.get(x, 0.0) for x in tensors), default=0.0)

    def row(name: str) -> Wide:
        node = choice.nodes[name]
        at = places.source(node, file)
        return Wide(
            name, node.op_type, places.module(node), str(at), at.code, wide[name], peak(name)
        )

    tightest = max(filter(peak, choice.narrow(wide)), key=peak, default="")
    return OnnxPlan(
        model=model,
        soc=table.name if table else None,
        nodes=len(structure.nodes),
        wide=list(map(row, wide)),
        opset=written.opset,
        opset_before=structure.opset,
        scaled=list(shifts),
        error=worst.error if worst else 0.0,
        error_before=max((x.error for x in before.values()), default=0.0),
        tolerance=worst.tolerance if worst else 0.0,
        output=worst.part if worst else "",
        is_accurate=not worst or worst.excess <= 1,
        headroom=Headroom(places.module(choice.nodes[tightest]), peak(tightest))
        if tightest
        else None,
        made_up=len(choice.made_up),
        remaining=[x for x in rows if x.engine in (Engine.REFUSED, Engine.AI_CPU)],
        unknown=[x for x in rows if x.engine is Engine.UNKNOWN],
        unchecked=list(_unchecked(inputs, choice.trials.exact)),
        mode=mode,
        _sources=source.files,
        _soc_version=atc.soc_version(soc, table) if table else "",
        _shapes={x: shapes[x] for x in shapes if None in structure.shapes.get(x, (None,))},
    )


def _read_back(model: Any) -> OnnxFunction:
    with tempfile.TemporaryDirectory() as folder:
        files.write(model, path := Path(folder, "mixed.onnx"))
        return from_onnx(path, seed=0)


def _unchecked(inputs: Mapping[str, Any], exact: Mapping[str, np.ndarray]) -> Iterator[str]:
    if inputs and not any(np.any(x) for x in inputs.values()):
        yield "The inputs are all zeros, which show no range. Give real ones."
    if empty := [name for name, x in exact.items() if not x.size]:
        yield f"For these inputs {listed(empty)} has no elements."
    floats = {name: x for name, x in exact.items() if is_float(x) and x.size}
    if broken := [k for k, x in floats.items() if np.isnan(x).any() or not np.isfinite(x).any()]:
        yield f"For these inputs {listed(broken)} is not finite in the original graph."
