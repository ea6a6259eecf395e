"""Every op against its reference, driven by the records."""

import inspect
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxops
from jaxops.ops.record import OPS
from jaxops.verify import samples
from tests import support
from tests.support import ROOT, assert_right, each_op

SWEEPS = json.loads((ROOT / "tests" / "sweeps.json").read_text())


@each_op()
def test_samples_of_every_dtype(op, x64):
    for dtype in op.takes:
        operands = samples.operands(op, dtype, 300 if dtype == "complex128" else 1000)
        result = op.sample(*operands)
        assert result.dtype == op.result(jnp.dtype(dtype))
        assert_right(op, *operands, actual=result)


@each_op()
@given(data=st.data())
def test_any_shape_and_value(op, data):
    assert_right(op, *data.draw(support.operands(op)))


@each_op(lambda op: op.elementwise and op.arity == 1 and "float16" in op.takes)
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_half_value(op, dtype):
    assert_right(op, support.every_value(dtype))


@pytest.mark.parametrize("name", SWEEPS)
def test_worst_input_of_the_sweep(name):
    x = np.float32(float.fromhex(SWEEPS[name]["input"]))
    assert_right(OPS[name], x, limit=SWEEPS[name]["max_ulp"] + 0.01)


@each_op(lambda op: hasattr(jnp, op.name))
def test_signature_is_that_of_jax_numpy(op):
    def shape(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert shape(op.function) == shape(getattr(jnp, op.name))


@each_op(lambda op: op.elementwise and hasattr(jnp, op.name))
@pytest.mark.parametrize(
    "operand", [True, 2, 1.5, np.int8(2), np.float64(1.5), np.int64(2)], ids=repr
)
def test_promotion_is_that_of_jax_numpy(op, operand):
    if np.result_type(operand).name not in op.takes:
        operand = 2
    for first in (operand, np.ones(2, support.usual_dtype(op))):
        operands = [first, operand][: op.arity]
        ours, theirs = (jax.eval_shape(f, *operands) for f in (op.function, getattr(jnp, op.name)))
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert ours.weak_type == theirs.weak_type or ours.dtype == bool


@each_op()
@pytest.mark.parametrize("bad", [[1.0], "1", None, np.array(["a"]), np.ones(2, ">f4")], ids=repr)
def test_bad_operand_names_the_op(op, bad):
    with pytest.raises(TypeError, match=f"^{op.name}: "):
        op.function(*[bad] * op.arity)


@each_op()
def test_op_is_exported_under_each_name(op):
    for name in (op.name, *op.aliases):
        assert name in jaxops.__all__
        assert getattr(jaxops, name) is op.function
