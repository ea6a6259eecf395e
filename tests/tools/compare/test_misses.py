"""Where a report says that the misses lie."""

import numpy as np
import pytest

from jaxops import compare
from jaxops.comparison import metrics

f32 = np.float32
GOLDEN = np.ones((8, 2051), f32)
FLAT = np.arange(GOLDEN.size).reshape(GOLDEN.shape)


def corrupted(index, value=2, golden=GOLDEN, **criteria):
    actual = golden.copy("K")
    actual[index] = value
    return compare(golden, actual, **criteria).leaves[""]


@pytest.mark.parametrize(
    ("index", "where"),
    [
        (np.s_[7, 2027:], "all 24 in [7, 2027:2051]"),
        (np.s_[:, 2048:], "all 24 in [:, 2048:2051]"),
        (np.s_[:, 3::8], "all 2,048 in [:, 3::8]"),
        (np.s_[2:4, 0:100:4], "all 50 in [2:4, 0:97:4]"),
        (np.s_[5, [1, 2, 4, 8, 9]], "all 5 in [5, 1:10], which holds 9"),
        (np.s_[[1, 5], [3, 900]], "at [1, 3] and [5, 900]"),
        (FLAT >= 13408, "all 3,000 in [13408:16408] of the flattened array"),
        (FLAT % 8 == 3, "all 2,051 in [3::8] of the flattened array"),
        (FLAT % 256 >= 250, "all 384 in runs of 6 that start at [250::256] of the flattened array"),
        (FLAT**2 % 401 == 7, "scattered over the array"),
        (np.s_[3, 3], ""),
        (np.s_[:], ""),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_patterns(index, where):
    assert corrupted(index).where == where


@pytest.mark.parametrize("order", "CF")
def test_a_box_across_blocks(order):
    found = corrupted(np.s_[1:, 100:900:3, 7:], golden=np.ones((3, 1000, 600), f32, order))
    assert found.miss_box == ((1, 3, 1), (100, 899, 3), (7, 600, 1))
    assert found.where == "all 316,662 in [1:3, 100:899:3, 7:600]"


def test_what_the_values_have_in_common():
    assert corrupted(np.s_[7, 2027:], 0).where.endswith("]; actual is 0 there")
    assert corrupted(np.s_[7, 2027:], np.nan).where == "all 24 in [7, 2027:2051]"
    assert corrupted(1, golden=f32([1, 1e-40])).where == "only subnormal results"
    assert corrupted(1, np.uint32(0x7F800001).view(f32), f32([1, 2])).where == ""  # signalling
    x = np.ones(2051, f32)
    x[5:8] = 1e-40, -1e-44, np.inf
    inputs = [x, GOLDEN, np.ones(3)]
    assert corrupted(np.s_[:, 5:7], inputs=inputs).where.endswith("; only subnormal inputs")
    assert corrupted(np.s_[:, 7], inputs=inputs).where.endswith("; only NaN or infinite inputs")
    assert corrupted(np.s_[:, 4:7], inputs=inputs).where == "all 24 in [:, 4:7]"


def test_elements_beyond_the_cap_are_located():
    found = corrupted(np.s_[2, 8:16], 10001, GOLDEN * 10000, standard="cann-mixed")
    assert (found.mismatches, found.where) == (0, "all 8 in [2, 8:16]")


def test_a_pass_is_not_read_again(monkeypatch):
    monkeypatch.delattr(metrics, "mask_program")
    found = corrupted(np.s_[7, 2027:], allow=0.01)
    assert (found.passed, found.mismatches, found.miss_box) == (True, 24, None)
