"""`log1p(exp(-abs(x)))`, the heart of `logaddexp`, `softplus` and a Bernoulli likelihood."""

import numpy as np
from jax import Array

from jaxops.core import dtypes
from jaxops.kernels.fp.coefficients import LOG1P_SINGLE
from jaxops.kernels.fp.polynomials import polynomial
from jaxops.kernels.fp.workarounds import prevent_duplication
from jaxops.kernels.math.logaddexp import log1p_of_fraction
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

LEAST = 2**10


@rule("log1p", "log1p")
def of_a_small_exponential(node: Node) -> Rewrite | None:
    (x,) = node.operands
    if x.size < LEAST or str(x.dtype) not in dtypes.FLOATS or node.params.get("accuracy"):
        return None
    for name in "exp", "neg", "abs":
        if not (x.producer and x.producer.name == name):
            return None
        x = x.producer.operands[0]

    def kernel(t: Array) -> list[Array]:
        if t.dtype == np.float32:
            return [prevent_duplication(t + t * t * polynomial(t, LOG1P_SINGLE[1:]), t)]
        return [prevent_duplication(log1p_of_fraction(t), t)]

    return Rewrite("its operand is at most 1, so a short series is enough", kernel)
