import jax
import jax.numpy as jnp
import lineax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxops.core import compat
from jaxops.tools.accelerate import compiler
from tests.support import examples
from tests.tools.accelerate.rules.support import assert_same, both, seeds, tied

wide = st.sampled_from(["float32", "float64"])


@examples(4)
@given(seeds, st.integers(16, 60), st.integers(1, 3), wide)
def test_the_fft_of_real_data(seed, length, rank, dtype):
    x = np.random.default_rng(seed).standard_normal((65, 64, length)).astype(dtype)
    axes = range(-rank, 0)
    exact = np.fft.fftn(x.astype(np.longdouble), axes=axes)
    ours, theirs = both("fft", lambda x: jnp.fft.fftn(x, axes=axes), x)
    assert ours.dtype == theirs.dtype
    assert np.linalg.norm(ours - exact) <= 1.1 * np.linalg.norm(theirs - exact)


@examples(4)
@given(seeds, st.integers(8200, 9000), st.sampled_from(["add", "max", "min"]), wide)
def test_a_gather_that_feeds_a_scatter(seed, edges, name, dtype):
    senders, receivers = np.random.default_rng(seed).integers(-110, 110, (2, edges), np.int32)

    def pass_messages(x, weights):
        return getattr(jnp.zeros_like(x).at[receivers], name)(x[senders] * weights[:, None])

    def function(x, weights):
        return pass_messages(x, weights), jax.grad(lambda x: (x[senders] * x[receivers]).sum())(x)

    x, weights = tied(seed, (100, 64), dtype, 0), tied(seed, edges, dtype, 0.001)
    assert_same("scatter", function, x, weights, signed_zeros=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softplus_is_no_less_accurate(dtype):
    x = np.append(np.random.default_rng(0).normal(0, 5, 10**5), [0, 60, -60]).astype(dtype)
    exact = np.logaddexp(0, x.astype(np.longdouble))
    found = both("log1p", jax.nn.softplus, np.append(x, [np.inf, -np.inf, np.nan]).astype(dtype))
    ours, theirs = (abs(y[:-3] - exact) / np.spacing(exact.astype(dtype)) for y in found)
    assert ours.max() <= theirs.max()
    assert ours.mean() <= 1.05 * theirs.mean()
    np.testing.assert_array_equal(found[0][-3:], [np.inf, 0, np.nan])


@examples(3)
@given(seeds, st.integers(9, 32), wide)
def test_a_product_with_few_columns(seed, chains, dtype):
    x, weights = tied(seed, (300, 5), dtype, 0), tied(seed + 1, (chains, 5), dtype, 0)
    function = jax.vmap(lambda x, w: abs(x @ w), (None, 0))
    ours = assert_same("transpose", function, x, weights)
    np.testing.assert_array_equal(ours, abs(weights @ x.T))


@examples(3)
@given(seeds, st.integers(4, 9), st.booleans())
def test_a_residual_that_is_the_same_at_every_step(seed, length, reverse):
    def loss(a, b, xs):
        def step(h, x):
            return (h + x) @ jnp.concatenate([a, b], 1) % 3, h.sum()

        return lax.scan(step, xs[0], xs, reverse=reverse)[1].sum()

    def function(a, b, xs):
        _, (weights, ys) = lax.scan(lambda c, x: (c + 1, (a * 2, x * c)), 0.0, xs)
        sums = lax.scan(
            lambda c, x: (c + x[1] @ x[0], c), jnp.ones((2, 32)), (weights, ys), reverse=reverse
        )
        return sums, jax.grad(loss, (0, 1))(a, b, xs[:2])

    a, b = tied(seed, (2, 64, 32), "float32", 0)
    assert_same(
        "scan", function, a, b, tied(seed, (length, 2, 64), "float32", 0), signed_zeros=False
    )


@examples(4)
@given(seeds, st.integers(260, 300), st.sampled_from(["edge", "wrap", "reflect"]), wide)
def test_the_boundaries_of_a_stencil(seed, side, mode, dtype):
    def neighbours(p):
        return p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2]

    def step(u):
        u = neighbours(jnp.pad(u, 1, mode))
        return u.at[1:-1, 1:-1].set(neighbours(u)), u.at[1:-1, 1:-1].add(neighbours(u))

    x = tied(seed, (side, 260), dtype, 0)
    replaced, added = assert_same("stencil" if compat.BARRIER_ENDS_A_FUSION else None, step, x)
    u = neighbours(np.pad(x, 1, mode))
    np.testing.assert_array_equal(replaced[1:-1, 1:-1], neighbours(u))
    np.testing.assert_array_equal(added, u + np.pad(neighbours(u), 1))


@examples(3)
@given(seeds, wide, st.booleans())
def test_matrices_of_one_entry(seed, dtype, unit):
    def function(a, b):
        solved = lax.linalg.triangular_solve(a, b, left_side=True, unit_diagonal=unit)
        return lax.linalg.cholesky(a), solved

    a, b = tied(seed, (300, 1, 1), dtype, 0.1), tied(seed + 1, (300, 1, 2), dtype, 0.1)
    for ours, theirs in zip(*both("cholesky", function, a, b), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2 * np.finfo(dtype).eps)


def test_it_sees_into_a_lineax_solve():
    def solve(a, b):
        return lineax.linear_solve(lineax.MatrixLinearOperator(a), b).value

    a, b = np.random.default_rng(0).random((2, 300, 3, 3), np.float32)
    a, b = a + 3 * np.eye(3, dtype=np.float32), b[:, 0]
    ours, _ = both("solve_triangular", jax.vmap(solve), a, b)
    np.testing.assert_allclose(ours, np.linalg.solve(a, b[..., None])[..., 0], atol=1e-6)


def test_the_full_vector_width_is_asked_for_unless_it_changes_or_slows_an_op():
    def asked(function, *args):
        return bool(compiler.options_for(jax.make_jaxpr(jax.jit(function))(*args)))

    assert asked(jnp.matmul, np.ones((500, 20)), np.ones((20, 4)))
    assert not asked(jnp.matmul, np.ones((500, 20)), np.ones(20))
    assert not asked(jax.random.beta, jax.random.key(0), 1.0, 2.0)
