import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from tests.support import examples
from tests.tools.accelerate.rules.support import assert_same, floats, seeds, tied

POOLS = {"sum": (0.0, lax.add), "max": (-np.inf, lax.max), "min": (np.inf, lax.min)}


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def pool(name, sizes, strides, padding, last, base=(1, 1), gaps=(1, 1)):
    def placed(pair, other):
        return (other, *pair) if last else (*pair, other)

    window = placed(sizes, 1), placed(strides, 1), placed(padding, (0, 0))
    return lambda x: lax.reduce_window(x, *POOLS[name], *window, placed(base, 1), placed(gaps, 1))


windows = pairs(1, 4), pairs(1, 3), st.tuples(pairs(0, 2), pairs(0, 2)), st.booleans()


def image(seed, dtype, last, special):
    return tied(seed, (72, 22, 23) if last else (22, 23, 72), dtype, special)


@examples(6)
@given(seeds, floats, st.sampled_from([*POOLS]), *windows, pairs(1, 2), pairs(1, 2))
def test_pools(seed, dtype, name, sizes, strides, padding, last, base, gaps):
    function = pool(name, sizes, strides, padding, last, base, gaps)
    x = image(seed, dtype, last, 0.01 if name == "sum" else 0)
    assert_same("pool", function, x, signed_zeros=False)


@examples(6)
@given(seeds, floats, st.sampled_from([*POOLS]), *windows)
def test_gradients_go_to_the_same_of_equal_elements(
    seed, dtype, name, sizes, strides, padding, last
):
    function, x = pool(name, sizes, strides, padding, last), image(seed, dtype, last, 0.1)
    cotangent = tied(seed + 1, jax.eval_shape(function, x).shape, dtype, 0.01)
    assert_same("pool", lambda x, dy: jax.vjp(function, x)[1](dy), x, cotangent, signed_zeros=False)
