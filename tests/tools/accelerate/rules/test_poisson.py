import functools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import random

from jaxops import accelerate
from jaxops.tools.accelerate.rules import poisson, sampling
from tests.support import assert_identical
from tests.tools.accelerate.support import assert_close, data, installed, kernels

pytestmark = pytest.mark.skipif(
    "random_poisson" not in str(jax.make_jaxpr(random.poisson)(random.key(0), 1.0)),
    reason="this JAX has no primitive for it, and draws other values",
)
long = functools.partial(pytest.param, marks=pytest.mark.long)
SPECIAL = [0, -0.0, np.inf, -np.inf, np.nan, -3, 10, 10 - 2**-20, 1e-30, 1e-40, 3e38]


@pytest.mark.parametrize(
    ("batch", "size", "dtype"),
    [
        ((), 1500, "int32"),
        long((3, 2), 300, "uint8"),
        long((20,), 1, "int64"),
        long((70,), 9, "int32"),
    ],
)
def test_the_draws_are_jaxs(batch, size, dtype):
    theirs = functools.partial(random.poisson, dtype=dtype)
    for _ in batch:
        theirs = jax.vmap(theirs)
    shape, theirs = (*batch, size), jax.jit(theirs)
    ours = jax.jit(functools.partial(poisson.sample, shape=shape, dtype=dtype))

    @given(st.integers(0, 2**31 - 1), st.sampled_from([0.9, 2, 12]), st.booleans())
    def check(seed, decades, special):
        rate = 10 ** data(shape, "float32", -1, decades, seed)
        if special:
            rate.flat[: len(SPECIAL)] = SPECIAL
        keys = random.split(random.key(seed), batch)
        assert_identical(ours(keys, rate), theirs(keys, rate))

    with jax.enable_x64(dtype == "int64"):
        assert kernels(accelerate(theirs), random.split(random.key(0), batch), data(shape)) >= {
            "poisson"
        }
        check()


@pytest.mark.long
@pytest.mark.parametrize("rate", [12.3, 3e7, 10 ** data(50_000, "float32", 0, 8)])
def test_a_constant_rate_is_folded_alike(rate):
    def draw(key):
        return random.poisson(key, rate, (50_000,))

    assert_identical(accelerate(draw)(random.key(1)), jax.jit(draw)(random.key(1)))


@pytest.mark.long
def test_this_jax_passes_the_probe():
    with installed(version="0.1.0"):
        assert sampling.draws_are_known(*poisson._PROBE)


def test_it_is_left_where_the_bits_are_laid_out_otherwise():
    def draw(key):
        with jax.threefry_partitionable(False):
            return random.poisson(key, 3.0, (700,))

    assert not kernels(accelerate(draw), random.key(1))


@pytest.mark.long
def test_one_rate_for_all_in_a_gradient():
    both = jax.value_and_grad(lambda w, rate, key: w * random.poisson(key, rate, (700,)).sum())
    arguments = (2.0, 25.0, random.key(1))
    assert kernels(accelerate(both), *arguments) == {"poisson"}
    assert_close(accelerate(both)(*arguments), jax.jit(both)(*arguments), rtol=0)
