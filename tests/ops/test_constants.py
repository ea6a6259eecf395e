"""A compiler that knows one operand can turn a test of bits back into one of floats."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxops
from jaxops.opinfo import samples
from tests.support import assert_right, each_op


@pytest.mark.long
@each_op(lambda op: op.elementwise and op.arity > 1 and "float32" in op.takes and not op.group)
def test_special_values_beside_a_constant(op, x64):
    xs = {dtype: samples.special_values(dtype) for dtype in ("bfloat16", "float32", "float64")}
    calls = list(itertools.product(xs, range(op.arity)))

    def operands(x, constant, variable):
        return [x if i == variable else constant for i in range(op.arity)]

    # A program each: XLA takes two kernels for one if their constants are the same once flushed.
    for index in (0, 10, 1):  # +0, -0 and the least subnormal

        def run(arrays, index=index):
            return [op.sample(*operands(arrays[d], xs[d][index], i)) for d, i in calls]

        for (dtype, i), result in zip(calls, jax.jit(run)(xs), strict=True):
            x = xs[dtype]
            assert_right(op, *operands(x, np.full_like(x, x[index]), i), actual=result)


def test_a_transposed_complex_constant_keeps_its_order():
    z = np.complex64(np.arange(6).reshape(2, 3) * (1 + 0.5j))
    found = jax.jit(lambda: (jaxops.exp(jnp.asarray(z).T), jaxops.mean(jnp.asarray(z).T, 1)))()
    np.testing.assert_allclose(found[0], np.exp(z.T), 1e-6)
    np.testing.assert_allclose(found[1], z.mean(0), 1e-6)
