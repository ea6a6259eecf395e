"""The manual's tables of timings, from `benchmarks/results.json`."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from jaxops.opinfo.database import INFOS
from scripts.markdown import table

RESULTS = json.loads((Path(__file__).parents[1] / "benchmarks" / "results.json").read_text())
JAX = f"JAX {RESULTS['machines']['headline']['jax']}"
PEERS = ("jax", "numpy", "torch")
TIERS = ("max_ulp=0.5", "max_ulp=1", "max_ulp=4")
TITLES = {"jax": "JAX", "numpy": "NumPy", "scipy": "SciPy", "torch": "PyTorch"}
TITLES |= {tier: f"`{tier}`" for tier in TIERS}

AVX2 = "2^20 AVX2" in RESULTS
"""Whether the CPU has AVX-512, and so was measured again without it."""

Ratios = dict[str, float]


def speed(ms: dict[str, float], *peers: str, ours: str = "jaxops") -> float:
    """How many times as fast `ours` is as the best of `peers`."""
    return min(ms[peer] for peer in peers if peer in ms) / ms[ours]


def speeds(section: str, times: str = "ms") -> Ratios:
    """The speed beside JAX's of each row of a section."""
    return {name: speed(row[times], "jax") for name, row in RESULTS[section].items()}


def slowdowns(section: str, times: str) -> Ratios:
    return {name: 1 / ratio for name, ratio in speeds(section, times).items()}


def group_speeds(group: str, dtype: str, ours: str, *peers: str, section: str = "2^20") -> Ratios:
    return {
        name: speed(RESULTS[section][f"{name} {dtype}"]["ms"], *peers, ours=ours)
        for name, info in INFOS.items()
        if info.group == group
    }


def mean(ratios: Ratios) -> float:
    return geometric_mean(ratios.values())


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < 999.5 else f"{value:.0f}" if value < 1e6 else "> 1e6"


def machine(section: str) -> str:
    found = RESULTS["machines"][section]
    versions = ", ".join(f"{TITLES[name]} {found[name]}" for name in found if name in TITLES)
    return f"{found['cores']} virtual cores of an {found['cpu']}, with {versions}"


def machines() -> str:
    """The usual machine, and the sections or ops that were measured on another."""
    found: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for key in RESULTS["machines"]:
        section, _, row = key.partition(": ")
        found[machine(key)][section] |= dict.fromkeys(row.split()[:1])

    def listed(section: str, ops: dict[str, None]) -> str:
        core = {name for name, info in INFOS.items() if info.group == "core"}
        names = ["the core ops", *(op for op in ops if op not in core)] if core <= {*ops} else ops
        return f"`{section}`" + f" (only {', '.join(names)})" * bool(ops)

    usual = max(found, key=lambda name: sum(not ops for ops in found[name].values()))
    lines = [f"Measured on the CPU backend: {usual}."]
    for name, sections in found.items():
        if others := [listed(s, ops) for s, ops in sections.items() if name != usual or ops]:
            lines.append(f"The figures of {', '.join(others)} are from {name}.")
    return "\n".join(lines)


def suite(group: str) -> str:
    times = {name: row["ms"] for name, row in RESULTS[group].items()}
    titled = {"speed-up": speeds(group)}
    titled |= {"with AVX2": speeds(f"{group} AVX2")} if f"{group} AVX2" in RESULTS else {}
    titled["control"] = {name: speed(ms, "jax", ours="control") for name, ms in times.items()}
    titled["first call"] = slowdowns(group, times="first call ms")
    titled["memory"] = slowdowns(group, times="MB")
    columns = list(titled.values())
    rows = [
        [
            f"`{name}`: {row['about']}" + " (float64)" * (row["dtype"] == "float64"),
            _figure(row["ms"]["jax"]),
            *(f"{column[name]:.2f}x" for column in columns),
        ]
        for name in sorted(times, key=columns[0].__getitem__, reverse=True)
        for row in [RESULTS[group][name]]
    ]
    last = ["**geometric mean**", "", *(f"**{mean(column):.2f}x**" for column in columns)]
    return table(["program", "JAX, ms", *titled], [*rows, last])


def means() -> str:
    def row(group: str, dtype: str, ours: str = "jaxops") -> list[str]:
        by_best = group_speeds(group, dtype, ours, *PEERS)
        worst = min(by_best, key=by_best.__getitem__)
        avx2 = ""
        if AVX2 and group == "core" and dtype != "bfloat16":
            avx2 = f"{mean(group_speeds(group, dtype, ours, 'jax', section='2^20 AVX2')):.2f}"
        return [
            f"{group}, {dtype}" + f", `{ours}`" * (ours in TIERS),
            f"{mean(group_speeds(group, dtype, ours, 'jax')):.2f}",
            *[avx2] * AVX2,
            f"{mean(by_best):.2f}",
            f"`{worst}` {by_best[worst]:.2f}",
        ]

    rows = [row("core", "float32", ours) for ours in ("jaxops", *TIERS)]
    rows += [row("core", "float64", ours) for ours in ("jaxops", *TIERS[1:])]
    rows += [row("core", "bfloat16"), row("special", "float32"), row("special", "float64")]
    header = [f"x {JAX}", *["with AVX2"] * AVX2, "x fastest peer", "worst against its peer"]
    return table(["geometric mean", *header], rows)


def throughput(section: str, group: str | None = None) -> str:
    """The rows of a section, or those of the ops whose `OpInfo` has this group."""
    rows = {k: v for k, v in RESULTS[section].items() if group in (None, INFOS[k.split()[0]].group)}
    rivals = ("jaxops", *TIERS, *PEERS, "negative")
    columns = [rival for rival in rivals if any(rival in row["ms"] for row in rows.values())]
    ratios = {f"x {JAX}": PEERS[:1]} | ({"x fastest peer": PEERS} if "numpy" in columns else {})

    def cells(row: dict[str, Any]) -> list[str]:
        ms, ulp = row["ms"], row.get("ulp", {})
        return [
            _figure(ms[r]) + (f" ({_figure(ulp[r])})" if r in ulp else "") if r in ms else ""
            for r in columns
        ] + [f"{speed(ms, *peers):.2f}" if ms.keys() & peers else "" for peers in ratios.values()]

    header = ["", *(TITLES.get(rival, rival) for rival in columns), *ratios]
    return table(header, ([name, *cells(row)] for name, row in rows.items()))


def duel(section: str) -> str:
    """A section whose rows time jaxops against JAX, and any other rivals."""
    times = {name: row["ms"] for name, row in RESULTS[section].items()}
    rivals = dict.fromkeys(rival for ms in times.values() for rival in ms)
    rows = (
        (name, *(_figure(ms[r]) if r in ms else "" for r in rivals), f"{speed(ms, 'jax'):.2f}")
        for name, ms in times.items()
    )
    return table(["", *(TITLES.get(rival, rival) for rival in rivals), f"x {JAX}"], rows)


def compare() -> str:
    rows = (
        (name, *map(_figure, ms.values()), f"{speed(ms, *PEERS):.1f}")
        for name, row in RESULTS["compare"].items()
        for ms in [row["ms"]]
    )
    return table(["ms", "jaxops", "on NumPy arrays", "NumPy", "PyTorch", "x fastest peer"], rows)


def overheads() -> str:
    rows = ((op, *(f"{r:.2f}" for r in ratios.values())) for op, ratios in RESULTS["eager"].items())
    seconds, op, dtype = max(
        (s, op, dtype) for op, row in RESULTS["first call"].items() for dtype, s in row.items()
    )
    return (
        table(["op", "no target", "under a target"], rows)
        + f"\n\nThe slowest first call of a transcendental op, with compilation, is `{op}` in "
        + f"{dtype}: {seconds:.2f} s."
        + f"\n`import jaxops` adds {RESULTS['import']['seconds']:.2f} s to `import jax`."
    )
