"""`jaxops.scipy` has all that `jax.scipy` has, and ours wherever there is an op."""

import importlib
import inspect
import pickle
import pkgutil

import jax
import jax.scipy
import numpy as np
import pytest
import scipy.linalg
import scipy.special

import jaxops
from jaxops.core.registry import NAMES, OPS
from jaxops.scipy import linalg, special, stats
from tests.support import python

MODULES = [each.name for each in pkgutil.walk_packages(jax.scipy.__path__, "jax.scipy.")]


def parameters(function):
    return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]


def test_every_module_has_the_names_and_the_signatures_of_jax():
    assert "jax.scipy.spatial.transform" in MODULES
    for path in MODULES:
        theirs, ours = (importlib.import_module(path.replace("jax", x)) for x in ("jax", "jaxops"))
        public = [name for name in dir(theirs) if not name.startswith("_")]
        assert sorted(ours.__all__) == public
        for name in public:
            found, wanted = getattr(ours, name), getattr(theirs, name)
            if inspect.ismodule(wanted):
                assert found.__name__ == f"{ours.__name__}.{name}"
            elif inspect.isclass(wanted):
                assert found is wanted
            else:
                assert parameters(found) == parameters(wanted), (path, name)
                assert pickle.loads(pickle.dumps(found)) is found


def test_a_special_function_is_our_op_if_we_have_one():
    shared = set(special.__all__) & set(NAMES) - {"expit", "xlogy", "xlog1py"}
    assert {"gammaln", "ndtri", "logsumexp"} <= shared
    assert all(getattr(special, name) is OPS[NAMES[name]].function for name in shared)
    assert jaxops.scipy.signal.stft.__wrapped__ is jax.scipy.signal.stft


def test_each_way_to_import_and_that_none_comes_before_its_use():
    code = """if True:
        import sys, jaxops
        assert "jaxops.scipy.stats" not in sys.modules
        import jaxops.scipy.stats.cauchy
        from jaxops.scipy.sparse.linalg import cg
        from jaxops.scipy.spatial.transform import Rotation
        print(jaxops.scipy.stats.cauchy.cdf.__module__, jaxops.scipy.optimize.minimize.__name__)
    """
    assert python(code).stdout == "jaxops.scipy.stats.cauchy minimize\n"


def test_a_missing_name_is_missing_and_a_deprecated_one_warns():
    assert not hasattr(special, "airy")
    assert not hasattr(jaxops.scipy, "io")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("jaxops.scipy.stats.zipf")
    with pytest.warns(DeprecationWarning, match="lpmn"):
        assert callable(special.lpmn)


@pytest.mark.parametrize("name", ["xlogy", "xlog1py"])
def test_complex_operands_that_jax_takes(name):
    for y in (np.complex64(2 + 1j), np.float32(1e-40)):
        found, exact = getattr(special, name)(3.0, y), getattr(scipy.special, name)(3.0, y.item())
        assert found.dtype == y.dtype
        np.testing.assert_allclose(found, exact, rtol=1e-4)


def test_expit_of_a_complex_number():
    assert special.expit(x=1 + 2j) == pytest.approx(1 / (1 + np.exp(-1 - 2j)))


def test_linalg_follows_scipys_conventions():
    rng = np.random.default_rng(0)
    a, tall = (rng.standard_normal(shape, np.float32) for shape in [(3, 3), (3, 2)])
    gram = a @ a.T + np.eye(3, dtype=np.float32)
    calls = [
        lambda m: [m.cholesky(np.triu(gram)), m.cholesky(np.tril(gram), lower=True)],
        lambda m: [m.det(a), m.inv(a, check_finite=False), m.solve(a, tall)],
        lambda m: [m.solve(np.triu(gram), tall, assume_a="pos"), m.solve_triangular(gram, tall)],
        lambda m: [m.eigh(gram, eigvals_only=True), abs(m.eigh(gram)[1])],
        lambda m: [*m.qr(tall), *m.qr(tall, mode="economic"), *m.qr(tall, mode="r")],
        lambda m: [*m.qr(tall, pivoting=True), m.svd(tall, compute_uv=False)],
        lambda m: list(map(abs, m.svd(tall))),
    ]
    results = jax.jit(lambda: [call(linalg) for call in calls])()
    for call, found in zip(calls, results, strict=True):
        for ours, theirs in zip(found, call(scipy.linalg), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_a_target_judges_jaxs_functions_and_ours():
    x = np.ones(2, jax.numpy.bfloat16)
    for function, name in [(stats.laplace.pdf, "stats.laplace.pdf"), (special.erf, "erf")]:
        with jaxops.target("ascend310p"), pytest.raises(jaxops.UnsupportedError, match=f"^{name}"):
            function(x)
