"""What each polynomial and rational function in the kernels approximates."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from mpmath import mp

from scripts.minimax import Real

Function = Callable[[Real], Real]
Degrees = int | tuple[int, int]


@dataclass(frozen=True)
class Spec:
    meaning: str
    function: Function
    interval: tuple[Real, Real]
    degrees: Degrees
    weight: Function | None = None
    """What turns the fit's error into the relative error of the result. By default, 1/function."""
    knee: float | None = None


def in_square(meaning: str, function: Function, end: Real, degrees: Degrees) -> Spec:
    """An even function of `r`, up to `end`, as a function of `r**2`."""
    return Spec(f"{meaning} in r**2", lambda s: function(mp.sqrt(s)), (0, end**2), degrees)


def tail(
    meaning: str, whole: Function, lead: Function, power: int, end: Real, degree: int = 0
) -> Spec:
    """What follows the `lead` terms of `whole`, which the kernel adds exactly."""
    spec = in_square(meaning, lambda r: (whole(r) - lead(r)) / r**power, end, degree)
    return replace(spec, weight=lambda s: mp.sqrt(s) ** power / whole(mp.sqrt(s)))


def both(name: str, spec: Spec, double: Degrees) -> dict[str, Spec]:
    return {f"{name}_SINGLE": spec, f"{name}_DOUBLE": replace(spec, degrees=double)}


@functools.cache
def digamma_root() -> Real:
    with mp.workprec(250):
        return mp.findroot(mp.digamma, 1.46)


@functools.cache
def expi_root() -> Real:
    with mp.workprec(250):
        return mp.findroot(mp.ei, 0.3725)


def circular() -> dict[str, Spec]:
    eighth, itself = mp.pi / 4, lambda r: r
    return {
        "SINPI_SINGLE": in_square("sin(pi*r) / r", lambda r: mp.sinpi(r) / r, 0.503, 5),
        "TAN_SINGLE": in_square(
            "tan(pi*r/2) / r", lambda r: mp.tan(mp.pi * r / 2) / r, 0.503, (2, 2)
        ),
        "SIN_DOUBLE": tail("(sin(r) - r) / r**3", mp.sin, itself, 3, eighth, 6),
        "COS_DOUBLE": tail(
            "(cos(r) - 1 + r**2/2) / r**4", mp.cos, lambda r: 1 - r**2 / 2, 4, eighth, 5
        ),
        "SINC_DOUBLE": tail(
            "(sinc(r) - 1 + (pi*r)**2/6) / r**4",
            mp.sincpi,
            lambda r: 1 - (mp.pi * r) ** 2 / 6,
            4,
            0.5,
            7,
        ),
        "ASIN_SINGLE": in_square("asin(r) / r", lambda r: mp.asin(r) / r, 0.5, 6),
        "ASIN_DOUBLE": tail("(asin(r) - r) / r**3", mp.asin, itself, 3, 0.5, 12),
        "ATAN_SINGLE": in_square("atan(r) / r", lambda r: mp.atan(r) / r, 1, 11),
        "ATAN_DOUBLE": tail("(atan(r) - r) / r**3", mp.atan, itself, 3, 0.4143, 10),
    }


def exponential() -> dict[str, Spec]:
    def log_ratio(r: Real) -> Real:
        return 2 * mp.atanh(r)

    log2 = Spec("log2(1 + f) / f", lambda f: mp.log1p(f) / mp.ln2 / f, (-0.2929, 0.4143), 11)
    return {
        "EXP2_SINGLE": Spec("(2**r - 1) / r", lambda r: mp.powm1(2, r) / r, (-0.5, 0.5), 6),
        "EXP_DOUBLE": Spec(
            "(expm1(r) - r) / r**2",
            lambda r: (mp.expm1(r) - r) / r**2,
            (-0.3466, 0.3466),
            10,
            lambda r: r**2 / mp.expm1(r),
        ),
        "EXP2_DOUBLE": Spec(
            "(2**r - 1 - r log(2)) / r**2",
            lambda r: (mp.powm1(2, r) - r * mp.ln2) / r**2,
            (-0.5, 0.5),
            9,
            lambda r: r**2 / 2**r,
        ),
        "COSH_DOUBLE": tail("(cosh(r) - 1) / r**2", mp.cosh, lambda _: 1, 2, 0.3466, 5),
        "TANH_DOUBLE": tail("(tanh(r) - r) / r**3", mp.tanh, lambda r: r, 3, 0.1804, 6),
        "TANH_SINGLE": replace(
            in_square("tanh(r) / r", lambda r: mp.tanh(r) / r, 9.1, (5, 5)), knee=30
        ),
        "LOG2_SINGLE": log2,
        "LOG2_FOR_POW": replace(log2, degrees=14),
        "LOG_EXCESS": Spec(
            "(f - log1p(f)) / f**2",
            lambda f: (f - mp.log1p(f)) / f**2,
            log2.interval,
            8,
            lambda f: f**2 / mp.log1p(f),
        ),
        "LOG1P_SINGLE": Spec("log1p(t) / t", lambda t: mp.log1p(t) / t, (0, 1), 11),
        "LOG_DOUBLE": tail("(2 atanh(r) - 2r) / r**3", log_ratio, lambda r: 2 * r, 3, 0.1716, 6),
        "LOG_PRECISE": tail(
            "(2 atanh(r) - 2r - 2r**3/3) / r**5",
            log_ratio,
            lambda r: 2 * r + 2 * r**3 / 3,
            5,
            0.1716,
            7,
        ),
    }


def normal() -> dict[str, Spec]:
    def erfcx(x: Real) -> Real:
        return mp.exp(x * x) * mp.erfc(x)

    def central(s: Real) -> Real:
        q = mp.sqrt(0.180625 - s)
        return mp.sqrt(2) * mp.erfinv(2 * q) / q

    def quantile(r: Real) -> Real:
        return mp.findroot(lambda x: mp.log(mp.ncdf(-x)) + (r + 1.6) ** 2, 1.5 * (r + 1))

    def outer(end: float, degrees: tuple[int, int]) -> Spec:
        return Spec("-ndtri(exp(-(r + 1.6)**2))", quantile, (0, end), degrees, knee=5)

    return {
        "ERF_SINGLE": in_square("erf(r) / r", lambda r: mp.erf(r) / r, 4, (7, 7)),
        "ERF_CENTRAL": in_square("erf(r) / r", lambda r: mp.erf(r) / r, 0.875, 5),
        "ERFC_ROOT": Spec(
            "erfc(7/8 + t)**(1/4)",
            lambda t: mp.erfc(0.875 + t) ** 0.25,
            (0, 3.075),
            7,
            lambda t: 4 * mp.erfc(0.875 + t) ** 0.75,
        ),
        "ERFCX_FOR_ERF": Spec(
            "exp(x**2) erfc(x)", erfcx, (0.875, 5.95), (6, 6), lambda x: mp.exp(-x * x), knee=3
        ),
        "ERF_DOUBLE": tail("(erf(r) - r) / r", mp.erf, lambda r: r, 1, 0.875, 11),
        "ERFCX_SINGLE": Spec("exp(x**2) erfc(x)", erfcx, (0, 10.25), (5, 6), knee=3),
        "ERFCX_DOUBLE": Spec(
            "(1 + 2x) exp(x**2) erfc(x) - 9/8",
            lambda x: (1 + 2 * x) * erfcx(x) - 1.125,
            (0, 27.5),
            (11, 11),
            lambda x: 1 / ((1 + 2 * x) * erfcx(x)),
            knee=4,
        ),
        **both(
            "NDTRI",
            Spec(
                "ndtri(1/2 + q) / q in 0.180625 - q**2", central, (0, 0.180625), (4, 4), knee=0.13
            ),
            (8, 8),
        ),
        "NDTRI_TAIL_SINGLE": outer(8.6, (5, 4)),
        "NDTRI_TAIL_DOUBLE": outer(25.7, (11, 10)),
    }


def gamma() -> dict[str, Spec]:
    def stirling(r: Real) -> Real:
        x = 1 / r
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    def asymptotic(r: Real) -> Real:
        return (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2

    lgamma = Spec(
        "lgamma(1 + t) / (t (t - 1))",
        lambda t: mp.loggamma(1 + t) / (t * (t - 1)),
        (0, 7),
        (5, 5),
        knee=3,
    )
    digamma = Spec(
        "digamma(1 + t) / (1 + t - root)",
        lambda t: mp.digamma(1 + t) / (1 + t - digamma_root()),
        (0, 7),
        (4, 5),
        knee=3,
    )
    binet = Spec("Stirling's correction at 1/r, over r,", stirling, (0, 1), (4, 4), lambda r: r)
    series = in_square("Stirling's correction at 1/r, over r,", stirling, 0.125, 1)
    far = in_square("(-log(r) - r/2 - digamma(1/r)) / r**2", asymptotic, 0.125, 1)
    return {
        **both("LGAMMA", lgamma, (9, 9)),
        **both("STIRLING", replace(series, weight=lambda s: mp.sqrt(s) / 8), 5),
        **both("BINET", binet, (8, 8)),
        **both("DIGAMMA", digamma, (8, 9)),
        **both("DIGAMMA_FAR", replace(far, weight=lambda s: s / 2), 5),
    }


def bessel(n: int) -> dict[str, Spec]:
    near = in_square(f"I{n}(r)" + " / r" * n, lambda r: mp.besseli(n, r) / r**n, 8, 9)
    far = Spec(
        f"sqrt(x) exp(-x) I{n}(x) in 1/x",
        lambda u: mp.besseli(n, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u),
        (0, 0.125),
        6,
    )
    return both(f"I{n}", near, 14) | both(f"I{n}_FAR", far, 22)


def inverse_erf() -> dict[str, Spec]:
    def ratio(w: Real) -> Real:
        x = mp.sqrt(1 - 2**-w)
        return mp.findroot(lambda y: mp.log(mp.erfc(y) / (1 - x)), mp.sqrt(0.6 * w)) / x

    return {
        "ERFINV_SINGLE": Spec("erfinv(x) / x in -log2(1 - x**2)", ratio, (0, 23), (6, 5), knee=10),
        "ERFINV_LOG2": replace(exponential()["LOG2_SINGLE"], degrees=8),
    }


def integrals() -> dict[str, Spec]:
    def dawson(r: Real) -> Real:
        return mp.hyp1f1(1, 1.5, -r * r)

    def central(x: Real) -> Real:
        return (mp.ei(x) - mp.log(abs(x) / expi_root())) / (x - expi_root())

    def odd_part(u: Real) -> Real:
        return (mp.polylog(2, -mp.expm1(-u)) if u < 0.5 else reflected(u)) + u * u / 4

    def reflected(u: Real) -> Real:
        return mp.pi**2 / 6 + u * mp.log1p(-mp.exp(-u)) - mp.polylog(2, mp.exp(-u))

    near = in_square("dawsn(r) / r", dawson, 2**27, (9, 10))
    above = Spec(
        "exp(-x) Ei(x) in x - 4", lambda t: mp.ei(t + 4) / mp.exp(t + 4), (0, 106), (8, 9), knee=12
    )
    below = Spec("-exp(t) Ei(-t)", lambda t: mp.exp(t) * mp.e1(t), (0.5, 110), (5, 6), knee=1.5)
    log = Spec("-log(1 - y) / y", lambda y: -mp.log1p(-y) / y, (0, 0.125), 4, lambda y: 2 * y)
    dilog = Spec("Li2(y) / y", lambda y: mp.polylog(2, y) / y, (0, 0.125), 4, lambda y: y)
    return {
        **both("DAWSN", replace(near, knee=12), (17, 18)),
        **both("EXPI", Spec("(Ei(x) - log(abs(x)/root)) / (x - root)", central, (-0.5, 4), 10), 17),
        "EXPI_ABOVE_SINGLE": above,
        "EXPI_ABOVE_DOUBLE": replace(above, interval=(0, 716), degrees=(17, 18), knee=16),
        "EXPI_BELOW_SINGLE": below,
        "EXPI_BELOW_DOUBLE": replace(below, interval=(0.5, 750), degrees=(12, 13), knee=2),
        **both(
            "SPENCE",
            tail("(Li2(1 - exp(-r)) + r**2/4 - r) / r**3", odd_part, lambda r: r, 3, 2.08, 4),
            9,
        ),
        **both("SPENCE_LOG", log, 10),
        **both("SPENCE_DILOG", dilog, 9),
    }


def fresnel() -> dict[str, Spec]:
    @functools.cache
    def auxiliary(x: Real) -> Real:
        """`g + i f`."""
        z = mp.sqrt(mp.pi) / 2 * mp.mpc(1, -1) * x
        return mp.mpc(0.5, 0.5) * mp.exp(z * z) * mp.erfc(z)

    def near(name: str, function: Function, power: int) -> Spec:
        def ratio(t: Real) -> Real:
            return function(t**0.25) / t ** (power / 4)

        return Spec(f"{name}(x) / x**{power} in x**4", ratio, (0, 1.25**4), 5)

    f = Spec("Fresnel's f(x)", lambda x: auxiliary(x).imag, (1.25, 2**60), (5, 6), lambda _: 3, 1)
    g = replace(
        f, meaning="Fresnel's g(x)", function=lambda x: auxiliary(x).real, degrees=(2, 5), knee=2
    )
    return {
        **both("FRESNEL_S", near("S", mp.fresnels, 3), 8),
        **both("FRESNEL_C", near("C", mp.fresnelc, 1), 9),
        **both("FRESNEL_F", f, (10, 11)),
        **both("FRESNEL_G", g, (9, 12)),
    }


def riemann() -> dict[str, Spec]:
    def excess(s: Real) -> Real:
        return (mp.zeta(s) - 1) * 2**s * (s - 1) / (s + 1)

    def stirling(t: Real) -> Real:
        power = ((1 + t) / (2 * mp.pi * mp.e)) ** (t + 0.5)
        return mp.gamma(1 + t) / (2 * mp.pi) ** t / mp.pi / power

    return {
        "ZETA_EXCESS": Spec(
            "(zeta(s) - 1) 2**s (s - 1) / (s + 1)",
            excess,
            (0, 64),
            (10, 10),
            lambda s: (s + 1) / (2**s * (s - 1) * mp.zeta(s)),
            knee=5,
        ),
        "ZETA_GAMMA": Spec(
            "gamma(1 + t) / (pi (2 pi)**t) over ((1 + t) / (2 pi e))**(t + 1/2)",
            stirling,
            (0, 300),
            (8, 8),
            knee=2,
        ),
    }


def specs() -> dict[str, Spec]:
    core = circular() | exponential() | normal() | gamma() | bessel(0) | bessel(1)
    return core | inverse_erf() | integrals() | fresnel() | riemann()


def fast_specs() -> dict[str, dict[str, Spec]]:
    """Those of the kernels in their operands' own width."""
    itself, one, half_ln2, known = (lambda r: r), (lambda _: 1), 0.3466, specs()

    def pair(spec: Spec, single: Degrees, double: Degrees, **of_single: Real) -> dict[str, Spec]:
        return {
            "float32": replace(spec, degrees=single, **of_single),
            "float64": replace(spec, degrees=double),
        }

    return {
        "EXP": pair(known["EXP_DOUBLE"], 4, 9),
        "EXP2": pair(replace(known["EXP2_SINGLE"], weight=lambda r: r / 2**r), 5, 10),
        "SINH": pair(tail("(sinh(r) - r) / r**3", mp.sinh, itself, 3, half_ln2), 1, 4),
        "COSH": pair(tail("(cosh(r) - 1) / r**2", mp.cosh, one, 2, half_ln2), 2, 4),
        "TANH": pair(tail("(tanh(r) - r) / r**3", mp.tanh, itself, 3, half_ln2 / 2), 1, 5),
        "LOG": pair(known["LOG_DOUBLE"], 2, 6),
        "LOG1P": pair(replace(known["LOG_DOUBLE"], interval=(0, 1 / 9)), 3, 9),
        "SIN": pair(tail("(sin(r) - r) / r**3", mp.sin, itself, 3, 1.572), 3, 7),
        "TAN": pair(tail("(tan(r) - r) / r**3", mp.tan, itself, 3, 0.786), 5, 13),
        "SINC": pair(tail("(sinc(r) - 1) / r**2", mp.sincpi, one, 2, 0.5), 3, 7),
        "ASIN": pair(known["ASIN_DOUBLE"], 4, 11),
        "ATAN": pair(tail("(atan(r) - r) / r**3", mp.atan, itself, 3, 1), 7, 19),
        "ERFCX": pair(known["ERFCX_DOUBLE"], (5, 5), (11, 11), interval=(0, 10.25)),
    }
