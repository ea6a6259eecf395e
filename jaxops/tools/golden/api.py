"""`golden`: inputs, goldens and a manifest, as files for testing a kernel."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxops.comparison.blocked import Layouts
from jaxops.comparison.criteria import Criteria, Standard
from jaxops.policy.tables import Soc
from jaxops.tools.golden.report import GoldenData

Shape = int | Sequence[int]
Range = tuple[float, float]


def golden(
    fn: str | Callable[..., Any],
    folder: str | os.PathLike[str],
    *,
    soc: Soc | None = None,
    dtype: DTypeLike | Sequence[DTypeLike] | None = None,
    shape: Shape | Sequence[Shape] | None = None,
    layout: Layouts | None = None,
    suite: bool = False,
    range: Range | Sequence[Range] | None = None,
    special: bool = False,
    hard: bool = False,
    grad: bool = False,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    max_ulp: float | None = None,
    standard: Standard | None = None,
    allow: float | None = None,
    force: bool = False,
) -> Callable[..., GoldenData]:
    """Write raw inputs, goldens and a manifest, by which `compare` judges a kernel's outputs.

    A golden is computed in float64 whatever x64 says, and rounded once to the result's dtype.

    Args:
        fn: An op of jaxops, its name or CANN's, or any function that JAX can trace.
        folder: Where to write.
        soc: The chip whose AI Core chooses an op's dtypes: the active target, or else "ascend910b".
            Where chips differ in an op's values, it chooses those too.
        dtype: One dtype or several, in place of the chip's or of the float arguments' own.
        shape: That of every operand, or one for each, if no arguments are given.
        layout: A blocked format, such as "FRACTAL_NZ" or "NC1HWC0", for every tensor that has its
            rank. Or one for each name of an argument or a result, as in `{"w": "FRACTAL_NZ"}`.
        suite: Whether to add a case for each of the shapes that break tiling.
        range: The lowest and highest value of every input that is drawn, or a pair for each.
        special: Whether the inputs start with zeros, subnormals, extremes, infinities and NaN.
        hard: Whether they start with the op's known hard inputs.
        grad: Whether to add the backward op's case to each.
        seed: The same seed gives the same bytes.
        rtol: As for `compare`. This and the next four replace the default acceptance standard.
        atol: As for `compare`.
        max_ulp: As for `compare`.
        standard: As for `compare`.
        allow: As for `compare`.
        force: Whether to overwrite files.

    Returns:
        A function that takes the arguments of `fn`, writes the files and returns a `GoldenData`.
        An array is written as it is, and a `jax.ShapeDtypeStruct` is drawn. An op needs none.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as case:
    ...     data = jaxops.golden("ReduceSum", case, dtype="float32", shape=(8, 33))(axis=-1)
    ...     x = np.fromfile(f"{case}/input_a.bin", np.float32).reshape(8, 33)
    ...     x.sum(-1).tofile(f"{case}/output.bin")
    ...     jaxops.compare(case, case).passed
    True
    """
    # These load Pydantic, SciPy and every op's references.
    from jaxops.tools.golden import subjects, writing
    from jaxops.tools.golden.request import Request

    if not isinstance(fn, str) and not callable(fn):
        raise TypeError(f"golden: takes an op's name or a function, not a {type(fn).__name__}.")
    path = Path(folder)
    asked = Criteria(rtol=rtol, atol=atol, max_ulp=max_ulp, standard=standard, allow=allow)
    inputs = {"soc": soc, "dtype": dtype, "shape": shape, "range": range, "seed": seed}
    request = Request.checked(
        **inputs, layout=layout, suite=suite, special=special, hard=hard, grad=grad
    )
    subject = subjects.prepared(fn, request)

    def write(*args: Any, **kwargs: Any) -> GoldenData:
        return writing.write(subject(args, kwargs), path, request, asked, force)

    return write
