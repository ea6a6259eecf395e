"""The edges of the scans, sorts, searches and counts, and the forms that large arrays take."""

import itertools
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import ulps
from jaxops.opinfo.inputs import Input
from tests.ops.reductions.test_reductions import awkward
from tests.support import assert_identical, assert_right

inf, nan = np.inf, np.nan


@pytest.mark.parametrize(
    ("name", "shape", "axis", "dtype", "descending"),
    [
        ("sort", (20_011,), 0, "float32", False),
        ("sort", (3, 5501), 1, "int16", True),
        ("sort", (2**14,), 0, "uint32", False),
        ("sort", (3, 131, 43), 1, "float64", True),
        ("argsort", (20_011,), 0, "bfloat16", False),
        ("argsort", (131, 129), 0, "float32", True),
    ],
)
def test_large_sorts(name, shape, axis, dtype, descending):
    rng, size = np.random.default_rng(0), int(np.prod(shape))
    # Minus zero is among the special values, and takes another path.
    for x in (samples.spread(dtype, size, rng), rng.choice(samples.special_values(dtype), size)):
        assert_right(INFOS[name], x.reshape(shape), axis=axis, descending=descending)


def test_a_large_sort_exports():
    x = awkward((128, 128))
    exported = jax.export.export(jax.jit(jax.vmap(jaxops.sort)))(x)
    assert_right(INFOS["sort"], x, actual=exported.call(x))


@pytest.mark.parametrize("name", ["cumsum", "cumprod", "cummax", "cummin"])
def test_scans_of_many_lanes_at_once(name):
    x = samples.ordinary(Input(0.5, 1.5), "float32", 2 * 9 * 130, np.random.default_rng(0))
    x = awkward(x.size) if name in ("cummax", "cummin") else x
    assert_right(INFOS[name], x.reshape(2, 9, 130), axis=1)


def test_float64_cumsum_carries_its_rounding_errors(x64):
    x = np.random.default_rng(0).random(3000)
    exact = np.array([float(total) for total in itertools.accumulate(map(Fraction, x))])
    assert ulps(np.asarray(jaxops.cumsum(x)), exact).max() <= 1
    edges = np.array([-0.0, -0.0, 1, inf, 1, -inf])
    assert_identical(jaxops.cumsum(edges), np.array([-0.0, -0.0, 1, inf, inf, nan]))


def test_top_k_takes_any_nan_for_the_greatest_and_the_zeros_for_equal():
    x = np.float32([-0.0, 1e-40, -nan, 0.0, -1e-40])
    values, index = jaxops.top_k(x, 4)
    assert index.tolist() == [2, 1, 0, 3]
    assert_identical(values, x[[2, 1, 0, 3]])
    assert jaxops.top_k(x, 5, mode="smallest")[1].tolist() == [4, 0, 3, 1, 2]


@pytest.mark.parametrize("planted", [[], [-np.nan], [-0.0, 0.0, 1e-42], [np.inf, -np.inf, 2, 2]])
def test_top_k_of_a_large_array(planted):
    x = -np.random.default_rng(0).integers(1, 999, (2**13, 2)).astype(np.float32)
    x[100 : 100 + len(planted), 1] = planted
    expected = np.argsort(np.where(np.isnan(x), -np.inf, -x), axis=0, kind="stable")[:20]
    np.testing.assert_array_equal(jaxops.top_k(x, 20, axis=0)[1], expected)
    np.testing.assert_array_equal(jax.vmap(lambda x: jaxops.top_k(x, 20)[1], 1, 1)(x), expected)


@pytest.mark.parametrize("method", ["scan", "scan_unrolled", "sort", "compare_all"])
def test_searchsorted_with_a_sorter(method):
    a, v = awkward(50), awkward(20)
    found = jaxops.searchsorted(a, v, "right", np.argsort(a), method=method)
    assert found.tolist() == np.searchsorted(np.sort(a), v, "right").tolist()


def test_bincount_sizes_and_weights():
    assert jaxops.bincount(np.uint8([255, 255]), minlength=300).tolist()[254:257] == [0, 2, 0]
    assert jaxops.bincount(np.int32([])).shape == (0,)
    assert jaxops.bincount(np.uint32([2**32 - 1, 1]), length=2).tolist() == [0, 1]
    assert jaxops.bincount(np.zeros(5000, int), np.ones(5000, np.float16)).tolist() == [5000]
    assert jaxops.bincount(np.zeros(3, int), np.float32([2**24, 1, 1])).tolist() == [2**24 + 2]
    derivative = jax.grad(lambda w: jaxops.bincount(np.array([1, 0, 1]), w)[1])(jnp.ones(3))
    assert derivative.tolist() == [1, 0, 1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_histogram_is_numpys_whether_or_not_the_data_is_traced(dtype, x64):
    rng = np.random.default_rng(0)
    x, weights = rng.integers(-30, 40, (2, 1000)).astype(dtype) / 10
    edges = np.linspace(float(x.min()), float(x.max()), 24).astype(dtype)
    for f in (jaxops.histogram, jax.jit(jaxops.histogram, static_argnums=1)):
        counts, found = f(x, 23)
        assert_identical(found, edges)
        assert counts.tolist() == np.histogram(x, edges)[0].tolist()
    keywords = {"weights": np.abs(weights), "density": True}
    expected = np.histogram(x, edges, **keywords)[0]
    np.testing.assert_allclose(jaxops.histogram(x, edges, **keywords)[0], expected, rtol=1e-4)


def test_histogram_of_one_value_no_values_and_subnormals():
    counts, edges = jaxops.histogram(np.ones(5000, np.float16), 2)
    assert (counts.tolist(), edges.tolist()) == ([0, 5000], [0.5, 1, 1.5])
    assert jaxops.histogram(np.float32([]), 2)[1].tolist() == [0, 0.5, 1]
    assert jaxops.histogram(np.float32([0, 1e-40, 3e-40, 4e-40]), 2)[0].tolist() == [2, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: jaxops.top_k(x, 4), "top_k: k is 4"),
        (lambda x: jaxops.top_k(x, 1, mode="least"), "top_k: mode"),
        (lambda x: jaxops.searchsorted(x, x, "middle"), "searchsorted: side"),
        (lambda x: jaxops.searchsorted(x[None], x), "searchsorted: .*vector"),
        (lambda x: jaxops.searchsorted(x, x, sorter=x[:2]), "searchsorted: `sorter`"),
        (lambda x: jaxops.bincount(-x), "bincount: .*negative"),
        (lambda x: jaxops.bincount(x, x[:2]), "bincount: `weights`"),
        (lambda x: jaxops.bincount(x, [1, 2, 3]), "bincount: `weights` is a list"),
        (lambda x: jaxops.bincount(x, length=-1), "bincount: length"),
        (lambda x: jax.jit(jaxops.bincount)(x), "bincount: .*Give `length`"),
        (lambda x: jaxops.histogram(x, 0), "histogram: bins is 0"),
        (lambda x: jaxops.histogram(x, "auto", weights=x), "histogram: bins is 'auto'"),
        (lambda x: jaxops.histogram(x, [2, 1]), "histogram: .*rising"),
        (lambda x: jaxops.histogram(x, 2, (3, 1)), "histogram: .*rising"),
        (lambda x: jaxops.histogram(x * nan), "histogram: .*finite"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=f"^{message}"):
        call(np.arange(3, dtype=np.int32))


def test_subnormals_differ_from_a_constant_zero():
    """The compiler may turn a test of a key against zero back into one of a float."""

    @jax.jit
    def run(x):
        sides = [jaxops.searchsorted(np.float32([0]), x, side) for side in ("left", "right")]
        return sides, jaxops.histogram(x, np.float32([-1, 0, 0, 1]))[0], jaxops.all(x)

    sides, counts, no_zero = run(np.float32([-1e-40, 1e-40] * 32))
    assert [side.tolist() for side in sides] == [[0, 1] * 32] * 2
    assert (counts.tolist(), no_zero) == ([32, 0, 32], True)


def test_histogram_estimates_its_bins_as_numpy_does():
    x = np.random.default_rng(0).normal(size=500).astype(np.float32)
    assert jaxops.histogram(x, "auto")[0].tolist() == np.histogram(x, "auto")[0].tolist()


def test_a_bin_with_one_weight_of_minus_zero_starts_from_zero():
    weights = np.float32([[-0.0, -0.0]])
    _, sums = jaxops.cann.coalesce_sparse(np.int32([[2, 0]]), weights, size=5)
    assert not np.signbit(sums).any()
    for length in (1, 5):
        assert not np.signbit(jaxops.bincount(np.int32([0]), weights[0, :1], length=length)).any()
