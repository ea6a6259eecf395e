"""The metrics of `compare`, against their definitions in mpmath."""

import math
import tracemalloc

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mpmath import mp

from jaxops import compare
from jaxops.comparison import blocks
from jaxops.core import dtypes
from jaxops.testing import strategies

SMALL = [name for name in ml_dtypes.__all__ if name.startswith(("float", "int", "uint"))]
SMALL = [name for name in SMALL if hasattr(jnp, name)]


def leaf(golden, actual, **criteria):
    return compare(golden, actual, **criteria).leaves[""]


def rounded(x):
    """To the precision of float64, with no limit on the exponent."""
    return mp.fadd(x, 0, prec=53)


@mp.workprec(200)
def by_definition(golden, actual, rtol, atol):
    pairs = list(zip(golden.ravel().tolist(), actual.ravel().tolist(), strict=True))
    kept = [np.isfinite(complex(g)) and np.isfinite(complex(a)) for g, a in pairs]
    odd = [pair for pair, finite in zip(pairs, kept, strict=True) if not finite]
    unmatched = sum(not (g == a or (g != g and a != a)) for g, a in odd)
    finite = [tuple(map(mp.mpmathify, pair)) for pair, k in zip(pairs, kept, strict=True) if k]
    wide = {golden.dtype.name, actual.dtype.name} & {"float64", "complex128"}

    def unit(g):
        if dtypes.kind(actual.dtype) in ("bool", "integer"):
            return 1
        info = jnp.finfo(actual.dtype)
        return mp.ldexp(
            1, mp.frexp(max(rounded(abs(g)), float(info.tiny)))[1] - 1 - int(info.nmant)
        )

    gap = [abs(a - g) for g, a in finite]
    rel = [abs(a - g) / (abs(g) or mp.ldexp(1, -52 if wide else -23)) for g, a in finite]
    ulp = [abs(a - g) / unit(g) for g, a in finite]
    norms = [mp.norm([pair[side] for pair in finite] or [0]) for side in (0, 1)]
    dot, n = mp.re(sum(g * mp.conj(a) for g, a in finite)), max(len(finite), 1)
    exact = {
        "mismatches": unmatched
        + sum(rounded(abs(a - g)) > rounded(atol + rtol * abs(g)) for g, a in finite),
        "nonfinite_mismatches": unmatched,
        "actual_nans": sum(a != a for _, a in odd),
        "golden_infs": sum(g == g and np.isinf(complex(g)) for g, _ in odd),
        "max_abs_error": max(gap, default=0),
        "max_rel_error": max(rel, default=0),
        "max_ulp": max(ulp, default=0),
        "mean_abs_error": sum(gap) / n,
        "mean_rel_error": sum(rel) / n,
        "mean_ulp": sum(ulp) / n,
        "rmse": mp.sqrt(sum(d * d for d in gap) / n),
        "cosine": dot / norms[0] / norms[1] if all(norms) else math.nan if any(norms) else 1,
    }
    if not finite and (unmatched or exact["actual_nans"]):
        exact |= dict.fromkeys(list(exact)[4:], math.nan)
    for name, limit in (("one_thousandth_ratio", "0.001"), ("five_thousandths_ratio", "0.005")):
        exact[name] = (sum(r < mp.mpf(limit) for r in rel) + len(odd) - unmatched) / len(pairs)
    return {name: float(value) for name, value in exact.items()}


def assert_as_defined(golden, actual, rtol=2**-10, atol=0.0, found=None):
    found = leaf(golden, actual, rtol=rtol, atol=atol) if found is None else found
    expected = by_definition(golden, actual, rtol, atol)
    for name, value in expected.items():
        overflows = name in ("mean_rel_error", "mean_ulp") and math.isinf(getattr(found, name))
        value = expected[name.replace("mean", "max")] if overflows else value
        # A ratio below the least normal float64 is flushed.
        floor = {"cosine": 1e-13}.get(name, 1e-300 if "rel" in name or "ulp" in name else 5e-324)
        assert getattr(found, name) == pytest.approx(value, 1e-13, floor, nan_ok=True), name


PAIRS = [(d, d) for d in ("bool", "uint8", "int32", "int64", *dtypes.FLOATS, *dtypes.COMPLEX)]
PAIRS += [("float64", "float32"), ("float32", "bfloat16"), ("float32", "float8_e4m3fn")]
PAIRS += [("uint64", "int64"), ("int64", "float64"), ("float64", "int64"), ("float32", "complex64")]


@pytest.mark.parametrize(("wide", "narrow"), PAIRS)
@given(data=st.data(), atol=st.sampled_from([0, 1e-320, 1e-40, 0.5]))
def test_metrics_are_as_defined(wide, narrow, data, atol):
    golden = data.draw(strategies.arrays(wide, 24))
    actual = data.draw(strategies.arrays(narrow, 24))
    assert_as_defined(golden, actual, atol=atol)
    with np.errstate(all="ignore"):
        near = golden.astype(actual.dtype)
    near.view(np.uint8)[:: 3 * near.itemsize] ^= 1
    assert_as_defined(golden, near, atol=atol)


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", s) for s in (1e-42, 1, 1e38)] + [("float64", s) for s in (1e-320, 1e-170, 1e308)],
)
def test_every_scale(dtype, scale, x64):
    golden, noise = np.random.default_rng(0).uniform(-1.7, 1.7, (2, 50))
    with jax.enable_x64(x64):
        for actual in (golden + noise / 400, -golden):
            assert_as_defined(*((x * scale).astype(dtype) for x in (golden, actual)))


@pytest.mark.parametrize("narrow", [">f4", "float8_e4m3fn"])
def test_tiny_leaves_that_share_a_pass(narrow):
    rng = np.random.default_rng(0)
    goldens = [rng.standard_normal((1 + i % 3, 1 + i % 5)).T for i in range(70)]
    actuals = [(g * (1 + rng.normal(0, 1e-3, g.shape))).astype(jnp.dtype(narrow)) for g in goldens]
    actuals[8][2, 1], actuals[68][3, 1] = np.nan, 99
    found = compare(goldens, actuals, rtol=2**-10, atol=0).leaves
    for golden, actual, each in zip(goldens, actuals, found.values(), strict=True):
        assert_as_defined(golden, actual.astype(actual.dtype.newbyteorder("=")), found=each)
    assert (found["[68]"].worst_index, found["[68]"].worst_actual) == ((3, 1), actuals[68][3, 1])


def test_64_bit_integers_differ_by_one():
    for dtype, top in (("int64", 2**63 - 1), ("int64", 1 - 2**63), ("uint64", 2**64 - 1)):
        found = leaf(np.array([5, top], dtype), np.array([5, top - 1], dtype))
        assert (found.passed, found.max_abs_error, found.max_ulp) == (False, 1, 1)
        assert (found.worst_golden, found.worst_actual) == (top, top - 1)
    assert leaf(np.int64(2**53 + 1), 2.0**53, rtol=0, atol=0).mismatches == 1


@pytest.mark.parametrize("name", SMALL)
def test_every_value_of_a_small_dtype(name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    values = np.arange(1 << bits, dtype=np.uint8).view(dtype)
    with np.errstate(invalid="ignore"):
        assert_as_defined(values.astype(np.float32), np.roll(values, 1))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_neighbours_are_one_ulp_apart(dtype):
    codes = np.arange(np.array(jnp.finfo(dtype).max).view(np.uint16), dtype=np.uint16)
    found = leaf(codes.view(jnp.dtype(dtype)), jnp.asarray((codes + 1).view(jnp.dtype(dtype))))
    assert (found.max_ulp, found.mean_ulp) == (1, 1)


@pytest.mark.parametrize("layout", ["C", "Fortran", "both Fortran", "big-endian", "strided"])
def test_many_blocks_in_any_layout(layout):
    rng = np.random.default_rng(0)
    golden = rng.standard_normal((13, 301, 299), np.float32)
    actual = golden + rng.standard_normal(golden.shape, np.float32) * np.float32(1e-3)
    actual[5, 200, 17] += 9
    golden[0, 0, 1] = actual[0, 0, 1] = 1e-42  # so that blocks take two forms of the pass
    g, a = golden.astype(float), actual.astype(float)
    gap = abs(a - g)
    if "Fortran" in layout:
        actual, golden = np.asfortranarray(actual), golden.copy("F" if "both" in layout else "C")
    elif layout != "C":
        actual = actual.astype(">f4") if layout == "big-endian" else actual[::-1].copy()[::-1]
    found = leaf(golden, actual, rtol=1e-3, atol=1e-3)
    assert found.worst_index == (5, 200, 17)
    assert found.mismatches == (~np.isclose(a, g, 1e-3, 1e-3)).sum()
    assert found.one_thousandth_ratio == (gap / abs(g) < 1e-3).mean()
    assert found.max_ulp == (gap / np.spacing(abs(golden))).max()
    assert found.rmse == pytest.approx(np.sqrt(np.mean(gap**2)), 1e-12)
    assert found.cosine == pytest.approx(
        np.vdot(g, a) / np.linalg.norm(g) / np.linalg.norm(a), 1e-12
    )


@pytest.mark.long
def test_more_than_2_to_the_31_elements():
    """Overlapping windows onto one short array, whose last element only the last window has."""
    side, rows = blocks.BLOCK, 2**31 // blocks.BLOCK + 1
    golden = jnp.zeros(side + 16 * (rows - 1))
    actual = (golden + 1).at[-1].set(3)
    windows = (np.lib.stride_tricks.sliding_window_view(x, side)[::16] for x in (golden, actual))
    found = leaf(*windows)
    assert found.mismatches == found.size == 2**31 + side
    assert (found.worst_index, found.max_abs_error) == ((rows - 1, side - 1), 3)
    assert found.mean_abs_error == (found.size + 2) / found.size


@pytest.mark.parametrize("make", [jnp.asarray, np.asfortranarray])
def test_no_full_size_temporary(make):
    golden = np.ones((4096, 4096), np.float32)
    actual = jax.block_until_ready(make(golden))
    tracemalloc.start()
    try:
        assert compare(golden, actual)
        assert tracemalloc.get_traced_memory()[1] < golden.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [1, 64])
def test_any_byte_but_zero_is_true(count):
    actual = np.uint8([2, 0, 255, 128]).view(bool)
    report = compare([np.array([True, False, True, False])] * count, [actual] * count)
    assert (report.mismatches, report.max_abs_error) == (count, 1)
