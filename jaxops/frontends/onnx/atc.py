"""ATC's precision modes, and its command."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax.numpy as jnp
from onnx import shape_inference, version_converter

from jaxops.frontends.onnx import launches
from jaxops.frontends.onnx.function import OnnxFunction
from jaxops.frontends.onnx.narrowing import Narrow, Narrowing, clipped
from jaxops.frontends.onnx.operations import DEFAULT_DOMAINS
from jaxops.frontends.onnx.structure import (
    Structure,
    attributes,
    nodes,
    subgraphs,
    without_weights,
)
from jaxops.policy import names
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Table
from jaxops.reports.display import listed

DEFAULT_MODE = "force_fp16"


def as_compiled(function: OnnxFunction, mode: str, table: Table | None) -> OnnxFunction:
    """The function with each node in the dtype that a precision mode gives it."""
    structure = Structure(function.model)
    narrowing = Narrowing(structure, narrowed(structure, mode, table), clipped)
    return function._through(structure.model, narrowing)


def narrowed(structure: Structure, mode: str, table: Table | None) -> dict[str, Narrow]:
    """By name, the nodes that a precision mode takes out of float32."""
    modes, ops = launches.facts()["modes"], launches.facts()["ops"]
    if mode not in modes:
        raise ValueError(names.unknown("precision mode", mode, list(modes)))
    dtype, rules = jnp.dtype(modes[mode]["dtype"]), modes[mode]
    if problem := unjudged(mode, table):
        raise ValueError(f"the precision mode {mode} {problem}")
    found: dict[str, Narrow] = {}
    narrow_tensors: set[str] = set()
    for node in structure.nodes:
        slots = structure.slots(node, dtype.name)
        if not slots or structure.is_folded(node):
            continue
        is_matrix = node.op_type in ops["matrix"]
        rule = rules["matrix" if is_matrix else "vector"]
        engine = table and launches.engine(table, structure, node, "float32")
        if rule == "list":
            follows = node.op_type not in ops["black"] and not narrow_tensors.isdisjoint(node.input)
            rule = "narrow" if is_matrix or follows or node.op_type in ops["white"] else "keep"
        if rule == "keep" and engine not in (None, Engine.AI_CORE):
            rule = "narrow"
        if rule in ("narrow", "operands"):
            found[node.name] = Narrow(dtype, slots, widens=rule == "operands")
            narrow_tensors.update(node.output[i] for i in slots.outputs)
    return found


def unjudged(mode: str, table: Table | None) -> str:
    """Why it is not known what a mode does on a chip, if it is not."""
    facts = launches.facts()
    rule, chips = facts["modes"][mode]["vector"], facts["ops"]["listed_for"]
    if rule == "keep" and table is None:
        return "depends on which ops the chip has in float32. Name the chip too."
    if rule == "list" and table and table.name not in chips:
        return f"follows a list of ops that is known only for {listed(chips)}, not {table.name}."
    return ""


def lower_opset(model: Any) -> None:
    """Give a model an opset that the parser knows, if no node has to change for that."""
    structure = Structure(model)
    if (best := launches.best_opset(structure)) >= structure.opset:
        return
    try:
        older = version_converter.convert_version(without_weights(model), best)
    except (RuntimeError, version_converter.ConvertError, shape_inference.InferenceError):
        return  # an op has no older form

    def described(graph: Any) -> list[Any]:
        return [
            (x.op_type, x.input, x.output, attributes(x)) for x in nodes(graph) if not subgraphs(x)
        ]

    if described(older.graph) == described(model.graph):
        next(x for x in model.opset_import if x.domain in DEFAULT_DOMAINS).version = best


def soc_version(soc: object, table: Table) -> str:
    """ATC takes the name of one chip, and not that of its family."""
    typed = str(soc).strip()
    if typed.lower().startswith("ascend") and typed.lower() != table.name and "." not in typed:
        return f"Ascend{typed[6:].upper()}" if typed.islower() else typed
    return launches.facts()["soc_versions"].get(table.name, table.name)


def command(model: Path, version: str, shapes: Mapping[str, Sequence[int]], *flags: str) -> str:
    """`shapes` are those of the inputs that have dynamic axes."""
    sizes = ";".join(f"{name}:{','.join(map(str, shape))}" for name, shape in shapes.items())
    words = ["atc", "--framework=5", f"--model={model}", f"--output={model.with_suffix('')}"]
    words += [f"--soc_version={version}", *[f"--input_shape={sizes}"] * bool(sizes), *flags]
    return shlex.join(words)
