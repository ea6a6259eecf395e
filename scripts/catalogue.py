"""Write docs/reference/catalogue.md from the records: `python -m scripts.catalogue [--check]`."""

import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Collection
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from jaxops.core.registry import OPS
from jaxops.opinfo.variants import VARIANTS
from scripts.markdown import table

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "catalogue.md"
DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FAMILIES: dict[str, list[str]] = DATA["families"]


def stand_ins() -> dict[str, list[str]]:
    """For each op of CANN's that has any, the cells that say what stands for it here."""
    found = defaultdict(list)
    for name, op in sorted(OPS.items()):
        for cann in filter(None, (op.cann, *VARIANTS.get(name, ()))):
            found[cann].append(f"`{name}`")
        for cann in DATA["derivatives"].get(name, ()):
            found[cann].append(f"the derivative of `{name}`")
    for expression, names in DATA["expressions"].items():
        for cann in names:
            found[cann].append(f"`{expression}`")
    if strays := set(found).difference(*FAMILIES.values(), DATA["elsewhere"]):
        raise ValueError(f"CANN has no op called {', '.join(sorted(strays))}")
    return {cann: cells for cann, cells in found.items() if cann not in DATA["elsewhere"]}


def missing(found: Collection[str]) -> dict[str, list[str]]:
    """The operators that nothing stands for, by reason."""
    absent = {name for names in FAMILIES.values() for name in names}.difference(found)
    if odd := absent.symmetric_difference(chain(*DATA["missing"].values())):
        raise ValueError(f"an operator is either here or has a reason: {', '.join(sorted(odd))}")
    return DATA["missing"]


def page() -> str:
    found, total = stand_ins(), sum(map(len, FAMILIES.values()))
    summary = (
        f"CANN's ops-math has {total} operators at `c419332`. jaxops has {len(found)} of them, and "
        f"**{total - len(found)} are missing**. An operator counts if an op of ours computes it, "
        "or `jax.vjp` of one, or an expression in `jaxops.numpy`. A "
        "[target](../concepts/chips.md#targets) routes an op as the one operator that "
        "[its row](ops.md#every-op) names. `python -m scripts.catalogue` writes this page."
    )
    lines = ["# CANN's catalogue", "", _wrapped(summary), "", "## Missing", ""]
    reasons = ([why, ", ".join(f"`{n}`" for n in names)] for why, names in missing(found).items())
    lines.append(table(["why", "CANN"], reasons))
    for family, names in FAMILIES.items():
        rows = [[f"`{name}`", ", ".join(found[name])] for name in names if name in found]
        lines += ["", f"## {family.capitalize()}", "", table(["CANN", "jaxops"], rows)]
    return "\n".join(lines) + "\n"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def main(
    check: Annotated[bool, typer.Option(help="Only fail if the page is out of date.")] = False,
) -> None:
    if not check:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        print(f"docs/reference/{PAGE.name} is out of date: run `python -m scripts.catalogue`")
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
