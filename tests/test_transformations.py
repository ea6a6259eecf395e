"""Every op under each of JAX's transformations."""

import dataclasses
import re
from contextlib import nullcontext

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxops.verify.errors import quietly
from tests.support import (
    assert_examples_right,
    assert_right,
    compile_together,
    each_op,
    every_example,
    ordinary_operands,
    twin_refuses,
    usual_dtype,
)

COLLECTIVE = re.compile("all-gather|all-reduce|all-to-all|collective-permute")


def mesh_of(axis_type=AxisType.Auto):
    return jax.make_mesh((2,), ("x",), (axis_type,), devices=jax.devices("cpu"))


def in_each_form(op, shape):
    """Operands in a dtype for each form that a kernel takes. It needs x64."""
    others = [dtype for dtype in ("bfloat16", "float64") if op.ulp and dtype in op.takes]
    return [ordinary_operands(op, shape, dtype) for dtype in (usual_dtype(op), *others)]


def on_each(function):
    return lambda sets: [function(*xs) for xs in sets]


@each_op(lambda op: op.arity)
def test_vmap_scan_and_checkpoint(op):
    xs = ordinary_operands(op, (4, 4, 4))
    f = jax.checkpoint(op.sample)

    def run(*xs):
        first_only = jax.vmap(lambda x: f(x, *(y[:, 0] for y in xs[1:])), 1)(xs[0])
        return jax.vmap(every_example(op))(*xs), jax.lax.map(lambda row: f(*row), xs), first_only

    mapped, scanned, first_only = jax.device_get(compile_together(run, *xs)(*xs))
    xs = list(map(np.asarray, xs))
    for i in (0, 3):
        assert_examples_right(op, [x[i] for x in xs], [result[i] for result in mapped])
        assert_right(op, *(x[i] for x in xs), actual=scanned[i])
        assert_right(op, xs[0][:, i], *(y[:, 0] for y in xs[1:]), actual=first_only[i])


@each_op()
def test_disable_jit_and_strict_promotion(op):
    xs = ordinary_operands(op, (4, 4))
    with (
        jax.disable_jit(),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        result = op.sample(*xs)
    assert_right(op, *xs, actual=result)


@each_op()
def test_export_with_a_symbolic_shape(op):
    """The shape is fixed only for an example that JAX's own function needs it for."""
    xs = ordinary_operands(op, (4, 4))
    shape = jax.export.symbolic_shape("n, 4", constraints=["n >= 3"])
    specs = [jax.ShapeDtypeStruct(shape, x.dtype) for x in xs]
    fixed = [not op.elementwise and twin_refuses(op, example, *specs) for example in op.examples]

    def run(free, known):
        pairs = zip(op.examples, fixed, strict=True)
        return [example(op.function, *(known if fix else free)) for example, fix in pairs]

    exported = jax.export.export(jax.jit(run), platforms=("cpu", "cuda"))(specs, xs)
    assert_examples_right(op, xs, compile_together(exported.call, xs, xs)(xs, xs))


@each_op()
def test_the_form_for_accelerators(op):
    """It asks for no float64. It is exported for a TPU and relabelled, so that the CPU runs it."""
    xs = ordinary_operands(op, (8, 8))
    exported = jax.export.export(jax.jit(op.sample), platforms=("tpu",))(*xs)
    assert "f64" not in exported.mlir_module()
    if op.ulp or op.verdict or not op.elementwise:
        relabelled = dataclasses.replace(exported, platforms=("cpu",))
        result = compile_together(relabelled.call, *xs)(*xs)
        with quietly():
            expected = np.asarray(op.examples[0](op.reference, *map(np.asarray, xs)))
        np.testing.assert_allclose(result, expected.astype(result.dtype), rtol=1e-4, atol=1e-5)


@each_op(lambda op: op.elementwise and op.arity and op.result(np.dtype(d := usual_dtype(op))) == d)
def test_donation(op):
    xs = ordinary_operands(op, (512,))
    kept = [np.array(x) for x in xs]
    assert_right(op, *kept, actual=jax.jit(op.sample, donate_argnums=0, keep_unused=True)(*xs))
    assert xs[0].is_deleted()


@pytest.mark.long
@each_op(lambda op: op.arity)
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_sharded_operands(op, axis_type):
    """With explicit axes JAX refuses to sort or cut along one that is sharded, and so may we."""
    mesh, explicit = mesh_of(axis_type), axis_type == AxisType.Explicit
    sharding = NamedSharding(mesh, P("x"))
    with jax.enable_x64(True):
        sets = jax.device_put(in_each_form(op, (16, 4)), sharding)
    with jax.set_mesh(mesh) if explicit else nullcontext():
        calls = [(op.examples[0], i) for i in range(len(sets))]
        if not op.elementwise:
            calls += [(example, 0) for example in op.examples[1:]]
            calls = [(e, i) for e, i in calls if not (explicit and twin_refuses(op, e, *sets[0]))]
        with jax.enable_x64(True):
            compiled = compile_together(
                lambda sets: [example(op.function, *sets[i]) for example, i in calls], sets
            )
            results = compiled(sets)
        if calls:  # once more, eagerly and with x64 off
            calls.append(calls[0])
            results.append(calls[0][0](op.function, *sets[0]))
    for (example, i), result in zip(calls, results, strict=True):
        assert_right(op, *sets[i], actual=result, example=example)
        assert not op.elementwise or result.sharding.is_equivalent_to(sharding, 2)
    assert not op.elementwise or not COLLECTIVE.search(compiled.as_text())


@each_op(lambda op: op.arity)
def test_shard_map(op, x64):
    """Only the first operand varies over the mesh."""
    sets = [[x, *(y[:4] for y in others)] for x, *others in in_each_form(op, (8, 4))]
    specs = (P("x"), *[P()] * (op.arity - 1))
    mapped = jax.shard_map(
        lambda *xs: op.sample(*xs)[None], mesh=mesh_of(), in_specs=specs, out_specs=P("x")
    )
    results = jax.device_get(compile_together(on_each(mapped), sets)(sets))
    for (x, *others), result in zip(jax.device_get(sets), results, strict=True):
        for shard, part in zip(np.split(x, 2), result, strict=True):
            assert_right(op, shard, *others, actual=part)


@pytest.mark.long
@each_op(lambda op: op.elementwise or op.verdict)
def test_no_full_size_temporary(op, x64):
    sets = jax.tree.map(lambda x: jax.ShapeDtypeStruct((2**24,), x.dtype), in_each_form(op, (1,)))
    # One at a time, or a result's buffer could stand in for another call's temporary.
    for xs in sets:
        memory = compile_together(op.sample, *xs).memory_analysis()
        assert memory.temp_size_in_bytes < 2**24 / 4, xs
