"""Runs each case, and holds its result against the op's reference."""

import random
from collections import Counter
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import typer
from rich.progress import track

import scripts.cases.families  # noqa: F401 (enrols the adapters)
from jaxops.cli.common import bad_input_exits, stderr
from jaxops.ops.record import OPS
from jaxops.verify.errors import bound, errors
from scripts.cases.adapters import ADAPTERS, LeftOut, plain
from scripts.cases.inputs import Case, draw, read, shrink


def miss(case: Case, rng: np.random.Generator) -> str | None:
    """What is wrong with the result, if anything."""
    shapes = shrink([spec.shape or [] for spec in case.inputs])
    inputs = [draw(spec, shape, rng) for spec, shape in zip(case.inputs, shapes, strict=True)]
    call = ADAPTERS.get(case.op, plain)(case, inputs)
    op = OPS[call.op]
    with jax.enable_x64(True):
        result = call.example(op.function, *call.operands)
        worst = errors(op, call.operands, result, call.example).max(initial=0)
    return f"{worst:.3f} ULP off" if worst > bound(op, result.dtype) else None


def main(
    path: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    ops: Annotated[list[str] | None, typer.Argument(help="CANN's names. All by default.")] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Cases for each op, seeded.")] = None,
) -> None:
    """Run the cases of the ops that jaxops has. Large shapes are shrunk."""
    with bad_input_exits():
        cases = [(line, case) for line, case in read(path) if not ops or case.op in ops]
    random.Random(0).shuffle(cases)
    known = {op.cann for op in OPS.values()} | set(ADAPTERS)
    ran: Counter[str] = Counter()
    left_out: Counter[str] = Counter()
    failed = 0
    for count, (line, case) in enumerate(track(cases, "Running", console=stderr, transient=True)):
        if count % 500 == 499:
            jax.clear_caches()  # each case compiles, and executables use up memory mappings
        try:
            if case.op not in known:
                raise LeftOut("jaxops lacks the op")
            if ran[case.op] == sample:
                raise LeftOut("not in the sample")
            problem = miss(case, np.random.default_rng(line))
        except LeftOut as reason:
            left_out[str(reason)] += 1
            continue
        except (TypeError, ValueError, IndexError) as error:
            problem = str(error)
        ran[case.op] += 1
        if problem:
            failed += 1
            print(f"line {line}: {case.op}: {problem}")
    print(f"ran {ran.total()} cases of {len(ran)} ops, and {failed} failed")
    for why, count in left_out.most_common():
        print(f"left out {count}: {why}")
    raise typer.Exit(1 if failed or not ran else 0)


typer.run(main)
