"""Measure what `accelerate` chooses by: `python -m benchmarks.calibrate [OP ...] [--record]`.

For each primitive and dtype it measures the errors of JAX's op and of each of our kernels, and
times them from the largest size down, until ours stops winning. Run it on an idle machine, once for
each JAX version, and again for an op whenever its kernel changes. On a second CPU, `--confirm`
strikes out the wins that do not hold there.
"""

import copy
import dataclasses
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import typer
from jax import lax

from benchmarks import factorisations
from benchmarks.timing import race
from jaxops.core import dtypes
from jaxops.jaxpr.primitives import facts
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import errors, identical, quietly, ulps
from jaxops.opinfo.info import OpInfo
from jaxops.tools.accelerate import measured
from jaxops.tools.accelerate.candidates import CANDIDATES, FEW
from jaxops.tools.accelerate.rules.kernels import kernel

Function = Callable[..., Any]
Shape = tuple[int, ...]

FILE = measured.FOLDER / f"{jax.__version__}.json"
TIERS = (None, 0.5, 1, 4)
SIZES = {
    "flat": (2**20, 2**18, 2**16, 2**14),
    measured.IN_LOOP: (2**13, 2**10),
    measured.SUMMED: (2**20,),
    **dict.fromkeys(
        measured.SIDES, (2**10,)
    ),  # LAPACK's cost is for each matrix, so more gain more
    **dict.fromkeys(map(measured.looped, measured.SIDES), (2**8, 2**6)),
}
AXIS_SIZES = (2**19, 2**16, 2**14)
LEAST_GAIN = 0.005  # ms a call. Less does not repay the time that a kernel takes to compile
BEYOND_DOUBT = 5  # a speed-up that another CPU does not undo
MARGIN_TO_CONFIRM = 1.1

LAYOUTS: dict[str, Callable[[int], tuple[Shape, int]]] = {
    "long rows": lambda n: ((n,), 0),
    "medium rows": lambda n: ((n // measured.MEDIUM, measured.MEDIUM), 1),
    "short rows": lambda n: ((n // measured.SHORT, measured.SHORT), 1),
    "long columns": lambda n: ((n // 4, 4), 0),
    "medium columns": lambda n: ((measured.MEDIUM, n // measured.MEDIUM), 0),
    "short columns": lambda n: ((measured.SHORT, n // measured.SHORT), 0),
}


@dataclasses.dataclass(frozen=True)
class Case:
    """One primitive, in one dtype."""

    name: str
    dtype: str
    call: Function
    """It binds the primitive to the operands, and takes the keyword `axis` if there is one."""
    operands: Callable[[Shape], list[Any]]
    info: OpInfo | None = None
    """That of an elementwise op."""
    reference: Function | None = None
    """For a scan that rounds, the same along the last axis in NumPy."""
    along_axis: bool = False
    of_matrices: bool = False
    residual: Function | None = None
    """For a factorisation, `residual(*results, *operands)` is the test ratio of each matrix."""


def ours(function: Function, max_ulp: float | None) -> Function:
    """`function`, which binds a candidate to its first operands, with our kernel for that."""

    def replaced(*operands: Any) -> Any:
        eqns = jax.make_jaxpr(function)(*operands).eqns
        eqn = next(e for e in eqns if e.primitive.name in CANDIDATES)
        return kernel(eqn.primitive.name, max_ulp, *operands[: len(eqn.invars)], **eqn.params)

    return replaced


def elementwise_cases() -> Iterator[Case]:
    for name, candidate in CANDIDATES.items():
        elementwise = name in facts()["elementwise"] and hasattr(lax, f"{name}_p")
        for dtype in dtypes.FLOATS if elementwise else ():
            info = INFOS[candidate.op]
            operands = partial(samples.ordinary_operands, info, dtype)
            yield Case(candidate.op, dtype, getattr(lax, name), operands, info)


def other_cases() -> Iterator[Case]:
    def top_k(x: Any, axis: int, k: Callable[[int], int]) -> Any:
        return lax.top_k(x, min(k(x.shape[axis]), x.shape[axis]), axis=axis)

    def sort(*operands: Any, axis: int, keys: int = 1) -> Any:
        return lax.sort(operands, axis, num_keys=keys)

    def draw(dtype: str, count: int, low: float, high: float, shape: Shape) -> list[Any]:
        rng = np.random.default_rng(0)
        scale = 1 if dtype in dtypes.FLOATS else 2**20
        return [(rng.uniform(low, high, shape) * scale).astype(dtype) for _ in range(count)]

    floats, usual = ("float32", "float64"), ("float32", "float64", "int32")
    table: list[tuple[str, Function, Sequence[str], int, tuple[float, float], Any]] = [
        ("sort", sort, (*usual, "int64"), 1, (-1, 1), None),
        ("sort with payload", sort, usual, 2, (-1, 1), None),
        ("sort by two keys", partial(sort, keys=2), ("float32",), 2, (-1, 1), None),
        ("top_k", partial(top_k, k=lambda n: min(FEW, n // 4)), usual, 1, (-1, 1), None),
        ("top_k of many", partial(top_k, k=lambda n: n // 2), floats, 1, (-1, 1), None),
        ("argmax", partial(lax.argmax, index_dtype=np.int32), usual, 1, (-1, 1), None),
        ("cummax", lax.cummax, floats, 1, (-1, 1), None),
        ("cumsum", lax.cumsum, floats, 1, (0, 1), np.add),
        ("cumsum", lax.cumsum, ("int32", "int64"), 1, (-1, 1), None),
        ("cumprod", lax.cumprod, floats, 1, (0.999, 1.001), np.multiply),
        ("logcumsumexp", lax.cumlogsumexp, floats, 1, (1, 10), np.logaddexp),
    ]
    for name, call, takes, count, limits, ufunc in table:
        for dtype in takes:
            operands = partial(draw, dtype, count, *limits)
            reference = ufunc and ufunc.accumulate
            yield Case(name, dtype, call, operands, reference=reference, along_axis=True)


def matrix_cases() -> Iterator[Case]:
    for name, (call, draw, residual) in factorisations.CASES.items():
        for dtype in ("float32", "float64"):
            operands = partial(draw, dtype)
            yield Case(name, dtype, call, operands, of_matrices=True, residual=residual)


def elementwise_errors(info: OpInfo, dtype: str, functions: Sequence[Function]) -> list[Any]:
    """The `measured.Errors` of each. An exact reference is slow, so float64 gets few samples."""
    count = 2**9 if dtypes.is_wide(dtype) else 2**15
    operands = samples.operands(info, dtype, count)
    with quietly():
        result = info.reference(*(x.astype(np.float64) for x in operands)).astype(dtype)
        tiny = jnp.finfo(dtype).tiny
        normal = np.all([np.isfinite(x) & (abs(x) >= tiny) for x in (*operands, result)], axis=0)
    found: dict[bytes, Any] = {}
    results = [np.asarray(jax.tree.leaves(f(*operands))[0]) for f in compiled(functions, operands)]
    for actual in results:
        if actual.tobytes() not in found:
            error = errors(info, operands, actual)
            ordinary = error[-count:][normal[-count:]]
            found[actual.tobytes()] = [ordinary.max(), error[normal].max(), error.max()]
    return [found[actual.tobytes()] for actual in results]


def other_errors(case: Case, functions: Sequence[Function], operands: list[Any]) -> list[Any]:
    """A scan that rounds is held to extended precision, and an exact op to JAX's result.

    A test ratio is rounded up to whole epsilons: to round the exact factors can give nearly one.
    """
    results = [list(map(np.asarray, jax.tree.leaves(f(*operands)))) for f in functions]
    if case.residual:
        ratios = (case.residual(*(x.astype(np.longdouble) for x in r + operands)) for r in results)
        return [[math.ceil(ratio.max() / np.finfo(case.dtype).eps)] * 3 for ratio in ratios]
    if case.reference:
        exact = case.reference(operands[0].astype(np.longdouble))
        return [[ulps(result[0], exact).max()] * 3 for result in results]
    same = (all(identical(*p).all() for p in zip(r, results[0], strict=True)) for r in results)
    return [[0 if each else math.inf] * 3 for each in same]


def compiled(functions: Sequence[Function], operands: Any) -> list[Function]:
    programs = [jax.jit(f).lower(*operands) for f in functions]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda program: program.compile(), programs))


def speedups(functions: Sequence[Function], operands: Any) -> list[float]:
    """The first function's time over that of each other. A gain too small to count gives 1."""
    arrays = list(map(jnp.asarray, operands))
    theirs, *calls = (partial(f, *arrays) for f in compiled(functions, arrays))
    rivals: dict[str, Function] = {str(i): call for i, call in enumerate(calls)}
    start = time.perf_counter()
    jax.block_until_ready(theirs())
    once = 1000 * (time.perf_counter() - start)
    slow = once > 60  # one call is long enough to time, and a race would take seconds
    times = race(rivals if slow else rivals | {"jax": theirs}, 1 if slow else 5, 0.005)
    base = times.pop("jax", once)
    return [1 if 0 < base - ms < LEAST_GAIN else base / ms for ms in times.values()]


def arranged(case: Case, layout: str, size: int) -> tuple[Function, list[Any]]:
    if case.of_matrices:
        return case.call, case.operands((size, *[int(layout.split()[0])] * 2))
    if not case.along_axis:
        return case.call, case.operands((size,))
    shape, axis = LAYOUTS[layout](size)
    return partial(case.call, axis=axis), case.operands(shape)


def distinct_tiers(case: Case) -> list[float | None]:
    """Those whose kernels differ."""
    if case.info is None:
        return [None]
    operands = case.operands((16,))
    seen: dict[str, float | None] = {}
    for tier in TIERS:
        seen.setdefault(jax.jit(ours(case.call, tier)).lower(*operands).as_text(), tier)
    return list(seen.values())


def measure(case: Case) -> dict[str, Any]:
    """A row of the stored table, which `measured.parse` reads."""
    if case.info and dtypes.is_half(np.dtype(case.dtype)):  # `accelerate` goes by float32's speed
        (theirs,) = elementwise_errors(case.info, case.dtype, [case.call])
        return {"jax": theirs, "bound": case.info.bound(case.dtype), "tiers": []}
    bounds = distinct_tiers(case)
    sample = ("4 x 4", 2**9) if case.of_matrices else ("long rows", AXIS_SIZES[-1])
    call, operands = arranged(case, *sample)
    functions = [call, *(ours(call, bound) for bound in bounds)]
    if case.info:
        theirs, *found = elementwise_errors(case.info, case.dtype, functions)
    else:
        theirs, *found = other_errors(case, compiled(functions, operands), operands)
    tiers: list[Any] = [
        {"max_ulp": bound, "errors": error, "speedups": {}, "wins": []}
        for bound, error in zip(bounds, found, strict=True)
    ]
    # Correct rounding is slower than the default, so it matters only where that is not enough.
    needless = 0.5 if measured.Errors(*found[0]).no_worse_than(theirs) else math.inf
    timed = [tier for tier in tiers if tier["max_ulp"] != needless]
    for layout in measured.SIDES if case.of_matrices else LAYOUTS if case.along_axis else ["flat"]:
        time_layout(case, layout, timed)
        if layout == "medium rows" and not any(tier["wins"] for tier in timed):
            break  # these two are where our kernels do best
    if winners := [tier for tier in tiers if "flat" in tier["wins"]]:
        time_layout(case, measured.IN_LOOP, winners)
        time_layout(case, measured.SUMMED, winners)
    for layout in measured.SIDES:
        time_layout(case, measured.looped(layout), [t for t in tiers if layout in t["wins"]])
    bound = case.info.bound(case.dtype) if case.info else math.inf
    if case.info and (case.info.group, case.info.arity, case.dtype) == ("core", 1, "float32"):
        bound = max(0.5, round(min(error[2] for error in found), 3))  # correctly rounded on request
    return {"jax": theirs, "bound": bound, "tiers": tiers}


def ratios(case: Case, layout: str, size: int, tiers: list[Any]) -> Iterator[tuple[Any, float]]:
    """The speed-up of each of these rows' kernels."""
    call, operands = arranged(case, layout, size)
    functions = [call, *(ours(call, tier["max_ulp"]) for tier in tiers)]
    if layout.endswith(measured.IN_LOOP):
        functions = [partial(looped, function) for function in functions]
        operands = [np.stack([x] * (2**18 // operands[-1].size)) for x in operands]
    elif layout == measured.SUMMED:
        functions = [partial(summed, function) for function in functions]
    return zip(tiers, speedups(functions, operands) if tiers else (), strict=True)


def looped(function: Function, *operands: Any) -> Any:
    return lax.map(lambda each: function(*each), operands)


def summed(function: Function, *operands: Any) -> Any:
    return jax.tree.map(jnp.sum, function(*operands))


def time_layout(case: Case, layout: str, tiers: list[Any]) -> None:
    """Add a layout's figures to the rows of these tiers."""
    for size in SIZES.get(layout, AXIS_SIZES):
        found = list(ratios(case, layout, size, tiers))
        for tier, ratio in found:
            if layout not in tier["speedups"] and ratio >= measured.MARGIN:
                tier["wins"].append(layout)
            tier["speedups"].setdefault(layout, {})[str(size)] = ratio
        tiers = [tier for tier, ratio in found if ratio >= measured.MARGIN]


def confirmed(case: Case, row: Any) -> Any:
    """The row without the wins that do not hold on this CPU."""
    row = copy.deepcopy(row)
    for layout in sorted({layout for tier in row["tiers"] for layout in tier["wins"]}):
        winners = [tier for tier in row["tiers"] if layout in tier["wins"]]
        size = max(map(int, winners[0]["speedups"][layout]))
        doubtful = [t for t in winners if t["speedups"][layout][str(size)] < BEYOND_DOUBT]
        for tier, ratio in ratios(case, layout, size, doubtful):
            if ratio < MARGIN_TO_CONFIRM:
                tier["wins"].remove(layout)
    return row


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: rounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    if value is None or isinstance(value, str):
        return value
    return float(f"{value:.3g}") if value < 1e30 else "inf"


def load() -> dict[str, Any]:
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def save(case: str, row: Any) -> None:
    rows = load() | {case: row}
    lines = (f'"{name}": {json.dumps(rows[name])}' for name in sorted(rows))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def show(name: str, row: Any) -> None:
    print(f"{name}: JAX's errors {row['jax']}")
    for tier in row["tiers"]:
        speeds = (
            f"{layout}{'' if layout in tier['wins'] else ' (lost)'} {[*by_size.values()]}"
            for layout, by_size in tier["speedups"].items()
        )
        print(f"  max_ulp={tier['max_ulp']}: {tier['errors']}", *speeds, sep="; ", flush=True)


def main(
    ops: Annotated[list[str] | None, typer.Argument(help="All, if left out.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="Repeatable.")] = None,
    record: Annotated[bool, typer.Option(help="Keep the figures in the package.")] = False,
    confirm: Annotated[bool, typer.Option(help="Only time the recorded wins again.")] = False,
) -> None:
    cases = [*elementwise_cases(), *other_cases(), *matrix_cases()]
    if unknown := set(ops or ()) - {case.name.split()[0] for case in cases}:
        raise typer.BadParameter(f"accelerate does not measure {', '.join(sorted(unknown))}")
    recorded = load()
    for case in cases:
        if (ops and case.name.split()[0] not in ops) or (dtype and case.dtype not in dtype):
            continue
        name = f"{case.name} {case.dtype}"
        if confirm and name not in recorded:
            continue
        with jax.enable_x64(dtypes.is_wide(case.dtype)):
            row = confirmed(case, recorded[name]) if confirm else rounded(measure(case))
        if not confirm or row != recorded[name]:
            show(name, row)
        if record:
            save(name, row)
        jax.clear_caches()


if __name__ == "__main__":
    typer.run(main)
