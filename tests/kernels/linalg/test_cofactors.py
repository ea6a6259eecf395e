"""The derivatives of `det` at matrices of every rank, against exact minors."""

import itertools

import jax
import numpy as np
import pytest

from jaxops.linalg import det
from tests.ranges import assert_in_range, exact


def minors(a, order):
    """The derivatives by `order` entries, from Leibniz's formula. Small integers keep it exact."""
    n = a.shape[-1]
    found = np.zeros(a.shape[:1] + (n, n) * order, complex)
    for columns in itertools.permutations(range(n)):
        sign = (-1) ** sum(i > j for i, j in itertools.combinations(columns, 2))
        entries = a[:, range(n), columns]
        for rows in itertools.permutations(range(n), order):
            place = [k for i in rows for k in (i, columns[i])]
            found[(slice(None), *place)] += sign * np.delete(entries, rows, 1).prod(1)
    return found


def of_every_rank(n, dtype):
    """Products of integer factors, some of them sparse, and shuffled diagonals with zeros."""
    rng, found = np.random.default_rng(n), []
    for rank, density in itertools.product(range(max(n - 3, 0), n + 1), (1, 1, 0.7, 0.5)):
        parts = rng.integers(-2, 3, (2, 2, n, rank)) * (rng.random((2, n, rank)) < density)
        u, v = parts[0] + 1j * parts[1] * (np.dtype(dtype).kind == "c")
        diagonal = np.diag(rng.permutation((np.arange(n) < rank) * np.arange(2, n + 2)))
        found += [u @ v.T, rng.permutation(diagonal)]
    return np.array(found)


def as_dtype(a, dtype):
    return (a if np.dtype(dtype).kind == "c" else a.real).astype(dtype)


@jax.jit
def gradient(a):
    value, pull = jax.vjp(det, a)
    return pull(np.ones(value.shape, value.dtype))[0]


def size_of_minors(a, order):
    """What a rounding of the entries moves them by is relative to this."""
    values = np.linalg.svd(a, compute_uv=False)
    size = values[:, 0] * values[:, : max(a.shape[-1] - order - 1, 0)].prod(1)
    return np.maximum(size, 1).reshape(-1, *[1, 1] * order)


@pytest.mark.parametrize(
    ("n", "dtype"),
    [
        (3, "complex64"),
        (5, "float32"),
        pytest.param(5, "complex128", marks=pytest.mark.long),
        pytest.param(6, "float64", marks=pytest.mark.long),
    ],
)
def test_the_gradient(n, dtype, x64):
    a = of_every_rank(n, dtype)
    found = gradient(as_dtype(a, dtype))
    assert_in_range(found, exact(minors(a, 1)), size_of_minors(a, 1))


@pytest.mark.parametrize("mode", [pytest.param(jax.jacfwd, marks=pytest.mark.long), jax.jacrev])
def test_the_hessian_under_vmap(mode):
    a = of_every_rank(5, "float32")[::3]
    found = jax.jit(jax.vmap(mode(jax.grad(det))))(as_dtype(a, "float32"))
    error = abs(np.asarray(found) - minors(a, 2)) / size_of_minors(a, 2)
    assert error.max() < 16 * np.finfo(np.float32).eps


@pytest.mark.parametrize("n", [4, 5])
def test_no_cofactor_overflows_before_it_must(n):
    a = of_every_rank(n, "float32")
    rng = np.random.default_rng(0)
    # Up to 4 x 4 the multipliers must be in range, as for the determinant itself.
    rows = 2.0 ** rng.integers(-60, 60, (len(a), n, 1)) if n > 4 else np.ones((1, n, 1))
    scales = rows * 2.0 ** rng.integers(-55, 55, (len(a), 1, n))
    factors = exact(np.diagonal(scales, 0, 1, 2)).prod(1)[:, None, None] / exact(scales)
    found = gradient(as_dtype(a * scales, "float32"))
    assert_in_range(found, exact(minors(a, 1)) * factors, size_of_minors(a, 1) * factors, 64)


@pytest.mark.long
def test_a_large_matrix_with_a_zero_on_its_diagonal():
    entries = np.resize([2.0**40, 1, 2.0**-40], 30)
    entries[4] = 0
    expected = np.zeros((30, 30))
    expected[4, 4] = 1
    np.testing.assert_array_equal(gradient(np.diag(entries)), expected)
