"""The scans, in the directions and at the sizes that have forms of their own."""

import numpy as np
import pytest

from jaxops.kernels.reductions import products, scans


@pytest.mark.parametrize(
    ("name", "scan"), [("cumsum", scans.cumsum), ("cumprod", products.cumprod)]
)
def test_scans_in_reverse(name, scan):
    x = np.random.default_rng(0).integers(1, 4, (3, 9)).astype(np.float32)
    expected = getattr(np, name)(x[:, ::-1], 1)[:, ::-1]
    np.testing.assert_array_equal(scan(x, 1, reverse=True), expected)
