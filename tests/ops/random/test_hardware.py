"""The masks of the A2's hardware generator. The values are from the goldens of CANN's tests."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxops import cann, random
from tests.support import assert_identical

MASKS = {
    "float16": "ffde97affc257b10effaffa78e77f89c",
    "bfloat16": "a72ff7dbbbb69faff67f5ffdb7dde72e",
    "float32": "4b7cf78871f5df7e9e7b93f5f83cf74f",
}
DROPPED = {
    "float16": [1.427734375, 2.85546875, 0, 5.7109375, 0, 0, 9.9921875, 0],
    "bfloat16": [1.4296875, 2.859375, 0, 5.71875, 0, 0, 10, 0],
    "float32": [1.4285714626312256, 2.857142925262451, 0, 5.714285850524902, 0, 0, 10, 0],
}


@pytest.mark.parametrize("dtype", MASKS)
def test_the_mask_depends_on_the_dtype_of_the_probability(dtype):
    draw = jax.jit(lambda p: cann.dsa_gen_bit_mask((4, 32), p, 42, offset=12))
    assert np.asarray(draw(jnp.asarray(0.3, dtype))).tobytes().hex() == MASKS[dtype]


@pytest.mark.parametrize("dtype", DROPPED)
def test_dropout(dtype):
    x = np.arange(1, 9).astype(jnp.dtype(dtype))
    y, mask = random.dropout(42, x, 0.3, offset=12, stream="dsa", return_mask=True)
    assert y.tolist() == DROPPED[dtype]
    assert np.asarray(mask).tobytes().hex() == MASKS["float32"]


def test_bernoulli_is_the_mask_of_one_probability():
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(MASKS["float32"]), "u1"), bitorder="little")
    assert_identical(random.bernoulli(42, 0.7, 128, offset=12, stream="dsa"), bits == 1)
    with pytest.raises(ValueError, match="Give one number"):
        random.bernoulli(42, np.float32([0.5, 0.7]), stream="dsa")


def test_it_has_no_counter():
    with pytest.raises(ValueError, match="'dsa' has no counter"):
        random.uniform(42, 3, counter=1, stream="dsa")


def test_integers_are_truncated_toward_zero_as_in_the_golden():
    assert set(random.integers(1, 2000, low=-5, high=0, stream="dsa").tolist()) == {*range(-4, 1)}


@pytest.mark.parametrize(
    ("low", "high"), [(2**30 + 1, 2**30 + 128), (0, 2**24 + 1), (-(2**24) - 1, 0)]
)
def test_integers_refuses_bounds_that_float32_does_not_hold(low, high):
    with pytest.raises(ValueError, match="computes in float32"):
        random.integers(1, 4, low=low, high=high, stream="dsa")
