"""The distributions call our special functions, and JAX's own stay as they were."""

import inspect
import re

import jax
import jax.scipy.stats
import numpy as np
import pytest
import scipy.stats

from jaxops.scipy import stats

CALLS = {
    "beta": "cdf:betainc logcdf:betainc sf:betaincc logsf:betaincc pdf:betaln logpdf:betaln",
    "betabinom": "pmf:betaln logpmf:betaln",
    "chi2": "cdf:gammainc logcdf:gammainc sf:gammaincc logsf:gammaincc",
    "gamma": "cdf:gammainc logcdf:gammainc sf:gammaincc logsf:gammaincc",
    "logistic": "cdf:expit sf:expit",
    "poisson": "cdf:gammaincc",
}


def kernels(function):
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    return re.findall(r"jaxops_(\w+)", str(jax.make_jaxpr(function)(*[1.0] * len(required))))


@pytest.mark.parametrize("family", CALLS)
def test_ours_call_our_kernels_and_jaxs_do_not(family):
    for name, kernel in (call.split(":") for call in CALLS[family].split()):
        assert kernel in kernels(getattr(getattr(stats, family), name))
        assert not kernels(getattr(getattr(jax.scipy.stats, family), name))


@pytest.mark.parametrize(
    ("family", "name", "point"),
    [
        ("beta", "sf", ([2**-27, -1, 0, 1, 2], 2, 2**27)),
        ("chi2", "cdf", ([2e6, 1.994e6, -1], 2e6)),
        pytest.param("poisson", "cdf", ([1e6, 999e3, -1], 1e6), marks=pytest.mark.long),
        pytest.param("beta", "logcdf", ([0.5, 0.499], 1e6, 1e6), marks=pytest.mark.long),
    ],
    ids=str,
)
def test_where_jaxs_float32_has_few_right_digits(family, name, point):
    xs = list(map(np.float32, point))
    exact = getattr(getattr(scipy.stats, family), name)(*map(np.float64, xs))
    found = jax.jit(getattr(getattr(stats, family), name))(*xs)
    np.testing.assert_allclose(found, exact, rtol=3e-7)


def test_the_logistic_density_is_the_derivative_in_the_upper_tail():
    assert jax.grad(stats.logistic.cdf)(30.0) == pytest.approx(
        scipy.stats.logistic.pdf(30), 3e-7, 0
    )
