"""Each kernel that `accuracy` can choose keeps its bound, on the installed JAX and this CPU."""

import json
import re

import jax
import numpy as np
import pytest
from mpmath import mp

import jaxops
from jaxops.kernels.math.hard_cases import HARD_CASES
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from tests.kernels.math.test_real import beside_the_axes
from tests.support import ROOT, assert_identical, assert_right, each_op, python

SWEEPS = json.loads((ROOT / "tests" / "sweeps.json").read_text())
each_core_op = each_op(lambda op: op.group == "core")


def operands(op, dtype, count):
    """The usual samples, the seams of the kernels, and the worst inputs of the sweep."""
    steps = np.array([0, 1, 2, 1e3, 1e6]) * np.finfo(dtype).eps
    seams = np.outer([*op.hard_inputs, 1], np.append(1 - steps, 1 + steps)).ravel()
    swept = SWEEPS[op.name]["bounds"].values() if op.name in SWEEPS else ()
    worst = [float.fromhex(row["input"]) for row in swept]
    more = np.concatenate([seams, -seams, worst]).astype(dtype)
    return [np.append(x, more) for x in samples.operands(op, dtype, count)]


def under(bounds, op, xs):
    def calls(*xs):
        return [jaxops.accuracy(bound)(op.sample)(*xs) for bound in bounds]

    return zip(bounds, jax.jit(calls)(*xs), strict=True)


def assert_bounds(op, dtype, bounds, count):
    xs = operands(op, dtype, count)
    for bound, result in under(bounds, op, xs):
        best = 0.5 + 1e-6 if dtype == "float32" else op.bound(dtype)
        assert_right(op, *xs, actual=result, limit=max(bound, best))


@each_core_op
def test_float32(op):
    assert_bounds(op, "float32", (0.5, 1, 4), 5000)


@each_core_op
@pytest.mark.long
def test_float64_and_the_bounds_between(op, x64):
    assert_bounds(op, "float32", (2, 3), 5000)
    assert_bounds(op, "float64", (1, 2, 3, 4), 200)


@pytest.mark.long
def test_float32_without_fma():
    code = """
from tests.kernels.math.test_bounds import *
for op in INFOS.values():
    if op.group == "core":
        assert_bounds(op, "float32", (0.5, 1, 4), 5000)
"""
    run = python(code, XLA_FLAGS="--xla_cpu_max_isa=AVX")
    assert run.returncode == 0, run.stderr


@each_op(lambda op: op.group in ("special", "distribution"))
@pytest.mark.long
def test_a_special_function_is_within_1_or_rounded_from_float64(op):
    assert_bounds(op, "float32", (0.5, 1), 2000)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.long)])
def test_fast_reductions_of_angles(dtype, x64):
    hard = beside_the_axes(np.dtype(dtype).type)
    small = np.resize(hard[hard < (2**12 if dtype == "float32" else 2**20)], hard.size + 256)
    for op in (INFOS[name] for name in ("sin", "cos", "tan")):
        with jaxops.accuracy(4):
            assert_right(op, small, limit=4)
            mixed = np.append(small[:256], hard)
            assert_right(op, mixed, limit=4)
            assert_identical(op.function(mixed)[:256], op.function(small)[:256])


@each_op(lambda op: op.group == "core" and op.name not in ("pow", "sin", "cos", "tan"))
def test_a_fast_kernel_stays_in_float32(op):
    """Those of `sin`, `cos` and `tan` have a wide branch for huge angles."""
    with jaxops.accuracy(4):
        lowered = jax.jit(op.function).lower(*[np.float32(1)] * op.arity)
    assert not re.search(r"stablehlo.(add|multiply|divide) .*f64>", lowered.as_text())


@pytest.mark.parametrize("name", HARD_CASES)
def test_the_hard_cases_are_correctly_rounded(name):
    op, x = INFOS[name], np.uint32(HARD_CASES[name])[:, 0].view(np.float32)
    with jaxops.accuracy(0.5):
        result = np.asarray(op.function(x))
    neighbours = (np.nextafter(result, np.float32(to)).tolist() for to in (-np.inf, np.inf))
    with mp.workprec(200):
        for given, got, *others in zip(x.tolist(), result.tolist(), *neighbours, strict=True):
            exact = op.exact(mp, mp.mpf(given))
            assert all(abs(got - exact) < abs(other - exact) for other in others), given.hex()


@pytest.mark.parametrize("name", SWEEPS)
def test_the_worst_input_of_the_default(name):
    row = SWEEPS[name]["bounds"]["default"]
    assert_right(INFOS[name], np.float32(float.fromhex(row["input"])), limit=row["max_ulp"] + 0.01)


def test_a_correctly_rounded_nan_has_one_pattern():
    x = np.uint32([0xFFC12345, 0x7FC00001, 0xBF800000]).view(np.float32)
    with jaxops.accuracy(0.5):
        assert np.asarray(jaxops.log(x)).view(np.uint32).tolist() == [0x7FC00000] * 3
