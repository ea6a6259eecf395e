import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from tests.support import examples
from tests.tools.accelerate.rules.support import assert_same, both, floats, seeds, tied

SEARCHES = "searchsorted" if jax.__version_info__ >= (0, 12) else None  # which made it a primitive
keys = st.sampled_from(["float32", "bfloat16", "int32"])


@examples(4)
@given(
    seeds,
    st.integers(1, 300),
    floats | st.sampled_from(["int32", "uint32", "int64"]),
    st.sampled_from(["left", "right"]),
    st.booleans(),
    st.sampled_from([(0, 0), (0, None), (None, 0)]),
)
def test_searchsorted_agrees_even_on_unsorted_arrays(seed, length, dtype, side, ordered, axes):
    table, queries = tied(seed, (2, length), dtype, 0.1), tied(seed + 1, (2, 2100), dtype, 0.1)
    if ordered:
        table = np.sort(table.astype(float)).astype(table.dtype)
    args = [x if axis == 0 else x[0] for x, axis in zip((table, queries), axes, strict=True)]
    search = jax.vmap(lambda a, v: jnp.searchsorted(a, v, side), axes)
    ours = assert_same(SEARCHES, search, *args)
    if ordered:
        expected = np.searchsorted(table[0].astype(float), queries[0].astype(float), side)
        np.testing.assert_array_equal(ours[0], expected)


def test_interp_and_histogram_are_searches():
    x, knots = np.random.default_rng(0).random(5000), np.linspace(0, 1, 40) ** 2
    ours, _ = both(
        SEARCHES, lambda x: (jnp.interp(x, knots, -knots), jnp.histogram(x, knots)[0]), x
    )
    np.testing.assert_allclose(ours[0], np.interp(x, knots, -knots), rtol=1e-14)
    np.testing.assert_array_equal(ours[1], np.histogram(x, knots)[0])


@examples(4)
@given(seeds, st.integers(1, 16), st.integers(64, 3000), keys, st.sampled_from([1, 200]))
def test_top_k(seed, k, length, dtype, spread):
    x = tied(seed, (2**15 // length + 32, length), dtype)
    x *= np.random.default_rng(seed).integers(1, spread + 1, x.shape).astype(x.dtype)
    assert_same("top_k", lambda x: lax.top_k(x, k), x)


def test_top_k_of_a_vocabulary():
    x = np.random.default_rng(0).standard_normal(50257, np.float32)
    _, index = assert_same("top_k", lambda x: lax.top_k(x, 40), x)
    np.testing.assert_array_equal(index, np.argsort(-x, kind="stable")[:40])


@examples(4)
@given(seeds, st.integers(1, 16), st.integers(64, 600), keys, st.booleans(), st.booleans())
def test_one_end_of_a_sort(seed, k, length, dtype, descending, first):
    def function(x):
        end = slice(k) if first else slice(-k, None)
        return [f(x, axis=0, descending=descending)[end] for f in (jnp.sort, jnp.argsort)]

    assert_same("sort", function, tied(seed, (length, 64), dtype))
