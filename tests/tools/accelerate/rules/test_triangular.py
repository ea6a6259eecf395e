from functools import partial

import jax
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

OPTIONS = ("left_side", "lower", "transpose_a", "conjugate_a", "unit_diagonal")
# The batch, the rows and the right-hand sides.
SHAPES = [((FEWEST,), 2, 3), ((2, FEWEST), 5, 4), ((FEWEST,), 9, 1), ((), 3, 8192)]


@examples(6)
@given(
    st.sampled_from([shape for shape in SHAPES if shape[1] <= LARGEST_FACTORED]),
    st.fixed_dictionaries(dict.fromkeys(OPTIONS, st.booleans())),
    st.sampled_from(["float32", "float64"]),
    st.integers(0, 2**32),
)
def test_it_solves_as_blas_does(shape, options, dtype, seed):
    (batch, n, vectors), left, rng = shape, options["left_side"], np.random.default_rng(seed)
    read = np.tri(n, k=-options["unit_diagonal"], dtype=bool)
    read = read if options["lower"] else read.T
    a = np.where(read, rng.uniform(-1, 1, (*batch, n, n)) + 2 * np.eye(n), np.nan).astype(dtype)
    b = rng.standard_normal((*batch, n, vectors) if left else (*batch, vectors, n)).astype(dtype)
    matrix = np.longdouble(np.where(read, a, np.eye(n)))
    matrix = matrix.mT if options["transpose_a"] else matrix
    solve = partial(lax.linalg.triangular_solve, **options)
    with jax.enable_x64(True):
        both = accelerate(solve), jax.jit(solve)
        assert kernels(both[0], a, b) == {"solve_triangular"}
        solutions = (np.asarray(f(a, b)) for f in both)
        ours, theirs = (abs((matrix @ x if left else x @ matrix) - b).mean() for x in solutions)
        assert ours <= 1.25 * theirs
        for x in (a, b):
            places = rng.random(x.shape) < 0.02
            x[places] = rng.choice([np.nan, np.inf, 0], places.sum())
        np.testing.assert_array_equal(*(np.isfinite(f(a, b)) for f in both))


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        ((FEWEST, 2, 2), (FEWEST, 2, 0), "float32"),
        ((0, 2, 2), (0, 2, 1), "float32"),
        ((FEWEST, 2, 2), (FEWEST, 2, 1), "complex64"),
        ((FEWEST, 16, 16), (FEWEST, 16, 16), "float32"),
        ((2, 2), (2, 2), "float32"),
    ],
)
def test_what_is_left_to_blas(a, b, dtype):
    fast = accelerate(partial(lax.linalg.triangular_solve, left_side=True))
    assert not kernels(fast, np.ones(a, dtype), np.ones(b, dtype))
