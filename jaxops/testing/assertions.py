"""`compare` as an assertion."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jaxops.comparison.criteria import Standard
from jaxops.tools.compare.api import compare
from jaxops.tools.compare.names import Rename


def assert_close(
    *,
    golden: Any,
    actual: Any,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: float | None = None,
    standard: Standard | None = None,
    allow: float | None = None,
    computed_in: Any = None,
    logits: bool = False,
    rename: Rename | None = None,
    inputs: Any = None,
    ignore: str | Sequence[str] = (),
) -> None:
    """Raise an `AssertionError` unless `jaxops.compare` passes.

    Its message is the report's table, and its `report` the report. The arguments go by keyword,
    since NumPy's assertions take them in the other order.

    Args:
        golden: The trusted result: a JAX, NumPy or PyTorch array or a tree of them, in any dtype.
        actual: The result to judge. Its dtype may be narrower.
        rtol: An element misses if `abs(actual - golden) > atol + rtol * abs(golden)`.
        atol: The absolute tolerance. Either one, if left out, suits each leaf's dtypes, and this
            one follows the golden's typical magnitude.
        max_ulp: Instead, the largest error in ULPs of `actual`'s dtype.
        standard: Instead, "bitwise", or CANN's "cann-relative" or "cann-mixed".
        allow: The fraction of each leaf's elements that may miss: 0, or 0.01 for "cann-mixed".
        computed_in: The dtype that `actual` was computed in, if it is stored in a wider one. It
            then sets the default tolerances, a standard's limits and the ULP.
        logits: Whether to add top-1 agreement and KL divergence, along the last axis.
        rename: For paths that differ: regular expressions with their replacements, or a function.
        inputs: The operands of an elementwise op, so that a report can say that only subnormal or
            non-finite inputs miss.
        ignore: For two folders, shell patterns of files to leave out.

    >>> assert_close(golden=np.tan(1.0), actual=jaxops.tan(1.0), max_ulp=0.5)
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    report = compare(
        golden,
        actual,
        rtol=rtol,
        atol=atol,
        max_ulp=max_ulp,
        standard=standard,
        allow=allow,
        computed_in=computed_in,
        logits=logits,
        rename=rename,
        inputs=inputs,
        ignore=ignore,
    )
    if not report.passed:
        error = AssertionError(f"actual is not close to golden\n\n{report}")
        error.report = report  # type: ignore[attr-defined]
        raise error
