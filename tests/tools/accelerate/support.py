import math
import re
from contextlib import contextmanager
from unittest import mock

import jax
import numpy as np

import jaxops
from jaxops.jaxpr.transformation import Transformation
from jaxops.tools.accelerate import measured
from jaxops.tools.accelerate.measured import Errors, Record, Tier

LARGE = 64
"""The size from which the fixture `winning` replaces an op."""

AXES = [f"{n} {kind}" for n in ("short", "medium", "long") for kind in ("rows", "columns")]


@contextmanager
def installed(
    least=LARGE,
    least_in_loop=LARGE,
    speedup=4.0,
    wins=("flat", measured.IN_LOOP, measured.SUMMED, *AXES, *measured.SIDES),
    theirs=(1, 1, math.inf),
    version=jax.__version__,
):
    """One record for every case, so that a test does not depend on which kernels are ahead."""
    speedups = {layout: {str(least): speedup} for layout in ("flat", *AXES, *measured.SIDES)}
    speedups[measured.IN_LOOP] = {str(least_in_loop): speedup}
    tier = Tier(None, Errors(0.51, 0.51, 0.51), speedups, wins)
    table = mock.Mock(get=lambda _: Record(Errors(*theirs), 0.5, (tier,)))
    with mock.patch.multiple(measured, records=lambda: table, version=lambda: version):
        yield


def data(shape=LARGE, dtype="float32", low=0.1, high=1.2, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def kernels(function, *args):
    """The ops for which a program is really lowered to our kernels."""
    text = jax.jit(function).lower(*args).as_text(debug_info=True)
    return set(re.findall(r"accelerated\.(\w+)", text))


def reported(function, *args):
    return {row.op for row in function.changes(*args).replaced}


def assert_close(actual, expected, rtol=2e-5):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_allclose(a, b, rtol=rtol, atol=1e-6)


def assert_accelerates(function, *args, ops=frozenset({"tan"}), **options):
    """It lowers to these kernels, says so, and gives what it gave."""
    fast = jaxops.accelerate(function, **options)
    assert kernels(fast, *args) == reported(fast, *args) == ops
    assert_close(fast(*args), jax.jit(function)(*args))


ONE = np.ones((), np.float32)


class Counted:
    """A transformation that counts its traces and its rewrites, each of which is compiled."""

    def __init__(self, function, **options):
        self.traces = self.rewrites = 0

        def traced(*args):
            self.traces += 1
            return function(*args)

        def rewrite(closed, _):
            self.rewrites += 1
            return closed

        self.transformation = Transformation(traced, rewrite, **options)

    def __call__(self, *args):
        return self.transformation(args, {})


class Plain:
    def __init__(self, scales):
        self.scales = scales

    @jaxops.accelerate
    def method(self, x):
        return x * self.scales[0]
