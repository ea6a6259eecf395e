import functools
from unittest import mock

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import random

from jaxops import accelerate
from jaxops.tools.accelerate.rules import gamma, sampling
from tests.support import assert_identical
from tests.tools.accelerate.support import assert_close, data, installed, kernels

long = functools.partial(pytest.param, marks=pytest.mark.long)
SPECIAL = [0, -0.0, np.inf, -np.inf, np.nan, -0.5, -2 / 3, -3, 1, 1 - 2**-24, 1e-30, 1e-40, 3e38]


@pytest.mark.parametrize(
    ("batch", "size", "dtype", "log_space", "partitionable"),
    [
        ((), 1500, "float32", False, True),
        long((), 1500, "float32", True, True),
        long((3, 2), 300, "float32", False, False),
        long((20,), 1, "float64", False, True),
        long((), 1500, "float64", True, False),
    ],
)
def test_the_draws_are_jaxs(batch, size, dtype, log_space, partitionable):
    theirs = random.loggamma if log_space else random.gamma
    theirs = functools.partial(theirs, dtype=dtype)
    for _ in batch:
        theirs = jax.vmap(theirs)
    shape, theirs = (*batch, size), jax.jit(theirs)
    ours = jax.jit(functools.partial(gamma.sample, log_space=log_space))

    @given(st.integers(0, 2**31 - 1), st.sampled_from([0.1, 1, 30]), st.booleans())
    def check(seed, decades, all_above_one):
        alpha = 10 ** data(shape, dtype, 0 if all_above_one else -decades, decades, seed)
        if not all_above_one:
            alpha.flat[: len(SPECIAL)] = SPECIAL
        keys = random.split(random.key(seed), batch)
        assert_identical(ours(keys, alpha), theirs(keys, alpha))

    with jax.enable_x64(dtype == "float64"), jax.threefry_partitionable(partitionable):
        keys = random.split(random.key(0), batch)
        assert "gamma" in kernels(accelerate(theirs), keys, data(shape, dtype))
        check()


slope = jax.grad(lambda alpha, key: random.gamma(key, alpha, dtype=alpha.dtype).sum())


@pytest.mark.skipif(
    "random_gamma_grad" not in str(jax.make_jaxpr(slope)(data(), random.key(0))),
    reason="this JAX has no primitive for it",
)
@pytest.mark.parametrize("dtype", ["float32", long("float64")])
def test_the_derivative_is_jaxs(dtype):
    ours = jax.jit(gamma.derivative)
    theirs = jax.jit(lambda *rows: jax.lax.map(lambda row: jax.lax.random_gamma_grad(*row), rows))

    @given(st.integers(0, 99))
    def check(seed):
        alpha = 10 ** data(500, dtype, -3, 3, seed)
        x = np.random.default_rng(seed).gamma(alpha).astype(dtype)
        alpha[: len(SPECIAL) - 1], x[-len(SPECIAL) :] = SPECIAL[:-1], SPECIAL
        assert_identical(ours(alpha, x), theirs(alpha, x))

    with jax.enable_x64(dtype == "float64"):
        assert "gamma_grad" in kernels(accelerate(slope), data(dtype=dtype), random.key(0))
        check()


@pytest.mark.long
def test_one_alpha_for_all_and_its_gradient():
    both = jax.value_and_grad(lambda a, key: random.loggamma(key, a, (700,)).sum())
    assert "gamma" in kernels(accelerate(both), 0.7, random.key(1))
    assert_close(accelerate(both)(0.7, random.key(1)), jax.jit(both)(0.7, random.key(1)))


@pytest.mark.long
@pytest.mark.parametrize(("alpha", "sampler"), [(0.3, random.loggamma), (2.5, random.gamma)])
def test_one_alpha_for_all_is_rounded_alike(alpha, sampler):
    def draw(key, traced):
        return sampler(key, alpha, (20_000,)), sampler(key, traced, (20_000,))

    arguments = (random.key(1), alpha)
    assert_identical(accelerate(draw)(*arguments), jax.jit(draw)(*arguments))


def test_it_is_left_if_jax_uses_its_keys_otherwise():
    fast = accelerate(lambda key: random.gamma(key, 2.0, (100,)))
    other = {False: (gamma._PROBES[False][0], lambda _, x: x)}
    with installed(version="0.1.0"), mock.patch.dict(gamma._PROBES, other):
        assert sampling.OTHER_DRAWS in str(fast.changes(random.key(0)))


@pytest.mark.long
@pytest.mark.parametrize("log_space", [False, True])
def test_this_jax_passes_the_probe(log_space):
    with installed(version="0.1.0"):
        assert sampling.draws_are_known(*gamma._PROBES[log_space], 0.5, 1.5)
