"""Plain `jax.numpy.linalg` on batches of small matrices gives what it gave."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxops import accelerate
from jaxops.kernels.linalg.lanes import FEWEST
from tests.tools.accelerate.support import data, kernels, reported

pytestmark = pytest.mark.usefixtures("winning")


def matrices(n, seed=0):
    return data((FEWEST, n, n), low=-0.3, high=0.3, seed=seed) + np.eye(n, dtype=np.float32)


def assert_alike(function, fast, *args, ops):
    """It lowers to these kernels, and LAPACK is called only for doubtful factors."""
    program = jax.jit(fast).lower(*args)
    assert kernels(fast, *args) - {"sort"} == ops  # some JAX versions sort to undo a permutation
    assert "lapack" not in program.as_text() or {"lu", "cholesky", "qr"} & ops
    found, expected = program.compile()(*args), jax.jit(function)(*args)
    for x, y in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        np.testing.assert_allclose(x, y, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("function", "ops"),
    [
        (lambda a: jnp.linalg.solve(a, a[0]), {"lu", "solve_triangular"}),
        (jnp.linalg.cholesky, {"cholesky", "solve_triangular"}),
        (lambda a: jnp.linalg.qr(a).R, {"qr", "solve_triangular"}),
        (jnp.linalg.eigvalsh, {"eigh"}),
        (jnp.linalg.svdvals, {"svd"}),
    ],
    ids=["solve", "cholesky", "qr", "eigh", "svd"],
)
def test_under_vmap_scan_and_grad_from_outside(function, ops):
    def loss(a):
        def step(total, scale):
            return total + jnp.sum(function(scale * a) ** 3), None

        return lax.scan(step, 0.0, jnp.array([1, 0.5]))[0]

    def use(f):
        return jax.value_and_grad(lambda a: jax.vmap(f)(a).sum())

    assert_alike(use(loss), use(accelerate(loss)), matrices(2), ops=ops)


@pytest.mark.parametrize(
    ("function", "a", "reason"),
    [
        (jnp.linalg.cholesky, matrices(3)[0], "too small to gain"),
        (jnp.linalg.cholesky, matrices(17), "we have no kernel for this case"),
        (jnp.linalg.cholesky, matrices(3).astype(np.complex64), "we have no kernel for this case"),
        (lax.linalg.lu, matrices(3)[:, :2], "we have no kernel for this case"),
        (partial(lax.linalg.qr, pivoting=True), matrices(3), "we have no kernel for this case"),
    ],
)
def test_what_is_left_to_lapack(function, a, reason):
    fast = accelerate(function)
    assert not kernels(fast, a)
    assert [row.reason for row in fast.changes(a).rows] == [reason]


def test_only_takes_the_names_of_functions():
    def both(a):
        return jnp.linalg.inv(a), jnp.linalg.cholesky(a)

    assert reported(accelerate(both, only=jnp.linalg.cholesky), matrices(2)) == {"cholesky"}
    assert reported(accelerate(both, only="linalg.inv"), matrices(2)) == {"lu", "solve_triangular"}


@pytest.mark.parametrize("odd", [np.inf, np.nan, 3e38])
def test_qr_confines_an_infinity_as_lapack_does(odd):
    a = matrices(3)
    a.reshape(-1, 9)[range(9), range(9)] = odd
    assert "qr" in kernels(accelerate(jnp.linalg.qr), a)
    for ours, theirs in zip(accelerate(jnp.linalg.qr)(a), jnp.linalg.qr(a), strict=True):
        np.testing.assert_array_equal(ours[:9], theirs[:9])
