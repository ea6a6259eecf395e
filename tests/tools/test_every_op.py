"""The tools take a program that calls any op of ours."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from tests.support import each_op, host_operands

pytestmark = pytest.mark.long


@each_op(lambda op: op.arity)
def test_the_tools_see_an_op_as_one_healthy_step(op):
    xs = host_operands(op, (4, 4))
    assert op.name in {row.op for row in jaxops.explain(op.sample, "A2")(*xs).rows}
    report = jaxops.drift(op.sample)(*xs)
    assert not report.faults
    gives_floats = jnp.issubdtype(jax.eval_shape(op.sample, *xs).dtype, jnp.inexact)
    excused = set() if gives_floats else {"no step computes with floats"}
    if not np.any(op.sample(*xs)):
        excused.add("it is all zeros, which checks nothing")
    assert {row.reason for row in report.unjudged} <= excused
    np.testing.assert_array_equal(jaxops.accelerate(op.sample)(*xs), jax.jit(op.sample)(*xs))
