"""The closed form of a 2 x 2 determinant, against exact rationals."""

import math
from fractions import Fraction

import jax
import numpy as np
import pytest

from jaxops import linalg


@pytest.mark.parametrize("dtype", [pytest.param("float32", marks=pytest.mark.long), "float64"])
def test_entries_of_any_size(dtype, x64):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    eps, tiny = float(info.eps), float(info.tiny)
    small = rng.integers(-3, 4, (400, 2, 2))  # many are singular, or have zeros
    whole = small * rng.integers(1, 2 ** (info.nmant - 2), (400, 2, 1))
    rows, columns = rng.integers(info.minexp // 2, info.maxexp // 2 - info.nmant, (2, 400, 2, 1))
    a = np.ldexp(whole.astype(dtype), rows + columns.mT)
    det, (sign, log) = jax.device_get(jax.jit(lambda a: (linalg.det(a), linalg.slogdet(a)))(a))
    for i, entries in enumerate(a.reshape(-1, 4).tolist()):
        p, q, r, s = map(Fraction, entries)
        exact = p * s - q * r
        assert sign[i] == (exact > 0) - (exact < 0)
        if exact == 0:
            assert (det[i], log[i]) == (0, -np.inf)
            continue
        size = math.log(abs(exact.numerator)) - math.log(exact.denominator)
        assert log[i] == pytest.approx(size, rel=8 * eps, abs=1e-12 + 8 * eps)
        if abs(exact) > Fraction(float(info.max)):
            assert det[i] == sign[i] * np.inf
        else:
            assert det[i] == pytest.approx(float(exact), rel=16 * eps, abs=4 * tiny)
