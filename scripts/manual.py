"""Fill the manual's generated tables from the records and the measurements.

`python -m scripts.manual` rewrites what stands between `<!-- NAME -->` and `<!-- end -->`.
"""

import inspect
import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from benchmarks import special
from jaxops.core.registry import NAMES, Op
from jaxops.opinfo.database import INFOS
from jaxops.scipy import linalg
from scripts import timings
from scripts.commands import commands
from scripts.headline import headline
from scripts.markdown import table
from scripts.observations import observations

ROOT = Path(__file__).parents[1]
SWEEPS = json.loads((ROOT / "tests" / "sweeps.json").read_text())


def ops() -> str:
    def row(op: Op) -> list[str]:
        names = ", ".join(f"`{name}`" for name in (op.name, *op.aliases))
        summary = (inspect.getdoc(op.function) or "").split("\n\n")[0].replace("\n", " ")
        return [names, op.cann, summary]

    return table(["op", "in CANN", "what it computes"], (row(info.op) for info in INFOS.values()))


def scipy_names() -> str:
    """They are those of the newest JAX, whichever is installed."""
    ours = [
        name
        for name in vars(linalg)["__all__"]
        if inspect.unwrap(getattr(linalg, name)).__module__.startswith("jaxops.")
    ]
    found = {"special": NAMES.keys() & {*special.CASES, *special.UNMEASURED}, "linalg": ours}
    rows = ([f"`{k}`", ", ".join(f"`{name}`" for name in sorted(v))] for k, v in found.items())
    return table(["module", "the names that are ours"], rows)


def departures() -> str:
    rows = (
        (f"`{name}`", ", ".join(kind for kind, same in info.departures.items() if same == how), how)
        for name, info in INFOS.items()
        for how in dict.fromkeys(info.departures.values())
    )
    return table(["op", "operands", "what is wrong with JAX's"], rows)


def sweeps() -> str:
    def row(name: str, found: dict[str, Any]) -> list[Any]:
        bounds = found["bounds"]

        def under(bound: float) -> float:
            looser = [b for b in bounds if b != "default" and 1 <= float(b) <= bound]
            return bounds[max(looser, default="default", key=float)]["max_ulp"]

        worst = f"`{re.sub('0+p', 'p', bounds['default']['input'])}`"
        default, rounded = (bounds.get(b, bounds["default"])["max_ulp"] for b in ("default", "0.5"))
        return [name, default, worst, rounded, under(1), under(4), found["jax"]]

    header = ["op", "default", "at", "`max_ulp=0.5`", "`max_ulp=1`", "`max_ulp=4`", "JAX"]
    return table(header, (row(*item) for item in SWEEPS.items()))


PARTS: dict[str, Callable[..., str]] = {
    f.__name__: f
    for f in (
        *(ops, departures, sweeps, commands, headline, timings.machines, timings.suite),
        *(timings.means, timings.throughput, timings.duel, timings.compare, timings.overheads),
        observations,
        scipy_names,
    )
}


def filled(text: str) -> str:
    def fill(match: re.Match[str]) -> str:
        name, *arguments = shlex.split(match[1])
        return f"<!-- {match[1]} -->\n{PARTS[name](*arguments)}\n<!-- end -->"

    return re.sub(r"<!-- (.+?) -->\n.*?<!-- end -->", fill, text, flags=re.DOTALL)


def main(check: bool = typer.Option(False, help="Only fail if a page is out of date.")) -> None:
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        text = page.read_text(encoding="utf-8")
        if not check:
            page.write_text(filled(text), encoding="utf-8")
        elif filled(text) != text:
            raise SystemExit(f"{page.name} is out of date: run `python -m scripts.manual`")


if __name__ == "__main__":
    typer.run(main)
