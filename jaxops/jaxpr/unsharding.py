"""Rewrites a `shard_map`, and so a `pmap`, for one device: each mesh axis becomes a `vmap`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import source_info_util

from jaxops.core import compat
from jaxops.jaxpr import nesting
from jaxops.jaxpr.eager import bind_unsharded, literal_value
from jaxops.jaxpr.interpreter import Program, constants
from jaxops.jaxpr.walk import CALLS, bodies, opened

Sizes = dict[Any, int]


def unsharded(eqn: Any) -> Any:
    """A closed jaxpr with the equation's operands and results, and its body's source lines."""
    shapes = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in eqn.invars]
    return jax.make_jaxpr(partial(_shard_map, eqn.params))(*shapes)


def _shard_map(params: Any, *operands: Any) -> list[Any]:
    manual = compat.manual_axes(params)
    sizes = {name: n for name, n in params["mesh"].shape.items() if name in manual}
    ins, outs = ([_axes(spec) for spec in params[key]] for key in ("in_specs", "out_specs"))
    function: Any = partial(_retrace, params["jaxpr"])
    for name in reversed(sizes):
        in_axes = tuple(0 if any(name in names for names in spec) else None for spec in ins)
        function = jax.vmap(function, in_axes, axis_name=name, axis_size=sizes[name])
    results = function(*(_split(x, spec, sizes) for x, spec in zip(operands, ins, strict=True)))
    return [_join(x, spec, sizes) for x, spec in zip(results, outs, strict=True)]


def _axes(spec: Any) -> list[tuple[Any, ...]]:
    """The mesh axes of each dimension."""
    return [() if part is None else part if type(part) is tuple else (part,) for part in spec]


def _layout(spec: Sequence[tuple[Any, ...]], ndim: int) -> list[Any]:
    """The dimensions once each is split: its mesh axes, and then its own number in a list."""
    padded = [*spec, *[()] * (ndim - len(spec))]
    return [label for axis, names in enumerate(padded) for label in (*names, [axis])]


def _split(x: Any, spec: Sequence[tuple[Any, ...]], sizes: Sizes) -> Any:
    """`x` with a leading dimension for each mesh axis that it is split over."""
    labels, shard = _layout(spec, x.ndim), list(x.shape)
    for axis, names in enumerate(spec):
        shard[axis] //= math.prod(sizes[name] for name in names)
    x = x.reshape([shard[label[0]] if type(label) is list else sizes[label] for label in labels])
    leading = [labels.index(name) for name in sizes if name in labels]
    return jnp.moveaxis(x, leading, range(len(leading)))


def _join(x: Any, spec: Sequence[tuple[Any, ...]], sizes: Sizes) -> Any:
    """The whole array, from one with a leading dimension for every mesh axis."""
    shape = list(x.shape[len(sizes) :])
    labels = _layout(spec, len(shape))
    for axis, names in enumerate(spec):
        shape[axis] *= math.prod(sizes[name] for name in names)
    x = x[tuple(slice(None) if name in labels else 0 for name in sizes)]
    places = [labels.index(name) for name in sizes if name in labels]
    return jnp.moveaxis(x, range(len(places)), places).reshape(shape)


def _retrace(body: Any, *operands: Any) -> list[Any]:
    """Nested jaxprs are traced afresh, since their types name the mesh."""
    return Program.of(body).run([*constants(body), *operands], _apply, literal_value)


def _apply(eqn: Any, operands: list[Any]) -> Sequence[Any]:
    stack = source_info_util.current_name_stack() + eqn.source_info.name_stack
    with source_info_util.user_context(eqn.source_info.traceback, name_stack=stack):
        return _bind(eqn, operands)


def _bind(eqn: Any, operands: list[Any]) -> Sequence[Any]:
    params, inner = eqn.params, bodies(eqn)
    match eqn.primitive.name:
        case "shard_map":
            return _shard_map(params, *operands)
        case "psum_invariant":
            return lax.psum(operands, params["axes"])
        case "all_gather_invariant":
            axis, tiled = params["all_gather_dimension"], params["tiled"]
            return lax.all_gather(operands, params["axis_name"], axis=axis, tiled=tiled)
        case name if name in CALLS and inner:
            return _retrace(inner[0], *operands)
        case _ if inner:
            params = nesting.map_bodies(eqn, _without_mesh).params
    return bind_unsharded(eqn, operands, params)


def _without_mesh(body: Any) -> Any:
    """A loop's or a branch's jaxpr, traced afresh."""
    types = [
        jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype, weak_type=v.aval.weak_type)
        for v in opened(body).invars
    ]
    closed = jax.make_jaxpr(partial(_retrace, body))(*types)
    return closed if hasattr(body, "consts") else closed.jaxpr
