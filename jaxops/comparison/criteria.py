"""What a caller asks of a comparison, and the rule that follows for each pair of dtypes."""

import functools
import numbers
import sys
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import jax.numpy as jnp
import numpy as np

from jaxops.core import dtypes
from jaxops.tensorfiles.dtypes import dtype_of, is_inexact

Standard = Literal["bitwise", "cann-relative", "cann-mixed"]
_RULES = ("standard", "rtol", "atol", "max_ulp")


@dataclass(frozen=True)
class _Cann:
    """The constants of CANN's two operator acceptance standards for one dtype."""

    threshold: float
    rtol: float
    atol: float
    cap: float


_CANN = {
    "float32": _Cann(2**-13, 2**-10, 2**-16, 0.01),
    "float16": _Cann(2**-10, 2**-9, 2**-9, 0.1),
    "bfloat16": _Cann(2**-7, 2**-6, 2**-6, 1),
    "float8_e4m3": _Cann(2**-3, 2**-2, 2**-4, 1),
    "float8_e5m2": _Cann(2**-2, 2**-1, 2**-3, 0.1),
}
CANN_FLOOR = 1e-7  # added to the golden's magnitude in the relative standard
CANN_ULP = 32  # excuses an error above the cap in the mixed standard


@dataclass(frozen=True)
class Rule:
    """How one leaf is judged. An element misses if its error is above `atol + rtol * |golden|`."""

    kind: Literal["tolerance", "ulp", "rounded"] | Standard
    rtol: float = 0.0
    atol: float = 0.0
    bound: float = 0.0
    """The most ULP, the relative standard's threshold, or the mixed standard's cap.

    The default tolerance lets the correct rounding pass, and has here half the least subnormal.
    """
    allow: float = 0.0
    computed_in: str | None = None
    """A dtype coarser than the result's, which then sets the limits and the ULP."""

    @property
    def limits(self) -> np.ndarray:
        return np.array([self.rtol, self.atol, self.bound], np.float64)

    def unit(self, actual: np.dtype) -> np.dtype:
        """The dtype whose last place errors are measured in."""
        return jnp.dtype(self.computed_in) if self.computed_in else actual

    def __str__(self) -> str:
        tolerance = f"rtol {self.rtol:.3g}, atol {self.atol:.3g}"
        text = {
            "tolerance": tolerance if self.rtol or self.atol else "equality",
            "ulp": f"{self.bound:g} ULP",
            "rounded": "the nearest value to each integer",
            "bitwise": "bitwise",
            "cann-relative": f"cann-relative (threshold {self.bound:.3g})",
            "cann-mixed": f"cann-mixed ({tolerance}, cap {self.bound:g})",
        }[self.kind]
        text += f", computed in {self.computed_in}" * bool(self.computed_in)
        return f"{text}, allowing {100 * self.allow:g}%" if self.allow else text


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """The keywords of `compare`, checked."""

    rtol: float | None = None
    atol: float | None = None
    max_ulp: float | None = None
    standard: Standard | None = None
    allow: float | None = None
    computed_in: Any = None
    logits: bool = False

    def __post_init__(self) -> None:
        for name in ("rtol", "atol", "max_ulp", "allow"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _number(name, getattr(self, name)))
        if self.allow is not None and self.allow > 1:
            raise ValueError(f"compare: allow is {self.allow:g}. Give a share from 0 to 1.")
        if self.standard not in (None, *get_args(Standard)):
            known = ", ".join(map(repr, get_args(Standard)))
            raise ValueError(f"compare: unknown standard {self.standard!r}. Give one of {known}.")
        tolerance = self.atol if self.rtol is None else self.rtol
        if sum(given is not None for given in (tolerance, self.max_ulp, self.standard)) > 1:
            raise ValueError(
                "compare: the verdict comes from rtol and atol, or max_ulp, or a standard. "
                "Give only one of the three."
            )
        if self.computed_in is not None:
            object.__setattr__(self, "computed_in", dtype_of(self.computed_in))
            if dtypes.kind(self.computed_in) != "floating":
                raise ValueError(f"compare: computed_in is {self.computed_in}. Give a float type.")
            if self.standard == "bitwise":
                raise ValueError("compare: bitwise has no limits for computed_in to set. Drop one.")

    @property
    def has_rule(self) -> bool:
        return any(getattr(self, name) is not None for name in _RULES)

    def over(self, usual: "Criteria") -> "Criteria":
        """A rule of these replaces the usual one whole, and `allow` alone only itself."""
        if self.has_rule:
            return self
        kept = {name: getattr(usual, name) for name in _RULES}
        return replace(self, **kept, allow=usual.allow if self.allow is None else self.allow)

    def follows_scale(self, golden: np.dtype, actual: np.dtype) -> bool:
        """Whether the rule depends on the golden's values."""
        return (
            self.atol is None
            and is_inexact(actual)
            and self.rule(golden, actual).kind == "tolerance"
        )

    def rule(self, golden: np.dtype, actual: np.dtype, scale: float = 1.0) -> Rule:
        """`scale` is the golden's typical magnitude."""
        return _rule(self, golden, actual, scale)

    def _limits(self, golden: np.dtype, actual: np.dtype, scale: float) -> Rule:
        allow = self.allow or 0.0
        if self.max_ulp is not None:
            return Rule("ulp", bound=self.max_ulp, allow=allow)
        if self.standard == "bitwise":
            return Rule("bitwise", allow=allow)
        if not is_inexact(actual):  # an integer result has to be exact
            return Rule("tolerance", self.rtol or 0.0, self.atol or 0.0, allow=allow)
        if self.standard is None:
            rtol, atol = _default_tolerance(golden, actual, scale)
            if self.has_rule:
                rtol, atol = _given(self.rtol, rtol), _given(self.atol, atol)
                return Rule("tolerance", rtol, atol, allow=allow)
            if not is_inexact(golden):
                return Rule("rounded", bound=0.5, allow=allow)
            underflow = float(jnp.finfo(actual).smallest_subnormal) / 2
            return Rule("tolerance", rtol, atol, underflow, allow)
        cann = cann_limits(actual)
        if cann is None:
            raise ValueError(
                f"compare: {self.standard} sets no limits for {actual} results. "
                "Give rtol and atol, or max_ulp."
            )
        if self.standard == "cann-relative":
            rtol = 10 * cann.threshold
            return Rule(self.standard, rtol, rtol * CANN_FLOOR, cann.threshold, allow)
        return Rule(self.standard, cann.rtol, cann.atol, cann.cap, _given(self.allow, 0.01))


@functools.lru_cache(maxsize=1024)
def _rule(criteria: Criteria, golden: np.dtype, actual: np.dtype, scale: float) -> Rule:
    unit = criteria.computed_in
    if unit is None or not is_inexact(actual) or jnp.finfo(unit).nmant >= jnp.finfo(actual).nmant:
        return criteria._limits(golden, actual, scale)
    return replace(criteria._limits(golden, unit, scale), computed_in=unit.name)


def cann_limits(dtype: np.dtype) -> _Cann | None:
    part = jnp.finfo(dtype).dtype.name if is_inexact(dtype) else ""
    return next((row for name, row in _CANN.items() if part.startswith(name)), None)


def _default_tolerance(golden: np.dtype, actual: np.dtype, scale: float) -> tuple[float, float]:
    """`rtol` and `atol` for the coarser of two dtypes. Together they never let a zero pass."""
    infos = [jnp.finfo(dtype) for dtype in (actual, golden) if is_inexact(dtype)]
    coarser = min(infos, key=lambda info: info.nmant)
    eps = float(coarser.eps)
    by_bits = {16: (2 * eps, 1e-5), 32: (1e-5, 1e-5), 64: (1e-10, 1e-10)}
    rtol, share = by_bits.get(coarser.bits, (min(eps, 0.5), 0.0))
    subnormal = rtol * max(float(info.tiny) for info in infos)  # where the spacing stops shrinking
    return rtol, max(share * scale, min(subnormal, scale / 8))


def _given(value: float | None, default: float) -> float:
    return default if value is None else value


def _number(name: str, value: object) -> float:
    scalar = getattr(value, "shape", None) == () and dtypes.kind(np.asarray(value).dtype)
    if not isinstance(value, numbers.Real) and scalar not in ("integer", "floating"):
        raise TypeError(f"compare: {name} is {value!r}. Give one real number.")
    number = float(value)  # type: ignore[arg-type]
    if not number >= 0:
        raise ValueError(f"compare: {name} is {number:g}. Give zero or a positive number.")
    return min(number, sys.float_info.max)  # infinity times a golden 0 would be NaN
