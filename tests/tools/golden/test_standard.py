"""The default standard fails wrong kernels and passes NumPy's. `scripts.goldens` tries all ops."""

import jax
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
        (jax.lax.erfc, "float32", {"range": (0, 4)}, special.erfc, lambda x: 1 - special.erf(x)),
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


def verdicts(folder, *kernels, case=""):
    return [leaf.passed for leaf in judged(folder, *kernels, case=case)]


def drawn(dtype, shape=(8, 2051)):
    return jax.ShapeDtypeStruct(shape, dtype)


@pytest.mark.parametrize(
    ("fn", "dtype", "axis", "right"),
    [
        ("ReduceMax", "bfloat16", -1, np.max),
        ("min", "int8", 0, np.min),
        ("argmax", "float16", -1, np.argmax),
        ("any", "float16", -1, np.any),
        ("all", "bool", -1, np.all),
        (lambda x, axis: jaxops.any(x, axis), "int8", 0, np.any),
        (lambda x, axis: abs(x.T).max(0), "bfloat16", -1, lambda x, axis: abs(x).max(axis)),
        (lambda x, axis: (x < 0.9).all(axis), "float32", -1, lambda x, axis: (x < 0.9).all(axis)),
    ],
)
def test_a_reduction_has_to_read_each_end_of_its_rows(tmp_path, fn, dtype, axis, right):
    shape = (2051, 8) if axis == 0 else (8, 2051)
    data = jaxops.golden(fn, tmp_path)(drawn(dtype, shape), axis=axis)
    parts = slice(None), slice(-1), slice(1, None)
    kernels = [lambda x, p=p: right(np.moveaxis(x, axis, -1)[:, p], -1) for p in parts]
    assert (verdicts(tmp_path, *kernels), data.notes) == ([True, False, False], [])


def test_a_maximum_cannot_start_from_zero(tmp_path):
    jaxops.golden("max", tmp_path, dtype="float16", special=True)(axis=-1)
    assert verdicts(tmp_path, lambda x: x.max(-1), lambda x: x.max(-1, initial=0)) == [True, False]
    assert np.isnan(cases(tmp_path)[""][0]["a"]).any()


def test_a_constant_golden_has_a_note(tmp_path):
    (note,) = jaxops.golden(lambda x: jnp.maximum(x, 2), tmp_path)(drawn("float32", (9,))).notes
    assert "golden.bin is constant" in note


def truncated(x):
    return (x.view(np.uint32) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize(
    ("fn", "dtype", "right", "wrong"),
    [
        (lambda x: x.astype(jnp.bfloat16), "float32", lambda x: x, truncated),
        (lambda x: x[::-1], "float16", np.flipud, lambda x: x[::-1].astype(float) * 1.001),
        ("abs", "float32", abs, lambda x: ulps_off(abs(x), 1)),
        (lambda x: jaxops.abs(x), "float32", abs, lambda x: ulps_off(abs(x), 1)),
        (lambda x: x.max(-1), "float32", lambda x: x.max(-1), lambda x: ulps_off(x.max(-1), 1)),
    ],
)
def test_a_function_that_does_not_round_is_held_to_equality(tmp_path, fn, dtype, right, wrong):
    jaxops.golden(fn, tmp_path)(drawn(dtype, (4, 67)))
    assert verdicts(tmp_path, right, wrong) == [True, False]


def test_only_the_results_that_do_not_round_are_held_to_equality(tmp_path):
    def fn(x):
        return -x, jnp.where(jnp.exp(x) > 1, x, 0), x * 3, jnp.exp(x).max(), x + x[::-1]

    with jax.enable_x64(True):  # where the function's own result is always the golden
        (case,) = jaxops.golden(fn, tmp_path)(drawn("float64", (9,))).manifest["cases"]
    assert [x["acceptance"]["rtol"] == 0 for x in case["goldens"]] == [1, 1, 0, 0, 0]


def test_a_leaky_gradient_of_relu_fails(tmp_path):
    jaxops.golden(lambda x: jax.nn.relu(x), tmp_path, grad=True)(drawn("bfloat16", (4, 67)))
    kernels = [lambda x, y, g, s=s: np.where(x > 0, g, s * g) for s in (0, 0.005)]
    assert verdicts(tmp_path, *kernels, case="backward") == [True, False]


def test_the_gradient_of_a_maximum_has_no_ties_or_a_note(tmp_path):
    def to_the_first(x, y, g):
        return (np.arange(2051) == x.argmax(-1)[:, None]) * g[:, None]

    assert not jaxops.golden("max", tmp_path, grad=True)(drawn("float16"), axis=-1).notes
    assert verdicts(tmp_path, to_the_first, case="backward") == [True]
    tied = np.float32([2, 1, 2])
    note = jaxops.golden(jnp.max, tmp_path, grad=True, force=True)(tied).notes[0]
    assert "grad_a.bin is one of several right results" in note
    kernels = lambda x, y, g: (x == y) * g / 2, lambda x, y, g: 0 * x
    assert verdicts(tmp_path, *kernels, case="backward") == [True, False]


@pytest.mark.parametrize("end", [6, 12])
def test_gelu_may_be_computed_from_erf(tmp_path, end):
    def gelu(x, error=0):
        return x / 2 * (1 + special.erf(x * np.float32(0.5**0.5)) + error)

    write = jaxops.golden(lambda x: jax.nn.gelu(x, approximate=False), tmp_path, range=(-end, end))
    write(drawn("float32", (4, 259)))
    assert verdicts(tmp_path, gelu, lambda x: gelu(x, 2e-5)) == [True, False]


def test_the_gradient_of_tanh_is_mostly_large_enough_to_judge(tmp_path):
    jaxops.golden("tanh", tmp_path, dtype="bfloat16", shape=1024, grad=True)()
    _, goldens = cases(tmp_path)["backward"]
    exact = goldens["grad_x"].astype(float)
    wrong = flushed(exact, np.quantile(abs(exact), 0.6))
    kernels = lambda x, y, g: g * (1 - y * y), lambda *_: wrong
    assert verdicts(tmp_path, *kernels, case="backward") == [True, False]
