import jax
import numpy as np
import pytest

import jaxops
from benchmarks import suite

# The others need more libraries.
PROGRAMS = suite.programs("kernels", "learning", "statistics", "physics", "matrices")


@pytest.mark.long
@pytest.mark.parametrize("name", PROGRAMS)
def test_an_accelerated_program_agrees_with_plain_jax(name):
    with suite.loaded(PROGRAMS[name]) as (function, args, dtype):
        actual, expected = jax.jit(jaxops.accelerate(function))(*args), jax.jit(function)(*args)
        assert jax.tree.map(jax.typeof, actual) == jax.tree.map(jax.typeof, expected)
    assert suite.difference(actual, expected) <= suite.TOLERANCES[dtype]


def test_the_headline_has_two_dozen_programs_with_names_of_their_own():
    headline = suite.programs("headline")
    assert len(headline) >= 24
    assert len(suite.programs("unseen")) == 8
    names = [*headline, *suite.programs("unseen"), *suite.programs("retired"), *PROGRAMS]
    assert len(set(names)) == len(names)


def test_a_wrong_result_shows_beside_a_larger_one():
    large, small = np.full(100, 1e9), np.array([3.0, 4.0])
    assert suite.difference((large, 2 * small), (large, small)) == 1
    assert np.isnan(suite.difference((large, np.nan * small), (large, small)))
