"""The options that an outermost call gives to XLA."""

from typing import Any

from jaxops.jaxpr import folding, nesting
from jaxops.jaxpr.primitives import is_elementwise

_LANES = 16


def options_for(closed: Any) -> dict[str, Any]:
    """LLVM uses half of each AVX-512 register unless told. Other CPUs are not affected."""
    eqns = list(nesting.equations(closed))
    if any(eqn.primitive.name == "random_gamma" for eqn in eqns):
        return {}  # the width changes the rounding of `rsqrt`, and so the draws
    gaining = sum(folding.size(eqn.outvars[0].aval) or 0 for eqn in eqns if is_elementwise(eqn))
    return {} if 4 * sum(map(_losing, eqns)) > gaining else {"xla_cpu_prefer_vector_width": 512}


def _losing(eqn: Any) -> int:
    """The size of a matrix that multiplies a vector, if XLA leaves many of its columns scalar."""
    if eqn.primitive.name != "dot_general" or eqn.params["dimension_numbers"][1][0]:
        return 0
    vector, matrix = sorted((v.aval for v in eqn.invars), key=lambda aval: aval.ndim)
    if vector.ndim != 1 or matrix.ndim != 2 or not (size := folding.size(matrix)):
        return 0
    return size if matrix.shape[1] < 8 * _LANES and matrix.shape[1] % _LANES else 0
