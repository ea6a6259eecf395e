"""Errors of `jax.scipy.special` and of ours, against mpmath: `python -m benchmarks.special`.

A cell is the largest error in ULP over random points of the domain and its tails, and after a
slash the share of points that are off by more than 1,000 ULP. A point counts where the exact value
is a normal number. Near a root only the absolute error can be small, so a function with roots is
measured in ULP of at least 1.
"""

import contextlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import scipy.special
import typer
from mpmath import mp
from mpmath.libmp import NoConvergence

import jaxops.scipy.special
from benchmarks.timing import compile_cold, race
from jaxops.core.registry import NAMES
from jaxops.opinfo.elementwise import distributions as exact
from jaxops.opinfo.elementwise.special import exact_erfinv, exact_ndtri
from jaxops.opinfo.elementwise.zeta import hurwitz
from jaxops.opinfo.errors import quietly, ulps
from scripts.markdown import table

Draw = Callable[[np.random.Generator, int], Any]


def even(low: float, high: float) -> Draw:
    return lambda rng, n: rng.uniform(low, high, n)


def decades(low: float, high: float, sign: int = 1) -> Draw:
    return lambda rng, n: sign * 10 ** rng.uniform(low, high, n)


def whole(low: int, high: int) -> Draw:
    return lambda rng, n: rng.integers(low, high + 1, n)


def mixed(*draws: Draw) -> Draw:
    return lambda rng, n: np.choose(rng.integers(len(draws), size=n), [d(rng, n) for d in draws])


def each(*draws: Draw) -> Draw:
    return lambda rng, n: [draw(rng, n) for draw in draws]


SIZE = mixed(even(0, 10), decades(-30, 30), decades(-3, 3))
REAL = mixed(even(-6, 6), even(-40, 40), decades(-30, 6), decades(-30, 6, -1))
SHAPE = mixed(even(0, 20), decades(-2, 3), decades(-8, 8))
CHANCE = mixed(even(0, 1), decades(-37, 0), lambda rng, n: 1 - decades(-7, 0)(rng, n))
GAMMA = mixed(even(-30, 30), even(0, 170), decades(-30, 0))


def gamma_points(rng: np.random.Generator, n: int) -> list[np.ndarray]:
    """From the centre of each distribution to where its tails underflow."""
    a, scores = SHAPE(rng, n), mixed(even(-3, 3), even(-38, 38))(rng, n)
    x = a + scores * np.sqrt(a + 1)
    return [a, np.where((x > 0) & (rng.random(n) < 0.8), x, SIZE(rng, n))]


def beta_points(rng: np.random.Generator, n: int) -> list[np.ndarray]:
    a, b, scores = SHAPE(rng, n), SHAPE(rng, n), mixed(even(-3, 3), even(-38, 38))(rng, n)
    x = (a + scores * np.sqrt((a + 1) * (b + 1) / (a + b + 2))) / (a + b)
    return [a, b, np.where((x > 0) & (x < 1) & (rng.random(n) < 0.8), x, CHANCE(rng, n))]


def of_quantile(rng: np.random.Generator, n: int) -> np.ndarray:
    return mixed(even(0, 1), decades(-30, 0))(rng, n)


def inverse(name: str, forward: Callable[..., Any]) -> Callable[..., Any]:
    """The root of `forward(*parameters, x) = y` beside SciPy's."""

    def solve(*point: Any) -> Any:
        *parameters, y = point
        start = mp.mpf(float(getattr(scipy.special, name)(*map(float, point))))
        if not 1e-300 < abs(start) < mp.inf or start == 1:
            return mp.nan
        starts = start, start * (1 - mp.ldexp(1, -45))
        return mp.findroot(lambda x: forward(*parameters, x) / y - 1, starts, tol=2**-200)

    return solve


def ndtr(x: Any) -> Any:
    return mp.ncdf(min(max(x, -50), 50))  # 0 or 1 in float64, and mpmath overflows for a huge `x`


def log_ndtr(x: Any) -> Any:
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-ndtr(-x))


def owens_t(h: Any, a: Any) -> Any:
    def integrand(t: Any) -> Any:
        return mp.exp(-((h * t) ** 2) / 2) / (1 + t * t)

    total = mp.quad(integrand, [0, a / 8, a], method="gauss-legendre", maxdegree=4)
    return total * mp.exp(-h * h / 2) / (2 * mp.pi)


def on_mp(function: Callable[..., Any], part: int | None = None) -> Callable[..., Any]:
    return lambda *xs: function(mp, *xs) if part is None else function(mp, *xs)[part]


class Case(NamedTuple):
    exact: Callable[..., Any]
    points: Draw
    has_roots: bool = False
    call: Callable[..., Any] = lambda f, *xs: f(*xs)
    """How to get one real array from the function."""


def bessel(function: Callable[..., Any], has_roots: bool = False) -> Case:
    """Of order 3, since JAX compiles each order apart."""
    return Case(lambda x: function(3, x), each(ARGUMENT), has_roots, lambda f, x: f(3, x))


P, Q, BETAINC = on_mp(exact.gamma_tails, 0), on_mp(exact.gamma_tails, 1), on_mp(exact.beta_tails, 0)
MODERATE, ORDER = mixed(even(0, 20), decades(-2, 3)), whole(0, 12)
ARGUMENT = mixed(even(0, 80), decades(-6, 1))
# With these, the cases are all the functions of JAX 0.12.2 that are not deprecated.
UNMEASURED = ("bernoulli", "log_softmax", "logsumexp", "softmax", "sph_harm_y")
CASES = {
    "beta": Case(mp.beta, each(SHAPE, SHAPE)),
    "betainc": Case(BETAINC, beta_points),
    "betaincinv": Case(inverse("betaincinv", BETAINC), each(MODERATE, MODERATE, of_quantile)),
    "betaln": Case(on_mp(exact.exact_betaln), each(SHAPE, SHAPE), True),
    "boxcox": Case(lambda x, k: mp.powm1(x, k) / k, each(SIZE, even(-2, 2))),
    "boxcox1p": Case(lambda x, k: mp.expm1(k * mp.log1p(x)) / k, each(SIZE, even(-2, 2))),
    "comb": Case(mp.binomial, each(even(50, 1000), even(0, 50))),
    "cosm1": Case(lambda x: -2 * mp.sin(x / 2) ** 2, each(REAL)),
    "dawsn": Case(lambda x: x * mp.hyp1f1(1, 1.5, -x * x), each(REAL)),
    "digamma": Case(mp.digamma, each(GAMMA), True),
    "entr": Case(lambda x: -x * mp.log(x), each(SIZE)),
    "erf": Case(mp.erf, each(REAL)),
    "erfc": Case(mp.erfc, each(REAL)),
    "erfcinv": Case(lambda y: -exact_ndtri(mp, y / 2) / mp.sqrt(2), each(CHANCE)),
    "erfcx": Case(lambda x: mp.exp(x * x) * mp.erfc(x), each(REAL)),
    "erfinv": Case(on_mp(exact_erfinv), each(CHANCE)),
    "exp1": Case(mp.e1, each(ARGUMENT)),
    "expi": Case(mp.ei, each(mixed(even(-80, 80), decades(-30, 1)))),
    "expit": Case(mp.sigmoid, each(REAL)),
    "expn": Case(mp.expint, each(ORDER, ARGUMENT)),
    "factorial": Case(mp.factorial, each(even(0, 170))),
    "fresnel": Case(mp.fresnels, each(REAL), call=lambda f, x: f(x)[0]),
    "gamma": Case(mp.gamma, each(GAMMA)),
    "gammainc": Case(P, gamma_points),
    "gammaincc": Case(Q, gamma_points),
    "gammainccinv": Case(inverse("gammainccinv", Q), each(MODERATE, of_quantile)),
    "gammaincinv": Case(inverse("gammaincinv", P), each(MODERATE, of_quantile)),
    "gammaln": Case(lambda x: mp.re(mp.loggamma(x)), each(mixed(GAMMA, SIZE)), True),
    "gammasgn": Case(lambda x: mp.sign(mp.gamma(x)), each(GAMMA)),
    "hyp1f1": Case(mp.hyp1f1, each(even(0, 30), even(0, 30), even(-100, 100))),
    "hyp2f1": Case(mp.hyp2f1, each(even(0, 10), even(0, 10), even(0, 10), even(-1, 1))),
    "i0": Case(lambda x: mp.besseli(0, x), each(REAL)),
    "i0e": Case(lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), each(REAL)),
    "i1": Case(lambda x: mp.besseli(1, x), each(REAL)),
    "i1e": Case(lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), each(REAL)),
    "iv": bessel(mp.besseli),
    "jn": bessel(mp.besselj, True),
    "kl_div": Case(lambda p, q: p * mp.log(p / q) - p + q, each(SIZE, SIZE)),
    "kn": bessel(mp.besselk),
    "log_ndtr": Case(log_ndtr, each(REAL)),
    "loggamma": Case(mp.loggamma, each(SIZE), True),
    "logit": Case(lambda p: mp.log(p / (1 - p)), each(CHANCE)),
    "multigammaln": Case(
        lambda a: mp.log(mp.pi) / 2 + mp.loggamma(a) + mp.loggamma(a - 0.5),
        each(decades(0, 8)),
        True,
        lambda f, a: f(a, 2),
    ),
    "ndtr": Case(ndtr, each(REAL)),
    "ndtri": Case(on_mp(exact_ndtri), each(CHANCE)),
    "ndtri_exp": Case(inverse("ndtri_exp", log_ndtr), each(decades(-9, 6, -1))),
    "owens_t": Case(owens_t, each(even(-12, 12), even(-3, 3))),
    "poch": Case(mp.rf, each(SHAPE, even(0, 10))),
    "polygamma": Case(mp.psi, each(whole(1, 6), SHAPE)),
    "rel_entr": Case(lambda p, q: p * mp.log(p / q), each(SIZE, SIZE)),
    "sici": Case(mp.si, each(REAL), call=lambda f, x: f(x)[0]),
    "spence": Case(lambda x: mp.re(mp.polylog(2, 1 - x)), each(mixed(even(3, 99), even(0.3, 1.7)))),
    "wofz": Case(lambda x: mp.exp(-x * x), each(REAL), call=lambda f, x: f(x + 0j).real),
    "xlog1py": Case(lambda x, y: x * mp.log1p(y), each(REAL, SIZE)),
    "xlogy": Case(lambda x, y: x * mp.log(y), each(REAL, SIZE)),
    "yn": bessel(mp.bessely, True),
    "zeta": Case(on_mp(hurwitz), each(even(1, 30), SHAPE)),
}


def references(function: Callable[..., Any], xs: Sequence[np.ndarray]) -> np.ndarray:
    """The values, and the derivatives by each float operand. NaN where mpmath has none."""
    floats = [i for i, x in enumerate(xs) if x.dtype.kind == "f"]
    rows = np.full((1 + len(floats), xs[0].size), np.nan)
    for at, point in enumerate(zip(*(x.tolist() for x in xs), strict=True)):
        failures = (ValueError, ZeroDivisionError, TypeError, NoConvergence)
        # A parameter can be large beside the width of its distribution, or small beside another.
        extra = max(abs(int(np.frexp(x)[1])) for x in point)
        with mp.workprec(240 + extra), contextlib.suppress(*failures):
            given = [mp.mpf(x) if isinstance(x, float) else x for x in point]
            rows[0, at] = value = function(*given)
            for row, i in enumerate(floats, 1):
                step = mp.ldexp(given[i], -90 - extra // 2)
                change = function(*given[:i], given[i] + step, *given[i + 1 :]) - value
                if abs(change) > mp.ldexp(abs(value), -170 - extra):  # else rounding hides it
                    rows[row, at] = change / step
    return rows


def results(function: Callable[..., Any], xs: Sequence[np.ndarray]) -> list[Any]:
    """Like `references`, with None for a derivative that the function does not offer."""

    def derivative(i: int, *xs: Any) -> Any:
        def of_one(x: Any) -> Any:
            return function(*xs[:i], x, *xs[i + 1 :])

        return jax.jvp(of_one, (xs[i],), (jnp.ones_like(xs[i]),))[1]

    found = [jax.jit(function)(*xs)]
    for i in (i for i, x in enumerate(xs) if x.dtype.kind == "f"):
        try:
            found.append(jax.jit(derivative, static_argnums=0)(i, *xs))
        except (ValueError, NotImplementedError):
            found.append(None)
    return found


def cell(found: Sequence[Any], rows: np.ndarray, scale: float) -> str:
    errors = []
    for actual, row in zip(found, rows, strict=True):
        if actual is not None:
            info = np.finfo(actual.dtype)
            normal = (abs(row) >= info.tiny) & (abs(row) <= info.max)
            errors += ulps(np.asarray(actual), row, scale=scale)[normal].tolist()
    if not errors:
        return "-"
    share = np.mean(np.array(errors) > 1000)
    worst = max(errors)
    figure = f"{worst:.2g}" if worst < 10 else f"{worst:.0f}" if worst < 1000 else f"{worst:.0e}"
    return figure.replace("e+0", "e").replace("e+", "e") + (
        f" / {100 * share:.2g}%" if share else ""
    )


def error_rows(name: str, libraries: dict[str, Any], count: int, seed: int) -> list[list[str]]:
    case, rows = CASES[name], {label: [f"`{name}`", label] for label in libraries}
    drawn = case.points(np.random.default_rng(seed), count)
    for dtype in ("float32", "float64"):
        xs = [x.astype(dtype if x.dtype.kind == "f" else "int32") for x in drawn]
        expected = references(case.exact, xs)
        for label, function in libraries.items():
            with jax.enable_x64(dtype == "float64"):
                found = results(jax.tree_util.Partial(case.call, function), xs)
            rows[label] += [cell(found[s], expected[s], case.has_roots) for s in np.s_[:1, 1:]]
    return list(rows.values())


def time_rows(name: str, libraries: dict[str, Any], count: int, seed: int) -> list[list[str]]:
    """On shape parameters up to 20, since JAX's loops run as long as the slowest element needs."""
    rng, rows = np.random.default_rng(seed), {label: [f"`{name}`", label] for label in libraries}
    last = {"betainc": even(0, 1), "expit": even(-10, 10)}.get(name)
    arity = len(CASES[name].points(rng, 1))
    drawn = each(*[even(0, 20)] * (arity - 1), last or even(0, 20))(rng, count)
    for dtype in ("float32", "float64"):
        with jax.enable_x64(dtype == "float64"):
            xs = [jnp.asarray(x, dtype) for x in drawn]
            built = {label: compile_cold(f, *xs) for label, f in libraries.items()}
            ms = race({k: jax.tree_util.Partial(f, *xs) for k, (f, _) in built.items()}, rounds=3)
        for label, row in rows.items():
            row += [f"{ms[label]:.3g}", f"{built[label][1]:.0f}"]
    return list(rows.values())


def main(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    points: Annotated[int, typer.Option(min=1, help="How many for each function.")] = 200,
    seed: int = 0,
    ours: Annotated[bool, typer.Option(help="Measure our op too, where there is one.")] = True,
    times: Annotated[bool, typer.Option(help="Give times in place of errors.")] = False,
) -> None:
    kinds = ("run, ms", "compile, ms") if times else ("values", "derivatives")
    columns = [f"float{bits} {kind}" for bits in (32, 64) for kind in kinds]
    print(f"JAX {jax.__version__}", table(["function", "library", *columns], []), sep="\n\n")
    for name in names or [name for name in CASES if name in vars(jaxops.scipy.special)["__all__"]]:
        libraries = {"JAX": getattr(jax.scipy.special, name)}
        if ours and name in NAMES:
            libraries["jaxops"] = getattr(jaxops.scipy.special, name)
        with quietly():
            for row in (time_rows if times else error_rows)(name, libraries, points, seed):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
