"""Assertions and strategies that the tests share."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pytest
from hypothesis import strategies as st

from jaxops import dtypes
from jaxops.ops.record import OPS
from jaxops.testing import strategies
from jaxops.verify import samples
from jaxops.verify.errors import bound, errors, identical, quietly

ROOT = Path(__file__).parents[1]
OLD = ("ascend310b", "ascend310p", "ascend610lite", "ascend910")
NEW = ("ascend910b", "ascend910_93", "ascend950")
SOCS = OLD + NEW


def each_op(wanted=lambda op: True):
    chosen = [op for op in OPS.values() if wanted(op)]
    return pytest.mark.parametrize("op", chosen, ids=[op.name for op in chosen])


def twin(op):
    """JAX's own function of the op's name, if there is one."""
    name = {"logcumsumexp": "cumlogsumexp"}.get(op.name, op.name)
    found = (getattr(module, name, None) for module in (jnp, jax.scipy.special, jax.nn, jax.lax))
    return next(filter(None, found), None)


def twin_refuses(op, example, *operands):
    """Whether JAX's own function cannot be traced on such operands."""
    if twin(op) is None:
        return False
    try:
        with quietly():
            jax.eval_shape(partial(example, twin(op)), *operands)
    except Exception:  # JAX has no public name for its error about shardings
        return True
    return False


def every_example(op):
    """A function of the operands that gives the result of each example."""
    return lambda *xs: [example(op.function, *xs) for example in op.examples]


def compile_together(function, *operands, optimised=False):
    """One program for many small kernels.

    XLA's own passes always run. Polishing the machine code takes five times as long as the rest,
    so it is for the tests of rounding alone.
    """
    hasty = {"xla_backend_optimization_level": 0}
    if jax.__version_info__ < (0, 11):
        hasty["xla_cpu_use_fusion_emitters"] = False
    return jax.jit(function).lower(*operands).compile({} if optimised else hasty)


def assert_right(op, *operands, actual=None, limit=None, example=None, **keywords):
    """The op's result is within its bound of its reference, or within `limit`."""
    operands, example = list(map(np.asarray, operands)), example or op.examples[0]
    if actual is None:
        with jax.enable_x64(any(dtypes.is_wide(x.dtype) for x in operands)):
            actual = example(partial(op.function, **keywords), *operands)
    actual = np.asarray(actual)
    error = errors(op, operands, actual, example, **keywords)
    if error.max(initial=0) > (bound(op, actual.dtype) if limit is None else limit):
        at = tuple(map(int, np.unravel_index(error.argmax(), error.shape)))
        if op.elementwise and error.ndim:
            operands, actual = [np.broadcast_to(x, error.shape)[at] for x in operands], actual[at]
        which = f"example {op.examples.index(example)} of " if example in op.examples[1:] else ""
        pytest.fail(
            f"{error[at]} ULP off at {at}: {which}{op.name}{tuple(operands)} {keywords} "
            f"is {actual!r}"
        )


def assert_examples_right(op, operands, results):
    for example, result in zip(op.examples, results, strict=True):
        assert_right(op, *operands, actual=result, example=example)


def assert_identical(actual, expected):
    """The same shape, dtype and values, with the signs of zeros."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert identical(actual, expected).all(), f"{actual!r} is not {expected!r}"


def every_value(dtype):
    """All 65,536 values of a half type."""
    return np.arange(1 << 16, dtype=np.uint16).view(jnp.dtype(dtype))


def ordinary_operands(op, shape, dtype=None):
    rng, dtype = np.random.default_rng(0), dtype or usual_dtype(op)
    size = int(np.prod(shape))
    return [jnp.asarray(samples.ordinary(i, dtype, size, rng).reshape(shape)) for i in op.domain]


def usual_dtype(op):
    return next(dtype for dtype in ("float32", "int32", "complex64", "bool") if dtype in op.takes)


@st.composite
def operands(draw, op):
    """Operands in any dtype of `op`, of the values that its reference decides."""
    dtype = draw(strategies.dtypes(op.name, x64=True))
    # Complex infinities and NaN have tests of their own.
    xs = draw(strategies.operands(op.name, dtype=dtype, finite=dtype.kind == "c"))
    for x in xs if samples.accumulates(op) else ():
        x[~samples.is_tame(x)] = 1
    return list(xs)


def python(code, **environment):
    """Run `code` in a fresh interpreter."""
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
    )
