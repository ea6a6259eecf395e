"""Assertions and helpers that the tests share."""

import dataclasses
import math
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import settings

from jaxops.core import dtypes
from jaxops.opinfo import samples
from jaxops.opinfo.database import INFOS
from jaxops.opinfo.errors import errors, identical, quietly

ROOT = Path(__file__).parents[1]
OLD = ("ascend310b", "ascend310p", "ascend610lite", "ascend910")
NEW = ("ascend910b", "ascend910_93", "ascend950")
SOCS = OLD + NEW
# `tests/ops/test_kinds.py` holds that these use every kind of primitive.
ONE_OF_EACH_KIND = (
    *("abs", "add", "ceil", "divide", "floor_divide", "frexp", "ldexp", "less", "logical_not"),
    "maximum",
    *("polar", "pow", "tan", "argsort", "array_equal", "concatenate", "cumsum", "logsumexp"),
    *("median", "searchsorted", "sum", "top_k", "var", "cdist", "cross", "linalg.inv", "linalg.qr"),
    *("linalg.solve", "cann.axpy", "cann.logdet", "cann.unfold_grad", "random.uniform"),
)
BLOCK = 1027  # which leaves a vector loop a remainder


def each_op(wanted=lambda op: True, long=lambda op: False):
    """Runs a test with the `OpInfo` of each op as `op`. For those that are `long` it is one."""
    cases = [
        pytest.param(op, id=name, marks=pytest.mark.long if long(op) else ())
        for name, op in INFOS.items()
        if wanted(op)
    ]
    return pytest.mark.parametrize("op", cases)


def compiles_slowly(op):
    """Each kernel takes seconds. `tests/kernels/math/test_distributions.py` has quick tests."""
    return op.name in ("betainc", "gammainc", "gammaincc")


def examples(count):
    """For a property whose every example compiles. The long profile has 50 times as many."""
    return settings(max_examples=count * settings().max_examples // 20)


def all_others(op):
    return True


def each_kind(wanted=lambda op: True, long=lambda op: False):
    """As `each_op`, with one op for each kind of primitive. `long` picks more, as long tests."""
    cases = [
        pytest.param(op, id=name, marks=() if name in ONE_OF_EACH_KIND else pytest.mark.long)
        for name, op in INFOS.items()
        if (name in ONE_OF_EACH_KIND or long(op)) and wanted(op)
    ]
    return pytest.mark.parametrize("op", cases)


def succeeds(function, *operands):
    """Whether `function` can be traced. JAX has no public name for several of its errors."""
    try:
        with quietly():
            jax.eval_shape(function, *operands)
    except Exception:
        return False
    return True


def counterpart_refuses(op, example, *operands):
    return bool(op.counterpart) and not succeeds(partial(example, op.counterpart), *operands)


def every_example(op):
    """A function of the operands that gives the result of each example."""
    return lambda *xs: [example(op.function, *xs) for example in op.examples]


def compiled(function, *operands):
    """One program for many small kernels, with every optimisation that a user's would get."""
    return jax.jit(function).lower(*operands).compile()


def in_blocks(function, *vectors):
    """An elementwise function, called on one length only, so that all tests share its kernel."""
    size = len(vectors[0])
    blocks = (np.resize(x, (math.ceil(size / BLOCK), BLOCK)) for x in vectors)
    return np.concatenate([function(*xs) for xs in zip(*blocks, strict=True)])[:size]


def fusions(program):
    """How many loops the entry of a compiled program runs."""
    return len(re.findall(r" (fusion|call)\(", program.as_text().partition("\nENTRY")[2]))


def run_as_on(platform, function, *operands):
    """The result of the program for another platform, relabelled so that the CPU runs it."""
    exported = jax.export.export(jax.jit(function), platforms=(platform,))(*operands)
    return dataclasses.replace(exported, platforms=("cpu",)).call(*operands)


def mesh_of(axis_type=jax.sharding.AxisType.Auto):
    return jax.make_mesh((2,), ("x",), (axis_type,), devices=jax.devices("cpu"))


def assert_right(op, *operands, actual=None, limit=None, example=None, **keywords):
    """The op's result is within its bound of its reference, or within `limit`."""
    operands, example = list(map(np.asarray, operands)), example or op.examples[0]
    with jax.enable_x64(jax.enable_x64.value or any(dtypes.is_wide(x.dtype) for x in operands)):
        if actual is None:
            call = partial(example, partial(op.function, **keywords))
            vectors = all(x.size and x.shape == (operands[0].size,) for x in operands)
            actual = in_blocks(call, *operands) if op.group and vectors else call(*operands)
        actual = np.asarray(actual)
        error = errors(op, operands, actual, example, **keywords)
    if error.max(initial=0) > (op.bound(actual.dtype) if limit is None else limit):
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


def host_operands(op, shape, dtype=None, seed=0):
    return samples.ordinary_operands(op, dtype or usual_dtype(op), shape, seed)


def ordinary_operands(op, shape, dtype=None, seed=0):
    return list(map(jnp.asarray, host_operands(op, shape, dtype, seed)))


def usual_dtype(op):
    usual = ("float32", "int32", "complex64", "bool", *op.takes)
    return next(dtype for dtype in usual if dtype in op.takes)


def python(code, **environment):
    """Run `code` in a fresh interpreter."""
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
    )
