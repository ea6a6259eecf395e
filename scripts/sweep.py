"""Measure a unary op on every float32 input, under each bound: `python -m scripts.sweep tan`.

The reference is the op's own, from NumPy or SciPy, in float64. Where that is too near the midpoint
of two float32s to tell them apart, mpmath decides. The nearest of those go into the kernels' table
of hard cases, and the worst inputs into `tests/sweeps.json`, which the tests replay and the manual
quotes.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer
from jax import Array
from mpmath import mp
from rich.progress import track

import jaxops
from jaxops.kernels.fp.bits import from_bits, to_bits
from jaxops.kernels.fp.conversions import widen
from jaxops.kernels.math import hard_cases
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import quietly, ulps
from jaxops.opinfo.info import OpInfo

RESULTS = Path(__file__).parents[1] / "tests" / "sweeps.json"
BLOCK = 1 << 20
SIGN = 1 << 31
SAMPLE = np.linspace(0, BLOCK - 1, 1000).astype(int)
BOUNDS = (None, 0.5, 1, 2, 3, 4)
CLOSE = 2.0**-23  # from a midpoint, in last places of float32: 64 of float64
HARD = 2.0**-27  # 4 of float64, which is twice the error of any float64 kernel
OVERFLOWS = 2.0**128 - 2.0**103


def kernels(op: OpInfo) -> dict[float | None, Callable[[Array], Array]]:
    """The op under the default, and under each bound that gives it another kernel."""
    distinct: dict[str, Any] = {}
    for bound in BOUNDS:
        kernel = jaxops.accuracy(bound)(lambda x: op.function(x))
        distinct.setdefault(jax.jit(kernel).lower(inputs(np.uint32(0))).as_text(), (bound, kernel))
    return dict(distinct.values())


@jax.jit
def inputs(start: np.uint32) -> Array:
    return (jnp.arange(BLOCK, dtype=np.uint32) + start).view(np.float32)


def reference(op: OpInfo, x: np.ndarray) -> np.ndarray:
    with quietly():
        return op.reference(x.astype(np.float64))


def blocks(op: OpInfo) -> Iterator[tuple[int, Array, Array]]:
    """The first pattern, the inputs and the reference of each block, and then of its negative.

    The reference takes much of the time. So where a sample of a block shows that it is constant,
    odd or even, it is not computed in full. A wrong guess would show as an error.
    """
    for first in track(range(0, SIGN, BLOCK), op.name, transient=True):
        mirrored = np.empty(0)
        for start in (first, first + SIGN):
            x = inputs(np.uint32(start))
            sample = reference(op, np.asarray(x)[SAMPLE])
            if _same(sample[1:], sample[:-1]):
                exact = jnp.asarray(sample[0])
            elif _same(sample, -mirrored):
                exact = -exact
            elif not _same(sample, mirrored):
                exact = jax.device_put(reference(op, np.asarray(x)))
            mirrored = sample
            yield start, x, exact


def _same(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.array_equal(a.view(np.uint32), b.view(np.uint32)))


def in_last_places(value: Array, exact: Array) -> Array:
    exponent = jnp.clip(to_bits(abs(exact)) >> 52, 1023 - 126, 1023 + 127)
    return value * from_bits(2046 + 23 - exponent << 52, jnp.float64)


def is_close_call(exact: Array) -> Array:
    places = in_last_places(exact, exact)
    return (abs(places - jnp.floor(places) - 0.5) < CLOSE) & (abs(exact) < 2.0**128)


@jax.jit
@jax.jit
def worst_error(actual: Array, exact: Array) -> Array:
    """`errors.ulps` at its greatest, and many times as fast."""
    got = widen(actual)
    error = in_last_places(abs(got - exact), exact)
    error = jnp.where((got == 0) & (jnp.signbit(got) != jnp.signbit(exact)), np.inf, error)
    error = jnp.where(abs(exact) >= OVERFLOWS, jnp.where(got * exact == np.inf, 0, np.inf), error)
    error = jnp.where(jnp.isnan(got) & jnp.isnan(exact), 0, error)
    return jnp.where(jnp.isnan(error), np.inf, error).max()


def settle(op: OpInfo, x: float) -> tuple[float, float]:
    """The correctly rounded result, and how far the exact one is from a midpoint."""
    with mp.workprec(200):
        exact = op.exact(mp, mp.mpf(x))  # type: ignore[misc]
        unit = mp.ldexp(1, max(mp.frexp(exact)[1] - 24, -149))
        return float(mp.nint(exact / unit) * unit), float(abs(mp.frac(exact / unit) - 0.5))


def sweep(op: OpInfo) -> tuple[dict[str, Any], np.ndarray]:
    """The worst error and input of each kernel, and the close calls."""
    compiled = {bound: jax.jit(kernel) for bound, kernel in kernels(op).items()}
    worst, close, find_close = dict.fromkeys(compiled, (0.0, 0)), [], jax.jit(is_close_call)
    for start, x, exact in blocks(op):
        last = None
        for bound, f in compiled.items():
            actual = f(x)
            if last is None or not _same(last, np.asarray(actual)):  # in most blocks they agree
                last, greatest = np.asarray(actual), float(worst_error(actual, exact))
            worst[bound] = max(worst[bound], (greatest, start))
        close.append(np.asarray(x)[np.asarray(find_close(exact))].ravel())
    rows = {}
    for bound, (greatest, start) in worst.items():
        block = np.asarray(inputs(np.uint32(start)))
        error = ulps(np.asarray(compiled[bound](block)), reference(op, block))
        row = {"max_ulp": greatest, "input": float(block[error.argmax()]).hex()}
        rows[str(bound or "default")] = row
    return rows, np.sort(np.concatenate(close).view(np.uint32)).view(np.float32)


def rounds_correctly(op: OpInfo, close: np.ndarray) -> bool:
    """Whether it does at the close calls, once the hardest are in the table."""
    right, distance = np.reshape([settle(op, x) for x in close.tolist()], (-1, 2)).T
    with quietly():
        pairs = np.stack([close, right.astype(np.float32)], 1).view(np.uint32)
    hard_cases.HARD_CASES[op.name] = tuple(map(tuple, pairs[distance < HARD].tolist()))
    jax.clear_caches()
    with jaxops.accuracy(0.5):
        return bool((np.asarray(op.function(close)).view(np.uint32) == pairs[:, 1]).all())


def write_hard_cases() -> None:
    lines = []
    for name, cases in sorted(hard_cases.HARD_CASES.items()):
        pairs = [f"(0x{x:08X}, 0x{y:08X})," for x, y in cases]
        rows = (f"        {' '.join(pairs[i : i + 3])}\n" for i in range(0, len(pairs), 3))
        lines += [f'    "{name}": (\n{"".join(rows)}    ),\n'] if cases else []
    file = Path(hard_cases.__file__)
    head, opening, _ = file.read_text().partition("= {")
    file.write_text(f"{head}{opening}\n{''.join(lines)}}}\n")


def main(
    ops: Annotated[list[str], typer.Argument(help="The ops to sweep.")],
    save: Annotated[bool, typer.Option(help="Record the results and the hard cases.")] = True,
) -> None:
    if unfit := [n for n in ops if n not in INFOS or INFOS[n].arity != 1 or not INFOS[n].group]:
        raise typer.BadParameter(f"not a unary transcendental op: {', '.join(unfit)}")
    jax.config.update("jax_enable_x64", True)
    missed = False
    for op in map(INFOS.__getitem__, ops):
        rows, close = sweep(op)
        kept = op.group != "core" or rounds_correctly(op, close)
        for bound, row in rows.items():
            limit = op.bound(np.float32) if bound == "default" else float(bound)
            kept &= row["max_ulp"] <= limit + CLOSE
            row["max_ulp"] = round(row["max_ulp"], 4)
        print(op.name, "keeps" if kept else "MISSES", "its bounds:", rows, flush=True)
        missed |= not kept
        if save:
            found = {"bounds": rows, "close_calls": close.size, "jax": jax.__version__}
            known = json.loads(RESULTS.read_text()) | {op.name: found}
            RESULTS.write_text(json.dumps(known, indent=2, sort_keys=True) + "\n")
            write_hard_cases()
    raise typer.Exit(int(missed))


if __name__ == "__main__":
    typer.run(main)
