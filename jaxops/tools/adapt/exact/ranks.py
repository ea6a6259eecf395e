"""Ops on more axes than CANN takes, with neighbouring axes merged."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from jaxops.core import compat
from jaxops.policy.routes import MAX_RANK
from jaxops.tools.adapt.exact.rewrite import Rewrite

_ONE_AXIS = ("axis", "dimension")
_SOME_AXES = ("axes", "dimensions")
_EVERY_AXIS = ("start_indices", "limit_indices", "strides", "padding_config")
_ELEMENTWISE = {"y", "new_dtype", "weak_type", "accuracy", "rounding_method", "out_dtype"}
_AS_THEY_ARE = {"reverse", "index_dtype", "is_stable", "num_keys", "sizes", "k"}
_PLACES = ("sharding", "out_sharding")
_KNOWN = {*_ONE_AXIS, *_SOME_AXES, *_EVERY_AXIS, *_ELEMENTWISE, *_AS_THEY_ARE, *_PLACES}


def rewrites(eqn: Any) -> Iterator[Rewrite]:
    name, shapes = eqn.primitive.name, [v.aval.shape for v in eqn.outvars]
    # A product has a limit of its own. The router takes a rewrite only if that helps.
    most = 3 if name == "dot_general" else MAX_RANK
    if max(v.aval.ndim for v in (*eqn.invars, *eqn.outvars)) <= most:
        return
    rule = _RULES.get(name)
    if rule is None and eqn.params.keys() <= _KNOWN and name not in ("stack", "unstack"):
        rule = partial(_merged, eqn.primitive)

    def function(*operands: Any) -> list[Any]:
        assert rule
        return list(map(lax.reshape, rule(*operands, **eqn.params), shapes))

    if rule:
        yield Rewrite("with axes merged", function)


def _runs(labels: Sequence[object]) -> list[list[int]]:
    return [list(run) for _, run in itertools.groupby(range(len(labels)), labels.__getitem__)]


def _sizes(shape: Sequence[int], runs: Sequence[Sequence[int]]) -> list[int]:
    return [math.prod(shape[axis] for axis in run) for run in runs]


def _merged(primitive: Any, *operands: Any, **params: Any) -> list[Any]:
    """Axes merge if the op treats them alike, and every operand broadcasts along them alike."""
    arrays = [x for x in operands if x.ndim]
    shape = [max(sizes) for sizes in zip(*(x.shape for x in arrays), strict=True)]
    if any(x.shape != arrays[0].shape for x in arrays) and "dimension" not in params:
        operands = tuple(
            lax.broadcast_in_dim(x, shape, range(x.ndim)) if x.ndim else x for x in operands
        )

    def label(axis: int) -> object:
        if any(params.get(key) == axis for key in _ONE_AXIS):
            return axis, "own"
        untouched = (0, shape[axis], 1, (0, 0, 0))
        for key, value in zip(_EVERY_AXIS, untouched, strict=True):
            if params.get(key) and params[key][axis] != value:
                return axis, "own"
        return any(axis in params.get(key, ()) for key in _SOME_AXES)

    runs = _runs(list(map(label, range(len(shape)))))
    new = {axis: i for i, run in enumerate(runs) for axis in run}
    changed: dict[str, Any] = {key: new[params[key]] for key in _ONE_AXIS if key in params}
    changed |= {k: tuple(sorted({new[a] for a in params[k]})) for k in _SOME_AXES if k in params}
    changed |= {k: tuple(params[k][run[0]] for run in runs) for k in _EVERY_AXIS if params.get(k)}
    if "limit_indices" in params:
        changed["limit_indices"] = tuple(_sizes(params["limit_indices"], runs))
    changed |= dict.fromkeys(params.keys() & _PLACES)
    given = [lax.reshape(x, _sizes(x.shape, runs)) if x.ndim else x for x in operands]
    return compat.bind(primitive, given, params | changed)


def _transpose(x: Any, *, permutation: Sequence[int]) -> list[Any]:
    runs = [
        [permutation[i] for i in run] for run in _runs([p - i for i, p in enumerate(permutation)])
    ]
    order, shape = sorted(runs), x.shape
    while order != runs:
        # Those that are in place, and those that are not yet moved, each merge into few axes.
        done = next(i for i, run in enumerate(runs) if order[i] != run)
        moving = runs[done : done + (MAX_RANK if len(runs) <= MAX_RANK else 3)]
        groups = _runs([-1 if i < done else i if r in moving else -2 for i, r in enumerate(order)])
        first = [next(k for k, g in enumerate(groups) if order.index(r) in g) for r in moving]
        moves = [*range(bool(done)), *first]
        moves += [k for k in range(len(groups)) if k not in moves]
        x = lax.transpose(lax.reshape(x, _sizes(_sizes(shape, order), groups)), moves)
        order = [order[i] for k in moves for i in groups[k]]
    return [x]


def _broadcast(x: Any, *, shape: Sequence[int], broadcast_dimensions: Any, **_: Any) -> list[Any]:
    have = [1] * len(shape)
    for axis, size in zip(broadcast_dimensions, x.shape, strict=True):
        have[axis] = size
    grows = [a != b for a, b in zip(have, shape, strict=True)]
    for run in (run for run in _runs(grows) if grows[run[0]]):
        before, after = math.prod(shape[: run[0]]), math.prod(have[run[-1] + 1 :])
        sizes = before, *_sizes(shape, [run]), after
        x = lax.broadcast_in_dim(lax.reshape(x, (before, after)), sizes, (0, 2))
    return [x]


def _iota(*, dtype: Any, shape: Sequence[int], dimension: int, **_: Any) -> list[Any]:
    sizes = math.prod(shape[:dimension]), shape[dimension], math.prod(shape[dimension + 1 :])
    return [lax.broadcasted_iota(dtype, sizes, 1)]


def _dot(x: Any, y: Any, *, dimension_numbers: Any, **params: Any) -> list[Any]:
    def matrices(x: Any, batch: Any, contracted: Any) -> Any:
        free = np.delete(np.arange(x.ndim), [*batch, *contracted]).tolist()
        sizes = _sizes(x.shape, (batch, free, contracted))
        return lax.reshape(lax.transpose(x, (*batch, *free, *contracted)), sizes)

    contracted, batch = dimension_numbers
    params |= {"dimension_numbers": (((2,), (2,)), ((0,), (0,))), "out_sharding": None}
    return [lax.dot_general_p.bind(*map(matrices, (x, y), batch, contracted), **params)]


_RULES: dict[str, Any] = {
    "transpose": _transpose,
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "dot_general": _dot,
}
