"""Triangular systems with a small matrix, by unrolled substitution."""

import functools
import math

from jaxops.kernels.linalg import solvers
from jaxops.kernels.linalg.entries import is_factored
from jaxops.tools.accelerate.rules.factorizations import FEWEST
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule

_FEWEST_VECTORS = 8192  # outside a loop, the right-hand sides that make up for few matrices


@rule("solve_triangular", "triangular_solve")
def substitution(node: Node) -> Rewrite | str:
    (a, b), params = node.operands, node.params
    if not is_factored(a) or not b.size:
        return NO_KERNEL
    count, n = math.prod(a.shape[:-2]), a.shape[-1]
    if not node.in_loop and count < FEWEST and b.size < n * _FEWEST_VECTORS:
        return TOO_SMALL
    if not solvers.substitution_gains(count, n, b.size // (count * n)):
        return "BLAS is about as fast, or faster"
    kernel = functools.partial(
        solvers.substitute,
        left_side=params["left_side"],
        lower=params["lower"],
        transpose=params["transpose_a"],
        unit_diagonal=params["unit_diagonal"],
    )
    return Rewrite("one loop, with no call to BLAS", kernel)
