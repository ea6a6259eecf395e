"""The metrics and the verdict of one pair of arrays."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple

import numpy as np

from jaxops.comparison.criteria import Rule
from jaxops.comparison.logits import agreement
from jaxops.comparison.misses import locate
from jaxops.comparison.tally import Progress, Tally, scaled
from jaxops.core import dtypes
from jaxops.reports.display import Reported
from jaxops.reports.stored import Decoded, number
from jaxops.reports.tables import Grid
from jaxops.tensorfiles.dtypes import name_of, native

Value = Annotated[bool | int | float | complex, Decoded(number)]


@dataclass(frozen=True, kw_only=True, repr=False)
class Leaf(Reported):
    """How one array compares with its golden. `Comparison` describes each field.

    Errors are over the pairs in which both values are finite. They are NaN if NaN or a mismatch
    leaves no such pair. They are also NaN for a leaf that one side lacks or whose shapes differ,
    and all of its elements count as mismatches.
    """

    passed: bool
    reason: str
    rule: Rule | None = None
    golden_dtype: str | None
    actual_dtype: str | None
    golden_shape: tuple[int, ...] | None
    actual_shape: tuple[int, ...] | None
    size: int
    mismatches: int
    max_abs_error: float = math.nan
    mean_abs_error: float = math.nan
    max_rel_error: float = math.nan
    mean_rel_error: float = math.nan
    max_ulp: float = math.nan
    mean_ulp: float = math.nan
    rmse: float = math.nan
    cosine: float = math.nan
    one_thousandth_ratio: float = math.nan
    five_thousandths_ratio: float = math.nan
    golden_nans: int = 0
    golden_infs: int = 0
    actual_nans: int = 0
    actual_infs: int = 0
    nonfinite_mismatches: int = 0
    worst_index: tuple[int, ...] | None = None
    worst_golden: Value | None = None
    worst_actual: Value | None = None
    where: str = ""
    miss_box: tuple[tuple[int, int, int], ...] | None = None
    actual_name: str | None = None
    top1_agreement: float | None = None
    kl_divergence: float | None = None
    cann_mixed: bool | None = None

    def __bool__(self) -> bool:
        return self.passed

    def _report(self) -> Grid:
        def text(name: str, value: Any) -> str:
            rounded = isinstance(value, float) and not name.startswith("worst")
            return f"{value:.{10 if name == 'cosine' else 6}g}" if rounded else str(value)

        values = ((f.name, getattr(self, f.name)) for f in fields(self))
        rows = [(name, text(name, x)) for name, x in values if x not in ("", None)]
        return Grid(["field", "value"], rows)


class Sample(NamedTuple):
    """What the plot shows of a leaf."""

    errors: list[np.ndarray]
    """As in `Tally.sample`."""
    misses: np.ndarray | None
    """As in `Misses.cells`."""


def unpaired(golden: Any, actual: Any, fault: str) -> Leaf:
    """The leaf of two things that differ in shape, or of which one is None."""
    if golden is None or actual is None:
        reason = f"missing from {'golden' if golden is None else 'actual'}"
    else:
        reason = f"the shapes differ: golden {golden.shape}, actual {actual.shape}"
    size = math.prod((actual if golden is None else golden).shape)
    return Leaf(
        passed=False, reason=fault or reason, size=size, mismatches=size, **_types(golden, actual)
    )


def measured(
    golden: Any,
    actual: Any,
    rule: Rule,
    total: Tally,
    *,
    inputs: Iterable[Any],
    logits: bool,
    progress: Progress,
) -> tuple[Leaf, Sample]:
    """The leaf of two arrays of one shape, from their tally. `inputs` is read only after a miss."""
    size, count = int(golden.size), total.count
    finite = size - count("skipped")
    # With no finite pair there is no error to state, and 0 would look perfect.
    blank = not finite and (count("unmatched") or count("actual_nans"))
    figures = {} if blank else _errors(total, max(finite, 1))
    reasons = _objections(rule, total, size, max(finite, 1))
    if rule.kind == "bitwise" and golden.dtype.name != actual.dtype.name:
        reasons.insert(
            0, f"the dtypes differ: golden {golden.dtype.name}, actual {actual.dtype.name}"
        )
    misses = locate(golden, actual, rule, total, inputs, progress) if reasons else None
    if misses:
        figures |= {"where": misses.text, "miss_box": misses.box}
    if logits and size and golden.ndim and _is_float(golden) and _is_float(actual):
        figures["top1_agreement"], figures["kl_divergence"] = agreement(golden, actual, progress)
    _, index, worst_golden, worst_actual = total.worst or (None,) * 4
    leaf = Leaf(
        passed=not reasons,
        reason="; ".join(reasons),
        rule=rule,
        **_types(golden, actual),
        size=size,
        mismatches=count("missed"),
        **figures,
        one_thousandth_ratio=count("one_thousandth") / size if size else 1.0,
        five_thousandths_ratio=count("five_thousandths") / size if size else 1.0,
        golden_nans=count("golden_nans"),
        golden_infs=count("golden_infs"),
        actual_nans=count("actual_nans"),
        actual_infs=count("actual_infs"),
        nonfinite_mismatches=count("unmatched"),
        worst_index=index,
        worst_golden=worst_golden,
        worst_actual=worst_actual,
    )
    return leaf, Sample(total.sample, misses.cells if misses else None)


def _is_float(x: Any) -> bool:
    return dtypes.kind(native(x.dtype)) == "floating"


def _types(golden: Any, actual: Any) -> dict[str, Any]:
    return {
        "golden_dtype": None if golden is None else name_of(golden.dtype),
        "actual_dtype": None if actual is None else name_of(actual.dtype),
        "golden_shape": None if golden is None else tuple(golden.shape),
        "actual_shape": None if actual is None else tuple(actual.shape),
    }


def _objections(rule: Rule, total: Tally, size: int, finite: int) -> list[str]:
    missed, unmatched, capped = map(total.count, ("missed", "unmatched", "capped"))
    reasons = []
    if missed > unmatched and missed / size > rule.allow:
        reasons.append(f"{missed:,} of {size:,} missed {rule}")
    if unmatched:
        reasons.append(f"{unmatched:,} with a NaN or an infinity that the other side lacks")
    if capped:
        reasons.append(f"{capped:,} beyond both the cap of {rule.bound:g} and 32 ULP")
    if rule.kind == "cann-relative" and (mean := _mean(total, "cann", finite)) >= rule.bound:
        reasons.append(f"the mean relative error {mean:.3g} is not below {rule.bound:.3g}")
    return reasons


def _errors(total: Tally, finite: int) -> dict[str, Any]:
    squares, exponent = total.sum("squares")
    return {
        "max_abs_error": total.max("max_abs"),
        "mean_abs_error": _mean(total, "abs", finite),
        "max_rel_error": total.max("max_rel"),
        "mean_rel_error": _mean(total, "rel", finite),
        "max_ulp": total.max("max_ulp"),
        "mean_ulp": _mean(total, "ulp", finite),
        "rmse": scaled(*_root(squares / finite, exponent)),
        "cosine": _cosine(total),
    }


def _mean(total: Tally, name: str, count: int) -> float:
    x, exponent = total.sum(name)
    return scaled(x / count, exponent)


def _root(x: float, exponent: int) -> tuple[float, int]:
    """Of `x * 2**exponent`, in the same form."""
    return math.sqrt(math.ldexp(x, exponent % 2)), exponent // 2


def _cosine(total: Tally) -> float:
    (dot, top), (g, g_top), (a, a_top) = map(total.sum, ("dot", "golden", "actual"))
    if not (g and a):
        return math.nan if g or a else 1.0
    norms, bottom = _root(g * a, g_top + a_top)
    return max(min(scaled(dot / norms, top - bottom), 1.0), -1.0)
