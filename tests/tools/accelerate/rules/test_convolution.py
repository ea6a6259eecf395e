import itertools
from functools import partial
from unittest import mock

import jax
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from jax import lax
from jax.scipy import signal

import jaxops
from jaxops.kernels.convolution import dense, dilation, direct, form, fourier, overlap
from jaxops.tools.accelerate.rules import convolution
from tests.support import examples
from tests.tools.accelerate.support import kernels

METHODS = {
    "shifts": direct.by_shifts,
    "reductions": direct.by_reductions,
    "shifts by groups": partial(form.by_groups, direct.by_shifts),
    "reductions by groups": partial(form.by_groups, direct.by_reductions),
    "overlap-add": overlap.by_overlap_add,
    "transform": fourier.by_transform,
    "library": dense.by_long_sums,
    "swapped": partial(dilation.by_swapping, dense.by_library),
    "phases": partial(dilation.by_phases, dense.by_library),
}


@st.composite
def equations(draw, method):
    """The shapes and parameters of a `conv_general_dilated` that has a result, for a method."""
    rank, small = draw(st.sampled_from([2, 1, 3])), st.sampled_from([2, 1, 3])
    batch, groups, inputs, outputs = (draw(small) for _ in range(4))
    strides, spacings, dilations, taps = (draw(st.tuples(*[small] * rank)) for _ in range(4))
    if method == "swapped":
        spacings = (2, *spacings[1:])
    if method == "overlap-add":
        groups, strides, dilations = 1, (1,) * rank, (1,) * rank
    sizes, padding = [], []
    for spacing, step, count in zip(spacings, dilations, taps, strict=True):
        sizes.append(draw(st.integers(3, 6)))
        low = draw(st.integers(-1, 3))
        least = (count - 1) * step - (sizes[-1] - 1) * spacing - low
        padding.append((low, max(least, draw(st.integers(-1, 3)))))
    by_batch, by_feature = draw(st.sampled_from([(1, groups), (groups, 1)]))
    orders = [tuple(draw(st.permutations(range(rank + 2)))) for _ in range(3)]
    lhs = np.array([batch * by_batch, inputs * by_feature, *sizes])[np.argsort(orders[0])]
    rhs = np.array([outputs * groups, inputs, *taps])[np.argsort(orders[1])]
    params = {
        "window_strides": strides,
        "padding": tuple(padding),
        "lhs_dilation": spacings,
        "rhs_dilation": dilations,
        "dimension_numbers": lax.ConvDimensionNumbers(*orders),
        "feature_group_count": by_feature,
        "batch_group_count": by_batch,
    }
    return tuple(lhs.tolist()), tuple(rhs.tolist()), params


def integers(shape, dtype="float32", seed=0):
    """Their sums are exact in any order, and many are zero."""
    return np.random.default_rng(seed).choice([-3, -1, -0.0, 0, 0, 2], shape).astype(dtype)


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)
    zeros = np.asarray(expected) == 0
    assert not np.signbit(np.asarray(actual)[zeros]).any()


def assert_reaches_no_further(actual, expected, operands, params):
    """A special value reaches the outputs that read it, and some of XLA's routines add more."""
    with jax.enable_x64(False):
        x, w = (1 + 999 * np.float32(~np.isfinite(each)) for each in operands)
        reads_it = lax.conv_general_dilated(x, w, **params) >= 1000
    assert not np.isfinite(np.asarray(actual)[reads_it]).any()
    compared = ~np.isnan(expected)
    np.testing.assert_array_equal(np.asarray(actual)[compared], np.asarray(expected)[compared])


def assert_matches_the_primitive(name, data):
    *shapes, params = data.draw(equations(name))
    dtype = "float32" if name == "transform" else data.draw(st.sampled_from(["float32", "float64"]))
    seed = data.draw(st.integers(0, 100))
    operands = [integers(shape, dtype, seed + i) for i, shape in enumerate(shapes)]
    # With these limits, small arrays take the loops that large ones do.
    with (
        jax.enable_x64(dtype == "float64"),
        mock.patch.object(fourier, "REPAIR_COST", -15),
        mock.patch.object(overlap, "PASS_BYTES", data.draw(st.sampled_from([1, 2**24]))),
        mock.patch.object(direct, "BLOCK", data.draw(st.sampled_from([2, 7, 32]))),
    ):
        original = jax.jit(partial(lax.conv_general_dilated, **params))
        conv = form.describe(*shapes, original(*operands).shape, params)
        kernel = jax.jit(partial(convolution.convolve, METHODS[name], conv, params))
        assert_identical(kernel(*operands), original(*operands))
        rng = np.random.default_rng(seed)
        for i, special in itertools.product(range(2), [np.inf, -np.inf, np.nan]):
            changed = [x.copy() for x in operands]
            changed[i].flat[rng.integers(changed[i].size)] = special
            assert_reaches_no_further(kernel(*changed), original(*changed), changed, params)


@pytest.mark.parametrize("name", METHODS)
@examples(2)
@given(st.data())
def test_a_method_matches_the_primitive(name, data):
    assert_matches_the_primitive(name, data)


@pytest.mark.long
@pytest.mark.parametrize("name", METHODS)
@examples(12)
@given(st.data())
def test_a_method_matches_the_primitive_in_many_cases(name, data):
    assert_matches_the_primitive(name, data)


def accelerated(function, *args):
    fast = jaxops.accelerate(function)
    assert kernels(fast, *args) == {"convolution"}
    return fast


def layer(x, w, strides=(1, 1), layout=("NHWC", "HWIO", "NHWC"), **options):
    padding = [(1, 2)] * len(strides)
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=layout, **options)


LAYERS = {
    "depthwise": (partial(layer, feature_group_count=16), (4, 12, 12, 16), (3, 3, 1, 16)),
    "strided, channels first": (
        partial(layer, strides=(2, 2), layout=None, feature_group_count=8),
        *((4, 8, 24, 24), (8, 1, 4, 4)),
    ),
    "grouped": (partial(layer, feature_group_count=2), (2, 12, 12, 16), (3, 3, 8, 16)),
    "transposed": (partial(layer, lhs_dilation=(2, 2)), (8, 8, 8, 64), (4, 4, 64, 16)),
}


@pytest.mark.parametrize(
    ("name", "dtype"), [*zip(LAYERS, ["bfloat16", "float32", "float32", "float64"], strict=True)]
)
def test_a_layer_and_its_gradients_are_exact_on_integers(name, dtype):
    function, *shapes = LAYERS[name]

    def with_gradients(x, w):
        y, backward = jax.vjp(function, x, w)
        return y, *backward(y)

    with jax.enable_x64(dtype == "float64"):
        args = [integers(shape, dtype) for shape in shapes]
        results = accelerated(with_gradients, *args)(*args), jax.jit(with_gradients)(*args)
    for actual, expected in zip(*results, strict=True):
        assert_identical(actual, expected)


@examples(3)
@given(st.sampled_from([(16, 12), (200,), (5, 6, 7)]), st.integers(16, 40), st.integers(24, 40))
def test_a_pointwise_layer_and_its_gradients_are_exact_on_integers(size, inputs, outputs):
    def with_gradients(x, w):
        y, backward = jax.vjp(lambda x, w: lax.conv(x, w, [1] * len(size), "VALID"), x, w)
        return y, *backward(y)

    args = integers((8, inputs, *size)), integers((outputs, inputs, *[1] * len(size)))
    fast = accelerated(with_gradients, *args)
    assert any("each image" in row.reason for row in fast.changes(*args).replaced)
    for actual, expected in zip(fast(*args), jax.jit(with_gradients)(*args), strict=True):
        assert_identical(actual, expected)


def test_a_dense_layer_in_a_loop_gets_its_channels_last():
    def looped(x, w):
        return lax.map(lambda each: layer(each, w, layout=None), x)

    args = integers((2, 2, 8, 12, 12)), integers((16, 8, 3, 3))
    assert_identical(accelerated(looped, *args)(*args), jax.jit(looped)(*args))


@examples(3)
@given(st.sampled_from([(3, 3), (7, 6), (5,), (101,)]), st.sampled_from(["same", "full", "valid"]))
def test_a_filter_is_no_less_accurate(taps, mode):
    rng = np.random.default_rng(0)
    shape = (100, 90) if len(taps) == 2 else (20_000,)
    x, w = (rng.standard_normal(each, np.float32) for each in (shape, taps))
    function = partial(signal.convolve, mode=mode, method="direct")
    exact = scipy.signal.convolve(x.astype(float), w.astype(float), mode, "direct")
    ours, theirs = (f(x, w) - exact for f in (accelerated(function, x, w), jax.jit(function)))
    assert np.linalg.norm(ours) <= np.linalg.norm(theirs)


def large_kernels():
    rng = np.random.default_rng(0)
    x, w = rng.random((50, 50), np.float32), rng.random((48, 48), np.float32)
    bell = np.exp(-(np.linspace(-4.5, 4.5, 50, dtype=np.float32) ** 2))
    spike = np.zeros_like(x)
    spike[5, 7] = 1
    yield "ordinary", (x, w)
    yield "tails", (np.outer(bell, bell), np.outer(bell, bell)[1:-1, 1:-1])
    yield "one huge pixel", (x + 1e20 * spike, w)
    yield "zeros", (spike, w)
    yield "integers", (np.floor(2 * x), np.floor(3 * w))
    yield "infinity", (np.where(spike, np.inf, x), w)
    yield "NaN", (np.where(spike, np.nan, x), w)


def test_a_transform_keeps_small_outputs_and_spreads_no_nan():
    cases = dict(large_kernels())
    fast = accelerated(signal.convolve2d, *cases["ordinary"])
    assert "FFT" in fast.changes(*cases["ordinary"]).replaced[0].reason
    for name, (x, w) in cases.items():
        exact = scipy.signal.convolve2d(x.astype(float), w.astype(float))
        rtol = 0 if name in ("integers", "zeros") else 2**-22
        np.testing.assert_allclose(fast(x, w), exact, rtol=rtol, err_msg=name)


@pytest.mark.parametrize(
    ("dtype", "size", "channels"),
    [("int32", 64, 1), ("complex64", 64, 1), ("float32", 8, 1), ("float32", 64, 32)],
)
def test_other_convolutions_are_left(dtype, size, channels):
    x, w = np.ones((4, size, size, channels), dtype), np.ones((3, 3, channels, channels), dtype)
    assert not kernels(jaxops.accelerate(layer), x, w)


@pytest.mark.parametrize("shape", [(16, 4, 128, 128), (200, 4, 20, 20), (300, 4, 300, 8)])
def test_a_long_sum_of_equal_terms_does_not_drift(shape):
    def total(w, x):
        return lax.conv_general_dilated(x, w, (1, 1), "VALID", feature_group_count=4).sum()

    x = np.full(shape, 0.1, np.float32)
    gradient = jaxops.accelerate(jax.grad(total))(np.ones((4, 1, 3, 3), np.float32), x)
    np.testing.assert_allclose(gradient, x[:, 0, 2:, 2:].sum(dtype=float), rtol=1.5e-6)
