"""The default verdict follows the golden's scale, in every dtype."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxops import compare

f32 = np.float32
NORMAL = np.random.default_rng(0).standard_normal(300)


def cast(x, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(x).astype(jnp.dtype(dtype))


@pytest.mark.parametrize(
    "dtype",
    ["float64", "float32", "bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "complex64"],
)
def test_the_rounding_passes_at_every_scale_and_zeros_and_the_negation_never_do(dtype):
    """The scales run from below the least subnormal to beyond the greatest value."""
    info = jnp.finfo(dtype)
    low, high = max(info.minexp - info.nmant - 3, -1070), min(info.maxexp + 2, 1020)
    exponents = {*range(low, low + 8), *range(low, high, (high - low) // 8), high - 2, high}
    for exponent in exponents:
        for values in (NORMAL, np.array([0.55]), np.array([0, 1.0])):
            golden = np.ldexp(values, exponent)
            rounded = cast(golden, dtype)
            assert compare(golden, rounded), exponent
            if rounded.any():
                assert not compare(golden, np.zeros_like(rounded)), exponent
                assert np.isnan(rounded).any() or not compare(golden, -rounded), exponent


def test_a_pass_by_overflow_or_underflow_says_so():
    assert "overflows" in str(compare(1e5, np.float16(np.inf))).splitlines()[0]
    assert "all zero" in str(compare(1e-9, np.float16(0))).splitlines()[0]
    assert not compare(65519.0, np.float16(np.inf))
    assert not compare(1e5, np.float16(-np.inf))
    assert not compare(1e5, np.float16(np.inf), rtol=0.5)


@given(exponent=st.integers(-90, 90))
def test_a_power_of_two_changes_no_verdict(exponent):
    a, b = f32(NORMAL.reshape(15, 20)), f32(NORMAL[::-1].reshape(20, 15))
    golden, scale = a.astype(float) @ b, f32(2.0**exponent)
    assert compare(golden * scale, a @ b * scale)
    assert not compare(golden * scale, (a @ b + f32(3e-4)) * scale)


@given(
    large=st.floats(1, 1e30).map(np.negative),
    count=st.integers(1, 3000),
    exponent=st.integers(-60, 0),
)
def test_a_mask_or_a_large_neighbour_hides_nothing(large, count, exponent):
    small = np.ldexp(NORMAL, exponent)
    for beside in (np.full(count, large), large * (1 + NORMAL[:99] ** 2)):
        golden, actual = (f32(np.concatenate([beside, x])) for x in (small, small * 1.01))
        assert not compare(golden, actual)


def test_large_values_do_not_hide_a_few_ordinary_ones():
    assert not compare(f32([1e6, 2e6, 1]), f32([1e6, 2e6, 1.01]))
    assert not compare(f32([0, -1e9]), f32([0.001, -1e9]))
    logits = np.concatenate([NORMAL - 1e9, NORMAL[:9]])
    assert not compare(logits, f32(np.concatenate([NORMAL - 1e9, NORMAL[:9] + 0.01])))


def test_a_sparse_golden_has_the_scale_of_its_values():
    golden = np.zeros(100_000, f32)
    golden[77_777] = 1e-9
    assert not compare(golden, np.zeros_like(golden))


def test_each_of_many_small_leaves_has_its_own_scale():
    goldens = [f32(np.ldexp(NORMAL[:9], -i)) for i in range(70)]
    assert compare(goldens, [g + f32(2.0**-i * 1e-6) for i, g in enumerate(goldens)])
    assert not any(compare(goldens, [-g for g in goldens]).leaves.values())


def test_a_tolerance_that_is_given_keeps_its_meaning():
    golden = f32(NORMAL * 1e-7)
    assert compare(golden, -golden, atol=1e-5)
    assert not compare(golden, -golden, rtol=1e-3)
    assert compare(np.int32(300), jnp.bfloat16(304), rtol=0.02)


def test_an_integer_golden_is_held_to_its_values():
    assert compare(np.int32([300, 50256]), jnp.bfloat16([304, 50944])).mismatches == 2
    assert not compare(np.array([True, False]), f32([1, 1e-6]))
    assert not compare(np.int64(2**53 - 1), 2.0**53)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_only_the_nearest_value_stands_for_an_integer(dtype):
    golden = np.int32([*range(-20, 20), 256, 300, 2048, 50257, 60001])
    rounded = cast(golden, dtype)
    assert compare(golden, rounded)
    for end in (-np.inf, np.inf):
        assert compare(golden, np.nextafter(rounded, cast(end, dtype))).mismatches == golden.size
