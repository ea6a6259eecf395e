"""The streams against published vectors, TensorFlow, CANN's goldens and the references."""

import json
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxops import cann, random
from jaxops.kernels.random import layouts
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import ulps
from tests.support import assert_identical, run_as_on

STORED = json.loads(Path(__file__).with_name("streams.json").read_text())["cases"]
SEED = 2**63 + 12345
BOTH = pytest.mark.parametrize("stream", ["tensorflow", "pytorch"])
MANY = 700_000  # more than one round of all the threads


def reference(name, *args, **keywords):
    return INFOS[f"random.{name}"].reference(*args, **keywords)


@pytest.fixture
def unoptimised():
    """Optimising Philox is most of a small draw's time. Other tests hold the optimised code."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def words(text):
    return np.uint32([int(word, 16) for word in text.split()])


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ("0 0 0 0", "0 0", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_the_block_function_gives_the_known_answers_of_random123(counter, key, expected):
    assert_identical(random.philox(words(key), words(counter)), words(expected))
    assert_identical(run_as_on("tpu", random.philox, words(key), words(counter)), words(expected))


def stored(*ops):
    cases = [case for case in STORED if case["op"] in ops]
    return pytest.mark.parametrize("case", cases, ids=[case["by"] for case in cases])


def drawn(case):
    """A longer draw starts with a shorter one, so the cases can share a compiled shape."""
    found = getattr(random, case["op"])(**case["arguments"] | {"shape": (2, 23)})
    return np.asarray(found).ravel()[: len(case["values"])]


@stored("uniform", "integers")
def test_the_bits_are_those_of_tensorflow(case, unoptimised):
    with jax.enable_x64(case["arguments"].get("high", 0) > 2**31):
        found = drawn(case)
    assert_identical(found, np.array(case["values"], found.dtype))


@stored("normal", "truncated_normal")
def test_normals_are_those_of_tensorflow(case, unoptimised):
    """TensorFlow multiplies by a float64 pi. So an angle can be 2**-21 off, at a radius below 6."""
    found = drawn(case)
    tolerance = 3e-6 if found.dtype == np.float32 else 0
    np.testing.assert_allclose(found.astype("f4"), np.float32(case["values"]), 0, tolerance)


@stored("gen_mask")
def test_the_bit_mask_is_that_of_the_golden(case, unoptimised):
    mask = cann.stateless_drop_out_gen_mask(**case["arguments"])
    assert mask.tolist() == case["values"] + [0] * 6


@stored("dropout")
def test_the_mask_of_drop_out_v3_is_that_of_the_golden(case, unoptimised):
    arguments = dict(case["arguments"])
    x = np.ones(arguments.pop("size"), arguments.pop("dtype"))
    y, mask = random.dropout(x=x, stream="pytorch", return_mask=True, **arguments)
    assert np.asarray(mask).tobytes() == bytes.fromhex(case["values"]).ljust(144, b"\0")
    assert_identical(y != 0, np.unpackbits(mask, count=x.size, bitorder="little") == 1)


@BOTH
def test_many_uniforms(stream):
    start = {"low": -0.1, "high": 2.3, "offset": 2**34 - 4, "stream": stream}
    found = random.uniform(SEED, (MANY,), **start)
    assert_identical(found, reference("uniform", SEED, (MANY,), **start))
    assert stats.kstest(found[::7], stats.uniform(-0.1, 2.4).cdf).pvalue > 0.01


@BOTH
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_constant_ends_keep_each_rounding(stream, dtype):
    start = {"low": 0.7, "high": 1.9, "stream": stream}
    found = jax.jit(lambda: random.uniform(SEED, (5000,), dtype, **start))()
    assert_identical(found, reference("uniform", SEED, (5000,), dtype, **start))
    assert stream == "tensorflow" or found.max() < found.dtype.type(1.9)


@pytest.mark.parametrize(
    ("name", "keywords", "distribution"),
    [
        ("normal", {}, stats.norm()),
        ("normal", {"stream": "pytorch", "std": 3}, stats.norm(0, 3)),
        ("truncated_normal", {"counter": 2**128 - 1000}, stats.truncnorm(-2, 2)),
        ("exponential", {"rate": 0.3}, stats.expon(0, 1 / 0.3)),
    ],
)
def test_many_transformed_draws(name, keywords, distribution):
    found = np.asarray(getattr(random, name)(SEED, (MANY,), **keywords))
    error = ulps(found, reference(name, SEED, (MANY,), **keywords))
    assert error.max() <= INFOS[f"random.{name}"].bound("float32")
    assert stats.kstest(found[::7], distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("stream", "dtype", "work"),
    [
        ("tensorflow", np.float16, np.float16),
        ("tensorflow", jnp.bfloat16.dtype, jnp.bfloat16.dtype.type),
        ("tensorflow", np.float32, np.float32),
        ("pytorch", np.float16, np.float32),
    ],
)
def test_constant_moments_keep_each_rounding(stream, dtype, work):
    z = np.asarray(random.normal(SEED, (MANY,), stream=stream))[:2000].astype(work)
    draw = partial(random.normal, SEED, (2000,), dtype, mean=0.3, std=1.7, stream=stream)
    assert_identical(jax.jit(draw)(), (z * work(1.7) + work(0.3)).astype(dtype))


def test_many_bernoulli_draws():
    found = random.bernoulli(SEED, 0.3, (MANY,), offset=4)
    assert_identical(found, reference("bernoulli", SEED, 0.3, (MANY,), offset=4))
    assert stats.binomtest(int(found.sum()), MANY, 0.3).pvalue > 0.01


@pytest.mark.parametrize(
    ("stream", "size", "dtype"),
    [
        ("tensorflow", 9999, "float32"),
        ("pytorch", MANY + 1, "float32"),
        ("pytorch", MANY + 2, "float32"),
        ("pytorch", 2 * MANY, "bfloat16"),
    ],
)
def test_dropout_of_many(stream, size, dtype):
    x, start = np.linspace(-3, 5, size).astype(jnp.dtype(dtype)), {"offset": 4, "stream": stream}
    y, mask = random.dropout(SEED, x, 0.1, return_mask=True, **start)
    expected = reference("dropout", SEED, x, 0.1, return_mask=True, **start)
    assert_identical(y, expected[0])
    assert_identical(mask, expected[1])
    assert stats.binomtest(int(np.unpackbits(mask).sum()), size, 0.9).pvalue > 0.01


@BOTH
def test_integers_of_each_width(stream, x64, unoptimised):
    ranges = [("int8", -128, 128), ("int32", 0, 2**28 - 1), ("int32", 0, 2**28)]
    ranges += [("uint32", 0, 2**32), ("int64", -7, 2**32 - 9), ("int64", -(2**63), 2**63)]

    def draw(f, seed):
        return [f(seed, (300,), d, low=low, high=high, stream=stream) for d, low, high in ranges]

    expected = draw(partial(reference, "integers"), 5)
    jax.tree.map(assert_identical, jax.jit(partial(draw, random.integers))(5), expected)
    counts = np.bincount(random.integers(SEED, 20_000, high=37, stream=stream))
    assert stats.chisquare(counts).pvalue > 0.01


def test_a_remainder_of_two_words_needs_no_wide_type():
    ends = {"low": -(2**31), "high": 2**31 - 5, "stream": "pytorch"}
    found = run_as_on("tpu", partial(random.integers, shape=(300,), **ends), np.int32(5))
    assert_identical(found, reference("integers", 5, (300,), **ends))


@pytest.mark.parametrize(("n", "offset"), [(30_000, 2**31), (40_000, 2**40)])
def test_permutations_with_keys_of_32_bits_and_more(n, offset, unoptimised):
    expected = reference("permutation", SEED, n, offset=offset)
    assert_identical(random.permutation(SEED, n, offset=offset), expected)


@pytest.mark.long
def test_short_permutations_are_uniform_and_shuffle_equal_keys():
    """One in fourteen has equal keys, and one in a thousand has three."""
    found = np.asarray(jax.vmap(lambda seed: random.permutation(seed, 4))(jnp.arange(24_000)))
    counts = np.unique(found, axis=0, return_counts=True)[1]
    assert (counts.size, stats.chisquare(counts).pvalue > 0.01) == (24, True)
    assert_identical(found[:2500], np.stack([reference("permutation", i, 4) for i in range(2500)]))


@pytest.mark.parametrize("replacement", [True, False])
def test_categories_are_drawn_by_weight(replacement):
    weights = np.tile(np.float32([0, 1, 2, 0, 5, 0]), (3000, 1))
    found = np.asarray(random.multinomial(SEED, weights, 3, replacement, offset=8))
    assert_identical(found, reference("multinomial", SEED, weights, 3, replacement, offset=8))
    assert set(found.ravel()) == {1, 2, 4}
    counts = np.bincount(found[:, 0])[[1, 2, 4]]
    assert stats.chisquare(counts, [375, 750, 1875]).pvalue > 0.01
    assert replacement or (np.sort(found) == [1, 2, 4]).all()


def test_a_draw_past_two_gibibytes_is_cut_into_launches():
    """Worked from CANN's tiling: 841 rounds of 4 * 159,744 elements, then 421 for each half."""
    size, half = 2**29 + 1, 2**28
    index = jnp.uint32([0, half - 1, half, half + 5 * 159_744 + 7])
    at = jax.jit(lambda i: layouts.strided(i, size, 4))(index)
    expected = [[841, 841 + 420, 841 + 421, 841 + 422], [0, 0, 0, 1], [0, 65_535, 0, 7]]
    assert np.array(at).tolist() == expected
    assert jax.jit(lambda i: layouts.strided(i, size - 1, 4))(index).step[0] == 0


def test_bfloat16_weights_reach_the_categories_that_the_kernel_can(unoptimised):
    """It holds the cumulative probabilities in bfloat16, and takes the first of equal ones."""
    weights = jnp.ones(1000, "bfloat16")
    cumulative = (float(weights[0] / 1000) * np.arange(1, 1001)).astype(weights.dtype)
    reachable = np.unique(cumulative.astype("f4"), return_index=True)[1]
    assert np.unique(random.multinomial(1, weights, 20000, True)).tolist() == reachable.tolist()
