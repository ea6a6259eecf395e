"""`adapt`: from a function that a chip refuses, or that loses accuracy, to one that runs well."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from jaxops.frontends import programs
from jaxops.jaxpr.arguments import is_array
from jaxops.jaxpr.execution import deep_recursion
from jaxops.jaxpr.tracing import Application
from jaxops.policy import tables
from jaxops.policy.routes import Engine
from jaxops.policy.tables import Soc
from jaxops.policy.targets import active
from jaxops.precision.assessment import check_tolerance
from jaxops.tools.adapt import function, planning
from jaxops.tools.adapt.plan import Plan
from jaxops.tools.adapt.router import Router
from jaxops.tools.adapt.treatment import Treatments


def adapt(
    fn: programs.Program, soc: Soc | None = None, *, tolerance: float | None = None
) -> Callable[..., Plan]:
    """Rewrite `fn` so that a chip runs it on its AI Core, and so that it keeps its accuracy.

    Exact rewrites come first. Where the chip forces a narrower dtype, or `fn` already loses
    accuracy, the arguments' values decide which steps are kept wide.

    Args:
        fn: Any function that JAX can trace, an ONNX file or model, or a `torch.nn.Module`. The plan
            is a JAX function in each case. `adapt_onnx` writes an ONNX file instead.
        soc: A chip's name or the path of a TOML table. The active target, if left out. With
            neither, only accuracy is repaired.
        tolerance: A fixed bound on each output's error, as in `drift`.

    Returns:
        A function that takes the arguments of `fn` and returns a `Plan`. With a
        `jax.ShapeDtypeStruct` among them nothing is run, and the plan says what is unchecked.

    >>> plan = jaxops.adapt(jnp.sort, "ascend910b")(jnp.arange(8))
    >>> [(row.op, row.exact) for row in plan.changes], plan.remaining
    ([('sort', True)], [])
    >>> plan.function(jnp.array([2**30 + 1, 2**30, -5]))
    Array([        -5, 1073741824, 1073741825], dtype=int32)

    An exact rewrite gives the original's result for every input. It is used only if each op in it
    reaches a better engine.

    - Unsigned arithmetic uses the bits of the signed type.
    - An integer sort or `top_k` makes a stable pass by float32 keys for each 16 bits.
    - An op in a dtype that the AI Core lacks runs in a wider one, and a cast goes through a dtype
      that loses nothing.
    - Integer shifts, bitwise ops, remainders, sums and `argmax` are built from other ops.
    - More than 8 axes are merged.

    The precision of the other steps is planned in three stages.

    1. Where the chip forces a narrower float, the step takes it. On ascend310p, a float32 product
       is multiplied in float16 and summed in float32. Each row is scaled by a power of two at run
       time, so values from 1e-27 to 1e38 work. Elements below 1e-9 of their row's largest lose
       bits.
    2. If an output then fails, steps are kept wide: half types in float32, and float32 in float64
       if x64 is on and the chip has it. Constants are restored as you wrote them. A product that
       must stay in float16 may be split into a high and a low part, which triples its cost. A step
       stays on the AI CPU if narrowing it would lose too much.
    3. A search narrows groups of steps again, while the outputs stay within half their allowance
       and float16 values have room to grow 4 times. The search is deterministic and limited, so a
       large model may keep more steps wide than it needs.

    The function is run op by op and under `jit`, and the greater error counts. Where `jit` breaks a
    near tie its own way, that counts only under `tolerance`. Side effects happen up to twice.
    Updated NNX variables count as outputs, and refs do not.

    Limits:
        - A plan covers only the program that it was made for. To run or check a gradient, adapt
          `grad(fn)`.
        - A rounding that you intended, as in fake quantisation, may be removed. That is listed
          among the changes.
        - Random calls, bit casts, callbacks, refs and complex numbers keep their dtypes. A
          `shard_map` or a linear solve is widened as a whole, and never scaled.
        - Loops run turn by turn, so give a short sequence. A `while` loop of more than 10,000 turns
          is not measured. Arguments of zeros check nothing, and the plan says so.
        - JAX 0.12 stages `jnp.searchsorted`, `nonzero`, `ldexp` and `frexp` as single steps, which
          are not rewritten. What a chip lacks inside them stays in `remaining`.
    """
    program = programs.checked("adapt", fn)
    check_tolerance("adapt", tolerance)
    policy = active()
    table = tables.load(soc) if soc is not None else policy.table if policy else None

    def adapted(*args: Any, **kwargs: Any) -> Plan:
        fn, args, kwargs = programs.in_jax("adapt", program, args, kwargs)
        with deep_recursion():
            application, router = function.as_called(fn, args, kwargs), Router(table)
            given = _as_given(application, args, kwargs)
            found = planning.outcome(application, Treatments(router), tolerance, given=given)
            dtypes = {row.dtype for row in found.changes} | {row.dtype for row in found.inputs}
            if not found._is_accurate and "float64" in dtypes:
                treatments = Treatments(router, keeps_float64=True)
                other = planning.outcome(application, treatments, tolerance, given=given)
                runs = all(row.engine is not Engine.REFUSED for row in other.remaining)
                found = other if runs and other._is_accurate else found
        return Plan._of(found, fn, table)

    return adapted


def _as_given(application: Application, args: Any, kwargs: Any) -> list[Any]:
    """What each of its arrays was made of, such as a Python float."""
    traced = jax.tree.leaves(application.filled(application.arrays))
    pairs = zip(traced, jax.tree.leaves((args, kwargs)), strict=True)
    return [original for x, original in pairs if is_array(x)]
