"""Makes the report from a judgement: where the port computes each layer, and what to look at."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from jaxops.jaxpr.primitives import group
from jaxops.precision.floats import is_inexact
from jaxops.reports.display import listed
from jaxops.tools.diverge import forms
from jaxops.tools.diverge.jax_layers import COPIES, coarsest, narrowings
from jaxops.tools.diverge.judging import NOISE, Judgement
from jaxops.tools.diverge.matching import RESEMBLES
from jaxops.tools.diverge.pairing import Match, Pairing
from jaxops.tools.diverge.port import Intermediate
from jaxops.tools.diverge.report import Compared, Divergence, Status


def report(pairing: Pairing, judged: Judgement) -> Divergence:
    golden, shown = pairing.golden, judged.first
    while shown is not None and golden.layers[shown].is_input:
        shown = judged.reader(shown)
    rows = {}
    for i, layer in enumerate(golden.layers):
        if not layer.is_input and golden.arrays[i].size:
            rows[i] = _row(layer.name, judged, i, shown)
    if judged.first is not None and shown in rows:
        rows[shown] = _explained(rows[shown], pairing, judged, judged.first, shown)
    theirs = coarsest(narrowings(golden))
    narrowed = coarsest([theirs, pairing.narrowed])
    doubts = [*golden.notes, *_doubts(pairing)]
    if hidden := [rows[i].name for i in rows if i in judged.hidden and rows[i].status != "differs"]:
        doubts.append(f"Unmatched, and too small to show in what it is added to: {listed(hidden)}.")
    for i, row in rows.items():
        if row.status == "agrees" and row.error and not is_inexact(golden.arrays[i]):
            doubts.append(
                f"{row.error:.1%} of the integers of {row.name} differ. Near ties may explain that."
            )
    cast = narrowed.source if narrowed is not theirs else ""
    blamed = None if shown is None else rows.get(shown)
    return Divergence(list(rows.values()), blamed, doubts, narrowed.dtype, cast)


def _row(name: str, judged: Judgement, i: int, first: int | None) -> Compared:
    status: Status = "differs"
    if i != first and judged.agrees[i]:
        status = "agrees"
    elif i not in judged.tainted and (i in judged.excused or judged.is_clear(i)):
        status = "unmatched"
    match = None if status == "unmatched" else judged.matches[i]
    return Compared(
        name=name,
        status=status,
        error=match.error if match else math.nan,
        error_so_far=judged.so_far[i],
        allowed=judged.allowed[i],
        **_place(match.where if match else None),
    )


def _place(found: Intermediate | None) -> dict[str, Any]:
    return {name: getattr(found, name, "") for name in ("module", "source", "code")}


def _explained(
    row: Compared, pairing: Pairing, judged: Judgement, first: int, shown: int
) -> Compared:
    match, computed = judged.matches[first], pairing.computed[first]
    from_input = not pairing.golden.layers[first].parents
    if first != shown and not match:  # the port may have the layer's input in another form
        first, match = shown, judged.matches[shown]
    resembles = match and match.difference.likeness < RESEMBLES
    earlier = (judged.matches[k] for k in range(first) if judged.agrees[k])
    taken = match and any(x and x.where == match.where for x in earlier)
    found = match.where if match and resembles and not taken else None
    found = found or _expected(pairing, judged, first) or (match and match.where)
    where, size = _where(match), pairing.golden.arrays[first].size
    is_elsewhere = computed and computed.error <= judged.allowed[first] < judged.error(first)
    if match and is_elsewhere:
        found = match.where
        advice = (
            "The port computes it, but returns something else in its place, or transposes it. If "
            "the port is jitted, try it without `jit`."
        )
    elif not match and all(x.size != size for x in pairing.values):
        advice = "No value of the port has its size. Compare the shapes."
    elif match and match.error == math.inf:
        advice = "Only one side is finite here. `drift` finds an overflow in the port."
    elif match and not where and match.error <= NOISE * (match.difference.noise or 0):
        advice = "The port's own rounding makes an error of this size. `drift` finds the step."
    elif found and _follows_attention(pairing, judged, first, found):
        advice = (
            "It comes after attention. Compare the scale of the scores, which is most often one "
            "over the square root of a head's size, the mask, and any rotary positions."
        )
    elif first != shown:
        advice = "The layer's input differs already, so look at the code that leads to it."
    elif resembles and row.error < 0.05 and not where:
        advice = "It is close, as with another epsilon, activation or dtype. Compare the settings."
    elif resembles:
        advice = "It is partly right. Compare the padding, masks, scales and biases."
    elif first in pairing.returned:
        advice = "The port returns something else. Check the weights, the signs and the layout."
    else:
        advice = (
            "The port should compute it about here. Check that the weights are the right ones and "
            "not transposed, and the padding and the layout."
        )
    if from_input:
        advice += " Check too that both sides were given the same input."
    return replace(row, advice=advice, where=where, **_place(found))


def _where(match: Match | None) -> str:
    """Which elements differ, if that is only some."""
    outliers = match.difference.outliers if match else None
    if outliers is None or outliers.mean() > 0.5:
        return ""
    spans = []
    for axis, length in enumerate(outliers.shape):
        hit = np.flatnonzero(np.moveaxis(outliers, axis, 0).reshape(length, -1).any(1))
        low, high = hit[0], hit[-1] + 1
        spans.append(":" if high - low == length else f"{low}:{high}" if len(hit) > 1 else str(low))
    within = f", within [{', '.join(spans)}]" * any(span != ":" for span in spans)
    return f"{outliers.sum():,} of {outliers.size:,} elements{within}"


def _follows_attention(pairing: Pairing, judged: Judgement, i: int, found: Intermediate) -> bool:
    """Whether the port has a softmax between products since the layer's inputs, or names it so."""
    inputs = (judged.matches[k] for k in pairing.golden.layers[i].parents if judged.agrees[k])
    start = max((match.where.order for match in inputs if match), default=-1)
    ops = [x.op for x in pairing.values if start < x.order <= found.order]
    if products := [k for k, op in enumerate(ops) if op in group("products")]:
        return "exp" in ops[products[0] : products[-1]] and start >= 0
    layer = pairing.golden.layers[i]
    within = (x for x in pairing.golden.layers[i:] if layer.name.startswith(x.name))
    return layer.is_input and not found.code and any("attention" in x.op.lower() for x in within)


def _expected(pairing: Pairing, judged: Judgement, i: int) -> Intermediate | None:
    """The first step of the layer's size, after its inputs, in no module that is accounted for."""
    golden = pairing.golden

    def latest(layers: range | tuple[int, ...]) -> int:
        return max((found[k].order for k in layers if k in found), default=-1)

    pairs = ((k, match) for k, match in enumerate(judged.matches) if k not in judged.tainted)
    found = {k: match.where for k, match in pairs if match and judged.agrees[k]}
    claimed = {x.module: x.order for k, x in found.items() if not golden.layers[k].is_input}

    def accounted_for(x: Intermediate) -> bool:
        outer = x.module.rpartition(".")[0]
        return (
            not x.module or x.module in claimed or bool(outer and claimed.get(outer, 0) > x.order)
        )

    steps = [x for x in pairing.values if x.size == golden.arrays[i].size]
    steps = [x for x in steps if x.op not in COPIES and x.op != "argument"]
    inputs, earlier = latest(golden.layers[i].parents), latest(range(i))
    likely = (
        *(x for x in steps if x.order > inputs and not accounted_for(x)),
        *(x for x in steps if x.order > earlier),
    )
    return next(iter(likely), None)


def _doubts(pairing: Pairing) -> list[str]:
    golden = pairing.golden
    outputs = [x for layer, x in zip(golden.layers, golden.arrays, strict=True) if layer.results]
    if not any(x.size for x in outputs):
        return ["The golden's result holds no array with an element."]
    doubts = []
    theirs, ours = pairing.unpaired
    if theirs and (ours or not pairing.has_results):
        doubts.append(f"The results differ in size: the golden's {theirs}, the port's {ours}.")
    counted = (forms.fitted(pairing.mask, x.shape) for x in outputs)
    outputs = [x if mask is None else x[mask] for x, mask in zip(outputs, counted, strict=True)]
    if any(np.isnan(x).any() for x in outputs):
        doubts.append("The golden's result has a NaN.")
    elif not any(x.any() for x in outputs):
        doubts.append("The golden's result is all zeros.")
    return doubts
