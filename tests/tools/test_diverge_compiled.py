"""A fault that only the optimising compiler makes, which the other tests run without."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops


def test_a_jitted_port_is_judged_by_what_it_returns():
    x = np.float32(4097 + 2 * np.arange(32))
    squares = x * x - 2

    def f(x):
        return x * x - squares

    if np.array_equal(f(x), jax.jit(f)(x)):
        pytest.skip("this CPU does not fuse a product into a sum")
    x = jnp.asarray(x)
    assert jaxops.diverge(f, f)(x).first is None
    assert jaxops.diverge(f, jax.jit(f))(x).first is not None
