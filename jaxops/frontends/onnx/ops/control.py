"""Branches and loops.

They run in Python while their conditions can be seen, so shapes may change from one iteration to
the next. What `jit` or `vmap` hides becomes `lax.cond`, `lax.scan` or `lax.while_loop`.
"""

import contextlib
import itertools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxops.frontends.onnx.arguments import declared
from jaxops.frontends.onnx.evaluation import Body
from jaxops.frontends.onnx.ops.table import Ints, movement
from jaxops.frontends.onnx.values import DataDependentError, concrete, convert, is_hidden, on_device

_EAGERLY = "which `jit` and `vmap` hide. Call the function eagerly."
_TRUE = np.array(True)


def _data(tree: Any) -> Any:
    return jax.tree.map(on_device, tree)


def _types(tree: Any) -> Any:
    return jax.tree.map(lambda x: f"{x.dtype}{list(x.shape)}", list(tree))


@movement("If", inspects=(0,))
def branch(condition: Any, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    if (known := concrete(condition)) is not None:
        return tuple((then_branch if known.item() else else_branch)())
    seen = []

    def run(body: Body) -> Any:
        results = body()
        seen.append(_types(results))
        if seen[-1] != seen[0]:
            raise DataDependentError(
                f"its branches give {seen[0]} and {seen[-1]}, by a condition {_EAGERLY}"
            )
        return _data(results)

    return tuple(
        lax.cond(condition.reshape(()), lambda: run(then_branch), lambda: run(else_branch))
    )


def _same_types(before: Sequence[Any], after: Sequence[Any]) -> list[Any]:
    if _types(before) != _types(after):
        raise DataDependentError(
            f"its state changes from {_types(before)} to {_types(after)} in an iteration, and the "
            f"number of those depends on values {_EAGERLY}"
        )
    return list(_data(after))


def _rolled(step: Any, state: Sequence[Any], xs: Sequence[Any], length: int) -> tuple[Any, Any]:
    """`lax.scan` of a function that returns the state and then the rows of the outputs."""

    def one(state: Any, rows: Any) -> Any:
        results = step(*state, *rows)
        return _same_types(state, results[: len(state)]), _data(results[len(state) :])

    return lax.scan(one, _data(list(state)), xs, length)


def _stacked(rows: Sequence[Sequence[Any]]) -> list[Any]:
    def stack(column: Sequence[Any]) -> Any:
        if all(isinstance(x, np.ndarray) for x in column):
            return np.stack(column)
        with jax.enable_x64(column[0].dtype.itemsize == 8):
            return jnp.stack(_data(column))

    return [stack(column) for column in zip(*rows, strict=True)]


def _no_rows(body: Body, operands: Sequence[Any], first: int) -> list[np.ndarray]:
    """The outputs from `first` on of a loop that never ran."""
    if first == len(body.graph.outputs):
        return []
    try:
        rows = jax.eval_shape(lambda: _data(body(*operands)[first:]))
    except (TypeError, ValueError, IndexError):  # as when it reads the first row of none
        rows = [declared(x) for x in body.graph.output_types[first:]]
    shapes = ([n if isinstance(n, int) else 0 for n in x.shape or ()] for x in rows)
    return [np.zeros((0, *shape), x.dtype or "f") for shape, x in zip(shapes, rows, strict=True)]


@movement("Loop", inspects=(0, 1))
def loop(trips: Any = None, condition: Any = None, *initial: Any, body: Body) -> tuple[Any, ...]:
    """As in onnxruntime, the body's condition counts even if the node is given none."""
    state, count = list(initial), len(initial)
    going = _TRUE if condition is None else condition
    most = np.array(math.inf) if trips is None else concrete(trips)
    limit: Any = None if most is None else most.item()
    is_counted = limit is not None and 0 < limit < 2**31 and not is_hidden(going)
    if is_counted and concrete(going) and is_hidden(state, body.captured):
        with contextlib.suppress(DataDependentError):
            return _counted(body, int(limit), going, state)
    rows = []
    for i in itertools.count():
        known = concrete(going)
        if (limit is not None and i >= limit) or (known is not None and not known.item()):
            break
        if limit is None or known is None:
            return _while(body, i, trips, going, state)
        going, *results = body(np.array(i, np.int64), going, *state)
        state = results[:count]
        rows.append(results[count:])
    if not rows:
        return *state, *_no_rows(body, [np.array(0, np.int64), going, *state], 1 + count)
    return *state, *_stacked(rows)


def _counted(body: Body, trips: int, going: Any, state: Sequence[Any]) -> tuple[Any, ...]:
    """A loop that runs all its iterations, each the same program. It can be differentiated."""

    def step(i: Any, *state: Any) -> list[Any]:
        still, *results = body(convert(i, np.int64), going, *state)
        if is_hidden(still) or not concrete(still):
            raise DataDependentError("it may end early.")
        return [i + np.int32(1), *results]

    carry, stacked = _rolled(step, [np.int32(0), *state], (), trips)
    return *carry[1:], *stacked


def _while(body: Body, first: int, trips: Any, going: Any, state: Sequence[Any]) -> tuple[Any, ...]:
    if len(body.graph.outputs) > 1 + len(state):
        raise DataDependentError(f"the length of its scan outputs depends on values {_EAGERLY}")

    def goes_on(carry: Any) -> Any:
        i, going, _ = carry
        return going if trips is None else going & (i < on_device(trips).reshape(()))

    def step(carry: Any) -> Any:
        i, _, state = carry
        going, *results = body(i, _TRUE, *state)
        return i + 1, on_device(going).reshape(()), _same_types(state, results)

    with jax.enable_x64(True):
        start = _data((np.int64(first), going.reshape(()), list(state)))
        return tuple(lax.while_loop(goes_on, step, start)[2])


def _unknown_direction(node: Any, _: Any) -> str | None:
    given = {*node.get("scan_input_directions", ()), *node.get("scan_output_directions", ())}
    return None if given <= {0, 1} else "with a direction other than 0 or 1 is not implemented"


@movement("Scan", compiles=False, since=9, objection=_unknown_direction)
def scan(
    *operands: Any,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> tuple[Any, ...]:
    count = len(operands) - num_scan_inputs
    state, xs = list(operands[:count]), []
    for x, axis, backward in _each(operands[count:], scan_input_axes, scan_input_directions):
        x = jnp.moveaxis(on_device(x), axis, 0)
        xs.append(jnp.flip(x, 0) if backward else x)
    if len({len(x) for x in xs}) != 1:
        raise ValueError(f"its scan inputs have the lengths {[len(x) for x in xs]}.")
    if is_hidden(state, xs, body.captured) or not len(xs[0]):
        state, ys = _rolled(body, state, xs, len(xs[0]))
    else:
        rows = []
        for row in zip(*xs, strict=True):
            results = body(*state, *row)
            state = results[:count]
            rows.append(results[count:])
        ys = _stacked(rows)
    for y, axis, backward in _each(ys, scan_output_axes, scan_output_directions):
        with jax.enable_x64(y.dtype.itemsize == 8):
            state.append(jnp.moveaxis(jnp.flip(y, 0) if backward else y, 0, axis))
    return tuple(state)


def _each(xs: Sequence[Any], axes: Ints, directions: Ints) -> Any:
    return zip(xs, axes or [0] * len(xs), directions or [0] * len(xs), strict=True)
