"""Whole programs with and without `accelerate`: `python -m benchmarks.suite [NAME ...]`."""

import gc
import importlib
import itertools
import pkgutil
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import jax
import numpy as np
import typer
from jax.extend.backend import get_backend

import jaxops
from benchmarks.programs import Program
from benchmarks.timing import Record, race, save

GROUPS = ("headline", "unseen", "retired", "kernels")
# How far the results may part, in the L2 norm. Rounding errors grow through sums and solves.
TOLERANCES = {"float32": 1e-4, "float64": 1e-8}


def programs(group: str, *fields: str) -> dict[str, Callable[[], Program]]:
    """The programs of one of the `GROUPS`: of some of its modules, or of all."""
    package = importlib.import_module(f"benchmarks.programs.{group}")
    names = fields or [each.name for each in pkgutil.iter_modules(package.__path__)]
    modules = [importlib.import_module(f"{package.__name__}.{name}") for name in names]
    return {name: getattr(m, name) for m in modules for name in getattr(m, "__all__", ())}


def chosen(names: Sequence[str]) -> dict[str, dict[str, Callable[[], Program]]]:
    """By group, the programs that are named, themselves or by their group."""
    known = {group: programs(group) for group in GROUPS}
    valid = [*GROUPS, *itertools.chain(*known.values())]
    if unknown := set(names) - set(valid):
        raise typer.BadParameter(f"{', '.join(unknown)}: choose from {', '.join(valid)}")
    return {
        group: found
        for group, members in known.items()
        if (found := {k: f for k, f in members.items() if k in names or group in names})
    }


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


def first_call(function: Callable[..., Any], args: Any) -> tuple[float, float]:
    """The milliseconds of a call from empty caches, and the megabytes of its compiled program."""
    jax.clear_caches()
    gc.collect()
    before = get_backend().live_executables()
    start = time.perf_counter()
    jax.block_until_ready(function(*args))
    ms = 1000 * (time.perf_counter() - start)
    programs = (each for each in get_backend().live_executables() if each not in before)
    memory = (each.get_compiled_memory_stats() for each in programs)
    sizes = (
        m.argument_size_in_bytes + m.output_size_in_bytes + m.temp_size_in_bytes for m in memory
    )
    return ms, max(sizes) / 1e6


def measure(program: Callable[[], Program], seconds: float) -> dict[str, Any]:
    with loaded(program) as (function, args, dtype):
        jax.eval_shape(function, *args)  # so that neither pays for a library's lazy imports
        ours = jaxops.accelerate(function)
        first = {"jax": first_call(jax.jit(function), args)}
        theirs = jax.jit(function).lower(*args).compile()  # which outlives the caches
        first["jaxops"] = first_call(ours, args)
        calls: dict[str, Any] = {"jaxops": ours, "jax": theirs, "control": theirs}
        # The host's speed drifts, so they take turns of one call. Equal programs then time alike.
        take_turns = partial(race, {k: partial(f, *args) for k, f in calls.items()}, turn=0.001)
        rounds = max(5, round(1000 * seconds / sum(take_turns(1).values())))
        return {
            "about": program.__doc__,
            "dtype": dtype,
            "ms": take_turns(rounds),
            "first call ms": {rival: ms for rival, (ms, _) in first.items()},
            "MB": {rival: size for rival, (_, size) in first.items()},
            "difference": difference(ours(*args), theirs(*args)),
        }


def ratios(row: dict[str, Any]) -> dict[str, float]:
    ms, first, memory = row["ms"], row["first call ms"], row["MB"]
    return {
        "speed-up": ms["jax"] / ms["jaxops"],
        "control": ms["jax"] / ms["control"],
        "first call": first["jaxops"] / first["jax"],
        "memory": memory["jaxops"] / memory["jax"],
    }


def _line(name: str, ms: str, figures: Iterable[float], rest: str = "") -> None:
    print(f"{name:16}{ms:>8}", *(f"{x:10.2f}x" for x in figures), rest, flush=True)


def main(
    names: Annotated[list[str] | None, typer.Argument(help="Programs or groups.")] = None,
    seconds: Annotated[float, typer.Option(help="How long to time each program.")] = 3,
    record: Record = False,
) -> None:
    """Time the headline suite, or what is named. The control is JAX against itself."""
    groups = chosen(names or GROUPS[:1])
    # The first compilation of a process also starts the compiler and imports `accelerate`.
    jaxops.accelerate(jax.numpy.negative)(1.0)
    for group, members in groups.items():
        title = f"{group}, on JAX {jax.__version__}"
        columns = "JAX ms    speed-up     control  first call      memory  difference"
        print(f"\n{title}\n{'':18}{columns}")
        found = []
        for name, program in members.items():
            row = measure(program, seconds)
            found.append(ratios(row).values())
            _line(name, f"{row['ms']['jax']:.1f}", found[-1], f"{row['difference']:11.0e}")
            if not row["difference"] <= TOLERANCES[row["dtype"]]:
                raise SystemExit(f"The results of {name} do not agree.")
            if record:
                save(group, {name: row})
        _line("geometric mean", "", map(statistics.geometric_mean, zip(*found, strict=True)))
        _line("median", "", map(statistics.median, zip(*found, strict=True)))


if __name__ == "__main__":
    typer.run(main)
