"""The default standard fails wrong kernels and passes NumPy's. `scripts.goldens` tries all ops."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxops
from tests.tools.golden.support import cases


def judged(folder, *kernels, case=""):
    """The leaf of each kernel, which is a function of the inputs."""
    inputs, goldens = cases(folder)[case]
    ((name, golden),) = goldens.items()
    output = "/".join(
        filter(None, (case, "output.bin" if name == "result" else f"output_{name}.bin"))
    )
    for kernel in kernels:
        np.asarray(kernel(*inputs.values())).astype(golden.dtype).tofile(folder / output)
        yield jaxops.compare(folder, folder).leaves[output]


def flushed(y, below=2e-3):
    return np.where(abs(y) < below, 0, y)


def ulps_off(y, count):
    return (y.view(np.int32) + count).view(np.float32)


@pytest.mark.parametrize(
    ("fn", "dtype", "options", "right", "wrong"),
    [
        ("Exp", "float16", {}, np.exp, lambda x: flushed(np.exp(x), 1.9e-3)),
        ("Sin", "float32", {}, np.sin, lambda x: ulps_off(np.sin(x), 6556)),
        ("Sin", "float32", {}, np.sin, lambda x: np.sin(x % np.float32(2 * np.pi))),
        ("Expm1", "float32", {}, np.expm1, lambda x: np.exp(x) - 1),
        ("Expm1", "float16", {}, np.expm1, lambda x: np.exp(x) - 1),
        ("Erfc", "float32", {}, special.erfc, lambda x: 1 - special.erf(x)),
        ("Add", "float32", {}, np.add, lambda x, y: ulps_off(x + y, 100)),
        ("Lgamma", "float32", {}, special.gammaln, lambda x: special.gammaln(x) + 1e-3),
        ("Cumsum", "float32", {}, np.cumsum, lambda x: np.cumsum(x) * np.float32(1.0009)),
        (jnp.log1p, "float32", {"range": (0, 0.1)}, np.log1p, lambda x: np.log(1 + x)),
        (jnp.exp, "float16", {"range": (-9, 9)}, np.exp, lambda x: flushed(np.exp(x), 1e-3)),
    ],
)
def test_a_wrong_kernel_fails_and_a_right_one_passes(tmp_path, fn, dtype, options, right, wrong):
    jaxops.golden(fn, tmp_path, dtype=dtype, shape=4096, **options)()
    assert [leaf.passed for leaf in judged(tmp_path, right, wrong)] == [True, False]


def test_the_verdict_of_cann_is_reported_and_can_be_chosen(tmp_path):
    def kernel(x):
        return ulps_off(np.sin(x), 6556)

    jaxops.golden("Sin", tmp_path, dtype="float32", shape=4096)()
    leaves = judged(tmp_path, np.cos, kernel)
    assert [(leaf.passed, leaf.cann_mixed) for leaf in leaves] == [(False, False), (False, True)]
    assert "cann-mixed, passes output.bin" in str(jaxops.compare(tmp_path, tmp_path))
    assert jaxops.compare(tmp_path, tmp_path, standard="cann-mixed")
    jaxops.golden("Sin", tmp_path, dtype="float32", shape=4096, standard="cann-mixed", force=True)()
    assert all(judged(tmp_path, kernel))


def test_a_sum_that_cancels_may_be_added_in_any_order(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, 4096).astype(np.float32)
    x[-1] = -x[:-1].sum(dtype=float)
    jaxops.golden(jnp.sum, tmp_path)(x)
    orders = np.sum, lambda x: np.cumsum(x)[-1], lambda x: x[::-1].sum()
    assert [leaf.passed for leaf in judged(tmp_path, *orders, lambda x: x[1:].sum())] == [
        1,
        1,
        1,
        0,
    ]


def test_a_huge_special_value_widens_nothing(tmp_path):
    def kernel(x, y):
        with np.errstate(all="ignore"):
            return special.xlogy(x.astype(float), y.astype(float)).astype(np.float32)

    jaxops.golden("xlogy", tmp_path, dtype="float32", shape=4096, special=True)()
    kernels = kernel, lambda x, y: kernel(x, y) + 0.01
    assert [leaf.passed for leaf in judged(tmp_path, *kernels)] == [True, False]


def test_a_singular_point_widens_nothing(tmp_path):
    data = jaxops.golden("pow", tmp_path, dtype="complex64", shape=(4, 259), special=True)()
    assert data.manifest["cases"][0]["goldens"][0]["acceptance"]["atol"] < 1e-2  # typically 1


def test_a_jump_in_a_function_widens_nothing(tmp_path):
    def step(x, where=jnp.where):
        return where(x > 0.5, x, x / 64)

    x = np.float32([0.5, *np.linspace(0.1, 1, 99)])
    jaxops.golden(step, tmp_path)(x)
    kernels = lambda x: step(x, np.where), lambda x: step(x, np.where) + 1e-5
    assert [leaf.passed for leaf in judged(tmp_path, *kernels)] == [True, False]


def test_a_backward_kernel_may_work_from_the_rounded_result(tmp_path):
    jaxops.golden("tanh", tmp_path, dtype="float16", shape=4096, grad=True)()
    kernels = lambda x, y, g: g * (1 - y * y), lambda x, y, g: g * (1 - abs(y))
    assert [leaf.passed for leaf in judged(tmp_path, *kernels, case="backward")] == [True, False]
