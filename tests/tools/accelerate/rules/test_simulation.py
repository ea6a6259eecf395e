import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax, random

from jaxops import accelerate
from tests.support import assert_identical, examples
from tests.tools.accelerate.support import assert_close, data, kernels, reported


def mapped(step, length=100, make=random.key, reverse=False):
    def simulate(seed, *shared):
        rows = random.split(make(seed), length)
        return lax.scan(lambda _, key: (None, step(key, *shared)), None, rows, reverse=reverse)[1]

    return simulate


@examples(3)
@given(
    st.sampled_from([16, 17, 100, 700]),
    st.sampled_from([1, 5, 256]),
    st.sampled_from([random.key, random.PRNGKey]),
    st.booleans(),
    st.integers(0, 99),
)
def test_each_step_gives_what_it_gave(length, width, make, reverse, seed):
    def resample(key, x):
        chosen = x[random.bits(key, x.shape) % len(x)]
        return {"chosen": chosen, "best": chosen.argmax(), "same": x.max(), "key": key}

    simulate, x = mapped(resample, length, make, reverse), data(width, seed=seed)
    assert "simulation" in kernels(accelerate(simulate), seed, x)
    ours, theirs = accelerate(simulate)(seed, x), jax.jit(simulate)(seed, x)
    assert (ours.pop("key") == theirs.pop("key")).all()
    jax.tree.map(assert_identical, ours, theirs)


def test_the_other_rules_see_its_steps():
    fast = accelerate(mapped(lambda key: random.gamma(key, 2.0, (3,))))
    assert kernels(fast, 0) == reported(fast, 0) >= {"simulation", "gamma"}


@pytest.mark.long
def test_a_hierarchical_model_and_its_gradient():
    def model(key, alpha):
        first, second = random.split(key)
        rate = random.gamma(first, alpha, (4,))
        return rate.sum() * random.poisson(second, 4 * lax.stop_gradient(rate))

    both = jax.value_and_grad(lambda alpha: mapped(model)(0, alpha).mean())
    assert_close(accelerate(both)(2.5), jax.jit(both)(2.5))


@pytest.mark.parametrize(
    "simulate",
    [
        mapped(random.normal, make=lambda seed: random.key(seed, impl="rbg")),
        mapped(random.normal, length=3),
        mapped(lambda key: random.normal(key, (1000,)).sum()),
        mapped(lambda key: random.normal(key, (0,))),
        mapped(lambda key: lax.cond(random.bernoulli(key), jnp.sin, jnp.cos, 1.0)),
        mapped(lambda key: jax.debug.callback(np.shape, random.normal(key))),
        mapped(lambda key: random.key_data(key).sum()),
    ],
    ids=["rbg", "short", "wide", "empty", "branch", "effect", "no draw"],
)
def test_what_vmap_would_change_or_not_help_is_left(simulate):
    assert "simulation" not in kernels(accelerate(simulate), 0)
