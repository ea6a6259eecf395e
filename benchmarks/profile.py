"""Where a program of the suite spends its time: `python -m benchmarks.profile NAME ...`."""

import itertools
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import jax
import typer
from jax.extend.backend import get_backend

import jaxops
from benchmarks import suite

_INSTRUCTION = re.compile(r"%(\S+) = (.+?) ([\w-]+)\((?:.*op_name=\"([^\"]*))?")
_NESTING = ("while", "call", "conditional")


def show(function: Callable[..., Any], args: Any, rows: int = 12) -> None:
    """The kernels of a compiled function that take longest, with the op that each came from."""
    before = get_backend().live_executables()
    jax.block_until_ready(function(*args))
    programs = [each for each in get_backend().live_executables() if each not in before]
    text = max((m.to_string() for each in programs for m in each.hlo_modules()), key=len)
    known = {name: rest for name, *rest in _INSTRUCTION.findall(text)}
    start = time.perf_counter()
    jax.block_until_ready(function(*args))
    wall = time.perf_counter() - start
    ms, counts = _timed(
        function, args, {k for k, (_, op, _) in known.items() if op not in _NESTING}
    )
    launches, total = counts.total(), ms.total()
    print(f"{1000 * wall:.1f} ms a call; {launches:,} kernels take {total:.1f} ms in the profile")
    for name, _ in ms.most_common(rows):
        shape, _, origin = known[name]
        shape = re.sub(r"\{[^}]*\}", "", shape)
        print(
            f"{ms[name]:8.2f} ms {counts[name]:6} x {name[:34]:34} {shape[:30]:30} {origin[-52:]}"
        )


def _timed(
    function: Callable[..., Any], args: Any, kernels: set[str]
) -> tuple[Counter[str], Counter[str]]:
    """The milliseconds and the launches of each kernel in one call."""
    ms: Any = Counter()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            jax.block_until_ready(function(*args))
        data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    events = [event for plane in data.planes for line in plane.lines for event in line.events]
    events = [event for event in events if event.name.removeprefix("end: ") in kernels]
    events.sort(key=lambda event: event.start_ns)
    # Other threads finish some kernels, which then last until the next event.
    for event, following in itertools.pairwise(events):
        if event.name in kernels:
            ms[event.name] += max(event.duration_ns, following.start_ns - event.start_ns) / 1e6
            counts[event.name] += 1
    return ms, counts


def main(
    names: Annotated[list[str], typer.Argument(help="Programs or groups.")],
    plain: Annotated[bool, typer.Option(help="Under `jit`, not `accelerate`.")] = False,
    rows: Annotated[int, typer.Option(help="How many kernels to list.")] = 12,
) -> None:
    for members in suite.chosen(names).values():
        for name, program in members.items():
            print(f"\n{name}: ", end="")
            with suite.loaded(program) as (function, args, _):
                show(jax.jit(function) if plain else jaxops.accelerate(function), args, rows)


if __name__ == "__main__":
    typer.run(main)
