"""Times rivals against each other, and keeps the figures for the manual."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping, Set
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import jax
import typer

RESULTS = Path(__file__).with_name("results.json")
AVX2 = "--xla_cpu_max_isa=AVX2" in os.environ.get("XLA_FLAGS", "")

Record = Annotated[bool, typer.Option(help="Keep the figures for the manual.")]
Rounds = Annotated[int, typer.Option(min=1, help="How many turns each rival takes.")]


def race(
    rivals: Mapping[str, Callable[[], Any]], rounds: int = 7, turn: float = 0.012
) -> dict[str, float]:
    """The median milliseconds of a call to each, over alternating turns of `turn` seconds."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for call in rivals.values():
        _wait(call())
    for _ in range(rounds):
        for name, call in rivals.items():
            times[name].append(_take_turn(call, turn))
    return {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}


def _take_turn(call: Callable[[], Any], duration: float) -> float:
    """Calls that end in the first half are a warm-up, while the last rival's threads still spin."""
    seconds: list[float] = []
    began = end = time.perf_counter()
    while end < began + duration:
        start = time.perf_counter()
        result = _wait(call())
        end = time.perf_counter()
        del result
        if end > began + duration / 2:
            seconds.append(end - start)
    return statistics.median(seconds)


def _wait(result: Any) -> Any:
    """`jax.block_until_ready` takes longer than a small NumPy call, so one array goes round it."""
    if hasattr(result, "block_until_ready"):
        return result.block_until_ready()
    return result if hasattr(result, "shape") else jax.block_until_ready(result)


def compile_cold(function: Callable[..., Any], *args: Any) -> tuple[Callable[..., Any], float]:
    """`jax.jit(function)`, and the milliseconds that it took to trace and compile for `args`."""
    jax.clear_caches()
    start = time.perf_counter()
    compiled = jax.jit(function).lower(*args).compile()
    return compiled, 1000 * (time.perf_counter() - start)


def listed(ms: Mapping[str, float]) -> str:
    return ", ".join(f"{rival} {time:.3g} ms" for rival, time in ms.items())


def save(section: str, rows: Mapping[str, Any]) -> None:
    """Replace these rows of a section of `results.json`. Figures for AVX2 have their own."""
    known = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    section += " AVX2" * AVX2
    known.setdefault("machines", {})
    known[section] = known.get(section, {}) | json.loads(
        json.dumps(rows), parse_float=lambda text: float(f"{float(text):.4g}")
    )
    _credit(known["machines"], section, rows.keys(), known[section].keys())
    sections = (
        f'"{name}": {{\n' + ",\n".join(f'  "{k}": {json.dumps(v)}' for k, v in part.items()) + "\n}"
        for name, part in known.items()
    )
    RESULTS.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def _credit(machines: dict[str, Any], section: str, new: Set[str], every: Set[str]) -> None:
    """A row from another machine than its section's is listed as "section: row", until all are."""
    here = _machine()
    usual = machines.setdefault(section, here)
    found = {row: here if row in new else machines.get(f"{section}: {row}", usual) for row in every}
    machines[section] = usual = usual if usual in found.values() else here
    for row, machine in found.items():
        machines.pop(f"{section}: {row}", None)
        if machine != usual:
            machines[f"{section}: {row}"] = machine


def _machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    packages = filter(find_spec, ("jax", "numpy", "scipy", "torch"))
    vectors = " with AVX-512" if "avx512f" in text else " with AVX2" * ("avx2" in text)
    return {
        "cpu": (model[1] if model else "unknown") + vectors,
        "cores": os.cpu_count(),
        "backend": jax.default_backend(),
        **{package: version(package) for package in packages},
    }
