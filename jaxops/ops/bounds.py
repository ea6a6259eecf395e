"""The records that transcendental ops share: their dtypes and error bounds."""

from collections.abc import Callable
from typing import Any

from jaxops import dtypes
from jaxops.ops.record import Op, inexact

UNARY = {"float16": 0.5, "bfloat16": 0.5, "float32": 1, "float64": 1}
BINARY: dict[str, float] = {"float16": 1, "bfloat16": 1, "float32": 1, "float64": 2}
SPECIAL: dict[str, float] = {"float16": 1, "bfloat16": 1, "float32": 4, "float64": 16}


def transcendental(
    cann: str,
    reference: Callable[..., Any],
    exact: Callable[..., Any] | str,
    *domain: tuple[float, float],
    real: dict[str, float] = UNARY,
    complex: float | None = 8,
    result: Callable[..., Any] = inexact,
    **more: Any,
) -> Op:
    """`exact` may name a function of mpmath. `complex` is None for an op of real numbers only."""
    return Op(
        cann=cann,
        reference=reference,
        exact=(lambda mp, *xs: getattr(mp, exact)(*xs)) if isinstance(exact, str) else exact,
        domain=domain or ((-10.0, 10.0),),
        ulp=real | (dict.fromkeys(dtypes.COMPLEX, complex) if complex else {}),
        takes=dtypes.ALL if complex else dtypes.REALS,
        result=result,
        **more,
    )
