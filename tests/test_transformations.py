"""Every op under each of JAX's transformations."""

import dataclasses
import re
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops import dtypes
from tests.support import assert_right, each_op, ordinary_operands, usual_dtype

COLLECTIVE = re.compile("all-gather|all-reduce|all-to-all|collective-permute")


def mesh_of(axis_type=AxisType.Auto):
    return jax.make_mesh((2,), ("x",), (axis_type,), devices=jax.devices("cpu"))


def kernel_dtypes(op):
    """A dtype for each form that a kernel takes."""
    return [usual_dtype(op), *(["bfloat16", "float64"] if op.ulp else [])]


@each_op()
def test_vmap_scan_and_checkpoint(op):
    xs = ordinary_operands(op, (3, 4))
    f = jax.checkpoint(op.sample)

    @jax.jit
    def run(*xs):
        by_row = jax.vmap(f)(*xs), jax.lax.map(lambda row: f(*row), xs)
        first_only = jax.vmap(lambda x: f(x, *(y[:, 0] for y in xs[1:])), 1)(xs[0])
        return by_row, first_only

    by_row, first_only = run(*xs)
    xs = list(map(np.asarray, xs))
    for i in range(3):
        for rows in by_row:
            assert_right(op, *(x[i] for x in xs), actual=rows[i])
        assert_right(op, xs[0][:, i], *(y[:, 0] for y in xs[1:]), actual=first_only[i])


@each_op()
def test_disable_jit_and_strict_promotion(op):
    xs = ordinary_operands(op, (3, 4))
    with (
        jax.disable_jit(),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        result = op.sample(*xs)
    assert_right(op, *xs, actual=result)


@each_op()
def test_export_with_a_symbolic_shape(op):
    xs = ordinary_operands(op, (3, 4))
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 4"), xs[0].dtype)
    export = jax.export.export(jax.jit(op.sample), platforms=("cpu", "cuda"))
    assert_right(op, *xs, actual=export(*[spec] * op.arity).call(*xs))


@each_op()
def test_accelerators_are_asked_for_no_float64(op):
    xs = ordinary_operands(op, (3, 4))
    module = jax.export.export(jax.jit(op.sample), platforms=("tpu",))(*xs).mlir_module()
    assert "f64" not in module


@each_op(lambda op: op.elementwise)
def test_donation(op):
    xs = ordinary_operands(op, (512,))
    if op.result(xs[0].dtype) == xs[0].dtype:
        kept = [np.array(x) for x in xs]
        assert_right(op, *kept, actual=jax.jit(op.sample, donate_argnums=0)(*xs))
        assert xs[0].is_deleted()


@each_op()
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_sharded_operands(op, axis_type):
    mesh = mesh_of(axis_type)
    sharding = NamedSharding(mesh, P("x"))
    for dtype in kernel_dtypes(op):
        with jax.enable_x64(dtypes.is_wide(dtype)):
            xs = [jax.device_put(x, sharding) for x in ordinary_operands(op, (64, 4), dtype)]
            with jax.set_mesh(mesh) if axis_type == AxisType.Explicit else nullcontext():
                compiled = jax.jit(op.sample).lower(*xs).compile()
                results = compiled(*xs), op.sample(*xs)
        for result in results:
            assert_right(op, *xs, actual=result)
            assert not op.elementwise or result.sharding.is_equivalent_to(sharding, 2)
        assert not op.elementwise or not COLLECTIVE.search(compiled.as_text())


@each_op(lambda op: op.elementwise)
def test_shard_map(op):
    # Only the first operand varies over the mesh.
    specs = (P("x"), *[P()] * (op.arity - 1))
    for dtype in kernel_dtypes(op):
        with jax.enable_x64(dtypes.is_wide(dtype)):
            x, *others = ordinary_operands(op, (4, 8), dtype)
            xs = [x, *(y[0] for y in others)]
            mapped = jax.shard_map(op.sample, mesh=mesh_of(), in_specs=specs, out_specs=P("x"))
            assert_right(op, *xs, actual=jax.jit(mapped)(*xs))


@each_op(lambda op: op.elementwise or op.verdict)
def test_no_full_size_temporary(op):
    for dtype in kernel_dtypes(op):
        with jax.enable_x64(dtypes.is_wide(dtype)):
            xs = [jax.ShapeDtypeStruct((2**24,), jnp.dtype(dtype))] * op.arity
            memory = jax.jit(op.sample).lower(*xs).compile().memory_analysis()
        assert memory.temp_size_in_bytes < 2**24 / 4, dtype


@each_op(lambda op: op.ulp or op.verdict)
def test_the_form_for_accelerators(op):
    """It is exported for a TPU and relabelled, so that the CPU runs it."""
    xs = ordinary_operands(op, (64,))
    exported = jax.export.export(jax.jit(op.sample), platforms=("tpu",))(*xs)
    result = dataclasses.replace(exported, platforms=("cpu",)).call(*xs)
    np.testing.assert_allclose(result, op.reference(*map(np.asarray, xs)), rtol=1e-4, atol=1e-6)
