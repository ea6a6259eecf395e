"""Cholesky and triangular solves of 1 x 1 matrices, as in a filter with one observed value."""

import jax.numpy as jnp
from jax import Array

from jaxops.kernels.fp.workarounds import divide_exactly
from jaxops.tools.accelerate.rules.factorizations import FEWEST
from jaxops.tools.accelerate.rules.rule import Node, Rewrite, rule

_REASON = "a 1 x 1 matrix needs no call to LAPACK"


def _applies(node: Node) -> bool:
    a = node.operands[0]
    scalar = a.shape[-2:] == (1, 1) and a.dtype in (jnp.float32, jnp.float64)
    return scalar and (node.in_loop or a.size >= FEWEST)


@rule("cholesky", "cholesky")
def cholesky(node: Node) -> Rewrite | None:
    def kernel(a: Array) -> list[Array]:
        return [jnp.where(a > 0, jnp.sqrt(a), jnp.nan)]

    return Rewrite(_REASON, kernel) if _applies(node) else None


@rule("solve_triangular", "triangular_solve")
def division(node: Node) -> Rewrite | None:
    def kernel(a: Array, b: Array) -> list[Array]:
        return [b if node.params["unit_diagonal"] else divide_exactly(b, a)]

    return Rewrite(_REASON, kernel) if _applies(node) else None
