"""Times rivals against each other, and keeps the figures for the manual."""

import json
import os
import re
import statistics
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax

RESULTS = Path(__file__).with_name("results.json")


def race(
    rivals: Mapping[str, Callable[[], Any]], rounds: int = 15, turn: float = 0.02
) -> dict[str, float]:
    """The median seconds of a call to each, over alternating turns of about `turn` seconds."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, call in rivals.items():
            # Warm up, and let the last rival's threads stop spinning.
            _repeat(call, turn / 2)
            times[name].append(statistics.median(_repeat(call, turn)))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def _repeat(call: Callable[[], Any], duration: float) -> list[float]:
    seconds: list[float] = []
    end = time.perf_counter() + duration
    while not seconds or time.perf_counter() < end:
        start = time.perf_counter()
        result = call()
        for array in result if isinstance(result, tuple | list) else [result]:
            if hasattr(array, "block_until_ready"):
                array.block_until_ready()
        seconds.append(time.perf_counter() - start)
        del result, array
    return seconds


def save(section: str, rows: Mapping[str, Any]) -> None:
    """Replace these rows of a section of `results.json`."""
    known = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    known["machine"] = _machine()
    known[section] = known.get(section, {}) | json.loads(
        json.dumps(rows), parse_float=lambda text: float(f"{float(text):.4g}")
    )
    sections = (
        f'"{name}": {{\n' + ",\n".join(f'  "{k}": {json.dumps(v)}' for k, v in part.items()) + "\n}"
        for name, part in known.items()
    )
    RESULTS.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def _machine() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    return {
        "cpu": (model[1] if model else "unknown") + " with AVX-512" * ("avx512f" in text),
        "cores": os.cpu_count(),
        "backend": jax.default_backend(),
        **{package: version(package) for package in ("jax", "numpy", "scipy", "torch")},
    }
