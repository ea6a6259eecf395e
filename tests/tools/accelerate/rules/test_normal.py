import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax, random

from jaxops import accelerate
from jaxops.core import compat
from tests.support import assert_identical
from tests.tools.accelerate.support import data, kernels


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.long)])
def test_the_draws_are_jaxs(dtype):
    def antithetic(key):
        z = jax.vmap(lambda key: random.normal(key, (), dtype))(random.split(key, 300))
        return jnp.stack([z, -z], axis=1)

    ours, theirs = accelerate(antithetic), jax.jit(antithetic)

    @given(st.integers(0, 2**31 - 1))
    def check(seed):
        assert_identical(ours(random.key(seed)), theirs(random.key(seed)))

    with jax.enable_x64(dtype == "float64"):
        assert ("normal" in kernels(ours, random.key(0))) == compat.BARRIER_ENDS_A_FUSION
        check()


def test_what_is_computed_once_or_is_no_draw_is_left():
    assert not kernels(accelerate(lambda key: 2 * random.normal(key, (300,))), random.key(0))
    assert not kernels(accelerate(lambda x: lax.erf_inv(x)[:, None] * x), data(300))
