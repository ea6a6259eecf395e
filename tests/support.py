"""Assertions and strategies that the tests share."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from jaxops import dtypes
from jaxops.ops.record import OPS
from jaxops.verify import samples
from jaxops.verify.errors import bound, errors, identical

ROOT = Path(__file__).parents[1]
OLD = ("ascend310b", "ascend310p", "ascend610lite", "ascend910")
NEW = ("ascend910b", "ascend910_93", "ascend950")
SOCS = OLD + NEW


def each_op(wanted=lambda op: True):
    chosen = [op for op in OPS.values() if wanted(op)]
    return pytest.mark.parametrize("op", chosen, ids=[op.name for op in chosen])


def assert_right(op, *operands, actual=None, limit=None, **keywords):
    """The op's result is within its bound of its reference, or within `limit`."""
    operands = list(map(np.asarray, operands))
    with jax.enable_x64(any(dtypes.is_wide(x.dtype) for x in operands)):
        actual = np.asarray(
            op.examples[0](partial(op.function, **keywords), *operands)
            if actual is None
            else actual
        )
    error = errors(op, operands, actual, **keywords)
    if error.max(initial=0) > (bound(op, actual.dtype) if limit is None else limit):
        at = np.unravel_index(error.argmax(), error.shape)
        if op.elementwise and error.ndim:
            operands, actual = [x[at] for x in np.broadcast_arrays(*operands)], actual[at]
        pytest.fail(f"{op.name}{tuple(operands)} {keywords} is {actual!r}, {error[at]} ULP off")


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


def elements(dtype):
    dtype = jnp.dtype(dtype)
    special = st.sampled_from(list(samples.special_values(dtype)))
    if dtype.kind == "b":
        return special
    patterns = st.binary(min_size=dtype.itemsize, max_size=dtype.itemsize)
    spread = patterns.map(lambda raw: np.frombuffer(raw, dtype)[0]).filter(_finite)
    small = st.integers(0, 100) if dtype.kind in "iu" else st.floats(-10, 10)
    return special | spread | small.map(dtype.type)


def _finite(x):
    with np.errstate(invalid="ignore"):
        return np.isfinite(x)


@st.composite
def arrays(draw, dtype, shape):
    values = draw(st.lists(elements(dtype), min_size=1, max_size=12))
    return np.resize(np.array(values, jnp.dtype(dtype)), shape)


@st.composite
def operands(draw, op):
    """Operands in any dtype of `op`, of rank 0 to 8, empty and broadcast ones included."""
    dtype = draw(st.sampled_from(op.takes))
    sides = {"min_side": draw(st.sampled_from([1, 1, 1, 0])), "max_side": 3, "max_dims": 8}
    if op.elementwise:
        shapes = draw(hnp.mutually_broadcastable_shapes(num_shapes=op.arity, **sides)).input_shapes
    else:
        shapes = [draw(hnp.array_shapes(min_dims=0, **sides))] * op.arity
    return [draw(arrays(dtype, shape)) for shape in shapes]


def python(code, **environment):
    """Run `code` in a fresh interpreter."""
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
    )
