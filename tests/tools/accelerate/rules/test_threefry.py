import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax, random
from jax.extend.random import threefry_2x32

from jaxops import accelerate
from jaxops.tools.accelerate.rules.threefry import unrolled
from tests.support import assert_identical, examples
from tests.tools.accelerate.support import assert_close, data, kernels

shapes = st.lists(st.sampled_from([1, 2, 3, 33]), max_size=2).map(tuple)
FUNCTIONS = {
    "split": lambda key, shape, _: random.key_data(random.split(key, shape)),
    "fold_in": lambda key, *_: random.key_data(random.fold_in(key, random.key_data(key)[0])),
    "bits": lambda key, shape, dtype: random.bits(key, shape, dtype),
    "hash": lambda key, shape, _: threefry_2x32(random.key_data(key), jnp.ones(shape, "uint32")),
}


@pytest.mark.parametrize("name", FUNCTIONS)
@examples(3)
@given(shapes, shapes, st.sampled_from([8, 16, 32, 64]), st.booleans(), st.integers(0, 99))
def test_the_words_are_jaxs(name, batch, shape, width, partitionable, seed):
    def function(key):
        return FUNCTIONS[name](key, shape, f"uint{width}")

    for _ in batch:
        function = jax.vmap(function)
    keys = random.wrap_key_data(data((*batch, 2), "uint32", 0, 2**32, seed))
    with jax.threefry_partitionable(partitionable), jax.enable_x64(width == 64):
        assert_identical(jax.jit(lambda k: unrolled(function, k))(keys), jax.jit(function)(keys))


@pytest.mark.parametrize("make", [random.key, pytest.param(random.PRNGKey, marks=pytest.mark.long)])
def test_a_chain_of_single_keys_and_its_gradient(make):
    def walk(x, key):
        def step(carry, i):
            key, subkey = random.split(carry[1])
            return (carry[0] * random.uniform(random.fold_in(subkey, i)) + 1, key), None

        return lax.scan(step, (x, key), np.arange(5))[0][0]

    both = jax.value_and_grad(walk)
    assert kernels(accelerate(both), 1.0, make(7)) == {"threefry"}
    assert_close(accelerate(both)(1.0, make(7)), jax.jit(both)(1.0, make(7)))


def test_other_generators_and_a_few_words_are_left():
    assert kernels(accelerate(lambda k: random.bits(k, (4096,))), random.key(7)) == {"threefry"}
    assert not kernels(accelerate(lambda k: random.bits(k, (4096,))), random.key(7, impl="rbg"))
    assert not kernels(accelerate(random.split), random.key(7))
