"""Beside a constant, LLVM may turn a test of bits into a comparison of floats, which flushes."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxops
from jaxops.opinfo.database import INFOS
from tests.support import assert_right, compiles_slowly, each_op


def probes(dtype):
    info = jnp.finfo(dtype)
    sizes = [0.0, float(info.smallest_subnormal), float(info.tiny) / 4, 0.75, 3.0]
    return np.resize(np.array([*sizes, *(-size for size in sizes)], dtype), 32)


def assert_right_beside(op, constants, dtypes, operands):
    """`operands(a, b)` makes the op's from a constant and an array, which come in either order."""
    cases = list(itertools.product(dtypes, constants, (1, -1)))

    def arguments(xs, full_like):
        return [operands(*(xs[d], full_like(xs[d], c))[::order]) for d, c, order in cases]

    xs = {dtype: probes(dtype) for dtype in dtypes}
    results = jax.jit(lambda xs: [op.sample(*each) for each in arguments(xs, jnp.full_like)])(xs)
    for given, result in zip(arguments(xs, np.full_like), results, strict=True):
        assert_right(op, *given, actual=result)


def takes_two_reals(op):
    return op.arity == 2 and (op.group or op.result(np.dtype("float32")).kind == "c")


@each_op(takes_two_reals, long=compiles_slowly)
@pytest.mark.parametrize(
    "constants",
    [
        (0.0, -0.0),
        pytest.param((1.0, -1.0, 2.0, np.inf, -np.inf, 1e-40, -1e-310), marks=pytest.mark.long),
    ],
    ids=["zeros", "others"],
)
def test_a_subnormal_beside_a_constant(op, constants, x64):
    dtypes = [dtype for dtype in ("bfloat16", "float32", "float64") if dtype in op.takes]
    assert_right_beside(op, constants, dtypes, lambda a, b: (a, b))


@pytest.mark.long
@each_op(lambda op: op.elementwise and op.arity == 1 and op.exact and "complex128" in op.takes)
def test_a_subnormal_part_beside_a_constant_zero(op, x64):
    assert_right_beside(op, (0.0, -0.0), ["float32", "float64"], lambda a, b: [lax.complex(a, b)])


def assert_right_if_known(op, dtypes, bound=None):
    """The compiler folds some steps on a constant without flushing, and leaves the rest to run."""
    sizes = {d: (jnp.finfo(d).smallest_subnormal, jnp.finfo(d).tiny * -0.75) for d in dtypes}
    cases = [[np.array(x, d)] * op.arity for d in dtypes for x in sizes[d]]

    def run(flag):
        return [op.sample(*(jnp.where(flag, x, i + 1) for x in xs)) for i, xs in enumerate(cases)]

    for xs, result in zip(cases, jax.jit(jaxops.accuracy(bound)(run))(True), strict=True):
        assert_right(op, *xs, actual=result, limit=bound)


def test_the_root_of_a_selected_subnormal(x64):
    assert_right_if_known(INFOS["sqrt"], ["float64"])


@pytest.mark.long
@each_op(lambda op: op.group and not compiles_slowly(op))
def test_a_selected_subnormal(op, x64):
    for bound in (None, 1.0, 4) if op.group == "core" and op.arity == 1 else (None,):
        limit = bound and max(bound, op.bound("float64"))
        assert_right_if_known(op, ["float32", "float64"], limit)


@each_op(lambda op: op.group == "core", long=lambda op: op.name != "tanh")
def test_a_python_scalar_gives_what_an_array_gives(op):
    """It is weakly typed, and a kernel's form is traced with x64 on."""
    bounds = (None, 1, 4) if op.arity == 1 else (None,)

    def each_bound(*xs):
        return [jax.value_and_grad(jaxops.accuracy(n)(op.sample))(*xs) for n in bounds]

    xs = [1.75 if op.name == "acosh" else 0.75] * op.arity
    weak, strong = jax.jit(lambda *xs: [each_bound(*xs), each_bound(*map(jnp.float32, xs))])(*xs)
    np.testing.assert_allclose(np.array(weak), np.array(strong), rtol=1e-6, equal_nan=False)
