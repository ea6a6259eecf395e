"""`golden`: inputs, goldens and a manifest, as files for testing a kernel."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jax.typing import DTypeLike

from jaxops.comparison.blocked import Layouts
from jaxops.comparison.criteria import Criteria, Standard
from jaxops.core.pytorch import is_module
from jaxops.jaxpr.tracing import require_callable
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

    Inputs are uniform in the op's ordinary range, with no zero divisors. A function gets floats
    from -1 to 1 and integers from 0 to 9, and arrays that it closes over get no file. If an input's
    rows are reduced to an extreme, `any` or `all`, each row gets its own answer, which is sometimes
    decided by its first or last element. A seed gives the same inputs on every version of JAX and
    NumPy, whichever other cases are made.

    `special` and `hard` ignore the range, and fill at most half of an input. They leave out values
    with more than one right answer, such as subnormals in plain arithmetic. The hard inputs are
    poles, overflow thresholds, the points where our kernel changes formula, and in float32 those
    that are hardest to round.

    The shapes of `suite` come from the AI Core, which copies blocks of 32 bytes and repeats an
    instruction over 256. In float16 they are empty and single-element arrays, lengths of 15 to 17,
    127 to 129, 2051 and 65537, 3 x 17 and 8 x 2051, and three ways to broadcast. For a function,
    each axis that is as long as the first argument's last takes the lengths up to 2051.

    An op's golden comes from NumPy, SciPy or mpmath. It has the op's dtype with x64 on, so an
    integer `sum` gives int64, but a float made from drawn integers is float32, as in CANN. The
    golden of a function or a gradient comes from the float64 run that `drift` uses. That run leaves
    out casts between floats, except for quantisation to float8 or less.

    Limits:
        - An array has at most 2^27 elements.
        - An op also takes the float64 run if it is given arguments, has more than 2^17 elements, or
          has a keyword that its reference lacks. A float64 golden is then no more exact than
          float64 arithmetic. Its last bits can depend on the libraries and the CPU in any case.
        - Some ops have several right results, such as `top_k` with ties or the vectors of `eigh`,
          and a correct kernel can miss the golden. The report's `notes` warn of that.
    """
    # These load Pydantic, SciPy and every op's references.
    from jaxops.tools.golden import subjects, writing
    from jaxops.tools.golden.request import Request

    if is_module(fn):
        require_callable("golden", fn)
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
