"""Each target for speed, beside what `benchmarks/results.json` has measured."""

from collections.abc import Iterator

from scripts.markdown import table
from scripts.timings import PEERS, RESULTS, Ratios, group_speeds, mean, slowdowns, speeds

LEVEL = 0.95

Row = tuple[str, str, str, str]


def at_least(work: str, limit: float, unit: str, found: float | Ratios) -> Row:
    return work, f"{limit:g}{unit}", *_judged(found, limit, sign=1)


def at_most(work: str, limit: float, unit: str, found: float | Ratios) -> Row:
    return work, f"at most {limit:g}{unit}", *_judged(found, limit, sign=-1)


def _judged(found: float | Ratios, limit: float, sign: int) -> tuple[str, str]:
    """What was measured, and whether it is enough. Every one of several cases has to be."""
    if not isinstance(found, dict):
        return f"{found:.2f}", "yes" if sign * found >= sign * limit else "**no**"
    worst, *_, best = sorted(found, key=lambda name: sign * found[name])
    met = sum(sign * value >= sign * limit for value in found.values())
    verdict = "yes" if met == len(found) else f"**no**: {met} of {len(found)} do"
    return f"{found[worst]:.2f} ({worst}) to {found[best]:.2f}", verdict


def _programs() -> Iterator[Row]:
    programs = speeds("headline") | speeds("unseen") | speeds("retired") | speeds("kernels")
    first = slowdowns("headline", times="first call ms")
    yield at_least("The headline suite, by geometric mean", 2, "x JAX", mean(speeds("headline")))
    yield at_least("The unseen programs, by geometric mean", 1.5, "x JAX", mean(speeds("unseen")))
    yield at_least("The kernels' suite, by geometric mean", 2.5, "x JAX", mean(speeds("kernels")))
    yield at_least("Each program of all four", LEVEL, "x JAX", programs)
    yield at_most("The headline's first calls, by geometric mean", 1.5, "x the time", mean(first))
    yield at_most("Each of those", 3, "x the time", first)
    yield at_most("The memory of each", 2, "x JAX's", slowdowns("headline", times="MB"))
    matrices = mean(speeds("kernels", "kalman", "mixture", "stresses"))
    yield at_least("The three programs on small matrices, by geometric mean", 5, "x JAX", matrices)
    yield at_most(
        "Eager programs with `jaxops.numpy`", 2, "x the time", slowdowns("eager programs")
    )


def _core() -> Iterator[Row]:
    for dtype, ours, limit, peers in (
        ("float32", "jaxops", 1.2, ("jax",)),
        ("float32", "max_ulp=1", 1.4, ("jax",)),
        ("float32", "max_ulp=4", 1.25, PEERS),
        ("float64", "max_ulp=4", LEVEL, PEERS),
        ("bfloat16", "jaxops", 1.5, PEERS),
    ):
        work = f"Core {dtype}" + f", `{ours}`" * (ours != "jaxops")
        unit = "x the fastest peer" if peers == PEERS else "x JAX"
        yield at_least(work, limit, unit, mean(group_speeds("core", dtype, ours, *peers)))
    fair = {
        f"{op} {dtype}": ratio
        for dtype in ("float32", "float64")
        for op, ratio in group_speeds("core", dtype, "max_ulp=4", "jax").items()
        if RESULTS["2^20"][f"{op} {dtype}"]["ulp"]["jax"] <= 4
    }
    yield at_least("Each op at `max_ulp=4`, where JAX is within 4 ULP", 0.9, "x JAX", fair)


def _along_axes() -> Iterator[Row]:
    yield at_least("`logcumsumexp`", 20, "x JAX", speeds("axes", "logcumsumexp"))
    sorts = speeds("axes", "sort", "argsort", "sort_key_val")
    yield at_least("Sorts, with payloads and batches", 8, "x JAX", sorts)
    yield at_least("`max`, `min`, `top_k`", LEVEL, "x JAX", speeds("axes", "max", "min", "top_k"))


def _families() -> Iterator[Row]:
    solvers = ("cholesky", "solve", "solve_triangular", "inv", "det", "slogdet")
    yield at_least("Small solvers and determinants", 15, "x JAX", speeds("linalg", *solvers))
    yield at_least("Small `qr`, `eigh`, `svd`", 5, "x JAX", speeds("linalg", "qr", "eigh", "svd"))
    yield at_most("Products, distances and FFTs", 1.3, "x the time", slowdowns("products"))
    yield at_least("`cdist`", 1, "x SciPy", speeds("products", "cdist", peer="scipy"))
    order = ("median", "quantile", "percentile", "nanmedian", "nanquantile", "nanpercentile")
    yield at_least("Order statistics", 10, "x JAX", speeds("2^20", *order, "partition"))
    yield at_least("`median`", LEVEL, "x NumPy", mean(speeds("2^20", "median", peer="numpy")))
    yield at_least("`cbrt`", 10, "x JAX", speeds("2^20", "cbrt"))
    numerics = (
        *("hypot", "exp2", "copysign", "nextafter", "ldexp", "frexp", "imag", "logical_xor"),
        *("count_nonzero", "cumulative_sum", "cumulative_prod", "logspace"),
    )
    work = "`hypot`, `exp2` and ten more of the array API's"
    yield at_most(work, 2, "x the time", slowdowns("2^20", *numerics))
    special = ("dawsn", "expi", "fresnel", "spence", "zeta", "erfinv")
    work = ", ".join(f"`{name}`" for name in special)
    yield at_most(work, 2, "x the time", slowdowns("2^20", *special))
    yield at_least("The same", 1, "x SciPy", speeds("2^20", *special, peer="numpy"))
    draws = {
        f"{name}, beside {title}": ratio
        for peer, title in (("jax", "JAX"), ("numpy", "NumPy"))
        for name, ratio in speeds("random", "uniform", "normal", peer=peer).items()
    }
    yield at_least("Uniform and normal draws", 1, "x JAX and NumPy", draws)


def _latency() -> Iterator[Row]:
    for work, limit, section in (
        ("`pow` with a constant exponent", 1.3, "powers"),
        ("Core ops on scalars and 4 elements in a `scan`", 1.5, "scan"),
        ("Small `logsumexp` and `lgamma` gradients in a `scan`", 1.5, "gradients"),
        ("The gradient of `x = tanh(x * 1.1 + .1)`, unrolled", 4, "unrolled"),
    ):
        yield at_most(work, limit, "x the time", slowdowns(section))
    ms = {name: row["ms"]["jaxops"] for name, row in RESULTS["unrolled"].items()}
    growth = {
        dtype: (ms[f"tanh {dtype}, 100 deep"] / 100) / (ms[f"tanh {dtype}, 40 deep"] / 40)
        for dtype in ("float32", "float64")
    }
    yield at_most("One step of it at depth 100, against depth 40", 1.25, "x the time", growth)
    seconds = RESULTS["compile"]["sin float64, 32 chained"]["ms"]["jaxops"] / 1000
    yield at_most("Compiling 32 chained float64 `sin`", 0.5, " s", seconds)


def targets() -> str:
    rows = (*_programs(), *_core(), *_along_axes(), *_families(), *_latency())
    return table(["work", "target", "measured, worst to best", "met"], rows)
