"""Runs each case, and holds its result against the op's reference."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import jax
import numpy as np
import typer
from rich.progress import track

from jaxops.cli.common import bad_input_exits, stderr
from jaxops.ops.record import OPS, Op
from jaxops.verify.errors import bound, errors
from scripts.cases.inputs import Case, draw, read, shrink


def miss(op: Op, case: Case, rng: np.random.Generator) -> str | None:
    """What is wrong with the result, if anything."""
    shapes = shrink([spec.shape or [] for spec in case.inputs])
    operands = [draw(spec, shape, rng) for spec, shape in zip(case.inputs, shapes, strict=True)]
    with jax.enable_x64(True):
        result = op.function(*operands, **case.attrs)
        worst = errors(op, operands, result, **case.attrs).max(initial=0)
    return f"{worst:.3f} ULP off" if worst > bound(op, result.dtype) else None


def main(path: Annotated[Path, typer.Argument(exists=True, dir_okay=False)]) -> None:
    """Run the cases of the ops that jaxops has. Large shapes are shrunk."""
    with bad_input_exits():
        cases = list(read(path))
    by_cann = {op.cann: op for op in OPS.values()}
    ours = [(line, case) for line, case in cases if case.op in by_cann]
    failed = 0
    for line, case in track(ours, "Running", console=stderr, transient=True):
        try:
            problem = miss(by_cann[case.op], case, np.random.default_rng(line))
        except (TypeError, ValueError) as error:
            problem = str(error)
        if problem:
            failed += 1
            print(f"line {line}: {case.op}: {problem}")
    ran = Counter(case.op for _, case in ours)
    print(f"ran {len(ours)} cases, {failed} failed:", *(f"{op} {n}" for op, n in ran.items()))
    print(f"left out {len(cases) - len(ours)}: jaxops lacks the op")
    raise typer.Exit(1 if failed or not ours else 0)


typer.run(main)
