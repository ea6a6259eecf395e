"""The derivatives of ops that have no form in mpmath, against finite differences."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxops.opinfo.errors import quietly
from tests.support import compiled, each_op, host_operands

STEP = 1e-6


def difference(function, xs, directions):
    """The central difference of `function` along the directions."""
    ahead, behind = (
        function(*(x + step * d for x, d in zip(xs, directions, strict=True)))
        for step in (STEP, -STEP)
    )
    return (np.asarray(ahead) - np.asarray(behind)) / (2 * STEP)


def tangent_of(function, directions):
    return lambda *xs: jax.jvp(function, xs, tuple(directions))[1]


def derivatives(function, directions, xs, second_order):
    """The tangent along the directions, its square in reverse mode, and its own tangent."""
    tangent_at = tangent_of(function, directions)
    if not jnp.issubdtype(jax.eval_shape(function, *xs).dtype, jnp.inexact):
        assert tangent_at(*xs).dtype == jax.dtypes.float0
        return None
    tangent = tangent_at(*xs)
    gradients = jax.vjp(function, *xs)[1](tangent.conj())
    curvature = tangent_of(tangent_at, directions)(*xs) if second_order else None
    return tangent, gradients, curvature


def assert_as_differences(op, calls, second_order):
    """Each call is an example and a dtype."""
    points = [host_operands(op, (4, 4), dtype) for _, dtype in calls]
    directions = [[x / 10 for x in host_operands(op, (4, 4), d, seed=1)] for _, d in calls]

    def every(points):
        triples = zip(calls, directions, points, strict=True)
        return [
            derivatives(partial(e, op.function), d, x, second_order) for (e, _), d, x in triples
        ]

    run = compiled(every, points)
    here, ahead, behind = (
        jax.device_get(run(jax.tree.map(lambda x, d, h=step: x + h * d, points, directions)))
        for step in (0, STEP, -STEP)
    )
    for i, (example, _) in enumerate(calls):
        # A result that is rounded to a narrower type is a staircase at the scale of the step.
        if here[i] is None or jnp.finfo(here[i][0].dtype).bits < 64:
            continue
        tangent, gradients, curvature = here[i]
        with quietly():
            expected = difference(partial(example, op.reference), points[i], directions[i])
        known = np.isfinite(expected)  # an example may hold infinities and NaN
        close = partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-6, err_msg=f"call {i}")
        close(tangent[known], expected[known].astype(tangent.dtype))
        squared = sum((g * d).real.sum() for g, d in zip(gradients, directions[i], strict=True))
        close(squared, np.sum(np.abs(tangent) ** 2))
        if second_order:
            close(curvature[known], ((ahead[i][0] - behind[i][0]) / (2 * STEP))[known])


def has_no_exact_form(op):
    return not op.exact and op.arity and "float64" in op.takes


@each_op(has_no_exact_form)
def test_both_modes(op, x64):
    assert_as_differences(op, [(e, "float64") for e in op.examples], second_order=False)


@pytest.mark.long
@each_op(has_no_exact_form)
def test_second_order_and_complex_operands(op, x64):
    calls = [(example, "float64") for example in op.examples]
    calls += [(op.examples[0], "complex128")] * ("complex128" in op.takes)
    assert_as_differences(op, calls, second_order=True)
