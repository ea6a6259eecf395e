"""`jaxops check`."""

import math
from collections import Counter
from dataclasses import asdict
from itertools import groupby
from typing import Annotated, Any

import typer
from rich.progress import track

from jaxops.cli.common import Json, Ops, bad_input_exits, print_json, stderr, stdout
from jaxops.core import dtypes
from jaxops.opinfo.database import INFOS, info_of
from jaxops.policy.listing import grouped
from jaxops.policy.routes import Engine
from jaxops.policy.targets import target
from jaxops.reports.tables import Grid
from jaxops.tools import check as check_kernels
from jaxops.tools.check import Outcome

SAMPLES = 200


def check(
    ops: Ops = None,
    soc: Annotated[
        str, typer.Option(metavar="NAME", envvar="JAXOPS_TARGET", help="A chip or a TOML table.")
    ] = "ascend910b",
    every: Annotated[
        bool, typer.Option("--all", help="Print every op, with the error in each dtype.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Route and run each op in each dtype, and compare it with its reference.

    The exit status is 0 if all pass, 1 for a miss and 2 for bad input.
    """
    with bad_input_exits():
        chip = target(soc)
        chosen = dict.fromkeys(map(info_of, ops or sorted(INFOS)))
    jobs = [(op, dtype) for op in chosen for dtype in dtypes.ALL if dtype in op.takes]
    progress = track(
        jobs, "Checking", console=stderr, transient=True, disable=not stderr.is_terminal
    )
    with chip:
        outcomes = [check_kernels.check(op, dtype, SAMPLES) for op, dtype in progress]
    passed = all(outcome.passed for outcome in outcomes)
    if as_json:
        print_json({"soc": chip.soc, "passed": passed, "results": list(map(_plain, outcomes))})
    else:
        if shown := [o for o in outcomes if every or ops or not o.passed]:
            stdout.print(_grid(shown, brief=not every and len(chosen) > 2), "")
        stdout.print(f"{chip.soc}: {_summary(outcomes)}")
        for op, missed in groupby((o for o in outcomes if not o.passed), lambda o: o.op):
            stdout.print(f"{op} missed in {' '.join(o.dtype for o in missed)}")
    raise typer.Exit(0 if passed else 1)


def _plain(outcome: Outcome) -> dict[str, Any]:
    return asdict(outcome) | ({"max_ulp": "inf"} if outcome.max_ulp == math.inf else {})


def _grid(outcomes: list[Outcome], brief: bool) -> Grid:
    """One line for the dtypes of an op that fare alike. If `brief`, their errors may differ."""
    alike: dict[tuple[str, ...], list[Outcome]] = {}
    for o in outcomes:
        cells = (o.op, o.engine, o.backend or "", "" if brief and o.passed else _error(o))
        alike.setdefault((*cells, "ok" if o.passed else "MISS"), []).append(o)
    ops = list(dict.fromkeys(o.op for o in outcomes))
    engines: list[Engine] = [engine for engine in Engine if engine is not Engine.HOST]
    rows = []
    for key in sorted(alike, key=lambda key: (ops.index(key[0]), engines.index(Engine(key[1])))):
        op, engine, backend, _, verdict = key
        listed = [o.dtype for o in alike[key]]
        worst = max(alike[key], key=lambda o: o.max_ulp or 0)
        names = " ".join(grouped(listed) if brief else listed)
        rows.append((op, names, engine, backend, _error(worst), verdict))
    return Grid(["op", "dtypes", "engine", "backend", "worst error", ""], rows, dense=brief)


def _error(o: Outcome) -> str:
    if o.max_ulp is None:
        return ""
    if o.bound:
        return f"{o.max_ulp:.3f} of {o.bound:g} {INFOS[o.op].measure.unit}"
    return "wrong" if o.max_ulp else "exact"


def _summary(outcomes: list[Outcome]) -> str:
    counts = Counter(
        "missed" if not o.passed else "refused" if o.engine is Engine.REFUSED else "passed"
        for o in outcomes
    )
    return ", ".join(f"{counts[word]} {word}" for word in ("passed", "refused", "missed"))
