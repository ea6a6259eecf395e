"""Operands from the whole range of a dtype, and a judgement of results against mpmath's."""

import numpy as np
from mpmath import mp

exactly = np.frompyfunc(lambda x: mp.mpmathify(complex(x) if np.iscomplex(x) else x.real), 1, 1)


def exact(x):
    """An array of mpmath's numbers, whose exponents have no limit."""
    with np.errstate(invalid="ignore"):
        return exactly(np.asarray(x, np.result_type(x, float)))


def scattered(rng, shape, dtype, zeros=0.0, spread=None):
    """Each row has a scale of its own. Its elements lie within `spread` binades of that."""
    top = np.finfo(dtype).maxexp - 4
    spread = rng.choice([1, top // 4, 2 * top], (*shape[:-1], 1)) if spread is None else spread
    scale = rng.choice([-1, -0.7, -0.5, -0.3, 0, 0.3, 0.5, 0.7, 1], (*shape[:-1], 1)) * top
    exponents = np.clip(scale + spread * rng.uniform(-1, 1, shape), -top, top + 3)
    x = rng.choice([-1, 1], shape) * rng.uniform(1, 1.99, shape) * 2.0 ** exponents.round()
    if np.dtype(dtype).kind == "c":
        x = x * np.exp(1j * (rng.uniform(0.2, 1.3, shape) + np.pi / 2 * rng.integers(0, 4, shape)))
    return np.where(rng.random(shape) < zeros, 0, x).astype(dtype)


def assert_in_range(actual, expected, size=None, ulps=16):
    """Right wherever `size`, the sum of the terms' magnitudes, is in range. Subnormals may be 0."""
    actual, expected = np.asarray(actual), np.asarray(expected, object)
    assert actual.shape == expected.shape
    info = np.finfo(actual.dtype)
    size = abs(expected) if size is None else np.broadcast_to(size, expected.shape)
    judged = np.asarray(size < float(info.max), bool)
    allowed = ulps * float(info.eps) * size + 2 * float(info.tiny)
    with np.errstate(invalid="ignore"):
        wrong = judged & ~np.asarray(abs(exact(actual) - expected) <= allowed, bool)
    assert judged.any()
    assert not wrong.any(), (np.argwhere(wrong)[:3], actual[wrong][:3], expected[wrong][:3])
