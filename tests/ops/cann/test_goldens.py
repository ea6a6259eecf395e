"""Values from CANN's golden scripts, or where it has none worked out from its kernels."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxops import cann
from tests.support import assert_identical

INF, NAN = np.inf, np.nan


def test_space_to_depth_keeps_a_channel_together_in_nchw():
    x = np.arange(8, dtype="i4").reshape(1, 2, 2, 2)
    assert cann.space_to_depth(x, 2, "NCHW").ravel().tolist() == list(range(8))
    x = np.arange(2 * 6**3, dtype="i4").reshape(2, 6, 6, 6)
    for mode, data_format in (("DCR", "NHWC"), ("CRD", "NCHW")):
        deep = cann.space_to_depth(x, 3, data_format)
        assert_identical(cann.depth_to_space(deep, 3, mode, data_format), x)


@pytest.mark.parametrize(("packing", "byte"), [("negative_msb", 47), ("nonnegative_lsb", 11)])
def test_each_packing_of_signs(packing, byte):
    for x in ([5, 4, -3, 2, -1, -2], [-0.0, NAN, -INF, INF, -1, -2]):
        assert cann.sign_bits_pack(np.float16(x), 1, packing=packing) == byte


def test_unpacking_undoes_the_packing_of_the_a2():
    x = np.random.default_rng(0).normal(size=32).astype("f4")
    packed = cann.sign_bits_pack(x, 1, packing="nonnegative_lsb")
    assert_identical(cann.sign_bits_unpack(packed[0], 1, "float32")[0], np.sign(x))


@pytest.mark.parametrize(
    ("ends", "counts"),
    [((0, 3), [2, 0, 2]), ((-INF, 3), [0, 0, 5]), ((0, INF), [4, 0, 0]), ((-INF, INF), [0, 0, 5])],
)
def test_a_histogram_at_infinities(ends, counts):
    x = np.float32([-INF, -9, 0, 2, 9, INF, NAN])
    assert cann.histogram_fixed_width(x, ends, 3).tolist() == counts


@given(low=st.integers(-50, 50), width=st.integers(1, 100))
def test_a_value_at_an_edge_goes_where_float32_puts_it(low, width):
    ends = np.float32([low, low + width])
    x = np.linspace(*ends, 42, dtype="f4")
    places = (x - ends[0]) * (1 / (ends[1] - ends[0])) * np.float32(41)
    expected = np.bincount(places.astype(int).clip(0, 40), minlength=41)
    assert cann.histogram_fixed_width(x, ends, 41).tolist() == expected.tolist()


def test_a_constant_range_is_rounded_alike():
    x = np.arange(41, dtype="f4")  # 41 * (1 / 41) is below 1 in float32
    found = jax.jit(lambda x: cann.histogram_fixed_width(x, (0, 41), 41))(x)
    assert found[:3].tolist() == [2, 1, 0]


def test_a_histogram_of_large_integers(x64):
    x = 2**61 + np.arange(-1, 11)
    assert cann.histogram_fixed_width(x, 2**61 + np.array([0, 10]), 5).tolist() == [3, 2, 2, 2, 3]


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("int8", [-1] * 4),
        ("int16", [-1] * 4),
        ("int32", [-1] * 4),
        ("uint8", [255] * 4),
        ("int64", [-1, 2**32 - 1, 2**32 - 1, -1]),
    ],
)
def test_an_integer_over_zero(dtype, expected, x64):
    x = np.array([np.iinfo(dtype).min, 0, 7, np.iinfo(dtype).max], dtype)
    assert cann.truncate_div(x, np.zeros_like(x)).tolist() == expected


def test_a_divergence_masks_only_the_logarithm():
    x, target = np.float32([-INF, INF, NAN, -2]), np.zeros(4, "f4")
    assert_identical(cann.kl_div_v2(x, target, "none"), np.float32([NAN, NAN, NAN, 0]))
    assert np.isnan(cann.kl_div_v2(x, target - INF, "none", log_target=True)).all()


@pytest.mark.parametrize(
    ("splits", "last"), [([0, 2, 3], -1), ([1, 2, 3], 0), ([0, 4, 3], 0), ([0, 1, 2], 0)]
)
def test_a_bad_ragged_array_counts_nothing(splits, last):
    count = jax.jit(lambda *xs: cann.ragged_bin_count(*xs, 2))
    assert count(np.int32(splits), np.int32([1, 1, last])).tolist() == [[0, 0], [0, 0]]


def test_stacked_clouds_in_float16_are_measured_in_float16():
    def found(dtype, point, radius):
        xyz, centre = np.array([point], dtype).T, np.zeros((1, 3), dtype)
        return cann.stack_ball_query(xyz, centre, [1], [1], radius, 1).item()

    for dtype, expected in (("float16", [-1, 0]), ("float32", [0, -1])):
        assert [found(dtype, [300, 0, 0], 400), found(dtype, [64, 1, 0], 64.005)] == expected


def test_a_radius_is_rounded_before_it_is_squared():
    for radius in (0.1, 0.7, 1.3, 2.3):  # so a point at the radius is never inside
        xyz = np.float32([[[9, radius], [0, 0], [0, 0]]])
        assert cann.ball_query(xyz, np.zeros((1, 1, 3), "f4"), 0, radius, 1) == 0


@pytest.mark.parametrize(
    ("dtype", "scale", "grown"), [("float16", 2.0**15, INF), ("bfloat16", 2.0**127, 2.0**127)]
)
def test_the_overflow_of_a_loss_scale_is_judged_in_float32(dtype, scale, grown):
    assert cann.amp_update_scale(jnp.asarray(scale, dtype), 0, False, 2.0, 0.5, 1) == (grown, 0)


def test_a_logarithm_of_no_axes_is_not_taken():
    x = np.float32([1, 2])
    assert_identical(cann.reduce_log_sum(x, [], noop_with_empty_axes=True), x)


def test_the_root_of_minus_infinity():
    assert_identical(cann.power(np.float32([-INF, 4]), 0.5), np.float32([NAN, 2]))
