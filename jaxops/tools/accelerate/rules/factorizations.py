"""Cholesky and LU of small matrices. LAPACK spends a microsecond on each before any arithmetic."""

import functools
import math

from jaxops.kernels.linalg import factorizations
from jaxops.kernels.linalg.entries import LARGEST, LARGEST_FACTORED, MANY, is_factored
from jaxops.tools.accelerate.rules.rule import NO_KERNEL, TOO_SMALL, Node, Rewrite, rule

_REASON = "vectorised across the batch, with no call to LAPACK"
FEWEST = 256
"""Outside a loop, the fewest matrices that repay the time to compile a kernel."""


def _obstacle(node: Node) -> str | None:
    (a,) = node.operands
    if not is_factored(a):
        return NO_KERNEL
    fewest = FEWEST if not node.in_loop else 1 if a.shape[-1] <= LARGEST else MANY
    return TOO_SMALL if math.prod(a.shape[:-2]) < fewest else None


@rule("cholesky", "cholesky")
def cholesky(node: Node) -> Rewrite | str:
    kernel = functools.partial(factorizations.cholesky, symmetrize_input=False)
    return _obstacle(node) or Rewrite(_REASON, kernel)


@rule("lu", "lu")
def lu(node: Node) -> Rewrite | str:
    return _obstacle(node) or Rewrite(_REASON, factorizations.pivoted_lu)


@rule("lu_pivots_to_permutation", "lu_pivots_to_permutation")
def permutation(node: Node) -> Rewrite | str:
    *batch, size = node.results[0].shape
    if not 0 < node.operands[0].shape[-1] <= size <= LARGEST_FACTORED:
        return NO_KERNEL
    if math.prod(batch) < (1 if node.in_loop else FEWEST):
        return TOO_SMALL
    kernel = functools.partial(factorizations.permutation, permutation_size=size)
    return Rewrite("one loop, with no scatters", kernel)
