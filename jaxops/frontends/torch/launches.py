"""Every launch that a PyTorch module or function makes on a chip, under torch_npu."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from torch.utils._pytree import tree_map

from jaxops.frontends.torch import composites, npu
from jaxops.frontends.torch.calls import Call
from jaxops.frontends.torch.memory import Memory, UntraceableError
from jaxops.frontends.torch.places import Place, Places, is_the_programs
from jaxops.frontends.torch.python_calls import PythonCalls
from jaxops.frontends.torch.recorder import Recorder
from jaxops.frontends.torch.state import Snapshot
from jaxops.jaxpr.routes import advice, launches, requests, verdicts
from jaxops.jaxpr.routes.advice import Move
from jaxops.jaxpr.routes.launches import Launches, Use
from jaxops.jaxpr.routes.requests import Request
from jaxops.jaxpr.routes.verdicts import Apart, Verdict
from jaxops.jaxpr.sources import Source, Sources
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Table

_ONE_AT_A_TIME = threading.RLock()  # a trace saves and restores the global generators
_NO_KERNEL = "torch_npu has no kernel for it, and copies its operands to the host and back"
_NO_FLOAT64 = "torch_npu does not cast to float64: it warns, and gives float32"
_FOLLOW = "use real, dense tensors for what this depends on, or explain the parts separately"
_LOWERED = Move("float16", advice.loss("float32", "float16"))
_INSTEAD = {
    "_transformer_encoder_layer_fwd": "call torch.backends.mha.set_fastpath_enabled(False)",
    "scatter_reduce": "only a sum in float32 that includes the target stays on the chip",
    "_fused_adam": "leave out fused=True, or use AdamW",
}


def of(program: Any, args: Any, kwargs: Any, chips: Sequence[Table]) -> Launches:
    args, kwargs = tree_map(_as_tensor, (args, kwargs))
    traces: dict[bool, Recorder] = {}
    uses = {}
    for table in chips:
        same = (trace for trace in traces.values() if not trace.asked_the_chip)
        older = npu.is_older(table)
        trace = traces.get(older) or next(same, None) or _trace(program, args, kwargs, older)
        traces[older] = trace
        uses[table] = _uses(table, trace.counts)
    return launches.judged(uses)


def _as_tensor(x: Any) -> Any:
    if not isinstance(x, jax.ShapeDtypeStruct | jax.Array | np.ndarray) or x.dtype.kind in "OSU":
        return x
    if not isinstance(dtype := getattr(torch, x.dtype.name, None), torch.dtype):
        raise ValueError(f"explain: PyTorch has no dtype {x.dtype}")
    if isinstance(x, jax.ShapeDtypeStruct):
        return torch.empty(x.shape, dtype=dtype, device="meta")
    return torch.tensor(np.asarray(x, np.float32 if x.dtype.kind == "V" else None)).to(dtype)


def _trace(program: Any, args: Any, kwargs: Any, older: bool) -> Recorder:
    snapshot = Snapshot()
    snapshot.add((program, args, kwargs))
    caller = Sources(program).caller
    recorder = Recorder(Memory(snapshot), Places(snapshot, sys._getframe(), caller), older)
    with _ONE_AT_A_TIME, snapshot.restored(), _eagerly():
        try:
            with composites.replaced(recorder), recorder, PythonCalls(recorder, snapshot):
                program(*args, **kwargs)
        except Exception as error:
            # After a guess, an error may be the guess's fault.
            if not (isinstance(error, UntraceableError) or recorder.stopped or recorder.guesses):
                raise
            frames = traceback.extract_tb(error.__traceback__)
            lines = (Source(f.filename, f.lineno or 0) for f in reversed(frames))
            source = next((each for each in lines if is_the_programs(each.file)), caller)
            why = str(error).strip().partition("\n")[0]
            if not isinstance(error, UntraceableError):
                why = f"after a guess, the program raised {type(error).__name__}: {why}"
            recorder.stop("the rest", "any dtype", why, Place(source))
    return recorder


def _eagerly() -> Any:
    """A compiled function runs as it is written."""
    compiles = "torch._dynamo" in sys.modules
    return torch.compiler.set_stance("force_eager") if compiles else contextlib.nullcontext()


def _uses(table: Table, counts: Counter[tuple[Call, Place]]) -> Counter[Use]:
    asked = functools.cache(functools.partial(_asked, table))
    uses: Counter[Use] = Counter()
    for (call, place), elements in counts.items():
        request, verdict = asked(call)
        apart = Apart.COLLECTIVE if "c10d" in call.name and not call.unjudged else None
        scopes, backward = (place.module,), place.backward
        uses[Use(call.name, request, place.source, scopes, backward, False, apart, verdict)] += (
            elements
        )
    return uses


def _asked(table: Table, call: Call) -> tuple[Request, Verdict | None]:
    bare = Request(call.dtype)
    if call.unjudged:
        return bare, verdicts.unjudged(call.unjudged)._replace(advice=_FOLLOW)
    if not call.has_kernel:
        instead = _INSTEAD.get(call.name.removesuffix("_"), "")
        return bare, Verdict(Engine.HOST, _NO_KERNEL, _NO_KERNEL, advice=instead)
    if call.narrowed:
        move = Move("float32", advice.loss("float64", "float32"))
        return bare, Verdict(Engine.AI_CORE, _NO_FLOAT64, _NO_FLOAT64, "Cast", move=move)
    if strange := [d for d in (call.dtype, call.to, *call.operands) if d and not hasattr(jnp, d)]:
        return bare, verdicts.unjudged(f"the tables do not cover {strange[0]}")
    if not call.ops:
        custom = "it is a custom op, which needs a kernel of its own for the chip"
        untabled = "torch_npu has a kernel for it, but the tables have no row for that"
        return bare, verdicts.unjudged(custom if "::" in call.name else untabled)
    request = requests.of_ops(call.ops, call.dtype, call.attributes, call.to, call.operands)
    if call.dtype == "float32" and call.ops[0] in npu.CUBE and npu.is_older(table):
        narrow = requests.of_ops(call.ops, "float16", call.attributes, None, call.operands)
        if verdicts.judge(table, request).engine is Engine.REFUSED:
            verdict = verdicts.judge(table, narrow)
            runs = verdict.engine is Engine.AI_CORE
            return request, verdict._replace(move=_LOWERED) if runs else verdict
    return request, None
