from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxops import accelerate
from jaxops.core import compat
from tests.support import examples
from tests.tools.accelerate.support import kernels

REPLACED = {"matmul"} if compat.BARRIER_ENDS_A_FUSION else set()
SIDES = {"b": 3, "c": 2, "i": 5, "j": 4, "k": 4, "l": 2, "m": 33}
FORMS = [
    *("mk,kj->mj", "mk,jk->jm", "km,ki->mi", "imk,kj->imj", "lmk,kjl->mj"),
    *("bik,bjk->bij", "bcki,bckj->bcij"),
]


def in_a_loop(function):
    return lambda *operands: lax.map(lambda each: function(*each), operands)


@examples(7)
@given(st.sampled_from(FORMS), st.sampled_from(["float32", "float64"]), st.integers(0, 2**32))
def test_it_is_the_dot_that_it_replaces(form, dtype, seed):
    rng, (left, right, result) = np.random.default_rng(seed), form.replace("->", ",").split(",")
    a, b = (rng.standard_normal([16, *map(SIDES.get, x)]).astype(dtype) for x in (left, right))
    exact = np.einsum(f"z{left},z{right}->z{result}", np.longdouble(a), np.longdouble(b))
    product = in_a_loop(partial(jnp.einsum, form))
    with jax.enable_x64(True):
        both = accelerate(product), jax.jit(product)
        assert kernels(both[0], a, b) == REPLACED
        ours, theirs = (abs(np.asarray(f(a, b)) - exact).mean() for f in both)
        assert ours <= 1.25 * theirs
        a, b = (rng.choice([0, -0.0, 1, -1] * 9 + [np.inf, np.nan], x.shape) for x in (a, b))
        ours, theirs = (np.asarray(f(a.astype(dtype), b.astype(dtype))) for f in both)
    np.testing.assert_array_equal(ours, theirs)
    assert not np.signbit(ours[ours == 0]).any()


def test_outside_a_loop_only_a_long_product_gains():
    fast, rotation = accelerate(jnp.matmul), np.ones((3, 3), np.float32)
    assert kernels(fast, np.ones((2**15, 3), np.float32), rotation) == REPLACED
    assert not kernels(fast, np.ones((100, 3), np.float32), rotation)


@pytest.mark.parametrize(
    ("a", "b", "dtype"),
    [
        ((64, 4), (4, 4), "int32"),
        ((64, 4), (4, 4), "complex64"),
        ((64, 4), (4,), "float32"),
        ((0, 4), (4, 4), "float32"),
        ((64, 0), (0, 4), "float32"),
        ((64, 64), (64, 4), "float32"),
    ],
)
def test_what_is_left_to_xla(a, b, dtype):
    fast = accelerate(in_a_loop(jnp.matmul))
    assert not kernels(fast, np.ones((2, *a), dtype), np.ones((2, *b), dtype))
