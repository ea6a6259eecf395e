"""Makes the report from a judgement: where the port computes each layer, and what to look at."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from jaxops.reports.display import listed
from jaxops.tools.diverge.jax_layers import COPIES, coarsest, narrowings
from jaxops.tools.diverge.judging import Judgement
from jaxops.tools.diverge.matching import RESEMBLES, Intermediate
from jaxops.tools.diverge.port import Port
from jaxops.tools.diverge.recording import Recording
from jaxops.tools.diverge.report import Compared, Divergence, Status


def report(golden: Recording, port: Port, judged: Judgement) -> Divergence:
    shown = first = judged.first
    while shown is not None and golden.layers[shown].is_input:
        shown = judged.reader(shown)
    rows = {}
    for i, layer in enumerate(golden.layers):
        if not layer.is_input and golden.arrays[i].size:
            rows[i] = _row(layer.name, judged, i, shown)
    if first is not None and shown in rows:
        rows[shown] = _explained(rows[shown], golden, port, judged, first, shown)
    theirs = coarsest(narrowings(golden))
    narrowed = coarsest([theirs, port.narrowed])
    doubts = [*golden.notes, *_doubts(golden, port)]
    if hidden := [rows[i].name for i in rows if i in judged.hidden and rows[i].status != "differs"]:
        doubts.append(f"Unmatched, and too small to show in what it is added to: {listed(hidden)}.")
    cast = narrowed.source if narrowed is not theirs else ""
    blamed = None if shown is None else rows.get(shown)
    return Divergence(list(rows.values()), blamed, doubts, narrowed.dtype, cast)


def _row(name: str, judged: Judgement, i: int, first: int | None) -> Compared:
    status: Status = "differs"
    if i != first and judged.agrees[i]:
        status = "agrees"
    elif i not in judged.tainted and judged.is_clear(i):
        status = "unmatched"
    match = None if status == "unmatched" else judged.matches[i]
    return Compared(
        name=name,
        status=status,
        error=match.error if match else math.nan,
        error_so_far=judged.so_far[i],
        allowed=judged.allowed[i],
        **_place(match.found if match else None),
    )


def _place(found: Intermediate | None) -> dict[str, Any]:
    return {name: getattr(found, name, "") for name in ("module", "source", "code")}


def _explained(
    row: Compared, golden: Recording, port: Port, judged: Judgement, first: int, shown: int
) -> Compared:
    match, computed = judged.matches[first], judged.computed[first]
    from_input = not golden.layers[first].parents
    if first != shown and not match:  # the port may have the layer's input in another form
        first, match = shown, judged.matches[shown]
    resembles = match and match.likeness < RESEMBLES
    earlier = (judged.matches[k] for k in range(first) if judged.agrees[k])
    taken = match and any(x and x.found is match.found for x in earlier)
    found = match.found if match and resembles and not taken else None
    found = found or _expected(golden, port, judged, first)
    if match and computed and computed.error <= judged.allowed[first]:
        found = match.found
        advice = "The port computes it, but returns something else in its place, or transposes it."
    elif not port.matcher.offered[golden.arrays[first].size]:
        advice = (
            "No value of the port has its size. Compare the shapes. If the port loops over the "
            "batch, use `vmap`: the fault may then be in a later layer."
        )
    elif first != shown:
        advice = "The layer's input differs already, so look at the code that leads to it."
    elif match and match.error == math.inf:
        advice = "Only one side is finite here. `drift` finds an overflow in the port."
    elif resembles and row.error < 0.05:
        advice = "It is close, as with another epsilon, activation or dtype. Compare the settings."
    elif resembles:
        advice = "It is partly right. Compare the padding, masks, scales and biases."
    else:
        advice = (
            "The port should compute it about here. Check that the weights are the right ones and "
            "not transposed, and the padding and the layout."
        )
    if from_input:
        advice += " Check too that both sides were given the same input."
    return replace(row, advice=advice, **_place(found or (match and match.found)))


def _expected(golden: Recording, port: Port, judged: Judgement, i: int) -> Intermediate | None:
    """The first step of the layer's size, after its inputs, in no module that is accounted for."""

    def latest(layers: range | tuple[int, ...]) -> int:
        return max((found[k].order for k in layers if k in found), default=-1)

    pairs = ((k, match) for k, match in enumerate(judged.matches) if k not in judged.tainted)
    found = {k: match.found for k, match in pairs if match and judged.agrees[k]}
    claimed = {x.module: x.order for k, x in found.items() if not golden.layers[k].is_input}

    def accounted_for(x: Intermediate) -> bool:
        outer = x.module.rpartition(".")[0]
        return (
            not x.module or x.module in claimed or bool(outer and claimed.get(outer, 0) > x.order)
        )

    steps = port.matcher.offered[golden.arrays[i].size]
    steps = [x for x in steps if x.op not in COPIES and x.op != "argument"]
    inputs, earlier = latest(golden.layers[i].parents), latest(range(i))
    likely = (
        *(x for x in steps if x.order > inputs and not accounted_for(x)),
        *(x for x in steps if x.order > earlier),
    )
    return next(iter(likely), None)


def _doubts(golden: Recording, port: Port) -> list[str]:
    outputs = [x for layer, x in zip(golden.layers, golden.arrays, strict=True) if layer.results]
    if not any(x.size for x in outputs):
        return ["The golden's result holds no array with an element."]
    doubts = []
    theirs, ours = port.unpaired
    if theirs and (ours or not port.outputs):
        doubts.append(f"The results differ in size: the golden's {theirs}, the port's {ours}.")
    if any(np.isnan(x).any() for x in outputs):
        doubts.append("The golden's result has a NaN.")
    elif not any(x.any() for x in outputs):
        doubts.append("The golden's result is all zeros.")
    return doubts
