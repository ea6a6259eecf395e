import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxops import accelerate
from jaxops.kernels.linalg.entries import LARGEST_FACTORED
from jaxops.tools.accelerate.rules.factorizations import FEWEST
from tests.support import examples
from tests.tools.accelerate.support import kernels

COUNT = FEWEST + 3
SIZES = pytest.mark.parametrize(
    ("n", "dtype"),
    [
        (2, "float32"),
        (min(7, LARGEST_FACTORED), "float32"),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in ((3, "float64"), (4, "float32"), (5, "float64"), (16, "float32"))
            if case[0] <= LARGEST_FACTORED
        ),
    ],
)
KINDS = ("normal", "ties", "singular", "scaled", "special")


def matrices(kind, n, seed):
    rng = np.random.default_rng(seed)
    a = rng.standard_normal((COUNT, n, n))
    if kind == "ties":
        return rng.integers(-2, 3, a.shape)
    if kind == "singular":
        return rng.integers(-9, 10, (COUNT, n, n - 1)) @ rng.integers(-3, 4, (COUNT, n - 1, n))
    if kind == "scaled":
        return a * 2.0 ** rng.integers(-20, 20, (COUNT, n, 1))
    if kind == "special":
        places = rng.random(a.shape) < 0.5 / n**2
        a[places] = rng.choice([np.nan, np.inf, -np.inf, 0], places.sum())
    return a


def rivals(function, op, like):
    fast = accelerate(function)
    assert op in kernels(fast, like)
    return fast, jax.jit(function)


def assert_no_less_accurate(ours, theirs, a):
    """Of the products of the factors, by the mean over the batch."""
    size = abs(a).max((1, 2))
    ours, theirs = (np.mean(abs(x - a).max((1, 2)) / size) for x in (ours, theirs))
    assert ours <= 1.25 * theirs


@SIZES
def test_cholesky_fails_where_lapack_does(n, dtype, x64):
    function = partial(lax.linalg.cholesky, symmetrize_input=False)
    both = rivals(function, "cholesky", np.ones((COUNT, n, n), dtype))

    @given(st.sampled_from(KINDS), st.integers(0, 2**32), st.sampled_from([0, 1, -0.1]))
    def check(kind, seed, shift):
        root = matrices(kind, n, seed)
        with np.errstate(invalid="ignore"):
            a = (root @ root.mT + shift * np.eye(n)).astype(dtype)
        ours, theirs = (np.longdouble(f(np.where(np.tri(n), a, np.nan))) for f in both)
        np.testing.assert_array_equal(np.isnan(ours), np.isnan(theirs))
        np.testing.assert_array_equal(np.isinf(ours), np.isinf(theirs))
        if kind == "normal" and shift >= 0:
            ours, theirs, a = (x[np.isfinite(ours).all((1, 2))] for x in (ours, theirs, a))
            assert_no_less_accurate(ours @ ours.mT, theirs @ theirs.mT, a)

    check()


@SIZES
def test_lu_has_the_pivots_of_lapack_and_finds_its_singular_matrices(n, dtype, x64):
    both = rivals(lax.linalg.lu, "lu", np.ones((COUNT, n, n), dtype))

    @given(st.sampled_from(KINDS), st.integers(0, 2**32))
    def check(kind, seed):
        a = matrices(kind, n, seed).astype(dtype)
        (ours, *order), (theirs, *expected) = (jax.device_get(f(a)) for f in both)
        np.testing.assert_array_equal(order, expected)
        np.testing.assert_array_equal(np.isfinite(ours), np.isfinite(theirs))
        found, singular = ((np.diagonal(x, 0, 1, 2) == 0).any(1) for x in (ours, theirs))
        assert found[singular].all()
        if kind in ("normal", "scaled"):
            wide = np.longdouble([ours, theirs])
            products = (np.tril(wide, -1) + np.eye(n)) @ np.triu(wide)
            assert_no_less_accurate(*products, np.take_along_axis(a, order[1][..., None], 1))

    check()


def test_a_singular_matrix_has_no_finite_inverse():
    a = np.float32(matrices("singular", 2, 0))
    ours, theirs = (np.isfinite(f(a)).all((1, 2)) for f in rivals(jnp.linalg.inv, "lu", a))
    assert not ours[~theirs].any()


def test_one_matrix_in_a_loop():
    def each(a):
        return lax.map(lambda a: (jnp.linalg.cholesky(a), jnp.linalg.solve(a, a[0] + 1)), a)

    a = np.float32([[[4, 2], [2, 5]], [[1, 2], [2, 1]], [[1, 1], [1, 1]], [[3, 1], [1, np.nan]]])
    fast = accelerate(each)
    assert kernels(fast, a) >= {"cholesky", "lu", "solve_triangular"}
    for ours, theirs in zip(fast(a), jax.jit(each)(a), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-6)


def test_every_sequence_of_pivots():
    pivots = np.array(list(itertools.product(range(4), repeat=4)), np.int32)
    function = partial(lax.linalg.lu_pivots_to_permutation, permutation_size=4)
    ours, theirs = rivals(function, "lu_pivots_to_permutation", pivots)
    np.testing.assert_array_equal(ours(pivots), theirs(pivots))


@examples(3)
@given(st.integers(1, LARGEST_FACTORED), st.integers(0, 15), st.integers(0, 2**32))
def test_pivots_of_any_length(size, fewer, seed):
    shape = (2, FEWEST // 2, max(1, size - fewer))
    pivots = np.random.default_rng(seed).integers(0, size, shape, np.int32)
    function = partial(lax.linalg.lu_pivots_to_permutation, permutation_size=size)
    ours, theirs = rivals(function, "lu_pivots_to_permutation", pivots)
    np.testing.assert_array_equal(ours(pivots), theirs(pivots))
