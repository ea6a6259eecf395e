"""What each op asks of a backend other than the CPU."""

import contextlib
import re
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxops.core import dtypes
from jaxops.opinfo.errors import quietly
from tests.support import all_others, each_kind, each_op, host_operands, run_as_on

# Casts, and what only arranges the operands.
FREE = {"convert", "constant", "broadcast_in_dim", "reshape", "return", "real"}
BIT_TRICKS = {"bitcast_convert", "shift_left", "shift_right_arithmetic", "shift_right_logical"}


def lowered(function, operands, platform="npu"):
    """JAX has no `eigh` for a platform that it does not know, so a TPU stands in for that."""
    with quietly():
        traced = jax.jit(function).trace(*operands)
        try:
            return traced.lower(lowering_platforms=(platform,)).as_text()
        except NotImplementedError as error:
            if "primitive 'eigh' not found" not in str(error):
                raise
            return traced.lower(lowering_platforms=("tpu",)).as_text()


def ops_in(module):
    return set(re.findall(r"(?:stablehlo|chlo)\.(\w+)", module)) - FREE


def has_64_bits(module):
    return bool(re.search(r"(f64|i64)>", re.sub(r"dense<[^>]*> : tensor<\S*xi64>", "", module)))


def lowered_counterpart(op, use, dtype):
    """The module of `use(counterpart, *operands)`, or none if JAX does not take the dtype."""
    with contextlib.suppress(TypeError, ValueError, OverflowError, NotImplementedError):
        if op.counterpart:
            return lowered(partial(use, op.counterpart), host_operands(op, (4, 4), dtype))
    return ""


@each_kind(long=all_others)
def test_on_an_npu_it_is_as_plain_as_its_counterpart(op):
    """Where there is none, or it is wrong, the op at least reads no bits and stays in 32."""
    kinds = [d for d in ("bool", "int32", "bfloat16", "float32", "complex64") if d in op.takes]
    extras, their_module = [], cache(partial(lowered_counterpart, op))
    for dtype in kinds:
        for example in op.examples[: None if dtype == "float32" else 1]:
            ours = lowered(partial(example, op.function), host_operands(op, (4, 4), dtype))
            # Casts aside: a half type or an integer may be computed as a float32.
            as_single = dtypes.kind(op.result(jnp.dtype(dtype))) == "floating"
            theirs = their_module(example, dtype)
            theirs += their_module(example, "float32") if as_single else ""
            extra = ops_in(ours) - ops_in(theirs)
            on_host = op.name == "arange" and "iota" not in theirs  # JAX 0.8 leaves it to NumPy
            if not theirs or on_host or dtypes.kind(dtype) in op.departures:
                extra &= set() if op.name == "precision_compare" else BIT_TRICKS
            extra |= {"64 bits"} if has_64_bits(ours) > has_64_bits(theirs) else set()
            extras += [f"{dtype}: {' '.join(sorted(extra))}"] if extra else []
    assert not extras, "; ".join(extras)


def gives_floats(op):
    return "float32" in op.takes and jnp.issubdtype(op.result(np.dtype("f4")), jnp.inexact)


@each_kind(gives_floats, long=all_others)
def test_its_derivative_reads_no_bits_either(op):
    def with_gradient(function, *xs):
        result, pull = jax.vjp(partial(op.examples[0], function), *xs)
        return result, pull(result)

    ours = lowered(partial(with_gradient, op.function), host_operands(op, (4, 4), "bfloat16"))
    theirs = ""
    if ops_in(ours) & BIT_TRICKS or has_64_bits(ours):  # which only JAX's own can excuse
        uses = with_gradient, op.examples[0]  # JAX's `betainc` has a value, but no such gradient
        theirs = "".join(
            lowered_counterpart(op, x, d) for x in uses for d in ("bfloat16", "float32")
        )
    assert not (ops_in(ours) - ops_in(theirs)) & BIT_TRICKS
    assert has_64_bits(ours) <= has_64_bits(theirs)


@each_op()
@pytest.mark.long
def test_the_other_forms_are_right_for_ordinary_numbers(op):
    xs = host_operands(op, (8, 8))
    with quietly():
        expected = np.asarray(op.examples[0](op.reference, *xs))
    for_cuda = lowered(op.sample, xs, "cuda")
    assert "f64" not in for_cuda
    # XLA's CPU compiler aborts on what JAX makes of its own scans for CUDA.
    foreign = re.search("reduce_window|chlo.scan|cusolver", for_cuda)
    platforms = ("tpu",) if foreign else ("cuda", "tpu")
    # It lacks cuSOLVER, and a TPU's LU, which JAX writes out for an unknown backend.
    for platform in ("npu",) if "getrf" in for_cuda else platforms:
        result = run_as_on(platform, op.sample, *xs)
        np.testing.assert_allclose(result, expected.astype(result.dtype), rtol=1e-4, atol=1e-5)
