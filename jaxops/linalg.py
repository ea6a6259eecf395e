"""Factorisations and solvers, with kernels for batches of small matrices.

The arguments are those of `jax.numpy.linalg`, and for `solve_triangular` those of
`jax.scipy.linalg`. JAX calls LAPACK once for each matrix, whereas our kernels are vectorised across
the batch. They run on the CPU, for real matrices. Otherwise the op is JAX's own, with half types
computed in float32. So the last bits of a result can depend on the size of its batch.

- Solvers, determinants and `cholesky` use a kernel up to 16 x 16 (4 x 4 before JAX 0.12), for 64
  matrices or more, counting the axes of every `vmap`. `solve_triangular` needs 1,024, and `det` and
  `slogdet` up to 4 x 4 take any number. From 5 rows on, a factorisation needs one device or a
  `shard_map`.
- `qr`, `eigh` and `svd` use a kernel for 256 small matrices or more, on one device or inside a
  `shard_map`. `qr` uses Householder reflections, and the other two Jacobi rotations.

Elimination pivots as LAPACK does. Any matrix with a pivot that is nearly zero or not finite is
computed again by LAPACK, so what is singular there is singular here. A batch that is mostly such
matrices pays for both.

The error bounds are LAPACK's test ratios, such as `norm(b - a @ x) / (n * norm(a) * norm(x))` in
1-norms. They were tested on samples that are ill-conditioned, of any rank, or scaled toward either
end of the dtype's range.
"""

# isort: split
# `python -m scripts.exports` writes the rest.
from jaxops.ops.linalg.orthogonal import eigh, qr, svd
from jaxops.ops.linalg.solvers import cholesky, det, inv, slogdet, solve, solve_triangular

__all__ = ["cholesky", "det", "eigh", "inv", "qr", "slogdet", "solve", "solve_triangular", "svd"]
