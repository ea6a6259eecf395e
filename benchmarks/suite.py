"""Whole programs with and without `accelerate`: `python -m benchmarks.suite [NAME ...]`."""

import importlib
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import jax
import numpy as np
import typer

import jaxops
from benchmarks.programs import Program
from benchmarks.timing import Record, compile_cold, race, save

FIELDS = {
    "headline": (
        "inference",
        "differential_equations",
        "transport",
        "state_space",
        "graphs",
        "physics",
        "vision",
        "language",
        "signals",
        "regression",
        "sampling",
    ),
    "kernels": ("learning", "statistics", "physics", "biology", "matrices"),
}
# How far the results may part, in the L2 norm. Rounding errors grow through sums and solves.
TOLERANCES = {"float32": 1e-4, "float64": 1e-8}


def programs(group: str, *fields: str) -> dict[str, Callable[[], Program]]:
    """The programs of the group `"headline"` or `"kernels"`: of some fields, or of all."""
    paths = [f"benchmarks.programs.{group}.{field}" for field in fields or FIELDS[group]]
    modules = map(importlib.import_module, paths)
    return {name: getattr(module, name) for module in modules for name in module.__all__}


@contextmanager
def loaded(program: Callable[[], Program]) -> Iterator[tuple[Callable[..., Any], Any, str]]:
    """The program's function, its arguments on the device, and its dtype, with x64 to suit."""
    function, *args = program()
    wide = any(x.dtype == np.float64 for x in jax.tree.leaves(args))
    with jax.enable_x64(wide):
        yield function, jax.device_put(args), "float64" if wide else "float32"


def difference(actual: Any, expected: Any) -> float:
    """The worst relative L2 error of the results. A result that is a pytree counts as one."""
    if isinstance(expected, tuple):
        return float(np.max([*map(_distance, actual, expected)]))
    return _distance(actual, expected)


def _distance(*trees: Any) -> float:
    actual, expected = (
        np.concatenate([np.ravel(x) for x in jax.tree.leaves(tree)], dtype=float) for tree in trees
    )
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def measure(program: Callable[[], Program], seconds: float) -> dict[str, Any]:
    with loaded(program) as (function, args, dtype):
        jax.eval_shape(function, *args)  # so that neither pays for a library's lazy imports
        calls, compile_ms = {}, {}
        rivals: dict[str, Any] = {"jaxops": jaxops.accelerate(function), "jax": function}
        for rival, f in rivals.items():
            compiled, compile_ms[rival] = compile_cold(f, *args)
            calls[rival] = partial(compiled, *args)
        # The host's speed drifts, so they take turns of one call. Equal programs then time alike.
        take_turns = partial(race, calls, turn=0.001)
        rounds = max(5, round(1000 * seconds / sum(take_turns(1).values())))
        return {
            "about": program.__doc__,
            "dtype": dtype,
            "ms": take_turns(rounds),
            "compile ms": compile_ms,
            "difference": difference(calls["jaxops"](), calls["jax"]()),
        }


def main(
    names: Annotated[list[str] | None, typer.Argument(help="All, if left out.")] = None,
    seconds: Annotated[float, typer.Option(help="How long to time each program.")] = 2,
    record: Record = False,
) -> None:
    known = programs("headline") | programs("kernels")
    if unknown := set(names or ()) - set(known):
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(known)}")
    # The first compilation of a process also starts the compiler and imports `accelerate`.
    compile_cold(jaxops.accelerate(jax.numpy.negative), 1.0)
    print(f"{'':14}   JAX ms  accelerated  speed-up  compile s  accelerated  difference")
    speed, compiling = {}, {}
    for name in names or known:
        row = measure(known[name], seconds)
        ms, compile_ms = row["ms"], row["compile ms"]
        speed[name] = ms["jax"] / ms["jaxops"]
        compiling[name] = compile_ms["jaxops"] / compile_ms["jax"]
        print(
            f"{name:14}{ms['jax']:9.1f}{ms['jaxops']:13.1f}{speed[name]:9.2f}x"
            f"{compile_ms['jax'] / 1000:11.2f}{compile_ms['jaxops'] / 1000:13.2f}"
            f"{row['difference']:12.0e}",
            flush=True,
        )
        if not row["difference"] <= TOLERANCES[row["dtype"]]:
            raise SystemExit(f"The results of {name} do not agree.")
        if record:
            save("suite", {name: row})
    slowest, longest = min(speed, key=speed.__getitem__), max(compiling, key=compiling.__getitem__)
    print(
        f"\nGeometric mean: {statistics.geometric_mean(speed.values()):.2f}x JAX {jax.__version__}."
        f"\nWorst: {slowest}, {speed[slowest]:.2f}x."
        f"\nWorst time to compile: {longest}, {compiling[longest]:.2f}x JAX's."
    )


if __name__ == "__main__":
    typer.run(main)
