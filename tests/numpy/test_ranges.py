"""Norms, distances, moments and means, and their gradients, are right whenever in range."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from mpmath import mp

import jaxops
import jaxops.numpy as ours
from jaxops import cann
from jaxops.kernels.reductions.axes import MEDIUM
from tests.ranges import assert_in_range, exact, scattered


def norm(x, p=2):
    return sum(abs(v) ** p for v in x) ** (1 / mp.mpf(p))


def mean(x):
    return x.sum() / len(x)


def variance(x):
    return norm(x - mean(x)) ** 2 / len(x)


def covariance(x, weights=(1, 1, 1)):
    weights = np.array(weights) / mp.fsum(weights)
    a, b = (v - (v * weights).sum() for v in (x[:3], x[3:]))
    return (a * b * weights).sum() / (1 - (weights * weights).sum())


def with_nan(x):
    return jnp.append(x, np.nan)


def as_complex(x):
    return jax.lax.complex(x[:3], x[3:])


def by_halves(x):
    return 2 * norm(x[:3] - mean(x[:3])) * norm(x[3:] - mean(x[3:]))


# Ours, the exact function, and where terms may cancel their size. All take six numbers.
FUNCTIONS = {
    "frobenius": (lambda x: ours.linalg.norm(x.reshape(2, 3)), norm),
    "complex norm": (lambda x: ours.linalg.vector_norm(as_complex(x)), norm),
    **{
        f"norm {p}": (partial(ours.linalg.norm, ord=p), partial(norm, p=p))
        for p in (0.5, 1.5, 20, -2)
    },
    "complex norm 3": (
        lambda x: ours.linalg.norm(as_complex(x / 2), 3),
        lambda x: norm(x[:3] + 1j * x[3:], 3) / 2,
    ),
    "cdist": (lambda x: jaxops.cdist(x[None, :3], x[None, 3:]), lambda x: norm(x[:3] - x[3:])),
    "pdist 1.5": (lambda x: jaxops.pdist(x.reshape(2, 3), 1.5), lambda x: norm(x[:3] - x[3:], 1.5)),
    "cosine": (
        lambda x: jaxops.cosine_similarity(x[:3], x[3:], 0, 0),
        lambda x: x[:3].dot(x[3:]) / norm(x[:3]) / norm(x[3:]),
        lambda x: 1,
    ),
    "nanmean": (lambda x: ours.nanmean(with_nan(x)), mean, lambda x: mean(abs(x))),
    "nanvar": (lambda x: ours.nanvar(with_nan(x)), variance),
    "nanstd": (lambda x: ours.nanstd(with_nan(x)), lambda x: variance(x) ** 0.5),
    "nanprod": (lambda x: ours.nanprod(with_nan(x)), np.prod),
    "std about a mean": (
        lambda x: jaxops.std(x[1:], mean=x[0]),
        lambda x: norm(x[1:] - x[0]) / mp.sqrt(5),
    ),
    "reciprocal std": (
        lambda x: cann.reduce_std_with_mean(x[1:], x[:1], invert=True, epsilon=0),
        lambda x: 2 / norm(x[1:] - x[0]),
    ),
    "log sum": (
        lambda x: cann.reduce_log_sum(abs(x), 0),
        lambda x: mp.log(norm(x, 1)),
        lambda x: 1 + abs(mp.log(norm(x, 1))),
    ),
    "average": (
        lambda x: ours.average(x[:3], weights=abs(x[3:])),
        lambda x: x[:3].dot(abs(x[3:])) / norm(x[3:], 1),
        lambda x: abs(x[:3]).dot(abs(x[3:])) / norm(x[3:], 1),
    ),
    "cov": (lambda x: ours.cov(x[:3], x[3:])[0, 1], covariance, by_halves),
    "weighted cov": (
        lambda x: ours.cov(x.reshape(2, 3), aweights=np.float32([1, 2, 3]) * 2**100.0)[0, 1],
        partial(covariance, weights=(1, 2, 3)),
        by_halves,
    ),
    "corrcoef": (
        lambda x: ours.corrcoef(x[:3], x[3:])[0, 1],
        lambda x: 4 * covariance(x) / by_halves(x),
        lambda x: 1,
    ),
}


def gradient(f, x):
    """By differences, at a precision that spans the dtype's range several times."""
    steps = np.diag(abs(x) * mp.mpf(2) ** -70)
    return np.array([(f(x + h) - f(x - h)) / (2 * h.sum()) for h in steps])


def points(dtype):
    rng = np.random.default_rng(0)
    x = scattered(rng, (24, 6), dtype, spread=1)
    x[:8] = scattered(rng, (16, 3), dtype, spread=1).reshape(8, 6)
    x[8:10] = rng.choice([-1, 1], (2, 6)) * rng.uniform(0.5, 1, (2, 6)) * np.finfo(dtype).max
    return x


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.long)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_value_and_its_gradient(name, dtype, x64):
    (f, reference, *size), x = FUNCTIONS[name], points(dtype)
    if name in ("std about a mean", "reciprocal std"):  # a subnormal `x - mean` is flushed
        x[abs(x).max(1) < np.finfo(dtype).tiny * 2**12] *= 2**12
    values, gradients = jax.jit(jax.vmap(jax.value_and_grad(lambda x: f(x).reshape(()))))(x)
    # The rounding of an exponent such as 1 / 1.5 counts once for each binade.
    ulps = np.finfo(dtype).maxexp if "." in name else 64
    with mp.workprec(int(2.2 * np.finfo(dtype).maxexp) + 200):
        rows = exact(x)
        sizes = np.array([size[0](row) for row in rows]) if size else None
        assert_in_range(values, [reference(row) for row in rows], sizes, ulps)
        # The elements of each half have one scale.
        expected = np.array([gradient(reference, row) for row in rows]).reshape(-1, 3)
        sizes = abs(expected).max(1, keepdims=True)
        assert_in_range(np.reshape(gradients, (-1, 3)), expected, sizes, ulps)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_one_row_of_a_large_array_is_far_from_the_others(dtype, x64):
    both = jax.jit(lambda x: (ours.linalg.norm(x, axis=1), ours.average(x, 1, x)))
    top = int(jnp.finfo(dtype).maxexp)
    for power in (0, top - 3, top // 2, -top // 2 - 2, 3 - top):
        scales = 2.0 ** np.pad([power], (1, MEDIUM))
        norms, means = both(np.outer(scales, [1, 2, 2, 4]).astype(jnp.dtype(dtype)))
        np.testing.assert_array_equal(np.float64(norms), 5 * scales)
        np.testing.assert_allclose(np.float64(means), 25 / 9 * scales, float(jnp.finfo(dtype).eps))


def test_matrix_norms_and_condition_numbers_follow_a_scaling():
    a = np.float32([[1, 2], [3, 5]])
    calls = [
        partial(lambda p, xp, a: xp.linalg.matrix_norm(a, ord=p), p) for p in ("fro", "nuc", 1)
    ]
    calls += [partial(lambda p, xp, a: xp.linalg.cond(a, p), p) for p in ("fro", 1, None)]
    every = jax.jit(lambda a: [call(ours, a) for call in calls])
    for scale in (2.0**-120, 1e-25, 1e25, 2.0**124):
        expected = [call(np, np.float64(a) * scale) for call in calls]
        np.testing.assert_allclose(every(a * np.float32(scale)), expected, 1e-5)


def test_the_arguments_are_numpys():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, 3, 4), np.float32)
    holed, z, counts = np.where(x > 1, np.nan, x), x[0] + 1j * x[1], np.array([1, 0, 2, 3])
    calls = [
        lambda xp: xp.linalg.norm(x, 3, -2, True),
        lambda xp: xp.linalg.norm(z, -1, (1, 0)),
        lambda xp: xp.linalg.vector_norm(np.int8([100, 100]), keepdims=True),
        lambda xp: xp.linalg.vector_norm(x, axis=(2, 0), ord=-np.inf),
        lambda xp: xp.average(x, (2, 0), abs(x[:, 0].T), returned=True, keepdims=True),
        lambda xp: xp.average(x, 1, returned=True),
        lambda xp: xp.nanvar(holed, (0, 2), ddof=1, where=x > -1),
        lambda xp: xp.nanprod(holed, 1, initial=2),
        lambda xp: (xp.nancumprod(holed, 1), xp.nancumsum(holed)),
        lambda xp: xp.cov(z.T, x[1].T, rowvar=False, fweights=counts, aweights=abs(x[0, 0])),
        lambda xp: xp.cov(x[0, 0], bias=True),
        lambda xp: xp.corrcoef(z, rowvar=False),
    ]
    found = jax.jit(lambda: [call(ours) for call in calls])()
    for pair in zip(*map(jax.tree.leaves, (found, [call(np) for call in calls])), strict=True):
        assert pair[0].shape == pair[1].shape
        np.testing.assert_allclose(*pair, 1e-5, 1e-6)
    with pytest.raises(ValueError, match="order"):
        ours.linalg.norm(x[0], "two")


def test_norms_of_special_values():
    x = np.float32(list(itertools.product([0, -2, np.inf, np.nan], repeat=2)))
    orders = (2, 20, -20, 0.5)
    with np.errstate(all="ignore"):
        expected = [np.linalg.norm(np.float64(x), p, 1) for p in orders]
    found = jax.jit(lambda x: [ours.linalg.norm(x, p, 1) for p in orders])(x)
    np.testing.assert_allclose(found, expected, 1e-6)
    assert jax.grad(ours.linalg.norm)(x[0]).tolist() == [0, 0]


def test_symbolic_sizes_and_strict_promotion():
    def every(x):
        return ours.average(x, 0, returned=True), ours.corrcoef(x.T), ours.linalg.norm(x, axis=0)

    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        results = jax.export.export(jax.jit(every))(spec).out_avals
    assert [y.shape for y in results] == [(3,), (3,), (3, 3), (3,)]


@pytest.mark.parametrize(("dtype", "large"), [("complex64", 1e30), ("complex128", 1e250)])
def test_a_large_constant_part_does_not_hide_the_spread_of_the_other(dtype, large, x64):
    z = np.array([[large + 2j, large - 2j], [3 + large * 1j, -3 + large * 1j]], dtype)
    assert jaxops.std(z, axis=1).tolist() == [2, 3]


@pytest.mark.parametrize(("dtype", "large"), [("float32", 1e20), ("float64", 1e200)])
def test_a_covariance_counts_each_element_by_its_weight(dtype, large, x64):
    x = np.array([1, 2, 4, large], dtype)
    assert ours.cov(x, aweights=np.array([1, 1, 1, 0], dtype)) == pytest.approx(7 / 3, rel=1e-6)
    assert ours.cov(x, aweights=np.array([1e9, 1, 1, 0], dtype)) == pytest.approx(2.5, rel=1e-6)
