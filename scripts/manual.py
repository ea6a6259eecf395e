"""Fill the manual's generated tables from the records and the measurements.

`python -m scripts.manual` rewrites what stands between `<!-- NAME -->` and `<!-- end -->`.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import typer

from jaxops.ops.record import OPS

ROOT = Path(__file__).parents[1]
RESULTS = json.loads((ROOT / "benchmarks" / "results.json").read_text())
SWEEPS = json.loads((ROOT / "tests" / "sweeps.json").read_text())
RIVALS = {"jaxops": "jaxops", "jax": "JAX", "numpy": "NumPy", "torch": "PyTorch"}


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def ops() -> str:
    def row(op: Any) -> list[str]:
        names = ", ".join(f"`{name}`" for name in (op.name, *op.aliases))
        summary = (inspect.getdoc(op.function) or "").split("\n\n")[0].replace("\n", " ")
        return [names, op.cann, summary]

    return table(["op", "in CANN", ""], (row(OPS[name]) for name in sorted(OPS)))


def sweeps() -> str:
    rows = (
        (
            name,
            s["max_ulp"],
            f"`{re.sub('0+p', 'p', s['input'])}`",
            f"{s['misrounded']:,}",
            s["jax"],
        )
        for name, s in SWEEPS.items()
    )
    return table(["op", "worst ULP", "at", "not correctly rounded", "JAX"], rows)


def machine() -> str:
    return (
        "Measured on the {backend} backend: {cores} virtual cores of an {cpu}, JAX {jax}, "
        "NumPy {numpy}, SciPy {scipy}, PyTorch {torch}."
    ).format(**RESULTS["machine"])


def throughput(section: str) -> str:
    def row(name: str, found: dict[str, Any]) -> list[str]:
        ms, ulp = found["ms"], found.get("ulp", {})
        cells = [
            f"{ms[r]:.3g}" + (f" ({ulp[r]:.3g})" if r in ulp else "") if r in ms else ""
            for r in RIVALS
        ]
        best = min(ms[r] for r in ms if r not in ("jaxops", "negative"))
        ratios = [f"{peer / ms['jaxops']:.2f}" for peer in (ms["jax"], best)]
        return [name, *cells, f"{ms['negative']:.3g}", *ratios]

    header = ["", *RIVALS.values(), "negative", "x JAX", "x fastest peer"]
    return table(header, (row(*item) for item in RESULTS[section].items()))


def transformed() -> str:
    rows = (
        (f"`{name}`", f"{ms['jaxops']:.3g}", f"{ms['jax']:.3g}", f"{ms['jax'] / ms['jaxops']:.1f}")
        for name, ms in RESULTS["transformed"].items()
    )
    return table(["", "jaxops", "JAX", "x JAX"], rows)


def overheads() -> str:
    rows = ((op, *(f"{r:.2f}" for r in ratios.values())) for op, ratios in RESULTS["eager"].items())
    seconds, op, dtype = max(
        (s, op, dtype) for op, row in RESULTS["first call"].items() for dtype, s in row.items()
    )
    return (
        table(["op", "no target", "under a target"], rows)
        + f"\n\nThe slowest first call, with compilation, is `{op}` in {dtype}: {seconds:.2f} s."
        + f"\n`import jaxops` adds {RESULTS['import']['seconds']:.2f} s to `import jax`."
    )


PARTS: dict[str, Callable[..., str]] = {
    f.__name__: f for f in (ops, sweeps, machine, throughput, transformed, overheads)
}


def filled(text: str) -> str:
    def fill(match: re.Match[str]) -> str:
        name, *arguments = match[1].split()
        return f"<!-- {match[1]} -->\n{PARTS[name](*arguments)}\n<!-- end -->"

    return re.sub(r"<!-- (.+?) -->\n.*?<!-- end -->", fill, text, flags=re.DOTALL)


def main(check: bool = typer.Option(False, help="Only fail if a page is out of date.")) -> None:
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text(encoding="utf-8")
        if not check:
            page.write_text(filled(text), encoding="utf-8")
        elif filled(text) != text:
            raise SystemExit(f"{page.name} is out of date: run `python -m scripts.manual`")


if __name__ == "__main__":
    typer.run(main)
