"""Run ONNX's own node tests through `from_onnx`: `python -m scripts.onnx_nodes`.

It counts those whose inputs and outputs are dense tensors of numbers, and fails if one gives a
wrong answer or raises an error after it was loaded.
"""

import re
import warnings
from collections import Counter
from typing import Annotated, Any

import jax
import numpy as np
import onnx
import typer
from onnx.backend.test.loader import load_model_tests

import jaxops
from jaxops.frontends.onnx.operations import UnsupportedGraphError
from jaxops.frontends.onnx.values import DataDependentError, is_float


def is_dense(case: Any) -> bool:
    types = [value.type for value in (*case.model.graph.input, *case.model.graph.output)]
    return all(
        t.HasField("tensor_type") and t.tensor_type.elem_type != onnx.TensorProto.STRING
        for t in types
    )


def as_array(x: Any) -> np.ndarray:
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def check(found: Any, expected: np.ndarray, case: Any) -> bool:
    """Whether it is within the tolerances of ONNX's runner, which has a wider one for bfloat16.

    Some tests expect their own rounding noise in place of a zero. So a result that misses by less
    than an ULP of its largest element does not pass, but only a larger error raises.
    """
    found = np.asarray(found)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (
        f"{found.dtype}{found.shape} should be {expected.dtype}{expected.shape}"
    )
    if is_float(expected.dtype):
        rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
        eps = float(jax.numpy.finfo(expected.dtype).eps)
        found, expected = found.astype(float), expected.astype(float)
        noise = eps * np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(found, expected, rtol, max(case.atol, noise))
        return np.allclose(found, expected, rtol, case.atol, equal_nan=True)
    assert found.tolist() == expected.tolist(), f"{found} should be {expected}"
    return True


def run(case: Any, jit: bool) -> tuple[str, str]:
    """The outcome, and its reason."""
    try:
        function = jaxops.from_onnx(case.model)
    except UnsupportedGraphError as error:
        return "refused", next(iter(error.refusals))
    outcome = "passed"
    try:
        for inputs, outputs in case.data_sets:
            arguments = list(map(as_array, inputs))
            try:
                with jax.enable_x64(jit and any(x.dtype.itemsize == 8 for x in arguments)):
                    results = (jax.jit(function) if jit else function)(*arguments)
            except DataDependentError:
                outcome, results = "passed, but not under jit", function(*arguments)
            for found, expected in zip(jax.tree.leaves(results), outputs, strict=True):
                if not check(found, as_array(expected), case):
                    return "missed by rounding", "by less than an ULP of its largest element"
    except AssertionError as error:
        return "wrong", " ".join(str(error).split())[:400]
    except Exception as error:
        return "raised", repr(error)[:400]
    return outcome, ""


def main(
    pattern: Annotated[str, typer.Argument(help="Only the tests whose names match.")] = "",
    jit: Annotated[bool, typer.Option(help="Trace every input.")] = False,
) -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    outcomes, refusals = Counter[str](), Counter[str]()
    for i, case in enumerate(cases):
        if re.search(pattern, case.name) and is_dense(case):
            outcome, reason = run(case, jit)
            outcomes[outcome] += 1
            if outcome == "refused":
                refusals[reason] += 1
            elif reason:
                print(f"{case.name}: {outcome}: {reason}", flush=True)
        if i % 400 == 0:  # each compiled program holds memory mappings, which run out
            jax.clear_caches()
    for reason, count in refusals.most_common():
        print(f"{count:5} refused: {reason}")
    print(f"ONNX {onnx.__version__}, JAX {jax.__version__}, {outcomes.total()} tests")
    for outcome, count in outcomes.most_common():
        print(f"{count:5} {outcome} ({count / outcomes.total():.1%})")
    raise typer.Exit(bool(outcomes["wrong"] or outcomes["raised"]))


if __name__ == "__main__":
    typer.run(main)
