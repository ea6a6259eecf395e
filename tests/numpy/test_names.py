"""`jaxops.numpy` has all that `jax.numpy` has, and ours wherever there is an op."""

import importlib
import inspect
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
import jaxops.numpy as ours
from jaxops.core.registry import NAMES, OPS
from tests.support import assert_identical, python

UFUNCS = [name for name in dir(jnp) if isinstance(getattr(jnp, name), jnp.ufunc)]


def public(module):
    return [name for name in dir(module) if not name.startswith("_")]


@pytest.mark.parametrize("path", ["", ".linalg", ".fft"])
def test_every_name_is_ours_if_we_have_it_and_else_that_of_jax(path):
    module, theirs = (importlib.import_module(f"{top}.numpy{path}") for top in ("jaxops", "jax"))
    assert sorted(module.__all__) == public(theirs)
    for name in public(theirs):
        found, key = getattr(module, name), f"{path}.{name}".lstrip(".")
        if inspect.ismodule(found):
            assert found.__name__ == f"jaxops.numpy.{name}"
        elif name in UFUNCS and not path:
            assert isinstance(found, jnp.ufunc)
        elif key in NAMES:
            assert found is OPS[NAMES[key]].function
        else:
            assert found is getattr(theirs, name) or found.__wrapped__ is getattr(theirs, name)


def test_an_op_takes_each_keyword_that_its_counterpart_does():
    pairs = [(ours, jnp), (ours.linalg, jnp.linalg), (ours.fft, jnp.fft)]
    for module, theirs in pairs:
        for name in public(theirs):
            if inspect.isfunction(function := getattr(module, name)):
                taken = inspect.signature(function).parameters
                for p in inspect.signature(getattr(theirs, name)).parameters.values():
                    nameless = p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL)
                    assert p.name in taken or nameless or repr(p.default) == "Deprecated", name


def test_it_is_an_array_api_namespace():
    assert ours.__array_api_version__ == jnp.__array_api_version__
    assert "float32" in ours.__array_namespace_info__().dtypes()


@pytest.mark.parametrize("function", [ours.tan, ours.add, ours.einsum, ours.linalg.norm])
def test_a_function_is_pickled_by_name(function):
    assert pickle.loads(pickle.dumps(function)) is function


def test_a_star_import_of_jaxops_hides_no_module():
    code = "import random, numpy; from jaxops import *; print(random.__name__, numpy.__name__)"
    assert python(code).stdout == "random numpy\n"


@pytest.mark.parametrize("name", UFUNCS)
def test_the_methods_of_a_ufunc_give_numpys_values(name):
    ufunc, reference = getattr(ours, name), getattr(np, name)
    dtype = "bool" if "logical" in name else "int32" if "bitwise" in name else "float32"
    x = np.array([[3, 0, 2], [1, 5, 4]], dtype)
    second = [x[1, :2]] * (ufunc.nin - 1)
    uses = [
        lambda f: f.reduce(x, axis=1, keepdims=True),
        lambda f: f.reduce(x, initial=x[0, 0], where=np.array([True, False, True])),
        lambda f: f.accumulate(x, 1),
        lambda f: f.reduceat(x[1], np.array([0, 2])),
        lambda f: f.outer(x, x[0]),
    ] * (ufunc.nin - 1)
    changed = x[0].copy()
    reference.at(changed, np.array([2, 2]), *second)
    found = jax.jit(
        lambda: (
            [ufunc.at(x[0], np.array([2, 2]), *second, inplace=False)]
            + [use(ufunc) for use in uses]
        )
    )()
    for actual, expected in zip(found, [changed] + [use(reference) for use in uses], strict=True):
        np.testing.assert_allclose(actual, expected, 1e-6)
        assert actual.dtype == dtype


def test_a_ufunc_and_its_methods_are_our_ops():
    tiny = np.float32([1e-40, 2e-40])
    assert_identical(ours.maximum(tiny, 0), tiny)
    assert_identical(ours.maximum.reduce(tiny), tiny[1])
    assert_identical(ours.minimum.outer(tiny, tiny), np.minimum.outer(tiny, tiny))
    assert jaxops.route(ours.add, "float32", "A2").op == "add"


def test_a_function_that_a_rule_computes_takes_that_rule():
    x = np.random.default_rng(0).standard_normal(2**16, np.float32)
    knots = np.linspace(-3, 3, 50, dtype=np.float32)
    calls = {
        "conv": lambda xp, x: xp.convolve(x, knots[:9], mode="same"),
        "fft": lambda xp, x: xp.fft.fft2(x.reshape(256, 256), norm="ortho"),
        "": lambda xp, x: xp.interp(x, knots, knots**2, left=-1.0),
    }
    for op, call in calls.items():
        np.testing.assert_allclose(call(ours, x), call(np, x), atol=1e-5)
        text = jax.jit(call, static_argnums=0).lower(ours, x).as_text(debug_info=True)
        assert not op or f"accelerated.{op}" in text


def test_complex_operands_that_jax_takes():
    z, w = np.complex128([[1 + 2j, -3 - 1j, 0.5], [0.5 - 1j, 2j, 4]])
    x = np.float32([0, 1, 1])
    calls = [
        (lambda: ours.logaddexp(z, w), np.log(np.exp(z) + np.exp(w))),
        (lambda: ours.logaddexp2(z, 1), np.log2(2**z + 2)),
        (lambda: ours.atan2(z, w), -1j * np.log((w + 1j * z) / np.sqrt(z * z + w * w))),
        (lambda: ours.histogram(x, 2, weights=z), np.histogram(x, 2, weights=z)),
        (
            lambda: ours.histogram(x, 2, weights=z, density=True)[0],
            [z[0], z[1:].sum()] / z.sum() * 2,
        ),
        (lambda: ours.histogram(x + 0j, 2), np.histogram(x, 2)),
    ]
    found = jax.jit(lambda: [call() for call, _ in calls])()
    for pair in zip(*map(jax.tree.leaves, (found, [exact for _, exact in calls])), strict=True):
        np.testing.assert_allclose(*pair, 1e-5)


def test_the_angle_of_a_float8():
    assert ours.angle(np.array([-2, 2], jnp.float8_e4m3fn)).tolist() == [3.25, 0]
